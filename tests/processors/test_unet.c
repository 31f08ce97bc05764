// The U-Net against azula's outputs and gradients, on other grids, and the layers that it is made of.
#include "core/nn/convolution.h"
#include "tests/support/networks.h"

#define SMALL "'in_channels': 2, 'out_channels': 1, 'widths': [3, 4], 'blocks': 1, 'noise': 2"

static ac_processor *try_unet(const char *options) {
  return ac_processor_new(component("processor", ac_text("{'type': 'unet', %s}", options)), 1, ac_cpu());
}

static ac_processor *unet(const char *options) {
  ac_processor *net = try_unet(options);
  OK(net);
  return net;
}

static ac_tensor *map(ac_processor *net, ac_tensor *x) {
  return ac_processor_map(net, x, (ac_context){.noise = noise(7, AC_SHAPE(x->shape.size[0], 2), x->dtype)});
}

static void check_cases(void) {
  check_reference_case(
      unet("'in_channels': 3, 'out_channels': 2, 'widths': [4, 6, 8], 'blocks': [1, 2, 1], 'noise': 8"), "unet");
  check_reference_case(
      unet("'in_channels': 2, 'out_channels': 3, 'widths': [6, 8], 'blocks': [2, 1], 'noise': 6, 'cond': 3, "
           "'periodic': true"),
      "unet_periodic");
}

TEST(outputs_and_gradients_match_pytorch) { with_each_instruction_set(check_cases); }

TEST(odd_grids_in_one_to_three_dimensions_agree_with_double_precision) {
  static const char *const grids[] = {"[7], 'norm': 'group'", "[1, 5]", "[3, 2, 5], 'periodic': true"};
  for (int i = 0; i < AC_COUNT(grids); i++) {
    ac_processor *net = unet(ac_text(SMALL ", 'grid': %s", grids[i]));
    ac_shape batch = ac_shape_join(AC_SHAPE(2), net->grid);
    ac_tensor *x = noise(2, ac_shape_join(batch, AC_SHAPE(2)), AC_FLOAT32), *y = map(net, x);
    OK(y && ac_shape_equal(y->shape, ac_shape_join(batch, AC_SHAPE(1))));
    CLOSE(y, map(net, ac_cast(x, AC_FLOAT64)), 1e-5);
  }
}

static ac_tensor *rolled(ac_tensor *x) { return ac_concat(AC_TENSORS(ac_slice(x, 2, 2, 4), ac_slice(x, 2, 0, 2)), 2); }

TEST(only_a_periodic_network_commutes_with_a_shift) {
  ac_tensor *x = noise(2, AC_SHAPE(1, 4, 6, 2), AC_FLOAT32);
  ac_processor *periodic = unet(SMALL ", 'periodic': true"), *walled = unet(SMALL);
  CLOSE(map(periodic, rolled(x)), rolled(map(periodic, x)), 1e-5);
  DIFFERENT(map(walled, rolled(x)), rolled(map(walled, x)));
}

TEST(the_norm_matters_and_dropout_acts_only_in_training) {
  ac_tensor *x = noise(2, AC_SHAPE(2, 4, 4, 2), AC_FLOAT32), *plain = map(unet(SMALL), x);
  DIFFERENT(map(unet(SMALL ", 'norm': 'group'"), x), plain);
  ac_processor *net = unet(SMALL ", 'dropout': 0.5");
  DIFFERENT(ac_processor_map(net, x, (ac_context){.training = true}), plain);
  SAME(map(net, x), plain); // although the tape is on
}

TEST(initial_weights_are_those_of_pytorch_or_near_the_identity) {
  ac_builder builder = {ac_value_table(), 1, ac_cpu()};
  ac_convolution usual = ac_convolution_layer(&builder, "usual", (ac_convolution_options){2, 16, 32});
  NEAR(number_of(ac_std(ac_detach(usual.weight), AC_ALL_AXES, false, 0)) * sqrt(3 * 144), 1, 0.03);
  ck_assert_double_le(largest_magnitude(usual.bias), 1.0 / 12);
  ac_convolution copy = ac_convolution_layer(
      &builder, "copy", (ac_convolution_options){.axes = 3, .inputs = 4, .outputs = 6, .identity = true});
  copy.bias = NULL;
  ac_tensor *x = noise(2, AC_SHAPE(1, 3, 3, 3, 4), AC_FLOAT32);
  CLOSE(ac_slice(ac_convolve(x, &copy), -1, 0, 4), x, 0.02);
  ck_assert_double_gt(largest_magnitude(ac_slice(copy.weight, 0, 4, 2)), 0.08);
}

TEST(wrong_options_and_inputs_are_refused) {
#define CHANNELS "'in_channels': 1, 'out_channels': 1, "
  REFUSED(try_unet(CHANNELS "'widths': [4, 4], 'blocks': [1, 1, 1]"), "one for each of the 2 widths");
  REFUSED(try_unet(CHANNELS "'widths': [12], 'norm': 'group'"), "but 12 is not");
  REFUSED(map(unet(SMALL), zeros(AC_SHAPE(1, 4, 2))), "has 2 space axes");
  ac_tensor *x = zeros(AC_SHAPE(1, 4, 2)), *weight = zeros(AC_SHAPE(3, 2, 3));
  REFUSED(ac_convolve(zeros(AC_SHAPE(1, 2)), &(ac_convolution){weight, NULL, 1}), "1 to 3 space axes");
  REFUSED(ac_convolve(x, &(ac_convolution){zeros(AC_SHAPE(3, 2, 5)), NULL, 1}), "not [3, 2, 5]");
  REFUSED(ac_convolve(x, &(ac_convolution){weight, zeros(AC_SHAPE(2)), 1}), "the bias should be [3]");
  REFUSED(ac_convolve(x, &(ac_convolution){weight, NULL, 3}), "must be 1 or 2");
}
