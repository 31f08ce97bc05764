// A network does not say which of its weights belong to channels. So it is built again with one more channel of a kind,
// and the axes that grow tell. That serves every network, also one written in Lua.
#include "core/model/weight_transfer.h"

#include "core/model/channels.h"

typedef struct {
  const char *prefix;
  const ac_value *own, *source; // parameters
  const ac_value *own_names[AC_CHANNEL_KINDS], *source_names[AC_CHANNEL_KINDS];
  // The source's shapes with one more channel of each kind, as lists of sizes by name; NULL where it was not tried.
  const ac_value *grown[AC_CHANNEL_KINDS];
} network;

// What is found of one network, and how.
typedef struct {
  const char *prefix;
  const ac_value *(*parameters)(const ac_model *model);
  const ac_value *(*channels)(const ac_model *model, ac_channel_kind kind);
  const ac_value *(*grow)(const ac_model *model, ac_channel_kind kind);
} network_kind;

static const ac_value *processor_parameters(const ac_model *model) { return model->processor->parameters; }

static const ac_value *encoder_parameters(const ac_model *model) {
  return (model->autoencoder ? model->autoencoder : model->encoder)->parameters;
}

static const ac_value *encoder_channels(const ac_model *model, ac_channel_kind kind) {
  return model->autoencoder ? ac_autoencoder_channels(model, kind) : ac_value_list();
}

static const ac_value *grow_processor(const ac_model *model, ac_channel_kind kind) {
  static const char *const keys[] = {
      [AC_CHANNELS_OUT] = "out_channels", [AC_CHANNELS_IN] = "in_channels", [AC_CHANNELS_COND] = "cond"};
  const ac_processor *processor = model->processor;
  ac_value *options = ac_value_merge(ac_value_table(), "", processor->options);
  options = ac_set_integer(options, keys[kind], ac_get_integer(processor->options, keys[kind]) + 1);
  const ac_processor *grown = ac_processor_new_on(options, processor->geometry, model->seed, ac_cpu());
  return grown ? grown->parameters : NULL;
}

static const ac_value *grow_encoder(const ac_model *model, ac_channel_kind kind) {
  ac_frame_shapes shapes = model->autoencoder->shapes;
  if (kind == AC_CHANNELS_IN) shapes.state++;
  if (kind == AC_CHANNELS_OUT) shapes.predicted++;
  const ac_encoder *grown = ac_encoder_new(model->autoencoder->options, shapes, model->seed, ac_cpu());
  return grown ? grown->parameters : NULL;
}

static const ac_value *shapes_of(const ac_value *parameters) {
  ac_value *shapes = parameters ? ac_value_table() : NULL;
  for (int i = 0; shapes && i < parameters->count; i++) {
    ac_shape shape = ((const ac_tensor *)parameters->items[i]->object)->shape;
    ac_value *sizes = ac_value_list();
    for (int axis = 0; axis < shape.ndim; axis++) sizes = ac_value_append(sizes, ac_value_integer(shape.size[axis]));
    shapes = ac_value_set(shapes, parameters->keys[i], sizes);
  }
  return shapes;
}

static bool describe(network *net, const network_kind *how, const ac_model *model, const ac_model *source) {
  *net = (network){.prefix = how->prefix, .own = how->parameters(model), .source = how->parameters(source)};
  bool differs = false;
  for (ac_channel_kind kind = 0; kind < AC_CHANNEL_KINDS; kind++) {
    net->own_names[kind] = how->channels(model, kind);
    net->source_names[kind] = how->channels(source, kind);
    bool same = false;
    if (!net->own_names[kind] || !net->source_names[kind]) return false;
    if (!ac_values_equal(net->own_names[kind], net->source_names[kind], &same)) return false;
    differs = differs || !same;
  }
  for (ac_channel_kind kind = 0; differs && net->source->count && kind < AC_CHANNEL_KINDS; kind++) {
    if (!net->source_names[kind]->count) continue;
    ac_scope scope = ac_scope_enter();
    net->grown[kind] = ac_scope_return(scope, shapes_of(how->grow(source, kind)));
    if (!net->grown[kind]) return false;
  }
  return true;
}

// One axis of a parameter: `before` other places, then the channels with `block` places each, then `after` others.
typedef struct {
  int64_t before, after, block[AC_CHANNEL_KINDS];
  int64_t wanted; // its size with the new channels; or -1 if it has no such form
  bool has_channels;
} axis_form;

// Whatever else a layer takes comes after the fields, as coordinates do, but before cond, as noise does.
static axis_form form_of(const network *net, const char *name, int axis, int64_t size) {
  axis_form form = {.after = size, .wanted = size};
  for (ac_channel_kind kind = 0; kind < AC_CHANNEL_KINDS; kind++) {
    const ac_value *sizes = ac_value_get(net->grown[kind], name);
    if (!sizes || axis >= sizes->count) continue;
    form.block[kind] = AC_MAX(0, sizes->items[axis]->integer - size);
    form.has_channels = form.has_channels || form.block[kind];
    form.after -= form.block[kind] * net->source_names[kind]->count;
    form.wanted += form.block[kind] * (net->own_names[kind]->count - net->source_names[kind]->count);
  }
  if (form.after < 0) form.wanted = -1;
  if (form.block[AC_CHANNELS_IN] || form.block[AC_CHANNELS_OUT]) return form;
  form.before = form.after;
  form.after = 0;
  return form;
}

static bool copy_places(ac_tensor *to, int64_t to_first, ac_tensor *from, int64_t from_first, int axis, int64_t count) {
  return !count || ac_copy_into(ac_slice(to, axis, to_first, count), ac_slice(from, axis, from_first, count));
}

typedef enum { WHOLE, REARRANGED, WIDENED, FRESH, OUTCOMES } outcome;
static const char *const outcome_names[] = {
    [WHOLE] = "whole", [REARRANGED] = "rearranged", [WIDENED] = "widened", [FRESH] = "fresh"};

static ac_tensor *rearrange(const network *net, ac_tensor *x, int axis, axis_form form, outcome *result) {
  ac_shape shape = x->shape;
  shape.size[axis] = form.wanted;
  ac_tensor *y = ac_zeros(shape, x->dtype, x->device);
  if (!y || !copy_places(y, 0, x, 0, axis, form.before)) return NULL;
  if (form.wanted != x->shape.size[axis]) *result = AC_MAX(*result, REARRANGED);
  int64_t to = form.before, from = form.before;
  for (ac_channel_kind kind = 0; kind < AC_CHANNEL_KINDS; kind++) {
    int64_t block = form.block[kind];
    for (int i = 0; block && i < net->own_names[kind]->count; i++, to += block) {
      int found = ac_channel_find(net->source_names[kind], net->own_names[kind]->items[i]->string);
      if (found != i) *result = AC_MAX(*result, found < 0 ? WIDENED : REARRANGED);
      if (found >= 0 && !copy_places(y, to, x, from + found * block, axis, block)) return NULL;
    }
    from += block * net->source_names[kind]->count;
  }
  return copy_places(y, to, x, from, axis, form.after) ? y : NULL;
}

static bool take_parameter(const network *net, const char *name, ac_tensor *parameter, outcome *result) {
  const ac_tensor *given = ac_table_tensor(net->source, name);
  *result = FRESH;
  if (!given || given->shape.ndim != parameter->shape.ndim) return true;
  axis_form forms[AC_MAX_AXES];
  for (int axis = 0; axis < given->shape.ndim; axis++) {
    forms[axis] = form_of(net, name, axis, given->shape.size[axis]);
    if (forms[axis].wanted != parameter->shape.size[axis]) return true;
  }
  *result = WHOLE;
  ac_scope scope = ac_scope_enter();
  ac_tensor *x = ac_detach(given);
  for (int axis = 0; x && axis < given->shape.ndim; axis++)
    if (forms[axis].has_channels) x = rearrange(net, x, axis, forms[axis], result);
  return ac_scope_finish(scope, x && ac_copy_into(parameter, x));
}

static bool add_name(ac_value *list, const network *net, const char *name) {
  const char *whole = ac_text("%s%s", net->prefix, name);
  return whole && ac_value_append(list, ac_value_string(whole));
}

static bool transfer(const network_kind *how, const ac_model *model, const ac_model *source,
                     ac_value *const lists[OUTCOMES], ac_value *unused) {
  network net;
  if (!describe(&net, how, model, source)) return false;
  for (int i = 0; i < net.own->count; i++) {
    outcome result = FRESH;
    if (!take_parameter(&net, net.own->keys[i], net.own->items[i]->object, &result)) return false;
    if (!add_name(lists[result], &net, net.own->keys[i])) return false;
  }
  for (int i = 0; i < net.source->count; i++)
    if (!ac_value_get(net.own, net.source->keys[i]) && !add_name(unused, &net, net.source->keys[i])) return false;
  return true;
}

const ac_value *ac_weights_transfer(const ac_model *model, const ac_model *source, bool with_encoder) {
  static const network_kind encoder = {
      .prefix = "encoder.", .parameters = encoder_parameters, .channels = encoder_channels, .grow = grow_encoder};
  static const network_kind processor = {.prefix = "processor.",
                                         .parameters = processor_parameters,
                                         .channels = ac_processor_channels,
                                         .grow = grow_processor};
  ac_scope scope = ac_scope_enter();
  ac_value *lists[OUTCOMES], *unused = ac_value_list(), *report = ac_value_set(ac_value_table(), "unused", unused);
  for (int i = 0; i < OUTCOMES; i++) {
    lists[i] = ac_value_list();
    report = ac_value_set(report, outcome_names[i], lists[i]);
  }
  bool ok = report && (!with_encoder || transfer(&encoder, model, source, lists, unused)) &&
            (!model->processor || transfer(&processor, model, source, lists, unused));
  return ac_scope_return(scope, ok ? report : NULL);
}
