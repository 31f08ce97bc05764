// What the values of a variable stand for: how they sum up their cells, and the areas of those.
#include <string.h>

#include "core/readers/cf.h"

// What a name in cell_methods is called in a forecast, or NULL if that has nothing of the name.
static const char *name_in_forecast(ac_store *store, const ac_cf_variable *variable, const char *name) {
  if (ac_cf_lists("area time latitude longitude", name)) return name;
  if (variable->dates >= 0 && strcmp(name, ac_store_variable_name(store, variable->dates)) == 0) return "time";
  if (variable->time >= 0 && strcmp(name, ac_store_dimension_name(store, variable->dimensions[variable->time])) == 0)
    return "time";
  for (int axis = 0; axis < variable->space_rank; axis++)
    if (strcmp(name, ac_store_dimension_name(store, variable->dimensions[variable->space[axis]])) == 0) return name;
  return NULL;
}

// The attribute is a series of "name: [name: ...] method [more words] [(comment)]". Those on other names are left out.
static const char *read_cell_methods(ac_store *store, const ac_cf_variable *variable) {
  char *words = ac_text("%s", ac_store_text(store, variable->id, "cell_methods")), *rest = NULL;
  if (!words) return NULL;
  const char *kept = "";
  bool in_comment = false, in_names = false, keeping = false;
  for (char *word = strtok_r(words, " \t\n", &rest); kept && word; word = strtok_r(NULL, " \t\n", &rest)) {
    char *last = word + strlen(word) - 1;
    in_comment = in_comment || *word == '(';
    bool is_name = !in_comment && *last == ':';
    if (is_name && !in_names) keeping = false;
    if (is_name) *last = '\0';
    const char *shown = is_name ? name_in_forecast(store, variable, word) : word;
    if (is_name && shown) keeping = true;
    if (keeping && shown) kept = ac_text("%s%s%s%s", kept, *kept ? " " : "", shown, is_name ? ":" : "");
    in_names = is_name;
    if (*last == ')') in_comment = false;
  }
  return kept;
}

bool ac_cf_describe_field(ac_store *store, const ac_cf_variable *variable, size_t level, ac_field *field) {
  *field = ac_cf_field(store, variable->id);
  field->cell_methods = read_cell_methods(store, variable);
  const ac_value *levels = ac_cf_levels(store, variable, level);
  if (levels && levels->count) field->levels = levels;
  return field->cell_methods && levels;
}

const char *ac_cf_area_name(ac_store *store, int variable) {
  const char *name = strstr(ac_store_text(store, variable, "cell_measures"), "area:");
  if (!name) return "";
  name += strlen("area:");
  name += strspn(name, " ");
  return ac_phrase("%.*s", (int)strcspn(name, " "), name);
}
