#include "apps/autocast/editor.h"

#include <errno.h>
#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#define CLASS "line editor"

typedef struct {
  EditLine *line;
  History *history;
  FILE *out;
  // While a line is being read:
  lua_State *L;
  const char *prompt;
  bool cancelled;
} editor;

enum { COMPLETER = 3 }; // its place among read_line's arguments

static editor *editor_of(EditLine *line) {
  void *self = NULL;
  el_get(line, EL_CLIENTDATA, &self);
  return self;
}

static const char *get_prompt(EditLine *line) { return editor_of(line)->prompt; }

static unsigned char cancel(EditLine *line, int key) {
  (void)key;
  editor_of(line)->cancelled = true;
  return CC_EOF;
}

static int call_completer(lua_State *L) {
  const LineInfo *info = lua_touserdata(L, 2);
  lua_pop(L, 1);
  lua_pushlstring(L, info->buffer, (size_t)(info->cursor - info->buffer));
  lua_call(L, 1, 2);
  return 2;
}

// No Lua error may jump through libedit.
static unsigned char complete(EditLine *line, int key) {
  (void)key;
  const editor *self = editor_of(line);
  lua_State *L = self->L;
  int top = lua_gettop(L);
  lua_pushcfunction(L, call_completer);
  lua_pushvalue(L, COMPLETER);
  lua_pushlightuserdata(L, (void *)el_line(line));
  bool ran = lua_pcall(L, 2, 2, 0) == LUA_OK;
  unsigned char outcome = CC_ERROR;
  if (ran && lua_type(L, -2) == LUA_TSTRING && el_insertstr(line, lua_tostring(L, -2)) == 0) {
    outcome = CC_REFRESH;
  } else if (ran && lua_type(L, -1) == LUA_TSTRING) {
    fprintf(self->out, "\n%s\n", lua_tostring(L, -1));
    outcome = CC_REDISPLAY;
  }
  lua_settop(L, top);
  return outcome;
}

static void bind_keys(EditLine *line) {
  static const char *const keys[][2] = {{"^I", "ac-complete"},
                                        {"^C", "ac-cancel"},
                                        {"^R", "em-inc-search-prev"},
                                        {"^W", "ed-delete-prev-word"},
                                        {"\033[3~", "ed-delete-next-char"},
                                        {"\033[1~", "ed-move-to-beg"},
                                        {"\033[4~", "ed-move-to-end"},
                                        {"\033[1;5C", "em-next-word"},
                                        {"\033[1;5D", "ed-prev-word"}};
  el_set(line, EL_ADDFN, "ac-complete", "Complete the name", complete);
  el_set(line, EL_ADDFN, "ac-cancel", "Abandon the statement", cancel);
  // Ctrl-C arrives as a key. As a signal, it would be missed if it came just before the wait for input.
  el_set(line, EL_SETTY, "-d", "-intr", NULL);
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
}

// new(lines of history to keep)
static int new_editor(lua_State *L) {
  int kept = (int)luaL_checkinteger(L, 1);
  editor *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (editor){.out = isatty(STDOUT_FILENO) ? stdout : stderr, .prompt = ""};
  luaL_setmetatable(L, CLASS);
  // In the C locale, libedit drops every character outside ASCII.
  if (!setlocale(LC_CTYPE, "") || MB_CUR_MAX == 1) setlocale(LC_CTYPE, "C.UTF-8");
  self->line = el_init("autocast", stdin, self->out, stderr);
  self->history = history_init();
  if (!self->line || !self->history) return luaL_error(L, "cannot start the line editor: out of memory");
  HistEvent event;
  history(self->history, &event, H_SETSIZE, kept);
  el_set(self->line, EL_CLIENTDATA, self);
  el_set(self->line, EL_PROMPT, get_prompt);
  el_set(self->line, EL_EDITOR, "emacs");
  el_set(self->line, EL_HIST, history, self->history);
  el_set(self->line, EL_SIGNAL, 1);
  el_source(self->line, NULL); // first, because choosing vi keys there resets every binding
  bind_keys(self->line);
  return 1;
}

static editor *check_editor(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, CLASS);
  luaL_argcheck(L, self->line && self->history, 1, "the editor is closed");
  return self;
}

// read(prompt, completer) gives a line, false for Ctrl-C, or nil at the end of input. The completer takes the text
// before the cursor, and returns text to insert, or else nil and text to show.
static int read_line(lua_State *L) {
  editor *self = check_editor(L);
  self->prompt = luaL_checkstring(L, 2);
  luaL_checktype(L, COMPLETER, LUA_TFUNCTION);
  self->L = L;
  self->cancelled = false;
  fflush(stdout);
  int length = 0;
  const char *text = el_gets(self->line, &length);
  bool cancelled = self->cancelled || (length < 0 && errno == EINTR);
  self->prompt = "";
  if (text && length > 0 && !cancelled) return lua_pushlstring(L, text, (size_t)length - (text[length - 1] == '\n')), 1;
  fputs(cancelled ? "^C\n" : "\n", self->out);
  fflush(self->out);
  return cancelled ? (lua_pushboolean(L, false), 1) : (lua_pushnil(L), 1);
}

static int remember(lua_State *L) {
  HistEvent event;
  history(check_editor(L)->history, &event, H_ENTER, luaL_checkstring(L, 2));
  return 0;
}

static int close_editor(lua_State *L) {
  editor *self = luaL_checkudata(L, 1, CLASS);
  if (self->line) el_end(self->line);
  if (self->history) history_end(self->history);
  *self = (editor){0};
  return 0;
}

int ac_open_editor(lua_State *L) {
  static const luaL_Reg methods[] = {{"read", read_line}, {"remember", remember}, {"__gc", close_editor}, {0}};
  static const luaL_Reg functions[] = {{"new", new_editor}, {0}};
  luaL_newmetatable(L, CLASS);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  luaL_newlib(L, functions);
  return 1;
}
