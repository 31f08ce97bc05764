// The stages of a run, behind one interface. A stage is planned first, which refuses whatever is wrong without running
// the model or writing a file, and is run later. Every rank of the team makes each call.
#ifndef AC_RUN_STAGE_H
#define AC_RUN_STAGE_H

#include "core/ensemble/ensemble.h"

typedef struct ac_stage_type ac_stage_type;

// An object.
typedef struct ac_stage {
  const ac_stage_type *type;
  const ac_value *config, *options; // the whole of the checked config, and this stage's table in it
  ac_data *data;
  ac_model *model;
  int64_t seed;
  const struct ac_stage *calibration; // the calibrate stage that will have run before this one, or NULL
  // Set by `plan`.
  void *work;            // the kind's own object, which the stage holds
  ac_ensemble *ensemble; // of a stage that rolls one out
  const ac_value *files; // a list of those that it reads beside the data's, or NULL
  ac_value *settled;     // the options whose defaults it chose
  const char *doubt;     // a finding that the screening of its data has left for it to make when it runs; or NULL
  int64_t known_gaps;    // the `changes` of the data's empty frames when it was last planned
} ac_stage;

typedef struct {
  const char *path; // the file to write; for training, the run folder
  const char *key;  // stands for all that the result depends on
  double started;   // the ac_seconds from which the time limit counts
} ac_stage_output;

struct ac_stage_type {
  const char *name; // its key in a config
  bool (*plan)(ac_stage *stage);
  // Counts by name, such as steps or starts.
  ac_value *(*sizes)(const ac_stage *stage);
  // The least bytes of each thing that it keeps in memory or on disk, where `ranks` of `capacity` bytes share the work.
  ac_value *(*footprint)(const ac_stage *stage, int64_t ranks, double capacity);
  // How long one rank would take, from timing a little of the work. That may change the model's weights.
  bool (*estimate)(ac_stage *stage, double *seconds);
  // Optional: takes up the work saved in a run folder. Stages without it find their own progress when they run.
  bool (*resume)(ac_stage *stage, const char *folder);
  bool (*run)(ac_stage *stage, ac_stage_output output);
  // Optional: hears that it was lengthened after step `from`, when it had aimed at `earlier_steps`.
  void (*extend)(ac_stage *stage, int64_t from, int64_t earlier_steps);
  // Optional: in place of calling `plan` again, once empty frames have been found.
  bool (*replan)(ac_stage *stage);
};

extern const ac_stage_type ac_autoencoder_stage, ac_train_stage, ac_calibrate_stage, ac_evaluate_stage,
    ac_forecast_stage;

// `calibration` may be NULL.
ac_stage *ac_stage_plan(const char *name, const ac_value *config, ac_data *data, ac_model *model,
                        const ac_stage *calibration);
// Whether empty frames have been found since it was planned; and the remedy for that, before it resumes or runs.
bool ac_stage_is_stale(const ac_stage *stage);
bool ac_stage_refresh(ac_stage *stage);

#endif
