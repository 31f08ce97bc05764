// train.freeze: the parameters that an optimizer is not given.
#ifndef AC_TRAIN_FREEZING_H
#define AC_TRAIN_FREEZING_H

#include "core/model/model.h"

// An object. Its tables divide those of the model's parameters that could be trained.
typedef struct {
  const ac_value *trained, *frozen;
} ac_freezing;

// `prefixes` is a list, or NULL. Refuses one that no name has, and a list that leaves nothing to train.
ac_freezing *ac_freezing_new(const ac_model *model, const ac_value *prefixes, const char *stage);
// While it is applied, the frozen parameters require no gradient, so that the tape neither keeps nor computes theirs.
void ac_freezing_apply(const ac_freezing *freezing, bool applied);

#endif
