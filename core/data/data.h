// A source as a config's `data` table sees it: fields in their roles, parts, area weights, and samples.
// Everything that comes out is float32 in physical units, and on the CPU unless a device is given.
#ifndef AC_DATA_DATA_H
#define AC_DATA_DATA_H

#include "core/batch/batch.h"
#include "core/data/layout.h"
#include "core/data/open.h"
#include "core/data/split.h"

// An object.
typedef struct {
  ac_source *source;
  const ac_layout *layout;
  const ac_split *split;
  ac_timeline timeline;       // the source's, with the layout's step if it knows none
  const ac_grid *grid;        // the source's, with its points in the layout's order
  bool other_grid;            // as in ac_expectation
  bool on_layout_grid;        // it has just the points that the layout has
  ac_tensor *weights;         // float64 [*grid]; NULL if all points weigh the same
  const char *weights_reason; // why data.weights = "auto" became what `options` has; NULL if it was not "auto"
  // Each role's positions among the source's fields, constants or scalars. Those of a given layout's diagnostics and
  // forcings may be -1: the source lacks them.
  const int *channels[AC_ROLES];
  const ac_grid
      *bounded; // the grid whose boundary samples carry: the source's or the layout's; NULL if neither states one
  const ac_value *options;   // with data.weights settled
  const ac_value *measured;  // its statistics, once someone has kept them here
  ac_source *forcing_source; // optional
  const int *forcing_channels;
  struct ac_frame_cache *cache;
  const ac_value *trained_on;           // is set with `measured`; see provenance.h
  const ac_sites *sites;                // if the layout has solar
  struct ac_empty_frames *empty_frames; // those that have been found so far; see gaps.h
} ac_data;

// What a trained model asks of the data that it is run on.
typedef struct {
  const ac_layout *layout;
  ac_tensor *weights;  // that it was trained with, [*its grid]; or NULL
  bool any_resolution; // it works on its domain at other resolutions too
  bool other_grid;     // the user lets it run on any domain, level or spacing
  bool trains_again;   // it is to be fine-tuned: the data get a layout of their own, with the points in its order
  bool has_normals;    // it takes anomalies from a climatology of its own points
  bool has_cycles;     // which goes by the date
} ac_expectation;

// `options` is a checked `data` table. A model's `expected` layout, which may be NULL, decides the roles and frames.
// Its fields are then matched by name and its points by place. Other units, levels, grids and time steps are refused.
ac_data *ac_data_open(const ac_value *options, const ac_expectation *expected);
// Opens these fields of other files, cut as the data are and with the points in the same order. It adds to `options`, a
// `data` table that names the files. `undated` is as in ac_request.
ac_source *ac_data_open_beside(const ac_data *data, ac_value *options, ac_fields fields, bool undated);
// The same data, but with forcings from these paths (a list), matched by date, wherever they have them.
ac_data *ac_data_with_forcings(const ac_data *data, const ac_value *paths);

// The state and diagnostics: [count, *grid, predicted]. A diagnostic that the source lacks is NaN.
// `cached` suits reads that will recur: frames are kept, up to data.cache_megabytes.
ac_tensor *ac_data_frames(ac_data *data, ac_start first, int64_t count, bool cached);
// [count, *grid, forcing channels], clocks included, for successive steps. Those may pass a gap or the data's end.
ac_tensor *ac_data_forcings(ac_data *data, ac_start first, int64_t count, bool cached);
// Those of the one step that lies `lead` after a start.
ac_tensor *ac_data_forcings_at_lead(ac_data *data, ac_start start, int64_t lead);

// Where the forcings of a step are: a frame of the forcing source, or else one of the data. -1 stands for none.
typedef struct {
  int64_t dated, own;
} ac_forcing_frame;
ac_forcing_frame ac_data_find_forcings(const ac_data *data, ac_start start, int64_t lead);
// Refuses, naming the frame, unless there are forcings for all of these.
bool ac_data_check_forcings(const ac_data *data, ac_start first, int64_t count);
// [*grid, constants] and [scalars]. Ask only if the layout has some.
ac_tensor *ac_data_constants(ac_data *data, int64_t trajectory);
ac_tensor *ac_data_scalars(ac_data *data, int64_t trajectory);
double ac_data_time(const ac_data *data, ac_start position);

// The sample whose last input frame is `start`, with `leads` frames of truth and forcings.
ac_sample *ac_data_sample(ac_data *data, ac_start start, int64_t leads, bool cached);
// The same, but with zeros for the state and diagnostics, which are not read.
ac_sample *ac_data_blank_sample(ac_data *data, ac_start start, int64_t leads);
// Those samples of `count` starts, cached, as one batch on the device. Fields that are stored as narrow integers travel
// as such and are decoded there, to the same bits.
ac_batch *ac_data_batch(ac_data *data, const ac_start *starts, int count, int64_t leads, ac_device *device);
// Starts to read those samples' files on another thread, for a call that is soon to come.
void ac_data_prefetch(ac_data *data, const ac_start *starts, int64_t count, int64_t leads);

#endif
