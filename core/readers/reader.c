// Recognising formats, and opening files with their reader.
#include "core/readers/reader.h"

#include <fnmatch.h>
#include <string.h>

#include "core/base/file.h"
#include "core/readers/paths.h"
#include "core/store/netcdf.h"

// HDF5's signature lies at the start, or after a user block of 512 bytes times a power of two.
static bool recognise(const char *path, bool has_axes, const ac_reader **found) {
  ac_scope scope = ac_scope_enter();
  ac_probe probe = {.path = path, .hdf5 = -1, .is_folder = ac_path_is_folder(path), .has_axes = has_axes};
  *found = NULL;
  if (!probe.is_folder) {
    ac_input *input = ac_input_open(path);
    if (!input || !fread(probe.head, 1, sizeof probe.head, input->stream)) return ac_scope_finish(scope, input);
    if (ac_hdf5_has_signature(input) && (probe.hdf5 = ac_hdf5_open(path)) < 0) return ac_scope_finish(scope, false);
  }
  ac_error_clear(); // a reader that runs out of memory can only say that it found no match
  ac_names names = ac_registry_names("reader");
  ac_match best = AC_MATCH_NONE;
  ac_hdf5_begin();
  for (int i = 0; i < names.count; i++) {
    const ac_reader *reader = ac_registry_find("reader", ac_names_at(names, i));
    ac_match match = reader->recognise(&probe);
    if (match <= best) continue;
    best = match;
    *found = reader;
  }
  ac_hdf5_end();
  return ac_scope_finish(scope, ac_error_status() != AC_FAILED);
}

bool ac_reader_recognise(const char *path, const ac_reader **found) { return recognise(path, false, found); }

// The netCDF library also reads plain HDF5, and gives the reason where it cannot read a file.
ac_store *ac_reader_open_store(const char *path) {
  const ac_reader *reader = NULL;
  if (!ac_reader_recognise(path, &reader) && ac_error_status() == AC_FAILED) return NULL;
  if (reader && reader->open_store) return reader->open_store(path, NULL);
  return ac_path_check_local(path) ? ac_netcdf_store_open(path) : NULL;
}

static const char *known_formats(void) {
  ac_names names = ac_registry_names("reader");
  const char *text = "";
  for (int i = 0; i < names.count; i++) {
    const ac_component *reader = ac_registry_find("reader", ac_names_at(names, i));
    text = ac_phrase("%s%s%s", text, i ? "; " : "", reader->help);
  }
  return text;
}

// Notes and statistics may lie beside the data, but a data file that cannot be read must not be passed over.
static bool is_named_as_data(const char *path) {
  static const char *const endings[] = {".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".hdf", ".npy", ".npz", ".pt"};
  for (int i = 0; i < AC_COUNT(endings); i++)
    if (ac_path_ends_with(path, endings[i])) return true;
  return fnmatch("*.gr?(i)b?([12])", path, FNM_EXTMATCH) == 0;
}

static bool add_file(ac_value *files, const ac_reader **reader, const ac_value *path, bool required,
                     const ac_request *request) {
  const ac_reader *own = NULL;
  required = required || (is_named_as_data(path->string) && !ac_path_is_folder(path->string));
  if (!recognise(path->string, request->axes != NULL, &own) && (required || ac_error_status() == AC_FAILED))
    return false;
  if (!own && required)
    return ac_refuse("%s is not in a format that can be read; convert it to one of these: %s", path->string,
                     known_formats());
  if (!own) return true;
  if (*reader && own != *reader)
    return ac_refuse("%s is read as %s, but %s as %s; set data.path to files of one format", files->items[0]->string,
                     (*reader)->component.name, path->string, own->component.name);
  *reader = own;
  return ac_value_append(files, path);
}

// Stores among files of another format are subfolders like any other, and are passed over.
static bool add_folder(ac_value *files, const ac_reader **reader, const ac_value *inside, const ac_request *request) {
  const ac_reader *of_files = NULL;
  for (int i = 0; !of_files && i < inside->count; i++) {
    const char *path = inside->items[i]->string;
    if (!ac_path_is_folder(path) && !ac_reader_recognise(path, &of_files) && ac_error_status() == AC_FAILED)
      return false;
  }
  for (int i = 0; i < inside->count; i++) {
    const char *path = inside->items[i]->string;
    const ac_reader *own = NULL;
    if (of_files && ac_path_is_folder(path)) {
      if (!ac_reader_recognise(path, &own)) return false;
      if (own != of_files) continue;
    }
    if (!add_file(files, reader, inside->items[i], false, request)) return false;
  }
  return true;
}

ac_source *ac_reader_open(const ac_value *paths, const char *name, const ac_request *request) {
  ac_value *files = ac_value_list();
  const ac_reader *reader = NULL;
  if (!paths || !files) return NULL;
  for (int i = 0; i < paths->count; i++) {
    const char *path = paths->items[i]->string;
    const ac_reader *own = NULL;
    bool is_folder = ac_path_is_folder(path);
    if (is_folder && !ac_reader_recognise(path, &own)) return NULL;
    if (!is_folder || own) {
      if (!add_file(files, &reader, paths->items[i], true, request)) return NULL;
      continue;
    }
    const ac_value *inside = ac_folder_list(path, request->order);
    int before = files->count;
    if (!inside || !add_folder(files, &reader, inside, request)) return NULL;
    if (files->count == before)
      return ac_refuse("the folder %s holds no data file; set data.path to files in one of these formats: %s", path,
                       known_formats());
  }
  if (!reader) return ac_refuse("data.path: the list is empty; name at least one file");
  if (!ac_paths_check_distinct(files) || !ac_reader_check_keys(reader->keys, request, name)) return NULL;
  ac_source *source = reader->open ? reader->open(files, request) : ac_cf_open(files, request, reader->open_store);
  if (!source) return NULL;
  source->format = reader->component.name;
  source->files = ac_hold(source, files);
  source->name = ac_hold(source, ac_text("%s", name));
  return source->files && source->name ? source : NULL;
}

bool ac_reader_check_keys(const char *const *keys, const ac_request *request, const char *what) {
  const struct {
    const char *name;
    bool given;
  } all[] = {
      {"select", request->select != NULL},
      {"time", request->time != NULL},
      {"scale", request->packing.scale != 0},
      {"missing_value", request->packing.has_missing_value || request->packing.missing_values},
      {"offset", request->packing.offset != 0 || request->packing.offsets},
      {"axes", request->axes != NULL},
      {"channels", request->channels != NULL},
      {"files", request->files != NULL},
  };
  int count = 0;
  while (keys && keys[count]) count++;
  for (int i = 0; i < AC_COUNT(all); i++)
    if (all[i].given && ac_names_find(AC_NAMES(keys, count), all[i].name) < 0)
      return ac_refuse("data.%s does not apply to %s; remove it", all[i].name, what);
  return true;
}
