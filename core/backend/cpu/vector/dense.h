// What the two passes of a chain of pointwise layers share. A tile of rows goes through every layer while it is in
// cache. A span is the tiles that one thread takes together: whole lines, if the first addend is given as their
// spectra.
#ifndef AC_BACKEND_CPU_VECTOR_DENSE_H
#define AC_BACKEND_CPU_VECTOR_DENSE_H

#include "core/backend/cpu/vector/dft.h"

enum { AC_DENSE_TILE = 66 };

typedef struct {
  const ac_dense_call *call;
  float *packed[AC_DENSE_LAYERS]; // the weights, as one [inputs, columns] after another
  int64_t widest;                 // of the outputs, in whole lines of the cache
  int64_t span_rows, spans_per_group, spans, tile_rows;
  int64_t field_floats, dft_floats; // scratch for a span's synthesised addend, and for making it
} ac_dense_plan;

typedef struct {
  int64_t group, first, rows; // `first` counts rows over all groups
  const float *addend;        // the first layer's, at row `first`
  float *addend_gradient;     // the same
  ac_ahead *ahead;
} ac_dense_rows;

// What the backward pass needs of one layer, each [AC_DENSE_TILE, outputs].
typedef struct {
  float *result, *slope, *unscaled;
} ac_layer_memory;

// Packs the weights into work space. They are [inputs, outputs] if `transposed`. Returns the multiplications in a
// forward pass, or 0 on failure.
#define ac_cpu_dense_plan AC_PER_ISA(dense_plan)
double ac_cpu_dense_plan(ac_device *device, const ac_dense_call *call, bool transposed, ac_dense_plan *plan);

#define ac_cpu_dense_forward_as AC_PER_ISA(dense_forward_as)
bool ac_cpu_dense_forward_as(ac_device *device, const ac_dense_call *call, bool transposed);

// For a call of one layer that has no activation, gate, scale or synthesis.
#define ac_cpu_dense_wide_backward AC_PER_ISA(dense_wide_backward)
bool ac_cpu_dense_wide_backward(ac_device *device, const ac_dense_call *call);

// Finds a span's rows and its first addend, which it may make in `scratch`. Notes in `ahead` what the next will touch.
#define ac_cpu_dense_span AC_PER_ISA(dense_span)
ac_dense_rows ac_cpu_dense_span(const ac_dense_plan *plan, int64_t index, float *scratch, ac_ahead *ahead);

// `memory.slope` may be NULL, and `memory.unscaled` may be `memory.result`.
#define ac_cpu_dense_layer AC_PER_ISA(dense_layer)
void ac_cpu_dense_layer(const ac_dense_plan *plan, int index, ac_dense_rows tile, const float *in,
                        ac_layer_memory memory);

// out = (offset + factors) * in + addend, with a factor per column. The addend is a tile, a row or absent.
#define ac_cpu_scale_columns AC_PER_ISA(scale_columns)
void ac_cpu_scale_columns(float *out, const float *in, const float *factors, float offset, const float *tile_addend,
                          const float *row_addend, int64_t rows, int64_t width);

// The tile that begins at a row of a span.
AC_INLINE ac_dense_rows ac_dense_tile(const ac_dense_plan *plan, ac_dense_rows span, int64_t row) {
  span.first += row;
  span.rows = AC_MIN(plan->tile_rows, span.rows - row);
  if (span.addend) span.addend += row * plan->call->layers->outputs;
  if (span.addend_gradient) span.addend_gradient += row * plan->call->layers->outputs;
  return span;
}

AC_INLINE const float *ac_dense_x(const ac_dense_plan *plan, ac_dense_rows tile) {
  return plan->call->x + tile.first * plan->call->layers->inputs;
}

// Where a layer's sum v lies.
AC_INLINE float *ac_dense_sum(const ac_dense_layer *layer, ac_dense_rows tile, ac_layer_memory memory) {
  if (layer->kept) return layer->kept + tile.first * layer->outputs;
  return layer->operands[AC_DENSE_SCALE] ? memory.unscaled : memory.result;
}

// Where the spectra of the lines from a row on begin.
AC_INLINE int64_t ac_dense_spectrum_at(const ac_dense_call *call, int64_t row) {
  return row / call->synthesis.points * 2 * call->synthesis.kept * call->layers->outputs;
}

#endif
