// The level that a variable lies on. Vertical coordinates go by too many names to list, so any number that is
// fixed for the variable counts, unless it only tells which time or which run this is.
#include <ctype.h>
#include <string.h>

#include "core/grid/units.h"
#include "core/readers/cf.h"

enum { LONGEST_WORD = 256 };

// Whether a name has one of these words. "soilLayer2" and "soil_layer_2" both have "layer".
static bool has_word(const char *name, const char *words) {
  while (*name) {
    char word[LONGEST_WORD + 1] = "";
    size_t length = 0;
    while (isalpha((unsigned char)name[length]) && length < LONGEST_WORD) {
      word[length] = (char)tolower((unsigned char)name[length]);
      length++;
      if (islower((unsigned char)name[length - 1]) && isupper((unsigned char)name[length])) break;
    }
    if (length && ac_cf_lists(words, word)) return true;
    name += AC_MAX(length, 1);
  }
  return false;
}

static bool seems_vertical(ac_store *store, int coordinate, const char *name) {
  static const char words[] = "lev level levels layer layers depth deptht depthu depthv depthw height altitude alt z "
                              "sigma theta hybrid eta isobaric isentropic";
  const char *standard = ac_store_text(store, coordinate, "standard_name");
  return has_word(name, words) || has_word(standard, words) || ac_cf_lists("s_rho s_w", name) ||
         *ac_store_text(store, coordinate, "formula_terms") ||
         ac_units_are_length(ac_store_text(store, coordinate, "units"));
}

// A model is meant to run from other times, and on other members.
static bool tells_time_or_run(ac_store *store, int coordinate, const char *name) {
  static const char words[] =
      "time times date datetime reftime timestamp timestep step steps lead leadtime period init initial start frame "
      "cycle iter iteration year month week day dayofyear doy hour minute second season forecast fcst "
      "member members ensemble ens number realization realisation run runs trajectory trajectories traj sample samples "
      "simulation sim seed case batch draw replicate perturbation experiment exp scenario model record id version";
  return has_word(name, words) || has_word(ac_store_text(store, coordinate, "standard_name"), words) ||
         ac_units_are_time(ac_store_text(store, coordinate, "units"));
}

typedef enum { NO_LEVEL, VERTICAL, OTHER } level_kind;

// `coordinate` is -1 for a dimension that has none.
static level_kind guess_kind(ac_store *store, int coordinate, const char *name) {
  if (coordinate >= 0 && ac_cf_marks_horizontal(store, coordinate)) return OTHER;
  if (seems_vertical(store, coordinate, name)) return VERTICAL;
  return tells_time_or_run(store, coordinate, name) ? NO_LEVEL : OTHER;
}

static level_kind kind_of_scalar(ac_store *store, int owner, int scalar) {
  const char *name = ac_store_variable_name(store, scalar);
  if (ac_cf_marks_level(store, scalar)) return VERTICAL;
  bool is_mapping = ac_cf_lists(ac_store_text(store, owner, "grid_mapping"), name) ||
                    *ac_store_text(store, scalar, "grid_mapping_name") || *ac_store_text(store, scalar, "crs_wkt");
  return is_mapping || ac_cf_marks_time_or_member(store, scalar) ? NO_LEVEL : guess_kind(store, scalar, name);
}

static ac_value *new_level(const char *name, double value, level_kind kind) {
  ac_value *level = ac_set_number(ac_set_string(ac_value_table(), "name", name), "value", value);
  return kind == OTHER ? ac_set_boolean(level, "other", true) : level;
}

static ac_value *add_attributes(ac_value *level, ac_store *store, int coordinate) {
  static const char *const attributes[] = {"units", "long_name", "standard_name", "positive"};
  for (int i = 0; i < AC_COUNT(attributes); i++)
    level = ac_set_string(level, attributes[i], ac_store_text(store, coordinate, attributes[i]));
  return level;
}

// Adds the value that a coordinate has at `index`, unless it is no number.
static ac_value *add_level(ac_value *levels, ac_store *store, int coordinate, size_t index, level_kind kind) {
  if (!ac_cf_holds_numbers(store, coordinate)) return levels;
  const double *value = ac_cf_numbers(store, coordinate, &index, &(size_t){1}, 1);
  if (!value) return NULL;
  if (isnan(*value)) return levels;
  ac_value *level = new_level(ac_store_variable_name(store, coordinate), *value, kind);
  return ac_value_append(levels, add_attributes(level, store, coordinate));
}

// A position has a name of its own, so that it is never compared with a coordinate's value.
static ac_value *add_position(ac_value *levels, ac_store *store, const char *dimension, size_t index) {
  ac_value *level = new_level(ac_phrase("%s_index", dimension), (double)index + 1, OTHER);
  return ac_value_append(levels, add_attributes(level, store, -1));
}

const ac_value *ac_cf_levels(ac_store *store, const ac_cf_variable *variable, size_t level) {
  ac_value *levels = ac_value_list();
  bool has_vertical = false;
  for (int i = 0; levels && i < variable->rank; i++) {
    int coordinate = ac_cf_coordinate(store, variable->dimensions[i]);
    const char *name = ac_store_dimension_name(store, variable->dimensions[i]);
    level_kind kind = variable->vertical >> i & 1 ? VERTICAL : NO_LEVEL;
    if (variable->others >> i & 1) kind = guess_kind(store, coordinate, name);
    if (kind == NO_LEVEL) continue;
    has_vertical = has_vertical || kind == VERTICAL;
    if (coordinate >= 0)
      levels = add_level(levels, store, coordinate, i == variable->level ? level : variable->start[i], kind);
    else if (i != variable->level && variable->sizes[i] > 1)
      levels = add_position(levels, store, name, variable->start[i]);
  }
  const int *other = ac_cf_auxiliaries(store, variable->id);
  if (!other) return NULL;
  for (; levels && *other >= 0; other++) {
    if (store->variables[*other].rank != 0) continue;
    level_kind kind = kind_of_scalar(store, variable->id, *other);
    // xarray attaches every scalar coordinate of a file to every variable, so a dimension's level goes first.
    if (kind == OTHER || (kind == VERTICAL && !has_vertical)) levels = add_level(levels, store, *other, 0, kind);
  }
  return levels;
}
