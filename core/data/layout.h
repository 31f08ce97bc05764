// What a model reads and predicts, by name. It is stored with the model, and matched against new data.
#ifndef AC_DATA_LAYOUT_H
#define AC_DATA_LAYOUT_H

#include "core/data/sunlight.h"
#include "core/source/source.h"
#include "core/tensor/tensor.h"

typedef enum {
  AC_STATE,       // read and predicted
  AC_DIAGNOSTICS, // predicted, never fed back; they follow the state in a model's output
  AC_FORCINGS,    // given at every step by the data
  AC_CLOCKS,      // forcings that follow from the date: time_of_day, time_of_year and solar, after the others
  AC_CONSTANTS,
  AC_SCALARS,
  AC_ROLES,
} ac_role;

// An object.
typedef struct {
  const ac_value *description; // all of the below as plain data, but for where the points are
  ac_fields roles[AC_ROLES];
  ac_fields predicted; // the state, then the diagnostics
  int64_t inputs, outputs;
  ac_timeline timeline;
  const ac_grid *grid;    // the one that it was trained on; models of format 1 know only its sizes and boundary
  bool north_first;       // latitude descends in the frames that it takes and gives
  int64_t time_stride;    // the data.time_stride that it was trained with; 0 if that is not known
  const ac_value *mask;   // likewise data.mask, or NULL
  const ac_value *offset; // and data.offset
} ac_layout;

// Copies a draft, and holds its grid.
ac_layout *ac_layout_new(const ac_layout *draft);
// Without a `grid`, it gets one with the description's sizes and boundary.
ac_layout *ac_layout_from_description(const ac_value *description, const ac_grid *grid);
// The codes of the ends of each axis, as a model is given them: int64 [space axis, 2].
ac_tensor *ac_boundary_codes(const ac_grid *grid, ac_device *device);
// The role's key in a description: "fields", "diagnostics" and so on.
const char *ac_role_name(ac_role role);

// Whether a mean of scores over the predicted fields means anything: there is one field, or all state the same units.
bool ac_layout_shares_units(const ac_layout *layout);

bool ac_is_clock(const char *name);
// One for solar, and otherwise two: a sine and a cosine.
int ac_clock_channels(const char *name);
bool ac_layout_has_solar(const ac_layout *layout);
int64_t ac_layout_forcing_channels(const ac_layout *layout);

typedef struct {
  ac_calendar calendar;
  ac_shape grid;
  const ac_sites *sites; // the grid's points, if the layout has solar
  ac_device *device;
} ac_clock_setting;

// The clock channels at `count` times, which are UTC everywhere on the grid: [count, *grid, channel].
ac_tensor *ac_layout_clocks(const ac_layout *layout, ac_clock_setting setting, const double *times, int64_t count);

#endif
