// The bootstrap. Starts that lie close in time share their errors, so whole groups of them are drawn.
#include <stdlib.h>

#include "core/base/log.h"
#include "core/base/sort.h"
#include "core/score/scorecard.h"
#include "core/source/breaks.h"

// Each group has its own table of sums, so there are fewer where a table has very many entries.
enum { FEWEST_GROUPS = 4, MOST_GROUPS = AC_MOST_DRAWN_GROUPS, MOST_ENTRIES = 1 << 21 };

typedef struct {
  ac_start start;
  int64_t index;
} numbered_start;

static int by_position(const void *a, const void *b) {
  const numbered_start *x = a, *y = b;
  int64_t ahead = x->start.trajectory != y->start.trajectory ? x->start.trajectory - y->start.trajectory
                                                             : x->start.frame - y->start.frame;
  return (ahead > 0) - (ahead < 0);
}

// Cuts each trajectory's starts into equal blocks of at least `length` frames, and numbers those that are not empty.
// Returns how many they are.
static int64_t cut_blocks(const numbered_start *sorted, int64_t count, int64_t length, int64_t *block_of) {
  int64_t blocks = 0;
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (end < count && sorted[end].start.trajectory == sorted[first].start.trajectory) end++;
    int64_t span = sorted[end - 1].start.frame - sorted[first].start.frame + 1, parts = AC_MAX(1, span / length);
    for (int64_t i = first, last = -1; i < end; i++) {
      int64_t part = (sorted[i].start.frame - sorted[first].start.frame) * parts / span;
      blocks += part != last;
      last = part;
      block_of[sorted[i].index] = blocks - 1;
    }
  }
  return blocks;
}

// Trajectories that share dates share their weather too, so their starts are taken as those of one series.
static numbered_start *sort_starts(const ac_scorecard_plan *plan) {
  const ac_data *data = plan->data;
  int64_t count = plan->starts->count;
  numbered_start *sorted = ac_array_new(count, sizeof *sorted);
  if (!sorted) return NULL;
  double origin = ac_data_time(data, plan->starts->items[0]), step = ac_typical_step(data->timeline);
  for (int64_t i = 0; i < count; i++) {
    ac_start start = plan->starts->items[i];
    if (data->split->shares_dates && step > 0)
      start = (ac_start){0, llround((ac_data_time(data, start) - origin) / step)};
    else
      start.frame = ac_source_step_of(data->source, start);
    sorted[i] = (numbered_start){start, i};
  }
  qsort(sorted, (size_t)count, sizeof *sorted, by_position);
  return sorted;
}

int64_t ac_independent_cases(const ac_scorecard_plan *plan) {
  const numbered_start *sorted = sort_starts(plan);
  int64_t *block_of = ac_array_new(plan->starts->count, sizeof *block_of);
  return sorted && block_of ? cut_blocks(sorted, plan->starts->count, plan->leads, block_of) : -1;
}

bool ac_bootstrap_group(ac_scorecard_plan *plan) {
  int64_t count = plan->starts->count, *group_of = ac_array_new(count, sizeof *group_of);
  const numbered_start *sorted = sort_starts(plan);
  if (!sorted || !group_of) return false;
  if (cut_blocks(sorted, count, 1, group_of) < FEWEST_GROUPS) {
    ac_log("bootstrap: there are no intervals, since they need at least %d starts", FEWEST_GROUPS);
    return true;
  }
  int64_t length = plan->leads + 1, blocks = cut_blocks(sorted, count, INT64_MAX, group_of);
  while (blocks < FEWEST_GROUPS) blocks = cut_blocks(sorted, count, --length, group_of);
  if (length < plan->leads)
    ac_log("bootstrap: the starts span too few frames for blocks as long as the leads, so the intervals are too narrow "
           "beyond lead %lld",
           (long long)length);
  int64_t entries = plan->scores->count * plan->leads * plan->data->layout->predicted.count;
  plan->groups = AC_MIN(blocks, AC_MAX(2 * FEWEST_GROUPS, AC_MIN(MOST_GROUPS, MOST_ENTRIES / entries)));
  for (int64_t i = 0; i < count; i++) group_of[i] = group_of[i] * plan->groups / blocks;
  plan->group_of = group_of;
  return true;
}

// A score in each draw: of one channel, or summed over the channels that it is defined in.
typedef struct {
  double *values, *counts;
} drawn_scores;

struct ac_bootstrap {
  const ac_scorecard *card;
  int64_t resamples;
  double level;
  double *times; // [group, resample]: how often it is drawn
  drawn_scores own, all;
};

ac_bootstrap *ac_bootstrap_new(const ac_scorecard *card) {
  int64_t groups = card->plan.groups, resamples = ac_get_integer(card->plan.options, "bootstrap");
  ac_bootstrap *self = ac_object_new(sizeof *self, NULL);
  double *room = ac_array_new((groups + 4) * resamples, sizeof *room);
  if (!self || !ac_hold(self, room)) return NULL;
  *self = (ac_bootstrap){.card = card,
                         .resamples = resamples,
                         .level = ac_get_number(card->plan.options, "bootstrap_level"),
                         .own = {.values = room, .counts = room + resamples},
                         .all = {.values = room + 2 * resamples, .counts = room + 3 * resamples},
                         .times = room + 4 * resamples};
  ac_stream stream = ac_stream_named((ac_stream)card->plan.seed, "bootstrap");
  for (int64_t i = 0; i < resamples * groups; i++)
    self->times[(int64_t)(ac_random_uniform(stream, i) * (double)groups) * resamples + i / groups]++;
  return self;
}

// A long lead may be reached by so few groups that drawing them says nothing.
static bool has_enough_groups(const ac_scorecard *card, ac_score_row row) {
  double alone[MOST_GROUPS] = {0}, value = 0;
  int present = 0;
  for (int64_t group = 0; group < card->plan.groups && present < FEWEST_GROUPS; group++) {
    alone[group] = 1;
    present += ac_scorer_resampled_mean(card->scorers[row.source], row.score, row.first - 1, row.last, row.channel,
                                        alone, &value);
    alone[group] = 0;
  }
  return present == FEWEST_GROUPS;
}

// Spoils the scores.
static ac_interval percentiles(const ac_bootstrap *self, ac_score_row row, drawn_scores scores) {
  const ac_interval none = {.low = NAN, .high = NAN};
  if (!has_enough_groups(self->card, row)) return none;
  double *values = scores.values;
  int64_t count = 0;
  for (int64_t i = 0; i < self->resamples; i++) {
    if (scores.counts[i] == 0) continue;
    if (isnan(values[i])) return none;
    values[count++] = values[i] / scores.counts[i];
  }
  if (!count) return none;
  int64_t outside = (int64_t)((1 - self->level) / 2 * (double)(count - 1));
  double low = ac_select_number(values, count, outside);
  for (int64_t i = 0; i < count; i++) values[i] = -values[i];
  return (ac_interval){.low = low, .high = -ac_select_number(values, count, outside)};
}

static bool draw_channel(ac_bootstrap *self, ac_score_row row) {
  for (int64_t first = 0; first < self->resamples; first += AC_DRAWS_AT_ONCE) {
    if (!ac_may_continue("the bootstrap")) return false;
    ac_draws draws = {.times = self->times + first,
                      .count = AC_MIN(AC_DRAWS_AT_ONCE, self->resamples - first),
                      .stride = self->resamples};
    bool defined[AC_DRAWS_AT_ONCE];
    ac_scorer_drawn_means(self->card->scorers[row.source], row.score, row.first - 1, row.last, row.channel, draws,
                          self->own.values + first, defined);
    for (int64_t i = first; i < first + draws.count; i++) {
      self->own.counts[i] = defined[i - first];
      if (!defined[i - first]) continue;
      self->all.values[i] += self->own.values[i];
      self->all.counts[i]++;
    }
  }
  return true;
}

bool ac_bootstrap_intervals(ac_bootstrap *self, ac_score_row row, ac_interval *intervals) {
  int channels = self->card->plan.data->layout->predicted.count;
  memset(self->all.values, 0, (size_t)self->resamples * sizeof(double));
  memset(self->all.counts, 0, (size_t)self->resamples * sizeof(double));
  for (row.channel = 0; row.channel < channels; row.channel++) {
    if (!draw_channel(self, row)) return false;
    intervals[1 + row.channel] = percentiles(self, row, self->own);
  }
  row.channel = -1;
  intervals[0] = channels == 1 ? intervals[1] : percentiles(self, row, self->all);
  return true;
}
