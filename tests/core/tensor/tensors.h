// Making and inspecting small tensors in tests.
#ifndef AC_TESTS_CORE_TENSOR_TENSORS_H
#define AC_TESTS_CORE_TENSOR_TENSORS_H

#include "core/backend/cpu/cpu.h"
#include "core/tensor/ops.h"
#include "tests/support/test.h"

static inline const double *values_of(const ac_tensor *x) {
  OK(x);
  const double *values = ac_to_host(x, ac_dtype_is_complex(x->dtype) ? AC_COMPLEX128 : AC_FLOAT64);
  OK(values);
  return values;
}

// A vector of these numbers.
#define VECTOR(dtype, ...)                                                                                             \
  ac_cast(ac_from_host((double[]){__VA_ARGS__}, AC_SHAPE(AC_COUNT(((double[]){__VA_ARGS__}))), AC_FLOAT64, ac_cpu()),  \
          dtype)

static inline ac_tensor *zeros(ac_shape shape) { return ac_zeros(shape, AC_FLOAT32, ac_cpu()); }

// Normal draws. Those of a complex tensor fill both parts.
static inline ac_tensor *noise(ac_stream seed, ac_shape shape, ac_dtype dtype) {
  if (!ac_dtype_is_complex(dtype)) return ac_cast(ac_normal(seed, shape, ac_cpu()), dtype);
  return ac_as_complex(noise(seed, ac_shape_join(shape, AC_SHAPE(2)), ac_dtype_part(dtype)));
}

static inline bool same_number(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

static inline const char *list_elements(const ac_tensor *x) {
  const double *values = values_of(x);
  const char *text = ac_tensor_text(x);
  for (int64_t i = 0; i < ac_tensor_count(x) * (ac_dtype_is_complex(x->dtype) ? 2 : 1); i++)
    text = isnan(values[i]) ? ac_phrase("%s nan", text) : ac_phrase("%s %.6g", text, values[i] + 0.0);
  return text;
}

// The tensor's type, shape and elements to six digits, as in "float32[2] 1 0.5".
#define IS(x, text) ck_assert_str_eq(list_elements(x), text)

// Calls `body` with the CPU on each instruction set that it has.
static inline void with_each_instruction_set(void (*body)(void)) {
  static const char *const sets[] = {"baseline", "avx2", "avx512"};
  for (int i = 0; i < AC_COUNT(sets); i++) {
    if (!ac_cpu_backend(sets[i])) continue;
    ac_cpu()->backend = ac_cpu_backend(sets[i]);
    body();
  }
  ac_cpu()->backend = ac_cpu_backend(NULL);
}

#endif
