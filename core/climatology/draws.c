// The climatology as an ensemble: the training frames that lie nearest to a time's phase.
#include <stdlib.h>

#include "core/climatology/climatology.h"
#include "core/grid/selection.h"
#include "core/tensor/ops.h"

// A small ensemble has a poor CRPS whatever its members, which would flatter the model beside it.
enum { MOST_MEMBERS = 50, FEWEST_MEMBERS = 10 };
// Unless the data are monthly, the year is cut into pentads, and frames within three of them are of the same phase.
enum { PENTADS = 73, SAME_PHASE = 3, FAR = 100 };
static const double ENSEMBLE_BYTES = 1e9, GOLDEN = 0.6180339887498949;

typedef struct ac_climate_draws {
  ac_phases slots;
  // Too few frames have one phase. Those of its neighbours are drawn too, and all are moved to the mean of the time.
  bool recentred;
  int *slot_of;       // [training frame]; NULL if there is one slot
  int64_t **chosen;   // [slot]: the members among the training frames, once they are needed
  ac_tensor **stacks; // [slot]: their values, for as many slots as the cache holds
  double spare_bytes;
} ac_climate_draws;

static int distance(ac_phases slots, int a, int b) {
  int in_year = abs(a / slots.day_bins - b / slots.day_bins), in_day = abs(a % slots.day_bins - b % slots.day_bins);
  in_year = AC_MIN(in_year, slots.year_bins - in_year);
  in_day = AC_MIN(in_day, slots.day_bins - in_day);
  return in_year * (slots.year_bins == PENTADS ? 1 : FAR) + in_day * FAR;
}

// The least number of frames that share a phase with any one of them.
static int64_t count_alike(ac_climate_draws *draws, const ac_series *training) {
  int slots = ac_phase_bins(draws->slots);
  int64_t *counts = ac_array_new(slots, sizeof *counts), least = training->count;
  draws->slot_of = ac_hold(draws, ac_array_new(training->count, sizeof *draws->slot_of));
  if (!counts || !draws->slot_of) return -1;
  for (int64_t i = 0; i < training->count; i++) {
    draws->slot_of[i] = ac_phase_bin(draws->slots, training->dated[i].time);
    counts[draws->slot_of[i]]++;
  }
  for (int slot = 0; slot < slots; slot++) {
    int64_t alike = 0;
    for (int other = 0; counts[slot] && other < slots; other++)
      alike += distance(draws->slots, slot, other) <= SAME_PHASE ? counts[other] : 0;
    if (counts[slot]) least = AC_MIN(least, alike);
  }
  return least;
}

ac_climate_draws *ac_climate_draws_new(ac_climatology *climatology) {
  const ac_series *training = climatology->training;
  ac_climate_draws *draws = ac_object_new(sizeof *draws, NULL);
  if (!draws) return NULL;
  draws->slots = climatology->phases;
  if (draws->slots.year_bins > 12) draws->slots.year_bins = PENTADS;
  int slots = ac_phase_bins(draws->slots);
  draws->chosen = ac_hold(draws, ac_array_new(slots, sizeof *draws->chosen));
  draws->stacks = ac_hold(draws, ac_array_new(slots, sizeof(ac_tensor *)));
  int64_t alike = slots > 1 ? count_alike(draws, training) : training->count;
  if (!draws->chosen || !draws->stacks || alike < 0) return NULL;
  int64_t fitting = (int64_t)(ENSEMBLE_BYTES / ((double)ac_series_values(training) * sizeof(float)));
  int64_t members = AC_MAX(FEWEST_MEMBERS, AC_MIN(AC_MIN(alike, fitting), MOST_MEMBERS));
  climatology->members = AC_MIN(members, training->count);
  draws->recentred = alike < climatology->members;
  draws->spare_bytes = 1e6 * ac_get_number(climatology->data->options, "cache_megabytes");
  return draws;
}

// Where there is a choice, it is spread over the training part, and irregularly, so as not to fall in with the length
// of a trajectory.
static int64_t *choose(const ac_climatology *climatology, int slot) {
  const ac_climate_draws *draws = climatology->draws;
  int64_t count = climatology->training->count, members = climatology->members;
  if (!draws->slot_of) {
    int64_t *chosen = ac_array_new(members, sizeof *chosen);
    for (int64_t i = 0; chosen && i < members; i++) {
      int64_t first = i * count / members, width = (i + 1) * count / members - first;
      chosen[i] = first + (int64_t)(fmod((double)i * GOLDEN, 1) * (double)width);
    }
    return chosen;
  }
  double *keys = ac_array_new(count, sizeof *keys);
  int64_t *seen = ac_array_new(ac_phase_bins(draws->slots), sizeof *seen),
          *chosen = ac_array_new(members, sizeof *chosen);
  if (!keys || !seen || !chosen) return NULL;
  for (int64_t i = 0; i < count; i++) {
    int own = draws->slot_of[i];
    keys[i] = distance(draws->slots, slot, own) + fmod((double)(own + seen[own]++) * GOLDEN, 1);
  }
  const int64_t *nearest = ac_ascending_order(keys, count);
  return nearest ? memcpy(chosen, nearest, (size_t)members * sizeof *chosen) : NULL;
}

const int64_t *ac_climate_draws_of_all_time(const ac_climatology *climatology) { return choose(climatology, 0); }

static ac_tensor *mean_at(const ac_climatology *climatology, ac_start at) {
  return ac_climatology_mean(climatology, ac_data_time(climatology->data, at));
}

// A point that the frame lacks has the mean: `usual`, unless members are recentred.
static bool draw_member(const ac_climatology *climatology, int64_t index, ac_tensor *usual, ac_tensor *into) {
  ac_start at = ac_series_frame(climatology->training, index);
  ac_tensor *frame = ac_series_read(climatology->training, at);
  if (!climatology->draws->recentred) return ac_copy_into(into, ac_fill_missing(frame, usual));
  return ac_copy_into(into, ac_fill_missing_number(ac_subtract(frame, mean_at(climatology, at)), 0));
}

static ac_tensor *draw(const ac_climatology *climatology, int slot, ac_device *device) {
  ac_climate_draws *draws = climatology->draws;
  if (draws->stacks[slot]) return ac_to(draws->stacks[slot], device);
  if (!draws->chosen[slot]) draws->chosen[slot] = ac_hold(draws, choose(climatology, slot));
  const ac_data *data = climatology->data;
  ac_shape shape =
      ac_shape_splice(AC_SHAPE(climatology->members, climatology->training->fields), 1, 1, data->grid->shape);
  ac_tensor *stack = draws->chosen[slot] ? ac_empty(shape, AC_FLOAT32, ac_cpu()) : NULL;
  ac_tensor *usual =
      stack ? mean_at(climatology, ac_series_frame(climatology->training, draws->chosen[slot][0])) : NULL;
  if (!usual) return NULL;
  for (int64_t i = 0; i < climatology->members; i++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, draw_member(climatology, draws->chosen[slot][i], usual, ac_select(stack, 0, i))))
      return NULL;
  }
  double bytes = (double)ac_tensor_count(stack) * sizeof(float);
  stack = ac_to(stack, device);
  if (draws->slot_of && bytes > draws->spare_bytes) return stack;
  draws->spare_bytes -= bytes;
  draws->stacks[slot] = ac_hold(draws, stack);
  return draws->stacks[slot];
}

ac_tensor *ac_climatology_members(ac_climatology *climatology, double time, ac_device *device) {
  const ac_climate_draws *draws = climatology->draws;
  ac_scope scope = ac_scope_enter();
  ac_tensor *members = draw(climatology, draws->slot_of ? ac_phase_bin(draws->slots, time) : 0, device);
  if (draws->recentred) members = ac_add(members, ac_to(ac_climatology_mean(climatology, time), device));
  return ac_scope_return(scope, members);
}
