// The memory and disk that training takes at the least, known before it starts.
#ifndef AC_TRAIN_FOOTPRINT_H
#define AC_TRAIN_FOOTPRINT_H

#include "core/train/trainer.h"

// In bytes. The first three are on each rank's device at once, and the others are files.
typedef struct {
  double weights; // with their gradients and the optimizer's state
  double batch, activations;
  double last, best, latents;
} ac_training_footprint;

// For work that `ranks` share. The activations are measured on one row and on two, but only if they might pass
// `capacity` bytes; otherwise they count as 0, and no network is run. The model needs no statistics, and is left as it
// was.
bool ac_trainer_footprint(const ac_trainer *trainer, int64_t ranks, double capacity, ac_training_footprint *footprint);

#endif
