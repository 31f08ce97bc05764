#include "core/batch/packed.h"

static const struct {
  const char *name;
  ac_dtype dtype;
} kinds[] = {
    [AC_PACKED_U8] = {"u8", AC_UINT8}, [AC_PACKED_U16] = {"u16", AC_UINT16}, [AC_PACKED_I16] = {"i16", AC_INT16}};

const char *ac_packed_kind_name(ac_packed_kind kind) { return kinds[kind].name; }

ac_dtype ac_packed_dtype(ac_packed_format format) { return kinds[ac_packed_kind_of(format)].dtype; }

bool ac_packed_formats_equal(ac_packed_format a, ac_packed_format b) {
  return a.bits == b.bits && a.is_signed == b.is_signed && a.has_fill == b.has_fill &&
         (!a.has_fill || a.fill == b.fill) && a.scale == b.scale && a.offset == b.offset;
}

static bool check_value(const char *key, double value, ac_packed_format format) {
  int64_t least = ac_packed_least(format), greatest = ac_packed_greatest(format);
  return (value >= (double)least && value <= (double)greatest) ||
         ac_refuse("%s: the value %.0f is beyond %d %s bits, which hold %lld to %lld; %s", key, value, format.bits,
                   format.is_signed ? "signed" : "unsigned", (long long)least, (long long)greatest,
                   value < 0 && !format.is_signed ? "set signed = true"
                   : format.bits < 16             ? "raise bits"
                                                  : "rescale the values, or keep them unpacked");
}

static bool check_format(ac_packed_format format) {
  if (format.bits < 1 || format.bits > 16) return ac_refuse("packed.bits: expected 1 to 16, got %d", format.bits);
  if (!isfinite(format.scale) || format.scale == 0)
    return ac_refuse("packed.scale: expected a finite number other than 0, got %g", format.scale);
  if (!isfinite(format.offset)) return ac_refuse("packed.offset: expected a finite number, got %g", format.offset);
  return !format.has_fill || check_value("packed.fill", (double)format.fill, format);
}

static bool check_integers(ac_tensor *x, ac_packed_format format) {
  if (!ac_dtype_is_integer(x->dtype))
    return ac_refuse("packed: expected a tensor of integers, got %s; round it and cast it to an integer type",
                     ac_tensor_text(x));
  if (x->shape.ndim != 4)
    return ac_refuse("packed: expected a tensor of rank 4, got %s; reshape it to 4 axes", ac_tensor_text(x));
  bool always_fits = x->dtype == ac_packed_dtype(format) && (size_t)format.bits == 8 * ac_dtype_bytes(x->dtype);
  if (always_fits || !ac_tensor_count(x)) return true;
  double least = 0, greatest = 0;
  return ac_item(ac_min(x, AC_ALL_AXES, false), &least) && ac_item(ac_max(x, AC_ALL_AXES, false), &greatest) &&
         check_value("packed", least, format) && check_value("packed", greatest, format);
}

static void destroy_packed(void *object) { ac_release(((ac_packed *)object)->tensor); }

static ac_packed *over(ac_tensor *tensor, ac_packed_format format) {
  ac_packed *packed = tensor ? ac_object_new(sizeof *packed, destroy_packed) : NULL;
  if (packed) *packed = (ac_packed){format, ac_retain(tensor)};
  return packed;
}

ac_packed *ac_packed_new(ac_tensor *integers, ac_packed_format format) {
  ac_scope scope = ac_scope_enter();
  bool valid = integers && check_format(format) && check_integers(integers, format);
  return ac_scope_return(scope, valid ? over(ac_cast(integers, ac_packed_dtype(format)), format) : NULL);
}

static bool check_whole(const ac_packed *packed) {
  return packed && (packed->tensor || ac_refuse("this packed sample gave its tensor away; use that tensor instead"));
}

ac_packed *ac_packed_to(const ac_packed *packed, ac_device *device) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, check_whole(packed) ? over(ac_to(packed->tensor, device), packed->format) : NULL);
}

// The product and the sum are two ops, so no device can fuse them and round otherwise than the readers do.
static ac_tensor *physical_values(ac_tensor *stored, ac_packed_format format) {
  ac_scope scope = ac_scope_enter();
  ac_tensor *scaled = ac_multiply(stored, ac_full(AC_SCALAR_SHAPE, format.scale, AC_FLOAT64, stored->device));
  return ac_scope_return(scope, ac_cast(ac_add_number(scaled, format.offset), AC_FLOAT32));
}

ac_tensor *ac_packed_decode(const ac_packed *packed) {
  if (!check_whole(packed)) return NULL;
  ac_tensor *stored = packed->tensor;
  if (!packed->format.has_fill) return physical_values(stored, packed->format);
  ac_scope scope = ac_scope_enter();
  ac_tensor *values = physical_values(stored, packed->format);
  ac_tensor *gap =
      ac_subtract(stored, ac_full(AC_SCALAR_SHAPE, (double)packed->format.fill, AC_FLOAT32, stored->device));
  // 0 / 0 marks the fill. The sign of that NaN depends on the hardware, so it is replaced by the plain one.
  return ac_scope_return(scope, ac_missing_like(values, ac_fill_missing_number(ac_divide(gap, gap), NAN)));
}

ac_tensor *ac_packed_into_tensor(ac_packed *packed) {
  ac_tensor *tensor = check_whole(packed) ? ac_scope_add(packed->tensor) : NULL;
  if (tensor) ac_assign(&packed->tensor, NULL);
  return tensor;
}
