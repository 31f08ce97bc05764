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

static bool score_share(const ac_objective *objective, const ac_batch_share *share, ac_stream stream,
                        ac_scorer *scorer) {
  if (!share || !share->count) return share;
  ac_rollout_options rolling = {.members = scorer->members, .stream = stream, .starts = share->starts};
  ac_rollout *rollout = ac_rollout_new(objective->model, share->batch, rolling);
  bool ok = rollout;
  for (int64_t lead = 0; ok && lead < share->leads; lead++) {
    ac_scope scope = ac_scope_enter();
    ac_tensor *truth = ac_missing_like(ac_select(share->batch->output_fields, 1, lead), ac_rollout_mask(rollout));
    ok = ac_scope_finish(scope, ac_scorer_add(scorer, lead,
                                              (ac_scored_frame){.forecast = ac_rollout_next(rollout),
                                                                .truth = truth,
                                                                .weights = objective->area}));
  }
  return ok;
}

bool ac_selection_score(const ac_objective *objective, ac_loader *loader, ac_stream stream, double *score,
                        double *distance) {
  const ac_value *chosen = ac_value_get(objective->options, "best_by"), *kind = ac_value_get(chosen, "score");
  const ac_score *type = ac_registry_find("score", ac_get_string(kind, "type"));
  if (!type) return false;
  int64_t leads = ac_get_integer(chosen, "leads"), channels = objective->model->layout->predicted.count;
  int64_t members = ac_model_is_random(objective->model) ? ac_get_integer(chosen, "members") : type->least_members;
  ac_scope scope = ac_scope_enter();
  ac_scorer *scorer = ac_scorer_plan((ac_scoring){.scores = AC_LIST_OF(kind),
                                                  .leads = leads,
                                                  .channels = channels,
                                                  .members = members,
                                                  .grid = objective->model->layout->grid->shape});
  bool ok = scorer;
  for (int64_t i = 0; ok && i < loader->batches; i++) {
    ac_scope inner = ac_scope_enter();
    ok = ac_scope_finish(
        inner, score_share(objective, ac_batch_share_read((ac_windows){.loader = loader}, i, leads), stream, scorer));
  }
  ok = ok && ac_scorer_finish(scorer) && ac_team_sum(ac_scorer_sums(scorer).values, ac_scorer_sums(scorer).count);
  if (ok) ac_scorer_mean(scorer, 0, 0, leads, -1, score);
  if (ok) *distance = fabs(*score - ac_score_ideal(kind));
  return ac_scope_finish(scope, ok);
}
