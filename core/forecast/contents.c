#include "core/forecast/contents.h"

#include <string.h>

#include "core/base/utf8.h"

enum { LONGEST_NAME = 200 };
static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

ac_contents *ac_contents_new(const char *forbidden) {
  ac_contents *contents = ac_object_new(sizeof *contents, NULL);
  if (!contents) return NULL;
  *contents = (ac_contents){
      .time = -1, .ends = -1, .attributes = ac_value_table(), .taken = ac_value_table(), .forbidden = forbidden};
  return contents->attributes && contents->taken ? contents : NULL;
}

// NetCDF's rules, which also make it the name of a folder that is not hidden.
static bool is_legal(const ac_contents *contents, const char *name) {
  size_t length = strlen(name);
  if (!length || length > LONGEST_NAME || strncmp(name, "_nc", 3) == 0 || name[length - 1] == ' ') return false;
  if ((unsigned char)*name < 0x80 && *name != '_' && !strchr(PLAIN, *name)) return false;
  for (const char *at = name; *at; at++)
    if ((unsigned char)*at < ' ' || *at == 0x7f || *at == '/' || strchr(contents->forbidden, *at)) return false;
  return ac_utf8_is_valid(name);
}

static const char *make_legal(const char *name) {
  char *legal = ac_text("%s%.*s", strspn(name, PLAIN) ? "" : "field_", LONGEST_NAME, name);
  for (char *at = legal; at && *at; at++)
    if (!strchr(PLAIN, *at)) *at = '_';
  return legal;
}

bool ac_contents_reserve(ac_contents *contents, const char *name) {
  if (ac_value_get(contents->taken, name) || !is_legal(contents, name)) return false;
  return ac_contents_has(contents, ac_set_boolean(contents->taken, name, true));
}

const char *ac_contents_claim(ac_contents *contents, const char *name) {
  if (ac_contents_reserve(contents, name)) return name;
  const char *stem = make_legal(name), *claimed = stem;
  for (int number = 2; claimed && ac_value_get(contents->taken, claimed); number++)
    claimed = ac_text("%s_%d", stem, number);
  return ac_contents_has(contents, claimed ? ac_set_boolean(contents->taken, claimed, true) : NULL) ? claimed : "?";
}

int ac_contents_dimension(ac_contents *contents, const char *name, int64_t size) {
  contents->dimensions[contents->dimension_count].name = name;
  contents->dimensions[contents->dimension_count].size = size;
  return contents->dimension_count++;
}

int ac_contents_ends(ac_contents *contents) {
  if (contents->ends < 0) contents->ends = ac_contents_dimension(contents, ac_contents_claim(contents, "bnds"), 2);
  return contents->ends;
}

void ac_contents_set(ac_contents *contents, ac_written_variable *variable, const char *attribute,
                     const ac_value *value) {
  ac_contents_has(contents, ac_value_set(variable ? variable->attributes : contents->attributes, attribute, value));
}

void ac_contents_text(ac_contents *contents, ac_written_variable *variable, const char *attribute, const char *text) {
  if (text && *text) ac_contents_set(contents, variable, attribute, ac_value_string(text));
}

ac_written_variable *ac_contents_variable(ac_contents *contents, const char *name, ac_written_type type, int rank,
                                          const int *dimensions, ac_field field) {
  ac_written_variable *variable = ac_object_new(sizeof *variable, NULL);
  if (!ac_contents_has(contents, variable)) return &contents->spare;
  *variable = (ac_written_variable){.name = name, .type = type, .rank = rank, .attributes = ac_value_table()};
  ac_contents_has(contents, variable->attributes);
  for (int axis = 0; axis < rank; axis++) variable->dimensions[axis] = dimensions[axis];
  *(contents->last ? &contents->last->next : &contents->first) = variable;
  contents->last = variable;
  ac_contents_text(contents, variable, "units", field.units);
  ac_contents_text(contents, variable, "long_name", field.long_name);
  ac_contents_text(contents, variable, "standard_name", field.standard_name);
  if (field.name && strcmp(field.name, name) != 0) ac_contents_text(contents, variable, "autocast_name", field.name);
  return variable;
}

int64_t ac_contents_size(const ac_contents *contents, const ac_written_variable *variable, int axis) {
  return contents->dimensions[variable->dimensions[axis]].size;
}

int64_t ac_contents_count(const ac_contents *contents, const ac_written_variable *variable, int axis) {
  int64_t count = 1;
  for (; axis < variable->rank; axis++) count *= ac_contents_size(contents, variable, axis);
  return count;
}

double ac_contents_number(const ac_written_variable *variable, int64_t index) {
  return variable->numbers ? variable->numbers[index] : variable->number_at(variable->context, index);
}

// Of the items of a table or a list, with `overhead` for each.
static double items_bytes(const ac_value *items, double overhead) {
  double bytes = 0;
  for (int i = 0; i < items->count; i++) {
    const ac_value *item = items->items[i];
    bytes += overhead + 2 * (double)(item->kind == AC_STRING ? strlen(item->string) : 8 * (size_t)item->count);
  }
  return bytes;
}

double ac_contents_bytes(const ac_contents *contents) {
  double bytes = 32768 + items_bytes(contents->attributes, 512);
  for (const ac_written_variable *variable = contents->first; variable; variable = variable->next) {
    bytes += 2048 + items_bytes(variable->attributes, 512);
    if (variable->strings)
      bytes += 16384 + items_bytes(variable->strings, 96);
    else if (variable->type != AC_WRITTEN_FRAMES)
      bytes += 8 * (double)ac_contents_count(contents, variable, 0);
  }
  return bytes;
}
