// The GRIB reader: the CF reader, over core/store/grib.
#include "core/store/grib/grib.h"

#include "core/readers/reader.h"

// The CF reader tells an opener only the path, but here the request decides the dimensions.
static _Thread_local const ac_request *current_request;

static ac_store *open_for_request(const char *path) {
  return ac_grib_open(path, current_request->select, current_request->time);
}

static ac_source *open_files(const ac_value *paths, const ac_request *request) {
  current_request = request;
  ac_source *source = ac_cf_open(paths, request, open_for_request);
  current_request = NULL;
  return source;
}

// A file that is opened alone is taken for a forecast, whose starts and steps both count.
static ac_store *open_by_steps(const char *path) { return ac_grib_open(path, NULL, "time"); }

// GRIB has no signature at a fixed place, so a format that has one goes first.
static ac_match recognise(const ac_probe *probe) {
  return !probe->is_folder && probe->hdf5 < 0 && ac_grib_recognise(probe->path) ? AC_MATCH_CONTAINER : AC_MATCH_NONE;
}

static const ac_reader grib = {
    .component = {.name = "grib", .kind = "reader", .help = "GRIB 1 and 2"},
    .keys = ac_cf_keys,
    .recognise = recognise,
    .open = open_files,
    .open_store = open_by_steps,
};
AC_REGISTER(grib)
