// The decoded copy of an array's chunks.
#include <stdlib.h>

#include "core/store/chunk_copy.h"
#include "tests/support/test.h"

static const ac_chunked_shape SHAPE = {
    .rank = 3, .shape = {50, 11, 13}, .chunk = {20, 4, 5}, .element_bytes = sizeof(int32_t)};

static int32_t value_at(int64_t t, int64_t y, int64_t x) { return (int32_t)(10000 * t + 100 * y + x); }

static bool read_counting(void *context, const int64_t *start, const int64_t *count, void *out) {
  int32_t *values = out;
  for (int64_t t = 0; t < count[0]; t++)
    for (int64_t y = 0; y < count[1]; y++)
      for (int64_t x = 0; x < count[2]; x++) *values++ = value_at(start[0] + t, start[1] + y, start[2] + x);
  *(int64_t *)context += count[0] * count[1] * count[2];
  return true;
}

// Returns how many elements were read from the array itself.
static int64_t read_shuffled_boxes(ac_chunk_copy *copy) {
  int64_t decoded = 0, unused = 0;
  for (int64_t i = 0; i < 100; i++) {
    int64_t start[] = {i * 37 % 48, i % 2 ? 0 : i % 9, i % 2 ? 0 : i % 11};
    int64_t count[] = {3, i % 2 ? 11 : 3, i % 2 ? 13 : 2};
    int32_t found[3 * 11 * 13] = {0}, expected[3 * 11 * 13] = {0};
    OK(ac_chunk_copy_read(copy, (ac_box_reader){.read = read_counting, .context = &decoded}, start, count, found));
    read_counting(&unused, start, count, expected);
    ck_assert_mem_eq(found, expected, sizeof found);
  }
  return decoded;
}

TEST(each_chunk_is_decoded_once) {
  setenv("AUTOCAST_DISK", "unlimited", 1);
  setenv("TMPDIR", ".", 1);
  OK(ac_chunk_copy_suits(&SHAPE));
  ac_chunk_copy *copy = ac_chunk_copy_new(&SHAPE);
  int64_t decoded = read_shuffled_boxes(copy);
  if (ac_chunk_copy_is_full(copy)) test_skip("the build folder lies in memory");
  if (!ac_chunk_copy_is_full(copy)) ck_assert_int_eq(decoded, SHAPE.shape[0] * SHAPE.shape[1] * SHAPE.shape[2]);
}

TEST(a_full_disk_costs_only_time) {
  setenv("AUTOCAST_DISK", "1G", 1);
  ac_chunk_copy *copy = ac_chunk_copy_new(&SHAPE);
  ck_assert_int_gt(read_shuffled_boxes(copy), SHAPE.shape[0] * SHAPE.shape[1] * SHAPE.shape[2]);
  OK(ac_chunk_copy_is_full(copy));
}
