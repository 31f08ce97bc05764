// Cases for attention, normalisation and the gated residual. Double precision runs their definitions in separate ops.
#include "core/check/cases.h"

enum { NORMALIZE, PLACES, ANGLES };

static ac_tensor *attention(ac_tensor *const *inputs, const int *settings) {
  ac_attention_terms terms = {.normalize = settings[NORMALIZE]};
  ac_tensor *const *next = inputs + 1;
  if (settings[PLACES]) terms.query_places = *next++, terms.key_places = *next++;
  if (settings[ANGLES]) terms.angles = *next;
  return ac_attention(inputs[0], terms);
}

typedef struct {
  int batch, tokens, heads, width, normalize, axes, angles;
  ac_case_layout layout;
  bool constant; // qkv takes no gradient
} attending;

static void add_attention(ac_case_table *table, attending a) {
  ac_shape shape = AC_SHAPE(a.batch, a.tokens, 3, a.heads, a.width);
  ac_case item = {.name = ac_phrase("attention on %s %s%s, %d axes%s%s", ac_case_layout_name(a.layout),
                                    ac_shape_text(shape), a.normalize ? ", normalised" : "", a.axes,
                                    a.angles ? ", turned" : "", a.constant ? ", constant" : ""),
                  .run = attention,
                  AC_INPUTS({.shape = shape, .layout = a.layout, .constant = a.constant}),
                  .settings = {a.normalize, a.axes, a.angles},
                  .unstepped = a.tokens > 40};
  for (int i = 0; a.axes && i < 2; i++)
    item.inputs[item.count++] = (ac_case_input){.shape = AC_SHAPE(a.heads, a.tokens, a.axes), .layout = a.layout};
  if (a.angles) item.inputs[item.count++] = (ac_case_input){.shape = AC_SHAPE(a.tokens, a.heads, a.width / 2)};
  ac_case_add(table, &item);
}

static ac_tensor *normalize(ac_tensor *const *inputs, const int *settings) {
  ac_norm norm = {settings[0], settings[1], settings[2]};
  return ac_norm_apply(inputs[0], norm, settings[3] ? inputs[1] : NULL, settings[3] ? inputs[2] : NULL);
}

// `vectors` is how many scales there are: none, one, or one for each sample.
static void add_norm(ac_case_table *table, ac_shape shape, ac_norm norm, int64_t vectors, ac_case_layout layout) {
  ac_shape vector = AC_SHAPE(vectors, shape.size[shape.ndim - 1]);
  ac_case item = {.name = ac_phrase("normalize %s %s, %d groups, correction %d%s, %d scales",
                                    ac_case_layout_name(layout), ac_shape_text(shape), (int)norm.groups,
                                    norm.correction, norm.uncentered ? ", uncentered" : "", (int)vectors),
                  .run = normalize,
                  AC_INPUTS({.shape = shape, .layout = layout}, {.shape = vector}, {.shape = vector}),
                  .settings = {(int)norm.groups, norm.correction, norm.uncentered, vectors > 0}};
  if (!vectors) item.count = 1;
  ac_case_add(table, &item);
}

static ac_tensor *gated_residual(ac_tensor *const *inputs, const int *settings) {
  (void)settings;
  return ac_gated_residual(inputs[0], inputs[1], inputs[2]);
}

static void add_residual(ac_case_table *table, ac_shape shape, int64_t vectors, ac_case_layout layout) {
  ac_case_add(table, &(ac_case){.name = ac_phrase("gated_residual on %s %s, %d gates", ac_case_layout_name(layout),
                                                  ac_shape_text(shape), (int)vectors),
                                .run = gated_residual,
                                AC_INPUTS({.shape = shape, .layout = layout}, {.shape = shape},
                                          {.shape = AC_SHAPE(vectors, shape.size[shape.ndim - 1])})});
}

static void add_block_cases(ac_case_table *table) {
  for (int axes = 0; axes <= AC_ATTENTION_AXES; axes++)
    for (int normalized = 0; normalized < 2; normalized++)
      add_attention(
          table,
          (attending){.batch = 2, .tokens = 5, .heads = 2, .width = 3 + axes, .normalize = normalized, .axes = axes});
  add_attention(
      table,
      (attending){.batch = 2, .tokens = 5, .heads = 3, .width = 4, .normalize = true, .axes = 2, .angles = true});
  add_attention(
      table,
      (attending){.batch = 1, .tokens = 3, .heads = 1, .width = 2, .normalize = false, .axes = 0, .angles = true});
  add_attention(
      table,
      (attending){
          .batch = 2, .tokens = 3, .heads = 2, .width = 3, .normalize = true, .axes = 2, .layout = AC_LAYOUT_STRIDED});
  add_attention(
      table,
      (attending){.batch = 2, .tokens = 3, .heads = 2, .width = 3, .normalize = true, .axes = 2, .constant = true});
  add_attention(table, (attending){.batch = 1, .tokens = 2, .heads = 1, .width = 1});
  // Across the CPU's tiles of queries and keys, and its tasks.
  add_attention(table, (attending){.batch = 1, .tokens = 65, .heads = 2, .width = 35, .normalize = true, .axes = 3});
  add_attention(table, (attending){.batch = 1, .tokens = 131, .heads = 1, .width = 16});
  add_attention(table, (attending){.batch = 1, .tokens = 259, .heads = 1, .width = 5, .normalize = true, .axes = 2});

  const ac_norm norms[] = {AC_LAYER_NORM(0), AC_LAYER_NORM(1), AC_RMS_NORM, AC_GROUP_NORM(3)};
  for (int i = 0; i < AC_COUNT(norms); i++)
    for (int vectors = 0; vectors <= 2; vectors++)
      add_norm(table, AC_SHAPE(2, 2, 3, 9), norms[i], vectors, AC_LAYOUT_DENSE);
  const ac_shape shapes[] = {AC_SHAPE(3, 3), AC_SHAPE(2, 131, 5), AC_SHAPE(2, 3, 16), AC_SHAPE(2, 3, 35)};
  for (int i = 0; i < AC_COUNT(shapes); i++) {
    add_norm(table, shapes[i], norms[i % 3], shapes[i].size[0], AC_LAYOUT_DENSE);
    add_residual(table, shapes[i], shapes[i].size[0], AC_LAYOUT_DENSE);
  }
  add_norm(table, AC_SHAPE(2, 3, 5), norms[1], 2, AC_LAYOUT_TRANSPOSED);
  add_residual(table, AC_SHAPE(2, 2, 3, 5), 1, AC_LAYOUT_TRANSPOSED);
}
AC_CASES(blocks, add_block_cases)

static void add_block_sizes(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (int i = 0; i < AC_COUNT(sizes); i++) {
    add_norm(table, AC_SHAPE(2, 3, sizes[i]), AC_LAYER_NORM(i % 2), 2, AC_LAYOUT_DENSE);
    add_residual(table, AC_SHAPE(2, sizes[i], 5), 2, AC_LAYOUT_DENSE);
    add_residual(table, AC_SHAPE(2, 3, sizes[i]), 2, AC_LAYOUT_DENSE);
  }
  int small = table->count;
  add_norm(table, AC_SHAPE(2, 2051, 17), AC_LAYER_NORM(1), 2, AC_LAYOUT_DENSE);
  add_attention(table, (attending){.batch = 2, .tokens = 33, .heads = 2, .width = 71, .normalize = true, .axes = 2});
  add_attention(table, (attending){.batch = 2,
                                   .tokens = 515,
                                   .heads = 1,
                                   .width = 3,
                                   .normalize = true,
                                   .axes = 2}); // more queries than a GPU takes at once
  ac_case_mark_large(table, small);
}
AC_DEVICE_CASES(block_sizes, add_block_sizes)
