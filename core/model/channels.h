// What each channel of a model's networks stands for, as names by which two models' channels can be matched.
#ifndef AC_MODEL_CHANNELS_H
#define AC_MODEL_CHANNELS_H

#include "core/model/model.h"

// In the order in which they lie along an axis of a parameter that has more than one kind.
typedef enum { AC_CHANNELS_OUT, AC_CHANNELS_IN, AC_CHANNELS_COND, AC_CHANNEL_KINDS } ac_channel_kind;

// Lists of names. They are only numbers where an encoder written in Lua arranges the channels.
const ac_value *ac_processor_channels(const ac_model *model, ac_channel_kind kind);
const ac_value *ac_autoencoder_channels(const ac_model *model, ac_channel_kind kind);
// Of one latent frame: the fields, if the autoencoder has no weights to mix them with.
const ac_value *ac_latent_channels(const ac_model *model);
// Of one frame, in a role. The clocks count among the forcings.
ac_value *ac_role_channels(const ac_layout *layout, ac_role role);
// The place of a name in such a list, or -1.
int ac_channel_find(const ac_value *names, const char *name);

#endif
