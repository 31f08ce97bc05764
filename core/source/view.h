// Views of a source: every n-th frame, a box of the grid, and means over blocks of it.
#ifndef AC_SOURCE_VIEW_H
#define AC_SOURCE_VIEW_H

#include "core/source/source.h"

const ac_value *ac_view_check_crop(const ac_value *value, const char *path);

// The keys of a `data` table that describe a view.
// clang-format off
#define AC_VIEW_OPTIONS                                                                                                \
  {.name = "time_stride", .type = AC_OPTION_INTEGER, .fallback = "1",                                                  \
   .help = "keep every n-th frame; splits and starts count the kept ones", AC_RANGE(1, 1e9)},                          \
  {.name = "crop", .type = AC_OPTION_CUSTOM, .help = "the first and last point to keep",                               \
   .takes = "ranges by axis, as in { x = { 1, 64 } }, or one for each axis", .check = ac_view_check_crop},             \
  {.name = "coarsen", .type = AC_OPTION_INTEGER,                                                                       \
   .help = "average blocks of this many points: one number, or one for each axis", .list = true, AC_RANGE(1, 1e6)}
// clang-format on

// `source` itself if the checked `data` table asks for no view. Otherwise the view takes it over, and may crop it.
ac_source *ac_source_view(ac_source *source, const ac_value *data);
// The index of the axis of that name, or -1 with a refusal that `path` leads.
int ac_source_axis_named(const ac_source *source, const char *name, const char *path);

#endif
