// What a run needs in order to know its input files again.
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "core/base/digest.h"
#include "core/base/survey.h"
#include "core/lua/bind.h"
#include "core/readers/hdf5_links.h"
#include "core/store/zarr/zarr.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

static int push_digest(lua_State *L, uint64_t digest) {
  lua_pushstring(L, ac_phrase("%016llx", (unsigned long long)digest));
  return 1;
}

// digest_file(path, among how many): the digest and, if that is only of a sample, the time of the last change.
static int digest_file(lua_State *L) {
  ac_file_digest digest;
  const char *path = ac_lua_string(L, 1, "path");
  int64_t count = ac_lua_integer(L, 2, "count");
  ac_lua_require(L, (ac_zarr_is_folder(path) ? ac_digest_folder : ac_digest_file)(path, count, &digest));
  push_digest(L, digest.value);
  if (digest.sampled) lua_pushinteger(L, digest.modified);
  return 1 + digest.sampled;
}

static int digest_whole_file(lua_State *L) {
  uint64_t digest = 0;
  const char *path = ac_lua_string(L, 1, "path");
  ac_lua_require(L, (ac_zarr_is_folder(path) ? ac_digest_whole_folder : ac_digest_whole_file)(path, &digest));
  return push_digest(L, digest);
}

// Of a regular file: text that changes with any write, even one that puts the old time back; its size and time of
// modification, which a copy can keep; and the seconds since it last changed. Nothing for any other path.
static int stamp_file(lua_State *L) {
  struct stat status;
  if (stat(ac_lua_string(L, 1, "path"), &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  const char *kept = ac_phrase("%lld %lld", (long long)status.st_size, (long long)status.st_mtim.tv_sec);
  lua_pushstring(L, ac_phrase("%s.%ld %llu %lld.%ld", kept, status.st_mtim.tv_nsec, (unsigned long long)status.st_ino,
                              (long long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
  lua_pushstring(L, kept);
  lua_pushnumber(L, difftime(time(NULL), status.st_ctim.tv_sec));
  return 3;
}

// Whether it is a folder that stands for one file of data. The digests above take those too.
static int is_store(lua_State *L) {
  lua_pushboolean(L, ac_zarr_is_folder(ac_lua_string(L, 1, "path")));
  return 1;
}

// As stamp_file, for all the files in such a folder together, and then their bytes. It walks over every one.
static int stamp_store(lua_State *L) {
  ac_survey survey;
  ac_lua_require(L, ac_survey_folder(ac_lua_string(L, 1, "path"), &survey));
  push_digest(L, survey.stamps);
  push_digest(L, survey.times);
  lua_pushnumber(L, difftime(time(NULL), (time_t)survey.changed));
  lua_pushinteger(L, survey.bytes);
  return 4;
}

// Nothing if the path leads nowhere.
static int real_path(lua_State *L) {
  char real[4096];
  if (!realpath(ac_lua_string(L, 1, "path"), real)) return 0;
  lua_pushstring(L, real);
  return 1;
}

// matches_glob(pattern, name)
static int matches_glob(lua_State *L) {
  lua_pushboolean(L, fnmatch(ac_lua_string(L, 1, "pattern"), ac_lua_string(L, 2, "name"), FNM_PERIOD) == 0);
  return 1;
}

static int files_behind(lua_State *L) {
  return ac_lua_push_value(L, ac_hdf5_files_behind(ac_lua_string(L, 1, "path")));
}

void ac_lua_open_inputs(lua_State *L) {
  static const luaL_Reg functions[] = {{"digest_file", digest_file},
                                       {"digest_whole_file", digest_whole_file},
                                       {"stamp_file", stamp_file},
                                       {"real_path", real_path},
                                       {"matches_glob", matches_glob},
                                       {"files_behind", files_behind},
                                       {"is_store", is_store},
                                       {"stamp_store", stamp_store},
                                       {0}};
  ac_lua_set_functions(L, functions);
}
