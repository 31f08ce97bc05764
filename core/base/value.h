// Values: the trees of plain data in which configs, options and checkpoint descriptions are held.
#ifndef AC_BASE_VALUE_H
#define AC_BASE_VALUE_H

#include "core/base/text.h"

typedef enum { AC_BOOLEAN, AC_INTEGER, AC_NUMBER, AC_STRING, AC_LIST, AC_TABLE, AC_FUNCTION } ac_value_kind;

typedef struct ac_value {
  ac_value_kind kind;
  bool boolean;
  int64_t integer;
  double number; // set for integers too
  const char *string;
  void *function; // an ac_function (core/tensor/function.h)
  int count, capacity;
  struct ac_value **items; // of a list or a table
  const char **keys;       // of a table, in byte order
} ac_value;

ac_value *ac_value_boolean(bool boolean);
ac_value *ac_value_integer(int64_t integer);
ac_value *ac_value_number(double number);
ac_value *ac_value_string(const char *string); // copied
ac_value *ac_value_function(void *function);   // held
ac_value *ac_value_list(void);
ac_value *ac_value_table(void);

// These hold `item` and return the container, or NULL if either was NULL. Setting a key again replaces its item.
ac_value *ac_value_append(ac_value *list, const ac_value *item);
ac_value *ac_value_set(ac_value *table, const char *key, const ac_value *item);

// The item under `key`. NULL, without an error, if there is none or `table` is not a table.
const ac_value *ac_value_get(const ac_value *table, const char *key);
// Readers for checked options. An absent key gives false, 0 or NULL.
bool ac_get_boolean(const ac_value *table, const char *key);
int64_t ac_get_integer(const ac_value *table, const char *key);
double ac_get_number(const ac_value *table, const char *key);
const char *ac_get_string(const ac_value *table, const char *key);

// A phrase for messages, in Lua's notation and cut short if long: `"abc"`, `{ 1, 2 }`.
const char *ac_value_describe(const ac_value *value);

// JSON. Finite numbers and integers up to 2^53 survive the round trip exactly; functions cannot be written.
ac_value *ac_value_from_json(const char *json);
char *ac_value_to_json(const ac_value *value);

#endif
