// The parts of presenting a store of anemoi-datasets, whose one array is data[date, variable, member, point].
#ifndef AC_STORE_ZARR_ANEMOI_H
#define AC_STORE_ZARR_ANEMOI_H

#include "core/store/zarr/catalogue.h"

enum { AC_ANEMOI_DATE, AC_ANEMOI_VARIABLE, AC_ANEMOI_MEMBER, AC_ANEMOI_POINT, AC_ANEMOI_RANK };

// An object: when and where the values are.
typedef struct {
  int64_t date_count;             // of those that are not missing
  int64_t *dates;                 // their places in the array
  double *times;                  // in seconds since 1970
  double *latitudes, *longitudes; // of each point
  int64_t rows, columns;          // one row, if the points form no grid
  bool is_regular;                // each row has one latitude, and each column one longitude
} ac_anemoi_places;

ac_anemoi_places *ac_anemoi_places_read(const ac_zarr_catalogue *catalogue, const ac_zarr_array *data);

// One or more of the array's variables: t_500 and t_850 are the levels of t.
typedef struct {
  const char *name;
  json_object *metadata; // of the first
  int count;
  int *indices;   // in the array
  double *levels; // NULL if it has none
  bool is_constant;
} ac_anemoi_field;

// An array as an object, which has `*count` fields.
ac_anemoi_field *ac_anemoi_fields_read(const ac_zarr_catalogue *catalogue, const ac_zarr_array *data, int *count);

#endif
