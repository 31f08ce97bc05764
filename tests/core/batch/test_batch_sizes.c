#include "core/batch/batch_sizes.h"

#include "core/base/digest.h"
#include "tests/support/compare.h"

#define LIST(...) (int64_t[]){__VA_ARGS__}, AC_COUNT(((int64_t[]){__VA_ARGS__}))

TEST(both_constructors_agree) {
  const ac_batch_sizes *sizes = ac_batch_sizes_from_lengths(LIST(4, 2, 1, 0));
  OK(sizes);
  IS(sizes->tensor, "int64[4] 3 2 1 1");
  ck_assert(sizes->len == 7 && !ac_batch_sizes_is_empty(sizes) && ac_batch_sizes_at(sizes, 4) == 0);
  ck_assert(ac_batch_sizes_equal(sizes, ac_batch_sizes_from_sizes(LIST(3, 2, 1, 1))));
  ck_assert(!ac_batch_sizes_equal(sizes, ac_batch_sizes_from_sizes(LIST(3, 2, 2, 1))));
  for (int i = 0; i < 4; i++) ck_assert_int_eq(ac_batch_sizes_length(sizes, i), ((int[]){4, 2, 1, 0})[i]);
  ck_assert(ac_batch_sizes_is_empty(ac_batch_sizes_from_lengths(NULL, 0)));
  REFUSED(ac_batch_sizes_from_lengths(LIST(4, 2, 3)), "increases at position 3");
  REFUSED(ac_batch_sizes_from_lengths(LIST(INT64_MAX)), "position 1");
  REFUSED(ac_batch_sizes_from_sizes(LIST(1, 2)), "increases at position 2");
  REFUSED(ac_batch_sizes_from_sizes(LIST(1, 0)), "at position 2, got 0");
}

TEST(a_trim_shares_memory_and_outlives_its_origin) {
  ac_scope scope = ac_scope_enter();
  const ac_batch_sizes *sizes = ac_batch_sizes_from_lengths(LIST(4, 2, 1));
  size_t live = ac_devices_usage().live;
  const ac_batch_sizes *trimmed = ac_batch_sizes_trim(sizes, 1);
  ck_assert(trimmed->sizes == sizes->sizes + 1 && trimmed->tensor->storage == sizes->tensor->storage);
  ck_assert_uint_eq(ac_devices_usage().live, live);
  REFUSED(ac_batch_sizes_trim(sizes, -1), "0 or more");
  trimmed = ac_scope_return(scope, trimmed);
  IS(trimmed->tensor, "int64[3] 2 1 1");
  ck_assert_int_eq(trimmed->len, 4);
  ck_assert(ac_batch_sizes_is_empty(ac_batch_sizes_trim(trimmed, INT64_MAX)));
}

TEST(every_damaged_bit_and_every_cut_is_refused) {
  const ac_batch_sizes *sizes = ac_batch_sizes_from_sizes(LIST(300, 2, 1));
  size_t bytes = 0;
  unsigned char *serialized = ac_batch_sizes_serialize(sizes, &bytes);
  ck_assert(bytes == 56 && memcmp(serialized, "ACBSIZES\1\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\x2c\1", 26) == 0);
  ck_assert(ac_batch_sizes_equal(ac_batch_sizes_deserialize(serialized, bytes), sizes));
  for (size_t bit = 0; bit < 8 * bytes; bit++) {
    serialized[bit / 8] ^= 1 << bit % 8;
    REFUSED(ac_batch_sizes_deserialize(serialized, bytes), bit < 64 ? "not batch" : bit < 128 ? "version" : "damaged");
    serialized[bit / 8] ^= 1 << bit % 8;
  }
  for (size_t cut = 0; cut < bytes; cut++)
    REFUSED(ac_batch_sizes_deserialize(serialized, cut), cut < 8 ? "not batch" : "cut short");
  serialized[40] = 9; // with a checksum to match
  uint64_t digest = ac_digest(0, serialized, 48);
  for (int i = 0; i < 8; i++) serialized[48 + i] = (unsigned char)(digest >> 8 * i);
  REFUSED(ac_batch_sizes_deserialize(serialized, bytes), "increases at position 3");
}

TEST(packing_agrees_with_a_plain_loop_and_unpacking_undoes_it) {
  for (ac_stream seed = 0; seed < 200; seed++) {
    ac_scope scope = ac_scope_enter();
    int count = 1 + (int)(7 * ac_random_uniform(seed, 100));
    ac_shape inner = ac_shape_part(AC_SHAPE(2, 3), 0, (int)(seed % 3));
    int64_t width = ac_shape_count(inner), at = 0;
    ac_tensor *sequences[7];
    for (int i = 0; i < count; i++) { // with time as the fastest axis, so that they are strided
      ac_shape shape = ac_shape_join(inner, AC_SHAPE((int64_t)(6 * ac_random_uniform(seed, i))));
      sequences[i] = ac_move_axis(noise(ac_stream_split(seed, i), shape, AC_FLOAT32), -1, 0);
    }
    const ac_ragged *ragged = ac_ragged_pack(sequences, count);
    OK(ragged);
    const double *packed = values_of(ragged->data);
    for (int64_t step = 0; step < 6; step++)
      for (int64_t length = 5; length > step; length--)
        for (int i = 0; i < count; i++)
          for (int64_t j = 0; sequences[i]->shape.size[0] == length && j < width; j++)
            ck_assert(packed[at++] == values_of(sequences[i])[step * width + j]);
    ck_assert(at == ac_tensor_count(ragged->data) && at == ragged->sizes->len * width);
    ac_tensor **restored = ac_ragged_unpack(ragged);
    OK(restored);
    for (int i = 0; i < count; i++) ck_assert_str_eq(list_elements(restored[i]), list_elements(sequences[i]));
    ac_scope_leave(scope);
  }
}
