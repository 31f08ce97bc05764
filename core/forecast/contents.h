// What an output holds, whatever its format: dimensions, and variables with their attributes. Describing one touches
// no file. All of it belongs to the scope in which it was described, and points to what it was given.
//
// A description needs no checks as it goes: if memory runs out, that is noted in `failed`.
#ifndef AC_FORECAST_CONTENTS_H
#define AC_FORECAST_CONTENTS_H

#include "core/grid/grid.h"

enum { AC_CONTENTS_MAX_RANK = 3 + AC_MAX_SPACE, AC_CONTENTS_MAX_DIMENSIONS = 8 + AC_MAX_SPACE };

// Only fields are AC_WRITTEN_FRAMES: float32 whose values come later, and are no part of the description.
typedef enum {
  AC_WRITTEN_FRAMES,
  AC_WRITTEN_DOUBLE,
  AC_WRITTEN_INT,
  AC_WRITTEN_INT64,
  AC_WRITTEN_STRING
} ac_written_type;

typedef struct ac_written_variable {
  const char *name;
  ac_written_type type;
  int rank, dimensions[AC_CONTENTS_MAX_RANK];
  ac_value *attributes; // a table of strings, integers and lists of numbers
  bool has_missing;     // its fill value is NaN; otherwise it has none
  // Its values in C order, in one of these ways. Those that grow with the leads are worked out when they are written.
  const double *numbers;
  const ac_value *strings;
  double (*number_at)(const void *context, int64_t index);
  const void *context;
  int number; // of a field: its place among those of the whole forecast
  struct ac_written_variable *next;
} ac_written_variable;

typedef struct {
  struct {
    const char *name;
    int64_t size;
  } dimensions[AC_CONTENTS_MAX_DIMENSIONS];
  int dimension_count;
  int time, ends; // the dimensions of a series' frames, and of the two ends of a cell or a period; or -1
  ac_value *attributes;
  ac_written_variable *first, *last;
  ac_written_variable spare; // stands in for one that could not be made
  ac_value *taken;           // a table of the names of dimensions and variables
  const char *forbidden;     // characters that no name may have, beside those that NetCDF forbids
  bool failed;
} ac_contents;

ac_contents *ac_contents_new(const char *forbidden);

// Whether `pointer` is there. If not, memory ran out, and the description has failed.
static inline bool ac_contents_has(ac_contents *contents, const void *pointer) {
  if (!pointer) contents->failed = true;
  return pointer != NULL;
}

// Takes a name if it is legal and free.
bool ac_contents_reserve(ac_contents *contents, const char *name);
// Takes that name or one like it, and returns it as a phrase.
const char *ac_contents_claim(ac_contents *contents, const char *name);

int ac_contents_dimension(ac_contents *contents, const char *name, int64_t size);
// The dimension of the two ends, which is made when it is first asked for.
int ac_contents_ends(ac_contents *contents);
// A variable with a field's attributes; never NULL. If the field has another name, `autocast_name` keeps that.
ac_written_variable *ac_contents_variable(ac_contents *contents, const char *name, ac_written_type type, int rank,
                                          const int *dimensions, ac_field field);
// Sets an attribute of a variable, or with NULL, of the whole. Text that is NULL or empty is left out.
void ac_contents_set(ac_contents *contents, ac_written_variable *variable, const char *attribute,
                     const ac_value *value);
void ac_contents_text(ac_contents *contents, ac_written_variable *variable, const char *attribute, const char *text);

// The size of a variable along one of its axes, and the product of those from that one on.
int64_t ac_contents_size(const ac_contents *contents, const ac_written_variable *variable, int axis);
int64_t ac_contents_count(const ac_contents *contents, const ac_written_variable *variable, int axis);
double ac_contents_number(const ac_written_variable *variable, int64_t index);
// An upper bound on the bytes that it takes in any format, less the fields' values.
double ac_contents_bytes(const ac_contents *contents);

// written_grid.c: what places a forecast's points.
typedef struct {
  const ac_grid *grid; // in the order that it is written
  const char *names[AC_MAX_SPACE];
  // Set by ac_contents_grid.
  int dimensions[AC_MAX_SPACE];
  const char *coordinates, *mapping; // for a field's attributes
} ac_written_grid;

void ac_contents_grid(ac_contents *contents, ac_written_grid *written);

#endif
