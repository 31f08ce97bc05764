// Where the points of a frame are. Sources make a grid, processors are built with it, checkpoints keep it, and scores
// and forecasts read it. Angles are in degrees, and points are counted with the last axis fastest.
#ifndef AC_GRID_GRID_H
#define AC_GRID_GRID_H

#include "core/grid/field.h"
#include "core/tensor/shape.h"

enum { AC_MAX_SPACE = 3 };

typedef enum {
  AC_BOUNDARY_UNKNOWN,
  AC_BOUNDARY_WALL,
  AC_BOUNDARY_OPEN,
  AC_BOUNDARY_PERIODIC,
  AC_BOUNDARIES
} ac_boundary;
extern const char *const ac_boundary_names[AC_BOUNDARIES + 1];
// The Well's codes, which models are given: 0 for a wall, 1 for open and 2 for periodic.
static inline int64_t ac_boundary_code(ac_boundary boundary) { return (int64_t)boundary - AC_BOUNDARY_WALL; }
static inline ac_boundary ac_boundary_of_code(int64_t code) { return (ac_boundary)(AC_BOUNDARY_WALL + code); }

typedef enum {
  AC_AXIS_PLAIN,
  AC_AXIS_LATITUDE,
  AC_AXIS_LONGITUDE,
  AC_AXIS_ROTATED_LATITUDE,
  AC_AXIS_ROTATED_LONGITUDE,
  AC_AXIS_KINDS,
} ac_axis_kind;
extern const char *const ac_axis_kind_names[AC_AXIS_KINDS + 1];

typedef struct {
  ac_field field;
  ac_axis_kind kind;
  int64_t size;
  const double *coordinates; // [size], or NULL
  const double *bounds;      // [size, 2]: the edges of each cell, or NULL
  ac_boundary ends[2];
  // Where the points have names, as stations do: a list of `size` strings, and the variable that held them. Or NULL.
  const ac_value *labels;
  const char *labels_name;
  // How the file has this axis, so that outputs can have its order: which of its axes this is, how long that is, and
  // where each point lies along it. A draft with a `size` of 0 here has the axis as the file does.
  struct {
    int axis;
    int64_t size;
    const double *positions; // NULL for 0, 1, 2 and so on
  } stored;
} ac_axis;

// A latitude or a longitude for every point, where no axis gives it.
typedef struct {
  ac_field field;
  const double *values;  // [*shape], with NaN for unknown; NULL if there are none
  const double *corners; // [*shape, corner_count], or NULL
} ac_auxiliary;

// What was made of the seam of the longitudes.
typedef enum {
  AC_SEAM_USUAL,
  AC_SEAM_JOINED,  // the file has a region in two pieces, one either side of it, and the grid has them as one
  AC_SEAM_IGNORED, // points are as stored, and coordinates tell nothing of the ends of any axis but a latitude
  AC_SEAMS,
} ac_seam;

// An object, which does not change once its source is open.
typedef struct {
  int rank;
  ac_axis axes[AC_MAX_SPACE];
  ac_shape shape;       // the axes' sizes; ac_grid_new sets it
  bool states_boundary; // the data state the ends of every axis, and models are conditioned on their codes
  ac_seam seam;
  ac_auxiliary latitude, longitude;
  int corner_count;
  // CF's grid mapping, or NULL: a table with the variable's `name`, and its `attributes`, each a string or a list of
  // numbers.
  const ac_value *mapping;
} ac_grid;

// Copies a draft's strings and holds its arrays, which must be objects. Ends that are unknown follow from the
// coordinates: a whole circle of longitude is periodic, and any other edge on the globe is open.
ac_grid *ac_grid_new(const ac_grid *draft);
// A grid that has only sizes.
ac_grid *ac_grid_of_shape(ac_shape shape);
// What a network sees of a grid that an encoder has brought to `shape`: the same axes and ends, if it has as many.
const ac_grid *ac_grid_resized(const ac_grid *grid, ac_shape shape);

static inline int64_t ac_grid_points(const ac_grid *grid) { return ac_shape_count(grid->shape); }
// The first axis of that kind, or -1.
int ac_grid_find(const ac_grid *grid, ac_axis_kind kind);
// The axis of that name, or -1 with a refusal that `path` leads.
int ac_grid_axis_named(const ac_grid *grid, const char *name, const char *path);
// A point's index along one axis.
int64_t ac_grid_index(const ac_grid *grid, int64_t point, int axis);
// Whether anything tells where its points are. Nothing does in plain arrays, or in a checkpoint of format 1.
bool ac_grid_is_placed(const ac_grid *grid);
// Whether a latitude axis descends.
bool ac_grid_has_north_first(const ac_grid *grid);
// A phrase: "19 x 36".
const char *ac_grid_describe_shape(const ac_grid *grid);

static inline bool ac_axis_is_latitude(const ac_axis *axis) {
  return axis->kind == AC_AXIS_LATITUDE || axis->kind == AC_AXIS_ROTATED_LATITUDE;
}
static inline bool ac_axis_is_longitude(const ac_axis *axis) {
  return axis->kind == AC_AXIS_LONGITUDE || axis->kind == AC_AXIS_ROTATED_LONGITUDE;
}
static inline bool ac_axis_wraps(const ac_axis *axis) { return axis->ends[0] == AC_BOUNDARY_PERIODIC; }
static inline double ac_axis_stored_position(const ac_axis *axis, int64_t index) {
  return axis->stored.positions ? axis->stored.positions[index] : (double)index;
}
// Whether it runs against the file's order.
bool ac_axis_is_flipped(const ac_axis *axis);
// Whether it is a whole circle of longitude whose last point is its first again, as in 0 to 360.
bool ac_axis_repeats_first(const ac_axis *axis);
// From one coordinate to another; along longitudes, the shorter way round.
double ac_axis_difference(const ac_axis *axis, double from, double to);
// A copy of the coordinates in which longitudes do not jump: 350, 355, 0, 5 become -10, -5, 0, 5.
double *ac_axis_unwrapped(const ac_axis *axis);
// A phrase: "30 to 60 degrees_north in 7 points".
const char *ac_axis_describe(const ac_axis *axis);

#endif
