#include "core/train/muon.h"

#include "core/train/segments.h"

const ac_option ac_muon_options[] = {
    {.name = "lr", .type = AC_OPTION_NUMBER, .fallback = "0.01", .help = "learning rate", AC_AT_LEAST(0)},
    {.name = "weight_decay",
     .type = AC_OPTION_NUMBER,
     .fallback = "0.1",
     .help = "pulls the weights towards 0",
     AC_AT_LEAST(0)},
    {.name = "momentum", .type = AC_OPTION_NUMBER, .fallback = "0.95", .help = "decay of the velocity", AC_FRACTION},
    {.name = "nesterov", .type = AC_OPTION_BOOLEAN, .fallback = "true", .help = "look ahead along the velocity"},
    {.name = "ns_steps",
     .type = AC_OPTION_INTEGER,
     .fallback = "5",
     .help = "Newton-Schulz iterations",
     AC_RANGE(1, 99)},
    {.name = "adjust_lr",
     .type = AC_OPTION_STRING,
     .fallback = "\"original\"",
     .help = "scales a matrix's step by sqrt(max(1, rows / columns)), or to the size of AdamW's",
     AC_CHOICES("original", "match_rms_adamw")},
    {.name = "beta1",
     .type = AC_OPTION_NUMBER,
     .fallback = "0.9",
     .help = "AdamW's decay of the gradient's mean",
     AC_FRACTION},
    {.name = "beta2",
     .type = AC_OPTION_NUMBER,
     .fallback = "0.999",
     .help = "AdamW's decay of the gradient's mean square",
     AC_FRACTION},
    {.name = "eps", .type = AC_OPTION_NUMBER, .fallback = "1e-8", .help = "added to AdamW's divisor", AC_POSITIVE},
    AC_GROUPS_OPTION(ac_muon_groups_check),
    {0},
};

// Only its name tells a convolution's weight from a learned field.
bool ac_muon_takes(const char *name, const ac_tensor *parameter) {
  ac_shape shape = parameter->shape;
  if (parameter->is_outer || ac_dtype_is_complex(parameter->dtype) || shape.ndim < 2) return false;
  const char *dot = strrchr(name, '.');
  if (shape.ndim > 2 && strcmp(dot ? dot + 1 : name, "weight") != 0) return false;
  return shape.size[0] > 1 && ac_shape_count(shape) > shape.size[0];
}

// Each iteration maps every singular value s to s (LINEAR + CUBIC s^2 + QUINTIC s^4). These are Jordan's coefficients
// (2024), which raise small values quickly and leave them all between about 0.7 and 1.2.
static ac_tensor *orthogonalise(ac_tensor *wide, int64_t iterations) {
  static const double LINEAR = 3.4445, CUBIC = -4.7750, QUINTIC = 2.0315, LEAST_NORM = 1e-7;
  ac_tensor *norm = ac_sqrt(ac_sum(ac_multiply(wide, wide), AC_ALL_AXES, false));
  ac_tensor *x = ac_divide(wide, ac_maximum_number(norm, LEAST_NORM));
  for (int64_t i = 0; x && i < iterations; i++) {
    ac_scope scope = ac_scope_enter();
    ac_tensor *square = ac_matmul(x, ac_move_axis(x, 0, 1));
    ac_tensor *fourth = ac_matmul(square, square);
    ac_tensor *terms = ac_add(ac_multiply_number(square, CUBIC), ac_multiply_number(fourth, QUINTIC));
    x = ac_scope_return(scope, ac_add(ac_multiply_number(x, LINEAR), ac_matmul(terms, x)));
  }
  return x;
}

static double step_size(const ac_value *options, double rows, double columns) {
  bool is_original = strcmp(ac_get_string(options, "adjust_lr"), "original") == 0;
  return is_original ? sqrt(fmax(1, rows / columns)) : 0.2 * sqrt(fmax(rows, columns));
}

ac_tensor *ac_muon_direction(const ac_value *options, ac_tensor *gradient, ac_tensor *velocity) {
  if (!gradient || !velocity) return NULL;
  double momentum = ac_get_number(options, "momentum");
  ac_tensor *sum = ac_add(gradient, ac_multiply_number(velocity, momentum));
  if (ac_get_boolean(options, "nesterov")) sum = ac_add(gradient, ac_multiply_number(sum, momentum));
  int64_t rows = gradient->shape.size[0], columns = ac_tensor_count(gradient) / rows;
  ac_tensor *mean = ac_reshape(ac_multiply_number(sum, 1 - momentum), AC_SHAPE(rows, columns));
  int short_axis = rows > columns; // products over the long one are the smaller
  ac_tensor *wide = orthogonalise(ac_move_axis(mean, short_axis, 0), ac_get_integer(options, "ns_steps"));
  ac_tensor *scaled = ac_multiply_number(wide, step_size(options, (double)rows, (double)columns));
  return ac_reshape(ac_move_axis(scaled, 0, short_axis), gradient->shape);
}
