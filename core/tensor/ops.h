// Differentiable ops. Each passes NULL on, and may return its argument when there is nothing to do.
// Axes and positions count from 0; a negative axis counts from the end.
#ifndef AC_TENSOR_OPS_H
#define AC_TENSOR_OPS_H

#include "core/tensor/tape.h"

// Views (view.c). `ac_reshape` copies only where the strides allow no view; one size may be -1.
bool ac_axis_resolve(const ac_tensor *x, int *axis);
ac_tensor *ac_reshape(ac_tensor *x, ac_shape shape);
// Reshapes axes `first` up to `end` into `middle`; with first == end, that inserts axes of size 1.
ac_tensor *ac_reshape_axes(ac_tensor *x, int first, int end, ac_shape middle);
ac_tensor *ac_permute(ac_tensor *x, const int *order); // axis i of the result is axis order[i]
ac_tensor *ac_move_axis(ac_tensor *x, int from, int to);
ac_tensor *ac_slice(ac_tensor *x, int axis, int64_t first, int64_t count);
ac_tensor *ac_select(ac_tensor *x, int axis, int64_t index); // drops the axis
ac_tensor *ac_broadcast_to(ac_tensor *x, ac_shape shape);

// Copies (copy.c).
ac_tensor *ac_clone(ac_tensor *x);
ac_tensor *ac_contiguous(ac_tensor *x);
ac_tensor *ac_cast(ac_tensor *x, ac_dtype dtype);
ac_tensor *ac_to(ac_tensor *x, ac_device *device);
ac_tensor *ac_concat(ac_tensor *const *parts, int count, int axis);
ac_tensor *ac_stack(ac_tensor *const *parts, int count, int axis);
// Repeats each item along `axis`: 1, 2 becomes 1, 1, 2, 2.
ac_tensor *ac_repeat_interleave(ac_tensor *x, int axis, int64_t times);
#define AC_TENSORS(...) (ac_tensor *[]){__VA_ARGS__}, AC_COUNT(((ac_tensor *[]){__VA_ARGS__}))

// An einops pattern such as "b t h w c -> b h w (c t)", with "..." and "1" (rearrange.c). `sizes` is NULL or a table
// of the sizes that splitting an axis cannot work out. The last `untouched` axes lie outside the pattern.
ac_tensor *ac_rearrange(ac_tensor *x, const char *pattern, const ac_value *sizes, int untouched);

// The formulas of core/backend/formulas.h, with NumPy's broadcasting (pointwise.c). `b` is NULL for one argument.
// Integers are computed in double: exactly up to 2^53, and saturating at the limits of their type.
ac_tensor *ac_pointwise(ac_formula formula, ac_tensor *a, ac_tensor *b);
ac_tensor *ac_pointwise_number(ac_formula formula, ac_tensor *a, double b);
ac_tensor *ac_number_pointwise(ac_formula formula, double a, ac_tensor *b);
// In place, unseen by the tape.
bool ac_add_into(ac_tensor *to, ac_tensor *addend);

#define AC_DEFINE_POINTWISE_1(name)                                                                                    \
  static inline ac_tensor *ac_##name(ac_tensor *a) { return ac_pointwise(AC_FORMULA_##name, a, NULL); }
#define AC_DEFINE_POINTWISE_2(name)                                                                                    \
  static inline ac_tensor *ac_##name(ac_tensor *a, ac_tensor *b) { return ac_pointwise(AC_FORMULA_##name, a, b); }     \
  static inline ac_tensor *ac_##name##_number(ac_tensor *a, double b) {                                                \
    return ac_pointwise_number(AC_FORMULA_##name, a, b);                                                               \
  }
#define AC_DEFINE_POINTWISE(name, arguments, ...) AC_DEFINE_POINTWISE_##arguments(name)
// Each formula is `ac_NAME`, except `ac_logarithm`: `ac_log` writes a line to the log.
#define ac_log ac_logarithm
AC_FORMULAS(AC_DEFINE_POINTWISE)
#undef ac_log

// Complex numbers (complex.c). `ac_as_real` is a view with a last axis of real and imaginary parts.
ac_tensor *ac_as_real(ac_tensor *z);
ac_tensor *ac_as_complex(ac_tensor *parts);
ac_tensor *ac_complex(ac_tensor *real, ac_tensor *imaginary);
ac_tensor *ac_real(ac_tensor *z);
ac_tensor *ac_imag(ac_tensor *z);
ac_tensor *ac_conj(ac_tensor *z);
// What `ac_pointwise` does when an argument is complex: arithmetic and abs.
ac_tensor *ac_complex_pointwise(ac_formula formula, ac_tensor *a, ac_tensor *b);

// Reductions over the axes whose bits are set (reduce.c). `keep` leaves them there with size 1.
typedef unsigned ac_axes;
#define AC_ALL_AXES (~0u)
static inline ac_axes ac_axes_between(int first, int end) { return (1u << end) - (1u << first); }
ac_tensor *ac_sum(ac_tensor *x, ac_axes axes, bool keep);
ac_tensor *ac_mean(ac_tensor *x, ac_axes axes, bool keep);
ac_tensor *ac_max(ac_tensor *x, ac_axes axes, bool keep);
ac_tensor *ac_min(ac_tensor *x, ac_axes axes, bool keep);
// The divisor is the count less `correction`.
ac_tensor *ac_std(ac_tensor *x, ac_axes axes, bool keep, int64_t correction);
// ac_sqrt for a sum of squares: its slope at 0 is finite, so that what was squared gets a gradient of 0 and not NaN.
ac_tensor *ac_root_of_squares(ac_tensor *squares);
// Undoes a broadcast from `shape`.
ac_tensor *ac_sum_to(ac_tensor *x, ac_shape shape);
// Whether shapes, types and all elements agree; NaN equals NaN. Waits for the device.
bool ac_tensors_equal(ac_tensor *a, ac_tensor *b, bool *equal);

// NumPy's matmul, for real tensors (matmul.c).
ac_tensor *ac_matmul(ac_tensor *a, ac_tensor *b);

// Fourier transforms (fft.c). `ac_fft_axis` is unscaled, and takes `length` only for AC_FFT_TO_REAL. The others are
// NumPy's rfftn and irfftn: the last listed axis is the halved one, and the inverse divides by the size.
ac_tensor *ac_fft_axis(ac_tensor *x, int axis, ac_fft_kind kind, int64_t length);
ac_tensor *ac_rfft(ac_tensor *x, const int *axes, int count);
ac_tensor *ac_irfft(ac_tensor *z, const int *axes, const int64_t *sizes, int count);

// A truncated transform (dft.c), as an object; ac_dft_form describes it. Going to the modes divides by the points, and
// going back to a real line counts the frequencies that it leaves out as conjugates. `ac_dft_apply` reads x, of any
// shape, as [lines, rows, inner], and gives [lines, other rows, inner].
typedef struct {
  ac_dft_form form; // its matrix is NULL unless the precision is float32
  bool to_points;
  ac_tensor *matrix;
} ac_dft;
ac_dft *ac_dft_new(ac_dft_form form, bool to_points, ac_dtype dtype, ac_device *device);
ac_tensor *ac_dft_apply(const ac_dft *dft, ac_tensor *x, int64_t lines);

// A fused chain of pointwise layers over x [groups, ..., inputs] (dense.c); ac_dense_call gives the formula.
// Weights are [outputs, inputs]; a bias or gate may have any shape with `outputs` elements.
typedef struct {
  ac_tensor *weight, *bias, *addend, *gate, *scale, *shift; // all but the weight may be NULL
  ac_formula activation;
  const ac_dft *synthesis; // optional: the addend is the spectra of the lines along x's last axis but one
} ac_layer;
ac_tensor *ac_dense(ac_tensor *x, const ac_layer *layers, int count);

// (1 + scale) * (x - mean) / sqrt(variance + 1e-5) + shift, for x [batch, ..., channels] (normalize.c). The scale and
// shift are both NULL, or both [batch, channels], or both [channels] or [1, channels] for all samples alike.
typedef struct {
  int64_t groups;  // 0: over the channels of each point. Otherwise over all points and each of so many runs of channels
  int correction;  // the variance's divisor is the count less this
  bool uncentered; // the mean is taken as 0
} ac_norm;
#define AC_LAYER_NORM(correction) ((ac_norm){0, (correction), false})
#define AC_GROUP_NORM(groups) ((ac_norm){(groups), 0, false})
#define AC_RMS_NORM ((ac_norm){0, 0, true})
ac_tensor *ac_norm_apply(ac_tensor *x, ac_norm norm, ac_tensor *scale, ac_tensor *shift);
// (x + gate * branch) / sqrt(1 + gate^2), with a gate that is shaped like such a scale.
ac_tensor *ac_gated_residual(ac_tensor *x, ac_tensor *branch, ac_tensor *gate);

// Attention among the tokens of each sample, from qkv [batch, tokens, 3, heads, width] to [batch, tokens, heads, width]
// (attention.c). The score of query i and key j is q_i . k_j / sqrt(width) - |query_places_i - key_places_j|^2.
typedef struct {
  bool normalize;    // q and k first get the RMS norm
  ac_tensor *angles; // NULL, or [tokens, heads, width / 2], which then turn each pair of their elements
  ac_tensor *query_places, *key_places; // both NULL, or [heads, tokens, 1 to 3]
} ac_attention_terms;
ac_tensor *ac_attention(ac_tensor *qkv, ac_attention_terms terms);

// Multiplies each mode of a planar spectrum [batch, 2, modes, inputs] by its own complex matrix, from `weight`
// [modes, inputs, outputs] (mix.c).
ac_tensor *ac_mix_modes(ac_tensor *spectrum, ac_tensor *weight);

// Convolves x [batch, *grid, inputs], on 1 to 3 space axes, to [batch, *ceil(grid / stride), outputs] (convolve.c).
typedef struct {
  ac_tensor *weight, *bias; // [outputs, inputs, 3 along each axis]; [outputs], or NULL
  int stride;               // 1 or 2
  unsigned periodic; // a bit for each axis, the first lowest, beyond whose ends x wraps round instead of being zero
  bool silu;         // x goes through SiLU first, whose result then need not be stored
} ac_convolution;
ac_tensor *ac_convolve(ac_tensor *x, const ac_convolution *layer);

// function(context, x), whose activations are not kept, but made again during the backward pass (recompute.c). It must
// give the same again then. `context` is an object, or NULL; it may hold parameters, but no other tensor on the tape. A
// tape's watcher does not hear of those parameters.
typedef ac_tensor *ac_recomputable(const void *context, ac_tensor *x);
ac_tensor *ac_recompute(ac_recomputable *function, const void *context, ac_tensor *x);

// The weighted mean loss of forecast [batch, members, ...] against truth [batch, ...] (ensemble_loss.c). `weights` has
// truth's shape, or is NULL. Only the forecast gets a gradient.
ac_tensor *ac_ensemble_loss(ac_loss_kind kind, double pair_weight, ac_tensor *forecast, ac_tensor *truth,
                            ac_tensor *weights);

#endif
