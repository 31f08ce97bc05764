// Stores: variables with named dimensions and attributes, whatever format holds them. A store only fetches what is
// there. What that means, as CF has it, is worked out once for all of them in core/readers.
#ifndef AC_STORE_STORE_H
#define AC_STORE_STORE_H

#include "core/backend/dtype.h"
#include "core/base/value.h"

enum { AC_STORE_MAX_RANK = 13, AC_WHOLE_STORE = -1 };

typedef struct {
  const char *name;
  int64_t size;
} ac_dimension;

// Characters are one to an element, so a variable's last dimension is the length of its texts.
typedef enum { AC_HOLDS_NUMBERS, AC_HOLDS_CHARACTERS, AC_HOLDS_STRINGS, AC_HOLDS_OTHER } ac_holding;

typedef struct {
  const char *name; // "group/name" within a group
  int rank;         // may pass AC_STORE_MAX_RANK, and the variable then holds AC_HOLDS_OTHER
  int dimensions[AC_STORE_MAX_RANK];
  ac_holding holds;
  ac_dtype type;       // of the numbers that `read` delivers: booleans come as uint8, and 16-bit floats as float32
  const char *unfit;   // for AC_HOLDS_OTHER, a phrase for why it cannot be read: "its type is complex64"
  double default_fill; // what stands for missing where there is no _FillValue; NaN for nothing
} ac_variable;

// How a variable lies in its file.
typedef struct {
  int64_t size[AC_STORE_MAX_RANK];
  bool is_read_whole; // as a compressed chunk must be
} ac_chunks;

typedef struct ac_store ac_store;

// Each may be called from any thread, one at a time for a store. The caller adds the store's path to a failure.
typedef struct {
  // A table, which lasts at least as long as the caller's scope. An item is a string, a list of strings, or a list of
  // numbers that are integers where they were stored as such. `variable` may be AC_WHOLE_STORE.
  const ac_value *(*attributes)(ac_store *store, int variable);
  // A box of numbers or characters that is not empty and lies inside the shape, in C order and the machine's byte
  // order.
  bool (*read)(ac_store *store, int variable, const int64_t *start, const int64_t *count, void *out);
  // All of a variable's strings, as a list in C order.
  const ac_value *(*read_strings)(ac_store *store, int variable);
  // False, with no error, if it is not stored in chunks. Optional.
  bool (*chunks)(ac_store *store, int variable, ac_chunks *chunks);
  // Lets it keep this many bytes of the variable's decoded chunks. Optional.
  void (*set_cache)(ac_store *store, int variable, double bytes);
  // Lets go of open files and caches until it is next used, since a data set may have thousands of stores. Optional.
  void (*rest)(ac_store *store);
  // How many of a box's values only pad the variable to its shape, and were never in the file. Optional.
  int64_t (*count_padding)(ac_store *store, int variable, const int64_t *start, const int64_t *count);
} ac_store_methods;

// An object. A format's own structure starts with this one, and holds whatever its members point to.
struct ac_store {
  const ac_store_methods *methods;
  const char *path; // as it was given
  const ac_dimension *dimensions;
  int dimension_count;
  const ac_variable *variables;
  int variable_count;
};

// An index, or -1. A variable goes by its whole name; a dimension also by its name within its group.
int ac_store_find_variable(const ac_store *store, const char *name);
int ac_store_find_dimension(const ac_store *store, const char *name);
// A variable that an attribute of `owner` names: by a path, or in the owner's group or the nearest one above it.
int ac_store_find_near(const ac_store *store, int owner, const char *name);
// These leave out the group.
const char *ac_store_variable_name(const ac_store *store, int variable);
const char *ac_store_dimension_name(const ac_store *store, int dimension);
bool ac_store_is_in_group(const ac_store *store, int variable);

// An attribute's text without the spaces round it, as a phrase; several strings are joined by spaces. It is "" if the
// attribute is absent or is no text, and if `variable` is negative, so that a failed search can be passed on.
const char *ac_store_text(ac_store *store, int variable, const char *attribute);
// The same for an item of any table of attributes, such as the whole store's. It may be NULL.
const char *ac_attribute_text(const ac_value *item);
// Whether such an item is a list of at least one number.
bool ac_attribute_has_numbers(const ac_value *item);
// An attribute's list of numbers, which is empty if it is absent or holds none.
const ac_value *ac_store_numbers(ac_store *store, int variable, const char *attribute);

// A box of a variable of numbers, as they are stored but widened. The box may be empty.
double *ac_store_read_doubles(ac_store *store, int variable, const int64_t *start, const int64_t *count);
// All the texts of a variable of strings or characters, as a list.
const ac_value *ac_store_read_texts(ac_store *store, int variable);
void ac_store_rest(ac_store *store);

#endif
