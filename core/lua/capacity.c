// How much memory and disk there is. scripts/autocast/run/capacity.lua sets that against what a job needs.
#include "core/base/capacity.h"

#include <sys/stat.h>

#include "core/backend/device.h"
#include "core/lua/bind.h"
#include "core/parallel/world.h"

static ac_value *describe(ac_limit limit, int sharers) {
  ac_value *table = ac_value_set(ac_value_table(), "bytes", ac_value_number(limit.bytes));
  table = ac_value_set(table, "source", ac_value_string(limit.source));
  return ac_value_set(table, "sharers", ac_value_integer(sharers));
}

// The limits on a device's memory: a list of { bytes, source, sharers }, the last being the ranks that it is for.
static int memory_limits(lua_State *L) {
  ac_device *device = ac_lua_need(L, ac_device_open(ac_lua_string(L, 1, "device")));
  ac_pool_usage usage = ac_pool_usage_of(ac_cpu());
  ac_memory_capacity capacity;
  ac_lua_require(L, ac_capacity_of_memory("", (double)(usage.live + usage.cached), &capacity));
  if (device == ac_cpu())
    return ac_lua_push_value(L, AC_LIST_OF(describe(capacity.node, ac_world().local_size), describe(capacity.own, 1)));
  bool limited = device->memory && !(capacity.stated && isinf(capacity.own.bytes));
  return ac_lua_push_value(
      L, AC_LIST_OF(describe((ac_limit){limited ? (double)device->memory : INFINITY, device->name}, 1)));
}

// Has tensors on the CPU fail beyond that many bytes, and returns the earlier limit.
static int limit_tensors(lua_State *L) {
  double bytes = ac_lua_number(L, 1, "bytes");
  size_t earlier = ac_pool_limit(ac_cpu(), bytes < 0x1p62 ? (size_t)fmax(bytes, 1) : 0);
  return lua_pushnumber(L, earlier ? (double)earlier : INFINITY), 1;
}

// The free bytes where a path is or will be, and a number for its file system.
static int disk_room(lua_State *L) {
  ac_disk_capacity capacity;
  ac_lua_require(L, ac_capacity_of_disk(ac_lua_string(L, 1, "path"), &capacity));
  return lua_pushnumber(L, capacity.bytes), lua_pushinteger(L, (lua_Integer)capacity.disk), 2;
}

// 0 if there is no such file.
static int file_bytes(lua_State *L) {
  struct stat status;
  return lua_pushinteger(L, stat(ac_lua_string(L, 1, "path"), &status) == 0 ? status.st_size : 0), 1;
}

static int size_bytes(lua_State *L) { return lua_pushnumber(L, ac_size_bytes(ac_lua_string(L, 1, "size"))), 1; }

void ac_lua_open_capacity(lua_State *L) {
  static const luaL_Reg functions[] = {{"memory_limits", memory_limits}, {"limit_tensors", limit_tensors},
                                       {"disk_room", disk_room},         {"file_bytes", file_bytes},
                                       {"size_bytes", size_bytes},       {0}};
  ac_lua_set_functions(L, functions);
}
