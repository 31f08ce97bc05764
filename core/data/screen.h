// Screening: reading the frames that a run will use before it uses them, and refusing those that would spoil it.
// Every rank of the team makes each call. They share the reading, and all come to the same verdict.
#ifndef AC_DATA_SCREEN_H
#define AC_DATA_SCREEN_H

#include "core/data/extremes.h"
#include "core/data/starts.h"

// An object. Its slots are the layout's predicted fields and forcings, then the source's constants, its scalars, and
// the time-varying fields that give the weights and the mask.
typedef struct {
  ac_data *data;
  int varying, slots;
  ac_extremes *extremes;   // [slot]: what this rank has seen
  ac_value_range *trusted; // [slot]
  struct ac_screened_source *sources;
  int source_count;
  ac_value *records; // a list of the statistics of trained models; see provenance.h
  bool has_training; // it has read the training part
} ac_screen;

ac_screen *ac_screen_new(ac_data *data);
// The statistics of a model that was trained earlier, whose frames and dates must not be scored. With `trusts`, they
// are for the data's layout, and what lay within its range in training is not wild now.
bool ac_screen_add_model(ac_screen *screen, const ac_value *statistics, bool trusts);
// Reads the training part, and leaves its statistics and its empty frames with the data.
bool ac_screen_training(ac_screen *screen);
// Frames of the predicted fields in any source. Unless that is the data's own, `channels` are its fields, with -1 for
// one that it lacks.
bool ac_screen_frames(ac_screen *screen, ac_source *source, const int *channels, const ac_start *frames, int64_t count);

// The frames that rollouts from some starts read.
typedef struct {
  const char *stage;
  ac_part part;        // that they are scored on; AC_PARTS for a forecast, which reads no truth
  const ac_data *data; // the screen's, or those with other forcings
  const ac_start *starts;
  int64_t count;
  const int64_t *leads; // for each start: the frames of truth after it
  const int64_t *reach; // and those of forcings; NULL if no model is run
  bool listed;          // the user chose each start, so each must have all its inputs
  bool is_unseen;       // they must be new to every model, and not just unlike the data's training part
  // Empty frames are noted as gaps. If any is new, it judges no start, and the caller must choose them again.
  bool notes_gaps;
  bool searches_part; // the caller would then turn to frames that have not been read, so all the part's gaps are found
} ac_screened_windows;

// Refuses fields that are missing throughout, and truth that was trained on. `*doubt` is set to a phrase for a
// finding, or to NULL.
bool ac_screen_windows(ac_screen *screen, const ac_screened_windows *windows, const char **doubt);

// Refuses wild values among all that it has read, and fields that float32 flattens.
bool ac_screen_judge(ac_screen *screen);

#endif
