// The scores of several sources of forecasts from the same starts, and the files that are made of them: scores.csv,
// intervals.csv, horizons.csv and diagnostics.h5. The evaluate stage and `autocast score` share this.
#ifndef AC_SCORE_SCORECARD_H
#define AC_SCORE_SCORECARD_H

#include "core/ensemble/ensemble.h"
#include "core/score/score.h"

enum { AC_MAX_SOURCES = 8, AC_SPECIMEN_SUMS = 2 };

typedef struct {
  const char *name; // as in scores.csv; NULL for one that is absent
  int64_t members;
  bool is_baseline;            // which the first source should beat
  const double *margin_levels; // as in ac_scoring
  int margin_count;
  // In place of the plan's, unless NULL. They end with the coverage at each margin level, which gets no rows.
  const ac_value *scores;
} ac_scored_source;

// All that it points to must outlive the scorecard.
typedef struct {
  const ac_value *options; // a checked `evaluate` table
  const ac_value *scores;
  const ac_data *data;
  const ac_starts *starts;
  int64_t leads, seed;
  ac_scored_source sources[AC_MAX_SOURCES]; // the first is the model
  const bool *first_start_has;              // [leads]; NULL if it has them all
} ac_scorecard_plan;

// An object.
typedef struct {
  ac_scorecard_plan plan;
  ac_scorer *scorers[AC_MAX_SOURCES];
  int64_t groups;              // of the bootstrap; 0 if there is none
  const int64_t *group_of;     // [starts]
  struct ac_specimen *example; // optional
  // All that it remembers, for an ac_sink.
  ac_sums sums[AC_MAX_SOURCES + AC_SPECIMEN_SUMS];
  int sum_count;
} ac_scorecard;

// The scores that a checked `evaluate` table names, or else the usual ones. Refuses those that need more members.
const ac_value *ac_scorecard_scores(const ac_value *options, int64_t members);
// Refuses a plan that cannot be carried out, and warns of windows that it does not reach. Allocates little.
bool ac_scorecard_check(const ac_scorecard_plan *plan);
ac_scorecard *ac_scorecard_new(const ac_scorecard_plan *plan);
// One lead of a piece's starts. It fills in the frame's samples and groups.
bool ac_scorecard_add(ac_scorecard *card, int source, ac_piece piece, int64_t lead, ac_scored_frame frame);
// Brings the sums up to date.
bool ac_scorecard_flush(ac_scorecard *card);
// Call it once, last. Writes the scores to `path`, and the other files beside it; earlier ones that are not wanted now
// are removed.
bool ac_scorecard_write(const ac_scorecard *card, const char *path);

// One row of scores.csv or intervals.csv. Leads count from 1, and channel -1 is the mean over all.
typedef struct {
  int source, score, channel;
  int64_t first, last;
} ac_score_row;

// bootstrap.c: sorts the starts into groups that are about independent, or logs why it cannot.
bool ac_bootstrap_group(ac_scorecard *card);
// How often each group counts in each draw: [resamples, groups].
double *ac_bootstrap_draw(const ac_scorecard *card, int64_t resamples);
// The percentile interval of a row. `values` is room for `resamples`. False, with no error, if it has none.
bool ac_bootstrap_interval(const ac_scorecard *card, ac_score_row row, const double *draws, int64_t resamples,
                           double level, double *values, double bounds[2]);

// calibrated_scores.c: shares the scores out between two sources called "calibrated". Interval scores go to `widened`,
// which takes the raw members with the margins, and the others to `inflated`. What they point to is the scope's.
bool ac_calibrated_sources(const ac_value *calibration, const ac_value *scores, ac_scored_source *inflated,
                           ac_scored_source *widened);
// Adds calibrated_levels and calibrated_coverage [level, lead, channel], if a source has margins.
ac_value *ac_calibrated_coverage_put(ac_value *tensors, const ac_scorecard *card);

// diagnostics_file.c: what is kept at a few leads only: the first start's forecast, thinned out, and some starts'
// spectra. An object. It writes AC_SPECIMEN_SUMS entries of `sums`.
struct ac_specimen *ac_specimen_new(const ac_scorecard_plan *plan, ac_sums *sums);
// Takes a frame that has `samples`. Only the spectra wait for its device.
bool ac_specimen_add(struct ac_specimen *example, int64_t lead, ac_scored_frame frame);
bool ac_specimen_flush(struct ac_specimen *example);
bool ac_diagnostics_write(const ac_scorecard *card, const char *path);

#endif
