// Names, attributes and coordinates of a store.
#include <string.h>

#include "core/readers/cf.h"

size_t ac_cf_length(ac_store *store, int dimension) { return (size_t)store->dimensions[dimension].size; }

bool ac_cf_holds_numbers(ac_store *store, int variable) {
  return variable >= 0 && store->variables[variable].holds == AC_HOLDS_NUMBERS;
}

// The extended form of grid_mapping puts a colon after each name.
bool ac_cf_lists(const char *list, const char *word) {
  static const char separators[] = " \t\n,:";
  for (size_t length; *(list += strspn(list, separators)); list += length) {
    length = strcspn(list, separators);
    if (length == strlen(word) && strncmp(list, word, length) == 0) return true;
  }
  return false;
}

ac_field ac_cf_field(ac_store *store, int variable) {
  return (ac_field){.name = ac_store_variable_name(store, variable),
                    .units = ac_store_text(store, variable, "units"),
                    .long_name = ac_store_text(store, variable, "long_name"),
                    .standard_name = ac_store_text(store, variable, "standard_name")};
}

// It may lie in another group than its dimension. One beside that goes first.
int ac_cf_coordinate(ac_store *store, int dimension) {
  int found = -1;
  for (int i = 0; i < store->variable_count; i++) {
    const ac_variable *own = &store->variables[i];
    if (own->rank != 1 || own->dimensions[0] != dimension) continue;
    if (strcmp(own->name, store->dimensions[dimension].name) == 0) return i;
    if (found < 0 && strcmp(ac_store_variable_name(store, i), ac_store_dimension_name(store, dimension)) == 0)
      found = i;
  }
  return found;
}

int *ac_cf_referred(ac_store *store, int variable, const char *attribute) {
  // The extended form of grid_mapping puts a colon after each name.
  const char *separators = strcmp(attribute, "grid_mapping") == 0 ? " \t\n,:" : " \t\n,";
  char *names = ac_text("%s", ac_store_text(store, variable, attribute)), *rest = NULL;
  int *found = names ? ac_array_new((int64_t)strlen(names) + 1, sizeof *found) : NULL, count = 0;
  if (!found) return NULL;
  for (const char *name = strtok_r(names, separators, &rest); name; name = strtok_r(NULL, separators, &rest)) {
    found[count] = ac_store_find_near(store, variable, name);
    count += found[count] >= 0;
  }
  found[count] = -1;
  return found;
}

double *ac_cf_numbers(ac_store *store, int variable, const size_t *start, const size_t *count, size_t total) {
  const char *name = ac_store_variable_name(store, variable);
  ac_packing packing;
  if (!ac_cf_packing(store, variable, &packing)) return ac_explain("the coordinate %s", name);
  int64_t from[AC_STORE_MAX_RANK] = {0}, extent[AC_STORE_MAX_RANK] = {0};
  for (int i = 0; i < store->variables[variable].rank; i++) {
    from[i] = (int64_t)start[i];
    extent[i] = (int64_t)count[i];
  }
  double *values = ac_store_read_doubles(store, variable, from, extent);
  if (!values) return ac_explain("the coordinate %s", name);
  bool is_unsigned = ac_dtype_kind(packing.type) == 'u';
  for (size_t i = 0; i < total; i++) {
    if (is_unsigned && values[i] < 0) values[i] += ldexp(1, 8 * (int)ac_dtype_bytes(packing.type));
    bool missing = !isfinite(values[i]);
    for (int m = 0; m < packing.missing_count; m++) missing = missing || values[i] == packing.missing[m];
    values[i] = missing ? NAN : values[i] * packing.scale + packing.offset;
  }
  return values;
}

double *ac_cf_coordinates(ac_store *store, int variable, const size_t *start, const size_t *count, size_t total) {
  double *values = ac_cf_numbers(store, variable, start, count, total);
  for (size_t i = 0; values && i < total; i++)
    if (isnan(values[i]))
      return ac_refuse("value %zu of the coordinate %s is missing; fill it in, or finish writing the file", i + 1,
                       ac_store_variable_name(store, variable));
  return values;
}

const ac_value *ac_cf_labels(ac_store *store, int dimension) {
  enum { MOST = 1 << 20 };
  size_t length = ac_cf_length(store, dimension);
  if (length > MOST)
    return ac_refuse("the dimension %s is longer than %d; split the file", ac_store_dimension_name(store, dimension),
                     MOST);
  int variable = ac_cf_coordinate(store, dimension);
  ac_holding holds = variable < 0 ? AC_HOLDS_CHARACTERS : store->variables[variable].holds;
  if (holds == AC_HOLDS_STRINGS) return ac_store_read_texts(store, variable);
  const double *values = NULL;
  if (holds != AC_HOLDS_CHARACTERS) {
    values = ac_cf_coordinates(store, variable, &(size_t){0}, &length, length);
    if (!values) return NULL;
  }
  ac_value *labels = ac_value_list();
  for (size_t i = 0; i < length; i++)
    labels = ac_value_append(labels, ac_value_number(values ? values[i] : (double)i + 1));
  return labels;
}
