// Option schemas and the registry, described to Lua for help, overrides and stage records.
#include "core/lua/bind.h"
#include "core/run/config.h"

static const char *const effects[] = {
    [AC_AFFECTS_RESULT] = "result", [AC_AFFECTS_NOTHING] = "nothing",   [AC_AFFECTS_ENCODING] = "encoding",
    [AC_AFFECTS_MODEL] = "model",   [AC_AFFECTS_ROLLOUTS] = "rollouts", [AC_AFFECTS_LEARNING] = "learning"};

static ac_value *put_text(ac_value *table, const char *key, const char *text) {
  return text ? ac_value_set(table, key, ac_value_string(text)) : table;
}

static ac_value *describe_choices(const char *const *choices) {
  ac_value *list = ac_value_list();
  for (; *choices; choices++) list = ac_value_append(list, ac_value_string(*choices));
  return list;
}

static ac_value *describe_options(const ac_option *schema) {
  ac_value *list = ac_value_list();
  for (const ac_option *option = schema; option && option->name; option++) {
    ac_value *entry = put_text(put_text(ac_value_table(), "name", option->name), "help", option->help);
    entry = put_text(entry, "kind", option->kind);
    entry = put_text(entry, "affects", effects[option->affects]);
    bool custom = option->type == AC_OPTION_CUSTOM;
    if (!custom || option->takes) entry = put_text(entry, "expects", ac_option_describe(option));
    if (option->choices) entry = ac_value_set(entry, "choices", describe_choices(option->choices));
    entry = ac_value_set(entry, "custom", ac_value_boolean(custom));
    entry = ac_value_set(entry, "textual", ac_value_boolean(option->type == AC_OPTION_STRING));
    entry = ac_value_set(entry, "list", ac_value_boolean(option->list));
    entry = ac_value_set(entry, "required", ac_value_boolean(option->required));
    if (option->fallback) entry = ac_value_set(entry, "default", ac_value_from_json(option->fallback));
    if (option->members)
      entry = ac_value_set(entry, custom ? "table_form" : "members", describe_options(option->members));
    list = ac_value_append(list, entry);
  }
  return list;
}

static int config_schema(lua_State *L) { return ac_lua_push_value(L, describe_options(ac_config_options)); }

static int components(lua_State *L) {
  const char *kind = ac_lua_string(L, 1, "kind");
  ac_names names = ac_registry_names(kind);
  ac_value *list = ac_value_list();
  for (int i = 0; i < names.count; i++) {
    const ac_component *component = ac_lua_need(L, ac_registry_find(kind, ac_names_at(names, i)));
    ac_value *entry = put_text(put_text(ac_value_table(), "name", component->name), "help", component->help);
    list = ac_value_append(list, ac_value_set(entry, "options", describe_options(component->options)));
  }
  return ac_lua_push_value(L, list);
}

static int suggest(lua_State *L) {
  const ac_value *known = ac_lua_value(L, 1, "names");
  const char **names = ac_lua_need(L, ac_array_new(known->count, sizeof *names));
  for (int i = 0; i < known->count; i++) names[i] = known->items[i]->string ? known->items[i]->string : "";
  return lua_pushstring(L, ac_names_suggest(AC_NAMES(names, known->count), ac_lua_string(L, 2, "name"))), 1;
}

static int to_json(lua_State *L) {
  return lua_pushstring(L, ac_lua_need(L, ac_value_to_json(ac_lua_value(L, 1, "json")))), 1;
}
static int from_json(lua_State *L) { return ac_lua_push_value(L, ac_value_from_json(ac_lua_string(L, 1, "json"))); }

void ac_lua_open_schemas(lua_State *L) {
  static const luaL_Reg functions[] = {{"config_schema", config_schema},
                                       {"components", components},
                                       {"suggest", suggest},
                                       {"to_json", to_json},
                                       {"from_json", from_json},
                                       {0}};
  ac_lua_set_functions(L, functions);
}
