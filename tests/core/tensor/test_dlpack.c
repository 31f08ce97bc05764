// DLPack in both directions: layouts, types, lifetimes and refusals.
#include <dlpack/dlpack.h>

#include "core/tensor/dlpack.h"
#include "tests/core/tensor/tensors.h"

// Someone else's float32[2, 3], at the start of a longer array.
typedef struct {
  DLManagedTensor managed;
  int64_t shape[AC_MAX_AXES + 1], strides[AC_MAX_AXES + 1];
  float values[12];
  int deletions;
} foreign;

static void count_deletion(DLManagedTensor *managed) { ((foreign *)managed->manager_ctx)->deletions++; }

// It is held by the test's scope before any tensor over it is, and so outlives them.
static foreign *foreign_new(void) {
  foreign *f = ac_object_new(sizeof *f, NULL);
  OK(f);
  *f = (foreign){.managed = {{.data = f->values,
                              .device = {kDLCPU, 0},
                              .ndim = 2,
                              .dtype = {kDLFloat, 32, 1},
                              .shape = f->shape,
                              .strides = f->strides},
                             f,
                             count_deletion},
                 .shape = {2, 3},
                 .strides = {3, 1},
                 .values = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}};
  return f;
}

TEST(an_import_shares_memory_and_follows_strides_and_offsets) {
  foreign *f = foreign_new();
  f->managed.dl_tensor.byte_offset = sizeof(float);
  f->strides[0] = 1, f->strides[1] = 4;
  ac_tensor *x = ac_tensor_from_dlpack(&f->managed);
  IS(x, "float32[2, 3] 1 5 9 2 6 10");
  ck_assert(x->data == f->values + 1 && x->storage->bytes == 10 * sizeof(float));
  f->values[5] = -5;
  OK(ac_fill(ac_select(x, 0, 1), 0));
  ck_assert(f->values[2] == 0 && f->values[10] == 0 && f->values[3] == 3);
  IS(ac_matmul(x, VECTOR(AC_FLOAT32, 1, 1, 1)), "float32[2] 5 0");
}

TEST(absent_zero_and_idle_strides_are_understood) {
  foreign *dense = foreign_new(), *spread = foreign_new(), *row = foreign_new(), *scalar = foreign_new();
  dense->managed.dl_tensor.strides = NULL;
  dense->managed.dl_tensor.device.device_type = kDLCUDAHost;
  dense->managed.deleter = NULL;
  IS(ac_tensor_from_dlpack(&dense->managed), "float32[2, 3] 0 1 2 3 4 5");
  spread->strides[0] = 0;
  IS(ac_tensor_from_dlpack(&spread->managed), "float32[2, 3] 0 1 2 0 1 2");
  row->shape[0] = 1, row->strides[0] = -3;
  IS(ac_tensor_from_dlpack(&row->managed), "float32[1, 3] 0 1 2");
  scalar->managed.dl_tensor =
      (DLTensor){.data = scalar->values + 7, .device = {kDLCPU, 0}, .ndim = 0, .dtype = {kDLFloat, 32, 1}};
  IS(ac_tensor_from_dlpack(&scalar->managed), "float32[] 7");
}

TEST(the_deleter_runs_once_when_the_last_view_goes) {
  foreign *f = foreign_new();
  ac_scope scope = ac_scope_enter();
  ac_tensor *view = ac_retain(ac_select(ac_tensor_from_dlpack(&f->managed), 1, 2));
  DLManagedTensor *passed_on = ac_tensor_to_dlpack(view);
  ac_scope_leave(scope);
  ac_release(view);
  ck_assert(passed_on && passed_on->dl_tensor.data == f->values + 2 && f->deletions == 0);
  passed_on->deleter(passed_on);
  ck_assert_int_eq(f->deletions, 1);
}

TEST(an_empty_tensor_needs_no_data_and_is_given_back_at_once) {
  foreign *f = foreign_new();
  f->shape[0] = 0;
  f->managed.dl_tensor.data = NULL;
  ac_scope scope = ac_scope_enter();
  IS(ac_tensor_from_dlpack(&f->managed), "float32[0, 3]");
  ck_assert_int_eq(f->deletions, 1);
  ac_scope_leave(scope);
  ck_assert_int_eq(f->deletions, 1);
}

static void *call_deleter(void *managed) { return ((DLManagedTensor *)managed)->deleter(managed), NULL; }

TEST(an_export_describes_a_view_and_outlives_its_scope) {
  int64_t objects = ac_object_count();
  size_t live = ac_pool_usage_of(ac_cpu()).live;
  ac_scope scope = ac_scope_enter();
  ac_tensor *x = ac_reshape(VECTOR(AC_INT32, 0, 1, 2, 3, 4, 5), AC_SHAPE(2, 3));
  DLManagedTensor *managed = ac_tensor_to_dlpack(ac_move_axis(ac_slice(x, 1, 1, 2), 0, 1));
  OK(managed);
  const DLTensor *t = &managed->dl_tensor;
  ck_assert(t->data == (int32_t *)x->data + 1 && t->byte_offset == 0);
  ac_scope_leave(scope);
  ck_assert(t->device.device_type == kDLCPU && t->device.device_id == 0 && t->ndim == 2);
  ck_assert(t->shape[0] == 2 && t->shape[1] == 2 && t->strides[0] == 1 && t->strides[1] == 3);
  ck_assert(((int32_t *)t->data)[4] == 5 && ac_pool_usage_of(ac_cpu()).live == live + 24);
  pthread_t thread;
  ck_assert(pthread_create(&thread, NULL, call_deleter, managed) == 0 && pthread_join(thread, NULL) == 0);
  ck_assert(ac_pool_usage_of(ac_cpu()).live == live && ac_object_count() == objects);
}

TEST(every_type_has_its_code_and_comes_back) {
  static const int expected[AC_TENSOR_DTYPES][2] = {{6, 8},  {1, 8},  {0, 16}, {1, 16}, {0, 32}, {0, 64},
                                                    {2, 16}, {4, 16}, {2, 32}, {2, 64}, {5, 64}, {5, 128}};
  for (ac_dtype dtype = 0; dtype < AC_TENSOR_DTYPES; dtype++) {
    ac_tensor *x = VECTOR(dtype, 0, 1, 3);
    DLManagedTensor *managed = ac_tensor_to_dlpack(x);
    OK(managed);
    DLDataType type = managed->dl_tensor.dtype;
    ck_assert(type.code == expected[dtype][0] && type.bits == expected[dtype][1] && type.lanes == 1);
    ac_tensor *back = ac_tensor_from_dlpack(managed);
    IS(back, list_elements(x));
    ck_assert_ptr_eq(back->data, x->data);
  }
}

static int waits;
static bool count_wait(ac_device *device) { return waits++, ac_cpu_wait(device); }

TEST(an_export_from_cuda_waits_and_other_devices_are_refused) {
  static ac_backend backend;
  static ac_device named_cuda = {
      .backend = &backend, .name = "cuda:3", .index = 3, .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}};
  backend = *ac_cpu()->backend;
  backend.wait = count_wait;
  DLManagedTensor *managed = ac_tensor_to_dlpack(ac_zeros(AC_SHAPE(2), AC_FLOAT32, &named_cuda));
  OK(managed);
  ck_assert(managed->dl_tensor.device.device_type == kDLCUDA && managed->dl_tensor.device.device_id == 3 && waits == 1);
  managed->deleter(managed);
  REFUSED(ac_tensor_to_dlpack(ac_zeros(AC_SHAPE(2), AC_FLOAT32, ac_device_open("check"))),
          "no device type for check:0; move the tensor to the CPU");
  ck_assert(!ac_tensor_to_dlpack(NULL) && !ac_tensor_from_dlpack(NULL));
}

#define REFUSED_AFTER(change, text)                                                                                    \
  do {                                                                                                                 \
    foreign *f = foreign_new();                                                                                        \
    DLTensor *t = &f->managed.dl_tensor;                                                                               \
    change;                                                                                                            \
    int64_t objects = ac_object_count();                                                                               \
    REFUSED(ac_tensor_from_dlpack(&f->managed), text);                                                                 \
    ck_assert(f->deletions == 0 && ac_object_count() == objects);                                                      \
  } while (0)

TEST(what_a_tensor_cannot_be_is_refused_and_stays_the_callers) {
  REFUSED_AFTER(t->strides[1] = -1, "negative stride -1, as a reversed view does; make a contiguous copy");
  REFUSED_AFTER(t->strides[1] = INT64_MAX, "reaches beyond any memory");
  REFUSED_AFTER(t->byte_offset = 2, "not aligned to the 4 bytes that float32 needs; make a copy");
  REFUSED_AFTER(t->byte_offset = UINT64_MAX - 3, "byte_offset reaches beyond any memory");
  REFUSED_AFTER(t->dtype.lanes = 4, "vectors of 4 lanes; describe the lanes as a last axis");
  REFUSED_AFTER(t->dtype.code = kDLUInt, "no type uint32; cast it first");
  REFUSED_AFTER(t->dtype.code = 99, "no type of code 99 with 32 bits");
  REFUSED_AFTER(t->ndim = AC_MAX_AXES + 1, "at most 8; merge some");
  REFUSED_AFTER(t->ndim = -1, "-1 axes");
  REFUSED_AFTER(t->shape = NULL, "2 axes and no shape");
  REFUSED_AFTER(t->shape[0] = -2, "negative size");
  REFUSED_AFTER(t->data = NULL, "[2, 3] but no data");
  REFUSED_AFTER(t->device.device_type = kDLMetal, "neither the CPU nor CUDA");
  REFUSED_AFTER(t->device = ((DLDevice){kDLCUDA, 999}), "cannot use the device \"cuda:999\"");
}

TEST(running_out_of_memory_leaves_ownership_where_it_was) {
  foreign *f = foreign_new();
  int64_t objects = ac_object_count(), granted = 0;
  for (bool done = false; !done; granted++) {
    ac_scope scope = ac_scope_enter();
    f->deletions = 0;
    ac_object_stage_shortage((ac_shortage){granted, 1});
    ac_tensor *x = ac_tensor_from_dlpack(&f->managed);
    DLManagedTensor *managed = ac_tensor_to_dlpack(x);
    done = ac_object_stage_shortage((ac_shortage){0}).failures;
    ck_assert(done ? managed != NULL : !managed && strstr(ac_error_message(), "out of memory"));
    if (managed) managed->deleter(managed);
    int deletions = x != NULL;
    ac_scope_leave(scope);
    ck_assert(f->deletions == deletions && ac_object_count() == objects);
  }
  ck_assert_int_gt(granted, 6);
}
