// Finds a tensor or a group among flat names.
#include <string.h>

#include "core/store/tensor_files/formats.h"

void *ac_entries_refuse_name(const ac_value *entries, const char *name) {
  return ac_refuse("it has no tensor or group \"%s\"; %s", name,
                   ac_names_suggest(AC_NAMES(entries->keys, entries->count), name));
}

static ac_value *read_entry(const char *name, const ac_value *entry, ac_entry_reader read, void *file) {
  ac_scope scope = ac_scope_enter();
  ac_value *tensor = ac_value_tensor(read(file, entry));
  return ac_scope_return(scope, tensor ? tensor : ac_explain("\"%s\"", name));
}

ac_value *ac_entries_select(const ac_value *entries, const char *name, ac_entry_reader read, void *file) {
  const ac_value *exact = name ? ac_value_get(entries, name) : NULL;
  if (exact) return read_entry(name, exact, read, file);
  const char *prefix = name ? ac_text("%s%s", name, ac_path_ends_with(name, "/") ? "" : "/") : "";
  if (!prefix) return NULL;
  size_t length = strlen(prefix);
  ac_value *table = ac_value_table();
  for (int i = 0; table && i < entries->count; i++) {
    const char *key = entries->keys[i];
    if (strncmp(key, prefix, length) == 0)
      table = ac_value_set(table, key + length, read_entry(key, entries->items[i], read, file));
  }
  return table && name && !table->count ? ac_entries_refuse_name(entries, name) : table;
}
