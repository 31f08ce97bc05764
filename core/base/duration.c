#include "core/base/duration.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIGITS = 9 }; // so that the seconds fit an integer

double ac_duration_parse(const char *text) {
  static const double units[] = {86400, 3600, 60, 1};
  double parts[4];
  int count = 0;
  bool has_days = false;
  for (;; text++) {
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > MOST_DIGITS || count == 3 + has_days) return 0;
    parts[count++] = (double)strtol(text, NULL, 10);
    text += digits;
    if (!*text) break;
    if (*text == '-' && count == 1)
      has_days = true;
    else if (*text != ':')
      return 0;
  }
  int first = has_days ? 0 : count == 3 ? 1 : 2;
  double seconds = 0;
  for (int i = 0; i < count; i++) seconds += parts[i] * units[first + i];
  return seconds;
}
