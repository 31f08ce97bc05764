#include "core/train/optimizer.h"

#include "core/backend/profile.h"
#include "core/train/muon.h"
#include "core/train/segments.h"

typedef struct {
  ac_component component;
  ac_update_rule rule;
} optimizer_type;

// clang-format off
#define ADAM_OPTIONS(decay)                                                                                            \
  {.name = "lr", .type = AC_OPTION_NUMBER, .fallback = "0.001", .help = "learning rate", AC_AT_LEAST(0)},              \
  {.name = "weight_decay", .type = AC_OPTION_NUMBER, .fallback = decay, .help = "pulls the weights towards 0",         \
   AC_AT_LEAST(0)},                                                                                                    \
  {.name = "beta1", .type = AC_OPTION_NUMBER, .fallback = "0.9", .help = "decay of the gradient's mean", AC_FRACTION}, \
  {.name = "beta2", .type = AC_OPTION_NUMBER, .fallback = "0.999", .help = "decay of the gradient's mean square",      \
   AC_FRACTION},                                                                                                       \
  {.name = "eps", .type = AC_OPTION_NUMBER, .fallback = "1e-8", .help = "added to the divisor", AC_POSITIVE},          \
  AC_GROUPS_OPTION(ac_groups_check)
// clang-format on

static const ac_option adam_options[] = {ADAM_OPTIONS("0"), {0}}, adamw_options[] = {ADAM_OPTIONS("0.01"), {0}};
static const ac_option sgd_options[] = {
    {.name = "lr", .type = AC_OPTION_NUMBER, .fallback = "0.001", .help = "learning rate", AC_AT_LEAST(0)},
    {.name = "weight_decay",
     .type = AC_OPTION_NUMBER,
     .fallback = "0",
     .help = "pulls the weights towards 0",
     AC_AT_LEAST(0)},
    {.name = "momentum", .type = AC_OPTION_NUMBER, .fallback = "0", .help = "decay of the velocity", AC_FRACTION},
    AC_GROUPS_OPTION(ac_groups_check),
    {0},
};

static const optimizer_type adam = {
    {.name = "adam", .kind = "optimizer", .help = "Adam, with decay added to the gradient", .options = adam_options},
    AC_UPDATE_ADAM};
static const optimizer_type adamw = {
    {.name = "adamw", .kind = "optimizer", .help = "Adam with decoupled weight decay", .options = adamw_options},
    AC_UPDATE_ADAMW};
static const optimizer_type sgd = {
    {.name = "sgd", .kind = "optimizer", .help = "stochastic gradient descent with momentum", .options = sgd_options},
    AC_UPDATE_SGD};
// Its rule is that of the parameters that are no hidden matrices.
static const optimizer_type muon = {.component = {.name = "muon",
                                                  .kind = "optimizer",
                                                  .help = "orthogonalised momentum for hidden matrices; else AdamW",
                                                  .options = ac_muon_options},
                                    .rule = AC_UPDATE_ADAMW};
AC_REGISTER(muon)
AC_REGISTER(adam)
AC_REGISTER(adamw)
AC_REGISTER(sgd)

// A parameter's place in a slab, with its axes in the order in memory that the parameter has.
static ac_tensor *view_of(const ac_optimizer *optimizer, ac_slab slab, int index) {
  const ac_tensor *parameter = optimizer->parameters->items[index]->object, *flat = optimizer->slabs[slab];
  void *data = (char *)flat->data + optimizer->offsets[index] * (int64_t)ac_dtype_bytes(flat->dtype);
  ac_tensor *view = ac_tensor_over(flat->storage, data, parameter->shape, parameter->dtype);
  if (view) ac_strides_like(parameter, view->strides);
  return view;
}

ac_value *ac_optimizer_views(const ac_optimizer *optimizer, ac_slab slab) {
  ac_value *table = ac_value_table();
  for (int i = 0; i < optimizer->parameters->count; i++)
    table = ac_table_put(table, optimizer->parameters->keys[i], view_of(optimizer, slab, i));
  return table;
}

// Moves into the slabs whatever is not there: at first everything, later what another optimizer has taken.
static bool adopt(ac_optimizer *optimizer) {
  for (int i = 0; i < optimizer->parameters->count; i++) {
    ac_tensor *parameter = optimizer->parameters->items[i]->object;
    if (parameter->storage != optimizer->slabs[AC_SLAB_PARAMETERS]->storage) {
      ac_tensor *view = view_of(optimizer, AC_SLAB_PARAMETERS, i);
      if (!ac_copy_into(view, parameter)) return false;
      ac_assign(&parameter->storage, view->storage);
      parameter->data = view->data;
      memcpy(parameter->strides, view->strides, sizeof view->strides);
    }
    if (!parameter->grad || parameter->grad->storage != optimizer->slabs[AC_SLAB_GRADIENTS]->storage) {
      ac_tensor *view = view_of(optimizer, AC_SLAB_GRADIENTS, i);
      if (!(parameter->grad ? ac_copy_into(view, parameter->grad) : ac_fill(view, 0))) return false;
      ac_assign(&parameter->grad, view);
    }
  }
  return true;
}

// Returns the slabs' length, or -1.
static int64_t lay_out(ac_optimizer *optimizer) {
  const ac_value *parameters = optimizer->parameters;
  int64_t length = 0;
  for (int i = 0; i < parameters->count; i++) {
    const ac_tensor *x = parameters->items[i]->object, *first = parameters->items[0]->object;
    const char *problem = parameters->items[i]->kind != AC_TENSOR ? "is not a tensor"
                          : !x->requires_grad                     ? "has no gradient; call requires_grad() on it"
                          : x->node ? "is the result of an op; detach() it, then call requires_grad()"
                          : x->device != first->device || ac_dtype_part(x->dtype) != ac_dtype_part(first->dtype)
                              ? "differs from the others in precision or device; give it its own optimizer"
                              : NULL;
    if (problem) return ac_refuse("optimizer: the parameter %s %s", parameters->keys[i], problem), -1;
    optimizer->offsets[i] = length;
    for (int earlier = 0; earlier < i; earlier++) // tied weights share one place
      if (parameters->items[earlier]->object == x) optimizer->offsets[i] = optimizer->offsets[earlier];
    if (optimizer->offsets[i] == length)
      length += (ac_tensor_count(x) * (ac_dtype_is_complex(x->dtype) ? 2 : 1) + 16) / 16 * 16;
  }
  return length;
}

static bool configure(ac_optimizer *optimizer, const ac_value *options) {
  const char *type = ac_get_string(options, "type");
  if (optimizer->options && strcmp(type, ac_get_string(optimizer->options, "type")) != 0)
    return ac_refuse("optimizer.type: an optimizer cannot change its kind; make a new one");
  bool is_uniform = !ac_value_get(options, "groups") && strcmp(type, muon.component.name) != 0;
  ac_segments *segments = is_uniform ? NULL : ac_segments_new(optimizer, options);
  if (!is_uniform && !segments) return false;
  ac_assign(&optimizer->segments, segments);
  ac_assign(&optimizer->options, options);
  ac_update_call *call = &optimizer->call;
  call->weight_decay = ac_get_number(options, "weight_decay");
  call->beta1 = ac_get_number(options, call->rule == AC_UPDATE_SGD ? "momentum" : "beta1");
  call->beta2 = ac_get_number(options, "beta2");
  call->epsilon = ac_get_number(options, "eps");
  return true;
}

bool ac_optimizer_configure(ac_optimizer *optimizer, const ac_value *options) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, optimizer && options && configure(optimizer, options));
}

static void destroy_optimizer(void *object) {
  ac_optimizer *optimizer = object;
  ac_release(optimizer->options);
  ac_release(optimizer->segments);
}

static ac_optimizer *make(const ac_value *parameters, const ac_value *options, double average_decay) {
  if (parameters->kind != AC_TABLE || !parameters->count)
    return ac_refuse("optimizer: there are no parameters to train");
  const optimizer_type *type = ac_registry_find("optimizer", ac_get_string(options, "type"));
  ac_optimizer *optimizer = type ? ac_object_new(sizeof *optimizer, destroy_optimizer) : NULL;
  if (!ac_hold(optimizer, parameters)) return NULL;
  *optimizer = (ac_optimizer){.parameters = parameters,
                              .average_decay = average_decay,
                              .offsets = ac_hold(optimizer, ac_array_new(parameters->count, sizeof(int64_t)))};
  int64_t length = optimizer->offsets ? lay_out(optimizer) : -1;
  if (length < 0) return NULL;

  const ac_tensor *first = parameters->items[0]->object;
  size_t slabs = AC_SLABS - (type->rule == AC_UPDATE_SGD) - (average_decay == 0);
  if (!ac_pool_check(first->device, slabs * (size_t)length * ac_dtype_bytes(ac_dtype_part(first->dtype)))) return NULL;
  void *data[AC_SLABS] = {0};
  for (int slab = 0; slab < AC_SLABS; slab++) {
    if ((slab == AC_SLAB_SECOND && type->rule == AC_UPDATE_SGD) || (slab == AC_SLAB_AVERAGE && average_decay == 0))
      continue;
    optimizer->slabs[slab] = ac_hold(optimizer, ac_zeros(AC_SHAPE(length), ac_dtype_part(first->dtype), first->device));
    if (!optimizer->slabs[slab]) return NULL;
    data[slab] = optimizer->slabs[slab]->data;
  }
  optimizer->norm = ac_hold(optimizer, ac_zeros(AC_SCALAR_SHAPE, AC_FLOAT64, first->device));
  if (!optimizer->norm || !adopt(optimizer)) return NULL;
  ac_pool_empty(first->device); // of the parameters' old places
  if (average_decay > 0 && !ac_copy_into(optimizer->slabs[AC_SLAB_AVERAGE], optimizer->slabs[AC_SLAB_PARAMETERS]))
    return NULL;
  optimizer->call = (ac_update_call){.rule = type->rule,
                                     .dtype = ac_dtype_part(first->dtype),
                                     .count = length,
                                     .gradient = data[AC_SLAB_GRADIENTS],
                                     .parameters = data[AC_SLAB_PARAMETERS],
                                     .first = data[AC_SLAB_FIRST],
                                     .second = data[AC_SLAB_SECOND],
                                     .average = data[AC_SLAB_AVERAGE],
                                     .norm = optimizer->norm->data};
  return configure(optimizer, options) ? optimizer : NULL;
}

ac_optimizer *ac_optimizer_new(const ac_value *parameters, const ac_value *options, double average_decay) {
  AC_PROFILE_AS("weights");
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, parameters && options ? make(parameters, options, average_decay) : NULL);
}

// While it warms up, the average looks back over about the last tenth of the steps so far.
static double average_decay_now(const ac_optimizer *optimizer) {
  double step = (double)optimizer->call.step;
  return optimizer->warms_average ? fmin(optimizer->average_decay, (1 + step) / (10 + step)) : optimizer->average_decay;
}

static bool take_step(ac_optimizer *optimizer, double rate, double factor, double clip) {
  if (!adopt(optimizer)) return false;
  optimizer->call.rate = rate;
  optimizer->call.clip = clip;
  optimizer->call.average_decay = average_decay_now(optimizer);
  optimizer->slabs[AC_SLAB_PARAMETERS]->storage->version++;
  bool ok = optimizer->segments ? ac_segments_step(optimizer, factor)
                                : AC_RUN(optimizer->norm->device, update, &optimizer->call);
  if (ok) optimizer->call.step++;
  return ok;
}

bool ac_optimizer_step(ac_optimizer *optimizer, double rate, double clip) {
  if (!optimizer) return false;
  double usual = ac_get_number(optimizer->options, "lr");
  return take_step(optimizer, rate, usual > 0 ? rate / usual : 1, clip);
}

bool ac_optimizer_step_by(ac_optimizer *optimizer, double factor, double clip) {
  return optimizer && take_step(optimizer, ac_get_number(optimizer->options, "lr") * factor, factor, clip);
}

bool ac_optimizer_zero_grad(ac_optimizer *optimizer) {
  return optimizer && adopt(optimizer) && ac_fill(optimizer->slabs[AC_SLAB_GRADIENTS], 0);
}

bool ac_optimizer_swap_average(ac_optimizer *optimizer) {
  ac_tensor *parameters = optimizer->slabs[AC_SLAB_PARAMETERS], *average = optimizer->slabs[AC_SLAB_AVERAGE];
  if (!average) return true;
  ac_tensor *spare = optimizer->slabs[AC_SLAB_GRADIENTS];
  return ac_copy_into(spare, parameters) && ac_copy_into(parameters, average) && ac_copy_into(average, spare) &&
         ac_fill(spare, 0);
}
