#include "core/nn/periodic.h"

#include <string.h>

static bool is_word(const ac_value *value, const char *word) {
  return value->kind == AC_STRING && strcmp(value->string, word) == 0;
}

const ac_value *ac_periodic_check(const ac_value *value, const char *path) {
  if (value->kind == AC_BOOLEAN || is_word(value, "auto") || is_word(value, "all")) return value;
  if (value->kind == AC_STRING) return AC_LIST_OF(value);
  bool valid = value->kind == AC_LIST;
  for (int i = 0; valid && i < value->count; i++)
    valid = value->items[i]->kind == AC_STRING || value->items[i]->kind == AC_INTEGER;
  if (valid) return value;
  return ac_refuse("%s: expected true, false, or the names of axes, as in { \"lon\" }; got %s", path,
                   ac_value_describe(value));
}

// An axis by its name or its number; -1 if it is refused.
static int axis_of(const ac_value *item, const ac_grid *grid, int rank, const char *path) {
  if (item->kind == AC_INTEGER) {
    if (item->integer >= 1 && item->integer <= rank) return (int)item->integer - 1;
    ac_error_set(AC_REFUSED, "%s: the grid has %d axes, so there is no axis %lld", path, rank,
                 (long long)item->integer);
    return -1;
  }
  if (!grid) {
    ac_error_set(AC_REFUSED, "%s: these axes have no names; give their numbers, as in { 2 }", path);
    return -1;
  }
  int axis = ac_grid_axis_named(grid, item->string, path);
  if (axis < 0 || !ac_axis_is_latitude(&grid->axes[axis])) return axis;
  ac_error_set(
      AC_REFUSED,
      "%s: wrapping %s would join north to south; leave it out, or write \"all\" for weights that were trained so",
      path, item->string);
  return -1;
}

bool ac_periodic_axes(const ac_value *option, const ac_grid *grid, int rank, const char *path, unsigned *axes) {
  *axes = 0;
  for (int axis = 0; axis < rank; axis++) {
    bool wraps = is_word(option, "all");
    if (is_word(option, "auto")) wraps = grid && ac_axis_wraps(&grid->axes[axis]);
    if (option->boolean) wraps = !grid || !ac_axis_is_latitude(&grid->axes[axis]);
    *axes |= (unsigned)wraps << axis;
  }
  for (int i = 0; i < option->count; i++) {
    int axis = axis_of(option->items[i], grid, rank, path);
    if (axis < 0) return false;
    *axes |= 1U << axis;
  }
  return true;
}

const ac_value *ac_periodic_option(unsigned axes, const ac_grid *grid) {
  if (!axes) return ac_value_boolean(false);
  ac_value *list = ac_value_list();
  bool joins_poles = false;
  for (int axis = 0; axis < grid->rank; axis++) {
    if (!(axes >> axis & 1)) continue;
    const ac_axis *own = &grid->axes[axis];
    joins_poles = joins_poles || ac_axis_is_latitude(own);
    bool by_name = *own->field.name && !ac_axis_is_latitude(own);
    list = ac_value_append(list, by_name ? ac_value_string(own->field.name) : ac_value_integer(axis + 1));
  }
  if (!list || list->count < grid->rank) return list;
  return joins_poles ? ac_value_string("all") : ac_value_boolean(true);
}
