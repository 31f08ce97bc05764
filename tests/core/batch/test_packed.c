#include "core/batch/packed.h"

#include "core/data/packed_frame.h"
#include "tests/support/compare.h"

// Every value of a stored type in turn, as the readers decode them: [values, 1].
static ac_tensor *read_every_value(const ac_packing *packing) {
  size_t bytes = ac_dtype_bytes(packing->type);
  int64_t count = bytes == 1 ? 256 : 65536;
  void *stored = ac_array_new(count, bytes);
  for (int64_t i = 0; i < count; i++)
    if (bytes == 1)
      ((uint8_t *)stored)[i] = (uint8_t)i;
    else
      ((uint16_t *)stored)[i] = (uint16_t)i;
  ac_tensor *values = zeros(AC_SHAPE(count, 1));
  ac_packing_decode(packing, stored, count, values->data);
  return values;
}

static void check_same_bits(const ac_tensor *actual, const ac_tensor *expected) {
  OK(actual);
  ck_assert(actual->dtype == AC_FLOAT32 && ac_tensor_count(actual) == ac_tensor_count(expected));
  ck_assert(memcmp(ac_to_host(actual, AC_FLOAT32), expected->data, ac_tensor_bytes(expected)) == 0);
}

static void decode_every_int16(void) {
  uint16_t *stored = ac_array_new(65536, sizeof *stored);
  for (int i = 0; i < 65536; i++) stored[i] = (uint16_t)i;
  for (ac_stream seed = 0; seed < 6; seed++) {
    double scale = (ac_random_uniform(seed, 0) - 0.3) / 100, offset = 300 * ac_random_uniform(seed, 1) * (seed % 3);
    ac_packing packing = {.type = AC_INT16,
                          .scale = scale,
                          .offset = offset,
                          .low = -INFINITY,
                          .high = INFINITY,
                          .missing = {-32767},
                          .missing_count = 1};
    ac_packed *packed = ac_packed_new(
        ac_from_host(stored, AC_SHAPE(4, 4, 64, 64), AC_INT16, ac_cpu()),
        (ac_packed_format){
            .bits = 16, .is_signed = true, .has_fill = true, .fill = -32767, .scale = scale, .offset = offset});
    ac_device *device = seed % 2 ? ac_device_open("check") : ac_cpu();
    ac_tensor *decoded = ac_packed_decode(ac_packed_to(packed, device));
    check_same_bits(decoded, read_every_value(&packing));
    ck_assert(decoded->device == device);
  }
}

TEST(decoding_gives_the_readers_bits) { with_each_instruction_set(decode_every_int16); }

TEST(precision_is_exact) {
  for (int i = 0; i < 32; i++) {
    ac_packed_format format = {.bits = 1 + i / 2, .is_signed = i % 2, .scale = 1};
    double span = ldexp(1, format.bits), least = format.is_signed ? -span / 2 : 0, most = least + span - 1;
    ac_shape shape = AC_SHAPE(1, 1, 1, 2);
    const ac_packed *packed = ac_packed_new(ac_reshape(VECTOR(AC_INT32, least, most), shape), format);
    SAME(ac_packed_decode(packed), ac_reshape(VECTOR(AC_FLOAT32, least, most), shape));
    ck_assert(packed->tensor->dtype == (format.is_signed ? AC_INT16 : format.bits > 8 ? AC_UINT16 : AC_UINT8));
    REFUSED(ac_packed_new(ac_reshape(VECTOR(AC_INT32, least - 1, most), shape), format), "is beyond");
    REFUSED(ac_packed_new(ac_reshape(VECTOR(AC_INT32, least, most + 1), shape), format), "is beyond");
  }
}

TEST(taking_the_tensor_ends_the_sample) {
  ac_tensor *integers = ac_zeros(AC_SHAPE(1, 1, 2, 2), AC_UINT8, ac_cpu());
  ac_packed *packed = ac_packed_new(integers, (ac_packed_format){.bits = 8, .scale = 1});
  const ac_packed *moved = ac_packed_to(packed, ac_cpu());
  ck_assert(ac_packed_into_tensor(packed) == integers);
  REFUSED(ac_packed_decode(packed), "gave its tensor away");
  REFUSED(ac_packed_to(packed, ac_cpu()), "gave its tensor away");
  REFUSED(ac_packed_into_tensor(packed), "gave its tensor away");
  OK(ac_packed_decode(moved));
  REFUSED(ac_packed_new(integers, (ac_packed_format){.bits = 17, .scale = 1}), "packed.bits");
  REFUSED(ac_packed_new(integers, (ac_packed_format){.bits = 8, .scale = 1, .offset = NAN}), "packed.offset");
}

// The bytes that each value takes in a packed frame, which must give the same bits back.
static size_t kept_width(const ac_tensor *values, const ac_packing *packing) {
  const ac_packed_frame *frame = ac_packed_frame_new(values, &packing);
  OK(frame);
  check_same_bits(ac_packed_frames_decode(&frame, 1, values->shape, ac_cpu()), values);
  return ac_packed_frame_bytes(frame) / (size_t)ac_tensor_count(values);
}

TEST(frames_keep_their_stored_width) {
  static const ac_packing packings[] = {
      {.type = AC_INT16,
       .scale = 4.1e-4,
       .offset = 278.3,
       .low = -INFINITY,
       .high = INFINITY,
       .missing = {-32767, -32768, 17},
       .missing_count = 3},
      {.type = AC_INT16, .scale = -0.25, .offset = 0, .low = -100, .high = 100},
      {.type = AC_INT16,
       .scale = 1e-5,
       .offset = 1e5,
       .low = -INFINITY,
       .high = INFINITY,
       .missing = {0},
       .missing_count = 1}, // finer than float32, around the fill
      {.type = AC_UINT16,
       .scale = 0.01,
       .offset = 0,
       .low = -INFINITY,
       .high = INFINITY,
       .missing = {65535},
       .missing_count = 1},
      {.type = AC_UINT16, .scale = 1, .offset = 0, .low = 0, .high = 4095},
      {.type = AC_UINT8, .scale = 0.5, .offset = -32, .low = -INFINITY, .high = INFINITY},
      {.type = AC_INT8,
       .scale = 0.1,
       .offset = 3.05,
       .low = -INFINITY,
       .high = INFINITY,
       .missing = {-128},
       .missing_count = 1},
  };
  for (int i = 0; i < AC_COUNT(packings); i++)
    ck_assert_uint_eq(kept_width(read_every_value(&packings[i]), &packings[i]), ac_dtype_bytes(packings[i].type));
}

TEST(what_cannot_be_exact_stays_float32) {
  ac_packing packing = ac_packing_plain(AC_INT16);
  ck_assert_uint_eq(kept_width(ac_reshape(VECTOR(AC_FLOAT32, 1, 2), AC_SHAPE(2, 1)), &packing), 2);
  ck_assert_uint_eq(kept_width(ac_reshape(VECTOR(AC_FLOAT32, 1, 2), AC_SHAPE(2, 1)), NULL), 4);
  static const double strangers[] = {0.5, 32768, NAN, -0.0};
  for (int i = 0; i < AC_COUNT(strangers); i++)
    ck_assert_uint_eq(kept_width(ac_reshape(VECTOR(AC_FLOAT32, 1, strangers[i]), AC_SHAPE(2, 1)), &packing), 4);
}
