// The integers are recovered from the delivered values, so a reader need only say how a field is stored: its flips,
// merges and rules for missing values then hold here too.
#include "core/data/packed_frame.h"

#include <string.h>

typedef struct {
  ac_packed_format format; // no bits: the plane is float32
  size_t offset;           // in the storage
} plane;

struct ac_packed_frame {
  ac_storage *storage; // on the CPU: one plane after another
  plane planes[];
};

static ac_dtype plane_dtype(ac_packed_format format) { return format.bits ? ac_packed_dtype(format) : AC_FLOAT32; }

size_t ac_packed_frame_width(const ac_packing *packing) {
  bool narrow = packing && ac_dtype_bytes(packing->type) <= 2 && packing->scale != 0;
  return narrow ? ac_dtype_bytes(packing->type) : sizeof(float);
}

// The fill is a stored value that the packing never decodes to a number. Without one, nothing can be missing.
static ac_packed_format format_of(const ac_packing *packing) {
  ac_packed_format format = {.bits = 8 * (int)ac_dtype_bytes(packing->type),
                             .is_signed = ac_dtype_kind(packing->type) == 'i',
                             .scale = packing->scale,
                             .offset = packing->offset};
  bool below = (double)ac_packed_least(format) < packing->low;
  format.has_fill = packing->missing_count || below || (double)ac_packed_greatest(format) > packing->high;
  format.fill = packing->missing_count ? (int64_t)packing->missing[0]
                : below                ? ac_packed_least(format)
                                       : ac_packed_greatest(format);
  return format;
}

// No kind holds signed bytes in one byte, but they fit an unsigned one if the offset makes up for it.
static ac_packed_format shifted_to_unsigned(ac_packed_format format) {
  format.is_signed = false;
  format.fill += 128;
  format.offset -= 128 * format.scale;
  return format;
}

static bool decodes_to(const ac_packed_format *format, int64_t stored, float value) {
  if (stored < ac_packed_least(*format) || stored > ac_packed_greatest(*format) ||
      (format->has_fill && stored == format->fill))
    return false;
  double scaled = (double)stored * format->scale; // a statement of its own, so that it is not fused with the sum
  float decoded = (float)(scaled + format->offset);
  return decoded == value && !signbit(decoded) == !signbit(value);
}

// Where float32 is coarser than the scale, several integers give one value, and the nearest may be the fill.
static bool find_stored(const ac_packed_format *format, float value, int64_t *stored) {
  *stored = format->fill;
  if (isnan(value)) return format->has_fill;
  double least = (double)ac_packed_least(*format), greatest = (double)ac_packed_greatest(*format);
  double place = (value - format->offset) / format->scale;
  int64_t nearest = (int64_t)(AC_MIN(AC_MAX(place, least), greatest) - least + 0.5) + (int64_t)least;
  return decodes_to(format, *stored = nearest, value) || decodes_to(format, *stored = nearest + 1, value) ||
         decodes_to(format, *stored = nearest - 1, value);
}

// One channel of a frame.
typedef struct {
  const float *values;
  int64_t points, step;
} column;

static bool encode(ac_packed_format format, column from, void *out) {
  bool bytes = ac_packed_dtype(format) == AC_UINT8;
  if (!isfinite(format.offset)) return false;
  for (int64_t i = 0; i < from.points; i++) {
    int64_t stored = 0;
    if (!find_stored(&format, from.values[i * from.step], &stored)) return false;
    if (bytes)
      ((uint8_t *)out)[i] = (uint8_t)stored;
    else
      ((uint16_t *)out)[i] = (uint16_t)stored; // the same bits as the int16
  }
  return true;
}

// Writes the channel in the narrowest form that is exact, and returns that form.
static ac_packed_format pack_plane(const ac_packing *packing, column from, void *out) {
  if (ac_packed_frame_width(packing) < sizeof(float)) {
    ac_packed_format format = format_of(packing);
    if (packing->type == AC_INT8 && encode(shifted_to_unsigned(format), from, out)) return shifted_to_unsigned(format);
    if (encode(format, from, out)) return format;
  }
  ac_convert(out, AC_FLOAT32, 1, from.values, AC_FLOAT32, from.step, from.points);
  return (ac_packed_format){0};
}

static ac_packed_frame *pack_frame(const ac_tensor *values, const ac_packing *const *packings) {
  int64_t channels = values->shape.size[values->shape.ndim - 1], points = ac_tensor_count(values) / channels;
  ac_packed_frame *frame = ac_object_new(sizeof *frame + (size_t)channels * sizeof(plane), NULL);
  char *draft = ac_workspace(ac_cpu(), ac_tensor_bytes(values));
  if (!frame || !draft) return NULL;
  size_t bytes = 0;
  for (int64_t c = 0; c < channels; c++) {
    column from = {(const float *)values->data + c, points, channels};
    frame->planes[c] = (plane){pack_plane(packings[c], from, draft + bytes), bytes};
    bytes += ((size_t)points * ac_dtype_bytes(plane_dtype(frame->planes[c].format)) + 3) / 4 * 4; // stays aligned
  }
  if (!(frame->storage = ac_hold(frame, ac_storage_new(ac_cpu(), bytes)))) return NULL;
  memcpy(frame->storage->data, draft, bytes);
  return frame;
}

ac_packed_frame *ac_packed_frame_new(const ac_tensor *values, const ac_packing *const *packings) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, values && packings ? pack_frame(values, packings) : NULL);
}

size_t ac_packed_frame_bytes(const ac_packed_frame *frame) { return frame->storage->bytes; }

// One channel of frames that share its format: float32 [count, points, 1, 1] on the device.
static ac_tensor *decode_run(const ac_packed_frame *const *frames, int64_t count, int64_t channel, int64_t points,
                             ac_device *device) {
  ac_packed_format format = frames[0]->planes[channel].format;
  ac_tensor *stored = ac_empty(AC_SHAPE(count, points, 1, 1), plane_dtype(format), ac_cpu());
  size_t bytes = (size_t)points * ac_dtype_bytes(plane_dtype(format));
  for (int64_t i = 0; stored && i < count; i++)
    memcpy((char *)stored->data + (size_t)i * bytes,
           (const char *)frames[i]->storage->data + frames[i]->planes[channel].offset, bytes);
  return format.bits ? ac_packed_decode(ac_packed_to(ac_packed_new(stored, format), device)) : ac_to(stored, device);
}

// Decoding takes several float64 temporaries, so a run is cut at about this many values; on a CPU they stay in cache.
static int64_t values_per_run(const ac_device *device) { return device == ac_cpu() ? 1 << 15 : 1 << 24; }

ac_tensor *ac_packed_frames_decode(const ac_packed_frame *const *frames, int64_t count, ac_shape shape,
                                   ac_device *device) {
  int64_t channels = shape.size[shape.ndim - 1], points = ac_shape_count(shape) / channels;
  int64_t most = AC_MAX(1, values_per_run(device) / points);
  ac_scope scope = ac_scope_enter();
  ac_tensor *out = frames ? ac_empty(AC_SHAPE(count, points, 1, channels), AC_FLOAT32, device) : NULL;
  for (int64_t c = 0; out && c < channels; c++) {
    for (int64_t first = 0, end = 0; out && first < count; first = end) {
      while (end < AC_MIN(count, first + most) &&
             ac_packed_formats_equal(frames[end]->planes[c].format, frames[first]->planes[c].format))
        end++;
      ac_scope inner = ac_scope_enter();
      ac_tensor *place = ac_slice(ac_slice(out, 0, first, end - first), -1, c, 1);
      if (!ac_scope_finish(inner, ac_copy_into(place, decode_run(frames + first, end - first, c, points, device))))
        out = NULL;
    }
  }
  return ac_scope_return(scope, ac_reshape(out, ac_shape_join(AC_SHAPE(count), shape)));
}
