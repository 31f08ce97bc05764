// Recognising Zarr.
#include "core/store/zarr/zarr.h"

#include <string.h>

#include "core/base/file.h"
#include "core/readers/paths.h"
#include "core/readers/reader.h"

// A copy made with `cp store/*` lacks the hidden files at the top, and its arrays would be taken for a list of stores.
static bool is_named_as_store(const char *path) {
  return ac_path_ends_with(path, ".zarr") || ac_path_ends_with(path, ".zarr/");
}

static ac_store *open_store(const char *path, const ac_request *request) {
  (void)request;
  if (ac_path_is_folder(path) && !ac_zarr_is_folder(path))
    return ac_refuse("it has no zarr.json or .zgroup; copy all of the store, with its hidden files");
  return ac_zarr_open(path);
}

static ac_match recognise(const ac_probe *probe) {
  if (probe->is_folder)
    return ac_zarr_is_folder(probe->path) || is_named_as_store(probe->path) ? AC_MATCH_EXACT : AC_MATCH_NONE;
  if (memcmp(probe->head, "PK\3\4", 4) != 0) return AC_MATCH_NONE;
  // A zip that is cut short has no directory to judge by, and must not be passed over.
  return ac_path_ends_with(probe->path, ".zarr.zip") || ac_zarr_is_zip(probe->path) ? AC_MATCH_EXACT : AC_MATCH_NONE;
}

static const ac_reader zarr = {
    .component = {.name = "zarr", .kind = "reader", .help = "Zarr 2 or 3, as a folder or a zip"},
    .keys = ac_cf_keys,
    .recognise = recognise,
    .open_store = open_store,
};
AC_REGISTER(zarr)
