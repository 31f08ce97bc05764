// From ecCodes' keys to the decoder's structures.
#ifndef AC_STORE_GRIB_ECCODES_KEYS_H
#define AC_STORE_GRIB_ECCODES_KEYS_H

#include <eccodes.h>

#include "core/store/grib/decoder.h"

// These fill in structures that are zero.
void ac_eccodes_parameter(codes_handle *handle, ac_grib_parameter *parameter);
bool ac_eccodes_grid(codes_handle *handle, ac_grib_grid *grid);
bool ac_eccodes_position(codes_handle *handle, ac_grib_position *position);

#endif
