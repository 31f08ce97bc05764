#include "core/train/selection.h"

#include "core/score/score.h"

const ac_option ac_selection_options[] = {
    {.name = "score",
     .type = AC_OPTION_COMPONENT,
     .help = "taken over all fields and leads; nearest to its ideal is best",
     .required = true,
     .kind = "score"},
    {.name = "leads",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "frames to predict from each window",
     AC_RANGE(1, 1e6)},
    {.name = "members", .type = AC_OPTION_INTEGER, .fallback = "8", .help = "ensemble members", AC_RANGE(1, 4096)},
    {.name = "relative",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "where the fields' units differ, divide each one's score by that of persistence"},
    {0},
};

const ac_value *ac_selection_check(const ac_value *value, const char *path) {
  if (!ac_value_get(value, "score")) value = ac_value_set(ac_value_table(), "score", value);
  const ac_value *checked = value ? ac_options_check(ac_selection_options, value, path) : NULL,
                 *score = ac_value_get(checked, "score");
  if (!checked) return NULL;
  if (!ac_score_check_members(score, ac_get_integer(checked, "members"))) return ac_explain("%s.members", path);
  const ac_score *type = ac_registry_find("score", ac_get_string(score, "type"));
  if (type->basis == AC_BASIS_ANOMALIES || type->basis >= AC_BASIS_ENERGY)
    return ac_refuse("%s: %s is not worked out during training; choose another score", path, type->component.name);
  return !isnan(type->ideal)
             ? checked
             : ac_refuse("%s: no value of %s is best; choose another score, or register it with its `ideal`", path,
                         type->component.name);
}

typedef struct {
  ac_scorer *model;
  ac_scorer *persistence; // NULL unless the score is relative to it
} contest;

// Persistence is repeated for a score that needs several members.
static bool score_lead(contest scorers, ac_rollout *rollout, int64_t lead, ac_scored_frame frame) {
  frame.truth = ac_missing_like(frame.truth, ac_rollout_mask(rollout));
  frame.forecast = ac_rollout_next(rollout);
  if (!ac_scorer_add(scorers.model, lead, frame)) return false;
  if (!scorers.persistence) return true;
  ac_tensor *start = ac_reshape_axes(ac_rollout_mask(rollout), 1, 1, AC_SHAPE(1));
  frame.forecast = ac_repeat_interleave(start, 1, scorers.persistence->members);
  return ac_scorer_add(scorers.persistence, lead, frame);
}

static bool score_share(const ac_objective *objective, const ac_batch_share *share, ac_stream stream, contest scorers) {
  if (!share || !share->count) return share;
  ac_rollout_options rolling = {
      .members = scorers.model->members, .stream = stream, .starts = share->starts, .times = share->times};
  ac_rollout *rollout = ac_rollout_new(objective->model, share->batch, rolling);
  bool ok = rollout;
  for (int64_t lead = 0; ok && lead < share->leads; lead++) {
    ac_scope scope = ac_scope_enter();
    ac_scored_frame frame = {.truth = ac_select(share->batch->output_fields, 1, lead), .weights = objective->area};
    ok = ac_scope_finish(scope, score_lead(scorers, rollout, lead, frame));
  }
  return ok;
}

static bool sum_over_ranks(ac_scorer *scorer) {
  return ac_scorer_finish(scorer) && ac_team_sum(ac_scorer_sums(scorer).values, ac_scorer_sums(scorer).count);
}

// The mean over the fields that persistence does not get exactly right. False if there is none.
static bool relative_score(contest scorers, double ideal, double *score) {
  double total = 0, fields = 0;
  for (int64_t channel = 0; channel < scorers.model->channels; channel++) {
    double own = 0, baseline = 0;
    if (!ac_scorer_mean(scorers.model, 0, 0, scorers.model->leads, channel, &own)) continue;
    if (!ac_scorer_mean(scorers.persistence, 0, 0, scorers.model->leads, channel, &baseline) || baseline == ideal)
      continue;
    total += fabs((own - ideal) / (baseline - ideal));
    fields++;
  }
  if (fields > 0) *score = total / fields;
  return fields > 0;
}

static bool score_windows(const ac_objective *objective, ac_loader *loader, ac_stream stream, double *score,
                          double *distance) {
  const ac_value *chosen = ac_value_get(objective->options, "best_by"), *kind = ac_value_get(chosen, "score");
  const ac_score *type = ac_score_type(kind);
  const ac_layout *layout = objective->model->layout;
  ac_scoring plan = {.scores = AC_LIST_OF(kind),
                     .leads = ac_get_integer(chosen, "leads"),
                     .channels = layout->predicted.count,
                     .grid = layout->grid->shape,
                     .geometry = layout->grid,
                     .fields = layout->predicted};
  if (!type || !plan.scores) return false;
  plan.members = ac_model_is_random(objective->model) ? ac_get_integer(chosen, "members") : type->least_members;
  contest scorers = {.model = ac_scorer_plan(plan)};
  if (!scorers.model) return false;
  if (ac_get_boolean(chosen, "relative") && !type->is_unitless && !ac_layout_shares_units(layout)) {
    plan.members = type->least_members;
    scorers.persistence = ac_scorer_plan(plan);
    if (!scorers.persistence) return false;
  }
  for (int64_t i = 0; i < loader->batches; i++) {
    ac_scope scope = ac_scope_enter();
    const ac_batch_share *share = ac_batch_share_read((ac_windows){.loader = loader}, i, plan.leads);
    if (!ac_scope_finish(scope, score_share(objective, share, stream, scorers))) return false;
  }
  if (!sum_over_ranks(scorers.model) || (scorers.persistence && !sum_over_ranks(scorers.persistence))) return false;
  if (scorers.persistence && relative_score(scorers, ac_score_ideal(kind), score)) {
    *distance = *score;
  } else {
    ac_scorer_mean(scorers.model, 0, 0, plan.leads, -1, score);
    *distance = fabs(*score - ac_score_ideal(kind));
  }
  return true;
}

bool ac_selection_score(const ac_objective *objective, ac_loader *loader, ac_stream stream, double *score,
                        double *distance) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, score_windows(objective, loader, stream, score, distance));
}
