// The arguments of the back end's kernels. Shapes and types are checked before a call is made. Pointers are device
// addresses of dense row-major arrays, unless strides are given; strides count elements. No array is empty.
// A call's `dtype` is the type of its operands, and lists those that every back end has kernels for.
#ifndef AC_BACKEND_CALLS_H
#define AC_BACKEND_CALLS_H

#include "core/backend/dtype.h"
#include "core/backend/formulas.h"

enum { AC_MAX_AXES = 8 };

typedef struct {
  void *data; // NULL: every element is `constant`
  double constant;
  ac_dtype dtype;
  int64_t strides[AC_MAX_AXES];
} ac_operand;

// A walk over arrays of one shape. Operand 0 is written; it may be exactly another one, but not overlap it otherwise.
// Axes are ordered by the output's strides, and merged where that is possible. There is at least one.
typedef struct {
  int ndim, count;
  int64_t shape[AC_MAX_AXES];
  ac_operand operands[4];
} ac_loop;

typedef enum { AC_VALUE, AC_BY_A, AC_BY_B } ac_formula_part;

// Operands: out, a, b; and for a derivative also the gradient that multiplies it. They may be of any real type.
typedef struct {
  ac_formula formula;
  ac_formula_part part;
  ac_dtype precision; // float32 or float64
  ac_loop loop;
} ac_pointwise_call;

typedef enum { AC_SUM, AC_MAXIMUM, AC_MINIMUM } ac_reduction;

// [outer, length, inner] to [outer, inner], times `factor`. Sums are kept in double, and NaN spreads.
typedef struct {
  ac_reduction reduction;
  ac_dtype dtype; // float32 or float64
  int64_t outer, length, inner;
  double factor;
  const void *in;
  void *out;
} ac_reduce_call;

// One of `row` and `column` is 1, and the other spans at least a whole line, as BLAS needs. `batch` may be 0.
typedef struct {
  const void *data;
  int64_t batch, row, column;
} ac_matrices;

// out [batch, m, n] = a [batch, m, k] times b [batch, k, n]
typedef struct {
  ac_dtype dtype; // float32 or float64
  int64_t batch, m, n, k;
  ac_matrices a, b;
  void *out;
} ac_matmul_call;

typedef enum { AC_FFT_FORWARD, AC_FFT_INVERSE, AC_FFT_FROM_REAL, AC_FFT_TO_REAL } ac_fft_kind;

// An unscaled transform along the middle axis of [outer, length, inner]. The complex side of a real transform has
// length / 2 + 1 entries. TO_REAL ignores the imaginary parts of the zero and Nyquist entries. The input is kept.
typedef struct {
  ac_fft_kind kind;
  ac_dtype precision; // float32 or float64
  int64_t outer, length, inner;
  const void *in;
  void *out;
} ac_fft_call;

// Some frequencies of a line's Fourier transform, `kept` of them from `lowest` up. The line has one part if it is real,
// and then starts at 0; a complex one has two, and reaches at least as far below 0 as above. The matrix is the real
// form of exp(-2 pi i k n / points), [(part, k), (n, part of the line)], times a factor that depends on |k| alone.
typedef struct {
  int64_t points, kept, lowest, parts;
  const float *matrix;
  int64_t pitch; // from one of its rows to the next
} ac_dft_form;

// Multiplies each of `lines` matrices [rows, inner] by that matrix, or by its transpose if it goes `to_points`.
typedef struct {
  ac_dtype dtype; // float32
  ac_dft_form form;
  int64_t lines, inner;
  const float *in;
  float *out;
  int to_points, adds; // the latter adds to what `out` holds
} ac_dft_call;

AC_SCALAR int64_t ac_dft_rows(const ac_dft_call *call, bool of_out) {
  return of_out == (call->to_points != 0) ? call->form.points * call->form.parts : 2 * call->form.kept;
}

// Row r of out [rows, length] gets the first standard normal draws of streams[r].
typedef struct {
  int64_t rows, length;
  const uint64_t *streams;
  float *out;
} ac_normal_call;

// A chain of pointwise layers over x [groups, rows, inputs]. With p the previous layer's result, or x for the first:
//   v = WEIGHT p + BIAS + ADDEND + GATE * x,   result = activation(v * (1 + SCALE) + SHIFT)
typedef enum {
  AC_DENSE_WEIGHT, // [outputs, inputs]; the others are optional
  AC_DENSE_BIAS,   // [outputs]
  AC_DENSE_ADDEND, // [groups, rows, outputs]
  AC_DENSE_GATE,   // [outputs], which is then also x's width
  AC_DENSE_SCALE,  // [groups, outputs]; given together with SHIFT
  AC_DENSE_SHIFT,  // [groups, outputs]
  AC_DENSE_OPERANDS,
} ac_dense_operand;

enum { AC_DENSE_LAYERS = 4 };

typedef struct {
  int64_t inputs, outputs;
  ac_formula activation; // none, gelu or silu
  const float *operands[AC_DENSE_OPERANDS];
  float *gradients[AC_DENSE_OPERANDS]; // written by the backward pass; NULL where not wanted
  float *kept;                         // NULL, or room for v, [groups, rows, outputs], from one pass to the other
} ac_dense_layer;

// The backward pass works the layers out again from x, except for those that are kept.
typedef struct {
  ac_dtype dtype; // float32
  int64_t groups, rows;
  int layer_count;
  ac_dense_layer layers[AC_DENSE_LAYERS];
  const float *x, *y_gradient;
  float *y, *x_gradient; // the latter may be NULL
  // If this has a matrix, the rows are real lines, and the first layer's ADDEND is their spectra, which it takes to
  // the points: [lines, 2 kept, outputs]. So is its gradient.
  ac_dft_form synthesis;
} ac_dense_call;

// A complex matrix product per Fourier mode. Spectra are planar, [batch, 2, modes, channels], real parts first.
// The weight is [modes, inputs, outputs], interleaved. Either gradient may be NULL.
typedef struct {
  ac_dtype dtype; // float32
  int64_t batch, modes, inputs, outputs;
  const float *x, *weight, *y_gradient;
  float *y, *x_gradient, *weight_gradient;
} ac_mix_call;

// y = weight * f(x) + bias, channels last, with three taps along each space axis; f is SiLU if `silu` is set. x is
// [batch, *size, inputs], and y is [batch, *ceil(size / stride), outputs]. Beyond its edges f(x) is zero, or wraps.
typedef struct {
  int64_t batch, inputs, outputs;
  int64_t size[3];  // the last `axes` are the grid's, and the others are 1
  int axes, stride; // 1 to 3; 1 or 2
  int periodic;     // bit i: the axis of size[i] wraps
  int silu;
} ac_convolution_form;

// The weight is [outputs, inputs, 3 (axes times)]. The bias and each gradient that is written may be NULL.
typedef struct {
  ac_dtype dtype; // float32
  ac_convolution_form form;
  const float *x, *weight, *bias, *y_gradient;
  float *y, *x_gradient, *weight_gradient, *bias_gradient;
} ac_convolve_call;

#define AC_NORM_EPSILON 1e-5

// y = (1 + scale) * (x - mean) / sqrt(variance + AC_NORM_EPSILON) + shift, along each row of x [batch, rows, channels].
// The variance's divisor is channels - correction. Unless it `centers`, the mean is taken as 0.
typedef struct {
  ac_dtype dtype; // float32
  int64_t batch, rows, channels, correction, centers;
  const float *x, *scale, *shift, *y_gradient; // scale, shift and their gradients: [batch, channels], or all NULL
  float *y, *x_gradient, *scale_gradient, *shift_gradient;
} ac_normalize_call;

// y = (x + gate * branch) / sqrt(1 + gate^2), for [batch, rows, channels] and a gate [batch, channels].
typedef struct {
  ac_dtype dtype; // float32
  int64_t batch, rows, channels;
  const float *x, *branch, *gate, *y_gradient;
  float *y, *x_gradient, *branch_gradient, *gate_gradient;
} ac_residual_call;

enum { AC_ATTENTION_AXES = 3 };

// y_i = the sum over j of softmax_j(q_i . k_j / sqrt(width) - |query_places_i - key_places_j|^2) v_j, for each head.
// With `normalize`, q and k are first divided by the root of their mean square plus AC_NORM_EPSILON.
typedef struct {
  ac_dtype dtype; // float32
  int64_t batch, tokens, heads, width, axes, normalize;
  const float *qkv;                       // [batch, tokens, 3, heads, width]
  const float *query_places, *key_places; // [heads, tokens, axes]; NULL if there are no axes
  float *y, *log_sums; // [batch, tokens, heads, width] and [batch, heads, tokens]; the backward pass reads both
  const float *y_gradient;
  float *qkv_gradient, *query_places_gradient, *key_places_gradient; // the latter two have a leading batch axis
} ac_attention_call;

typedef enum { AC_LOSS_SQUARE, AC_LOSS_ABSOLUTE, AC_LOSS_CRPS } ac_loss_kind;

// The mean over [batch, points] of weights times the loss of forecast [batch, members, points], and its gradient.
// Points of weight 0 affect nothing, whatever they hold.
typedef struct {
  ac_loss_kind kind;
  ac_dtype dtype;     // float32 or float64
  double pair_weight; // of the CRPS's sum over pairs of members
  int64_t batch, members, points;
  const void *forecast, *truth;
  const void *weights;   // NULL: all 1
  void *loss, *gradient; // the latter may be NULL
} ac_loss_call;

// Weighted means over the valid points of a cell (one sample's one channel), from which pointwise scores follow.
typedef enum {
  AC_MOMENT_WEIGHT,         // the sum of the weights; 0 if no point is valid
  AC_MOMENT_ABSOLUTE,       // |ensemble mean - truth|
  AC_MOMENT_SQUARE,         // (ensemble mean - truth)^2
  AC_MOMENT_MEMBER_ERROR,   // the mean over members of |member - truth|
  AC_MOMENT_PAIR_DISTANCE,  // the sum over pairs of members of their distance
  AC_MOMENT_SCATTER,        // the sum over members of (member - ensemble mean)^2
  AC_MOMENT_TRUTH_VARIANCE, // unbiased; NaN with a single valid point
  AC_MOMENTS,
} ac_moment;

// forecast [batch, members, points, channels] against truth [batch, points, channels], worked out in double. A point is
// valid if its truth is not NaN and its weight is positive.
typedef struct {
  ac_dtype dtype; // of forecast and truth: float32 or float64
  int64_t batch, members, points, channels;
  const void *forecast, *truth;
  const double *weights;          // [points]; NULL: all 1
  double *moments;                // [batch, channels, AC_MOMENTS and what is wanted]: see moment_sums.h
  int64_t wants, level_count;     // flags of ac_moment_want; how many central intervals to take
  const double *climatology;      // [points, channels], or NULL
  const double *levels, *margins; // [level_count]; [level_count, channels], which widen the intervals, or NULL
  double *ends;                   // [2, level_count, batch, points, channels], or NULL. Written at valid points only
} ac_moments_call;

typedef enum { AC_UPDATE_SGD, AC_UPDATE_ADAM, AC_UPDATE_ADAMW } ac_update_rule;

// One optimizer step over flat slabs: the gradient's norm, clipping, decay, the update and the running average.
// If the norm is not finite, nothing else is written.
typedef struct {
  ac_update_rule rule;
  ac_dtype dtype;                                   // float32 or float64
  int64_t count, step;                              // steps taken before this one
  double rate, weight_decay, beta1, beta2, epsilon; // beta1 is SGD's momentum
  double clip, average_decay;                       // a clip of 0 is none
  const void *gradient;
  void *parameters, *first, *second, *average; // SGD has no `second`; `average` may be NULL
  double *norm;
} ac_update_call;

#endif
