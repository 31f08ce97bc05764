#include "core/check/inputs.h"

const char *ac_case_layout_name(ac_case_layout layout) {
  static const char *const names[AC_LAYOUTS] = {"dense", "strided", "padded", "transposed", "broadcast"};
  return names[layout];
}

static double draw(const ac_case_input *input, ac_stream stream, int64_t position) {
  double choice = ac_random_uniform(stream, 2 * position);
  double size = 0.1 + 1.9 * ac_random_uniform(stream, 2 * position + 1);
  switch (input->domain) {
  case AC_DOMAIN_SIGNED: return choice < 0.5 ? -size : size;
  case AC_DOMAIN_POSITIVE: return size;
  case AC_DOMAIN_WEIGHT:
    return (choice < 0.5 ? -size : size) / sqrt((double)input->shape.size[AC_MAX(input->shape.ndim - 1, 0)]);
  case AC_DOMAIN_MISSING: return 3 * choice < 1 ? NAN : 3 * choice < 2 ? -size : size;
  case AC_DOMAIN_MASK: return 3 * choice < 1 ? 0 : size;
  default: return choice < 0.75 ? floor(4 * choice) - 1 : NAN;
  }
}

static ac_shape leaf_shape(const ac_case_input *input) {
  ac_shape shape = input->shape;
  int last = shape.ndim - 1;
  switch (input->layout) {
  case AC_LAYOUT_STRIDED: return ac_shape_join(shape, AC_SHAPE(2));
  case AC_LAYOUT_PADDED: shape.size[last] += 3; break;
  case AC_LAYOUT_TRANSPOSED:
    return ac_shape_splice(shape, last - 1, last + 1, AC_SHAPE(shape.size[last], shape.size[last - 1]));
  case AC_LAYOUT_BROADCAST: shape.size[0] = 1; break;
  default: break;
  }
  return shape;
}

ac_tensor *ac_case_draw_leaf(const ac_case_input *input, ac_stream stream) {
  if (input->shape.ndim < (input->layout == AC_LAYOUT_TRANSPOSED ? 2 : input->layout != AC_LAYOUT_DENSE))
    return ac_refuse("%s has too few axes to be %s", ac_shape_text(input->shape), ac_case_layout_name(input->layout));
  ac_tensor *leaf = ac_empty(leaf_shape(input), input->is_complex ? AC_COMPLEX128 : AC_FLOAT64, ac_cpu());
  for (int64_t i = 0, count = leaf ? ac_case_count_parts(leaf) : 0; i < count; i++)
    ((double *)leaf->data)[i] = (float)draw(input, stream, i);
  return leaf;
}

ac_tensor *ac_case_view_leaf(const ac_case_input *input, ac_tensor *leaf) {
  switch (input->layout) {
  case AC_LAYOUT_STRIDED: return ac_select(leaf, -1, 1);
  case AC_LAYOUT_PADDED: return ac_slice(leaf, -1, 1, input->shape.size[input->shape.ndim - 1]);
  case AC_LAYOUT_TRANSPOSED: return ac_move_axis(leaf, -1, -2);
  case AC_LAYOUT_BROADCAST: return ac_broadcast_to(leaf, input->shape);
  default: return leaf;
  }
}

ac_tensor *ac_case_draw(int seed, ac_shape shape, double scale, ac_dtype dtype, ac_device *device) {
  ac_tensor *leaf = ac_case_draw_leaf(&(ac_case_input){.shape = shape}, ac_stream_split(0, seed));
  return ac_to(ac_cast(ac_multiply_number(leaf, scale), dtype), device);
}
