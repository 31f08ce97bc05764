// Bred vectors. Every cycle sets out from the start itself, so no earlier frames or forcings are needed, and the
// pattern tends to the one that the model amplifies most there.
#include "core/model/perturbation.h"

static const ac_option options[] = {
    AC_PERTURBATION_OPTIONS,
    {.name = "cycles",
     .type = AC_OPTION_INTEGER,
     .fallback = "3",
     .help = "model calls that grow the perturbation, each followed by rescaling",
     AC_RANGE(1, 1000)},
    {0},
};

// A root mean square of 1 over each row's and field's present values; NaN where that cannot be had.
static ac_tensor *rescale(const ac_perturbed *start, ac_tensor *pattern) {
  ac_axes within = ac_axes_between(1, start->frames->shape.ndim - 1);
  pattern = ac_fill_missing_number(ac_multiply(pattern, start->present), 0);
  ac_tensor *squares = ac_sum(ac_multiply(pattern, pattern), within, true);
  ac_tensor *size = ac_sqrt(ac_divide(squares, ac_sum(start->present, within, true)));
  return ac_missing_like(ac_divide(pattern, size), ac_divide(size, size));
}

static ac_tensor *draw(const ac_perturbed *start) {
  int64_t rows = start->frames->shape.size[0];
  ac_stream *noise = ac_array_new(rows, sizeof *noise);
  if (!noise) return NULL;
  for (int64_t row = 0; row < rows; row++) noise[row] = ac_stream_named(start->streams[row], "breeding");
  ac_tensor *control = start->advance(start->context, start->frames, noise);
  if (!control) return NULL;
  ac_tensor *pattern = ac_normal_rows(start->streams, start->frames->shape, start->model->device);
  pattern = ac_fill_missing_number(rescale(start, pattern), 0);
  for (int64_t cycle = 0; pattern && cycle < ac_get_integer(start->options, "cycles"); cycle++) {
    ac_scope scope = ac_scope_enter();
    ac_tensor *grown = start->advance(start->context, ac_perturbation_add(start, pattern), noise);
    // A field whose difference vanishes or overflows keeps the pattern that it had.
    grown = ac_fill_missing(rescale(start, ac_subtract(grown, control)), pattern);
    if (!ac_scope_finish(scope, grown && ac_copy_into(pattern, grown))) return NULL;
  }
  return pattern;
}

static const ac_perturbation_type bred = {
    .component = {.name = "bred",
                  .kind = "perturbation",
                  .help = "noise that the model has grown into its fastest-growing patterns",
                  .options = options},
    .draw = draw};
AC_REGISTER(bred)
