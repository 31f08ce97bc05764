// Finds the tensors among a pickle's values, from the names of the functions that would have rebuilt them.
#include <string.h>

#include "core/store/tensor_files/pickle.h"

enum { DEEPEST = 64, MOST_TENSORS = 1 << 16, MOST_OTHERS = 1 << 12, LONGEST_NAME = 1024, VISITS_PER_BYTE = 4 };

// The last three have no storage class, and are named by a dtype beside an untyped storage.
static const struct {
  const char *name;
  ac_dtype dtype;
} types[] = {
    {"FloatStorage", AC_FLOAT32},
    {"DoubleStorage", AC_FLOAT64},
    {"HalfStorage", AC_FLOAT16},
    {"BFloat16Storage", AC_BFLOAT16},
    {"LongStorage", AC_INT64},
    {"IntStorage", AC_INT32},
    {"ShortStorage", AC_INT16},
    {"CharStorage", AC_INT8},
    {"ByteStorage", AC_UINT8},
    {"BoolStorage", AC_BOOL},
    {"ComplexFloatStorage", AC_COMPLEX64},
    {"ComplexDoubleStorage", AC_COMPLEX128},
    {"uint16", AC_UINT16},
    {"uint32", AC_UINT32},
    {"uint64", AC_UINT64},
};

typedef struct {
  ac_pickled *found;
  int64_t visits; // that are left: shared containers can make a small pickle stand for an enormous tree
  char name[LONGEST_NAME + 1];
} walk;

static ac_pickle_value *argument(const ac_pickle_value *call, int index) {
  return ac_pickle_item(ac_pickle_item(call, AC_PICKLE_OBJECT, 1), AC_PICKLE_TUPLE, index);
}

static bool calls(const ac_pickle_value *value, const char *function) {
  return ac_pickle_is_global(ac_pickle_item(value, AC_PICKLE_OBJECT, 0), "torch._utils", function);
}

// Cut short, and with nothing that a terminal would obey.
static const char *printable(const ac_pickle_value *value) {
  char text[101] = "?";
  for (int i = 0; value && value->kind == AC_PICKLE_TEXT && i < AC_MIN(value->integer, 100); i++)
    text[i] = (char)(value->text[i] >= ' ' && value->text[i] <= '~' ? value->text[i] : '?');
  return ac_phrase("%s", text);
}

static const char *global_name(const ac_pickle_value *value) {
  return ac_phrase("%s.%s", printable(ac_pickle_item(value, AC_PICKLE_GLOBAL, 0)),
                   printable(ac_pickle_item(value, AC_PICKLE_GLOBAL, 1)));
}

static const char *describe(const ac_pickle_value *value) {
  switch (value->kind) {
  case AC_PICKLE_NONE: return "None";
  case AC_PICKLE_INTEGER:
  case AC_PICKLE_NUMBER: return "a number";
  case AC_PICKLE_TEXT:
  case AC_PICKLE_BYTES: return "a string";
  case AC_PICKLE_GLOBAL: return ac_phrase("the Python name %s", global_name(value));
  case AC_PICKLE_OBJECT: return ac_phrase("a pickled %s object", global_name(value->first->value));
  case AC_PICKLE_PERSISTENT: return "a bare storage";
  case AC_PICKLE_SET: return "a set";
  case AC_PICKLE_DICTIONARY: return "a dictionary";
  default: return "a list";
  }
}

static bool take_size(const ac_pickle_value *value, int64_t *size) {
  return value && value->kind == AC_PICKLE_INTEGER && (*size = value->integer) >= 0;
}

// Their count, or -1.
static int take_sizes(const ac_pickle_value *tuple, int64_t sizes[AC_MAX_AXES]) {
  if (!tuple || tuple->kind != AC_PICKLE_TUPLE) return -1;
  int count = 0;
  for (const ac_pickle_link *link = tuple->first; link; link = link->next)
    if (count == AC_MAX_AXES || !take_size(link->value, &sizes[count++])) return -1;
  return count;
}

static bool is_plain_text(const ac_pickle_value *value) {
  return value && value->kind == AC_PICKLE_TEXT && value->integer <= LONGEST_NAME &&
         !memchr(value->text, 0, (size_t)value->integer);
}

// Also zeroes the strides that no element uses, which may be anything.
static bool lies_inside(ac_pickled_tensor *tensor) {
  int64_t last = tensor->offset, reach = 0;
  bool empty = !ac_shape_count(tensor->shape);
  for (int i = 0; i < tensor->shape.ndim; i++) {
    if (empty || tensor->shape.size[i] == 1) tensor->strides[i] = 0;
    if (__builtin_mul_overflow(tensor->shape.size[i] - 1, tensor->strides[i], &reach) ||
        __builtin_add_overflow(last, reach, &last))
      return false;
  }
  if (empty) tensor->offset = 0;
  return empty || last < tensor->storage_bytes / (int64_t)ac_dtype_bytes(tensor->dtype);
}

static bool add_other(walk *self, const char *description) {
  return self->found->others->count == MOST_OTHERS ||
         ac_value_set(self->found->others, self->name, ac_value_string(description));
}

static bool append_tensor(walk *self, ac_pickled_tensor tensor) {
  ac_pickled *found = self->found;
  int count = found->names->count;
  if (count == MOST_TENSORS) return ac_refuse("it holds more than %d tensors; stack them into fewer", MOST_TENSORS);
  if (ac_value_get(found->names, self->name))
    return ac_refuse("two tensors would be called \"%s\"; rename one", self->name);
  if (!(count & (count - 1))) { // the array doubles whenever its count reaches a power of two
    ac_pickled_tensor *tensors = ac_hold(found, ac_array_new(AC_MAX(1, 2 * (int64_t)count), sizeof *tensors));
    if (!tensors) return false;
    if (count) memcpy(tensors, found->tensors, (size_t)count * sizeof *tensors);
    found->tensors = tensors;
  }
  found->tensors[count] = tensor;
  return tensor.storage && ac_value_set(found->names, self->name, ac_value_integer(count));
}

// The arguments are (storage, offset, sizes, strides, requires_grad, hooks), a dtype if `untyped`, and perhaps flags.
static bool add_tensor(walk *self, const ac_pickle_value *call, bool untyped) {
  const ac_pickle_value *id = ac_pickle_item(argument(call, 0), AC_PICKLE_PERSISTENT, 0);
  const ac_pickle_value *type = untyped ? argument(call, 6) : ac_pickle_item(id, AC_PICKLE_TUPLE, 1);
  const ac_pickle_value *key = ac_pickle_item(id, AC_PICKLE_TUPLE, 2), *flags = argument(call, 6 + untyped);
  int known = 0;
  while (known < AC_COUNT(types) && !ac_pickle_is_global(type, "torch", types[known].name)) known++;
  if (known == AC_COUNT(types)) return add_other(self, ac_phrase("a tensor of the unknown type %s", global_name(type)));
  ac_pickled_tensor tensor = {.dtype = types[known].dtype};
  if (flags && flags->first) return add_other(self, "a lazily conjugated or negated tensor");
  if (ac_pickle_item(argument(call, 2), AC_PICKLE_TUPLE, AC_MAX_AXES))
    return add_other(self, ac_phrase("a tensor with more than %d axes", AC_MAX_AXES));
  int64_t count = 0;
  tensor.shape.ndim = take_sizes(argument(call, 2), tensor.shape.size);
  if (!ac_pickle_is_text(ac_pickle_item(id, AC_PICKLE_TUPLE, 0), "storage") || !is_plain_text(key) ||
      !take_size(ac_pickle_item(id, AC_PICKLE_TUPLE, 4), &count) || !take_size(argument(call, 1), &tensor.offset) ||
      tensor.shape.ndim < 0 || take_sizes(argument(call, 3), tensor.strides) != tensor.shape.ndim)
    return ac_refuse("the tensor \"%s\" lacks a valid storage, offset, shape or strides; " AC_IF_DAMAGED, self->name);
  if (__builtin_mul_overflow(count, untyped ? 1 : ac_dtype_bytes(tensor.dtype), &tensor.storage_bytes) ||
      !ac_shape_check(tensor.shape) || !lies_inside(&tensor))
    return ac_refuse("the tensor \"%s\" of shape %s reaches outside its storage, or overflows; " AC_IF_DAMAGED,
                     self->name, ac_shape_text(tensor.shape));
  tensor.storage = ac_hold(self->found, ac_text("%.*s", (int)key->integer, key->text));
  return append_tensor(self, tensor);
}

static bool visit(walk *self, ac_pickle_value *value, int depth, bool keyed);

static bool visit_items(walk *self, const ac_pickle_value *container, int depth) {
  if (depth == DEEPEST) return ac_refuse("its containers are nested more than %d deep; flatten them", DEEPEST);
  size_t length = strlen(self->name), room = sizeof self->name - length;
  const char *slash = depth ? "/" : "";
  long long index = 0;
  for (const ac_pickle_link *link = container->first; link; link = link->next, index++) {
    if (--self->visits < 0)
      return ac_refuse("its containers repeat one another too often; save only the tensors that are needed");
    const ac_pickle_value *key = NULL;
    if (container->kind == AC_PICKLE_DICTIONARY) key = link->value, link = link->next;
    int added = 0;
    if (key && is_plain_text(key))
      added = snprintf(self->name + length, room, "%s%.*s", slash, (int)key->integer, key->text);
    else if (!key || key->kind == AC_PICKLE_INTEGER)
      added = snprintf(self->name + length, room, "%s%lld", slash, key ? (long long)key->integer : index);
    // What has no name, or too long a one, cannot be asked for.
    if (added > 0 && (size_t)added < room && !visit(self, link->value, depth + 1, key != NULL)) return false;
  }
  self->name[length] = '\0';
  return true;
}

static bool visit(walk *self, ac_pickle_value *value, int depth, bool keyed) {
  if (!value || value->entered) return true;
  ac_scope scope = ac_scope_enter();
  if ((calls(value, "_rebuild_parameter") || calls(value, "_rebuild_parameter_with_state")) &&
      ac_pickle_item(argument(value, 0), AC_PICKLE_OBJECT, 0))
    value = argument(value, 0);
  bool untyped = calls(value, "_rebuild_tensor_v3");
  if (untyped || calls(value, "_rebuild_tensor_v2")) return ac_scope_finish(scope, add_tensor(self, value, untyped));
  if (value->kind < AC_PICKLE_TUPLE) return ac_scope_finish(scope, !keyed || add_other(self, describe(value)));
  value->entered = true;
  bool ok = (!keyed || !depth || add_other(self, describe(value))) && visit_items(self, value, depth);
  value->entered = false;
  return ac_scope_finish(scope, ok);
}

static ac_pickled *find_tensors(const void *bytes, int64_t count) {
  ac_pickle_value *top = ac_pickle_run(bytes, count);
  walk self = {.found = top ? ac_object_new(sizeof *self.found, NULL) : NULL,
               .visits = AC_MIN(VISITS_PER_BYTE * count, 1 << 23)};
  if (!self.found || !(self.found->names = ac_hold(self.found, ac_value_table())) ||
      !(self.found->others = ac_hold(self.found, ac_value_table())) || !visit(&self, top, 0, true))
    return NULL;
  const char *other = ac_get_string(self.found->others, "");
  return other ? ac_refuse("it holds %s, and pickled code is never run; save a dictionary of plain tensors, such as a "
                           "state_dict(), instead",
                           other)
               : self.found;
}

ac_pickled *ac_pickle_tensors(const void *bytes, int64_t count) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, find_tensors(bytes, count));
}
