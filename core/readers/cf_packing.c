// The packing that a variable's attributes describe.
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/c_locale.h"
#include "core/readers/cf.h"

typedef struct {
  double *values; // NULL if the attribute is absent
  size_t count;
  bool are_floats;
} numbers;

// CDL puts the type after a number, as in -99.9f, and Fortran writes 1.d20.
static bool parse_number(char *word, numbers *out) {
  char *exponent = strpbrk(word, "dD"), *end = NULL;
  if (exponent && exponent[1]) *exponent = 'e';
  locale_t locale = ac_c_locale_enter();
  out->values[out->count++] = strtod(word, &end);
  ac_c_locale_leave(locale);
  out->are_floats = out->are_floats || strpbrk(word, ".eE");
  return end != word && !end[strspn(end, "fFdDbBsSlLuU")];
}

// Text that is not all numbers gives none.
static bool parse_numbers(const ac_value *item, numbers *out) {
  static const char separators[] = " \t\n,;[]()'\"";
  char *words = ac_text("%s", ac_attribute_text(item)), *rest = NULL;
  out->values = words ? ac_array_new((int64_t)strlen(words), sizeof *out->values) : NULL;
  if (!out->values) return false;
  for (char *word = strtok_r(words, separators, &rest); word; word = strtok_r(NULL, separators, &rest)) {
    if (parse_number(word, out)) continue;
    *out = (numbers){0};
    break;
  }
  return true;
}

static bool read_numbers(const ac_cf_stored *stored, const char *attribute, numbers *out) {
  *out = (numbers){0};
  const ac_value *item = ac_value_get(stored->attributes, attribute);
  if (!item) return true;
  if (!ac_attribute_has_numbers(item)) return stored->ignores_text || parse_numbers(item, out);
  out->values = ac_array_new(item->count, sizeof *out->values);
  if (!out->values) return false;
  out->count = (size_t)item->count;
  out->are_floats = item->items[0]->kind == AC_NUMBER;
  for (int i = 0; i < item->count; i++) out->values[i] = item->items[i]->number;
  return true;
}

// An attribute in the type that the values are read as. One that the type cannot hold counts as absent.
static bool read_stored(const ac_cf_stored *stored, const char *attribute, ac_dtype type, numbers *out) {
  if (!read_numbers(stored, attribute, out)) return false;
  double span = ldexp(1, 8 * (int)ac_dtype_bytes(type));
  for (size_t i = 0; i < out->count; i++) {
    if (type != stored->type && out->values[i] < 0 && out->values[i] >= -span / 2) out->values[i] += span;
    if (!ac_stored_represent(type, &out->values[i])) *out = (numbers){0};
  }
  return true;
}

static bool read_factor(const ac_cf_stored *stored, const char *attribute, double *factor) {
  numbers found;
  if (!ac_value_get(stored->attributes, attribute)) return true;
  if (!read_numbers(stored, attribute, &found)) return false;
  if (found.count != 1 || !isfinite(found.values[0]))
    return ac_refuse("its %s is not one finite number; correct the attribute", attribute);
  *factor = found.values[0];
  return true;
}

static bool read_missing(const ac_cf_stored *stored, ac_packing *packing) {
  numbers fill, missing;
  if (!read_stored(stored, "_FillValue", packing->type, &fill)) return false;
  if (!read_stored(stored, "missing_value", packing->type, &missing)) return false;
  // Read as unsigned, the signed default fill would lie in the middle of the range, among real values.
  double fallback = packing->type == stored->type ? stored->default_fill : NAN;
  ac_packing_add_missing(packing, fill.count ? fill.values[0] : fallback);
  for (size_t i = 0; i < missing.count; i++) {
    double value = missing.values[i];
    if (!ac_packing_add_missing(packing, value)) return false;
    // Doubles are often marked with what was once a float, or the other way round.
    bool is_exact = isnan(value) || (value == round(value) && fabs(value) <= 0x1p24);
    if (packing->type == AC_FLOAT64 && !is_exact && !stored->ignores_text) packing->rounds_missing = true;
  }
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

static bool read_bounds(const ac_cf_stored *stored, ac_packing *packing) {
  numbers range, least, greatest;
  if (!read_stored(stored, "valid_range", packing->type, &range)) return false;
  if (!read_stored(stored, "valid_min", packing->type, &least)) return false;
  if (!read_stored(stored, "valid_max", packing->type, &greatest)) return false;
  numbers *bounds[] = {&range, &least, &greatest};
  for (int i = 0; i < AC_COUNT(bounds); i++)
    if (is_physical(bounds[i], packing)) bounds[i]->count = 0;
  double low = range.count == 2 ? range.values[0] : least.count ? least.values[0] : -INFINITY;
  double high = range.count == 2 ? range.values[1] : greatest.count ? greatest.values[0] : INFINITY;
  // Models leave the starting values of a running minimum and maximum there, which would mask everything.
  if (low > high) return true;
  packing->low = low;
  packing->high = high;
  return true;
}

bool ac_cf_packing_of(const ac_cf_stored *stored, ac_packing *packing) {
  if (!stored->attributes) return false;
  ac_dtype type = stored->type;
  const char *is_unsigned = ac_attribute_text(ac_value_get(stored->attributes, "_Unsigned"));
  if (ac_dtype_kind(type) == 'i' && strcasecmp(is_unsigned, "true") == 0)
    ac_dtype_find('u', ac_dtype_bytes(stored->type), &type);
  *packing = ac_packing_plain(type);
  if (!read_missing(stored, packing)) return false;
  if (!read_factor(stored, "scale_factor", &packing->scale)) return false;
  if (!read_factor(stored, "add_offset", &packing->offset)) return false;
  return read_bounds(stored, packing);
}

bool ac_cf_packing_for(ac_store *store, int variable, const ac_request *request, ac_packing *packing) {
  const ac_variable *own = &store->variables[variable];
  if (own->holds == AC_HOLDS_OTHER) return ac_refuse("%s; leave it out by listing data.fields", own->unfit);
  if (own->holds != AC_HOLDS_NUMBERS)
    return ac_refuse("its type is %s, which is not a real number; leave it out by listing data.fields",
                     own->holds == AC_HOLDS_STRINGS ? "string" : "char");
  ac_cf_stored stored = {.attributes = store->methods->attributes(store, variable),
                         .type = own->type,
                         .default_fill = own->default_fill,
                         .ignores_text = request && request->ignores_attributes};
  return ac_cf_packing_of(&stored, packing);
}

bool ac_cf_packing(ac_store *store, int variable, ac_packing *packing) {
  return ac_cf_packing_for(store, variable, NULL, packing);
}
