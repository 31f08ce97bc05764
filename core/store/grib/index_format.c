// An index as bytes: its counts, and then its arrays as they lie in memory.
#include <math.h>
#include <string.h>

#include "core/store/grib/index.h"

typedef struct {
  int64_t fields, parameters, grids, stray_bytes;
} counts;

static bool are_within(const double *values, int count, double limit) {
  for (int i = 0; i < count; i++)
    if (!(fabs(values[i]) <= limit)) return false;
  return true;
}

bool ac_grib_grid_check(const ac_grib_grid *grid) {
  if (grid->kind == AC_GRIB_SPECTRAL) return true;
  bool is_sized = grid->rows > 0 && grid->columns > 0 && grid->columns <= AC_GRIB_MOST_POINTS / grid->rows;
  if (!is_sized) return ac_refuse("its grid has no points, or more than 2^28; copy the file again if it is damaged");
  const double latitudes[] = {grid->first[0], grid->last[0], grid->origin[0], grid->parallels[0], grid->parallels[1]};
  const double longitudes[] = {grid->first[1], grid->last[1], grid->origin[1]};
  const double lengths[] = {grid->dx, grid->dy, grid->major_axis, grid->minor_axis};
  bool is_sound = grid->kind > 0 && grid->kind < AC_GRIB_KINDS && are_within(latitudes, AC_COUNT(latitudes), 90.01) &&
                  are_within(longitudes, AC_COUNT(longitudes), 720) && are_within(lengths, AC_COUNT(lengths), 1e9);
  if (grid->kind == AC_GRIB_POINTS) is_sound = is_sound && grid->rows == 1 && !grid->scanning;
  if (grid->kind == AC_GRIB_GAUSSIAN)
    is_sound = is_sound && grid->lines > 0 && grid->lines <= AC_GRIB_MOST_LINES && grid->rows <= 2 * grid->lines;
  if (grid->kind == AC_GRIB_LAMBERT || grid->kind == AC_GRIB_POLAR)
    is_sound = is_sound && grid->dx > 0 && grid->dy > 0 && grid->minor_axis > 0.9 * grid->major_axis &&
               grid->minor_axis <= grid->major_axis;
  return is_sound || ac_refuse("it is damaged: its grid has impossible angles or lengths; copy the file again");
}

bool ac_grib_position_check(const ac_grib_position *position) {
  const double numbers[] = {(double)position->start, (double)position->step, (double)position->period,
                            position->level,         position->bottom,       (double)position->member};
  return (are_within(numbers, AC_COUNT(numbers), 1e13) && position->member >= AC_GRIB_NO_MEMBER) ||
         ac_refuse("it is damaged: its time, member or level is impossible; copy the file again");
}

static int64_t packed_bytes(counts own) {
  return (int64_t)sizeof own + own.fields * (int64_t)sizeof(ac_grib_field) +
         own.parameters * (int64_t)sizeof(ac_grib_parameter) + own.grids * (int64_t)sizeof(ac_grib_grid);
}

ac_grib_bytes ac_grib_index_pack(const ac_grib_index *index) {
  counts own = {.fields = index->field_count,
                .parameters = index->parameter_count,
                .grids = index->grid_count,
                .stray_bytes = index->stray_bytes};
  ac_grib_bytes bytes = {.at = ac_array_new(packed_bytes(own), 1), .count = packed_bytes(own)};
  if (!bytes.at) return bytes;
  void *at = mempcpy(bytes.at, &own, sizeof own);
  at = mempcpy(at, index->fields, (size_t)own.fields * sizeof *index->fields);
  at = mempcpy(at, index->parameters, (size_t)own.parameters * sizeof *index->parameters);
  memcpy(at, index->grids, (size_t)own.grids * sizeof *index->grids);
  return bytes;
}

static void *take(ac_grib_index *index, const unsigned char **at, int64_t count, size_t bytes) {
  void *items = ac_hold(index, ac_array_new(count, bytes));
  if (items) memcpy(items, *at, (size_t)count * bytes);
  *at += (size_t)count * bytes;
  return items;
}

#define IS_ENDED(text) ((text)[sizeof(text) - 1] == '\0')

static bool is_sound_parameter(const ac_grib_parameter *own) {
  return *own->name && IS_ENDED(own->name) && IS_ENDED(own->long_name) && IS_ENDED(own->units) &&
         IS_ENDED(own->standard_name) && *own->level_type && IS_ENDED(own->level_type) && IS_ENDED(own->step_type);
}

static bool is_sound_index(const ac_grib_index *index) {
  for (int64_t i = 0; i < index->parameter_count; i++)
    if (!is_sound_parameter(&index->parameters[i])) return false;
  for (int64_t i = 0; i < index->grid_count; i++)
    if (!ac_grib_grid_check(&index->grids[i])) return false;
  for (int64_t i = 0; i < index->field_count; i++) {
    const ac_grib_field *field = &index->fields[i];
    if (field->offset < 0 || field->part < 0 || !ac_grib_position_check(&field->position)) return false;
    if (field->parameter < 0 || field->parameter >= index->parameter_count) return false;
    if (field->grid < 0 || field->grid >= index->grid_count) return false;
  }
  return true;
}

ac_grib_index *ac_grib_index_parse(ac_grib_bytes bytes) {
  counts own = {0};
  if (bytes.count >= (int64_t)sizeof own) memcpy(&own, bytes.at, sizeof own);
  bool is_counted = own.fields > 0 && own.fields <= AC_GRIB_MOST_FIELDS && own.parameters > 0 &&
                    own.parameters <= AC_GRIB_MOST_PARAMETERS && own.grids > 0 && own.grids <= AC_GRIB_MOST_GRIDS;
  if (!is_counted || packed_bytes(own) != bytes.count) return ac_refuse("the index is not as long as it says");
  ac_grib_index *index = ac_object_new(sizeof *index, NULL);
  if (!index) return NULL;
  const unsigned char *at = bytes.at + sizeof own;
  *index = (ac_grib_index){.field_count = own.fields,
                           .parameter_count = own.parameters,
                           .grid_count = own.grids,
                           .stray_bytes = own.stray_bytes};
  index->fields = take(index, &at, own.fields, sizeof *index->fields);
  index->parameters = take(index, &at, own.parameters, sizeof *index->parameters);
  index->grids = take(index, &at, own.grids, sizeof *index->grids);
  if (!index->fields || !index->parameters || !index->grids) return NULL;
  return is_sound_index(index) ? index : ac_refuse("the index is damaged");
}
