// The calibrate stage: split conformal margins and a spread inflation by lead and field, both fitted to the raw members
// of an ensemble on the valid part. core/model/calibration.h describes the result.
#ifndef AC_SCORE_CALIBRATE_H
#define AC_SCORE_CALIBRATE_H

#include "core/ensemble/calibrated.h"
#include "core/ensemble/point.h"

extern const ac_option ac_calibrate_options[];

// An object.
typedef struct {
  ac_ensemble *ensemble;
  const ac_value *options; // with every default filled in
  int64_t kept;            // points of each start, lead and field that margins are chosen from
  double bytes;            // that those take, on each rank
} ac_calibrator;

// What `options` leaves out follows `like`: the checked options of evaluate or forecast, or NULL. Refuses whatever is
// wrong without running the model, and that includes exact margins that need too much memory.
ac_calibrator *ac_calibrator_plan(ac_model *model, ac_data *data, const ac_value *options, const ac_value *like,
                                  int64_t seed);
// Writes a file for ac_calibration_load. Ranks and the optional `progress` are as in ac_ensemble_run; the sums do not
// depend on how the work is shared.
bool ac_calibrator_run(const ac_calibrator *calibrator, const char *path, const ac_progress_file *progress);

// How far the truth lies outside a sorted point's interval: negative within it, and infinite if a member is not finite.
double ac_conformal_excess(const ac_point *point, double level, double truth);
// The margin that `count` excesses give, or infinity if they are too few. It reorders them.
double ac_conformal_margin(double *excesses, int64_t count, double level);
// The same where each excess counts by its weight, and the point to come by their mean.
bool ac_conformal_weighted_margin(const double *excesses, const double *weights, int64_t count, double level,
                                  double *margin);

#endif
