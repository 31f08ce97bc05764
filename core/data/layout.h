// What a model reads and predicts, by name. It is stored with the model, and matched against new data.
#ifndef AC_DATA_LAYOUT_H
#define AC_DATA_LAYOUT_H

#include "core/source/source.h"
#include "core/tensor/tensor.h"

typedef enum {
  AC_STATE,       // read and predicted
  AC_DIAGNOSTICS, // predicted, never fed back; they follow the state in a model's output
  AC_FORCINGS,    // given at every step by the data
  AC_CLOCKS,      // time_of_day and time_of_year: a sine and a cosine each, after the other forcings
  AC_CONSTANTS,
  AC_SCALARS,
  AC_ROLES,
} ac_role;

// An object.
typedef struct {
  const ac_value *description; // all of the below, as plain data
  ac_fields roles[AC_ROLES];
  ac_fields predicted; // the state, then the diagnostics
  int64_t inputs, outputs;
  ac_timeline timeline;
  ac_shape grid;           // the one that it was trained on
  const int64_t *boundary; // [space axis, 2] codes of that data; NULL if the model takes none
  bool north_first;        // latitude descends in the frames that it takes and gives
} ac_layout;

// Copies a draft's roles, frames, timeline, grid, boundary and order of latitude.
ac_layout *ac_layout_new(const ac_layout *draft);
ac_layout *ac_layout_from_description(const ac_value *description);
// The role's key in a description: "fields", "diagnostics" and so on.
const char *ac_role_name(ac_role role);

bool ac_is_clock(const char *name);
static inline int64_t ac_layout_forcing_channels(const ac_layout *layout) {
  return layout->roles[AC_FORCINGS].count + 2 * (int64_t)layout->roles[AC_CLOCKS].count;
}
// The clock channels at `count` times, which are UTC everywhere on the grid: [count, *grid, channel].
ac_tensor *ac_layout_clocks(const ac_layout *layout, ac_calendar calendar, const double *times, int64_t count,
                            ac_shape grid, ac_device *device);

#endif
