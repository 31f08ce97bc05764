// Fourier transforms through cuFFT. It takes one axis of batches, so the lines are gathered into work space and
// scattered back. That also aligns them, and spares the input, which cuFFT's inverse real transform overwrites.
#include <stdlib.h>

#include "core/backend/cuda/context.h"

typedef struct {
  long long length, lines;
  cufftType type;
  int direction;
} transform;

typedef struct {
  transform key;
  cufftHandle handle;
  size_t work_bytes;
} plan;

typedef struct ac_cuda_plans {
  plan plans[64];
  int oldest;
} plan_cache;

static bool drop_plan(ac_cuda *cuda, plan *old) {
  if (!old->key.length) return true;
  old->key.length = 0;
  return AC_CUDA(cudaStreamSynchronize, cuda->stream) && ac_cuda_forget_graphs(cuda) &&
         AC_CUFFT(cufftDestroy, old->handle);
}

// Needs the lock. A capture always finds its plans, since dropping one makes the queue forget what it has seen.
static const plan *find_plan(ac_cuda *cuda, transform key) {
  if (!cuda->plans && !(cuda->plans = calloc(1, sizeof *cuda->plans))) return ac_fail("out of memory on the host");
  plan_cache *cache = cuda->plans;
  for (int i = 0; i < AC_COUNT(cache->plans); i++)
    if (memcmp(&cache->plans[i].key, &key, sizeof key) == 0) return &cache->plans[i];
  plan *made = &cache->plans[cache->oldest];
  cache->oldest = (cache->oldest + 1) % AC_COUNT(cache->plans);
  if (!drop_plan(cuda, made) || !AC_CUFFT(cufftCreate, &made->handle) ||
      !AC_CUFFT(cufftSetAutoAllocation, made->handle, 0) ||
      !AC_CUFFT(cufftMakePlanMany64, made->handle, 1, &key.length, NULL, 1, 0, NULL, 1, 0, key.type, key.lines,
                &made->work_bytes) ||
      !AC_CUFFT(cufftSetStream, made->handle, cuda->stream))
    return NULL;
  made->key = key;
  return made;
}

typedef struct {
  transform key;
  void *in, *out, *work;
} execution;

static bool execute(ac_cuda *cuda, void *arguments) {
  const execution *e = arguments;
  const plan *p = find_plan(cuda, e->key);
  if (!p || !AC_CUFFT(cufftSetWorkArea, p->handle, e->work)) return false;
  switch (e->key.type) {
  case CUFFT_R2C: return AC_CUFFT(cufftExecR2C, p->handle, e->in, e->out);
  case CUFFT_D2Z: return AC_CUFFT(cufftExecD2Z, p->handle, e->in, e->out);
  case CUFFT_C2R: return AC_CUFFT(cufftExecC2R, p->handle, e->in, e->out);
  case CUFFT_Z2D: return AC_CUFFT(cufftExecZ2D, p->handle, e->in, e->out);
  case CUFFT_C2C: return AC_CUFFT(cufftExecC2C, p->handle, e->in, e->out, e->key.direction);
  default: return AC_CUFFT(cufftExecZ2Z, p->handle, e->in, e->out, e->key.direction);
  }
}

// Copies [outer, rows, columns] to [outer, columns, rows]. An entry has `parts` real numbers.
static bool transpose(ac_device *device, const ac_fft_call *call, void *to, const void *from, int64_t rows,
                      int64_t columns, int64_t parts) {
  int64_t item = rows * columns * parts;
  ac_loop loop = {
      .ndim = 4,
      .count = 2,
      .shape = {call->outer, columns, rows, parts},
      .operands = {{.data = to, .constant = 0, .dtype = call->precision, .strides = {item, rows * parts, parts, 1}},
                   {.data = (void *)from,
                    .constant = 0,
                    .dtype = call->precision,
                    .strides = {item, parts, columns * parts, 1}}}};
  return ac_cuda_copy(device, &loop);
}

// cuFFT's result is undefined unless the zero and Nyquist entries are real.
static bool make_ends_real(ac_device *device, const ac_fft_call *call, char *lines) {
  ac_loop loop = {.ndim = 2,
                  .count = 2,
                  .shape = {call->outer * call->inner, call->length % 2 ? 1 : 2},
                  .operands = {{.data = lines + ac_dtype_bytes(call->precision),
                                .constant = 0,
                                .dtype = call->precision,
                                .strides = {call->length / 2 * 2 + 2, call->length}},
                               {.data = NULL, .constant = 0, .dtype = AC_FLOAT64}}};
  return ac_cuda_copy(device, &loop);
}

bool ac_cuda_fft(ac_device *device, const ac_fft_call *call) {
  bool single = call->precision == AC_FLOAT32, from_real = call->kind == AC_FFT_FROM_REAL;
  bool to_real = call->kind == AC_FFT_TO_REAL;
  execution e = {.key = {.length = call->length,
                         .lines = call->outer * call->inner,
                         .type = from_real ? (single ? CUFFT_R2C : CUFFT_D2Z)
                                 : to_real ? (single ? CUFFT_C2R : CUFFT_Z2D)
                                           : (single ? CUFFT_C2C : CUFFT_Z2Z),
                         .direction = call->kind == AC_FFT_INVERSE ? CUFFT_INVERSE : CUFFT_FORWARD}};
  const plan *p = ac_cuda_enter(device) ? find_plan(device->context, e.key) : NULL;
  size_t work_bytes = p ? p->work_bytes : 0;
  if (!ac_cuda_leave(device, p)) return false;

  int64_t half = call->length / 2 + 1, in_length = to_real ? half : call->length, in_parts = from_real ? 1 : 2;
  int64_t out_length = from_real ? half : call->length, out_parts = to_real ? 1 : 2;
  size_t bytes = (size_t)e.key.lines * ac_dtype_bytes(call->precision);
  return (e.in = ac_workspace(device, bytes * (size_t)(in_length * in_parts))) &&
         (e.out = ac_workspace(device, bytes * (size_t)(out_length * out_parts))) &&
         (e.work = ac_workspace(device, AC_MAX(work_bytes, 1))) &&
         transpose(device, call, e.in, call->in, in_length, call->inner, in_parts) &&
         (!to_real || make_ends_real(device, call, e.in)) && ac_cuda_submit(device, execute, &e, sizeof e) &&
         transpose(device, call, call->out, e.out, call->inner, out_length, out_parts);
}
