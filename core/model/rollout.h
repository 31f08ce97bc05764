// Rollouts: a model fed its own predictions, over leads and members. A rollout holds one window of frames, and its
// caller pulls each lead in turn, so memory does not grow with the leads.
//
// A call predicts `outputs` frames. The first `stride` of them become the next leads and join the window.
// A cell that is missing in the last input frame stays missing at every lead. The model's constraints act on the leads
// and on the frames that are fed back, but not on latents that are.
#ifndef AC_MODEL_ROLLOUT_H
#define AC_MODEL_ROLLOUT_H

#include "core/model/perturbation.h"

enum { AC_ABSURD_DEVIATIONS = 10000 };

typedef struct {
  int64_t members, first_member; // member k's noise depends on k alone, so an ensemble can be run in pieces
  int64_t stride;                // 0: the model's outputs
  double teacher_forcing;        // the chance, for each sample and call, that true frames join the window instead
  ac_stream stream;
  // Optional. Given a lead, it returns [batch, *space, channel] in physical units, with or without the clock channels.
  // Without it, forcings come from the batch, then the clock. It is asked for leads up to 0, the input frames, only
  // if the batch has none.
  const ac_function *forcings;
  // Optional, and read only by `ac_rollout_new`: the samples' starts, so that the batch's origin need not be
  // downloaded.
  const ac_start *starts;
  int64_t members_between; // how many members' numbers are skipped from one to the next
  const ac_value *perturb; // optional, and read only by `ac_rollout_new`: a checked perturbation of the input frames
  // For a batch from other points than the model was trained on, which the caller has found that it may run on. What
  // it knows of each point does not hold there.
  bool elsewhere;
  ac_tensor *area; // then its area weights, or NULL; read only by `ac_rollout_new`
  // For training.
  bool keeps_truth;   // for ac_rollout_truth and ac_rollout_example
  bool gives_states;  // ac_rollout_advance does not decode, and states are fed back as they are
  bool recomputes;    // the networks' activations are made again for the backward pass
  ac_tensor *latents; // optional: the batch's input and then output states, in place of its frames' values
  // Optional, and read only by `ac_rollout_new`: the times of the starts, on the host, for the same reason as `starts`.
  const double *times;
  const ac_sites *sites; // optional: where the batch's points are, for solar; by default the model's own
} ac_rollout_options;

typedef struct ac_rollout ac_rollout;

// `batch` is in physical units. Its output frames serve only teacher forcing and `keeps_truth`.
ac_rollout *ac_rollout_new(ac_model *model, const ac_batch *batch, ac_rollout_options options);
// The next lead in physical units, off the tape: [batch, member, *space, predicted].
ac_tensor *ac_rollout_next(ac_rollout *rollout);
// Which members have blown up at the lead last taken, as bool [batch, member]: before any constraint acts, a value that
// is not missing is not finite, or lies AC_ABSURD_DEVIATIONS further from the mean than it started.
ac_tensor *ac_rollout_blown(ac_rollout *rollout);
// For gradients: makes one call, on the tape, and gives normalised frames [batch, member, stride, *space, predicted].
// `training` turns dropout on.
ac_tensor *ac_rollout_advance(ac_rollout *rollout, bool training);
// The batch's output frames as states, [batch, frame, ...]; and the first call as an example (ac_model_example) for a
// rollout of one member, whose truth has the frames of one call.
ac_tensor *ac_rollout_truth(const ac_rollout *rollout);
bool ac_rollout_example(ac_rollout *rollout, ac_tensor *weights, ac_example *example);
// Drops all but the first samples, which go on exactly as they would have. From then on, the `forcings` function must
// return that many. After a failure other than a refusal, the rollout cannot be used.
bool ac_rollout_shrink(ac_rollout *rollout, int64_t samples);
// Once all leads of a call have been taken: the states that the next will see, [batch * member, inputs, ...].
// Given those, a new rollout of the same batch goes on after that many leads exactly as this one would.
ac_tensor *ac_rollout_window(ac_rollout *rollout);
bool ac_rollout_resume(ac_rollout *rollout, int64_t leads, ac_tensor *window);
// [batch, *space, predicted]: NaN where the forecast is missing.
ac_tensor *ac_rollout_mask(const ac_rollout *rollout);
// The same before a rollout is made, for a batch that fits the model and is on its device.
ac_tensor *ac_rollout_mask_of(const ac_model *model, const ac_batch *batch, bool elsewhere);

// How many frames after the start need forcings, for this many leads.
int64_t ac_rollout_reach(const ac_layout *layout, int64_t stride, int64_t leads);
// Refuses a stride beyond the model's outputs. `path` names it.
bool ac_rollout_check_stride(const ac_layout *layout, int64_t stride, const char *path);

#endif
