#include "core/nn/parameters.h"

ac_tensor *ac_parameter(ac_builder *builder, const char *name, ac_tensor *initial) {
  ac_tensor *parameter = ac_require_grad(ac_detach(ac_to(initial, builder->device)));
  builder->table = ac_table_put(builder->table, name, parameter);
  return builder->table ? parameter : NULL;
}

ac_tensor *ac_parameter_uniform(ac_builder *builder, const char *name, ac_shape shape, double bound) {
  ac_tensor *initial = builder->table && name ? ac_empty(shape, AC_FLOAT32, ac_cpu()) : NULL;
  ac_stream stream = initial ? ac_stream_named(builder->stream, name) : 0;
  for (int64_t i = 0, count = initial ? ac_shape_count(shape) : 0; i < count; i++)
    ((float *)initial->data)[i] = (float)(bound * (2 * ac_random_uniform(stream, i) - 1));
  return ac_parameter(builder, name, initial);
}

ac_tensor *ac_parameter_normal(ac_builder *builder, const char *name, ac_shape shape, double deviation) {
  ac_tensor *draws = builder->table && name ? ac_normal(ac_stream_named(builder->stream, name), shape, ac_cpu()) : NULL;
  return ac_parameter(builder, name, ac_multiply_number(draws, deviation));
}

ac_stage ac_linear(ac_builder *builder, const char *name, ac_shape weight_shape, bool bias, double gain) {
  if (!name) builder->table = NULL;
  if (!builder->table) return (ac_stage){0};
  double bound = gain / sqrt((double)weight_shape.size[1]);
  ac_stage stage = {ac_parameter_uniform(builder, ac_text("%s.weight", name), weight_shape, bound)};
  if (bias) stage.bias = ac_parameter_uniform(builder, ac_text("%s.bias", name), AC_SHAPE(weight_shape.size[0]), bound);
  return stage;
}

int64_t ac_parameters_count(const ac_value *parameters) {
  int64_t count = 0;
  for (int i = 0; i < parameters->count; i++) {
    const ac_tensor *x = parameters->items[i]->object;
    count += ac_tensor_count(x) * (ac_dtype_is_complex(x->dtype) ? 2 : 1);
  }
  return count;
}

static const char *differences(const ac_value *parameters, const ac_value *values) {
  const char *text = "";
  for (int i = 0; i < parameters->count; i++) {
    const char *name = parameters->keys[i];
    const ac_tensor *own = parameters->items[i]->object, *given = ac_table_tensor(values, name);
    if (!given)
      text = ac_phrase("%s\n  missing: %s", text, name);
    else if (!ac_shape_equal(own->shape, given->shape) || ac_dtype_is_integer(given->dtype) ||
             ac_dtype_is_complex(own->dtype) != ac_dtype_is_complex(given->dtype))
      text = ac_phrase("%s\n  %s is %s, but should be %s", text, name, ac_tensor_text(given), ac_tensor_text(own));
  }
  for (int i = 0; i < values->count; i++)
    if (!ac_value_get(parameters, values->keys[i])) text = ac_phrase("%s\n  extra: %s", text, values->keys[i]);
  return text;
}

bool ac_parameters_assign(const ac_value *parameters, const ac_value *values) {
  if (!parameters || !values) return false;
  const char *problems = differences(parameters, values);
  if (*problems)
    return ac_refuse("the weights do not fit; build the model with the options they were made with:%s", problems);
  for (int i = 0; i < parameters->count; i++)
    if (!ac_copy_into(parameters->items[i]->object, ac_table_tensor(values, parameters->keys[i]))) return false;
  return true;
}
