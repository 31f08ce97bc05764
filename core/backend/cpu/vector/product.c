// Small matrix products. The operands are tiles that are in cache already, so they are read where they lie; a BLAS
// would first pack them, which at these sizes takes about as long as the arithmetic.
#include "core/backend/cpu/vector/vector.h"

// Twelve sums, two vectors of b and one of a fill the sixteen registers of SSE and AVX2.
enum { ROWS = 6, VECTORS = 4, DEPTH = 256 };
// A result of so few columns would leave most lanes empty.
enum { THIN = AC_LANES / 2, THIN_ROWS = 64 };

// A block of `rows` by `vectors` sums. Both are constants, so the loops unroll into registers.
AC_INLINE void block(const ac_product *p, int64_t row, int64_t column, int rows, int vectors, int64_t last_lanes) {
  ac_vector sums[8][VECTORS];
  const int64_t a_row = p->a_row, a_column = p->a_column, b_row = p->b_row, out_row = p->out_row;
  const float *a = p->a + row * a_row, *b = p->b + column;
  const int64_t first = row * out_row + column;
#define EACH_SUM                                                                                                       \
  _Pragma("GCC unroll 8") for (int i = 0; i < rows; i++) _Pragma("GCC unroll 4") for (int j = 0; j < vectors; j++)
#define LANES (j == vectors - 1 ? last_lanes : AC_LANES)
#define IN_ROW(array) ac_load((array) + column + j * AC_LANES, LANES)
#define IN_TILE(array) ac_load((array) + first + i * out_row + j * AC_LANES, LANES)
  if (p->ahead) ac_fetch_ahead(p->ahead, 1 + p->k / 4);
  if (p->bias)
    EACH_SUM sums[i][j] = IN_ROW(p->bias);
  else
    EACH_SUM sums[i][j] = (ac_vector){0};
#pragma GCC unroll 4
  for (int64_t k = p->k; k > 0; k--, a += a_column, b += b_row) {
    ac_vector line[VECTORS];
    for (int j = 0; j < vectors; j++) line[j] = ac_load(b + j * AC_LANES, LANES);
    EACH_SUM sums[i][j] += a[i * a_row] * line[j];
  }
  const float *addend = p->addend, *gate = p->gate;
  float *out = p->out + first;
  if (gate)
    EACH_SUM sums[i][j] += IN_ROW(gate) * IN_TILE(addend);
  else if (addend)
    EACH_SUM sums[i][j] += IN_TILE(addend);
  EACH_SUM ac_store(out + i * out_row + j * AC_LANES, sums[i][j], LANES);
}

// Fewer than eight sums cannot hide the latency of a multiply-add, so the last rows are shared out evenly.
AC_INLINE void panel(const ac_product *p, int64_t column, int vectors, int64_t last_lanes) {
  int64_t row = 0, m = p->m;
  if (vectors == 1)
    for (; m - row >= 8; row += 8) block(p, row, column, 8, 1, last_lanes);
  if (vectors == 2) {
    for (; m - row >= 10 || m - row == ROWS; row += ROWS) block(p, row, column, ROWS, 2, last_lanes);
    if (m - row == 9 || m - row == 5) block(p, row, column, 5, 2, last_lanes), row += 5;
  }
  for (; m - row >= 4; row += 4) block(p, row, column, 4, vectors, last_lanes);
  if (m - row >= 2) block(p, row, column, 2, vectors, last_lanes), row += 2;
  if (row < m) block(p, row, column, 1, vectors, last_lanes);
}

static void shallow_product(const ac_product *p) {
  int64_t column = 0;
  for (; p->m == 2 && p->n - column >= VECTORS * AC_LANES; column += VECTORS * AC_LANES)
    block(p, 0, column, 2, VECTORS, AC_LANES);
  for (; p->n - column >= 2 * AC_LANES; column += 2 * AC_LANES) panel(p, column, 2, AC_LANES);
  if (p->n - column >= AC_LANES) panel(p, column, 1, AC_LANES), column += AC_LANES;
  if (column < p->n) panel(p, column, 1, (p->n - column) % AC_LANES);
}

AC_INLINE void finish_element(const ac_product *p, int64_t row, int64_t column, float sum) {
  int64_t at = row * p->out_row + column;
  if (p->bias) sum += p->bias[column];
  p->out[at] = p->addend ? sum + (p->gate ? p->gate[column] : 1) * p->addend[at] : sum;
}

// For a in rows: each element is a dot product along the lanes.
static void thin_by_dots(const ac_product *p) {
  float line[DEPTH];
  for (int64_t column = 0; column < p->n; column++) {
    for (int64_t k = 0; k < p->k; k++) line[k] = p->b[k * p->b_row + column];
    for (int64_t row = 0; row < p->m; row += 4) {
      ac_vector sums[4] = {0};
      const float *a[4];
      for (int i = 0; i < 4; i++) a[i] = p->a + AC_MIN(row + i, p->m - 1) * p->a_row;
      for (int64_t k = 0; k < p->k; k += AC_LANES)
        for (int i = 0; i < 4; i++) sums[i] += ac_load(a[i] + k, p->k - k) * ac_load(line + k, p->k - k);
      for (int i = 0; i < 4; i++)
        if (row + i < p->m) finish_element(p, row + i, column, ac_lane_sum(sums[i]));
    }
  }
}

// For a in columns: the transposed product is wide.
static void thin_by_transposing(const ac_product *p) {
  float sums[THIN * THIN_ROWS];
  for (int64_t first = 0; first < p->m; first += THIN_ROWS) {
    int64_t rows = AC_MIN(THIN_ROWS, p->m - first);
    shallow_product(&(ac_product){.m = p->n,
                                  .n = rows,
                                  .k = p->k,
                                  .a = p->b,
                                  .a_row = 1,
                                  .a_column = p->b_row,
                                  .b = p->a + first,
                                  .b_row = p->a_column,
                                  .out = sums,
                                  .out_row = THIN_ROWS});
    for (int64_t row = 0; row < rows; row++)
      for (int64_t column = 0; column < p->n; column++)
        finish_element(p, first + row, column, sums[column * THIN_ROWS + row]);
  }
}

static void any_shallow_product(const ac_product *p) {
  if (p->n <= THIN && p->a_column == 1 && p->k >= p->n * AC_LANES)
    thin_by_dots(p);
  else if (p->n <= THIN && p->a_row == 1 && p->m >= AC_LANES && p->k >= AC_LANES)
    thin_by_transposing(p);
  else
    shallow_product(p);
}

void ac_cpu_product(const ac_product *product) {
  if (product->k <= DEPTH) {
    any_shallow_product(product);
    return;
  }
  ac_product part = *product;
  for (int64_t first = 0; first < product->k; first += DEPTH) { // keeps a panel of b in the first-level cache
    part.k = AC_MIN(DEPTH, product->k - first);
    part.a = product->a + first * product->a_column;
    part.b = product->b + first * product->b_row;
    any_shallow_product(&part);
    part.bias = part.gate = NULL;
    part.addend = part.out;
  }
}
