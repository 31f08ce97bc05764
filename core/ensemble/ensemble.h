// Ensembles started from data: what the calibrate, evaluate and forecast stages share.
#ifndef AC_ENSEMBLE_ENSEMBLE_H
#define AC_ENSEMBLE_ENSEMBLE_H

#include "core/batch/batch_sizes.h"
#include "core/data/starts.h"
#include "core/model/members.h"

// clang-format off
#define AC_ENSEMBLE_OPTIONS                                                                                            \
  {.name = "members", .type = AC_OPTION_INTEGER, .fallback = "1", .help = "ensemble members", AC_RANGE(1, 1e6)},       \
  {.name = "stride", .type = AC_OPTION_INTEGER, .help = "frames kept of each model call; by default all",              \
   AC_AT_LEAST(1)},                                                                                                    \
  {.name = "batch_size", .affects = AC_AFFECTS_NOTHING, .type = AC_OPTION_INTEGER,                                     \
   .help = "starts that a rank rolls out together; by default chosen from the grid", AC_RANGE(1, 1e6)},                \
  AC_PERTURB_OPTION
// clang-format on

// An object.
typedef struct {
  ac_model *model;
  ac_data *data;
  const ac_starts *starts;
  int64_t leads, members, stride, batch_size;
  ac_stream stream;
  // How many starts reach each lead; they are then sorted longest first. NULL if all reach the last.
  const ac_batch_sizes *sizes;
  const ac_value *perturb; // optional
} ac_ensemble;

// Takes the checked options of the stage called `stage`, and refuses starts whose forcings do not cover every lead.
// A start and member get the same noise in every stage.
ac_ensemble *ac_ensemble_new(ac_model *model, ac_data *data, const ac_starts *starts, int64_t leads,
                             const ac_value *options, const char *stage, int64_t seed);
// The same, but each start runs to a gap or to the end of its range, and `leads` is the longest run. One whose last
// call would need forcings from beyond the data ends with the call before, and that is logged.
ac_ensemble *ac_ensemble_to_ends(ac_model *model, ac_data *data, const ac_starts *starts, const ac_frame_range *ranges,
                                 const ac_value *options, const char *stage, int64_t seed);

// How many leads a start has, and how many of the first starts reach a lead (from 0).
int64_t ac_ensemble_leads(const ac_ensemble *ensemble, int64_t start);
int64_t ac_ensemble_reaching(const ac_ensemble *ensemble, int64_t lead);

// Whether some members must be identical, for want of noise and perturbations.
bool ac_ensemble_repeats_members(const ac_ensemble *ensemble);

// Consecutive members of `count` starts, which are numbered first, first + step and so on.
typedef struct {
  int64_t first, step, count;
  int64_t first_member, members;
} ac_piece;

// The rollout reads `piece->count` again whenever it needs forcings. One that `resumes` is not perturbed.
ac_members *ac_ensemble_rollout(const ac_ensemble *ensemble, const ac_piece *piece, bool resumes);

// One lead of a piece. From one lead to the next, its count may fall.
typedef struct {
  ac_piece piece;
  int64_t lead;        // from 0
  ac_tensor *forecast; // [count, members, *space, predicted]
  ac_tensor *mask;     // [count, *space, predicted]
} ac_ensemble_frame;

// How far the team has come: the starts before `first` are finished, and the next `count` have had `lead` leads.
typedef struct {
  int64_t first, count, lead;
} ac_position;

typedef struct {
  double *values;
  int64_t count;
} ac_sums;

// Where the frames go. Each member of each frame reaches the sink of exactly one rank. All but `take` are optional.
typedef struct {
  void *context;
  bool (*take)(void *context, ac_ensemble_frame frame); // in a scope of its own
  bool needs_all_members;                               // of a start, in one frame
  // All that the sink remembers, as numbers that add up over the ranks. They are saved and restored for it.
  const ac_sums *sums;
  int sum_count;
  // On every rank, before any frame. `reopen` follows the restoring of the sums; if it clears `*intact`, on all ranks
  // alike, or if there is nothing to go on from, the sums are zeroed and `create` is called.
  bool (*reopen)(void *context, ac_position position, bool *intact);
  bool (*create)(void *context);
  bool (*flush)(void *context);  // brings the sums and the disk up to date with the frames taken
  bool (*finish)(void *context); // on the first rank, with the team's sums, which are saved if it is stopped
  bool needs_survivors;          // the run fails, and its saved work is dropped, once every member has blown up
  bool (*gather)(void *context); // on every rank, about once a second: for what the ranks must pass on as they go
} ac_sink;

// Where and when a stage saves its work, so that a later run can go on with it.
typedef struct {
  const char *path;  // of the progress file
  const char *key;   // stands for all that the result depends on: progress under another key is not used
  double deadline;   // in ac_seconds
  double save_every; // seconds, at least
} ac_progress_file;

// Every rank calls this, to roll out its share of the starts and members. A stop request on any rank, or the deadline,
// makes all fail with AC_STOPPED, but never before one model call. With a `progress`, the work is saved then and from
// time to time, and goes on from where it was saved. Members that blew up or strayed are findings.
bool ac_ensemble_run(const ac_ensemble *ensemble, const char *task, const ac_sink *sink,
                     const ac_progress_file *progress);

// How long that would take one rank, from timing a few model calls.
bool ac_ensemble_estimate(const ac_ensemble *ensemble, double *seconds);

// The bytes that its rollouts take at the least on each of `ranks`, beside the weights and the networks' work space.
double ac_ensemble_bytes(const ac_ensemble *ensemble, int64_t ranks);

#endif
