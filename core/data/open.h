// From a config's `data` table to the source that it names.
#ifndef AC_DATA_OPEN_H
#define AC_DATA_OPEN_H

#include "core/source/request.h"
#include "core/source/source.h"

// The options of a config's `data` table.
extern const ac_option ac_data_options[];

// Opens what a checked `data` table names. Reads descriptions only: values are read, or simulated, on demand.
ac_source *ac_source_open(const ac_value *data);
// The same, but the readers are asked for `request` in place of what `data` itself asks for.
ac_source *ac_source_open_request(const ac_value *data, const ac_request *request);

// `data` with the names of stored variables in fields, forcings, diagnostics and weights replaced by their channels'.
const ac_value *ac_source_expand_names(const ac_source *source, const ac_value *data);
// Whether that field of a `data` table gives the weights or the mask, and so is no part of the state.
bool ac_data_is_auxiliary(const ac_value *data, const char *name);

#endif
