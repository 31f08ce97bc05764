#include "core/train/loss.h"

#include "core/score/score.h"
#include "core/train/scripted_loss.h"

#define LOSS(id, members, schema, text, measure, fairness)                                                             \
  static ac_tensor *id##_compute(const ac_loss *loss, const ac_value *options, ac_tensor *forecast, ac_tensor *truth,  \
                                 ac_tensor *weights) {                                                                 \
    (void)loss, (void)options;                                                                                         \
    double pair_weight = ac_crps_pair_weight(fairness, (double)forecast->shape.size[1]);                               \
    return ac_ensemble_loss(measure, pair_weight, forecast, truth, weights);                                           \
  }                                                                                                                    \
  static const ac_loss id##_loss = {.component = {.name = #id, .kind = "loss", .help = text, .options = schema},       \
                                    .least_members = members,                                                          \
                                    .compute = id##_compute};                                                          \
  AC_REGISTER(id##_loss)

static const ac_option alpha[] = {AC_CRPS_ALPHA, {0}};

LOSS(mse, 1, NULL, "mean squared error of the ensemble mean", AC_LOSS_SQUARE, 0)
LOSS(mae, 1, NULL, "mean absolute error of the ensemble mean", AC_LOSS_ABSOLUTE, 0)
LOSS(crps, 1, NULL, "continuous ranked probability score; favours too little spread with few members", AC_LOSS_CRPS, 0)
LOSS(fcrps, 2, NULL, "fair CRPS, unbiased for any ensemble size", AC_LOSS_CRPS, 1)
LOSS(afcrps, 2, alpha, "almost fair CRPS: the usual choice for ensembles", AC_LOSS_CRPS,
     ac_get_number(options, "alpha"))

const ac_value *ac_loss_check(const ac_value *value, const char *path) {
  static const ac_option component = {.name = "", .type = AC_OPTION_COMPONENT, .kind = "loss"};
  return value->kind == AC_FUNCTION ? value : ac_option_check(&component, value, path);
}

bool ac_loss_check_members(const ac_value *loss, int64_t members) {
  if (loss->kind == AC_FUNCTION) return true;
  const ac_loss *type = ac_registry_find("loss", ac_get_string(loss, "type"));
  return type &&
         (members >= type->least_members ||
          ac_refuse("the loss %s needs at least %lld members, but there is %lld; add members, or choose another loss",
                    type->component.name, (long long)type->least_members, (long long)members));
}

// Every cell (a sample's frame of one channel) that has a valid point counts equally within its frame and channel, and
// every frame and channel that has such a cell counts equally.
ac_tensor *ac_loss_weights(ac_tensor *truth, ac_tensor *area, int64_t whole, ac_tensor_sums *sums) {
  if (!truth) return NULL;
  int ndim = truth->shape.ndim;
  ac_tensor *weights = ac_cast(ac_equal(truth, truth), truth->dtype);
  if (area)
    weights = ac_multiply(weights, ac_reshape_axes(ac_cast(area, truth->dtype), ndim - 3, ndim - 3, AC_SHAPE(1)));
  ac_tensor *cells = ac_cast(ac_sum(weights, ac_axes_between(2, ndim - 1), true), AC_FLOAT64);
  ac_tensor *present = ac_greater_number(cells, 0), *samples = ac_sum(ac_cast(present, AC_FLOAT64), 1u, true);
  if (sums && (!ac_tensor_sums_start(sums, samples) || !ac_tensor_sums_finish(sums))) return NULL;
  int64_t points = whole * ac_shape_count(ac_shape_part(truth->shape, 1, ndim));
  ac_tensor *entries = ac_sum(ac_greater_number(samples, 0), AC_ALL_AXES, false);
  ac_tensor *shares = ac_divide(present, ac_multiply(ac_multiply(cells, samples), entries));
  shares = ac_multiply_number(ac_fill_missing_number(shares, 0), (double)points);
  return ac_multiply(weights, ac_cast(shares, truth->dtype));
}

ac_tensor *ac_loss_call_function(const ac_function *function, const ac_value *arguments) {
  const ac_value *result = arguments ? function->call(function, arguments) : NULL;
  if (!result) return NULL;
  if (result->kind == AC_TENSOR && ac_tensor_count(result->object) == 1)
    return ac_reshape(result->object, AC_SCALAR_SHAPE);
  return ac_refuse("the loss returned %s; it must return a tensor of one element, such as a mean()",
                   result->kind == AC_TENSOR ? ac_tensor_text(result->object) : ac_value_describe(result));
}

ac_tensor *ac_only_where(ac_tensor *x, ac_tensor *valid) {
  ac_tensor *ones = ac_cast(valid, AC_FLOAT32);
  ac_tensor *nan_if_valid =
      ac_number_pointwise(AC_FORMULA_divide, 0, ac_number_pointwise(AC_FORMULA_subtract, 1, ones));
  return ac_fill_missing(ac_missing_like(x, ac_divide(ones, ones)), nan_if_valid);
}

ac_tensor *ac_loss_weighted(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *weights) {
  if (!forecast || !weights || !(truth = ac_fill_missing_number(truth, 0))) return NULL;
  const ac_loss *type = loss->kind == AC_FUNCTION ? NULL : ac_registry_find("loss", ac_get_string(loss, "type"));
  if (type && !type->scripted) return type->compute(type, loss, forecast, truth, weights);
  // A script may ignore the weights, so it is shown 0 for the forecast and the truth wherever they are 0.
  ac_tensor *valid = ac_greater_number(weights, 0);
  forecast = ac_only_where(forecast, ac_reshape_axes(valid, 1, 1, AC_SHAPE(1)));
  if (!forecast || !(truth = ac_only_where(truth, valid))) return NULL;
  return ac_scripted_loss(loss, forecast, truth, weights);
}

bool ac_loss_is_scripted(const ac_value *loss) {
  if (loss->kind == AC_FUNCTION) return true;
  const ac_loss *type = ac_registry_find("loss", ac_get_string(loss, "type"));
  return type && type->scripted;
}

static ac_tensor *loss_of(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *area) {
  if (!ac_check_forecast_shapes(forecast, truth, area)) return ac_explain("loss");
  if (!ac_loss_check_members(loss, forecast->shape.size[1])) return NULL;
  if (!(truth = ac_cast(ac_detach(truth), ac_dtype_real(forecast->dtype)))) return NULL;
  return ac_loss_weighted(loss, forecast, truth, ac_loss_weights(truth, area, truth->shape.size[0], NULL));
}

ac_tensor *ac_loss_of(const ac_value *loss, ac_tensor *forecast, ac_tensor *truth, ac_tensor *area) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, loss && forecast && truth ? loss_of(loss, forecast, truth, area) : NULL);
}
