// Gathers the registered cases, and holds them to the list of registered ops.
#include "core/check/cases.h"

static bool make_room(ac_case_table *table) {
  if (table->count < table->capacity) return true;
  int capacity = 2 * table->capacity + 64;
  const ac_case **larger = ac_hold(table, ac_array_new(capacity, sizeof *larger));
  if (!larger) return false;
  for (int i = 0; i < table->count; i++) larger[i] = table->cases[i];
  table->cases = larger;
  table->capacity = capacity;
  return true;
}

void ac_case_add(ac_case_table *table, const ac_case *item) {
  const char *name = ac_hold(table, ac_text("%s", item->name));
  ac_case *copy = ac_hold(table, ac_object_new(sizeof *copy, NULL));
  if (!name || !copy || !make_room(table)) {
    table->incomplete = true;
    return;
  }
  *copy = *item;
  copy->name = name;
  table->cases[table->count++] = copy;
}

void ac_case_mark_large(ac_case_table *table, int first) {
  for (int i = first; i < table->count; i++) ((ac_case *)table->cases[i])->large = true;
}

ac_case_table *ac_case_table_new(void) {
  ac_scope scope = ac_scope_enter();
  ac_case_table *table = ac_object_new(sizeof *table, NULL);
  ac_names families = ac_registry_names("cases");
  if (!table || !families.first) return ac_scope_return(scope, NULL);
  for (int i = 0; i < families.count; i++) {
    const ac_case_family *family = ac_registry_find("cases", ac_names_at(families, i));
    family->add(table);
  }
  return ac_scope_return(scope, table->incomplete ? NULL : table);
}

bool ac_case_check_coverage(const ac_value *ops) {
  ac_names registered = ac_registry_names("op");
  const char **missing = ac_array_new(registered.count, sizeof *missing);
  if (!registered.first || !missing) return false;
  int count = 0;
  for (int i = 0; i < registered.count; i++)
    if (!ac_value_get(ops, ac_names_at(registered, i))) missing[count++] = ac_names_at(registered, i);
  return count == 0 || ac_fail("these ops have no case: %s", ac_names_join(AC_NAMES(missing, count)));
}

bool ac_case_table_check(const ac_case_table *table, ac_device *device) {
  if (!table || !device) return false;
  ac_scope scope = ac_scope_enter();
  ac_value *ops = ac_value_table();
  bool ok = ops;
  for (int i = 0; ok && i < table->count; i++) ok = ac_case_check(table->cases[i], device, ops);
  return ac_scope_finish(scope, ok && ac_case_check_coverage(ops));
}
