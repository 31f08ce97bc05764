// What the scorer's files share.
#ifndef AC_SCORE_SCORER_STATE_H
#define AC_SCORE_SCORER_STATE_H

#include "core/score/score.h"

// On a whole circle of longitudes, a spectrum is taken along each row. Otherwise it is taken over all axes, and those
// that are not periodic are tapered.
typedef enum { AC_SPECTRUM_PERIODIC, AC_SPECTRUM_TAPERED, AC_SPECTRUM_ZONAL } ac_spectrum_kind;

// The rings of wavenumber on a grid. An object.
typedef struct {
  ac_spectrum_kind kind;
  const double *taper;  // [points], with a mean square of 1; NULL for none
  int64_t count, modes; // the modes are those of a real transform, whose last axis is halved
  double largest;       // wavenumber
  int32_t *ring;        // [modes], from 0; -1 for the mean
  double *share;        // [modes]: what each one's power adds to its ring's mean
} ac_rings;

// Where one score keeps its sums.
typedef struct {
  bool defined;
  int64_t column, columns; // in the table; a score has one for each standard level, pooled moment or sum of events
  bool pooled;
  int level[AC_STANDARD_LEVELS]; // for each column, its index in the kernel's levels
  // For a score over all leads: the place of its [sample, channel, kept], and the variogram's entries for each frame.
  int64_t place, kept, entries;
  double *totals; // [span, group, channel, 2], worked out from that when first needed
} ac_score_slot;

typedef struct {
  int64_t first, end;
} ac_span;

typedef struct {
  int64_t lead, group;
} ac_pending;

// An object.
typedef struct ac_scorer_state {
  ac_scoring plan;
  ac_score_slot *slots;
  int64_t columns, span_count;
  ac_span *spans;  // of leads: the whole range, then the windows
  ac_rings *rings; // NULL if nothing needs them
  double *levels;
  int level_count, wants, member_wants;
  int standard_level[AC_STANDARD_LEVELS]; // for the diagnostics: indices in `levels`, or -1
  int reliability_score;                  // the one whose events the diagnostics count, or -1
  bool of_events;
  bool by_member, needs_climatology, by_cell, spectral, over_leads, totals_fresh;

  // All the sums, and where their parts begin.
  double *sums;
  int64_t size;
  struct {
    int64_t table;          // [group, column, lead, channel]
    int64_t counts;         // [group, lead, channel]
    int64_t no_climatology; // how many samples came without the one that they needed
    int64_t ranks;          // [lead, channel, members + 1]
    int64_t coverage;       // [lead, channel, AC_STANDARD_LEVELS]
    int64_t spectra;        // [lead, channel, 2 * rings + 1]: the members', the truth's and the count
    int64_t reliability;    // [lead, channel, 2, members + 1]
    int64_t visits;         // [sample, channel, span, 2]: the count of cells, and the sum of their groups
  } at;

  // Samples whose moments are still on the device.
  ac_tensor *moments, *member_moments; // [capacity, channel, width] and [capacity, member, channel, AC_FIXED_MOMENTS]
  ac_tensor *device_levels;
  ac_pending *pending;
  int64_t pending_count;
} ac_scorer_state;

// A cell, as the parts that work on the host see it.
typedef struct {
  int64_t sample, group, lead, channel;
} ac_cell;

static inline double *ac_scorer_entry(const ac_scorer *scorer, int64_t column, ac_cell cell) {
  const ac_scorer_state *s = scorer->state;
  return s->sums + s->at.table + ((cell.group * s->columns + column) * scorer->leads + cell.lead) * scorer->channels +
         cell.channel;
}

static inline double *ac_scorer_count(const ac_scorer *scorer, ac_cell cell) {
  const ac_scorer_state *s = scorer->state;
  return s->sums + s->at.counts + (cell.group * scorer->leads + cell.lead) * scorer->channels + cell.channel;
}

// The members that a score takes one at a time; none if it takes all at once.
static inline ac_span ac_score_single_members(const ac_score *type, int64_t members) {
  if (type->takes == AC_MEMBERS_LAST_NEEDED) return (ac_span){type->least_members - 1, type->least_members};
  return (ac_span){0, type->takes == AC_MEMBERS_EACH ? members : 0};
}

// intervals.c. Runs the moments kernel on a frame. `call` brings its wants, levels and ends.
bool ac_frame_measure(ac_scored_frame frame, ac_moments_call call, ac_tensor *moments);
double ac_fair_coverage(const double *ranks, int64_t members, double level);
// That of one of a score's columns.
double ac_score_level(const ac_value *score, int64_t column);

// One sample on the host.
typedef struct {
  ac_tensor *fields;     // its members and then its truth: float64 [members + 1, *space, channel]
  const double *weights; // [points], or NULL
  bool is_single;        // they were float32
} ac_host_sample;

// rings.c.
int64_t ac_ring_count(const ac_scoring *plan);
ac_rings *ac_rings_new(const ac_scoring *plan);
// The transforms of a sample's fields, float64 [members + 1, modes, channel, 2]. Where the truth is missing, every
// field is first continued smoothly.
const double *ac_rings_transform(const ac_rings *rings, ac_tensor *given);

// spectral_scores.c and event_scores.c. The cell's channel is not read.
bool ac_spectra_add(const ac_scorer *scorer, ac_cell cell, const ac_host_sample *sample, bool as_diagnostic);
bool ac_events_add(const ac_scorer *scorer, ac_cell cell, const ac_host_sample *sample);
// Refuses thresholds for fields that there are not.
bool ac_events_plan(const ac_scorer *scorer, int score);
bool ac_score_is_brier(const ac_score *type);

// vector_scores.c. The first sets a slot's `kept` and `entries`, or refuses the cost. `weights` are [points], or NULL.
bool ac_vector_plan(const ac_scorer *scorer, int score);
bool ac_vectors_add(const ac_scorer *scorer, ac_cell cell, const ac_tensor *fields, const double *weights);
bool ac_vector_mean(const ac_scorer *scorer, int score, ac_span leads, int64_t channel, const double *times,
                    double *value);

#endif
