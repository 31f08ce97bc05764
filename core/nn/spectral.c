// Spectra are planar here: [batch, 2, *kept, channels], real parts first. With the parts next to the axis that is being
// transformed, a complex transform of that axis is one real matrix product, and the parts move one axis to the left.
#include "core/nn/spectral.h"

static int64_t lowest_frequency(const ac_spectral_plan *plan, int axis) {
  return axis == plan->grid.ndim - 1 ? 0 : -(plan->kept.size[axis] / 2);
}

// How much lower frequencies come back than they went.
static int64_t shift_of(const ac_spectral_plan *plan, int axis) {
  return plan->shifted && axis < plan->grid.ndim - 1 ? plan->grid.size[axis] % 2 : 0;
}

static bool make_matrices(ac_spectral_plan *plan, int axis, ac_device *device) {
  ac_dft_form form = {.points = plan->grid.size[axis],
                      .kept = plan->kept.size[axis],
                      .lowest = lowest_frequency(plan, axis),
                      .parts = axis == plan->grid.ndim - 1 ? 1 : 2};
  plan->analysis[axis] = ac_hold(plan, ac_dft_new(form, false, plan->dtype, device));
  form.lowest -= shift_of(plan, axis);
  plan->synthesis[axis] = ac_hold(plan, ac_dft_new(form, true, plan->dtype, device));
  return plan->analysis[axis] && plan->synthesis[axis];
}

// Costs are in multiply-adds of the matrix kernel, for each point and channel. The FFT's was measured, copies included.
static ac_transform cheaper_transform(const ac_spectral_plan *plan) {
  double matrix = 0, fft = 0, left = 1; // the real numbers that remain of each point's one
  for (int axis = plan->grid.ndim - 1; axis >= 0; axis--) {
    double points = (double)plan->grid.size[axis], kept = (double)plan->kept.size[axis];
    matrix += left * 2 * kept;
    fft += left * (60 + 8 * log2(points));
    left *= kept / points * (axis == plan->grid.ndim - 1 ? 2 : 1);
  }
  return matrix <= fft ? AC_TRANSFORM_MATRIX : AC_TRANSFORM_FFT;
}

ac_spectral_plan *ac_spectral_plan_new(ac_shape grid, ac_shape modes, ac_transform transform, bool shifted,
                                       ac_dtype dtype, ac_device *device) {
  ac_scope scope = ac_scope_enter();
  ac_spectral_plan *plan = ac_object_new(sizeof *plan, NULL);
  if (!plan) return NULL;
  *plan = (ac_spectral_plan){.grid = grid, .kept = grid, .dtype = dtype, .shifted = shifted};
  for (int axis = 0; axis < grid.ndim; axis++) plan->kept.size[axis] = AC_MIN(modes.size[axis], grid.size[axis]);
  plan->kept.size[grid.ndim - 1] = plan->kept.size[grid.ndim - 1] / 2 + 1;
  plan->transform = transform == AC_TRANSFORM_AUTO ? cheaper_transform(plan) : transform;
  for (int axis = 0; plan && plan->transform == AC_TRANSFORM_MATRIX && axis < grid.ndim; axis++)
    if (!make_matrices(plan, axis, device)) plan = NULL;
  return ac_scope_return(scope, plan);
}

// The product of the axes before `axis`, with the batch.
static int64_t lines_before(const ac_spectral_plan *plan, int64_t batch, int axis) {
  return batch * ac_shape_count(ac_shape_part(plan->grid, 0, axis));
}

static ac_tensor *analyse_by_matrix(const ac_spectral_plan *plan, ac_tensor *x, int64_t batch) {
  for (int axis = plan->grid.ndim - 1; axis >= 0; axis--)
    x = ac_dft_apply(plan->analysis[axis], x, lines_before(plan, batch, axis));
  return x;
}

static ac_tensor *synthesise_by_matrix(const ac_spectral_plan *plan, ac_tensor *z, int64_t batch, int axes) {
  for (int axis = 0; axis < axes; axis++) z = ac_dft_apply(plan->synthesis[axis], z, lines_before(plan, batch, axis));
  return z;
}

static ac_tensor *analyse_by_fft(const ac_spectral_plan *plan, ac_tensor *x) {
  for (int axis = plan->grid.ndim - 1; axis >= 0; axis--) {
    int64_t negative = -lowest_frequency(plan, axis);
    ac_tensor *z = ac_fft_axis(x, axis + 1, axis == plan->grid.ndim - 1 ? AC_FFT_FROM_REAL : AC_FFT_FORWARD, 0);
    x = ac_slice(z, axis + 1, 0, plan->kept.size[axis] - negative);
    if (negative)
      x = ac_concat(AC_TENSORS(ac_slice(z, axis + 1, plan->grid.size[axis] - negative, negative), x), axis + 1);
  }
  return ac_divide_number(ac_move_axis(ac_as_real(x), -1, 1), (double)ac_shape_count(plan->grid));
}

static ac_tensor *synthesise_by_fft(const ac_spectral_plan *plan, ac_tensor *planar, int64_t batch) {
  ac_tensor *z = ac_reshape(planar, ac_shape_join(ac_shape_join(AC_SHAPE(batch, 2), plan->kept), AC_SHAPE(-1)));
  z = ac_as_complex(ac_move_axis(z, 1, -1));
  for (int axis = 0; z && axis < plan->grid.ndim; axis++) {
    bool last = axis == plan->grid.ndim - 1;
    int64_t points = plan->grid.size[axis], kept = plan->kept.size[axis];
    int64_t negative = shift_of(plan, axis) - lowest_frequency(plan, axis);
    ac_shape gap = ac_shape_splice(z->shape, axis + 1, axis + 2, AC_SHAPE((last ? points / 2 + 1 : points) - kept));
    z = ac_concat(AC_TENSORS(ac_slice(z, axis + 1, negative, kept - negative), ac_zeros(gap, z->dtype, z->device),
                             ac_slice(z, axis + 1, 0, negative)),
                  axis + 1);
    z = ac_fft_axis(z, axis + 1, last ? AC_FFT_TO_REAL : AC_FFT_INVERSE, points);
  }
  return z;
}

ac_tensor *ac_spectral_weight(ac_builder *builder, const char *name, int64_t width, ac_shape modes) {
  if (!builder->table || !name) return ac_parameter(builder, name, NULL);
  modes.size[modes.ndim - 1] = modes.size[modes.ndim - 1] / 2 + 1;
  ac_scope scope = ac_scope_enter();
  ac_tensor *draws = ac_normal(ac_stream_named(builder->stream, name), ac_shape_join(modes, AC_SHAPE(width, width, 2)),
                               builder->device);
  ac_tensor *stored = ac_as_complex(ac_multiply_number(draws, sqrt(0.5 / (double)width)));
  return ac_parameter(builder, name, ac_scope_return(scope, ac_move_axis(ac_move_axis(stored, -1, 0), -1, 0)));
}

ac_tensor *ac_spectral_matrices(const ac_spectral_plan *plan, ac_tensor *weight) {
  int rank = plan->grid.ndim;
  weight = ac_move_axis(ac_move_axis(weight, 0, -1), 0, -1);
  for (int axis = 0; weight && axis < rank; axis++) {
    int64_t modes = weight->shape.size[axis], zero = axis == rank - 1 ? 0 : modes / 2;
    // neuraloperator cuts an odd surplus of modes with the larger part at the top.
    if (modes % 2 == 0 && modes > plan->grid.size[axis]) zero -= shift_of(plan, axis);
    weight = ac_slice(weight, axis, zero + lowest_frequency(plan, axis), plan->kept.size[axis]);
  }
  return ac_reshape_axes(weight, 0, rank, AC_SHAPE(-1));
}

ac_tensor *ac_spectral_analyse(const ac_spectral_plan *plan, ac_tensor *x) {
  if (!x) return NULL;
  int64_t batch = x->shape.size[0];
  ac_tensor *z = plan->transform == AC_TRANSFORM_MATRIX ? analyse_by_matrix(plan, x, batch) : analyse_by_fft(plan, x);
  return ac_reshape(z, AC_SHAPE(batch, 2, ac_shape_count(plan->kept), -1));
}

ac_tensor *ac_spectral_synthesise(const ac_spectral_plan *plan, ac_tensor *spectrum) {
  if (!spectrum) return NULL;
  int64_t batch = spectrum->shape.size[0];
  ac_tensor *y = plan->transform == AC_TRANSFORM_MATRIX ? synthesise_by_matrix(plan, spectrum, batch, plan->grid.ndim)
                                                        : synthesise_by_fft(plan, spectrum, batch);
  return ac_reshape(y, ac_shape_splice(AC_SHAPE(batch, -1), 1, 1, plan->grid));
}

bool ac_spectral_convolve(const ac_spectral_plan *plan, ac_tensor *x, ac_tensor *weight, ac_layer *layer) {
  if (!plan || !x || !weight) return false;
  ac_scope scope = ac_scope_enter();
  ac_tensor *z = ac_mix_modes(ac_spectral_analyse(plan, x), ac_spectral_matrices(plan, weight));
  int last = plan->grid.ndim - 1;
  layer->synthesis = plan->synthesis[last];
  z = layer->synthesis ? synthesise_by_matrix(plan, z, x->shape.size[0], last) : ac_spectral_synthesise(plan, z);
  return (layer->addend = ac_scope_return(scope, z));
}

bool ac_modes_check(const ac_value *modes, ac_shape grid, const char *path) {
  int rank = grid.ndim;
  return modes->count == rank ||
         ac_refuse("%s: the grid %s has %d ax%s, so give %d number%s, not %s", path, ac_shape_text(grid), rank,
                   rank == 1 ? "is" : "es", rank, rank == 1 ? "" : "s", ac_value_describe(modes));
}
