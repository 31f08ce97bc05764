// The members of a forecast: a rollout for each of a model's checkpoints, whose members are interleaved.
// Each function does what its namesake in rollout.h does.
#ifndef AC_MODEL_MEMBERS_H
#define AC_MODEL_MEMBERS_H

#include "core/model/rollout.h"

typedef struct ac_members ac_members;

ac_members *ac_members_new(ac_model *model, const ac_batch *batch, ac_rollout_options options);
ac_tensor *ac_members_next(ac_members *members);
ac_tensor *ac_members_blown(ac_members *members);
bool ac_members_shrink(ac_members *members, int64_t samples);
// That of the first member.
ac_tensor *ac_members_mask(const ac_members *members);

// Checkpoints may have states of different shapes, so a window is a flat row, padded to this many numbers.
int64_t ac_members_window_size(ac_model *model, ac_shape grid);
// float32 [sample * member, size], on the CPU.
ac_tensor *ac_members_windows(ac_members *members);
bool ac_members_resume(ac_members *members, int64_t leads, ac_tensor *windows);

#endif
