// The pickle inside a PyTorch file, run on inert values: a global is only a name, and nothing is imported or called.
// Errors do not name the file.
#ifndef AC_STORE_TENSOR_FILES_PICKLE_H
#define AC_STORE_TENSOR_FILES_PICKLE_H

#include "core/store/tensor_files/elements.h"

enum { AC_LONGEST_PICKLE = 1 << 28 };

// A view that lies inside a storage of `storage_bytes`. Offset and strides count elements, and are not negative.
typedef struct {
  const char *storage; // its key
  int64_t storage_bytes;
  ac_dtype dtype;
  ac_shape shape;
  int64_t offset, strides[AC_MAX_AXES];
} ac_pickled_tensor;

// An object. Names are flat: "a/b" is item b of dictionary a, and "a/0" the first of a list. A bare tensor's is empty.
typedef struct {
  ac_value *names; // a table of indices into `tensors`
  ac_pickled_tensor *tensors;
  ac_value *others; // a table that says what some of the other values are, such as "a numpy.dtype object"
} ac_pickled;

// pickle_tensors.c: finds the tensors, and steps over all else. Refuses a top object that is no tensor or container.
ac_pickled *ac_pickle_tensors(const void *bytes, int64_t count);

typedef enum {
  AC_PICKLE_NONE,
  AC_PICKLE_INTEGER, // booleans too
  AC_PICKLE_NUMBER,  // any other; only a float's value is kept
  AC_PICKLE_TEXT,
  AC_PICKLE_GLOBAL,     // items: module, name
  AC_PICKLE_PERSISTENT, // items: the id
  AC_PICKLE_OBJECT,     // items: what would be called, its arguments, and last any state
  AC_PICKLE_BYTES,
  AC_PICKLE_SET,
  AC_PICKLE_TUPLE,
  AC_PICKLE_LIST,
  AC_PICKLE_DICTIONARY, // items: keys and values in turn
} ac_pickle_kind;

typedef struct ac_pickle_link {
  struct ac_pickle_value *value;
  struct ac_pickle_link *next;
} ac_pickle_link;

// Values may be shared, and may contain themselves.
typedef struct ac_pickle_value {
  ac_pickle_kind kind;
  bool entered;     // free for the caller, to find cycles
  int64_t integer;  // or the length of text
  const char *text; // in the pickle's bytes, with no closing zero
  ac_pickle_link *first, *last;
  double number;
} ac_pickle_value;

// pickle_metadata.c: the dictionary `_metadata` of a state dictionary, as a table; an empty one if there is none. None
// is "None", a global is "module.name", booleans are integers, and an object or a tuple is a table of its `class`, its
// `arguments` and any `state`. What lies too deep or is too long is "...".
const ac_value *ac_pickle_metadata(const void *bytes, int64_t count);

// pickle.c: the top value, which lasts until the scope ends. Time and memory are linear in `count`.
ac_pickle_value *ac_pickle_run(const void *bytes, int64_t count);
// NULL if `value` is NULL, is of another kind or has too few items.
ac_pickle_value *ac_pickle_item(const ac_pickle_value *value, ac_pickle_kind kind, int index);
bool ac_pickle_is_text(const ac_pickle_value *value, const char *text);
bool ac_pickle_is_global(const ac_pickle_value *value, const char *module, const char *name);

#endif
