// Diffusion. A schedule mixes the output y, at t = 0, with noise, which has drowned it at t = 1:
//
//   z = alpha y + sigma noise,  rho^2 = alpha^2 + sigma^2,  o = backbone(z / rho, x, log(sigma / alpha))
//
// The denoiser's estimate of y is D = alpha z / rho^2 + sigma o / rho (karras) or D = o (simple), and the loss is the
// mean of (rho / sigma)^2 (D - y)^2. Everything here is linear in z and o, with factors that are worked out in double
// precision: taken as written, the formulas subtract large terms at both ends of the schedule.
#include "core/nn/generator.h"

typedef enum { VP, COSINE, RECTIFIED, VE } schedule;
typedef enum { EULER, HEUN, DDPM, DDIM } sampler;
static const char *const schedules[] = {"vp", "cosine", "rectified", "ve", NULL};
static const char *const samplers[] = {"euler", "heun", "ddpm", "ddim", NULL};

static const ac_option options[] = {
    {.name = "steps",
     .affects = AC_AFFECTS_ROLLOUTS,
     .type = AC_OPTION_INTEGER,
     .fallback = "50",
     .help = "steps for each sample; heun calls the backbone twice in each",
     AC_RANGE(1, 100000)},
    {.name = "schedule",
     .type = AC_OPTION_STRING,
     .fallback = "\"vp\"",
     .help = "how noise grows with time",
     .choices = schedules},
    {.name = "denoiser",
     .type = AC_OPTION_STRING,
     .fallback = "\"karras\"",
     .help = "karras scales the backbone's answer to the noise; simple does not",
     AC_CHOICES("karras", "simple")},
    {.name = "sampler",
     .affects = AC_AFFECTS_ROLLOUTS,
     .type = AC_OPTION_STRING,
     .fallback = "\"euler\"",
     .help = "how a sample is drawn",
     .choices = samplers},
    {.name = "eta",
     .affects = AC_AFFECTS_ROLLOUTS,
     .type = AC_OPTION_NUMBER,
     .help = "ddim's fresh noise: 0, the default, is euler, and 1 is ddpm",
     AC_AT_LEAST(0)},
    AC_GENERATOR_OPTIONS,
    {0},
};

typedef struct {
  ac_generator generator;
  schedule schedule;
  sampler sampler;
  bool simple;
  double eta;
} diffusion;

static bool build(ac_processor *processor, ac_builder *builder) {
  diffusion *net = (diffusion *)processor;
  const ac_value *given = processor->options;
  net->schedule = (schedule)ac_names_find(AC_NAMES(schedules, VE + 1), ac_get_string(given, "schedule"));
  net->sampler = (sampler)ac_names_find(AC_NAMES(samplers, DDIM + 1), ac_get_string(given, "sampler"));
  net->simple = strcmp(ac_get_string(given, "denoiser"), "simple") == 0;
  net->eta = net->sampler == DDPM ? 1 : ac_get_number(given, "eta");
  if (ac_value_get(given, "eta") && net->sampler != DDIM)
    return ac_refuse("processor.eta: the sampler %s takes none; choose ddim, or remove this key",
                     samplers[net->sampler]);
  return ac_generator_build(&net->generator, builder, "denoiser.backbone.");
}

typedef struct {
  double alpha, sigma, rho;
} level;

static level level_at(const diffusion *net, double t) {
  const double least = 1e-3;
  double alpha = 1, sigma = pow(least, 1 - 2 * t);
  if (net->schedule == RECTIFIED) {
    alpha = 1 - t + least * t;
    sigma = t + least * (1 - t);
  } else if (net->schedule != VE) {
    alpha = net->schedule == VP ? pow(least, t * t) : cos(t * acos(least));
    sigma = sqrt(1 - alpha * alpha + least * least);
  }
  return (level){alpha, sigma, hypot(alpha, sigma)};
}

// The factors of a sum of z and the backbone's answer.
typedef struct {
  double z, answer;
} blend;

static blend data_estimate(const diffusion *net, level at) {
  return net->simple ? (blend){0, 1} : (blend){at.alpha / (at.rho * at.rho), at.sigma / at.rho};
}

// (z - alpha D) / sigma.
static blend noise_estimate(const diffusion *net, level at) {
  return net->simple ? (blend){1 / at.sigma, -at.alpha / at.sigma}
                     : (blend){at.sigma / (at.rho * at.rho), -at.alpha / at.rho};
}

static ac_tensor *blended(blend factors, ac_tensor *z, ac_tensor *answer) {
  return ac_add(ac_multiply_number(z, factors.z), ac_multiply_number(answer, factors.answer));
}

static ac_tensor *answer_at(const diffusion *net, level at, ac_tensor *z, ac_tensor *x, ac_context context) {
  double time = log(at.sigma / at.alpha);
  return ac_generator_apply(&net->generator, ac_divide_number(z, at.rho), x, &time, 1, context);
}

// Every sampler remixes the estimates of the data and the noise at the next level, with a share of that noise drawn
// anew. With none, this is Euler's step, which Heun's then corrects.
static ac_tensor *step(const diffusion *net, ac_tensor *z, ac_tensor *x, ac_context context, int64_t k, int64_t steps) {
  level from = level_at(net, 1 - (double)k / (double)steps), to = level_at(net, 1 - (double)(k + 1) / (double)steps);
  double ratio = from.alpha * to.sigma / (to.alpha * from.sigma), fresh = fmin(1, net->eta * (1 - ratio * ratio));
  double kept = to.sigma * sqrt(1 - fresh);
  blend data = data_estimate(net, from), noise = noise_estimate(net, from);
  ac_tensor *answer = answer_at(net, from, z, x, context);
  ac_tensor *next =
      blended((blend){to.alpha * data.z + kept * noise.z, to.alpha * data.answer + kept * noise.answer}, z, answer);
  if (fresh > 0) {
    ac_tensor *draws = ac_generator_normal(&net->generator, x, context, "sampler", k);
    return ac_add(next, ac_multiply_number(draws, to.sigma * sqrt(fresh)));
  }
  if (net->sampler != HEUN) return next;
  ac_tensor *second = blended(noise_estimate(net, to), next, answer_at(net, to, next, x, context));
  double length = to.sigma - to.alpha * from.sigma / from.alpha;
  return ac_add(next, ac_multiply_number(ac_subtract(second, blended(noise, z, answer)), length / 2));
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  const diffusion *net = (diffusion *)processor;
  int64_t steps = ac_get_integer(processor->options, "steps");
  ac_scope scope = ac_scope_enter();
  ac_tensor *z = ac_multiply_number(ac_generator_start(&net->generator, x, context), level_at(net, 1).rho);
  for (int64_t k = 0; z && k < steps; k++) z = ac_scope_return(scope, step(net, z, x, context, k, steps));
  return z;
}

// With signal = alpha / rho and noise = sigma / rho, the backbone sees signal y + noise start. For karras, the weighted
// error of D is then the plain error of o against noise y - signal start.
static ac_tensor *loss(ac_processor *processor, const ac_example *example) {
  const diffusion *net = (diffusion *)processor;
  const double *times = ac_generator_times(example), largest_weight = 1e4;
  int64_t rows = example->x->shape.size[0];
  double *signal = times ? ac_array_new(4 * rows, sizeof *signal) : NULL;
  if (!signal) return NULL;
  double *noise = signal + rows, *log_ratio = noise + rows, *root_weight = log_ratio + rows;
  for (int64_t row = 0; row < rows; row++) {
    level at = level_at(net, times[row]);
    signal[row] = at.alpha / at.rho;
    noise[row] = at.sigma / at.rho;
    log_ratio[row] = log(at.sigma / at.alpha);
    root_weight[row] = fmin(1 / noise[row], sqrt(largest_weight));
  }
  ac_tensor *y = example->y, *start = ac_generator_start(&net->generator, example->x, example->context);
  ac_tensor *seen = ac_add(ac_scale_rows(y, signal), ac_scale_rows(start, noise));
  ac_tensor *answer = ac_generator_apply(&net->generator, seen, example->x, log_ratio, rows, example->context);
  if (example->estimate)
    *example->estimate = net->simple ? answer : ac_add(ac_scale_rows(seen, signal), ac_scale_rows(answer, noise));
  if (net->simple) return ac_generator_error(example, ac_scale_rows(ac_subtract(answer, y), root_weight));
  ac_tensor *target = ac_subtract(ac_scale_rows(y, noise), ac_scale_rows(start, signal));
  return ac_generator_error(example, ac_subtract(answer, target));
}

static ac_value *suit(const ac_task *task) { return ac_generator_suit(task, 20); }

static const ac_processor_type diffusion_type = {
    .component = {.name = "diffusion",
                  .kind = "processor",
                  .help = "generative: draws the output by removing noise, step by step",
                  .options = options},
    .bytes = sizeof(diffusion),
    .destroy = NULL,
    .build = build,
    .map = map,
    .loss = loss,
    .suit = suit};
AC_REGISTER(diffusion_type)
