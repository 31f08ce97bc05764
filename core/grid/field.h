// What a field or a coordinate is: its names, its units and the level that it lies on.
#ifndef AC_GRID_FIELD_H
#define AC_GRID_FIELD_H

#include "core/base/options.h"

typedef struct {
  const char *name, *units, *long_name, *standard_name; // empty, never NULL, if not known
  const char *cell_methods;                             // CF's, with its time axis called "time"; or NULL
  // The coordinates that are fixed for it: a list of tables of ac_level_options; or NULL. Those marked `other` are not
  // known to be vertical.
  const ac_value *levels;
  bool is_coordinate; // its file lists it among the coordinates, so a new model does not take it as an input
} ac_field;

typedef struct {
  ac_field *items;
  int count;
} ac_fields;

#define AC_FIELD_NAMES(fields) AC_NAMES((fields).items, (fields).count)

extern const ac_option ac_field_options[], ac_level_options[];

// Replaces a field's strings (NULL for empty) with copies that `owner` holds, and has it hold the levels.
bool ac_field_hold(void *owner, ac_field *field);
// A field as a table of ac_field_options, and back. The table must be checked, and outlive the field.
ac_value *ac_field_describe(const ac_field *field);
ac_field ac_field_from_description(const ac_value *description);

// False only if both fields state their levels, and those differ: two of one name do, or no vertical one is shared.
bool ac_levels_agree(const ac_field *a, const ac_field *b);
// The same for the vertical ones alone.
bool ac_vertical_levels_agree(const ac_field *a, const ac_field *b);
// Those of `levels` that the other field does not contradict. NULL is a failure.
const ac_value *ac_levels_shared(const ac_value *levels, const ac_field *other);
// A phrase: "level = 850 hPa".
const char *ac_levels_describe(const ac_field *field);

#endif
