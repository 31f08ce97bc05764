// The table of op cases, and the checker that runs them on a device. It serves the tests, and checks a GPU where it is
// installed. A file adds its cases with AC_CASES, so there is no central list to join.
#ifndef AC_CHECK_CASES_H
#define AC_CHECK_CASES_H

#include "core/tensor/ops.h"

// What an input's elements are drawn from. Every draw is exact in float32, so both precisions see the same numbers.
typedef enum {
  AC_DOMAIN_SIGNED,   // 0.1 to 2 in size, of either sign
  AC_DOMAIN_POSITIVE, // 0.1 to 2
  AC_DOMAIN_WEIGHT,   // signed, over the root of the last axis's size, so that a chain of layers does not saturate
  AC_DOMAIN_MISSING,  // signed, but a third are NaN
  AC_DOMAIN_MASK,     // positive, but a third are 0
  AC_DOMAIN_TIED,     // -1, 0, 1 or NaN
} ac_domain;

// How an input lies in memory. All but the first need an axis, and AC_LAYOUT_TRANSPOSED needs two.
typedef enum {
  AC_LAYOUT_DENSE,
  AC_LAYOUT_STRIDED,    // every other element
  AC_LAYOUT_PADDED,     // gaps between the rows
  AC_LAYOUT_TRANSPOSED, // the last two axes swapped
  AC_LAYOUT_BROADCAST,  // stride 0 along the first axis
  AC_LAYOUTS,
} ac_case_layout;

const char *ac_case_layout_name(ac_case_layout layout);

typedef struct {
  ac_shape shape;
  ac_domain domain;
  ac_case_layout layout;
  bool is_complex;
  bool constant; // takes no gradient
} ac_case_input;

enum { AC_CASE_INPUTS = 1 + AC_DENSE_LAYERS * AC_DENSE_OPERANDS };

typedef struct {
  const char *name; // also seeds the inputs
  // The inputs share a device and a precision, which a floating-point result must have too.
  ac_tensor *(*run)(ac_tensor *const *inputs, const int *settings);
  int count;
  ac_case_input inputs[AC_CASE_INPUTS];
  int settings[8]; // passed to `run` or `compute`
  // In place of `run` and the inputs, for work that is not on the tape: a table of tensors, which must be the CPU's.
  ac_value *(*compute)(ac_device *device, const int *settings);
  double tolerance; // of those that are float32, as a fraction of their largest. With 0, all types must be exact.
  bool in_double;   // `run` gets float64 on the device
  bool unstepped;   // skips the finite differences
  bool large;       // left out of a quick check
} ac_case;

// Fills in `count` and `inputs` from the inputs' initializers.
#define AC_INPUTS(...) .count = AC_COUNT(((ac_case_input[]){__VA_ARGS__})), .inputs = {__VA_ARGS__}

typedef struct {
  int count, capacity;
  const ac_case **cases;
  bool incomplete; // memory ran short
} ac_case_table;

// Every registered case, as an object.
ac_case_table *ac_case_table_new(void);
// Copies a case and its name. A failure is kept in the table, for `ac_case_table_new` to report.
void ac_case_add(ac_case_table *table, const ac_case *item);
// Marks the cases from `first` on as large.
void ac_case_mark_large(ac_case_table *table, int first);

typedef struct {
  ac_component component;
  void (*add)(ac_case_table *table);
} ac_case_family;

// Registers a function that adds cases to a table.
#define AC_CASES(family, function)                                                                                     \
  static const ac_case_family family##_cases = {.component = {.name = #family, .kind = "cases"}, .add = function};     \
  AC_REGISTER(family##_cases)

// Registers cases that only `ac_device_check` runs, without finite differences: sizes that matter to a GPU, and
// kernels that no op on the tape reaches.
#define AC_DEVICE_CASES(family, function)                                                                              \
  static const ac_case_family family##_cases = {.component = {.name = #family, .kind = "device cases"},                \
                                                .add = function};                                                      \
  AC_REGISTER(family##_cases)

// On either side of a GPU's warp and block sizes.
#define AC_BOUNDARY_SIZES                                                                                              \
  { 31, 32, 33, 255, 256, 257, 1023, 1025 }
// More than a CUDA grid's second and third axes can count.
enum { AC_BEYOND_GRID = 65539 };

// Compares the tape's float64 gradients on the CPU with central differences, then float32 values and gradients on
// `device` with the float64 ones. A mismatch is an AC_FAILED error that names the case. If the case passes and `ops` is
// not NULL, that table gains a key for each op that was on either tape.
bool ac_case_check(const ac_case *item, ac_device *device, ac_value *ops);
// The same, and raises `*worst` to the largest error on the device, as a fraction of its tensor's largest element.
bool ac_case_measure(const ac_case *item, ac_device *device, ac_value *ops, double *worst);
// Checks every case of a table, up to the first failure. It is also a failure if a registered op was on no tape.
bool ac_case_table_check(const ac_case_table *table, ac_device *device);
// Fails if a registered op is not a key of `ops`.
bool ac_case_check_coverage(const ac_value *ops);

// Checks all cases of both kinds in float32 precision, and goes on after a failure. It also fails if an op or a kernel
// was not reached. `quick` takes a sample that still reaches every kernel. On the CPU, cases that could only compare it
// with itself are skipped. `report` is NULL, or is called for each family with { name, cases, skipped, worst,
// failures }. No other thread may use the device meanwhile.
bool ac_device_check(ac_device *device, bool quick, const ac_function *report);

#endif
