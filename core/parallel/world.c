#include "core/parallel/world.h"

#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/backend/device.h"
#include "core/base/capacity.h"
#include "core/base/digest.h"
#include "core/base/plugin.h"
#include "core/parallel/launch.h"
#include "core/parallel/team.h"

// Seconds that a rank waits for the others after an error, and after a stop, when rank 0 may still be saving.
enum { PATIENCE_AFTER_ERROR = 2, PATIENCE_AFTER_STOP = 60 };

static const ac_communicator *communicator; // NULL: alone
static ac_place place = {.rank = 0, .size = 1, .local_rank = 0, .local_size = 1};

// With OMP_PROC_BIND, this thread is already bound to the first of the process's places.
static void find_cores(int usable[CPU_SETSIZE]) {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) CPU_ZERO(&mask);
  for (int i = 0; i < omp_get_num_places(); i++) {
    int cores[CPU_SETSIZE], count = omp_get_place_num_procs(i);
    if (count <= CPU_SETSIZE) omp_get_place_proc_ids(i, cores);
    for (int j = 0; count <= CPU_SETSIZE && j < count; j++) CPU_SET(cores[j], &mask);
  }
  for (int core = 0; core < CPU_SETSIZE; core++) usable[core] = CPU_ISSET(core, &mask) != 0;
}

// Threads beyond a quota would use it up by spinning, and all would then be held until the next period.
static void use_cores(double cores) {
  const char *asked = getenv("OMP_NUM_THREADS");
  if (asked && *asked) return;
  cores = fmin(cores, ac_capacity_of_cores("", place.local_size));
  omp_set_num_threads(AC_MAX(1, (int)(cores + 1e-6)));
}

void ac_world_limit_threads(void) { use_cores(omp_get_max_threads()); }

// Each core is divided among the ranks that may run on it, so a rank that is bound to cores of its own gets them all.
static bool share_cores(void) {
  int usable[CPU_SETSIZE], users[CPU_SETSIZE];
  find_cores(usable);
  memcpy(users, usable, sizeof users);
  if (!communicator->sum_on_node(users, CPU_SETSIZE)) return false;
  double share = 0;
  for (int core = 0; core < CPU_SETSIZE; core++) share += usable[core] ? 1.0 / users[core] : 0;
  if (share == 0) share = (double)omp_get_num_procs() / place.local_size;
  use_cores(share);
  return true;
}

static bool connect_ranks(ac_launch launch) {
  if (!launch.connected)
    return ac_refuse(
        "it gave them no way to reach each other; use srun --mpi=pmix or --mpi=pmi2 (see srun --mpi=list)");
  const ac_communicator *table = ac_plugin_load("mpi", "ac_plugin_communicator", AC_COMMUNICATOR_VERSION);
  if (!table)
    return ac_refuse("%s; install autocast-mpi, or load an MPI and build with -DAUTOCAST_MPI=ON, or for processes "
                     "that work alone, set AUTOCAST_ALONE=1",
                     ac_error_message());
  ac_launch_claim();
  ac_place found;
  if (!table->open(&found)) return false;
  if (launch.size_is_known ? found.size != launch.size : found.size < launch.size) {
    table->close();
    return ac_refuse(
        "MPI sees %d, so each would run the whole job; use the launcher of the MPI that autocast was built "
        "with, or srun with the --mpi option that suits it",
        found.size);
  }
  if (found.size == 1) {
    table->close();
    return true;
  }
  communicator = table;
  place = found;
  ac_devices_set_local_rank(place.local_rank);
  return share_cores();
}

bool ac_world_join(void) {
  static bool tried;
  static char refusal[1024];
  if (!tried) {
    tried = true;
    ac_launch launch = ac_launch_detect();
    int expected = ac_launch_take_expected();
    ac_scope scope = ac_scope_enter();
    bool is_alone = launch.size_is_known && launch.size == 1;
    if (!ac_scope_finish(scope, is_alone || connect_ranks(launch)))
      snprintf(refusal, sizeof refusal, "%s started %d%s ranks, but %s", launch.launcher, launch.size,
               launch.size_is_known ? "" : " or more", ac_error_message());
    else if (expected > 1 && place.size == 1)
      snprintf(refusal, sizeof refusal,
               "job.tasks: %d ranks were asked for, but this process is alone, and each would run the whole job; unset "
               "AUTOCAST_ALONE, or choose another job.launcher",
               expected);
  }
  return !*refusal || ac_refuse("%s", refusal);
}

ac_place ac_world(void) { return place; }

void ac_world_share(bool on) { ac_team_set(on ? communicator : NULL, place); }

static ac_verdict name_rank(ac_verdict verdict) {
  ac_error_add_context("rank %d", place.rank);
  return verdict;
}

ac_verdict ac_world_meet(ac_occasion occasion, bool ok) {
  if (!communicator) return ok ? AC_ALL_WELL : AC_ALL_FAIL;
  bool stopped = !ok && ac_error_status() == AC_STOPPED;
  int64_t size = place.size,
          words = ok ? 0 : (int64_t)(ac_digest(0, ac_error_message(), strlen(ac_error_message())) / 2);
  // An error outranks a stop. The least of a value's negatives gives its greatest.
  enum { TROUBLED, OCCASION, LAST_OCCASION, WORDS, LAST_WORDS };
  int64_t least[AC_MEETING_VALUES] = {(ok ? 2 : stopped) * size + place.rank, occasion * size + place.rank,
                                      -(int64_t)occasion, words, -words};
  ac_attendance attendance = communicator->meet(least, ok        ? INFINITY
                                                       : stopped ? PATIENCE_AFTER_STOP
                                                                 : PATIENCE_AFTER_ERROR);
  if (attendance == AC_GAVE_UP_FIRST || attendance == AC_GAVE_UP_TOO) {
    if (ok) ac_error_set(AC_FAILED, "the other ranks cannot be reached; one may have died");
    return name_rank(attendance == AC_GAVE_UP_FIRST ? AC_ABORT_ALOUD : AC_ABORT_SILENTLY);
  }
  bool all_well = least[TROUBLED] / size == 2, together = least[OCCASION] / size == -least[LAST_OCCASION];
  if (all_well && together) return AC_ALL_WELL;
  if (all_well)
    ac_error_set(AC_REFUSED, "it called ac.run, but other ranks ended without doing so; call it on every rank");
  int first = (int)(least[all_well ? OCCASION : TROUBLED] % size);
  if (all_well || (place.rank == first && !stopped && least[WORDS] != -least[LAST_WORDS])) name_rank(AC_ALL_FAIL);
  if (!together || attendance == AC_CAME_WITH_SUMS) return place.rank == first ? AC_ABORT_ALOUD : AC_ABORT_SILENTLY;
  return communicator->renew() && ac_error_broadcast(communicator, first) ? AC_ALL_FAIL : name_rank(AC_ABORT_ALOUD);
}

void ac_world_abort(int status) {
  if (communicator) communicator->abort(status);
}

void ac_world_leave(void) {
  ac_world_share(false);
  if (communicator) communicator->close();
  communicator = NULL;
}
