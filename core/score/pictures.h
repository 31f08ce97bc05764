// What a scorecard keeps for pictures, at a few leads and on a thinned grid.
#ifndef AC_SCORE_PICTURES_H
#define AC_SCORE_PICTURES_H

#include "core/score/scorecard.h"

enum { AC_MOST_PICTURED_LEADS = 24, AC_MOST_PICTURED_POINTS = 256, AC_SPECIMEN_SUMS = 2 };

// thinning.c
typedef struct {
  int64_t count, leads[AC_MOST_PICTURED_LEADS]; // from 0
  int64_t first[AC_MAX_SPACE], step[AC_MAX_SPACE];
  ac_shape frame; // [*space, channel]
} ac_thinning;

ac_thinning ac_thinning_of(const ac_scorecard_plan *plan);
// Takes [..., *space, channel], and gives float32.
ac_tensor *ac_thinned(const ac_thinning *thinning, ac_tensor *x);
// Adds sample/coordinates_1 and so on.
ac_value *ac_thinning_put(ac_value *tensors, const ac_thinning *thinning, const ac_grid *grid);

// specimen.c: the first start's forecast, and some starts' spectra. An object. It writes AC_SPECIMEN_SUMS of `sums`.
typedef struct ac_specimen ac_specimen;
ac_specimen *ac_specimen_new(const ac_scorecard_plan *plan, ac_sums *sums);
// Takes a frame that has `samples`. Only the spectra wait for its device.
bool ac_specimen_add(ac_specimen *example, int64_t lead, ac_scored_frame frame);
bool ac_specimen_flush(ac_specimen *example);
// Adds its arrays, and gives up its own copy.
ac_value *ac_specimen_put(ac_value *tensors, ac_specimen *example, const ac_scorecard_plan *plan);
const char *ac_specimen_spectrum_kind(const ac_specimen *example);

// error_maps.c: at each point, the model's mean error, and its and each baseline's rmse. An object. It writes one of
// `sums`.
typedef struct ac_error_maps ac_error_maps;
ac_error_maps *ac_error_maps_new(const ac_scorecard_plan *plan, ac_sums *sums);
// It does not wait for the frame's device.
bool ac_error_maps_add(ac_error_maps *maps, ac_forecast_source source, int64_t lead, ac_scored_frame frame);
bool ac_error_maps_flush(ac_error_maps *maps);
ac_value *ac_error_maps_put(ac_value *tensors, const ac_error_maps *maps, const ac_scorecard_plan *plan);

#endif
