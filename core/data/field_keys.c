#include "core/data/field_keys.h"

#include <string.h>

typedef const ac_value *check_function(const ac_value *value, const char *path);

static const ac_value *check_number(const ac_value *value, const char *path) {
  static const ac_option number = {.name = "", .type = AC_OPTION_NUMBER};
  return ac_option_check(&number, value, path);
}

static const ac_value *check_each(const ac_value *table, const char *path, check_function *check) {
  ac_value *checked = ac_value_table();
  for (int i = 0; checked && i < table->count; i++)
    checked = ac_value_set(checked, table->keys[i], check(table->items[i], ac_phrase("%s.%s", path, table->keys[i])));
  return checked;
}

static const ac_value *check_marker(const ac_value *value, const char *path) {
  if (value->kind == AC_STRING && strcmp(value->string, "inf") == 0) return value;
  if (value->kind == AC_INTEGER || (value->kind == AC_NUMBER && isfinite(value->number)))
    return check_number(value, path);
  return ac_refuse("%s: expected a number, \"inf\", or a list of them; got %s", path, ac_value_describe(value));
}

static const ac_value *check_markers(const ac_value *value, const char *path) {
  if (value->kind != AC_LIST) return check_marker(value, path);
  ac_value *list = ac_value_list();
  for (int i = 0; list && i < value->count; i++) list = ac_value_append(list, check_marker(value->items[i], path));
  return list;
}

const ac_value *ac_missing_value_check(const ac_value *value, const char *path) {
  if (value->kind == AC_LIST)
    return ac_refuse("%s: several values go by field, as in { t = { -9999, 1e20 } }; got %s", path,
                     ac_value_describe(value));
  return value->kind == AC_TABLE ? check_each(value, path, check_markers) : check_number(value, path);
}

const ac_value *ac_offset_check(const ac_value *value, const char *path) {
  return value->kind == AC_TABLE ? check_each(value, path, check_number) : check_number(value, path);
}

static const ac_value *check_range(const ac_value *value, const char *path) {
  static const ac_option numbers = {.name = "", .type = AC_OPTION_NUMBER, .list = true};
  const ac_value *range = ac_option_check(&numbers, value, path);
  if (!range || (range->count == 2 && range->items[0]->number <= range->items[1]->number)) return range;
  return ac_refuse("%s: expected the lowest and the highest true value, as in { 0, 5000 }; got %s", path,
                   ac_value_describe(value));
}

const ac_value *ac_true_range_check(const ac_value *value, const char *path) {
  if (value->kind == AC_TABLE) return check_each(value, path, check_range);
  return ac_refuse("%s: expected ranges by field, as in { rain = { 0, 5000 } }; got %s", path,
                   ac_value_describe(value));
}

bool ac_field_keys_check_names(const ac_source *source, const ac_value *data) {
  static const char *const keys[] = {"missing_value", "offset", "true_range"};
  const ac_fields kinds[] = {source->fields, source->constants, source->scalars, source->time_scalars};
  int count = 0;
  for (int k = 0; k < AC_COUNT(kinds); k++) count += kinds[k].count;
  const char **known = ac_array_new(count, sizeof *known);
  if (!known) return false;
  count = 0;
  for (int k = 0; k < AC_COUNT(kinds); k++)
    for (int i = 0; i < kinds[k].count; i++) known[count++] = kinds[k].items[i].name;
  for (int k = 0; k < AC_COUNT(keys); k++) {
    const ac_value *table = ac_value_get(data, keys[k]);
    for (int i = 0; table && table->kind == AC_TABLE && i < table->count; i++)
      if (ac_names_find(AC_NAMES(known, count), table->keys[i]) < 0)
        return ac_refuse("data.%s: %s has no field \"%s\"; %s", keys[k], source->name, table->keys[i],
                         ac_names_suggest(AC_NAMES(known, count), table->keys[i]));
  }
  return true;
}
