// Ensembles whose starts and leads lie within one part of the data, so that the truth is known.
#ifndef AC_ENSEMBLE_PART_ENSEMBLE_H
#define AC_ENSEMBLE_PART_ENSEMBLE_H

#include "core/ensemble/ensemble.h"

// The check of the option `leads`: a number, or "all".
const ac_value *ac_leads_check(const ac_value *value, const char *path);
// Takes checked `starts`, `every`, `leads` and AC_ENSEMBLE_OPTIONS.
ac_ensemble *ac_ensemble_of_part(ac_model *model, ac_data *data, ac_part part, const ac_value *options,
                                 const char *stage, int64_t seed);

#endif
