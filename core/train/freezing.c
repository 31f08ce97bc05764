#include "core/train/freezing.h"

static bool begins(const char *name, const char *prefix, bool whole_parts) {
  size_t length = strlen(prefix);
  return strncmp(name, prefix, length) == 0 && (!whole_parts || !name[length] || name[length] == '.');
}

static bool any_begins(const ac_value *parameters, const char *prefix, bool whole_parts) {
  for (int i = 0; i < parameters->count; i++)
    if (begins(parameters->keys[i], prefix, whole_parts)) return true;
  return false;
}

// The parameters' names, each up to its first dot beyond what it shares with the prefix.
static ac_value *branches(const ac_value *parameters, const char *prefix) {
  ac_value *found = ac_value_table();
  for (int i = 0; found && i < parameters->count; i++) {
    const char *name = parameters->keys[i];
    size_t length = strcspn(name, ".");
    while (name[length] && strncmp(name, prefix, length + 1) == 0) length += 1 + strcspn(name + length + 1, ".");
    const char *branch = ac_text("%.*s", (int)length, name);
    found = branch ? ac_set_boolean(found, branch, true) : NULL;
  }
  return found;
}

static bool refuse_prefix(const ac_value *parameters, const char *prefix, const char *stage) {
  const char *whole = ac_text("processor.%s", prefix);
  if (!whole) return false;
  if (any_begins(parameters, whole, false))
    return ac_refuse("%s.freeze: no parameter's name starts with \"%s\"; did you mean \"%s\"?", stage, prefix, whole);
  const ac_value *known = branches(parameters, prefix);
  return known && ac_refuse("%s.freeze: no parameter's name starts with \"%s\"; %s", stage, prefix,
                            ac_names_suggest(AC_NAMES(known->keys, known->count), prefix));
}

// A prefix that is whole parts of some name stands only for those, so that layer 1 does not bring layer 10 along.
static ac_value *add_chosen(ac_value *chosen, const ac_value *parameters, const char *prefix) {
  bool whole_parts = any_begins(parameters, prefix, true);
  for (int i = 0; i < parameters->count; i++)
    if (begins(parameters->keys[i], prefix, whole_parts))
      chosen = ac_value_set(chosen, parameters->keys[i], parameters->items[i]);
  return chosen;
}

// By the tensor, since tied weights have several names.
static bool holds(const ac_value *table, const void *tensor) {
  for (int i = 0; i < table->count; i++)
    if (table->items[i]->object == tensor) return true;
  return false;
}

ac_freezing *ac_freezing_new(const ac_model *model, const ac_value *prefixes, const char *stage) {
  ac_value *chosen = ac_value_table(), *trained = ac_value_table(), *frozen = ac_value_table();
  for (int i = 0; prefixes && i < prefixes->count; i++) {
    const char *prefix = prefixes->items[i]->string;
    if (!any_begins(model->parameters, prefix, false)) return refuse_prefix(model->parameters, prefix, stage), NULL;
    chosen = add_chosen(chosen, model->parameters, prefix);
  }
  if (!chosen) return NULL;
  for (int i = 0; i < model->trained->count; i++) {
    const ac_value *parameter = model->trained->items[i];
    if (!ac_value_set(holds(chosen, parameter->object) ? frozen : trained, model->trained->keys[i], parameter))
      return NULL;
  }
  ac_freezing *freezing = ac_object_new(sizeof *freezing, NULL);
  if (!ac_hold(freezing, trained) || !ac_hold(freezing, frozen)) return NULL;
  if (frozen->count && !trained->count)
    return ac_refuse("%s.freeze: this leaves no parameter to train; freeze fewer, or remove %s", stage, stage);
  *freezing = (ac_freezing){.trained = trained, .frozen = frozen};
  return freezing;
}

void ac_freezing_apply(const ac_freezing *freezing, bool applied) {
  for (int i = 0; i < freezing->frozen->count; i++)
    ((ac_tensor *)freezing->frozen->items[i]->object)->requires_grad = !applied;
}
