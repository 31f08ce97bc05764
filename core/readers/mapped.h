// A source whose channels lie in stored arrays, with their axes in any order. Readers describe a file as one of these.
#ifndef AC_READERS_MAPPED_H
#define AC_READERS_MAPPED_H

#include "core/source/request.h"
#include "core/source/source.h"
#include "core/store/stored_array.h"

enum { AC_MAX_TRAJECTORIES = 1 << 24, AC_MAX_AXIS = 1 << 26 };

// What a stored axis means. An axis that is absent, or has length 1, is repeated. Several axes may be channels: the
// last runs fastest.
typedef enum { AC_ON_TRAJECTORY, AC_ON_TIME, AC_ON_SPACE, AC_ON_CHANNEL = AC_ON_SPACE + AC_MAX_SPACE } ac_meaning;

typedef enum { AC_AS_FIELDS, AC_AS_CONSTANTS, AC_AS_SCALARS, AC_AS_TIME_SCALARS, AC_AS_COUNT } ac_mapped_kind;

typedef struct {
  ac_stored_array *array;
  int meanings[AC_MAX_STORED_RANK];
  const ac_value *attributes; // the array's, as a store gives them; or NULL
} ac_mapping;

// A source with no channels yet. `axes` have their sizes and names, which are copied, and any coordinates, which must
// be objects. Refuses a source that is empty or beyond the limits.
ac_source *ac_mapped_new(const char *path, int64_t trajectories, int64_t frames, int rank, const ac_axis *axes);
// How many channels a mapping has, or AC_MAX_CHANNELS + 1 if more.
int ac_mapping_channels(const ac_mapping *mapping);
// Adds a mapping's channels, whose shape the caller has checked, under a list of as many names. `group` is NULL or a
// name for them all. With a `request`, what it states for every field applies. Refuses a name that is
// taken.
bool ac_mapped_add(ac_source *source, ac_mapped_kind kind, const ac_mapping *mapping, const ac_value *names,
                   const char *group, const ac_request *request);
// Applies what the request states for channels by name, once all are added. Returns the source, which may be NULL.
ac_source *ac_mapped_declare(ac_source *source, const ac_request *request);
// The list <prefix>_0, <prefix>_1, and so on.
ac_value *ac_names_numbered(const char *prefix, int count);

// Opens each of `files` in a scope of its own, with its name before any failure. The list belongs to the scope.
ac_source **ac_sources_open_each(const ac_value *files, const ac_request *request, const void *context,
                                 ac_source *(*open)(const char *path, const ac_request *request, const void *context));
#endif
