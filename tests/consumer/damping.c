// A processor from outside the tree: y = factor * x, with the factor learned. Loading this file registers it.
#include "core/nn/processor.h"

static const ac_option options[] = {
    {.name = "start", .type = AC_OPTION_NUMBER, .fallback = "0.5", .help = "the factor before training"},
    AC_PROCESSOR_OPTIONS,
    {0},
};

typedef struct {
  ac_processor base;
  ac_tensor *factor;
} damping;

static bool build(ac_processor *processor, ac_builder *builder) {
  if (processor->in_channels != processor->out_channels) return ac_refuse("damping needs as many channels out as in");
  ac_tensor *start = ac_full(AC_SHAPE(1), ac_get_number(processor->options, "start"), AC_FLOAT32, builder->device);
  return (((damping *)processor)->factor = ac_parameter(builder, "factor", start));
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  (void)context;
  return ac_multiply(x, ((damping *)processor)->factor);
}

static const ac_processor_type damping_type = {
    .component = {.name = "damping", .kind = "processor", .help = "scales its input", .options = options},
    .bytes = sizeof(damping),
    .build = build,
    .map = map};
AC_REGISTER(damping_type)
