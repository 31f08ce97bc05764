// Walking records field by field: to make a new one, to list their tensors, and to compare them.
#include "core/batch/record.h"

typedef struct {
  ac_record_mapping mapping;
  int count, batch_rank;
} walk;

static ac_tensor *map_arrays(walk *w, ac_tensor *const *arrays, const char *name) {
  ac_tensor *out = w->mapping.apply(
      w->mapping.context, (ac_leaves){.arrays = arrays, .count = w->count, .batch_rank = w->batch_rank, .name = name});
  if (out && w->mapping.batch_rank == AC_INFER_RANK)
    w->mapping.batch_rank = AC_MAX(out->shape.ndim - (arrays[0]->shape.ndim - w->batch_rank), 0);
  return out;
}

static ac_value *map_tables(walk *w, const ac_value *const *tables, const char *name) {
  ac_value *out = ac_value_table();
  ac_tensor **arrays = ac_array_new(w->count, sizeof(ac_tensor *));
  for (int i = 1; i < w->count; i++)
    if (tables[i]->count != tables[0]->count)
      return ac_refuse("%s has other names in item %d than in item 1", name, i + 1);
  for (int k = 0; arrays && out && k < tables[0]->count; k++) {
    const char *key = tables[0]->keys[k];
    for (int i = 0; i < w->count; i++)
      if (!(arrays[i] = ac_table_tensor(tables[i], key))) return ac_refuse("item %d lacks %s.%s", i + 1, name, key);
    out = ac_table_put(out, key, map_arrays(w, arrays, ac_phrase("%s.%s", name, key)));
  }
  return arrays ? out : NULL;
}

static bool fields_equal(ac_field_kind kind, void *a, void *b, bool *equal) {
  *equal = a == b;
  if (*equal || !a || !b) return true;
  if (kind == AC_FIELD_ARRAY || kind == AC_FIELD_SHARED) return ac_tensors_equal(a, b, equal);
  if (kind != AC_FIELD_RECORD) return ac_values_equal(a, b, equal);
  return ac_values_equal(ac_value_object(AC_RECORD, a), ac_value_object(AC_RECORD, b), equal);
}

static ac_record *map_records(walk *w, const ac_record *const *records, const char *prefix);

static void *map_field(walk *w, ac_field_kind kind, void *const *contents, const char *name) {
  if (kind == AC_FIELD_ARRAY) return map_arrays(w, (ac_tensor *const *)contents, name);
  if (kind == AC_FIELD_TABLE) return map_tables(w, (const ac_value *const *)contents, name);
  if (kind == AC_FIELD_RECORD) return map_records(w, (const ac_record *const *)contents, ac_phrase("%s.", name));
  if (kind == AC_FIELD_SHARED && w->mapping.shared_too)
    return w->mapping.apply(
        w->mapping.context,
        (ac_leaves){.arrays = (ac_tensor *const *)contents, .count = w->count, .batch_rank = 0, .name = name});
  for (int i = 1; i < w->count; i++) {
    bool equal = false;
    if (!fields_equal(kind, contents[0], contents[i], &equal)) return NULL;
    if (!equal)
      return ac_refuse("%s is %s, so it must be the same in every item, but item %d differs from item 1", name,
                       kind == AC_FIELD_SHARED ? "shared" : "static", i + 1);
  }
  return contents[0];
}

static ac_record *map_records(walk *w, const ac_record *const *records, const char *prefix) {
  const ac_record_type *type = records[0]->type;
  void **fields = ac_array_new(type->count, sizeof *fields), **contents = ac_array_new(w->count, sizeof *contents);
  if (!fields || !contents) return NULL;
  for (int f = 0; f < type->count; f++) {
    const char *name = *prefix ? ac_phrase("%s%s", prefix, type->fields[f].name) : type->fields[f].name;
    for (int i = 0; i < w->count; i++) {
      contents[i] = ac_record_fields(records[i])[f];
      if (!contents[i] != !contents[0])
        return ac_refuse("item %d has %s, but item %d does not", contents[0] ? 1 : i + 1, name,
                         contents[0] ? i + 1 : 1);
    }
    if (contents[0] && !(fields[f] = map_field(w, type->fields[f].kind, contents, name))) return NULL;
  }
  return ac_record_with_rank(type, fields, w->mapping.batch_rank);
}

ac_record *ac_record_map(const ac_record *const *records, int count, ac_record_mapping mapping) {
  if (count < 1) return ac_refuse("the list is empty; give at least one record");
  for (int i = 0; i < count; i++) {
    if (!records[i]) return NULL;
    if (records[i]->type != records[0]->type || records[i]->shape.ndim != records[0]->shape.ndim)
      return ac_refuse("item %d is a %s %s, but item 1 is a %s %s", i + 1, records[i]->type->name,
                       ac_shape_text(records[i]->shape), records[0]->type->name, ac_shape_text(records[0]->shape));
  }
  ac_scope scope = ac_scope_enter();
  walk w = {mapping, count, records[0]->shape.ndim};
  return ac_scope_return(scope, map_records(&w, records, ""));
}

static bool records_equal(const ac_record *a, const ac_record *b, bool *equal) {
  *equal = a->type == b->type && ac_shape_equal(a->shape, b->shape);
  for (int f = 0; *equal && f < a->type->count; f++)
    if (!fields_equal(a->type->fields[f].kind, ac_record_fields(a)[f], ac_record_fields(b)[f], equal)) return false;
  return true;
}

bool ac_values_equal(const ac_value *a, const ac_value *b, bool *equal) {
  if (!a || !b) return false;
  bool numbers = (a->kind == AC_INTEGER || a->kind == AC_NUMBER) && (b->kind == AC_INTEGER || b->kind == AC_NUMBER);
  *equal = numbers || (a->kind == b->kind && a->count == b->count);
  if (!*equal) return true;
  switch (a->kind) {
  case AC_BOOLEAN: *equal = a->boolean == b->boolean; break;
  case AC_INTEGER:
  case AC_NUMBER:
    *equal = a->kind == AC_INTEGER && b->kind == AC_INTEGER
                 ? a->integer == b->integer
                 : a->number == b->number || (isnan(a->number) && isnan(b->number));
    break;
  case AC_STRING: *equal = strcmp(a->string, b->string) == 0; break;
  case AC_FUNCTION: *equal = ((ac_function *)a->object)->identity == ((ac_function *)b->object)->identity; break;
  case AC_TENSOR: return ac_tensors_equal(a->object, b->object, equal);
  case AC_RECORD: return records_equal(a->object, b->object, equal);
  case AC_LIST:
  case AC_TABLE:
    for (int i = 0; *equal && i < a->count; i++) {
      *equal = !a->keys || strcmp(a->keys[i], b->keys[i]) == 0;
      if (*equal && !ac_values_equal(a->items[i], b->items[i], equal)) return false;
    }
  }
  return true;
}
