// The findings that follow from a scorecard, whichever scores the user asked for.
#include "core/base/log.h"
#include "core/score/scorecard.h"

// A model that is less than this much better than a baseline may be so by chance.
static const double LEAST_SKILL = 0.05;
// The factor by which the spread may miss the error over all leads, and at any one.
static const double SPREAD_TOLERANCE = 4.0 / 3, LEAD_TOLERANCE = 2;
enum { MOST_LINES = 6 }; // of one kind; further fields are only named

// The hidden scores, counted from the end.
enum { RMSE = 1, SSR = 2 };

bool ac_doubts_prepare(ac_scored_source *source) {
  static const ac_option list = {.name = "", .type = AC_OPTION_COMPONENT, .list = true, .kind = "score"};
  const ac_value *hidden = ac_option_check(&list, ac_value_from_json("[\"ssr\", \"rmse\"]"), "evaluate.scores");
  ac_value *scores = ac_value_list();
  for (int i = 0; i < source->scores->count; i++) scores = ac_value_append(scores, source->scores->items[i]);
  for (int i = 0; hidden && i < hidden->count; i++) scores = ac_value_append(scores, hidden->items[i]);
  if (!hidden || !scores) return false;
  source->scores = scores;
  source->hidden = hidden->count;
  return true;
}

// Leads count from 0. False if it is undefined.
static bool hidden_score(const ac_scorer *scorer, int which, int64_t first, int64_t end, int channel, double *value) {
  return scorer && ac_scorer_mean(scorer, scorer->scores->count - which, first, end, channel, value);
}

static const char *describe_lead(const ac_scorecard *card, int64_t lead) {
  ac_timeline span = card->plan.data->timeline;
  const char *number = ac_phrase("lead %lld", (long long)lead + 1);
  if (span.calendar == AC_CALENDAR_NONE || !ac_timeline_has_step(span)) return number;
  span.step *= (double)(lead + 1);
  span.months *= (int)(lead + 1);
  return ac_phrase("%s (%s)", number, ac_timeline_describe(span));
}

typedef struct {
  int64_t lead;
  double model, baseline;
  const char *name; // the best baseline's, or NULL
} contest;

// At one lead. False if the source has no such score there.
static bool named_score(const ac_scorer *scorer, const char *score, int64_t lead, int channel, double *value) {
  if (strcmp(score, "rmse") == 0) return hidden_score(scorer, RMSE, lead, lead + 1, channel, value);
  int index = scorer ? ac_score_find(scorer->scores, score) : -1;
  return index >= 0 && ac_scorer_mean(scorer, index, lead, lead + 1, channel, value);
}

static contest contest_at(const ac_scorecard *card, const char *score, int64_t lead, int channel) {
  contest found = {.lead = lead, .baseline = INFINITY};
  if (!named_score(card->scorers[AC_SOURCE_MODEL], score, lead, channel, &found.model)) return found;
  for (ac_forecast_source source = 0; source < AC_SOURCES; source++) {
    const ac_scored_source *baseline = &card->plan.sources[source];
    bool competes = baseline->is_baseline && (baseline->hidden || strcmp(score, "rmse") != 0);
    double value = 0;
    if (!competes || !named_score(card->scorers[source], score, lead, channel, &value) || !(value < found.baseline))
      continue;
    found.baseline = value;
    found.name = baseline->name;
  }
  return found;
}

// A phrase about the leads at which the model is not better than every baseline by more than `margin`, or NULL.
static const char *describe_losses(const ac_scorecard *card, const char *score, int channel, double margin) {
  contest first = {0};
  int64_t contests = 0, lost = 0;
  for (int64_t lead = 0; lead < card->plan.leads; lead++) {
    contest here = contest_at(card, score, lead, channel);
    contests += here.name != NULL;
    if (!here.name || here.model == 0 || here.model < (1 - margin) * here.baseline) continue;
    if (lost++ == 0) first = here;
  }
  if (!lost) return NULL;
  const char *always = margin > 0 ? "at every lead" : "at any lead";
  const char *where =
      lost == contests ? always : ac_phrase("at %lld of %lld leads", (long long)lost, (long long)contests);
  return ac_phrase("%s: at %s its %s is %.4g, against %.4g for %s", where, describe_lead(card, first.lead), score,
                   first.model, first.baseline, first.name);
}

// These give a phrase about one field, or NULL if there is no doubt.
static const char *doubt_of_perfection(const ac_scorecard *card, int channel, const char *field) {
  for (int64_t lead = 0; lead < card->plan.leads; lead++) {
    contest here = contest_at(card, "rmse", lead, channel);
    if (here.name && here.model == 0 && here.baseline > 0)
      return ac_phrase("%s equals the truth at %s, so it may be a copy of the data, or its leads may be misnumbered",
                       field, describe_lead(card, lead));
  }
  return NULL;
}

static const char *doubt_of_skill(const ac_scorecard *card, int channel, const char *field) {
  const char *losses = describe_losses(card, "rmse", channel, 0);
  if (!losses && card->plan.sources[AC_SOURCE_MODEL].members > 1) losses = describe_losses(card, "crps", channel, 0);
  if (losses) return ac_phrase("%s is no better than a baseline %s", field, losses);
  losses = describe_losses(card, "rmse", channel, LEAST_SKILL);
  return losses ? ac_phrase("%s is less than %g%% better than a baseline %s", field, 100 * LEAST_SKILL, losses) : NULL;
}

static double misfit(double ratio) { return fmax(ratio, 1 / ratio); }

static const char *doubt_of_spread(const ac_scorecard *card, int channel, const char *field) {
  const ac_scorer *model = card->scorers[AC_SOURCE_MODEL];
  double overall = 0, worst = 1;
  if (!hidden_score(model, SSR, 0, card->plan.leads, channel, &overall) || isnan(overall)) return NULL;
  if (overall == 0) return ac_phrase("the members of %s are identical, so they say nothing of the error", field);
  int64_t worst_lead = 0;
  for (int64_t lead = 0; lead < card->plan.leads; lead++) {
    double ratio = 0;
    if (!hidden_score(model, SSR, lead, lead + 1, channel, &ratio) || !(misfit(ratio) > misfit(worst))) continue;
    worst = ratio;
    worst_lead = lead;
  }
  bool throughout = misfit(overall) > SPREAD_TOLERANCE;
  if (!throughout && misfit(worst) <= LEAD_TOLERANCE) return NULL;
  double ratio = throughout ? overall : worst;
  return ac_phrase("the spread of %s is %.3g times its error%s, so the members are too %s%s", field, ratio,
                   throughout ? "" : ac_phrase(" at %s", describe_lead(card, worst_lead)),
                   ratio < 1 ? "confident" : "uncertain",
                   card->scorers[AC_SOURCE_WIDENED] ? "; use the calibrated bounds in their place" : "");
}

static void doubt_fields(const ac_scorecard *card, const char *place,
                         const char *(*doubt)(const ac_scorecard *card, int channel, const char *field),
                         const char *likewise) {
  ac_fields fields = card->plan.data->layout->predicted;
  const char *others = "";
  for (int channel = 0, lines = 0; channel < fields.count; channel++) {
    const char *name = fields.items[channel].name, *text = doubt(card, channel, name);
    if (!text) continue;
    if (++lines <= MOST_LINES)
      ac_finding("%s: %s", place, text);
    else
      others = ac_phrase("%s%s%s", others, *others ? ", " : "", name);
  }
  if (*others) ac_finding("%s: %s: %s", place, likewise, others);
}

void ac_doubt_skill(const ac_scorecard *card, const char *place) {
  if (card->plan.from_file)
    doubt_fields(card, place, doubt_of_perfection, "other fields equal the truth at some leads");
  doubt_fields(card, place, doubt_of_skill, "other fields are no better than a baseline at some leads");
}

void ac_doubt_spread(const ac_scorecard *card, const char *place) {
  doubt_fields(card, place, doubt_of_spread, "other fields have a spread far from their error");
}
