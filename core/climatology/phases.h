// Where frames lie in the year and in the day, and which of those cycles a series of frames can tell of.
#ifndef AC_CLIMATOLOGY_PHASES_H
#define AC_CLIMATOLOGY_PHASES_H

#include "core/data/data.h"
#include "core/data/screen.h"

enum { AC_SECONDS_PER_DAY = 86400, AC_MOST_BINS = 24 };

typedef struct {
  ac_start at;
  double time;
} ac_dated_frame;

// The frames that a climatology is made from. An object.
typedef struct {
  ac_source *source;
  const ac_frame_range *ranges; // for each trajectory
  const int *channels;          // the source's, for each field; -1 for one that it lacks
  int fields;
  int64_t count;
  ac_timeline timeline;
  ac_dated_frame *dated; // [count]; NULL without a calendar
} ac_series;

// It holds the source; `ranges` and `channels` must be objects.
ac_series *ac_series_new(const ac_series *draft);
// The predicted fields of the training part.
ac_series *ac_series_of_training(const ac_data *data);
// The frames are counted end to end.
ac_start ac_series_frame(const ac_series *series, int64_t index);
static inline int64_t ac_series_values(const ac_series *series) {
  return ac_source_points(series->source) * series->fields;
}
// float32 [*grid, fields], on the host.
ac_tensor *ac_series_read(const ac_series *series, ac_start at);

// Has `count` of its frames screened: those `chosen`, or with NULL, the first.
bool ac_series_screen(const ac_series *series, ac_screen *screen, const int64_t *chosen, int64_t count);

// The year is cut into calendar months or into 24 equal parts, and the day into hours. A cycle that is left out has
// one bin.
typedef struct {
  ac_timeline timeline;
  int year_bins, day_bins;
} ac_phases;

// Each cycle that frames of this timeline move through.
ac_phases ac_phases_resolved(ac_timeline timeline);
// Those of them that the series covers at least twice, wherever the data's frames lie.
ac_phases ac_phases_covered(const ac_series *series, const ac_data *data);

int ac_year_bin(ac_phases phases, double time);
int ac_day_bin(ac_phases phases, double time);
static inline int ac_phase_bins(ac_phases phases) { return phases.year_bins * phases.day_bins; }
static inline int ac_phase_bin(ac_phases phases, double time) {
  return ac_year_bin(phases, time) * phases.day_bins + ac_day_bin(phases, time);
}
// Which year it is; or which day, if the year is left out.
int64_t ac_cycle_number(ac_phases phases, double time);

#endif
