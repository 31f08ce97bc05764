// The caching pool, on a device whose memory the test rations.
#include "tests/core/tensor/tensors.h"

static size_t held, limit;

static void *allocate(ac_device *device, size_t bytes) {
  if (held + bytes > limit) return NULL;
  held += bytes;
  return ac_cpu_allocate(device, bytes);
}

static void release(ac_device *device, void *memory, size_t bytes) {
  held -= bytes;
  ac_cpu_release(device, memory, bytes);
}

// Each call gives a device with an unused pool.
static ac_device *rationed(size_t bytes) {
  static ac_device devices[8];
  static ac_backend backend;
  static int used;
  ck_assert_int_lt(used, AC_COUNT(devices));
  backend = *ac_cpu()->backend;
  backend.allocate = allocate;
  backend.release = release;
  held = 0, limit = bytes;
  devices[used] = (ac_device){&backend, "small:0", .pool = {.lock = PTHREAD_MUTEX_INITIALIZER}};
  return &devices[used++];
}

static bool borrow(ac_device *device, size_t bytes) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, ac_workspace(device, bytes));
}

TEST(live_and_peak_count_the_bytes_asked_for) {
  ac_device *device = rationed(1 << 20);
  ac_scope scope = ac_scope_enter();
  ac_tensor *view = ac_retain(ac_slice(ac_empty(AC_SHAPE(250), AC_FLOAT32, device), 0, 1, 2));
  OK(borrow(device, 3000));
  ac_scope_leave(scope);
  ac_pool_usage usage = ac_pool_usage_of(device);
  ck_assert(usage.live == 1000 && usage.peak == 4000 && usage.cached == 3072 && usage.allocations == 2);
  ac_pool_reset_peak(device);
  ac_release(view);
  usage = ac_pool_usage_of(device);
  ck_assert(usage.live == 0 && usage.peak == 1000 && usage.cached == held);
}

TEST(blocks_are_aligned_and_waste_at_most_an_eighth) {
  ac_device *device = rationed(SIZE_MAX);
  for (size_t bytes = 0; bytes < 3 << 20; bytes += bytes / 5 + 1) {
    size_t before = held;
    ck_assert_int_eq((uintptr_t)ac_workspace(device, bytes) % 64, 0);
    ck_assert_uint_ge(held - before, bytes);
    ck_assert_uint_le(held - before, AC_MAX(512, bytes + bytes / 8));
  }
}

TEST(running_out_is_an_error_that_the_pool_survives) {
  ac_device *device = rationed(10000);
  ac_tensor *x = ac_zeros(AC_SHAPE(2000), AC_FLOAT32, device);
  OK(x);
  FAILED(ac_exp(x), "out of memory on small:0");
  FAILED(ac_sum(ac_add(ac_exp(x), x), AC_ALL_AXES, false), "lower the batch size");
  ck_assert_uint_eq(ac_pool_usage_of(device).live, 8000);
  IS(ac_exp(ac_slice(x, 0, 0, 2)), "float32[2] 1 1");
  FAILED(ac_empty(AC_SHAPE(1LL << 28, 1LL << 28), AC_FLOAT64, ac_cpu()), "out of memory on cpu");
}

TEST(the_cache_is_given_up_before_a_request_fails) {
  ac_device *device = rationed(10000);
  OK(borrow(device, 8192) && borrow(device, 4096));
  ck_assert_uint_eq(held, 4096);
}

TEST(changing_sizes_do_not_grow_the_cache_without_bound) {
  ac_device *device = rationed(SIZE_MAX);
  size_t asked = 0, largest = (size_t)32 << 20;
  for (size_t bytes = largest; bytes > 1 << 20; asked += bytes, bytes -= bytes / 8) OK(borrow(device, bytes));
  size_t most = 3 * largest + ((size_t)64 << 20);
  ck_assert_uint_gt(asked, most);
  ck_assert_uint_le(held, most);
}

static bool train_step(ac_device *device) {
  ac_scope scope = ac_scope_enter();
  ac_tensor *x = ac_require_grad(ac_normal(1, AC_SHAPE(2, 64, 6), device));
  ac_tensor *weight = ac_require_grad(ac_normal(2, AC_SHAPE(6, 6), device));
  ac_tensor *filter = ac_require_grad(ac_as_complex(ac_normal(3, AC_SHAPE(32, 6, 6, 2), device)));
  ac_tensor *y = weight ? ac_dense(x, &(ac_layer){weight, .activation = AC_FORMULA_gelu}, 1) : NULL;
  y = ac_irfft(ac_conj(ac_rfft(ac_matmul(y, weight), (int[]){1}, 1)), (int[]){1}, (int64_t[]){64}, 1);
  y = ac_mix_modes(ac_reshape(y, AC_SHAPE(2, 2, 32, 6)), filter);
  ac_tensor *loss = ac_ensemble_loss(AC_LOSS_CRPS, 0.25, y, ac_max(y, 2, false), NULL);
  return ac_scope_finish(scope, ac_backward(ac_add(loss, ac_std(y, AC_ALL_AXES, false, 0)), NULL));
}

TEST(warm_steps_ask_the_system_for_nothing_and_leak_nothing) {
  OK(train_step(ac_cpu()));
  ac_pool_usage warm = ac_pool_usage_of(ac_cpu());
  int64_t objects = ac_object_count();
  for (int step = 0; step < 3; step++) OK(train_step(ac_cpu()));
  ck_assert_int_gt(warm.allocations, 0);
  ck_assert_int_eq(ac_pool_usage_of(ac_cpu()).allocations, warm.allocations);
  ck_assert_uint_eq(ac_pool_usage_of(ac_cpu()).live, warm.live);
  ck_assert_int_eq(ac_object_count(), objects);
}

// Each rise of the ration moves the failure to a later allocation, forwards and then backwards.
TEST(a_step_fails_cleanly_wherever_memory_runs_out) {
  OK(train_step(ac_cpu())); // makes the FFT plans, which stay
  ac_device *device = rationed(0);
  int64_t objects = ac_object_count();
  for (; !train_step(device); limit += 256) {
    ck_assert_msg(strstr(ac_error_message(), "out of memory on small:0"), "%s", ac_error_message());
    ck_assert_uint_eq(ac_pool_usage_of(device).live, 0);
    ck_assert_int_eq(ac_object_count(), objects);
    ck_assert_uint_lt(limit, 1 << 20);
    ac_error_clear();
  }
  ck_assert_uint_gt(limit, 50000);
}

TEST(a_limit_bounds_what_is_live_and_what_is_cached) {
  enum { MEGABYTE = 1 << 20 };
  ac_device *cpu = ac_cpu();
  size_t limit = ac_pool_usage_of(cpu).live + (size_t)8 * MEGABYTE;
  ck_assert(ac_pool_limit(cpu, limit) == 0);
  for (size_t megabytes = 2; megabytes <= 8; megabytes++) {
    ac_scope scope = ac_scope_enter();
    OK(ac_workspace(cpu, megabytes * MEGABYTE));
    ck_assert(ac_pool_usage_of(cpu).live + ac_pool_usage_of(cpu).cached <= limit);
    FAILED(ac_workspace(cpu, (9 - megabytes) * MEGABYTE), "allowed");
    ac_scope_leave(scope);
  }
  ck_assert(ac_pool_limit(cpu, 0) == limit);
  OK(ac_workspace(cpu, (size_t)9 * MEGABYTE));
}
