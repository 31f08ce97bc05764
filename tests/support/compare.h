// Compares tensors with one another, with stored figures and with finite differences.
#ifndef AC_TESTS_COMPARE_H
#define AC_TESTS_COMPARE_H

#include "core/store/tensor_file.h"
#include "tests/core/tensor/tensors.h"

static inline ac_tensor *tensor_named(const ac_value *table, const char *name) {
  OK(table);
  ac_tensor *x = ac_table_tensor(table, name);
  ck_assert_msg(x, "there is no tensor %s", name);
  return x;
}

// Every tensor of a file under tests/data/reference.
static inline const ac_value *reference(const char *name) {
  const ac_value *table = ac_tensors_read(test_file(ac_text("reference/%s", name)), NULL);
  OK(table);
  return table;
}

// A checked component from its JSON.
static inline const ac_value *component(const char *kind, const char *json) {
  const ac_value *checked =
      ac_option_check(&(ac_option){"", AC_OPTION_COMPONENT, .kind = kind}, test_json("%s", json), kind);
  OK(checked);
  return checked;
}

static inline ac_tensor *real_view(ac_tensor *x) {
  OK(x);
  return ac_dtype_is_complex(x->dtype) ? ac_as_real(ac_detach(x)) : ac_detach(x);
}

static inline double largest_magnitude(ac_tensor *x) {
  x = real_view(x);
  const double *values = values_of(x);
  double largest = 0;
  for (int64_t i = 0; i < ac_tensor_count(x); i++) largest = fmax(largest, fabs(values[i]));
  return largest;
}

// Each element is within relative * |expected| + absolute. NaN matches only NaN.
static inline void check_elements(const char *what, ac_tensor *actual, ac_tensor *expected, double relative,
                                  double absolute) {
  actual = real_view(actual), expected = real_view(expected);
  ck_assert_msg(ac_shape_equal(actual->shape, expected->shape), "%s is %s, not %s", what, ac_tensor_text(actual),
                ac_tensor_text(expected));
  ck_assert_msg(ac_tensor_count(expected) > 0, "%s is empty", what);
  const double *got = values_of(actual), *wanted = values_of(expected);
  for (int64_t i = 0; i < ac_tensor_count(expected); i++)
    if (!same_number(got[i], wanted[i]) && !(fabs(got[i] - wanted[i]) <= relative * fabs(wanted[i]) + absolute))
      ck_abort_msg("element %lld of %s is %.15g, not %.15g", (long long)i, what, got[i], wanted[i]);
}

// The largest error is at most `tolerance` times the largest expected magnitude.
static inline void check_close(const char *what, ac_tensor *actual, ac_tensor *expected, double tolerance) {
  check_elements(what, actual, expected, 0, tolerance * largest_magnitude(expected));
}

#define CLOSE(actual, expected, tolerance) check_close(#actual, actual, expected, tolerance)
#define SAME(actual, expected) check_elements(#actual, actual, expected, 0, 0)
#define DIFFERENT(a, b) ck_assert_double_gt(largest_magnitude(ac_subtract(a, b)), 1e-4)

static inline double number_of(const ac_tensor *x) {
  double value = 0;
  OK(ac_item(x, &value));
  return value;
}

// The element of a float32 tensor at a row-major position.
static inline float *element_at(ac_tensor *x, int64_t position) {
  ck_assert(x->dtype == AC_FLOAT32);
  float *element = x->data;
  for (int axis = x->shape.ndim - 1; axis >= 0; position /= x->shape.size[axis--])
    element += position % x->shape.size[axis] * x->strides[axis];
  return element;
}

// Checks the gradient of `loss` for every element of a table of single-precision leaves against central differences.
static inline void check_gradients(const ac_value *leaves, ac_tensor *(*loss)(void *context), void *context, float step,
                                   double tolerance) {
  OK(ac_backward(loss(context), NULL));
  bool enabled = ac_tape_enable(false);
  for (int k = 0; k < leaves->count; k++) {
    ac_tensor *leaf = leaves->items[k]->object, *real = real_view(leaf);
    ac_tensor *slopes = ac_empty(real->shape, AC_FLOAT64, ac_cpu());
    for (int64_t i = 0; i < ac_tensor_count(real); i++) {
      ac_scope scope = ac_scope_enter();
      float *element = element_at(real, i), middle = *element, high = middle + step, low = middle - step;
      *element = high;
      double above = number_of(loss(context));
      *element = low;
      ((double *)slopes->data)[i] = (above - number_of(loss(context))) / ((double)high - low);
      *element = middle;
      ac_scope_leave(scope);
    }
    ck_assert_msg(leaf->grad && largest_magnitude(slopes) > 0, "%s has no effect", leaves->keys[k]);
    check_close(leaves->keys[k], leaf->grad, slopes, tolerance);
  }
  ac_tape_enable(enabled);
}

#endif
