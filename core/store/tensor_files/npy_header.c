// The header of a .npy file: a signature, a version, a length, and a Python dictionary that is parsed, never run.
#include <stdlib.h>
#include <string.h>

#include "core/store/tensor_files/npy.h"

enum { LONGEST_HEADER = 1 << 20 };

static bool malformed(void) { return ac_refuse("its .npy header is malformed; " AC_IF_DAMAGED); }

static void skip_blanks(const char **at) { *at += strspn(*at, " \t\r\n"); }

static bool take(const char **at, const char *word) {
  skip_blanks(at);
  if (strncmp(*at, word, strlen(word)) != 0) return false;
  *at += strlen(word);
  return true;
}

enum { LONGEST_WORD = 32 };

static bool take_string(const char **at, char word[LONGEST_WORD]) {
  if (!take(at, "'") && !take(at, "\"")) return false;
  const char *end = strchr(*at, (*at)[-1]);
  if (!end || end - *at >= LONGEST_WORD) return false;
  snprintf(word, LONGEST_WORD, "%.*s", (int)(end - *at), *at);
  *at = end + 1;
  return true;
}

static bool take_dtype(const char **at, ac_npy_header *header) {
  if (take(at, "[")) return ac_refuse("it holds a structured array; save each field as an array of its own");
  char type[LONGEST_WORD] = "";
  if (!take_string(at, type) || !*type) return malformed();
  const char *kind = type + (strchr("<>|=", *type) != NULL);
  if (*kind == 'O')
    return ac_refuse("it holds pickled Python objects, which are never loaded; save a numeric array instead");
  char *end = NULL;
  long bytes = *kind && strchr("biufc", *kind) ? strtol(kind + 1, &end, 10) : 0;
  header->big_endian = *type == '>';
  if (bytes > 0 && !*end && ac_dtype_find(*kind, (size_t)bytes, &header->dtype)) return true;
  return ac_refuse("no tensor has its dtype '%s'; save it as bool, an integer, a float up to float64 or a complex "
                   "number up to complex128",
                   type);
}

static bool take_shape(const char **at, ac_shape *shape) {
  if (!take(at, "(")) return malformed();
  for (bool more = true; !take(at, ")"); more = take(at, ",")) {
    if (!more || **at < '0' || **at > '9') return malformed();
    char *end = NULL;
    int64_t size = strtoll(*at, &end, 10); // saturates, and is then refused as too large
    *at = end + (*end == 'L');             // Python 2's long integers
    *shape = ac_shape_join(*shape, AC_SHAPE(size));
  }
  return true;
}

static bool take_boolean(const char **at, bool *boolean) {
  *boolean = take(at, "True");
  return *boolean || take(at, "False") || malformed();
}

static bool parse_dictionary(const char *at, const char *end, ac_npy_header *header) {
  enum { DESCR, FORTRAN_ORDER, SHAPE, KEYS };
  static const char *const keys[KEYS] = {"descr", "fortran_order", "shape"};
  unsigned seen = 0;
  if (!take(&at, "{")) return malformed();
  for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
    char word[LONGEST_WORD];
    int key = more && take_string(&at, word) && take(&at, ":") ? ac_names_find(AC_NAMES(keys, KEYS), word) : -1;
    if (key < 0 || seen & 1u << key) return malformed();
    seen |= 1u << key;
    if (key == DESCR && !take_dtype(&at, header)) return false;
    if (key == FORTRAN_ORDER && !take_boolean(&at, &header->fortran_order)) return false;
    if (key == SHAPE && !take_shape(&at, &header->shape)) return false;
  }
  skip_blanks(&at);
  return (at == end && seen == (1u << KEYS) - 1) || malformed();
}

static bool read_header(ac_byte_source source, int64_t total_bytes, ac_npy_header *header) {
  unsigned char start[8];
  if (!source.read(source.context, start, sizeof start)) return false;
  if (memcmp(start, "\x93NUMPY", 6) != 0) return ac_refuse("it lacks the .npy signature; " AC_IF_DAMAGED);
  if (start[6] < 1 || start[6] > 3 || start[7])
    return ac_refuse("it has .npy version %d.%d; save it as version 1.0, 2.0 or 3.0", start[6], start[7]);
  uint32_t length = 0;
  int length_bytes = start[6] == 1 ? 2 : 4;
  if (!source.read(source.context, &length, length_bytes)) return false;
  *header = (ac_npy_header){.data_offset = (int64_t)sizeof start + length_bytes + length};
  if (header->data_offset > total_bytes) return ac_refuse("it is cut short in its header; " AC_IF_DAMAGED);
  if (length > LONGEST_HEADER) return malformed();
  char *text = ac_array_new(length + 1, 1);
  if (!text || !source.read(source.context, text, length) || !parse_dictionary(text, text + length, header))
    return false;
  int64_t needed = ac_elements_bytes(header->dtype, header->shape), present = total_bytes - header->data_offset;
  if (needed < 0) return false;
  return needed == present ||
         ac_refuse("it is %s: the shape %s takes %lld bytes, but %lld follow the header; " AC_IF_DAMAGED,
                   needed > present ? "cut short" : "longer than one array", ac_shape_text(header->shape),
                   (long long)needed, (long long)present);
}

bool ac_npy_header_read(ac_byte_source source, int64_t total_bytes, ac_npy_header *header) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, read_header(source, total_bytes, header));
}

const char *ac_npy_header_make(const ac_tensor *x, int64_t *bytes) {
  enum { PREFIX = 10, ALIGNMENT = 64 };
  if (x->dtype == AC_BFLOAT16)
    return ac_refuse("NumPy lacks bfloat16; cast it to float32, or write .safetensors or .h5");
  int element_bytes = (int)ac_dtype_bytes(x->dtype);
  const char *sizes = "";
  for (int i = 0; sizes && i < x->shape.ndim; i++)
    sizes = ac_text("%s%s%lld", sizes, i ? ", " : "", (long long)x->shape.size[i]);
  if (!sizes) return NULL;
  const char *text =
      ac_text("{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%s%s), }", element_bytes == 1 ? '|' : '<',
              ac_dtype_kind(x->dtype), element_bytes, sizes, x->shape.ndim == 1 ? "," : "");
  if (!text) return NULL;
  *bytes = (PREFIX + (int64_t)strlen(text) + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
  int length = (int)*bytes - PREFIX;
  return ac_text("\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length & 0xff, length >> 8, length - 1, text);
}
