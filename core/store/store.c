#include "core/store/store.h"
#include "core/store/packing.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

int ac_store_find_variable(const ac_store *store, const char *name) {
  return ac_names_find(AC_NAMES(store->variables, store->variable_count), name);
}

static const char *last_part(const char *name) {
  const char *slash = strrchr(name, '/');
  return slash ? slash + 1 : name;
}

int ac_store_find_dimension(const ac_store *store, const char *name) {
  int found = ac_names_find(AC_NAMES(store->dimensions, store->dimension_count), name);
  for (int i = 0; found < 0 && i < store->dimension_count; i++)
    if (strcmp(last_part(store->dimensions[i].name), name) == 0) found = i;
  return found;
}

// The length of the group, with its slash, that holds whatever the first `length` letters of a path name.
static size_t group_length(const char *path, size_t length) {
  while (length && path[length - 1] != '/') length--;
  return length;
}

int ac_store_find_near(const ac_store *store, int owner, const char *name) {
  if (*name == '/') return ac_store_find_variable(store, name + 1);
  const char *path = store->variables[owner].name;
  size_t length = group_length(path, strlen(path));
  for (; length && strncmp(name, "../", 3) == 0; name += 3) length = group_length(path, length - 1);
  for (; length; length = group_length(path, length - 1)) {
    for (int i = 0; i < store->variable_count; i++) {
      const char *other = store->variables[i].name;
      if (strncmp(other, path, length) == 0 && strcmp(other + length, name) == 0) return i;
    }
  }
  return ac_store_find_variable(store, name);
}

const char *ac_store_variable_name(const ac_store *store, int variable) {
  return last_part(store->variables[variable].name);
}

const char *ac_store_dimension_name(const ac_store *store, int dimension) {
  return last_part(store->dimensions[dimension].name);
}

bool ac_store_is_in_group(const ac_store *store, int variable) {
  return strchr(store->variables[variable].name, '/') != NULL;
}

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
  for (int64_t i = 0; read && i < total; i++) values[i] = ac_stored_widen(own->type, stored, i);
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
