// Limits on memory, read from stand-ins for /proc and /sys; and capacity on disk.
#include <libgen.h>
#include <stdlib.h>

#include "core/base/capacity.h"
#include "core/base/file.h"
#include "tests/support/test.h"

#define GIB 0x1p30

static const char *root;

static void put(const char *name, const char *text) {
  const char *path = ac_text("%s/%s", root, name);
  OK(ac_folder_make(dirname(ac_text("%s", path))));
  ac_draft *draft = ac_draft_open(path);
  OK(draft);
  fputs(text, draft->stream);
  OK(ac_draft_commit(draft));
}

// With 64 GiB of memory.
static void make_machine(const char *name, int swap_gibibytes, const char *groups) {
  static const char *const variables[] = {"AUTOCAST_MEMORY", "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU",
                                          "SLURM_CPUS_ON_NODE", "SLURM_CPUS_PER_TASK"};
  for (int i = 0; i < AC_COUNT(variables); i++) unsetenv(variables[i]);
  root = name;
  put("proc/meminfo", ac_text("MemTotal:  67108864 kB\nMemFree: 1 kB\nSwapTotal: %d kB\n", swap_gibibytes << 20));
  put("proc/self/cgroup", groups);
}

static void check_node(double gibibytes, const char *source) {
  ac_memory_capacity capacity;
  OK(ac_capacity_of_memory(root, 0, &capacity));
  NEAR(capacity.node.bytes / GIB, gibibytes, 0);
  ck_assert_msg(strstr(capacity.node.source, source), "the limit is that of %s", capacity.node.source);
}

TEST(a_cgroup_is_bound_by_those_above_it) {
  make_machine("two", 2, "0::/slurm/job_7/step_0\n");
  put("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n");
  put("sys/fs/cgroup/slurm/job_70/memory.max", "1024\n");
  check_node(66, "machine");
  put("sys/fs/cgroup/slurm/job_7/memory.max", "8589934592\n");
  check_node(10, "cgroup");
  put("sys/fs/cgroup/slurm/memory.swap.max", "0\n");
  check_node(8, "cgroup");
}

TEST(a_container_on_cgroups_of_version_1_sees_its_own_at_the_top) {
  make_machine("one", 2, "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  check_node(66, "machine");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "4294967296\n");
  check_node(6, "cgroup");
  put("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "5368709120\n");
  check_node(5, "cgroup");
}

TEST(cores_are_bound_by_quotas_which_ranks_share_and_by_slurm) {
  make_machine("quota_two", 0, "0::/pod/app\n");
  put("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  ck_assert(isinf(ac_capacity_of_cores(root, 1)));
  put("sys/fs/cgroup/pod/cpu.max", "250000 50000\n");
  NEAR(ac_capacity_of_cores(root, 2), 2.5, 0);
  setenv("SLURM_CPUS_ON_NODE", "4", 1);
  NEAR(ac_capacity_of_cores(root, 2), 2, 0);
  setenv("SLURM_CPUS_PER_TASK", "3", 1);
  NEAR(ac_capacity_of_cores(root, 1), 3, 0);

  make_machine("quota_one", 0, "6:cpuset:/a\n5:cpu,cpuacct:/docker/abc\n0::/\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  ck_assert(isinf(ac_capacity_of_cores(root, 1)));
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n");
  NEAR(ac_capacity_of_cores(root, 1), 1.5, 0);
}

TEST(slurm_allots_by_node_or_by_core_and_the_user_has_the_last_word) {
  make_machine("slurm", 0, "");
  setenv("SLURM_MEM_PER_NODE", "0", 1);
  check_node(64, "machine");
  setenv("SLURM_MEM_PER_CPU", "2048", 1);
  setenv("SLURM_CPUS_ON_NODE", "3", 1);
  check_node(6, "Slurm");
  setenv("SLURM_MEM_PER_NODE", "16384", 1);
  check_node(16, "Slurm");
  setenv("AUTOCAST_MEMORY", "1T", 1);
  check_node(1024, "AUTOCAST_MEMORY");
  setenv("AUTOCAST_MEMORY", "1,5G", 1);
  REFUSED(ac_capacity_of_memory(root, 0, &(ac_memory_capacity){0}), "AUTOCAST_MEMORY: expected a size");
  unsetenv("AUTOCAST_MEMORY");
}

TEST(without_proc_there_is_no_limit) {
  make_machine("unused", 0, "");
  ac_memory_capacity capacity;
  OK(ac_capacity_of_memory("absent", 0, &capacity));
  ck_assert(isinf(capacity.node.bytes));
}

TEST(a_path_that_is_not_there_yet_has_the_disk_of_its_folder) {
  unsetenv("AUTOCAST_DISK");
  ac_disk_capacity here, below, elsewhere;
  OK(ac_capacity_of_disk(".", &here) && ac_capacity_of_disk("not/there/yet", &below) &&
     ac_capacity_of_disk("/proc/not/there", &elsewhere));
  ck_assert(here.disk == below.disk && here.disk != elsewhere.disk);
  ck_assert(below.bytes > 0 && isfinite(below.bytes) && isinf(elsewhere.bytes));
}
