// The forcings of a rollout, pulled lead by lead from a function, the batch or the clock.
#ifndef AC_MODEL_FORCINGS_H
#define AC_MODEL_FORCINGS_H

#include "core/model/model.h"

typedef struct ac_forcings ac_forcings;

// `function` and `sites` are as ac_rollout_options describes them, or NULL.
ac_forcings *ac_forcings_new(const ac_model *model, const ac_batch *batch, const ac_function *function,
                             const ac_sites *sites);
// Normalised [batch, inputs + outputs, *space, channel] for the call whose last input frame is lead `lead`.
// As `lead` rises, each frame is fetched once.
ac_tensor *ac_forcings_window(ac_forcings *forcings, int64_t lead);
// Drops all but the first samples, as ac_rollout_shrink does.
bool ac_forcings_shrink(ac_forcings *forcings, int64_t samples);

#endif
