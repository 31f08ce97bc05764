// Packed samples: integers of an exact precision that stand for physical values. They keep their narrow type in memory
// and on the way to a device, and are decoded there.
#ifndef AC_BATCH_PACKED_H
#define AC_BATCH_PACKED_H

#include "core/tensor/ops.h"

typedef enum {
  AC_PACKED_U8,  // unsigned, up to 8 bits
  AC_PACKED_U16, // unsigned, 9 to 16 bits
  AC_PACKED_I16, // signed, up to 16 bits
} ac_packed_kind;

// A stored value stands for stored * scale + offset, computed in float64 and rounded once to float32.
typedef struct {
  int bits; // 1 to 16, with the sign
  bool is_signed, has_fill;
  int64_t fill; // the stored value that means missing
  double scale, offset;
} ac_packed_format;

static inline ac_packed_kind ac_packed_kind_of(ac_packed_format format) {
  return format.is_signed ? AC_PACKED_I16 : format.bits <= 8 ? AC_PACKED_U8 : AC_PACKED_U16;
}
// "u8", "u16" or "i16".
const char *ac_packed_kind_name(ac_packed_kind kind);
ac_dtype ac_packed_dtype(ac_packed_format format);
static inline int64_t ac_packed_least(ac_packed_format format) {
  return format.is_signed ? -((int64_t)1 << (format.bits - 1)) : 0;
}
static inline int64_t ac_packed_greatest(ac_packed_format format) {
  return ac_packed_least(format) + ((int64_t)1 << format.bits) - 1;
}
bool ac_packed_formats_equal(ac_packed_format a, ac_packed_format b);

// An object.
typedef struct {
  ac_packed_format format;
  ac_tensor *tensor; // of rank 4 and the kind's type, to be borrowed. NULL once it has been taken
} ac_packed;

// Takes a tensor of rank 4 and any integer type, on any device; one of the kind's own type is shared, not copied.
// Refuses a value or a fill beyond the format's bits.
ac_packed *ac_packed_new(ac_tensor *integers, ac_packed_format format);
// Moves the integers as they are. The result is always a new object.
ac_packed *ac_packed_to(const ac_packed *packed, ac_device *device);
// float32 of the same shape, with the fill as NaN, computed on the tensor's device.
ac_tensor *ac_packed_decode(const ac_packed *packed);
// Hands the tensor to the scope. That ends `packed`: the functions here refuse it afterwards.
ac_tensor *ac_packed_into_tensor(ac_packed *packed);

#endif
