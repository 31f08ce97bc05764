#include "core/parallel/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/digest.h"

#define ALONE "AUTOCAST_ALONE"

// mpirun may start its own daemons with srun, so Slurm comes last. SLURM_NTASKS is no sign: a batch script has it too.
static const struct {
  const char *launcher, *rank, *size;
} launchers[] = {{"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                 {"MVAPICH's mpirun", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                 {"a PMI launcher (MPICH's mpiexec, or srun)", "PMI_RANK", "PMI_SIZE"},
                 {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

static int number_in(const char *variable) {
  const char *text = getenv(variable);
  long value = text ? strtol(text, NULL, 10) : 0;
  return value > 0 && value < 1 << 30 ? (int)value : 0;
}

// The same in a rank and its children, but not in the ranks of a launcher that one of those runs.
static const char *launch_mark(char mark[17]) {
  static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE", "PMIX_RANK",   "PMI_RANK", "PMI_FD",
                                          "SLURM_JOB_ID",         "SLURM_STEP_ID",  "SLURM_PROCID"};
  uint64_t digest = 0;
  for (int i = 0; i < AC_COUNT(variables); i++) {
    const char *value = getenv(variables[i]);
    digest = ac_digest(digest, value ? value : "", value ? strlen(value) : 0);
  }
  snprintf(mark, 17, "%016llx", (unsigned long long)digest);
  return mark;
}

ac_launch ac_launch_detect(void) {
  const ac_launch alone = {.launcher = "no launcher", .rank = 0, .size = 1, .connected = true};
  char mark[17];
  const char *claimed = getenv(ALONE);
  if (claimed && (strcmp(claimed, "1") == 0 || strcmp(claimed, launch_mark(mark)) == 0)) return alone;
  for (int i = 0; i < AC_COUNT(launchers); i++) {
    int size = number_in(launchers[i].size);
    if (!size || !getenv(launchers[i].rank)) continue;
    bool is_srun = i == AC_COUNT(launchers) - 1;
    if (is_srun && getenv("SLURM_PTY_PORT")) return alone; // an interactive shell, which only one task runs
    return (ac_launch){.launcher = launchers[i].launcher,
                       .rank = number_in(launchers[i].rank),
                       .size = size,
                       .connected =
                           !is_srun || getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("PMI_CONTROL_PORT")};
  }
  return alone;
}

void ac_launch_claim(void) {
  char mark[17];
  setenv(ALONE, launch_mark(mark), 1);
}
