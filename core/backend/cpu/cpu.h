// The CPU back end. The kernels in vector/ are built once per instruction set, each time with a table of their own.
#ifndef AC_BACKEND_CPU_CPU_H
#define AC_BACKEND_CPU_CPU_H

#include "core/backend/device.h"

// The table for "baseline", "avx2" or "avx512", or NULL if this processor cannot run it. With no name: the best one,
// or the one that the environment variable AUTOCAST_ISA asks for, if it can run.
const ac_backend *ac_cpu_backend(const char *instruction_set);

int ac_cpu_threads(void);

// `scratch` is the running thread's own, aligned to 64 bytes.
typedef void ac_cpu_task(const void *args, int64_t index, void *scratch);

// Runs tasks 0 to count - 1 with denormals flushed, on all threads if `work` (roughly the arithmetic operations in all)
// repays waking them. Tasks run in any order, so each writes its own part of the result.
bool ac_cpu_run(ac_cpu_task *task, const void *args, int64_t count, double work, size_t scratch_bytes);

// Calls oneDNN, which starts teams of its own, in the same floating-point mode. It divides its work by OpenMP's number
// of threads and counts on getting them all, so meanwhile that number is the one that this thread will really get.
bool ac_cpu_run_library(bool (*call)(const void *args), const void *args, double work);

// Stops the flushing on the calling thread, until `ac_cpu_run` returns. For tasks that must not change a value.
void ac_cpu_keep_denormals(void);

enum { AC_CPU_ROW = 512 };

// A run of at most AC_CPU_ROW elements of each operand of a loop. Steps count elements.
typedef struct {
  int64_t length;
  struct {
    void *data;
    int64_t step;
    ac_dtype dtype;
  } operands[4];
} ac_cpu_row;

// Calls `visit` for each run of the loop, in parallel.
bool ac_cpu_walk(const ac_loop *loop, void (*visit)(const void *args, const ac_cpu_row *row), const void *args);

static inline int64_t ac_divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

// The members of the table that need no build per instruction set.
bool ac_cpu_open(ac_device *device);
void *ac_cpu_allocate(ac_device *device, size_t bytes);
void ac_cpu_release(ac_device *device, void *memory, size_t bytes);
bool ac_cpu_transfer(ac_device *device, void *to, const void *from, size_t bytes);
bool ac_cpu_wait(ac_device *device);
bool ac_cpu_copy(ac_device *device, const ac_loop *loop);
bool ac_cpu_fft(ac_device *device, const ac_fft_call *call);
bool ac_cpu_normal(ac_device *device, const ac_normal_call *call);

#endif
