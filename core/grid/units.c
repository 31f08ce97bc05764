#include "core/grid/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef enum { NONE, LENGTH, PRESSURE, ANGLE, TEMPERATURE, TIME } quantity;

typedef struct {
  const char *spellings; // plain ones, each between spaces
  quantity measures;
  double size;
} unit;

static const unit known[] = {
    {.spellings = " 1 - none n/a unitless dimensionless nondimensional nondim index count level layer unknown ",
     .measures = NONE,
     .size = 1},
    {.spellings = " m meter metre ", .measures = LENGTH, .size = 1},
    {.spellings = " km kilometer kilometre ", .measures = LENGTH, .size = 1e3},
    {.spellings = " cm centimeter centimetre ", .measures = LENGTH, .size = 1e-2},
    {.spellings = " mm millimeter millimetre ", .measures = LENGTH, .size = 1e-3},
    {.spellings = " ft foot feet internationalfoot internationalfeet ", .measures = LENGTH, .size = 0.3048},
    {.spellings = " ussurveyfoot ussurveyfeet usft us-ft ftus footus ", .measures = LENGTH, .size = 1200.0 / 3937},
    {.spellings = " mi mile ", .measures = LENGTH, .size = 1609.344},
    {.spellings = " pa pascal ", .measures = PRESSURE, .size = 1},
    {.spellings = " hpa hectopascal mb mbar millibar ", .measures = PRESSURE, .size = 1e2},
    {.spellings = " kpa kilopascal ", .measures = PRESSURE, .size = 1e3},
    {.spellings = " dbar decibar ", .measures = PRESSURE, .size = 1e4},
    {.spellings = " bar ", .measures = PRESSURE, .size = 1e5},
    {.spellings = " deg degree degn degreen degreesn degnorth degreenorth degreesnorth dege degreee degreese degeast "
                  "degreeeast degreeseast decimaldegree \xc2\xb0 \xc2\xb0n \xc2\xb0"
                  "e ",
     .measures = ANGLE,
     .size = 1},
    {.spellings = " rad radian ", .measures = ANGLE, .size = 180 / M_PI},
    {.spellings = " k kelvin degk degreek degreesk ", .measures = TEMPERATURE, .size = 1},
    {.spellings = " ns nanosecond ", .measures = TIME, .size = 1e-9},
    {.spellings = " s sec second ", .measures = TIME, .size = 1},
    {.spellings = " min minute ", .measures = TIME, .size = 60},
    {.spellings = " h hr hour ", .measures = TIME, .size = 3600},
    {.spellings = " d day ", .measures = TIME, .size = 86400},
    {.spellings = " month ", .measures = TIME, .size = 365.25 * 86400 / 12},
    {.spellings = " yr year ", .measures = TIME, .size = 365.25 * 86400},
};

typedef struct {
  char text[64];
} spelling;

// The first `count` letters in lower case, without what only parts or marks words.
static spelling plain(const char *name, size_t count) {
  spelling word = {0};
  size_t length = 0;
  for (size_t i = 0; i < count && length + 1 < sizeof word.text; i++)
    if (!strchr(" _.[]()^*", name[i])) word.text[length++] = (char)tolower((unsigned char)name[i]);
  return word;
}

static spelling singular(spelling word) {
  size_t length = strlen(word.text);
  if (length > 2 && word.text[length - 1] == 's') word.text[length - 1] = '\0';
  return word;
}

static const unit *find_spelling(spelling word) {
  char spaced[sizeof word.text + 2];
  snprintf(spaced, sizeof spaced, " %s ", word.text);
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (strstr(known[i].spellings, spaced)) return &known[i];
  return NULL;
}

static const unit *find_word(spelling word) {
  const unit *found = find_spelling(word);
  return found ? found : find_spelling(singular(word));
}

// The words after the first may only say what it is measured from, as in "m above sea level".
static const unit *find_unit(const char *name) {
  if (!*name) return &known[0];
  const unit *found = find_word(plain(name, strlen(name)));
  if (found || strpbrk(name, "/0123456789")) return found;
  return find_word(plain(name, strcspn(name, " _")));
}

static bool measures(const char *name, quantity wanted) {
  const unit *found = find_unit(name);
  return found && found->measures == wanted;
}

bool ac_units_are_none(const char *units) { return measures(units, NONE); }
bool ac_units_are_length(const char *units) { return measures(units, LENGTH); }
bool ac_units_are_time(const char *units) { return measures(units, TIME); }

double ac_unit_factor(const char *from, const char *to) {
  if (ac_units_are_none(from) || ac_units_are_none(to)) return 1;
  const unit *given = find_unit(from), *wanted = find_unit(to);
  if (given && wanted) return given->measures == wanted->measures ? given->size / wanted->size : NAN;
  spelling own = singular(plain(from, strlen(from))), other = singular(plain(to, strlen(to)));
  return strcmp(own.text, other.text) == 0 ? 1 : ac_udunits_factor(from, to);
}
