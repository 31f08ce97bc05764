// Pointwise ops, one for each formula.
#include "core/tensor/loop.h"
#include "core/tensor/ops.h"

static void pointwise_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients);

typedef struct {
  ac_op op;
  int arguments;
  ac_formula_class class;
} formula_entry;

#define ENTRY(formula, arguments, class, ...)                                                                          \
  [AC_FORMULA_##formula] = {{{.name = #formula, .kind = "op"}, pointwise_backward}, arguments, class},
static const formula_entry formulas[AC_FORMULA_END] = {AC_FORMULAS(ENTRY)};

__attribute__((constructor)) static void register_formulas(void) {
  for (int i = AC_NO_FORMULA + 1; i < AC_FORMULA_END; i++)
    if (formulas[i].class != AC_TEST) ac_registry_add(&formulas[i].op.component);
}

static ac_tensor *run(ac_pointwise_call call, ac_tensor *out, const ac_argument *arguments, int count) {
  if (!out || !ac_tensor_count(out)) return out;
  call.loop = ac_loop_over(out, arguments, count);
  return AC_RUN(out->device, pointwise, &call) ? out : NULL;
}

typedef struct {
  ac_formula formula;
  double constant; // stands for an argument that is not a tensor
} pointwise_attributes;

static void pointwise_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  const pointwise_attributes *attributes = node->attributes;
  ac_argument arguments[] = {{node->inputs[0].saved, attributes->constant},
                             {node->inputs[1].saved, attributes->constant},
                             {.tensor = gradient}};
  for (int i = 0; i < 2; i++) {
    if (!node->inputs[i].wanted) continue;
    bool unchanged = attributes->formula == AC_FORMULA_add || (attributes->formula == AC_FORMULA_subtract && i == 0);
    ac_pointwise_call call = {
        .formula = attributes->formula, .part = i ? AC_BY_B : AC_BY_A, .precision = ac_dtype_real(gradient->dtype)};
    gradients[i] =
        unchanged ? gradient : run(call, ac_empty(gradient->shape, gradient->dtype, gradient->device), arguments, 3);
  }
}

// `a` or `b` may be NULL, for the constant.
static ac_tensor *apply(ac_formula formula, ac_tensor *a, ac_tensor *b, double constant) {
  const formula_entry *entry = &formulas[formula];
  const char *name = entry->op.component.name;
  const ac_tensor *first = a ? a : b, *second = b ? b : a;
  ac_shape shape;
  if (!ac_check_same_device(name, first, second)) return NULL;
  if (!ac_shape_broadcast(first->shape, second->shape, &shape))
    return ac_refuse("%s: the shapes %s and %s do not broadcast; counted from the end, sizes must be equal or 1", name,
                     ac_shape_text(first->shape), ac_shape_text(second->shape));
  ac_dtype dtype = ac_dtype_promote(first->dtype, second->dtype);
  if (ac_dtype_is_complex(dtype)) {
    ac_tensor *number = a && b ? NULL : ac_full(AC_SCALAR_SHAPE, constant, ac_dtype_real(dtype), first->device);
    return a && b ? ac_complex_pointwise(formula, a, b)
                  : (number ? ac_complex_pointwise(formula, a ? a : number, b ? b : number) : NULL);
  }

  ac_dtype precision = ac_dtype_is_integer(dtype) ? AC_FLOAT64 : dtype;
  if (entry->class == AC_TEST)
    dtype = AC_BOOL;
  else if (ac_dtype_is_integer(dtype) &&
           (entry->class == AC_FLOATING || constant != floor(constant) || isinf(constant)))
    dtype = AC_FLOAT32;
  else if (dtype == AC_BOOL)
    dtype = AC_INT64;
  ac_argument arguments[] = {{a, constant}, {b, constant}};
  ac_tensor *out = run((ac_pointwise_call){.formula = formula, .part = AC_VALUE, .precision = precision},
                       ac_empty(shape, dtype, first->device), arguments, entry->arguments);
  unsigned save = entry->class == AC_LINEAR ? 0 : AC_SAVE_ALL;
  if (formula == AC_FORMULA_multiply) save = (unsigned)ac_tape_wants(b) | (unsigned)ac_tape_wants(a) << 1;
  pointwise_attributes attributes = {formula, constant};
  return ac_tape_record(
      &entry->op, out,
      (ac_recording){.inputs = (ac_tensor *[]){a, b}, .count = 2, .save = save, AC_ATTRIBUTES(attributes)});
}

ac_tensor *ac_pointwise(ac_formula formula, ac_tensor *a, ac_tensor *b) {
  return a && (b || formulas[formula].arguments == 1) ? apply(formula, a, b, 0) : NULL;
}

ac_tensor *ac_pointwise_number(ac_formula formula, ac_tensor *a, double b) {
  if (a && formula == AC_FORMULA_power && b == 2) { // far cheaper than pow
    a = ac_dtype_is_integer(a->dtype) ? ac_cast(a, AC_FLOAT32) : a;
    return ac_multiply(a, a);
  }
  return a ? apply(formula, a, NULL, b) : NULL;
}

ac_tensor *ac_number_pointwise(ac_formula formula, double a, ac_tensor *b) {
  return b ? apply(formula, NULL, b, a) : NULL;
}

bool ac_add_into(ac_tensor *to, ac_tensor *addend) {
  if (!to || !(addend = ac_broadcast_to(ac_cast(ac_detach(addend), to->dtype), to->shape))) return false;
  if (!ac_check_same_device("add", to, addend)) return false;
  if (ac_dtype_is_complex(to->dtype)) return ac_add_into(ac_as_real(ac_detach(to)), ac_as_real(addend));
  to->storage->version++;
  ac_dtype precision = ac_dtype_is_integer(to->dtype) ? AC_FLOAT64 : ac_dtype_real(to->dtype);
  return run((ac_pointwise_call){.formula = AC_FORMULA_add, .part = AC_VALUE, .precision = precision}, to,
             (ac_argument[]){{.tensor = to}, {.tensor = addend}}, 2);
}
