// An autoencoder that needs no training: it keeps a frame's lowest Fourier modes, as a real field on a grid of `modes`
// points. Expanding is trigonometric interpolation. Compressing undoes it exactly, so that the two together are an
// orthogonal projection.
#include "core/nn/encoder.h"
#include "core/nn/spectral.h"

static const ac_option options[] = {
    {.name = "modes",
     .type = AC_OPTION_INTEGER,
     .help = "Fourier modes kept along each space axis, both signs together: the latent grid",
     .list = true,
     .required = true,
     AC_RANGE(1, 65536)},
    AC_AUTOENCODER_OPTIONS,
    {0},
};

static bool build(ac_encoder *encoder, ac_builder *builder) {
  (void)builder;
  const ac_value *modes = ac_value_get(encoder->options, "modes");
  ac_frame_shapes shapes = encoder->shapes;
  if (!ac_modes_check(modes, shapes.grid, "encoder.modes")) return false;
  if (shapes.predicted != shapes.state)
    return ac_refuse("data.diagnostics: the encoder fourier can give back only the fields that it was given; list "
                     "these under data.fields, or choose another encoder");
  encoder->latent = shapes.state;
  return true;
}

static ac_shape latent_grid(const ac_encoder *encoder, ac_shape grid) {
  const ac_value *modes = ac_value_get(encoder->options, "modes");
  for (int axis = 0; axis < grid.ndim; axis++) grid.size[axis] = AC_MIN(grid.size[axis], modes->items[axis]->integer);
  return grid;
}

// On a coarse grid of even size, the highest frequency and its negative are one entry, which holds only their cosine.
// So that entry is their sum on the way down, and is shared between them on the way up.
static ac_tensor *resample_axis(ac_tensor *x, int axis, int64_t size) {
  if (!x || x->shape.size[axis] == size) return x;
  int64_t present = x->shape.size[axis], coarse = AC_MIN(present, size), kept = coarse / 2 + 1;
  ac_tensor *z = ac_slice(ac_fft_axis(x, axis, AC_FFT_FROM_REAL, 0), axis, 0, kept);
  if (!z) return NULL;
  ac_shape along = {z->shape.ndim - axis, {kept, 1, 1, 1}};
  ac_tensor *factors = ac_full(along, 1 / (double)present, ac_dtype_part(z->dtype), z->device);
  if (coarse % 2 == 0 && !ac_fill(ac_slice(factors, 0, kept - 1, 1), (size < present ? 2 : 0.5) / (double)present))
    return NULL;
  ac_shape gap = ac_shape_splice(z->shape, axis, axis + 1, AC_SHAPE(size / 2 + 1 - kept));
  z = ac_concat(AC_TENSORS(ac_multiply(z, factors), ac_zeros(gap, z->dtype, z->device)), axis);
  return ac_fft_axis(z, axis, AC_FFT_TO_REAL, size);
}

static ac_tensor *resample(ac_tensor *frames, ac_shape grid) {
  ac_scope scope = ac_scope_enter();
  for (int axis = 0; axis < grid.ndim; axis++) frames = resample_axis(frames, axis + 1, grid.size[axis]);
  return ac_scope_return(scope, frames);
}

static ac_tensor *coarsen(const ac_encoder *encoder, ac_tensor *fields) {
  return resample(fields, latent_grid(encoder, ac_shape_part(fields->shape, 1, fields->shape.ndim - 1)));
}

static ac_tensor *compress(const ac_encoder *encoder, ac_tensor *frames, ac_sampling *sampling) {
  (void)sampling;
  return coarsen(encoder, frames);
}

static ac_tensor *expand(const ac_encoder *encoder, ac_tensor *latents, ac_shape grid) {
  (void)encoder;
  return resample(latents, grid);
}

static const ac_encoder_type fourier = {
    .component = {.name = "fourier",
                  .kind = "encoder",
                  .help = "keeps the lowest Fourier modes, as a field on a coarser grid; needs no training",
                  .options = options},
    .bytes = sizeof(ac_encoder),
    .any_resolution = true,
    .build = build,
    .latent_grid = latent_grid,
    .compress = compress,
    .expand = expand,
    .coarsen = coarsen};
AC_REGISTER(fourier)
