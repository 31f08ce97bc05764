// The Lua module `autocast.editor`: lines from a terminal, with editing, history and completion.
#ifndef AC_APPS_AUTOCAST_EDITOR_H
#define AC_APPS_AUTOCAST_EDITOR_H

#include <lua.h>

int ac_open_editor(lua_State *L);

#endif
