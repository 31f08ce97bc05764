// Sources: trajectories of frames [*space, channel] from files or a simulator, in physical units, NaN for missing.
#ifndef AC_SOURCE_SOURCE_H
#define AC_SOURCE_SOURCE_H

#include "core/base/registry.h"
#include "core/grid/grid.h"
#include "core/source/calendar.h"
#include "core/store/packing.h"

typedef enum { AC_PART_TRAIN, AC_PART_VALID, AC_PART_TEST, AC_PARTS } ac_part;

// Points of a grid along each space axis, in the delivered order and counted from 0.
typedef struct {
  int64_t first[AC_MAX_SPACE], size[AC_MAX_SPACE];
} ac_grid_box;

typedef struct ac_source ac_source;

// Called with checked arguments, through the functions below.
typedef struct {
  // out: [count, *space, channel_count], where `channels` are indices into `fields`.
  bool (*read)(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
               int channel_count, float *out);
  // out: [*space, constants.count]. NULL if there are none.
  bool (*read_constants)(ac_source *source, int64_t trajectory, float *out);
  // out: [scalars.count]. NULL if there are none.
  bool (*read_scalars)(ac_source *source, int64_t trajectory, float *out);
  // The time of a frame, for sources whose trajectories have times of their own. NULL if `times` serves them all.
  double (*time_at)(const ac_source *source, int64_t trajectory, int64_t frame);
  // How a channel of one frame is stored, so that narrow integers can be kept narrow. NULL if the source cannot tell.
  const ac_packing *(*packing_at)(const ac_source *source, int64_t trajectory, int64_t frame, int channel);
  // out: [count, time_scalars.count]. NULL if there are none.
  bool (*read_time_scalars)(ac_source *source, int64_t trajectory, int64_t first, int64_t count, float *out);
  // From now on, frames and constants are read from this box alone. NULL if the source can only read them whole.
  void (*crop)(ac_source *source, const ac_grid_box *box);
  // As ac_source_read_weights, for a source that changes the grid of another. Otherwise NULL.
  bool (*read_weights)(ac_source *source, int64_t trajectory, int64_t frame, const char *name, float *out);
} ac_source_methods;

// An object. A reader's own structure starts with this one, and holds whatever its members point to.
struct ac_source {
  const ac_source_methods *methods;
  const char *name;      // for messages: the path as given, or the simulator
  const char *format;    // the reader's name, or "simulator"
  const ac_value *files; // a list of the paths that are read, in order; empty for a simulator
  int64_t trajectories;
  const int64_t *lengths; // frames in each trajectory
  const ac_grid *grid;
  ac_fields fields;    // vary in time
  ac_fields constants; // vary in space alone
  ac_fields scalars;   // one number per trajectory
  ac_timeline timeline;
  const double *times; // of the first trajectory's frames; NULL if there is no calendar. See ac_source_time_at
  // Where the data come in folders named train, valid and test: how many trajectories each has, in that order.
  // All zero otherwise.
  int64_t part_sizes[AC_PARTS];
  // Set by a caller that reads forwards from this many places, so that caches need hold no more. 0 for random access.
  int64_t cursors;
  // One number per frame. Those that `data` may ask for are also among `fields`, spread over the grid.
  ac_fields time_scalars;
  const char *area_name;        // the constant field that the file names as the cells' areas, or NULL
  const char *absent_area_name; // what it names so, where it has no such field; or NULL
  // Where each frame stands for a period: the start and end of that at `times[0]`. Otherwise both 0.
  double first_period[2];
  // NULL, or a list of lists of names of fields or constants: `rank` of them for a vector and `rank` squared for a
  // tensor, in the order of the space axes, last index fastest.
  const ac_value *vectors;
  ac_source *simulated;        // the simulator's source that this one is, or is a view of; otherwise NULL
  const char *statistics_path; // the data set's stats.yaml or stats.yml, or NULL
  // NULL, or a table from the name of a stored variable to the list of its channels' names.
  const ac_value *groups;
  // NULL, or the symmetries of space that its physics lacks: a table with a `reason`, and lists `flip`, `roll` and
  // `rotate` of the names of the axes that do not suit those.
  const ac_value *asymmetry;
  // Of a source that a config's keys have cut; otherwise NULL. Both have its trajectories and channels.
  const ac_source *stored; // what the reader gave, whose steps are `stored_stride` times as short
  int64_t stored_stride;
  ac_source *fine;                  // its frames as they were before blocks were averaged, if any were
  const struct ac_request *request; // what the reader was asked for
  // See breaks.h. A reader sets only `breaks`, and only for times that are not dates.
  const struct ac_breaks *breaks; // NULL if each frame is one step after the last
  double jitter;                  // the most by which such a step differs from the typical one
  double composite;               // the length of periods that begin afresh each year, or as dekads each month; or 0
  bool has_dekads;
};

// Makes a source that has the `crop` method deliver only a box of the grid that it was opened with. `grid` is that of
// the box, and the caller keeps it alive.
void ac_source_crop(ac_source *source, const ac_grid_box *box, const ac_grid *grid);

// Grid points in a frame.
int64_t ac_source_points(const ac_source *source);
// These check their ranges, and refuse infinite values. Shapes are those of ac_source_methods.
bool ac_source_read(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                    int channel_count, float *out);
bool ac_source_read_constants(ac_source *source, int64_t trajectory, float *out);
bool ac_source_read_scalars(ac_source *source, int64_t trajectory, float *out);
bool ac_source_read_time_scalars(ac_source *source, int64_t trajectory, int64_t first, int64_t count, float *out);
// out: [*space], a field or a constant field of that name, with 0 for missing. A block of points weighs in proportion
// to their sum, where as a field it would be the mean of the valid ones.
bool ac_source_read_weights(ac_source *source, int64_t trajectory, int64_t frame, const char *name, float *out);

// Of `count` parts that lie end to end, starting at `firsts`, the one that holds a position. Parts may be empty.
int64_t ac_part_holding(const int64_t *firsts, int64_t count, int64_t position);

// A position in a source, counted from 0. As the start of a forecast, it is the last input frame.
typedef struct {
  int64_t trajectory, frame;
} ac_start;

// The time of a frame, which may lie past the end of the data. Without a calendar: frame times step, or the frame's
// index if the step is unknown. With one, but no known step, a frame outside the data has the time NaN.
double ac_source_time_at(const ac_source *source, ac_start position);
static inline bool ac_source_has_periods(const ac_source *source) {
  return source->first_period[1] > source->first_period[0];
}
// The start and end of the period that a frame at `time` stands for. Periods of whole months follow the calendar.
void ac_source_period_at(const ac_source *source, double time, double period[2]);
// As ac_timeline_advance, but where the source stamps each period at its middle, the result is such a middle too.
double ac_source_advance(const ac_source *source, ac_timeline timeline, double time, int64_t frames);

#endif
