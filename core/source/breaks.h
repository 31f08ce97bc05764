// Breaks: the places where a source's frames lie more than one step apart. Frames keep the numbers that they are stored
// with, so past a break, a frame's number is less than the steps that have gone by.
#ifndef AC_SOURCE_BREAKS_H
#define AC_SOURCE_BREAKS_H

#include "core/source/source.h"

typedef struct {
  ac_start at;  // the first frame after it
  int64_t step; // of that frame, counted from the trajectory's first
} ac_break;

// An object. They are in order.
typedef struct ac_breaks {
  int64_t count;
  ac_break items[];
} ac_breaks;

// Gives the source the step that data.step states, if it does.
bool ac_source_state_step(ac_source *source, ac_timeline stated);
// The same, and then finds the breaks, jitter and composites of a source that has dates.
bool ac_source_settle_time(ac_source *source, ac_timeline stated);
// For a reader whose trajectories share `times` that are not dates: the same.
bool ac_source_settle_undated(ac_source *source, const double *times, ac_timeline stated);
// Gives `whole` the breaks of the parts whose trajectories it has in turn.
bool ac_source_join_breaks(ac_source *whole, ac_source *const *parts, int count);
// Gives `thinned` the lengths and breaks of every `stride`-th step of `whole`.
bool ac_source_thin_steps(ac_source *thinned, const ac_source *whole, int64_t stride);

// The first of the frames that run through this one without a break, and the one after their last.
int64_t ac_unbroken_first(const ac_source *source, ac_start at);
int64_t ac_unbroken_end(const ac_source *source, ac_start at);
// The steps from its trajectory's first frame to this one.
int64_t ac_source_step_of(const ac_source *source, ac_start at);
// The inverse, or -1 for a step that falls in a break. Both go on beyond the last frame.
int64_t ac_source_frame_of_step(const ac_source *source, int64_t trajectory, int64_t step);
// The frame that lies so many steps after another, or before it; -1 if the source has none there.
int64_t ac_source_frame_after(const ac_source *source, ac_start at, int64_t steps);
// The time so many steps after a frame: the source's own as far as it is unbroken, and worked out from there on.
double ac_source_time_after(const ac_source *source, ac_start at, int64_t steps);
// As ac_timeline_advance, for a source that has composites.
double ac_composites_advance(const ac_source *source, ac_timeline timeline, double time, int64_t frames);
// A phrase for the break before a frame: "the gap from 2019-03-01T00:00:00 to 2019-03-03T00:00:00".
const char *ac_break_describe(const ac_source *source, ac_start after);

#endif
