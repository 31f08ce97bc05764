// Matching a stored forecast's variables and levels with the data's fields.
#include <string.h>

#include "core/base/log.h"
#include "core/forecast/stored_parts.h"

typedef struct {
  const ac_stored_file *file;
  ac_stored_channel *channels;
  int count;
  ac_value *own_names; // a table whose keys are all that `rename` may name
} offer;

static bool add_name(offer *self, const char *name) { return ac_set_boolean(self->own_names, name, true); }

// One level of a variable may be renamed on its own, under a name such as t_850.
static bool add_channel(offer *self, const ac_stored_axes *axes, const ac_value *labels, size_t level) {
  const ac_stored_variable *variable = axes->variable;
  ac_stored_channel *channel = &self->channels[self->count++];
  *channel = (ac_stored_channel){.axes = *axes, .level = level, .renamed = variable->renamed};
  ac_cf_variable described = ac_stored_as_cf(self->file, axes);
  if (!ac_cf_describe_field(self->file->store, &described, level, &channel->field)) return false;
  channel->field.name = variable->name;
  if (!labels) return true;
  const char *label = ac_cf_label_text(labels->items[level]);
  const char *own_name = ac_phrase("%s_%s", variable->own_name, label);
  const char *given = ac_get_string(self->file->rename, own_name);
  channel->field.name = given ? given : ac_phrase("%s_%s", variable->name, label);
  if (given) channel->renamed = true;
  return add_name(self, own_name);
}

static bool list_channels(offer *self) {
  const ac_stored_file *file = self->file;
  ac_stored_axes *axes = ac_array_new(file->count, sizeof *axes);
  if (!axes) return false;
  int64_t total = 0;
  for (int id = 0; id < file->count; id++) {
    if (file->variables[id].supporting) continue;
    axes[id] = ac_stored_find_axes(file, &file->variables[id]);
    total += axes[id].level < 0 ? 1 : (int64_t)ac_cf_length(file->store, axes[id].level);
  }
  self->channels = ac_array_new(total, sizeof *self->channels);
  if (!self->channels) return false;
  for (int id = 0; id < file->count; id++) {
    if (!axes[id].space_rank) continue;
    const ac_value *labels = axes[id].level < 0 ? NULL : ac_cf_labels(file->store, axes[id].level);
    if (axes[id].level >= 0 && !labels) return false;
    for (int level = 0; level < (labels ? labels->count : 1); level++)
      if (!add_channel(self, &axes[id], labels, (size_t)level)) return false;
  }
  return self->count || ac_refuse("it has no variable over space and time; give the file that holds the forecast");
}

static bool check_renamed_exist(offer *self) {
  const ac_stored_file *file = self->file;
  for (int id = 0; id < file->count; id++) {
    const ac_stored_variable *variable = &file->variables[id];
    if (!add_name(self, variable->own_name)) return false;
    for (int i = 0; i < variable->rank; i++)
      if (!add_name(self, ac_store_dimension_name(file->store, variable->dimensions[i]))) return false;
  }
  ac_names known = AC_NAMES(self->own_names->keys, self->own_names->count);
  for (int i = 0; file->rename && i < file->rename->count; i++) {
    const char *theirs = file->rename->keys[i], *ours = file->rename->items[i]->string;
    if (ac_names_find(known, theirs) >= 0) continue;
    if (ac_names_find(known, ours) >= 0)
      return ac_refuse("rename: it has no \"%s\", but it has \"%s\"; put the file's name first, as in rename.%s=%s",
                       theirs, ours, ours, theirs);
    return ac_refuse("rename: it has no variable or dimension \"%s\"; %s", theirs, ac_names_suggest(known, theirs));
  }
  return true;
}

// The ending, such as _500, that a field's name has if it is one of several levels.
static const char *ending_of(const ac_value *level) {
  return ac_phrase("_%s", ac_cf_label_text(ac_value_get(level, "value")));
}

// A field's name without its level.
static const char *stem_of(const ac_field *field) {
  for (int i = 0; field->levels && i < field->levels->count; i++) {
    const char *ending = ending_of(field->levels->items[i]);
    int kept = (int)strlen(field->name) - (int)strlen(ending);
    if (kept > 0 && strcmp(field->name + kept, ending) == 0) return ac_phrase("%.*s", kept, field->name);
  }
  return field->name;
}

// How well a channel fits a field of the data. A name that the user gave displaces one that the file has already.
typedef enum { NO_FIT, BY_LEVEL, BY_NAME, RENAMED_BY_LEVEL, RENAMED_BY_NAME } fit;

static bool is_same_level_of(const ac_field *own, const ac_field *wanted) {
  if (!wanted->levels) return false;
  if (own->levels) return strcmp(stem_of(own), stem_of(wanted)) == 0 && ac_levels_agree(own, wanted);
  for (int i = 0; i < wanted->levels->count; i++)
    if (strcmp(own->name, ac_phrase("%s%s", wanted->name, ending_of(wanted->levels->items[i]))) == 0) return true;
  return false;
}

static fit fit_of(const ac_stored_channel *channel, const ac_field *wanted) {
  if (strcmp(channel->field.name, wanted->name) == 0) return channel->renamed ? RENAMED_BY_NAME : BY_NAME;
  ac_scope scope = ac_scope_enter();
  if (!ac_scope_finish(scope, is_same_level_of(&channel->field, wanted))) return NO_FIT;
  return channel->renamed ? RENAMED_BY_LEVEL : BY_LEVEL;
}

// A phrase that lists the fields, each with its level unless its name has that.
static const char *describe_fields(const ac_field *first, size_t stride, int count) {
  const char **texts = ac_array_new(count, sizeof *texts);
  if (!texts) return "?";
  for (int i = 0; i < count; i++) {
    const ac_field *field = (const void *)((const char *)first + (size_t)i * stride);
    bool adds_level = field->levels && stem_of(field) == field->name;
    texts[i] = adds_level ? ac_phrase("%s (%s)", field->name, ac_levels_describe(field)) : field->name;
  }
  return ac_names_join(AC_NAMES(texts, count));
}

// The data have a field by the name of a variable with levels, and yet none of those fits it.
static bool check_no_other_levels(const offer *self, const ac_field *wanted) {
  int first = 0, count = 0;
  for (int i = self->count - 1; i >= 0; i--) {
    const ac_stored_channel *channel = &self->channels[i];
    if (strcmp(channel->axes.variable->name, wanted->name) != 0) continue;
    first = i;
    count++;
  }
  if (!count) return true;
  const ac_stored_channel *channel = &self->channels[first];
  const char *data = self->file->data->source->name;
  const char *offered = describe_fields(&channel->field, sizeof *channel, count);
  if (wanted->levels)
    return ac_refuse("it has %s, but %s has %s at %s; choose one of those levels with data.select", offered, data,
                     wanted->name, ac_levels_describe(wanted));
  return ac_refuse("it has %s, but %s does not state the level of %s; choose one, as with rename.%s%s=%s", offered,
                   data, wanted->name, channel->axes.variable->own_name,
                   channel->field.name + AC_MIN(strlen(wanted->name), strlen(channel->field.name)), wanted->name);
}

// Sets `*found` to the channel that is this field of the data, or to -1.
static bool find_channel(const offer *self, const ac_field *wanted, int *found) {
  fit best = NO_FIT;
  int rival = -1;
  *found = -1;
  for (int i = 0; i < self->count; i++) {
    fit own = fit_of(&self->channels[i], wanted);
    if (own == NO_FIT || own < best) continue;
    rival = own == best ? *found : -1;
    best = own;
    *found = i;
  }
  if (*found < 0) return check_no_other_levels(self, wanted);
  if (rival < 0) return true;
  return ac_refuse("both %s and %s could be the data's %s; remove one, or give it another name with rename",
                   self->channels[rival].field.name, self->channels[*found].field.name, wanted->name);
}

static bool check_dimensions(const ac_stored_file *file, const ac_stored_axes *axes) {
  const ac_stored_variable *variable = axes->variable;
  for (int i = 0; i < variable->rank; i++) {
    const char *name = ac_store_dimension_name(file->store, variable->dimensions[i]);
    if (!ac_cf_length(file->store, variable->dimensions[i]))
      return ac_refuse("its dimension %s is empty; finish writing the file", name);
    if (ac_stored_position(variable, variable->dimensions[i]) != i)
      return ac_refuse("%s has the dimension %s twice; leave it out by listing data.fields", variable->own_name, name);
  }
  if (axes->space_rank != file->data->grid->rank)
    return ac_refuse("%s has %d space axes, but %s has %d; give data on the forecast's grid", variable->own_name,
                     axes->space_rank, file->data->source->name, file->data->grid->rank);
  if (axes->unknown < 0) return true;
  const char *name = ac_store_dimension_name(file->store, axes->unknown);
  return ac_refuse("the meaning of the dimension %s (length %zu) of %s is not known; say what it is with "
                   "rename.%s=start, member, lead or level, or keep one entry of it",
                   name, ac_cf_length(file->store, axes->unknown), variable->own_name, name);
}

static bool check_channel(const ac_stored_file *file, const ac_stored_channel *channel, const ac_field *wanted) {
  const ac_field *own = &channel->field;
  const char *data = file->data->source->name;
  if (*own->units && *wanted->units && strcmp(own->units, wanted->units) != 0)
    return ac_refuse("it has %s in \"%s\", but %s has it in \"%s\"; convert one, or correct the attribute",
                     wanted->name, own->units, data, wanted->units);
  if (!ac_levels_agree(own, wanted))
    return ac_refuse("it has %s at %s, but %s has it at %s; choose that level with data.select", wanted->name,
                     ac_levels_describe(own), data, ac_levels_describe(wanted));
  return check_dimensions(file, &channel->axes);
}

// Beside fields with members, those without are summaries of them; beside those in time, those without are constants.
static bool log_unused(const offer *self, const bool *used, const ac_stored_axes *model) {
  const char **names = ac_array_new(self->count, sizeof *names);
  if (!names) return false;
  int count = 0;
  for (int i = 0; i < self->count; i++) {
    const ac_stored_axes *axes = &self->channels[i].axes;
    bool is_like = axes->time_rank == model->time_rank && axes->space_rank == model->space_rank;
    for (int at = 0; at < model->variable->rank; at++) {
      int dimension = model->variable->dimensions[at];
      bool is_level = model->vertical >> at & 1;
      if (!is_level && ac_stored_position(axes->variable, dimension) < 0) is_like = false;
    }
    if (is_like && !used[i]) names[count++] = self->channels[i].field.name;
  }
  if (count)
    ac_log("warning: %s %s left out, since %s has no such field; rename pairs fields whose names differ",
           ac_names_join(AC_NAMES(names, count)), count > 1 ? "are" : "is", self->file->data->source->name);
  return true;
}

static void *refuse_no_fields(const offer *self) {
  const ac_data *data = self->file->data;
  ac_fields fields = data->layout->predicted;
  const ac_stored_channel *first = &self->channels[0];
  return ac_refuse("its fields are %s, but those of %s are %s; pair those that are the same with rename, as in "
                   "'rename={theirs=\"ours\"}'",
                   describe_fields(&first->field, sizeof *first, self->count), data->source->name,
                   describe_fields(fields.items, sizeof *fields.items, fields.count));
}

static ac_data *open_with_fields(const ac_value *options, const ac_value *names) {
  ac_value *fewer = ac_value_merge(ac_value_table(), "", options);
  fewer = ac_value_set(fewer, "fields", names);
  fewer = ac_value_set(fewer, "diagnostics", ac_value_list());
  return fewer ? ac_data_open(fewer, NULL) : NULL;
}

ac_stored_channel *ac_stored_match_fields(const ac_stored_file *file, const ac_value *options, ac_data **data) {
  offer self = {.file = file, .own_names = ac_value_table()};
  if (!self.own_names || !list_channels(&self) || !check_renamed_exist(&self)) return NULL;
  ac_fields fields = (*data)->layout->predicted;
  ac_stored_channel *matched = ac_array_new(fields.count, sizeof *matched);
  bool *used = ac_array_new(self.count, sizeof *used);
  ac_value *names = ac_value_list();
  if (!matched || !used || !names) return NULL;
  bool is_listed = ac_value_get(options, "fields");
  for (int i = 0; i < fields.count; i++) {
    const ac_field *wanted = &fields.items[i];
    int found = -1;
    if (!find_channel(&self, wanted, &found)) return NULL;
    if (found < 0 && is_listed)
      return ac_refuse("it lacks \"%s\", which data.fields names; remove that, or pair it with rename; %s",
                       wanted->name, ac_names_suggest(AC_NAMES(self.channels, self.count), wanted->name));
    if (found < 0) continue;
    if (!check_channel(file, &self.channels[found], wanted)) return NULL;
    used[found] = true;
    matched[names->count] = self.channels[found];
    if (!ac_value_append(names, ac_value_string(wanted->name))) return NULL;
  }
  if (!names->count) return refuse_no_fields(&self);
  if (!is_listed && !log_unused(&self, used, &matched[0].axes)) return NULL;
  if (names->count < fields.count) *data = open_with_fields(options, names);
  return *data ? matched : NULL;
}
