// The trainer. A step depends only on the seed, its number and the state in last.h5, so a resumed run matches an
// unbroken one bit for bit. Every rank of the team makes each call, and holds the same weights; rank 0 writes the
// files.
#ifndef AC_TRAIN_TRAINER_H
#define AC_TRAIN_TRAINER_H

#include "core/train/extension.h"
#include "core/train/freezing.h"
#include "core/train/history.h"
#include "core/train/objective.h"
#include "core/train/optimizer.h"

extern const ac_option ac_train_options[];

// An object.
typedef struct {
  ac_model *model;
  const ac_value *options;
  ac_stream stream;
  const char *stage; // "train", or "autoencoder" for a model with no processor
  ac_data *data;
  ac_loader *training, *validation;    // the latter is NULL if the data have no valid part
  ac_loader *selection;                // the windows of best_by, if that is given
  const ac_latent_cache *latents;      // optional
  const ac_augmentation *augmentation; // optional
  double reading_seconds;              // that this process's steps have spent on getting their batches
  ac_objective objective;
  ac_buckets *buckets;
  ac_optimizer *optimizer;
  int64_t steps, validate_every; // settled from the options
  ac_history *history;
  int64_t step, best_step;
  double first_loss, best_loss; // the latter is the distance of best_by's score from the ideal, if that is given
  bool diverged;
  // On the device, so that one download brings both: float64 [2], and views of its items.
  struct {
    ac_tensor *both, *loss, *norm;
  } outcome;
  const ac_batch_share *ahead; // the batch of step `ahead_step`, read while the device was busy; or NULL
  int64_t ahead_step;
  int64_t warmup;       // settled from the options
  double gradient_norm; // of the last step, before clipping
  const ac_freezing *freezing;
  ac_extension extension; // all zero unless steps were added to the run
} ac_trainer;

// Refuses whatever is wrong with the checked `options` of the train stage, without reading any values.
ac_trainer *ac_trainer_new(ac_model *model, ac_data *data, const ac_value *options, int64_t seed);
// Before its first step: leaves out the windows with gaps that have been found since it was made.
bool ac_trainer_replan(ac_trainer *trainer);
// Takes the next step. A diverging loss fails, naming the step. One that runs out of memory changes nothing, and can
// be tried again. The host waits for the device once, at the end.
bool ac_trainer_step(ac_trainer *trainer, double *loss, double *rate);
// The loss on the valid part, with the same noise each time, and with the averaged weights if those are kept.
bool ac_trainer_validate(ac_trainer *trainer, double *loss);
// The same for best_by, as ac_selection_score gives it.
bool ac_trainer_score(ac_trainer *trainer, double *score, double *distance);

// The stage's file in a run folder. An autoencoder has its own, of which the best is checkpoints/autoencoder.h5.
typedef enum { AC_FILE_LAST, AC_FILE_BEST, AC_FILE_HISTORY } ac_training_file;
const char *ac_trainer_file(const ac_trainer *trainer, const char *folder, ac_training_file file);
// Restores the model, its statistics and the trainer from the last checkpoint.
bool ac_trainer_resume(ac_trainer *trainer, const char *folder);
// Trains to the last step, or until its patience ends, and writes those files. Asked to stop, or at time_limit after
// `started` (ac_seconds), it saves and fails with AC_STOPPED. `data_key` stands for the data in a cache of latents.
bool ac_trainer_run(ac_trainer *trainer, const char *folder, double started, const char *data_key);

// The seconds in a checked train.time_limit.
double ac_duration_seconds(const ac_value *duration);

#endif
