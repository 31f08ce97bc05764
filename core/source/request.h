// The fields that a config's `data` table asks for.
#ifndef AC_SOURCE_REQUEST_H
#define AC_SOURCE_REQUEST_H

#include "core/base/value.h"

// The fields that data.fields, forcings, diagnostics and weights name, each with its key. Belongs to the scope.
typedef struct {
  const char *name, *key;
} ac_request;
ac_request *ac_data_requests(const ac_value *data, int *count);

// Whether a field has to be readable: it is named in `data`, or data.fields is not given.
bool ac_data_needs(const ac_value *data, const char *name);

#endif
