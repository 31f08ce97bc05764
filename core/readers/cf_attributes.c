// Names, attributes and coordinates of a store, and the packing that its attributes describe.
#include <string.h>
#include <strings.h>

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

int ac_cf_coordinate(ac_store *store, int dimension) {
  int variable = ac_store_find_variable(store, ac_store_dimension_name(store, dimension));
  if (variable < 0) return -1;
  const ac_variable *own = &store->variables[variable];
  return own->rank == 1 && own->dimensions[0] == dimension ? variable : -1;
}

typedef struct {
  double *values; // NULL if the attribute is absent
  size_t count;
  bool are_floats;
} numbers;

static bool read_numbers(ac_store *store, int variable, const char *attribute, numbers *out) {
  *out = (numbers){0};
  const ac_value *list = ac_store_numbers(store, variable, attribute);
  if (!list || !list->count) return list;
  out->values = ac_array_new(list->count, sizeof *out->values);
  if (!out->values) return false;
  out->count = (size_t)list->count;
  out->are_floats = list->items[0]->kind == AC_NUMBER;
  for (int i = 0; i < list->count; i++) out->values[i] = list->items[i]->number;
  return true;
}

// An attribute in the variable's stored type. One that the type cannot hold counts as absent.
static bool read_stored(ac_store *store, int variable, const char *attribute, ac_dtype type, bool reinterpreted,
                        numbers *out) {
  if (!read_numbers(store, variable, attribute, out)) return false;
  double span = ldexp(1, 8 * (int)ac_dtype_bytes(type));
  for (size_t i = 0; i < out->count; i++) {
    if (reinterpreted && out->values[i] < 0 && out->values[i] >= -span / 2) out->values[i] += span;
    if (!ac_stored_represent(type, &out->values[i])) *out = (numbers){0};
  }
  return true;
}

static bool read_factor(ac_store *store, int variable, const char *attribute, double *factor) {
  numbers found;
  const ac_value *attributes = store->methods->attributes(store, variable);
  if (!ac_value_get(attributes, attribute)) return attributes;
  if (!read_numbers(store, variable, attribute, &found)) return false;
  if (found.count != 1 || !isfinite(found.values[0]))
    return ac_refuse("its %s is not one finite number; correct the attribute", attribute);
  *factor = found.values[0];
  return true;
}

// Older NCEP files give a packed field's bounds in physical units, as floats. Those would mask real values.
static bool is_physical(const numbers *bounds, const ac_packing *packing) {
  bool physical = bounds->are_floats && ac_dtype_bytes(packing->type) <= 2 && packing->scale != 1;
  for (size_t i = 0; physical && i < bounds->count; i++) {
    double stored = round((bounds->values[i] - packing->offset) / packing->scale);
    physical = ac_stored_represent(packing->type, &stored);
  }
  return physical;
}

bool ac_cf_packing(ac_store *store, int variable, ac_packing *packing) {
  const ac_variable *own = &store->variables[variable];
  if (own->holds == AC_HOLDS_OTHER) return ac_refuse("%s; leave it out by listing data.fields", own->unfit);
  if (own->holds != AC_HOLDS_NUMBERS)
    return ac_refuse("its type is %s, which is not a real number; leave it out by listing data.fields",
                     own->holds == AC_HOLDS_STRINGS ? "string" : "char");
  ac_dtype stored = own->type;
  bool reinterpreted =
      ac_dtype_kind(stored) == 'i' && strcasecmp(ac_store_text(store, variable, "_Unsigned"), "true") == 0;
  if (reinterpreted) ac_dtype_find('u', ac_dtype_bytes(own->type), &stored);
  *packing = ac_packing_plain(stored);

  numbers fill, missing, range, least, greatest;
  if (!read_stored(store, variable, "_FillValue", stored, reinterpreted, &fill) ||
      !read_stored(store, variable, "missing_value", stored, reinterpreted, &missing) ||
      !read_stored(store, variable, "valid_range", stored, reinterpreted, &range) ||
      !read_stored(store, variable, "valid_min", stored, reinterpreted, &least) ||
      !read_stored(store, variable, "valid_max", stored, reinterpreted, &greatest))
    return false;
  // Read as unsigned, the signed default fill would lie in the middle of the range, among real values.
  ac_packing_add_missing(packing, fill.count ? fill.values[0] : reinterpreted ? NAN : own->default_fill);
  for (size_t i = 0; i < missing.count; i++)
    if (!ac_packing_add_missing(packing, missing.values[i])) return false;
  if (!read_factor(store, variable, "scale_factor", &packing->scale) ||
      !read_factor(store, variable, "add_offset", &packing->offset))
    return false;
  numbers *bounds[] = {&range, &least, &greatest};
  for (int i = 0; i < AC_COUNT(bounds); i++)
    if (is_physical(bounds[i], packing)) bounds[i]->count = 0;
  if (range.count == 2 || least.count) packing->low = range.count == 2 ? range.values[0] : least.values[0];
  if (range.count == 2 || greatest.count) packing->high = range.count == 2 ? range.values[1] : greatest.values[0];
  return true;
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
