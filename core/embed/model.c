// Loading a model for a host program, and describing it.
#include "core/base/version.h"
#include "core/embed/handles.h"
#include "core/grid/globe.h"
#include "core/model/checkpoint.h"

const char *autocast_error(void) { return ac_error_message(); }

int autocast_status(void) { return ac_error_status() == AC_REFUSED ? AUTOCAST_REFUSED : AUTOCAST_FAILED; }

const char *autocast_version(void) { return AC_VERSION; }

static autocast_model *load(const char *checkpoint, const char *device) {
  if (!checkpoint) return ac_refuse("autocast_model_load: the checkpoint is NULL; give its path");
  autocast_model *handle = ac_object_new(sizeof *handle, NULL);
  if (!handle) return NULL;
  handle->model = ac_hold(handle, ac_checkpoint_load(checkpoint, ac_device_resolve(device ? device : "cpu")));
  if (handle->model && !handle->model->processor)
    return ac_refuse("%s holds only an autoencoder, which makes no forecast; load best.h5", checkpoint);
  return handle->model ? handle : NULL;
}

autocast_model *autocast_model_load(const char *checkpoint, const char *device) {
  ac_embed_call call = ac_embed_enter();
  return ac_embed_leave(&call, load(checkpoint, device));
}

void autocast_model_free(autocast_model *model) { ac_release(model); }

static const ac_layout *layout_of(const autocast_model *model) {
  return model ? model->model->layout : ac_refuse("the model is NULL; check what autocast_model_load returned");
}

static const ac_fields *fields_of(const autocast_model *model, int role) {
  static const ac_role roles[] = {[AUTOCAST_STATE] = AC_STATE,
                                  [AUTOCAST_FORCINGS] = AC_FORCINGS,
                                  [AUTOCAST_CLOCKS] = AC_CLOCKS,
                                  [AUTOCAST_CONSTANTS] = AC_CONSTANTS,
                                  [AUTOCAST_SCALARS] = AC_SCALARS};
  const ac_layout *layout = layout_of(model);
  if (!layout) return NULL;
  if (role < 0 || role >= AC_COUNT(roles)) return ac_refuse("%d is no role; give AUTOCAST_STATE or the like", role);
  return role == AUTOCAST_PREDICTED ? &layout->predicted : &layout->roles[roles[role]];
}

static const ac_field *field_of(const autocast_model *model, int role, int index) {
  const ac_fields *fields = fields_of(model, role);
  if (fields && (index < 0 || index >= fields->count))
    return ac_refuse("the model has %d such fields, so there is none at index %d, counted from 0", fields->count,
                     index);
  return fields ? &fields->items[index] : NULL;
}

int autocast_model_fields(const autocast_model *model, int role) {
  const ac_fields *fields = fields_of(model, role);
  return fields ? fields->count : -1;
}

const char *autocast_model_field_name(const autocast_model *model, int role, int index) {
  const ac_field *field = field_of(model, role, index);
  return field ? field->name : NULL;
}

const char *autocast_model_field_units(const autocast_model *model, int role, int index) {
  const ac_field *field = field_of(model, role, index);
  return field ? field->units : NULL;
}

int autocast_model_grid(const autocast_model *model, int64_t sizes[3]) {
  const ac_layout *layout = layout_of(model);
  for (int axis = 0; layout && sizes && axis < 3; axis++)
    sizes[axis] = axis < layout->grid->rank ? layout->grid->shape.size[axis] : 1;
  return layout ? layout->grid->rank : -1;
}

static const ac_axis *axis_of(const autocast_model *model, int axis) {
  const ac_layout *layout = layout_of(model);
  if (!layout) return NULL;
  if (axis >= 0 && axis < layout->grid->rank) return &layout->grid->axes[axis];
  return ac_refuse("the model has %d axes, so there is none at index %d, counted from 0", layout->grid->rank, axis);
}

const char *autocast_model_axis_name(const autocast_model *model, int axis) {
  const ac_axis *found = axis_of(model, axis);
  return found ? found->field.name : NULL;
}

static bool check_room(const double *values, size_t count, int64_t points) {
  if (values && count == (size_t)points) return true;
  return ac_refuse("expected room for %lld doubles, but got %s", (long long)points,
                   values ? ac_phrase("%zu", count) : "NULL");
}

static bool copy_coordinates(const ac_axis *axis, double *values, size_t count) {
  if (!axis) return false;
  if (!axis->coordinates) return ac_refuse("the checkpoint keeps no coordinates for this axis");
  if (!check_room(values, count, axis->size)) return false;
  memcpy(values, axis->coordinates, count * sizeof *values);
  return true;
}

int autocast_model_coordinates(const autocast_model *model, int axis, double *values, size_t count) {
  ac_embed_call call = ac_embed_enter();
  return ac_embed_finish(&call, copy_coordinates(axis_of(model, axis), values, count), __func__);
}

static bool copy_places(const ac_layout *layout, double *latitudes, double *longitudes, size_t count) {
  if (!layout) return false;
  const ac_grid *grid = layout->grid;
  if (!ac_grid_has_places(grid)) return ac_refuse("the checkpoint keeps no latitudes and longitudes");
  if (!check_room(latitudes, count, ac_grid_points(grid)) || !check_room(longitudes, count, ac_grid_points(grid)))
    return false;
  for (int64_t point = 0; point < ac_grid_points(grid); point++) {
    ac_location place = ac_grid_place(grid, point);
    latitudes[point] = place.latitude;
    longitudes[point] = place.longitude;
  }
  return true;
}

int autocast_model_places(const autocast_model *model, double *latitudes, double *longitudes, size_t count) {
  ac_embed_call call = ac_embed_enter();
  return ac_embed_finish(&call, copy_places(layout_of(model), latitudes, longitudes, count), __func__);
}

int autocast_model_north_first(const autocast_model *model) {
  return layout_of(model) ? layout_of(model)->north_first : -1;
}

int autocast_model_inputs(const autocast_model *model) { return layout_of(model) ? (int)layout_of(model)->inputs : -1; }

int autocast_model_outputs(const autocast_model *model) {
  return layout_of(model) ? (int)layout_of(model)->outputs : -1;
}

double autocast_model_time_step(const autocast_model *model) {
  return layout_of(model) ? layout_of(model)->timeline.step : -1;
}
