// The loss of one batch, which is shared out among the ranks and may be taken in pieces. However it is cut, each sample
// gets the same noise and the same weight.
//
// An autoencoder is scored on frames that it reconstructs, and a generative processor by its own loss. Any other model
// is rolled out, and scored on its latents if its autoencoder is frozen, or else on its frames.
#ifndef AC_TRAIN_OBJECTIVE_H
#define AC_TRAIN_OBJECTIVE_H

#include "core/model/rollout.h"
#include "core/train/batch_share.h"
#include "core/train/buckets.h"

typedef struct {
  ac_model *model;
  const ac_value *options; // of the stage
  ac_tensor *area;         // on the model's device, or NULL
  ac_tensor_sums *sums;
  ac_tensor *field_weights; // [predicted], with a mean of 1, on the model's device; or NULL
} ac_objective;

// Refuses options that do not suit the model. `stage` names them.
bool ac_objective_check(const ac_model *model, const ac_value *options, const char *stage);
// Sets the float64 scalar `loss` to this rank's part of the batch's loss: the parts add up to it. With `buckets`, this
// is a training step, and that part's gradients are added to the parameters'.
bool ac_objective_run(const ac_objective *objective, const ac_batch_share *share, ac_stream stream, ac_tensor *loss,
                      ac_buckets *buckets);
// All of a share's output frames as a loss sees them: normalised, and NaN where they or the forecast are missing.
ac_tensor *ac_objective_truth(const ac_objective *objective, const ac_batch_share *share);

#endif
