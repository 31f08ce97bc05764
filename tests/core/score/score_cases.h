// The forecasts of reference/scores.h5.
#ifndef AC_TESTS_CORE_SCORE_SCORE_CASES_H
#define AC_TESTS_CORE_SCORE_SCORE_CASES_H

#include "tests/support/compare.h"

// The last is case_2d_odd with its weights, and with NaN for truth where its mask is 0.
static const char *const score_case_names[] = {"case_1d",   "case_2d",     "case_2d_odd",         "case_3d",
                                               "case_ties", "case_offset", "case_2d_odd/weighted"};

typedef struct {
  const ac_value *stored;
  const char *name;
  ac_tensor *forecast, *truth, *weights;
} score_case;

static inline ac_tensor *case_tensor(score_case c, const char *name) {
  return tensor_named(c.stored, ac_text("%s/%s", c.name, name));
}

static inline score_case score_case_named(const ac_value *stored, const char *name) {
  score_case c = {stored, name}, plain = {stored, ac_text("%.*s", (int)strcspn(name, "/"), name)};
  c.forecast = case_tensor(plain, "forecast");
  c.truth = case_tensor(plain, "truth");
  if (!strchr(name, '/')) return c;
  ac_tensor *mask = ac_cast(case_tensor(c, "mask"), AC_FLOAT32);
  c.truth = ac_missing_like(c.truth, ac_divide(mask, mask));
  c.weights = case_tensor(c, "weights");
  return c;
}

// A score as the reference has it: the mean of each case's value.
static inline const ac_value *score_by_case(const char *name) {
  const ac_value *plain = component("score", ac_text("'%s'", name));
  return ac_value_get(plain, "pooled") ? component("score", ac_text("{'type': '%s', 'pooled': false}", name)) : plain;
}

// A copy of a case's forecast or truth with `value` wherever the truth is missing or the weight is 0.
// The truth stays missing where it was.
static inline ac_tensor *spoil_left_out(score_case c, ac_tensor *x, float value) {
  ac_tensor *valid =
      ac_missing_like(ac_reshape_axes(c.weights, c.weights->shape.ndim, c.weights->shape.ndim, AC_SHAPE(1)), c.truth);
  if (x != c.truth) valid = ac_reshape_axes(valid, 1, 1, AC_SHAPE(1));
  const double *weights = values_of(ac_broadcast_to(valid, x->shape));
  ac_tensor *copy = ac_clone(ac_detach(x));
  int64_t spoilt = 0;
  for (int64_t i = 0; i < ac_tensor_count(x); i++)
    if (weights[i] == 0 || (isnan(weights[i]) && x != c.truth)) *element_at(copy, i) = value, spoilt++;
  ck_assert_int_gt(spoilt, 0);
  return copy;
}

// The weighted case, with one more row of the grid at weight 0.
static inline score_case masked_score_case(const ac_value *stored) {
  score_case c = score_case_named(stored, "case_2d_odd/weighted");
  c.weights = ac_clone(c.weights);
  OK(ac_fill(ac_select(c.weights, 0, 0), 0));
  return c;
}

#endif
