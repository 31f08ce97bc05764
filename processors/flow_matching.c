// Flow matching. The backbone learns the velocity along straight paths from noise, at t = 0, to the output, at t = 1:
//
//   loss = mean((backbone((1 - t) start + t y, x, t) - (y - start))^2)
//
// A sample follows that velocity from the start in Euler steps.
#include "core/nn/generator.h"

static const ac_option options[] = {
    {.name = "steps",
     .affects = AC_AFFECTS_ROLLOUTS,
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "calls of the backbone for each sample",
     AC_RANGE(1, 100000)},
    AC_GENERATOR_OPTIONS,
    {0},
};

static bool build(ac_processor *processor, ac_builder *builder) {
  return ac_generator_build((ac_generator *)processor, builder, "flow_matching_model.");
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  const ac_generator *generator = (ac_generator *)processor;
  int64_t steps = ac_get_integer(processor->options, "steps");
  ac_scope scope = ac_scope_enter();
  ac_tensor *z = ac_generator_start(generator, x, context);
  for (int64_t k = 0; z && k < steps; k++) {
    double time = (double)k / (double)steps;
    ac_tensor *velocity = ac_generator_apply(generator, z, x, &time, 1, context);
    z = ac_scope_return(scope, ac_add(z, ac_divide_number(velocity, (double)steps)));
  }
  return z;
}

static ac_tensor *loss(ac_processor *processor, const ac_example *example) {
  const ac_generator *generator = (ac_generator *)processor;
  const double *times = ac_generator_times(example);
  ac_tensor *start = ac_generator_start(generator, example->x, example->context);
  ac_tensor *path = ac_subtract(example->y, start), *z = ac_add(start, ac_scale_rows(path, times));
  ac_tensor *velocity =
      ac_generator_apply(generator, z, example->x, times, example->x->shape.size[0], example->context);
  if (example->estimate) *example->estimate = velocity;
  return ac_generator_error(example, ac_subtract(velocity, path));
}

static ac_value *suit(const ac_task *task) { return ac_generator_suit(task, 10); }

static const ac_processor_type flow_matching = {
    .component = {.name = "flow_matching",
                  .kind = "processor",
                  .help = "generative: carries noise to the output along a learned velocity",
                  .options = options},
    .bytes = sizeof(ac_generator),
    .destroy = NULL,
    .build = build,
    .map = map,
    .loss = loss,
    .suit = suit};
AC_REGISTER(flow_matching)
