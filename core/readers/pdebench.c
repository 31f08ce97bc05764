// PDEBench's HDF5 layouts: one field, the variables of compressible flow, and one group for each seed.
#include <string.h>

#include "core/readers/hdf5_file.h"
#include "core/readers/reader.h"

static const char *const axis_names[AC_MAX_SPACE] = {"x", "y", "z"};
static const char *const variables[] = {"tensor", "density", "pressure", "Vx", "Vy", "Vz"};
enum { FIRST_VELOCITY = 3 };

typedef struct {
  int rank;
  ac_axis axes[AC_MAX_SPACE];
  ac_stored_array *times;
} grid;

// The coordinates are called <before><axis><after>.
static bool read_grid(hid_t file, const char *before, const char *after, grid *g) {
  *g = (grid){0};
  for (int i = 0; i < AC_MAX_SPACE; i++) {
    const char *name = ac_text("%s%s%s", before, axis_names[i], after);
    if (!name) return false;
    if (i && !ac_hdf5_has(file, name, H5I_DATASET)) continue;
    ac_stored_array *array = ac_hdf5_array(file, name);
    const double *coordinates = ac_hdf5_coordinates(array);
    if (!array || !coordinates) return false;
    g->axes[g->rank++] =
        (ac_axis){.field = {.name = axis_names[i]}, .size = array->shape[array->rank - 1], .coordinates = coordinates};
  }
  const char *name = ac_text("%st%s", before, after);
  return name && (!ac_hdf5_has(file, name, H5I_DATASET) || (g->times = ac_hdf5_array(file, name)));
}

// Space starts at axis `first`, after time, and `trailing` axes follow it.
static bool map_axes(const grid *g, int first, int trailing, ac_mapping *mapping) {
  const ac_stored_array *array = mapping->array;
  ac_stored_array lengths = {.rank = g->rank};
  bool fits = array->rank == first + g->rank + trailing;
  mapping->meanings[first - 1] = AC_ON_TIME;
  mapping->meanings[first + g->rank] = AC_ON_CHANNEL;
  for (int i = 0; i < g->rank; i++) {
    mapping->meanings[first + i] = AC_ON_SPACE + i;
    lengths.shape[i] = g->axes[i].size;
    fits = fits && array->shape[first + i] == g->axes[i].size;
  }
  return fits || ac_refuse("%s has the shape %s, but the coordinates give the grid %s; store it as %s", array->name,
                           ac_stored_array_describe(array), ac_stored_array_describe(&lengths),
                           trailing ? "[time, *space, channel]" : "[trajectory, time, *space]");
}

static ac_source *source_on(const char *path, const grid *g, int64_t trajectories, int64_t frames) {
  ac_source *source = ac_mapped_new(path, trajectories, frames, g->rank, g->axes);
  if (!source || !g->times) return source;
  const double *times = ac_hdf5_coordinates(g->times);
  if (!times) return NULL;
  if (g->times->shape[g->times->rank - 1] < frames)
    return ac_refuse("%s has the shape %s, but there are %lld frames; write the file again", g->times->name,
                     ac_stored_array_describe(g->times), (long long)frames);
  source->timeline.step = ac_even_step(times, frames);
  return source;
}

static ac_source *describe_stacked(hid_t file, const char *path, const ac_request *request) {
  grid g;
  ac_value *velocity = ac_value_list();
  ac_source *source = NULL;
  if (!velocity || !read_grid(file, "", "-coordinate", &g)) return NULL;
  for (int i = 0; i < AC_COUNT(variables); i++) {
    if (!ac_hdf5_has(file, variables[i], H5I_DATASET)) continue;
    ac_mapping mapping = {.array = ac_hdf5_array(file, variables[i])};
    if (!mapping.array || !map_axes(&g, 2, 0, &mapping)) return NULL;
    const int64_t *shape = mapping.array->shape;
    if (!i && shape[1] == 1 && ac_hdf5_has(file, "nu", H5I_DATASET))
      return ac_refuse("it is steady Darcy flow (tensor beside nu), which has no time axis; choose a data set that "
                       "varies in time");
    if (!source && !(source = source_on(path, &g, shape[0], shape[1]))) return NULL;
    if (shape[0] != source->trajectories || shape[1] != source->lengths[0])
      return ac_refuse("%s has the shape %s, unlike %s; write the file again", variables[i],
                       ac_stored_array_describe(mapping.array), source->fields.items[0].name);
    ac_value *name = ac_value_string(variables[i]);
    if (!ac_mapped_add(source, AC_AS_FIELDS, &mapping, AC_LIST_OF(name), NULL, request)) return NULL;
    const char *next = velocity->count < g.rank ? g.axes[velocity->count].field.name : NULL;
    bool along_axis = i >= FIRST_VELOCITY && next && strcmp(variables[i] + 1, next) == 0;
    if (along_axis && !ac_value_append(velocity, name)) return NULL;
  }
  source = ac_mapped_declare(source, request);
  if (!source || velocity->count != g.rank) return source;
  return (source->vectors = ac_hold(source, AC_LIST_OF(velocity))) ? source : NULL;
}

static ac_source *describe_seed(hid_t file, const char *path, const char *seed, const ac_request *request) {
  grid g;
  const char *before = ac_text("%s/grid/", seed);
  ac_mapping mapping = {.array = ac_hdf5_array(file, ac_text("%s/data", seed))};
  if (!before || !mapping.array || !read_grid(file, before, "", &g) || !map_axes(&g, 1, 1, &mapping)) return NULL;
  int channels = ac_mapping_channels(&mapping);
  if (!channels) return ac_refuse("%s has no channels; finish writing the file", mapping.array->name);
  ac_source *source = source_on(ac_phrase("%s (seed %s)", path, seed), &g, 1, mapping.array->shape[0]);
  if (!source || !ac_mapped_add(source, AC_AS_FIELDS, &mapping, ac_names_numbered("field", channels), NULL, request))
    return NULL;
  return ac_mapped_declare(source, request);
}

static bool is_seed(const char *name) { return *name && !name[strspn(name, "0123456789")]; }

static ac_source *describe_seeds(hid_t file, const char *path, const ac_request *request) {
  const ac_value *names = ac_names_sort(ac_hdf5_members(file, "/"), 0, request->order);
  ac_source **seeds = names ? ac_array_new(names->count, sizeof *seeds) : NULL;
  int count = 0;
  for (int i = 0; seeds && i < names->count; i++) {
    if (!is_seed(names->items[i]->string)) continue;
    ac_scope scope = ac_scope_enter();
    if (!(seeds[count++] = ac_scope_return(scope, describe_seed(file, path, names->items[i]->string, request))))
      return NULL;
  }
  if (seeds && !count) return ac_fail("the file was changed while it was in use; run the command again");
  return ac_join_undated(seeds, count, request);
}

static bool is_stacked(hid_t file) {
  bool found = false;
  for (int i = 0; !found && i < AC_COUNT(variables); i++) found = ac_hdf5_has(file, variables[i], H5I_DATASET);
  return found && ac_hdf5_has(file, "x-coordinate", H5I_DATASET);
}

static ac_source *open_file(const char *path, const ac_request *request, const void *context) {
  (void)context;
  ac_hdf5_begin();
  hid_t file = ac_hdf5_open_for_arrays(path);
  ac_source *source = file < 0 ? NULL : (is_stacked(file) ? describe_stacked : describe_seeds)(file, path, request);
  ac_hdf5_end();
  return source;
}

static ac_source *open_files(const ac_value *files, const ac_request *request) {
  return ac_join_undated(ac_sources_open_each(files, request, NULL, open_file), files->count, request);
}

// Stops at the first seed: with 1 if it has PDEBench's members, and 2 if not.
static herr_t judge_seed(hid_t file, const char *name, const H5L_info_t *link, void *context) {
  (void)link, (void)context;
  if (!is_seed(name)) return 0;
  return ac_hdf5_has(file, ac_phrase("%s/data", name), H5I_DATASET) &&
                 ac_hdf5_has(file, ac_phrase("%s/grid/x", name), H5I_DATASET)
             ? 1
             : 2;
}

static ac_match recognise(const ac_probe *probe) {
  hid_t file = probe->hdf5;
  return file >= 0 && (is_stacked(file) || H5Literate(file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, judge_seed, NULL) == 1)
             ? AC_MATCH_LAYOUT
             : AC_MATCH_NONE;
}

static const ac_reader pdebench = {
    .component = {.name = "pdebench", .kind = "reader", .help = "PDEBench"},
    .keys = (const char *const[]){"scale", "offset", "missing_value", NULL},
    .recognise = recognise,
    .open = open_files,
};
AC_REGISTER(pdebench)
