// Reads the arguments that a model was built with, which neuraloperator stores beside its weights.
#include "core/store/tensor_files/pickle.h"

// Values may be shared and may contain themselves, so both the depth and the work are limited.
enum { DEEPEST = 4, MOST_VALUES = 1 << 12, LONGEST_TEXT = 100 };

static const char *text_of(const ac_pickle_value *value) {
  if (!value || value->kind != AC_PICKLE_TEXT || value->integer > LONGEST_TEXT) return "...";
  for (int64_t i = 0; i < value->integer; i++)
    if (value->text[i] < ' ' || value->text[i] > '~') return "...";
  return ac_text("%.*s", (int)value->integer, value->text);
}

static ac_value *convert(const ac_pickle_value *value, int depth, int *room);

static ac_value *convert_items(const ac_pickle_value *value, int depth, int *room) {
  ac_value *list = ac_value_list();
  for (const ac_pickle_link *link = value ? value->first : NULL; list && link && *room > 0; link = link->next)
    list = ac_value_append(list, convert(link->value, depth + 1, room));
  return list;
}

static ac_value *convert_dictionary(const ac_pickle_value *value, int depth, int *room) {
  ac_value *table = ac_value_table();
  for (const ac_pickle_link *key = value->first; table && key && *room > 0; key = key->next->next) {
    const char *name = text_of(key->value);
    table = name ? ac_value_set(table, name, convert(key->next->value, depth + 1, room)) : NULL;
  }
  return table;
}

static ac_value *convert_object(const ac_pickle_value *value, int depth, int *room) {
  ac_value *table = ac_value_set(ac_value_table(), "class", convert(value->first->value, depth + 1, room));
  table = ac_value_set(table, "arguments", convert_items(ac_pickle_item(value, AC_PICKLE_OBJECT, 1), depth, room));
  if (!ac_pickle_item(value, AC_PICKLE_OBJECT, 2)) return table;
  return ac_value_set(table, "state", convert(value->last->value, depth + 1, room));
}

static ac_value *convert_global(const ac_pickle_value *value) {
  const char *module = text_of(value->first->value), *name = text_of(value->last->value);
  return module && name ? ac_value_string(ac_phrase("%s.%s", module, name)) : NULL;
}

static ac_value *convert(const ac_pickle_value *value, int depth, int *room) {
  *room -= 1;
  if (depth > DEEPEST || *room < 0) return ac_value_string("...");
  switch (value->kind) {
  case AC_PICKLE_NONE: return ac_value_string("None");
  case AC_PICKLE_INTEGER: return ac_value_integer(value->integer);
  case AC_PICKLE_NUMBER: return ac_value_number(value->number);
  case AC_PICKLE_GLOBAL: return convert_global(value);
  case AC_PICKLE_OBJECT: return convert_object(value, depth, room);
  case AC_PICKLE_LIST: return convert_items(value, depth, room);
  case AC_PICKLE_DICTIONARY: return convert_dictionary(value, depth, room);
  case AC_PICKLE_TUPLE:
    return ac_value_set(ac_set_string(ac_value_table(), "class", "tuple"), "arguments",
                        convert_items(value, depth, room));
  default: return ac_value_string(text_of(value));
  }
}

static const ac_pickle_value *inner_dictionary(const ac_pickle_value *value, const char *name) {
  if (!value || value->kind != AC_PICKLE_DICTIONARY) return NULL;
  for (const ac_pickle_link *key = value->first; key; key = key->next->next)
    if (ac_pickle_is_text(key->value, name) && key->next->value->kind == AC_PICKLE_DICTIONARY) return key->next->value;
  return NULL;
}

static const ac_value *find_metadata(const ac_pickle_value *state) {
  static const char *const wrappers[] = {"state_dict", "model_state_dict"};
  for (int i = 0; i < AC_COUNT(wrappers); i++)
    if (inner_dictionary(state, wrappers[i])) state = inner_dictionary(state, wrappers[i]);
  const ac_pickle_value *metadata = inner_dictionary(state, "_metadata");
  int room = MOST_VALUES;
  return metadata ? convert(metadata, 0, &room) : ac_value_table();
}

const ac_value *ac_pickle_metadata(const void *bytes, int64_t count) {
  ac_scope scope = ac_scope_enter();
  const ac_pickle_value *top = ac_pickle_run(bytes, count);
  return ac_scope_return(scope, top ? find_metadata(top) : NULL);
}
