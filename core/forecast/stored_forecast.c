// Opening a stored forecast: its fields, points and times are matched with the data's in turn.
#include "core/forecast/stored_forecast.h"

#include <stdlib.h>

#include "core/base/file.h"
#include "core/forecast/stored_parts.h"

static bool open_file(ac_stored_forecast *self) {
  if (!ac_netcdf_check_length(self->path)) return false;
  int file = -1;
  if (!ac_netcdf_check(ac_netcdf_open(self->path, &file))) return false;
  self->file = file;
  return true;
}

static void close_file(void *object) {
  const ac_stored_forecast *self = object;
  if (self->file < 0) return;
  ac_netcdf_begin();
  nc_close(self->file);
  ac_netcdf_end();
}

static bool match(ac_stored_forecast *self, const ac_value *options, ac_data *data, const ac_value *rename) {
  ac_stored_file file = {.id = self->file, .rename = rename, .data = data};
  if (!ac_stored_list_variables(&file)) return false;
  ac_stored_channel *channels = ac_stored_match_fields(&file, options, &data);
  if (!channels) return false;
  self->data = ac_hold(self, data);
  if (!self->data) return false;
  file.data = data;

  ac_stored_times times;
  if (!ac_stored_read_times(&file, channels, data->layout->predicted.count, &times)) return false;
  if (!ac_stored_match_points(self, &file, &channels[0].axes)) return false;
  if (!ac_stored_plan_reading(self, &file, channels)) return false;
  return ac_stored_match_slots(self, &times);
}

static ac_stored_forecast *open_forecast(const char *path, const ac_value *options, const ac_value *rename) {
  if (rename && !ac_stored_check_rename(rename)) return NULL;
  if (!ac_input_open(path)) return NULL;
  ac_data *data = ac_data_open(options, NULL);
  ac_stored_forecast *self = data ? ac_object_new(sizeof *self, close_file) : NULL;
  if (!self) return NULL;
  self->file = -1;
  self->path = ac_hold(self, ac_text("%s", path));
  if (!self->path) return NULL;
  ac_netcdf_begin();
  bool matched = open_file(self) && match(self, options, data, rename);
  ac_netcdf_end();
  if (!matched) return ac_explain("%s", path);
  return ac_stored_check_missing(self) ? self : NULL;
}

ac_stored_forecast *ac_stored_forecast_open(const char *path, const ac_value *data, const ac_value *rename) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, open_forecast(path, data, rename));
}

bool ac_stored_forecast_has(const ac_stored_forecast *forecast, int64_t start, int64_t lead) {
  return forecast->slots[start * forecast->leads + lead] >= 0;
}
