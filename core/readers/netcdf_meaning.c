// What the values of a NetCDF variable stand for: how they sum up their cells, and the areas of those.
#include <string.h>

#include "core/readers/netcdf.h"

// What a name in cell_methods is called in a forecast, or NULL if that has nothing of the name.
static const char *name_in_forecast(int file, const ac_netcdf_variable *variable, const char *name) {
  if (ac_netcdf_lists("area time latitude longitude", name)) return name;
  if (variable->dates >= 0 && strcmp(name, ac_netcdf_variable_name(file, variable->dates)) == 0) return "time";
  if (variable->time >= 0 && strcmp(name, ac_netcdf_dimension_name(file, variable->dimensions[variable->time])) == 0)
    return "time";
  for (int axis = 0; axis < variable->space_rank; axis++)
    if (strcmp(name, ac_netcdf_dimension_name(file, variable->dimensions[variable->space[axis]])) == 0) return name;
  return NULL;
}

// The attribute is a series of "name: [name: ...] method [more words] [(comment)]". Those on other names are left out.
static const char *read_cell_methods(int file, const ac_netcdf_variable *variable) {
  char *words = ac_text("%s", ac_netcdf_text(file, variable->id, "cell_methods")), *rest = NULL;
  if (!words) return NULL;
  const char *kept = "";
  bool in_comment = false, in_names = false, keeping = false;
  for (char *word = strtok_r(words, " \t\n", &rest); kept && word; word = strtok_r(NULL, " \t\n", &rest)) {
    char *last = word + strlen(word) - 1;
    in_comment = in_comment || *word == '(';
    bool is_name = !in_comment && *last == ':';
    if (is_name && !in_names) keeping = false;
    if (is_name) *last = '\0';
    const char *shown = is_name ? name_in_forecast(file, variable, word) : word;
    if (is_name && shown) keeping = true;
    if (keeping && shown) kept = ac_text("%s%s%s%s", kept, *kept ? " " : "", shown, is_name ? ":" : "");
    in_names = is_name;
    if (*last == ')') in_comment = false;
  }
  return kept;
}

bool ac_netcdf_describe_field(int file, const ac_netcdf_variable *variable, size_t level, ac_field *field) {
  *field = ac_netcdf_field(file, variable->id);
  field->cell_methods = read_cell_methods(file, variable);
  const ac_value *levels = ac_netcdf_levels(file, variable, level);
  if (levels && levels->count) field->levels = levels;
  return field->cell_methods && levels;
}

const char *ac_netcdf_area_name(int file, int variable) {
  const char *name = strstr(ac_netcdf_text(file, variable, "cell_measures"), "area:");
  if (!name) return "";
  name += strlen("area:");
  name += strspn(name, " ");
  return ac_phrase("%.*s", (int)strcspn(name, " "), name);
}
