#include "core/tensor/dlpack.h"

#include <dlpack/dlpack.h>
#include <stdio.h>

enum { BOOL_CODE = 6 }; // kDLBool, which headers before DLPack 0.8 lack

static const uint8_t codes[AC_TENSOR_DTYPES] = {
    [AC_BOOL] = BOOL_CODE,   [AC_UINT8] = kDLUInt,    [AC_INT16] = kDLInt,         [AC_UINT16] = kDLUInt,
    [AC_INT32] = kDLInt,     [AC_INT64] = kDLInt,     [AC_FLOAT16] = kDLFloat,     [AC_BFLOAT16] = kDLBfloat,
    [AC_FLOAT32] = kDLFloat, [AC_FLOAT64] = kDLFloat, [AC_COMPLEX64] = kDLComplex, [AC_COMPLEX128] = kDLComplex};

static DLDataType describe_dtype(ac_dtype dtype) {
  return (DLDataType){codes[dtype], (uint8_t)(8 * ac_dtype_bytes(dtype)), 1};
}

// An object. It holds the storage and not the tensor, which an optimizer may move and which keeps its tape alive.
typedef struct {
  DLManagedTensor managed;
  int64_t shape[AC_MAX_AXES], strides[AC_MAX_AXES];
} loan;

static void end_loan(DLManagedTensor *managed) { ac_release(managed->manager_ctx); }

DLManagedTensor *ac_tensor_to_dlpack(const ac_tensor *x) {
  if (!x) return NULL;
  bool host = x->device == ac_cpu();
  if (!host && strncmp(x->device->name, "cuda:", 5) != 0)
    return ac_refuse("DLPack has no device type for %s; move the tensor to the CPU first", x->device->name);
  if (!x->device->backend->wait(x->device)) return NULL;
  ac_scope scope = ac_scope_enter();
  loan *lent = ac_object_new(sizeof *lent, NULL);
  if (!ac_hold(lent, x->storage)) return ac_scope_return(scope, NULL);
  memcpy(lent->shape, x->shape.size, sizeof lent->shape);
  memcpy(lent->strides, x->strides, sizeof lent->strides);
  // A view's offset goes into `data`, since some consumers ignore `byte_offset`.
  DLTensor tensor = {.data = x->data,
                     .device = {host ? kDLCPU : kDLCUDA, x->device->index},
                     .ndim = x->shape.ndim,
                     .dtype = describe_dtype(x->dtype),
                     .shape = lent->shape,
                     .strides = lent->strides};
  lent->managed = (DLManagedTensor){tensor, ac_retain(lent), end_loan};
  ac_scope_leave(scope);
  return &lent->managed;
}

static bool read_dtype(DLDataType given, ac_dtype *dtype) {
  static const char *const families[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  if (given.lanes != 1)
    return ac_refuse("its elements are vectors of %d lanes; describe the lanes as a last axis", given.lanes);
  for (*dtype = 0; *dtype < AC_TENSOR_DTYPES; ++*dtype)
    if (codes[*dtype] == given.code && describe_dtype(*dtype).bits == given.bits) return true;
  const char *name = given.code < AC_COUNT(families) ? ac_phrase("%s%d", families[given.code], given.bits)
                                                     : ac_phrase("of code %d with %d bits", given.code, given.bits);
  return ac_refuse("tensors have no type %s; cast it first, to float32 or int64 for instance", name);
}

static bool read_shape(const DLTensor *given, ac_shape *shape) {
  if (given->ndim > AC_MAX_AXES)
    return ac_refuse("it has %d axes, but a tensor has at most %d; merge some first", given->ndim, AC_MAX_AXES);
  if (given->ndim < 0 || (given->ndim && !given->shape))
    return ac_refuse("it has %d axes and %s shape; give one size for each axis", given->ndim,
                     given->shape ? "a" : "no");
  *shape = (ac_shape){.ndim = given->ndim};
  for (int axis = 0; axis < given->ndim; axis++) shape->size[axis] = given->shape[axis];
  return ac_shape_check(*shape);
}

static ac_device *read_device(DLDevice given) {
  if (given.device_type == kDLCPU || given.device_type == kDLCUDAHost) return ac_cpu();
  if (given.device_type != kDLCUDA && given.device_type != kDLCUDAManaged)
    return ac_refuse("its device type, %d, is neither the CPU nor CUDA; move it to one of those first",
                     (int)given.device_type);
  char name[32];
  snprintf(name, sizeof name, "cuda:%d", given.device_id);
  return ac_device_open(name);
}

// Gives x, which is dense so far, the producer's strides, and its storage the bytes that they span.
static bool read_strides(const DLTensor *given, ac_tensor *x) {
  int64_t span = 1, most = ((int64_t)1 << 56) / (int64_t)ac_dtype_bytes(x->dtype);
  for (int axis = 0; axis < x->shape.ndim; axis++) {
    int64_t steps = x->shape.size[axis] - 1;
    if (!steps) continue; // producers leave any stride on an axis of one element
    int64_t stride = x->strides[axis] = given->strides ? given->strides[axis] : x->strides[axis];
    if (stride < 0)
      return ac_refuse("it has the negative stride %lld, as a reversed view does; make a contiguous copy first",
                       (long long)stride);
    if (stride > (most - span) / steps)
      return ac_refuse("the stride %lld reaches beyond any memory; strides count elements", (long long)stride);
    span += steps * stride;
  }
  x->storage->bytes = (size_t)span * ac_dtype_bytes(x->dtype);
  return true;
}

// An object: storage whose memory is the producer's.
typedef struct {
  ac_storage storage;
  DLManagedTensor *managed; // NULL until nothing more can fail
} borrowed;

static void give_back(DLManagedTensor *managed) {
  if (managed && managed->deleter) managed->deleter(managed);
}

static void destroy_borrowed(void *object) { give_back(((borrowed *)object)->managed); }

static ac_tensor *view_of(const DLTensor *given) {
  ac_dtype dtype = AC_FLOAT32;
  ac_shape shape = {0};
  ac_device *device = read_dtype(given->dtype, &dtype) && read_shape(given, &shape) ? read_device(given->device) : NULL;
  if (!device) return NULL;
  if (!ac_shape_count(shape)) return ac_empty(shape, dtype, device); // its pointer may be NULL, which ours never are
  if (!given->data) return ac_refuse("it has the shape %s but no data; allocate it first", ac_shape_text(shape));
  if (given->byte_offset >= (uint64_t)1 << 56) return ac_refuse("its byte_offset reaches beyond any memory");
  char *data = (char *)given->data + given->byte_offset;
  size_t alignment = ac_dtype_bytes(ac_dtype_part(dtype));
  if ((uintptr_t)data % alignment)
    return ac_refuse("its data are not aligned to the %zu bytes that %s needs; make a copy first", alignment,
                     ac_dtype_name(dtype));
  borrowed *memory = ac_object_new(sizeof *memory, destroy_borrowed);
  if (!memory) return NULL;
  memory->storage = (ac_storage){.device = device, .data = data};
  ac_tensor *x = ac_tensor_over(&memory->storage, data, shape, dtype);
  return x && read_strides(given, x) ? x : NULL;
}

ac_tensor *ac_tensor_from_dlpack(DLManagedTensor *managed) {
  if (!managed) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_tensor *x = ac_scope_return(scope, view_of(&managed->dl_tensor));
  if (!x) return ac_explain("cannot take the DLPack tensor");
  if (ac_tensor_count(x))
    ((borrowed *)x->storage)->managed = managed;
  else
    give_back(managed);
  return x;
}
