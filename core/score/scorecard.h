// The scores of several sources of forecasts from the same starts, on one region, and the files that are made of them:
// scores.csv, intervals.csv, horizons.csv and diagnostics.h5.
#ifndef AC_SCORE_SCORECARD_H
#define AC_SCORE_SCORECARD_H

#include "core/ensemble/ensemble.h"
#include "core/score/score.h"

// Two sources share a name where some of its scores take one forecast, and the rest another.
typedef enum {
  AC_SOURCE_MODEL,
  AC_SOURCE_INFLATED, // this and the next are "calibrated"
  AC_SOURCE_WIDENED,
  AC_SOURCE_PERSISTENCE,
  AC_SOURCE_CLIMATE_MEAN, // this and the next are "climatology"
  AC_SOURCE_CLIMATE_MEMBERS,
  AC_SOURCE_CYCLE,
  AC_SOURCE_AUTOENCODER,
  AC_SOURCES,
} ac_forecast_source;

enum { AC_SCORECARD_SUMS = AC_SOURCES + 3 };

typedef struct {
  const char *name; // as in scores.csv; NULL for one that is absent
  int64_t members;
  bool is_baseline;            // which the model should beat
  const double *margin_levels; // as in ac_scoring
  int margin_count;
  const ac_value *scores; // a list
  int hidden;             // so many of the last serve the findings or the diagnostics, and get no rows
} ac_scored_source;

// All that it points to must outlive the scorecard.
typedef struct {
  const ac_value *options; // a checked `evaluate` table
  const ac_value *scores;
  ac_data *data;
  const ac_starts *starts;
  int64_t leads, seed;
  ac_scored_source sources[AC_SOURCES];
  const bool *first_start_has; // [leads]; NULL if it has them all
  const char *climatology;     // a phrase for what it is
  int64_t groups;              // of the bootstrap; 0 if there is none
  const int64_t *group_of;     // [starts]
  bool from_file;              // the forecast is a file's, whose maker may have seen the truth
} ac_scorecard_plan;

// An object.
typedef struct {
  ac_scorecard_plan plan;
  ac_scorer *scorers[AC_SOURCES];
  struct ac_specimen *example; // this and the next are optional
  struct ac_error_maps *maps;
  // All that it remembers, for an ac_sink.
  ac_sums sums[AC_SCORECARD_SUMS];
  int sum_count;
} ac_scorecard;

// The scores that a checked `evaluate` table names, or else the usual ones. Refuses those that need more members.
const ac_value *ac_scorecard_scores(const ac_value *options, int64_t members);
ac_scoring ac_scorecard_scoring(const ac_scorecard_plan *plan, ac_forecast_source source);
// Refuses a plan that cannot be carried out, and warns of windows that it does not reach. Allocates little.
bool ac_scorecard_check(const ac_scorecard_plan *plan);
ac_scorecard *ac_scorecard_new(const ac_scorecard_plan *plan);
// One lead of a piece's starts. It fills in the frame's samples and groups.
bool ac_scorecard_add(ac_scorecard *card, ac_forecast_source source, ac_piece piece, int64_t lead,
                      ac_scored_frame frame);
// Brings the sums up to date.
bool ac_scorecard_flush(ac_scorecard *card);

// score_tables.c. Call it once, last. Writes the files into a folder, scores.csv last; earlier ones that are not wanted
// now are removed.
bool ac_scorecard_write(const ac_scorecard *card, const char *folder);
// Removes those files, and then the folder if it is empty.
void ac_scorecard_remove(const char *folder);

// One row of scores.csv or intervals.csv. Leads count from 1, and channel -1 is the mean over all.
typedef struct {
  int source, score, channel;
  int64_t first, last;
} ac_score_row;

// bootstrap.c. Starts count as independent if they are further apart than the leads, or of different trajectories
// that share no dates. -1 on failure.
int64_t ac_independent_cases(const ac_scorecard_plan *plan);
// Sorts the starts into groups that are about independent, or logs why it cannot. `group_of` is the scope's.
bool ac_bootstrap_group(ac_scorecard_plan *plan);
// An object with the draws of a card that has groups.
typedef struct ac_bootstrap ac_bootstrap;
ac_bootstrap *ac_bootstrap_new(const ac_scorecard *card);

typedef struct {
  double low, high; // NaN if there is none
} ac_interval;
// The percentile intervals of a row, whatever its channel: for the mean over all, and then for each. It fails only
// with AC_STOPPED.
bool ac_bootstrap_intervals(ac_bootstrap *bootstrap, ac_score_row row, ac_interval *intervals);

// doubts.c: findings. They read scores that the first call adds to a source, as hidden ones.
bool ac_doubts_prepare(ac_scored_source *source);
// `place` leads each line.
void ac_doubt_skill(const ac_scorecard *card, const char *place);
void ac_doubt_spread(const ac_scorecard *card, const char *place);

// calibrated_scores.c: shares the scores out between the two sources called "calibrated". Interval scores go to the one
// that takes the raw members with the margins, and the others to the inflated members. What they point to is the
// scope's.
bool ac_calibrated_sources(const ac_value *calibration, ac_scorecard_plan *plan);
// Adds calibrated_levels and calibrated_coverage [level, lead, channel], if a source has margins.
ac_value *ac_calibrated_coverage_put(ac_value *tensors, const ac_scorecard *card);

// diagnostics_file.c
bool ac_diagnostics_write(const ac_scorecard *card, const char *path);

#endif
