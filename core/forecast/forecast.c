// The forecast stage: an ensemble streamed into forecast.nc.
#include "core/forecast/ensemble.h"
#include "core/forecast/forecast_file.h"

const ac_option ac_forecast_options[] = {
    {"starts", AC_OPTION_CUSTOM, "[-1]", "last input frames: numbers, { trajectory, frame } or dates; -1 is the newest",
     .check = ac_starts_check},
    {"leads", AC_OPTION_INTEGER, "1", "frames to predict", AC_RANGE(1, 1e8)},
    AC_ENSEMBLE_OPTIONS,
    {"forcing_path", AC_OPTION_STRING, NULL, "files with the forcings of the leads, matched by date", .list = true},
    {0},
};

ac_ensemble *ac_forecast_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed) {
  if (!model || !data || !options) return NULL;
  const ac_value *paths = ac_value_get(options, "forcing_path");
  if (paths && !(data = ac_data_with_forcings(data, paths))) return ac_explain("forecast.forcing_path");
  const ac_starts *starts = ac_starts_listed(data, ac_value_get(options, "starts"), NULL, 0, "forecast.starts");
  return starts ? ac_ensemble_new(model, data, starts, ac_get_integer(options, "leads"), options, "forecast", seed)
                : NULL;
}

static bool write_frame(void *file, ac_ensemble_frame frame) {
  const float *values = ac_to_host(frame.forecast, AC_FLOAT32);
  int64_t members = frame.forecast->shape.size[1], size = ac_tensor_count(frame.forecast) / frame.count;
  for (int64_t i = 0; values && i < frame.count; i++)
    if (!ac_forecast_file_write(file, frame.first + i, 0, members, frame.lead, values + i * size)) return false;
  return values;
}

bool ac_forecast_write(const ac_ensemble *ensemble, const char *path) {
  if (!ensemble) return false;
  ac_scope scope = ac_scope_enter();
  ac_forecast_layout layout = {ensemble->data->source,  ensemble->data->timeline, ensemble->model->layout->predicted,
                               ensemble->starts->items, ensemble->starts->count,  ensemble->members,
                               ensemble->leads};
  ac_forecast_file *file = ac_forecast_file_create(path, &layout);
  return ac_scope_finish(scope, file && ac_ensemble_run(ensemble, "forecast", write_frame, file) &&
                                    ac_forecast_file_finish(file));
}
