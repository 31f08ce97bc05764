// Describes one store: which variables are channels, on which grid, and at which times.
#include <string.h>

#include "core/readers/cf.h"

typedef struct {
  const char *name;
  bool supporting; // a coordinate, bounds or the like
  const char *key; // of the `data` table, if that names it
} entry;

typedef struct {
  ac_cf_file *file;
  const ac_request *request;
  ac_store *store;
  int count;
  entry *entries;
  bool listed;           // data.fields is given
  ac_cf_variable *model; // decides the grid and the times
  int member_dimension;
  bool alone;
} survey;

// The variable behind a field's name, which may end in a level; or -1.
static int find_variable(const survey *self, const char *name) {
  int found = -1;
  for (int i = 0; i < self->count; i++) {
    size_t length = strlen(self->entries[i].name);
    if (strncmp(name, self->entries[i].name, length) != 0 || (name[length] && name[length] != '_')) continue;
    if (found < 0 || length > strlen(self->entries[found].name)) found = i;
  }
  return found;
}

static bool list_variables(survey *self) {
  static const char *const references[] = {"bounds", "climatology", "coordinates", "grid_mapping"};
  self->count = self->store->variable_count;
  if (!(self->entries = ac_array_new(self->count, sizeof *self->entries))) return false;
  for (int i = 0; i < self->count; i++) {
    const char *name = self->entries[i].name = ac_store_variable_name(self->store, i);
    self->entries[i].supporting = ac_store_find_dimension(self->store, name) >= 0 || strcmp(name, "expver") == 0;
  }
  for (int i = 0; i < self->count; i++) {
    for (int r = 0; r < AC_COUNT(references); r++) {
      const char *list = ac_store_text(self->store, i, references[r]);
      for (int j = 0; *list && j < self->count; j++)
        if (j != i && ac_cf_lists(list, self->entries[j].name)) self->entries[j].supporting = true;
    }
  }
  ac_wanted_fields required = self->request->required;
  for (int i = required.count - 1; i >= 0; i--) {
    int found = find_variable(self, required.items[i].name);
    if (found >= 0) self->entries[found].key = required.items[i].key;
  }
  return true;
}

static bool check_dimension(const ac_store *store, const char *key, const char *name) {
  if (ac_store_find_dimension(store, name) >= 0) return true;
  return ac_refuse("data.%s: there is no dimension \"%s\"; %s", key, name,
                   ac_names_suggest(AC_NAMES(store->dimensions, store->dimension_count), name));
}

static bool check_dimensions(const survey *self) {
  const ac_value *select = self->request->select;
  const char *time = self->request->time;
  ac_value *selected = ac_value_table();
  for (int i = 0; select && i < select->count; i++) {
    if (self->alone && !check_dimension(self->store, "select", select->keys[i])) return false;
    if (ac_store_find_dimension(self->store, select->keys[i]) >= 0)
      selected = ac_value_set(selected, select->keys[i], select->items[i]);
  }
  if (!(self->file->selected = ac_hold(self->file, selected))) return false;
  if (time && ac_value_get(select, time)) return ac_refuse("data.time and data.select both name %s; remove one", time);
  return !time || check_dimension(self->store, "time", time);
}

static void *explain_variable(const survey *self, int id) {
  const entry *own = &self->entries[id];
  return own->key ? ac_explain("the variable %s (data.%s)", own->name, own->key)
                  : ac_explain("the variable %s", own->name);
}

static void *refuse_unknown(const survey *self, const char *name) {
  const char **names = ac_array_new(self->count, sizeof *names);
  int count = 0;
  for (int i = 0; names && i < self->count; i++)
    if (!self->entries[i].supporting) names[count++] = self->entries[i].name;
  return ac_refuse("data.fields: there is no field \"%s\"; %s", name, ac_names_suggest(AC_NAMES(names, count), name));
}

// The first of data.fields, or among several files the first that this one has. NULL if there is none.
static const char *leading_field(const survey *self) {
  ac_wanted_fields required = self->request->required;
  for (int i = 0; i < required.count && strcmp(required.items[i].key, "fields") == 0; i++)
    if (self->alone || find_variable(self, required.items[i].name) >= 0) return required.items[i].name;
  return NULL;
}

// The first of data.fields decides the grid, or else the first variable that has time and the most space axes.
static bool choose_model(survey *self) {
  int best = 0, failed = -1, failed_rank = 0, first = -1;
  const char *name = leading_field(self);
  self->listed = name != NULL;
  if (self->listed) {
    first = find_variable(self, name);
    if (first < 0 || self->entries[first].supporting) return refuse_unknown(self, name);
    if (!(self->model = ac_cf_variable_new(self->store, first, NULL, self->request)))
      return explain_variable(self, first);
    if (!self->model->space_rank) {
      ac_error_set(AC_REFUSED, "it has no space axis; choose a field on a grid");
      return explain_variable(self, first);
    }
    if (self->model->time >= 0) return true;
  }
  for (int i = 0; i < self->count; i++) {
    if (self->entries[i].supporting) continue;
    int rank = self->store->variables[i].rank;
    ac_cf_variable *variable = ac_cf_variable_new(self->store, i, NULL, self->request);
    if (!variable && rank > failed_rank) failed = i, failed_rank = rank;
    if (!variable || !variable->space_rank) continue;
    if (variable->time < 0 && variable->dates < 0) {
      if (!self->alone && !self->listed && !best && (!self->model || variable->space_rank > self->model->space_rank))
        self->model = variable;
      continue;
    }
    // A variable without a time dimension is a single frame only if no variable on such a grid has one.
    int score = 2 * variable->space_rank + (variable->time >= 0);
    if (self->listed && (variable->time < 0 || variable->space_rank < self->model->space_rank)) continue;
    if (self->listed)
      return ac_refuse("data.fields: \"%s\" does not vary in time; remove it from the list, since constant "
                       "fields are read anyway",
                       self->entries[first].name);
    if (score <= best) continue;
    best = score;
    self->model = variable;
  }
  if (self->listed && self->model->dates >= 0) return true;
  // A variable that could not be understood is likelier to be the data than a smaller one that could.
  if (!self->listed && failed >= 0 &&
      (!self->model || (self->model->space_rank == 1 && failed_rank > self->model->rank))) {
    ac_cf_variable_new(self->store, failed, NULL, self->request);
    return explain_variable(self, failed);
  }
  return (self->model && !self->listed) ||
         ac_refuse(
             "there is no time axis: %s both a time and a space dimension; name the dimension to use as data.time",
             self->listed ? ac_phrase("%s lacks", self->entries[first].name) : "no variable of the root group has");
}

static bool read_grid(const survey *self) {
  ac_cf_file *file = self->file;
  file->model = ac_hold(file, self->model);
  file->grid = ac_hold(file, ac_cf_grid(self->store, self->model, AC_WITH_AXES));
  if (!file->model || !file->grid) return false;
  file->has_places = ac_cf_has_places(self->store, self->model);
  file->area_name = ac_hold(file, ac_text("%s", ac_cf_area_name(self->store, self->model->id)));
  return file->area_name;
}

// Whether leaving out a variable that is not a channel would be a guess: it has the model's time and grid, or it makes
// as good a model, as one on a staggered grid does.
static bool resembles_channel(const survey *self, int id) {
  const ac_cf_variable *model = self->model, *alone = ac_cf_variable_new(self->store, id, NULL, self->request);
  if (alone && alone->time >= 0 && alone->space_rank >= model->space_rank) return true;
  int rank = self->store->variables[id].rank, shared = 0;
  const int *dimensions = self->store->variables[id].dimensions;
  if (rank > AC_STORE_MAX_RANK) return true;
  for (int i = 0; i < rank; i++) {
    shared += model->time >= 0 && dimensions[i] == model->dimensions[model->time];
    for (int axis = 0; axis < model->space_rank; axis++)
      shared += dimensions[i] == model->dimensions[model->space[axis]];
  }
  return shared == model->space_rank + (model->time >= 0);
}

static bool append_channel(ac_cf_file *file, ac_cf_channels *channels, ac_cf_channel channel) {
  // The array doubles whenever its count reaches a power of two.
  if (!(channels->count & (channels->count - 1))) {
    ac_cf_channel *items = ac_hold(file, ac_array_new(AC_MAX(1, 2 * (int64_t)channels->count), sizeof *items));
    if (!items) return false;
    if (channels->count) memcpy(items, channels->items, (size_t)channels->count * sizeof *items);
    channels->items = items;
  }
  if (!ac_field_hold(file, &channel.field)) return false;
  channels->items[channels->count++] = channel;
  return true;
}

static bool add_channels(const survey *self, ac_cf_variable *variable, ac_cf_channels *channels) {
  ac_cf_channel channel = {.variable = ac_hold(self->file, variable)};
  if (!channel.variable) return false;
  const ac_value *labels = NULL, *choice = NULL;
  if (variable->level >= 0) {
    int dimension = variable->dimensions[variable->level];
    if (!(labels = ac_cf_labels(self->store, dimension))) return false;
    choice = ac_value_get(self->request->select, ac_store_dimension_name(self->store, dimension));
  }
  for (int i = 0; i < (labels ? labels->count : 1); i++) {
    if (labels && !ac_cf_selects(choice, labels, i)) continue;
    channel.level = (size_t)i;
    if (!ac_cf_describe_field(self->store, variable, channel.level, &channel.field)) return false;
    channel.field.is_coordinate = self->entries[variable->id].supporting;
    if (labels) channel.field.name = ac_phrase("%s_%s", channel.field.name, ac_cf_label_text(labels->items[i]));
    if (ac_names_find(AC_NAMES(channels->items, channels->count), channel.field.name) >= 0) {
      if (!ac_request_needs(self->request, channel.field.name)) continue;
      return ac_refuse("two channels would be called %s; rename a variable, or pick one level with data.select",
                       channel.field.name);
    }
    channel.packing = variable->packing;
    channel.packing.file = self->file->path;
    if (!ac_packing_configure_named(&channel.packing, self->request->packing, channel.field.name)) return false;
    if (!append_channel(self->file, channels, channel)) return false;
  }
  return true;
}

static bool is_wanted_as_constant(const ac_request *request, const char *name) {
  for (int i = 0; i < request->optional.count; i++) {
    ac_wanted field = request->optional.items[i];
    if (strcmp(field.key, "constant_fields") == 0 && strcmp(field.name, name) == 0) return true;
  }
  return false;
}

// xarray often holds areas and masks as coordinates. Those are read only if something names them.
static bool is_wanted_coordinate(const survey *self, int id) {
  const entry *own = &self->entries[id];
  if (own->key) return ac_wanted_is_auxiliary((ac_wanted){.name = own->name, .key = own->key});
  if (strcmp(own->name, self->file->area_name) == 0) return true;
  if (strcmp(ac_store_text(self->store, id, "standard_name"), "cell_area") == 0) return true;
  return is_wanted_as_constant(self->request, own->name);
}

static bool add_variable(survey *self, int id) {
  const ac_cf_variable *model = self->model, *alone = NULL;
  const char *model_name = self->entries[model->id].name;
  ac_cf_variable *variable = ac_cf_variable_new(self->store, id, model, self->request);
  if (!variable) {
    const char *reason = ac_phrase("%s", ac_error_message());
    ac_status status = ac_error_status();
    alone = ac_cf_variable_new(self->store, id, NULL, self->request);
    if (!alone) return status == AC_REFUSED ? ac_refuse("%s", reason) : ac_fail("%s", reason);
  }
  if (alone || variable->space_rank < model->space_rank)
    return ac_refuse("it is not on the grid of %s; list fields of one grid in data.fields", model_name);
  bool varies = variable->time >= 0 || (model->time < 0 && variable->dates >= 0);
  if (variable->time >= 0 &&
      (model->time < 0 || variable->dimensions[variable->time] != model->dimensions[model->time])) {
    // Invariant fields often come with a time axis of their own, of length 1.
    if (variable->sizes[variable->time] > 1)
      return ac_refuse("it is not at the times of %s; list fields with one time axis in data.fields", model_name);
    variable->time = -1;
    varies = false;
  }
  if (varies && self->entries[id].supporting && !self->entries[id].key) return true;
  if (varies && !ac_packing_configure(&variable->packing, self->request->packing)) return false;
  if (variable->member >= 0) {
    int dimension = variable->dimensions[variable->member];
    bool needed = self->entries[id].key || (!self->listed && !self->entries[id].supporting);
    if (self->member_dimension < 0 && needed) self->member_dimension = dimension;
    if (dimension != self->member_dimension)
      return ac_refuse("its members are not those of the other fields; list fields of one ensemble in data.fields");
  }
  return add_channels(self, variable, varies ? &self->file->fields : &self->file->constants);
}

static bool survey_file(survey *self) {
  if (!list_variables(self) || !check_dimensions(self) || !choose_model(self) || !read_grid(self) ||
      !ac_cf_read_times(self->file, self->request))
    return false;
  if (self->model->member >= 0) self->member_dimension = self->model->dimensions[self->model->member];
  for (int i = 0; i < self->count; i++) {
    const entry *own = &self->entries[i];
    if (own->supporting && !is_wanted_coordinate(self, i)) continue;
    if (add_variable(self, i)) continue;
    if (ac_error_status() != AC_REFUSED) return false;
    const char *reason = ac_phrase("%s", ac_error_message());
    if (!own->key && (self->listed || own->supporting || !resembles_channel(self, i))) continue;
    ac_error_set(AC_REFUSED, "%s", reason);
    return explain_variable(self, i);
  }
  ac_error_clear();
  return self->member_dimension < 0 ||
         (self->file->members = ac_hold(self->file, ac_cf_labels(self->store, self->member_dimension)));
}

ac_cf_file *ac_cf_file_describe(ac_store *store, const ac_request *request, bool alone) {
  ac_scope scope = ac_scope_enter();
  ac_cf_file *file = ac_object_new(sizeof *file, NULL);
  if (!file || !ac_hold(file, store)) return ac_scope_return(scope, NULL);
  file->store = store;
  file->path = store->path;
  bool described =
      survey_file(&(survey){.file = file, .request = request, .store = store, .member_dimension = -1, .alone = alone});
  ac_store_rest(store);
  return ac_scope_return(scope, described ? file : ac_explain("%s", store->path));
}

const ac_grid *ac_cf_file_grid(ac_cf_file *file, ac_cf_detail detail) {
  if (!file->has_places) return file->grid;
  ac_scope scope = ac_scope_enter();
  const ac_grid *grid = ac_cf_grid(file->store, file->model, detail);
  ac_store_rest(file->store);
  return ac_scope_return(scope, grid ? grid : ac_explain("%s", file->path));
}
