// Scores. A cell is one sample, lead and channel. Most scores are means of their cells' values. A pooled one, such as
// rmse, takes the means of a few moments over samples and leads, and its roots and ratios last. The value for all
// channels is the mean of theirs. Points whose truth is NaN or whose weight is 0 are left out, and so is a cell with no
// other. A NaN forecast at a valid point makes its cell's scores NaN.
#ifndef AC_SCORE_SCORE_H
#define AC_SCORE_SCORE_H

#include "core/backend/moment_sums.h"
#include "core/ensemble/ensemble.h"
#include "core/tensor/ops.h"

// One lead of some samples. All but the forecast and the truth may be NULL.
typedef struct {
  ac_tensor *forecast;    // [batch, member, *space, channel]
  ac_tensor *truth;       // [batch, *space, channel]
  ac_tensor *weights;     // [*space]
  ac_tensor *climatology; // [*space, channel], or one for each sample; without it, acc is undefined
  ac_tensor *margins;     // [the plan's margin_count, channel], by which this lead's intervals are widened at both ends
  const int64_t *samples; // [batch], on the host: which start each is, below the plan's `samples`. NULL: 0, 1, ...
  const int64_t *groups;  // [batch], on the host: each one's bootstrap group, below the plan's `groups`. NULL: 0
} ac_scored_frame;

// What a score is made from.
typedef enum {
  AC_BASIS_CELL,      // by `from_moments` or `from_cell`
  AC_BASIS_ANOMALIES, // by `from_moments`, with a climatology
  AC_BASIS_COVERAGE,  // this and the next two: at the option `level`, or without one at the standard levels
  AC_BASIS_FAIR_COVERAGE,
  AC_BASIS_WINKLER,
  AC_BASIS_POWER, // this and the next: the rings of `band`
  AC_BASIS_COHERENCE,
  AC_BASIS_EVENTS, // by `from_events`: whether values reach the option `threshold`
  AC_BASIS_ENERGY, // this and the next: all leads of a sample together
  AC_BASIS_VARIOGRAM,
} ac_score_basis;

typedef enum { AC_BAND_LOW, AC_BAND_MID, AC_BAND_HIGH, AC_BAND_TAIL, AC_BAND_FIRST_THREE } ac_band;

// Which members a score takes. A name that ends in _member_0 and so on, or _member_avg, is that of a score of
// AC_MEMBERS_POOLED, made for one member alone or for each in turn.
typedef enum { AC_MEMBERS_TOGETHER, AC_MEMBERS_POOLED, AC_MEMBERS_LAST_NEEDED, AC_MEMBERS_EACH } ac_score_members;

enum { AC_MOST_POOLED = 3 };

// The events of one cell, on a grid padded in front to three axes. Points that are left out have the weight 0.
typedef struct {
  int64_t size[AC_MAX_SPACE];
  bool wraps[AC_MAX_SPACE];
  const double *weights;
  double *observed; // 1 or 0
  double *forecast; // the share of members with the event; for a score of the ensemble mean, 1 or 0
} ac_events;

typedef struct ac_score {
  ac_component component;
  int64_t least_members;
  // The score of a cell, from its moments (ac_moment).
  double (*from_moments)(const double *moments, double members, const ac_value *options);
  // Or from the cell itself, shaped as a loss takes it, with one sample, lead and channel: forecast [1, member, 1,
  // *space, 1]; truth and weights [1, 1, *space, 1]. The weights' mean is 1, and all three are 0 at points left out.
  bool (*from_cell)(const struct ac_score *score, const ac_value *options, ac_scored_frame cell, double *value);
  double ideal; // what a perfect forecast scores; NaN if there is no such value
  int wants;    // flags of ac_moment_want
  ac_score_basis basis;
  ac_score_members takes;
  ac_band band;
  // The moments that `from_moments` reads, if the score has the option `pooled`.
  int pooled_count, pooled[AC_MOST_POOLED];
  // The two weighted sums of a cell whose ratio, once pooled, is the score. It may spoil the events.
  bool (*from_events)(ac_events events, const ac_value *options, double sums[2]);
  bool complement;   // the score is 1 less that ratio
  bool of_mean;      // it sees only the ensemble mean
  bool rates_spread; // it says whether the spread is right, and not whether the forecast is good
  bool is_unitless;  // the same for a field in any units
} ac_score;

// What a score is called in tables: its type, and its threshold and window too if the list has that type twice.
const char *ac_score_label(const ac_value *scores, int index);
// The first score of a list that has this label, or -1.
int ac_score_find(const ac_value *scores, const char *label);
static inline const ac_score *ac_score_type(const ac_value *score) {
  return ac_registry_find("score", ac_get_string(score, "type"));
}
static inline bool ac_score_is_spectral(const ac_score *type) {
  return type->basis == AC_BASIS_POWER || type->basis == AC_BASIS_COHERENCE;
}
// An option's check, which refuses two scores with one label.
const ac_value *ac_scores_check(const ac_value *scores, const char *path);

// The same as the type's `ideal`, except that a coverage's is its level. `score` is a checked component.
double ac_score_ideal(const ac_value *score);

// The standard levels are 0.05, 0.10, ..., 0.95.
enum { AC_STANDARD_LEVELS = 19 };
static inline double ac_standard_level(int index) { return (index + 1) / 20.0; }

// What a scorer will be given. Those after `members` may be left zero.
typedef struct {
  const ac_value *scores; // a list of checked components of kind "score"
  int64_t leads, channels, members;
  ac_shape grid;   // needed for spectra, spectral scores and the variogram
  int64_t samples; // of all ranks together; needed for energy and variogram, which take all leads of a sample together
  int64_t groups;  // the memory of the sums grows with this
  // As in evaluate.windows: a list of { first lead, last lead }, from 1. Energy and variogram are defined only for
  // these, for single leads and for the whole range.
  const ac_value *windows;
  // The levels of the frames' margins. If there are any, interval scores at other levels are undefined.
  const double *margin_levels;
  int margin_count;
  const ac_grid *geometry; // optional: suits spectra and neighbourhoods to the grid, which otherwise counts as periodic
  ac_fields fields;        // optional: for thresholds by field
  bool baseline;           // the forecast is a single one, for comparison
  bool diagnostics; // keep the rank histogram and the coverage at the standard levels, if there are several members
  bool spectra;     // keep the ring spectra. They are worked out on the host, so each frame waits for the device
} ac_scoring;

// Sums of scores by lead and channel, in double. An object.
typedef struct {
  const ac_value *scores; // a list of checked components of kind "score"
  const ac_score **types;
  int64_t leads, channels, members;
  struct ac_scorer_state *state;
} ac_scorer;

// Scores that need more members than there are stay undefined.
// Refuses, with the cost and the remedy, a score that would take too long or too much memory; `ac_scoring_check` does
// just that, and allocates little.
ac_scorer *ac_scorer_plan(ac_scoring plan);
bool ac_scoring_check(ac_scoring plan);
// All that the scorer remembers, as numbers that add up over ranks, whichever of them each frame went to. They
// are complete after `ac_scorer_finish`.
ac_sums ac_scorer_sums(const ac_scorer *scorer);
// Off the CPU, it seldom waits for the device, unless a score is made `from_cell`, from spectra or from all leads; so
// the sums lag until `ac_scorer_finish` is called.
bool ac_scorer_add(ac_scorer *scorer, int64_t lead, ac_scored_frame frame);
bool ac_scorer_finish(ac_scorer *scorer);
// The mean over leads `first` up to `end`, and over one channel or, if that is -1, all. False, with no error, if the
// score is undefined there.
bool ac_scorer_mean(const ac_scorer *scorer, int score, int64_t first, int64_t end, int64_t channel, double *value);
// The same, where group g counts `times[g]` times: one draw of a bootstrap. NULL counts each once.
bool ac_scorer_resampled_mean(const ac_scorer *scorer, int score, int64_t first, int64_t end, int64_t channel,
                              const double *times, double *value);

enum { AC_DRAWS_AT_ONCE = 64, AC_MOST_DRAWN_GROUPS = 32 };
typedef struct {
  const double *times; // group g counts times[g * stride + d] times in draw d
  int64_t count, stride;
} ac_draws;
// The same bits for up to AC_DRAWS_AT_ONCE draws, much faster. The channel cannot be -1.
void ac_scorer_drawn_means(const ac_scorer *scorer, int score, int64_t first, int64_t end, int64_t channel,
                           ac_draws draws, double *values, bool *defined);

// How many cells of a lead and channel had a valid point.
double ac_scorer_cells(const ac_scorer *scorer, int64_t lead, int64_t channel);

typedef enum {
  AC_DIAGNOSTIC_RANKS,           // [lead, channel, members + 1], each row summing to 1
  AC_DIAGNOSTIC_COVERAGE,        // [lead, channel, AC_STANDARD_LEVELS]
  AC_DIAGNOSTIC_FAIR_COVERAGE,   // the same
  AC_DIAGNOSTIC_MEMBER_SPECTRUM, // [lead, channel, ring]: the mean power of a mode
  AC_DIAGNOSTIC_TRUTH_SPECTRUM,  // the same
  AC_DIAGNOSTIC_WAVENUMBERS,     // [ring]: the outer edges, in cycles per grid step
  // [lead, channel, members + 1], for the first `brier`: by the number of members with its event, the share of all
  // points, and the share that had the event as well.
  AC_DIAGNOSTIC_FORECAST_EVENTS,
  AC_DIAGNOSTIC_OBSERVED_EVENTS,
} ac_diagnostic;

// Whether the plan asked for it, and the members and the grid allow it.
bool ac_scorer_has(const ac_scorer *scorer, ac_diagnostic which);
// Its mean over samples, as float64 on the CPU; NaN where there was no cell.
ac_tensor *ac_scorer_diagnostic(const ac_scorer *scorer, ac_diagnostic which);

// The `brier` whose events it counts, or NULL.
const ac_value *ac_scorer_reliability_score(const ac_scorer *scorer);
// How its spectra are taken: "periodic", "tapered" or "zonal".
const char *ac_scorer_spectrum_kind(const ac_scorer *scorer);

// The central intervals of a forecast [batch, member, *space, channel] at `count` levels (on the host, between 0 and
// 1), as float64 [2, level, batch, *space, channel] on its device: lower ends, then upper. NaN where a member is.
ac_tensor *ac_interval_ends(ac_tensor *forecast, const double *levels, int count);

// Refuses a score that is undefined for so few members.
bool ac_score_check_members(const ac_value *score, int64_t members);

// The CRPS family's weight on the sum over pairs: 0 gives the plain CRPS, 1 the fair one.
double ac_crps_pair_weight(double fairness, double members);
// clang-format off
#define AC_CRPS_ALPHA                                                                                                  \
  {.name = "alpha", .type = AC_OPTION_NUMBER, .fallback = "0.95",                                                      \
   .help = "1 is the fair CRPS; less mixes in the plain one", .range = {.high = 1, .low_open = true}}
// clang-format on

// Refuses all but a forecast [batch, member, lead, *space, channel], a truth [batch, lead, *space, channel] and
// optional weights [*space].
bool ac_check_forecast_shapes(const ac_tensor *forecast, const ac_tensor *truth, const ac_tensor *weights);
// Scores a whole forecast, given as a frame whose forecast and truth have those shapes. It fills in the plan's sizes,
// and refuses a score that lacks its members or its climatology.
ac_scorer *ac_scorer_of_forecast(ac_scoring plan, ac_scored_frame whole);
// A score as float64 on the CPU, with the axes of lead and channel that are kept; NaN where it is undefined.
ac_tensor *ac_scorer_table(const ac_scorer *scorer, int score, bool by_lead, bool by_channel);
// The same for a whole forecast's rank histogram, with a last axis of members + 1.
ac_tensor *ac_rank_histogram(ac_scored_frame whole, bool by_lead, bool by_channel);

#endif
