#include "core/grid/field.h"

#include <string.h>

#include "core/grid/units.h"

const ac_option ac_level_options[] = {
    {.name = "name", .type = AC_OPTION_STRING, .required = true},
    {.name = "value", .type = AC_OPTION_NUMBER, .required = true},
    {.name = "units", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "long_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "standard_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "positive", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "other", .type = AC_OPTION_BOOLEAN},
    {0},
};

const ac_option ac_field_options[] = {
    {.name = "name", .type = AC_OPTION_STRING, .help = "the field's name", .required = true},
    {.name = "units", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "long_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "standard_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "levels", .type = AC_OPTION_TABLE, .list = true, .members = ac_level_options},
    {0},
};

bool ac_field_hold(void *owner, ac_field *field) {
  const char **strings[] = {&field->name, &field->units, &field->long_name, &field->standard_name,
                            &field->cell_methods};
  int count = AC_COUNT(strings) - !field->cell_methods;
  for (int i = 0; i < count; i++) {
    *strings[i] = *strings[i] && **strings[i] ? ac_hold(owner, ac_text("%s", *strings[i])) : "";
    if (!*strings[i]) return false;
  }
  return !field->levels || ac_hold(owner, field->levels);
}

ac_value *ac_field_describe(const ac_field *field) {
  ac_value *table = ac_set_string(ac_value_table(), "name", field->name ? field->name : "");
  if (field->units && *field->units) table = ac_set_string(table, "units", field->units);
  if (field->long_name && *field->long_name) table = ac_set_string(table, "long_name", field->long_name);
  if (field->standard_name && *field->standard_name)
    table = ac_set_string(table, "standard_name", field->standard_name);
  return field->levels ? ac_value_set(table, "levels", field->levels) : table;
}

ac_field ac_field_from_description(const ac_value *description) {
  return (ac_field){.name = ac_get_string(description, "name"),
                    .units = ac_get_string(description, "units"),
                    .long_name = ac_get_string(description, "long_name"),
                    .standard_name = ac_get_string(description, "standard_name"),
                    .levels = ac_value_get(description, "levels")};
}

static bool is_same_level(const ac_value *a, const ac_value *b) {
  double value = ac_get_number(a, "value") * ac_unit_factor(ac_get_string(a, "units"), ac_get_string(b, "units"));
  double difference = value - ac_get_number(b, "value");
  if (strcmp(ac_get_string(a, "units"), "degrees_east") == 0) return fabs(remainder(difference, 360)) <= 1e-4;
  return fabs(difference) <= 1e-5 * fabs(value);
}

static bool contradicts(const ac_value *a, const ac_value *b) {
  return strcmp(ac_get_string(a, "name"), ac_get_string(b, "name")) == 0 && !is_same_level(a, b);
}

static bool is_contradicted(const ac_value *level, const ac_field *field) {
  for (int i = 0; field->levels && i < field->levels->count; i++)
    if (contradicts(level, field->levels->items[i])) return true;
  return false;
}

// A level may be stated in several ways, such as a model level and its height, and files name each differently.
bool ac_vertical_levels_agree(const ac_field *a, const ac_field *b) {
  if (!a->levels || !b->levels) return true;
  bool compared = false, matched = false;
  for (int i = 0; i < a->levels->count; i++) {
    for (int j = 0; j < b->levels->count; j++) {
      const ac_value *own = a->levels->items[i], *other = b->levels->items[j];
      if (ac_get_boolean(own, "other") || ac_get_boolean(other, "other")) continue;
      if (contradicts(own, other)) return false;
      compared = true;
      matched = matched || is_same_level(own, other);
    }
  }
  return matched || !compared;
}

bool ac_levels_agree(const ac_field *a, const ac_field *b) {
  for (int i = 0; a->levels && i < a->levels->count; i++)
    if (is_contradicted(a->levels->items[i], b)) return false;
  return ac_vertical_levels_agree(a, b);
}

const ac_value *ac_levels_shared(const ac_value *levels, const ac_field *other) {
  ac_value *shared = ac_value_list();
  for (int i = 0; i < levels->count; i++)
    if (!is_contradicted(levels->items[i], other)) shared = ac_value_append(shared, levels->items[i]);
  return shared;
}

const char *ac_levels_describe(const ac_field *field) {
  const char *text = "";
  for (int i = 0; field->levels && i < field->levels->count; i++) {
    const ac_value *level = field->levels->items[i];
    const char *units = ac_get_string(level, "units");
    if (ac_units_are_none(units)) units = "";
    text = ac_phrase("%s%s%s = %.7g%s%s", text, i ? ", " : "", ac_get_string(level, "name"),
                     ac_get_number(level, "value"), *units ? " " : "", units);
  }
  return text;
}
