// The complex product of each Fourier mode, as one batch of real products: the rows [2 batch, inputs] of real and
// imaginary parts times the interleaved weight [inputs, 2 outputs] give all four partial products.
#include "core/backend/cuda/launch.cuh"

// Where element i of a planar spectrum [batch, modes, outputs] has its parts, and its four partial products.
struct places {
  int64_t real, imaginary, of_real, of_imaginary;
};

AC_DEVICE places places_of(const ac_mix_call &call, int64_t i) {
  int64_t output = peel(&i, call.outputs), mode = peel(&i, call.modes), plane = call.modes * call.outputs;
  int64_t real = i * 2 * plane + mode * call.outputs + output;
  int64_t of_real = (mode * call.batch + i) * 4 * call.outputs + 2 * output;
  return {.real = real, .imaginary = real + plane, .of_real = of_real, .of_imaginary = of_real + 2 * call.outputs};
}

AC_GLOBAL gather(ac_mix_call call, const float *partial) {
  AC_EACH(i, call.batch * call.modes * call.outputs) {
    places at = places_of(call, i);
    call.y[at.real] = partial[at.of_real] - partial[at.of_imaginary + 1];
    call.y[at.imaginary] = partial[at.of_real + 1] + partial[at.of_imaginary];
  }
}

AC_GLOBAL scatter(ac_mix_call call, float *partial) {
  AC_EACH(i, call.batch * call.modes * call.outputs) {
    places at = places_of(call, i);
    float real = call.y_gradient[at.real], imaginary = call.y_gradient[at.imaginary];
    partial[at.of_real] = real, partial[at.of_real + 1] = imaginary;
    partial[at.of_imaginary] = imaginary, partial[at.of_imaginary + 1] = -real;
  }
}

bool ac_cuda_mix_forward(ac_device *device, const ac_mix_call *call) {
  int64_t rows = 2 * call->batch, inputs = call->inputs, columns = 2 * call->outputs;
  float *partial = workspace<float>(device, call->modes * rows * columns);
  ac_matrices x = {.data = call->x, .batch = inputs, .row = call->modes * inputs, .column = 1},
              weight = {.data = call->weight, .batch = inputs * columns, .row = columns, .column = 1};
  ac_matmul_call product = {.dtype = AC_FLOAT32,
                            .batch = call->modes,
                            .m = rows,
                            .n = columns,
                            .k = inputs,
                            .a = x,
                            .b = weight,
                            .out = partial};
  return partial && ac_cuda_matmul(device, &product) &&
         launch(device, gather, blocks_for(call->batch * call->modes * call->outputs), *call, partial);
}

bool ac_cuda_mix_backward(ac_device *device, const ac_mix_call *call) {
  int64_t rows = 2 * call->batch, inputs = call->inputs, columns = 2 * call->outputs, modes = call->modes;
  float *partial = workspace<float>(device, modes * rows * columns);
  if (!partial || !launch(device, scatter, blocks_for(call->batch * modes * call->outputs), *call, partial))
    return false;
  ac_matrices gradient = {.data = partial, .batch = rows * columns, .row = columns, .column = 1};
  ac_matrices x_turned = {.data = call->x, .batch = inputs, .row = 1, .column = modes * inputs},
              weight_turned = {.data = call->weight, .batch = inputs * columns, .row = 1, .column = columns};
  ac_matmul_call by_weight = {.dtype = AC_FLOAT32,
                              .batch = modes,
                              .m = inputs,
                              .n = columns,
                              .k = rows,
                              .a = x_turned,
                              .b = gradient,
                              .out = call->weight_gradient};
  ac_cuda_product_call by_x = {.product = {.dtype = AC_FLOAT32,
                                           .batch = modes,
                                           .m = rows,
                                           .n = inputs,
                                           .k = columns,
                                           .a = gradient,
                                           .b = weight_turned,
                                           .out = call->x_gradient},
                               .out_batch = inputs,
                               .out_row = modes * inputs,
                               .adds = false};
  return (!call->weight_gradient || ac_cuda_matmul(device, &by_weight)) &&
         (!call->x_gradient || ac_cuda_product(device, &by_x));
}
