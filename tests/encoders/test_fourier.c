// The fourier autoencoder.
#include "core/nn/encoder.h"
#include "tests/support/compare.h"

static ac_encoder *autoencoder_of(const char *modes, ac_shape grid, int64_t predicted) {
  return ac_encoder_new(component("encoder", ac_text("{'type': 'fourier', 'modes': %s}", modes)),
                        (ac_frame_shapes){.inputs = 1, .outputs = 1, .state = 2, .predicted = predicted, .grid = grid},
                        0, ac_cpu());
}

static ac_shape frames_on(ac_shape grid) { return ac_shape_splice(AC_SHAPE(3, 2), 1, 1, grid); }

static void check_projection(const char *modes, ac_shape grid, ac_shape coarse) {
  const ac_encoder *autoencoder = autoencoder_of(modes, grid, 2);
  OK(autoencoder);
  const ac_encoder_type *type = autoencoder->type;
  ck_assert(autoencoder->latent == 2 && ac_shape_equal(type->latent_grid(autoencoder, grid), coarse));
  ac_tensor *latents = noise(1, frames_on(coarse), AC_FLOAT32), *frames = noise(2, frames_on(grid), AC_FLOAT32);
  ac_tensor *smooth = type->expand(autoencoder, latents, grid);
  CLOSE(type->compress(autoencoder, smooth, NULL), latents, 2e-6);
  // What is lost is orthogonal to all that can be kept.
  ac_tensor *lost = ac_subtract(frames, type->expand(autoencoder, type->compress(autoencoder, frames, NULL), grid));
  NEAR(number_of(ac_mean(ac_multiply(lost, smooth), AC_ALL_AXES, false)), 0, 1e-6);
  ck_assert_double_gt(largest_magnitude(lost), 0.1);
}

TEST(compressing_undoes_expanding_on_odd_and_even_grids) {
  for (int points = 7; points <= 8; points++)
    for (int modes = 1; modes < points; modes++)
      check_projection(ac_text("[%d]", modes), AC_SHAPE(points), AC_SHAPE(modes));
  check_projection("[4, 6]", AC_SHAPE(9, 8), AC_SHAPE(4, 6));
  check_projection("[3, 16]", AC_SHAPE(6, 5), AC_SHAPE(3, 5));
  check_projection("[2, 3, 4]", AC_SHAPE(4, 5, 7), AC_SHAPE(2, 3, 4));
}

// Frequencies 0, (1, -2) and a cosine at (2, 0); and, if `rough`, a sine at (2, 0) and (0, 3).
static ac_tensor *waves(int64_t rows, int64_t columns, bool rough) {
  ac_tensor *field = ac_empty(AC_SHAPE(1, rows, columns, 1), AC_FLOAT32, ac_cpu());
  for (int64_t row = 0; row < rows; row++)
    for (int64_t column = 0; column < columns; column++) {
      double y = 2 * M_PI * (double)row / (double)rows, x = 2 * M_PI * (double)column / (double)columns;
      *element_at(field, row * columns + column) =
          (float)(3 + sin(y - 2 * x + 0.3) + cos(2 * y) + (rough ? sin(2 * y) + cos(3 * x) : 0));
    }
  return field;
}

TEST(a_latent_is_the_field_of_the_kept_waves_whatever_the_grid) {
  const ac_encoder *autoencoder = autoencoder_of("[4, 5]", AC_SHAPE(9, 12), 2);
  OK(autoencoder);
  CLOSE(autoencoder->type->compress(autoencoder, waves(9, 12, true), NULL), waves(4, 5, false), 1e-6);
  CLOSE(autoencoder->type->coarsen(autoencoder, waves(16, 7, true)), waves(4, 5, false), 1e-6);
  CLOSE(autoencoder->type->expand(autoencoder, waves(4, 5, false), AC_SHAPE(10, 11)), waves(10, 11, false), 1e-6);
}

typedef struct {
  const ac_encoder *autoencoder;
  ac_tensor *frames;
} trip;

static ac_tensor *trip_loss(void *context) {
  const trip *t = context;
  ac_tensor *latents = ac_tanh(t->autoencoder->type->compress(t->autoencoder, t->frames, NULL));
  ac_tensor *again = t->autoencoder->type->expand(t->autoencoder, latents, t->autoencoder->shapes.grid);
  return ac_sum(ac_multiply(again, noise(4, again->shape, AC_FLOAT32)), AC_ALL_AXES, false);
}

TEST(gradients_pass_through_both_ways) {
  trip t = {autoencoder_of("[2, 3]", AC_SHAPE(5, 4), 2), ac_require_grad(noise(3, AC_SHAPE(1, 5, 4, 2), AC_FLOAT32))};
  OK(t.autoencoder);
  check_gradients(ac_table_put(ac_value_table(), "frames", t.frames), trip_loss, &t, 0.02F, 2e-3);
}

TEST(diagnostics_and_the_wrong_number_of_axes_are_refused) {
  REFUSED(autoencoder_of("[4]", AC_SHAPE(8), 3), "data.diagnostics: the encoder fourier");
  REFUSED(autoencoder_of("[4]", AC_SHAPE(8, 8), 2), "encoder.modes: the grid [8, 8] has 2 axes, so give 2 numbers");
}
