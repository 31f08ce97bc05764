// What the Lua bindings share. Every bound function runs protected and inside a scope of its own, so it may raise at
// any point without leaking. The `check` and `push` functions raise the core's recorded error when given NULL.
#ifndef AC_LUA_BIND_H
#define AC_LUA_BIND_H

#include <lauxlib.h>
#include <lua.h>

#include "core/batch/record.h"
#include "core/nn/processor.h"

// Errors (bind.c). They are strings, led by the line of the user's own code.
_Noreturn void ac_lua_raise(lua_State *L);
// The same without the line, for a message that has been raised before.
_Noreturn void ac_lua_raise_again(lua_State *L);
#define ac_lua_refuse(L, ...) (ac_error_set(AC_REFUSED, __VA_ARGS__), ac_lua_raise(L))
_Noreturn void ac_lua_mismatch(lua_State *L, int index, const char *name, const char *expected);
static inline void ac_lua_require(lua_State *L, bool ok) {
  if (!ok) ac_lua_raise(L);
}
static inline void *ac_lua_need(lua_State *L, const void *object) {
  if (!object) ac_lua_raise(L);
  return (void *)object;
}

// Whether the frame runs Lua code from outside the package. Fills in its source and line.
bool ac_lua_is_user_frame(lua_State *L, lua_Debug *frame);

// Sets protected versions of the functions in the table on top of the stack.
void ac_lua_set_functions(lua_State *L, const luaL_Reg *functions);
// Runs `function` with the light userdata `context` as its argument, protected, on the Lua thread that called into
// the core. A Lua error becomes the core's.
bool ac_lua_protect(lua_CFunction function, void *context);

// Classes of handles (handles.c). Lua code adds to `core.classes[name]`: its methods, properties and metatable.
typedef struct {
  const char *name;
  bool scoped; // freed with the ac.scope that it was made in
  const luaL_Reg *methods, *properties, *metamethods;
  lua_CFunction index; // for keys that are neither methods nor properties; optional
} ac_class;

extern const ac_class ac_tensor_class, ac_record_class, ac_record_type_class, ac_data_class, ac_model_class;

// Needs the module's table on top of the stack.
void ac_lua_add_class(lua_State *L, const ac_class *class);
// Pushes a new handle that retains `object`, and returns 1.
int ac_lua_push(lua_State *L, const ac_class *class, const void *object);
// The handle's object, or NULL if the value is something else. A freed handle is an error.
void *ac_lua_test(lua_State *L, int index, const ac_class *class);
void *ac_lua_check(lua_State *L, int index, const ac_class *class);
// Frees a handle now. Using it afterwards is an error that gives `reason`, a static string.
void ac_lua_free(lua_State *L, int index, const char *reason);
// In the registry: the innermost ac.scope, as a set, with weak keys, of the handles that it will free.
#define AC_LUA_SCOPE_KEY "autocast.scope"
// Calls the function under its `arguments` as ac.scope does, and returns the number of results.
int ac_lua_call_scoped(lua_State *L, int arguments);
// Runs Lua's collector if tensors have grown since it last ran. `eagerly` allows them less room.
void ac_lua_collect(lua_State *L, bool eagerly);

static inline ac_tensor *ac_lua_tensor(lua_State *L, int index) { return ac_lua_check(L, index, &ac_tensor_class); }
static inline int ac_lua_push_tensor(lua_State *L, const ac_tensor *x) { return ac_lua_push(L, &ac_tensor_class, x); }
static inline int ac_lua_push_record(lua_State *L, const void *r) { return ac_lua_push(L, &ac_record_class, r); }

// Values (values.c). `name` leads messages.
ac_value *ac_lua_value(lua_State *L, int index, const char *name);
// Takes any Lua value, and gives back that very one when pushed.
ac_value *ac_lua_static_value(lua_State *L, int index);
int ac_lua_push_value(lua_State *L, const ac_value *value);
// A function of the core that calls the Lua value at `index`. If `scoped`, its temporaries are freed as it returns.
ac_function *ac_lua_function(lua_State *L, int index, bool scoped);
void ac_lua_push_function(lua_State *L, const ac_function *function);

// Arguments (arguments.c). Axes and positions are turned from Lua's counting into C's.
const char *ac_lua_string(lua_State *L, int index, const char *name);
// The same for a path that a user gave, with ~ filled in.
const char *ac_lua_path(lua_State *L, int index, const char *name);
int64_t ac_lua_integer(lua_State *L, int index, const char *name);
double ac_lua_number(lua_State *L, int index, const char *name);
// A table of sizes, or one size.
ac_shape ac_lua_shape(lua_State *L, int index);
// Those, or the last arguments as sizes one by one.
ac_shape ac_lua_sizes(lua_State *L, int first);
// Refuses arguments after the first `count`, where NumPy or PyTorch would give them a meaning.
void ac_lua_no_more(lua_State *L, int count, const char *usage);
int ac_lua_push_shape(lua_State *L, ac_shape shape);
int ac_lua_axis(lua_State *L, int index, ac_shape shape);
// A list of distinct axes, or one; all if the argument is absent. Returns their number.
int ac_lua_axes(lua_State *L, int index, ac_shape shape, int axes[AC_MAX_AXES]);
int64_t ac_lua_position(lua_State *L, int index, int64_t size, const char *name);
// Two arguments, first and last, which default to the ends. The range is empty if last is just before first.
void ac_lua_range(lua_State *L, int index, int64_t size, int64_t *first, int64_t *count);
// For __index: false for the position just past the end, where `ipairs` expects nil.
bool ac_lua_item(lua_State *L, int index, int64_t size, int64_t *position);
const ac_value *ac_lua_options(lua_State *L, int index, const ac_option *schema, const char *name);
const ac_value *ac_lua_component(lua_State *L, int index, const char *kind);
// The device that checked options name; the CPU if they name none.
ac_device *ac_lua_device(lua_State *L, const ac_value *options);
// The `seed` of checked options. Without one, each call gives another stream, the same in every process.
ac_stream ac_lua_stream(const ac_value *options);
// Where those unseeded streams come from. Swapping sets it, and returns what it was.
typedef struct {
  ac_stream stream;
  int64_t taken;
} ac_lua_draws;
ac_lua_draws ac_lua_swap_draws(ac_lua_draws draws);
// An option check for a tensor.
const ac_value *ac_lua_check_tensor_option(const ac_value *value, const char *path);

// Tensors from and to nested tables (tensor_tables.c).
ac_tensor *ac_lua_to_tensor(lua_State *L, int index, const char *name, ac_dtype dtype, ac_device *device);
int ac_lua_push_table(lua_State *L, const ac_tensor *x);

// Networks (networks.c).
// The context of the processor written in Lua that is being run, or NULL.
extern _Thread_local const ac_context *ac_lua_enclosing_context;
int ac_lua_push_processor(lua_State *L, const void *processor);
int ac_lua_push_encoder(lua_State *L, const void *encoder);
// The option `weights`, checked and on the device; NULL if there is none.
ac_tensor *ac_lua_area_weights(lua_State *L, const ac_value *options, ac_device *device);

// Each part adds its functions and classes to the module's table, on top of the stack.
void ac_lua_open_handles(lua_State *L);
void ac_lua_open_interrupts(lua_State *L);
void ac_lua_open_tensors(lua_State *L);
void ac_lua_open_tensor_ops(lua_State *L);
void ac_lua_open_records(lua_State *L);
void ac_lua_open_packed(lua_State *L);
void ac_lua_open_ragged(lua_State *L);
void ac_lua_open_data(lua_State *L);
void ac_lua_open_simulation(lua_State *L);
void ac_lua_open_inspection(lua_State *L);
void ac_lua_open_plots(lua_State *L);
void ac_lua_open_networks(lua_State *L);
void ac_lua_open_layers(lua_State *L);
void ac_lua_open_components(lua_State *L);
void ac_lua_open_models(lua_State *L);
void ac_lua_open_stages(lua_State *L);
void ac_lua_open_tuning(lua_State *L);
void ac_lua_open_slurm(lua_State *L);
void ac_lua_open_schemas(lua_State *L);
void ac_lua_open_system(lua_State *L);
void ac_lua_open_inputs(lua_State *L);
void ac_lua_open_trees(lua_State *L);
void ac_lua_open_capacity(lua_State *L);
void ac_lua_open_devices(lua_State *L);
void ac_lua_open_ranks(lua_State *L);

#endif
