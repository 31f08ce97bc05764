// What the files of the screen share.
#ifndef AC_DATA_SCREEN_PARTS_H
#define AC_DATA_SCREEN_PARTS_H

#include "core/data/screen.h"

typedef struct ac_screened_source {
  ac_source *source;
  const int *channels; // the source's, for each varying slot; or -1
} ac_screened_source;

// What a frame is read for.
enum { AC_FOR_INPUT = 1, AC_FOR_TRUTH = 2, AC_FOR_FORCING = 4 };

typedef struct {
  double fingerprint;
  double empty_input, empty_forcing; // 1 more than a slot of that kind that is missing everywhere; or 0
} ac_frame_note;

// Some frames of one of the screen's sources. It belongs to the scope.
typedef struct {
  int source;
  int64_t *before; // the source's frames, before each trajectory
  uint8_t *uses;   // [frame of the source]
  // Once it is read.
  int64_t count, *items; // the frames that have a use, in their order
  ac_frame_note *notes;  // [count]
  double *filled;        // [varying slot]: the frames of truth, or of forcings, in which it has a value
} ac_frame_set;

// screen_reading.c. The data's own source is number 0. `channels` are for `count` slots from `first_slot`.
int ac_screen_add_source(ac_screen *screen, ac_source *source, const int *channels, int first_slot, int count);
bool ac_frame_set_begin(ac_frame_set *set, const ac_screen *screen, int source);
static inline void ac_frame_set_mark(ac_frame_set *set, ac_start at, int use) {
  set->uses[set->before[at.trajectory] + at.frame] |= (uint8_t)use;
}
bool ac_frame_set_read(ac_frame_set *set, ac_screen *screen);
ac_start ac_frame_set_position(const ac_frame_set *set, const ac_screen *screen, int64_t index);
// Of a frame that was marked.
const ac_frame_note *ac_frame_set_note(const ac_frame_set *set, ac_start at);
// Tells the data of the empty frames in a set of their own that has been read.
bool ac_frame_set_note_gaps(const ac_frame_set *set, const ac_screen *screen);
// Reads the constants and scalars of the trajectories that are `wanted`. Gives [trajectory, constants + scalars],
// with 1 for each of the source's that has a value there.
const double *ac_screen_read_fixed(ac_screen *screen, const bool *wanted);
// The source whose values are judged: blocks that are averaged would hide a wild one.
static inline ac_source *ac_source_finest(ac_source *source) { return source->fine ? source->fine : source; }

typedef struct {
  const char *name; // NULL if the slot is not in use
  ac_role role;     // AC_ROLES for the weights and the mask
  int channel;      // among the data's fields, constants or scalars; -1 if they lack it
} ac_slot;

// screen.c
ac_slot ac_screen_slot(const ac_screen *screen, int slot);
// The slot of the `index`-th field of a role.
int ac_screen_slot_of(const ac_screen *screen, ac_role role, int index);

// wild_values.c and flattening.c. `extremes` are those of all ranks.
bool ac_screen_check_wild(const ac_screen *screen, const ac_extremes *extremes);
bool ac_screen_check_flattened(const ac_screen *screen, const ac_extremes *extremes);

#endif
