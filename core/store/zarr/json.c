#include "core/store/zarr/json.h"

#include <string.h>

enum { LARGEST_DOCUMENT = 1 << 26, MOST_LEVELS = 64 };

static void destroy_document(void *object) { json_object_put(*(json_object **)object); }

static bool parse(const char *text, int bytes, json_object **node) {
  json_tokener *parser = json_tokener_new_ex(MOST_LEVELS);
  if (!parser) return ac_fail("out of memory");
  *node = json_tokener_parse_ex(parser, text, bytes + 1);
  enum json_tokener_error error = json_tokener_get_error(parser);
  size_t end = json_tokener_get_parse_end(parser);
  json_tokener_free(parser);
  if (error != json_tokener_success || end < (size_t)bytes)
    return ac_refuse("it is not valid JSON at byte %zu (%s); " AC_ZARR_IF_DAMAGED, end,
                     error == json_tokener_success ? "more follows its end" : json_tokener_error_desc(error));
  return json_object_is_type(*node, json_type_object) || ac_refuse("it is not a JSON object; " AC_ZARR_IF_DAMAGED);
}

static bool read_document(const ac_zarr_file *file, void *owner, json_object **node) {
  if (file->bytes > LARGEST_DOCUMENT)
    return ac_refuse("it has %s, and metadata may have %s; " AC_ZARR_IF_DAMAGED, ac_phrase_bytes((double)file->bytes),
                     ac_phrase_bytes(LARGEST_DOCUMENT));
  char *text = ac_array_new(file->bytes + 1, 1);
  json_object **document = ac_hold(owner, ac_object_new(sizeof(json_object *), destroy_document));
  if (!text || !document || !ac_zarr_file_read(file, 0, file->bytes, text)) return false;
  if (!parse(text, (int)file->bytes, document)) return false;
  *node = *document;
  return true;
}

bool ac_zarr_json_read(ac_zarr_files *files, const char *key, void *owner, json_object **node) {
  *node = NULL;
  if (!key) return false;
  ac_zarr_file file = {0};
  ac_scope scope = ac_scope_enter();
  bool ok = files->open(files, key, &file) && (!file.is_present || read_document(&file, owner, node));
  ac_zarr_file_close(&file);
  ac_scope_leave(scope);
  return ok || ac_explain("%s", key);
}

json_object *ac_zarr_json_get(json_object *node, const char *key) {
  return json_object_is_type(node, json_type_object) ? json_object_object_get(node, key) : NULL;
}

int ac_zarr_json_count(json_object *list) {
  return json_object_is_type(list, json_type_array) ? (int)json_object_array_length(list) : 0;
}

json_object *ac_zarr_json_at(json_object *list, int index) {
  return index < ac_zarr_json_count(list) ? json_object_array_get_idx(list, (size_t)index) : NULL;
}

const char *ac_zarr_json_text(json_object *node) {
  return json_object_is_type(node, json_type_string) ? json_object_get_string(node) : "";
}

bool ac_zarr_json_is(json_object *node, const char *text) { return strcmp(ac_zarr_json_text(node), text) == 0; }

bool ac_zarr_json_is_number(json_object *node) {
  return json_object_is_type(node, json_type_int) || json_object_is_type(node, json_type_double);
}

const char *ac_zarr_json_describe(json_object *node) {
  const char *text = node ? json_object_to_json_string_ext(node, JSON_C_TO_STRING_NOSLASHESCAPE) : "absent";
  return text ? ac_phrase("%.80s", text) : "?";
}

const char *ac_zarr_json_name(json_object *extension) {
  json_object *name = ac_zarr_json_get(extension, "name");
  return ac_zarr_json_text(name ? name : extension);
}

json_object *ac_zarr_json_setting(json_object *extension, const char *key) {
  return ac_zarr_json_get(ac_zarr_json_get(extension, "configuration"), key);
}

static bool is_text(json_object *node) {
  return json_object_is_type(node, json_type_string) || json_object_is_type(node, json_type_boolean);
}

static ac_value *plain_value(json_object *node) {
  if (is_text(node)) return ac_value_string(json_object_get_string(node));
  // json-c gives the largest int64 for the unsigned integers above it.
  bool is_integer = json_object_is_type(node, json_type_int) && json_object_get_uint64(node) <= INT64_MAX;
  return is_integer ? ac_value_integer(json_object_get_int64(node)) : ac_value_number(json_object_get_double(node));
}

static ac_value *add_attribute(ac_value *table, const char *name, json_object *node) {
  if (is_text(node)) return ac_value_set(table, name, plain_value(node));
  if (ac_zarr_json_is_number(node)) return ac_value_set(table, name, AC_LIST_OF(plain_value(node)));
  int count = ac_zarr_json_count(node), texts = 0, numbers = 0;
  for (int i = 0; i < count; i++) {
    texts += is_text(ac_zarr_json_at(node, i));
    numbers += ac_zarr_json_is_number(ac_zarr_json_at(node, i));
  }
  if (!count || (texts != count && numbers != count)) return table;
  ac_value *list = ac_value_list();
  for (int i = 0; list && i < count; i++) list = ac_value_append(list, plain_value(ac_zarr_json_at(node, i)));
  return ac_value_set(table, name, list);
}

ac_value *ac_zarr_json_attributes(json_object *attributes) {
  ac_value *table = ac_value_table();
  if (!json_object_is_type(attributes, json_type_object)) return table;
  json_object_iter member;
  json_object_object_foreachC(attributes, member) {
    if (table && strcmp(member.key, "_ARRAY_DIMENSIONS") != 0) table = add_attribute(table, member.key, member.val);
  }
  return table;
}
