// The chain of pointwise layers. cuBLAS does each layer's products, and one kernel each way does all the rest.
#include "core/backend/cuda/formulas.cuh"

constexpr int64_t FORWARD_DEPTH = 4, BACKWARD_DEPTH = 16;

// What one column of one group is changed by.
struct column_terms {
  float bias, gate, scale, shift;
};

struct layer_operands {
  const float *x, *bias, *addend, *gate, *scale, *shift;
  int64_t activation;
};

AC_DEVICE column_terms terms_of(const layer_operands &o, const tiling &tiles, const tile_part &part) {
  if (part.column >= tiles.inner) return {};
  int64_t in_group = part.outer * tiles.inner + part.column;
  return {.bias = o.bias ? o.bias[part.column] : 0,
          .gate = o.gate ? o.gate[part.column] : 0,
          .scale = o.scale ? 1 + o.scale[in_group] : 1,
          .shift = o.shift ? o.shift[in_group] : 0};
}

AC_DEVICE float before_scale(const layer_operands &o, const column_terms &terms, const float *product, int64_t at) {
  return product[at] + terms.bias + (o.addend ? o.addend[at] : 0) + (o.gate ? terms.gate * o.x[at] : 0);
}

// `result` may be `product`.
AC_GLOBAL finish_layer(tiling tiles, layer_operands o, const float *product, float *result) {
  tile_part part = part_of(tiles);
  column_terms terms = terms_of(o, tiles, part);
  // All the loads come first, so that they are in flight together.
  float v[FORWARD_DEPTH] = {};
  int64_t first = (part.outer * tiles.length + part.first) * tiles.inner + part.column, step = part.step * tiles.inner;
  for (int i = 0; i < FORWARD_DEPTH; i++)
    if (part.first + i * part.step < part.end) v[i] = before_scale(o, terms, product, first + i * step);
  for (int i = 0; i < FORWARD_DEPTH; i++)
    if (part.first + i * part.step < part.end)
      result[first + i * step] = activate((ac_formula)o.activation, AC_VALUE, v[i] * terms.scale + terms.shift);
}

struct layer_gradients {
  const float *of_result;
  float *of_product, *of_x; // the first may be `of_result`; either may be NULL
  int64_t adds_to_x;
  double *sums[4]; // for the bias, gate, scale and shift: [groups, pieces, outputs], or NULL
};

// `product` is NULL if the layer is linear.
AC_GLOBAL unfinish_layer(tiling tiles, layer_operands o, const float *product, layer_gradients g) {
  tile_part part = part_of(tiles);
  column_terms terms = terms_of(o, tiles, part);
  float sums[4] = {};
  for (int64_t row = part.first; row < part.end; row += part.step) {
    int64_t at = (part.outer * tiles.length + row) * tiles.inner + part.column;
    float v = product ? before_scale(o, terms, product, at) : 0;
    float by_shift = g.of_result[at] * activate((ac_formula)o.activation, AC_BY_A, v * terms.scale + terms.shift);
    float by_v = by_shift * terms.scale;
    sums[0] += by_v;
    sums[1] += o.gate ? by_v * o.x[at] : 0;
    sums[2] += by_shift * v;
    sums[3] += by_shift;
    if (g.of_x) g.of_x[at] = (g.adds_to_x ? g.of_x[at] : 0) + by_v * terms.gate;
    if (g.of_product) g.of_product[at] = by_v;
  }
  for (int i = 0; i < 4; i++) {
    if (!g.sums[i]) continue;
    double total = fold_columns(sums[i], (int)tiles.width);
    if (part.result >= 0) g.sums[i][part.result] = total;
  }
}

static layer_operands operands_of(const ac_dense_call *call, const ac_dense_layer &layer) {
  const float *const *o = layer.operands;
  return {.x = call->x,
          .bias = o[AC_DENSE_BIAS],
          .addend = o[AC_DENSE_ADDEND],
          .gate = o[AC_DENSE_GATE],
          .scale = o[AC_DENSE_SCALE],
          .shift = o[AC_DENSE_SHIFT],
          .activation = layer.activation};
}

static bool is_linear(const ac_dense_layer &layer) { return !layer.activation && !layer.operands[AC_DENSE_SCALE]; }

static bool multiply(ac_device *device, int64_t m, int64_t n, int64_t k, ac_matrices a, ac_matrices b, float *out,
                     bool adds = false) {
  ac_cuda_product_call call = {
      .product = {.dtype = AC_FLOAT32, .batch = 1, .m = m, .n = n, .k = k, .a = a, .b = b, .out = out},
      .out_batch = m * n,
      .out_row = n,
      .adds = adds};
  return ac_cuda_product(device, &call);
}

// With no `result`, only the product is made.
static bool run_layer(ac_device *device, const ac_dense_call *call, const ac_dense_layer &layer, const float *in,
                      float *product, float *result) {
  if (!product ||
      !multiply(device, call->groups * call->rows, layer.outputs, layer.inputs, {in, 0, layer.inputs, 1},
                {.data = layer.operands[AC_DENSE_WEIGHT], .batch = 0, .row = 1, .column = layer.inputs}, product))
    return false;
  layer_operands o = operands_of(call, layer);
  if (!result || (result == product && is_linear(layer) && !o.bias && !o.addend && !o.gate)) return true;
  tiling tiles = tiles_of(call->groups, call->rows, layer.outputs, FORWARD_DEPTH);
  return launch(device, finish_layer, tiles.blocks(), tiles, o, product, result);
}

static float *activations(ac_device *device, const ac_dense_call *call, int64_t width) {
  return workspace<float>(device, call->groups * call->rows * width);
}

// The transform between the spectra of the first addend and a whole field.
static bool transform_addend(ac_device *device, const ac_dense_call *call, const float *in, float *out,
                             bool to_points) {
  int64_t lines = call->groups * call->rows / call->synthesis.points;
  ac_dft_call dft = {.dtype = call->dtype,
                     .form = call->synthesis,
                     .lines = lines,
                     .inner = call->layers->outputs,
                     .in = in,
                     .out = out,
                     .to_points = to_points};
  return in && out && ac_cuda_dft(device, &dft);
}

// Makes `plain` the same call with that field as its addend.
static bool synthesise(ac_device *device, const ac_dense_call *call, ac_dense_call *plain) {
  float *field = activations(device, call, call->layers->outputs);
  *plain = *call;
  plain->synthesis = {};
  plain->layers->operands[AC_DENSE_ADDEND] = field;
  return transform_addend(device, call, call->layers->operands[AC_DENSE_ADDEND], field, true);
}

bool ac_cuda_dense_forward(ac_device *device, const ac_dense_call *call) {
  ac_dense_call plain;
  if (call->synthesis.matrix) return synthesise(device, call, &plain) && ac_cuda_dense_forward(device, &plain);
  const float *in = call->x;
  for (int s = 0; s < call->layer_count; s++) {
    float *out = s == call->layer_count - 1 ? call->y : activations(device, call, call->layers[s].outputs);
    if (!run_layer(device, call, call->layers[s], in, out, out)) return false;
    in = out;
  }
  return true;
}

// Takes the gradient of a layer's result back to that of its product, which it returns, and writes those of the
// operands between them. `product` is overwritten.
static const float *back_to_product(ac_device *device, const ac_dense_call *call, const ac_dense_layer &layer,
                                    float *product, const float *of_result, bool *x_is_written) {
  static const ac_dense_operand summed[] = {AC_DENSE_BIAS, AC_DENSE_GATE, AC_DENSE_SCALE, AC_DENSE_SHIFT};
  tiling tiles = tiles_of(call->groups, call->rows, layer.outputs, BACKWARD_DEPTH);
  layer_operands o = operands_of(call, layer);
  if (is_linear(layer)) product = nullptr;
  float *of_addend = layer.gradients[AC_DENSE_ADDEND];
  layer_gradients g = {.of_result = of_result,
                       .of_product = of_addend ? of_addend : product,
                       .of_x = o.gate ? call->x_gradient : nullptr,
                       .adds_to_x = *x_is_written,
                       .sums = {}};
  bool needed = g.of_product || g.of_x;
  for (int i = 0; i < 4; i++) {
    if (!layer.gradients[summed[i]]) continue;
    if (!(g.sums[i] = workspace<double>(device, call->groups * tiles.pieces * layer.outputs))) return nullptr;
    needed = true;
  }
  if (needed && !launch(device, unfinish_layer, tiles.blocks(), tiles, o, product, g)) return nullptr;
  *x_is_written = *x_is_written || g.of_x;
  for (int i = 0; i < 4; i++) {
    int64_t outer = summed[i] >= AC_DENSE_SCALE ? call->groups : 1;
    if (g.sums[i] && !ac_cuda_sum(device, g.sums[i], outer, call->groups / outer * tiles.pieces, layer.outputs,
                                  layer.gradients[summed[i]], AC_FLOAT32))
      return nullptr;
  }
  return g.of_product ? g.of_product : of_result;
}

static bool backward_with_synthesis(ac_device *device, const ac_dense_call *call) {
  ac_dense_call plain;
  if (!synthesise(device, call, &plain)) return false;
  float *of_spectra = call->layers->gradients[AC_DENSE_ADDEND];
  if (!of_spectra) return ac_cuda_dense_backward(device, &plain);
  float *of_field = plain.layers->gradients[AC_DENSE_ADDEND] = activations(device, call, call->layers->outputs);
  return of_field && ac_cuda_dense_backward(device, &plain) &&
         transform_addend(device, call, of_field, of_spectra, false);
}

bool ac_cuda_dense_backward(ac_device *device, const ac_dense_call *call) {
  if (call->synthesis.matrix) return backward_with_synthesis(device, call);
  int last = call->layer_count - 1;
  float *products[AC_DENSE_LAYERS] = {}, *results[AC_DENSE_LAYERS] = {};
  for (int s = 0; s <= last; s++) {
    const ac_dense_layer &layer = call->layers[s];
    if (s == last && is_linear(layer)) break;
    if (s < last && !(results[s] = activations(device, call, layer.outputs))) return false;
    products[s] = is_linear(layer) ? results[s] : activations(device, call, layer.outputs);
    if (!run_layer(device, call, layer, s ? results[s - 1] : call->x, products[s], results[s])) return false;
  }
  int64_t rows = call->groups * call->rows;
  const float *gradient = call->y_gradient;
  bool x_is_written = false;
  for (int s = last; s >= 0; s--) {
    const ac_dense_layer &layer = call->layers[s];
    if (!(gradient = back_to_product(device, call, layer, products[s], gradient, &x_is_written))) return false;
    float *of_weight = layer.gradients[AC_DENSE_WEIGHT];
    if (of_weight &&
        !multiply(device, layer.outputs, layer.inputs, rows,
                  {.data = gradient, .batch = 0, .row = 1, .column = layer.outputs},
                  {.data = s ? results[s - 1] : call->x, .batch = 0, .row = layer.inputs, .column = 1}, of_weight))
      return false;
    // A layer's input has now served, and makes room for its gradient.
    float *of_input = s ? results[s - 1] : call->x_gradient;
    if (of_input && !multiply(device, rows, layer.inputs, layer.outputs,
                              {.data = gradient, .batch = 0, .row = layer.outputs, .column = 1},
                              {.data = layer.operands[AC_DENSE_WEIGHT], .batch = 0, .row = layer.inputs, .column = 1},
                              of_input, s == 0 && x_is_written))
      return false;
    gradient = of_input;
  }
  return true;
}
