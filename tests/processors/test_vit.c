// The ViT against azula's outputs and gradients, and what those cases leave out.
#include "core/nn/modulation.h"
#include "core/nn/patches.h"
#include "tests/support/networks.h"

#define SMALL "'in_channels': 2, 'out_channels': 1, 'width': 4, 'heads': 2, 'layers': 1, 'patch': 2, 'ffn_factor': 2"

static ac_processor *try_vit(const char *options) {
  return ac_processor_new(component("processor", ac_text("{'type': 'vit', %s}", options)), 1, ac_cpu());
}

static ac_processor *vit(const char *options) {
  ac_processor *net = try_vit(options);
  OK(net);
  return net;
}

static ac_tensor *map(ac_processor *net, ac_tensor *x) { return ac_processor_map(net, x, (ac_context){0}); }

static void check_cases(void) {
  check_reference_case(
      vit("'in_channels': 3, 'out_channels': 2, 'width': 16, 'heads': 2, 'layers': 2, 'patch': 2, 'noise': 8"), "vit");
  check_reference_case(vit("'in_channels': 2, 'out_channels': 3, 'width': 24, 'heads': 3, 'layers': 2, 'patch': 4, "
                           "'noise': 6, 'cond': 3"),
                       "vit_cond");
}

TEST(outputs_and_gradients_match_pytorch) { with_each_instruction_set(check_cases); }

typedef struct {
  ac_processor *net;
  ac_tensor *x, *noise;
} trial;

// Gradients come from the single-precision kernels, and differences from a run in double.
static ac_tensor *trial_loss(void *context) {
  const trial *t = context;
  ac_dtype dtype = ac_tape_enabled() ? AC_FLOAT32 : AC_FLOAT64;
  ac_tensor *y = ac_processor_map(t->net, ac_cast(t->x, dtype), (ac_context){.noise = ac_cast(t->noise, dtype)});
  OK(y);
  return ac_sum(ac_multiply(y, noise(5, y->shape, dtype)), AC_ALL_AXES, false);
}

static void check_trial(const char *options, ac_shape shape) {
  trial t = {vit(options), noise(2, shape, AC_FLOAT32)};
  t.noise = noise(3, AC_SHAPE(shape.size[0], t.net->noise), AC_FLOAT32);
  ac_value *leaves = ac_value_table();
  for (int i = 0; i < t.net->parameters->count; i++) {
    const char *name = t.net->parameters->keys[i];
    if (strstr(name, "bias_proj") || strstr(name, "theta_proj") || strstr(name, "modulation_proj"))
      ac_value_set(leaves, name, t.net->parameters->items[i]);
  }
  check_gradients(ac_table_put(leaves, "x", ac_require_grad(t.x)), trial_loss, &t, 1e-4f, 1e-3);
}

TEST(gradients_match_finite_differences_on_padded_grids_of_one_and_three_axes) {
  check_trial(SMALL ", 'grid': [7], 'noise': 3, 'n_noise_input_channels': 2, 'qk_norm': false", AC_SHAPE(2, 7, 2));
  check_trial(SMALL ", 'grid': [3, 4, 3], 'noise': 2, 'rope': true, 'periodic': true", AC_SHAPE(1, 3, 4, 3, 2));
}

TEST(patches_put_the_channel_first_and_come_apart_again) {
  ac_tensor *x = noise(1, AC_SHAPE(2, 4, 2, 6, 3), AC_FLOAT32), *patched = ac_patch(x, 2);
  const ac_value *sizes = test_json("{'u': 2, 'v': 2, 'w': 2}");
  SAME(patched, ac_rearrange(x, "b (l u) (m v) (n w) c -> b l m n (c u v w)", sizes, 0));
  SAME(ac_unpatch(patched, 2), x);
  SAME(ac_upsample(x, 2), ac_repeat_interleave(ac_repeat_interleave(ac_repeat_interleave(x, 1, 2), 2, 2), 3, 2));
  REFUSED(ac_patch(x, 4), "does not divide the grid [4, 2, 6]");
}

TEST(a_grid_is_padded_with_zeros_or_its_own_start_and_cropped_again) {
  ac_tensor *x = noise(1, AC_SHAPE(2, 3, 4, 2), AC_FLOAT32);
  ac_processor *plain = vit(SMALL), *periodic = vit(SMALL ", 'periodic': true");
  ac_tensor *padded = ac_concat(AC_TENSORS(x, zeros(AC_SHAPE(2, 1, 4, 2))), 1);
  SAME(map(plain, x), ac_slice(map(plain, padded), 1, 0, 3));
  SAME(map(periodic, x), ac_slice(map(plain, ac_concat(AC_TENSORS(x, ac_slice(x, 1, 0, 1)), 1)), 1, 0, 3));
  ac_tensor *line = noise(2, AC_SHAPE(1, 3, 2), AC_FLOAT32);
  SAME(ac_pad_grid(line, 8, true), ac_slice(ac_concat(AC_TENSORS(line, line, line), 1), 1, 0, 8));
}

TEST(without_noise_the_modulation_is_256_zeros) {
  ac_tensor *x = noise(1, AC_SHAPE(2, 4, 4, 2), AC_FLOAT32);
  ac_context silent = {.noise = zeros(AC_SHAPE(2, 256))};
  CLOSE(map(vit(SMALL), x), ac_processor_map(vit(SMALL ", 'noise': 256"), x, silent), 1e-6);
}

TEST(dropout_follows_the_streams_and_only_acts_in_training) {
  ac_processor *net = vit(SMALL ", 'dropout': 0.5");
  ac_tensor *x = noise(1, AC_SHAPE(2, 4, 4, 2), AC_FLOAT32);
  ac_tensor *first = ac_processor_map(net, x, (ac_context){.streams = (ac_stream[]){1, 2}, .training = true});
  ac_tensor *second = ac_processor_map(net, x, (ac_context){.streams = (ac_stream[]){1, 3}, .training = true});
  SAME(ac_select(second, 0, 0), ac_select(first, 0, 0));
  DIFFERENT(ac_select(second, 0, 1), ac_select(first, 0, 1));
  ac_context training = {.training = true};
  DIFFERENT(ac_processor_map(net, x, training), ac_processor_map(net, x, training));
  SAME(map(net, x), map(vit(SMALL), x)); // although the tape is on

  ac_tensor *ones = ac_full(AC_SHAPE(1, 20000), 1, AC_FLOAT32, ac_cpu());
  ac_tensor *dropped = ac_dropout_apply((ac_dropout){.rate = 0.2, .streams = (ac_stream[]){7}}, ones, 0);
  NEAR(largest_magnitude(dropped), 1.25, 1e-6);
  NEAR(number_of(ac_mean(dropped, AC_ALL_AXES, false)), 1, 0.015);
}

static ac_tensor *map_with_streams(const void *net, ac_tensor *x) {
  return ac_processor_map((ac_processor *)net, x, (ac_context){.streams = (ac_stream[]){1, 2}, .training = true});
}

TEST(recomputation_drops_the_same_values_in_both_passes) {
  ac_processor *net = vit(SMALL ", 'dropout': 0.5");
  ac_tensor *x = noise(1, AC_SHAPE(2, 4, 4, 2), AC_FLOAT32);
  SAME(ac_recompute(map_with_streams, net, x), map_with_streams(net, x));
}

TEST(wrong_options_and_inputs_are_refused) {
  REFUSED(try_vit("'in_channels': 1, 'out_channels': 1, 'width': 64"), "a multiple of its 12 heads");
  REFUSED(try_vit("'in_channels': 1, 'out_channels': 1, 'width': 6, 'heads': 2, 'rope': true"), "processor.rope");
  REFUSED(try_vit(SMALL ", 'n_noise_input_channels': 4"), "also set noise");
  REFUSED(map(vit(SMALL), zeros(AC_SHAPE(1, 4, 2))), "has 2 space axes");
  ac_tensor *qkv = zeros(AC_SHAPE(1, 4, 3, 2, 2)), *x = zeros(AC_SHAPE(2, 3, 4));
  REFUSED(ac_attention(x, (ac_attention_terms){0}), "[batch, tokens, 3, heads, width]");
  REFUSED(ac_attention(qkv, (ac_attention_terms){.query_places = x, .key_places = x}), "places [heads, tokens");
  REFUSED(ac_attention(qkv, (ac_attention_terms){.angles = x}), "angles [tokens, heads");
  REFUSED(ac_norm_apply(x, AC_GROUP_NORM(3), NULL, NULL), "3 groups do not divide 4");
  REFUSED(ac_gated_residual(x, x, zeros(AC_SHAPE(3, 4))), "[2, 4] or [4]");
}
