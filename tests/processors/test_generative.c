// Flow matching and diffusion: against PyTorch's losses, gradients and samples, and against what their equations imply.
#include "core/nn/weights.h"
#include "tests/support/checking/checking.h"
#include "tests/support/networks.h"

#define REFERENCE                                                                                                      \
  "'in_channels': 6, 'out_channels': 4, 'cond': 2, 'steps': 4, "                                                       \
  "'backbone': {'type': 'unet', 'widths': [6, 8], 'blocks': [1, 1], 'embedding': 8}"
#define SMALL                                                                                                          \
  "'in_channels': 2, 'out_channels': 1, 'grid': [4], "                                                                 \
  "'backbone': {'type': 'unet', 'widths': [2], 'blocks': [1], 'embedding': 4}"

static const char *const kinds[] = {"flow_matching", "diffusion"};
static const char *const schedules[] = {"vp", "cosine", "rectified", "ve"};

static ac_processor *try_processor(const char *type, const char *options) {
  const ac_value *given = test_json("{'type': '%s', %s}", type, options);
  return ac_processor_new(
      ac_option_check(&(ac_option){"", AC_OPTION_COMPONENT, .kind = "processor"}, given, "processor"), 1, ac_cpu());
}

static ac_processor *processor(const char *type, const char *options) {
  ac_processor *net = try_processor(type, options);
  OK(net);
  return net;
}

static ac_processor *trained(const char *type, const char *options) {
  ac_processor *net = processor(type, ac_text(REFERENCE "%s", options));
  OK(ac_processor_load(net, reference_weights(type)));
  return net;
}

static void check_cases(void) {
  for (int k = 0; k < AC_COUNT(kinds); k++) {
    const ac_value *stored = reference(ac_text("models/%s.h5", kinds[k]));
    ac_processor *net = trained(kinds[k], "");
    ac_tensor *x = ac_require_grad(tensor_named(stored, "input")), *estimate = NULL;
    ac_context context = {tensor_named(stored, "cond"), .start = tensor_named(stored, "x0")};
    ac_example example = {.x = x,
                          .y = tensor_named(stored, "target"),
                          .weights = NULL,
                          .context = context,
                          .times = values_of(tensor_named(stored, "t")),
                          .estimate = &estimate};
    check_reference_loss(kinds[k], ac_processor_loss(net, &example), x, net->parameters, "");
    CLOSE(estimate, tensor_named(stored, "output"), 2e-5);
    CLOSE(ac_processor_map(net, x, context), tensor_named(stored, "sample"), 1e-4);
    if (strcmp(kinds[k], "diffusion") != 0) continue;
    CLOSE(ac_processor_map(trained(kinds[k], ", 'sampler': 'ddim'"), x, context), tensor_named(stored, "sample"), 1e-4);
    CLOSE(ac_processor_map(trained(kinds[k], ", 'sampler': 'heun'"), x, context), tensor_named(stored, "sample_heun"),
          1e-3);
  }
}

TEST(losses_gradients_and_samples_match_pytorch) { with_each_instruction_set(check_cases); }

TEST(saved_weights_are_pytorchs) {
  for (int k = 0; k < AC_COUNT(kinds); k++) {
    OK(ac_processor_save(trained(kinds[k], ""), "saved.safetensors"));
    bool equal = false;
    OK(ac_values_equal(ac_tensors_read("saved.safetensors", NULL),
                       reference(ac_text("models/%s.safetensors", kinds[k])), &equal));
    ck_assert_msg(equal, "%s changed on the way", kinds[k]);
  }
}

// Diffusion with a backbone that always answers `answer`. With 0, karras is the exact denoiser of standard normal data;
// and simple is that of data that always equal the answer.
static ac_processor *answering(double answer, const char *schedule, const char *options) {
  ac_processor *net = processor("diffusion", ac_text(SMALL ", 'schedule': '%s', %s", schedule, options));
  OK(ac_fill(tensor_named(net->parameters, "denoiser.backbone.unet.ascent.0.1.weight"), 0));
  OK(ac_fill(tensor_named(net->parameters, "denoiser.backbone.unet.ascent.0.1.bias"), answer));
  return net;
}

static void level_of(int schedule, double t, double *alpha, double *sigma) {
  const double e = 1e-3, alphas[] = {exp(t * t * log(e)), cos(t * acos(e)), 1 - t + e * t, 1};
  *alpha = alphas[schedule];
  *sigma = schedule < 2    ? sqrt(1 - *alpha * *alpha + e * e)
           : schedule == 2 ? t + e * (1 - t)
                           : exp((1 - 2 * t) * log(e));
}

// For standard normal data, the flow that the samplers follow takes the start to itself, to within 1e-6.
static double error_of(const char *schedule, const char *sampler, int steps) {
  ac_processor *net = answering(0, schedule, ac_text("'sampler': '%s', 'steps': %d", sampler, steps));
  ac_context context = {.start = ac_full(AC_SHAPE(1, 1, 1), 1, AC_FLOAT32, ac_cpu())};
  return fabs(number_of(ac_processor_map(net, zeros(AC_SHAPE(1, 1, 2)), context)) - 1);
}

TEST(euler_converges_to_first_order_and_heun_to_second_or_better) {
  for (int s = 0; s < AC_COUNT(schedules); s++) {
    NEAR(log2(error_of(schedules[s], "euler", 32) / error_of(schedules[s], "euler", 64)), 1, 0.15);
    ck_assert_double_gt(log2(error_of(schedules[s], "heun", 32) / error_of(schedules[s], "heun", 64)), 1.7);
  }
}

// Data that are always 3 have the law N(3 alpha, sigma^2) at every time, which each sampler keeps however few its
// steps.
TEST(every_sampler_keeps_the_law_of_constant_data) {
  static const char *const samplers[] = {"'euler'", "'heun'", "'ddpm'", "'ddim', 'eta': 0.5", "'ddim', 'eta': 9"};
  for (int s = 0; s < AC_COUNT(schedules); s++)
    for (int i = 0; i < AC_COUNT(samplers); i++) {
      ac_processor *net =
          answering(3, schedules[s], ac_text("'denoiser': 'simple', 'steps': 3, 'sampler': %s", samplers[i]));
      ac_tensor *y = ac_processor_map(net, zeros(AC_SHAPE(2, 500, 2)), (ac_context){0});
      NEAR(number_of(ac_mean(y, AC_ALL_AXES, false)), 3, 2e-4);
      NEAR(number_of(ac_std(y, AC_ALL_AXES, false, 0)), 1e-3, 1e-4);
    }
}

// Each step multiplies z by a number and adds noise, so the variance follows a recurrence.
TEST(fresh_noise_has_the_share_that_eta_asks_for) {
  const double etas[] = {0.3, 1};
  enum { STEPS = 6 };
  for (int s = 0; s < AC_COUNT(schedules); s++)
    for (int i = 0; i < AC_COUNT(etas); i++) {
      double alpha, sigma, next_alpha, next_sigma, gain = 1, variance = 0;
      for (int k = STEPS; k > 0; k--) {
        level_of(s, (double)k / STEPS, &alpha, &sigma);
        level_of(s, (double)(k - 1) / STEPS, &next_alpha, &next_sigma);
        double share = etas[i] * (1 - pow(alpha * next_sigma / (next_alpha * sigma), 2));
        double data = alpha / (alpha * alpha + sigma * sigma);
        double factor = next_alpha * data + next_sigma * sqrt(1 - share) * (1 - alpha * data) / sigma;
        gain *= factor * (k == STEPS ? hypot(alpha, sigma) : 1);
        variance = factor * factor * variance + next_sigma * next_sigma * share;
      }
      const char *sampler = etas[i] == 1 ? "'ddpm'" : ac_text("'ddim', 'eta': %g", etas[i]);
      ac_processor *net = answering(0, schedules[s], ac_text("'steps': %d, 'sampler': %s", STEPS, sampler));
      ac_context context = {.start = ac_full(AC_SHAPE(2, 1000, 1), 100, AC_FLOAT32, ac_cpu())};
      ac_tensor *y = ac_processor_map(net, zeros(AC_SHAPE(2, 1000, 2)), context);
      NEAR(number_of(ac_mean(y, AC_ALL_AXES, false)), 100 * gain, 4 * sqrt(variance / 2000));
      NEAR(number_of(ac_std(y, AC_ALL_AXES, false, 0)) / sqrt(variance), 1, 0.06);
    }
}

TEST(each_schedule_and_denoiser_has_the_loss_of_its_definition) {
  const double times[] = {0, 0.3, 0.95}, answer = 0.5, y = 2, start = -1;
  for (int s = 0; s < AC_COUNT(schedules); s++)
    for (int simple = 0; simple < 2; simple++) {
      ac_processor *net = answering(answer, schedules[s], simple ? "'denoiser': 'simple'" : "'denoiser': 'karras'");
      for (int i = 0; i < AC_COUNT(times); i++) {
        double alpha, sigma;
        level_of(s, times[i], &alpha, &sigma);
        double rho = hypot(alpha, sigma), weight = 1 + pow(alpha / sigma, 2);
        double denoised = simple ? answer : alpha * (alpha * y + sigma * start) / (rho * rho) + sigma * answer / rho;
        double expected = (simple ? fmin(weight, 1e4) : weight) * pow(denoised - y, 2);
        ac_tensor *one = ac_full(AC_SHAPE(1, 1, 1), 1, AC_FLOAT32, ac_cpu()), *estimate = NULL;
        ac_context context = {.start = ac_multiply_number(one, start)};
        ac_example example = {.x = zeros(AC_SHAPE(1, 1, 2)),
                              .y = ac_multiply_number(one, y),
                              .weights = NULL,
                              .context = context,
                              .times = &times[i],
                              .estimate = &estimate};
        NEAR(number_of(ac_processor_loss(net, &example)) / expected, 1, 1e-5);
        NEAR(number_of(estimate), denoised, 1e-5);
      }
    }
}

TEST(a_rows_draws_depend_on_its_stream_alone) {
  const ac_stream streams[] = {5, 6, 7};
  ac_tensor *x = ac_broadcast_to(noise(2, AC_SHAPE(1, 4, 2), AC_FLOAT32), AC_SHAPE(3, 4, 2));
  ac_tensor *y = noise(3, AC_SHAPE(3, 4, 1), AC_FLOAT32);
  for (int k = 0; k < AC_COUNT(kinds); k++) {
    ac_processor *net = processor(kinds[k], k ? SMALL ", 'steps': 3, 'sampler': 'ddpm'" : SMALL ", 'steps': 3");
    ac_tensor *all = ac_processor_map(net, x, (ac_context){.streams = streams});
    ck_assert(all && !all->requires_grad && ac_tape_enabled());
    DIFFERENT(ac_select(all, 0, 0), ac_select(all, 0, 1));
    double sum = 0;
    for (int row = 0; row < 3; row++) {
      ac_example alone = {ac_slice(x, 0, row, 1), ac_slice(y, 0, row, 1), .context = {.streams = streams + row}};
      CLOSE(ac_processor_map(net, alone.x, alone.context), ac_slice(all, 0, row, 1), 1e-5);
      sum += number_of(ac_processor_loss(net, &alone));
    }
    NEAR(number_of(ac_processor_loss(net, &(ac_example){x, y, .context = {.streams = streams}})), sum / 3, 1e-5);
    DIFFERENT(ac_processor_map(net, x, (ac_context){0}), ac_processor_map(net, x, (ac_context){0}));
  }
}

// The karras estimate with a silent backbone is alpha z / rho^2, which for y = 1 and no noise tells the time.
TEST(training_times_are_uniform) {
  ac_tensor *estimate = NULL, *y = ac_full(AC_SHAPE(1000, 1, 1), 1, AC_FLOAT32, ac_cpu());
  ac_example example = {
      .x = zeros(AC_SHAPE(1000, 1, 2)), .y = y, .context = {.start = zeros(y->shape)}, .estimate = &estimate};
  OK(ac_processor_loss(answering(0, "cosine", "'steps': 1"), &example));
  const double *squared_cosines = values_of(estimate);
  int quarters[5] = {0};
  for (int row = 0; row < 1000; row++) quarters[(int)(4 * acos(sqrt(fmin(1, squared_cosines[row]))) / acos(1e-3))]++;
  for (int i = 0; i < 4; i++) NEAR(quarters[i], 250, 50);
}

TEST(weights_scale_each_elements_error) {
  const ac_stream streams[] = {5, 6};
  ac_tensor *x = noise(2, AC_SHAPE(2, 4, 2), AC_FLOAT32), *y = noise(3, AC_SHAPE(2, 4, 1), AC_FLOAT32);
  ac_tensor *weights = zeros(y->shape);
  OK(ac_fill(ac_select(weights, 0, 0), 2));
  for (int k = 0; k < AC_COUNT(kinds); k++) {
    ac_processor *net = processor(kinds[k], SMALL);
    ac_example first = {ac_slice(x, 0, 0, 1), ac_slice(y, 0, 0, 1), .context = {.streams = streams}};
    CLOSE(ac_processor_loss(net, &(ac_example){.x = x, .y = y, .weights = weights, .context = first.context}),
          ac_processor_loss(net, &first), 1e-5);
  }
}

TEST(nothing_waits_for_the_device_and_more_steps_take_no_more_memory) {
  ac_device *device = ac_device_open("check");
  OK(device);
  ac_tensor *x = ac_zeros(AC_SHAPE(2, 4, 2), AC_FLOAT32, device);
  for (int k = 0; k < AC_COUNT(kinds); k++) {
    size_t peaks[2];
    for (int i = 0; i < 2; i++) {
      ac_scope scope = ac_scope_enter();
      const char *options = ac_text("{'type': '%s', 'steps': %d, " SMALL "}", kinds[k], i ? 6 : 2);
      ac_processor *net = ac_processor_new(component("processor", options), 1, device);
      int64_t waits = ac_checking_controls_of(device)->waits;
      ac_pool_reset_peak(device);
      ac_tensor *y = ac_processor_map(net, x, (ac_context){0});
      peaks[i] = ac_pool_usage_of(device).peak;
      OK(ac_backward(ac_processor_loss(net, &(ac_example){x, y}), NULL));
      ck_assert_int_eq(ac_checking_controls_of(device)->waits, waits);
      ac_scope_leave(scope);
    }
    ck_assert_uint_eq(peaks[1], peaks[0]);
  }
}

TEST(backbones_have_their_own_defaults) {
  const ac_value *checked = component("processor", "{'type': 'diffusion'}"), *unet = ac_value_get(checked, "backbone");
  ck_assert_str_eq(ac_value_describe(ac_value_get(unet, "widths")), "{ 32, 64, 128 }");
  ck_assert(ac_get_integer(unet, "ffn_factor") == 1 && ac_get_integer(unet, "embedding") == 256);
  bool equal = false;
  OK(ac_values_equal(component("processor", ac_value_to_json(checked)), checked, &equal));
  ck_assert(equal);
  checked = component("processor", "{'type': 'flow_matching', 'backbone': 'vit'}");
  ck_assert_int_eq(ac_get_integer(ac_value_get(checked, "backbone"), "layers"), 12);
}

TEST(wrong_options_and_draws_are_refused) {
  static const char *const mistakes[][2] = {
      {"'noise': 4", "processor.noise: unknown key"},
      {"'eta': 1", "processor.eta: the sampler euler takes none"},
      {"'backbone': 'fno'", "processor.backbone: expected unet or vit"},
      {"'backbone': 3", "processor.backbone: expected unet or vit"},
      {"'backbone': {'type': 'vit', 'noise': 8}", "processor.backbone.noise: a backbone takes the time"},
      {"'backbone': {'type': 'vit', 'cond': 8}", "processor.backbone.cond: this belongs to the processor"},
      {"'backbone': {'type': 'vit', 'embedding': 7}", "processor.backbone.embedding: expected an even number"},
      {"'backbone': {'type': 'vit', 'wdith': 8}", "processor.backbone.wdith: unknown key"},
      {"'backbone': {'type': 'vit', 'width': 8, 'heads': 3}", "processor.backbone.width: a ViT"},
  };
  for (int i = 0; i < AC_COUNT(mistakes); i++)
    REFUSED(try_processor("diffusion", ac_text("'in_channels': 1, 'out_channels': 1, %s", mistakes[i][0])),
            mistakes[i][1]);
  ac_processor *net = processor("flow_matching", SMALL);
  ac_processor *plain = processor("fno", "'in_channels': 2, 'out_channels': 2, 'modes': [2], 'width': 2");
  ac_tensor *x = zeros(AC_SHAPE(2, 4, 2));
  REFUSED(ac_processor_map(net, x, (ac_context){.start = x}), "start of the output's shape, [2, 4, 1]");
  REFUSED(ac_processor_loss(net, &(ac_example){x, x}), "a target of the output's shape");
  REFUSED(ac_processor_map(plain, x, (ac_context){.start = x}), "takes no start");
  REFUSED(ac_processor_loss(plain, &(ac_example){x, x}), "no loss of its own");
}
