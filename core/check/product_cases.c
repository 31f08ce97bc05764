// Cases for matrix products, real and per Fourier mode.
#include "core/check/cases.h"

// On either side of every vector width.
static const int widths[] = {1, 5, 8, 13, 16, 17, 33};
enum { WIDTHS = AC_COUNT(widths) };

static void add_product(ac_case_table *table, const char *op, ac_tensor *(*run)(ac_tensor *const *, const int *),
                        ac_case_input a, ac_case_input b) {
  const char *name = ac_phrase("%s of %s%s %s and %s%s %s", op, a.constant ? "constant " : "",
                               ac_case_layout_name(a.layout), ac_shape_text(a.shape), b.constant ? "constant " : "",
                               ac_case_layout_name(b.layout), ac_shape_text(b.shape));
  ac_case_add(table, &(ac_case){.name = name, .run = run, .count = 2, .inputs = {a, b}});
}

static ac_tensor *matmul(ac_tensor *const *inputs, const int *settings) {
  (void)settings;
  return ac_matmul(inputs[0], inputs[1]);
}

static void add_matmul(ac_case_table *table, ac_shape a, ac_case_layout a_layout, ac_shape b, ac_case_layout b_layout) {
  add_product(table, "matmul", matmul, (ac_case_input){.shape = a, .layout = a_layout},
              (ac_case_input){.shape = b, .layout = b_layout});
}

static void add_dense_matmul(ac_case_table *table, ac_shape a, ac_shape b) {
  add_matmul(table, a, AC_LAYOUT_DENSE, b, AC_LAYOUT_DENSE);
}

static void add_matmul_cases(ac_case_table *table) {
  for (int m = 0; m < WIDTHS; m++) {
    for (int n = 0; n < WIDTHS; n++) {
      int k = widths[(m + n + 1) % WIDTHS];
      add_dense_matmul(table, AC_SHAPE(widths[m], k), AC_SHAPE(k, widths[n]));
    }
  }
  for (ac_case_layout a = 0; a < AC_LAYOUTS; a++) {
    for (ac_case_layout b = 0; b < AC_LAYOUTS; b++) {
      add_matmul(table, AC_SHAPE(3, 4), a, AC_SHAPE(4, 5), b);
      add_matmul(table, AC_SHAPE(2, 3, 4), a, AC_SHAPE(2, 4, 2), b);
    }
    // A single row or column has one stride that means nothing.
    add_matmul(table, AC_SHAPE(1, 4), a, AC_SHAPE(4, 1), a);
    add_matmul(table, AC_SHAPE(3, 1), a, AC_SHAPE(1, 5), a);
  }
  add_dense_matmul(table, AC_SHAPE(5), AC_SHAPE(5));
  add_dense_matmul(table, AC_SHAPE(5), AC_SHAPE(2, 5, 3));
  add_dense_matmul(table, AC_SHAPE(2, 3, 5), AC_SHAPE(5));
  add_dense_matmul(table, AC_SHAPE(2, 1, 3, 4), AC_SHAPE(3, 4, 2));
  add_dense_matmul(table, AC_SHAPE(7, 515), AC_SHAPE(515, 13));       // three slices of the depth
  add_dense_matmul(table, AC_SHAPE(2, 97, 13), AC_SHAPE(2, 13, 257)); // four tasks an item, on all threads
  add_dense_matmul(table, AC_SHAPE(3, 4099), AC_SHAPE(4099, 5));      // deep enough for the library
  add_dense_matmul(table, AC_SHAPE(129, 131), AC_SHAPE(131, 130));    // large enough for it
  add_matmul(table, AC_SHAPE(129, 131), AC_LAYOUT_TRANSPOSED, AC_SHAPE(131, 130), AC_LAYOUT_PADDED);
  for (int side = 0; side < 2; side++)
    add_product(table, "matmul", matmul, (ac_case_input){.shape = AC_SHAPE(3, 4), .constant = side == 0},
                (ac_case_input){.shape = AC_SHAPE(4, 5), .constant = side == 1});
}
AC_CASES(matmul, add_matmul_cases)

static ac_tensor *mix(ac_tensor *const *inputs, const int *settings) {
  (void)settings;
  return ac_mix_modes(inputs[0], inputs[1]);
}

typedef struct {
  int batch, modes, inputs, outputs;
  ac_case_layout layout;
  bool constant_spectrum, constant_weight;
} mixing;

static void add_mix(ac_case_table *table, mixing m) {
  add_product(table, "mix_modes", mix,
              (ac_case_input){.shape = AC_SHAPE(m.batch, 2, m.modes, m.inputs),
                              .layout = m.layout,
                              .constant = m.constant_spectrum},
              (ac_case_input){.shape = AC_SHAPE(m.modes, m.inputs, m.outputs),
                              .layout = m.layout,
                              .is_complex = true,
                              .constant = m.constant_weight});
}

static void add_mix_cases(ac_case_table *table) {
  for (int i = 0; i < WIDTHS; i++) {
    add_mix(table, (mixing){.batch = i + 1, .modes = 3, .inputs = widths[i], .outputs = widths[i]});
    add_mix(table, (mixing){.batch = i + 1, .modes = 1, .inputs = widths[i], .outputs = widths[(i + 3) % WIDTHS]});
  }
  for (ac_case_layout layout = 0; layout < AC_LAYOUTS; layout++)
    add_mix(table, (mixing){.batch = 2, .modes = 2, .inputs = 3, .outputs = 2, .layout = layout});
  add_mix(table, (mixing){.batch = 2, .modes = 3, .inputs = 5, .outputs = 3, .constant_spectrum = true});
  add_mix(table, (mixing){.batch = 2, .modes = 3, .inputs = 5, .outputs = 3, .constant_weight = true});
  add_mix(table, (mixing){.batch = 130,
                          .modes = 2,
                          .inputs = 3,
                          .outputs = 2}); // each of the three products in turn is deeper than 256
  add_mix(table, (mixing){.batch = 2, .modes = 2, .inputs = 259, .outputs = 3});
  add_mix(table, (mixing){.batch = 2, .modes = 2, .inputs = 3, .outputs = 131});
  add_mix(table, (mixing){.batch = 9, .modes = 23, .inputs = 17, .outputs = 33}); // on all threads
}
AC_CASES(mix, add_mix_cases)

static void add_product_sizes(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (int i = 0; i < AC_COUNT(sizes); i++) {
    add_dense_matmul(table, AC_SHAPE(2, sizes[i], 3), AC_SHAPE(3, 5));
    add_matmul(table, AC_SHAPE(3, sizes[i]), AC_LAYOUT_TRANSPOSED, AC_SHAPE(sizes[i], 5), AC_LAYOUT_PADDED);
    add_mix(table, (mixing){.batch = sizes[i], .modes = 2, .inputs = 3, .outputs = 2});
    add_mix(table, (mixing){.batch = 2, .modes = sizes[i], .inputs = 2, .outputs = 3});
    add_mix(table, (mixing){.batch = 3, .modes = 2, .inputs = sizes[i], .outputs = 2});
    add_mix(table, (mixing){.batch = 3, .modes = 2, .inputs = 2, .outputs = sizes[i]});
  }
  int small = table->count;
  for (int width = 16; width <= 128; width *= 2)
    add_mix(table, (mixing){.batch = width / 2 + 1, .modes = 3, .inputs = width, .outputs = width});
  add_dense_matmul(table, AC_SHAPE(AC_BEYOND_GRID, 1, 2), AC_SHAPE(AC_BEYOND_GRID, 2, 2));
  add_mix(table, (mixing){.batch = 1, .modes = AC_BEYOND_GRID, .inputs = 1, .outputs = 2});
  add_mix(table, (mixing){.batch = AC_BEYOND_GRID, .modes = 1, .inputs = 2, .outputs = 1});
  ac_case_mark_large(table, small);
}
AC_DEVICE_CASES(product_sizes, add_product_sizes)
