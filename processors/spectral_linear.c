// A baseline that is linear in each Fourier mode: y[k] = x[k] W[k] + b[k], where x is the input's channels and then
// cond. That covers every linear evolution that is the same everywhere on a periodic grid, with a fixed source.
//
// It is fitted by ridge regression. With f = (1, x[k]), a mode's sums are the rows conj(f_i) * (f, y[k]), of which only
// the part from the diagonal on is kept.
#include <complex.h>

#include "core/nn/processor.h"
#include "core/nn/spectral.h"

static const ac_option options[] = {
    {.name = "modes",
     .type = AC_OPTION_INTEGER,
     .help = "keeps frequencies up to half of this along each space axis; by default, all",
     .list = true,
     AC_RANGE(1, 65536)},
    {.name = "ridge",
     .type = AC_OPTION_NUMBER,
     .fallback = "1e-4",
     .help = "fits as if the inputs had white noise of this variance",
     AC_POSITIVE},
    AC_PROCESSOR_OPTIONS,
    {0},
};

typedef struct {
  ac_processor base;
  ac_shape modes;
  int64_t features;         // the 1, the channels and cond
  ac_tensor *weight, *bias; // complex [inputs, outputs, *modes] and [1, outputs, *modes], with the last axis halved
  ac_spectral_plan *plan;   // for the grid that was last seen
  ac_spectral_plan *exact;  // in double on the host, once fitting has begun
} spectral_linear;

static void destroy(void *object) {
  spectral_linear *net = object;
  ac_release(net->plan);
  ac_release(net->exact);
}

// In memory the modes come first, so that each one's matrix is dense.
static ac_tensor *make_matrices(const spectral_linear *net, ac_builder *builder, const char *name, int64_t rows) {
  ac_shape kept = net->modes;
  kept.size[kept.ndim - 1] = kept.size[kept.ndim - 1] / 2 + 1;
  ac_tensor *zeros =
      ac_zeros(ac_shape_join(kept, AC_SHAPE(rows, net->base.out_channels)), AC_COMPLEX64, builder->device);
  return ac_parameter(builder, name, ac_move_axis(ac_move_axis(zeros, -1, 0), -1, 0));
}

static bool build(ac_processor *processor, ac_builder *builder) {
  spectral_linear *net = (spectral_linear *)processor;
  const ac_value *modes = ac_value_get(processor->options, "modes");
  int rank = processor->grid.ndim;
  if (processor->noise)
    return ac_refuse(
        "processor.noise: spectral_linear takes none; for an ensemble, use input_noise or perturb the start");
  if (!rank) return ac_refuse("processor.grid: missing; spectral_linear has weights for each mode of a given grid");
  if (modes && !ac_modes_check(modes, processor->grid, "processor.modes")) return false;
  // An odd count keeps each frequency together with its negative.
  net->modes = processor->grid;
  for (int i = 0; modes && i < rank; i++) net->modes.size[i] = AC_MIN(net->modes.size[i], modes->items[i]->integer | 1);
  net->features = 1 + processor->in_channels + processor->cond;
  net->weight = make_matrices(net, builder, "weight", net->features - 1);
  net->bias = make_matrices(net, builder, "bias", 1);
  return builder->table;
}

static ac_tensor *with_cond(ac_tensor *x, ac_tensor *cond) {
  if (!cond) return x;
  ac_shape ones = {x->shape.ndim - 2, {1, 1, 1}};
  ac_shape spread = ac_shape_splice(x->shape, x->shape.ndim - 1, x->shape.ndim, AC_SHAPE(cond->shape.size[1]));
  return ac_concat(AC_TENSORS(x, ac_broadcast_to(ac_reshape_axes(cond, 1, 1, ones), spread)), -1);
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  spectral_linear *net = (spectral_linear *)processor;
  ac_shape grid = ac_shape_part(x->shape, 1, x->shape.ndim - 1);
  ac_dtype dtype = ac_dtype_real(x->dtype);
  if (grid.ndim != net->modes.ndim)
    return ac_refuse("map: this processor has %d space axes, but its input is %s", net->modes.ndim,
                     ac_shape_text(x->shape));
  if ((!net->plan || !ac_shape_equal(net->plan->grid, grid) || net->plan->dtype != dtype) &&
      !ac_assign(&net->plan, ac_spectral_plan_new(grid, net->modes, AC_TRANSFORM_AUTO, false, dtype, x->device)))
    return NULL;
  ac_tensor *z = ac_spectral_analyse(net->plan, with_cond(x, context.cond));
  ac_tensor *bias = ac_move_axis(ac_as_real(ac_select(ac_spectral_matrices(net->plan, net->bias), 1, 0)), -1, 0);
  return ac_spectral_synthesise(net->plan, ac_add(ac_mix_modes(z, ac_spectral_matrices(net->plan, net->weight)), bias));
}

// [modes, features, features + outputs, 2]
static ac_tensor *begin(ac_processor *processor) {
  spectral_linear *net = (spectral_linear *)processor;
  if (!ac_assign(&net->exact,
                 ac_spectral_plan_new(processor->grid, net->modes, AC_TRANSFORM_FFT, false, AC_FLOAT64, ac_cpu())))
    return NULL;
  int64_t modes = ac_shape_count(net->exact->kept);
  return ac_zeros(AC_SHAPE(modes, net->features, net->features + processor->out_channels, 2), AC_FLOAT64, ac_cpu());
}

// Adds conj(f_i) * f_j, from the diagonal on, where f is 1 and then `values`. Pairs of doubles are complex numbers.
static void add_products(double *sums, const double *values, int64_t rows, int64_t columns) {
  sums[0] += 1;
  for (int64_t j = 2; j < 2 * columns; j++) sums[j] += values[j - 2];
  for (int64_t i = 1; i < rows; i++) {
    double *row = sums + 2 * i * columns, real = values[2 * i - 2], imaginary = values[2 * i - 1];
    for (int64_t j = 2 * i; j < 2 * columns; j += 2) {
      row[j] += real * values[j - 2] + imaginary * values[j - 1];
      row[j + 1] += real * values[j - 1] - imaginary * values[j - 2];
    }
  }
}

static bool gather(ac_processor *processor, const ac_example *example, ac_tensor *sums) {
  const spectral_linear *net = (spectral_linear *)processor;
  ac_tensor *both = ac_concat(AC_TENSORS(with_cond(example->x, example->context.cond), example->y), -1);
  ac_tensor *z = ac_spectral_analyse(net->exact, ac_cast(ac_to(both, ac_cpu()), AC_FLOAT64));
  const double *values = ac_to_host(ac_permute(z, (int[]){2, 0, 3, 1}), AC_FLOAT64); // [mode, example, channel, 2]
  if (!values) return false;
  int64_t rows = net->features, columns = sums->shape.size[2];
  for (int64_t mode = 0; mode < sums->shape.size[0]; mode++)
    for (int64_t i = 0; i < z->shape.size[0]; i++, values += 2 * (columns - 1))
      add_products((double *)sums->data + 2 * mode * rows * columns, values, rows, columns);
  return true;
}

// Gaussian elimination, which a positive definite Hermitian system needs no pivoting for. The solution replaces the
// columns beyond the square.
static bool solve_mode(double complex *system, int64_t rows, int64_t columns, double ridge) {
  double examples = creal(system[0]);
  for (int64_t i = 1; i < rows; i++) system[i * columns + i] += ridge * examples;
  for (int64_t i = 0; i < rows; i++) {
    const double complex *pivot = system + i * columns;
    if (!(creal(pivot[i]) > 0 && isfinite(creal(pivot[i])))) return false;
    for (int64_t below = i + 1; below < rows; below++) {
      double complex factor = conj(pivot[below]) / creal(pivot[i]);
      for (int64_t j = below; j < columns; j++) system[below * columns + j] -= factor * pivot[j];
    }
  }
  for (int64_t i = rows - 1; i >= 0; i--) {
    double complex *row = system + i * columns;
    for (int64_t j = rows; j < columns; j++) {
      for (int64_t later = i + 1; later < rows; later++) row[j] -= row[later] * system[later * columns + j];
      row[j] /= creal(row[i]);
    }
  }
  return true;
}

static bool solve(ac_processor *processor, ac_tensor *sums) {
  const spectral_linear *net = (spectral_linear *)processor;
  int64_t rows = net->features, columns = sums->shape.size[2];
  // Spectra are divided by the points, so that is also what divides white noise's variance in each mode.
  double ridge = ac_get_number(processor->options, "ridge") / (double)ac_shape_count(processor->grid);
  for (int64_t mode = 0; mode < sums->shape.size[0]; mode++)
    if (!solve_mode((double complex *)sums->data + mode * rows * columns, rows, columns, ridge))
      return ac_fail("the fit has no single answer, since some inputs repeat others; raise processor.ridge");
  ac_tensor *solution = ac_as_complex(ac_slice(sums, 2, rows, processor->out_channels));
  solution = ac_move_axis(ac_move_axis(ac_reshape_axes(solution, 0, 1, net->exact->kept), -1, 0), -1, 0);
  solution = ac_cast(solution, AC_COMPLEX64);
  return ac_copy_into(net->bias, ac_slice(solution, 0, 0, 1)) &&
         ac_copy_into(net->weight, ac_slice(solution, 0, 1, rows - 1));
}

static const ac_processor_type spectral_linear_type = {
    .component = {.name = "spectral_linear",
                  .kind = "processor",
                  .help = "a linear map for each Fourier mode, fitted in closed form: a baseline",
                  .options = options},
    .bytes = sizeof(spectral_linear),
    .any_resolution = true,
    .destroy = destroy,
    .build = build,
    .map = map,
    .closed_form = &(const ac_closed_form){begin, gather, solve}};
AC_REGISTER(spectral_linear_type)
