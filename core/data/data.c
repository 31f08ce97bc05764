// Opening data: giving the source's fields their roles, and working out area weights.
#include "core/data/data.h"

#include "core/backend/profile.h"
#include "core/data/frame_cache.h"
#include "core/readers/reader.h"

static bool lists(const ac_value *names, const char *name) {
  for (int i = 0; names && i < names->count; i++)
    if (strcmp(names->items[i]->string, name) == 0) return true;
  return false;
}

static ac_fields offered(const ac_source *source, ac_role role) {
  return role == AC_CONSTANTS ? source->constants : role == AC_SCALARS ? source->scalars : source->fields;
}

static bool add_named(ac_layout *draft, const ac_source *source, ac_role role, const char *name) {
  const char *key = ac_role_name(role);
  if (role == AC_FORCINGS && ac_is_clock(name)) {
    if (source->timeline.calendar == AC_CALENDAR_NONE)
      return ac_refuse("data.forcings: %s needs dates, but %s has none; remove it", name, source->name);
    draft->roles[AC_CLOCKS].items[draft->roles[AC_CLOCKS].count++] = (ac_field){.name = name};
    return true;
  }
  int index = ac_names_find(AC_FIELD_NAMES(source->fields), name);
  if (index < 0)
    return ac_refuse("data.%s: %s has no time-varying field \"%s\"; %s", key, source->name, name,
                     ac_names_suggest(AC_FIELD_NAMES(source->fields), name));
  for (int other = 0; other < (int)role; other++)
    if (ac_names_find(AC_FIELD_NAMES(draft->roles[other]), name) >= 0)
      return ac_refuse("data.%s: \"%s\" is in data.%s too; a field has one role", key, name,
                       ac_role_name((ac_role)other));
  draft->roles[role].items[draft->roles[role].count++] = source->fields.items[index];
  return true;
}

static bool has_north_first(const ac_source *source) {
  for (const ac_axis *axis = source->axes; axis < source->axes + source->rank; axis++) {
    bool descends = axis->is_latitude && axis->coordinates && axis->size > 1;
    for (int64_t i = 1; descends && i < axis->size; i++) descends = axis->coordinates[i] < axis->coordinates[i - 1];
    if (descends) return true;
  }
  return false;
}

static const ac_layout *choose_roles(const ac_data *data, const ac_value *options) {
  const ac_source *source = data->source;
  ac_layout draft = {.inputs = ac_get_integer(options, "inputs"),
                     .outputs = ac_get_integer(options, "outputs"),
                     .timeline = source->timeline,
                     .grid = data->grid};
  draft.boundary = data->boundary;
  draft.north_first = has_north_first(source);
  for (ac_role role = 0; role < AC_ROLES; role++) {
    ac_fields all = offered(source, role);
    if (!(draft.roles[role].items = ac_array_new(all.count + 2, sizeof(ac_field)))) return NULL;
    bool takes_the_rest = role >= AC_CONSTANTS || (role == AC_STATE && !ac_value_get(options, "fields"));
    for (int i = 0; takes_the_rest && i < all.count; i++) {
      const char *name = all.items[i].name;
      if (!lists(ac_value_get(options, "forcings"), name) && !lists(ac_value_get(options, "diagnostics"), name) &&
          strcmp(ac_get_string(options, "weights"), name) != 0)
        draft.roles[role].items[draft.roles[role].count++] = all.items[i];
    }
  }
  for (ac_role role = 0; role <= AC_FORCINGS; role++) {
    const ac_value *names = ac_value_get(options, ac_role_name(role));
    for (int i = 0; names && i < names->count; i++)
      if (!add_named(&draft, source, role, names->items[i]->string)) return NULL;
  }
  if (!draft.roles[AC_STATE].count)
    return ac_refuse("data.fields: no field of %s is left for the state; take one out of forcings or diagnostics",
                     source->name);
  return ac_layout_new(&draft);
}

static const int *match_fields(const ac_source *source, const ac_layout *layout, ac_role role, bool required) {
  ac_fields wanted = layout->roles[role], all = offered(source, role);
  int *channels = ac_array_new(wanted.count, sizeof *channels);
  for (int i = 0; channels && i < wanted.count; i++) {
    const ac_field *field = &wanted.items[i];
    int index = channels[i] = ac_names_find(AC_FIELD_NAMES(all), field->name);
    if (index < 0 && required)
      return ac_refuse("%s lacks \"%s\", one of the model's %s; %s", source->name, field->name, ac_role_name(role),
                       ac_names_suggest(AC_FIELD_NAMES(all), field->name));
    if (index >= 0 && *field->units && *all.items[index].units && strcmp(field->units, all.items[index].units) != 0)
      return ac_refuse("%s has %s in \"%s\", but the model was trained on \"%s\"; convert the data", source->name,
                       field->name, all.items[index].units, field->units);
  }
  return channels;
}

static bool match_time_and_grid(const ac_source *source, const ac_layout *layout) {
  if (source->rank != layout->grid.ndim)
    return ac_refuse("%s has %d space axes, but the model has %d", source->name, source->rank, layout->grid.ndim);
  if (has_north_first(source) && !layout->north_first)
    return ac_refuse("data.flip_latitude: %s has north first, but the model takes south first; remove this key",
                     source->name);
  if (ac_timeline_has_step(source->timeline) && ac_timeline_has_step(layout->timeline) &&
      !ac_timeline_same_step(source->timeline, layout->timeline))
    return ac_refuse("%s has a time step of %s, but the model steps by %s; resample the data", source->name,
                     ac_timeline_describe(source->timeline), ac_timeline_describe(layout->timeline));
  return !layout->roles[AC_CLOCKS].count || source->timeline.calendar != AC_CALENDAR_NONE ||
         ac_refuse("the model needs %s, but %s has no dates", layout->roles[AC_CLOCKS].items[0].name, source->name);
}

static ac_tensor *latitude_weights(const ac_data *data) {
  for (int axis = 0; axis < data->grid.ndim; axis++) {
    const ac_axis *found = &data->source->axes[axis];
    if (!found->is_latitude || !found->coordinates) continue;
    ac_shape shape = {data->grid.ndim - axis, {found->size, 1, 1}};
    ac_tensor *degrees = ac_from_host(found->coordinates, shape, AC_FLOAT64, ac_cpu());
    return ac_broadcast_to(ac_relu(ac_cos(ac_multiply_number(degrees, M_PI / 180))), data->grid);
  }
  return ac_refuse("data.weights: %s has no latitude axis; name a field of cell areas, or use \"none\"",
                   data->source->name);
}

static ac_tensor *read_weights(const ac_data *data, const char *name, ac_start position) {
  ac_source *source = data->source;
  int constant = ac_names_find(AC_FIELD_NAMES(source->constants), name);
  int varying = ac_names_find(AC_FIELD_NAMES(source->fields), name);
  if (constant < 0 && varying < 0) return ac_refuse("data.weights: %s has no field \"%s\"", source->name, name);
  ac_tensor *all =
      ac_empty(ac_shape_join(data->grid, AC_SHAPE(constant < 0 ? 1 : source->constants.count)), AC_FLOAT32, ac_cpu());
  if (!all || !(constant < 0 ? ac_source_read(source, position.trajectory, position.frame, 1, &varying, 1, all->data)
                             : ac_source_read_constants(source, position.trajectory, all->data)))
    return NULL;
  return ac_fill_missing_number(ac_cast(ac_select(all, -1, AC_MAX(constant, 0)), AC_FLOAT64), 0);
}

// Files often repeat cell areas at every time, so such a field will do if it ends as it starts.
static ac_tensor *field_weights(const ac_data *data, const char *name) {
  int64_t last = data->source->trajectories - 1;
  ac_tensor *weights = read_weights(data, name, (ac_start){0});
  bool same = false;
  if (!weights ||
      !ac_tensors_equal(weights, read_weights(data, name, (ac_start){last, data->source->lengths[last] - 1}), &same))
    return NULL;
  if (!same)
    return ac_refuse(
        "data.weights: \"%s\" differs between the first and last frames of %s, but one set of weights serves them all; "
        "name a field that is constant, or mark cells as missing",
        name, data->source->name);
  double least = 0, most = 0;
  if (!ac_item(ac_min(weights, AC_ALL_AXES, false), &least) || !ac_item(ac_max(weights, AC_ALL_AXES, false), &most))
    return NULL;
  if (least < 0 || most <= 0)
    return ac_refuse("data.weights: \"%s\" runs from %g to %g, but weights must be 0 or more and not all 0", name,
                     least, most);
  return weights;
}

// The options that open a source with just these fields named, so that its others may be absent.
static ac_value *options_naming(const ac_value *options, ac_fields fields) {
  ac_value *names = ac_value_list(), *copy = ac_value_merge(ac_value_table(), "", options);
  for (int i = 0; i < fields.count; i++) names = ac_value_append(names, ac_value_string(fields.items[i].name));
  copy = ac_value_set(ac_value_set(copy, "forcings", ac_value_list()), "diagnostics", ac_value_list());
  return ac_value_set(copy, "fields", names);
}

static ac_value *ordered_as(const ac_layout *layout, ac_value *options) {
  return layout->north_first ? ac_value_set(options, "north_first", ac_value_boolean(true)) : options;
}

// Only a model's state must be in the data. So that readers still open the rest where they can, the options as they
// were given are under `configured`, and the names of the model's forcings and diagnostics are the keys of `optional`.
static ac_value *options_for(const ac_layout *layout, const ac_value *options) {
  ac_value *optional = ac_value_table(), *named = options_naming(options, layout->roles[AC_STATE]);
  const ac_fields others[] = {layout->roles[AC_FORCINGS], layout->roles[AC_DIAGNOSTICS]};
  for (int role = 0; role < AC_COUNT(others); role++)
    for (int i = 0; i < others[role].count; i++)
      optional = ac_value_set(optional, others[role].items[i].name, ac_value_boolean(true));
  return ordered_as(layout, ac_value_set(ac_value_set(named, "configured", options), "optional", optional));
}

static bool copy_boundary(ac_data *data) {
  int64_t *codes = ac_hold(data, ac_array_new(data->grid.ndim, 2 * sizeof *codes));
  for (int i = 0; codes && i < 2 * data->grid.ndim; i++) codes[i] = data->source->boundary[i / 2][i % 2];
  return (data->boundary = codes);
}

static ac_data *open_data(const ac_value *options, const ac_layout *layout) {
  ac_data *data = ac_object_new(sizeof *data, NULL);
  if (layout) options = options_for(layout, options);
  if (!data || !options || !(data->source = ac_hold(data, ac_source_open(options)))) return NULL;
  const ac_source *source = data->source;
  if (!(options = ac_source_expand_names(source, options))) return NULL;
  for (int axis = 0; axis < source->rank; axis++) data->grid.size[data->grid.ndim++] = source->axes[axis].size;
  if (!(data->options = ac_hold(data, options)) || (source->has_boundary && !copy_boundary(data))) return NULL;
  data->layout = layout = ac_hold(data, layout ? layout : choose_roles(data, options));
  if (!layout || !match_time_and_grid(source, layout)) return NULL;
  if (!data->boundary) data->boundary = layout->boundary;
  data->timeline = ac_timeline_has_step(source->timeline) ? source->timeline : layout->timeline;
  data->timeline.calendar = source->timeline.calendar;
  for (ac_role role = 0; role < AC_ROLES; role++) {
    bool required = role == AC_STATE || role >= AC_CONSTANTS;
    if (!(data->channels[role] = ac_hold(data, match_fields(source, layout, role, required)))) return NULL;
  }
  const char *weights = ac_get_string(options, "weights");
  if (strcmp(weights, "none") != 0) {
    ac_tensor *found = strcmp(weights, "latitude") == 0 ? latitude_weights(data) : field_weights(data, weights);
    if (!(data->weights = ac_hold(data, ac_contiguous(found)))) return NULL;
  }
  data->split = ac_hold(data, ac_split_new(source, ac_value_get(options, "split")));
  return data->split && (data->cache =
                             ac_hold(data, ac_frame_cache_new(data, 1e6 * ac_get_number(options, "cache_megabytes"))))
             ? data
             : NULL;
}

ac_data *ac_data_open(const ac_value *options, const ac_layout *layout) {
  AC_PROFILE_AS("data loading");
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, options ? open_data(options, layout) : NULL);
}

static bool check_forcing_source(const ac_data *data, const ac_source *source) {
  ac_calendar calendar = data->timeline.calendar;
  if (calendar == AC_CALENDAR_NONE || !source->times || source->trajectories != 1 ||
      !ac_calendars_agree(calendar, source->timeline.calendar, source->times[0]))
    return ac_refuse("%s must be one series, dated in the calendar of %s", source->name, data->source->name);
  if (!ac_grids_check_same(data->source->rank, data->source->axes, source->rank, source->axes))
    return ac_explain("%s and %s", data->source->name, source->name);
  // Frames are matched by date, so those of a thinned series need not be thinned here.
  return ac_get_integer(data->options, "time_stride") > 1 || match_time_and_grid(source, data->layout);
}

ac_data *ac_data_with_forcings(const ac_data *data, const ac_value *paths) {
  ac_fields forcings = data->layout->roles[AC_FORCINGS];
  if (!forcings.count) return ac_refuse("the model takes no forcings from a file; remove this key");
  ac_value *options = ac_value_set(options_naming(ac_value_table(), forcings), "path", paths);
  static const char *const shared[] = {"crop", "coarsen", "scale", "missing_value"};
  for (int i = 0; i < AC_COUNT(shared); i++)
    if (ac_value_get(data->options, shared[i]))
      options = ac_value_set(options, shared[i], ac_value_get(data->options, shared[i]));
  options = options ? ordered_as(data->layout, ac_options_check(ac_data_options, options, "")) : NULL;
  ac_source *source = options ? ac_source_open(options) : NULL;
  ac_data *forced = source && check_forcing_source(data, source) ? ac_object_new(sizeof *forced, NULL) : NULL;
  if (!ac_hold(forced, data)) return NULL;
  *forced = *data;
  forced->forcing_channels = ac_hold(forced, match_fields(source, data->layout, AC_FORCINGS, true));
  return forced->forcing_channels && (forced->forcing_source = ac_hold(forced, source)) ? forced : NULL;
}
