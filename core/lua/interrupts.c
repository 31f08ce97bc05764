// Ctrl-C at the prompt. It asks the core's loops to stop, and raises an error in Lua code from a hook.
#include <signal.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/lua/bind.h"

static lua_State *volatile running; // the thread of the statement that may be interrupted
static volatile sig_atomic_t presses;

// It raises again and again, so that no pcall can swallow the interrupt. The package's own code, which may be cleaning
// up, is spared until a second press.
static void raise_interrupt(lua_State *L, lua_Debug *frame) {
  if (!presses || (presses == 1 && !ac_lua_is_user_frame(L, frame))) return;
  ac_error_set(AC_STOPPED, "interrupted");
  ac_lua_raise(L);
}

static void on_interrupt(int number) {
  (void)number;
  static const char note[] = " waiting for one operation to end; Ctrl-\\ quits at once\n";
  lua_State *L = running;
  if (!L) return;
  ac_stop_request(true);
  lua_sethook(L, raise_interrupt, LUA_MASKCOUNT | LUA_MASKRET, 1); // Lua allows this in a signal handler
  if (++presses == 3 && write(STDERR_FILENO, note, sizeof note - 1) < 0) return;
}

// From now on, Ctrl-C does nothing outside `interruptible`. A wait for input ends when it comes.
static int catch_interrupts(lua_State *L) {
  (void)L;
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
  return 0;
}

// interruptible(function, message handler) returns what xpcall does.
static int interruptible(lua_State *L) {
  lua_settop(L, 2);
  lua_insert(L, 1);
  running = L;
  int outcome = lua_pcall(L, 0, LUA_MULTRET, 1);
  running = NULL;
  if (presses) {
    lua_sethook(L, NULL, 0, 0);
    fputs("\n", stderr); // after the terminal's "^C"
  }
  presses = 0;
  ac_stop_request(false);
  luaL_checkstack(L, 1, NULL);
  lua_pushboolean(L, outcome == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

// A signal handler cannot tell which coroutine is running, so each one calls this to look out for itself.
static int watch_coroutine(lua_State *L) {
  lua_sethook(L, raise_interrupt, LUA_MASKCOUNT, 50);
  return 0;
}

void ac_lua_open_interrupts(lua_State *L) {
  static const luaL_Reg functions[] = {{"catch_interrupts", catch_interrupts},
                                       {"interruptible", interruptible},
                                       {"watch_coroutine", watch_coroutine},
                                       {0}};
  ac_lua_set_functions(L, functions);
}
