// Scores a forecast that is all in memory.
#include "core/score/score.h"

bool ac_check_forecast_shapes(const ac_tensor *forecast, const ac_tensor *truth, const ac_tensor *weights) {
  int ndim = truth->shape.ndim;
  if (ndim < 4 || ndim > 6 || !ac_tensor_count(forecast) ||
      !ac_shape_equal(ac_shape_splice(forecast->shape, 1, 2, AC_SCALAR_SHAPE), truth->shape))
    return ac_refuse("expected a forecast [batch, member, lead, *space, channel] and a truth [batch, lead, *space, "
                     "channel], not empty; got %s and %s",
                     ac_shape_text(forecast->shape), ac_shape_text(truth->shape));
  ac_shape grid = ac_shape_part(truth->shape, 2, ndim - 1);
  return !weights || ac_shape_equal(weights->shape, grid) ||
         ac_refuse("expected weights of the grid's shape %s, got %s", ac_shape_text(grid),
                   ac_shape_text(weights->shape));
}

ac_scorer *ac_scorer_of_forecast(ac_scoring plan, ac_scored_frame whole) {
  if (!plan.scores || !whole.forecast || !whole.truth) return NULL;
  if (!ac_check_forecast_shapes(whole.forecast, whole.truth, whole.weights)) return ac_explain("score");
  ac_shape shape = whole.truth->shape;
  plan.samples = shape.size[0];
  plan.leads = shape.size[1];
  plan.channels = shape.size[shape.ndim - 1];
  plan.members = whole.forecast->shape.size[1];
  plan.grid = ac_shape_part(shape, 2, shape.ndim - 1);
  ac_scorer *scorer = ac_scorer_plan(plan);
  if (!scorer) return NULL;
  for (int i = 0; i < plan.scores->count; i++) {
    if (!ac_score_check_members(plan.scores->items[i], plan.members)) return NULL;
    if (scorer->types[i]->basis == AC_BASIS_ANOMALIES && !whole.climatology)
      return ac_refuse("%s needs a climatology [*space, channel], or shaped as the truth; give one",
                       scorer->types[i]->component.name);
  }
  bool by_case = whole.climatology && ac_shape_equal(whole.climatology->shape, shape);
  for (int64_t lead = 0; lead < plan.leads; lead++) {
    ac_scored_frame frame = whole;
    frame.forecast = ac_select(whole.forecast, 2, lead);
    frame.truth = ac_select(whole.truth, 1, lead);
    if (by_case) frame.climatology = ac_select(whole.climatology, 1, lead);
    if ((by_case && !frame.climatology) || !ac_scorer_add(scorer, lead, frame)) return NULL;
  }
  return ac_scorer_finish(scorer) ? scorer : NULL;
}

ac_tensor *ac_scorer_table(const ac_scorer *scorer, int score, bool by_lead, bool by_channel) {
  if (!scorer) return NULL;
  int64_t rows = by_lead ? scorer->leads : 1, columns = by_channel ? scorer->channels : 1;
  ac_shape shape = ac_shape_part(AC_SHAPE(scorer->leads, scorer->channels), !by_lead, 1 + by_channel);
  ac_tensor *out = ac_empty(shape, AC_FLOAT64, ac_cpu());
  for (int64_t i = 0; out && i < rows * columns; i++)
    ac_scorer_mean(scorer, score, i / columns, by_lead ? i / columns + 1 : scorer->leads, by_channel ? i % columns : -1,
                   (double *)out->data + i);
  return out;
}

ac_tensor *ac_rank_histogram(ac_scored_frame whole, bool by_lead, bool by_channel) {
  const ac_scorer *scorer = ac_scorer_of_forecast((ac_scoring){.scores = ac_value_list(), .diagnostics = true}, whole);
  if (!scorer) return NULL;
  if (scorer->members < 2) return ac_refuse("rank_histogram needs at least 2 members, but there is 1; add members");
  ac_tensor *ranks = ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_RANKS);
  // Entries that had no cell are left out of the mean.
  ac_tensor *present = ac_empty(AC_SHAPE(scorer->leads, scorer->channels, 1), AC_FLOAT64, ac_cpu());
  if (!ranks || !present) return NULL;
  for (int64_t at = 0; at < scorer->leads * scorer->channels; at++) {
    bool any = ac_scorer_cells(scorer, at / scorer->channels, at % scorer->channels) > 0;
    ((double *)present->data)[at] = any;
    if (!any)
      memset((double *)ranks->data + at * (scorer->members + 1), 0, (size_t)(scorer->members + 1) * sizeof(double));
  }
  ac_axes axes = (by_lead ? 0 : 1u) | (by_channel ? 0 : 2u);
  return ac_divide(ac_sum(ranks, axes, false), ac_sum(present, axes, false));
}
