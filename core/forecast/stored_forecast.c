// Opening a stored forecast: its fields, points and times are matched with the data's in turn.
#include "core/forecast/stored_forecast.h"

#include <stdlib.h>

#include "core/base/file.h"
#include "core/forecast/stored_parts.h"
#include "core/readers/paths.h"

static bool match(ac_stored_forecast *self, const ac_value *options, ac_data *data, const ac_value *rename) {
  ac_stored_file file = {.store = self->store, .rename = rename, .data = data};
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
  if (!ac_path_is_folder(path) && !ac_input_open(path)) return NULL;
  ac_data *data = ac_data_open(options, NULL);
  ac_stored_forecast *self = data ? ac_object_new(sizeof *self, NULL) : NULL;
  if (!self) return NULL;
  self->path = ac_hold(self, ac_text("%s", path));
  if (!self->path) return NULL;
  self->store = ac_hold(self, ac_reader_open_store(path));
  if (!self->store || !match(self, options, data, rename)) return ac_explain("%s", path);
  return ac_stored_check_missing(self) ? self : NULL;
}

ac_stored_forecast *ac_stored_forecast_open(const char *path, const ac_value *data, const ac_value *rename) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, open_forecast(path, data, rename));
}

bool ac_stored_forecast_has(const ac_stored_forecast *forecast, int64_t start, int64_t lead) {
  return forecast->slots[start * forecast->leads + lead] >= 0;
}
