// Cases for reductions and the ensemble losses.
#include "core/check/cases.h"

enum { SUM, MEAN, MAXIMUM, MINIMUM, DEVIATION, REDUCTIONS };

static ac_tensor *reduce(ac_tensor *const *inputs, const int *settings) {
  ac_axes axes = (ac_axes)settings[1];
  bool keep = settings[2];
  switch (settings[0]) {
  case SUM: return ac_sum(inputs[0], axes, keep);
  case MEAN: return ac_mean(inputs[0], axes, keep);
  case MAXIMUM: return ac_max(inputs[0], axes, keep);
  case MINIMUM: return ac_min(inputs[0], axes, keep);
  default: return ac_std(inputs[0], axes, keep, 1);
  }
}

static void add_reduction(ac_case_table *table, int kind, ac_case_input x, int axes) {
  static const char *const names[REDUCTIONS] = {"sum", "mean", "max", "min", "std"};
  const char *name = ac_phrase("%s of %s%s %s over the axes 0x%x", names[kind], ac_case_layout_name(x.layout),
                               x.is_complex ? " complex" : "", ac_shape_text(x.shape), (unsigned)axes);
  ac_case_add(table,
              &(ac_case){.name = name, .run = reduce, .count = 1, .inputs = {x}, .settings = {kind, axes, axes & 1}});
}

static void add_reduce_cases(ac_case_table *table) {
  for (int kind = 0; kind < REDUCTIONS; kind++) {
    for (int axes = kind == DEVIATION; axes < 8; axes++)
      add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(3, 4, 5)}, axes);
    for (ac_case_layout layout = AC_LAYOUT_STRIDED; layout < AC_LAYOUTS; layout++)
      add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(2, 3, 5), .layout = layout}, 5);
    if (kind != MAXIMUM && kind != MINIMUM)
      add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(3, 5), .is_complex = true}, 2);
    add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(2, 5, 257)}, 2); // two blocks of columns
  }
  // Long axes are cut into pieces, which threads share.
  add_reduction(table, MEAN, (ac_case_input){.shape = AC_SHAPE(50001), .domain = AC_DOMAIN_POSITIVE}, 1);
  add_reduction(table, SUM, (ac_case_input){.shape = AC_SHAPE(2, 5501, 5)}, 2);
  add_reduction(table, MAXIMUM, (ac_case_input){.shape = AC_SHAPE(257, 259)}, 1);
}
AC_CASES(reduce, add_reduce_cases)

static ac_tensor *loss(ac_tensor *const *inputs, const int *settings) {
  double members = (double)inputs[0]->shape.size[1];
  // Where the weight is 0 the truth becomes 0 / 0, which must not spread.
  ac_tensor *truth = inputs[2] ? ac_multiply(inputs[1], ac_divide(inputs[2], inputs[2])) : inputs[1];
  return ac_ensemble_loss((ac_loss_kind)settings[0], 1 / (members * members), inputs[0], truth, inputs[2]);
}

static void add_loss(ac_case_table *table, ac_loss_kind kind, ac_shape forecast, ac_case_layout layout, bool weighted) {
  static const char *const names[] = {
      [AC_LOSS_SQUARE] = "square", [AC_LOSS_ABSOLUTE] = "absolute", [AC_LOSS_CRPS] = "CRPS"};
  ac_shape truth = ac_shape_splice(forecast, 1, 2, AC_SCALAR_SHAPE);
  ac_case item = {.name = ac_phrase("%s%s loss of %s %s", weighted ? "weighted " : "", names[kind],
                                    ac_case_layout_name(layout), ac_shape_text(forecast)),
                  .run = loss,
                  .count = weighted ? 3 : 2,
                  .settings = {kind}};
  item.inputs[0] = (ac_case_input){.shape = forecast, .layout = layout};
  item.inputs[1] = (ac_case_input){.shape = truth, .layout = layout, .constant = true};
  item.inputs[2] = (ac_case_input){.shape = truth, .domain = AC_DOMAIN_MASK, .layout = layout, .constant = true};
  ac_case_add(table, &item);
}

static void add_loss_cases(ac_case_table *table) {
  static const int members[] = {1, 2, 5};
  for (ac_loss_kind kind = AC_LOSS_SQUARE; kind <= AC_LOSS_CRPS; kind++) {
    for (int i = 0; i < AC_COUNT(members); i++) {
      add_loss(table, kind, AC_SHAPE(2, members[i], 5), AC_LAYOUT_DENSE, false);
      add_loss(table, kind, AC_SHAPE(2, members[i], 13), AC_LAYOUT_DENSE, true);
    }
    add_loss(table, kind, AC_SHAPE(2, 2, 3, 5), AC_LAYOUT_TRANSPOSED, true);
    add_loss(table, kind, AC_SHAPE(4, 5, 27, 19), AC_LAYOUT_DENSE, true); // three blocks a sample, on all threads
  }
}
AC_CASES(loss, add_loss_cases)

static void add_reduce_sizes(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (int i = 0; i < AC_COUNT(sizes); i++) {
    for (int kind = SUM; kind <= MINIMUM; kind++) {
      add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(3, sizes[i])}, 2);
      add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(2, sizes[i], 3)}, 2);
      add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(2, 3, sizes[i])}, 2);
    }
  }
  int small = table->count;
  for (int kind = MEAN; kind <= MAXIMUM; kind++) {
    add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(300001), .domain = AC_DOMAIN_POSITIVE}, 1);
    add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(4099, 33)}, 1);
    add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(AC_BEYOND_GRID, 3)}, 2);
    add_reduction(table, kind, (ac_case_input){.shape = AC_SHAPE(AC_BEYOND_GRID, 2, 2)}, 2);
  }
  ac_case_mark_large(table, small);
}
AC_DEVICE_CASES(reduce_sizes, add_reduce_sizes)

static void add_loss_sizes(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES, members[] = {3, 8, 9, 16, 17, 32, 33, 70};
  for (int i = 0; i < AC_COUNT(sizes); i++) {
    for (ac_loss_kind kind = AC_LOSS_SQUARE; kind <= AC_LOSS_CRPS; kind++) {
      add_loss(table, kind, AC_SHAPE(3, 2, sizes[i]), AC_LAYOUT_DENSE, i % 2);
      add_loss(table, kind, AC_SHAPE(2, members[i], 35), AC_LAYOUT_DENSE, i % 2 == 0);
    }
  }
  int small = table->count;
  add_loss(table, AC_LOSS_CRPS, AC_SHAPE(AC_BEYOND_GRID, 2, 1), AC_LAYOUT_DENSE, true);
  add_loss(table, AC_LOSS_SQUARE, AC_SHAPE(1, 1, 300001), AC_LAYOUT_DENSE, false);
  ac_case_mark_large(table, small);
}
AC_DEVICE_CASES(loss_sizes, add_loss_sizes)
