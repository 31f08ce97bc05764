// Strings as objects, and lists of names.
#ifndef AC_BASE_TEXT_H
#define AC_BASE_TEXT_H

#include "core/base/object.h"

char *ac_text(const char *format, ...) AC_PRINTF(1);
// For building messages: the same, but "?" (which is not an object) when memory is short, never NULL.
const char *ac_phrase(const char *format, ...) AC_PRINTF(1);
// A phrase such as "1.5 GB".
const char *ac_phrase_bytes(double bytes);

// Names that lie `stride` bytes apart, so that a member of an array of structures can serve as a list.
typedef struct {
  const void *first; // the address of the first `const char *`
  size_t stride;
  int count;
} ac_names;

#define AC_NAMES(array, count) ((ac_names){(array), sizeof *(array), (count)}) // strings, or structures led by one

const char *ac_names_at(ac_names names, int index);
// The index of `name`, or -1.
int ac_names_find(ac_names names, const char *name);
// A phrase: "a, b, c", cut short if there are many, or "none".
const char *ac_names_join(ac_names names);
// A phrase to end an error about an unknown name: `did you mean "b"? Known: a, b, c`.
const char *ac_names_suggest(ac_names names, const char *unknown);

#endif
