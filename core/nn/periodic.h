// Which axes a network wraps round. A set of axes has a bit for each, the first axis lowest.
#ifndef AC_NN_PERIODIC_H
#define AC_NN_PERIODIC_H

#include "core/grid/grid.h"

const ac_value *ac_periodic_check(const ac_value *value, const char *path);

// clang-format off
#define AC_PERIODIC_OPTION(purpose)                                                                                    \
  {.name = "periodic", .type = AC_OPTION_CUSTOM, .fallback = "\"auto\"", .help = (purpose),                            \
   .takes = "\"auto\", true, false, \"all\", or names of axes", .check = ac_periodic_check}
// clang-format on

// The axes that a checked option means on a grid of `rank` axes: for "auto" those that the grid has as periodic, for
// `true` all but a latitude, and for "all" even that. `grid` may be NULL. `path` names the option.
bool ac_periodic_axes(const ac_value *option, const ac_grid *grid, int rank, const char *path, unsigned *axes);
// The plainest option that means those axes.
const ac_value *ac_periodic_option(unsigned axes, const ac_grid *grid);

#endif
