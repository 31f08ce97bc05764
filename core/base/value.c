#include "core/base/value.h"

#include <math.h>
#include <string.h>

static void destroy_value(void *object) {
  ac_value *value = object;
  for (int i = 0; i < value->count; i++) {
    ac_release(value->items[i]);
    if (value->keys) ac_release(value->keys[i]);
  }
  ac_release(value->items);
  ac_release(value->keys);
  ac_release(value->string);
  ac_release(value->object);
}

static ac_value *make(ac_value content) {
  ac_value *value = ac_object_new(sizeof *value, destroy_value);
  if (!value) return NULL;
  *value = content;
  ac_retain(value->string);
  ac_retain(value->object);
  return value;
}

ac_value *ac_value_boolean(bool boolean) { return make((ac_value){.kind = AC_BOOLEAN, .boolean = boolean}); }

ac_value *ac_value_integer(int64_t integer) {
  return make((ac_value){.kind = AC_INTEGER, .integer = integer, .number = (double)integer});
}

ac_value *ac_value_number(double number) { return make((ac_value){.kind = AC_NUMBER, .number = number}); }

ac_value *ac_value_string(const char *string) {
  const char *copy = string ? ac_text("%s", string) : NULL;
  return copy ? make((ac_value){.kind = AC_STRING, .string = copy}) : NULL;
}

ac_value *ac_value_object(ac_value_kind kind, const void *object) {
  return object ? make((ac_value){.kind = kind, .object = (void *)object}) : NULL;
}

ac_value *ac_value_list(void) { return make((ac_value){.kind = AC_LIST}); }

ac_value *ac_value_table(void) { return make((ac_value){.kind = AC_TABLE}); }

static bool make_room(ac_value *value) {
  if (value->count < value->capacity) return true;
  int capacity = value->capacity ? 2 * value->capacity : 4;
  void **items = ac_array_new(capacity, sizeof *items);
  void **keys = value->kind == AC_TABLE ? ac_array_new(capacity, sizeof *keys) : NULL;
  if (!items || (value->kind == AC_TABLE && !keys)) return false;
  if (value->count) memcpy(items, value->items, (size_t)value->count * sizeof *items);
  if (value->count && keys) memcpy(keys, value->keys, (size_t)value->count * sizeof *keys);
  ac_assign(&value->items, items);
  ac_assign(&value->keys, keys);
  value->capacity = capacity;
  return true;
}

ac_value *ac_value_append(ac_value *list, const ac_value *item) {
  if (!list || !item || !make_room(list)) return NULL;
  list->items[list->count++] = ac_retain(item);
  return list;
}

ac_value *ac_value_list_of(const ac_value *const *items, int count) {
  ac_value *list = ac_value_list();
  for (int i = 0; i < count; i++) list = ac_value_append(list, items[i]);
  return list;
}

// The position of the first key that does not come before `key`.
static int position_of(const ac_value *table, const char *key) {
  int low = 0, high = table->count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (strcmp(table->keys[middle], key) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

ac_value *ac_value_set(ac_value *table, const char *key, const ac_value *item) {
  if (!table || !key || !item) return NULL;
  int at = position_of(table, key);
  if (at < table->count && strcmp(table->keys[at], key) == 0) {
    ac_assign(&table->items[at], item);
    return table;
  }
  const char *copy = ac_text("%s", key);
  if (!copy || !make_room(table)) return NULL;
  for (int i = table->count++; i > at; i--) {
    table->items[i] = table->items[i - 1];
    table->keys[i] = table->keys[i - 1];
  }
  table->items[at] = ac_retain(item);
  table->keys[at] = ac_retain(copy);
  return table;
}

const ac_value *ac_value_get(const ac_value *table, const char *key) {
  if (!table || table->kind != AC_TABLE) return NULL;
  int at = position_of(table, key);
  return at < table->count && strcmp(table->keys[at], key) == 0 ? table->items[at] : NULL;
}

ac_value *ac_value_merge(ac_value *table, const char *prefix, const ac_value *other) {
  if (!prefix) return NULL;
  for (int i = 0; other && i < other->count; i++)
    table = ac_value_set(table, ac_text("%s%s", prefix, other->keys[i]), other->items[i]);
  return other ? table : NULL;
}

static const ac_value *get_or_blank(const ac_value *table, const char *key) {
  static const ac_value blank;
  const ac_value *item = ac_value_get(table, key);
  return item ? item : &blank;
}

bool ac_get_boolean(const ac_value *table, const char *key) { return get_or_blank(table, key)->boolean; }

int64_t ac_get_integer(const ac_value *table, const char *key) { return get_or_blank(table, key)->integer; }

double ac_get_number(const ac_value *table, const char *key) { return get_or_blank(table, key)->number; }

const char *ac_get_string(const ac_value *table, const char *key) { return get_or_blank(table, key)->string; }

const char *ac_value_describe(const ac_value *value) {
  enum { MOST = 8 };
  if (!value) return "nothing";
  switch (value->kind) {
  case AC_BOOLEAN: return value->boolean ? "true" : "false";
  case AC_INTEGER: return ac_phrase("%lld", (long long)value->integer);
  case AC_NUMBER: { // with enough digits to show that it is not whole
    double off = fabs(value->number - round(value->number));
    return ac_phrase("%.*g", off > 0 && off < 1e-13 * fabs(value->number) ? 17 : 14, value->number);
  }
  case AC_STRING: return ac_phrase("\"%.200s\"", value->string);
  case AC_FUNCTION: return "a function";
  case AC_TENSOR: return "a tensor";
  case AC_RECORD: return "a record";
  case AC_LIST:
  case AC_TABLE: break;
  }
  const char *text = "{";
  for (int i = 0; i < AC_MIN(value->count, MOST); i++) {
    const char *key = value->keys ? ac_phrase("%s = ", value->keys[i]) : "";
    text = ac_phrase("%s%s %s%.300s", text, i ? "," : "", key, ac_value_describe(value->items[i]));
  }
  return ac_phrase("%s%s%s}", text, value->count > MOST ? ", ..." : "", value->count ? " " : "");
}

ac_value *ac_set_boolean(ac_value *table, const char *key, bool boolean) {
  return ac_value_set(table, key, ac_value_boolean(boolean));
}

ac_value *ac_set_integer(ac_value *table, const char *key, int64_t integer) {
  return ac_value_set(table, key, ac_value_integer(integer));
}

ac_value *ac_set_number(ac_value *table, const char *key, double number) {
  return ac_value_set(table, key, ac_value_number(number));
}

ac_value *ac_set_string(ac_value *table, const char *key, const char *string) {
  return ac_value_set(table, key, ac_value_string(string));
}
