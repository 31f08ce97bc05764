// The forecast stage.
#ifndef AC_FORECAST_FORECAST_H
#define AC_FORECAST_FORECAST_H

#include "core/ensemble/ensemble.h"

extern const ac_option ac_forecast_options[];
ac_ensemble *ac_forecast_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed);
// Refuses options whose `write` this ensemble cannot give with that calibration, which is its terms alone, or NULL.
bool ac_forecast_check(const ac_ensemble *ensemble, const ac_value *options, const ac_value *calibration);
// The bytes that the fields take on the disk, at the least. `calibration` is its terms and levels, or NULL.
double ac_forecast_bytes(const ac_ensemble *ensemble, const ac_value *options, const ac_value *calibration);
bool ac_forecast_write(const ac_ensemble *ensemble, const ac_value *options, const char *path,
                       const ac_progress_file *progress);

#endif
