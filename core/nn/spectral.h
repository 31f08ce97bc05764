// Spectral convolution: keep a field's lowest Fourier modes, mix the channels of each, and transform back.
#ifndef AC_NN_SPECTRAL_H
#define AC_NN_SPECTRAL_H

#include "core/nn/parameters.h"

typedef enum {
  AC_TRANSFORM_AUTO,
  AC_TRANSFORM_MATRIX, // only the kept modes, as products with small DFT matrices
  AC_TRANSFORM_FFT,    // whole lines by FFT, cut down after each axis
} ac_transform;

// An object with what is worked out once for a grid.
typedef struct {
  ac_shape grid;
  ac_shape kept; // along the last axis 0 up to kept - 1; along the others, from -(kept / 2) upwards
  ac_dtype dtype;
  ac_transform transform; // never AUTO
  bool shifted;
  const ac_dft *analysis[3], *synthesis[3]; // NULL for the FFT
} ac_spectral_plan;

// `modes` counts both signs together along every axis, as neuraloperator does. Modes beyond the grid's are dropped.
// `shifted` repeats a slip of neuraloperator 2.0: along an odd axis other than the last, every frequency comes back one
// too low.
ac_spectral_plan *ac_spectral_plan_new(ac_shape grid, ac_shape modes, ac_transform transform, bool shifted,
                                       ac_dtype dtype, ac_device *device);

// A complex weight [width, width, *modes] with the last axis halved, as PyTorch has it. In memory the modes come first,
// so that each one's matrix is dense.
ac_tensor *ac_spectral_weight(ac_builder *builder, const char *name, int64_t width, ac_shape modes);

// Makes the convolution of x [batch, *grid, channels] the addend of a layer over x. The last axis's transform is left
// to that layer where it can be, so that the field is never stored.
bool ac_spectral_convolve(const ac_spectral_plan *plan, ac_tensor *x, ac_tensor *weight, ac_layer *layer);

// Its parts. A spectrum is [batch, 2, kept modes, channels], real parts first, and divided by the grid's points. The
// matrices are [kept modes, inputs, outputs]: a view of `weight`, unless the grid is too small for some modes.
ac_tensor *ac_spectral_analyse(const ac_spectral_plan *plan, ac_tensor *x);
ac_tensor *ac_spectral_matrices(const ac_spectral_plan *plan, ac_tensor *weight);
ac_tensor *ac_spectral_synthesise(const ac_spectral_plan *plan, ac_tensor *spectrum);

// Refuses a list of modes that has not one for each axis of the grid. `path` names the option.
bool ac_modes_check(const ac_value *modes, ac_shape grid, const char *path);

#endif
