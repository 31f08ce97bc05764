// The fields of an index, arranged as CF variables.
#ifndef AC_STORE_GRIB_LAYOUT_H
#define AC_STORE_GRIB_LAYOUT_H

#include "core/store/grib/geometry.h"
#include "core/store/grib/index.h"
#include "core/store/store.h"

// The points that one or more of the index's grids have, and the variables that place them.
typedef struct {
  const ac_grib_grid *grid;
  const ac_grib_axes *axes;    // NULL if it has none
  const ac_grib_field *sample; // the first field on it
  bool is_north_first;         // rows are delivered with y falling, as its first field has them
  int rank, dimensions[2];     // the rank is 0 until it has variables
  const char *coordinates, *mapping, *areas;
} ac_grib_plane;

typedef struct {
  int64_t place; // in C order, over the dimensions before those of space
  const ac_grib_field *field;
} ac_grib_slot;

typedef enum { AC_GRIB_NUMBERS, AC_GRIB_VALUES, AC_GRIB_LATITUDES, AC_GRIB_LONGITUDES, AC_GRIB_AREAS } ac_grib_content;

typedef struct {
  ac_grib_content content;
  const ac_value *attributes;
  const double *numbers;      // for AC_GRIB_NUMBERS
  const ac_grib_plane *plane; // for the others
  const ac_grib_slot *slots;  // for AC_GRIB_VALUES, by place
  int64_t slot_count;
  const char *conflict; // why it may not be read, or NULL
} ac_grib_variable;

// An object.
typedef struct {
  const ac_grib_index *index;
  ac_dimension *dimensions;
  ac_variable *variables;
  ac_grib_variable *contents; // for each variable
  int dimension_count, variable_count;
  ac_grib_plane *planes;
  int *plane_of; // for each of the index's grids
} ac_grib_layout;

// layout.c. `select` and `time` are as for ac_grib_open.
ac_grib_layout *ac_grib_layout_new(const ac_grib_index *index, const ac_value *select, const char *time);

// coordinates.c. Names that are taken get a number. Those that return an index give -1 on failure.
typedef struct {
  double *values;
  int64_t count;
} ac_grib_labels;

int ac_grib_add_variable(ac_grib_layout *layout, ac_variable variable, ac_grib_variable content);
// A dimension with its coordinate, whose attributes follow from `name`.
int ac_grib_add_coordinate(ac_grib_layout *layout, const char *name, ac_grib_labels labels);
// valid_time, over a dimension of starts and one of steps in hours.
int ac_grib_add_valid_times(ac_grib_layout *layout, const int dimensions[2], ac_grib_labels starts,
                            ac_grib_labels steps);
// Whether a type of level says more with its number than with its name.
bool ac_grib_is_measured_level(const char *type);
// Fills in `planes` and `plane_of`.
bool ac_grib_find_planes(ac_grib_layout *layout);
// Gives a plane its dimensions and variables, unless it has them.
bool ac_grib_add_plane(ac_grib_layout *layout, ac_grib_plane *plane);

#endif
