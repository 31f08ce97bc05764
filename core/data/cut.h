// The part of a source that a `data` table asks for.
#ifndef AC_DATA_CUT_H
#define AC_DATA_CUT_H

#include "core/source/request.h"
#include "core/source/source.h"

const ac_value *ac_crop_check(const ac_value *value, const char *path);
extern const ac_option ac_mask_options[];

// Applies the checked table's wrap_longitude, crop, region, mask, coarsen and time_stride, in that order. The result
// takes `source` over, or is `source` itself.
ac_source *ac_source_cut(ac_source *source, const ac_value *data, const ac_request *request);

#endif
