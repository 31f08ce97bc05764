// Whether a model's calibration holds for an ensemble.
#ifndef AC_ENSEMBLE_CALIBRATED_H
#define AC_ENSEMBLE_CALIBRATED_H

#include "core/ensemble/ensemble.h"
#include "core/model/calibration.h"

// The keys that say which ensembles it holds for.
ac_value *ac_calibration_terms(const ac_ensemble *ensemble);
// A phrase for why it does not hold for this ensemble, or NULL if it does. Fewer leads are fine. Needs only the terms.
const char *ac_calibration_mismatch(const ac_value *calibration, const ac_ensemble *ensemble);
// The model's calibration if it holds for this ensemble. Otherwise NULL, with no error, but a warning if there is one.
const ac_value *ac_calibration_for(const ac_ensemble *ensemble, const char *stage);

#endif
