// Reductions, in double and in a fixed order. A long axis is reduced in pieces, and then the pieces are.
#include "core/backend/cuda/launch.cuh"

constexpr int64_t SHORT = 32, DEPTH = 32;

struct result_array {
  void *data;
  int64_t single;
  double factor;
};

AC_DEVICE void write(const result_array &out, int64_t at, double total) {
  if (out.single)
    static_cast<float *>(out.data)[at] = (float)(total * out.factor);
  else
    static_cast<double *>(out.data)[at] = total * out.factor;
}

AC_DEVICE double neutral(ac_reduction reduction) {
  return reduction == AC_SUM ? 0 : reduction == AC_MAXIMUM ? -INFINITY : INFINITY;
}

template <class Real> AC_GLOBAL reduce_short(tiling tiles, ac_reduction reduction, const void *in, result_array out) {
  AC_EACH(i, tiles.outer * tiles.inner) {
    int64_t outer = i, column = peel(&outer, tiles.inner);
    const Real *first = static_cast<const Real *>(in) + outer * tiles.length * tiles.inner + column;
    double total = neutral(reduction);
    for (int64_t row = 0; row < tiles.length; row++) total = combine(reduction, total, first[row * tiles.inner]);
    write(out, i, total);
  }
}

template <class Real> AC_GLOBAL reduce_tiles(tiling tiles, ac_reduction reduction, const void *in, result_array out) {
  tile_part part = part_of(tiles);
  double total = neutral(reduction);
  for (int64_t row = part.first; row < part.end; row += part.step)
    total = combine(reduction, total,
                    static_cast<const Real *>(in)[(part.outer * tiles.length + row) * tiles.inner + part.column]);
  total = fold_columns(total, (int)tiles.width, reduction);
  if (part.result >= 0) write(out, part.result, total);
}

bool ac_cuda_reduce_as(ac_device *device, const ac_reduce_call *call, ac_dtype out_type) {
  bool single = call->dtype == AC_FLOAT32;
  tiling tiles = tiles_of(call->outer, call->length, call->inner, DEPTH);
  result_array out = {call->out, out_type == AC_FLOAT32, call->factor};
  if (call->length <= SHORT)
    return launch(device, single ? reduce_short<float> : reduce_short<double>, blocks_for(call->outer * call->inner),
                  tiles, call->reduction, call->in, out);
  ac_reduce_call rest = *call;
  rest.dtype = AC_FLOAT64;
  rest.length = tiles.pieces;
  if (tiles.pieces > 1) out = {workspace<double>(device, call->outer * tiles.pieces * call->inner), false, 1};
  rest.in = out.data;
  return out.data &&
         launch(device, single ? reduce_tiles<float> : reduce_tiles<double>, tiles.blocks(), tiles, call->reduction,
                call->in, out) &&
         (tiles.pieces == 1 || ac_cuda_reduce_as(device, &rest, out_type));
}

bool ac_cuda_reduce(ac_device *device, const ac_reduce_call *call) {
  return ac_cuda_reduce_as(device, call, call->dtype);
}

bool ac_cuda_sum(ac_device *device, const double *in, int64_t outer, int64_t length, int64_t inner, void *out,
                 ac_dtype out_type) {
  ac_reduce_call call = {.reduction = AC_SUM,
                         .dtype = AC_FLOAT64,
                         .outer = outer,
                         .length = length,
                         .inner = inner,
                         .factor = 1,
                         .in = in,
                         .out = out};
  return ac_cuda_reduce_as(device, &call, out_type);
}
