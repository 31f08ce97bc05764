// Element types and the conversions between them.
#include <float.h>

#include "tests/core/tensor/tensors.h"

enum { PATTERNS = 1 << 16 };

static const struct {
  ac_dtype dtype;
  uint16_t infinity;
} narrow_types[] = {{AC_FLOAT16, 0x7c00}, {AC_BFLOAT16, 0x7f80}};

static ac_tensor *all_patterns(ac_dtype dtype) {
  ac_tensor *x = ac_empty(AC_SHAPE(PATTERNS), dtype, ac_cpu());
  for (int i = 0; i < PATTERNS; i++) ((uint16_t *)x->data)[i] = (uint16_t)i;
  return x;
}

static int narrowed(double value, ac_dtype dtype) {
  uint16_t bits = 0;
  ac_convert(&bits, dtype, 1, &value, AC_FLOAT64, 1, 1);
  return bits;
}

TEST(every_narrow_pattern_survives_a_round_trip) {
  for (int t = 0; t < AC_COUNT(narrow_types); t++) {
    for (ac_dtype wide = AC_FLOAT32; wide <= AC_FLOAT64; wide++) {
      ac_dtype dtype = narrow_types[t].dtype;
      const uint16_t *back = ac_to_host(ac_cast(all_patterns(dtype), wide), dtype);
      OK(back);
      for (int i = 0, infinity = narrow_types[t].infinity; i < PATTERNS; i++)
        if ((i & 0x7fff) > infinity ? (back[i] & 0x7fff) <= infinity : back[i] != i)
          ck_abort_msg("%s 0x%x came back from %s as 0x%x", ac_dtype_name(dtype), i, ac_dtype_name(wide), back[i]);
    }
  }
}

TEST(narrow_patterns_mean_what_the_formats_say) {
  const double *brain = values_of(all_patterns(AC_BFLOAT16)), *half = values_of(all_patterns(AC_FLOAT16));
  for (uint32_t i = 0; i < PATTERNS; i++) {
    float upper_half = 0;
    memcpy(&upper_half, &(uint32_t){i << 16}, sizeof upper_half);
    if (!same_number(brain[i], upper_half)) ck_abort_msg("bfloat16 0x%x is %g, not %g", i, brain[i], upper_half);
  }
  // From the smallest denormal up, the spacing doubles every 1024 patterns after the first 2048.
  double wanted = 0;
  for (int i = 0; i < 0x7c00; wanted += ldexp(1, AC_MAX(i >> 10, 1) - 25), i++)
    if (half[i] != wanted || half[i | 0x8000] != -wanted) ck_abort_msg("float16 0x%x is %g", i, half[i]);
  ck_assert(half[0x3c00] == 1 && half[0x7bff] == 65504 && half[0xfc00] == -INFINITY && isnan(half[0x7c01]));
}

TEST(narrowing_rounds_to_nearest_with_ties_to_even) {
  for (int t = 0; t < AC_COUNT(narrow_types); t++) {
    ac_dtype dtype = narrow_types[t].dtype;
    const double *values = values_of(all_patterns(dtype));
    for (int i = 0; i < narrow_types[t].infinity; i++) {
      double gap = isinf(values[i + 1]) ? values[i] - values[i - 1] : values[i + 1] - values[i];
      double tie = values[i] + gap / 2;
      if (narrowed(tie, dtype) != i + i % 2 || narrowed(-tie, dtype) != (0x8000 | (i + i % 2)) ||
          narrowed(nextafter(tie, 0), dtype) != i || narrowed(nextafter(tie, INFINITY), dtype) != i + 1)
        ck_abort_msg("%s rounds wrongly around %g", ac_dtype_name(dtype), tie);
    }
    ck_assert_int_eq(narrowed(DBL_MAX, dtype), narrow_types[t].infinity);
    ck_assert_int_eq(narrowed(-DBL_TRUE_MIN, dtype), 0x8000);
  }
}

TEST(integers_truncate_and_saturate) {
  ac_tensor *x = VECTOR(AC_FLOAT64, -1e30, -1.9, 0, 0.5, 2.9, 300, INFINITY, NAN);
  IS(ac_cast(x, AC_BOOL), "bool[8] 1 1 0 1 1 1 1 1");
  IS(ac_cast(x, AC_UINT8), "uint8[8] 0 0 0 0 2 255 255 0");
  IS(ac_cast(x, AC_INT16), "int16[8] -32768 -1 0 0 2 300 32767 0");
  IS(ac_cast(x, AC_UINT16), "uint16[8] 0 0 0 0 2 300 65535 0");
  const int32_t *small = ac_to_host(x, AC_INT32);
  const int64_t *large = ac_to_host(x, AC_INT64);
  ck_assert(small[0] == INT32_MIN && small[1] == -1 && small[6] == INT32_MAX && small[7] == 0);
  ck_assert(large[0] == INT64_MIN && large[1] == -1 && large[6] == INT64_MAX && large[7] == 0);
}

TEST(a_copy_keeps_every_bit_of_a_large_integer) {
  const int64_t odd[] = {INT64_MAX - 2, 0, (1LL << 53) + 1, 0};
  const int64_t *copied = ac_to_host(ac_select(ac_from_host(odd, AC_SHAPE(2, 2), AC_INT64, ac_cpu()), 1, 0), AC_INT64);
  ck_assert(copied[0] == odd[0] && copied[1] == odd[2]);
}

TEST(every_pair_of_real_types_converts_with_steps) {
  enum { COUNT = 300 }; // more than one block
  double bits[COUNT], from[3 * COUNT], to[2 * COUNT], back[2 * COUNT];
  for (int i = 0; i < COUNT; i++) bits[i] = i % 7 < 3;
  for (ac_dtype a = 0; a <= AC_FLOAT64; a++) {
    for (ac_dtype b = 0; b <= AC_FLOAT64; b++) {
      memset(from, 0, sizeof from), memset(to, 0, sizeof to);
      ac_convert(from, a, 3, bits, AC_FLOAT64, 1, COUNT);
      ac_convert(to, b, 2, from, a, 3, COUNT);
      ac_convert(back, AC_FLOAT64, 1, to, b, 1, 2 * COUNT);
      for (int i = 0; i < 2 * COUNT; i++)
        if (back[i] != (i % 2 ? 0 : bits[i / 2])) ck_abort_msg("%s to %s", ac_dtype_name(a), ac_dtype_name(b));
    }
  }
}

TEST(types_promote_as_documented) {
  static const ac_dtype rules[][3] = {
      {AC_BOOL, AC_UINT8, AC_UINT8},          {AC_INT16, AC_UINT16, AC_INT32},
      {AC_INT64, AC_FLOAT32, AC_FLOAT32},     {AC_FLOAT16, AC_BFLOAT16, AC_FLOAT32},
      {AC_INT32, AC_FLOAT16, AC_FLOAT32},     {AC_FLOAT32, AC_FLOAT64, AC_FLOAT64},
      {AC_INT64, AC_COMPLEX64, AC_COMPLEX64}, {AC_FLOAT64, AC_COMPLEX64, AC_COMPLEX128}};
  for (int i = 0; i < AC_COUNT(rules); i++) {
    ck_assert_int_eq(ac_dtype_promote(rules[i][0], rules[i][1]), rules[i][2]);
    ck_assert_int_eq(ac_dtype_promote(rules[i][1], rules[i][0]), rules[i][2]);
  }
}

TEST(names_parse_back) {
  ac_dtype parsed = AC_TENSOR_DTYPES;
  for (ac_dtype dtype = 0; dtype < AC_TENSOR_DTYPES; dtype++) {
    OK(ac_dtype_parse(ac_dtype_name(dtype), &parsed));
    ck_assert_int_eq(parsed, dtype);
  }
  REFUSED(ac_dtype_parse("flaot32", &parsed), "did you mean \"float32\"");
}

TEST(every_type_is_found_by_its_kind_and_size) {
  ac_dtype found = AC_DTYPES;
  for (ac_dtype dtype = 0; dtype < AC_DTYPES; dtype++) {
    ck_assert(ac_dtype_find(ac_dtype_kind(dtype), ac_dtype_bytes(dtype), &found));
    ck_assert_int_eq(found, dtype);
  }
  ck_assert(!ac_dtype_find('i', 3, &found));
}

TEST(types_that_only_files_have_are_widened_for_tensors) {
  ck_assert_int_eq(ac_dtype_in_tensor(AC_INT8), AC_INT16);
  ck_assert_int_eq(ac_dtype_in_tensor(AC_UINT32), AC_INT64);
  ck_assert_int_eq(ac_dtype_in_tensor(AC_UINT64), AC_INT64);
  ac_dtype parsed;
  REFUSED(ac_dtype_parse("uint32", &parsed), "unknown dtype");
}
