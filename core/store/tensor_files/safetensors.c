// safetensors: the length of a JSON header, the header, and then little-endian arrays with no gaps between them.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/store/tensor_files/formats.h"

enum { LONGEST_HEADER = 100000000 }; // the format's own limit
static const char metadata_key[] = "__metadata__";

static const struct {
  const char *name;
  ac_dtype dtype;
} types[] = {
    {"BOOL", AC_BOOL},     {"U8", AC_UINT8},    {"I8", AC_INT8},     {"U16", AC_UINT16},    {"I16", AC_INT16},
    {"U32", AC_UINT32},    {"I32", AC_INT32},   {"U64", AC_UINT64},  {"I64", AC_INT64},     {"F16", AC_FLOAT16},
    {"BF16", AC_BFLOAT16}, {"F32", AC_FLOAT32}, {"F64", AC_FLOAT64}, {"C64", AC_COMPLEX64},
};

typedef struct {
  ac_input *input;
  int64_t data_start;
} open_file;

typedef struct {
  int64_t first, end;
} span;

static bool is_size_list(const ac_value *list) {
  if (!list || list->kind != AC_LIST) return false;
  for (int i = 0; i < list->count; i++)
    if (list->items[i]->kind != AC_INTEGER || list->items[i]->integer < 0) return false;
  return true;
}

static bool is_entry(const ac_value *entry) {
  const ac_value *offsets = ac_value_get(entry, "data_offsets");
  return ac_get_string(entry, "dtype") && is_size_list(ac_value_get(entry, "shape")) && is_size_list(offsets) &&
         offsets->count == 2 && offsets->items[0]->integer <= offsets->items[1]->integer;
}

static span span_of(const ac_value *entry) {
  ac_value *const *offsets = ac_value_get(entry, "data_offsets")->items;
  return (span){offsets[0]->integer, offsets[1]->integer};
}

static int compare_spans(const void *left, const void *right) {
  const span *a = left, *b = right;
  return a->first != b->first ? (a->first > b->first) - (a->first < b->first) : (a->end > b->end) - (a->end < b->end);
}

// The format has no checksums, so arrays that fill the file exactly are the only evidence that the header is sound.
static bool check_spans(const ac_value *entries, int64_t data_bytes) {
  span *spans = ac_array_new(entries->count, sizeof *spans);
  if (!spans) return false;
  for (int i = 0; i < entries->count; i++) {
    spans[i] = span_of(entries->items[i]);
    if (spans[i].end > data_bytes)
      return ac_refuse("it is cut short: \"%s\" ends %lld bytes beyond the file; " AC_IF_DAMAGED, entries->keys[i],
                       (long long)(spans[i].end - data_bytes));
  }
  qsort(spans, (size_t)entries->count, sizeof *spans, compare_spans);
  int64_t end = 0;
  int joined = 0;
  while (joined < entries->count && spans[joined].first == end) end = spans[joined++].end;
  return (joined == entries->count && end == data_bytes) ||
         ac_refuse("its tensors overlap or leave a gap at byte %lld of the data; " AC_IF_DAMAGED, (long long)end);
}

static const ac_value *read_header(open_file *file) {
  ac_byte_source source = ac_byte_source_of(file->input);
  uint64_t length = 0;
  if (fseeko(file->input->stream, 0, SEEK_SET) != 0) return ac_fail("%s", strerror(errno));
  if (!source.read(source.context, &length, sizeof length)) return NULL;
  if (length > LONGEST_HEADER || (int64_t)length + 8 > file->input->bytes)
    return ac_refuse("it is cut short, or its header of %llu bytes is too long; " AC_IF_DAMAGED,
                     (unsigned long long)length);
  file->data_start = (int64_t)length + 8;
  char *text = ac_array_new((int64_t)length + 1, 1);
  if (!text || !source.read(source.context, text, (int64_t)length)) return NULL;
  const ac_value *header = strlen(text) == length ? ac_value_from_json(text) : ac_refuse("it holds a zero byte");
  if (header || ac_error_status() != AC_REFUSED) return header;
  return ac_refuse("its header is unreadable: %s; " AC_IF_DAMAGED, ac_error_message());
}

static const ac_value *read_entries(open_file *file) {
  const ac_value *header = read_header(file); // a table, since the format was recognised by its opening brace
  ac_value *entries = header ? ac_value_table() : NULL;
  for (int i = 0; entries && i < header->count; i++) {
    if (strcmp(header->keys[i], metadata_key) == 0) continue;
    if (!is_entry(header->items[i]))
      return ac_refuse("\"%s\" lacks a valid dtype, shape or data_offsets; " AC_IF_DAMAGED, header->keys[i]);
    entries = ac_value_set(entries, header->keys[i], header->items[i]);
  }
  return entries && check_spans(entries, file->input->bytes - file->data_start) ? entries : NULL;
}

static ac_tensor *read_tensor(void *context, const ac_value *entry) {
  const open_file *file = context;
  const char *type_name = ac_get_string(entry, "dtype");
  int type = ac_names_find(AC_NAMES(types, AC_COUNT(types)), type_name);
  if (type < 0)
    return ac_refuse("its dtype %.40s is not supported; save it as one of %s", type_name,
                     ac_names_join(AC_NAMES(types, AC_COUNT(types))));
  const ac_value *sizes = ac_value_get(entry, "shape");
  ac_shape shape = {.ndim = sizes->count};
  for (int i = 0; i < AC_MIN(sizes->count, AC_MAX_AXES); i++) shape.size[i] = sizes->items[i]->integer;
  int64_t bytes = ac_elements_bytes(types[type].dtype, shape);
  span place = span_of(entry);
  if (bytes < 0) return NULL;
  if (bytes != place.end - place.first)
    return ac_refuse("%s%s takes %lld bytes, but the file gives it %lld; " AC_IF_DAMAGED, type_name,
                     ac_shape_text(shape), (long long)bytes, (long long)(place.end - place.first));
  if (fseeko(file->input->stream, file->data_start + place.first, SEEK_SET) != 0) return ac_fail("%s", strerror(errno));
  return ac_elements_read(ac_byte_source_of(file->input), types[type].dtype, false, shape);
}

ac_value *ac_safetensors_read(ac_input *input, const char *name) {
  open_file file = {.input = input};
  const ac_value *entries = read_entries(&file);
  return entries ? ac_entries_select(entries, name, read_tensor, &file) : NULL;
}

static ac_value *describe(const char *name, const ac_tensor *x, int64_t offset) {
  if (strcmp(name, metadata_key) == 0) return ac_refuse("safetensors reserves the name \"%s\"; rename it", name);
  const char *type_name = NULL;
  for (int i = 0; i < AC_COUNT(types); i++)
    if (types[i].dtype == x->dtype) type_name = types[i].name;
  if (!type_name)
    return ac_refuse("\"%s\" is %s, which safetensors lacks; cast it to complex64, or write .h5 or .npz", name,
                     ac_dtype_name(x->dtype));
  ac_value *shape = ac_value_list();
  for (int i = 0; i < x->shape.ndim; i++) shape = ac_value_append(shape, ac_value_integer(x->shape.size[i]));
  ac_value *offsets = AC_LIST_OF(ac_value_integer(offset), ac_value_integer(offset + (int64_t)ac_tensor_bytes(x)));
  ac_value *entry = ac_value_set(ac_value_table(), "dtype", ac_value_string(type_name));
  return ac_value_set(ac_value_set(entry, "shape", shape), "data_offsets", offsets);
}

bool ac_safetensors_write(ac_draft *draft, const ac_value *tensors) {
  ac_value *header = ac_value_table(), *order = ac_value_list();
  int64_t offset = 0;
  // Wide elements first and a padded header keep every array aligned, for readers that map the file.
  for (size_t width = ac_dtype_bytes(AC_COMPLEX128); width; width /= 2) {
    for (int i = 0; i < tensors->count; i++) {
      const ac_tensor *x = tensors->items[i]->object;
      if (ac_dtype_bytes(x->dtype) != width) continue;
      if (!ac_value_set(header, tensors->keys[i], describe(tensors->keys[i], x, offset))) return false;
      order = ac_value_append(order, tensors->items[i]);
      offset += (int64_t)ac_tensor_bytes(x);
    }
  }
  const char *json = order ? ac_value_to_json(header) : NULL;
  if (!json) return false;
  uint64_t length = (strlen(json) + 7) / 8 * 8;
  if (length > LONGEST_HEADER) return ac_refuse("the tensors' names overflow a safetensors header; write .h5");
  fwrite(&length, sizeof length, 1, draft->stream);
  fprintf(draft->stream, "%-*s", (int)length, json);
  for (int i = 0; i < order->count; i++)
    if (!ac_elements_write(draft, order->items[i]->object)) return false;
  return true;
}
