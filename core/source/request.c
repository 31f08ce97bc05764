#include "core/source/request.h"

#include <string.h>

#include "core/base/text.h"

const char *const ac_weights_keywords[] = {"auto", "grid", "latitude", "checkpoint", "none"};

bool ac_request_add(ac_request *request, ac_wanted_fields *list, ac_wanted field) {
  // The array doubles whenever its count reaches a power of two.
  if (!(list->count & (list->count - 1))) {
    ac_wanted *items = ac_hold(request, ac_array_new(AC_MAX(1, 2 * (int64_t)list->count), sizeof *items));
    if (!items) return false;
    if (list->count) memcpy(items, list->items, (size_t)list->count * sizeof *items);
    list->items = items;
  }
  list->items[list->count++] = field;
  return true;
}

// Whether the key takes this word for something that is worked out, and not read.
static bool is_keyword(const char *key, const char *name) {
  if (strcmp(key, "forcings") == 0) return strcmp(name, "time_of_day") == 0 || strcmp(name, "time_of_year") == 0;
  return strcmp(key, "weights") == 0 && ac_names_find(AC_NAMES(ac_weights_keywords, AC_WEIGHTS_KEYWORDS), name) >= 0;
}

static bool require(ac_request *request, const char *key, const char *name) {
  if (!name || is_keyword(key, name)) return true;
  // Sunlight is worked out unless the data have a field of that name.
  bool is_solar = strcmp(key, "forcings") == 0 && strcmp(name, "solar") == 0;
  return ac_request_add(request, is_solar ? &request->optional : &request->required,
                        (ac_wanted){.name = name, .key = key});
}

static bool require_named_fields(ac_request *request, const ac_value *data) {
  static const char *const keys[] = {"fields", "forcings", "diagnostics"};
  for (int k = 0; k < AC_COUNT(keys); k++) {
    const ac_value *names = ac_value_get(data, keys[k]);
    for (int i = 0; names && i < names->count; i++)
      if (!require(request, keys[k], names->items[i]->string)) return false;
  }
  if (!require(request, "mask", ac_get_string(ac_value_get(data, "mask"), "field"))) return false;
  return require(request, "weights", ac_get_string(data, "weights"));
}

ac_request *ac_request_new(const ac_value *data) {
  ac_request *request = ac_object_new(sizeof *request, NULL);
  if (!ac_hold(request, data)) return NULL;
  const ac_value *flip = ac_value_get(data, "flip_latitude");
  const ac_value *attributes = ac_value_get(data, "attributes");
  const char *order = ac_get_string(data, "order"), *constants = ac_get_string(data, "constants");
  *request = (ac_request){.every_field = !ac_value_get(data, "fields"),
                          .select = ac_value_get(data, "select"),
                          .axes = ac_value_get(data, "axes"),
                          .channels = ac_value_get(data, "channels"),
                          .ignores_attributes = attributes && !attributes->boolean,
                          .takes_first_constants = constants && strcmp(constants, "first") == 0,
                          .time = ac_get_string(data, "time"),
                          .files = ac_get_string(data, "files"),
                          .packing = ac_packing_stated_in(data),
                          .order = order && strcmp(order, "bytes") == 0 ? AC_BYTE_ORDER : AC_NATURAL_ORDER,
                          .allows_seen = ac_get_boolean(data, "allow_seen"),
                          .latitude_order = flip && !flip->boolean ? AC_AS_STORED : AC_SOUTH_FIRST};
  const ac_value *step = ac_value_get(data, "step");
  if (step && step->kind != AC_STRING) request->step.step = step->number;
  if (step && step->kind == AC_STRING && !ac_step_parse(step->string, &request->step)) return ac_explain("data.step");
  return require_named_fields(request, data) ? request : NULL;
}

bool ac_wanted_is_auxiliary(ac_wanted field) {
  return strcmp(field.key, "weights") == 0 || strcmp(field.key, "mask") == 0;
}

bool ac_wanted_has(ac_wanted_fields list, const char *name) {
  return ac_names_find(AC_NAMES(list.items, list.count), name) >= 0;
}

bool ac_request_names(const ac_request *request, const char *key, const char *name) {
  const ac_wanted_fields lists[] = {request->required, request->optional};
  for (int list = 0; list < AC_COUNT(lists); list++)
    for (int i = 0; i < lists[list].count; i++)
      if (strcmp(lists[list].items[i].key, key) == 0 && strcmp(lists[list].items[i].name, name) == 0) return true;
  return false;
}

bool ac_request_needs(const ac_request *request, const char *name) {
  return request->every_field || ac_wanted_has(request->required, name);
}
