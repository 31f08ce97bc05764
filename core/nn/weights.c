#include "core/nn/weights.h"

#include "core/base/file.h"
#include "core/store/tensor_file.h"

// The two modules of an autoencoder, each with the two names of its layers.
static const struct {
  const char *name, *layers, *alias;
} halves[] = {{"encoder", "descent.", "encoder_model."}, {"decoder", "ascent.", "decoder_model."}};

// A processor's network is its member `model`, but these lie beside that.
static const char *const beside_model[] = {"denoiser.", "flow_matching_model.", "modulation_proj."};

static bool starts_with(const char *name, const char *prefix) { return strncmp(name, prefix, strlen(prefix)) == 0; }

static const char *without(const char *prefix, const char *name) {
  return starts_with(name, prefix) ? name + strlen(prefix) : name;
}

const ac_value *ac_weights_check(const ac_value *value, const char *path) {
  if (!*value->string) return ac_refuse("%s: expected a path, got an empty string", path);
  const char *file = ac_path_expand_home(value->string);
  return file ? ac_value_string(file) : ac_explain("%s", path);
}

const char *ac_weights_path(const char *kind, const ac_value *component) {
  const ac_component *type =
      ac_value_get(component, "weights") ? ac_registry_find(kind, ac_get_string(component, "type")) : NULL;
  for (const ac_option *option = type ? type->options : NULL; option && option->name; option++)
    if (option->check == ac_weights_check) return ac_get_string(component, "weights");
  return NULL;
}

// What lies under `prefix`; or the whole table, if nothing does.
static const ac_value *narrowed(const ac_value *table, const char *prefix) {
  ac_value *part = table ? ac_value_table() : NULL;
  for (int i = 0; part && i < table->count; i++)
    if (starts_with(table->keys[i], prefix))
      part = ac_value_set(part, table->keys[i] + strlen(prefix), table->items[i]);
  return !part || part->count ? part : table;
}

// A checkpoint of training has the weights beside the optimizer's state.
static const ac_value *read_state(const char *path) {
  const ac_value *stored = ac_tensors_read(path, NULL);
  if (stored && stored->kind == AC_TENSOR)
    return ac_refuse("%s holds one tensor with no name; save the network's state_dict()", path);
  if (ac_value_get(stored, "statistics/climatology"))
    return ac_refuse("%s is a checkpoint of autocast, not PyTorch's weights, and they are no use without its "
                     "statistics; give it as checkpoint, which with a train table fine-tunes it",
                     path);
  return narrowed(narrowed(stored, "state_dict/"), "model_state_dict/");
}

// Sets values[name] to item `index` of `stored`, unless another of its names has given other numbers.
static ac_value *put_once(ac_value *values, const char *name, const ac_value *stored, int index) {
  if (!name) return NULL;
  ac_tensor *earlier = ac_table_tensor(values, name);
  bool equal = true;
  if (earlier && !ac_tensors_equal(earlier, stored->items[index]->object, &equal)) return NULL;
  return equal ? ac_value_set(values, name, stored->items[index])
               : ac_refuse("%s differs from another entry that stands for %s; keep only the right one",
                           stored->keys[index], name);
}

static const ac_value *implied_options(const ac_processor_type *type, const ac_value *options, const char *path) {
  const ac_value *heeded = ac_value_get(options, "metadata");
  if (!type->implied || (heeded && !heeded->boolean)) return ac_value_table();
  const ac_value *metadata = ac_tensors_read_metadata(path);
  if (!metadata) return NULL;
  const ac_value *implied = type->implied(metadata);
  return implied ? implied : ac_explain("%s", path);
}

const ac_value *ac_weights_complete(const ac_value *options) {
  static const ac_option component = {.name = "", .type = AC_OPTION_COMPONENT, .kind = "processor"};
  const char *path = ac_weights_path("processor", options);
  if (!path) return options;
  const ac_value *implied =
      implied_options(ac_registry_find("processor", ac_get_string(options, "type")), options, path);
  if (!implied) return ac_explain("processor.weights");
  if (!implied->count) return options;
  const ac_value *all = ac_value_merge(ac_value_merge(ac_value_table(), "", implied), "", options);
  return ac_option_check(&component, all, "processor");
}

// Options that are absent mean the same as the first of their choices, or as zeros.
static bool is_plain(const ac_processor_type *type, const char *key, const ac_value *value) {
  if (!value || (value->kind == AC_BOOLEAN && !value->boolean)) return true;
  for (const ac_option *option = type->component.options; value->kind == AC_STRING && option->name; option++)
    if (strcmp(option->name, key) == 0) return strcmp(option->choices[0], value->string) == 0;
  for (int i = 0; i < value->count; i++)
    if (value->items[i]->number != 0) return false;
  return true;
}

// A list of one number stands for any count of it.
static bool agree(const ac_value *own, const ac_value *wanted) {
  if (!own || own->kind != wanted->kind) return false;
  if (own->kind == AC_STRING) return strcmp(own->string, wanted->string) == 0;
  if (!own->count || (own->count != 1 && wanted->count != 1 && own->count != wanted->count)) return false;
  for (int i = 0; i < AC_MAX(own->count, wanted->count); i++)
    if (own->items[i % own->count]->number != wanted->items[i % wanted->count]->number) return false;
  return true;
}

static bool check_implied(const ac_processor *processor, const char *path) {
  const ac_value *implied = implied_options(processor->type, processor->options, path);
  for (int i = 0; implied && i < implied->count; i++) {
    const char *key = implied->keys[i];
    const ac_value *own = ac_value_get(processor->options, key), *wanted = implied->items[i];
    bool wants_plain = is_plain(processor->type, key, wanted);
    if (wants_plain ? is_plain(processor->type, key, own) : agree(own, wanted)) continue;
    return ac_refuse("%s: its _metadata says that it was trained with another processor.%s; set that to %s", path, key,
                     wants_plain ? "nil" : ac_value_describe(wanted));
  }
  return implied;
}

static bool load_processor(ac_processor *processor, const char *path) {
  if (!check_implied(processor, path)) return false;
  const ac_value *stored = read_state(path);
  bool has_own = false; // a network in Lua may call a layer "processor"
  for (int i = 0; stored && i < stored->count; i++)
    has_own |= ac_value_get(processor->parameters, stored->keys[i]) != NULL;
  if (!(stored = has_own ? stored : narrowed(stored, "processor."))) return false;
  ac_value *values = ac_value_table();
  for (int i = 0; values && i < stored->count; i++) {
    const char *name = stored->keys[i];
    values = put_once(values, ac_value_get(processor->parameters, name) ? name : without("model.", name), stored, i);
  }
  if (!ac_parameters_assign(processor->parameters, values)) return ac_explain("%s", path);
  if (processor->type->loaded) processor->type->loaded(processor);
  return true;
}

bool ac_processor_load(ac_processor *processor, const char *path) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, processor && load_processor(processor, path));
}

bool ac_processor_save(const ac_processor *processor, const char *path) {
  ac_value *named = processor ? ac_value_table() : NULL;
  for (int i = 0; named && i < processor->parameters->count; i++) {
    const char *name = processor->parameters->keys[i], *prefix = "model.";
    for (int k = 0; k < AC_COUNT(beside_model); k++)
      if (starts_with(name, beside_model[k])) prefix = "";
    named = ac_value_set(named, ac_text("%s%s", prefix, name), processor->parameters->items[i]);
  }
  return named && ac_tensors_write(path, named);
}

static const char *autoencoder_name(const char *name) {
  const char *bare = without("decoder.", without("encoder.", name));
  for (int i = 0; i < AC_COUNT(halves); i++)
    if (starts_with(bare, halves[i].alias)) return ac_text("%s%s", halves[i].layers, without(halves[i].alias, bare));
  return bare;
}

static bool load_encoder(const ac_encoder *encoder, const char *path) {
  const ac_value *stored = narrowed(read_state(path), "encoder_decoder.");
  if (!stored) return false;
  ac_value *values = ac_value_table();
  for (int i = 0; values && i < stored->count; i++) {
    const char *name = stored->keys[i];
    values = put_once(values, ac_value_get(encoder->parameters, name) ? name : autoencoder_name(name), stored, i);
  }
  return ac_parameters_assign(encoder->parameters, values) || ac_explain("%s", path);
}

bool ac_encoder_load(const ac_encoder *encoder, const char *path) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, encoder && load_encoder(encoder, path));
}

static ac_value *put_exported(ac_value *named, const char *name, const ac_value *tensor, const char *part) {
  for (int i = 0; i < AC_COUNT(halves); i++) {
    if (!starts_with(name, halves[i].layers)) continue;
    if (part && strcmp(part, halves[i].name) != 0) return named;
    const char *module = part ? "" : ac_text("%s.", halves[i].name), *rest = without(halves[i].layers, name);
    if (!module) return NULL;
    named = ac_value_set(named, ac_text("%s%s", module, name), tensor);
    return ac_value_set(named, ac_text("%s%s%s", module, halves[i].alias, rest), tensor);
  }
  return part ? named : ac_value_set(named, name, tensor);
}

bool ac_encoder_save(const ac_encoder *encoder, const char *path, const char *part) {
  ac_value *named = encoder ? ac_value_table() : NULL;
  for (int i = 0; named && i < encoder->parameters->count; i++)
    named = put_exported(named, encoder->parameters->keys[i], encoder->parameters->items[i], part);
  if (named && !named->count)
    return ac_refuse("save: the encoder %s has no weights%s", encoder->type->component.name,
                     part ? " in that part" : "");
  return named && ac_tensors_write(path, named);
}
