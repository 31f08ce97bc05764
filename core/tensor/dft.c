// Fourier transforms that keep few frequencies, and so are done as products with a small matrix.
#include "core/tensor/ops.h"

// Entry [part][other] of the real form of exp(-2 pi i turns / points).
static double rotation(int64_t turns, int64_t points, int64_t part, int64_t other) {
  double angle = 2 * M_PI * (double)(turns % points) / (double)points;
  if (part == other) return cos(angle);
  return 2 * turns % points ? (double)(other - part) * sin(angle) : 0;
}

static ac_tensor *make_matrix(ac_dft_form form, bool to_points) {
  ac_tensor *matrix = ac_zeros(AC_SHAPE(2 * form.kept, form.pitch), AC_FLOAT64, ac_cpu());
  for (int64_t row = 0; matrix && row < 2 * form.kept; row++) {
    int64_t k = form.lowest + row % form.kept;
    bool paired = form.parts == 1 && k != 0 && 2 * k != form.points;
    double factor = !to_points ? 1 / (double)form.points : paired ? 2 : 1;
    for (int64_t column = 0; column < form.points * form.parts; column++)
      ((double *)matrix->data)[row * form.pitch + column] =
          factor * rotation(k * (column / form.parts), form.points, row / form.kept, column % form.parts);
  }
  return matrix;
}

ac_dft *ac_dft_new(ac_dft_form form, bool to_points, ac_dtype dtype, ac_device *device) {
  bool fits = form.parts == 1 ? form.lowest == 0 && 2 * (form.kept - 1) <= form.points
                              : form.parts == 2 && form.kept <= form.points && 2 * form.lowest + form.kept <= 1;
  if (!fits || form.points < 1 || form.kept < 1)
    return ac_refuse("dft: a line of %lld points cannot keep %lld frequencies from %lld up", (long long)form.points,
                     (long long)form.kept, (long long)form.lowest);
  ac_scope scope = ac_scope_enter();
  ac_dft *dft = ac_object_new(sizeof *dft, NULL);
  // An odd number of the cache's lines. With a power of two, the rows would all compete for one of its sets.
  form.pitch = ((form.points * form.parts + 15) / 16 | 1) * 16;
  ac_tensor *padded = dft ? ac_to(ac_cast(make_matrix(form, to_points), dtype), device) : NULL;
  ac_tensor *matrix = ac_hold(dft, ac_slice(padded, 1, 0, form.points * form.parts));
  if (!matrix) return ac_scope_return(scope, NULL);
  form.matrix = dtype == AC_FLOAT32 ? matrix->data : NULL;
  *dft = (ac_dft){form, to_points, matrix};
  return ac_scope_return(scope, dft);
}

// The adjoint is the other direction with the same matrix.
static void dft_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  ac_dft_call call = *(const ac_dft_call *)node->attributes;
  if (!(gradient = ac_contiguous(gradient))) return;
  ac_tensor *sum = NULL;
  if (!ac_tape_take_sum(node, 0, &sum)) return;
  call.adds = sum != NULL;
  if (!sum && !(sum = ac_empty(node->inputs[0].shape, AC_FLOAT32, gradient->device))) return;
  call.to_points = !call.to_points;
  call.in = gradient->data;
  call.out = sum->data;
  if (AC_RUN(gradient->device, dft, &call)) gradients[0] = sum;
}
AC_OP(dft, dft_backward)

static ac_tensor *transform(const ac_dft *dft, ac_tensor *x, int64_t lines) {
  ac_dft_call call = {.dtype = AC_FLOAT32, .form = dft->form, .lines = lines, .to_points = dft->to_points};
  int64_t rows = ac_dft_rows(&call, false);
  if (lines < 1 || !ac_tensor_count(x) || ac_tensor_count(x) % (lines * rows))
    return ac_refuse("dft: %s is not %lld lines of %lld rows", ac_tensor_text(x), (long long)lines, (long long)rows);
  if (!ac_check_same_device("dft", x, dft->matrix)) return NULL;
  call.inner = ac_tensor_count(x) / (lines * rows);
  if (!dft->form.matrix || x->dtype != AC_FLOAT32) // the definition, which serves double precision
    return ac_matmul(dft->to_points ? ac_move_axis(dft->matrix, 0, 1) : dft->matrix,
                     ac_reshape(x, AC_SHAPE(lines, rows, call.inner)));
  ac_tensor *y = ac_empty(AC_SHAPE(lines, ac_dft_rows(&call, true), call.inner), AC_FLOAT32, x->device);
  if (!y || !(x = ac_contiguous(x))) return NULL;
  call.in = x->data;
  call.out = y->data;
  if (!AC_RUN(x->device, dft, &call)) return NULL;
  return ac_tape_record(
      &dft_op, y,
      (ac_recording){.inputs = (ac_tensor *[]){x, dft->matrix}, .count = 2, .save = 2, AC_ATTRIBUTES(call)});
}

ac_tensor *ac_dft_apply(const ac_dft *dft, ac_tensor *x, int64_t lines) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, dft && x ? transform(dft, x, lines) : NULL);
}
