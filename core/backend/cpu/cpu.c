// The host as a device: its instruction set, memory and threads.
#include "core/backend/cpu/cpu.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

extern const ac_backend ac_cpu_table_baseline;

#ifdef __x86_64__
#include <xmmintrin.h>

extern const ac_backend ac_cpu_table_avx2, ac_cpu_table_avx512;

static const ac_backend *wide_table(const char *name) {
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (strcmp(name, "avx2") == 0 && avx2) return &ac_cpu_table_avx2;
  return strcmp(name, "avx512") == 0 && avx2 && __builtin_cpu_supports("avx512f") ? &ac_cpu_table_avx512 : NULL;
}

// Kernels round to nearest and trap nothing, whatever a host program has asked for.
enum { FLUSH_DENORMALS = 0x8040, KERNEL_MODE = 0x1f80 | FLUSH_DENORMALS };
static uint64_t float_mode(void) { return _mm_getcsr(); }
static void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#else
static const ac_backend *wide_table(const char *name) {
  (void)name;
  return NULL;
}

// Other processors compute with denormals at full speed.
enum { FLUSH_DENORMALS = 0, KERNEL_MODE = 0 };
static uint64_t float_mode(void) { return 0; }
static void set_float_mode(uint64_t mode) { (void)mode; }
#endif

static const char *const instruction_sets[] = {"avx512", "avx2", "baseline"};

const ac_backend *ac_cpu_backend(const char *instruction_set) {
  if (instruction_set)
    return strcmp(instruction_set, "baseline") == 0 ? &ac_cpu_table_baseline : wide_table(instruction_set);
  const char *asked = getenv("AUTOCAST_ISA");
  const ac_backend *backend = asked ? ac_cpu_backend(asked) : NULL;
  for (int i = 0; !backend && i < AC_COUNT(instruction_sets); i++) backend = ac_cpu_backend(instruction_sets[i]);
  return backend;
}

int ac_cpu_threads(void) { return omp_get_max_threads(); }

bool ac_cpu_open(ac_device *device) {
  for (int i = 0; i < AC_COUNT(instruction_sets); i++)
    if (ac_cpu_backend(instruction_sets[i]) == device->backend)
      snprintf(device->description, sizeof device->description, "%s, %d thread%s", instruction_sets[i],
               ac_cpu_threads(), ac_cpu_threads() == 1 ? "" : "s");
  return true;
}

void *ac_cpu_allocate(ac_device *device, size_t bytes) {
  (void)device;
  const size_t huge_page = (size_t)2 << 20;
  void *memory = NULL;
  if (posix_memalign(&memory, bytes >= huge_page ? huge_page : 64, bytes) != 0) return NULL;
  if (bytes >= huge_page) madvise(memory, bytes - bytes % huge_page, MADV_HUGEPAGE);
  return memory;
}

void ac_cpu_release(ac_device *device, void *memory, size_t bytes) {
  (void)device, (void)bytes;
  free(memory);
}

bool ac_cpu_transfer(ac_device *device, void *to, const void *from, size_t bytes) {
  (void)device;
  memcpy(to, from, bytes);
  return true;
}

bool ac_cpu_wait(ac_device *device) {
  (void)device;
  return true;
}

void ac_cpu_keep_denormals(void) {
  uint64_t mode = float_mode();
  if (mode & FLUSH_DENORMALS) set_float_mode(mode & ~(uint64_t)FLUSH_DENORMALS);
}

static const double LEAST_SHARED_WORK = 1e5;

bool ac_cpu_run(ac_cpu_task *task, const void *args, int64_t count, double work, size_t scratch_bytes) {
  int threads = work < LEAST_SHARED_WORK || count < 2 ? 1 : ac_cpu_threads();
  scratch_bytes = (scratch_bytes + 127) / 128 * 128;
  ac_scope scope = ac_scope_enter();
  char *scratch = scratch_bytes ? ac_workspace(ac_cpu(), scratch_bytes * (size_t)threads) : NULL;
  if (scratch_bytes && !scratch) return ac_scope_finish(scope, false);
#pragma omp parallel num_threads(threads) if (threads > 1)
  {
    uint64_t mode = float_mode();
    set_float_mode(KERNEL_MODE);
    char *own = scratch ? scratch + scratch_bytes * (size_t)omp_get_thread_num() : NULL;
#pragma omp for schedule(dynamic, 1 + count / (32 * (int64_t)threads)) nowait
    for (int64_t i = 0; i < count; i++) task(args, i, own);
    set_float_mode(mode);
  }
  return ac_scope_finish(scope, true);
}

bool ac_cpu_run_library(bool (*call)(const void *args), const void *args, double work) {
  static _Thread_local uint64_t own_mode;
  static _Thread_local bool has_own_mode; // not if the library's teams made OpenMP replace the thread
  int usual = omp_get_max_threads(), dynamic = omp_get_dynamic(), granted = 1;
  uint64_t callers_mode = float_mode();
  omp_set_dynamic(false);
#pragma omp parallel if (work >= LEAST_SHARED_WORK && !omp_in_parallel())
  {
    if (omp_get_thread_num() == 0) granted = omp_get_num_threads();
    own_mode = float_mode(), has_own_mode = true;
    set_float_mode(KERNEL_MODE);
  }
  omp_set_num_threads(granted);
  bool ok = call(args);
#pragma omp parallel
  {
    set_float_mode(has_own_mode ? own_mode : callers_mode);
    has_own_mode = false;
  }
  omp_set_num_threads(usual);
  omp_set_dynamic(dynamic);
  return ok;
}
