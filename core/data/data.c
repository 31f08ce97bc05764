// Opening data: giving the source's fields their roles, and putting its points in a model's order.
#include "core/data/data.h"

#include "core/backend/profile.h"
#include "core/base/log.h"
#include "core/data/expectation.h"
#include "core/data/field_keys.h"
#include "core/data/frame_cache.h"
#include "core/data/gaps.h"
#include "core/data/weights.h"
#include "core/readers/reader.h"
#include "core/source/view.h"

enum { CLOCK_KINDS = 3 };

static bool lists(const ac_value *names, const char *name) {
  for (int i = 0; names && i < names->count; i++)
    if (strcmp(names->items[i]->string, name) == 0) return true;
  return false;
}

static bool add_named(ac_layout *draft, const ac_source *source, ac_role role, const char *name) {
  const char *key = ac_role_name(role);
  int index = ac_names_find(AC_FIELD_NAMES(source->fields), name);
  bool is_stored_solar = index >= 0 && strcmp(name, "solar") == 0;
  if (role == AC_FORCINGS && ac_is_clock(name) && !is_stored_solar) {
    if (source->timeline.calendar == AC_CALENDAR_NONE)
      return ac_refuse("data.forcings: %s needs dates, but %s has none; remove it", name, source->name);
    draft->roles[AC_CLOCKS].items[draft->roles[AC_CLOCKS].count++] = (ac_field){.name = name};
    return true;
  }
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

// `earlier` is the layout of a model that is fine-tuned, or NULL.
static const ac_layout *choose_roles(const ac_data *data, const ac_value *options, const ac_layout *earlier) {
  const ac_source *source = data->source;
  ac_layout draft = {.inputs = ac_get_integer(options, "inputs"),
                     .outputs = ac_get_integer(options, "outputs"),
                     .timeline = source->timeline,
                     .grid = data->grid,
                     .north_first = ac_grid_has_north_first(data->grid),
                     .time_stride = ac_get_integer(options, "time_stride"),
                     .mask = ac_value_get(options, "mask"),
                     .offset = ac_value_get(options, "offset")};
  for (ac_role role = 0; role < AC_ROLES; role++) {
    ac_fields all = ac_source_offers(source, role);
    if (!(draft.roles[role].items = ac_array_new(all.count + CLOCK_KINDS, sizeof(ac_field)))) return NULL;
    bool takes_the_rest = role >= AC_CONSTANTS || (role == AC_STATE && !ac_value_get(options, "fields"));
    for (int i = 0; takes_the_rest && i < all.count; i++) {
      const char *name = all.items[i].name;
      bool has_role =
          lists(ac_value_get(options, "forcings"), name) || lists(ac_value_get(options, "diagnostics"), name);
      // A constant mask is worth a model's knowing.
      bool auxiliary =
          role == AC_STATE ? ac_data_is_auxiliary(options, name) : strcmp(ac_get_string(options, "weights"), name) == 0;
      bool is_area = earlier && source->area_name && strcmp(source->area_name, name) == 0;
      bool was_taken = earlier && ac_names_find(AC_FIELD_NAMES(earlier->roles[role]), name) >= 0;
      if (has_role || (!was_taken && (auxiliary || is_area || all.items[i].is_coordinate))) continue;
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

static bool add_wanted(ac_request *request, ac_wanted_fields *list, const ac_layout *layout, ac_role role) {
  for (int i = 0; i < layout->roles[role].count; i++) {
    ac_wanted field = {.name = layout->roles[role].items[i].name, .key = ac_role_name(role)};
    if (!ac_request_add(request, list, field)) return false;
  }
  return true;
}

// Has points read in the order that a model was trained in. One that keeps no coordinates took them as stored.
static void request_order(ac_request *request, const ac_layout *layout) {
  if (layout->north_first) request->latitude_order = AC_NORTH_FIRST;
  request->keeps_pieces = layout->grid->seam == AC_SEAM_IGNORED || !ac_grid_is_placed(layout->grid);
}

// Only a model's state must be in the data. What the config names is still looked for, since it may say where in a
// file the fields lie.
static ac_request *request_for_model(const ac_value *options, const ac_layout *layout) {
  ac_request *request = ac_request_new(options);
  if (!request) return NULL;
  request->for_model = true;
  request->every_field = false;
  request_order(request, layout);
  request->target = layout->grid;
  for (int i = 0; i < request->required.count; i++)
    if (!ac_request_add(request, &request->optional, request->required.items[i])) return NULL;
  request->required = (ac_wanted_fields){0};
  if (!add_wanted(request, &request->required, layout, AC_STATE)) return NULL;
  for (int i = 0; i < request->optional.count; i++) {
    ac_wanted field = request->optional.items[i];
    if (ac_wanted_is_auxiliary(field) && !ac_request_add(request, &request->required, field)) return NULL;
  }
  if (!add_wanted(request, &request->optional, layout, AC_FORCINGS)) return NULL;
  if (!add_wanted(request, &request->optional, layout, AC_CONSTANTS)) return NULL;
  return add_wanted(request, &request->optional, layout, AC_DIAGNOSTICS) ? request : NULL;
}

// A model that was trained with cells missing gets them missing, and its forcings are not masked.
static const ac_value *options_for_model(const ac_value *given, const ac_layout *layout) {
  ac_value *options = ac_value_merge(ac_value_table(), "", given), *forcings = ac_value_list();
  if (layout->mask && !ac_value_get(given, "mask")) options = ac_value_set(options, "mask", layout->mask);
  // Checkpoints of format 1 numbered trajectories in byte order, and another order would put them in other parts.
  const char *files = ac_get_string(given, "files");
  if (!layout->time_stride && !ac_value_get(given, "order") && !(files && strcmp(files, "time") == 0))
    options = ac_set_string(options, "order", "bytes");
  // They were also trained on the numbers that plain arrays store, and on the earliest file's constants.
  if (!layout->time_stride && !ac_value_get(given, "attributes"))
    options = ac_set_boolean(options, "attributes", false);
  if (!layout->time_stride && !ac_value_get(given, "constants")) options = ac_set_string(options, "constants", "first");
  for (int i = 0; i < layout->roles[AC_FORCINGS].count; i++)
    forcings = ac_value_append(forcings, ac_value_string(layout->roles[AC_FORCINGS].items[i].name));
  if (!forcings) return NULL;
  return forcings->count ? ac_value_set(options, "forcings", forcings) : options;
}

static bool take_source(ac_data *data, ac_source *source, const ac_value *options) {
  data->source = ac_hold(data, source);
  if (!data->source || !ac_field_keys_check_names(source, options)) return false;
  data->grid = source->grid;
  data->options = ac_hold(data, ac_source_expand_names(source, options));
  return data->options;
}

// Data that a new model is to be built for.
static bool open_alone(ac_data *data, const ac_value *options) {
  if (!take_source(data, ac_source_open(options), options)) return false;
  data->on_layout_grid = true;
  if (!ac_data_settle_weights(data, NULL)) return false;
  data->layout = ac_hold(data, choose_roles(data, data->options, NULL));
  return data->layout;
}

// A file's name for messages about its points, with the keys that choose them by their order in it.
static const char *name_as_cut(const ac_source *source, const ac_value *options) {
  bool crops = ac_value_get(options, "crop"), coarsens = ac_value_get(options, "coarsen");
  if (!crops && !coarsens) return source->name;
  return ac_phrase("%s (after %s%s%s counted its points in their order)", source->name, crops ? "data.crop" : "",
                   crops && coarsens ? " and " : "", coarsens ? "data.coarsen" : "");
}

static bool open_for_model(ac_data *data, const ac_value *options, const ac_expectation *expected) {
  const ac_layout *layout = expected->layout;
  options = options_for_model(options, layout);
  if (!options) return false;
  ac_source *source = ac_source_open_request(options, request_for_model(options, layout));
  if (!source) return false;
  ac_grid_match match;
  if (!ac_expect_grid(source->grid, name_as_cut(source, options), expected, &match)) return false;
  if (match.difference) ac_finding("the model runs on another grid than it was trained on: %s", match.difference);
  if (ac_grid_is_placed(source->grid) && !ac_grid_is_placed(layout->grid))
    ac_log("the checkpoint keeps no coordinates, so only the sizes of the grid are checked; %s must have the points "
           "that the model was trained on, in the same order",
           source->name);
  if (!take_source(data, ac_source_select(source, &match.order, NULL), options)) return false;
  if (ac_grid_has_north_first(data->grid) && !layout->north_first)
    return ac_refuse("data.flip_latitude: %s has north first, but the model takes south first; remove this key",
                     source->name);
  if (!ac_expect_time(data->source, ac_get_integer(options, "time_stride"), expected)) return false;
  data->on_layout_grid = match.likeness == AC_SAME_POINTS;
  data->layout = ac_hold(data, layout);
  return data->layout && ac_data_settle_weights(data, expected);
}

// On the model's own points the weights are those that it was trained with, and elsewhere those of the new grid.
static bool open_for_tuning(ac_data *data, const ac_value *options, const ac_expectation *expected) {
  const ac_layout *earlier = expected->layout;
  ac_request *request = ac_request_new(options);
  if (!request) return false;
  request_order(request, earlier);
  request->target = earlier->grid;
  ac_source *source = ac_source_open_request(options, request);
  ac_grid_match match;
  if (!source || !ac_expect_grid(source->grid, source->name, expected, &match)) return false;
  if (match.difference) ac_log("fine-tuning on another grid: %s", match.difference);
  if (!take_source(data, ac_source_select(source, &match.order, NULL), options)) return false;
  if (ac_grid_has_north_first(data->grid) && !earlier->north_first)
    return ac_refuse("data.flip_latitude: %s has north first, but the model takes south first; remove this key",
                     source->name);
  data->on_layout_grid = match.likeness == AC_SAME_POINTS;
  if (!ac_data_settle_weights(data, data->on_layout_grid ? expected : NULL)) return false;
  data->layout = ac_hold(data, choose_roles(data, data->options, earlier));
  return data->layout;
}

// Finds each role's fields in the source, and takes from the layout what the source does not know.
static bool follow_layout(ac_data *data) {
  const ac_source *source = data->source;
  const ac_layout *layout = data->layout;
  if (layout->grid->states_boundary) data->bounded = layout->grid;
  if (data->grid->states_boundary) data->bounded = data->grid;
  data->timeline = ac_timeline_has_step(source->timeline) ? source->timeline : layout->timeline;
  data->timeline.calendar = source->timeline.calendar;
  ac_expectation expected = {.layout = layout, .other_grid = data->other_grid};
  for (ac_role role = 0; role < AC_ROLES; role++) {
    bool required = role == AC_STATE || role >= AC_CONSTANTS;
    data->channels[role] = ac_hold(data, ac_expect_fields(source, &expected, role, required));
    if (!data->channels[role]) return false;
  }
  return true;
}

static ac_data *open_data(const ac_value *options, const ac_expectation *expected) {
  // Only the user can tell whether these files are stored as the model's were.
  if (expected && expected->layout->offset && !ac_value_get(options, "offset"))
    return ac_refuse("data.offset: the model was trained with data.offset = %s; give the same, or 0 if these files "
                     "have it added already",
                     ac_value_describe(expected->layout->offset));
  ac_data *data = ac_object_new(sizeof *data, NULL);
  if (!data) return NULL;
  bool tunes = expected && expected->trains_again;
  data->other_grid = expected && expected->other_grid && !tunes;
  bool opened = tunes      ? open_for_tuning(data, options, expected)
                : expected ? open_for_model(data, options, expected)
                           : open_alone(data, options);
  if (!opened) return NULL;
  if (!follow_layout(data)) return NULL;
  if (!ac_data_find_weights(data, expected)) return NULL;
  if (tunes) data->on_layout_grid = true; // the layout is now their own

  if (ac_layout_has_solar(data->layout)) {
    data->sites = ac_hold(data, ac_sites_new(data->grid, NULL));
    if (!data->sites) return ac_explain("data.forcings: %s", data->source->name);
  }
  data->empty_frames = ac_hold(data, ac_empty_frames_new(data->source));
  if (!data->empty_frames) return NULL;
  data->split = ac_hold(data, ac_split_new(data->source, ac_value_get(options, "split")));
  if (!data->split) return NULL;
  data->cache = ac_hold(data, ac_frame_cache_new(data, 1e6 * ac_get_number(options, "cache_megabytes")));
  return data->cache ? data : NULL;
}

ac_data *ac_data_open(const ac_value *options, const ac_expectation *expected) {
  AC_PROFILE_AS("data loading");
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, options ? open_data(options, expected) : NULL);
}

static bool check_forcing_times(const ac_data *data, const ac_source *source) {
  ac_calendar calendar = data->timeline.calendar;
  if (calendar == AC_CALENDAR_NONE || !source->times || source->trajectories != 1 ||
      !ac_calendars_agree(calendar, source->timeline.calendar, source->times[0]))
    return ac_refuse("%s must be one series, dated in the calendar of %s", source->name, data->source->name);
  // Frames are matched by date, so those of a thinned series need not be thinned here.
  if (ac_get_integer(data->options, "time_stride") > 1) return true;
  return ac_expect_time(source, 1, &(ac_expectation){.layout = data->layout, .other_grid = true});
}

static ac_value *copy_keys(ac_value *to, const ac_value *from, ac_names keys) {
  for (int i = 0; i < keys.count; i++) {
    const ac_value *given = ac_value_get(from, ac_names_at(keys, i));
    if (given) to = ac_value_set(to, ac_names_at(keys, i), given);
  }
  return to;
}

ac_source *ac_data_open_beside(const ac_data *data, ac_value *options, ac_fields fields, bool undated) {
  static const char *const cuts[] = {"wrap_longitude", "crop", "region", "coarsen"};
  ac_value *names = ac_value_list();
  for (int i = 0; i < fields.count; i++) names = ac_value_append(names, ac_value_string(fields.items[i].name));
  options = ac_value_set(copy_keys(options, data->options, AC_NAMES(cuts, AC_COUNT(cuts))), "fields", names);
  ac_request *request = options ? ac_request_new(options) : NULL;
  if (!request) return NULL;
  request_order(request, data->layout);
  request->target = data->grid;
  request->undated = undated;
  request->takes_first_constants = true; // none of them is used
  ac_source *source = ac_source_open_request(options, request);
  if (!source) return NULL;
  ac_selection order;
  if (!ac_grid_order_like(source->grid, data->grid, &order))
    return ac_explain("%s and %s", data->source->name, name_as_cut(source, data->options));
  return ac_source_select(source, &order, NULL);
}

// Files of forcings are unpacked as the data are.
static ac_source *open_forcing_source(const ac_data *data, const ac_value *paths) {
  static const char *const packing[] = {"scale", "offset", "missing_value", "attributes"};
  ac_fields forcings = data->layout->roles[AC_FORCINGS];
  ac_value *names = ac_value_list();
  for (int i = 0; i < forcings.count; i++) names = ac_value_append(names, ac_value_string(forcings.items[i].name));
  ac_value *options = ac_value_set(ac_value_table(), "path", paths);
  options = ac_value_set(options, "forcings", names);
  return ac_data_open_beside(data, copy_keys(options, data->options, AC_NAMES(packing, AC_COUNT(packing))), forcings,
                             false);
}

ac_data *ac_data_with_forcings(const ac_data *data, const ac_value *paths) {
  if (!data->layout->roles[AC_FORCINGS].count)
    return ac_refuse("the model takes no forcings from a file; remove this key");
  ac_source *source = open_forcing_source(data, paths);
  if (!source || !check_forcing_times(data, source)) return NULL;

  ac_data *forced = source ? ac_object_new(sizeof *forced, NULL) : NULL;
  if (!ac_hold(forced, data)) return NULL;
  *forced = *data;
  ac_expectation expected = {.layout = data->layout, .other_grid = data->other_grid};
  forced->forcing_channels = ac_hold(forced, ac_expect_fields(source, &expected, AC_FORCINGS, true));
  forced->forcing_source = ac_hold(forced, source);
  return forced->forcing_channels && forced->forcing_source ? forced : NULL;
}
