// Processors, encoders, optimizers and losses: what a training loop written in Lua needs.
#include "core/lua/bind.h"
#include "core/nn/weights.h"
#include "core/train/loss.h"
#include "core/train/optimizer.h"

static const ac_class processor_class, encoder_class, optimizer_class;

int ac_lua_push_processor(lua_State *L, const void *processor) { return ac_lua_push(L, &processor_class, processor); }

static ac_processor *check_processor(lua_State *L) { return ac_lua_check(L, 1, &processor_class); }

// processor(component, { seed, device })
static int new_processor(lua_State *L) {
  static const ac_option schema[] = {
      {.name = "seed", .type = AC_OPTION_INTEGER}, {.name = "device", .type = AC_OPTION_STRING}, {0}};
  const ac_value *options = ac_lua_options(L, 2, schema, "processor");
  return ac_lua_push_processor(
      L, ac_processor_new(ac_lua_component(L, 1, "processor"), ac_lua_stream(options), ac_lua_device(L, options)));
}

_Thread_local const ac_context *ac_lua_enclosing_context;

// A network within one that is written in Lua trains when that does. On its own, it trains unless the tape is off.
static ac_context context_of(const ac_value *options) {
  return (ac_context){.cond = ac_table_tensor(options, "cond"),
                      .noise = ac_table_tensor(options, "noise"),
                      .start = ac_table_tensor(options, "start"),
                      .training = ac_lua_enclosing_context ? ac_lua_enclosing_context->training : ac_tape_enabled()};
}

static int map(lua_State *L) {
  static const ac_option schema[] = {{.name = "cond", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
                                     {.name = "noise", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
                                     {.name = "start", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
                                     {0}};
  ac_processor *processor = check_processor(L);
  const ac_value *options = ac_lua_options(L, 3, schema, "map");
  return ac_lua_push_tensor(L, ac_processor_map(processor, ac_lua_tensor(L, 2), context_of(options)));
}

static const double *checked_times(lua_State *L, const ac_tensor *time, const ac_tensor *x) {
  if (!time) return NULL;
  if (!x->shape.ndim || !ac_shape_equal(time->shape, AC_SHAPE(x->shape.size[0])))
    ac_lua_refuse(L, "loss: expected a time for each row of %s, got %s", ac_shape_text(x->shape),
                  ac_shape_text(time->shape));
  const double *times = ac_lua_need(L, ac_to_host(time, AC_FLOAT64));
  for (int64_t row = 0; row < time->shape.size[0]; row++)
    if (!(times[row] >= 0 && times[row] <= 1))
      ac_lua_refuse(L, "loss: expected times from 0 to 1, but one is %g", times[row]);
  return times;
}

static int own_loss(lua_State *L) {
  static const ac_option schema[] = {{.name = "cond", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
                                     {.name = "start", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
                                     {.name = "time", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
                                     {0}};
  ac_processor *processor = check_processor(L);
  const ac_value *options = ac_lua_options(L, 4, schema, "loss");
  ac_tensor *estimate = NULL;
  ac_example example = {
      .x = ac_lua_tensor(L, 2), .y = ac_lua_tensor(L, 3), .context = context_of(options), .estimate = &estimate};
  example.times = checked_times(L, ac_table_tensor(options, "time"), example.x);
  ac_lua_push_tensor(L, ac_processor_loss(processor, &example));
  return ac_lua_push_tensor(L, estimate), 2;
}

static int parameters(lua_State *L) { return ac_lua_push_value(L, check_processor(L)->parameters); }
static int get_options(lua_State *L) { return ac_lua_push_value(L, check_processor(L)->options); }
static int get_device(lua_State *L) { return lua_pushstring(L, check_processor(L)->device->name), 1; }
static int get_count(lua_State *L) {
  return lua_pushinteger(L, ac_parameters_count(check_processor(L)->parameters)), 1;
}

static int load(lua_State *L) {
  ac_lua_require(L, ac_processor_load(check_processor(L), ac_lua_path(L, 2, "path")));
  return lua_settop(L, 1), 1;
}

static int save(lua_State *L) {
  ac_lua_require(L, ac_processor_save(check_processor(L), ac_lua_path(L, 2, "path")));
  return 0;
}

static const luaL_Reg processor_methods[] = {{"map", map},   {"loss", own_loss}, {"parameters", parameters},
                                             {"load", load}, {"save", save},     {0}};
static const luaL_Reg processor_properties[] = {
    {"options", get_options}, {"device", get_device}, {"parameter_count", get_count}, {0}};
static const ac_class processor_class = {
    .name = "processor", .scoped = false, .methods = processor_methods, .properties = processor_properties};

int ac_lua_push_encoder(lua_State *L, const void *encoder) { return ac_lua_push(L, &encoder_class, encoder); }

static ac_encoder *check_encoder(lua_State *L) { return ac_lua_check(L, 1, &encoder_class); }

static int encoder_parameters(lua_State *L) { return ac_lua_push_value(L, check_encoder(L)->parameters); }
static int encoder_options(lua_State *L) { return ac_lua_push_value(L, check_encoder(L)->options); }

static int load_encoder(lua_State *L) {
  ac_lua_require(L, ac_encoder_load(check_encoder(L), ac_lua_path(L, 2, "path")));
  return lua_settop(L, 1), 1;
}

static int save_encoder(lua_State *L) {
  static const char *const parts[] = {"encoder", "decoder", NULL};
  static const ac_option schema[] = {{.name = "part", .type = AC_OPTION_STRING, .choices = parts}, {0}};
  const char *part = ac_get_string(ac_lua_options(L, 3, schema, "save"), "part");
  return ac_lua_require(L, ac_encoder_save(check_encoder(L), ac_lua_path(L, 2, "path"), part)), 0;
}

static const luaL_Reg encoder_methods[] = {
    {"parameters", encoder_parameters}, {"load", load_encoder}, {"save", save_encoder}, {0}};
static const luaL_Reg encoder_properties[] = {{"options", encoder_options}, {0}};
static const ac_class encoder_class = {
    .name = "encoder", .scoped = false, .methods = encoder_methods, .properties = encoder_properties};

// weights_path(kind, checked component)
static int weights_path(lua_State *L) {
  return lua_pushstring(L, ac_weights_path(ac_lua_string(L, 1, "kind"), ac_lua_value(L, 2, "component"))), 1;
}

static ac_optimizer *check_optimizer(lua_State *L) { return ac_lua_check(L, 1, &optimizer_class); }

static int new_optimizer(lua_State *L) {
  return ac_lua_push(L, &optimizer_class,
                     ac_optimizer_new(ac_lua_value(L, 1, "parameters"), ac_lua_component(L, 2, "optimizer"), 0));
}

static int step(lua_State *L) {
  static const ac_option schema[] = {{.name = "lr", .type = AC_OPTION_NUMBER, AC_AT_LEAST(0)},
                                     {.name = "clip", .type = AC_OPTION_NUMBER, AC_POSITIVE},
                                     {0}};
  ac_optimizer *optimizer = check_optimizer(L);
  const ac_value *options = ac_lua_options(L, 2, schema, "step");
  double rate = ac_get_number(ac_value_get(options, "lr") ? options : optimizer->options, "lr"), norm = 0;
  ac_lua_require(L,
                 ac_optimizer_step(optimizer, rate, ac_get_number(options, "clip")) && ac_item(optimizer->norm, &norm));
  if (isfinite(norm)) return lua_pushnumber(L, norm), 1;
  optimizer->call.step--;
  ac_error_set(AC_FAILED,
               "step: the gradient is not finite, so no parameter was changed; look for NaN in the loss, or lower lr");
  ac_lua_raise(L);
}

// configure_optimizer(optimizer, options)
static int configure_optimizer(lua_State *L) {
  ac_lua_require(L, ac_optimizer_configure(check_optimizer(L), ac_lua_component(L, 2, "optimizer")));
  return 0;
}

static int zero_grad(lua_State *L) { return ac_lua_require(L, ac_optimizer_zero_grad(check_optimizer(L))), 0; }
static int get_settings(lua_State *L) { return ac_lua_push_value(L, check_optimizer(L)->options); }
static int get_steps(lua_State *L) { return lua_pushinteger(L, check_optimizer(L)->call.step), 1; }

static const luaL_Reg optimizer_methods[] = {{"step", step}, {"zero_grad", zero_grad}, {0}};
static const luaL_Reg optimizer_properties[] = {{"options", get_settings}, {"steps", get_steps}, {0}};
static const ac_class optimizer_class = {
    .name = "optimizer", .scoped = false, .methods = optimizer_methods, .properties = optimizer_properties};

ac_tensor *ac_lua_area_weights(lua_State *L, const ac_value *options, ac_device *device) {
  ac_tensor *weights = ac_table_tensor(options, "weights");
  double least = 0;
  if (!weights) return NULL;
  ac_lua_require(L, ac_item(ac_min(weights, AC_ALL_AXES, false), &least));
  if (!(least >= 0)) ac_lua_refuse(L, "weights: expected numbers of at least 0, but one is %g", least);
  return ac_lua_need(L, ac_to(ac_detach(weights), device));
}

static int loss(lua_State *L) {
  static const ac_option schema[] = {{.name = "weights", .type = AC_OPTION_CUSTOM, .check = ac_lua_check_tensor_option},
                                     {0}};
  const ac_value *chosen = ac_lua_need(L, ac_loss_check(ac_lua_value(L, 1, "loss"), "loss"));
  ac_tensor *forecast = ac_lua_tensor(L, 2),
            *area = ac_lua_area_weights(L, ac_lua_options(L, 4, schema, "loss"), forecast->device);
  return ac_lua_push_tensor(L, ac_loss_of(chosen, forecast, ac_lua_tensor(L, 3), area));
}

void ac_lua_open_networks(lua_State *L) {
  static const luaL_Reg functions[] = {{"processor", new_processor},
                                       {"optimizer", new_optimizer},
                                       {"loss", loss},
                                       {"configure_optimizer", configure_optimizer},
                                       {"weights_path", weights_path},
                                       {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &processor_class);
  ac_lua_add_class(L, &encoder_class);
  ac_lua_add_class(L, &optimizer_class);
}
