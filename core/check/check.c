// Checks one case: its gradients against finite differences, and the device against the CPU.
#include "core/check/inputs.h"

// The step is far below the spacing of most float32 draws' differences, so it seldom straddles a kink.
#define STEP 1e-6
// All are fractions of the largest magnitude in the tensor under comparison.
#define DIFFERENCE_TOLERANCE 1e-6
#define SINGLE_TOLERANCE 1e-4
#define DOUBLE_TOLERANCE 1e-10
#define HALF_TOLERANCE 1e-2

// Every element of a small input is stepped. The more elements a case has, the fewer of them are.
enum { FEWEST_SAMPLES = 3, MOST_SAMPLES = 64, SAMPLE_BUDGET = 16384 };

// One run of a case, in one precision.
typedef struct {
  int count;
  ac_tensor *leaves[AC_CASE_INPUTS], *result;
} trial;

static ac_tensor *evaluate(const ac_case *item, const trial *t) {
  ac_tensor *inputs[AC_CASE_INPUTS] = {0};
  for (int i = 0; i < t->count; i++)
    if (!(inputs[i] = ac_case_view_leaf(&item->inputs[i], t->leaves[i]))) return NULL;
  return item->run(inputs, item->settings);
}

static bool run_forward(const ac_case *item, trial *t) {
  for (int i = 0; i < t->count; i++)
    if (!t->leaves[i] || (!item->inputs[i].constant && !ac_require_grad(t->leaves[i]))) return false;
  return (t->result = evaluate(item, t));
}

static bool run_backward(const ac_case *item, const trial *t, ac_tensor *projection) {
  if (!ac_backward(t->result, projection)) return false;
  for (int i = 0; i < t->count; i++)
    if (!item->inputs[i].constant && !t->leaves[i]->grad) return ac_fail("no gradient reached input %d", i + 1);
  return true;
}

static const double *parts_of(const ac_tensor *x) {
  return x ? ac_to_host(x, ac_dtype_is_complex(x->dtype) ? AC_COMPLEX128 : AC_FLOAT64) : NULL;
}

static double largest_finite(const double *values, int64_t count) {
  double largest = 0;
  for (int64_t i = 0; i < count; i++)
    if (isfinite(values[i])) largest = AC_MAX(largest, fabs(values[i]));
  return largest;
}

// The slope of the projected result along one element of a leaf. Results that are NaN before the step count as flat.
static bool central_difference(const ac_case *item, const trial *t, const double *projection, double *element,
                               double *slope) {
  ac_scope scope = ac_scope_enter();
  double held = *element;
  const double *results[2], *unmoved = parts_of(t->result);
  for (int side = 0; side < 2; side++) {
    *element = held + (side ? STEP : -STEP);
    results[side] = parts_of(ac_clone(evaluate(item, t))); // the result may be a view of the leaf
  }
  *element = held;
  if (!unmoved || !results[0] || !results[1]) return ac_scope_finish(scope, false);
  *slope = 0;
  for (int64_t i = 0, count = ac_case_count_parts(t->result); i < count; i++)
    if (!isnan(unmoved[i])) *slope += projection[i] * (results[1][i] - results[0][i]) / (2 * STEP);
  return ac_scope_finish(scope, true);
}

static bool check_differences(const ac_case *item, const trial *t, const ac_tensor *projection, ac_stream stream) {
  int64_t elements = 1 + ac_case_count_parts(t->result);
  for (int i = 0; i < t->count; i++) elements += ac_case_count_parts(t->leaves[i]);
  int64_t samples = AC_MAX(FEWEST_SAMPLES, AC_MIN(MOST_SAMPLES, SAMPLE_BUDGET / elements));
  const double *result = parts_of(t->result);
  if (!result) return false;
  // Rounding of the result, magnified by the step, is all that is left where a gradient is tiny.
  double noise = 1e-14 / STEP * largest_finite(result, ac_case_count_parts(t->result));
  for (int i = 0; i < t->count; i++) {
    if (item->inputs[i].constant) continue;
    int64_t count = ac_case_count_parts(t->leaves[i]);
    const double *gradient = parts_of(t->leaves[i]->grad);
    if (!gradient) return false;
    double tolerance = DIFFERENCE_TOLERANCE * largest_finite(gradient, count) + noise, slope = 0;
    for (int64_t n = 0; n < AC_MIN(samples, count); n++) {
      int64_t drawn = (int64_t)(ac_random_uniform(ac_stream_split(stream, i), n) * (double)count);
      int64_t at = count <= samples ? n : n == 0 ? count - 1 : drawn;
      if (!central_difference(item, t, projection->data, (double *)t->leaves[i]->data + at, &slope)) return false;
      if (!(fabs(slope - gradient[at]) <= tolerance))
        return ac_fail("the gradient of input %d is %.9g at position %lld, but finite differences give %.9g", i + 1,
                       gradient[at], (long long)at, slope);
    }
  }
  return true;
}

static ac_dtype device_type(const ac_case *item, ac_dtype dtype) {
  if (item->in_double) return dtype;
  return dtype == AC_FLOAT64 ? AC_FLOAT32 : dtype == AC_COMPLEX128 ? AC_COMPLEX64 : dtype;
}

static ac_tensor *on_device(const ac_case *item, const ac_tensor *x, ac_device *device) {
  return ac_to(ac_cast(ac_detach(x), device_type(item, x->dtype)), device);
}

static bool compare_values(const char *what, const ac_tensor *x, const ac_tensor *reference, double tolerance,
                           double *worst) {
  const double *got = parts_of(x), *wanted = parts_of(reference);
  if (!got || !wanted) return false;
  int64_t count = ac_case_count_parts(reference), first_wrong = -1;
  double largest = largest_finite(wanted, count);
  for (int64_t i = 0; i < count; i++) {
    if (got[i] == wanted[i] || (isnan(got[i]) && isnan(wanted[i]))) continue;
    double error = fabs(got[i] - wanted[i]) / largest;
    *worst = isnan(error) ? INFINITY : fmax(*worst, error);
    if (first_wrong < 0 && !(tolerance > 0 && error <= tolerance)) first_wrong = i;
  }
  return first_wrong < 0 || ac_fail("%s is %.9g at position %lld in %s on %s, but %.9g in %s on the CPU", what,
                                    got[first_wrong], (long long)first_wrong, ac_dtype_name(x->dtype), x->device->name,
                                    wanted[first_wrong], ac_dtype_name(reference->dtype));
}

static bool compare(const ac_case *item, const char *what, const ac_tensor *x, const ac_tensor *reference,
                    const ac_device *device, double *worst) {
  if (!ac_shape_equal(x->shape, reference->shape) || x->dtype != device_type(item, reference->dtype) ||
      x->device != device)
    return ac_fail("%s is %s on %s, but %s in double precision", what, ac_tensor_text(x), x->device->name,
                   ac_tensor_text(reference));
  return compare_values(what, x, reference, item->in_double ? DOUBLE_TOLERANCE : SINGLE_TOLERANCE, worst);
}

static double tolerance_for(const ac_case *item, ac_dtype dtype) {
  if (item->tolerance == 0 || ac_dtype_is_integer(dtype)) return 0;
  return dtype < AC_FLOAT32 ? HALF_TOLERANCE : ac_dtype_part(dtype) == AC_FLOAT64 ? DOUBLE_TOLERANCE : item->tolerance;
}

static bool check_computed(const ac_case *item, ac_device *device, double *worst) {
  const ac_value *wanted = item->compute(ac_cpu(), item->settings);
  const ac_value *got = wanted ? item->compute(device, item->settings) : NULL;
  for (int i = 0; got && i < wanted->count; i++) {
    const ac_tensor *x = got->items[i]->object, *reference = wanted->items[i]->object;
    if (!compare_values(wanted->keys[i], x, reference, tolerance_for(item, x->dtype), worst)) return false;
    if (x->dtype != AC_INT64) continue;
    const void *bits = ac_to_host(x, AC_INT64), *wanted_bits = ac_to_host(reference, AC_INT64);
    if (!bits || !wanted_bits) return false;
    if (memcmp(bits, wanted_bits, ac_tensor_bytes(x)) != 0)
      return ac_fail("%s differs from the CPU's in the low bits of an integer above 2^53", wanted->keys[i]);
  }
  return got;
}

// `visited` is keyed by the nodes' numbers: without it, each diamond in a tape would double the walk.
static bool note_ops(const ac_node *node, ac_value *visited, ac_value *ops) {
  if (!node) return true;
  const char *number = ac_text("%llu", (unsigned long long)node->order);
  if (!number) return false;
  if (ac_value_get(visited, number)) return true;
  const ac_value *yes = ac_value_boolean(true);
  bool ok = ac_value_set(visited, number, yes) && ac_value_set(ops, node->op->component.name, yes);
  for (int i = 0; ok && i < node->count; i++) ok = note_ops(node->inputs[i].node, visited, ops);
  return ok;
}

static bool check_gradients(const ac_case *item, const trial *reference, const trial *single, ac_stream stream,
                            double *worst) {
  ac_device *device = single->result->device;
  ac_case_input like_result = {.shape = reference->result->shape,
                               .is_complex = ac_dtype_is_complex(reference->result->dtype)};
  ac_tensor *projection = ac_case_draw_leaf(&like_result, ac_stream_named(stream, "projection"));
  if (!projection || !run_backward(item, reference, projection)) return false;
  ac_tape_enable(false);
  if (!item->unstepped && !check_differences(item, reference, projection, ac_stream_named(stream, "samples")))
    return false;
  ac_tensor *single_projection = on_device(item, projection, device);
  if (!single_projection || !run_backward(item, single, single_projection)) return false;
  for (int i = 0; i < single->count; i++)
    if (!item->inputs[i].constant && !compare(item, ac_phrase("the gradient of input %d", i + 1),
                                              single->leaves[i]->grad, reference->leaves[i]->grad, device, worst))
      return false;
  return true;
}

static bool check(const ac_case *item, ac_device *device, ac_value *ops, double *worst) {
  if (item->compute) return check_computed(item, device, worst);
  ac_stream stream = ac_stream_named(0, item->name);
  trial reference = {.count = item->count}, single = reference;
  for (int i = 0; i < reference.count; i++) {
    if (!(reference.leaves[i] = ac_case_draw_leaf(&item->inputs[i], ac_stream_split(stream, i)))) return false;
    single.leaves[i] = on_device(item, reference.leaves[i], device);
  }
  if (!run_forward(item, &reference) || !run_forward(item, &single)) return false;
  if (!compare(item, "the result", single.result, reference.result, device, worst)) return false;
  if (!ac_dtype_is_integer(reference.result->dtype) && !check_gradients(item, &reference, &single, stream, worst))
    return false;
  return !ops || (note_ops(reference.result->node, ac_value_table(), ops) &&
                  note_ops(single.result->node, ac_value_table(), ops));
}

bool ac_case_measure(const ac_case *item, ac_device *device, ac_value *ops, double *worst) {
  if (!item || !device) return false;
  ac_scope scope = ac_scope_enter();
  bool enabled = ac_tape_enable(true), ok = check(item, device, ops, worst);
  ac_tape_enable(enabled);
  if (!ok) ac_error_add_context("the case \"%s\"", item->name);
  return ac_scope_finish(scope, ok);
}

bool ac_case_check(const ac_case *item, ac_device *device, ac_value *ops) {
  return ac_case_measure(item, device, ops, &(double){0});
}
