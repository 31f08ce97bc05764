// Recognising NetCDF.
#include "core/store/netcdf.h"

#include <string.h>

#include "core/readers/reader.h"

// h5py's users often attach a scale to some axes alone, which NetCDF never does and cannot read.
static bool has_every_scale(hid_t file, const char *name) {
  if (H5Aexists_by_name(file, name, "DIMENSION_LIST", H5P_DEFAULT) <= 0) return false;
  ac_scope scope = ac_scope_enter();
  hid_t list = ac_hdf5_own(H5Aopen_by_name(file, name, "DIMENSION_LIST", H5P_DEFAULT, H5P_DEFAULT));
  hid_t space = ac_hdf5_own(H5Aget_space(list)), type = ac_hdf5_own(H5Tvlen_create(H5T_STD_REF_OBJ));
  hssize_t rank = H5Sget_simple_extent_npoints(space);
  hvl_t scales[H5S_MAX_RANK] = {0};
  bool all = true; // a list that cannot be read is left to the library to refuse
  if (rank > 0 && rank <= H5S_MAX_RANK && H5Aread(list, type, scales) >= 0) {
    for (int i = 0; i < rank; i++) {
      all = all && scales[i].len;
      H5free_memory(scales[i].p);
    }
  }
  return ac_scope_finish(scope, all);
}

// Satellite products keep all their arrays in groups. Only the first links are looked at, since there may be millions.
static herr_t look_in_groups(hid_t file, const char *name, const H5L_info_t *link, void *visited) {
  enum { MOST_VISITED = 64 };
  if (++*(int *)visited > MOST_VISITED) return -1;
  return link->type == H5L_TYPE_HARD && has_every_scale(file, name);
}

// NetCDF-4 is HDF5 whose variables have dimension scales. Only newer files say so in an attribute.
static ac_match recognise(const ac_probe *probe) {
  if (probe->hdf5 < 0) {
    int version = probe->head[3];
    bool classic = memcmp(probe->head, "CDF", 3) == 0 && (version == 1 || version == 2 || version == 5);
    return classic ? AC_MATCH_EXACT : AC_MATCH_NONE;
  }
  if (H5Aexists(probe->hdf5, "_NCProperties") > 0) return AC_MATCH_EXACT;
  if (probe->has_axes) return AC_MATCH_NONE;
  char name[NC_MAX_NAME + 1];
  for (hsize_t i = 0;
       H5Lget_name_by_idx(probe->hdf5, ".", H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name, H5P_DEFAULT) > 0; i++)
    if (has_every_scale(probe->hdf5, name)) return AC_MATCH_LAYOUT;
  if (H5Lexists(probe->hdf5, "data", H5P_DEFAULT) > 0) return AC_MATCH_NONE;
  bool in_group = H5Lvisit(probe->hdf5, H5_INDEX_NAME, H5_ITER_NATIVE, look_in_groups, &(int){0}) > 0;
  return in_group ? AC_MATCH_LAYOUT : AC_MATCH_NONE;
}

static ac_store *open_store(const char *path, const ac_request *request) {
  (void)request;
  return ac_netcdf_store_open(path);
}

static const ac_reader netcdf = {
    .component = {.name = "netcdf", .kind = "reader", .help = "CF NetCDF (classic, 64-bit offset, CDF-5 or NetCDF-4)"},
    .keys = ac_cf_keys,
    .recognise = recognise,
    .open_store = open_store,
};
AC_REGISTER(netcdf)
