// Central intervals of an ensemble, and the scores made from them.
#include "core/score/scorer_state.h"

// clang-format off
#define LEVEL(level)                                                                                                   \
  {.name = "level", .type = AC_OPTION_NUMBER, .fallback = level,                                                       \
   .help = "the share of truths that the interval should hold",                                                        \
   .range = {.low = 0, .high = 1, .low_open = true, .high_open = true}}
// clang-format on
static const ac_option coverage_level[] = {LEVEL("0.95"), {0}}, winkler_level[] = {LEVEL("0.9"), {0}};

#define SCORE(id, from, wanted, schema, best, text)                                                                    \
  static const ac_score id##_score = {                                                                                 \
      .component = {.name = #id, .kind = "score", .help = (text), .options = (schema)},                                \
      .least_members = 1,                                                                                              \
      .ideal = (best),                                                                                                 \
      .wants = (wanted),                                                                                               \
      .basis = (from),                                                                                                 \
      .rates_spread = (from) != AC_BASIS_WINKLER,                                                                      \
      .is_unitless = (from) != AC_BASIS_WINKLER};                                                                      \
  AC_REGISTER(id##_score)

SCORE(coverage, AC_BASIS_COVERAGE, 0, coverage_level, 0.95,
      "the share of truths within the members' central interval; reads low for few members")
SCORE(coverage_fair, AC_BASIS_FAIR_COVERAGE, AC_WANT_RANKS, coverage_level, 0.95,
      "coverage from the truth's ranks, unbiased for any ensemble size")
SCORE(winkler, AC_BASIS_WINKLER, AC_WANT_WINKLER, winkler_level, 0,
      "the central interval's width, plus a penalty for truths outside it")
SCORE(multicoverage, AC_BASIS_COVERAGE, 0, NULL, 0, "the mean distance of coverage from its level, over 19 levels")
SCORE(multicoverage_fair, AC_BASIS_FAIR_COVERAGE, AC_WANT_RANKS, NULL, 0, "multicoverage from coverage_fair")
SCORE(multiwinkler, AC_BASIS_WINKLER, AC_WANT_WINKLER, NULL, 0, "the mean of winkler over 19 levels")

double ac_score_level(const ac_value *score, int64_t column) {
  return ac_value_get(score, "level") ? ac_get_number(score, "level") : ac_standard_level((int)column);
}

double ac_score_ideal(const ac_value *score) {
  const ac_score *type = ac_registry_find("score", ac_get_string(score, "type"));
  if (!type) return NAN;
  return type->component.options == coverage_level ? ac_get_number(score, "level") : type->ideal;
}

double ac_fair_coverage(const double *ranks, int64_t members, double level) {
  double low = (double)(members + 1) * (1 - level) / 2, high = (double)(members + 1) * (1 + level) / 2, total = 0;
  for (int64_t r = 0; r <= members; r++) total += ranks[r] * fmax(0, fmin((double)r + 1, high) - fmax((double)r, low));
  return total;
}

static const ac_tensor *dense_on(const ac_tensor *x, ac_device *device, ac_dtype dtype) {
  return ac_contiguous(ac_cast(ac_to(ac_detach(x), device), dtype));
}

static bool point_to(const double **slot, const ac_tensor *optional, ac_device *device) {
  const ac_tensor *dense = optional ? dense_on(optional, device, AC_FLOAT64) : NULL;
  *slot = dense ? dense->data : NULL;
  return dense || !optional;
}

bool ac_frame_measure(ac_scored_frame frame, ac_moments_call call, ac_tensor *moments) {
  if (!frame.forecast || !frame.truth || !moments) return false;
  ac_shape shape = frame.truth->shape;
  ac_device *device = frame.forecast->device;
  call.dtype = ac_dtype_real(ac_dtype_promote(frame.forecast->dtype, frame.truth->dtype));
  call.batch = shape.size[0];
  call.members = frame.forecast->shape.size[1];
  call.points = ac_shape_count(ac_shape_part(shape, 1, shape.ndim - 1));
  call.channels = shape.size[shape.ndim - 1];
  const ac_tensor *forecast = dense_on(frame.forecast, device, call.dtype),
                  *truth = dense_on(frame.truth, device, call.dtype);
  if (!forecast || !truth || !point_to(&call.weights, frame.weights, device) ||
      !point_to(&call.climatology, frame.climatology, device) || !point_to(&call.margins, frame.margins, device))
    return false;
  call.forecast = forecast->data;
  call.truth = truth->data;
  call.moments = moments->data;
  return AC_RUN(device, moments, &call);
}

ac_tensor *ac_interval_ends(ac_tensor *forecast, const double *levels, int count) {
  if (!forecast) return NULL;
  if (forecast->shape.ndim < 4 || forecast->shape.ndim > 6 || !ac_tensor_count(forecast) || count < 1)
    return ac_refuse("expected a forecast [batch, member, *space, channel], not empty, and a level; got %s",
                     ac_shape_text(forecast->shape));
  for (int i = 0; i < count; i++)
    if (!(levels[i] > 0 && levels[i] < 1)) return ac_refuse("expected a level between 0 and 1, got %g", levels[i]);
  ac_scope scope = ac_scope_enter();
  ac_device *device = forecast->device;
  ac_shape frames = ac_shape_splice(forecast->shape, 1, 2, AC_SCALAR_SHAPE);
  ac_tensor *ends = ac_empty(ac_shape_join(AC_SHAPE(2, count), frames), AC_FLOAT64, device);
  ac_tensor *shares = ac_from_host(levels, AC_SHAPE(count), AC_FLOAT64, device);
  ac_tensor *moments =
      ac_empty(AC_SHAPE(frames.size[0], frames.size[frames.ndim - 1], AC_FIXED_MOMENTS + count), AC_FLOAT64, device);
  // Any truth will do that makes every point valid.
  ac_scored_frame frame = {.forecast = forecast, .truth = ac_zeros(frames, AC_FLOAT32, device)};
  bool ok = ends && shares &&
            ac_frame_measure(frame, (ac_moments_call){.level_count = count, .levels = shares->data, .ends = ends->data},
                             moments);
  return ac_scope_return(scope, ok ? ends : NULL);
}
