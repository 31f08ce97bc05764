// The GRIB reader: the CF reader, over core/store/grib.
#include "core/store/grib/grib.h"

#include "core/readers/reader.h"

// The request decides the dimensions. A file that is opened alone is taken for a forecast, whose starts and steps both
// count.
static ac_store *open_store(const char *path, const ac_request *request) {
  return request ? ac_grib_open(path, request->select, request->time) : ac_grib_open(path, NULL, "time");
}

// GRIB has no signature at a fixed place, so a format that has one goes first.
static ac_match recognise(const ac_probe *probe) {
  return !probe->is_folder && probe->hdf5 < 0 && ac_grib_recognise(probe->path) ? AC_MATCH_CONTAINER : AC_MATCH_NONE;
}

static const ac_reader grib = {
    .component = {.name = "grib", .kind = "reader", .help = "GRIB 1 and 2"},
    .keys = ac_cf_keys,
    .recognise = recognise,
    .open_store = open_store,
};
AC_REGISTER(grib)
