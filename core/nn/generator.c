#include "core/nn/generator.h"

#include "core/nn/modulation.h"

// Where a backbone's defaults differ from those of the same network as a processor.
static const struct {
  const char *type, *defaults;
} backbones[] = {{"unet", "{\"widths\": [32, 64, 128], \"ffn_factor\": 1}"}, {"vit", "{\"layers\": 12}"}};

const ac_option ac_backbone_options[] = {
    {.name = "type",
     .type = AC_OPTION_STRING,
     .help = "the table also takes that processor's own options, but for those of noise",
     .required = true,
     AC_CHOICES("unet", "vit")},
    {.name = "embedding",
     .type = AC_OPTION_INTEGER,
     .fallback = "256",
     .help = "width of the embedded time, which takes the place of noise; even",
     AC_RANGE(4, 65536)},
    {0},
};

// The options of a processor that a backbone takes from the processor around it.
static const char *const inherited[] = {"cond", "grid", "in_channels", "out_channels", "weights"};
static const char *const noises[] = {"noise", "n_noise_input_channels"};

static ac_value *without(const ac_value *table, const char *key) {
  ac_value *rest = table ? ac_value_table() : NULL;
  for (int i = 0; table && i < table->count; i++)
    if (strcmp(table->keys[i], key) != 0) rest = ac_value_set(rest, table->keys[i], table->items[i]);
  return rest;
}

static const ac_value *check_embedding(const ac_value *backbone, const char *path) {
  const ac_option *option = &ac_backbone_options[1];
  const ac_value *width = ac_value_get(backbone, "embedding");
  width =
      ac_option_check(option, width ? width : ac_value_from_json(option->fallback), ac_phrase("%s.embedding", path));
  if (width && width->integer % 2)
    return ac_refuse("%s.embedding: expected an even number, for as many sines as cosines; got %lld", path,
                     (long long)width->integer);
  return width;
}

const ac_value *ac_backbone_check(const ac_value *value, const char *path) {
  static const ac_option component = {.name = "", .type = AC_OPTION_COMPONENT, .kind = "processor"};
  if (value->kind == AC_STRING && !(value = ac_value_set(ac_value_table(), "type", value))) return NULL;
  const ac_value *type = ac_value_get(value, "type");
  int index =
      type && type->kind == AC_STRING ? ac_names_find(AC_NAMES(backbones, AC_COUNT(backbones)), type->string) : -1;
  if (index < 0)
    return ac_refuse("%s: expected unet or vit, by name or as a table with a type, got %s", path,
                     ac_value_describe(type ? type : value));
  for (int i = 0; i < AC_COUNT(noises); i++)
    if (ac_value_get(value, noises[i]))
      return ac_refuse("%s.%s: a backbone takes the time in place of noise; give its width as embedding", path,
                       noises[i]);
  for (int i = 0; i < AC_COUNT(inherited); i++)
    if (ac_value_get(value, inherited[i]))
      return ac_refuse("%s.%s: this belongs to the processor as a whole; move it beside backbone", path, inherited[i]);
  const ac_value *own = ac_value_merge(ac_value_from_json(backbones[index].defaults), "", without(value, "embedding"));
  ac_value *checked = without(ac_option_check(&component, own, path), "noise");
  return checked ? ac_value_set(checked, "embedding", check_embedding(value, path)) : NULL;
}

ac_value *ac_generator_suit(const ac_task *task, int64_t steps) {
  ac_task own = *task;
  own.stated = ac_value_get(task->stated, "backbone");
  const char *name =
      own.stated && own.stated->kind == AC_STRING ? own.stated->string : ac_get_string(own.stated, "type");
  const ac_processor_type *type = ac_registry_find("processor", name ? name : "unet");
  ac_value *backbone = type ? ac_set_integer(type->suit(&own), "embedding", 32) : NULL;
  return ac_set_integer(ac_value_set(ac_value_table(), "backbone", backbone), "steps", steps);
}

static ac_value *backbone_options(const ac_processor *processor) {
  const ac_value *given = ac_value_get(processor->options, "backbone"),
                 *grid = ac_value_get(processor->options, "grid");
  ac_value *options = ac_value_set(without(given, "embedding"), "noise", ac_value_get(given, "embedding"));
  options = ac_value_set(options, "cond", ac_value_integer(processor->cond));
  options = ac_value_set(options, "in_channels", ac_value_integer(processor->out_channels + processor->in_channels));
  options = ac_value_set(options, "out_channels", ac_value_integer(processor->out_channels));
  return grid ? ac_value_set(options, "grid", grid) : options;
}

// The backbone's refusals name its keys as a processor's.
static bool rename_refused_key(void) {
  static const char lead[] = "processor.";
  const char *message = ac_error_message();
  if (strncmp(message, lead, strlen(lead)) != 0 || strstr(message, "processor.grid") == message) return false;
  return ac_refuse("processor.backbone.%s", ac_phrase("%s", message + strlen(lead)));
}

bool ac_generator_build(ac_generator *generator, ac_builder *builder, const char *prefix) {
  const ac_value *options = backbone_options(&generator->base);
  generator->backbone =
      ac_hold(generator, ac_processor_new_on(options, generator->base.geometry, builder->stream, builder->device));
  if (!generator->backbone) return rename_refused_key();
  builder->table = ac_value_merge(builder->table, prefix, generator->backbone->parameters);
  ac_shape square = AC_SHAPE(generator->backbone->noise, generator->backbone->noise);
  generator->embedding[0] = ac_linear(builder, ac_text("%stime_embedding.1", prefix), square, true, 1);
  generator->embedding[0].activation = AC_FORMULA_silu;
  generator->embedding[1] = ac_linear(builder, ac_text("%stime_embedding.3", prefix), square, true, 1);
  return builder->table;
}

// Times, and what follows from them, are worked out on the host, so that nothing waits for the device.
static ac_tensor *sent_to(const ac_tensor *model, ac_tensor *numbers) {
  return ac_to(ac_cast(numbers, model->dtype == AC_FLOAT64 ? AC_FLOAT64 : AC_FLOAT32), model->device);
}

static ac_tensor *embed(const ac_generator *generator, const ac_tensor *z, const double *times, int64_t count) {
  int64_t width = generator->backbone->noise;
  ac_tensor *waves = ac_sine_embedding(ac_from_host(times, AC_SHAPE(count), AC_FLOAT64, ac_cpu()), width, 10000);
  ac_tensor *embedded = ac_dense(sent_to(z, waves), generator->embedding, 2);
  return ac_broadcast_to(embedded, AC_SHAPE(z->shape.size[0], width));
}

ac_tensor *ac_generator_apply(const ac_generator *generator, ac_tensor *z, ac_tensor *x, const double *times,
                              int64_t count, ac_context context) {
  if (!z || !times) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_context inner = {.cond = context.cond,
                      .noise = embed(generator, z, times, count),
                      .streams = context.streams,
                      .training = context.training};
  ac_tensor *joined = inner.noise ? ac_concat(AC_TENSORS(z, x), -1) : NULL;
  return ac_scope_return(scope, ac_processor_map(generator->backbone, joined, inner));
}

ac_tensor *ac_generator_normal(const ac_generator *generator, const ac_tensor *x, ac_context context,
                               const char *purpose, int64_t index) {
  ac_shape shape = x->shape;
  shape.size[shape.ndim - 1] = generator->base.out_channels;
  ac_stream *streams = ac_array_new(shape.size[0], sizeof *streams);
  if (!streams) return NULL;
  for (int64_t row = 0; row < shape.size[0]; row++)
    streams[row] = ac_stream_split(ac_stream_named(context.streams[row], purpose), index);
  ac_tensor *draws = ac_normal_rows(streams, shape, x->device);
  return x->dtype == AC_FLOAT64 ? ac_cast(draws, AC_FLOAT64) : draws;
}

ac_tensor *ac_generator_start(const ac_generator *generator, const ac_tensor *x, ac_context context) {
  return context.start ? context.start : ac_generator_normal(generator, x, context, "start", 0);
}

const double *ac_generator_times(const ac_example *example) {
  if (example->times) return example->times;
  int64_t rows = example->x->shape.size[0];
  double *times = ac_array_new(rows, sizeof *times);
  for (int64_t row = 0; times && row < rows; row++)
    times[row] = ac_random_uniform(ac_stream_named(example->context.streams[row], "time"), 0);
  return times;
}

ac_tensor *ac_scale_rows(ac_tensor *x, const double *factors) {
  if (!x || !factors) return NULL;
  ac_shape column = {x->shape.ndim, {x->shape.size[0], 1, 1, 1, 1, 1, 1, 1}};
  return ac_multiply(x, sent_to(x, ac_from_host(factors, column, AC_FLOAT64, ac_cpu())));
}

ac_tensor *ac_generator_error(const ac_example *example, ac_tensor *error) {
  return ac_mean(ac_multiply(example->weights ? ac_multiply(error, example->weights) : error, error), AC_ALL_AXES,
                 false);
}
