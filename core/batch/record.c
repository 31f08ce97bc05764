// Making records: reading layouts, and checking fields against them.
#include "core/batch/record.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct {
  const char *name; // NULL: a fixed size, or no constraint
  int length;
  int64_t size; // -1 unless fixed
} axis_pattern;

typedef struct {
  bool any_dtype;
  ac_dtype dtype;
  axis_pattern axes[AC_MAX_AXES];
  int count, run; // `run` is the index of the starred axis, or -1
} layout;

static bool parse_axis(const char **cursor, layout *out) {
  const char *at = *cursor;
  if (out->count == AC_MAX_AXES || (*at == '*' && out->run >= 0)) return false;
  if (*at == '*') out->run = out->count, at++;
  const char *start = at;
  while (isalnum((unsigned char)*at) || *at == '_') at++;
  axis_pattern axis = {start, (int)(at - start), -1};
  if (isdigit((unsigned char)*start)) {
    char *end = NULL;
    axis = (axis_pattern){.size = strtoll(start, &end, 10)};
    if (end != at || out->run == out->count) return false;
  }
  if (axis.length == 0 || (axis.length == 1 && *start == '_')) axis.name = NULL;
  out->axes[out->count++] = axis;
  bool advanced = at > *cursor;
  *cursor = at + strspn(at, " ,");
  return advanced;
}

static bool parse_layout(const char *text, layout *out) {
  *out = (layout){.run = -1};
  const char *at = strchr(text, '[');
  char dtype[16] = {0};
  bool ok = at && at - text < (ptrdiff_t)sizeof dtype;
  if (ok) {
    memcpy(dtype, text, (size_t)(at - text));
    out->any_dtype = strcmp(dtype, "any") == 0;
    if (!out->any_dtype && !ac_dtype_parse(dtype, &out->dtype)) return false;
    for (at += 1 + strspn(at + 1, " "); ok && *at != ']';) ok = parse_axis(&at, out);
  }
  return (ok && !at[1]) ||
         ac_refuse("cannot read \"%s\"; write a dtype and its axes, with at most one run: \"float32[time *space 2]\"",
                   text);
}

ac_dtype ac_record_field_dtype(const ac_record_field *field, ac_dtype fallback) {
  layout parsed;
  return field->layout && parse_layout(field->layout, &parsed) && !parsed.any_dtype ? parsed.dtype : fallback;
}

bool ac_record_type_check(const ac_record_type *type) {
  bool has_arrays = false;
  for (int i = 0; i < type->count; i++) {
    const ac_record_field *field = &type->fields[i];
    layout parsed = {.run = -1};
    if (field->layout && !parse_layout(field->layout, &parsed)) return ac_explain("%s.%s", type->name, field->name);
    if (field->kind == AC_FIELD_ARRAY && parsed.run >= 0 && type->batch_rank == AC_INFER_RANK)
      return ac_refuse("%s.%s has a run of axes, which hides where the batch axes end; declare { batch_rank = n }",
                       type->name, field->name);
    has_arrays = has_arrays || field->kind == AC_FIELD_ARRAY || field->kind == AC_FIELD_RECORD;
  }
  return has_arrays || ac_refuse("%s has no array field, so it would have no shape; add one", type->name);
}

// What the fields seen so far have settled.
typedef struct {
  ac_record record;
  int batch_rank;
  const char *shape_from, *device_from;
  struct {
    axis_pattern axis;
    ac_shape sizes;
    const char *from;
  } names[64];
  int name_count;
} agreement;

static bool agree_on_device(agreement *seen, const char *field, ac_device *device) {
  if (!seen->device_from) seen->device_from = field, seen->record.device = device;
  return seen->record.device == device || ac_refuse("it is on %s, but %s is on %s; move one with to()", device->name,
                                                    seen->device_from, seen->record.device->name);
}

static bool agree_on_batch(agreement *seen, const char *field, ac_shape batch) {
  if (!seen->shape_from) seen->shape_from = field, seen->record.shape = batch;
  return ac_shape_equal(seen->record.shape, batch) ||
         ac_refuse("its batch shape is %s, but that of %s is %s; they must agree", ac_shape_text(batch),
                   seen->shape_from, ac_shape_text(seen->record.shape));
}

static bool agree_on_name(agreement *seen, const char *field, axis_pattern axis, ac_shape sizes) {
  for (int i = 0; i < seen->name_count; i++)
    if (seen->names[i].axis.length == axis.length && !strncmp(seen->names[i].axis.name, axis.name, (size_t)axis.length))
      return ac_shape_equal(seen->names[i].sizes, sizes) ||
             ac_refuse("\"%.*s\" is %s here, but %s in %s; they must agree", axis.length, axis.name,
                       ac_shape_text(sizes), ac_shape_text(seen->names[i].sizes), seen->names[i].from);
  if (seen->name_count == AC_COUNT(seen->names))
    return ac_refuse("a record has at most %d axis names", seen->name_count);
  seen->names[seen->name_count].axis = axis;
  seen->names[seen->name_count].sizes = sizes;
  seen->names[seen->name_count++].from = field;
  return true;
}

static bool check_array(agreement *seen, const ac_record_field *field, const ac_tensor *x) {
  layout inner;
  if (!parse_layout(field->layout, &inner)) return false;
  int fixed = inner.count - (inner.run >= 0), rank = field->kind == AC_FIELD_SHARED ? 0 : seen->batch_rank;
  if (rank == AC_INFER_RANK) rank = AC_MAX(x->shape.ndim - fixed, 0);
  int spare = x->shape.ndim - rank - fixed;
  bool fits = (inner.any_dtype || inner.dtype == x->dtype) && (inner.run >= 0 ? spare >= 0 : spare == 0);
  for (int i = 0, axis = rank; fits && i < inner.count; i++) {
    ac_shape sizes = ac_shape_part(x->shape, axis, axis + (i == inner.run ? spare : 1));
    axis += sizes.ndim;
    fits = inner.axes[i].size < 0 || inner.axes[i].size == sizes.size[0];
    if (inner.axes[i].name && !agree_on_name(seen, field->name, inner.axes[i], sizes)) return false;
  }
  if (!fits)
    return ac_refuse("expected %s after %d batch ax%s, got %s", field->layout, rank, rank == 1 ? "is" : "es",
                     ac_tensor_text(x));
  return agree_on_device(seen, field->name, x->device) &&
         (field->kind == AC_FIELD_SHARED || agree_on_batch(seen, field->name, ac_shape_part(x->shape, 0, rank)));
}

static bool check_table(agreement *seen, const ac_value *table) {
  if (table->kind != AC_TABLE && (table->kind != AC_LIST || table->count))
    return ac_refuse("expected a table of named tensors, got %s", ac_value_describe(table));
  for (int i = 0; i < table->count; i++) {
    if (table->items[i]->kind != AC_TENSOR) return ac_refuse("%s is not a tensor", table->keys[i]);
    const ac_tensor *x = table->items[i]->object;
    ac_shape batch = ac_shape_part(x->shape, 0, AC_MIN(x->shape.ndim, seen->record.shape.ndim));
    if (!agree_on_batch(seen, table->keys[i], batch) || !agree_on_device(seen, table->keys[i], x->device))
      return ac_explain("%s", table->keys[i]);
  }
  return true;
}

static bool check_field(agreement *seen, const ac_record_field *field, const void *content) {
  if (field->kind == AC_FIELD_STATIC) return true;
  if (field->kind == AC_FIELD_TABLE) return !content || check_table(seen, content);
  if (!content)
    return field->optional || ac_refuse("missing; expected %s", field->type ? field->type->name : field->layout);
  if (field->kind != AC_FIELD_RECORD) return check_array(seen, field, content);
  const ac_record *nested = content;
  if (nested->type != field->type && (!field->type->single || nested->type->single != field->type->single))
    return ac_refuse("expected a %s, got a %s", field->type->name, nested->type->name);
  return agree_on_batch(seen, field->name, nested->shape) && agree_on_device(seen, field->name, nested->device);
}

ac_record *ac_record_with_rank(const ac_record_type *type, void *const *fields, int batch_rank) {
  agreement seen = {.batch_rank = batch_rank};
  for (int tables = 0; tables < 2; tables++) { // tables last, once the batch shape is known
    for (int i = 0; i < type->count; i++)
      if ((type->fields[i].kind == AC_FIELD_TABLE) == tables && !check_field(&seen, &type->fields[i], fields[i]))
        return ac_explain("%s.%s", type->name, type->fields[i].name);
    if (!seen.shape_from) return ac_refuse("%s: give at least one of its arrays", type->name);
  }
  ac_record *record = ac_object_new(sizeof *record + (size_t)type->count * sizeof(void *), NULL);
  if (!record) return NULL;
  *record = seen.record;
  record->type = !type->single ? type : record->shape.ndim ? type->batched : type->single;
  void **slots = (void **)(record + 1);
  for (int i = 0; i < type->count; i++) {
    bool blank_table = type->fields[i].kind == AC_FIELD_TABLE && (!fields[i] || !((const ac_value *)fields[i])->count);
    if ((fields[i] || blank_table) && !(slots[i] = ac_hold(record, blank_table ? ac_value_table() : fields[i])))
      return NULL;
  }
  return record;
}

ac_record *ac_record_new(const ac_record_type *type, void *const *fields) {
  return ac_record_with_rank(type, fields, type->batch_rank);
}
