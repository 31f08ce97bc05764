#include "core/grid/description.h"

#include <string.h>

#include "core/grid/labels.h"
#include "core/tensor/ops.h"

static const ac_option axis_options[] = {
    {.name = "field", .type = AC_OPTION_TABLE, .required = true, .members = ac_field_options},
    {.name = "kind", .type = AC_OPTION_STRING, .required = true, .choices = ac_axis_kind_names},
    {.name = "size", .type = AC_OPTION_INTEGER, .required = true, AC_RANGE(1, 0x1p40)},
    {.name = "stored_size", .type = AC_OPTION_INTEGER, .required = true, AC_RANGE(1, 0x1p40)},
    {.name = "labels_name", .type = AC_OPTION_STRING},
    {.name = "low", .type = AC_OPTION_STRING, .required = true, .choices = ac_boundary_names},
    {.name = "high", .type = AC_OPTION_STRING, .required = true, .choices = ac_boundary_names},
    {0},
};

static const ac_value *check_mapping(const ac_value *mapping, const char *path) {
  const ac_value *attributes = ac_value_get(mapping, "attributes");
  bool valid = ac_get_string(mapping, "name") && attributes && (attributes->kind == AC_TABLE || !attributes->count);
  return valid ? mapping : ac_refuse("%s: expected a name and attributes", path);
}

static const char *const seam_names[AC_SEAMS + 1] = {"usual", "joined", "ignored", NULL};

static const ac_option grid_options[] = {
    {.name = "axes", .type = AC_OPTION_TABLE, .required = true, .list = true, .members = axis_options},
    {.name = "states_boundary", .type = AC_OPTION_BOOLEAN, .fallback = "false"},
    {.name = "seam", .type = AC_OPTION_STRING, .fallback = "\"usual\"", .choices = seam_names},
    {.name = "mapping", .type = AC_OPTION_CUSTOM, .check = check_mapping},
    {.name = "has_tensors", .type = AC_OPTION_BOOLEAN, .fallback = "false"},
    {0},
};

static const char *const coordinate_names[AC_MAX_SPACE] = {"coordinates_1", "coordinates_2", "coordinates_3"};
static const char *const label_names[AC_MAX_SPACE] = {"labels_1", "labels_2", "labels_3"};
static const char *const position_names[AC_MAX_SPACE] = {"positions_1", "positions_2", "positions_3"};

static ac_value *describe_axis(const ac_axis *axis) {
  ac_value *table = ac_value_set(ac_value_table(), "field", ac_field_describe(&axis->field));
  table = ac_set_string(table, "kind", ac_axis_kind_names[axis->kind]);
  table = ac_set_integer(table, "size", axis->size);
  table = ac_set_integer(table, "stored_size", axis->stored.size);
  if (axis->labels) table = ac_set_string(table, "labels_name", axis->labels_name);
  table = ac_set_string(table, "low", ac_boundary_names[axis->ends[0]]);
  return ac_set_string(table, "high", ac_boundary_names[axis->ends[1]]);
}

ac_value *ac_grid_describe(const ac_grid *grid) {
  ac_value *axes = ac_value_list();
  bool has_tensors = ac_grid_is_placed(grid);
  for (int i = 0; i < grid->rank; i++) {
    axes = ac_value_append(axes, describe_axis(&grid->axes[i]));
    has_tensors = has_tensors || grid->axes[i].stored.positions;
  }
  ac_value *table = ac_value_set(ac_value_table(), "axes", axes);
  table = ac_set_boolean(table, "states_boundary", grid->states_boundary);
  if (grid->seam != AC_SEAM_USUAL) table = ac_set_string(table, "seam", seam_names[grid->seam]);
  table = ac_set_boolean(table, "has_tensors", has_tensors);
  return grid->mapping ? ac_value_set(table, "mapping", grid->mapping) : table;
}

bool ac_grid_description_has_tensors(const ac_value *description) { return ac_get_boolean(description, "has_tensors"); }

static ac_value *put(ac_value *tensors, const char *name, const double *values, ac_shape shape) {
  return values ? ac_table_put(tensors, name, ac_from_host(values, shape, AC_FLOAT64, ac_cpu())) : tensors;
}

static ac_value *put_labels(ac_value *tensors, const char *name, const ac_value *labels) {
  const char *packed = ac_labels_pack(labels);
  if (!packed) return NULL;
  return ac_table_put(tensors, name, ac_from_host(packed, AC_SHAPE(ac_labels_bytes(labels)), AC_UINT8, ac_cpu()));
}

// Where an axis has no coordinates, the part of the file that it was cut from stands in for them.
ac_value *ac_grid_tensors(const ac_grid *grid) {
  ac_value *tensors = ac_value_table();
  for (int i = 0; i < AC_MIN(grid->rank, AC_MAX_SPACE); i++) {
    const ac_axis *axis = &grid->axes[i];
    tensors = put(tensors, coordinate_names[i], axis->coordinates, AC_SHAPE(axis->size));
    if (axis->labels) tensors = put_labels(tensors, label_names[i], axis->labels);
    if (!axis->coordinates) tensors = put(tensors, position_names[i], axis->stored.positions, AC_SHAPE(axis->size));
  }
  tensors = put(tensors, "latitude", grid->latitude.values, grid->shape);
  return put(tensors, "longitude", grid->longitude.values, grid->shape);
}

// Leaves `values` NULL if there is no such tensor.
static bool take(const ac_value *tensors, const char *name, ac_shape shape, const double **values) {
  ac_tensor *tensor = ac_table_tensor(tensors, name);
  if (!tensor) return true;
  if (!ac_shape_equal(tensor->shape, shape))
    return ac_refuse("grid/%s should have the shape %s", name, ac_shape_text(shape));
  const double *read = ac_to_host(tensor, AC_FLOAT64);
  double *copy = read ? ac_array_new(ac_shape_count(shape), sizeof *copy) : NULL;
  if (!copy) return false;
  *values = memcpy(copy, read, (size_t)ac_shape_count(shape) * sizeof *copy);
  return true;
}

static bool take_labels(const ac_value *tensors, const char *name, ac_axis *axis) {
  ac_tensor *tensor = ac_table_tensor(tensors, name);
  if (!tensor) return ac_refuse("grid/%s is absent", name);
  const char *packed = ac_to_host(tensor, AC_UINT8);
  axis->labels = packed ? ac_labels_unpack(packed, ac_shape_count(tensor->shape), axis->size) : NULL;
  return axis->labels || ac_explain("grid/%s", name);
}

static ac_boundary boundary_named(const char *name) {
  return (ac_boundary)ac_names_find(AC_NAMES(ac_boundary_names, AC_BOUNDARIES), name);
}

static bool read_axis(const ac_value *table, const ac_value *tensors, int index, ac_axis *axis) {
  *axis = (ac_axis){
      .field = ac_field_from_description(ac_value_get(table, "field")),
      .kind = (ac_axis_kind)ac_names_find(AC_NAMES(ac_axis_kind_names, AC_AXIS_KINDS), ac_get_string(table, "kind")),
      .size = ac_get_integer(table, "size"),
      .ends = {boundary_named(ac_get_string(table, "low")), boundary_named(ac_get_string(table, "high"))},
      .labels_name = ac_get_string(table, "labels_name"),
      .stored = {.axis = index, .size = ac_get_integer(table, "stored_size")}};
  if (axis->labels_name && !take_labels(tensors, label_names[index], axis)) return false;
  if (!take(tensors, coordinate_names[index], AC_SHAPE(axis->size), &axis->coordinates)) return false;
  return take(tensors, position_names[index], AC_SHAPE(axis->size), &axis->stored.positions);
}

ac_grid *ac_grid_from_description(const ac_value *description, const ac_value *tensors) {
  const ac_value *checked = ac_options_check(grid_options, description, "grid");
  if (!checked) return NULL;
  const ac_value *axes = ac_value_get(checked, "axes");
  if (axes->count < 1 || axes->count > AC_MAX_SPACE) return ac_refuse("grid.axes: expected 1 to %d", AC_MAX_SPACE);
  ac_grid draft = {.rank = axes->count,
                   .shape = {.ndim = axes->count},
                   .states_boundary = ac_get_boolean(checked, "states_boundary"),
                   .seam = (ac_seam)ac_names_find(AC_NAMES(seam_names, AC_SEAMS), ac_get_string(checked, "seam")),
                   .mapping = ac_value_get(checked, "mapping")};
  for (int i = 0; i < axes->count; i++) {
    if (!read_axis(axes->items[i], tensors, i, &draft.axes[i])) return NULL;
    draft.shape.size[i] = draft.axes[i].size;
  }
  if (!take(tensors, "latitude", draft.shape, &draft.latitude.values)) return NULL;
  if (!take(tensors, "longitude", draft.shape, &draft.longitude.values)) return NULL;
  if (!draft.latitude.values != !draft.longitude.values)
    return ac_refuse("the grid has a latitude or a longitude alone");
  return ac_grid_new(&draft);
}
