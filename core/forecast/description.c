#include "core/forecast/description.h"

#include <string.h>

#include "core/base/version.h"
#include "core/grid/selection.h"

enum { FORMAT_VERSION = 1 };

// One product of one field.
typedef struct {
  ac_field field;
  const char *name; // in the file
} variable;

typedef struct {
  ac_contents *contents;
  const ac_forecast_layout *layout;
  ac_written_grid space;
  ac_written_times times;
  variable *variables;
  int count;
  const char *level_name; // of the bounds' levels
  int levels;             // their dimension
  ac_value *heights;      // the variables of vertical coordinates, by their name and value
} describing;

int64_t ac_forecast_rows(const ac_forecast_layout *layout, ac_product product) {
  if (product == AC_MEMBERS) return layout->without_members ? 0 : layout->members;
  if (product == AC_MEAN || product == AC_SPREAD) return product == AC_MEAN ? layout->mean : layout->spread;
  return layout->levels ? layout->levels->count : 0;
}

int ac_forecast_first_variable(const ac_forecast_layout *layout, ac_product product) {
  int first = 0;
  for (ac_product earlier = 0; earlier < product; earlier++)
    if (ac_forecast_rows(layout, earlier)) first += layout->fields.count;
  return first;
}

ac_product ac_forecast_product(const ac_forecast_layout *layout, int number) {
  ac_product product = AC_PRODUCTS - 1;
  while (product && ac_forecast_first_variable(layout, product) > number) product--;
  return product;
}

static const char *add_words(const char *earlier, const char *words) {
  if (!earlier || !*earlier) return words;
  return *words ? ac_phrase("%s %s", earlier, words) : earlier;
}

// A mean of means is a mean, and one of instants is no longer at a point.
static const char *with_time_mean(const char *methods) {
  static const char point[] = "time: point";
  const char *found = methods ? strstr(methods, point) : NULL;
  if (found) return ac_phrase("%.*stime: mean%s", (int)(found - methods), methods, found + strlen(point));
  const char *last = NULL;
  for (const char *at = methods ? strstr(methods, "time: ") : NULL; at; at = strstr(at + 1, "time: ")) last = at;
  return last && strncmp(last, "time: mean", strlen("time: mean")) == 0 ? methods : add_words(methods, "time: mean");
}

static ac_field product_of(ac_field field, ac_product product) {
  static const struct {
    const char *ending, *meaning, *method;
  } products[AC_PRODUCTS] = {
      [AC_MEAN] = {"mean", "ensemble mean", "realization: mean"},
      [AC_SPREAD] = {"spread", "standard deviation of the members", "realization: standard_deviation"},
      [AC_LOWER] = {"lower", "calibrated lower bound", NULL},
      [AC_UPPER] = {"upper", "calibrated upper bound", NULL}};
  if (!*field.long_name && !*field.standard_name) field.long_name = field.name; // CF wants one of them
  if (product == AC_MEMBERS) return field;
  field.long_name = ac_text("%s of %s", products[product].meaning, *field.long_name ? field.long_name : field.name);
  field.name = ac_text("%s_%s", field.name, products[product].ending);
  if (product != AC_MEAN) field.standard_name = "";
  if (products[product].method) field.cell_methods = add_words(field.cell_methods, products[product].method);
  return field;
}

static bool list_variables(describing *self) {
  const ac_forecast_layout *layout = self->layout;
  self->count = ac_forecast_first_variable(layout, AC_PRODUCTS);
  self->variables = ac_array_new(self->count, sizeof *self->variables);
  if (!self->variables) return false;
  for (int i = 0; i < self->count; i++) {
    ac_field field = layout->fields.items[i % layout->fields.count];
    if (layout->keeping.mean_over > 1) field.cell_methods = with_time_mean(field.cell_methods);
    field = product_of(field, ac_forecast_product(layout, i));
    if (!field.name || !field.long_name) return false;
    self->variables[i].field = field;
  }
  return true;
}

// Names that can stay are settled in a first pass, so that a changed one never displaces them.
static void choose_name(describing *self, int pass, const char *wanted, const char **name) {
  if (pass == 0 && ac_contents_reserve(self->contents, wanted)) *name = wanted;
  if (pass == 1 && !*name) *name = ac_contents_claim(self->contents, wanted);
}

static void choose_names(describing *self) {
  const ac_grid *grid = self->space.grid;
  ac_contents_reserve_times(self->contents, self->layout);
  for (int pass = 0; pass < 2; pass++) {
    for (int i = 0; i < grid->rank; i++) choose_name(self, pass, grid->axes[i].field.name, &self->space.names[i]);
    for (int i = 0; i < self->count; i++)
      choose_name(self, pass, self->variables[i].field.name, &self->variables[i].name);
    if (self->layout->levels) choose_name(self, pass, "level", &self->level_name);
  }
}

// A scalar coordinate, which the fields on one level share. Returns its name.
static const char *add_height(describing *self, const ac_value *level) {
  const char *key = ac_phrase("%s %.17g", ac_get_string(level, "name"), ac_get_number(level, "value"));
  if (ac_value_get(self->heights, key)) return ac_get_string(self->heights, key);
  ac_contents *contents = self->contents;
  ac_field field = ac_field_from_description(level);
  const char *name = ac_contents_claim(contents, field.name);
  ac_written_variable *height = ac_contents_variable(contents, name, AC_WRITTEN_DOUBLE, 0, NULL, field);
  ac_contents_text(contents, height, "positive", ac_get_string(level, "positive"));
  height->numbers = &ac_value_get(level, "value")->number;
  ac_contents_has(contents, ac_set_string(self->heights, key, name));
  return name;
}

static double level_at(const void *levels, int64_t index) { return ((const ac_value *)levels)->items[index]->number; }

static void add_levels_of_bounds(describing *self) {
  self->levels = ac_contents_dimension(self->contents, self->level_name, self->layout->levels->count);
  ac_field field = {.name = "level", .long_name = "share of points that the bounds are to cover"};
  ac_written_variable *levels =
      ac_contents_variable(self->contents, self->level_name, AC_WRITTEN_DOUBLE, 1, &self->levels, field);
  levels->number_at = level_at;
  levels->context = self->layout->levels;
}

// Returns how many there are.
static int list_dimensions(const describing *self, ac_product product, int *dimensions) {
  bool is_series = self->layout->format == AC_AS_SERIES;
  int rank = 0;
  dimensions[rank++] = is_series ? self->times.lead : self->times.start;
  if (product == AC_MEMBERS && !is_series) dimensions[rank++] = self->times.member;
  if (product == AC_LOWER || product == AC_UPPER) dimensions[rank++] = self->levels;
  if (!is_series) dimensions[rank++] = self->times.lead;
  for (int axis = 0; axis < self->space.grid->rank; axis++) dimensions[rank++] = self->space.dimensions[axis];
  return rank;
}

static void add_field(describing *self, int number) {
  ac_contents *contents = self->contents;
  const variable *own = &self->variables[number];
  // CDO heeds only the first few, so those that place the points lead.
  const char *coordinates = add_words(self->space.coordinates, self->times.coordinates);
  for (int i = 0; own->field.levels && i < own->field.levels->count; i++)
    coordinates = add_words(coordinates, add_height(self, own->field.levels->items[i]));
  int dimensions[AC_CONTENTS_MAX_RANK];
  int rank = list_dimensions(self, ac_forecast_product(self->layout, number), dimensions);
  ac_written_variable *added =
      ac_contents_variable(contents, own->name, AC_WRITTEN_FRAMES, rank, dimensions, own->field);
  added->number = number;
  added->has_missing = true;
  ac_contents_text(contents, added, "coordinates", coordinates);
  ac_contents_text(contents, added, "grid_mapping", self->space.mapping);
  ac_contents_text(contents, added, "cell_methods", own->field.cell_methods);
}

static void add_attributes(ac_contents *contents, const ac_forecast_layout *layout) {
  ac_contents_text(contents, NULL, "Conventions", "CF-1.9");
  ac_contents_text(contents, NULL, "title", "forecast");
  ac_contents_text(contents, NULL, "source", "autocast " AC_VERSION);
  ac_contents_text(contents, NULL, "history", "written by autocast " AC_VERSION); // undated, so that reruns are equal
  ac_contents_text(contents, NULL, "checkpoint", layout->checkpoint);
  ac_contents_set(contents, NULL, "autocast_format_version", ac_value_integer(FORMAT_VERSION));
  if (layout->keeping.mean_over > 1)
    ac_contents_set(contents, NULL, "autocast_mean_over", ac_value_integer(layout->keeping.mean_over));
}

const ac_contents *ac_forecast_describe(const ac_forecast_layout *layout, ac_forecast_part part) {
  ac_selection order;
  if (!ac_grid_stored_order(layout->source->grid, &order)) return NULL;
  // zarr-python takes a backslash for a slash.
  describing self = {.contents = ac_contents_new(layout->format == AC_AS_ZARR ? "\\" : ""),
                     .layout = layout,
                     .space = {.grid = ac_grid_select(layout->source->grid, &order)},
                     .heights = ac_value_table()};
  if (!self.contents || !self.space.grid || !self.heights || !list_variables(&self)) return NULL;
  bool has_members = layout->format != AC_AS_SERIES || part.member != AC_SUMMARIES;
  bool has_summaries = layout->format != AC_AS_SERIES || part.member == AC_SUMMARIES;
  choose_names(&self);
  add_attributes(self.contents, layout);
  self.times = ac_contents_times(self.contents, layout, part);
  ac_contents_grid(self.contents, &self.space);
  if (layout->levels && has_summaries) add_levels_of_bounds(&self);
  for (int i = 0; i < self.count; i++)
    if (ac_forecast_product(layout, i) == AC_MEMBERS ? has_members : has_summaries) add_field(&self, i);
  return self.contents->failed ? NULL : self.contents;
}
