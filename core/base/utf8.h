// Reading UTF-8 as strictly as Python does, which our files are shared with: no overlong forms, and no surrogates.
#ifndef AC_BASE_UTF8_H
#define AC_BASE_UTF8_H

#include <stdbool.h>
#include <stdint.h>

// Takes one character from `*text` and returns its code. If that is not valid, it takes at least a byte and gives -1.
int32_t ac_utf8_next(const char **text);
bool ac_utf8_is_valid(const char *text);

#endif
