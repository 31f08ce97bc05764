// The names of the points along a dimension, such as those of stations.
#include <string.h>

#include "core/grid/labels.h"
#include "core/readers/cf.h"

enum { MOST_NAMES = 1 << 24, LONGEST_NAME = 4096 };

// Classic files hold strings as rows of characters. Numbers count as names only where CF marks them so.
static bool holds_names(ac_store *store, int variable, int dimension) {
  const ac_variable *own = &store->variables[variable];
  if (own->holds == AC_HOLDS_OTHER || own->rank != (own->holds == AC_HOLDS_CHARACTERS ? 2 : 1)) return false;
  if (own->dimensions[0] != dimension) return false;
  if (own->holds == AC_HOLDS_CHARACTERS) return ac_cf_length(store, own->dimensions[1]) <= LONGEST_NAME;
  if (own->holds == AC_HOLDS_STRINGS) return true;
  return *ac_store_text(store, variable, "cf_role") && variable != ac_cf_coordinate(store, dimension);
}

// Fortran pads its strings with spaces.
static ac_value *append_name(ac_value *names, const char *text) {
  size_t length = strnlen(text, LONGEST_NAME);
  while (length && text[length - 1] == ' ') length--;
  const char *name = ac_text("%.*s", (int)length, text);
  return name ? ac_value_append(names, ac_value_string(name)) : NULL;
}

static const ac_value *read_numbers(ac_store *store, int variable, size_t count) {
  const double *numbers = ac_cf_numbers(store, variable, &(size_t){0}, &count, count);
  ac_value *names = numbers ? ac_value_list() : NULL;
  for (size_t i = 0; names && i < count; i++) names = append_name(names, ac_phrase("%.17g", numbers[i]));
  return names;
}

static const ac_value *read_names(ac_store *store, int variable, size_t count) {
  if (ac_cf_holds_numbers(store, variable)) return read_numbers(store, variable, count);
  const ac_value *texts = ac_store_read_texts(store, variable);
  ac_value *names = texts ? ac_value_list() : NULL;
  for (int i = 0; names && i < texts->count; i++) names = append_name(names, texts->items[i]->string);
  return names;
}

// How surely a variable names the points: as the dimension's own, as CF's identifier, or as one of a field's
// coordinates. 0 for none of those.
static int claim_of(ac_store *store, int field, int dimension, int variable) {
  const char *name = ac_store_variable_name(store, variable);
  if (strcmp(name, ac_store_dimension_name(store, dimension)) == 0) return 3;
  if (*ac_store_text(store, variable, "cf_role")) return 2;
  return ac_cf_lists(ac_store_text(store, field, "coordinates"), name);
}

// Names that points share, such as those of countries, do not tell them apart.
static bool take_names(ac_store *store, int variable, bool may_repeat, ac_axis *axis) {
  const ac_value *names = read_names(store, variable, (size_t)axis->size);
  const int64_t *order = names ? ac_labels_order(names) : NULL;
  if (!order) return ac_explain("the coordinate %s", ac_store_variable_name(store, variable));
  for (int i = 1; i < names->count && !may_repeat; i++)
    if (strcmp(names->items[order[i]]->string, names->items[order[i - 1]]->string) == 0) return true;
  axis->labels = names;
  axis->labels_name = ac_store_variable_name(store, variable);
  return true;
}

bool ac_cf_name_points(ac_store *store, int variable, int dimension, ac_axis *axis) {
  if (axis->kind != AC_AXIS_PLAIN || axis->size > MOST_NAMES) return true;
  for (int claim = 3; claim > 0; claim--) {
    for (int other = 0; other < store->variable_count && !axis->labels; other++) {
      if (!holds_names(store, other, dimension) || claim_of(store, variable, dimension, other) != claim) continue;
      if (!take_names(store, other, claim > 1, axis)) return false;
    }
  }
  return true;
}
