// Views: sources that deliver another's frames in a changed form. Each takes over the source that it is given.
#ifndef AC_SOURCE_VIEW_H
#define AC_SOURCE_VIEW_H

#include "core/grid/selection.h"
#include "core/source/source.h"

// The frames at every `stride`-th step from each trajectory's first.
ac_source *ac_source_thin(ac_source *whole, int64_t stride);
// The selected points, on `grid`; if that is NULL, on the grid that ac_grid_select gives. `whole` itself if it is all.
ac_source *ac_source_select(ac_source *whole, const ac_selection *selection, const ac_grid *grid);
// Means over blocks of `block[axis]` points, which must divide the axes. A mean leaves out missing values.
ac_source *ac_source_coarsen(ac_source *whole, const int64_t *block);

typedef struct {
  const bool *inside; // an object, [*grid]; or NULL to ask the field
  const char *field;  // of the source's constants or fields
  double low, high;   // its values that are kept
  const bool *spared; // an object, [fields]: those that are left as they are
} ac_mask;
// Makes the fields missing outside a mask.
ac_source *ac_source_mask(ac_source *whole, ac_mask mask);

// For writing a view. Its own structure starts with this one.
typedef struct ac_view {
  ac_source source;
  ac_source *whole;
  int64_t time_stride;
  bool changes_values;
  // Optional: from a frame or the constants of the whole, [*its grid, channels], to those of the view.
  void (*resample)(const struct ac_view *view, const float *whole, int64_t channels, float *out);
  // Optional: changes a frame of these channels in place.
  bool (*edit)(const struct ac_view *view, ac_start position, const int *channels, int channel_count, float *frame);
} ac_view;

// A view that changes nothing yet.
void *ac_view_new(size_t bytes, ac_source *whole, const ac_grid *grid);

#endif
