// Checks the team's messages and shared simulation. tests/scripts/test_ranks.lua runs it under a launcher.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/options.h"
#include "core/data/open.h"
#include "core/parallel/team.h"
#include "core/parallel/world.h"
#include "core/simulators/simulator.h"

#define REQUIRE(condition) ((condition) || ac_explain("line %d", __LINE__))

// More sums at once than the plug-in has slots, short and long, with a broadcast among them.
static bool sums_are_right(ac_place place) {
  enum { SUMS = 70, STEP = 97 };
  float *values[SUMS];
  for (int64_t k = 0; k < SUMS; k++) {
    if (!(values[k] = ac_array_new(k * STEP, sizeof(float)))) return false;
    for (int64_t i = 0; i < k * STEP; i++) values[k][i] = (float)((i + k) * (place.rank + 1));
    int64_t word = place.rank == 1 ? k : -1;
    if (!ac_team_sum_start(values[k], k * STEP, AC_FLOAT32) ||
        (k % 20 == 0 && !REQUIRE(ac_team_broadcast(&word, sizeof word, 1) && word == k)))
      return false;
  }
  bool ok = ac_team_sum_progress(true);
  int64_t factor = place.size * (place.size + 1) / 2;
  for (int64_t k = 0; k < SUMS; k++)
    for (int64_t i = 0; ok && i < k * STEP; i++) ok = REQUIRE(values[k][i] == (float)((i + k) * factor));
  return ok;
}

static bool sums_repeat_on_every_rank(ac_place place, int count) {
  double *first = ac_array_new(count, sizeof(double)), *again = ac_array_new(count, sizeof(double));
  if (!first || !again) return false;
  for (int i = 0; i < count; i++) first[i] = again[i] = sin(i + 0.1) * exp(place.rank * cos(i));
  bool ok = ac_team_sum(first, count) && ac_team_sum(again, count) &&
            ac_team_broadcast(again, (size_t)count * sizeof(double), 0);
  for (int i = 0; ok && i < count; i++) ok = REQUIRE(first[i] == again[i]);
  return ok;
}

// Rank a sends rank b that many bytes, b, of the value 10 a + b.
static bool parts_arrive(ac_place place) {
  char sent[64], received[64];
  size_t sent_bytes[8], received_bytes[8], at = 0, own = (size_t)place.rank;
  for (int peer = 0; peer < place.size; at += (size_t)peer++) {
    memset(sent + at, 10 * place.rank + peer, (size_t)peer);
    sent_bytes[peer] = (size_t)peer, received_bytes[peer] = own;
  }
  bool ok = ac_team_exchange(sent, sent_bytes, received, received_bytes);
  for (size_t i = 0; ok && i < own * (size_t)place.size; i++) ok = REQUIRE((size_t)received[i] == 10 * (i / own) + own);
  return ok;
}

static bool simulation_is_the_same(void) {
  enum { TRAJECTORIES = 4, FRAMES = 2, VALUES = FRAMES * 16 * 16 };
  const ac_value *data = ac_options_check(
      ac_data_options,
      ac_value_from_json(
          "{\"simulator\": {\"type\": \"gray_scott\", \"trajectories\": 4, \"frames\": 2, \"grid\": 16}}"),
      "data");
  ac_source *shared = data ? ac_source_open(data) : NULL, *alone = data ? ac_source_open(data) : NULL;
  bool ok = shared && alone && ac_simulator_share(shared);
  for (int i = 0; ok && i < TRAJECTORIES; i++) {
    float a[VALUES], b[VALUES];
    ok = ac_source_read(shared, i, 0, FRAMES, &(int){1}, 1, a) && ac_source_read(alone, i, 0, FRAMES, &(int){1}, 1, b);
    for (int j = 0; ok && j < VALUES; j++) ok = REQUIRE(a[j] == b[j]);
  }
  return ok;
}

// A rank that had anything left to simulate would heed the stop.
static bool simulation_behind_a_view_is_shared(void) {
  const char *text =
      "{\"coarsen\": 16, \"simulator\": {\"type\": \"gray_scott\", \"trajectories\": 2, \"frames\": 2, \"grid\": 16}}";
  ac_source *source = ac_source_open(ac_options_check(ac_data_options, ac_value_from_json(text), "data"));
  if (!source || !ac_simulator_share(source)) return false;
  float mean = 0;
  ac_stop_request(true);
  bool ok = REQUIRE(ac_source_read(source, 1, 0, 1, &(int){1}, 1, &mean));
  ac_stop_request(false);
  return ok;
}

int main(void) {
  ac_scope scope = ac_scope_enter();
  bool ok = ac_world_join();
  ac_world_share(true);
  ac_place place = ac_team();
  ok = ok && REQUIRE(place.size > 1 && place.size <= 8) && sums_are_right(place) &&
       sums_repeat_on_every_rank(place, 100) && sums_repeat_on_every_rank(place, 5000) && parts_arrive(place) &&
       simulation_is_the_same() && simulation_behind_a_view_is_shared();
  if (!ok) {
    fprintf(stderr, "rank %d: %s\n", place.rank, ac_error_message());
    ac_world_abort(1);
  }
  ac_scope_leave(scope);
  ac_world_leave();
  return !ok;
}
