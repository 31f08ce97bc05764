// The Well's HDF5 layout.
#include <string.h>
#include <strings.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/readers/hdf5_file.h"
#include "core/readers/paths.h"
#include "core/readers/reader.h"

typedef struct {
  hid_t file;
  ac_source *source;
  ac_value *vectors;
  const ac_request *request;
} well;

// How a field or scalar varies.
typedef struct {
  bool sample, time, space[AC_MAX_SPACE];
} variation;

static const ac_value *read_names(hid_t file, const char *object, const char *attribute) {
  const ac_value *names = ac_hdf5_attribute(file, object, attribute);
  if (!names || !names->count || names->items[0]->kind == AC_STRING) return names;
  return ac_refuse("the attribute %s of %s is not text; write the file again with names there", attribute, object);
}

// One value stands for all `count`. Where there is none, `flags` stay as they are.
static bool read_flags(hid_t file, const char *object, const char *attribute, int count, bool *flags) {
  const ac_value *list = ac_hdf5_attribute(file, object, attribute);
  if (!list || !list->count) return list;
  if (list->items[0]->kind == AC_STRING || (list->count != 1 && list->count != count))
    return ac_refuse("the attribute %s of %s is %s; store it as %d true or false", attribute, object,
                     ac_value_describe(list), count);
  for (int i = 0; i < count; i++) flags[i] = list->items[list->count == 1 ? 0 : i]->number != 0;
  return true;
}

static bool read_variation(const well *w, const char *path, bool in_space, variation *v) {
  *v = (variation){true, true, {true, true, true}};
  return read_flags(w->file, path, "sample_varying", 1, &v->sample) &&
         read_flags(w->file, path, "time_varying", 1, &v->time) &&
         (!in_space || read_flags(w->file, path, "dim_varying", w->source->grid->rank, v->space));
}

// Takes the array's next axis, if it has this size.
static bool take(ac_mapping *mapping, int *at, int meaning, int64_t size) {
  if (*at >= mapping->array->rank || mapping->array->shape[*at] != size) return false;
  mapping->meanings[(*at)++] = meaning;
  return true;
}

static bool take_leading(const ac_source *source, const variation *v, ac_mapping *mapping, int *at) {
  return (!v->sample || take(mapping, at, AC_ON_TRAJECTORY, source->trajectories)) &&
         (!v->time || take(mapping, at, AC_ON_TIME, source->lengths[0]));
}

// An axis along which the field does not vary is stored or left out, and a tensor has two axes or one.
static bool fit_field(const ac_source *source, const variation *v, int order, bool left_out, bool flat,
                      ac_mapping *mapping) {
  int at = 0, rank = source->grid->rank;
  bool ok = take_leading(source, v, mapping, &at);
  for (int i = 0; ok && i < rank; i++)
    ok = (!v->space[i] && (left_out || take(mapping, &at, AC_ON_SPACE + i, 1))) ||
         take(mapping, &at, AC_ON_SPACE + i, source->grid->axes[i].size);
  for (int i = 0; ok && i < (flat ? 1 : order); i++) ok = take(mapping, &at, AC_ON_CHANNEL, flat ? rank * rank : rank);
  return ok && at == mapping->array->rank;
}

static void *refuse_shape(const ac_source *source, const ac_stored_array *array, const variation *v, int order) {
  ac_stored_array expected = {0};
  if (v->sample) expected.shape[expected.rank++] = source->trajectories;
  if (v->time) expected.shape[expected.rank++] = source->lengths[0];
  for (int i = 0; order >= 0 && i < source->grid->rank; i++)
    expected.shape[expected.rank++] = v->space[i] ? source->grid->axes[i].size : 1;
  for (int i = 0; i < order; i++) expected.shape[expected.rank++] = source->grid->rank;
  return ac_refuse(
      "%s has the shape %s, but its attributes and the file's dimensions call for %s; write the file again",
      array->name, ac_stored_array_describe(array), ac_stored_array_describe(&expected));
}

static ac_value *name_components(const ac_source *source, const char *name, int order) {
  ac_value *names = ac_value_list();
  for (int i = 0; i < (order > 0 ? source->grid->rank : 1); i++)
    for (int j = 0; j < (order > 1 ? source->grid->rank : 1); j++) {
      const char *text = ac_text("%s%s%s%s", name, order ? "_" : "", order ? source->grid->axes[i].field.name : "",
                                 order > 1 ? source->grid->axes[j].field.name : "");
      names = text ? ac_value_append(names, ac_value_string(text)) : NULL;
    }
  return names;
}

static bool add_field(well *w, const char *path, const char *name, int order) {
  ac_mapping mapping = {.array = ac_hdf5_array(w->file, path)};
  variation v;
  if (!mapping.array || !read_variation(w, path, true, &v)) return false;
  bool fits = false;
  for (int form = 0; !fits && form < (order == 2 ? 4 : 2); form++)
    fits = fit_field(w->source, &v, order, form & 1, form & 2, &mapping);
  if (!fits) return refuse_shape(w->source, mapping.array, &v, order);
  ac_value *names = name_components(w->source, name, order);
  const ac_value *units = ac_hdf5_attribute(w->file, path, "units");
  if (!units || !ac_mapped_add(w->source, v.time ? AC_AS_FIELDS : AC_AS_CONSTANTS, &mapping, names, name,
                               v.time ? w->request : NULL))
    return false;
  ac_fields fields = v.time ? w->source->fields : w->source->constants;
  if (units->count == 1 && units->items[0]->kind == AC_STRING) {
    if (!ac_hold(w->source, units)) return false;
    for (int i = fields.count - names->count; i < fields.count; i++) fields.items[i].units = units->items[0]->string;
  }
  return !order || ac_value_append(w->vectors, names);
}

// A scalar per frame is also a field, spread over the grid, unless that would make it part of the state unasked.
static bool is_offered(const well *w, const char *name) {
  if (ac_names_find(AC_FIELD_NAMES(w->source->fields), name) >= 0) return false;
  return w->request->for_model || ac_wanted_has(w->request->required, name);
}

static bool add_scalar(well *w, const char *path, const char *name) {
  ac_mapping mapping = {.array = ac_hdf5_array(w->file, path)};
  variation v;
  if (!mapping.array || !read_variation(w, path, false, &v)) return false;
  int at = 0;
  bool fits = take_leading(w->source, &v, &mapping, &at);
  take(&mapping, &at, AC_ON_CHANNEL, 1);
  if (!fits || at != mapping.array->rank) return refuse_shape(w->source, mapping.array, &v, -1);
  ac_value *names = AC_LIST_OF(ac_value_string(name));
  return ac_mapped_add(w->source, v.time ? AC_AS_TIME_SCALARS : AC_AS_SCALARS, &mapping, names, NULL, NULL) &&
         (!v.time || !is_offered(w, name) || ac_mapped_add(w->source, AC_AS_FIELDS, &mapping, names, NULL, NULL));
}

// An order of -1 stands for scalars.
static bool add_group(well *w, const char *group, int order) {
  if (!ac_hdf5_has(w->file, group, H5I_GROUP)) return true;
  const ac_value *names = read_names(w->file, group, "field_names");
  for (int i = 0; names && i < names->count; i++) {
    const char *name = names->items[i]->string, *path = ac_text("%s/%s", group, name);
    if (!path || !(order < 0 ? add_scalar(w, path, name) : add_field(w, path, name, order))) return false;
  }
  return names;
}

// Marks the ends of one axis, which is axis `stored` of the mask. Axes before `first` are trajectories or times.
static bool mark_ends(ac_stored_array *mask, int first, int stored, ac_boundary type, ac_boundary ends[2]) {
  int64_t start[AC_MAX_STORED_RANK] = {0}, extent[AC_MAX_STORED_RANK], count = 1;
  for (int i = 0; i < mask->rank; i++) count *= extent[i] = i < first || i == stored ? 1 : mask->shape[i];
  float *face = ac_array_new(count, sizeof *face);
  for (int end = 0; end < 2; end++) {
    start[stored] = end ? mask->shape[stored] - 1 : 0;
    if (!face || !ac_stored_array_read(mask, NULL, start, extent, face)) return false;
    int64_t set = 0;
    for (int64_t i = 0; i < count; i++) set += face[i] != 0;
    if (type == AC_BOUNDARY_WALL ? set == count : set > 0) ends[end] = type;
  }
  return true;
}

static bool add_boundary(const well *w, const char *group, ac_grid *draft) {
  static const char *const types[] = {"wall", "open", "periodic"};
  ac_source *source = w->source;
  const ac_value *kind = read_names(w->file, group, "bc_type");
  const ac_value *axes = kind ? read_names(w->file, group, "associated_dims") : NULL;
  ac_stored_array *mask = axes ? ac_hdf5_array(w->file, ac_text("%s/mask", group)) : NULL;
  if (!mask) return false;
  int type = 0, first = mask->rank - axes->count;
  while (type < AC_COUNT(types) && !(kind->count && strcasecmp(kind->items[0]->string, types[type]) == 0)) type++;
  if (type == AC_COUNT(types))
    return ac_refuse("%s has the bc_type %s; make it wall, open or periodic", group, ac_value_describe(kind));
  int indices[AC_MAX_SPACE] = {0};
  bool fits = first >= 0 && axes->count <= source->grid->rank;
  for (int i = 0; fits && i < first; i++) fits = mask->shape[i] > 0;
  for (int i = 0; fits && i < axes->count; i++) {
    indices[i] = ac_names_find(AC_NAMES(source->grid->axes, source->grid->rank), axes->items[i]->string);
    fits = indices[i] >= 0 && mask->shape[first + i] == source->grid->axes[indices[i]].size;
  }
  if (!fits)
    return ac_refuse("%s has the shape %s, which is not that of the axes %s; write the file again", mask->name,
                     ac_stored_array_describe(mask), ac_value_describe(axes));
  for (int i = 0; i < axes->count; i++)
    if (!mark_ends(mask, first, first + i, ac_boundary_of_code(type), draft->axes[indices[i]].ends)) return false;
  return true;
}

static bool add_boundaries(const well *w) {
  if (!ac_hdf5_has(w->file, "boundary_conditions", H5I_GROUP)) return true;
  ac_grid draft = *w->source->grid;
  draft.states_boundary = true;
  for (int i = 0; i < draft.rank; i++) draft.axes[i].ends[0] = draft.axes[i].ends[1] = AC_BOUNDARY_OPEN;
  const ac_value *names = ac_hdf5_members(w->file, "boundary_conditions");
  if (!names) return false;
  for (int i = 0; i < names->count; i++) {
    ac_scope scope = ac_scope_enter();
    const char *group = ac_text("boundary_conditions/%s", names->items[i]->string);
    if (!ac_scope_finish(scope, group && add_boundary(w, group, &draft))) return false;
  }
  w->source->grid = ac_hold(w->source, ac_grid_new(&draft));
  return w->source->grid;
}

static bool is_vector(const ac_source *source, const ac_value *names) {
  bool valid = names->kind == AC_LIST &&
               (names->count == source->grid->rank || names->count == source->grid->rank * source->grid->rank);
  for (int i = 0; valid && i < names->count; i++)
    valid = names->items[i]->kind == AC_STRING &&
            (ac_names_find(AC_FIELD_NAMES(source->fields), names->items[i]->string) >= 0 ||
             ac_names_find(AC_FIELD_NAMES(source->constants), names->items[i]->string) >= 0);
  return valid;
}

static bool add_stated_vectors(const well *w) {
  const ac_value *text = read_names(w->file, "/", "autocast_vectors");
  if (!text || !text->count) return text;
  const ac_value *stated = ac_value_from_json(text->items[0]->string);
  if (!stated) return ac_explain("the attribute autocast_vectors");
  bool valid = stated->kind == AC_LIST;
  for (int i = 0; valid && i < stated->count; i++)
    if ((valid = is_vector(w->source, stated->items[i])) && !ac_value_append(w->vectors, stated->items[i]))
      return false;
  return valid || ac_refuse("the attribute autocast_vectors is %s; make it a list of lists of its fields, one for each "
                            "space axis",
                            ac_value_describe(stated));
}

static bool add_asymmetry(const well *w) {
  static const ac_option schema[] = {
      {.name = "reason", .type = AC_OPTION_STRING, .help = "what breaks the symmetry", .required = true},
      {.name = "flip", .type = AC_OPTION_STRING, .list = true},
      {.name = "roll", .type = AC_OPTION_STRING, .list = true},
      {.name = "rotate", .type = AC_OPTION_STRING, .list = true},
      {0}};
  const ac_value *text = read_names(w->file, "/", "autocast_asymmetry");
  if (!text || !text->count) return text;
  const ac_value *stated = ac_value_from_json(text->items[0]->string);
  w->source->asymmetry = stated ? ac_hold(w->source, ac_options_check(schema, stated, "")) : NULL;
  return w->source->asymmetry || ac_explain("the attribute autocast_asymmetry");
}

// A coordinate may have a row for each trajectory.
static const double *read_row(ac_stored_array *array, int64_t row) {
  int64_t size = array->shape[1];
  void *stored = ac_array_new(size, ac_dtype_bytes(array->type));
  double *values = ac_array_new(size, sizeof *values);
  if (!stored || !values || !array->read(array, (int64_t[]){row, 0}, (int64_t[]){1, size}, stored)) return NULL;
  for (int64_t i = 0; i < size; i++) values[i] = ac_stored_widen(array->type, stored, i);
  return values;
}

// Times may start anywhere, so only their steps are compared.
static bool is_like(const double *row, const double *first, int64_t size, bool is_time) {
  if (is_time) {
    double step = ac_even_step(first, size);
    return fabs(ac_even_step(row, size) - step) <= 1e-2 * step;
  }
  double slack = size > 1 ? 1e-2 * fabs(first[size - 1] - first[0]) / (double)(size - 1) : INFINITY;
  for (int64_t i = 0; i < size; i++)
    if (fabs(row[i] - first[i]) > slack) return false;
  return true;
}

// An axis keeps its coordinates only if they hold for every trajectory.
static bool compare_rows(ac_stored_array *array, int64_t trajectories, bool is_time, const char *path, ac_axis *axis) {
  if (array->rank != 2 || array->shape[0] != trajectories) return true;
  for (int64_t row = 1; axis->coordinates && row < trajectories; row++) {
    ac_scope scope = ac_scope_enter();
    const double *values = read_row(array, row);
    if (values && !is_like(values, axis->coordinates, axis->size, is_time)) axis->coordinates = NULL;
    if (!ac_scope_finish(scope, values != NULL)) return false;
  }
  if (!axis->coordinates)
    ac_log("the trajectories of %s differ in their steps of %s, so those are only counted", path, axis->field.name);
  return true;
}

static ac_source *describe_dimensions(hid_t file, const char *path) {
  const ac_value *names = read_names(file, "dimensions", "spatial_dims");
  const ac_value *rank = names ? ac_hdf5_attribute(file, "/", "n_spatial_dims") : NULL;
  const ac_value *count = rank ? ac_hdf5_attribute(file, "/", "n_trajectories") : NULL;
  if (!count) return NULL;
  if (names->count < 1 || names->count > AC_MAX_SPACE || (rank->count && rank->items[0]->number != names->count))
    return ac_refuse("spatial_dims is %s and n_spatial_dims is %s; they must agree on 1 to %d axes",
                     ac_value_describe(names), ac_value_describe(rank), AC_MAX_SPACE);
  double trajectories = count->count == 1 ? count->items[0]->number : 0;
  if (!(trajectories >= 1 && trajectories <= AC_MAX_TRAJECTORIES) || trajectories != floor(trajectories))
    return ac_refuse("n_trajectories is %s; make it a count from 1 to 2^24", ac_value_describe(count));
  ac_axis axes[AC_MAX_SPACE + 1]; // time comes last
  for (int i = 0; i <= names->count; i++) {
    const char *name = i < names->count ? names->items[i]->string : "time";
    ac_stored_array *array = ac_hdf5_array(file, ac_text("dimensions/%s", name));
    const double *coordinates = ac_hdf5_coordinates(array);
    if (!array || !coordinates) return NULL;
    axes[i] = (ac_axis){.field = {.name = name}, .size = array->shape[array->rank - 1], .coordinates = coordinates};
    if (!compare_rows(array, (int64_t)trajectories, i == names->count, path, &axes[i])) return NULL;
  }
  const ac_axis *time = &axes[names->count];
  ac_source *source = ac_mapped_new(path, (int64_t)trajectories, time->size, names->count, axes);
  if (source && time->coordinates) source->timeline.step = ac_even_step(time->coordinates, time->size);
  return source;
}

static ac_source *describe_file(hid_t file, const char *path, const ac_request *request) {
  well w = {.file = file, .source = describe_dimensions(file, path), .request = request};
  if (!w.source || !(w.source->vectors = w.vectors = ac_hold(w.source, ac_value_list()))) return NULL;
  if (!add_group(&w, "t0_fields", 0) || !add_group(&w, "t1_fields", 1) || !add_group(&w, "t2_fields", 2)) return NULL;
  if (!w.source->fields.count) return ac_refuse("none of its fields varies in time, so there is nothing to forecast");
  if (!add_asymmetry(&w)) return NULL;
  return add_group(&w, "scalars", -1) && add_boundaries(&w) && add_stated_vectors(&w) ? w.source : NULL;
}

static ac_source *open_file(const char *path, const ac_request *request, const void *context) {
  (void)context;
  ac_hdf5_begin();
  hid_t file = ac_hdf5_open_for_arrays(path);
  ac_source *source = file < 0 ? NULL : ac_mapped_declare(describe_file(file, path, request), request);
  ac_hdf5_end();
  return source;
}

// stats.yaml lies beside the files, beside their part's folder, or beside the `data` folder that holds the parts.
static bool find_statistics(ac_source *source, const char *file) {
  static const char *const parts[] = {"/train", "/valid", "/val", "/validation", "/test"};
  for (int level = 0; level < 3; level++) {
    const char *folder = ac_path_folder_above(file, level), *path = folder ? ac_text("%s/stats.yaml", folder) : NULL;
    if (!path) return false;
    if (ac_path_exists(path)) return (source->statistics_path = ac_hold(source, path));
    bool inside = ac_path_ends_with(folder, "/data");
    for (int i = 0; !level && i < AC_COUNT(parts); i++) inside = inside || ac_path_ends_with(folder, parts[i]);
    if (!inside) break;
  }
  return true;
}

static ac_source *open_files(const ac_value *files, const ac_request *request) {
  ac_source *source = ac_join_undated(ac_sources_open_each(files, request, NULL, open_file), files->count, request);
  return source && find_statistics(source, files->items[0]->string) ? source : NULL;
}

static ac_match recognise(const ac_probe *probe) {
  return probe->hdf5 >= 0 && H5Aexists_by_name(probe->hdf5, "dimensions", "spatial_dims", H5P_DEFAULT) > 0
             ? AC_MATCH_EXACT
             : AC_MATCH_NONE;
}

static const ac_reader the_well = {
    .component = {.name = "well", .kind = "reader", .help = "The Well"},
    .keys = (const char *const[]){"scale", "offset", "missing_value", NULL},
    .recognise = recognise,
    .open = open_files,
    .join = ac_join_undated,
};
AC_REGISTER(the_well)
