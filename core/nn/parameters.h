// Parameters: tables of leaf tensors under PyTorch's names. Each starts from draws keyed by its name.
#ifndef AC_NN_PARAMETERS_H
#define AC_NN_PARAMETERS_H

#include "core/tensor/ops.h"

// Collects a network's parameters. After a failure `table` is NULL, so a network is built without checks in between.
typedef struct {
  ac_value *table;
  ac_stream stream;
  ac_device *device;
} ac_builder;

// Each adds a parameter to the table, which holds it, and returns it.
ac_tensor *ac_parameter(ac_builder *builder, const char *name, ac_tensor *initial);
ac_tensor *ac_parameter_uniform(ac_builder *builder, const char *name, ac_shape shape, double bound);
ac_tensor *ac_parameter_normal(ac_builder *builder, const char *name, ac_shape shape, double deviation);

// NAME.weight of `weight_shape` ([outputs, inputs, ...]) and, if wanted, NAME.bias: uniform on +-gain / sqrt(inputs).
ac_layer ac_linear(ac_builder *builder, const char *name, ac_shape weight_shape, bool bias, double gain);

// Marks the weight of a layer that meets the data, which an optimizer may treat apart. NULL is passed over.
static inline void ac_mark_outer(ac_tensor *weight) {
  if (weight) weight->is_outer = true;
}

// The real numbers in a table of tensors; a complex element counts twice.
int64_t ac_parameters_count(const ac_value *parameters);
// Copies `values` into the parameters of the same names. If any is missing, extra or misshapen, all of those are listed
// and nothing is changed.
bool ac_parameters_assign(const ac_value *parameters, const ac_value *values);
// The check of an option that names a file of weights.
const ac_value *ac_weights_check(const ac_value *value, const char *path);

#endif
