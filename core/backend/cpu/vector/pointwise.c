// Pointwise kernels, made from the list of formulas.
#include "core/backend/cpu/vector/vector.h"

typedef void row_kernel(int64_t length, void *out, const void *as, const void *bs, const void *gradients);

#define KERNEL(name, expression)                                                                                       \
  static void AC_JOIN(name, AC_REAL)(int64_t length, void *out, const void *as, const void *bs, const void *gs) {      \
    _Pragma("omp simd") for (int64_t i = 0; i < length; i++) {                                                         \
      AC_REAL a = ((const AC_REAL *)as)[i], b = ((const AC_REAL *)bs)[i], g = ((const AC_REAL *)gs)[i];                \
      (void)a, (void)b, (void)g;                                                                                       \
      ((AC_REAL *)out)[i] = (AC_REAL)(expression);                                                                     \
    }                                                                                                                  \
  }
#define KERNELS(name, arguments, class, value, by_a, by_b)                                                             \
  KERNEL(name##_value_, value) KERNEL(name##_by_a_, g *(AC_REAL)(by_a)) KERNEL(name##_by_b_, g *(AC_REAL)(by_b))

#define AC_REAL float
AC_FORMULAS(KERNELS)
#undef AC_REAL
#define AC_REAL double
AC_FORMULAS(KERNELS)

#define ENTRY(name, ...)                                                                                               \
  [AC_FORMULA_##name] = {{name##_value_float, name##_by_a_float, name##_by_b_float},                                   \
                         {name##_value_double, name##_by_a_double, name##_by_b_double}},
static row_kernel *const kernels[AC_FORMULA_END][2][3] = {AC_FORMULAS(ENTRY)};

// An operand that is strided, or of another type, passes through a buffer.
static void visit(const void *args, const ac_cpu_row *row) {
  const ac_pointwise_call *call = args;
  _Alignas(64) char buffers[4][AC_CPU_ROW * sizeof(double)];
  void *data[4] = {0};
  for (int i = 0; i < 4; i++) {
    if (i >= call->loop.count) { // unused by this kernel
      data[i] = data[1];
      continue;
    }
    const void *from = data[i] = row->operands[i].data;
    ac_dtype dtype = row->operands[i].dtype;
    int64_t step = row->operands[i].step;
    if (step == 1 && dtype == call->precision) continue;
    data[i] = buffers[i];
    if (i == 0) continue;
    if (step == 0 && call->precision == AC_FLOAT32) {
      float repeated = 0;
      ac_convert(&repeated, AC_FLOAT32, 1, from, dtype, 1, 1);
      for (int64_t j = 0; j < row->length; j++) ((float *)data[i])[j] = repeated;
    } else {
      ac_convert(data[i], call->precision, 1, from, dtype, step, row->length);
    }
  }
  kernels[call->formula][call->precision == AC_FLOAT64][call->part](row->length, data[0], data[1], data[2], data[3]);
  if (data[0] == buffers[0])
    ac_convert(row->operands[0].data, row->operands[0].dtype, row->operands[0].step, data[0], call->precision, 1,
               row->length);
}

bool AC_PER_ISA(pointwise)(ac_device *device, const ac_pointwise_call *call) {
  (void)device;
  return ac_cpu_walk(&call->loop, visit, call);
}
