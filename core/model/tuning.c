#include "core/model/tuning.h"

#include "core/base/digest.h"
#include "core/base/log.h"
#include "core/data/provenance.h"
#include "core/data/statistics.h"
#include "core/grid/match.h"
#include "core/grid/units.h"
#include "core/model/channels.h"
#include "core/nn/periodic.h"

const ac_value *ac_tuning_periodic(const ac_value *option, const ac_model *source, const ac_grid *grid) {
  const ac_grid *earlier = source->layout->grid;
  unsigned axes = 0;
  if (!option || !ac_periodic_axes(option, earlier, earlier->rank, "periodic", &axes)) return NULL;
  ac_grid_match match;
  if (!ac_grid_compare(grid, earlier, &match)) return NULL;
  for (int axis = 0; match.likeness == AC_OTHER_DOMAIN && axis < grid->rank; axis++) {
    bool wraps = ac_axis_wraps(&grid->axes[axis]);
    if (wraps != ac_axis_wraps(&earlier->axes[axis])) axes = (axes & ~(1U << axis)) | (unsigned)wraps << axis;
  }
  return ac_periodic_option(axes, grid);
}

static const ac_field *find_field(const ac_layout *layout, const char *name, bool is_scalar) {
  for (ac_role role = 0; role < AC_ROLES; role++) {
    int index = ac_names_find(AC_FIELD_NAMES(layout->roles[role]), name);
    if (index >= 0 && is_scalar == (role == AC_SCALARS)) return &layout->roles[role].items[index];
  }
  return NULL;
}

// The statistics that are kept would be wrong in other units.
static bool check_units(const ac_layout *layout, const ac_layout *earlier) {
  for (ac_role role = 0; role < AC_ROLES; role++) {
    for (int i = 0; i < layout->roles[role].count; i++) {
      const ac_field *own = &layout->roles[role].items[i];
      const ac_field *trained = find_field(earlier, own->name, role == AC_SCALARS);
      if (trained && *trained->units && *own->units && !ac_units_agree(trained->units, own->units))
        return ac_refuse("checkpoint: the data have %s in \"%s\", but the model was trained on \"%s\"; convert them",
                         own->name, own->units, trained->units);
    }
  }
  return true;
}

ac_model *ac_tuning_model_new(const ac_value *options, const ac_layout *layout, const ac_model *source,
                              ac_device *device) {
  if (source->processor->type->closed_form)
    return ac_refuse("checkpoint: fitting %s would replace its weights; remove checkpoint to fit a new one, or train "
                     "to run this one",
                     source->processor->type->component.name);
  if (!check_units(layout, source->layout)) return NULL;
  // With the source's seed, since a network may keep draws that are not parameters.
  ac_model *model = ac_model_new(options, layout, source->seed, device);
  if (model && ac_value_get(options, "autoencoder") && !(model->autoencoder && model->autoencoder->parameters->count))
    return ac_refuse("autoencoder: the checkpoint's encoder has nothing to learn on its own; remove this stage");
  return model;
}

// Where a layout has a channel: the prefix of its role's statistics, and its place in them, or -1.
typedef struct {
  const char *prefix;
  ac_role role;
  int index;
} place;

static const char *const prefixes[AC_ROLES] = {[AC_STATE] = "",
                                               [AC_DIAGNOSTICS] = "",
                                               [AC_FORCINGS] = "forcing_",
                                               [AC_CONSTANTS] = "constant_",
                                               [AC_SCALARS] = "scalar_"};

static place place_in(const ac_layout *layout, ac_role role, int index) {
  int first = role == AC_DIAGNOSTICS ? layout->roles[AC_STATE].count : 0;
  return (place){.prefix = prefixes[role], .role = role, .index = first + index};
}

typedef struct {
  ac_value *own; // the model's statistics, whose tensors may be changed
  const ac_model *source;
  const ac_value *source_names[AC_ROLES];
  bool same_points;
} merger;

// A field keeps its scaling if it changes role.
static place find_place(const merger *m, const char *name, bool is_scalar) {
  for (ac_role role = 0; role < AC_ROLES; role++) {
    int index = prefixes[role] && is_scalar == (role == AC_SCALARS) ? ac_channel_find(m->source_names[role], name) : -1;
    if (index >= 0) return place_in(m->source->layout, role, index);
  }
  return (place){.index = -1};
}

static ac_tensor *channel_of(const ac_value *statistics, place at, const char *name) {
  const char *key = ac_text("%s%s", at.prefix, name);
  ac_tensor *all = key ? ac_table_tensor(statistics, key) : NULL;
  if (key && !all) return ac_fail("the statistic %s is missing", key);
  return ac_select(all, -1, at.index);
}

static bool keep(const merger *m, const char *name, place to, place from) {
  return ac_copy_into(channel_of(m->own, to, name), channel_of(m->source->statistics, from, name));
}

// The model has now seen both sets of data.
static bool widen_range(const merger *m, place to, place from) {
  ac_tensor *least = channel_of(m->own, to, "min"), *most = channel_of(m->own, to, "max");
  ac_tensor *lows = ac_stack(AC_TENSORS(least, channel_of(m->source->statistics, from, "min")), 0);
  ac_tensor *highs = ac_stack(AC_TENSORS(most, channel_of(m->source->statistics, from, "max")), 0);
  return ac_copy_into(least, ac_min(lows, AC_ALL_AXES, false)) && ac_copy_into(most, ac_max(highs, AC_ALL_AXES, false));
}

// A field is bounded at 0 by default only if it was before, and the new data do not fall below that.
static bool keep_floor(const merger *m, place to, place from) {
  double floored = 0, least = 0, most = 0;
  const ac_value *earlier = m->source->statistics;
  if (ac_value_get(earlier, "zero_floor") && !ac_item(channel_of(earlier, from, "zero_floor"), &floored)) return false;
  if (!ac_item(channel_of(m->own, to, "min"), &least) || !ac_item(channel_of(m->own, to, "max"), &most)) return false;
  return ac_fill(channel_of(m->own, to, "zero_floor"), floored != 0 && least >= -AC_ZERO_SLACK * fabs(most));
}

static bool keep_field(const merger *m, place to, place from) {
  const ac_value *earlier = m->source->statistics;
  if (!keep(m, "mean", to, from) || !keep(m, "std", to, from)) return false;
  if (to.role > AC_DIAGNOSTICS || from.role > AC_DIAGNOSTICS) return true;
  // A residual model gives the change of its state, but diagnostics themselves.
  bool same_output = to.role == from.role || !m->source->residual;
  if (same_output && !(keep(m, "output_mean", to, from) && keep(m, "output_std", to, from))) return false;
  if (ac_value_get(earlier, "data_std") && !keep(m, "data_std", to, from)) return false;
  bool has_physical = ac_value_get(earlier, "physical_mean") && ac_value_get(m->own, "physical_mean");
  if (has_physical && !(keep(m, "physical_mean", to, from) && keep(m, "physical_std", to, from))) return false;
  if (ac_value_get(m->own, "zero_floor") && !keep_floor(m, to, from)) return false;
  if (!m->same_points) return true;
  return keep(m, "climatology", to, from) && (!ac_value_get(earlier, "max") || widen_range(m, to, from));
}

static bool keep_role(const merger *m, const ac_layout *layout, ac_role role) {
  const ac_value *names = ac_role_channels(layout, role);
  for (int i = 0; names && i < names->count; i++) {
    place from = find_place(m, names->items[i]->string, role == AC_SCALARS);
    if (from.index >= 0 && !keep_field(m, place_in(layout, role, i), from)) return false;
  }
  return names;
}

// The processor knows the latents as the source scaled them, whether or not the encoder is frozen now.
static bool keep_latents(const merger *m, const ac_model *model) {
  static const char *const keys[] = {"latent_mean", "latent_std", "latent_change"};
  const ac_value *names = ac_latent_channels(model), *earlier = ac_latent_channels(m->source);
  if (!names || !earlier) return false;
  for (int k = 0; k < AC_COUNT(keys); k++) {
    if (!ac_value_get(m->own, keys[k]) &&
        !ac_table_put(m->own, keys[k], ac_full(AC_SHAPE(names->count), k ? 1 : 0, AC_FLOAT64, ac_cpu())))
      return false;
    for (int i = 0; i < names->count; i++) {
      place from = {.prefix = "", .index = ac_channel_find(earlier, names->items[i]->string)};
      if (from.index >= 0 && !keep(m, keys[k], (place){.prefix = "", .index = i}, from)) return false;
    }
  }
  return true;
}

static const ac_value *anomaly_fields(const ac_model *model) {
  ac_value *names = ac_value_list();
  for (int i = 0; model->transforms && i < model->layout->predicted.count; i++)
    if (model->transforms->fields[i].kind == AC_ANOMALY)
      names = ac_value_append(names, ac_value_string(model->layout->predicted.items[i].name));
  return names;
}

// All fields' normals share their slots, so the source's serve only if they cover every field.
static bool keep_normals(const merger *m, const ac_model *model) {
  const ac_value *names = anomaly_fields(model), *earlier = anomaly_fields(m->source);
  if (!names || !earlier) return false;
  if (!names->count || !earlier->count) return true;
  const ac_value *stored = m->source->statistics, *smoothing = ac_value_get(stored, "anomaly_smoothing");
  bool serves =
      m->same_points && (!smoothing || model->layout->timeline.calendar == m->source->layout->timeline.calendar);
  ac_tensor **means = ac_array_new(names->count, sizeof(ac_tensor *));
  if (!means) return false;
  for (int i = 0; serves && i < names->count; i++) {
    int index = ac_channel_find(earlier, names->items[i]->string);
    serves = index >= 0;
    if (serves) means[i] = ac_slice(ac_table_tensor(stored, "anomaly_means"), -1, index, 1);
  }
  if (!serves) {
    ac_log("the checkpoint's climatology is of other points, dates or fields, so anomalies are from the new one");
    return true;
  }
  return ac_table_put(m->own, "anomaly_means", ac_concat(means, names->count, -1)) &&
         ac_value_set(m->own, "anomaly_slots", ac_value_get(stored, "anomaly_slots")) &&
         (!smoothing || ac_value_set(m->own, "anomaly_smoothing", smoothing));
}

// The data may hold the tensors that the model has.
static ac_value *copy_statistics(const ac_value *statistics, bool with_latents) {
  ac_value *copy = ac_value_table();
  for (int i = 0; i < statistics->count; i++)
    if (with_latents || strncmp(statistics->keys[i], "latent_", strlen("latent_")) != 0)
      copy = ac_table_put(copy, statistics->keys[i], ac_clone(statistics->items[i]->object));
  return copy;
}

static bool keep_statistics(ac_model *model, const ac_model *source) {
  const ac_grid *grid = model->layout->grid, *earlier = source->layout->grid;
  ac_grid_match match;
  if (!ac_grid_compare(grid, earlier, &match)) return false;
  // An autoencoder that is trained on its own gives its latents as they are.
  bool scales_latents = model->processor && ac_value_get(source->statistics, "latent_mean");
  // A checkpoint without coordinates may be of any place of that size.
  bool same_points = match.likeness == AC_SAME_POINTS && ac_grid_is_placed(grid) == ac_grid_is_placed(earlier);
  merger m = {.own = copy_statistics(model->statistics, scales_latents), .source = source, .same_points = same_points};
  if (!m.own) return false;
  if (ac_value_get(source->statistics, "data_std") && !ac_value_get(m.own, "data_std") &&
      !ac_table_put(m.own, "data_std", ac_clone(ac_table_tensor(m.own, "std"))))
    return false;
  for (ac_role role = 0; role < AC_ROLES; role++) {
    m.source_names[role] = ac_role_channels(source->layout, role);
    if (!m.source_names[role]) return false;
  }
  for (ac_role role = 0; role < AC_ROLES; role++)
    if (prefixes[role] && !keep_role(&m, model->layout, role)) return false;
  if (!keep_normals(&m, model) || !ac_provenance_inherit(m.own, source->statistics)) return false;
  if (scales_latents && !keep_latents(&m, model)) return false;
  return ac_model_set_statistics(model, m.own);
}

bool ac_tuning_keep_statistics(ac_model *model, const ac_model *source) {
  if (!model->statistics) return ac_fail("the model has no statistics yet");
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, keep_statistics(model, source));
}

static bool digest_tensors(const ac_value *table, uint64_t *digest) {
  for (int i = 0; i < table->count; i++) {
    ac_scope scope = ac_scope_enter();
    const ac_tensor *x = table->items[i]->object;
    const void *values = ac_to_host(x, x->dtype);
    if (values) *digest = ac_digest(*digest, values, ac_tensor_bytes(x));
    if (!ac_scope_finish(scope, values)) return false;
  }
  return true;
}

bool ac_tuning_digest(const ac_model *source, uint64_t *digest) {
  *digest = 0;
  return digest_tensors(source->parameters, digest) && digest_tensors(source->statistics, digest);
}
