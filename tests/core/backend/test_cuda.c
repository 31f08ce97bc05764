// The CUDA plug-in's own sources, run on the host through the stand-in.
#include <dlfcn.h>
#include <stdio.h>

#include "core/check/cases.h"
#include "tests/core/tensor/tensors.h"
#include "tests/support/cuda/standin.h"

#ifndef AC_HAVE_STANDIN
TEST(the_stand_in_is_built) { test_skip("the CUDA stand-in needs Linux and a C++ compiler"); }
#else

static ac_device *open_device(const char *name) {
  ac_device *device = ac_device_open(name);
  OK(device && device->backend->wait(device));
  return device;
}

static void *symbol_of(const ac_device *device, const char *name) {
  Dl_info plugin;
  ck_assert(dladdr(device->backend, &plugin));
  void *symbol = dlsym(dlopen(plugin.dli_fname, RTLD_NOW | RTLD_NOLOAD), name);
  ck_assert_ptr_nonnull(symbol);
  return symbol;
}

static ac_standin_controls *controls_of(const ac_device *device) {
  ac_standin_controls *controls = symbol_of(device, "ac_standin");
  controls->devices = 32; // a device that has failed stays so, and tests therefore take their own
  return controls;
}

// Whole numbers below 251, which differ with the seed.
static ac_tensor *pattern(int64_t count, int seed) {
  ac_tensor *x = ac_empty(AC_SHAPE(count), AC_FLOAT32, ac_cpu());
  OK(x);
  for (int64_t i = 0; i < count; i++) ((float *)x->data)[i] = (float)((i + seed) % 251);
  return x;
}

static bool is_copy(ac_tensor *x, const ac_tensor *host) {
  OK(x = ac_to(x, ac_cpu()));
  return memcmp(x->data, host->data, ac_tensor_bytes(host)) == 0;
}

TEST(the_table_of_op_cases_passes) {
  ac_device *device = open_device("standin");
  const ac_case_table *table = ac_case_table_new();
  OK(ac_case_table_check(table, device));
  ck_assert_int_gt(controls_of(device)->launches, table->count);
  ck_assert_int_eq(controls_of(device)->violations, 0);
}

TEST(a_sample_of_the_boundary_sizes_and_of_every_kernel_passes) {
  ac_device *device = open_device("standin");
  OK(ac_device_check(device, true, NULL));
  ck_assert_int_eq(controls_of(device)->violations, 0);
}

TEST(the_table_fails_if_two_leading_dimensions_are_swapped) {
  ac_device *mutant = open_device("standinmutant");
  FAILED(ac_case_table_check(ac_case_table_new(), mutant), "standinmutant:0");
}

// An element of a product whose terms are all (1 + 2^-9 + 2^-14) * 1, over their number.
static double rounded(ac_device *device, ac_precision precision, int64_t size) {
  ac_tensor *a = ac_full(AC_SHAPE(size, size), 1 + 0x1p-9 + 0x1p-14, AC_FLOAT32, device);
  device->precision = precision;
  ac_tensor *product = ac_to(ac_matmul(a, ac_full(AC_SHAPE(size, size), 1, AC_FLOAT32, device)), ac_cpu());
  device->precision = AC_PRECISION_FLOAT32;
  OK(product);
  return ((float *)product->data)[size * size - 1] / (double)size;
}

TEST(each_precision_rounds_the_inputs_of_products) {
  ac_device *device = open_device("standin");
  NEAR(rounded(device, AC_PRECISION_FLOAT32, 131), 1 + 0x1p-9 + 0x1p-14, 0);
  NEAR(rounded(device, AC_PRECISION_TF32, 131), 1 + 0x1p-9, 0);
  NEAR(rounded(device, AC_PRECISION_BFLOAT16, 131), 1, 0);
  NEAR(rounded(device, AC_PRECISION_BFLOAT16, 7), 1 + 0x1p-9, 0);
}

TEST(convolutions_follow_the_precision_and_are_replayed_as_graphs) {
  ac_device *device = open_device("standin");
  ac_convolution layer = {
      .weight = ac_full(AC_SHAPE(1, 1, 3), 1, AC_FLOAT32, device), .bias = NULL, .stride = 1, .periodic = true};
  // The second sample does not start at a multiple of 16 bytes.
  ac_tensor *x = ac_slice(ac_full(AC_SHAPE(2, 1, 1), 1 + 0x1p-9 + 0x1p-14, AC_FLOAT32, device), 0, 1, 1);
  int64_t graphs = controls_of(device)->graph_launches;
  for (int step = 0; step < 16; step++) {
    ac_scope scope = ac_scope_enter();
    double value = 0;
    layer.periodic = step % 2;
    device->precision = step < 14 ? AC_PRECISION_FLOAT32 : AC_PRECISION_TF32;
    OK(ac_item(ac_abs(ac_convolve(x, &layer)), &value)); // enough commands for a graph
    NEAR(value, (layer.periodic ? 3 : 1) * (1 + 0x1p-9 + (step < 14 ? 0x1p-14 : 0)), 0);
    ac_scope_leave(scope);
  }
  device->precision = AC_PRECISION_FLOAT32;
  ck_assert_int_gt(controls_of(device)->graph_launches, graphs);
  ck_assert_int_eq(controls_of(device)->violations, 0);
}

// Each factor as it is and transposed; `b` is shared by the batch. The sums must be exact in float32.
static void check_layouts(ac_device *device, ac_tensor *a, ac_tensor *b, ac_matmul_call call) {
  ac_tensor *a_there = ac_to(a, device), *b_there = ac_to(b, device);
  int64_t m = call.m, n = call.n, k = call.k;
  for (int turned = 0; turned < 4; turned++) {
    call.a = turned & 1 ? (ac_matrices){.data = a->data, .batch = m * k, .row = 1, .column = m}
                        : (ac_matrices){.data = a->data, .batch = m * k, .row = k, .column = 1};
    call.b = turned & 2 ? (ac_matrices){.data = b->data, .batch = 0, .row = 1, .column = k}
                        : (ac_matrices){.data = b->data, .batch = 0, .row = n, .column = 1};
    ac_tensor *expected = pattern(call.batch * m * n, 0), *out = ac_to(expected, device);
    call.out = expected->data;
    OK(AC_RUN(ac_cpu(), matmul, &call));
    call.a.data = a_there->data, call.b.data = b_there->data, call.out = out->data;
    OK(AC_RUN(device, matmul, &call));
    ck_assert(is_copy(out, expected));
  }
}

// Small whole numbers are exact in bfloat16.
TEST(bfloat16_products_keep_every_layout) {
  enum { M = 129, N = 130, K = 133 };
  ac_device *device = open_device("standin");
  device->precision = AC_PRECISION_BFLOAT16;
  check_layouts(device, pattern(2 * M * K, 0), pattern(K * N, 1),
                (ac_matmul_call){.dtype = AC_FLOAT32, .batch = 2, .m = M, .n = N, .k = K});
  device->precision = AC_PRECISION_FLOAT32;
}

TEST(deep_products_keep_every_layout_with_and_without_a_last_thin_slice) {
  static const int64_t depths[] = {4096, 4097, 131075};
  ac_device *device = open_device("standin");
  for (int i = 0; i < AC_COUNT(depths); i++) {
    int64_t k = depths[i];
    ac_tensor *b = pattern(k * 2, 0);
    for (int64_t j = 0; j < k * 2; j++) ((float *)b->data)[j] = (float)(j % 7 - 3);
    check_layouts(device, pattern(3 * k, 0), b,
                  (ac_matmul_call){.dtype = AC_FLOAT32, .batch = 1, .m = 3, .n = 2, .k = k});
  }
  ck_assert_int_eq(controls_of(device)->violations, 0);
}

// Transforms there and back, and multiplies: [8] to a number.
static bool take_step(ac_device *device, int seed, float *result) {
  ac_scope scope = ac_scope_enter();
  ac_tensor *x = ac_to(pattern(8, seed), device), *spectrum = ac_empty(AC_SHAPE(10), AC_FLOAT32, device);
  ac_tensor *y = ac_empty(AC_SHAPE(8), AC_FLOAT32, device);
  bool ok = x && y && spectrum &&
            AC_RUN(device, fft,
                   (&(ac_fft_call){.kind = AC_FFT_FROM_REAL,
                                   .precision = AC_FLOAT32,
                                   .outer = 1,
                                   .length = 8,
                                   .inner = 1,
                                   .in = x->data,
                                   .out = spectrum->data})) &&
            AC_RUN(device, fft,
                   (&(ac_fft_call){.kind = AC_FFT_TO_REAL,
                                   .precision = AC_FLOAT32,
                                   .outer = 1,
                                   .length = 8,
                                   .inner = 1,
                                   .in = spectrum->data,
                                   .out = y->data})) &&
            (y = ac_matmul(ac_reshape(y, AC_SHAPE(1, 8)), ac_full(AC_SHAPE(8, 1), 0.125, AC_FLOAT32, device))) &&
            device->backend->download(device, result, y->data, sizeof *result);
  return ac_scope_finish(scope, ok);
}

static void check_step(ac_device *device, int seed) {
  float sum = 0;
  OK(take_step(device, seed, &sum));
  NEAR(sum, 28 + 8 * seed, 1e-3);
}

TEST(a_warm_step_is_one_graph_and_one_wait_even_after_its_memory_or_plans_were_dropped) {
  ac_device *device = open_device("standin:2");
  ac_standin_controls *now = controls_of(device);
  for (int round = 0; round < 3; round++) {
    for (int step = 0; step < 8; step++) check_step(device, step);
    ac_standin_controls before = *now;
    for (int step = 8; step < 12; step++) check_step(device, step);
    ck_assert_int_eq(now->graph_launches, before.graph_launches + 4);
    ck_assert_int_eq(now->host_waits, before.host_waits + 4);
    ck_assert(now->launches == before.launches && now->allocations == before.allocations && now->plans == before.plans);
    if (round == 0) FAILED(ac_workspace(device, (size_t)now->memory), "out of memory on standin:2");
    ac_tensor *x = ac_zeros(AC_SHAPE(200), AC_FLOAT32, device), *y = ac_clone(x);
    for (int length = 9; round == 1 && length < 100; length++)
      OK(AC_RUN(device, fft,
                (&(ac_fft_call){.kind = AC_FFT_FORWARD,
                                .precision = AC_FLOAT32,
                                .outer = 1,
                                .length = length,
                                .inner = 1,
                                .in = x->data,
                                .out = y->data})));
  }
  ck_assert_int_eq(now->violations, 0);
}

TEST(a_host_program_keeps_its_own_current_device) {
  ac_device *first = open_device("standin");
  int (*current)(void) = symbol_of(first, "ac_standin_current_device");
  void (*choose)(int) = symbol_of(first, "ac_standin_choose_device");
  ac_standin_controls *controls = controls_of(first);
  choose(5);
  ac_device *device = open_device("standin:4");
  ck_assert_int_eq(current(), 5);
  for (int step = 0; step < 6; step++) check_step(device, step);
  ck_assert_int_eq(current(), 5);
  ck_assert_int_eq(controls->violations, 0);
}

// 0 if the results are right, 1 after an error that names the failed call, and 2 if that call was never reached.
static int fail_a_call(const void *number) {
  ac_device *device = open_device("standin:3");
  ac_standin_controls *controls = controls_of(device);
  controls->fail_call = controls->calls + *(const int *)number;
  for (int step = 0; step < 6; step++) {
    float sum = 0;
    if (!take_step(device, step, &sum))
      return strstr(ac_error_message(), "standin:3: cu") && strstr(ac_error_message(), " failed")
                 ? 1
                 : (fprintf(stderr, "%s\n", ac_error_message()), 3);
    if (!(fabsf(sum - (float)(28 + 8 * step)) < 1e-3f)) return 4;
  }
  return controls->calls < controls->fail_call ? 2 : 0;
}

TEST(whichever_call_fails_there_is_an_error_that_names_it_or_a_right_result) {
  open_device("standin:3");
  int outcomes[3] = {0};
  for (int number = 1; !outcomes[2]; number++) {
    int outcome = test_in_child(fail_a_call, &number);
    ck_assert_msg(outcome >= 0 && outcome <= 2, "failing call %d gave %d", number, outcome);
    outcomes[outcome]++;
  }
  ck_assert_int_gt(outcomes[1], 100);
  ck_assert_int_gt(outcomes[0], 0); // a capture that fails is done without
}

// Last, since the memory that it touches slows the stand-in.
TEST(uploads_do_not_wait_and_outlast_the_ring_of_pinned_buffers) {
  enum { COUNT = 9 << 18, UPLOADS = 6 }; // 9 MB each, in two pieces
  ac_device *device = open_device("standin:1");
  ac_tensor *x = ac_empty(AC_SHAPE(COUNT), AC_FLOAT32, device), *ends[UPLOADS][2];
  int64_t waits = controls_of(device)->host_waits;
  ac_tensor *host = pattern(COUNT + UPLOADS, 0);
  OK(device->backend->upload(device, x->data, host->data, 1 << 20));
  ck_assert_int_eq(controls_of(device)->host_waits, waits);
  for (int i = 0; i < UPLOADS; i++) { // each overwrites what queued work has yet to read
    OK(device->backend->upload(device, x->data, (float *)host->data + i, ac_tensor_bytes(x)));
    OK((ends[i][0] = ac_clone(ac_select(x, 0, 0))) && (ends[i][1] = ac_clone(ac_select(x, 0, COUNT - 1))));
  }
  for (int i = 0; i < UPLOADS; i++)
    ck_assert(is_copy(ends[i][0], pattern(1, i)) && is_copy(ends[i][1], pattern(1, COUNT - 1 + i)));
  ck_assert(is_copy(x, pattern(COUNT, UPLOADS - 1)));
}
#endif
