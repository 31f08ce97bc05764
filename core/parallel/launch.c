#include "core/parallel/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/digest.h"
#include "core/parallel/launchers.h"

#define ALONE "AUTOCAST_ALONE"
#define EXPECTED "AUTOCAST_RANKS"

static int number_in(const char *variable) {
  const char *text = variable ? getenv(variable) : NULL;
  long value = text ? strtol(text, NULL, 10) : 0;
  return value > 0 && value < 1 << 30 ? (int)value : 0;
}

// The same in a rank and its children, but not in the ranks of a launcher that one of those runs.
static const char *launch_mark(char mark[17]) {
  static const char *const variables[] = {
      "OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE", "PMIX_RANK", "PMI_RANK", "PMI_FD",    "SLURM_JOB_ID",
      "SLURM_STEP_ID",        "SLURM_PROCID",   "PMI_ID",    "PMI_PORT", "PALS_APID", "FLUX_JOB_ID"};
  uint64_t digest = 0;
  for (int i = 0; i < AC_COUNT(variables); i++) {
    const char *value = getenv(variables[i]);
    digest = ac_digest(digest, value ? value : "", value ? strlen(value) : 0);
  }
  snprintf(mark, 17, "%016llx", (unsigned long long)digest);
  return mark;
}

static bool starts_with(const char *variable, const char *beginning) {
  const char *value = getenv(variable);
  return value && strncmp(value, beginning, strlen(beginning)) == 0;
}

// Whether the PMI variables are those of an srun, be it this step's or one that it was started from.
static bool has_sruns_pmi(void) {
  return getenv("SLURM_JOB_ID") && (getenv("PMI_JOBID") || getenv("PMI_CONTROL_PORT") || getenv("PALS_APID") ||
                                    starts_with("PMIX_NAMESPACE", "slurm."));
}

// Slurm's plug-ins name the step that they serve, which shows up variables that are only inherited.
static bool srun_connects(void) {
  if (getenv("PMI_CONTROL_PORT")) return true;
  const char *job = getenv("SLURM_JOB_ID"), *step = getenv("SLURM_STEP_ID");
  if (!job || !step) return false;
  char pmi[64], pmix[80];
  snprintf(pmi, sizeof pmi, "%s.%s", job, step);
  snprintf(pmix, sizeof pmix, "slurm.pmix.%s", pmi);
  return starts_with("PMI_JOBID", pmi) || starts_with("PALS_APID", pmi) || starts_with("PMIX_NAMESPACE", pmix);
}

enum { PROC_BYTES = 1024 };

// The start of a file about a process, with a space after each argument. Empty if it cannot be read.
static const char *read_proc(int process, const char *name, char text[PROC_BYTES]) {
  snprintf(text, PROC_BYTES, "/proc/%d/%s", process, name);
  FILE *file = fopen(text, "re");
  size_t length = file ? fread(text, 1, PROC_BYTES - 1, file) : 0;
  if (file) fclose(file);
  for (size_t i = 0; i < length; i++)
    if (!text[i]) text[i] = ' ';
  text[length] = '\0';
  return text;
}

// The terminal's number is the fifth field after the name, which may itself hold spaces and brackets.
static bool has_terminal(int process) {
  char text[PROC_BYTES];
  const char *at = strrchr(read_proc(process, "stat", text), ')');
  for (int field = 0; at && field < 5; field++) at = strchr(at + 1, ' ');
  return at && strtol(at, NULL, 10) != 0;
}

// An interactive shell has the variables of a step, though it alone runs what is typed. Every step and batch script
// that is started from it inherits them, SLURM_PTY_PORT too, so only the processes can tell which this is.
static bool is_slurm_task(void) {
  int task = number_in("SLURM_TASK_PID");
  char text[PROC_BYTES];
  if (strstr(read_proc(task, "cmdline", text), "/slurm_script ")) return false;
  if (!getenv("SLURM_PTY_PORT") || task == getpid()) return true;
  return !has_terminal(task) && !has_terminal(getpid());
}

ac_launch ac_launch_detect(void) {
  const ac_launch alone = {.launcher = "no launcher", .rank = 0, .size = 1, .connected = true, .size_is_known = true};
  char mark[17];
  const char *claimed = getenv(ALONE);
  if (claimed && (strcmp(claimed, "1") == 0 || strcmp(claimed, launch_mark(mark)) == 0)) return alone;
  for (const ac_launcher *launcher = ac_launchers; launcher->name; launcher++) {
    if (!ac_launcher_fits(launcher) || (launcher->srun_imitates && has_sruns_pmi())) continue;
    if (launcher->is_srun && !is_slurm_task()) return alone;
    int rank = number_in(launcher->rank);
    int size = launcher->size ? number_in(launcher->size) : AC_MAX(rank + 1, number_in(launcher->local_size));
    if (!size) continue;
    return (ac_launch){.launcher = launcher->name,
                       .rank = rank,
                       .size = size,
                       .connected = !launcher->is_srun || srun_connects(),
                       .size_is_known = launcher->size != NULL};
  }
  return alone;
}

void ac_launch_claim(void) {
  char mark[17];
  setenv(ALONE, launch_mark(mark), 1);
}

int ac_launch_take_expected(void) {
  int ranks = number_in(EXPECTED);
  unsetenv(EXPECTED);
  return ranks;
}
