// The deep-compression autoencoder against PyTorch's outputs and gradients, and the options that those leave out.
#include "core/nn/encoder.h"
#include "tests/support/networks.h"

#define REFERENCE "'latent': 4, 'widths': [4, 6, 8], 'blocks': [1, 2, 1]"
#define SMALL "'latent': 2, 'widths': [3, 4], 'blocks': 1"

static ac_encoder *try_dc(const char *options, ac_shape grid, int64_t state, int64_t predicted) {
  ac_frame_shapes shapes = {.inputs = 1, .outputs = 1, .state = state, .predicted = predicted, .grid = grid};
  return ac_encoder_new(component("encoder", ac_text("{'type': 'dc', %s}", options)), shapes, 1, ac_cpu());
}

static ac_encoder *dc(const char *options, ac_shape grid) {
  ac_encoder *autoencoder = try_dc(options, grid, 3, 3);
  OK(autoencoder);
  return autoencoder;
}

static ac_tensor *compress(const ac_encoder *autoencoder, ac_tensor *frames) {
  ac_tensor *latents = autoencoder->type->compress(autoencoder, frames, NULL);
  OK(latents);
  return latents;
}

static ac_tensor *frames_on(ac_shape grid) {
  return noise(2, ac_shape_join(ac_shape_join(AC_SHAPE(2), grid), AC_SHAPE(3)), AC_FLOAT32);
}

static ac_value *starting_with(const ac_value *table, const char *prefix) {
  ac_value *part = ac_value_table();
  for (int i = 0; i < table->count; i++)
    if (strstr(table->keys[i], prefix) == table->keys[i]) ac_value_set(part, table->keys[i], table->items[i]);
  return part;
}

// Each case is one half of an autoencoder.
static void check_cases(void) {
  for (int decodes = 0; decodes < 2; decodes++) {
    const char *name = decodes ? "dc_decoder" : "dc_encoder", *half = decodes ? "ascent." : "descent.";
    const ac_value *stored = reference(ac_text("models/%s.h5", name));
    ac_encoder *autoencoder = dc(decodes ? REFERENCE ", 'periodic': true" : REFERENCE, AC_SHAPE(16, 12));
    const ac_value *parameters = starting_with(autoencoder->parameters, half);
    OK(ac_parameters_assign(parameters, starting_with(reference(ac_text("models/%s.safetensors", name)), half)));
    ac_tensor *x = ac_require_grad(tensor_named(stored, "input"));
    ac_tensor *y = decodes ? autoencoder->type->expand(autoencoder, x, AC_SHAPE(16, 12)) : compress(autoencoder, x);
    CLOSE(y, tensor_named(stored, "output"), 2e-5);
    ac_tensor *error = ac_subtract(y, tensor_named(stored, "target"));
    check_reference_loss(name, ac_mean(ac_multiply(error, error), AC_ALL_AXES, false), x, parameters, "");
  }
}

TEST(outputs_and_gradients_match_pytorch) { with_each_instruction_set(check_cases); }

static void check_shape(const ac_encoder *autoencoder, const char *name, const char *shape) {
  ck_assert_str_eq(ac_shape_text(tensor_named(autoencoder->parameters, name)->shape), shape);
}

TEST(the_other_options_give_pytorchs_names_and_shapes) {
  ac_encoder *autoencoder = try_dc(SMALL ", 'pixel_shuffle': false, 'patch_size': 2, 'norm': 'group', 'ffn_factor': 2, "
                                         "'decoder_widths': [6, 5], 'variational': true",
                                   AC_SHAPE(8, 8), 1, 2);
  OK(autoencoder);
  static const char *const expected[][2] = {
      {"descent.0.0.weight", "[3, 4, 3, 3]"},
      {"descent.0.1.ffn.0.weight", "[6, 3, 3, 3]"},
      {"descent.0.1.norm.weight", "[3]"},
      {"descent.1.0.weight", "[4, 3, 3, 3]"},
      {"descent.1.2.weight", "[2, 4, 3, 3]"},
      {"ascent.0.0.weight", "[5, 2, 3, 3]"},
      {"ascent.0.2.1.weight", "[6, 5, 3, 3]"},
      {"ascent.1.0.norm.bias", "[6]"},
      {"ascent.1.1.weight", "[8, 6, 3, 3]"},
      {"fc_mean.weight", "[2, 2, 1, 1]"},
      {"fc_log_var.bias", "[2]"},
  };
  for (int i = 0; i < AC_COUNT(expected); i++) check_shape(autoencoder, expected[i][0], expected[i][1]);
}

TEST(changes_of_level_start_near_the_identity_and_blocks_as_small_as_asked) {
  ac_encoder *autoencoder = dc(SMALL ", 'ffn_out_scale': 0.01", AC_SHAPE(8, 8));
  static const char *const names[] = {"descent.1.0.1", "descent.1.2", "ascent.0.0", "ascent.0.2.0"};
  for (int i = 0; i < AC_COUNT(names); i++) {
    ac_tensor *weight = tensor_named(autoencoder->parameters, ac_text("%s.weight", names[i]));
    NEAR(*element_at(weight, (weight->shape.size[1] + 1) * 9 + 4), 1, 0.01);
    NEAR(number_of(ac_sum(ac_abs(ac_select(weight, 0, 1)), AC_ALL_AXES, false)), 1, 0.1);
  }
  NEAR(largest_magnitude(tensor_named(autoencoder->parameters, "descent.0.1.ffn.3.weight")) * sqrt(27), 0.01, 0.001);
}

TEST(any_grid_in_one_to_three_dimensions_comes_back_in_its_shape) {
  const ac_shape grids[][2] = {
      {AC_SHAPE(9), AC_SHAPE(3)}, {AC_SHAPE(8, 1), AC_SHAPE(2, 1)}, {AC_SHAPE(5, 4, 3), AC_SHAPE(2, 1, 1)}};
  static const char *const variants[] = {"'periodic': true", "'pixel_shuffle': false"};
  for (int i = 0; i < AC_COUNT(grids); i++)
    for (int v = 0; v < AC_COUNT(variants); v++) {
      ac_encoder *autoencoder = try_dc(ac_text(SMALL ", 'patch_size': 2, %s", variants[v]), grids[i][0], 3, 4);
      OK(autoencoder);
      ac_tensor *x = frames_on(grids[i][0]), *z = compress(autoencoder, x);
      ck_assert(ac_shape_equal(autoencoder->type->latent_grid(autoencoder, grids[i][0]), grids[i][1]));
      ck_assert(ac_shape_equal(z->shape, ac_shape_splice(AC_SHAPE(2, 2), 1, 1, grids[i][1])));
      ac_tensor *y = autoencoder->type->expand(autoencoder, z, grids[i][0]);
      OK(y);
      ck_assert(ac_shape_equal(y->shape, ac_shape_splice(AC_SHAPE(2, 4), 1, 1, grids[i][0])));
    }
}

static ac_tensor *rolled(ac_tensor *x, int64_t by) {
  return ac_concat(AC_TENSORS(ac_slice(x, 1, by, x->shape.size[1] - by), ac_slice(x, 1, 0, by)), 1);
}

TEST(a_periodic_autoencoder_commutes_with_shifts) {
  ac_encoder *autoencoder = dc(SMALL ", 'periodic': true, 'pixel_shuffle': false, 'norm': 'group'", AC_SHAPE(8, 4));
  ac_tensor *x = frames_on(AC_SHAPE(8, 4)), *z = compress(autoencoder, x);
  CLOSE(compress(autoencoder, rolled(x, 2)), rolled(z, 1), 1e-5);
  CLOSE(autoencoder->type->expand(autoencoder, rolled(z, 1), AC_SHAPE(8, 4)),
        rolled(autoencoder->type->expand(autoencoder, z, AC_SHAPE(8, 4)), 2), 1e-5);
}

TEST(coarsening_takes_the_mean_of_the_points_in_each_block) {
  const float values[] = {1, 2, 3, 5, 6, 7, 10, 20, 40}, means[] = {3.5f, 5, 15, 40};
  ac_encoder *autoencoder = dc(SMALL, AC_SHAPE(3, 3));
  CLOSE(autoencoder->type->coarsen(autoencoder, ac_from_host(values, AC_SHAPE(1, 3, 3, 1), AC_FLOAT32, ac_cpu())),
        ac_from_host(means, AC_SHAPE(1, 2, 2, 1), AC_FLOAT32, ac_cpu()), 1e-6);
}

TEST(saturations_follow_their_formulas) {
  static const char *const names[] = {"softclip2", "softclip", "tanh", "arcsinh", "rmsnorm"};
  ac_tensor *x = ac_multiply_number(frames_on(AC_SHAPE(12)), 30), *plain = compress(dc(SMALL, AC_SHAPE(12)), x);
  const double *z = values_of(plain);
  ck_assert_double_gt(largest_magnitude(plain), 10);
  for (int k = 0; k < AC_COUNT(names); k++) {
    const double *got = values_of(compress(dc(ac_text(SMALL ", 'saturation': '%s'", names[k]), AC_SHAPE(12)), x));
    for (int64_t i = 0; i < ac_tensor_count(plain); i++) {
      double expected[] = {z[i] / hypot(1, z[i] / 5), z[i] / (1 + fabs(z[i]) / 5), 5 * tanh(z[i] / 5), asinh(z[i]),
                           z[i] / sqrt((z[i] * z[i] + z[i ^ 1] * z[i ^ 1]) / 2 + 1e-5)};
      NEAR(got[i], expected[k], 1e-5);
    }
  }
}

TEST(a_variational_autoencoder_draws_only_in_training_and_is_charged_the_divergence) {
  const ac_stream streams[] = {5, 6};
  const double log_variance = -1.5, beta = 0.25;
  ac_encoder *autoencoder = dc(SMALL ", 'variational': true, 'beta': 0.25", AC_SHAPE(6));
  OK(ac_fill(tensor_named(autoencoder->parameters, "fc_log_var.weight"), 0));
  OK(ac_fill(tensor_named(autoencoder->parameters, "fc_log_var.bias"), log_variance));
  ac_tensor *x = frames_on(AC_SHAPE(6)), *mean = compress(autoencoder, x);
  ac_sampling sampling = {.streams = streams, .training = true};
  ac_tensor *spread = ac_multiply_number(ac_normal_rows(streams, mean->shape, ac_cpu()), exp(log_variance / 2));
  CLOSE(autoencoder->type->compress(autoencoder, x, &sampling), ac_add(mean, spread), 1e-6);
  double squares = number_of(ac_sum(ac_multiply(mean, mean), AC_ALL_AXES, false)) / 2;
  NEAR(number_of(sampling.penalty), beta * (squares + 6 * (exp(log_variance) - 1 - log_variance)) / 2, 1e-5);
  sampling.training = false;
  SAME(autoencoder->type->compress(autoencoder, x, &sampling), mean);
}

// Gradients come from the single-precision kernels, and differences from a run in double.
static ac_tensor *round_trip_loss(void *context) {
  const ac_encoder *autoencoder = context;
  ac_dtype dtype = ac_tape_enabled() ? AC_FLOAT32 : AC_FLOAT64;
  ac_tensor *y =
      autoencoder->type->expand(autoencoder, compress(autoencoder, noise(2, AC_SHAPE(1, 7, 1), dtype)), AC_SHAPE(7));
  OK(y);
  return ac_sum(ac_multiply(y, noise(5, y->shape, dtype)), AC_ALL_AXES, false);
}

TEST(gradients_of_the_other_options_match_finite_differences) {
  ac_encoder *autoencoder = try_dc("'latent': 1, 'widths': [2, 2], 'blocks': [1, 0], 'pixel_shuffle': false, "
                                   "'norm': 'group', 'saturation': 'arcsinh'",
                                   AC_SHAPE(7), 1, 1);
  OK(autoencoder);
  check_gradients(autoencoder->parameters, round_trip_loss, autoencoder, 1e-4f, 1e-4);
}

TEST(wrong_options_are_refused) {
  static const char *const mistakes[][2] = {
      {"'widths': []", "encoder.widths: expected 1 to 8 levels"},
      {"'blocks': [1, 1]", "encoder.blocks: expected one number, or one for each of the 3 widths"},
      {"'decoder_widths': [4]", "encoder.decoder_widths: expected one for each"},
      {"'beta': 0.1", "encoder.beta: only a variational encoder"},
      {"'widths': [24], 'norm': 'group'", "encoder.widths: with norm"},
  };
  for (int i = 0; i < AC_COUNT(mistakes); i++)
    REFUSED(try_dc(ac_text("'latent': 2, %s", mistakes[i][0]), AC_SHAPE(8), 1, 1), mistakes[i][1]);
}
