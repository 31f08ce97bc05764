// Building a model from its options.
#include "core/model/model.h"

#include "core/backend/profile.h"
#include "core/model/wrapping.h"
#include "core/nn/weights.h"

const char *const ac_rollout_choices[] = {"latent", "ambient", NULL};

static const ac_option model_options[] = {AC_MODEL_OPTIONS};

// Copies into `architecture` those of `options` that have this effect.
static ac_value *take_options(ac_value *architecture, const ac_value *options, ac_effect effect) {
  for (int i = 0; i < AC_COUNT(model_options); i++) {
    const ac_value *given = ac_value_get(options, model_options[i].name);
    if (given && model_options[i].affects == effect)
      architecture = ac_value_set(architecture, model_options[i].name, given);
  }
  return architecture;
}

// Fills in a size that the data decide, or checks the one that was given.
static ac_value *settle(ac_value *processor, const char *key, const ac_value *size) {
  const ac_value *given = ac_value_get(processor, key);
  bool equal = true;
  if (!processor || !size || (given && !ac_values_equal(given, size, &equal))) return NULL;
  if (equal) return ac_value_set(processor, key, size);
  return ac_refuse("processor.%s: the data and encoder give %s, not %s; remove this key", key, ac_value_describe(size),
                   ac_value_describe(given));
}

static ac_value *processor_options(const ac_value *given, const ac_encoder *encoder, const ac_layout *layout) {
  if (!given) return ac_refuse("processor: missing; name one, such as { type = \"fno\", modes = { 16, 16 } }");
  ac_value *options = ac_value_merge(ac_value_table(), "", given), *grid = ac_value_list();
  for (int axis = 0; axis < encoder->grid.ndim; axis++)
    grid = ac_value_append(grid, ac_value_integer(encoder->grid.size[axis]));
  options = settle(options, "in_channels", ac_value_integer(encoder->in_channels));
  options = settle(options, "out_channels", ac_value_integer(encoder->out_channels));
  options = settle(options, "grid", grid);
  bool unconditioned = ac_value_get(given, "cond") && ac_get_integer(given, "cond") == 0;
  int64_t cond = encoder->shapes.scalars + (layout->grid->states_boundary ? 2 * layout->grid->rank : 0);
  return unconditioned ? options : settle(options, "cond", ac_value_integer(cond));
}

// A component's options as a checkpoint keeps them: it has the weights themselves, and needs no file of them.
static ac_value *without_weights(const char *kind, const ac_value *component) {
  bool has_file = ac_weights_path(kind, component);
  ac_value *kept = ac_value_table();
  for (int i = 0; i < component->count; i++)
    if (!has_file || strcmp(component->keys[i], "weights") != 0)
      kept = ac_value_set(kept, component->keys[i], component->items[i]);
  return kept;
}

// Sets the autoencoder, if the encoder is one, and returns the options of the encoder of states, whose `shapes` it
// sets.
static const ac_value *make_autoencoder(ac_model *model, const ac_value *options, ac_frame_shapes *shapes) {
  static const ac_option component = {.name = "", .type = AC_OPTION_COMPONENT, .kind = "encoder"};
  const ac_value *given = ac_value_get(options, "encoder"), *frozen = ac_value_get(given, "frozen");
  const ac_encoder_type *type = ac_registry_find("encoder", ac_get_string(given, "type"));
  if (!type || !type->compress) return type ? given : NULL;
  const ac_encoder *autoencoder = model->autoencoder =
      ac_hold(model, ac_encoder_new(given, *shapes, ac_stream_named(model->seed, "encoder"), model->device));
  if (!autoencoder) return NULL;
  bool trained =
      ac_value_get(given, "weights") || ac_value_get(options, "autoencoder") || !autoencoder->parameters->count;
  model->frozen = ac_value_get(options, "processor") && (frozen ? frozen->boolean : trained);
  shapes->state = shapes->predicted = autoencoder->latent;
  shapes->grid = type->latent_grid(autoencoder, shapes->grid);
  shapes->geometry = ac_grid_resized(shapes->geometry, shapes->grid);
  if (!shapes->geometry) return NULL;
  ac_value *folding = ac_value_from_json("{\"type\": \"permute_concat\", \"order\": \"t c\"}");
  folding = ac_value_set(folding, "with_constants", ac_value_get(given, "with_constants"));
  return folding ? ac_option_check(&component, folding, "encoder") : NULL;
}

static ac_value *describe(const ac_model *model, const ac_value *options, const ac_value *processor) {
  const ac_value *given = ac_value_get(options, "encoder");
  ac_value *encoder =
      model->autoencoder ? without_weights("encoder", given) : ac_value_merge(ac_value_table(), "", given);
  if (model->autoencoder && model->autoencoder->parameters->count)
    encoder = ac_value_set(encoder, "frozen", ac_value_boolean(model->frozen));
  ac_value *architecture = ac_value_set(ac_value_table(), "encoder", encoder);
  architecture = take_options(architecture, options, AC_AFFECTS_MODEL);
  if (model->transforms) architecture = ac_value_set(architecture, "transform", ac_value_get(options, "transform"));
  if (processor) architecture = ac_value_set(architecture, "processor", without_weights("processor", processor));
  return architecture;
}

static bool collect_parameters(ac_model *model) {
  ac_value *all = ac_value_table(), *trained = ac_value_table();
  if (model->processor) trained = ac_value_merge(trained, "processor.", model->processor->parameters);
  all = ac_value_merge(all, "encoder.", (model->autoencoder ? model->autoencoder : model->encoder)->parameters);
  model->parameters = ac_hold(model, ac_value_merge(all, "", trained));
  return (model->trained = ac_hold(model, model->frozen ? trained : model->parameters)) && model->parameters;
}

static bool take_transforms(ac_model *model, const ac_value *options, const ac_value *statistics) {
  const ac_value *option = ac_value_get(options, "transform");
  if (!option || !option->count) return true;
  const ac_transforms *transforms = ac_hold(model, ac_transforms_new(option, model->layout, statistics, model->device));
  if (transforms) model->transforms = transforms;
  return transforms;
}

static ac_model *make(const ac_value *options, const ac_layout *layout, ac_stream stream, ac_device *device) {
  ac_model *model = ac_object_new(sizeof *model, NULL);
  if (!ac_hold(model, layout)) return NULL;
  *model =
      (ac_model){.layout = layout, .residual = ac_get_boolean(options, "residual"), .seed = stream, .device = device};
  ac_frame_shapes shapes = {.inputs = layout->inputs,
                            .outputs = layout->outputs,
                            .state = layout->roles[AC_STATE].count,
                            .predicted = layout->predicted.count,
                            .forcings = ac_layout_forcing_channels(layout),
                            .constants = layout->roles[AC_CONSTANTS].count,
                            .scalars = layout->roles[AC_SCALARS].count,
                            .grid = layout->grid->shape,
                            .geometry = layout->grid};
  const ac_value *wrapped = ac_wrapping_settle("encoder", ac_value_get(options, "encoder"), layout->grid);
  options = ac_value_set(ac_value_merge(ac_value_table(), "", options), "encoder", wrapped);
  if (!options || !take_transforms(model, options, NULL)) return NULL;
  const ac_value *encoder = make_autoencoder(model, options, &shapes), *processor = ac_value_get(options, "processor");
  shapes.state += ac_get_integer(ac_value_get(options, "input_noise"), "channels");
  model->encoder = ac_hold(model, ac_encoder_new(encoder, shapes, ac_stream_named(stream, "encoder"), device));
  if (!model->encoder) return NULL;
  if (processor || !model->autoencoder) {
    const ac_grid *geometry = ac_grid_resized(layout->grid, model->encoder->grid);
    processor = ac_wrapping_settle("processor", processor_options(processor, model->encoder, layout), geometry);
    model->processor = ac_hold(model, ac_processor_new_on(processor, geometry, stream, device));
    if (!model->processor) return NULL;
  }
  model->architecture = ac_hold(model, describe(model, options, processor));
  return model->architecture && collect_parameters(model) && ac_model_configure(model, options) ? model : NULL;
}

// A copy with these bounds, which has no such key if nobody has asked for any.
static ac_value *with_bounds(const ac_value *architecture, const ac_value *bounds) {
  if (!architecture || !bounds) return NULL;
  ac_value *copy = ac_value_table();
  for (int i = 0; i < architecture->count; i++)
    if (strcmp(architecture->keys[i], "bounds") != 0)
      copy = ac_value_set(copy, architecture->keys[i], architecture->items[i]);
  return bounds->kind == AC_TABLE && !bounds->count ? copy : ac_value_set(copy, "bounds", bounds);
}

static bool configure(ac_model *model, const ac_value *options) {
  const ac_value *stated = ac_value_get(options, "bounds");
  if (!stated || stated->kind == AC_STRING) stated = model->stated_bounds;
  if (stated && !ac_hold(model, stated)) return false;
  ac_value *architecture = ac_value_merge(ac_value_table(), "", model->architecture);
  architecture = take_options(architecture, options, AC_AFFECTS_ROLLOUTS);
  architecture = with_bounds(architecture, ac_bounds_settle(stated, model->statistics, model->layout));
  if (!ac_hold(model, architecture)) return false;
  const char *rollout = ac_get_string(architecture, "rollout");
  bool latent = rollout ? strcmp(rollout, "latent") == 0 : model->frozen;
  if (latent && !model->autoencoder)
    return ac_refuse(
        "rollout: the encoder %s has no latent frames to feed back; choose dc or fourier, or remove this key",
        model->encoder->type->component.name);
  const ac_constraints *constraints = NULL;
  if (ac_constraints_wanted(architecture) &&
      !(constraints = ac_hold(model, ac_constraints_new(architecture, model->layout, model->device))))
    return false;
  model->architecture = architecture;
  model->stays_latent = latent;
  model->constraints = constraints;
  model->stated_bounds = stated;
  return true;
}

bool ac_model_configure(ac_model *model, const ac_value *options) {
  ac_scope scope = ac_scope_enter();
  bool ok = model && options;
  for (int i = 0; ok && i <= model->other_count; i++) ok = configure(ac_model_of_member(model, i), options);
  return ac_scope_finish(scope, ok);
}

// An autoencoder that suits any resolution gives the processor the same latent grid for each.
static bool suits_any_resolution(const ac_model *model) {
  if (model->autoencoder) return model->autoencoder->type->any_resolution;
  return model->encoder->type->any_resolution && model->processor->type->any_resolution;
}

ac_expectation ac_model_expectation(const ac_model *model) {
  ac_expectation expected = {.layout = model->layout,
                             .weights = ac_table_tensor(model->statistics, "area"),
                             .any_resolution = suits_any_resolution(model),
                             .other_grid = model->other_grid};
  for (int i = 0; i < model->other_count; i++)
    expected.any_resolution = expected.any_resolution && suits_any_resolution(model->others[i]);
  for (int i = -1; i < model->other_count; i++) {
    const ac_transforms *transforms = (i < 0 ? model : model->others[i])->transforms;
    expected.has_normals = expected.has_normals || (transforms && transforms->anomalies);
    expected.has_cycles = expected.has_cycles || ac_transforms_need_times(transforms);
  }
  return expected;
}

bool ac_model_is_random(const ac_model *model) {
  return ac_value_get(model->architecture, "input_noise") ||
         (model->processor && (model->processor->noise || model->processor->type->loss));
}

ac_model *ac_model_new(const ac_value *options, const ac_layout *layout, ac_stream stream, ac_device *device) {
  AC_PROFILE_AS("weights");
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, options && layout && device ? make(options, layout, stream, device) : NULL);
}

bool ac_model_set_statistics(ac_model *model, const ac_value *statistics) {
  if (!model) return false;
  const ac_normalization *normalization = ac_normalization_new(
      statistics, model->layout, model->residual, model->autoencoder ? model->autoencoder->latent : 0, model->device);
  if (!ac_hold(model, normalization) || !ac_hold(model, statistics)) return false;
  if (!take_transforms(model, model->architecture, statistics)) return false;
  model->normalization = normalization;
  model->statistics = statistics;
  return configure(model, NULL);
}

ac_tensor *ac_model_climatology(const ac_model *model) {
  if (!model->normalization) return ac_fail("the model has no statistics yet");
  ac_tensor *means = model->normalization->climatology;
  ac_axes space = ac_axes_between(0, model->layout->grid->rank);
  ac_tensor *total = ac_sum(ac_fill_missing_number(means, 0), space, false);
  return ac_fill_missing(means, ac_divide(total, ac_sum(ac_equal(means, means), space, false)));
}

const char *ac_model_unused_constants(const ac_model *model) {
  const char *text = "";
  for (ac_role role = AC_CONSTANTS; role <= AC_SCALARS && !model->encoder->uses_constants; role++) {
    ac_fields fields = model->layout->roles[role];
    if (fields.count && !(role == AC_SCALARS && model->processor && model->processor->cond))
      text = ac_phrase("%s%s%s", text, *text ? ", " : "", ac_names_join(AC_FIELD_NAMES(fields)));
  }
  return text;
}
