// Ranks: joining them, sharing work, and ending together. scripts/autocast/base/ranks.lua wraps these.
#include <stdlib.h>
#include <unistd.h>

#include "core/lua/bind.h"
#include "core/parallel/launch.h"
#include "core/parallel/team.h"
#include "core/parallel/world.h"

static pid_t member;   // the process that joined
static bool is_spare;  // launched as a rank other than 0, but could not join
static bool has_ended; // the ranks have met for the last time

static _Noreturn void abort_job(ac_verdict verdict, int status) {
  member = 0; // MPI may abort by calling exit
  fflush(NULL);
  // The abort of the rank that reports comes first, unless that rank has died.
  if (verdict == AC_ABORT_SILENTLY)
    for (unsigned left = 5; left;) left = sleep(left);
  else
    usleep(100000); // a launcher may drop what it has not yet passed on
  ac_world_abort(status);
  _exit(status);
}

// Every way out passes here, os.exit too. A launcher kills the others when one rank exits with an error, so none leaves
// before all have written what they had to.
static void leave(int status, void *unused) {
  (void)unused;
  if (getpid() != member) return;
  fflush(NULL);
  ac_error_set(status == AC_STOPPED ? AC_STOPPED : AC_FAILED, "it exited with status %d", status);
  ac_verdict verdict = has_ended ? AC_ALL_WELL : ac_world_meet(AC_PROCESS_ENDS, status == 0);
  bool told = verdict == AC_ALL_FAIL && status == 0 && ac_world().rank == 0; // of another rank's error
  if (verdict == AC_ABORT_ALOUD || told) fprintf(stderr, "error: %s\n", ac_error_message());
  if (verdict >= AC_ABORT_ALOUD) abort_job(verdict, status ? status : AC_FAILED);
  ac_world_leave();
}

// This process's rank and the number of ranks.
static int world(lua_State *L) { return lua_pushinteger(L, ac_world().rank), lua_pushinteger(L, ac_world().size), 2; }

// The same, after joining them.
static int join(lua_State *L) {
  int launched_rank = ac_launch_detect().rank;
  if (!ac_world_join()) {
    is_spare |= launched_rank > 0;
    ac_lua_raise(L);
  }
  if (!member && ac_world().size > 1) {
    member = getpid();
    on_exit(leave, NULL);
  }
  return world(L);
}

// Whether this process is the one to report an error. If the ranks could not join, the others give it time to.
static int reports(lua_State *L) {
  if (is_spare) sleep(1);
  return lua_pushboolean(L, !is_spare && ac_world().rank == 0), 1;
}

static int share(lua_State *L) { return ac_world_share(lua_toboolean(L, 1)), 0; }
static int team(lua_State *L) { return lua_pushinteger(L, ac_team().rank), lua_pushinteger(L, ac_team().size), 2; }

// Records the status and message at `index`, if there are any. Returns whether there are none.
static bool take_outcome(lua_State *L, int index) {
  if (lua_isnoneornil(L, index)) return true;
  ac_error_set((ac_status)ac_lua_integer(L, index, "status"), "%s", ac_lua_string(L, index + 1, "message"));
  return false;
}

// agree([status, message]) raises on every rank the error of the first that has one.
static int agree(lua_State *L) {
  if (!ac_team_agree(take_outcome(L, 1))) ac_lua_raise_again(L);
  return 0;
}

// meet(occasion, report, [status, message]) does likewise. If the job cannot go on, one rank's `report` is given the
// message and status, and no rank returns.
static int meet(lua_State *L) {
  static const char *const occasions[] = {"begin", "end", "exit", NULL};
  ac_occasion occasion = (ac_occasion)luaL_checkoption(L, 1, NULL, occasions);
  ac_verdict verdict = ac_world_meet(occasion, take_outcome(L, 3));
  has_ended |= occasion == AC_PROCESS_ENDS;
  if (verdict == AC_ALL_WELL) return 0;
  if (verdict == AC_ALL_FAIL) ac_lua_raise_again(L);
  int status = ac_error_status() ? (int)ac_error_status() : AC_FAILED;
  if (verdict == AC_ABORT_ALOUD) {
    lua_pushvalue(L, 2);
    lua_pushstring(L, ac_error_message());
    lua_pushinteger(L, status);
    lua_pcall(L, 2, 0, 0);
  }
  abort_job(verdict, status);
}

// Rank 0's text.
static int broadcast(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_optlstring(L, 1, "", &length);
  ac_lua_require(L, ac_team_broadcast(&length, sizeof length, 0));
  char *copy = ac_lua_need(L, ac_array_new((int64_t)length, 1));
  if (ac_team_leads()) memcpy(copy, text, length);
  ac_lua_require(L, ac_team_broadcast(copy, length, 0));
  return lua_pushlstring(L, copy, length), 1;
}

void ac_lua_open_ranks(lua_State *L) {
  static const luaL_Reg functions[] = {{"join", join},   {"world", world},         {"reports", reports},
                                       {"share", share}, {"team", team},           {"agree", agree},
                                       {"meet", meet},   {"broadcast", broadcast}, {0}};
  ac_lua_set_functions(L, functions);
}
