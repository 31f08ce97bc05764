// The options that affect only how a model is rolled out. They may change after training, but a calibration holds only
// for those that it was fitted under.
#ifndef AC_MODEL_ROLLOUT_OPTIONS_H
#define AC_MODEL_ROLLOUT_OPTIONS_H

#include "core/model/model.h"

// A checked architecture, with these of its processor's options replaced. Refuses any that affect more than rollouts.
const ac_value *ac_rollout_options_replace(const ac_value *architecture, const ac_value *sampling);
// The architecture `stored`, with all such options as `other` has them.
const ac_value *ac_rollout_options_copy(const ac_value *stored, const ac_value *other);
// Takes away the model's calibration if the two architectures differ.
bool ac_drop_stale_calibration(ac_model *model, const ac_value *before, const ac_value *now);

#endif
