// The grid of a host program's arrays, and how its points relate to the model's.
#ifndef AC_EMBED_HOST_GRID_H
#define AC_EMBED_HOST_GRID_H

#include "core/model/model.h"

// An object, which never changes.
typedef struct {
  const ac_grid *grid;   // as the host has it; what it has not stated is left out
  ac_shape shape;        // in the model's order of axes
  const int64_t *points; // for each point in the model's order, the host's; NULL if the orders are the same
  bool elsewhere;        // they are not the points that the model was trained on
} ac_host_grid;

// Each gives a new one, or refuses a grid that the model does not suit. `sizes` has one for each axis.
const ac_host_grid *ac_host_grid_of_sizes(const int64_t *sizes, const ac_expectation *expected);
const ac_host_grid *ac_host_grid_with_coordinates(const ac_host_grid *host, int axis, const double *values,
                                                  size_t count, const ac_expectation *expected);
const ac_host_grid *ac_host_grid_with_places(const ac_host_grid *host, const double *latitudes,
                                             const double *longitudes, size_t count, const ac_expectation *expected);

// From the host's [frames, *grid, channels] to a tensor [*leading, *grid, channels] in the model's order, and back.
ac_tensor *ac_host_grid_take(const ac_host_grid *host, const float *values, ac_shape leading, int64_t channels);
void ac_host_grid_give(const ac_host_grid *host, const float *values, int64_t frames, int64_t channels, float *out);

#endif
