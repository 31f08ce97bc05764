// What a reader is asked for: the fields to find, and all that a config says about how its files are read.
#ifndef AC_SOURCE_REQUEST_H
#define AC_SOURCE_REQUEST_H

#include "core/base/natural_order.h"
#include "core/base/value.h"
#include "core/grid/grid.h"
#include "core/source/calendar.h"
#include "core/store/packing.h"

typedef struct {
  const char *name;
  const char *key; // of the `data` table, such as "fields" or "weights"
} ac_wanted;

typedef struct {
  ac_wanted *items;
  int count;
} ac_wanted_fields;

typedef enum { AC_SOUTH_FIRST, AC_AS_STORED, AC_NORTH_FIRST } ac_latitude_order;

// An object.
typedef struct ac_request {
  ac_wanted_fields required; // the state comes first
  ac_wanted_fields optional; // read if the data have them
  bool every_field;          // no state is named, so every time-varying field is required
  bool for_model;            // a model has named the state, so other fields do no harm
  const ac_value *select;    // these four are NULL if the config does not give them
  const ac_value *axes;
  const char *time, *files;
  ac_stated_packing packing;
  ac_latitude_order latitude_order;
  // For the cutting that follows the reading.
  bool keeps_pieces;          // a region that is stored in two pieces stays so, unless data.wrap_longitude is true
  const ac_grid *target;      // the points that data.coarsen should give, or NULL
  bool undated;               // frames are taken in their stored order, and their times are not read
  ac_name_order order;        // of the files in a folder or glob
  bool allows_seen;           // the parts may share files
  const ac_value *channels;   // the names of a plain array's, or NULL
  bool ignores_attributes;    // data.attributes is false
  bool takes_first_constants; // data.constants is "first"
  ac_timeline step;           // data.step, if it is given; it has a calendar unless it is a bare number
} ac_request;

// What data.weights may be, other than the name of a field.
enum { AC_WEIGHTS_KEYWORDS = 5 };
extern const char *const ac_weights_keywords[AC_WEIGHTS_KEYWORDS];

// What a checked `data` table asks for.
ac_request *ac_request_new(const ac_value *data);
// Adds a field to one of a request's two lists. The strings must outlive the request.
bool ac_request_add(ac_request *request, ac_wanted_fields *list, ac_wanted field);

// Whether it is one channel that may be constant: the weights or the mask.
bool ac_wanted_is_auxiliary(ac_wanted field);
bool ac_wanted_has(ac_wanted_fields list, const char *name);
// Whether either list has this name under this key.
bool ac_request_names(const ac_request *request, const char *key, const char *name);
// Whether a field has to be readable.
bool ac_request_needs(const ac_request *request, const char *name);

#endif
