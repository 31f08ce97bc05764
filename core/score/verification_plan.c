// Which baselines and regions a verification has.
#include "core/base/log.h"
#include "core/grid/region.h"
#include "core/score/verification.h"

enum { FEWEST_CASES = 10, MOST_REGIONS = 64, LONGEST_NAME = 100 };
// The other starts lie too near the data's beginning, and persistence stands in for them.
static const double LEAST_SHARE_WITH_CYCLE = 0.9;

const ac_value *ac_regions_check(const ac_value *value, const char *path) {
  if (value->kind == AC_LIST && !value->count) return ac_value_table();
  if (value->kind != AC_TABLE)
    return ac_refuse("%s: expected regions by name, as in { tropics = { latitude = { -20, 20 } } }; got %s", path,
                     ac_value_describe(value));
  if (value->count > MOST_REGIONS)
    return ac_refuse("%s: there are %d; name at most %d", path, value->count, MOST_REGIONS);
  ac_value *regions = ac_value_table();
  for (int i = 0; regions && i < value->count; i++) {
    const char *name = value->keys[i];
    if (!*name || *name == '.' || strpbrk(name, "/\\\n\r\t") || strlen(name) > LONGEST_NAME)
      return ac_refuse("%s: \"%s\" cannot name a folder; use at most %d letters, with no slash and no dot in front",
                       path, name, LONGEST_NAME);
    if (value->items[i]->kind == AC_LIST && value->items[i]->count)
      return ac_refuse("%s.%s: each region needs a name and its axes, as in { tropics = { latitude = { -20, 20 } } }",
                       path, name);
    regions = ac_value_set(regions, name, ac_region_check(value->items[i], ac_phrase("%s.%s", path, name)));
  }
  return regions;
}

static bool find_regions(ac_verification *verification) {
  const ac_value *regions = ac_value_get(verification->plan.options, "regions");
  verification->card_count = 1 + (regions ? regions->count : 0);
  verification->inside = ac_hold(verification, ac_array_new(verification->card_count, sizeof(bool *)));
  for (int i = 0; verification->inside && regions && i < regions->count; i++) {
    const char *key = ac_phrase("evaluate.regions.%s", regions->keys[i]);
    verification->inside[i + 1] =
        ac_hold(verification, ac_region_find(verification->plan.data->grid, regions->items[i], key));
    if (!verification->inside[i + 1]) return false;
  }
  return verification->inside;
}

// Whether a period is a whole number of frames, and the starts have that many behind them.
static int64_t usable_cycle(const ac_starts *starts, double frames) {
  if (frames < 1.5 || fabs(frames - round(frames)) > 1e-6) return 0;
  int64_t period = llround(frames), usable = 0;
  for (int64_t i = 0; i < starts->count; i++) usable += starts->items[i].frame + 1 >= period;
  return (double)usable >= LEAST_SHARE_WITH_CYCLE * (double)starts->count ? period : 0;
}

static int64_t find_cycle(const ac_scorecard_plan *plan) {
  ac_timeline timeline = plan->data->timeline;
  if (timeline.calendar == AC_CALENDAR_NONE || !ac_timeline_has_step(timeline)) return 0;
  if (timeline.months) return usable_cycle(plan->starts, 12.0 / timeline.months);
  if (timeline.step < AC_SECONDS_PER_DAY) return usable_cycle(plan->starts, AC_SECONDS_PER_DAY / timeline.step);
  if (plan->data->source->has_dekads) return usable_cycle(plan->starts, 360.0 * AC_SECONDS_PER_DAY / timeline.step);
  double year = (timeline.calendar == AC_CALENDAR_360_DAY ? 360.0 : 365.0) * AC_SECONDS_PER_DAY;
  return usable_cycle(plan->starts, round(year / timeline.step));
}

// Scores of the ensemble mean take the climatology's own mean, which has less noise than that of its members. Those of
// the members leave it out if they would cost too much for so many.
static bool share_climate_scores(ac_scorecard_plan *plan, const ac_climatology *climatology) {
  ac_value *of_mean = ac_value_list(), *of_members = ac_value_list();
  ac_scored_source *members = &plan->sources[AC_SOURCE_CLIMATE_MEMBERS];
  *members = (ac_scored_source){.members = climatology->members, .is_baseline = true};
  for (int i = 0; i < plan->scores->count; i++) {
    const ac_value *score = plan->scores->items[i];
    const ac_score *type = ac_score_type(score);
    members->scores = AC_LIST_OF(score);
    if (!type || !members->scores) return false;
    if (type->basis == AC_BASIS_ANOMALIES && !climatology->has_mean)
      return ac_refuse("evaluate.scores: %s needs a climatology, but the data have no training part; give them one "
                       "with data.split, or set evaluate.climatology to a file",
                       type->component.name);
    if (type->of_mean || ac_score_is_spectral(type)) {
      of_mean = ac_value_append(of_mean, score);
    } else if (climatology->members) {
      bool affordable = ac_scoring_check(ac_scorecard_scoring(plan, AC_SOURCE_CLIMATE_MEMBERS));
      if (!affordable && ac_error_status() != AC_REFUSED) return false;
      if (affordable) of_members = ac_value_append(of_members, score);
    }
  }
  if (!of_mean || !of_members) return false;
  members->scores = of_members;
  members->name = of_members->count ? "climatology" : NULL;
  plan->sources[AC_SOURCE_CLIMATE_MEAN] = (ac_scored_source){
      .name = climatology->has_mean ? "climatology" : NULL, .members = 1, .is_baseline = true, .scores = of_mean};
  return true;
}

static bool add_sources(ac_verification *verification) {
  ac_scorecard_plan *plan = &verification->plan;
  plan->sources[AC_SOURCE_MODEL].name = "model";
  plan->sources[AC_SOURCE_MODEL].scores = plan->scores;
  ac_scored_source single = {.name = "persistence", .members = 1, .is_baseline = true, .scores = plan->scores};
  plan->sources[AC_SOURCE_PERSISTENCE] = single;
  single.name = verification->cycle ? "cycle" : NULL;
  plan->sources[AC_SOURCE_CYCLE] = single;
  if (!share_climate_scores(plan, verification->climatology)) return false;
  for (ac_forecast_source source = 0; source < AC_SOURCES; source++) {
    ac_scored_source *own = &plan->sources[source];
    if (!own->name) continue;
    if (source != AC_SOURCE_CLIMATE_MEMBERS && !ac_doubts_prepare(own)) return false;
    if (!ac_hold(verification, own->scores)) return false;
  }
  return true;
}

static bool scores_training_part(const ac_scorecard_plan *plan) {
  for (int64_t i = 0; i < plan->starts->count; i++) {
    ac_start start = plan->starts->items[i];
    ac_frame_range trained = plan->data->split->parts[AC_PART_TRAIN][start.trajectory];
    if (start.frame + 1 >= trained.first && start.frame + 1 < trained.end) return true;
  }
  return false;
}

static bool doubt_plan(const ac_verification *verification) {
  const ac_climatology *climatology = verification->climatology;
  if (!climatology->members)
    ac_finding("%s: the data have no training part, so %s", verification->stage,
               climatology->has_mean ? "the climatology has no members to set beside the model's"
                                     : "there is no climatology to compare with");
  if (scores_training_part(&verification->plan))
    ac_finding("%s: some forecasts are of the training part, so the climatology has seen their truth; keep them apart "
               "with data.split",
               verification->stage);
  int64_t cases = ac_independent_cases(&verification->plan);
  if (cases < 0) return false;
  if (cases < FEWEST_CASES)
    ac_finding("%s: the scores rest on %lld independent %s, too few to rely on; score more data, or fewer leads",
               verification->stage, (long long)cases, cases == 1 ? "case" : "cases");
  return true;
}

ac_verification *ac_verification_plan(const ac_scorecard_plan *draft, const char *stage, bool mean_is_known) {
  ac_verification *verification = ac_object_new(sizeof *verification, NULL);
  if (!ac_hold(verification, draft->options) || !ac_hold(verification, draft->starts)) return NULL;
  ac_scorecard_plan *plan = &verification->plan;
  *plan = *draft;
  verification->stage = stage;
  plan->scores = ac_hold(verification, ac_scorecard_scores(plan->options, plan->sources[AC_SOURCE_MODEL].members));
  if (!plan->scores) return NULL;
  const char *choice = ac_get_string(plan->options, "climatology");
  verification->climatology =
      ac_hold(verification, ac_climatology_plan(plan->data, choice, "evaluate.climatology", mean_is_known));
  if (!verification->climatology) return NULL;
  plan->climatology = ac_hold(verification, ac_text("%s", ac_climatology_describe(verification->climatology)));
  verification->cycle = find_cycle(plan);
  if (!plan->climatology || !find_regions(verification) || !add_sources(verification)) return NULL;
  return ac_scorecard_check(plan) && doubt_plan(verification) ? verification : NULL;
}
