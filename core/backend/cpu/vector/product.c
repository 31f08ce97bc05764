// Small matrix products. The operands are tiles that are in cache already, so they are read where they lie; a BLAS
// would first pack them, which at these sizes takes about as long as the arithmetic.
#include "core/backend/cpu/vector/vector.h"

// Twelve sums, two vectors of b and one of a fill the sixteen registers of SSE and AVX2.
enum { SUMS = 12, DEPTH = 256 };

// A block of `rows` by `vectors` sums. All but the last argument are constants, so the loops unroll into registers.
AC_INLINE void block(const ac_product *p, int64_t row, int64_t column, int rows, int vectors, int64_t last_lanes) {
  ac_vector sums[SUMS][2];
  const int64_t a_row = p->a_row, a_column = p->a_column, b_row = p->b_row, out_row = p->out_row;
  const float *a = p->a + row * a_row, *b = p->b + column;
  float *out = p->out + row * out_row + column;
#define EACH_SUM                                                                                                       \
  _Pragma("GCC unroll 12") for (int i = 0; i < rows; i++) _Pragma("GCC unroll 2") for (int j = 0; j < vectors; j++)
#define LANES (j == vectors - 1 ? last_lanes : AC_LANES)
  EACH_SUM sums[i][j] = (ac_vector){0};
  for (int64_t k = p->k; k > 0; k--, a += a_column, b += b_row) {
    ac_vector line[2];
    for (int j = 0; j < vectors; j++) line[j] = ac_load(b + j * AC_LANES, LANES);
    EACH_SUM sums[i][j] += a[i * a_row] * line[j];
  }
  const float *bias = p->bias, *addend = p->addend;
  if (bias) EACH_SUM sums[i][j] += ac_load(bias + column + j * AC_LANES, LANES);
  if (addend) EACH_SUM sums[i][j] += ac_load(addend + (row + i) * out_row + column + j * AC_LANES, LANES);
  EACH_SUM ac_store(out + i * out_row + j * AC_LANES, sums[i][j], LANES);
}

// Rows that are left over go in blocks of 4, as long as those can hide the latency of an addition, then 2 and 1.
AC_INLINE void panel(const ac_product *p, int64_t column, int vectors, int64_t last_lanes) {
  int64_t row = 0;
  if (vectors == 1)
    for (; p->m - row >= 8; row += 8) block(p, row, column, 8, 1, last_lanes);
  for (; p->m - row >= 6 && p->m - row != 8; row += 6) block(p, row, column, 6, vectors, last_lanes);
  for (; p->m - row >= 4; row += 4) block(p, row, column, 4, vectors, last_lanes);
  for (; p->m - row >= 2; row += 2) block(p, row, column, 2, vectors, last_lanes);
  if (row < p->m) block(p, row, column, 1, vectors, last_lanes);
}

static void shallow_product(const ac_product *p) {
  int64_t column = 0;
  for (; p->n - column >= 2 * AC_LANES; column += 2 * AC_LANES) panel(p, column, 2, AC_LANES);
  int64_t left = p->n - column;
  if (left > AC_LANES)
    panel(p, column, 2, left % AC_LANES);
  else if (left == AC_LANES)
    panel(p, column, 1, AC_LANES);
  else if (left > 0)
    panel(p, column, 1, left % AC_LANES);
}

void ac_cpu_product(const ac_product *product) {
  ac_product part = *product;
  for (int64_t first = 0; first < product->k; first += DEPTH) { // keeps a panel of b in the first-level cache
    part.k = AC_MIN(DEPTH, product->k - first);
    part.a = product->a + first * product->a_column;
    part.b = product->b + first * product->b_row;
    shallow_product(&part);
    part.bias = NULL;
    part.addend = part.out;
  }
}
