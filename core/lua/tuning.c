// Fine-tuning, for the plan of a run. `source` is always the model in the config's checkpoint.
#include "core/model/tuning.h"

#include "core/lua/bind.h"
#include "core/model/weight_transfer.h"
#include "core/run/config.h"

static ac_model *check_model(lua_State *L, int index) { return ac_lua_check(L, index, &ac_model_class); }

// open_for_tuning(data table, source)
static int open_for_tuning(lua_State *L) {
  const ac_value *options = ac_lua_options(L, 1, ac_data_options, "data");
  ac_expectation expected = ac_model_expectation(check_model(L, 2));
  expected.trains_again = true;
  return ac_lua_push(L, &ac_data_class, ac_data_open(options, &expected));
}

// tuned_periodic(one of the source's options `periodic`, source, data)
static int tuned_periodic(lua_State *L) {
  const ac_data *data = ac_lua_check(L, 3, &ac_data_class);
  return ac_lua_push_value(L, ac_tuning_periodic(ac_lua_value(L, 1, "periodic"), check_model(L, 2), data->grid));
}

// tuned_model(config, data, device, source)
static int tuned_model(lua_State *L) {
  const ac_value *config = ac_lua_options(L, 1, ac_config_options, "");
  const ac_data *data = ac_lua_check(L, 2, &ac_data_class);
  ac_device *device = ac_device_open(ac_lua_string(L, 3, "device"));
  ac_model *model = ac_lua_need(L, ac_tuning_model_new(config, data->layout, check_model(L, 4), device));
  ac_lua_require(L, ac_transforms_check_data(model->transforms, data, config));
  return ac_lua_push(L, &ac_model_class, model);
}

// inherit(a prepared model, source, whether with the encoder's weights) gives what ac_weights_transfer does.
static int inherit(lua_State *L) {
  ac_model *model = check_model(L, 1);
  const ac_model *source = check_model(L, 2);
  ac_lua_require(L, ac_tuning_keep_statistics(model, source));
  return ac_lua_push_value(L, ac_weights_transfer(model, source, lua_toboolean(L, 3)));
}

static int digest_model(lua_State *L) {
  uint64_t digest = 0;
  ac_lua_require(L, ac_tuning_digest(check_model(L, 1), &digest));
  lua_pushstring(L, ac_phrase("%016llx", (unsigned long long)digest));
  return 1;
}

void ac_lua_open_tuning(lua_State *L) {
  static const luaL_Reg functions[] = {{"open_for_tuning", open_for_tuning}, {"tuned_periodic", tuned_periodic},
                                       {"tuned_model", tuned_model},         {"inherit", inherit},
                                       {"digest_model", digest_model},       {0}};
  ac_lua_set_functions(L, functions);
}
