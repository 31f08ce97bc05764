#include "core/score/scorecard.h"

#include "core/base/csv.h"
#include "core/base/file.h"
#include "core/base/log.h"

const ac_value *ac_scorecard_scores(const ac_value *options, int64_t members) {
  static const ac_option list = {.name = "", .type = AC_OPTION_COMPONENT, .list = true, .kind = "score"};
  const ac_value *scores = ac_value_get(options, "scores");
  if (!scores) {
    const char *usual =
        ac_text("[\"mae\", \"rmse\", \"vrmse\", \"crps\"%s]", members > 1 ? ", \"spread\", \"ssr\"" : "");
    return ac_option_check(&list, ac_value_from_json(usual), "evaluate.scores");
  }
  for (int i = 0; i < scores->count; i++)
    if (!ac_score_check_members(scores->items[i], members)) return ac_explain("evaluate.scores");
  return scores;
}

static ac_scoring scoring_of(const ac_scorecard_plan *plan, int source, int64_t groups) {
  return (ac_scoring){.scores = plan->sources[source].scores ? plan->sources[source].scores : plan->scores,
                      .leads = plan->leads,
                      .channels = plan->data->layout->predicted.count,
                      .members = plan->sources[source].members,
                      .grid = plan->data->grid->shape,
                      .samples = plan->starts->count,
                      .groups = AC_MAX(groups, 1),
                      .windows = ac_value_get(plan->options, "windows"),
                      .margin_levels = plan->sources[source].margin_levels,
                      .margin_count = plan->sources[source].margin_count,
                      .baseline = source > 0 && plan->sources[source].members == 1,
                      .diagnostics = source == 0 && ac_get_boolean(plan->options, "diagnostics")};
}

bool ac_scorecard_check(const ac_scorecard_plan *plan) {
  const ac_value *windows = ac_value_get(plan->options, "windows");
  for (int i = 0; i < windows->count; i++)
    if (windows->items[i]->items[0]->integer > plan->leads)
      ac_log("warning: evaluate.windows[%d] lies beyond the %lld leads, and gets no score", i + 1,
             (long long)plan->leads);
  if (ac_names_find(AC_FIELD_NAMES(plan->data->layout->predicted), "all") >= 0)
    return ac_refuse("evaluate: scores.csv uses \"all\" for the mean over fields; rename the field of that name");
  return ac_scoring_check(scoring_of(plan, 0, 1)) || ac_explain("evaluate.scores");
}

ac_scorecard *ac_scorecard_new(const ac_scorecard_plan *plan) {
  ac_scorecard *card = ac_object_new(sizeof *card, NULL);
  if (!card) return NULL;
  card->plan = *plan;
  if (ac_get_integer(plan->options, "bootstrap") && !ac_bootstrap_group(card)) return NULL;
  for (int source = 0; source < AC_MAX_SOURCES; source++) {
    if (!plan->sources[source].name) continue;
    if (!(card->scorers[source] = ac_hold(card, ac_scorer_plan(scoring_of(plan, source, card->groups))))) return NULL;
    card->sums[card->sum_count++] = ac_scorer_sums(card->scorers[source]);
  }
  if (!ac_get_boolean(plan->options, "diagnostics")) return card;
  ac_scope scope = ac_scope_enter();
  card->example = ac_hold(card, ac_specimen_new(plan, card->sums + card->sum_count));
  ac_scope_leave(scope);
  card->sum_count += AC_SPECIMEN_SUMS;
  return card->example ? card : NULL;
}

bool ac_scorecard_add(ac_scorecard *card, int source, ac_piece piece, int64_t lead, ac_scored_frame frame) {
  int64_t *numbers = frame.forecast && frame.truth ? ac_array_new(2 * piece.count, sizeof *numbers) : NULL;
  if (!numbers) return false;
  for (int64_t i = 0; i < piece.count; i++) {
    numbers[i] = piece.first + i * piece.step;
    if (card->groups) numbers[piece.count + i] = card->group_of[numbers[i]];
  }
  frame.samples = numbers;
  frame.groups = numbers + piece.count;
  if (card->example && source == 0 && !ac_specimen_add(card->example, lead, frame)) return false;
  return ac_scorer_add(card->scorers[source], lead, frame);
}

bool ac_scorecard_flush(ac_scorecard *card) {
  for (int source = 0; source < AC_MAX_SOURCES; source++)
    if (card->scorers[source] && !ac_scorer_finish(card->scorers[source])) return false;
  return !card->example || ac_specimen_flush(card->example);
}

static void write_score_and_field(FILE *file, const ac_scorecard *card, int source, int score, int channel) {
  ac_csv_text(file, ac_get_string(card->scorers[source]->scores->items[score], "type"), ',');
  ac_csv_text(file, channel < 0 ? "all" : card->plan.data->layout->predicted.items[channel].name, ',');
}

// scores.csv, or with `draws`, intervals.csv.
typedef struct {
  const ac_scorecard *card;
  FILE *file;
  const double *draws;
  double *values, level;
  int64_t resamples;
} table;

static void write_row(const table *to, ac_score_row row) {
  const ac_scorecard *card = to->card;
  double value = 0, bounds[2] = {0};
  if (!ac_scorer_mean(card->scorers[row.source], row.score, row.first - 1, row.last, row.channel, &value) ||
      (to->draws && !ac_bootstrap_interval(card, row, to->draws, to->resamples, to->level, to->values, bounds)))
    return;
  fprintf(to->file, "%s,", card->plan.sources[row.source].name);
  write_score_and_field(to->file, card, row.source, row.score, row.channel);
  fprintf(to->file, "%lld,%lld,", (long long)row.first, (long long)row.last);
  if (to->draws) ac_csv_number(to->file, to->level, ','), ac_csv_number(to->file, bounds[0], ',');
  ac_csv_number(to->file, to->draws ? bounds[1] : value, '\n');
}

// A window's last lead within the range, or 0 if its row would repeat another.
static int64_t window_end(const ac_value *windows, int index, int64_t leads) {
  int64_t first = windows->items[index]->items[0]->integer,
          last = AC_MIN(windows->items[index]->items[1]->integer, leads);
  for (int i = 0; i < index; i++)
    if (windows->items[i]->items[0]->integer == first && AC_MIN(windows->items[i]->items[1]->integer, leads) == last)
      return 0;
  return first >= last || (first == 1 && last == leads) ? 0 : last;
}

static void write_ranges(const table *to, ac_score_row row) {
  const ac_value *windows = ac_value_get(to->card->plan.options, "windows");
  int64_t leads = to->card->plan.leads;
  for (row.first = row.last = 1; row.last <= leads; row.first = ++row.last) write_row(to, row);
  for (int i = 0; i < windows->count; i++) {
    row.first = windows->items[i]->items[0]->integer;
    if ((row.last = window_end(windows, i, leads))) write_row(to, row);
  }
  row.first = 1, row.last = leads;
  if (leads > 1) write_row(to, row);
}

static void write_rows(const table *to) {
  const ac_scorecard_plan *plan = &to->card->plan;
  for (int source = 0; source < AC_MAX_SOURCES; source++) {
    const ac_scorer *scorer = to->card->scorers[source];
    for (int score = 0; scorer && score < scorer->scores->count - plan->sources[source].margin_count; score++)
      for (int channel = -1; channel < plan->data->layout->predicted.count; channel++)
        write_ranges(to, (ac_score_row){.source = source, .score = score, .channel = channel});
  }
}

static bool write_scores(const ac_scorecard *card, const char *path) {
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return false;
  fputs("source,score,field,first_lead,last_lead,value\n", draft->stream);
  write_rows(&(table){.card = card, .file = draft->stream});
  return ac_draft_commit(draft);
}

static bool write_intervals(const ac_scorecard *card, const char *path) {
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return false;
  fputs("source,score,field,first_lead,last_lead,level,low,high\n", draft->stream);
  if (card->groups) {
    int64_t resamples = ac_get_integer(card->plan.options, "bootstrap");
    table to = {.card = card,
                .file = draft->stream,
                .draws = ac_bootstrap_draw(card, resamples),
                .values = ac_array_new(resamples, sizeof(double)),
                .level = ac_get_number(card->plan.options, "bootstrap_level"),
                .resamples = resamples};
    if (!to.draws || !to.values) return false;
    write_rows(&to);
  }
  return ac_draft_commit(draft);
}

// The first lead at which the model is no nearer than a baseline to the ideal; 0 if it always is, and -1 if the two
// cannot be compared.
static int64_t horizon(const ac_scorecard *card, int baseline, int score, int channel) {
  double ideal = ac_score_ideal(card->scorers[0]->scores->items[score]), own = 0, other = 0;
  // A single forecast has no interval to cover anything with.
  if (card->scorers[0]->types[score]->basis == AC_BASIS_COVERAGE && card->scorers[baseline]->members == 1) return -1;
  int64_t found = -1;
  for (int64_t lead = 1; !isnan(ideal) && lead <= card->plan.leads; lead++) {
    if (!ac_scorer_mean(card->scorers[0], score, lead - 1, lead, channel, &own) ||
        !ac_scorer_mean(card->scorers[baseline], score, lead - 1, lead, channel, &other) || isnan(other))
      continue;
    if (isnan(own) || fabs(own - ideal) >= fabs(other - ideal)) return lead;
    found = 0;
  }
  return found;
}

static bool write_horizons(const ac_scorecard *card, const char *path) {
  const ac_scorecard_plan *plan = &card->plan;
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return false;
  fputs("score,field,baseline,lead\n", draft->stream);
  for (int score = 0; score < plan->scores->count; score++) {
    for (int channel = -1; channel < plan->data->layout->predicted.count; channel++) {
      for (int source = 0; source < AC_MAX_SOURCES; source++) {
        const ac_scored_source *baseline = &plan->sources[source];
        int64_t lead = baseline->name && baseline->is_baseline ? horizon(card, source, score, channel) : -1;
        if (lead < 0) continue;
        write_score_and_field(draft->stream, card, 0, score, channel);
        fprintf(draft->stream, "%s,%.0lld\n", baseline->name, (long long)lead); // which leaves 0 empty
      }
    }
  }
  return ac_draft_commit(draft);
}

bool ac_scorecard_write(const ac_scorecard *card, const char *path) {
  const struct {
    const char *name;
    bool wanted, (*write)(const ac_scorecard *card, const char *path);
  } files[] = {{"intervals.csv", ac_get_integer(card->plan.options, "bootstrap") > 0, write_intervals},
               {"horizons.csv", true, write_horizons},
               {"diagnostics.h5", card->example != NULL, ac_diagnostics_write}};
  const char *slash = strrchr(path, '/');
  for (int i = 0; i < AC_COUNT(files); i++) {
    ac_scope scope = ac_scope_enter();
    const char *beside = ac_text("%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, files[i].name);
    if (beside && !files[i].wanted) remove(beside);
    if (!ac_scope_finish(scope, beside && (!files[i].wanted || files[i].write(card, beside)))) return false;
  }
  return write_scores(card, path);
}
