// Cases for truncated Fourier transforms, alone and as the addend of a chain of layers. Double precision multiplies by
// the whole matrix, so comparing the two precisions checks the kernels' use of its symmetries.
#include "core/check/cases.h"

enum { POINTS, KEPT, LOWEST, PARTS, TO_POINTS, REUSED };

static const ac_dft *dft_for(const ac_tensor *x, const int *settings) {
  ac_dft_form form = {
      .points = settings[POINTS], .kept = settings[KEPT], .lowest = settings[LOWEST], .parts = settings[PARTS]};
  return ac_dft_new(form, settings[TO_POINTS], x->dtype, x->device);
}

// An input that is used again later has a gradient already, which the transform's is added to.
static ac_tensor *alone(ac_tensor *const *inputs, const int *settings) {
  ac_tensor *x = settings[REUSED] ? ac_multiply_number(inputs[0], 2) : inputs[0];
  ac_tensor *y = ac_dft_apply(dft_for(inputs[0], settings), x, inputs[0]->shape.size[0]);
  if (!settings[REUSED]) return y;
  return ac_concat(AC_TENSORS(y, ac_multiply_number(x, 0.25)), 1);
}

static void add_transform(ac_case_table *table, ac_dft_form form, int lines, int inner, ac_case_layout layout) {
  for (int way = 0; way < 4; way++) {
    ac_dft_call call = {.form = form, .to_points = way % 2};
    ac_case_input x = {.shape = AC_SHAPE(lines, ac_dft_rows(&call, false), inner), .layout = layout};
    const char *name = ac_phrase("dft of %d points with %d frequencies from %d, to %s, on %s%s %s", (int)form.points,
                                 (int)form.kept, (int)form.lowest, way % 2 ? "points" : "modes",
                                 way / 2 ? "reused " : "", ac_case_layout_name(layout), ac_shape_text(x.shape));
    ac_case_add(table, &(ac_case){.name = name,
                                  .run = alone,
                                  .count = 1,
                                  .inputs = {x},
                                  .settings = {(int)form.points, (int)form.kept, (int)form.lowest, (int)form.parts,
                                               way % 2, way / 2}});
  }
}

static ac_tensor *in_layer(ac_tensor *const *inputs, const int *settings) {
  ac_layer layers[] = {{.weight = inputs[1],
                        .bias = inputs[2],
                        .addend = inputs[3],
                        .scale = inputs[4],
                        .shift = inputs[5],
                        .activation = AC_FORMULA_gelu,
                        .synthesis = dft_for(inputs[0], settings)},
                       {.weight = inputs[6], .gate = inputs[7]}};
  return layers[0].synthesis ? ac_dense(inputs[0], layers, 2) : NULL;
}

static void add_layer(ac_case_table *table, int lines, int points, int kept, int width, bool constant) {
  ac_shape x = AC_SHAPE(2, lines, points, width), weight = AC_SHAPE(width, width), row = AC_SHAPE(width);
  ac_case_input steering = {.shape = AC_SHAPE(2, width), .domain = AC_DOMAIN_WEIGHT};
  ac_case_add(
      table,
      &(ac_case){
          .name = ac_phrase("dense on %s with a%s addend of %d frequencies", ac_shape_text(x),
                            constant ? " constant" : "n", kept),
          .run = in_layer,
          AC_INPUTS({.shape = x}, {.shape = weight, .domain = AC_DOMAIN_WEIGHT}, {.shape = row},
                    {.shape = AC_SHAPE(2, lines, 2 * kept, width), .domain = AC_DOMAIN_WEIGHT, .constant = constant},
                    steering, steering, {.shape = weight, .domain = AC_DOMAIN_WEIGHT}, {.shape = row}),
          .settings = {points, kept, 0, 1, true}});
}

static void add_dft_cases(ac_case_table *table) {
  // Real lines with and without the Nyquist frequency; complex ones that are even, odd, whole or shifted.
  static const ac_dft_form forms[] = {
      {.points = 1, .kept = 1, .lowest = 0, .parts = 1},  {.points = 2, .kept = 2, .lowest = 0, .parts = 1},
      {.points = 8, .kept = 3, .lowest = 0, .parts = 1},  {.points = 8, .kept = 5, .lowest = 0, .parts = 1},
      {.points = 9, .kept = 5, .lowest = 0, .parts = 1},  {.points = 1, .kept = 1, .lowest = 0, .parts = 2},
      {.points = 2, .kept = 2, .lowest = -1, .parts = 2}, {.points = 8, .kept = 4, .lowest = -2, .parts = 2},
      {.points = 8, .kept = 8, .lowest = -4, .parts = 2}, {.points = 9, .kept = 5, .lowest = -2, .parts = 2},
      {.points = 9, .kept = 4, .lowest = -3, .parts = 2}, {.points = 5, .kept = 5, .lowest = -3, .parts = 2},
      {.points = 3, .kept = 1, .lowest = -1, .parts = 2}};
  for (int i = 0; i < AC_COUNT(forms); i++) add_transform(table, forms[i], 2, 1 + i % 3 * 8, AC_LAYOUT_DENSE);
  add_transform(table, forms[7], 2, 3, AC_LAYOUT_TRANSPOSED);
  // Several pieces to a line, the last ragged; on all threads; and many runs.
  add_transform(table, (ac_dft_form){.points = 33, .kept = 9, .lowest = 0, .parts = 1}, 12, 67, AC_LAYOUT_DENSE);
  add_transform(table, (ac_dft_form){.points = 72, .kept = 16, .lowest = -8, .parts = 2}, 2, 70, AC_LAYOUT_DENSE);
  add_transform(table, (ac_dft_form){.points = 219, .kept = 3, .lowest = 0, .parts = 1}, 1, 35, AC_LAYOUT_DENSE);
  // Several lines to a tile, the last span short; one; several tiles to a line; and a line too long to be fused.
  add_layer(table, 9, 8, 3, 5, false);
  add_layer(table, 9, 8, 3, 5, true);
  add_layer(table, 7, 49, 9, 17, false);
  add_layer(table, 2, 139, 4, 8, false);
  add_layer(table, 1, 1030, 2, 3, false);
  add_layer(table, 2, 5, 2, 64, false); // the CPU keeps this one's sum
}
AC_CASES(dft, add_dft_cases)
