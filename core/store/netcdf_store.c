// A NetCDF file as a store.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/hdf5.h"
#include "core/store/netcdf.h"

// It needs netcdf.h before it.
#include <netcdf_filter.h>

enum { MOST_OPEN = 16 };
static const double LARGEST_CACHE = 2e9; // of all open files together

typedef struct {
  const ac_value *attributes; // retained while the file is open, once they are asked for
  double cache_bytes;         // negative for the library's default
  bool is_cache_set;          // since the file was opened
} detail;

typedef struct {
  ac_store store;
  const char *absolute;
  struct stat status; // when it was first opened
  int id;             // negative while the file is closed
  detail *details;    // by variable
  uint64_t last_use;
} netcdf_store;

// Guarded by the lock.
static netcdf_store *open_stores[MOST_OPEN];
static int open_count;
static uint64_t uses;

static void close_file(netcdf_store *self) {
  ac_netcdf_begin();
  for (int at = 0; at < open_count; at++) {
    if (open_stores[at] != self) continue;
    open_stores[at] = open_stores[--open_count];
    nc_close(self->id);
    self->id = -1;
    for (int i = 0; i < self->store.variable_count; i++) {
      ac_assign(&self->details[i].attributes, NULL);
      self->details[i].is_cache_set = false;
    }
  }
  ac_netcdf_end();
}

static double cache_bytes(const netcdf_store *self) {
  double bytes = 0;
  for (int i = 0; i < self->store.variable_count; i++)
    if (self->details[i].is_cache_set) bytes += self->details[i].cache_bytes;
  return bytes;
}

static void make_room(const netcdf_store *self) {
  while (open_count) {
    netcdf_store *oldest = open_stores[0];
    double bytes = 0;
    for (int i = 0; i < open_count; i++) {
      bytes += cache_bytes(open_stores[i]);
      if (open_stores[i]->last_use < oldest->last_use) oldest = open_stores[i];
    }
    bool crowded = (self->id < 0 && open_count == MOST_OPEN) || bytes > LARGEST_CACHE;
    if (!crowded || oldest == self) return;
    close_file(oldest);
  }
}

static bool open_file(netcdf_store *self) {
  self->last_use = ++uses;
  if (self->id >= 0) return true;
  make_room(self);
  struct stat now;
  if (stat(self->absolute, &now) != 0 || now.st_size != self->status.st_size || now.st_mtime != self->status.st_mtime)
    return ac_fail("the file was changed or removed while it was in use; run the command again");
  int id = -1;
  if (!ac_netcdf_check(ac_netcdf_open(self->absolute, &id))) return false;
  self->id = id;
  open_stores[open_count++] = self;
  return true;
}

// Where the library keeps a variable of an open file.
typedef struct {
  int group, id;
} place;

static place place_of(const netcdf_store *self, int variable) {
  return (place){.group = self->id, .id = variable == AC_WHOLE_STORE ? NC_GLOBAL : variable};
}

// Frees the library's strings.
static ac_value *take_strings(char **strings, size_t count) {
  ac_value *list = ac_value_list();
  for (size_t i = 0; list && i < count; i++)
    list = ac_value_append(list, ac_value_string(strings[i] ? strings[i] : ""));
  nc_free_string(count, strings);
  return list;
}

static const ac_value *read_attribute(place at, const char *name, nc_type type, size_t length) {
  if (type == NC_CHAR) {
    char *text = ac_array_new((int64_t)length + 1, 1);
    return text && ac_netcdf_check(nc_get_att_text(at.group, at.id, name, text)) ? ac_value_string(text) : NULL;
  }
  if (!length) return ac_value_list();
  if (type == NC_STRING) {
    char **strings = ac_array_new((int64_t)length, sizeof *strings);
    if (!strings || !ac_netcdf_check(nc_get_att_string(at.group, at.id, name, strings))) return NULL;
    const ac_value *list = take_strings(strings, length);
    return list && length == 1 ? list->items[0] : list;
  }
  double *values = ac_array_new((int64_t)length, sizeof *values);
  if (!values || !ac_netcdf_check(nc_get_att_double(at.group, at.id, name, values))) return NULL;
  ac_value *list = ac_value_list();
  for (size_t i = 0; list && i < length; i++) {
    bool is_integer = type != NC_FLOAT && type != NC_DOUBLE && values[i] < 0x1p63;
    list = ac_value_append(list, is_integer ? ac_value_integer((int64_t)values[i]) : ac_value_number(values[i]));
  }
  return list;
}

static const ac_value *read_attributes(place at) {
  int count = 0;
  if (!ac_netcdf_check(nc_inq_varnatts(at.group, at.id, &count))) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_value *table = ac_value_table();
  for (int i = 0; table && i < count; i++) {
    char name[NC_MAX_NAME + 1] = "";
    nc_type type = NC_NAT;
    size_t length = 0;
    if (!ac_netcdf_check(nc_inq_attname(at.group, at.id, i, name)) ||
        !ac_netcdf_check(nc_inq_att(at.group, at.id, name, &type, &length)))
      table = NULL;
    else if (type <= NC_STRING)
      table = ac_value_set(table, name, read_attribute(at, name, type, length));
  }
  return ac_scope_return(scope, table);
}

static const ac_value *attributes(ac_store *store, int variable) {
  netcdf_store *self = (netcdf_store *)store;
  ac_netcdf_begin();
  const ac_value *table = variable >= 0 ? self->details[variable].attributes : NULL;
  if (table) {
    table = ac_scope_add(table);
  } else if (open_file(self)) {
    table = read_attributes(place_of(self, variable));
    if (variable >= 0) ac_assign(&self->details[variable].attributes, table);
  }
  ac_netcdf_end();
  return table;
}

static bool find_chunks(const netcdf_store *self, int variable, ac_chunks *chunks) {
  place at = place_of(self, variable);
  int storage = NC_CONTIGUOUS, shuffle = 0, checksum = 0;
  size_t sizes[AC_STORE_MAX_RANK], filters = 0;
  if (nc_inq_var_chunking(at.group, at.id, &storage, sizes) != NC_NOERR || storage != NC_CHUNKED) return false;
  for (int i = 0; i < self->store.variables[variable].rank; i++) chunks->size[i] = (int64_t)sizes[i];
  chunks->is_read_whole = nc_inq_var_filter_ids(at.group, at.id, &filters, NULL) != NC_NOERR ||
                          nc_inq_var_deflate(at.group, at.id, &shuffle, NULL, NULL) != NC_NOERR ||
                          nc_inq_var_fletcher32(at.group, at.id, &checksum) != NC_NOERR || filters || shuffle ||
                          checksum;
  return true;
}

// A file that cannot be opened again is left to the reading to refuse.
static bool chunks_of(ac_store *store, int variable, ac_chunks *chunks) {
  netcdf_store *self = (netcdf_store *)store;
  if (store->variables[variable].holds == AC_HOLDS_OTHER) return false;
  ac_netcdf_begin();
  bool found = open_file(self) && find_chunks(self, variable, chunks);
  ac_netcdf_end();
  return found;
}

static void set_cache(ac_store *store, int variable, double bytes) {
  detail *own = &((netcdf_store *)store)->details[variable];
  ac_netcdf_begin();
  own->cache_bytes = bytes;
  own->is_cache_set = false;
  ac_netcdf_end();
}

static void apply_cache(netcdf_store *self, int variable) {
  const ac_variable *own = &self->store.variables[variable];
  double bytes = self->details[variable].cache_bytes;
  ac_chunks chunks = {0};
  if (bytes < 0 || self->details[variable].is_cache_set || !find_chunks(self, variable, &chunks)) return;
  double chunk_bytes = (double)ac_dtype_bytes(own->type), slots = 1;
  for (int i = 0; i < own->rank; i++) {
    double count = ceil((double)self->store.dimensions[own->dimensions[i]].size / (double)chunks.size[i]);
    chunk_bytes *= (double)chunks.size[i];
    slots *= exp2(ceil(log2(count))); // HDF5 hashes a chunk by the bits of its coordinates
  }
  slots = fmin(fmin(slots, 16 * bytes / chunk_bytes), 1 << 20) + 1;
  place at = place_of(self, variable);
  self->details[variable].is_cache_set =
      nc_set_var_chunk_cache(at.group, at.id, (size_t)bytes + 1, (size_t)slots | 1, 0) == NC_NOERR;
  make_room(self);
}

static bool check_filters(place at) {
  size_t count = 0;
  unsigned filters[H5Z_MAX_NFILTERS];
  if (nc_inq_var_filter_ids(at.group, at.id, &count, NULL) != NC_NOERR || count > H5Z_MAX_NFILTERS) return true;
  if (nc_inq_var_filter_ids(at.group, at.id, &count, filters) != NC_NOERR) return true;
  for (size_t i = 0; i < count; i++)
    if (H5Zfilter_avail((H5Z_filter_t)filters[i]) <= 0)
      return ac_refuse("it is compressed with HDF5 filter %u, which is not available; set HDF5_PLUGIN_PATH to the "
                       "filter's folder, or store it with deflate",
                       filters[i]);
  return true;
}

static bool read_box(ac_store *store, int variable, const int64_t *start, const int64_t *count, void *out) {
  netcdf_store *self = (netcdf_store *)store;
  size_t from[AC_STORE_MAX_RANK] = {0}, extent[AC_STORE_MAX_RANK] = {0};
  for (int i = 0; i < store->variables[variable].rank; i++) {
    from[i] = (size_t)start[i];
    extent[i] = (size_t)count[i];
  }
  ac_netcdf_begin();
  bool ok = open_file(self);
  if (ok) {
    apply_cache(self, variable);
    place at = place_of(self, variable);
    int status = nc_get_vara(at.group, at.id, from, extent, out);
    ok = status == NC_NOERR || (check_filters(at) && ac_netcdf_check(status));
  }
  ac_netcdf_end();
  return ok;
}

static const ac_value *read_strings(ac_store *store, int variable) {
  netcdf_store *self = (netcdf_store *)store;
  const ac_variable *own = &store->variables[variable];
  double count = 1;
  for (int i = 0; i < own->rank; i++) count *= (double)store->dimensions[own->dimensions[i]].size;
  if (count > 1 << 28) return ac_refuse("it holds more than %d strings; split the file", 1 << 28);
  char **strings = ac_array_new((int64_t)count, sizeof *strings);
  const ac_value *list = NULL;
  ac_netcdf_begin();
  if (strings && open_file(self)) {
    place at = place_of(self, variable);
    if (ac_netcdf_check(nc_get_var_string(at.group, at.id, strings))) list = take_strings(strings, (size_t)count);
  }
  ac_netcdf_end();
  return list;
}

static void rest(ac_store *store) { close_file((netcdf_store *)store); }

static const ac_store_methods methods = {.attributes = attributes,
                                         .read = read_box,
                                         .read_strings = read_strings,
                                         .chunks = chunks_of,
                                         .set_cache = set_cache,
                                         .rest = rest};

static bool describe_type(netcdf_store *self, nc_type type, ac_variable *variable) {
  static const struct {
    nc_type type;
    ac_dtype stored;
    double fill; // bytes have none
  } types[] = {
      {.type = NC_BYTE, .stored = AC_INT8, .fill = NAN},
      {.type = NC_UBYTE, .stored = AC_UINT8, .fill = NAN},
      {.type = NC_SHORT, .stored = AC_INT16, .fill = NC_FILL_SHORT},
      {.type = NC_USHORT, .stored = AC_UINT16, .fill = NC_FILL_USHORT},
      {.type = NC_INT, .stored = AC_INT32, .fill = NC_FILL_INT},
      {.type = NC_UINT, .stored = AC_UINT32, .fill = NC_FILL_UINT},
      {.type = NC_INT64, .stored = AC_INT64, .fill = (double)NC_FILL_INT64},
      {.type = NC_UINT64, .stored = AC_UINT64, .fill = (double)NC_FILL_UINT64},
      {.type = NC_FLOAT, .stored = AC_FLOAT32, .fill = NC_FILL_FLOAT},
      {.type = NC_DOUBLE, .stored = AC_FLOAT64, .fill = NC_FILL_DOUBLE},
  };
  for (int t = 0; t < AC_COUNT(types); t++) {
    if (types[t].type != type) continue;
    variable->holds = AC_HOLDS_NUMBERS;
    variable->type = types[t].stored;
    variable->default_fill = types[t].fill;
    return true;
  }
  if (type == NC_CHAR || type == NC_STRING) {
    variable->holds = type == NC_CHAR ? AC_HOLDS_CHARACTERS : AC_HOLDS_STRINGS;
    return true;
  }
  char name[NC_MAX_NAME + 1] = "";
  nc_inq_type(self->id, type, name, NULL);
  variable->unfit = ac_hold(self, ac_text("its type is %s, which is not a real number", name));
  return variable->unfit;
}

// `ids` has the library's number of each of the store's dimensions.
static bool describe_variable(netcdf_store *self, place at, const int *ids, ac_variable *variable) {
  char name[NC_MAX_NAME + 1] = "";
  nc_type type = NC_NAT;
  *variable = (ac_variable){.holds = AC_HOLDS_OTHER, .type = AC_UINT8, .default_fill = NAN};
  if (!ac_netcdf_check(nc_inq_var(at.group, at.id, name, &type, &variable->rank, NULL, NULL))) return false;
  variable->name = ac_hold(self, ac_text("%s", name));
  if (!variable->name) return false;
  if (variable->rank > AC_STORE_MAX_RANK) {
    variable->unfit = "it has too many dimensions";
    return true;
  }
  if (!ac_netcdf_check(nc_inq_vardimid(at.group, at.id, variable->dimensions))) return false;
  for (int i = 0; i < variable->rank; i++) {
    int found = 0;
    while (found < self->store.dimension_count && ids[found] != variable->dimensions[i]) found++;
    if (found == self->store.dimension_count) return ac_netcdf_check(NC_EBADDIM);
    variable->dimensions[i] = found;
  }
  return describe_type(self, type, variable);
}

static bool describe(netcdf_store *self) {
  int dimension_count = 0, variable_count = 0;
  if (!ac_netcdf_check(nc_inq_dimids(self->id, &dimension_count, NULL, 0))) return false;
  if (!ac_netcdf_check(nc_inq_nvars(self->id, &variable_count))) return false;
  int *ids = ac_array_new(dimension_count, sizeof *ids);
  ac_dimension *dimensions = ac_hold(self, ac_array_new(dimension_count, sizeof *dimensions));
  ac_variable *variables = ac_hold(self, ac_array_new(variable_count, sizeof *variables));
  self->details = ac_hold(self, ac_array_new(variable_count, sizeof *self->details));
  if (!ids || !dimensions || !variables || !self->details) return false;
  if (!ac_netcdf_check(nc_inq_dimids(self->id, &dimension_count, ids, 0))) return false;
  for (int i = 0; i < dimension_count; i++) {
    char name[NC_MAX_NAME + 1] = "";
    size_t length = 0;
    if (!ac_netcdf_check(nc_inq_dim(self->id, ids[i], name, &length))) return false;
    if (length > INT64_MAX) return ac_netcdf_check(NC_EDIMSIZE);
    dimensions[i] = (ac_dimension){.name = ac_hold(self, ac_text("%s", name)), .size = (int64_t)length};
    if (!dimensions[i].name) return false;
  }
  self->store.dimensions = dimensions;
  self->store.dimension_count = dimension_count;
  for (int i = 0; i < variable_count; i++) {
    self->details[i].cache_bytes = -1;
    if (!describe_variable(self, place_of(self, i), ids, &variables[i])) return false;
  }
  self->store.variables = variables;
  self->store.variable_count = variable_count;
  return true;
}

static void destroy(void *store) { close_file(store); }

ac_store *ac_netcdf_store_open(const char *path) {
  netcdf_store *self = ac_object_new(sizeof *self, destroy);
  if (!self) return NULL;
  self->id = -1;
  self->store.methods = &methods;
  // The library never takes a resolved path for a URL, and it stays right if the working directory changes.
  char *absolute = realpath(path, NULL);
  if (absolute && stat(absolute, &self->status) == 0)
    self->absolute = ac_hold(self, ac_text("%s", absolute));
  else
    ac_error_set(AC_REFUSED, "%s; check the path", strerror(errno));
  free(absolute);
  if (!self->absolute) return NULL;
  self->store.path = ac_hold(self, ac_text("%s", path));
  if (!self->store.path || !ac_netcdf_check_length(path)) return NULL;
  ac_netcdf_begin();
  bool described = open_file(self) && describe(self);
  ac_netcdf_end();
  return described ? &self->store : NULL;
}
