// Units in any spelling, as UDUNITS reads them.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <udunits2.h>

#include "core/base/c_locale.h"
#include "core/base/log.h"
#include "core/base/object.h"
#include "core/grid/units.h"

enum { LONGEST = 256 };

// The library's parser is not thread-safe. Its tables take milliseconds to read, so they wait until spellings differ.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ut_system *tables;
static bool tried;

// What the field means by words that UDUNITS lacks, or takes for something else: its "mb" is a millibarn.
static const char *respell(const char *units) {
  static const char *const usual[][2] = {
      {"(0 - 1)", "1"},
      {"0-1", "1"},
      {"-", "1"},
      {"~", "1"},
      {"none", "1"},
      {"unitless", "1"},
      {"dimensionless", "1"},
      {"fraction", "1"},
      {"mb", "hPa"},
      {"deg C", "degC"},
      {"degree C", "degC"},
      {"degrees C", "degC"},
      {"degrees Celsius", "degC"},
      {"degree Celsius", "degC"},
      {"deg K", "K"},
      {"degrees K", "K"},
      {"degrees Kelvin", "K"},
      {"psu", "1e-3"},
  };
  for (int i = 0; i < AC_COUNT(usual); i++)
    if (strcasecmp(units, usual[i][0]) == 0) return usual[i][1];
  return units;
}

static ut_unit *parse(const char *units) {
  char text[LONGEST];
  snprintf(text, sizeof text, "%s", respell(units));
  return ut_parse(tables, ut_trim(text, UT_ASCII), UT_UTF8);
}

static double find_factor(const char *from, const char *to) {
  ut_unit *given = parse(from), *wanted = parse(to);
  cv_converter *converter = given && wanted ? ut_get_converter(given, wanted) : NULL;
  double factor = NAN;
  if (converter) {
    // It also converts between reciprocals, and between scales with different zeros.
    double one = cv_convert_double(converter, 1), two = cv_convert_double(converter, 2);
    if (fabs(two - 2 * one) <= 1e-12 * fabs(two)) factor = one;
    cv_free(converter);
  }
  ut_free(given);
  ut_free(wanted);
  return factor;
}

double ac_udunits_factor(const char *from, const char *to) {
  if (!*from || !*to || strlen(from) >= LONGEST || strlen(to) >= LONGEST) return NAN;
  pthread_mutex_lock(&lock);
  locale_t locale = ac_c_locale_enter();
  ut_error_message_handler handler = ut_set_error_message_handler(ut_ignore);
  bool is_first = !tried;
  if (is_first) tables = ut_read_xml(NULL);
  tried = true;
  bool has_tables = tables != NULL;
  double factor = has_tables ? find_factor(from, to) : NAN;
  ut_set_error_message_handler(handler);
  ac_c_locale_leave(locale);
  pthread_mutex_unlock(&lock);
  if (is_first && !has_tables)
    ac_log("UDUNITS cannot read its tables, so units are compared by their spelling; set UDUNITS2_XML_PATH to its "
           "udunits2.xml");
  return factor;
}

bool ac_units_agree(const char *a, const char *b) {
  return strcmp(a, b) == 0 || fabs(ac_udunits_factor(a, b) - 1) <= 1e-9;
}
