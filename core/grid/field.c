#include "core/grid/field.h"

#include <string.h>
#include <strings.h>

const ac_option ac_level_options[] = {
    {.name = "name", .type = AC_OPTION_STRING, .required = true},
    {.name = "value", .type = AC_OPTION_NUMBER, .required = true},
    {.name = "units", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "long_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "standard_name", .type = AC_OPTION_STRING, .fallback = "\"\""},
    {.name = "positive", .type = AC_OPTION_STRING, .fallback = "\"\""},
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

typedef struct {
  const char *name;
  bool is_pressure;
  double size; // in metres or pascals
} unit;

static const unit *find_unit(const char *name) {
  static const unit units[] = {
      {"m", false, 1},     {"meter", false, 1}, {"meters", false, 1}, {"metre", false, 1},     {"metres", false, 1},
      {"km", false, 1e3},  {"cm", false, 1e-2}, {"mm", false, 1e-3},  {"Pa", true, 1},         {"hPa", true, 1e2},
      {"kPa", true, 1e3},  {"mb", true, 1e2},   {"mbar", true, 1e2},  {"millibar", true, 1e2}, {"millibars", true, 1e2},
      {"dbar", true, 1e4}, {"bar", true, 1e5},
  };
  for (int i = 0; i < AC_COUNT(units); i++)
    if (strcasecmp(units[i].name, name) == 0) return &units[i];
  return NULL;
}

double ac_unit_factor(const char *from, const char *to) {
  const unit *given = find_unit(from), *wanted = find_unit(to);
  if (!given || !wanted) return 1;
  return given->is_pressure == wanted->is_pressure ? given->size / wanted->size : NAN;
}

static bool is_same_level(const ac_value *a, const ac_value *b) {
  double value = ac_get_number(a, "value") * ac_unit_factor(ac_get_string(a, "units"), ac_get_string(b, "units"));
  return fabs(value - ac_get_number(b, "value")) <= 1e-5 * fabs(value);
}

// A level may be stated in several ways, such as a model level and its height, and files name each differently.
bool ac_levels_agree(const ac_field *a, const ac_field *b) {
  if (!a->levels || !b->levels) return true;
  bool matched = false;
  for (int i = 0; i < a->levels->count; i++) {
    for (int j = 0; j < b->levels->count; j++) {
      const ac_value *own = a->levels->items[i], *other = b->levels->items[j];
      bool same = is_same_level(own, other);
      if (!same && strcmp(ac_get_string(own, "name"), ac_get_string(other, "name")) == 0) return false;
      matched = matched || same;
    }
  }
  return matched;
}

const char *ac_levels_describe(const ac_field *field) {
  const char *text = "";
  for (int i = 0; field->levels && i < field->levels->count; i++) {
    const ac_value *level = field->levels->items[i];
    const char *units = ac_get_string(level, "units");
    text = ac_phrase("%s%s%s = %.7g%s%s", text, i ? ", " : "", ac_get_string(level, "name"),
                     ac_get_number(level, "value"), *units ? " " : "", units);
  }
  return text;
}
