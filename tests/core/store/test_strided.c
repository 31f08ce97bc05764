// Boxes of strided arrays, before and after they are reordered.
#include <stdlib.h>
#include <unistd.h>

#include "core/store/tensor_files/strided.h"
#include "tests/core/store/tensor_file_checks.h"

// Each element is its own position in the file.
static ac_stored_array *counting(ac_shape shape, const int *order) {
  ac_strided array = {.dtype = AC_INT32, .shape = shape};
  int64_t count = ac_dense_strides(shape.ndim, shape.size, order, array.strides);
  int32_t *values = ac_array_new(count, sizeof *values);
  for (int32_t i = 0; i < count; i++) values[i] = i;
  array.region = ac_region_new(store("counting", values, (size_t)count * 4), 0, count * 4);
  ac_stored_array *stored = ac_strided_array_new("x", &array);
  OK(stored);
  return stored;
}

static void check_box(ac_stored_array *array, const int *order, const int64_t *start, const int64_t *extent) {
  ac_scope scope = ac_scope_enter();
  int64_t strides[3], count = extent[0] * extent[1] * extent[2], wrong = 0;
  ac_dense_strides(3, array->shape, order, strides);
  int32_t *values = ac_array_new(count, sizeof *values);
  OK(array->read(array, start, extent, values));
  for (int64_t i = 0; i < count; i++)
    wrong += values[i] != (start[0] + i / extent[2] / extent[1]) * strides[0] +
                              (start[1] + i / extent[2] % extent[1]) * strides[1] +
                              (start[2] + i % extent[2]) * strides[2];
  ck_assert_int_eq(wrong, 0);
  ac_scope_leave(scope);
}

TEST(boxes_are_read_in_every_stored_order) {
  static const int orders[][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
  for (int o = 0; o < AC_COUNT(orders); o++) {
    ac_stored_array *array = counting(AC_SHAPE(5, 1100, 61), orders[o]);
    check_box(array, orders[o], (int64_t[]){0, 0, 0}, array->shape);
    check_box(array, orders[o], (int64_t[]){3, 7, 0}, (int64_t[]){1, 2, 61});
    check_box(array, orders[o], (int64_t[]){1, 1, 9}, (int64_t[]){3, 1099, 2});
    check_box(array, orders[o], (int64_t[]){4, 1099, 60}, (int64_t[]){1, 1, 1});
  }
}

TEST(scattered_reads_move_to_a_reordered_copy) {
  static const int fortran[] = {2, 1, 0};
  ac_stored_array *array = counting(AC_SHAPE(301, 9, 1001), fortran);
  for (int64_t i = 0; i < 20; i++) check_box(array, fortran, (int64_t[]){i, 3, 0}, (int64_t[]){1, 2, 1001});
  ck_assert_int_eq(unlink("counting"), 0);
  check_box(array, fortran, (int64_t[]){0, 0, 0}, array->shape);
}

TEST(reading_goes_on_without_a_temporary_folder_but_not_without_the_file) {
  static const int fortran[] = {2, 1, 0};
  setenv("TMPDIR", "absent", 1);
  ac_stored_array *array = counting(AC_SHAPE(301, 2, 200), fortran);
  for (int64_t i = 0; i < 20; i++) check_box(array, fortran, (int64_t[]){i, 0, 0}, (int64_t[]){1, 2, 200});
  unsetenv("TMPDIR");
  ck_assert_int_eq(unlink("counting"), 0);
  FAILED(array->read(array, (int64_t[]){0, 0, 0}, (int64_t[]){1, 1, 1}, &(int32_t){0}), "changed or removed");
}
