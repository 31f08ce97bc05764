// What Lua's own library lacks: folders, locks, atomic files, digests, signals, the terminal and the core's log.
#include <errno.h>
#include <iconv.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/c_locale.h"
#include "core/base/digest.h"
#include "core/base/file.h"
#include "core/base/file_lock.h"
#include "core/base/log.h"
#include "core/lua/bind.h"

#define OBSERVER_KEY "autocast.observer"

static int clock_seconds(lua_State *L) { return lua_pushnumber(L, ac_seconds()), 1; }
static int exists(lua_State *L) { return lua_pushboolean(L, ac_path_exists(ac_lua_string(L, 1, "path"))), 1; }
static int make_folder(lua_State *L) { return ac_lua_require(L, ac_folder_make(ac_lua_string(L, 1, "path"))), 0; }
static int format_bytes(lua_State *L) { return lua_pushstring(L, ac_phrase_bytes(ac_lua_number(L, 1, "bytes"))), 1; }

// expand_home(path, the key that it came from)
static int expand_home(lua_State *L) { return lua_pushstring(L, ac_lua_path(L, 1, ac_lua_string(L, 2, "key"))), 1; }

// Takes text that starts with a byte order mark. Gives nothing if it cannot be converted.
static int from_utf16(lua_State *L) {
  size_t left = 0;
  char *in = (char *)luaL_checklstring(L, 1, &left);
  size_t room = 2 * left;
  char *text = ac_lua_need(L, ac_array_new((int64_t)room, 1)), *out = text;
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if ((intptr_t)converter == -1) return 0;
  bool whole = iconv(converter, &in, &left, &out, &room) != (size_t)-1;
  iconv_close(converter);
  if (whole) lua_pushlstring(L, text, (size_t)(out - text));
  return whole;
}

static int read_text(lua_State *L) {
  const char *path = ac_lua_path(L, 1, "path");
  const ac_input *input = ac_lua_need(L, ac_input_open(path));
  if (input->bytes > 64 << 20)
    ac_lua_refuse(L, "%s has %s, too much for a text file; check the path", path,
                  ac_phrase_bytes((double)input->bytes));
  char *text = ac_lua_need(L, ac_array_new(input->bytes, 1));
  size_t length = fread(text, 1, (size_t)input->bytes, input->stream);
  if (ferror(input->stream)) ac_lua_refuse(L, "cannot read %s: %s", path, strerror(errno));
  return lua_pushlstring(L, text, length), 1;
}

static int write_text(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 2, &length);
  ac_draft *draft = ac_lua_need(L, ac_draft_open(ac_lua_path(L, 1, "path")));
  fwrite(text, 1, length, draft->stream);
  return ac_lua_require(L, ac_draft_commit(draft)), 0;
}

static int digest_text(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  return lua_pushstring(L, ac_phrase("%016llx", (unsigned long long)ac_digest(0, text, length))), 1;
}

static const ac_class lock_class = {.name = "lock"};

// Nothing if another process has the lock.
static int lock(lua_State *L) {
  bool busy = false;
  ac_file_lock *taken = ac_file_lock_take(ac_lua_string(L, 1, "path"), &busy);
  return busy ? 0 : ac_lua_push(L, &lock_class, taken);
}

// The width of the terminal on that descriptor, or nothing if it is not one.
static int terminal_width(lua_State *L) {
  int descriptor = (int)ac_lua_integer(L, 1, "descriptor");
  struct winsize size = {0};
  if (!isatty(descriptor)) return 0;
  ioctl(descriptor, TIOCGWINSZ, &size);
  return lua_pushinteger(L, size.ws_col ? size.ws_col : 80), 1;
}

static volatile sig_atomic_t interrupts;
static struct sigaction outer_interrupt;

// A second Ctrl-C ends the program, or goes to the prompt if there is one. A repeated SIGTERM must not, or it would cut
// a save short.
static void request_stop(int number) {
  ac_stop_request(true);
  if (number != SIGINT || ++interrupts < 2) return;
  sigaction(SIGINT, &outer_interrupt, NULL);
  raise(SIGINT);
}

static const int stop_signals[] = {SIGTERM, SIGUSR1, SIGINT, SIGXFSZ};

// Turns SIGTERM, SIGUSR1 and SIGINT into a request to stop. A file that passes its size limit becomes an error, as a
// full disk is.
static void set_handlers(struct sigaction previous[AC_COUNT(stop_signals)]) {
  struct sigaction outer;
  sigaction(SIGINT, NULL, &outer);
  if (outer.sa_handler != request_stop) {
    interrupts = 0;
    outer_interrupt = outer.sa_handler == SIG_IGN ? (struct sigaction){.sa_handler = SIG_DFL} : outer;
  }
  for (int i = 0; i < AC_COUNT(stop_signals); i++) {
    struct sigaction action = {.sa_handler = stop_signals[i] == SIGXFSZ ? SIG_IGN : request_stop,
                               .sa_flags = SA_RESTART};
    sigaction(stop_signals[i], &action, &previous[i]);
  }
}

// Does that for good, and lets in the signals that the program held back while it started.
static int catch_stop_signals(lua_State *L) {
  (void)L;
  struct sigaction previous[AC_COUNT(stop_signals)];
  set_handlers(previous);
  sigset_t held;
  sigemptyset(&held);
  for (int i = 0; i < AC_COUNT(stop_signals); i++) sigaddset(&held, stop_signals[i]);
  pthread_sigmask(SIG_UNBLOCK, &held, NULL);
  return 0;
}

// Does it while a function runs.
static int with_stop_signals(lua_State *L) {
  static bool is_within; // a sweep's runs leave the handlers and the request to the sweep
  if (is_within) return lua_call(L, lua_gettop(L) - 1, LUA_MULTRET), lua_gettop(L);
  is_within = true;
  struct sigaction previous[AC_COUNT(stop_signals)];
  set_handlers(previous);
  int outcome = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  for (int i = 0; i < AC_COUNT(stop_signals); i++) sigaction(stop_signals[i], &previous[i], NULL);
  is_within = false;
  ac_stop_request(false);
  return outcome == LUA_OK ? lua_gettop(L) : lua_error(L);
}

// Calls a function that a request to stop does not cut short.
static int defer_stop(lua_State *L) {
  ac_stop_defer(true);
  int outcome = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  ac_stop_defer(false);
  return outcome == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int in_c_locale(lua_State *L) {
  locale_t previous = ac_c_locale_enter();
  int outcome = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  ac_c_locale_leave(previous);
  return outcome == LUA_OK ? lua_gettop(L) : lua_error(L);
}

typedef struct {
  const char *method, *text, *detail;
  int64_t done, total;
} event;

static int deliver(lua_State *L) {
  const event *e = lua_touserdata(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, OBSERVER_KEY);
  lua_getfield(L, -1, e->method);
  lua_pushstring(L, e->text);
  lua_pushinteger(L, e->done);
  lua_pushinteger(L, e->total);
  lua_pushstring(L, e->detail);
  lua_call(L, 4, 0);
  return 0;
}

static void on_log(void *context, const char *line) {
  (void)context;
  ac_lua_protect(deliver, &(event){.method = "line", .text = line});
}

static void on_finding(void *context, const char *line) {
  (void)context;
  ac_lua_protect(deliver, &(event){.method = "finding", .text = line});
}

static void on_progress(void *context, const char *task, int64_t done, int64_t total, const char *detail) {
  (void)context;
  ac_lua_protect(deliver, &(event){.method = "progress", .text = task, .detail = detail, .done = done, .total = total});
}

static void on_input(void *context, const char *path) {
  (void)context;
  ac_lua_protect(deliver, &(event){.method = "input", .text = path});
}

static bool on_check_inputs(void *context, const char *written) {
  (void)context;
  return ac_lua_protect(deliver, &(event){.method = "check_inputs", .text = written});
}

// observe { line = function(text), finding = function(text), progress = function(task, done, total, detail),
//           input = function(path), check_inputs = function(written) }
static int observe(lua_State *L) {
  lua_settop(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, OBSERVER_KEY);
  ac_observer_set((ac_observer){.log = on_log,
                                .progress = on_progress,
                                .finding = on_finding,
                                .input = on_input,
                                .check_inputs = on_check_inputs});
  return 0;
}

void ac_lua_open_system(lua_State *L) {
  static const luaL_Reg functions[] = {{"clock", clock_seconds},
                                       {"exists", exists},
                                       {"make_folder", make_folder},
                                       {"format_bytes", format_bytes},
                                       {"expand_home", expand_home},
                                       {"from_utf16", from_utf16},
                                       {"read_text", read_text},
                                       {"write_text", write_text},
                                       {"digest", digest_text},
                                       {"lock", lock},
                                       {"terminal_width", terminal_width},
                                       {"catch_stop_signals", catch_stop_signals},
                                       {"with_stop_signals", with_stop_signals},
                                       {"defer_stop", defer_stop},
                                       {"in_c_locale", in_c_locale},
                                       {"observe", observe},
                                       {0}};
  ac_lua_set_functions(L, functions);
  ac_lua_add_class(L, &lock_class);
}
