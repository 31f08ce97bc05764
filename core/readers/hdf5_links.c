#include "core/readers/hdf5_links.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/hdf5.h"
#include "core/readers/paths.h"

enum { LONGEST_NAME = 4096 };

typedef struct {
  const char *folder; // of the file that is being searched
  ac_value *found;    // a list of real paths
  ac_value *known;    // a table with the same as keys
} search;

static void add_file(search *self, const char *path) {
  char real[LONGEST_NAME];
  if (!realpath(path, real) || ac_path_is_folder(real) || ac_value_get(self->known, real)) return;
  self->known = ac_set_boolean(self->known, real, true);
  self->found = self->known ? ac_value_append(self->found, ac_value_string(real)) : NULL;
}

// A virtual dataset may number its files with %b.
static void add_matches(search *self, const char *path) {
  const char *number = strstr(path, "%b");
  if (!number) {
    add_file(self, path);
    return;
  }
  glob_t matches = {0};
  if (glob(ac_phrase("%.*s[0-9]*%s", (int)(number - path), path, number + 2), 0, NULL, &matches) == 0)
    for (size_t i = 0; i < matches.gl_pathc; i++) add_file(self, matches.gl_pathv[i]);
  globfree(&matches);
}

// HDF5 tries a name as it is, under the folders of an environment variable, and beside the file that holds it.
static void add_candidates(search *self, const char *name, const char *variable) {
  if (strcmp(name, ".") == 0) return; // the file itself
  add_matches(self, name);
  const char *relative = *name == '/' ? strrchr(name, '/') + 1 : name;
  add_matches(self, relative);
  add_matches(self, ac_phrase("%s/%s", self->folder, relative));
  static const char origin[] = "${ORIGIN}";
  for (const char *prefix = getenv(variable); prefix && *prefix;) {
    bool from_origin = strncmp(prefix, origin, strlen(origin)) == 0;
    if (from_origin) prefix += strlen(origin);
    int length = (int)strcspn(prefix, ":");
    add_matches(self, ac_phrase("%s%.*s/%s", from_origin ? self->folder : "", length, prefix, relative));
    prefix += length + (prefix[length] == ':');
  }
}

static void search_storage(search *self, hid_t dataset) {
  char name[LONGEST_NAME] = "";
  hid_t creation = H5Dget_create_plist(dataset);
  if (creation < 0) return;
  size_t pieces = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) H5Pget_virtual_count(creation, &pieces);
  for (size_t i = 0; i < pieces; i++)
    if (H5Pget_virtual_filename(creation, i, name, sizeof name - 1) > 0) add_candidates(self, name, "HDF5_VDS_PREFIX");
  for (int i = 0; i < H5Pget_external_count(creation); i++)
    if (H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, NULL, NULL) >= 0)
      add_candidates(self, name, "HDF5_EXTFILE_PREFIX");
  H5Pclose(creation);
}

static herr_t search_link(hid_t group, const char *name, const H5L_info_t *link, void *context) {
  search *self = context;
  if (link->type == H5L_TYPE_EXTERNAL) {
    char value[2 * LONGEST_NAME] = "";
    const char *file = NULL;
    bool is_read = link->u.val_size < sizeof value && H5Lget_val(group, name, value, sizeof value, H5P_DEFAULT) >= 0;
    if (is_read && H5Lunpack_elink_val(value, link->u.val_size, NULL, &file, NULL) >= 0)
      add_candidates(self, file, "HDF5_EXT_PREFIX");
  }
  hid_t object = link->type == H5L_TYPE_HARD ? H5Oopen(group, name, H5P_DEFAULT) : -1;
  if (object < 0) return 0;
  if (H5Iget_type(object) == H5I_DATASET) search_storage(self, object);
  H5Oclose(object);
  return 0;
}

// What cannot be read is passed over. Its reader says what is wrong, if anything needs it.
static void search_file(search *self, const char *path) {
  const ac_input *input = ac_input_open(path);
  if (!input || !ac_hdf5_has_signature(input)) return;
  self->folder = ac_path_folder_above(path, 0);
  ac_hdf5_begin();
  hid_t file = self->folder ? ac_hdf5_open(path) : -1;
  if (file >= 0) H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, search_link, self);
  ac_hdf5_end();
}

ac_value *ac_hdf5_files_behind(const char *path) {
  search self = {.found = ac_value_list(), .known = ac_value_table()};
  add_file(&self, path);
  ac_value *behind = ac_value_list();
  for (int i = 0; self.found && i < self.found->count; i++) {
    if (i) behind = ac_value_append(behind, self.found->items[i]);
    ac_scope scope = ac_scope_enter();
    search_file(&self, self.found->items[i]->string);
    ac_scope_leave(scope);
  }
  return self.found ? behind : NULL;
}
