// The launchers that are known, by what they put in the environment. The program reads this too, without the library.
#ifndef AC_PARALLEL_LAUNCHERS_H
#define AC_PARALLEL_LAUNCHERS_H

#include <stdbool.h>
#include <stdlib.h>

typedef struct {
  const char *name;        // for messages
  const char *rank, *sign; // variables that must be set; the second is optional
  const char *size;        // NULL if only MPI can tell
  const char *local_size;  // optional; the ranks on this node
  bool srun_imitates;      // its PMI plug-ins set these variables too
  bool is_srun;
} ac_launcher;

// The first that fits counts. An mpirun may start its own daemons with srun, so that comes last. SLURM_NTASKS is no
// sign: a batch script has it too.
static const ac_launcher ac_launchers[] = {
    {.name = "Open MPI's mpirun", .rank = "OMPI_COMM_WORLD_RANK", .size = "OMPI_COMM_WORLD_SIZE"},
    {.name = "MVAPICH's mpirun", .rank = "MV2_COMM_WORLD_RANK", .size = "MV2_COMM_WORLD_SIZE"},
    {.name = "Hydra's mpiexec", .rank = "PMI_ID", .sign = "PMI_PORT", .local_size = "MPI_LOCALNRANKS"},
    {.name = "Hydra's mpiexec", .rank = "PMI_RANK", .sign = "MPI_LOCALNRANKS", .size = "PMI_SIZE"},
    {.name = "Flux", .rank = "FLUX_TASK_RANK", .size = "FLUX_JOB_SIZE"},
    {.name = "a PMI launcher", .rank = "PMI_RANK", .size = "PMI_SIZE", .srun_imitates = true},
    {.name = "Cray's PALS", .rank = "PALS_RANKID", .local_size = "PALS_LOCAL_SIZE", .srun_imitates = true},
    {.name = "a PMIx launcher", .rank = "PMIX_RANK", .sign = "PMIX_NAMESPACE", .srun_imitates = true},
    {.name = "srun", .rank = "SLURM_PROCID", .size = "SLURM_STEP_NUM_TASKS", .is_srun = true},
    {0},
};

static inline bool ac_launcher_fits(const ac_launcher *launcher) {
  return getenv(launcher->rank) && (!launcher->sign || getenv(launcher->sign)) &&
         (!launcher->size || getenv(launcher->size));
}

// If not, this process is surely alone.
static inline bool ac_any_launcher_fits(void) {
  for (const ac_launcher *launcher = ac_launchers; launcher->name; launcher++)
    if (ac_launcher_fits(launcher)) return true;
  return false;
}

#endif
