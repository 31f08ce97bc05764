#include "core/base/utf8.h"

int32_t ac_utf8_next(const char **text) {
  static const int32_t least[] = {0, 0x80, 0x800, 0x10000};
  int32_t code = (unsigned char)*(*text)++;
  if (code < 0x80) return code;
  if (code < 0xc0 || code >= 0xf8) return -1;
  int more = 1 + (code >= 0xe0) + (code >= 0xf0);
  code &= 0x3f >> more;
  for (int i = 0; i < more; i++) {
    if ((**text & 0xc0) != 0x80) return -1;
    code = code << 6 | (*(*text)++ & 0x3f);
  }
  return code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? -1 : code;
}

bool ac_utf8_is_valid(const char *text) {
  while (*text)
    if (ac_utf8_next(&text) < 0) return false;
  return true;
}
