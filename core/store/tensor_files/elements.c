#include "core/store/tensor_files/elements.h"

#include <errno.h>
#include <string.h>

#include "core/store/tensor_files/formats.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensor files are written straight from memory");

int64_t ac_elements_bytes(ac_dtype dtype, ac_shape shape) {
  if (ac_shape_check(shape)) return ac_shape_count(shape) * (int64_t)ac_dtype_bytes(dtype);
  ac_error_set(AC_REFUSED, "%s; %s", ac_error_message(),
               shape.ndim > AC_MAX_AXES ? "save it with fewer" : AC_IF_DAMAGED);
  return -1;
}

static void reverse_each(unsigned char *data, int64_t count, int bytes) {
  for (int64_t i = 0; i < count; i++, data += bytes) {
    for (int low = 0, high = bytes - 1; low < high; low++, high--) {
      unsigned char byte = data[low];
      data[low] = data[high];
      data[high] = byte;
    }
  }
}

// From the end, so that no element is overwritten before it is read.
static void widen(unsigned char *data, int64_t count, size_t bytes, bool is_signed) {
  for (int64_t i = count - 1; i >= 0; i--) {
    unsigned char *from = data + i * bytes, *to = data + 2 * i * bytes;
    int extension = is_signed && from[bytes - 1] >= 0x80 ? 0xff : 0;
    memmove(to, from, bytes);
    memset(to + bytes, extension, bytes);
  }
}

void ac_elements_normalise(ac_dtype dtype, bool big_endian, void *data, int64_t count) {
  unsigned char *bytes = data;
  int parts = ac_dtype_is_complex(dtype) ? 2 : 1;
  if (big_endian) reverse_each(bytes, count * parts, (int)ac_dtype_bytes(dtype) / parts);
  if (dtype == AC_BOOL)
    for (int64_t i = 0; i < count; i++) bytes[i] = bytes[i] != 0;
}

bool ac_elements_decode(ac_dtype dtype, bool big_endian, void *data, int64_t count) {
  unsigned char *bytes = data;
  ac_elements_normalise(dtype, big_endian, data, count);
  if (dtype == AC_INT8) widen(bytes, count, 1, true);
  if (dtype == AC_UINT32) widen(bytes, count, 4, false);
  if (dtype == AC_UINT64)
    for (int64_t i = 0; i < count; i++)
      if (bytes[8 * i + 7] >= 0x80)
        return ac_refuse("it holds a uint64 that does not fit in int64; save it as int64 or float64");
  return true;
}

static bool read_stream(void *stream, void *to, int64_t bytes) {
  if (!bytes || fread(to, (size_t)bytes, 1, stream) == 1) return true;
  return ferror(stream) ? ac_fail("%s; check the disk that it is on", strerror(errno))
                        : ac_refuse("it is cut short; " AC_IF_DAMAGED);
}

ac_byte_source ac_byte_source_of(ac_input *input) { return (ac_byte_source){read_stream, input->stream}; }

ac_tensor *ac_elements_read(ac_byte_source source, ac_dtype dtype, bool big_endian, ac_shape shape) {
  ac_tensor *x = ac_empty(shape, ac_dtype_in_tensor(dtype), ac_cpu());
  if (!x || !source.read(source.context, x->data, ac_tensor_count(x) * (int64_t)ac_dtype_bytes(dtype))) return NULL;
  return ac_elements_decode(dtype, big_endian, x->data, ac_tensor_count(x)) ? x : NULL;
}

bool ac_elements_write(ac_draft *draft, const ac_tensor *x) {
  if (!ac_tensor_count(x)) return true;
  ac_scope scope = ac_scope_enter();
  const void *data = ac_to_host(x, x->dtype);
  return ac_scope_finish(scope, data && (fwrite(data, ac_tensor_bytes(x), 1, draft->stream) == 1 ||
                                         ac_fail("%s; " AC_NEEDS_ROOM, strerror(errno))));
}
