// The bootstrap. Starts that lie close in time share their errors, so whole groups of them are drawn.
#include <stdlib.h>

#include "core/base/log.h"
#include "core/base/sort.h"
#include "core/score/scorecard.h"

// Each group has its own table of sums, so there are fewer where a table has very many entries.
enum { FEWEST_GROUPS = 4, MOST_GROUPS = 32, MOST_ENTRIES = 1 << 21 };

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

double *ac_bootstrap_draw(const ac_scorecard *card, int64_t resamples) {
  ac_stream stream = ac_stream_named((ac_stream)card->plan.seed, "bootstrap");
  int64_t groups = card->plan.groups;
  double *draws = ac_array_new(resamples * groups, sizeof *draws);
  for (int64_t i = 0; draws && i < resamples * groups; i++)
    draws[i - i % groups + (int64_t)(ac_random_uniform(stream, i) * (double)groups)]++;
  return draws;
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

bool ac_bootstrap_interval(const ac_scorecard *card, ac_score_row row, const double *draws, int64_t resamples,
                           double level, double *values, double bounds[2]) {
  if (!has_enough_groups(card, row)) return false;
  int64_t count = 0;
  for (int64_t i = 0; i < resamples; i++) {
    if (!ac_scorer_resampled_mean(card->scorers[row.source], row.score, row.first - 1, row.last, row.channel,
                                  draws + i * card->plan.groups, &values[count]))
      continue;
    if (isnan(values[count++])) return false;
  }
  if (!count) return false;
  ac_sort_numbers(values, count);
  int64_t outside = (int64_t)((1 - level) / 2 * (double)(count - 1));
  bounds[0] = values[outside];
  bounds[1] = values[count - 1 - outside];
  return true;
}
