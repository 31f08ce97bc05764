#include "core/nn/parameters.h"

#include <stdio.h>
#include <stdlib.h>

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

ac_layer ac_linear(ac_builder *builder, const char *name, ac_shape weight_shape, bool bias, double gain) {
  if (!name) builder->table = NULL;
  if (!builder->table) return (ac_layer){0};
  double bound = gain / sqrt((double)weight_shape.size[1]);
  ac_layer layer = {.weight = ac_parameter_uniform(builder, ac_text("%s.weight", name), weight_shape, bound)};
  if (bias) layer.bias = ac_parameter_uniform(builder, ac_text("%s.bias", name), AC_SHAPE(weight_shape.size[0]), bound);
  return layer;
}

int64_t ac_parameters_count(const ac_value *parameters) {
  int64_t count = 0;
  for (int i = 0; i < parameters->count; i++) {
    const ac_tensor *x = parameters->items[i]->object;
    count += ac_tensor_count(x) * (ac_dtype_is_complex(x->dtype) ? 2 : 1);
  }
  return count;
}

// A layer that a network in Lua did not list is drawn from the seed, and a file without it was trained with those
// draws.
static bool may_be_missing(const char *name) {
  return strncmp(name, "unlisted.", 9) == 0 || strstr(name, ".unlisted.");
}

static void write_differences(FILE *out, const ac_value *parameters, const ac_value *values) {
  for (int i = 0; i < parameters->count; i++) {
    const char *name = parameters->keys[i];
    const ac_tensor *own = parameters->items[i]->object, *given = ac_table_tensor(values, name);
    if (!given && may_be_missing(name)) continue;
    if (!given)
      fprintf(out, "\n  missing: %s", name);
    else if (!ac_shape_equal(own->shape, given->shape) || ac_dtype_is_integer(given->dtype) ||
             ac_dtype_is_complex(own->dtype) != ac_dtype_is_complex(given->dtype))
      fprintf(out, "\n  %s is %s, but should be %s", name, ac_tensor_text(given), ac_tensor_text(own));
  }
  for (int i = 0; i < values->count; i++)
    if (!ac_value_get(parameters, values->keys[i])) fprintf(out, "\n  extra: %s", values->keys[i]);
}

static bool check_fit(const ac_value *parameters, const ac_value *values) {
  char *problems = NULL;
  size_t length = 0;
  FILE *out = open_memstream(&problems, &length);
  if (out) write_differences(out, parameters, values);
  bool written = out && fclose(out) == 0 && problems;
  if (!written) ac_error_set(AC_FAILED, "out of memory while comparing the names of weights");
  if (written && length)
    ac_error_set(AC_REFUSED, "the weights do not fit; build the model with the options they were made with:%s",
                 problems);
  free(problems);
  return written && !length;
}

bool ac_parameters_assign(const ac_value *parameters, const ac_value *values) {
  if (!parameters || !values || !check_fit(parameters, values)) return false;
  for (int i = 0; i < parameters->count; i++) {
    const ac_tensor *given = ac_table_tensor(values, parameters->keys[i]);
    if (given && !ac_copy_into(parameters->items[i]->object, given)) return false;
  }
  return true;
}
