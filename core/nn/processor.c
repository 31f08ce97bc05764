#include "core/nn/processor.h"

#include "core/nn/weights.h"

static ac_processor *make(const ac_value *options, const ac_grid *geometry, ac_stream stream, ac_device *device) {
  const ac_processor_type *type = ac_registry_find("processor", ac_get_string(options, "type"));
  ac_processor *processor = type ? ac_object_new(type->bytes, type->destroy) : NULL;
  if (!ac_hold(processor, options)) return NULL;
  if (geometry && !ac_hold(processor, geometry)) return NULL;
  *processor = (ac_processor){.type = type,
                              .options = options,
                              .in_channels = ac_get_integer(options, "in_channels"),
                              .out_channels = ac_get_integer(options, "out_channels"),
                              .cond = ac_get_integer(options, "cond"),
                              .noise = ac_get_integer(options, "noise"),
                              .geometry = geometry,
                              .device = device,
                              .stream = ac_stream_named(stream, "noise")};
  if (!processor->in_channels || !processor->out_channels)
    return ac_refuse("processor.%s: missing; give the channels that go in and come out",
                     processor->in_channels ? "out_channels" : "in_channels");
  const ac_value *grid = ac_value_get(options, "grid");
  if (grid && (grid->count < 1 || grid->count > 3))
    return ac_refuse("processor.grid: expected 1 to 3 sizes, got %s", ac_value_describe(grid));
  for (int i = 0; grid && i < grid->count; i++) processor->grid.size[processor->grid.ndim++] = grid->items[i]->integer;
  ac_builder builder = {ac_value_table(), ac_stream_named(stream, "weights"), device};
  if (!type->build(processor, &builder)) return NULL;
  if (!(processor->parameters = ac_hold(processor, builder.table))) return NULL;
  const char *weights = ac_weights_path("processor", options);
  if (!weights || ac_processor_load(processor, weights)) return processor;
  return processor->cond ? ac_explain("processor.weights, with cond = %lld", (long long)processor->cond)
                         : ac_explain("processor.weights");
}

ac_processor *ac_processor_new_on(const ac_value *options, const ac_grid *geometry, ac_stream stream,
                                  ac_device *device) {
  ac_scope scope = ac_scope_enter();
  options = ac_weights_complete(options);
  return ac_scope_return(scope, options && device ? make(options, geometry, stream, device) : NULL);
}

ac_processor *ac_processor_new(const ac_value *options, ac_stream stream, ac_device *device) {
  return ac_processor_new_on(options, NULL, stream, device);
}

static bool check_vector(const char *name, const ac_tensor *vector, int64_t batch, int64_t width) {
  if (!width) return !vector || ac_refuse("map: this processor was built with %s = 0, so it takes none", name);
  return (vector && ac_shape_equal(vector->shape, AC_SHAPE(batch, width))) ||
         ac_refuse("map: expected %s of shape [%lld, %lld], got %s", name, (long long)batch, (long long)width,
                   vector ? ac_shape_text(vector->shape) : "none");
}

static ac_shape output_shape(const ac_processor *processor, const ac_tensor *x) {
  return ac_shape_splice(x->shape, x->shape.ndim - 1, x->shape.ndim, AC_SHAPE(processor->out_channels));
}

static bool check_like_output(const char *name, const ac_tensor *field, const ac_processor *processor,
                              const ac_tensor *x) {
  return !field || ac_shape_equal(field->shape, output_shape(processor, x)) ||
         ac_refuse("expected %s of the output's shape, %s, got %s", name, ac_shape_text(output_shape(processor, x)),
                   ac_shape_text(field->shape));
}

static bool prepare_draws(ac_processor *processor, const ac_tensor *x, ac_context *context) {
  if (!processor->type->loss)
    return !context->start ||
           ac_refuse("map: %s is not generative, so it takes no start", processor->type->component.name);
  if (!check_like_output("start", context->start, processor, x)) return false;
  if (context->streams) return true;
  ac_stream own = ac_stream_split(processor->stream, processor->draws++);
  ac_stream *streams = ac_array_new(x->shape.size[0], sizeof *streams);
  for (int64_t row = 0; streams && row < x->shape.size[0]; row++) streams[row] = ac_stream_split(own, row);
  return (context->streams = streams);
}

// Checks the input and the context, and adds to that the draws that it lacks.
static bool prepare(ac_processor *processor, const ac_tensor *x, ac_context *context) {
  if (x->shape.ndim < 3 || x->shape.size[x->shape.ndim - 1] != processor->in_channels || !ac_tensor_count(x))
    return ac_refuse("map: expected [batch, *space, %lld], channels last and not empty, got %s",
                     (long long)processor->in_channels, ac_shape_text(x->shape));
  if (x->device != processor->device)
    return ac_refuse("map: the processor is on %s and its input on %s; move the input with to()",
                     processor->device->name, x->device->name);
  int64_t batch = x->shape.size[0];
  if (processor->noise && !context->noise) {
    ac_stream stream = ac_stream_split(processor->stream, processor->draws++);
    if (!(context->noise = ac_normal(stream, AC_SHAPE(batch, processor->noise), x->device))) return false;
  }
  return check_vector("cond", context->cond, batch, processor->cond) &&
         check_vector("noise", context->noise, batch, processor->noise) && prepare_draws(processor, x, context);
}

static ac_tensor *map(ac_processor *processor, ac_tensor *x, ac_context context) {
  if (!prepare(processor, x, &context)) return NULL;
  bool enabled = ac_tape_enable(ac_tape_enabled() && !processor->type->loss);
  ac_tensor *y = processor->type->map(processor, x, context);
  ac_tape_enable(enabled);
  ac_shape expected = output_shape(processor, x);
  if (y && !ac_shape_equal(y->shape, expected))
    return ac_refuse("the processor \"%s\" returned %s, but should return %s", processor->type->component.name,
                     ac_shape_text(y->shape), ac_shape_text(expected));
  return y;
}

ac_tensor *ac_processor_map(ac_processor *processor, ac_tensor *x, ac_context context) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, processor && x ? map(processor, x, context) : NULL);
}

ac_tensor *ac_processor_loss(ac_processor *processor, const ac_example *example) {
  if (!processor || !example->x || !example->y) return NULL;
  if (!processor->type->loss)
    return ac_refuse("loss: %s is not generative, so it has no loss of its own; score what map gives, with ac.loss",
                     processor->type->component.name);
  ac_example ready = *example;
  bool ok = prepare(processor, ready.x, &ready.context) && check_like_output("a target", ready.y, processor, ready.x) &&
            check_like_output("weights", ready.weights, processor, ready.x);
  return ok ? processor->type->loss(processor, &ready) : NULL;
}

int64_t ac_task_width(const ac_task *task, int64_t least) {
  double width = fmax((double)least * sqrt(fmax(1, (double)task->out_channels / 4)), 1.5 * (double)task->out_channels);
  return 8 * (int64_t)ceil(width / 8);
}
