// Sums over the ranks. For a long one, each rank collects one slice from all, adds it up in a fixed order and sends the
// result to all. That moves as few bytes as a ring does, and the bits do not depend on the MPI or its tuning.
#include <stdlib.h>

#include "core/base/log.h"
#include "core/parallel/mpi/link.h"
#include "core/parallel/team.h"

enum {
  SLOTS = 64,
  SHORT_SUM = 1024,    // values; up to here latency is all, and MPI's own trees do better
  LONGEST = 1 << 24,   // values in one slot, which keeps MPI's counts far below 2^31
  KEPT_BYTES = 4 << 20 // a slot keeps this much room for its next sum
};

typedef struct {
  enum { IDLE, COLLECTING, FINISHING } phase;
  char *values, *parts; // parts: [other rank, this rank's slice]
  int64_t count;
  size_t room, item;
  MPI_Datatype type;
  MPI_Request *requests; // one to receive from each other rank, then one to send to each
} sum;

static sum sums[SLOTS];
static int next_slot, under_way;

static ac_share slice_of(const sum *s, int rank) { return ac_share_of(s->count, rank, ac_mpi.size); }

static bool post(sum *s) {
  bool collecting = s->phase == COLLECTING;
  int others = ac_mpi.size - 1, tag = AC_MPI_SUM_TAG + 2 * (int)(s - sums) + collecting;
  ac_share own = slice_of(s, ac_mpi.rank);
  for (int i = 0; i < others; i++) {
    int peer = (ac_mpi.rank + 1 + i) % ac_mpi.size;
    ac_share theirs = slice_of(s, peer), in = collecting ? own : theirs, out = collecting ? theirs : own;
    char *to = collecting ? s->parts + (size_t)(i * own.count) * s->item : s->values + (size_t)in.first * s->item;
    if (!AC_MPI(MPI_Irecv, to, (int)in.count, s->type, peer, tag, ac_mpi.work, &s->requests[i]) ||
        !AC_MPI(MPI_Isend, s->values + (size_t)out.first * s->item, (int)out.count, s->type, peer, tag, ac_mpi.work,
                &s->requests[others + i]))
      return false;
  }
  return true;
}

static void add_parts(const sum *s) {
  ac_share own = slice_of(s, ac_mpi.rank);
  for (int64_t part = 0; part < ac_mpi.size - 1; part++)
    if (s->item == sizeof(float))
      for (int64_t i = 0; i < own.count; i++)
        ((float *)s->values)[own.first + i] += ((const float *)s->parts)[part * own.count + i];
    else
      for (int64_t i = 0; i < own.count; i++)
        ((double *)s->values)[own.first + i] += ((const double *)s->parts)[part * own.count + i];
}

static bool advance(sum *s) {
  bool done = false;
  if (s->phase == IDLE) return true;
  if (!ac_mpi_test(s->requests, s->count <= SHORT_SUM ? 1 : 2 * (ac_mpi.size - 1), &done)) return false;
  if (!done) return true;
  if (s->phase == FINISHING) {
    s->phase = IDLE;
    under_way--;
    return true;
  }
  add_parts(s);
  s->phase = FINISHING;
  return post(s);
}

static bool advance_all(void) {
  for (int i = 0; under_way && i < SLOTS; i++)
    if (!advance(&sums[i])) return false;
  return true;
}

static bool make_room(sum *s, size_t bytes) {
  if (!s->requests) s->requests = calloc(2 * (size_t)ac_mpi.size, sizeof(MPI_Request));
  if (bytes > s->room || (s->room > KEPT_BYTES && s->room > 2 * bytes)) {
    free(s->parts);
    s->parts = malloc(bytes + 1);
    s->room = s->parts ? bytes : 0;
  }
  return (s->requests && s->room >= bytes) || ac_fail("there is no memory left for a sum over the ranks");
}

static bool start(char *values, int64_t count, size_t item) {
  sum *s = &sums[next_slot];
  next_slot = (next_slot + 1) % SLOTS;
  for (double since = ac_seconds(); s->phase != IDLE; ac_mpi_pause(since))
    if (!advance_all()) return false;
  s->values = values, s->count = count, s->item = item;
  s->type = item == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
  bool is_short = count <= SHORT_SUM;
  if (!make_room(s, is_short ? 0 : (size_t)(slice_of(s, ac_mpi.rank).count * (ac_mpi.size - 1)) * item)) return false;
  s->phase = is_short ? FINISHING : COLLECTING;
  under_way++;
  return is_short ? AC_MPI(MPI_Iallreduce, MPI_IN_PLACE, values, (int)count, s->type, MPI_SUM, ac_mpi.work, s->requests)
                  : post(s);
}

bool ac_mpi_sum_start(void *values, int64_t count, ac_dtype dtype) {
  if (dtype != AC_FLOAT32 && dtype != AC_FLOAT64) return ac_fail("only float32 and float64 are summed over ranks");
  size_t item = dtype == AC_FLOAT32 ? sizeof(float) : sizeof(double);
  for (int64_t first = 0; first < count; first += LONGEST)
    if (!start((char *)values + (size_t)first * item, AC_MIN(count - first, LONGEST), item)) return false;
  return true;
}

bool ac_mpi_sum_progress(bool wait) {
  for (double since = ac_seconds();; ac_mpi_pause(since)) {
    if (!advance_all()) return false;
    if (!wait) return true;
    if (!under_way) break;
  }
  next_slot = 0; // so that each training step finds its buffers ready
  return true;
}

bool ac_mpi_sums_under_way(void) { return under_way > 0; }

void ac_mpi_sums_reset(void) {
  for (int i = 0; i < SLOTS; i++) {
    free(sums[i].parts);
    free(sums[i].requests);
    sums[i] = (sum){.phase = IDLE};
  }
  next_slot = 0;
}
