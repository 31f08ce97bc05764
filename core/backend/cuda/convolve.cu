// Convolution: what lies round cuDNN's part. x is staged and its gradient folded back, the weight's inputs are moved
// last, and the bias is added and summed.
#include "core/backend/cuda/launch.cuh"

#include "core/backend/convolution.h"

AC_GLOBAL stage_kernel(ac_convolution_form form, const float *x, float *staged) {
  AC_EACH(i, ac_convolution_staged_count(&form)) {
    int64_t rest = i, from = peel(&rest, form.inputs), step = form.inputs;
    for (int axis = 2; axis >= 0; step *= form.size[axis--])
      from += step * ac_convolution_source(&form, axis, peel(&rest, ac_convolution_staged_size(&form, axis)));
    float value = x[from + rest * step];
    staged[i] = form.silu ? ac_silu_float(value) : value;
  }
}

// `staged` may be `gradient` itself, if there is no rim.
AC_GLOBAL fold_kernel(ac_convolution_form form, const float *x, const float *staged, float *gradient) {
  int64_t planes = ac_convolution_staged_size(&form, 0), lines = ac_convolution_staged_size(&form, 1);
  int64_t points = ac_convolution_staged_size(&form, 2);
  AC_EACH(i, ac_convolution_x_count(&form)) {
    int64_t rest = i, channel = peel(&rest, form.inputs), own_point = peel(&rest, form.size[2]);
    int64_t own_line = peel(&rest, form.size[1]), own_plane = peel(&rest, form.size[0]);
    float sum = 0;
    AC_EACH_COPY(plane, &form, 0, own_plane) {
      AC_EACH_COPY(line, &form, 1, own_line) {
        AC_EACH_COPY(point, &form, 2, own_point) {
          sum += staged[(((rest * planes + plane) * lines + line) * points + point) * form.inputs + channel];
        }
      }
    }
    gradient[i] = form.silu ? sum * ac_silu_slope_float(x[i]) : sum;
  }
}

// cuDNN's faster kernels need arrays that start at multiples of 16 bytes, which a slice of a batch may not.
static const float *aligned(ac_device *device, const float *values, int64_t count) {
  if (reinterpret_cast<uintptr_t>(values) % 16 == 0) return values;
  float *copy = workspace<float>(device, count);
  ac_loop loop = {
      .ndim = 1,
      .count = 2,
      .shape = {count},
      .operands = {{.data = copy, .constant = 0, .dtype = AC_FLOAT32, .strides = {1}},
                   {.data = const_cast<float *>(values), .constant = 0, .dtype = AC_FLOAT32, .strides = {1}}}};
  return copy && ac_cuda_copy(device, &loop) ? copy : nullptr;
}

static const float *stage(ac_device *device, const ac_convolve_call *call) {
  int64_t count = ac_convolution_staged_count(&call->form);
  if (!call->form.periodic && !call->form.silu) return aligned(device, call->x, count);
  float *staged = workspace<float>(device, count);
  return staged && launch(device, stage_kernel, blocks_for(count), call->form, call->x, staged) ? staged : nullptr;
}

// Copies [outputs, rows, columns] to [outputs, columns, rows].
static bool transpose(ac_device *device, float *to, const float *from, int64_t outputs, int64_t rows, int64_t columns) {
  ac_loop loop = {.ndim = 3,
                  .count = 2,
                  .shape = {outputs, columns, rows},
                  .operands = {{.data = to, .constant = 0, .dtype = AC_FLOAT32, .strides = {rows * columns, rows, 1}},
                               {.data = const_cast<float *>(from),
                                .constant = 0,
                                .dtype = AC_FLOAT32,
                                .strides = {rows * columns, 1, columns}}}};
  return ac_cuda_copy(device, &loop);
}

static int64_t taps_of(const ac_convolution_form *form) {
  return ac_convolution_weight_count(form) / form->outputs / form->inputs;
}

static const float *inputs_last(ac_device *device, const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  float *weight = workspace<float>(device, ac_convolution_weight_count(form));
  return weight && transpose(device, weight, call->weight, form->outputs, form->inputs, taps_of(form)) ? weight
                                                                                                       : nullptr;
}

bool ac_cuda_convolve_forward(ac_device *device, const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  const float *x = stage(device, call), *weight = x ? inputs_last(device, call) : nullptr;
  if (!weight || !ac_cuda_cudnn(device, form, AC_CUDA_FORWARD, x, weight, call->y)) return false;
  ac_operand y = {.data = call->y, .constant = 0, .dtype = AC_FLOAT32, .strides = {form->outputs, 1}},
             bias = {const_cast<float *>(call->bias), 0, AC_FLOAT32, {0, 1}};
  ac_pointwise_call addition = {AC_FORMULA_add,
                                AC_VALUE,
                                AC_FLOAT32,
                                {2, 3, {ac_convolution_y_count(form) / form->outputs, form->outputs}, {y, y, bias}}};
  return !call->bias || ac_cuda_pointwise(device, &addition);
}

static bool by_x(ac_device *device, const ac_convolve_call *call, const float *y_gradient) {
  const ac_convolution_form *form = &call->form;
  float *staged = form->periodic ? workspace<float>(device, ac_convolution_staged_count(form)) : call->x_gradient;
  const float *weight = staged ? inputs_last(device, call) : nullptr;
  if (!weight || !ac_cuda_cudnn(device, form, AC_CUDA_BY_X, staged, weight, y_gradient)) return false;
  return (!form->periodic && !form->silu) || launch(device, fold_kernel, blocks_for(ac_convolution_x_count(form)),
                                                    *form, call->x, staged, call->x_gradient);
}

static bool by_weight(ac_device *device, const ac_convolve_call *call, const float *y_gradient) {
  const ac_convolution_form *form = &call->form;
  const float *x = stage(device, call);
  float *gradient = x ? workspace<float>(device, ac_convolution_weight_count(form)) : nullptr;
  return gradient && ac_cuda_cudnn(device, form, AC_CUDA_BY_WEIGHT, x, gradient, y_gradient) &&
         transpose(device, call->weight_gradient, gradient, form->outputs, taps_of(form), form->inputs);
}

bool ac_cuda_convolve_backward(ac_device *device, const ac_convolve_call *call) {
  int64_t count = ac_convolution_y_count(&call->form), outputs = call->form.outputs;
  const float *y_gradient = aligned(device, call->y_gradient, count);
  ac_reduce_call sum = {.reduction = AC_SUM,
                        .dtype = AC_FLOAT32,
                        .outer = 1,
                        .length = count / outputs,
                        .inner = outputs,
                        .factor = 1,
                        .in = y_gradient,
                        .out = call->bias_gradient};
  return y_gradient && (!call->x_gradient || by_x(device, call, y_gradient)) &&
         (!call->weight_gradient || by_weight(device, call, y_gradient)) &&
         (!call->bias_gradient || ac_cuda_reduce(device, &sum));
}
