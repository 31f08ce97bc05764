// Reading this rank's share of each batch of windows.
#ifndef AC_TRAIN_BATCH_SHARE_H
#define AC_TRAIN_BATCH_SHARE_H

#include "core/data/augment.h"
#include "core/data/dataset.h"
#include "core/train/latent_cache.h"

// An object.
typedef struct {
  const ac_batch *batch; // on the loader's device; NULL if the share is empty
  ac_tensor *latents;    // optional: [sample, inputs + leads, ...]; the batch's frames are then 0
  const ac_start *starts;
  int64_t count, whole; // samples here, and on all ranks together
  int64_t leads;
  const double *times; // of the starts
} ac_batch_share;

typedef struct {
  ac_loader *loader;                   // over an ac_dataset; its batches are numbered on through the epochs
  const ac_augmentation *augmentation; // optional
  const ac_latent_cache *latents;      // optional, but not beside an augmentation
} ac_windows;

// `leads` is at most the data set's.
ac_batch_share *ac_batch_share_read(ac_windows windows, int64_t number, int64_t leads);
// Starts to read that share's files on another thread.
void ac_batch_share_prefetch(ac_windows windows, int64_t number, int64_t leads);

#endif
