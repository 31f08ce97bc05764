#include "core/base/capacity.h"

#include <libgen.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { LINE_BYTES = 4096 };

double ac_size_bytes(const char *text) {
  static const char units[] = "KMGT";
  size_t digits = strspn(text, "0123456789");
  const char *rest = text + digits, *unit = *rest ? strchr(units, *rest) : NULL;
  if (unit) rest += rest[1] == 'B' ? 2 : 1;
  return digits && !*rest ? ldexp(strtod(text, NULL), 10 * (unit ? (int)(unit - units) + 1 : 2)) : NAN;
}

// Sets `bytes` to NaN if the variable is not set.
static bool read_override(const char *variable, double *bytes) {
  const char *text = getenv(variable);
  *bytes = !text ? NAN : strcmp(text, "unlimited") == 0 ? INFINITY : ac_size_bytes(text);
  return !text || !*text || *bytes > 0 ||
         ac_refuse("%s: expected a size such as 500M or 64G, or unlimited; got \"%s\"", variable, text);
}

// The number on the first line that starts with `label`, times `unit`. Infinite if there is none, as for "max".
static double read_figure(const char *path, const char *label, double unit) {
  FILE *file = fopen(path, "re");
  if (!file) return INFINITY;
  char line[LINE_BYTES];
  bool found = false;
  while (!found && fgets(line, sizeof line, file)) found = strncmp(line, label, strlen(label)) == 0;
  fclose(file);
  char *start = line + strlen(label), *end = start;
  double figure = found ? (double)strtoull(start, &end, 10) : 0;
  return end > start ? figure * unit : INFINITY;
}

static void lower(ac_limit *limit, double bytes, const char *source) {
  if (bytes < limit->bytes) *limit = (ac_limit){bytes, source};
}

// A group is bound by all those above it. A container sees its own at the top, whatever path it is told.
static double least_upwards(const char *mount, const char *group, const char *file, double (*read)(const char *path)) {
  double least = INFINITY;
  for (int length = (int)strlen(group); length >= 0; length--)
    if (!group[length] || group[length] == '/')
      least = fmin(least, read(ac_phrase("%s%.*s/%s", mount, length, group, file)));
  return least;
}

static double read_bytes(const char *path) { return read_figure(path, "", 1); }

// `controllers` is empty in version 2, and each has a folder below `top` in version 1.
typedef struct {
  const char *top, *controllers, *group;
} cgroup;

// `line` is "number:controllers:group", and is cut up.
static bool parse_cgroup(const char *root, char *line, cgroup *found) {
  line[strcspn(line, "\n")] = '\0';
  char *controllers = strchr(line, ':');
  char *group = controllers ? strchr(controllers + 1, ':') : NULL;
  if (!group) return false;
  *group = '\0';
  *found = (cgroup){.top = ac_phrase("%s/sys/fs/cgroup", root), .controllers = controllers + 1, .group = group + 1};
  return true;
}

static double cgroup_limit(const char *root, char *line, double swap) {
  cgroup own;
  if (!parse_cgroup(root, line, &own)) return INFINITY;
  if (!*own.controllers)
    return least_upwards(own.top, own.group, "memory.max", read_bytes) +
           fmin(swap, least_upwards(own.top, own.group, "memory.swap.max", read_bytes));
  if (strcmp(own.controllers, "memory") != 0) return INFINITY;
  const char *mount = ac_phrase("%s/memory", own.top);
  return fmin(least_upwards(mount, own.group, "memory.limit_in_bytes", read_bytes) + swap,
              least_upwards(mount, own.group, "memory.memsw.limit_in_bytes", read_bytes));
}

// NaN unless it is above 0, which to Slurm means all that there is.
static double slurm_figure(const char *variable) {
  const char *text = getenv(variable);
  double figure = text ? ac_size_bytes(text) : NAN;
  return figure > 0 ? figure : NAN;
}

static ac_limit node_limit(const char *root) {
  const char *figures = ac_phrase("%s/proc/meminfo", root);
  double swap = read_figure(figures, "SwapTotal:", 1024);
  if (isinf(swap)) swap = 0;
  ac_limit limit = {read_figure(figures, "MemTotal:", 1024) + swap, "this machine"};
  FILE *groups = fopen(ac_phrase("%s/proc/self/cgroup", root), "re");
  for (char line[LINE_BYTES]; groups && fgets(line, sizeof line, groups);)
    lower(&limit, cgroup_limit(root, line, swap), "the cgroup of this job or container");
  if (groups) fclose(groups);
  // A job may inherit the one from the job that submitted it, and have the other of its own.
  double cores = slurm_figure("SLURM_CPUS_ON_NODE") / 0x1p20;
  lower(&limit, fmax(slurm_figure("SLURM_MEM_PER_NODE"), slurm_figure("SLURM_MEM_PER_CPU") * cores),
        "Slurm's allotment");
  return limit;
}

static double left_by_ulimit(int resource, const char *root, const char *label, double held) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return INFINITY;
  double mapped = read_figure(ac_phrase("%s/proc/self/status", root), label, 1024);
  return (double)limit.rlim_cur - (isinf(mapped) ? 0 : fmax(mapped - held, 0));
}

bool ac_capacity_of_memory(const char *root, double held, ac_memory_capacity *capacity) {
  ac_limit stated = {0, "AUTOCAST_MEMORY"};
  if (!read_override(stated.source, &stated.bytes)) return false;
  *capacity = (ac_memory_capacity){stated, stated, !isnan(stated.bytes)};
  if (capacity->stated) return true;
  ac_scope scope = ac_scope_enter();
  capacity->node = node_limit(root);
  capacity->own = (ac_limit){left_by_ulimit(RLIMIT_AS, root, "VmSize:", held), "ulimit -v"};
  lower(&capacity->own, left_by_ulimit(RLIMIT_DATA, root, "VmData:", held), "ulimit -d");
  return ac_scope_finish(scope, true);
}

// The file has "QUOTA PERIOD", or "max PERIOD".
static double read_cpu_max(const char *path) {
  double quota = read_figure(path, "", 1);
  return isinf(quota) ? INFINITY : quota / read_figure(path, ac_phrase("%.0f ", quota), 1);
}

// `path` lacks the end of the files' names. No quota is written as -1.
static double read_cfs_quota(const char *path) {
  if (isfinite(read_figure(ac_phrase("%squota_us", path), "-", 1))) return INFINITY;
  double period = read_figure(ac_phrase("%speriod_us", path), "", 1);
  return isinf(period) ? INFINITY : read_figure(ac_phrase("%squota_us", path), "", 1) / period;
}

static double cgroup_cores(const char *root, char *line) {
  cgroup own;
  if (!parse_cgroup(root, line, &own)) return INFINITY;
  if (!*own.controllers) return least_upwards(own.top, own.group, "cpu.max", read_cpu_max);
  if (!strstr(ac_phrase(",%s,", own.controllers), ",cpu,")) return INFINITY;
  return least_upwards(ac_phrase("%s/cpu", own.top), own.group, "cpu.cfs_", read_cfs_quota);
}

static double slurm_cores(const char *variable) {
  const char *text = getenv(variable);
  long cores = text ? strtol(text, NULL, 10) : 0;
  return cores > 0 ? (double)cores : INFINITY;
}

double ac_capacity_of_cores(const char *root, int ranks) {
  ac_scope scope = ac_scope_enter();
  double shared = slurm_cores("SLURM_CPUS_ON_NODE");
  FILE *groups = fopen(ac_phrase("%s/proc/self/cgroup", root), "re");
  for (char line[LINE_BYTES]; groups && fgets(line, sizeof line, groups);)
    shared = fmin(shared, cgroup_cores(root, line));
  if (groups) fclose(groups);
  ac_scope_leave(scope);
  return fmin(shared / ranks, slurm_cores("SLURM_CPUS_PER_TASK"));
}

bool ac_capacity_of_disk(const char *path, ac_disk_capacity *capacity) {
  double stated = 0;
  if (!read_override("AUTOCAST_DISK", &stated)) return false;
  ac_scope scope = ac_scope_enter();
  char *place = ac_text("%s", path);
  if (!place) return ac_scope_finish(scope, false);
  struct stat status = {0};
  while (stat(place, &status) != 0 && strcmp(place, ".") != 0 && strcmp(place, "/") != 0) place = dirname(place);
  *capacity = (ac_disk_capacity){isnan(stated) ? INFINITY : stated, status.st_dev};
  struct statvfs disk;
  if (isnan(stated) && statvfs(place, &disk) == 0 && disk.f_blocks) // root may use the blocks that are kept back
    capacity->bytes = (double)(geteuid() ? disk.f_bavail : disk.f_bfree) * (double)disk.f_frsize;
  return ac_scope_finish(scope, true);
}
