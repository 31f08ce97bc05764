// Convolution through cuDNN, in its NHWC and NDHWC layouts. Only calls that versions 8 and 9 share are made.
#include <cudnn.h>
#include <limits.h>
#include <stdlib.h>

#include "core/backend/convolution.h"
#include "core/backend/cuda/context.h"

static bool succeeded(cudnnStatus_t status, const char *call) {
  return status == CUDNN_STATUS_SUCCESS || ac_fail("%s failed: %s", call, cudnnGetErrorString(status));
}
#define AC_CUDNN(function, ...) succeeded(function(__VA_ARGS__), #function)

// More than any pass has. An algorithm that wants more work space than this is passed over.
enum { MOST_ALGORITHMS = 32, MOST_WORK_BYTES = 1 << 30 };

typedef struct {
  ac_convolution_form form;
  ac_cuda_pass pass;
  cudnnMathType_t math;
} plan_key;

typedef struct {
  plan_key key;
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t weight;
  cudnnConvolutionDescriptor_t convolution;
  int algorithm;
  size_t work_bytes;
} plan;

typedef struct ac_cuda_convolutions {
  cudnnHandle_t handle;
  plan plans[256];
  int oldest;
} plan_cache;

static bool describe_field(cudnnTensorDescriptor_t descriptor, int rank, const int *sizes) {
  int strides[5] = {0, 1}, stride = sizes[1];
  for (int axis = rank - 1; axis >= 2; stride *= sizes[axis--]) strides[axis] = stride;
  strides[0] = stride;
  return AC_CUDNN(cudnnSetTensorNdDescriptor, descriptor, CUDNN_DATA_FLOAT, rank, sizes, strides);
}

// cuDNN takes two or three space axes, so a line is a plane of one row.
static bool describe(plan *p, const plan_key *key) {
  const ac_convolution_form *form = &key->form;
  int axes = AC_MAX(form->axes, 2), padding[3], strides[3], dilations[3] = {1, 1, 1};
  int x[5] = {(int)form->batch, (int)form->inputs}, y[5] = {(int)form->batch, (int)form->outputs};
  int weight[5] = {(int)form->outputs, (int)form->inputs};
  for (int i = 0, axis = 3 - axes; axis < 3; i++, axis++) {
    x[2 + i] = (int)ac_convolution_staged_size(form, axis);
    y[2 + i] = (int)ac_convolution_y_size(form, axis);
    weight[2 + i] = (int)ac_convolution_taps(form, axis);
    padding[i] = weight[2 + i] > 1 && !ac_convolution_rim(form, axis);
    strides[i] = weight[2 + i] > 1 ? form->stride : 1;
  }
  return describe_field(p->x, axes + 2, x) && describe_field(p->y, axes + 2, y) &&
         AC_CUDNN(cudnnSetFilterNdDescriptor, p->weight, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, axes + 2, weight) &&
         AC_CUDNN(cudnnSetConvolutionNdDescriptor, p->convolution, axes, padding, strides, dilations,
                  CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT) &&
         AC_CUDNN(cudnnSetConvolutionMathType, p->convolution, key->math);
}

// Takes the first deterministic algorithm in the order of cuDNN's heuristics, which unlike timings is the same in every
// run. They also rank other kinds of arithmetic than the plan's, so asking for the work space is the test of support.
#define DEFINE_CHOICE(function, Pass, Ranking, first, second, result)                                                  \
  static bool function(cudnnHandle_t handle, plan *p) {                                                                \
    Ranking ranked[MOST_ALGORITHMS];                                                                                   \
    int count = 0;                                                                                                     \
    if (!AC_CUDNN(cudnnGetConvolution##Pass##Algorithm_v7, handle, p->first, p->second, p->convolution, p->result,     \
                  MOST_ALGORITHMS, &count, ranked))                                                                    \
      return false;                                                                                                    \
    for (int i = 0; i < count; i++) {                                                                                  \
      p->algorithm = (int)ranked[i].algo;                                                                              \
      if (ranked[i].status == CUDNN_STATUS_SUCCESS && ranked[i].determinism == CUDNN_DETERMINISTIC &&                  \
          cudnnGetConvolution##Pass##WorkspaceSize(handle, p->first, p->second, p->convolution, p->result,             \
                                                   ranked[i].algo, &p->work_bytes) == CUDNN_STATUS_SUCCESS &&          \
          p->work_bytes <= MOST_WORK_BYTES)                                                                            \
        return true;                                                                                                   \
    }                                                                                                                  \
    return ac_fail("cuDNN has no deterministic algorithm for a convolution's " #Pass                                   \
                   " pass within 1 GiB; lower the batch size");                                                        \
  }
DEFINE_CHOICE(choose_forward, Forward, cudnnConvolutionFwdAlgoPerf_t, x, weight, y)
DEFINE_CHOICE(choose_by_x, BackwardData, cudnnConvolutionBwdDataAlgoPerf_t, weight, y, x)
DEFINE_CHOICE(choose_by_weight, BackwardFilter, cudnnConvolutionBwdFilterAlgoPerf_t, x, y, weight)

// cuDNN is started by the first convolution, since that takes time and memory which other networks need not spend.
static plan_cache *open_cache(ac_cuda *cuda) {
  if (cuda->convolutions) return cuda->convolutions;
  plan_cache *cache = cuda->convolutions = calloc(1, sizeof *cache);
  if (!cache) return ac_fail("out of memory on the host");
  return AC_CUDNN(cudnnCreate, &cache->handle) && AC_CUDNN(cudnnSetStream, cache->handle, cuda->stream) ? cache : NULL;
}

// Needs the lock. A capture always finds its plans, since replacing one makes the queue forget what it has seen.
static const plan *find_plan(ac_cuda *cuda, const plan_key *key) {
  static bool (*const choose[])(cudnnHandle_t, plan *) = {choose_forward, choose_by_x, choose_by_weight};
  plan_cache *cache = open_cache(cuda);
  if (!cache) return NULL;
  for (int i = 0; i < AC_COUNT(cache->plans); i++)
    if (memcmp(&cache->plans[i].key, key, sizeof *key) == 0) return &cache->plans[i];
  plan *p = &cache->plans[cache->oldest];
  cache->oldest = (cache->oldest + 1) % AC_COUNT(cache->plans);
  bool ready = p->convolution
                   ? AC_CUDA(cudaStreamSynchronize, cuda->stream) && ac_cuda_forget_graphs(cuda)
                   : AC_CUDNN(cudnnCreateTensorDescriptor, &p->x) && AC_CUDNN(cudnnCreateTensorDescriptor, &p->y) &&
                         AC_CUDNN(cudnnCreateFilterDescriptor, &p->weight) &&
                         AC_CUDNN(cudnnCreateConvolutionDescriptor, &p->convolution);
  if (!ready || !describe(p, key) || !choose[key->pass](cache->handle, p)) return NULL;
  p->key = *key;
  return p;
}

typedef struct {
  plan_key key;
  void *x, *weight, *y, *work;
} execution;

static bool execute(ac_cuda *cuda, void *arguments) {
  static const float one = 1, zero = 0;
  const execution *e = arguments;
  const plan *p = find_plan(cuda, &e->key);
  if (!p) return false;
  cudnnHandle_t handle = cuda->convolutions->handle;
  if (e->key.pass == AC_CUDA_FORWARD)
    return AC_CUDNN(cudnnConvolutionForward, handle, &one, p->x, e->x, p->weight, e->weight, p->convolution,
                    (cudnnConvolutionFwdAlgo_t)p->algorithm, e->work, p->work_bytes, &zero, p->y, e->y);
  if (e->key.pass == AC_CUDA_BY_X)
    return AC_CUDNN(cudnnConvolutionBackwardData, handle, &one, p->weight, e->weight, p->y, e->y, p->convolution,
                    (cudnnConvolutionBwdDataAlgo_t)p->algorithm, e->work, p->work_bytes, &zero, p->x, e->x);
  return AC_CUDNN(cudnnConvolutionBackwardFilter, handle, &one, p->x, e->x, p->y, e->y, p->convolution,
                  (cudnnConvolutionBwdFilterAlgo_t)p->algorithm, e->work, p->work_bytes, &zero, p->weight, e->weight);
}

bool ac_cuda_cudnn(ac_device *device, const ac_convolution_form *form, ac_cuda_pass pass, const float *x,
                   const float *weight, const float *y) {
  int64_t largest = AC_MAX(ac_convolution_staged_count(form),
                           AC_MAX(ac_convolution_y_count(form), ac_convolution_weight_count(form)));
  if (largest > INT_MAX)
    return ac_fail("a convolution over %lld numbers is beyond cuDNN's 2^31; lower the batch size or the members",
                   (long long)largest);
  // The default arithmetic allows TF32. bfloat16 would round the result too, which no precision of ours does.
  execution e = {.key = {*form, pass, device->precision == AC_PRECISION_FLOAT32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH},
                 .x = (void *)x,
                 .weight = (void *)weight,
                 .y = (void *)y};
  e.key.form.silu = false;
  const plan *p = ac_cuda_enter(device) ? find_plan(device->context, &e.key) : NULL;
  size_t work_bytes = p ? p->work_bytes : 0;
  if (!ac_cuda_leave(device, p)) return false;
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, (e.work = ac_workspace(device, AC_MAX(work_bytes, 1))) &&
                                    ac_cuda_submit(device, execute, &e, sizeof e));
}
