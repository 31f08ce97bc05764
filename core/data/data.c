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

static bool add_wanted(ac_request *request, ac_wanted_fields *list, const ac_layout *layout, ac_role role) {
  for (int i = 0; i < layout->roles[role].count; i++) {
    ac_wanted field = {.name = layout->roles[role].items[i].name, .key = ac_role_name(role)};
    if (!ac_request_add(request, list, field)) return false;
  }
  return true;
}

// Only a model's state must be in the data. What the config names is still looked for, since it may say where in a
// file the fields lie.
static ac_request *request_for_model(const ac_value *options, const ac_layout *layout) {
  ac_request *request = ac_request_new(options);
  if (!request) return NULL;
  request->for_model = true;
  request->every_field = false;
  if (layout->north_first) request->latitude_order = AC_NORTH_FIRST;
  request->optional = request->required;
  request->required = (ac_wanted_fields){0};
  if (!add_wanted(request, &request->required, layout, AC_STATE)) return NULL;
  for (int i = 0; i < request->optional.count; i++) {
    ac_wanted field = request->optional.items[i];
    if (strcmp(field.key, "weights") == 0 && !ac_request_add(request, &request->required, field)) return NULL;
  }
  if (!add_wanted(request, &request->optional, layout, AC_FORCINGS)) return NULL;
  return add_wanted(request, &request->optional, layout, AC_DIAGNOSTICS) ? request : NULL;
}

static bool open_source(ac_data *data, const ac_value *options, const ac_layout *layout) {
  const ac_request *request = layout ? request_for_model(options, layout) : ac_request_new(options);
  data->source = ac_hold(data, ac_source_open_request(options, request));
  if (!data->source) return false;
  const ac_source *source = data->source;
  for (int axis = 0; axis < source->rank; axis++) data->grid.size[data->grid.ndim++] = source->axes[axis].size;
  data->options = ac_hold(data, ac_source_expand_names(source, options));
  return data->options != NULL;
}

static bool copy_boundary(ac_data *data) {
  if (!data->source->has_boundary) return true;
  int64_t *codes = ac_hold(data, ac_array_new(data->grid.ndim, 2 * sizeof *codes));
  if (!codes) return false;
  for (int i = 0; i < 2 * data->grid.ndim; i++) codes[i] = data->source->boundary[i / 2][i % 2];
  data->boundary = codes;
  return true;
}

// Finds each role's fields in the source, and takes from the layout what the source does not know.
static bool follow_layout(ac_data *data) {
  const ac_source *source = data->source;
  const ac_layout *layout = data->layout;
  if (!match_time_and_grid(source, layout)) return false;
  if (!data->boundary) data->boundary = layout->boundary;
  data->timeline = ac_timeline_has_step(source->timeline) ? source->timeline : layout->timeline;
  data->timeline.calendar = source->timeline.calendar;
  for (ac_role role = 0; role < AC_ROLES; role++) {
    bool required = role == AC_STATE || role >= AC_CONSTANTS;
    data->channels[role] = ac_hold(data, match_fields(source, layout, role, required));
    if (!data->channels[role]) return false;
  }
  return true;
}

static bool choose_weights(ac_data *data) {
  const char *choice = ac_get_string(data->options, "weights");
  if (strcmp(choice, "none") == 0) return true;
  ac_tensor *weights = strcmp(choice, "latitude") == 0 ? latitude_weights(data) : field_weights(data, choice);
  data->weights = ac_hold(data, ac_contiguous(weights));
  return data->weights != NULL;
}

static ac_data *open_data(const ac_value *options, const ac_layout *layout) {
  ac_data *data = ac_object_new(sizeof *data, NULL);
  if (!data) return NULL;
  if (!open_source(data, options, layout)) return NULL;
  if (!copy_boundary(data)) return NULL;

  data->layout = ac_hold(data, layout ? layout : choose_roles(data, data->options));
  if (!data->layout) return NULL;
  if (!follow_layout(data)) return NULL;
  if (!choose_weights(data)) return NULL;

  data->split = ac_hold(data, ac_split_new(data->source, ac_value_get(options, "split")));
  if (!data->split) return NULL;
  data->cache = ac_hold(data, ac_frame_cache_new(data, 1e6 * ac_get_number(options, "cache_megabytes")));
  return data->cache ? data : NULL;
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

// Files of forcings are cut and unpacked as the data are.
static ac_source *open_forcing_source(const ac_data *data, const ac_value *paths) {
  static const char *const shared[] = {"crop", "coarsen", "scale", "missing_value"};
  ac_fields forcings = data->layout->roles[AC_FORCINGS];
  ac_value *names = ac_value_list();
  for (int i = 0; i < forcings.count; i++) names = ac_value_append(names, ac_value_string(forcings.items[i].name));
  ac_value *options = ac_value_set(ac_value_table(), "path", paths);
  options = ac_value_set(options, "fields", names);
  for (int i = 0; i < AC_COUNT(shared); i++) {
    const ac_value *given = ac_value_get(data->options, shared[i]);
    if (given) options = ac_value_set(options, shared[i], given);
  }
  ac_request *request = ac_request_new(options);
  if (!request) return NULL;
  if (data->layout->north_first) request->latitude_order = AC_NORTH_FIRST;
  return ac_source_open_request(options, request);
}

ac_data *ac_data_with_forcings(const ac_data *data, const ac_value *paths) {
  if (!data->layout->roles[AC_FORCINGS].count)
    return ac_refuse("the model takes no forcings from a file; remove this key");
  ac_source *source = open_forcing_source(data, paths);
  if (!source || !check_forcing_source(data, source)) return NULL;
  ac_data *forced = ac_object_new(sizeof *forced, NULL);
  if (!ac_hold(forced, data)) return NULL;
  *forced = *data;
  forced->forcing_channels = ac_hold(forced, match_fields(source, data->layout, AC_FORCINGS, true));
  forced->forcing_source = ac_hold(forced, source);
  return forced->forcing_channels && forced->forcing_source ? forced : NULL;
}
