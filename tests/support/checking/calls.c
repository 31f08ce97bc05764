// The arrays of each kernel's call, with the sizes that core/backend/calls.h gives them. A new kernel needs a function
// here, or the plug-in does not link.
#include <string.h>

#include "core/backend/convolution.h"
#include "core/backend/moment_sums.h"
#include "tests/support/checking/state.h"

// `slot` holds a pointer of any type.
static bool replace(const ac_device *device, const char *what, void *slot, int64_t count, size_t item_bytes,
                    bool optional) {
  void *pointer = NULL;
  memcpy(&pointer, slot, sizeof pointer);
  if (!pointer) return optional || ac_fail("%s is NULL, but the kernel needs it", what);
  if (count < 1) return ac_fail("%s is empty; kernels must not be called on empty arrays", what);
  pointer = ac_checking_translate(device, what, pointer, (size_t)count * item_bytes);
  memcpy(slot, &pointer, sizeof pointer);
  return pointer;
}

#define ARRAY(member, count, item_bytes) replace(device, #member, &(member), count, item_bytes, false)
#define OPTIONAL(member, count, item_bytes) replace(device, #member, &(member), count, item_bytes, true)

static bool is_float32(ac_dtype dtype) {
  return dtype == AC_FLOAT32 || ac_fail("its operands are %s, but it takes float32", ac_dtype_name(dtype));
}

bool ac_checking_translate_copy(const ac_device *device, ac_loop *call) {
  static const char *const names[] = {"operand 0", "operand 1", "operand 2", "operand 3"};
  for (int i = 0; i < call->count; i++) {
    ac_operand *operand = &call->operands[i];
    int64_t span = 1;
    for (int axis = 0; span && axis < call->ndim; axis++)
      span = call->shape[axis] ? span + (call->shape[axis] - 1) * operand->strides[axis] : 0;
    if (!replace(device, names[i], &operand->data, span, ac_dtype_bytes(operand->dtype), i > 0)) return false;
  }
  return true;
}

bool ac_checking_translate_pointwise(const ac_device *device, ac_pointwise_call *call) {
  return ac_checking_translate_copy(device, &call->loop);
}

bool ac_checking_translate_reduce(const ac_device *device, ac_reduce_call *call) {
  size_t item = ac_dtype_bytes(call->dtype);
  return ARRAY(call->in, call->outer * call->length * call->inner, item) &&
         ARRAY(call->out, call->outer * call->inner, item);
}

static int64_t span_of(ac_matrices matrices, int64_t batch, int64_t rows, int64_t columns) {
  return 1 + (batch - 1) * matrices.batch + (rows - 1) * matrices.row + (columns - 1) * matrices.column;
}

bool ac_checking_translate_matmul(const ac_device *device, ac_matmul_call *call) {
  size_t item = ac_dtype_bytes(call->dtype);
  return ARRAY(call->a.data, span_of(call->a, call->batch, call->m, call->k), item) &&
         ARRAY(call->b.data, span_of(call->b, call->batch, call->k, call->n), item) &&
         ARRAY(call->out, call->batch * call->m * call->n, item);
}

bool ac_checking_translate_fft(const ac_device *device, ac_fft_call *call) {
  int64_t real = call->length, half = 2 * (call->length / 2 + 1), lines = call->outer * call->inner;
  int64_t in = call->kind == AC_FFT_FROM_REAL ? real : call->kind == AC_FFT_TO_REAL ? half : 2 * real;
  int64_t out = call->kind == AC_FFT_FROM_REAL ? half : call->kind == AC_FFT_TO_REAL ? real : 2 * real;
  size_t part = ac_dtype_bytes(call->precision);
  return ARRAY(call->in, lines * in, part) && ARRAY(call->out, lines * out, part);
}

bool ac_checking_translate_normal(const ac_device *device, ac_normal_call *call) {
  return ARRAY(call->streams, call->rows, sizeof(uint64_t)) &&
         ARRAY(call->out, call->rows * call->length, sizeof(float));
}

static int64_t matrix_size(const ac_dft_form *form) { return 2 * form->kept * form->pitch; }

bool ac_checking_translate_dft(const ac_device *device, ac_dft_call *call) {
  if (!is_float32(call->dtype)) return false;
  return ARRAY(call->form.matrix, matrix_size(&call->form), sizeof(float)) &&
         ARRAY(call->in, call->lines * ac_dft_rows(call, false) * call->inner, sizeof(float)) &&
         ARRAY(call->out, call->lines * ac_dft_rows(call, true) * call->inner, sizeof(float));
}

static bool translate_layers(const ac_device *device, ac_dense_call *call) {
  if (!is_float32(call->dtype)) return false;
  for (ac_dense_layer *layer = call->layers; layer < call->layers + call->layer_count; layer++) {
    const int64_t per_output[AC_DENSE_OPERANDS] = {[AC_DENSE_WEIGHT] = layer->inputs,
                                                   [AC_DENSE_BIAS] = 1,
                                                   [AC_DENSE_GATE] = 1,
                                                   [AC_DENSE_ADDEND] = call->groups * call->rows,
                                                   [AC_DENSE_SCALE] = call->groups,
                                                   [AC_DENSE_SHIFT] = call->groups};
    for (int i = 0; i < AC_DENSE_OPERANDS; i++) {
      int64_t count = layer->outputs * per_output[i];
      if (i == AC_DENSE_ADDEND && layer == call->layers && call->synthesis.matrix)
        count = count / call->synthesis.points * 2 * call->synthesis.kept;
      if (!replace(device, "a layer's operand", &layer->operands[i], count, sizeof(float), i != AC_DENSE_WEIGHT) ||
          !replace(device, "a layer's gradient", &layer->gradients[i], count, sizeof(float), true))
        return false;
    }
  }
  return OPTIONAL(call->synthesis.matrix, matrix_size(&call->synthesis), sizeof(float)) &&
         ARRAY(call->x, call->groups * call->rows * call->layers[0].inputs, sizeof(float));
}

static int64_t dense_outputs(const ac_dense_call *call) {
  return call->groups * call->rows * call->layers[call->layer_count - 1].outputs;
}

bool ac_checking_translate_dense_forward(const ac_device *device, ac_dense_call *call) {
  return translate_layers(device, call) && ARRAY(call->y, dense_outputs(call), sizeof(float));
}

// `y` may be stale by now, since the backward pass does not keep it. Left as it is, it faults if the kernel uses it.
bool ac_checking_translate_dense_backward(const ac_device *device, ac_dense_call *call) {
  return translate_layers(device, call) && ARRAY(call->y_gradient, dense_outputs(call), sizeof(float)) &&
         OPTIONAL(call->x_gradient, call->groups * call->rows * call->layers[0].inputs, sizeof(float));
}

enum { COMPLEX = 2 * sizeof(float) };

bool ac_checking_translate_mix_forward(const ac_device *device, ac_mix_call *call) {
  if (!is_float32(call->dtype)) return false;
  return ARRAY(call->x, call->batch * call->modes * call->inputs, COMPLEX) &&
         ARRAY(call->weight, call->modes * call->inputs * call->outputs, COMPLEX) &&
         ARRAY(call->y, call->batch * call->modes * call->outputs, COMPLEX);
}

bool ac_checking_translate_mix_backward(const ac_device *device, ac_mix_call *call) {
  if (!is_float32(call->dtype)) return false;
  int64_t inputs = call->batch * call->modes * call->inputs, weights = call->modes * call->inputs * call->outputs;
  return ARRAY(call->x, inputs, COMPLEX) && ARRAY(call->weight, weights, COMPLEX) &&
         ARRAY(call->y_gradient, call->batch * call->modes * call->outputs, COMPLEX) &&
         OPTIONAL(call->x_gradient, inputs, COMPLEX) && OPTIONAL(call->weight_gradient, weights, COMPLEX);
}

bool ac_checking_translate_convolve_forward(const ac_device *device, ac_convolve_call *call) {
  if (!is_float32(call->dtype)) return false;
  const ac_convolution_form *form = &call->form;
  return ARRAY(call->x, ac_convolution_x_count(form), sizeof(float)) &&
         ARRAY(call->weight, ac_convolution_weight_count(form), sizeof(float)) &&
         OPTIONAL(call->bias, form->outputs, sizeof(float)) &&
         ARRAY(call->y, ac_convolution_y_count(form), sizeof(float));
}

bool ac_checking_translate_convolve_backward(const ac_device *device, ac_convolve_call *call) {
  if (!is_float32(call->dtype)) return false;
  const ac_convolution_form *form = &call->form;
  int64_t inputs = ac_convolution_x_count(form), weights = ac_convolution_weight_count(form);
  return ARRAY(call->x, inputs, sizeof(float)) && ARRAY(call->weight, weights, sizeof(float)) &&
         ARRAY(call->y_gradient, ac_convolution_y_count(form), sizeof(float)) &&
         OPTIONAL(call->x_gradient, inputs, sizeof(float)) && OPTIONAL(call->weight_gradient, weights, sizeof(float)) &&
         OPTIONAL(call->bias_gradient, form->outputs, sizeof(float));
}

#define FLOATS(member, count) ARRAY(call->member, count, sizeof(float))

bool ac_checking_translate_normalize_forward(const ac_device *device, ac_normalize_call *call) {
  if (!is_float32(call->dtype)) return false;
  int64_t vectors = call->batch * call->channels, all = vectors * call->rows;
  return FLOATS(x, all) && FLOATS(y, all) && (!call->scale || (FLOATS(scale, vectors) && FLOATS(shift, vectors)));
}

bool ac_checking_translate_normalize_backward(const ac_device *device, ac_normalize_call *call) {
  if (!is_float32(call->dtype)) return false;
  int64_t vectors = call->batch * call->channels, all = vectors * call->rows;
  return FLOATS(x, all) && FLOATS(y_gradient, all) && FLOATS(x_gradient, all) &&
         (!call->scale ||
          (FLOATS(scale, vectors) && FLOATS(scale_gradient, vectors) && FLOATS(shift_gradient, vectors)));
}

bool ac_checking_translate_residual_forward(const ac_device *device, ac_residual_call *call) {
  if (!is_float32(call->dtype)) return false;
  int64_t vectors = call->batch * call->channels, all = vectors * call->rows;
  return FLOATS(x, all) && FLOATS(branch, all) && FLOATS(gate, vectors) && FLOATS(y, all);
}

bool ac_checking_translate_residual_backward(const ac_device *device, ac_residual_call *call) {
  if (!is_float32(call->dtype)) return false;
  int64_t vectors = call->batch * call->channels, all = vectors * call->rows;
  return FLOATS(x, all) && FLOATS(branch, all) && FLOATS(gate, vectors) && FLOATS(y_gradient, all) &&
         FLOATS(x_gradient, all) && FLOATS(branch_gradient, all) && FLOATS(gate_gradient, vectors);
}

bool ac_checking_translate_attention_forward(const ac_device *device, ac_attention_call *call) {
  if (!is_float32(call->dtype)) return false;
  int64_t rows = call->batch * call->heads * call->tokens, places = call->heads * call->tokens * call->axes;
  return FLOATS(qkv, 3 * rows * call->width) && FLOATS(y, rows * call->width) && FLOATS(log_sums, rows) &&
         (!places || (FLOATS(query_places, places) && FLOATS(key_places, places)));
}

bool ac_checking_translate_attention_backward(const ac_device *device, ac_attention_call *call) {
  int64_t rows = call->batch * call->heads * call->tokens, places = rows * call->axes;
  return ac_checking_translate_attention_forward(device, call) && FLOATS(y_gradient, rows * call->width) &&
         FLOATS(qkv_gradient, 3 * rows * call->width) &&
         (!places || (FLOATS(query_places_gradient, places) && FLOATS(key_places_gradient, places)));
}

bool ac_checking_translate_loss(const ac_device *device, ac_loss_call *call) {
  size_t item = ac_dtype_bytes(call->dtype);
  int64_t points = call->batch * call->points;
  return ARRAY(call->forecast, points * call->members, item) && ARRAY(call->truth, points, item) &&
         OPTIONAL(call->weights, points, item) && ARRAY(call->loss, 1, item) &&
         OPTIONAL(call->gradient, points * call->members, item);
}

bool ac_checking_translate_moments(const ac_device *device, ac_moments_call *call) {
  size_t item = ac_dtype_bytes(call->dtype);
  int64_t cells = call->batch * call->channels, levels = call->level_count;
  return ARRAY(call->forecast, cells * call->members * call->points, item) &&
         ARRAY(call->truth, cells * call->points, item) && OPTIONAL(call->weights, call->points, sizeof(double)) &&
         ARRAY(call->moments, cells * ac_moment_places_of(call->wants, levels, call->members).width, sizeof(double)) &&
         OPTIONAL(call->climatology, call->points * call->channels, sizeof(double)) &&
         (!levels || ARRAY(call->levels, levels, sizeof(double))) &&
         OPTIONAL(call->margins, levels * call->channels, sizeof(double)) &&
         OPTIONAL(call->ends, 2 * levels * cells * call->points, sizeof(double));
}

bool ac_checking_translate_update(const ac_device *device, ac_update_call *call) {
  size_t item = ac_dtype_bytes(call->dtype);
  return ARRAY(call->gradient, call->count, item) && ARRAY(call->parameters, call->count, item) &&
         ARRAY(call->first, call->count, item) && OPTIONAL(call->second, call->count, item) &&
         OPTIONAL(call->average, call->count, item) && ARRAY(call->norm, 1, sizeof(double));
}
