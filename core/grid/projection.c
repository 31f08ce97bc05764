#include "core/grid/projection.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/grid/globe.h"

static bool is_same_number(double a, double b) {
  double difference = fabs(a - b);
  return fmin(difference, fabs(difference - 360)) <= 1e-5 * fmax(1, fabs(a));
}

static bool is_same_attribute(const ac_value *a, const ac_value *b) {
  if (a->kind == AC_STRING && b->kind == AC_STRING) return strcmp(a->string, b->string) == 0;
  if (a->kind != b->kind || a->count != b->count) return false;
  for (int i = 0; i < a->count; i++)
    if (!is_same_number(a->items[i]->number, b->items[i]->number)) return false;
  return true;
}

static const char *attribute_difference(const ac_value *own, const ac_value *other) {
  static const char *const figure[] = {"earth_radius", "semi_major_axis", "semi_minor_axis", "inverse_flattening"};
  for (int i = 0; i < own->count; i++) {
    const char *key = own->keys[i];
    const ac_value *here = own->items[i], *there = ac_value_get(other, key);
    bool counts = here->kind == AC_STRING ? strcmp(key, "grid_mapping_name") == 0
                                          : ac_names_find(AC_NAMES(figure, AC_COUNT(figure)), key) < 0;
    if (there && counts && !is_same_attribute(here, there))
      return ac_phrase("the projection has %s = %s, against %s", key, ac_value_describe(here),
                       ac_value_describe(there));
  }
  return NULL;
}

enum { MOST_PARAMETERS = 16 };

// Every notation names methods and parameters in its own way, so this keeps what they share.
typedef struct {
  const char *title;  // for messages; or NULL
  const char *method; // one of `methods`, or NULL
  long code;          // EPSG's, or 0
  bool by_attributes, has_parameters;
  int count;
  double parameters[MOST_PARAMETERS];
} outline;

// A part of a method's name in CF, WKT or PROJ, and what it shows the method to be. The first that fits counts.
static const char *const methods[][2] = {
    {"transverse", "transverse Mercator"},
    {"gauss", "transverse Mercator"},
    {"tmerc", "transverse Mercator"},
    {"utm", "transverse Mercator"},
    {"merc", "Mercator"},
    {"stere", "stereographic"},
    {"conformal", "Lambert conformal"},
    {"lcc", "Lambert conformal"},
    {"equidistant", "equidistant"},
    {"aeqd", "equidistant"},
    {"azimuthal", "Lambert azimuthal"},
    {"laea", "Lambert azimuthal"},
    {"albers", "Albers"},
    {"aea", "Albers"},
    {"sinu", "sinusoidal"},
    {"moll", "Mollweide"},
    {"robin", "Robinson"},
};

static void set_method(outline *self, const char *name, size_t length) {
  const char *own = ac_phrase("%.*s", (int)length, name);
  for (int i = 0; !self->method && i < AC_COUNT(methods); i++)
    if (strcasestr(own, methods[i][0])) self->method = methods[i][1];
}

// Notations differ in whether they state a 0, or a scale of 1.
static void add_parameter(outline *self, double value) {
  self->has_parameters = true;
  if (value != 0 && value != 1 && self->count < MOST_PARAMETERS) self->parameters[self->count++] = value;
}

static void read_attributes(outline *self, const ac_value *attributes) {
  static const char *const parts[] = {"_of_projection_origin", "_of_central_meridian", "standard_parallel", "false_",
                                      "scale_factor_",         "straight_vertical",    "grid_north_pole"};
  for (int i = 0; i < attributes->count; i++) {
    const ac_value *item = attributes->items[i];
    bool counts = false;
    for (int part = 0; part < AC_COUNT(parts); part++) counts = counts || strstr(attributes->keys[i], parts[part]);
    for (int k = 0; counts && k < item->count; k++) add_parameter(self, item->items[k]->number);
  }
  self->by_attributes = self->has_parameters;
  const char *name = ac_get_string(attributes, "grid_mapping_name");
  if (name) set_method(self, name, strlen(name));
}

// Whether the bracket at `at` follows this keyword, and leads a quoted name.
static bool opens(const char *text, const char *at, const char *keyword) {
  size_t length = strlen(keyword);
  if ((size_t)(at - text) < length || strncasecmp(at - length, keyword, length) != 0) return false;
  bool is_whole_word = at - length == text || !isalpha((unsigned char)*(at - length - 1));
  return is_whole_word && at[1 + strspn(at + 1, " \n")] == '"';
}

// Nodes are KEYWORD["name", ...]. The code of the whole is one of the outermost node's own children.
static void read_wkt(outline *self, const char *text) {
  bool takes_parameters = !self->has_parameters, quoted = false;
  int depth = 0;
  for (const char *at = text; *at; at++) {
    if (*at == '"') quoted = !quoted;
    if (*at == ']' && !quoted) depth--;
    if (*at != '[' || quoted) continue;
    depth++;
    const char *quote = strchr(at, '"');
    if (!quote) return;
    const char *name = quote + 1;
    size_t length = strcspn(name, "\"");
    const char *value = name + length + strspn(name + length, "\", \n");
    if (depth == 1) self->title = ac_phrase("%.*s", (int)length, name);
    if (opens(text, at, "PROJECTION") || opens(text, at, "METHOD")) set_method(self, name, length);
    if (opens(text, at, "PARAMETER") && takes_parameters) add_parameter(self, strtod(value, NULL));
    if (depth == 2 && (opens(text, at, "AUTHORITY") || opens(text, at, "ID"))) self->code = strtol(value, NULL, 10);
  }
}

static void read_proj(outline *self, const char *text) {
  static const char *const keys[] = {
      "+lat_0=", "+lat_1=", "+lat_2=", "+lat_ts=", "+lon_0=", "+x_0=", "+y_0=", "+k=", "+k_0="};
  const char *method = strstr(text, "+proj=") + strlen("+proj="), *zone = strstr(text, "+zone=");
  set_method(self, method, strcspn(method, " "));
  if (!self->title) self->title = text;
  if (self->has_parameters) return;
  for (int i = 0; i < AC_COUNT(keys); i++) {
    const char *found = strstr(text, keys[i]);
    if (found) add_parameter(self, strtod(found + strlen(keys[i]), NULL));
  }
  if (!zone) return;
  // What a zone of UTM stands for.
  add_parameter(self, 6 * strtod(zone + strlen("+zone="), NULL) - 183);
  add_parameter(self, 0.9996);
  add_parameter(self, 5e5);
  if (strstr(text, "+south")) add_parameter(self, 1e7);
}

// Tools keep these texts under many names, so each is known by its content.
static outline outline_of(const ac_value *attributes) {
  outline self = {0};
  read_attributes(&self, attributes);
  for (int i = 0; i < attributes->count; i++) {
    if (attributes->items[i]->kind != AC_STRING) continue;
    const char *text = attributes->items[i]->string, *code = strcasestr(text, "epsg:");
    if (strstr(text, "CS[") || strstr(text, "CRS["))
      read_wkt(&self, text);
    else if (strstr(text, "+proj="))
      read_proj(&self, text);
    else if (code)
      self.code = strtol(code + strlen("epsg:"), NULL, 10);
  }
  return self;
}

// The pole of a polar stereographic projection may go unstated too.
static bool has_parameters_of(const outline *self, const outline *other) {
  for (int i = 0; i < other->count; i++) {
    double wanted = other->parameters[i];
    bool found = fabs(wanted) == 90 && other->method && strcmp(other->method, "stereographic") == 0;
    for (int k = 0; k < self->count; k++) found = found || is_same_number(wanted, self->parameters[k]);
    if (!found) return false;
  }
  return true;
}

static bool is_same_title(const char *a, const char *b) {
  for (;; a++, b++) {
    while (*a && !isalnum((unsigned char)*a)) a++;
    while (*b && !isalnum((unsigned char)*b)) b++;
    if (tolower((unsigned char)*a) != tolower((unsigned char)*b)) return false;
    if (!*a) return true;
  }
}

static bool outlines_agree(const outline *a, const outline *b) {
  if (a->code && a->code == b->code) return true;
  if (a->method && b->method && strcmp(a->method, b->method) != 0) return false;
  if (a->by_attributes && b->by_attributes) return true;
  if (a->has_parameters && b->has_parameters) return has_parameters_of(a, b) && has_parameters_of(b, a);
  if (a->code && b->code) return false;
  return !a->title || !b->title || is_same_title(a->title, b->title);
}

static const char *describe(const outline *self) {
  const char *text = self->method ? self->method : "one";
  if (self->code) text = ac_phrase("EPSG:%ld", self->code);
  if (self->title) text = ac_phrase("\"%s\"", self->title);
  for (int i = 0; i < self->count; i++) text = ac_phrase("%s%s%.9g", text, i ? ", " : " with ", self->parameters[i]);
  return text;
}

const char *ac_projection_difference(const ac_grid *grid, const ac_grid *reference) {
  const ac_value *own = ac_value_get(grid->mapping, "attributes");
  const ac_value *other = ac_value_get(reference->mapping, "attributes");
  if (!own || !other) return NULL;
  const char *difference = attribute_difference(own, other);
  if (difference) return difference;
  // Latitudes and longitudes are the same places under any datum.
  if (ac_grid_has_places(grid) && ac_grid_has_places(reference)) return NULL;
  outline here = outline_of(own), there = outline_of(other);
  if (outlines_agree(&here, &there)) return NULL;
  return ac_phrase("the projection is %s, against %s", describe(&here), describe(&there));
}
