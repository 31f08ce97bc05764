// Values to and from JSON, through cJSON.
#include <cjson/cJSON.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/value.h"

static ac_value *from_node(const cJSON *node) {
  if (cJSON_IsBool(node)) return ac_value_boolean(cJSON_IsTrue(node));
  if (cJSON_IsString(node)) return ac_value_string(node->valuestring);
  if (cJSON_IsNumber(node)) {
    double number = node->valuedouble;
    return fabs(number) <= 0x1p53 && number == floor(number) ? ac_value_integer((int64_t)number)
                                                             : ac_value_number(number);
  }
  bool list = cJSON_IsArray(node);
  ac_value *value = list ? ac_value_list() : ac_value_table();
  for (const cJSON *child = node->child; child && value; child = child->next) {
    if (cJSON_IsNull(child) && list) return ac_refuse("a JSON list holds null");
    if (cJSON_IsNull(child)) continue;
    value = list ? ac_value_append(value, from_node(child)) : ac_value_set(value, child->string, from_node(child));
  }
  return value;
}

ac_value *ac_value_from_json(const char *json) {
  if (!json) return NULL;
  const char *end = json;
  cJSON *root = cJSON_ParseWithOpts(json, &end, true);
  if (!root) return ac_refuse("the JSON text is malformed at byte %td", end - json);
  ac_scope scope = ac_scope_enter();
  ac_value *value = from_node(root);
  cJSON_Delete(root);
  return ac_scope_return(scope, value);
}

// cJSON's own printing may be off by one unit in the last place.
static cJSON *exact_number(double number) {
  char text[40];
  snprintf(text, sizeof text, "%.17g", number);
  char *comma = strchr(text, ','); // the host program's locale
  if (comma) *comma = '.';
  return isfinite(number) ? cJSON_CreateRaw(text) : NULL;
}

static cJSON *to_node(const ac_value *value) {
  switch (value->kind) {
  case AC_BOOLEAN: return cJSON_CreateBool(value->boolean);
  case AC_INTEGER:
  case AC_NUMBER: return exact_number(value->number);
  case AC_STRING: return cJSON_CreateString(value->string);
  case AC_FUNCTION:
  case AC_TENSOR:
  case AC_RECORD: return NULL;
  case AC_LIST:
  case AC_TABLE: break;
  }
  cJSON *node = value->kind == AC_LIST ? cJSON_CreateArray() : cJSON_CreateObject();
  for (int i = 0; node && i < value->count; i++) {
    cJSON *child = to_node(value->items[i]);
    if (value->keys ? cJSON_AddItemToObject(node, value->keys[i], child) : cJSON_AddItemToArray(node, child)) continue;
    cJSON_Delete(child);
    cJSON_Delete(node);
    node = NULL;
  }
  return node;
}

char *ac_value_to_json(const ac_value *value) {
  if (!value) return NULL;
  cJSON *root = to_node(value);
  char *printed = root ? cJSON_PrintUnformatted(root) : NULL;
  char *json = printed ? ac_text("%s", printed)
                       : ac_fail("cannot store %s: only finite numbers, text and tables of them can be stored",
                                 ac_value_describe(value));
  cJSON_free(printed);
  cJSON_Delete(root);
  return json;
}
