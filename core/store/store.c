#include "core/store/store.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

int ac_store_find_variable(const ac_store *store, const char *name) {
  return ac_names_find(AC_NAMES(store->variables, store->variable_count), name);
}

int ac_store_find_dimension(const ac_store *store, const char *name) {
  return ac_names_find(AC_NAMES(store->dimensions, store->dimension_count), name);
}

const char *ac_store_variable_name(const ac_store *store, int variable) { return store->variables[variable].name; }

const char *ac_store_dimension_name(const ac_store *store, int dimension) { return store->dimensions[dimension].name; }

const char *ac_attribute_text(const ac_value *item) {
  if (!item) return "";
  char *text = item->kind == AC_STRING ? ac_text("%s", item->string) : NULL;
  for (int i = 0; item->kind == AC_LIST && i < item->count && item->items[i]->kind == AC_STRING; i++) {
    text = ac_text("%s %s", text ? text : "", item->items[i]->string);
    if (!text) return "";
  }
  if (!text) return "";
  for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--) text[end - 1] = '\0';
  return text + strspn(text, " ");
}

const char *ac_store_text(ac_store *store, int variable, const char *attribute) {
  return variable < 0 ? "" : ac_attribute_text(ac_value_get(store->methods->attributes(store, variable), attribute));
}

bool ac_attribute_has_numbers(const ac_value *item) {
  if (!item || item->kind != AC_LIST || !item->count) return false;
  return item->items[0]->kind == AC_INTEGER || item->items[0]->kind == AC_NUMBER;
}

const ac_value *ac_store_numbers(ac_store *store, int variable, const char *attribute) {
  const ac_value *attributes = store->methods->attributes(store, variable);
  if (!attributes) return NULL;
  const ac_value *item = ac_value_get(attributes, attribute);
  return ac_attribute_has_numbers(item) ? item : ac_value_list();
}

static double widen(ac_dtype type, const void *stored, int64_t at) {
  switch (type) {
  case AC_INT8: return ((const int8_t *)stored)[at];
  case AC_UINT8: return ((const uint8_t *)stored)[at];
  case AC_INT16: return ((const int16_t *)stored)[at];
  case AC_UINT16: return ((const uint16_t *)stored)[at];
  case AC_INT32: return ((const int32_t *)stored)[at];
  case AC_UINT32: return ((const uint32_t *)stored)[at];
  case AC_INT64: return (double)((const int64_t *)stored)[at];
  case AC_UINT64: return (double)((const uint64_t *)stored)[at];
  case AC_FLOAT32: return ((const float *)stored)[at];
  default: return ((const double *)stored)[at];
  }
}

// -1, which no array can be made of, if there are too many to count.
static int64_t count_elements(const int64_t *sizes, int rank) {
  int64_t total = 1;
  for (int i = 0; i < rank; i++)
    if (__builtin_mul_overflow(total, sizes[i], &total)) return -1;
  return total;
}

double *ac_store_read_doubles(ac_store *store, int variable, const int64_t *start, const int64_t *count) {
  const ac_variable *own = &store->variables[variable];
  int64_t total = count_elements(count, own->rank);
  double *values = ac_array_new(total, sizeof *values);
  if (!values || !total) return values;
  ac_scope scope = ac_scope_enter();
  void *stored = ac_array_new(total, ac_dtype_bytes(own->type));
  bool read = stored && store->methods->read(store, variable, start, count, stored);
  for (int64_t i = 0; read && i < total; i++) values[i] = widen(own->type, stored, i);
  return ac_scope_finish(scope, read) ? values : NULL;
}

const ac_value *ac_store_read_texts(ac_store *store, int variable) {
  const ac_variable *own = &store->variables[variable];
  if (own->holds == AC_HOLDS_STRINGS) return store->methods->read_strings(store, variable);
  int64_t start[AC_STORE_MAX_RANK] = {0}, count[AC_STORE_MAX_RANK] = {0};
  for (int i = 0; i < own->rank; i++) count[i] = store->dimensions[own->dimensions[i]].size;
  int64_t width = own->rank ? count[own->rank - 1] : 1, rows = count_elements(count, own->rank - 1);
  int64_t total = count_elements(count, own->rank);
  if (total < 0 || total > INT_MAX || rows < 0 || rows > INT_MAX)
    return ac_refuse("it holds more than %d characters; split the file", INT_MAX);
  char *characters = ac_array_new(total + 1, 1);
  if (!characters) return NULL;
  if (total && !store->methods->read(store, variable, start, count, characters)) return NULL;
  ac_value *texts = ac_value_list();
  for (int64_t row = 0; texts && row < rows; row++)
    texts = ac_value_append(texts, ac_value_string(ac_text("%.*s", (int)width, characters + row * width)));
  return texts;
}

void ac_store_rest(ac_store *store) {
  if (store->methods->rest) store->methods->rest(store);
}
