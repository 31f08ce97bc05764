// Which fields are the components of vectors and tensors, and what becomes of them when the grid is mirrored or turned.
#ifndef AC_SOURCE_COMPONENTS_H
#define AC_SOURCE_COMPONENTS_H

#include "core/source/source.h"

// Axis i of the result is axis from[i] of the original, perhaps reversed, and then shifted.
typedef struct {
  int from[AC_MAX_SPACE];
  bool reversed[AC_MAX_SPACE];
  int64_t shift[AC_MAX_SPACE];
} ac_symmetry;

#define AC_NO_SYMMETRY ((ac_symmetry){.from = {0, 1, 2}})

// Whether it turns a left hand into a right one.
bool ac_symmetry_mirrors(ac_symmetry symmetry);

// Whether its names show that a mirror changes its sign: a vorticity, a stream function and the like. If it is the
// component of a vector, that is on top of what the mirror does to any vector.
bool ac_field_is_pseudo(const ac_field *field);

const ac_value *ac_components_check_vectors(const ac_value *value, const char *path);

// clang-format off
#define AC_COMPONENT_OPTIONS                                                                                           \
  {.name = "vectors", .type = AC_OPTION_CUSTOM, .help = "vectors that the data do not declare",                        \
   .takes = "a list of fields by axis, as in { { x = \"u\", y = \"v\" } }", .check = ac_components_check_vectors},     \
  {.name = "pseudoscalars", .type = AC_OPTION_STRING,                                                                  \
   .help = "further fields that change sign in a mirror, as vorticity does", .list = true},                            \
  {.name = "infer", .type = AC_OPTION_BOOLEAN, .fallback = "true",                                                     \
   .help = "know pseudoscalars by their names, and keep to a simulator's symmetries"}
// clang-format on

typedef struct ac_components ac_components;

// An object, for the channels `fields` of one tensor, from the source's vectors and the checked `options`, which `path`
// names. Refuses a component whose partners along the `turning` axes (a bit for each) are not among those channels.
ac_components *ac_components_new(const ac_source *source, ac_fields fields, const ac_value *options, unsigned turning,
                                 const char *path);

typedef struct {
  int index;
  float sign;
} ac_channel_origin;

// Where a channel's values come from. Channels beyond `fields` are scalars.
ac_channel_origin ac_components_origin(const ac_components *components, ac_symmetry symmetry, int channel);

#endif
