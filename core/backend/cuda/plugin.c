// The back-end table for NVIDIA GPUs, and opening one.
#include <stdio.h>
#include <stdlib.h>

#include "core/backend/cuda/context.h"

// cuBLAS's manual recommends this much for Hopper. With work space of ours, it allocates none inside a graph.
enum { BLAS_WORKSPACE = 32 << 20 };

static int count_cards(void) {
  int count = 0;
  return AC_CUDA(cudaGetDeviceCount, &count) ? count : 0;
}

static bool find_card(ac_device *device) {
  int driver = 0, runtime = 0, count = 0;
  if (!AC_CUDA(cudaDriverGetVersion, &driver)) return false;
  if (!driver) return ac_refuse("this machine has no NVIDIA driver");
  if (driver / 1000 < CUDART_VERSION / 1000)
    return ac_refuse("the NVIDIA driver supports CUDA %d, but the plug-in was built with CUDA %d; update the driver, "
                     "or build with an older toolkit",
                     driver / 1000, CUDART_VERSION / 1000);
  if (!AC_CUDA(cudaGetDeviceCount, &count) || !AC_CUDA(cudaRuntimeGetVersion, &runtime)) return false;
  if (device->index >= count)
    return ac_refuse("%d GPU%s visible, counted from 0 (see CUDA_VISIBLE_DEVICES)", count,
                     count == 1 ? " is" : "s are");
  struct cudaDeviceProp card;
  if (!AC_CUDA(cudaGetDeviceProperties, &card, device->index)) return false;
  if (card.major < 8)
    return ac_refuse("%s has compute capability %d.%d, and 8.0 is needed", card.name, card.major, card.minor);
  device->memory = card.totalGlobalMem;
  snprintf(device->description, sizeof device->description, "%.128s, %s, sm_%d%d, CUDA %d.%d", card.name,
           ac_phrase_bytes((double)card.totalGlobalMem), card.major, card.minor, runtime / 1000, runtime % 1000 / 10);
  return true;
}

// A driver that cannot run our kernels on this card shows only when one is launched.
static bool try_kernel(ac_device *device, void *memory) {
  float value = 0;
  ac_loop fill = {.ndim = 1,
                  .count = 2,
                  .shape = {1},
                  .operands = {{.data = memory, .constant = 0, .dtype = AC_FLOAT32},
                               {.data = NULL, .constant = 1, .dtype = AC_FLOAT64}}};
  return ac_cuda_copy(device, &fill) && ac_cuda_download(device, &value, memory, sizeof value) &&
         (value == 1 || ac_fail("a trial kernel gave %g, not 1", value));
}

// A device lives as long as the process. So does what a failed start had made, and it is not tried again.
static bool open_device(ac_device *device) {
  static ac_cuda contexts[64];
  if (!find_card(device)) return false;
  if (device->index >= AC_COUNT(contexts)) return ac_refuse("only the first %d GPUs can be used", AC_COUNT(contexts));
  ac_cuda *cuda = device->context = &contexts[device->index];
  if (*cuda->fault) return ac_fail("%s", cuda->fault);
  pthread_mutex_init(&cuda->lock, NULL);
  void *workspace = NULL;
  bool ok = ac_cuda_bind(device) && AC_CUDA(cudaStreamCreateWithFlags, &cuda->stream, cudaStreamNonBlocking) &&
            AC_CUBLAS(cublasCreate, &cuda->blas) && AC_CUBLAS(cublasSetStream, cuda->blas, cuda->stream) &&
            AC_CUDA(cudaMalloc, &workspace, BLAS_WORKSPACE) &&
            AC_CUBLAS(cublasSetWorkspace, cuda->blas, workspace, BLAS_WORKSPACE) && ac_cuda_queue_open(cuda) &&
            ac_cuda_staging_open(cuda);
  ac_cuda_unbind(cuda);
  ok = ok && try_kernel(device, workspace);
  if (!ok && !*cuda->fault) snprintf(cuda->fault, sizeof cuda->fault, "%s", ac_error_message());
  return ok;
}

#define DEFINE_KERNEL(name, call_type)                                                                                 \
  static bool scoped_##name(ac_device *device, const call_type *call) {                                                \
    ac_scope scope = ac_scope_enter();                                                                                 \
    return ac_scope_finish(scope, ac_cuda_##name(device, call));                                                       \
  }
AC_KERNELS(DEFINE_KERNEL)

#define KERNEL_ENTRY(name, call_type) .name = scoped_##name,

__attribute__((visibility("default"))) const ac_backend ac_plugin_backend = {.version = AC_BACKEND_VERSION,
                                                                             .count = count_cards,
                                                                             .open = open_device,
                                                                             .allocate = ac_cuda_allocate,
                                                                             .release = ac_cuda_release,
                                                                             .upload = ac_cuda_upload,
                                                                             .download = ac_cuda_download,
                                                                             .wait = ac_cuda_wait,
                                                                             .links = &ac_cuda_links,
                                                                             AC_KERNELS(KERNEL_ENTRY)};
