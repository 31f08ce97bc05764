// Cases for convolution. Double precision runs the definition in separate ops, so comparing the two precisions checks
// the kernels.
#include "core/check/cases.h"

enum { STRIDED = 1, PERIODIC = 2, SILU = 4, UNBIASED = 8, LAST_WRAPS = 16, FIRST_WRAPS = 32 };

static ac_tensor *convolve(ac_tensor *const *inputs, const int *settings) {
  int parts = settings[0];
  unsigned periodic = parts & PERIODIC ? 7 : 0;
  if (parts & FIRST_WRAPS) periodic |= 1;
  if (parts & LAST_WRAPS) periodic |= 1U << (inputs[0]->shape.ndim - 3);
  return ac_convolve(inputs[0], &(ac_convolution){.weight = inputs[1],
                                                  .bias = parts & UNBIASED ? NULL : inputs[2],
                                                  .stride = parts & STRIDED ? 2 : 1,
                                                  .periodic = periodic,
                                                  .silu = parts & SILU});
}

// Bit i of `constants`: input i takes no gradient.
static void add(ac_case_table *table, ac_shape x, int64_t outputs, int parts, unsigned constants,
                ac_case_layout layout) {
  static const char *const names[] = {
      "stride 2", "periodic", "silu", "no bias", "the last axis periodic", "the first axis periodic"};
  ac_shape weight = {x.ndim, {outputs, x.size[x.ndim - 1], 3, 3, 3}};
  ac_case item = {
      .name = ac_phrase("convolve %s %s to %lld", ac_case_layout_name(layout), ac_shape_text(x), (long long)outputs),
      .run = convolve,
      AC_INPUTS({.shape = x, .domain = AC_DOMAIN_SIGNED, .layout = layout},
                {.shape = weight, .domain = AC_DOMAIN_WEIGHT, .layout = layout}, {.shape = AC_SHAPE(outputs)}),
      .settings = {parts}};
  if (parts & UNBIASED) item.count--;
  for (int i = 0; i < item.count; i++) item.inputs[i].constant = constants >> i & 1;
  for (int i = 0; i < AC_COUNT(names); i++)
    if (parts >> i & 1) item.name = ac_phrase("%s, %s", item.name, names[i]);
  if (constants) item.name = ac_phrase("%s, with the inputs 0x%x constant", item.name, constants);
  ac_case_add(table, &item);
}

static void add_convolve_cases(ac_case_table *table) {
  for (int parts = 0; parts < UNBIASED; parts++) {
    add(table, AC_SHAPE(2, 7, 3), 5, parts, 0, AC_LAYOUT_DENSE);
    add(table, AC_SHAPE(2, 5, 4, 3), 2, parts, 0, AC_LAYOUT_DENSE);
    add(table, AC_SHAPE(2, 2, 3, 4, 2), 3, parts, 0, AC_LAYOUT_DENSE);
  }
  for (int wraps = LAST_WRAPS; wraps <= FIRST_WRAPS; wraps *= 2) {
    add(table, AC_SHAPE(2, 5, 6, 3), 2, wraps | STRIDED, 0, AC_LAYOUT_DENSE);
    add(table, AC_SHAPE(2, 7, 5, 9), 9, wraps | SILU, 0, AC_LAYOUT_DENSE);
    add(table, AC_SHAPE(1, 2, 3, 4, 2), 3, wraps | SILU, 0, AC_LAYOUT_DENSE);
  }
  // A single point is its own neighbour on both sides.
  for (int parts = 0; parts < SILU; parts++) add(table, AC_SHAPE(1, 1, 1, 1), 1, parts | UNBIASED, 0, AC_LAYOUT_DENSE);
  for (unsigned constants = 1; constants < 7; constants++) {
    add(table, AC_SHAPE(2, 5, 3), 2, PERIODIC | SILU, constants, AC_LAYOUT_DENSE);
    add(table, AC_SHAPE(1, 4, 4, 8), 8, SILU, constants, AC_LAYOUT_DENSE);
  }
  add(table, AC_SHAPE(2, 3, 4, 2), 3, 0, 0, AC_LAYOUT_TRANSPOSED);
  // For the CPU's Winograd kernels: partial tiles and vectors, a grid within one tile, and many patches and groups.
  add(table, AC_SHAPE(2, 5, 7, 9), 17, 0, 0, AC_LAYOUT_DENSE);
  add(table, AC_SHAPE(2, 7, 5, 17), 9, PERIODIC | SILU, 0, AC_LAYOUT_DENSE);
  add(table, AC_SHAPE(3, 1, 2, 8), 8, PERIODIC | UNBIASED, 0, AC_LAYOUT_DENSE);
  add(table, AC_SHAPE(2, 26, 35, 2), 3, PERIODIC | SILU, 0, AC_LAYOUT_DENSE);
  // Several blocks and panels of channels; and a weight so large for its grid that the CPU leaves it to oneDNN.
  add(table, AC_SHAPE(1, 2, 5, 130), 2, SILU, 0, AC_LAYOUT_DENSE);
  add(table, AC_SHAPE(1, 5, 2, 2), 130, PERIODIC, 0, AC_LAYOUT_DENSE);
  add(table, AC_SHAPE(1, 2, 3, 65), 64, PERIODIC | SILU, 0, AC_LAYOUT_DENSE);
}
AC_CASES(convolve, add_convolve_cases)

// The widths of common networks, for which libraries have kernels of their own.
static void add_convolve_sizes(ac_case_table *table) {
  int first = table->count;
  for (int parts = 0; parts < SILU; parts++) {
    add(table, AC_SHAPE(2, 33, 16), 32, parts, 0, AC_LAYOUT_DENSE);
    add(table, AC_SHAPE(2, 16, 17, 32), 16, parts | SILU, 0, AC_LAYOUT_DENSE);
    add(table, AC_SHAPE(1, 4, 5, 6, 16), 16, parts, 0, AC_LAYOUT_DENSE);
  }
  add(table, AC_SHAPE(2, 8, 8, 64), 128, 0, 0, AC_LAYOUT_DENSE);
  add(table, AC_SHAPE(1, 4, 4, 264), 72, PERIODIC, 0, AC_LAYOUT_DENSE);
  add(table, AC_SHAPE(1, AC_BEYOND_GRID, 1), 2, PERIODIC, 0, AC_LAYOUT_DENSE);
  ac_case_mark_large(table, first);
}
AC_DEVICE_CASES(convolve_sizes, add_convolve_sizes)
