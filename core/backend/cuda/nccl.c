// Sums between GPUs through NCCL, on a stream of their own, so that they overlap the backward pass. NCCL is opened on
// demand: a job of one rank, or a node without it, never needs it.
#include <dlfcn.h>
#include <stdlib.h>

#include "core/backend/cuda/context.h"

// The part of nccl.h that is used. It has been the same in every version 2.
typedef struct {
  char bytes[128];
} unique_id;
_Static_assert(sizeof(unique_id) == AC_TICKET_BYTES, "a ticket is NCCL's unique id");
enum { NCCL_SUM = 0, NCCL_FLOAT32 = 7, NCCL_FLOAT64 = 8 };

typedef struct ac_cuda_nccl {
  int (*get_unique_id)(unique_id *id);
  int (*init_rank)(void **communicator, int ranks, unique_id id, int rank);
  int (*all_reduce)(const void *in, void *out, size_t count, int type, int op, void *communicator, cudaStream_t stream);
  int (*get_async_error)(void *communicator, int *status);
  int (*abort)(void *communicator);
  const char *(*error_string)(int status);
  void *communicator;
  cudaStream_t stream;
  cudaEvent_t handed_over;
} nccl;

static bool succeeded(const nccl *n, int status, const char *call) {
  return status == 0 || ac_fail("%s failed: %s (NCCL_DEBUG=WARN tells more)", call, n->error_string(status));
}

static bool find(void *library, const char *name, void *function) {
  void *address = dlsym(library, name);
  memcpy(function, &address, sizeof address);
  return address || ac_fail("the NCCL library lacks %s", name);
}

static bool load(ac_cuda *cuda) {
  const char *path = getenv("AUTOCAST_NCCL");
  if (path && strcmp(path, "0") == 0) return ac_fail("AUTOCAST_NCCL is 0");
  void *library = dlopen(path ? path : "libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  if (!library) return ac_fail("it does not load: %s", dlerror());
  nccl n = {0};
  if (!find(library, "ncclGetUniqueId", &n.get_unique_id) || !find(library, "ncclCommInitRank", &n.init_rank) ||
      !find(library, "ncclAllReduce", &n.all_reduce) || !find(library, "ncclCommGetAsyncError", &n.get_async_error) ||
      !find(library, "ncclCommAbort", &n.abort) || !find(library, "ncclGetErrorString", &n.error_string) ||
      !AC_CUDA(cudaStreamCreateWithFlags, &n.stream, cudaStreamNonBlocking) ||
      !AC_CUDA(cudaEventCreateWithFlags, &n.handed_over, cudaEventDisableTiming))
    return false;
  if (!(cuda->nccl = malloc(sizeof n))) return ac_fail("out of memory on the host");
  *cuda->nccl = n;
  return true;
}

static bool start_afresh(ac_cuda *cuda, void *ticket) {
  if (!cuda->nccl && !load(cuda)) return false;
  nccl *n = cuda->nccl;
  void *earlier = n->communicator; // of an earlier run in this process, and idle
  n->communicator = NULL;
  return (!earlier || succeeded(n, n->abort(earlier), "ncclCommAbort")) &&
         (!ticket || succeeded(n, n->get_unique_id(ticket), "ncclGetUniqueId"));
}

// A failure here or in `join` is no fault of the device: sums then go through the host.
static bool prepare(ac_device *device, void *ticket) {
  if (!ac_cuda_wait(device)) return false;
  bool entered = ac_cuda_enter(device), ok = entered && start_afresh(device->context, ticket);
  return ac_cuda_leave(device, entered) && ok;
}

// NCCL takes the current device, and refuses ranks that share one.
static bool join(ac_device *device, const void *ticket, int rank, int ranks) {
  nccl *n = ((ac_cuda *)device->context)->nccl;
  void *made = NULL;
  bool entered = ac_cuda_enter(device);
  bool ok = entered && succeeded(n, n->init_rank(&made, ranks, *(const unique_id *)ticket, rank), "ncclCommInitRank");
  if (ok) n->communicator = made;
  return ac_cuda_leave(device, entered) && ok;
}

static bool hand_over(const nccl *n, cudaStream_t from, cudaStream_t to) {
  return AC_CUDA(cudaEventRecord, n->handed_over, from) && AC_CUDA(cudaStreamWaitEvent, to, n->handed_over, 0);
}

static bool sum_start(ac_device *device, void *values, int64_t count, ac_dtype dtype) {
  ac_cuda *cuda = device->context;
  const nccl *n = cuda->nccl;
  int type = dtype == AC_FLOAT32 ? NCCL_FLOAT32 : NCCL_FLOAT64;
  return ac_cuda_leave(
      device, ac_cuda_enter(device) && ac_cuda_flush_locked(cuda) && hand_over(n, cuda->stream, n->stream) &&
                  succeeded(n, n->all_reduce(values, values, (size_t)count, type, NCCL_SUM, n->communicator, n->stream),
                            "ncclAllReduce"));
}

static bool sum_finish(ac_device *device) {
  ac_cuda *cuda = device->context;
  const nccl *n = cuda->nccl;
  int status = 0;
  return ac_cuda_leave(device,
                       ac_cuda_enter(device) && ac_cuda_flush_locked(cuda) &&
                           succeeded(n, n->get_async_error(n->communicator, &status), "ncclCommGetAsyncError") &&
                           succeeded(n, status, "a sum by NCCL") && hand_over(n, n->stream, cuda->stream));
}

const ac_links ac_cuda_links = {
    .name = "NCCL", .prepare = prepare, .join = join, .sum_start = sum_start, .sum_finish = sum_finish};
