// The option `field_weights`: how much each predicted field counts in the loss.
#ifndef AC_TRAIN_FIELD_WEIGHTS_H
#define AC_TRAIN_FIELD_WEIGHTS_H

#include "core/train/trainer.h"

const ac_value *ac_field_weights_check(const ac_value *value, const char *path);
// Refuses weights that name no field, or that could not reach the loss. It reads no data.
bool ac_field_weights_suit(const ac_trainer *trainer);
// Gives the objective its weights, unless it has them or needs none. "tendency" reads some training windows, always the
// same, and needs the model's statistics.
bool ac_field_weights_settle(ac_trainer *trainer);

#endif
