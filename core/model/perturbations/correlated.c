// White noise, filtered along each axis so that points d apart have the correlation exp(-d^2 / (2 length^2)).
#include "core/model/perturbation.h"

static const ac_option options[] = {
    AC_PERTURBATION_OPTIONS,
    {.name = "length",
     .type = AC_OPTION_NUMBER,
     .fallback = "4",
     .help = "the correlation length in grid points: one, or one for each axis",
     .list = true,
     AC_RANGE(0, 1e6)},
    {.name = "periodic",
     .type = AC_OPTION_BOOLEAN,
     .help = "whether the noise wraps round: one, or one for each axis; by default as the data",
     .list = true},
    {0},
};

// Below this length, neighbours have a correlation of less than 1e-5.
static const double SHORTEST = 0.2;

static bool check(const ac_value *given, const ac_layout *layout, const char *path) {
  static const char *const keys[] = {"length", "periodic"};
  for (int i = 0; i < AC_COUNT(keys); i++) {
    const ac_value *list = ac_value_get(given, keys[i]);
    if (list && list->count != 1 && list->count != layout->grid->rank)
      return ac_refuse("%s.%s: expected one value, or one for each of the %d space axes; got %s", path, keys[i],
                       layout->grid->rank, ac_value_describe(list));
  }
  return true;
}

static const ac_value *on_axis(const ac_value *list, int axis) { return list->items[list->count > 1 ? axis : 0]; }

static bool wraps(const ac_perturbed *start, int axis) {
  const ac_value *periodic = ac_value_get(start->options, "periodic");
  return periodic ? on_axis(periodic, axis)->boolean : ac_axis_wraps(&start->model->layout->grid->axes[axis]);
}

// The gains of a real transform's modes, with a mean square of 1 over all `points` modes, so the variance is kept.
static const float *gains(int64_t points, double length) {
  enum { ALIASES = 8 };
  float *values = ac_array_new(points / 2 + 1, sizeof *values);
  double total = 0;
  for (int64_t mode = 0; values && mode <= points / 2; mode++) {
    double power = 0;
    for (int alias = -ALIASES; alias <= ALIASES; alias++)
      power += exp(-2 * pow(M_PI * length * ((double)mode / (double)points + alias), 2));
    total += mode == 0 || 2 * mode == points ? power : 2 * power;
    values[mode] = (float)sqrt(power);
  }
  for (int64_t mode = 0; values && mode <= points / 2; mode++) values[mode] *= (float)sqrt((double)points / total);
  return values;
}

static ac_tensor *smooth(ac_tensor *noise, int axis, double length) {
  if (!noise || length < SHORTEST) return noise;
  ac_scope scope = ac_scope_enter();
  int64_t points = noise->shape.size[axis];
  const float *values = gains(points, length);
  ac_shape modes = {noise->shape.ndim - axis, {points / 2 + 1, 1, 1, 1}};
  ac_tensor *filter = values ? ac_from_host(values, modes, AC_FLOAT32, noise->device) : NULL;
  return ac_scope_return(scope, ac_irfft(ac_multiply(ac_rfft(noise, &axis, 1), filter), &axis, &points, 1));
}

static ac_tensor *draw(const ac_perturbed *start) {
  const ac_value *lengths = ac_value_get(start->options, "length");
  ac_shape shape = start->frames->shape, padded = shape;
  int axes = shape.ndim - 3;
  // The filter wraps round, so an axis that does not is drawn longer and then cut.
  for (int axis = 0; axis < axes; axis++)
    if (!wraps(start, axis))
      padded.size[2 + axis] += AC_MIN(shape.size[2 + axis], (int64_t)ceil(4 * on_axis(lengths, axis)->number));
  ac_tensor *noise = ac_normal_rows(start->streams, padded, start->model->device);
  for (int axis = 0; axis < axes; axis++)
    noise = ac_slice(smooth(noise, 2 + axis, on_axis(lengths, axis)->number), 2 + axis, 0, shape.size[2 + axis]);
  return noise;
}

static const ac_perturbation_type correlated = {
    {.name = "correlated", .kind = "perturbation", .help = "normal noise that is smooth in space", .options = options},
    draw,
    check};
AC_REGISTER(correlated)
