// Simulated sources: keeping them on disk, and writing them as data sets. A range is a first trajectory and a last.
#include <dirent.h>

#include "core/data/data.h"
#include "core/lua/bind.h"
#include "core/simulators/simulator.h"
#include "core/simulators/well_writer.h"

static ac_data *check_data(lua_State *L) { return ac_lua_check(L, 1, &ac_data_class); }
static ac_source *check_source(lua_State *L) { return check_data(L)->source; }

static int check_simulator(lua_State *L) { return ac_lua_push_value(L, ac_lua_component(L, 1, "simulator")); }
static int simulate(lua_State *L) { return ac_lua_require(L, ac_simulator_share(check_source(L))), 0; }

static int simulated_bytes(lua_State *L) { return lua_pushnumber(L, ac_simulator_bytes(check_source(L))), 1; }

static int keep_simulated(lua_State *L) {
  return ac_lua_require(L, ac_simulator_keep_in(check_source(L), ac_lua_string(L, 2, "folder"))), 0;
}

typedef struct {
  ac_source *source;
  int64_t first, count;
} range;

static range check_range(lua_State *L) {
  range r = {.source = check_source(L)};
  ac_lua_range(L, 2, r.source->trajectories, &r.first, &r.count);
  if (!r.count) ac_lua_refuse(L, "the range of trajectories is empty");
  return r;
}

static int discard_simulated(lua_State *L) {
  range r = check_range(L);
  return ac_simulator_discard(r.source, r.first, r.count), 0;
}

// write_well(source, first, last, path, attributes)
static int write_well(lua_State *L) {
  range r = check_range(L);
  const char *path = ac_lua_string(L, 4, "path");
  return ac_lua_require(L, ac_well_write(r.source, r.first, r.count, path, ac_lua_value(L, 5, "attributes"))), 0;
}

static int well_statistics(lua_State *L) {
  range r = check_range(L);
  return ac_lua_push_value(L, ac_well_statistics(r.source, r.first, r.count));
}

// The first trajectory of each part that has one.
static int part_starts(lua_State *L) {
  const ac_data *data = check_data(L);
  ac_value *starts = ac_value_table();
  for (int part = 0; part < AC_PARTS; part++) {
    int64_t i = 0;
    while (i < data->source->trajectories && !data->split->parts[part][i].end) i++;
    if (i < data->source->trajectories) starts = ac_value_set(starts, ac_part_names[part], ac_value_integer(i + 1));
  }
  return ac_lua_push_value(L, starts);
}

// The names in a folder, hidden ones too, in no order. Nothing if it is not a folder that can be read.
static int list_folder(lua_State *L) {
  DIR *folder = opendir(ac_lua_string(L, 1, "path"));
  if (!folder) return 0;
  ac_value *names = ac_value_list();
  for (const struct dirent *entry; (entry = readdir(folder));)
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
      names = ac_value_append(names, ac_value_string(entry->d_name));
  closedir(folder);
  return ac_lua_push_value(L, names);
}

void ac_lua_open_simulation(lua_State *L) {
  static const luaL_Reg functions[] = {{"check_simulator", check_simulator},
                                       {"simulate", simulate},
                                       {"simulated_bytes", simulated_bytes},
                                       {"keep_simulated", keep_simulated},
                                       {"discard_simulated", discard_simulated},
                                       {"write_well", write_well},
                                       {"well_statistics", well_statistics},
                                       {"part_starts", part_starts},
                                       {"list_folder", list_folder},
                                       {0}};
  ac_lua_set_functions(L, functions);
}
