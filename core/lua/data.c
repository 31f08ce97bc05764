// Sources, data sets and loaders.
#include "core/climatology/phases.h"
#include "core/data/dataset.h"
#include "core/data/gaps.h"
#include "core/lua/bind.h"
#include "core/model/model.h"
#include "core/source/breaks.h"

static ac_data *check_data(lua_State *L) { return ac_lua_check(L, 1, &ac_data_class); }

// open(data table, model or nil)
static int open_data(lua_State *L) {
  const ac_model *model = lua_isnoneornil(L, 2) ? NULL : ac_lua_check(L, 2, &ac_model_class);
  const ac_value *options = ac_lua_options(L, 1, ac_data_options, "data");
  if (!model) return ac_lua_push(L, &ac_data_class, ac_data_open(options, NULL));
  ac_expectation expected = ac_model_expectation(model);
  return ac_lua_push(L, &ac_data_class, ac_data_open(options, &expected));
}

static int trajectories(lua_State *L) { return lua_pushinteger(L, check_data(L)->source->trajectories), 1; }
static int get_grid(lua_State *L) { return ac_lua_push_shape(L, check_data(L)->grid->shape); }
static int get_name(lua_State *L) { return lua_pushstring(L, check_data(L)->source->name), 1; }
static int get_files(lua_State *L) { return ac_lua_push_value(L, check_data(L)->source->files); }

static int get_layout(lua_State *L) { return ac_lua_push_value(L, check_data(L)->layout->description); }
static int get_step(lua_State *L) { return lua_pushstring(L, ac_timeline_describe(check_data(L)->timeline)), 1; }

static int flips_latitude(lua_State *L) {
  const ac_source *source = check_data(L)->source;
  bool flips = false;
  for (int axis = 0; axis < source->grid->rank; axis++) flips |= ac_axis_is_flipped(&source->grid->axes[axis]);
  return lua_pushboolean(L, flips), 1;
}

// Each axis's name, size and kind, whether it wraps, a phrase for its range, and any coordinates as a tensor.
static int get_axes(lua_State *L) {
  const ac_grid *grid = check_data(L)->grid;
  ac_value *axes = ac_value_list();
  for (const ac_axis *axis = grid->axes; axis < grid->axes + grid->rank; axis++) {
    ac_value *item = ac_set_string(ac_value_table(), "name", axis->field.name);
    item = ac_set_integer(item, "size", axis->size);
    item = ac_set_string(item, "kind", ac_axis_kind_names[axis->kind]);
    item = ac_set_boolean(item, "wraps", ac_axis_wraps(axis));
    item = ac_set_string(item, "range", ac_axis_describe(axis));
    if (axis->coordinates)
      item = ac_table_put(item, "coordinates",
                          ac_from_host(axis->coordinates, AC_SHAPE(axis->size), AC_FLOAT64, ac_cpu()));
    axes = ac_value_append(axes, item);
  }
  return ac_lua_push_value(L, axes);
}

// What opening the data settled: data.weights, why if it was "auto", data.mask, any file of statistics, and whether it
// joined two pieces.
static int settled_data(lua_State *L) {
  const ac_data *data = check_data(L);
  ac_value *settled = ac_value_set(ac_value_table(), "weights", ac_value_get(data->options, "weights"));
  if (data->weights_reason) settled = ac_set_string(settled, "reason", data->weights_reason);
  settled = ac_set_boolean(settled, "joined", data->grid->seam == AC_SEAM_JOINED);
  if (data->source->statistics_path) settled = ac_set_string(settled, "statistics", data->source->statistics_path);
  const ac_value *mask = ac_value_get(data->options, "mask");
  return ac_lua_push_value(L, mask ? ac_value_set(settled, "mask", mask) : settled);
}

static int get_weights(lua_State *L) {
  ac_tensor *weights = check_data(L)->weights;
  return weights ? ac_lua_push_tensor(L, ac_clone(weights)) : 0;
}

static int get_fields(lua_State *L) {
  ac_fields fields = check_data(L)->layout->predicted;
  ac_value *names = ac_value_list();
  for (int i = 0; i < fields.count; i++) names = ac_value_append(names, ac_value_string(fields.items[i].name));
  return ac_lua_push_value(L, names);
}

// How many frames or trajectories each part has, and which of the two.
static int get_parts(lua_State *L) {
  const ac_data *data = check_data(L);
  const char *by = data->split->by_time ? "time" : data->source->part_sizes[AC_PART_TRAIN] ? "folder" : "trajectory";
  ac_value *table = ac_value_set(ac_value_table(), "by", ac_value_string(by));
  for (int part = 0; part < AC_PARTS; part++) {
    int64_t count = 0;
    for (int64_t i = 0; i < data->source->trajectories; i++) {
      int64_t frames = data->split->parts[part][i].end - data->split->parts[part][i].first;
      count += data->split->by_time ? frames : frames > 0;
    }
    table = ac_value_set(table, ac_part_names[part], ac_value_integer(count));
  }
  return ac_lua_push_value(L, table);
}

// part_ranges(data, part): { trajectory, first, last } for each trajectory that has frames in it, counted from 1.
static int part_ranges(lua_State *L) {
  const ac_data *data = check_data(L);
  int part = ac_names_find(AC_NAMES(ac_part_names, AC_PARTS), ac_lua_string(L, 2, "part"));
  luaL_argcheck(L, part >= 0, 2, "no such part");
  ac_value *list = ac_value_list();
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    ac_frame_range range = data->split->parts[part][i];
    if (range.first < range.end)
      list = ac_value_append(
          list, AC_LIST_OF(ac_value_integer(i + 1), ac_value_integer(range.first + 1), ac_value_integer(range.end)));
  }
  return ac_lua_push_value(L, list);
}

// cycles(data): the step in seconds (0 without dates), and whether the training part covers the day and the year twice.
static int cycles(lua_State *L) {
  const ac_data *data = check_data(L);
  ac_phases covered = ac_phases_covered(ac_lua_need(L, ac_series_of_training(data)), data);
  ac_value *found =
      ac_set_number(ac_value_table(), "step", data->timeline.calendar ? ac_typical_step(data->timeline) : 0);
  found = ac_set_boolean(found, "day", covered.day_bins > 1);
  return ac_lua_push_value(L, ac_set_boolean(found, "year", covered.year_bins > 1));
}

static int64_t trajectory_of(lua_State *L, const ac_data *data) {
  return lua_isnoneornil(L, 2) && data->source->trajectories == 1
             ? 0
             : ac_lua_position(L, 2, data->source->trajectories, "trajectory");
}

static int trajectory_length(lua_State *L) {
  const ac_data *data = check_data(L);
  return lua_pushinteger(L, data->source->lengths[trajectory_of(L, data)]), 1;
}

// is_unbroken(data, trajectory, first, last): whether the times of those frames have no gap.
static int is_unbroken(lua_State *L) {
  const ac_data *data = check_data(L);
  ac_start first = {.trajectory = trajectory_of(L, data)};
  int64_t count = 0;
  ac_lua_range(L, 3, data->source->lengths[first.trajectory], &first.frame, &count);
  lua_pushboolean(L, first.frame + count <= ac_unbroken_end(data->source, first));
  return 1;
}

static int read_frames(lua_State *L) {
  ac_data *data = check_data(L);
  ac_start first = {.trajectory = trajectory_of(L, data)};
  int64_t count = 0;
  ac_lua_range(L, 3, data->source->lengths[first.trajectory], &first.frame, &count);
  return ac_lua_push_tensor(L, ac_data_frames(data, first, count, false));
}

static const luaL_Reg data_methods[] = {{"length", trajectory_length}, {"read", read_frames}, {0}};
static const luaL_Reg data_properties[] = {
    {"grid", get_grid},       {"fields", get_fields}, {"name", get_name}, {"files", get_files}, {"layout", get_layout},
    {"weights", get_weights}, {"parts", get_parts},   {"step", get_step}, {"axes", get_axes},   {0}};
static const luaL_Reg data_metamethods[] = {{"__len", trajectories}, {0}};
const ac_class ac_data_class = {.name = "source",
                                .scoped = false,
                                .methods = data_methods,
                                .properties = data_properties,
                                .metamethods = data_metamethods};

static const ac_class dataset_class;

static const ac_option dataset_options[] = {
    {.name = "part", .type = AC_OPTION_STRING, .fallback = "\"all\"", AC_CHOICES("train", "valid", "test", "all")},
    {.name = "leads", .type = AC_OPTION_INTEGER, AC_RANGE(0, 1e9)},
    {.name = "find_gaps", .type = AC_OPTION_BOOLEAN},
    {0},
};

// Empty frames are found by reading, which someone who opens a large archive would not expect to wait for.
static bool is_quickly_read(const ac_data *data, ac_part part) {
  double frames = 0;
  for (int64_t i = 0; i < data->source->trajectories; i++)
    frames += (double)(ac_data_range(data, part, i).end - ac_data_range(data, part, i).first);
  int channels = data->layout->predicted.count + data->layout->roles[AC_FORCINGS].count;
  return frames * (double)ac_source_points(data->source) * channels <= 0x1p24;
}

// whole_runs(data, part): as part_ranges, but for each run of several frames between gaps.
static int whole_runs(lua_State *L) {
  ac_data *data = check_data(L);
  int part = ac_names_find(AC_NAMES(ac_part_names, AC_PARTS), ac_lua_string(L, 2, "part"));
  luaL_argcheck(L, part >= 0, 2, "no such part");
  if (is_quickly_read(data, (ac_part)part)) ac_lua_require(L, ac_data_search_empty(data, (ac_part)part, false));
  ac_value *list = ac_value_list();
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    ac_frame_range range = data->split->parts[part][i];
    int64_t end = 0;
    for (ac_start at = {i, range.first}; at.frame < range.end; at.frame = end) {
      end = ac_data_empty_slot(data, at) >= 0 ? at.frame + 1 : ac_data_whole_end(data, at, range.end);
      if (end - at.frame < 2) continue;
      list = ac_value_append(
          list, AC_LIST_OF(ac_value_integer(i + 1), ac_value_integer(at.frame + 1), ac_value_integer(end)));
    }
  }
  return ac_lua_push_value(L, list);
}

// dataset(source, { part, leads, find_gaps })
static int new_dataset(lua_State *L) {
  ac_data *data = check_data(L);
  const ac_value *options = ac_lua_options(L, 2, dataset_options, "dataset"), *leads = ac_value_get(options, "leads");
  int named = ac_names_find(AC_NAMES(ac_part_names, AC_PARTS), ac_get_string(options, "part"));
  ac_part part = named < 0 ? AC_PARTS : (ac_part)named;
  const ac_value *finds = ac_value_get(options, "find_gaps");
  if (finds ? finds->boolean : is_quickly_read(data, part)) ac_lua_require(L, ac_data_search_empty(data, part, false));
  return ac_lua_push(
      L, &dataset_class,
      ac_dataset_new(data, part, leads ? leads->integer : data->layout->outputs, leads ? "leads" : "data.outputs"));
}

static int sequence_length(lua_State *L) {
  return lua_pushinteger(L, ((ac_sequence *)ac_lua_check(L, 1, &dataset_class))->length), 1;
}

static int sequence_item(lua_State *L) {
  const ac_sequence *sequence = ac_lua_check(L, 1, &dataset_class);
  int64_t position = 0;
  if (lua_type(L, 2) == LUA_TSTRING || !ac_lua_item(L, 2, sequence->length, &position)) return 0;
  return ac_lua_push_value(L, sequence->item(sequence, position));
}

static const luaL_Reg sequence_metamethods[] = {{"__len", sequence_length}, {0}};
static const ac_class dataset_class = {.name = "data set",
                                       .scoped = false,
                                       .methods = NULL,
                                       .properties = NULL,
                                       .metamethods = sequence_metamethods,
                                       .index = sequence_item};

static const ac_class loader_class;

static const ac_option loader_options[] = {
    {.name = "batch_size", .type = AC_OPTION_INTEGER, .fallback = "1", AC_RANGE(1, 1e9)},
    {.name = "shuffle", .type = AC_OPTION_BOOLEAN, .fallback = "false"},
    {.name = "seed", .type = AC_OPTION_INTEGER, .fallback = "0"},
    {.name = "drop_last", .type = AC_OPTION_BOOLEAN, .fallback = "false"},
    {.name = "collate", .type = AC_OPTION_CUSTOM},
    {0},
};

// loader(length, options). Lua fetches and collates the items, which may be any value; this gives their order.
static int new_loader(lua_State *L) {
  const ac_value *options = ac_lua_options(L, 2, loader_options, "loader"), *collate = ac_value_get(options, "collate");
  if (collate && collate->kind != AC_FUNCTION)
    ac_lua_refuse(L, "loader.collate: expected a function, got %s", ac_value_describe(collate));
  ac_sequence *sequence = ac_lua_need(L, ac_object_new(sizeof *sequence, NULL));
  sequence->length = ac_lua_integer(L, 1, "loader: the length");
  if (sequence->length < 0) ac_lua_mismatch(L, 1, "loader: the length", "at least 0");
  ac_loader_options settings = {.batch_size = ac_get_integer(options, "batch_size"),
                                .shuffle = ac_get_boolean(options, "shuffle"),
                                .drop_last = ac_get_boolean(options, "drop_last"),
                                .seed = ac_lua_stream(options)};
  return ac_lua_push(L, &loader_class, ac_loader_new(sequence, settings));
}

static int loader_length(lua_State *L) {
  return lua_pushinteger(L, ((ac_loader *)ac_lua_check(L, 1, &loader_class))->batches), 1;
}

static int loader_items(lua_State *L) {
  ac_loader *loader = ac_lua_check(L, 1, &loader_class);
  int64_t count = 0, batch = ac_lua_position(L, 3, loader->batches, "batch");
  const int64_t *items = ac_loader_items(loader, ac_lua_integer(L, 2, "epoch") - 1, batch, &count);
  lua_createtable(L, (int)count, 0);
  for (int64_t i = 0; i < count; i++) lua_pushinteger(L, items[i] + 1), lua_rawseti(L, -2, i + 1);
  return 1;
}

static const luaL_Reg loader_methods[] = {{"items", loader_items}, {0}},
                      loader_metamethods[] = {{"__len", loader_length}, {0}};
static const ac_class loader_class = {.name = "batch order",
                                      .scoped = false,
                                      .methods = loader_methods,
                                      .properties = NULL,
                                      .metamethods = loader_metamethods};

void ac_lua_open_data(lua_State *L) {
  static const luaL_Reg functions[] = {{"open", open_data},
                                       {"flips_latitude", flips_latitude},
                                       {"settled_data", settled_data},
                                       {"part_ranges", part_ranges},
                                       {"is_unbroken", is_unbroken},
                                       {"whole_runs", whole_runs},
                                       {"cycles", cycles},
                                       {"dataset", new_dataset},
                                       {"loader", new_loader},
                                       {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &ac_data_class);
  ac_lua_add_class(L, &dataset_class);
  ac_lua_add_class(L, &loader_class);
}
