// What the kernels of one instruction set share. The build defines AC_ISA and AC_LANES for each set.
#ifndef AC_BACKEND_CPU_VECTOR_VECTOR_H
#define AC_BACKEND_CPU_VECTOR_VECTOR_H

#include "core/backend/cpu/cpu.h"

// Gives an external name this build's suffix.
#define AC_PER_ISA(name) AC_JOIN(ac_cpu_##name##_, AC_ISA)
#define AC_INLINE static inline __attribute__((always_inline))

typedef float ac_vector __attribute__((vector_size(AC_LANES * sizeof(float))));

#ifdef __SSE2__
#include <immintrin.h>
#endif

// Loads and stores of the first `count` lanes, which touch no memory beyond them. The other lanes load as 0.
#if AC_LANES == 16 && defined __AVX512F__
AC_INLINE ac_vector ac_load_part(const float *from, int64_t count) {
  return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
}
AC_INLINE void ac_store_part(float *to, ac_vector vector, int64_t count) {
  _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), vector);
}
#elif AC_LANES == 8 && defined __AVX2__
AC_INLINE __m256i ac_lane_mask(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
AC_INLINE ac_vector ac_load_part(const float *from, int64_t count) {
  return _mm256_maskload_ps(from, ac_lane_mask(count));
}
AC_INLINE void ac_store_part(float *to, ac_vector vector, int64_t count) {
  _mm256_maskstore_ps(to, ac_lane_mask(count), vector);
}
#else
AC_INLINE ac_vector ac_load_part(const float *from, int64_t count) {
  ac_vector vector = {0};
  for (int64_t i = 0; i < count; i++) vector[i] = from[i];
  return vector;
}
AC_INLINE void ac_store_part(float *to, ac_vector vector, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] = vector[i];
}
#endif

// The same, where `count` may be a whole vector or more.
AC_INLINE ac_vector ac_load(const float *from, int64_t count) {
  if (count < AC_LANES) return ac_load_part(from, count);
  ac_vector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

AC_INLINE void ac_store(float *to, ac_vector vector, int64_t count) {
  if (count < AC_LANES)
    ac_store_part(to, vector, count);
  else
    memcpy(to, &vector, sizeof vector);
}

// The larger or smaller of a bound and x, which stays NaN if it is.
#if AC_LANES == 16 && defined __AVX512F__
#define AC_INTRINSIC(name) _mm512_##name##_ps
#elif AC_LANES == 8 && defined __AVX2__
#define AC_INTRINSIC(name) _mm256_##name##_ps
#elif AC_LANES == 4 && defined __SSE2__
#define AC_INTRINSIC(name) _mm_##name##_ps
#endif
#ifdef AC_INTRINSIC
AC_INLINE ac_vector ac_at_least(ac_vector bound, ac_vector x) { return AC_INTRINSIC(max)(bound, x); }
AC_INLINE ac_vector ac_at_most(ac_vector bound, ac_vector x) { return AC_INTRINSIC(min)(bound, x); }
#else
AC_INLINE ac_vector ac_at_least(ac_vector bound, ac_vector x) {
  for (int i = 0; i < AC_LANES; i++) x[i] = bound[i] > x[i] ? bound[i] : x[i];
  return x;
}
AC_INLINE ac_vector ac_at_most(ac_vector bound, ac_vector x) { return -ac_at_least(-bound, -x); }
#endif

// Folds the vector in halves, which takes a few shuffles where a loop over the lanes would take a chain of additions.
AC_INLINE float ac_lane_sum(ac_vector vector) {
  typedef float quad __attribute__((vector_size(4 * sizeof(float))));
  union {
    ac_vector whole;
    quad quads[AC_LANES / 4];
  } parts = {.whole = vector};
  quad sum = parts.quads[0];
  for (int i = 1; i < AC_LANES / 4; i++) sum += parts.quads[i];
  return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

// Reads `count` elements of a float32 or float64 array, from position `first`.
AC_INLINE void ac_cpu_widen(double *to, const void *from, ac_dtype dtype, int64_t first, int64_t count) {
  if (dtype == AC_FLOAT64)
    memcpy(to, (const double *)from + first, (size_t)count * sizeof *to);
  else
    for (int64_t i = 0; i < count; i++) to[i] = ((const float *)from)[first + i];
}

enum { AC_LINE_FLOATS = 16 }; // in a line of the cache

AC_INLINE int64_t ac_whole_lines(int64_t floats) { return ac_divide_up(floats, AC_LINE_FLOATS) * AC_LINE_FLOATS; }

// Arrays that will soon be needed. Products fetch them a little at a time, so that memory works while they compute; a
// processor's own prefetcher starts only once the first reads have missed.
typedef struct {
  const float *data;
  int64_t rows, columns, stride, row; // `row` is the next to be fetched
} ac_ahead_array;

typedef struct {
  int count, pace; // the last array is fetched first, and `pace` times as fast as usual
  ac_ahead_array arrays[4 + AC_DENSE_LAYERS];
} ac_ahead;

AC_INLINE void ac_ahead_add_rows(ac_ahead *ahead, const float *data, int64_t rows, int64_t columns, int64_t stride) {
  ahead->arrays[ahead->count++] = (ac_ahead_array){.data = data, .rows = rows, .columns = columns, .stride = stride};
}

AC_INLINE void ac_ahead_add(ac_ahead *ahead, const float *data, int64_t floats) {
  enum { RUN = 4 * AC_LINE_FLOATS };
  ac_ahead_add_rows(ahead, data, floats / RUN, RUN, RUN);
}

AC_INLINE void ac_fetch_ahead(ac_ahead *ahead, int64_t lines) {
  if (!ahead->count) return;
  ac_ahead_array *array = &ahead->arrays[ahead->count - 1];
  int64_t row = array->row;
  for (lines *= ahead->pace; lines > 0 && row < array->rows; row++)
    for (int64_t column = 0; column < array->columns; column += AC_LINE_FLOATS, lines--)
      __builtin_prefetch(array->data + row * array->stride + column, 0, 2);
  array->row = row;
  ahead->count -= row == array->rows;
}

// out [m, n] = a [m, k] times b [k, n] + bias + gate * addend, on the calling thread.
typedef struct {
  int64_t m, n, k;
  const float *a;
  int64_t a_row, a_column;
  const float *b;
  int64_t b_row;
  float *out;
  int64_t out_row;
  // The rest are optional. The bias and gate are rows. The addend has out's layout, and may be out itself.
  const float *bias, *addend, *gate;
  ac_ahead *ahead;
} ac_product;

#define ac_cpu_product AC_PER_ISA(product)
void ac_cpu_product(const ac_product *product);

// From [rows, columns] to [columns, rows].
#define ac_cpu_transpose AC_PER_ISA(transpose)
void ac_cpu_transpose(float *to, int64_t to_row, const float *from, int64_t from_row, int64_t rows, int64_t columns);

// None, gelu or silu. `in` may be `values`, and must be for none. `slopes` may be NULL.
#define ac_cpu_activate AC_PER_ISA(activate)
void ac_cpu_activate(ac_formula activation, const float *in, float *values, float *slopes, int64_t count);

bool AC_PER_ISA(keeps_layer)(const ac_dense_layer *layer);
double AC_PER_ISA(peak)(void);

#define AC_DECLARE_KERNEL(name, call_type) bool AC_PER_ISA(name)(ac_device * device, const call_type *call);
AC_KERNELS(AC_DECLARE_KERNEL)

#endif
