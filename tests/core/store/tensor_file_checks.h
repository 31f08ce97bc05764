// What the tests of tensor files share.
#ifndef AC_TESTS_TENSOR_FILE_CHECKS_H
#define AC_TESTS_TENSOR_FILE_CHECKS_H

#include "core/base/file.h"
#include "core/store/tensor_file.h"
#include "core/tensor/ops.h"
#include "tests/support/test.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define WATCH_LEAKS(on) ((on) ? __lsan_enable() : __lsan_disable())
#else
#define WATCH_LEAKS(on) (void)0
#endif

// Arbitrary bits, so that NaN payloads and integers beyond 2^53 are among the elements.
static inline ac_tensor *arbitrary(ac_shape shape, ac_dtype dtype) {
  ac_tensor *x = ac_empty(shape, dtype, ac_cpu());
  OK(x);
  for (size_t i = 0; i < ac_tensor_bytes(x); i++)
    ((uint8_t *)x->data)[i] = (uint8_t)(ac_random_uniform(dtype, (int64_t)i) * (dtype == AC_BOOL ? 2 : 256));
  return x;
}

static inline ac_value *table_of(const char *name, const ac_tensor *x) {
  return ac_table_put(ac_value_table(), name, x);
}

static inline ac_tensor *read_tensor(const char *path, const char *name) {
  const ac_value *value = ac_tensors_read(path, name);
  OK(value);
  ck_assert_int_eq(value->kind, AC_TENSOR);
  return value->object;
}

static inline bool same_bits(const ac_tensor *a, const ac_tensor *b) {
  return a->dtype == b->dtype && ac_shape_equal(a->shape, b->shape) &&
         memcmp(ac_to_host(a, a->dtype), ac_to_host(b, b->dtype), ac_tensor_bytes(a)) == 0;
}

static inline bool same_tables(const ac_value *a, const ac_value *b) {
  OK(a && b);
  if (a->count != b->count) return false;
  for (int i = 0; i < a->count; i++)
    if (strcmp(a->keys[i], b->keys[i]) != 0 || !same_bits(a->items[i]->object, b->items[i]->object)) return false;
  return true;
}

// The file at `path` holds these elements under `name`.
#define HOLDS(path, name, shape, dtype, c_type, ...)                                                                   \
  ck_assert(same_bits(read_tensor(path, name), ac_from_host((c_type[]){__VA_ARGS__}, shape, dtype, ac_cpu())))

typedef struct {
  char *data;
  size_t count;
} file_bytes;

static inline file_bytes load(const char *path) {
  ac_input *input = ac_input_open(path);
  OK(input);
  file_bytes file = {ac_array_new(input->bytes, 1), (size_t)input->bytes};
  ck_assert(fread(file.data, 1, file.count, input->stream) == file.count);
  return file;
}

static inline const char *store(const char *path, const void *data, size_t count) {
  remove(path); // truncating it instead would make ext4 flush
  FILE *stream = fopen(path, "wb");
  ck_assert(stream && fwrite(data, 1, count, stream) == count && fclose(stream) == 0);
  return path;
}

#endif
