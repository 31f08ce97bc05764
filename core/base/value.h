// Values: the trees in which configs, options, named tensors and the arguments of scripted functions are held.
#ifndef AC_BASE_VALUE_H
#define AC_BASE_VALUE_H

#include "core/base/text.h"

typedef enum {
  AC_BOOLEAN,
  AC_INTEGER,
  AC_NUMBER,
  AC_STRING,
  AC_LIST,
  AC_TABLE,
  AC_FUNCTION, // this and the later kinds refer to an object
  AC_TENSOR,
  AC_RECORD,
} ac_value_kind;

typedef struct ac_value {
  ac_value_kind kind;
  bool boolean;
  int64_t integer;
  double number; // set for integers too
  const char *string;
  void *object;
  int count, capacity;
  struct ac_value **items; // of a list or a table
  const char **keys;       // of a table, in byte order
} ac_value;

// An object through which the core calls a script. `arguments` is a list; a call that fails returns NULL.
typedef struct ac_function {
  const ac_value *(*call)(const struct ac_function *function, const ac_value *arguments);
  const void *identity; // the same for two objects that stand for one function
} ac_function;

ac_value *ac_value_boolean(bool boolean);
ac_value *ac_value_integer(int64_t integer);
ac_value *ac_value_number(double number);
ac_value *ac_value_string(const char *string);                     // copied
ac_value *ac_value_object(ac_value_kind kind, const void *object); // held
ac_value *ac_value_list(void);
ac_value *ac_value_table(void);

// These hold `item` and return the container, or NULL if either was NULL. Setting a key again replaces its item.
ac_value *ac_value_append(ac_value *list, const ac_value *item);
ac_value *ac_value_set(ac_value *table, const char *key, const ac_value *item);
// Sets every item of `other` in `table`, with `prefix` before its key.
ac_value *ac_value_merge(ac_value *table, const char *prefix, const ac_value *other);
// A list of these items; NULL if any of them is.
ac_value *ac_value_list_of(const ac_value *const *items, int count);
#define AC_LIST_OF(...)                                                                                                \
  ac_value_list_of((const ac_value *[]){__VA_ARGS__}, AC_COUNT(((const ac_value *[]){__VA_ARGS__})))

// The item under `key`. NULL, without an error, if there is none or `table` is not a table.
const ac_value *ac_value_get(const ac_value *table, const char *key);
// Readers for checked options. An absent key gives false, 0 or NULL.
bool ac_get_boolean(const ac_value *table, const char *key);
int64_t ac_get_integer(const ac_value *table, const char *key);
double ac_get_number(const ac_value *table, const char *key);
const char *ac_get_string(const ac_value *table, const char *key);

// ac_value_set for a plain item.
ac_value *ac_set_boolean(ac_value *table, const char *key, bool boolean);
ac_value *ac_set_integer(ac_value *table, const char *key, int64_t integer);
ac_value *ac_set_number(ac_value *table, const char *key, double number);
ac_value *ac_set_string(ac_value *table, const char *key, const char *string);

// A phrase for messages, in Lua's notation and cut short if long: `"abc"`, `{ 1, 2 }`.
const char *ac_value_describe(const ac_value *value);

// JSON. Finite numbers and integers up to 2^53 survive the round trip exactly; objects cannot be written.
ac_value *ac_value_from_json(const char *json);
char *ac_value_to_json(const ac_value *value);

#endif
