// A loss that does not reward blurring.
//
// In a band of scales where the forecast has the amplitude a, the truth b, and their correlation is c, the squared
// error is (a - b)^2 + 2ab(1 - c): an error of amplitude, and one of phase. It is least at a = cb, so what is hard to
// predict fades away. Counting the first part n times moves that to a = b (1 - (1 - c) / n).
#include "core/train/loss.h"

// In half waves across the longest axis. A band of larger scales has so few modes that one with the wrong sign could
// not reach the right one without losing its amplitude on the way.
enum { LOWEST_WAVENUMBER = 4 };

// [size, 1, ...], to broadcast along `axis` of a tensor with `axes` axes.
static ac_tensor *along(const double *values, int64_t size, int axis, int axes, const ac_tensor *like) {
  ac_shape shape = {.ndim = axes - axis};
  for (int i = 0; i < shape.ndim; i++) shape.size[i] = i ? 1 : size;
  return ac_to(ac_cast(ac_from_host(values, shape, AC_FLOAT64, ac_cpu()), like->dtype), like->device);
}

// The orthonormal cosine transform. It mirrors a field at its ends, so an axis that does not wrap has no false jump.
static ac_tensor *cosine_transform(ac_tensor *x, int axis) {
  if (!x) return NULL;
  int64_t size = x->shape.size[axis];
  double *cosines = ac_array_new(size, sizeof *cosines), *sines = ac_array_new(size, sizeof *sines);
  if (!cosines || !sines) return NULL;
  for (int64_t k = 0; k < size; k++) {
    double scale = sqrt((k ? 2.0 : 1.0) / (double)size), angle = M_PI * (double)k / (double)(2 * size);
    cosines[k] = scale * cos(angle);
    sines[k] = scale * sin(angle);
  }
  ac_tensor *padded = ac_concat(AC_TENSORS(x, ac_zeros(x->shape, x->dtype, x->device)), axis);
  ac_tensor *modes = ac_slice(ac_fft_axis(padded, axis, AC_FFT_FROM_REAL, 0), axis, 0, size);
  return ac_add(ac_multiply(ac_real(modes), along(cosines, size, axis, x->shape.ndim, x)),
                ac_multiply(ac_imag(modes), along(sines, size, axis, x->shape.ndim, x)));
}

// Of each mode, [points, 1].
static ac_tensor *squared_wavenumbers(ac_shape grid, int64_t longest, const ac_tensor *like) {
  ac_tensor *total = ac_zeros(grid, like->dtype, like->device);
  double *squares = ac_array_new(longest, sizeof *squares);
  if (!squares) return NULL;
  for (int axis = 0; axis < grid.ndim; axis++) {
    for (int64_t k = 0; k < grid.size[axis]; k++) squares[k] = pow((double)(k * longest) / (double)grid.size[axis], 2);
    total = ac_add(total, along(squares, grid.size[axis], axis, grid.ndim, like));
  }
  return ac_reshape(total, AC_SHAPE(-1, 1));
}

// [points, band]: 1 where a mode is in a band. Each is half an octave wide; on a line, which has fewer modes, a whole
// one.
static ac_tensor *bands_of(ac_shape grid, const ac_tensor *like) {
  enum { MOST_EDGES = 128 };
  int64_t longest = 1;
  int rank = 0;
  for (int axis = 0; axis < grid.ndim; axis++) {
    longest = AC_MAX(longest, grid.size[axis]);
    rank += grid.size[axis] > 1;
  }
  double edges[MOST_EDGES] = {LOWEST_WAVENUMBER * LOWEST_WAVENUMBER - 0.25}; // squared, and clear of whole numbers
  int count = 0;
  do {
    edges[count + 1] = (edges[count] + 0.25) * (rank > 1 ? 2 : 4) - 0.25;
    count++;
  } while (edges[count] + 1 < (double)longest * (double)longest);
  edges[count] = INFINITY; // the corners of the spectrum join the last band
  ac_tensor *below = ac_less(squared_wavenumbers(grid, longest, like), along(edges, count + 1, 0, 1, like));
  below = ac_cast(below, like->dtype);
  return ac_subtract(ac_slice(below, 1, 1, count), ac_slice(below, 1, 0, count));
}

// From [batch, member, time, *space, channel] to the root mean square in each band, [batch, member, time, channel,
// band].
static ac_tensor *amplitudes(ac_tensor *fields, ac_tensor *bands) {
  if (!fields || !bands) return NULL;
  ac_scope scope = ac_scope_enter();
  int axes = fields->shape.ndim;
  ac_tensor *modes = ac_move_axis(fields, -1, 3);
  for (int axis = 4; axis < axes; axis++) modes = cosine_transform(modes, axis);
  modes = ac_reshape_axes(modes, 4, axes, AC_SHAPE(-1));
  ac_tensor *power = ac_matmul(ac_multiply(modes, modes), bands);
  return ac_scope_return(scope, ac_root_of_squares(ac_divide_number(power, (double)bands->shape.size[0])));
}

static ac_tensor *with_member_axis(ac_tensor *x) { return ac_reshape_axes(x, 1, 1, AC_SHAPE(1)); }

static ac_tensor *compute(const ac_loss *loss, const ac_value *options, ac_tensor *forecast, ac_tensor *truth,
                          ac_tensor *weights) {
  (void)loss;
  ac_tensor *error = ac_ensemble_loss(AC_LOSS_SQUARE, 0, forecast, truth, weights);
  if (!error) return NULL;
  int axes = forecast->shape.ndim;
  ac_axes space = ac_axes_between(3, axes - 1);
  ac_tensor *bands = bands_of(ac_shape_part(forecast->shape, 3, axes - 1), error);
  weights = with_member_axis(weights);
  truth = with_member_axis(truth);
  forecast = ac_only_where(forecast, ac_greater_number(weights, 0));

  // Roots of the weights make the power of a difference its weighted squared error. The truth's mean goes first, or a
  // mask's edge would be a step of that height, with power at every scale.
  ac_tensor *level = ac_divide(ac_sum(ac_multiply(truth, weights), space, true), ac_sum(weights, space, true));
  level = ac_fill_missing_number(level, 0);
  ac_tensor *roots = ac_sqrt(weights);
  ac_tensor *gap = ac_subtract(amplitudes(ac_multiply(ac_subtract(forecast, level), roots), bands),
                               amplitudes(ac_multiply(ac_subtract(truth, level), roots), bands));
  ac_tensor *mismatch = ac_mean(ac_sum(ac_multiply(gap, gap), 1u << 4, false), AC_ALL_AXES, false);
  return ac_add(error, ac_multiply_number(mismatch, ac_get_number(options, "sharpness") - 1));
}

static const ac_option spectral_options[] = {
    {.name = "sharpness",
     .type = AC_OPTION_NUMBER,
     .fallback = "10",
     .help = "how many times an error of amplitude counts; 1 is mse",
     AC_AT_LEAST(1)},
    {0},
};
static const ac_loss spectral_loss = {
    .component = {.name = "spectral",
                  .kind = "loss",
                  .help = "mse, with more weight on each member's amplitude at every scale, so that it does not blur",
                  .options = spectral_options},
    .least_members = 1,
    .compute = compute};
AC_REGISTER(spectral_loss)
