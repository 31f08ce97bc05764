// The index of a GRIB file: what each field is and where it lies. It is made once, and kept in the user's cache.
#ifndef AC_STORE_GRIB_INDEX_H
#define AC_STORE_GRIB_INDEX_H

#include "core/store/grib/decoder.h"

enum { AC_GRIB_MOST_FIELDS = 1 << 24, AC_GRIB_MOST_PARAMETERS = 1 << 13, AC_GRIB_MOST_GRIDS = 64 };

typedef struct {
  int64_t offset, part; // of its message, and among that one's fields
  uint64_t message_digest, values_digest;
  int32_t parameter, grid;
  ac_grib_position position;
} ac_grib_field;

// An object.
typedef struct {
  ac_grib_field *fields; // in the file's order
  ac_grib_parameter *parameters;
  ac_grib_grid *grids;
  int64_t field_count, parameter_count, grid_count;
  int64_t stray_bytes; // after the last message
} ac_grib_index;

// index.c
const ac_grib_decoder *ac_grib_decoder_load(void);
ac_grib_index *ac_grib_index_build(const ac_input *input, const ac_grib_decoder *decoder);
// Decodes one of the decoder's keys. Refuses a message that is no longer the one that was indexed.
bool ac_grib_field_read(const ac_input *input, const ac_grib_decoder *decoder, const ac_grib_field *field,
                        const char *key, double *out, int64_t count);

// index_format.c: an index as bytes. Parsing refuses whatever the rest of the store could not rely on.
ac_grib_bytes ac_grib_index_pack(const ac_grib_index *index);
ac_grib_index *ac_grib_index_parse(ac_grib_bytes bytes);
bool ac_grib_grid_check(const ac_grib_grid *grid);
bool ac_grib_position_check(const ac_grib_position *position);

// index_cache.c: the index from the cache if that is of the file as it now is; or else a new one, which is kept there.
ac_grib_index *ac_grib_index_of(const char *absolute_path, const ac_input *input, const ac_grib_decoder *decoder);

#endif
