#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 8192 };

static _Thread_local char message[MESSAGE_BYTES];
static _Thread_local ac_status current;

void ac_error_set(ac_status status, const char *format, ...) {
  char text[MESSAGE_BYTES]; // an argument may be the present message
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
  current = status;
}

void ac_error_add_context(const char *format, ...) {
  char context[MESSAGE_BYTES / 2];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  ac_error_set(current, "%s: %s", context, message);
}

ac_status ac_error_status(void) { return current; }

const char *ac_error_message(void) { return message; }

void ac_error_clear(void) {
  current = AC_OK;
  message[0] = '\0';
}
