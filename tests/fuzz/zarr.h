// The fuzz target for Zarr. An input is a store's files, each after a line with @ and its key.
#ifndef AC_TESTS_FUZZ_ZARR_H
#define AC_TESTS_FUZZ_ZARR_H

#include <string.h>

#include "core/store/zarr/catalogue.h"

typedef struct {
  ac_zarr_files files;
  const char *bytes, *end;
} fuzz_zarr_files;

// The next key at or after `at`, or NULL. A zero follows the input.
static const char *fuzz_zarr_next(const fuzz_zarr_files *self, const char *at) {
  const char *mark = memmem(at, (size_t)(self->end - at), "\n@", 2);
  return mark ? mark + 2 : NULL;
}

static bool fuzz_zarr_open(ac_zarr_files *files, const char *key, ac_zarr_file *file) {
  const fuzz_zarr_files *self = (fuzz_zarr_files *)files;
  size_t length = strlen(key);
  *file = (ac_zarr_file){0};
  for (const char *at = fuzz_zarr_next(self, self->bytes); at; at = fuzz_zarr_next(self, at)) {
    if (strncmp(at, key, length) != 0 || at[length] != '\n') continue;
    const char *content = at + length + 1, *next = fuzz_zarr_next(self, content);
    *file = (ac_zarr_file){.is_present = true, .memory = content, .bytes = (next ? next - 2 : self->end) - content};
    break;
  }
  return true;
}

static ac_value *fuzz_zarr_list(ac_zarr_files *files, const char *group) {
  const fuzz_zarr_files *self = (fuzz_zarr_files *)files;
  size_t skipped = strlen(group);
  ac_value *names = ac_value_table();
  for (const char *at = fuzz_zarr_next(self, self->bytes); at; at = fuzz_zarr_next(self, at)) {
    size_t length = strncmp(at, group, skipped) == 0 ? strcspn(at + skipped, "/\n") : 0;
    const char *name = length && at[skipped + length] == '/' ? ac_phrase("%.*s", (int)length, at + skipped) : NULL;
    if (name) names = ac_set_string(names, name, name);
  }
  return names ? ac_value_list_of((const ac_value *const *)names->items, names->count) : NULL;
}

// Its first corner, and then a box that starts inside its chunks.
static bool fuzz_zarr_variable(ac_store *store, int index) {
  const ac_variable *variable = &store->variables[index];
  int64_t start[AC_STORE_MAX_RANK] = {0}, count[AC_STORE_MAX_RANK] = {0}, total = 1;
  if (!store->methods->attributes(store, index)) return false;
  for (int axis = variable->rank - 1; axis >= 0; axis--) {
    count[axis] = AC_MIN(store->dimensions[variable->dimensions[axis]].size, 10000 / AC_MAX(total, 1));
    total *= count[axis];
  }
  if (!total || variable->holds == AC_HOLDS_OTHER) return true;
  if (variable->holds == AC_HOLDS_STRINGS) return store->methods->read_strings(store, index);
  if (!ac_store_read_doubles(store, index, start, count)) return false;
  for (int axis = 0; axis < variable->rank; axis++) {
    start[axis] = count[axis] / 2;
    count[axis] -= start[axis];
  }
  return ac_store_read_doubles(store, index, start, count);
}

// Large arrays are within the limits, but would leave the fuzzer no time or memory.
static bool fuzz_zarr_is_small(const ac_zarr_catalogue *catalogue) {
  for (int i = 0; i < catalogue->count; i++) {
    const ac_zarr_array *array = catalogue->arrays[i];
    double bytes = array->delivered.bytes;
    for (int axis = 0; axis < array->variable.rank; axis++) bytes *= (double)array->shape[axis];
    if (AC_MAX(bytes, (double)array->chunk_bytes) > 1e5 || array->shards.count > 10000) return ac_refuse("too large");
  }
  return true;
}

static bool fuzz_zarr(const char *bytes, size_t count) {
  fuzz_zarr_files *self = ac_object_new(sizeof *self, NULL);
  if (!self) return false;
  *self = (fuzz_zarr_files){
      .files = {.open = fuzz_zarr_open, .list = fuzz_zarr_list}, .bytes = bytes, .end = bytes + count};
  const ac_zarr_catalogue *catalogue = ac_zarr_catalogue_read(&self->files, "fuzz");
  ac_store *store = catalogue && fuzz_zarr_is_small(catalogue) ? ac_zarr_store_new(&self->files, "fuzz") : NULL;
  for (int i = 0; store && i < store->variable_count; i++)
    if (!fuzz_zarr_variable(store, i)) return false;
  return store;
}

#endif
