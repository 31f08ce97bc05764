// Which of a store's variables a request means, which only serve others, and what their channels are called.
#include <string.h>

#include "core/readers/cf.h"

// Whether a field's name is a variable's, with or without a level after it.
static bool stands_for(const char *field, const char *variable) {
  size_t length = strlen(variable);
  return strncmp(field, variable, length) == 0 && (!field[length] || field[length] == '_');
}

static bool lists_path(ac_wanted_fields list, const char *path) {
  for (int i = 0; i < list.count; i++)
    if (stands_for(list.items[i].name + (*list.items[i].name == '/'), path)) return true;
  return false;
}

// A model knows its fields without their groups, which the config beside it may give.
typedef enum { NO_CLAIM, IN_SOME_GROUP, IN_ROOT, IN_GIVEN_GROUP, BY_PATH } claim;

static claim claim_of(const ac_store *store, const ac_request *request, int variable, const char *name) {
  const char *path = store->variables[variable].name;
  if (!ac_store_is_in_group(store, variable)) return stands_for(name, path) ? IN_ROOT : NO_CLAIM;
  if (stands_for(name + (*name == '/'), path)) return BY_PATH;
  if (!stands_for(name, ac_store_variable_name(store, variable))) return NO_CLAIM;
  return lists_path(request->optional, path) && !lists_path(request->required, path) ? IN_GIVEN_GROUP : IN_SOME_GROUP;
}

// `*rival` becomes a variable that has as good a claim, or -1.
static int find_field(const ac_store *store, const ac_request *request, const char *name, int *rival) {
  int found = -1;
  size_t best = 0;
  *rival = -1;
  for (int i = 0; i < store->variable_count; i++) {
    claim own = claim_of(store, request, i, name);
    if (own == NO_CLAIM) continue;
    size_t score = strlen(ac_store_variable_name(store, i)) * (BY_PATH + 1) + own;
    if (score == best) *rival = i;
    if (score <= best) continue;
    best = score;
    found = i;
    *rival = -1;
  }
  return found;
}

int ac_cf_find_field(const ac_store *store, const ac_request *request, const char *name) {
  return find_field(store, request, name, &(int){0});
}

static bool mark_named(const ac_store *store, const ac_request *request, ac_cf_entry *entries) {
  for (int i = request->required.count - 1; i >= 0; i--) {
    ac_wanted wanted = request->required.items[i];
    int rival = -1, found = find_field(store, request, wanted.name, &rival);
    if (rival >= 0)
      return ac_refuse("data.%s: \"%s\" could be %s or %s; name it with its group", wanted.key, wanted.name,
                       store->variables[found].name, store->variables[rival].name);
    if (found < 0) continue;
    entries[found].key = wanted.key;
    entries[found].is_named = true;
  }
  for (int i = 0; i < request->optional.count; i++) {
    int rival = -1, found = find_field(store, request, request->optional.items[i].name, &rival);
    if (found >= 0 && rival < 0) entries[found].is_named = true;
  }
  return true;
}

static bool mark_supporting(ac_store *store, ac_cf_entry *entries) {
  static const char *const references[] = {"bounds", "climatology", "coordinates", "grid_mapping"};
  for (int i = 0; i < store->variable_count; i++) {
    const ac_variable *own = &store->variables[i];
    int dimension = ac_store_find_dimension(store, own->name);
    bool is_coordinate = own->rank == 1 && ac_cf_coordinate(store, own->dimensions[0]) == i;
    if (dimension >= 0 && strcmp(store->dimensions[dimension].name, own->name) == 0) is_coordinate = true;
    if (is_coordinate || strcmp(entries[i].name, "expver") == 0) entries[i].supporting = true;
    for (int r = 0; r < AC_COUNT(references); r++) {
      const int *other = ac_cf_referred(store, i, references[r]);
      if (!other) return false;
      for (; *other >= 0; other++)
        if (*other != i) entries[*other].supporting = true;
    }
  }
  return true;
}

// Two variables that name each other are both fields.
static bool mark_ancillary(ac_store *store, ac_cf_entry *entries) {
  static const char *const modifiers[] = {"status_flag", "quality_flag", " standard_error", " number_of_observations",
                                          " detection_minimum"};
  for (int i = 0; i < store->variable_count; i++) {
    const char *standard = ac_store_text(store, i, "standard_name");
    for (int m = 0; m < AC_COUNT(modifiers); m++)
      if (strstr(standard, modifiers[m])) entries[i].is_ancillary = true;
    const int *other = ac_cf_referred(store, i, "ancillary_variables");
    if (!other) return false;
    for (; *other >= 0; other++)
      if (!ac_cf_lists(ac_store_text(store, *other, "ancillary_variables"), entries[i].name))
        entries[*other].is_ancillary = true;
  }
  return true;
}

// Whether a variable lies in the group of `inner`, or in one above that.
static bool encloses(const ac_store *store, int variable, int inner) {
  const char *path = store->variables[variable].name;
  return strncmp(path, store->variables[inner].name, (size_t)(ac_store_variable_name(store, variable) - path)) == 0;
}

static void reveal_round(const ac_store *store, int inner, ac_cf_entry *entries) {
  for (int i = 0; i < store->variable_count; i++)
    if (encloses(store, i, inner)) entries[i].is_hidden = false;
}

// The number of its space axes, if it has frames; otherwise 0.
static int rank_of_frames(ac_store *store, const ac_request *request, int id) {
  ac_scope scope = ac_scope_enter();
  const ac_cf_variable *variable = ac_cf_variable_new(store, id, NULL, request);
  int rank = variable && (variable->time >= 0 || variable->dates >= 0) ? variable->space_rank : 0;
  ac_scope_leave(scope);
  return rank;
}

// Where the root has no frames and no field is named, the one group that has the largest is read.
static bool reveal_only_group(ac_store *store, const ac_request *request, ac_cf_entry *entries) {
  int chosen = -1, rival = -1, best = 0;
  for (int i = 0; i < store->variable_count; i++) {
    int rank = entries[i].supporting ? 0 : rank_of_frames(store, request, i);
    if (rank && !ac_store_is_in_group(store, i)) return true;
    if (rank && rank == best && !(encloses(store, i, chosen) && encloses(store, chosen, i))) rival = i;
    if (rank <= best) continue;
    best = rank;
    chosen = i;
    rival = -1;
  }
  if (rival >= 0)
    return ac_refuse("several groups have fields, such as %s and %s; list those to read in data.fields",
                     store->variables[chosen].name, store->variables[rival].name);
  if (chosen >= 0) reveal_round(store, chosen, entries);
  return true;
}

// A variable keeps its group in its name only where that tells it from another.
static void settle_names(const ac_store *store, ac_cf_entry *entries) {
  for (int i = 0; i < store->variable_count; i++) {
    for (int j = 0; !entries[i].is_hidden && j < store->variable_count; j++) {
      if (j == i || entries[j].is_hidden || (entries[i].is_named && !entries[j].is_named)) continue;
      if (strcmp(ac_store_variable_name(store, i), ac_store_variable_name(store, j)) != 0) continue;
      entries[i].name = store->variables[i].name;
      if (!ac_store_is_in_group(store, i) && !entries[i].is_named && entries[j].is_named) entries[i].is_hidden = true;
    }
  }
}

static bool choose_groups(ac_store *store, const ac_request *request, ac_cf_entry *entries) {
  bool has_groups = false;
  for (int i = 0; i < store->variable_count; i++) {
    entries[i].is_hidden = ac_store_is_in_group(store, i);
    has_groups = has_groups || entries[i].is_hidden;
  }
  if (!has_groups) return true;
  for (int i = 0; i < store->variable_count; i++)
    if (entries[i].is_named) reveal_round(store, i, entries);
  if (request->every_field && !reveal_only_group(store, request, entries)) return false;
  settle_names(store, entries);
  return true;
}

ac_cf_entry *ac_cf_catalog(ac_store *store, const ac_request *request) {
  ac_cf_entry *entries = ac_array_new(store->variable_count, sizeof *entries);
  if (!entries) return NULL;
  for (int i = 0; i < store->variable_count; i++) entries[i].name = ac_store_variable_name(store, i);
  if (!mark_supporting(store, entries) || !mark_named(store, request, entries)) return NULL;
  if (!request->ignores_attributes && !mark_ancillary(store, entries)) return NULL;
  return choose_groups(store, request, entries) ? entries : NULL;
}

static bool add_to_group(ac_value *groups, const char *name, const char *channel) {
  if (!name) return false;
  if (strcmp(name, channel) == 0) return true;
  ac_value *list = (ac_value *)ac_value_get(groups, name);
  for (int i = 0; list && i < list->count; i++)
    if (strcmp(list->items[i]->string, channel) == 0) return true;
  return ac_value_set(groups, name, ac_value_append(list ? list : ac_value_list(), ac_value_string(channel)));
}

bool ac_cf_note_channel(ac_value *groups, const char *whole_name, const char *name, const char *channel) {
  if (!add_to_group(groups, name, channel)) return false;
  if (!strchr(whole_name, '/')) return true;
  const char *level = channel + strlen(name);
  for (int rooted = 0; rooted < 2; rooted++) {
    if (!add_to_group(groups, ac_text("%s%s", rooted ? "/" : "", whole_name), channel)) return false;
    if (!add_to_group(groups, ac_text("%s%s%s", rooted ? "/" : "", whole_name, level), channel)) return false;
  }
  return true;
}

// Files may hold different levels of one variable.
const ac_value *ac_cf_gather_groups(ac_cf_file *const *files, int count) {
  ac_value *all = ac_value_table();
  for (int f = 0; all && f < count; f++) {
    const ac_value *groups = files[f]->groups;
    for (int g = 0; g < groups->count; g++)
      for (int i = 0; i < groups->items[g]->count; i++)
        if (!add_to_group(all, groups->keys[g], groups->items[g]->items[i]->string)) return NULL;
  }
  return all;
}

static bool expand(ac_request *request, ac_wanted_fields *list, ac_wanted_fields given, const ac_value *groups) {
  *list = (ac_wanted_fields){0};
  for (int i = 0; i < given.count; i++) {
    if (!ac_request_add(request, list, given.items[i])) return false;
    const ac_value *channels = ac_value_get(groups, given.items[i].name);
    for (int c = 0; channels && c < channels->count; c++)
      if (!ac_request_add(request, list, (ac_wanted){.name = channels->items[c]->string, .key = given.items[i].key}))
        return false;
  }
  return true;
}

const ac_request *ac_cf_expand_request(const ac_request *request, const ac_value *groups) {
  ac_request *copy = ac_object_new(sizeof *copy, NULL);
  if (!ac_hold(copy, request) || !ac_hold(copy, groups)) return NULL;
  *copy = *request;
  if (!expand(copy, &copy->required, request->required, groups)) return NULL;
  return expand(copy, &copy->optional, request->optional, groups) ? copy : NULL;
}
