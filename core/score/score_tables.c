// Writes a scorecard's files.
#include <unistd.h>

#include "core/base/csv.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/score/scorecard.h"

static void write_score_and_field(FILE *file, const ac_scorecard *card, int source, int score, int channel) {
  ac_csv_text(file, ac_score_label(card->scorers[source]->scores, score), ',');
  ac_csv_text(file, channel < 0 ? "all" : card->plan.data->layout->predicted.items[channel].name, ',');
}

// scores.csv, or with `bootstrap`, intervals.csv.
typedef struct {
  const ac_scorecard *card;
  FILE *file;
  ac_score_row *ranges; // of leads, in the order of the rows
  int64_t range_count;
  ac_bootstrap *bootstrap;
  ac_interval *intervals; // of the score at hand: [range, 1 + channel]
  int64_t done, total;    // ranges of all scores
} table;

// `interval` is NULL for scores.csv.
static void write_row(const table *to, ac_score_row row, const ac_interval *interval) {
  const ac_scorecard *card = to->card;
  double value = 0;
  if (interval && isnan(interval->low)) return;
  if (!ac_scorer_mean(card->scorers[row.source], row.score, row.first - 1, row.last, row.channel, &value)) return;
  fprintf(to->file, "%s,", card->plan.sources[row.source].name);
  write_score_and_field(to->file, card, row.source, row.score, row.channel);
  fprintf(to->file, "%lld,%lld,", (long long)row.first, (long long)row.last);
  if (interval) {
    ac_csv_number(to->file, ac_get_number(card->plan.options, "bootstrap_level"), ',');
    ac_csv_number(to->file, interval->low, ',');
  }
  ac_csv_number(to->file, interval ? interval->high : value, '\n');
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

static bool list_ranges(table *to) {
  const ac_value *windows = ac_value_get(to->card->plan.options, "windows");
  int64_t leads = to->card->plan.leads;
  to->ranges = ac_array_new(leads + windows->count + 1, sizeof *to->ranges);
  if (!to->ranges) return false;
  for (int64_t lead = 1; lead <= leads; lead++)
    to->ranges[to->range_count++] = (ac_score_row){.first = lead, .last = lead};
  for (int i = 0; i < windows->count; i++) {
    ac_score_row window = {.first = windows->items[i]->items[0]->integer, .last = window_end(windows, i, leads)};
    if (window.last) to->ranges[to->range_count++] = window;
  }
  if (leads > 1) to->ranges[to->range_count++] = (ac_score_row){.first = 1, .last = leads};
  return true;
}

static bool write_score(table *to, int source, int score) {
  int channels = to->card->plan.data->layout->predicted.count;
  for (int64_t i = 0; i < to->range_count; i++) {
    to->ranges[i].source = source;
    to->ranges[i].score = score;
    if (!to->bootstrap) continue;
    if (!ac_bootstrap_intervals(to->bootstrap, to->ranges[i], to->intervals + i * (1 + channels))) return false;
    ac_progress("bootstrap", ++to->done, to->total, NULL);
  }
  for (int channel = -1; channel < channels; channel++) {
    for (int64_t i = 0; i < to->range_count; i++) {
      to->ranges[i].channel = channel;
      write_row(to, to->ranges[i], to->bootstrap ? to->intervals + i * (1 + channels) + 1 + channel : NULL);
    }
  }
  return true;
}

static int shown_scores(const ac_scorecard *card, int source) {
  const ac_scorer *scorer = card->scorers[source];
  return scorer ? scorer->scores->count - card->plan.sources[source].hidden : 0;
}

static bool write_rows(table *to) {
  for (int source = 0; source < AC_SOURCES; source++)
    for (int score = 0; score < shown_scores(to->card, source); score++)
      if (!write_score(to, source, score)) return false;
  return true;
}

static bool write_scores(const ac_scorecard *card, const char *path) {
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return false;
  fputs("source,score,field,first_lead,last_lead,value\n", draft->stream);
  table to = {.card = card, .file = draft->stream};
  return list_ranges(&to) && write_rows(&to) && ac_draft_commit(draft);
}

static bool write_intervals(const ac_scorecard *card, const char *path) {
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return false;
  fputs("source,score,field,first_lead,last_lead,level,low,high\n", draft->stream);
  if (!card->plan.groups) return ac_draft_commit(draft);
  table to = {.card = card, .file = draft->stream, .bootstrap = ac_bootstrap_new(card)};
  if (!to.bootstrap || !list_ranges(&to)) return false;
  to.intervals = ac_array_new(to.range_count * (1 + card->plan.data->layout->predicted.count), sizeof *to.intervals);
  if (!to.intervals) return false;
  for (int source = 0; source < AC_SOURCES; source++) to.total += shown_scores(card, source) * to.range_count;
  ac_progress("bootstrap", 0, to.total, NULL);
  return write_rows(&to) && ac_draft_commit(draft);
}

// The first lead at which the model is no nearer than a baseline to the ideal; 0 if it always is, and -1 if the two
// cannot be compared.
static int64_t horizon(const ac_scorecard *card, int baseline, int score, int channel) {
  const ac_scorer *model = card->scorers[AC_SOURCE_MODEL], *other = card->scorers[baseline];
  int theirs = ac_score_find(other->scores, ac_score_label(model->scores, score));
  double ideal = ac_score_ideal(model->scores->items[score]), own = 0, rival = 0;
  bool has_rows = theirs >= 0 && theirs < other->scores->count - card->plan.sources[baseline].hidden;
  if (!has_rows || isnan(ideal) || model->types[score]->rates_spread) return -1;
  // A climatology has no anomalies, so its correlation of 0 is nothing to beat.
  if (baseline == AC_SOURCE_CLIMATE_MEAN && model->types[score]->basis == AC_BASIS_ANOMALIES) return -1;
  int64_t found = -1;
  for (int64_t lead = 1; lead <= card->plan.leads; lead++) {
    if (!ac_scorer_mean(model, score, lead - 1, lead, channel, &own)) continue;
    if (!ac_scorer_mean(other, theirs, lead - 1, lead, channel, &rival) || isnan(rival)) continue;
    if (isnan(own) || fabs(own - ideal) >= fabs(rival - ideal)) return lead;
    found = 0;
  }
  return found;
}

// Fields in different units have no mean, so together they have the earliest of their horizons.
static int64_t horizon_of_all(const ac_scorecard *card, int baseline, int score) {
  const ac_layout *layout = card->plan.data->layout;
  if (ac_layout_shares_units(layout)) return horizon(card, baseline, score, -1);
  int64_t earliest = -1;
  for (int channel = 0; channel < layout->predicted.count; channel++) {
    int64_t lead = horizon(card, baseline, score, channel);
    if (earliest < 0 || (lead > 0 && (earliest == 0 || lead < earliest))) earliest = lead;
  }
  return earliest;
}

static bool write_horizons(const ac_scorecard *card, const char *path) {
  const ac_scorecard_plan *plan = &card->plan;
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return false;
  fputs("score,field,baseline,lead\n", draft->stream);
  for (int score = 0; score < plan->scores->count; score++) {
    for (int channel = -1; channel < plan->data->layout->predicted.count; channel++) {
      for (int source = 0; source < AC_SOURCES; source++) {
        const ac_scored_source *baseline = &plan->sources[source];
        if (!baseline->name || !baseline->is_baseline) continue;
        int64_t lead = channel < 0 ? horizon_of_all(card, source, score) : horizon(card, source, score, channel);
        if (lead < 0) continue;
        write_score_and_field(draft->stream, card, AC_SOURCE_MODEL, score, channel);
        fprintf(draft->stream, "%s,%.0lld\n", baseline->name, (long long)lead); // which leaves 0 empty
      }
    }
  }
  return ac_draft_commit(draft);
}

typedef enum { INTERVALS, HORIZONS, DIAGNOSTICS, SCORES, FILES } scorecard_file;
static const struct {
  const char *name;
  bool (*write)(const ac_scorecard *card, const char *path);
} files[FILES] = {[INTERVALS] = {"intervals.csv", write_intervals},
                  [HORIZONS] = {"horizons.csv", write_horizons},
                  [DIAGNOSTICS] = {"diagnostics.h5", ac_diagnostics_write},
                  [SCORES] = {"scores.csv", write_scores}};

bool ac_scorecard_write(const ac_scorecard *card, const char *folder) {
  bool unwanted[FILES] = {
      [INTERVALS] = !ac_get_integer(card->plan.options, "bootstrap"), [DIAGNOSTICS] = !card->example};
  for (scorecard_file file = 0; file < FILES; file++) {
    ac_scope scope = ac_scope_enter();
    const char *path = ac_text("%s/%s", folder, files[file].name);
    if (path && unwanted[file]) remove(path);
    if (!ac_scope_finish(scope, path && (unwanted[file] || files[file].write(card, path)))) return false;
  }
  return true;
}

void ac_scorecard_remove(const char *folder) {
  for (scorecard_file file = 0; file < FILES; file++) {
    const char *path = ac_text("%s/%s", folder, files[file].name);
    if (path) remove(path);
  }
  rmdir(folder);
}
