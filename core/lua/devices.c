// Choosing devices, setting their precision, waiting for them and checking them.
#include "core/backend/profile.h"
#include "core/base/plugin.h"
#include "core/base/version.h"
#include "core/check/cases.h"
#include "core/lua/bind.h"
#include "core/run/config.h"

// The device that an argument names; "auto" if it is absent.
static ac_device *device_at(lua_State *L, int index) {
  return ac_lua_need(L, ac_device_resolve(lua_isnoneornil(L, index) ? "auto" : ac_lua_string(L, index, "device")));
}

static int choose_device(lua_State *L) {
  return lua_pushstring(L, ((ac_device *)ac_lua_need(L, ac_device_choose(ac_lua_string(L, 1, "device"))))->name), 1;
}

// precision(name, device) returns the earlier one. Without a name, it changes nothing.
static int precision(lua_State *L) {
  const ac_option option = AC_PRECISION_OPTION;
  ac_device *device = device_at(L, 2);
  ac_precision earlier = device->precision;
  if (!lua_isnoneornil(L, 1)) {
    const ac_value *name = ac_lua_need(L, ac_option_check(&option, ac_lua_value(L, 1, "precision"), "precision"));
    for (ac_precision i = 0; option.choices[i]; i++)
      if (strcmp(option.choices[i], name->string) == 0) device->precision = i;
  }
  return lua_pushstring(L, option.choices[earlier]), 1;
}

static int synchronize(lua_State *L) {
  ac_device *device = lua_isnoneornil(L, 1) ? NULL : device_at(L, 1);
  return ac_lua_require(L, device ? device->backend->wait(device) : ac_devices_wait()), 0;
}

static int describe_build(lua_State *L) {
  return lua_pushfstring(L, "%s, " LUA_RELEASE, (const char *)ac_lua_need(L, ac_build_describe())), 1;
}

static int plugins(lua_State *L) { return ac_lua_push_value(L, ac_plugin_list()); }

// The device's full name and its description.
static int describe_device(lua_State *L) {
  const ac_device *device = device_at(L, 1);
  return lua_pushstring(L, device->name), lua_pushstring(L, device->description), 2;
}

// check_device(device, quick, report)
static int check_device(lua_State *L) {
  return ac_lua_require(L, ac_device_check(device_at(L, 1), lua_toboolean(L, 2), ac_lua_function(L, 3, false))), 0;
}

static int start_profile(lua_State *L) { return ac_lua_require(L, ac_profile_start()), 0; }

static int stop_profile(lua_State *L) { return ac_lua_push_value(L, ac_profile_stop()); }

// Multiply-adds a second, or nothing if the device cannot measure that.
static int measure_peak(lua_State *L) {
  const ac_backend *backend = device_at(L, 1)->backend;
  if (!backend->peak) return 0;
  double peak = backend->peak();
  return ac_lua_require(L, peak > 0), lua_pushnumber(L, peak), 1;
}

void ac_lua_open_devices(lua_State *L) {
  static const luaL_Reg functions[] = {{"choose_device", choose_device},
                                       {"precision", precision},
                                       {"synchronize", synchronize},
                                       {"describe_build", describe_build},
                                       {"plugins", plugins},
                                       {"describe_device", describe_device},
                                       {"check_device", check_device},
                                       {"start_profile", start_profile},
                                       {"stop_profile", stop_profile},
                                       {"measure_peak", measure_peak},
                                       {0}};
  ac_lua_set_functions(L, functions);
}
