// Cases for the fused chain of layers. Double precision runs the definition in separate ops, so comparing the two
// precisions checks the kernels.
#include "core/check/cases.h"

// What a layer has beside its weight. A case's settings are the number of layers, then these for each.
enum { BIAS = 1, ADDEND = 2, GATE = 4, MODULATED = 8, GELU = 16, SILU = 32, OPERANDS = 15 };

static ac_tensor *dense(ac_tensor *const *inputs, const int *settings) {
  ac_layer layers[AC_DENSE_LAYERS] = {0};
  ac_tensor *const *next = inputs + 1;
  for (int s = 0; s < settings[0]; s++) {
    int parts = settings[1 + s];
    layers[s].weight = *next++;
    if (parts & BIAS) layers[s].bias = *next++;
    if (parts & ADDEND) layers[s].addend = *next++;
    if (parts & GATE) layers[s].gate = *next++;
    if (parts & MODULATED) layers[s].scale = *next++, layers[s].shift = *next++;
    layers[s].activation = parts & GELU ? AC_FORMULA_gelu : parts & SILU ? AC_FORMULA_silu : AC_NO_FORMULA;
  }
  return ac_dense(inputs[0], layers, settings[0]);
}

typedef struct {
  int groups, rows, inputs;
  struct {
    int outputs, parts;
  } layers[AC_DENSE_LAYERS]; // up to the first without outputs
  ac_case_layout layout;     // of the inputs that have two axes or more
  unsigned constants;        // bit i: input i takes no gradient
} chain;

static void add_input(ac_case *item, const chain *c, ac_shape shape, ac_domain domain) {
  item->inputs[item->count] = (ac_case_input){.shape = shape,
                                              .domain = domain,
                                              .layout = shape.ndim > 1 ? c->layout : AC_LAYOUT_DENSE,
                                              .constant = c->constants >> item->count & 1};
  item->count++;
}

static const char *describe_layer(int outputs, int parts) {
  static const char *const names[] = {"bias", "addend", "gate", "scale", "gelu", "silu"};
  const char *text = ac_phrase("%d", outputs);
  for (int i = 0; i < AC_COUNT(names); i++)
    if (parts >> i & 1) text = ac_phrase("%s %s", text, names[i]);
  return text;
}

static void add_chain(ac_case_table *table, chain c) {
  ac_shape x = AC_SHAPE(c.groups, c.rows, c.inputs);
  ac_case item = {.name = ac_phrase("dense on %s %s", ac_case_layout_name(c.layout), ac_shape_text(x)), .run = dense};
  add_input(&item, &c, x, AC_DOMAIN_SIGNED);
  for (int s = 0, inputs = c.inputs; s < AC_DENSE_LAYERS && c.layers[s].outputs; inputs = c.layers[s++].outputs) {
    int outputs = c.layers[s].outputs, parts = c.layers[s].parts;
    item.settings[0] = s + 1;
    item.settings[1 + s] = parts;
    item.name = ac_phrase("%s, to %s", item.name, describe_layer(outputs, parts));
    add_input(&item, &c, AC_SHAPE(outputs, inputs), AC_DOMAIN_WEIGHT);
    if (parts & BIAS) add_input(&item, &c, AC_SHAPE(outputs), AC_DOMAIN_SIGNED);
    if (parts & ADDEND) add_input(&item, &c, AC_SHAPE(c.groups, c.rows, outputs), AC_DOMAIN_SIGNED);
    if (parts & GATE) add_input(&item, &c, AC_SHAPE(outputs), AC_DOMAIN_SIGNED);
    for (int i = 0; parts & MODULATED && i < 2; i++)
      add_input(&item, &c, AC_SHAPE(c.groups, outputs), AC_DOMAIN_WEIGHT);
  }
  if (c.constants) item.name = ac_phrase("%s, with the inputs 0x%x constant", item.name, c.constants);
  ac_case_add(table, &item);
}

static void add_dense_cases(ac_case_table *table) {
  static const int widths[] = {1, 5, 8, 13, 16, 17, 33}, rows[] = {1, 7, 65, 66, 67, 131, 133};
  // Every choice of operands and activation, as the last layer and as an earlier one.
  for (int parts = 0; parts < GELU + SILU; parts++) {
    add_chain(table, (chain){.groups = 2, .rows = 3, .inputs = 3, .layers = {{3, parts}}});
    add_chain(table, (chain){.groups = 2, .rows = 67, .inputs = 5, .layers = {{5, parts}, {3, 0}}});
  }
  for (int i = 0; i < AC_COUNT(widths); i++) {
    int width = widths[i], hidden = widths[(i + 3) % AC_COUNT(widths)];
    add_chain(table, (chain){.groups = 3,
                             .rows = rows[i],
                             .inputs = width,
                             .layers = {{hidden, BIAS | MODULATED | GELU}, {width, OPERANDS | SILU}}});
    add_chain(table, (chain){.groups = 1,
                             .rows = rows[AC_COUNT(rows) - 1 - i],
                             .inputs = width,
                             .layers = {{width, OPERANDS | GELU}, {hidden, BIAS}}});
  }
  for (ac_case_layout layout = AC_LAYOUT_STRIDED; layout < AC_LAYOUTS; layout++)
    add_chain(table, (chain){.groups = 2, .rows = 3, .inputs = 3, .layers = {{3, OPERANDS | GELU}}, .layout = layout});
  // Each of the nine inputs as the only one without a gradient, and as the only one with.
  for (int i = 0; i < 9; i++) {
    add_chain(
        table,
        (chain){
            .groups = 2, .rows = 68, .inputs = 5, .layers = {{5, OPERANDS | GELU}, {5, GATE}}, .constants = 1u << i});
    add_chain(table, (chain){.groups = 2,
                             .rows = 68,
                             .inputs = 5,
                             .layers = {{5, OPERANDS | GELU}, {5, GATE}},
                             .constants = 0x1ffu & ~(1u << i)});
  }
  add_chain(table,
            (chain){.groups = 2,
                    .rows = 68,
                    .inputs = 5,
                    .layers = {{5, OPERANDS | GELU}, {5, OPERANDS}, {5, OPERANDS | SILU}, {5, OPERANDS | GELU}}});
  add_chain(table,
            (chain){.groups = 2, .rows = 68, .inputs = 5, .layers = {{17, GELU}, {3, 0}, {13, SILU}, {5, GATE}}});
  // Depths over 256, forwards and backwards.
  add_chain(table,
            (chain){.groups = 2, .rows = 5, .inputs = 259, .layers = {{13, BIAS | ADDEND | GELU}, {259, OPERANDS}}});
  // Stages that the CPU keeps: the first and the last, with and without a scale.
  add_chain(
      table,
      (chain){.groups = 2, .rows = 67, .inputs = 64, .layers = {{64, OPERANDS | GELU}, {64, BIAS | GATE | SILU}}});
  // Lone wide layers, which go backwards as whole products.
  add_chain(table, (chain){.groups = 2, .rows = 3, .inputs = 129, .layers = {{131, BIAS | ADDEND}}});
  add_chain(
      table,
      (chain){.groups = 2, .rows = 261, .inputs = 131, .layers = {{135, BIAS}}}); // two runs of rows, and ragged blocks
  add_chain(table, (chain){.groups = 1, .rows = 2, .inputs = 128, .layers = {{128, 0}}, .constants = 1});
  add_chain(table, (chain){.groups = 1, .rows = 2, .inputs = 128, .layers = {{128, BIAS}}, .constants = 2});
  // The backward pass sums runs of tiles apart. These runs straddle groups, hold many, and lie inside one.
  add_chain(table, (chain){.groups = 5, .rows = 100, .inputs = 5, .layers = {{8, MODULATED | GELU}, {5, MODULATED}}});
  add_chain(table, (chain){.groups = 150, .rows = 2, .inputs = 3, .layers = {{5, MODULATED | SILU}}});
  add_chain(table, (chain){.groups = 2, .rows = 700, .inputs = 3, .layers = {{5, MODULATED | BIAS}}});
  add_chain(table, (chain){.groups = 45,
                           .rows = 133,
                           .inputs = 2,
                           .layers = {{2, MODULATED}}}); // more tiles than the most parts take four at a time
  add_chain(
      table,
      (chain){.groups = 3, .rows = 145, .inputs = 33, .layers = {{17, BIAS | GELU}, {33, OPERANDS}}}); // on all threads
}
AC_CASES(dense, add_dense_cases)

static void add_dense_sizes(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (int i = 0; i < AC_COUNT(sizes); i++) {
    add_chain(table, (chain){.groups = 2,
                             .rows = sizes[i],
                             .inputs = 5,
                             .layers = {{7, BIAS | MODULATED | GELU}, {5, OPERANDS | SILU}}});
    add_chain(
        table,
        (chain){.groups = 2, .rows = 3, .inputs = sizes[i], .layers = {{3, BIAS | GELU}, {sizes[i], OPERANDS | GELU}}});
  }
  int small = table->count;
  // The widths of common networks, which a back end may have kernels of its own for.
  for (int width = 16; width <= 128; width *= 2) {
    add_chain(
        table,
        (chain){.groups = 3, .rows = 129, .inputs = width, .layers = {{width, BIAS | ADDEND | MODULATED | GELU}}});
    add_chain(table, (chain){.groups = 3,
                             .rows = 129,
                             .inputs = width,
                             .layers = {{width / 2, BIAS | GELU}, {width, BIAS | GATE | GELU}}});
    add_chain(table,
              (chain){.groups = 2, .rows = 256, .inputs = 4, .layers = {{2 * width, BIAS | GELU}, {width, BIAS}}});
    add_chain(table,
              (chain){.groups = 2, .rows = 256, .inputs = width, .layers = {{2 * width, BIAS | GELU}, {2, BIAS}}});
  }
  add_chain(table, (chain){.groups = AC_BEYOND_GRID, .rows = 1, .inputs = 3, .layers = {{3, OPERANDS | GELU}}});
  add_chain(
      table,
      (chain){.groups = 1, .rows = AC_BEYOND_GRID, .inputs = 3, .layers = {{4, BIAS | MODULATED | GELU}, {3, GATE}}});
  ac_case_mark_large(table, small);
}
AC_DEVICE_CASES(dense_sizes, add_dense_sizes)
