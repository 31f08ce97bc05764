// The checking device keeps each of its promises, and the ops keep to its rules.
#include <signal.h>
#include <stdlib.h>

#include "core/check/cases.h"
#include "tests/core/tensor/tensors.h"
#include "tests/support/checking/checking.h"

static ac_device *open_idle(const char *name) {
  ac_device *device = ac_device_open(name);
  OK(device && device->backend->wait(device));
  return device;
}

TEST(it_loads_as_a_plug_in_with_one_device_for_each_index) {
  ac_device *first = open_idle("check"), *second = open_idle("check:1");
  ck_assert(first == ac_device_open("check:0") && first != second && first->context != second->context);
  ck_assert_str_eq(second->name, "check:1");
  IS(ac_negate(ac_to(ac_to(VECTOR(AC_FLOAT32, 1, 2), first), second)), "float32[2] -1 -2");
  REFUSED(ac_device_open("absent"), "this build has no absent plug-in");
}

static int read_byte(const void *byte) { return *(const volatile char *)byte & 0; }
static int write_byte(const void *byte) { return *(volatile char *)byte = 0; }

// The signal that ends a process which touches this byte, or 0.
static int signal_from_touching(const void *byte, bool write) {
  return -test_in_child(write ? write_byte : read_byte, byte);
}

TEST(the_host_faults_if_it_reads_or_writes_its_memory) {
  ac_tensor *host = zeros(AC_SHAPE(5000)), *x = ac_to(host, open_idle("check"));
  OK(x && x->device->backend->wait(x->device));
  for (int write = 0; write < 2; write++) {
    ck_assert_int_eq(signal_from_touching(host->data, write), 0);
    ck_assert_int_eq(signal_from_touching(x->data, write), SIGSEGV);
    ck_assert_int_eq(signal_from_touching((char *)x->data + ac_tensor_bytes(x) - 1, write), SIGSEGV);
  }
}

TEST(new_and_reused_memory_is_poisoned) {
  ac_device *device = open_idle("check:2");
  IS(ac_empty(AC_SHAPE(2), AC_FLOAT64, device), "float64[2] nan nan");
  IS(ac_empty(AC_SHAPE(2), AC_INT32, device), "int32[2] -1 -1");
  ac_tensor *doubled = ac_empty(AC_SHAPE(3), AC_FLOAT32, device);
  ac_scope scope = ac_scope_enter();
  ac_tensor *first = ac_full(AC_SHAPE(3), 7, AC_FLOAT32, device);
  OK(ac_fill(doubled, 7) && ac_add_into(doubled, first));
  const void *address = first->data;
  ac_scope_leave(scope);
  ac_tensor *second = ac_empty(AC_SHAPE(3), AC_FLOAT32, device);
  ck_assert_ptr_eq(second->data, address);
  IS(second, "float32[3] nan nan nan");
  IS(doubled, "float32[3] 14 14 14"); // the queued sum read the block before the poison reached it
}

TEST(work_is_left_until_a_wait_or_a_download) {
  ac_device *device = open_idle("check");
  const ac_checking_controls *controls = ac_checking_controls_of(device);
  int64_t launched = controls->launched;
  float values[] = {1, 2};
  ac_tensor *x = ac_from_host(values, AC_SHAPE(2), AC_FLOAT32, device);
  ck_assert_int_eq(controls->queued, 2); // the poison and the upload
  values[0] = 100;                       // the host may reuse its memory at once
  ac_tensor *y = ac_add(x, x);
  ck_assert(controls->queued == 4 && controls->launched == launched);
  OK(device->backend->wait(device));
  ck_assert(controls->queued == 0 && controls->launched == launched + 1);
  y = ac_multiply(y, y);
  ck_assert_int_eq(controls->launched, launched + 1);
  IS(y, "float32[2] 4 16");
  ck_assert(controls->queued == 0 && controls->launched == launched + 2);
}

TEST(the_queue_is_bounded_in_jobs_and_in_bytes) {
  ac_device *device = open_idle("check");
  const ac_checking_controls *controls = ac_checking_controls_of(device);
  ac_tensor *sum = ac_zeros(AC_SHAPE(1), AC_FLOAT32, device), *one = ac_full(AC_SHAPE(1), 1, AC_FLOAT32, device);
  int longest = 0;
  for (int i = 0; i < 3000; i++) {
    OK(ac_add_into(sum, one));
    longest = AC_MAX(longest, controls->queued);
  }
  ck_assert_int_eq(longest, AC_CHECKING_MOST_JOBS);
  IS(sum, "float32[1] 3000");
  ac_tensor *host = ac_zeros(AC_SHAPE(AC_CHECKING_MOST_STAGED / 8), AC_UINT8, ac_cpu()), *x = ac_to(host, device);
  OK(x && device->backend->wait(device));
  for (int i = 0; i < 9; i++) {
    OK(device->backend->upload(device, x->data, host->data, ac_tensor_bytes(x)));
    ck_assert_int_eq(controls->queued, i % 8 + 1);
  }
}

TEST(a_kernel_takes_only_ranges_of_its_own_memory) {
  ac_device *device = open_idle("check");
  ac_tensor *host = VECTOR(AC_FLOAT32, 1, 2, 3, 4), *x = ac_to(host, device), *out = ac_select(ac_clone(x), 0, 0);
  ac_reduce_call call = {.reduction = AC_SUM,
                         .dtype = AC_FLOAT32,
                         .outer = 1,
                         .length = 4,
                         .inner = 1,
                         .factor = 1,
                         .in = host->data,
                         .out = out->data};
  FAILED(AC_RUN(device, reduce, &call), "the kernel reduce: call->in is not memory of check:0");
  call.in = ac_to(host, open_idle("check:1"))->data;
  FAILED(AC_RUN(device, reduce, &call), "but of the host or another device");
  call.in = (float *)x->data + 1;
  FAILED(AC_RUN(device, reduce, &call), "reaches 16 bytes from offset 4 of a block of 16");
  call.in = NULL;
  FAILED(AC_RUN(device, reduce, &call), "call->in is NULL");
  call.in = x->data, call.length = 0;
  FAILED(AC_RUN(device, reduce, &call), "call->in is empty");
  IS(out, "float32[] 1");
  call.length = 4;
  OK(AC_RUN(device, reduce, &call));
  IS(out, "float32[] 10");

  FAILED(device->backend->upload(device, host->data, host->data, 4), "an upload's target is not memory of check:0");
  FAILED(device->backend->download(device, host->data, x->data, 17), "a download's source reaches 17 bytes");
  ac_tensor *disguised = ac_detach(x);
  disguised->data = host->data;
  FAILED(ac_add(x, disguised), "the kernel pointwise: operand 2 is not memory of check:0");
}

static bool borrow(ac_device *device, size_t bytes) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, ac_workspace(device, bytes));
}

TEST(allocations_can_be_made_to_fail_even_when_the_pool_has_a_block) {
  ac_device *device = open_idle("check:3");
  ac_checking_controls_of(device)->shortage = (ac_shortage){.successes = 2, .failures = 2};
  OK(borrow(device, 1000) && borrow(device, 1000));
  FAILED(borrow(device, 1000), "out of memory on check:3");
  FAILED(borrow(device, 1000), "out of memory on check:3");
  OK(borrow(device, 1000));
  ac_pool_usage usage = ac_pool_usage_of(device);
  ck_assert(usage.allocations == 1 && usage.live == 0 && usage.cached == 1024);
}

TEST(the_environment_can_stage_a_failure) {
  setenv("AUTOCAST_CHECK_FAIL_AFTER", "soon", 1);
  REFUSED(ac_device_open("check:4"), "AUTOCAST_CHECK_FAIL_AFTER is \"soon\"; give a number");
  setenv("AUTOCAST_CHECK_FAIL_AFTER", "1", 1);
  ac_device *device = open_idle("check:4");
  unsetenv("AUTOCAST_CHECK_FAIL_AFTER");
  OK(borrow(device, 8));
  FAILED(borrow(device, 8), "out of memory on check:4");
  OK(borrow(device, 8));
}

TEST(queued_work_survives_the_pool_giving_up_its_cache) {
  ac_device *device = open_idle("check:5");
  ac_scope scope = ac_scope_enter();
  ac_tensor *sum = ac_scope_return(scope, ac_sum(ac_full(AC_SHAPE(4096), 2, AC_FLOAT32, device), AC_ALL_AXES, false));
  ck_assert_uint_gt(ac_pool_usage_of(device).cached, 0);
  FAILED(borrow(device, (size_t)1 << 55), "out of memory on check:5");
  ck_assert_uint_eq(ac_pool_usage_of(device).cached, 0);
  IS(sum, "float32[] 8192");
}

TEST(the_table_of_op_cases_passes_on_it) {
  ac_device *device = open_idle("check");
  const ac_case_table *table = ac_case_table_new();
  int64_t launched = ac_checking_controls_of(device)->launched;
  OK(ac_case_table_check(table, device));
  ck_assert_int_gt(ac_checking_controls_of(device)->launched - launched, table->count);
}
