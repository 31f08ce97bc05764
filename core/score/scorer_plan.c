// Works out what a list of scores needs from each frame, and where the sums go.
#include "core/score/scorer_state.h"

bool ac_score_check_members(const ac_value *score, int64_t members) {
  const ac_score *type = ac_registry_find("score", ac_get_string(score, "type"));
  return type && (members >= type->least_members ||
                  ac_refuse("%s needs at least %lld members, but there %s %lld; add members, or choose another score",
                            type->component.name, (long long)type->least_members, members == 1 ? "is" : "are",
                            (long long)members));
}

// A level's index among the kernel's. It is added if new; but with margins there are no others, and that gives -1.
static int take_level(ac_scorer_state *s, double level) {
  for (int i = 0; i < s->level_count; i++)
    if (fabs(s->levels[i] - level) < 1e-12) return i;
  if (s->plan.margin_count) return -1;
  s->levels[s->level_count] = level;
  return s->level_count++;
}

static void plan_levels(ac_scorer_state *s, const ac_score *type, const ac_value *score, ac_score_slot *slot) {
  slot->columns = ac_value_get(score, "level") ? 1 : AC_STANDARD_LEVELS;
  for (int i = 0; type->basis != AC_BASIS_FAIR_COVERAGE && i < slot->columns; i++)
    if ((slot->level[i] = take_level(s, ac_score_level(score, i))) < 0) slot->defined = false;
}

static bool plan_score(ac_scorer *scorer, int score) {
  ac_scorer_state *s = scorer->state;
  const ac_value *options = scorer->scores->items[score];
  const ac_score *type = scorer->types[score] = ac_registry_find("score", ac_get_string(options, "type"));
  if (!type) return false;
  ac_score_slot *slot = &s->slots[score];
  // One member's fair coverage is its level, whatever it forecasts. That is right, but no baseline to set beside
  // others.
  bool idle = s->plan.baseline && type->basis == AC_BASIS_FAIR_COVERAGE;
  *slot =
      (ac_score_slot){.defined = scorer->members >= type->least_members && !idle, .column = s->columns, .columns = 1};
  if (type->basis >= AC_BASIS_COVERAGE && type->basis <= AC_BASIS_WINKLER) plan_levels(s, type, options, slot);
  slot->pooled = type->pooled_count && ac_get_boolean(options, "pooled");
  if (slot->pooled) slot->columns = type->pooled_count;
  if (type->basis == AC_BASIS_EVENTS) slot->columns = 2;
  s->columns += slot->columns;
  if (!slot->defined) return true;
  bool single = type->from_moments && ac_score_single_members(type, scorer->members).end;
  *(single ? &s->member_wants : &s->wants) |= type->wants;
  s->by_member |= single;
  s->by_cell |= type->from_cell != NULL;
  s->needs_climatology |= type->basis == AC_BASIS_ANOMALIES;
  if (ac_score_is_spectral(type)) {
    s->spectral = true;
    return ac_ring_count(&s->plan) > 0 ||
           ac_refuse("%s: the grid %s has no spectrum, being too small or a list of points; choose another score",
                     type->component.name, ac_shape_text(s->plan.grid));
  }
  if (type->basis == AC_BASIS_EVENTS) {
    s->of_events = true;
    if (s->plan.diagnostics && s->reliability_score < 0 && ac_score_is_brier(type)) s->reliability_score = score;
    return ac_events_plan(scorer, score);
  }
  if (type->basis < AC_BASIS_ENERGY) return true;
  s->over_leads = true;
  if (!s->plan.samples || !s->plan.grid.ndim)
    return ac_refuse("%s takes all leads of a start together, which cannot be done here; choose another score",
                     type->component.name);
  return ac_vector_plan(scorer, score);
}

static bool plan_spans(ac_scorer_state *s) {
  int windows = s->plan.windows ? s->plan.windows->count : 0;
  if (!(s->spans = ac_hold(s, ac_array_new(windows + 1, sizeof *s->spans)))) return false;
  s->spans[s->span_count++] = (ac_span){0, s->plan.leads};
  for (int i = 0; i < windows; i++) {
    ac_value **ends = s->plan.windows->items[i]->items;
    ac_span span = {ends[0]->integer - 1, AC_MIN(ends[1]->integer, s->plan.leads)};
    if (span.end > span.first + 1) s->spans[s->span_count++] = span;
  }
  return true;
}

// The size is kept in double, where it cannot overflow before it is checked.
static int64_t reserve(double *size, double count) {
  int64_t place = (int64_t)fmin(*size, 0x1p53);
  *size += count;
  return place;
}

static bool place_sums(const ac_scorer *scorer) {
  ac_scorer_state *s = scorer->state;
  double size = 0, cells = (double)scorer->leads * (double)scorer->channels, groups = (double)s->plan.groups;
  double vectors = s->over_leads ? (double)s->plan.samples * (double)scorer->channels : 0;
  s->at.table = reserve(&size, groups * (double)s->columns * cells);
  s->at.counts = reserve(&size, groups * cells);
  s->at.no_climatology = reserve(&size, 1);
  s->at.ranks = reserve(&size, s->plan.diagnostics ? cells * (double)(scorer->members + 1) : 0);
  s->at.coverage = reserve(&size, s->plan.diagnostics ? cells * AC_STANDARD_LEVELS : 0);
  s->at.spectra = reserve(&size, s->plan.spectra ? cells * (double)(2 * ac_ring_count(&s->plan) + 1) : 0);
  s->at.reliability = reserve(&size, s->reliability_score < 0 ? 0 : cells * 2 * (double)(scorer->members + 1));
  s->at.visits = reserve(&size, vectors * (double)s->span_count * 2);
  for (int i = 0; i < scorer->scores->count; i++)
    s->slots[i].place = reserve(&size, vectors * (double)s->slots[i].kept);
  s->size = reserve(&size, 0);
  return size < 0x1p40 || ac_refuse("the scores' sums would take %s; score fewer leads", ac_phrase_bytes(8 * size));
}

// All but the large arrays.
static ac_scorer *lay_out(ac_scoring plan) {
  ac_scorer *scorer = ac_object_new(sizeof *scorer, NULL);
  ac_scorer_state *s = ac_hold(scorer, ac_object_new(sizeof *s, NULL));
  if (!s || !ac_hold(scorer, plan.scores)) return NULL;
  int count = plan.scores->count;
  *scorer = (ac_scorer){.scores = plan.scores,
                        .types = ac_hold(scorer, ac_array_new(count, sizeof(ac_score *))),
                        .leads = plan.leads,
                        .channels = plan.channels,
                        .members = plan.members,
                        .state = s};
  plan.groups = AC_MAX(plan.groups, 1);
  plan.diagnostics = plan.diagnostics && plan.members > 1;
  if (!ac_ring_count(&plan)) plan.spectra = false;
  s->plan = plan;
  s->reliability_score = -1;
  s->slots = ac_hold(s, ac_array_new(count, sizeof *s->slots));
  s->levels = ac_hold(s, ac_array_new(plan.margin_count + AC_STANDARD_LEVELS + count, sizeof *s->levels));
  if (!scorer->types || !s->slots || !s->levels || !plan_spans(s)) return NULL;
  for (int i = 0; i < plan.margin_count; i++) s->levels[i] = plan.margin_levels[i];
  s->level_count = plan.margin_count;
  s->plan.windows = NULL, s->plan.margin_levels = NULL; // they are the caller's
  for (int i = 0; i < count; i++)
    if (!plan_score(scorer, i)) return NULL;
  for (int i = 0; plan.diagnostics && i < AC_STANDARD_LEVELS; i++)
    s->standard_level[i] = take_level(s, ac_standard_level(i));
  if (plan.diagnostics) s->wants |= AC_WANT_RANKS;
  return place_sums(scorer) ? scorer : NULL;
}

bool ac_scoring_check(ac_scoring plan) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, lay_out(plan));
}

ac_scorer *ac_scorer_plan(ac_scoring plan) {
  ac_scorer *scorer = lay_out(plan);
  if (!scorer) return NULL;
  ac_scorer_state *s = scorer->state;
  if (!(s->sums = ac_hold(s, ac_array_new(s->size, sizeof *s->sums)))) return NULL;
  if ((s->spectral || s->plan.spectra) && !(s->rings = ac_hold(s, ac_rings_new(&s->plan)))) return NULL;
  int64_t totals = s->span_count * s->plan.groups * plan.channels * 2;
  for (int i = 0; i < plan.scores->count; i++)
    if (s->slots[i].kept && !(s->slots[i].totals = ac_hold(s, ac_array_new(totals, sizeof(double))))) return NULL;
  return scorer;
}

ac_sums ac_scorer_sums(const ac_scorer *scorer) { return (ac_sums){scorer->state->sums, scorer->state->size}; }
