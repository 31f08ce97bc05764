// Screening all that the stages of a run will read, before the first of them begins.
#ifndef AC_RUN_SCREENING_H
#define AC_RUN_SCREENING_H

#include "core/run/stage.h"

typedef struct {
  ac_stage *const *stages;
  int count;
  ac_data *data;
  const ac_model *model;  // that the last stages run
  bool is_new;            // it is yet to get its statistics from the training part
  const ac_model *source; // the one that a new model is fine-tuned from, or NULL
  bool from_checkpoint;   // the config names one, so its split says nothing of what the model has seen
} ac_screening;

// Every rank calls this. It refuses as core/data/screen.h does, and leaves lesser doubts with the stages.
bool ac_screen_stages(const ac_screening *screening);

#endif
