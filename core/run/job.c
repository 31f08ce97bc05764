#include "core/run/job.h"

#include <string.h>

#include "core/base/capacity.h"
#include "core/base/duration.h"
#include "core/base/error.h"
#include "core/base/text.h"

enum { USUAL_WARNING = 300, LONGEST_WARNING = 65535 }; // in seconds; Slurm keeps it in 16 bits

// An #SBATCH line has no way to write a line break.
static const ac_value *check_line(const ac_value *value, const char *path) {
  bool plain = *value->string;
  for (const char *at = value->string; *at; at++) plain = plain && (unsigned char)*at >= ' ';
  return plain ? value : ac_refuse("%s: expected one line of text, not empty and with no control characters", path);
}

static const ac_value *check_memory(const ac_value *value, const char *path) {
  if (!isnan(ac_size_bytes(value->string))) return value;
  return ac_refuse("%s: expected a size such as \"500M\" or \"64G\", got %s", path, ac_value_describe(value));
}

static const ac_value *check_sbatch_options(const ac_value *list, const char *path) {
  static const char *const taken[][2] = {{"--time", "set job.time"},
                                         {"--nodes", "set job.nodes"},
                                         {"--ntasks", "set job.tasks"},
                                         {"--cpus-per-task", "set job.cpus"},
                                         {"--signal", "set job.warning"},
                                         {"--array", "give the config a sweep"},
                                         {"--no-requeue", "set job.requeues to 0"},
                                         {"--wrap", "put commands in job.setup"}};
  for (int i = 0; i < list->count; i++) {
    const char *text = list->items[i]->string, *name = ac_phrase("%s[%d]", path, i + 1);
    if (!check_line(list->items[i], name)) return NULL;
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
    if (strncmp(text, "--", 2) != 0 || length < 3 || (text[length] && text[length] != '='))
      return ac_refuse("%s: expected one long option, such as \"--exclusive\" or \"--constraint=a100\", got %s", name,
                       ac_value_describe(list->items[i]));
    for (int j = 0; j < AC_COUNT(taken); j++)
      if (strlen(taken[j][0]) == length && strncmp(text, taken[j][0], length) == 0)
        return ac_refuse("%s: the script depends on its own %s; %s instead", name, taken[j][0], taken[j][1]);
  }
  return list;
}

static const ac_value *check_time(const ac_value *value, const char *path) {
  if (ac_duration_parse(value->string) > 0) return value;
  return ac_refuse("%s: expected minutes, H:M:S or D-H:M:S, such as \"30\", \"12:00:00\" or \"2-00:00:00\", got %s",
                   path, ac_value_describe(value));
}

const ac_option ac_job_options[] = {
    {.name = "name",
     .type = AC_OPTION_STRING,
     .help = "the job's name; by default that of the run folder",
     .check = check_line},
    {.name = "nodes", .type = AC_OPTION_INTEGER, .fallback = "1", .help = "how many nodes", AC_AT_LEAST(1)},
    {.name = "tasks",
     .type = AC_OPTION_INTEGER,
     .help = "ranks on all nodes together; by default one per GPU, or else per node",
     AC_AT_LEAST(1)},
    {.name = "gpus", .type = AC_OPTION_INTEGER, .fallback = "0", .help = "GPUs on all nodes together", AC_AT_LEAST(0)},
    {.name = "gpu_type", .type = AC_OPTION_STRING, .help = "the cluster's name for a kind of GPU", .check = check_line},
    {.name = "cpus", .type = AC_OPTION_INTEGER, .help = "cores per task", AC_AT_LEAST(1)},
    {.name = "memory", .type = AC_OPTION_STRING, .help = "memory per node, such as 64G", .check = check_memory},
    {.name = "time",
     .type = AC_OPTION_STRING,
     .help = "the limit of each turn: minutes, H:M:S or D-H:M:S",
     .check = check_time},
    {.name = "account", .type = AC_OPTION_STRING, .help = "the account to charge", .check = check_line},
    {.name = "partition", .type = AC_OPTION_STRING, .help = "the partition to queue in", .check = check_line},
    {.name = "qos", .type = AC_OPTION_STRING, .help = "the quality of service", .check = check_line},
    {.name = "options",
     .type = AC_OPTION_STRING,
     .help = "more of sbatch's options, such as --constraint=a100",
     .list = true,
     .check = check_sbatch_options},
    {.name = "modules", .type = AC_OPTION_STRING, .help = "environment modules to load", .list = true},
    {.name = "setup",
     .type = AC_OPTION_STRING,
     .help = "lines of bash, copied as they are, to run after those; a failure ends the job",
     .list = true},
    {.name = "launcher",
     .type = AC_OPTION_STRING,
     .fallback = "\"srun\"",
     .help = "what starts the ranks",
     AC_CHOICES("srun", "mpirun")},
    {.name = "launcher_options",
     .type = AC_OPTION_STRING,
     .help = "the launcher's arguments, a word each, such as --mpi=pmix",
     .list = true},
    {.name = "warning",
     .type = AC_OPTION_INTEGER,
     .help = "seconds before the limit to save at; by default 300, or a quarter of the time if that is less",
     AC_RANGE(1, LONGEST_WARNING)},
    {.name = "requeues",
     .type = AC_OPTION_INTEGER,
     .fallback = "100",
     .help = "the most times that a stopped job queues itself again",
     AC_AT_LEAST(0)},
    {.name = "at_once",
     .type = AC_OPTION_INTEGER,
     .help = "the most points of a sweep that run at the same time",
     AC_AT_LEAST(1)},
    {.name = "check_data",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "open the data and build the model before queueing; false suits files that only the job can see"},
    {0},
};

const ac_value *ac_job_check(const ac_value *job, const char *path) {
  int64_t nodes = ac_get_integer(job, "nodes"), gpus = ac_get_integer(job, "gpus");
  int64_t tasks = ac_get_integer(job, "tasks"), warning = ac_get_integer(job, "warning");
  const char *time = ac_get_string(job, "time");
  int64_t limit = time ? ((int64_t)ac_duration_parse(time) + 59) / 60 * 60 : INT64_MAX;
  if (tasks && tasks < nodes)
    return ac_refuse("%s.tasks: counts the ranks of all nodes, so it must be at least %lld", path, (long long)nodes);
  if (gpus && gpus < nodes)
    return ac_refuse("%s.gpus: counts the GPUs of all nodes, so it must be at least %lld", path, (long long)nodes);
  if (!gpus && ac_value_get(job, "gpu_type"))
    return ac_refuse("%s.gpu_type: no GPUs are asked for; set %s.gpus", path, path);
  if (warning >= limit)
    return ac_refuse("%s.warning: %lld s leaves nothing of the time %s; shorten it", path, (long long)warning, time);
  ac_value *filled = ac_value_merge(ac_value_table(), "", job);
  filled = ac_value_set(filled, "tasks", ac_value_integer(tasks ? tasks : AC_MAX(gpus, nodes)));
  return ac_value_set(filled, "warning", ac_value_integer(warning ? warning : AC_MIN(USUAL_WARNING, limit / 4)));
}
