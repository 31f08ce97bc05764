#include "core/model/checkpoint.h"

#include "core/backend/profile.h"
#include "core/base/file.h"
#include "core/base/version.h"
#include "core/grid/description.h"
#include "core/grid/match.h"
#include "core/model/calibration.h"
#include "core/model/rollout_options.h"
#include "core/store/tensor_file.h"

#define FORMAT "autocast checkpoint"

static ac_value *note_code(ac_value *attributes, const char *name, const ac_component *network) {
  return *network->code ? ac_set_string(attributes, name, network->code) : attributes;
}

bool ac_checkpoint_save(const char *path, const ac_model *model, const ac_value *weights, int64_t step,
                        const ac_value *resume) {
  AC_PROFILE_AS("writing files");
  ac_scope scope = ac_scope_enter();
  ac_value *attributes = ac_value_set(ac_value_table(), "format", ac_value_string(FORMAT));
  attributes = ac_value_set(attributes, "format_version", ac_value_integer(AC_CHECKPOINT_VERSION));
  attributes = ac_value_set(attributes, "autocast_version", ac_value_string(AC_VERSION));
  attributes = ac_value_set(attributes, "seed", ac_value_integer((int64_t)model->seed));
  attributes = ac_value_set(attributes, "step", ac_value_integer(step));
  attributes = ac_value_set(attributes, "architecture", ac_value_string(ac_value_to_json(model->architecture)));
  attributes = ac_value_set(attributes, "layout", ac_value_string(ac_value_to_json(model->layout->description)));
  attributes = note_code(attributes, "encoder_code", &model->encoder->type->component);
  if (model->processor) attributes = note_code(attributes, "processor_code", &model->processor->type->component);
  ac_value *tensors =
      ac_value_merge(ac_value_merge(ac_value_table(), "weights/", weights), "statistics/", model->statistics);
  attributes = ac_set_string(attributes, "grid", ac_value_to_json(ac_grid_describe(model->layout->grid)));
  tensors = ac_value_merge(tensors, "grid/", ac_grid_tensors(model->layout->grid));
  if (resume) tensors = ac_value_merge(tensors, "resume/", resume);
  bool ready = path && tensors && attributes &&
               (!model->calibration || ac_calibration_pack(model->calibration, tensors, attributes));
  return ac_scope_finish(scope, ready && ac_tensors_write_hdf5(path, tensors, attributes));
}

static ac_value *without_calibration(const ac_value *table) {
  ac_value *kept = table ? ac_value_table() : NULL;
  for (int i = 0; kept && i < table->count; i++)
    if (strncmp(table->keys[i], "calibration", strlen("calibration")) != 0)
      kept = ac_value_set(kept, table->keys[i], table->items[i]);
  return kept;
}

bool ac_checkpoint_calibrate(const char *path, const ac_model *model) {
  const ac_value *calibration = model ? model->calibration : NULL;
  ac_scope scope = ac_scope_enter();
  const ac_value *earlier = ac_tensors_read_hdf5_attributes(path);
  if (!earlier || (!calibration && !ac_value_get(earlier, "calibration"))) return ac_scope_finish(scope, earlier);
  ac_value *attributes = without_calibration(earlier), *tensors = without_calibration(ac_tensors_read(path, NULL));
  if (calibration) {
    const ac_value *stored = ac_value_get(ac_checkpoint_describe(path), "architecture");
    const ac_value *fitted = ac_rollout_options_copy(stored, model->architecture);
    const char *json = fitted ? ac_value_to_json(fitted) : NULL;
    attributes = json ? ac_set_string(attributes, "architecture", json) : NULL;
  }
  bool ready = attributes && tensors && (!calibration || ac_calibration_pack(calibration, tensors, attributes));
  return ac_scope_finish(scope, ready && ac_tensors_write_hdf5(path, tensors, attributes));
}

ac_value *ac_checkpoint_describe(const char *path) {
  const ac_value *attributes = ac_tensors_read_hdf5_attributes(path);
  if (!attributes) return NULL;
  const char *format = ac_get_string(attributes, "format"), *writer = ac_get_string(attributes, "autocast_version");
  if (!format || strcmp(format, FORMAT) != 0)
    return ac_refuse("%s is not an autocast checkpoint; those are in a run folder, as checkpoints/best.h5", path);
  int64_t version = ac_get_integer(attributes, "format_version");
  if (version > AC_CHECKPOINT_VERSION)
    return ac_refuse("%s has checkpoint format %lld, from autocast %s, but this version reads up to format %d; upgrade",
                     path, (long long)version, writer ? writer : "?", AC_CHECKPOINT_VERSION);
  if (version < 1) return ac_refuse("%s is damaged; use another copy. It has no format_version of 1 or more", path);
  ac_value *description = ac_value_set(ac_value_table(), "step", ac_value_integer(ac_get_integer(attributes, "step")));
  description = ac_value_set(description, "seed", ac_value_integer(ac_get_integer(attributes, "seed")));
  if (writer && strverscmp(writer, AC_VERSION) > 0)
    description = ac_value_set(description, "newer", ac_value_string(writer));
  static const char *const parts[] = {"architecture", "layout", "grid"};
  int count = version == 1 ? 2 : AC_COUNT(parts); // format 1 has no grid but the sizes in its layout
  for (int i = 0; i < count; i++) {
    const char *json = ac_get_string(attributes, parts[i]);
    const ac_value *part = json ? ac_value_from_json(json) : ac_refuse("it is absent");
    if (!part) return ac_explain("%s is damaged; use another copy. Its %s", path, parts[i]);
    description = ac_value_set(description, parts[i], part);
  }
  return description;
}

bool ac_is_checkpoint(const char *path) { return ac_value_get(ac_tensors_read_hdf5_attributes(path), "architecture"); }

ac_layout *ac_checkpoint_layout(const char *path, const ac_value *description) {
  const ac_value *stated = ac_value_get(description, "layout"), *placed = ac_value_get(description, "grid");
  ac_layout *bare = ac_layout_from_description(stated, NULL);
  if (!bare || !placed) return bare;
  const ac_value *tensors = ac_grid_description_has_tensors(placed) ? ac_tensors_read(path, "grid") : ac_value_table();
  const ac_grid *grid = tensors ? ac_grid_from_description(placed, tensors) : NULL;
  if (!grid) return NULL;
  if (!ac_shape_equal(grid->shape, bare->grid->shape) || grid->states_boundary != bare->grid->states_boundary)
    return ac_refuse("its grid and its layout disagree, so it is damaged; use another copy");
  return ac_layout_from_description(stated, grid);
}

bool ac_checkpoint_restore(const char *path, ac_model *model) {
  ac_scope scope = ac_scope_enter();
  const ac_value *statistics = model && ac_checkpoint_describe(path) ? ac_tensors_read(path, "statistics") : NULL;
  const ac_value *weights = !statistics                ? NULL
                            : model->parameters->count ? ac_tensors_read(path, "weights")
                                                       : model->parameters;
  if (!weights) return ac_scope_finish(scope, false);
  const char *name = ac_hold(model, ac_text("%s", path));
  if (!name) return ac_scope_finish(scope, false);
  // The statistics are tried first and set last, so that a refusal changes nothing.
  bool ok = ac_normalization_new(statistics, model->layout, model->residual,
                                 model->autoencoder ? model->autoencoder->latent : 0, model->device) &&
            ac_parameters_assign(model->parameters, weights) && ac_model_set_statistics(model, statistics);
  if (ok) model->checkpoint = name;
  return ac_scope_finish(scope, ok || ac_explain("%s", path));
}

static ac_model *load(const char *path, const ac_value *sampling, ac_device *device) {
  static const ac_option schema[] = {AC_MODEL_OPTIONS, {0}};
  const ac_value *description = ac_checkpoint_describe(path);
  if (!description) return NULL;
  const ac_layout *layout = ac_checkpoint_layout(path, description);
  const ac_value *options = layout ? ac_options_check(schema, ac_value_get(description, "architecture"), "") : NULL;
  // A new option or component needs no new format.
  if (!options && ac_get_string(description, "newer"))
    return ac_refuse("%s: %s. It is from autocast %s, and this is %s; upgrade, or register a component written in Lua",
                     path, ac_error_message(), ac_get_string(description, "newer"), AC_VERSION);
  if (layout && !options)
    return ac_refuse("%s: %s. If that component is written in Lua, register it before loading: in the config or "
                     "script, as it cannot be done from C or Fortran",
                     path, ac_error_message());
  const ac_value *chosen = sampling ? ac_rollout_options_replace(options, sampling) : options;
  ac_model *model = ac_model_new(chosen, layout, (ac_stream)ac_get_integer(description, "seed"), device);
  if (!model) return ac_explain("%s", path);
  if (!ac_checkpoint_restore(path, model) || !ac_calibration_load(path, model)) return NULL;
  return ac_drop_stale_calibration(model, options, chosen) ? model : NULL;
}

static ac_model *load_one(const char *path, const ac_value *sampling, ac_device *device) {
  ac_scope scope = ac_scope_enter();
  path = ac_path_expand_home(path);
  return ac_scope_return(scope, path && device ? load(path, sampling, device) : NULL);
}

ac_model *ac_checkpoint_load(const char *path, ac_device *device) { return load_one(path, NULL, device); }

const ac_value *ac_checkpoints_check(const ac_value *list, const char *path) {
  if (!list->count) return ac_refuse("%s: the list is empty; name at least one checkpoint", path);
  for (int i = 0; i < list->count; i++)
    if (!*list->items[i]->string) return ac_refuse("%s: expected a path, got an empty string", path);
  return list->count == 1 ? list->items[0] : list;
}

// One key of a layout's description as text, without the long and standard names of fields, which change nothing.
static const char *layout_text(const ac_layout *layout, const char *key) {
  for (ac_role role = 0; role < AC_ROLES; role++) {
    if (strcmp(key, ac_role_name(role)) != 0) continue;
    const char *text = "none";
    for (int i = 0; text && i < layout->roles[role].count; i++) {
      const ac_field *field = &layout->roles[role].items[i];
      text =
          ac_text(*field->units ? "%s%s%s (%s)" : "%s%s%s%s", i ? text : "", i ? ", " : "", field->name, field->units);
    }
    return text;
  }
  const ac_value *value = ac_value_get(layout->description, key);
  return value ? ac_value_to_json(value) : "none";
}

// Sets a phrase if two layouts with the same fields and sizes have them in other places.
static bool find_other_places(const ac_layout *first, const ac_layout *other, const char **difference) {
  ac_grid_match match;
  if (!ac_grid_compare(other->grid, first->grid, &match)) return false;
  *difference = match.difference;
  if (!match.difference && !ac_selection_is_all(&match.order, other->grid))
    *difference = "the points are in another order";
  // A checkpoint without coordinates took such a region in two pieces.
  bool joins = first->grid->seam == AC_SEAM_JOINED || other->grid->seam == AC_SEAM_JOINED;
  if (joins && ac_grid_is_placed(first->grid) != ac_grid_is_placed(other->grid))
    *difference = "the longitudes are in another order, since only one joined them across the seam";
  for (int i = 0; !*difference && i < first->predicted.count; i++) {
    const ac_field *own = &other->predicted.items[i], *wanted = &first->predicted.items[i];
    if (!ac_levels_agree(own, wanted))
      *difference =
          ac_phrase("%s lies at %s, against %s", own->name, ac_levels_describe(own), ac_levels_describe(wanted));
  }
  return true;
}

static bool check_same_layout(const ac_layout *first, const char *first_path, const ac_layout *other,
                              const char *path) {
  if (first->north_first != other->north_first)
    return ac_refuse("%s and %s cannot make one ensemble: only one takes north first; train both with the same "
                     "data.flip_latitude",
                     first_path, path);
  // The stride counts only where there is no time step, and checkpoints of format 1 do not tell theirs.
  const ac_value *keys =
      ac_value_merge(ac_value_merge(ac_value_table(), "", first->description), "", other->description);
  if (!keys) return false;
  for (int i = 0; i < keys->count; i++) {
    if (strcmp(keys->keys[i], "time_stride") == 0 &&
        (!first->time_stride || !other->time_stride || ac_timeline_has_step(first->timeline)))
      continue;
    const char *here = layout_text(other, keys->keys[i]), *there = layout_text(first, keys->keys[i]);
    if (!here || !there) return false;
    if (strcmp(here, there) != 0)
      return ac_refuse("%s and %s cannot make one ensemble: they differ in %s, with %s against %s; use checkpoints "
                       "that were trained on the same fields, frames and grid",
                       first_path, path, keys->keys[i], there, here);
  }
  const char *difference = NULL;
  if (!find_other_places(first, other, &difference)) return false;
  return !difference || ac_refuse("%s and %s cannot make one ensemble: in the second, %s; use checkpoints that were "
                                  "trained on the same grid",
                                  first_path, path, difference);
}

static ac_model *load_several(const ac_value *paths, const ac_value *sampling, ac_device *device) {
  ac_model *first = load_one(paths->items[0]->string, sampling, device);
  ac_model **others = first ? ac_hold(first, ac_array_new(paths->count - 1, sizeof(ac_model *))) : NULL;
  if (!others) return NULL;
  for (int i = 0; i < paths->count; i++) {
    const char *path = paths->items[i]->string;
    ac_model *model = i ? ac_hold(first, load_one(path, sampling, device)) : first;
    if (!model || !check_same_layout(first->layout, paths->items[0]->string, model->layout, path)) return NULL;
    if (!model->processor)
      return ac_refuse("%s holds only an autoencoder, which makes no forecast; leave it out", path);
    if (i) others[i - 1] = model;
  }
  if (paths->count > 1) first->calibration = NULL;
  first->others = others;
  first->other_count = paths->count - 1;
  return first;
}

ac_model *ac_checkpoints_load(const ac_value *paths, const ac_value *sampling, ac_device *device) {
  if (!paths) return NULL;
  if (paths->kind == AC_STRING) return load_one(paths->string, sampling, device);
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, load_several(paths, sampling, device));
}
