// Losses and their gradients against the Python package's figures, and what they leave out.
#include "core/train/loss.h"
#include "tests/core/score/score_cases.h"

static const char *const names[] = {"mse", "mae", "crps", "fcrps", "afcrps"};

static const ac_value *named(const char *name) { return component("loss", ac_text("'%s'", name)); }

typedef struct {
  ac_tensor *value, *gradient;
} outcome;

static outcome evaluate(const ac_value *loss, score_case c, ac_dtype dtype) {
  ac_tensor *forecast = ac_require_grad(ac_detach(ac_cast(c.forecast, dtype)));
  ac_tensor *value = ac_loss_of(loss, forecast, c.truth, c.weights);
  OK(ac_backward(value, NULL));
  return (outcome){value, forecast->grad};
}

static void check_cases(void) {
  const ac_value *stored = reference("scores.h5");
  for (int k = 0; k < AC_COUNT(score_case_names); k++) {
    score_case c = score_case_named(stored, score_case_names[k]);
    for (int i = 0; i < AC_COUNT(names); i++) {
      const char *what = ac_text("the loss %s of %s", names[i], c.name);
      ac_tensor *expected = case_tensor(c, ac_text("expected/%s", names[i]));
      outcome exact = evaluate(named(names[i]), c, AC_FLOAT64), single = evaluate(named(names[i]), c, AC_FLOAT32);
      check_elements(what, exact.value, expected, 1e-8, 1e-12);
      check_close(what, single.value, expected, 1e-6);
      if (strcmp(c.name, "case_ties") != 0) continue;
      expected = case_tensor(c, ac_text("grad/%s", names[i]));
      check_elements(ac_text("the gradient of %s", what), exact.gradient, expected, 1e-8, 1e-12);
      check_close(ac_text("the gradient of %s", what), single.gradient, expected, 1e-6);
    }
  }
}

TEST(values_and_gradients_match_the_reference) { with_each_instruction_set(check_cases); }

// The weighted mean square of every member's error, as a script would write it.
static const ac_value *call_script(const ac_function *function, const ac_value *arguments) {
  (void)function;
  ac_tensor *truth = ac_reshape_axes(arguments->items[1]->object, 1, 1, AC_SHAPE(1));
  ac_tensor *weights = ac_reshape_axes(arguments->items[2]->object, 1, 1, AC_SHAPE(1));
  ac_tensor *error = ac_subtract(arguments->items[0]->object, truth);
  return ac_value_tensor(ac_mean(ac_multiply(weights, ac_multiply(error, error)), AC_ALL_AXES, false));
}

static const ac_value *scripted(const ac_value *(*call)(const ac_function *, const ac_value *)) {
  ac_function *function = ac_object_new(sizeof *function, NULL);
  *function = (ac_function){call, function};
  return ac_value_object(AC_FUNCTION, function);
}

TEST(a_script_that_uses_the_weights_agrees_with_the_built_in_loss) {
  score_case c = masked_score_case(reference("scores.h5"));
  c.forecast = ac_slice(c.forecast, 1, 0, 1);
  outcome script = evaluate(scripted(call_script), c, AC_FLOAT64), built_in = evaluate(named("mse"), c, AC_FLOAT64);
  CLOSE(script.value, built_in.value, 1e-12);
  CLOSE(script.gradient, built_in.gradient, 1e-12);
}

TEST(points_that_are_left_out_affect_no_loss_or_gradient) {
  score_case c = masked_score_case(reference("scores.h5"));
  static const float values[] = {1e30f, INFINITY, NAN};
  for (int i = 0; i <= AC_COUNT(names); i++) {
    const ac_value *loss = i < AC_COUNT(names) ? named(names[i]) : scripted(call_script);
    outcome clean = evaluate(loss, c, AC_FLOAT32);
    SAME(clean.gradient, spoil_left_out(c, clean.gradient, 0));
    for (int k = 0; k < AC_COUNT(values); k++) {
      score_case spoilt = c;
      spoilt.forecast = spoil_left_out(c, c.forecast, values[k]);
      spoilt.truth = spoil_left_out(c, c.truth, -values[k]);
      outcome found = evaluate(loss, spoilt, AC_FLOAT32);
      SAME(found.value, clean.value);
      SAME(found.gradient, clean.gradient);
    }
  }
}

TEST(a_nan_at_a_valid_point_reaches_the_loss) {
  ac_tensor *forecast = ac_reshape(VECTOR(AC_FLOAT32, 1, NAN, 2, 3), AC_SHAPE(1, 2, 1, 2, 1));
  for (int i = 0; i <= AC_COUNT(names); i++) {
    const ac_value *loss = i < AC_COUNT(names) ? named(names[i]) : scripted(call_script);
    IS(ac_loss_of(loss, forecast, zeros(AC_SHAPE(1, 1, 2, 1)), NULL), "float32[] nan");
  }
}

TEST(a_cell_with_no_valid_point_is_left_out_of_the_means) {
  score_case c = {.forecast = ac_reshape(VECTOR(AC_FLOAT32, 1, 2, 4, 8, 16, 32), AC_SHAPE(2, 1, 3, 1, 1)),
                  .truth = ac_reshape(VECTOR(AC_FLOAT32, 0, 0, NAN, 0, NAN, NAN), AC_SHAPE(2, 3, 1, 1))};
  outcome found = evaluate(named("mae"), c, AC_FLOAT32);
  IS(found.value, "float32[] 3.25");
  IS(found.gradient, "float32[2, 1, 3, 1, 1] 0.25 0.5 0 0.25 0 0");
  OK(ac_fill(c.truth, NAN));
  found = evaluate(named("mae"), c, AC_FLOAT32);
  IS(found.value, "float32[] 0");
  IS(found.gradient, "float32[2, 1, 3, 1, 1] 0 0 0 0 0 0");
}

static const ac_value *return_forecast(const ac_function *function, const ac_value *arguments) {
  (void)function;
  return arguments->items[0];
}

TEST(misuse_is_refused) {
  ac_tensor *forecast = zeros(AC_SHAPE(1, 1, 1, 4, 1)), *truth = zeros(AC_SHAPE(1, 1, 4, 1));
  REFUSED(ac_loss_of(named("afcrps"), forecast, truth, NULL), "afcrps needs at least 2 members");
  REFUSED(ac_loss_of(named("mse"), truth, truth, NULL), "expected a forecast [batch, member, lead");
  REFUSED(ac_loss_of(scripted(return_forecast), forecast, truth, NULL), "must return a tensor of one element");
}
