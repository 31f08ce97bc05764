// Losses. One that has the name of a score equals that score.
#ifndef AC_TRAIN_LOSS_H
#define AC_TRAIN_LOSS_H

#include "core/tensor/ops.h"
#include "core/train/tensor_sums.h"

typedef struct ac_loss {
  ac_component component;
  int64_t least_members;
  // forecast [batch, member, time, *space, channel]; truth and weights [batch, time, *space, channel]. Missing truth is
  // 0 and has weight 0. The weights' mean is 1, so the mean of weights times a pointwise loss is the loss.
  ac_tensor *(*compute)(const struct ac_loss *loss, const ac_value *options, ac_tensor *forecast, ac_tensor *truth,
                        ac_tensor *weights);
  bool scripted;
} ac_loss;

// The check of an option that takes a loss: a component of kind "loss", or a function of (forecast, truth, weights).
const ac_value *ac_loss_check(const ac_value *value, const char *path);
bool ac_loss_check_members(const ac_value *loss, int64_t members);

// `truth` is NaN where it is missing; `area` is [*space], or NULL.
ac_tensor *ac_loss_of(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *area);
// The same in two parts, for a batch of `whole` samples that is cut up. The weights' mean is 1 over all of it, which
// with `sums` lies on all the team's ranks; `truth` may then have no samples. The batch's loss is the mean over its
// samples of their pieces' losses.
ac_tensor *ac_loss_weights(ac_tensor *truth, ac_tensor *area, int64_t whole, ac_tensor_sums *sums);
ac_tensor *ac_loss_weighted(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights);
bool ac_loss_is_scripted(const ac_value *loss);
// `x` where `valid` is true and 0 elsewhere. A product would let NaN and infinity through.
ac_tensor *ac_only_where(ac_tensor *x, ac_tensor *valid);
// Calls a scripted loss, and checks what it returns.
ac_tensor *ac_loss_call_function(const ac_function *function, const ac_value *arguments);

#endif
