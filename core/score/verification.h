// Forecasts against the truth and against baselines, on the whole grid and in regions. The evaluate stage and
// `autocast score` share this. All sources are scored on the same points.
#ifndef AC_SCORE_VERIFICATION_H
#define AC_SCORE_VERIFICATION_H

#include "core/climatology/climatology.h"
#include "core/score/scorecard.h"

// An object.
typedef struct {
  ac_scorecard_plan plan; // whose sources a caller may add to before it begins
  const char *stage;      // leads its findings
  ac_climatology *climatology;
  int64_t cycle;       // frames in a day or a year, for the baseline of that name; 0 if there is none
  bool repeats;        // its members are known to be identical, and a finding has said so
  int card_count;      // the whole grid's, and then one for each region
  const bool **inside; // [card][point]; NULL for the first
  // Once it has begun.
  struct ac_verifying *work;
  const ac_sums *sums;
  int sum_count;
} ac_verification;

// The check of the option `regions`.
const ac_value *ac_regions_check(const ac_value *value, const char *path);

// Takes a draft with its options, data, starts, leads and seed, and the model's members. Refuses whatever is wrong,
// and reads no frame.
ac_verification *ac_verification_plan(const ac_scorecard_plan *draft, const char *stage, bool mean_is_known);
// Has the frames screened that the baselines will read.
bool ac_verification_screen(const ac_verification *verification, ac_screen *screen, bool mean_is_known);
// Every rank calls this. It makes the climatology, of which the all-time mean may be known, and the sums. The result
// is a copy, which belongs to the scope, as must anything that `plan` points to.
ac_verification *ac_verification_begin(const ac_verification *planned, const ac_scorecard_plan *plan,
                                       ac_tensor *known_mean, ac_device *device);

// One lead of some starts. Tensors lie on the device that it began with.
typedef struct {
  ac_piece piece;
  int64_t lead;                     // from 0
  ac_tensor *truth;                 // from ac_verification_truth
  ac_tensor *forecasts[AC_SOURCES]; // [count, member, *space, predicted], of each source that is no baseline
  ac_tensor *margins;               // for AC_SOURCE_WIDENED
} ac_verified_frame;

// [count, *space, predicted]: missing wherever the start is, or the optional `mask`.
ac_tensor *ac_verification_truth(ac_verification *verification, ac_piece piece, int64_t lead, ac_tensor *mask);
// Follows that call.
bool ac_verification_add(ac_verification *verification, ac_verified_frame frame);
bool ac_verification_flush(ac_verification *verification);
// Once the sums are complete: makes the findings, and writes the files of ac_scorecard_write beside `path`, and those
// of each region in regions/NAME there.
bool ac_verification_finish(const ac_verification *verification, const char *path);

#endif
