// Sharing frames and trajectories out among the train, valid and test parts.
#include "core/data/split.h"
#include "tests/support/test.h"

#define SOURCE(...)                                                                                                    \
  ((ac_source){                                                                                                        \
      .name = "the data", .trajectories = AC_COUNT(((int64_t[]){__VA_ARGS__})), .lengths = (int64_t[]){__VA_ARGS__}})

// Each part as "trajectory:first-last", counted from 1. NULL if the split is refused.
static const char *parts(ac_source source, const char *json) {
  const ac_value *options = json ? ac_split_check(test_json("%s", json), "data.split") : NULL;
  const ac_split *split = options || !json ? ac_split_new(&source, options) : NULL;
  const char *text = split ? "" : NULL;
  for (int part = 0; split && part < AC_PARTS; part++) {
    for (int i = 0; i < source.trajectories; i++) {
      ac_frame_range range = split->parts[part][i];
      if (range.first < range.end) text = ac_text("%s%d:%d-%d ", text, i + 1, (int)range.first + 1, (int)range.end);
    }
    text = ac_text("%s|", text);
  }
  return text;
}

TEST(one_series_is_split_by_time_and_several_by_trajectory) {
  ck_assert_pstr_eq(parts(SOURCE(100), NULL), "1:1-80 |1:81-90 |1:91-100 |");
  ck_assert_pstr_eq(parts(SOURCE(5, 6, 7, 8), "[0.5, 0.25, 0.25]"), "1:1-5 2:1-6 |3:1-7 |4:1-8 |");
  ck_assert_pstr_eq(parts(SOURCE(10, 20), "{'by': 'time'}"), "1:1-8 2:1-16 |1:9-9 2:17-18 |1:10-10 2:19-20 |");
}

TEST(a_small_part_is_not_rounded_away) {
  ck_assert_pstr_eq(parts(SOURCE(4, 4, 4), NULL), "1:1-4 |2:1-4 |3:1-4 |");
  ck_assert_pstr_eq(parts(SOURCE(4, 4), NULL), "1:1-4 ||2:1-4 |");
}

TEST(fractions_cover_every_frame_once) {
  for (int64_t length = 3; length <= 60; length++) {
    const ac_split *split = ac_split_new(&SOURCE(length), ac_split_check(test_json("[0.7, 0.2, 0.1]"), "data.split"));
    int64_t next = 0;
    for (int part = 0; part < AC_PARTS; next = split->parts[part++]->end) {
      ck_assert_int_eq(split->parts[part]->first, next);
      ck_assert_int_gt(split->parts[part]->end, next);
    }
    ck_assert_int_eq(next, length);
  }
}

TEST(ranges_count_from_one_or_from_the_end_and_parts_may_be_left_out) {
  ck_assert_pstr_eq(parts(SOURCE(20), "{'train': [8, -1], 'test': [1, 5]}"), "1:8-20 ||1:1-5 |");
  ck_assert_pstr_eq(parts(SOURCE(3, 4, 5), "[[1, 1], 0, [-2, -1]]"), "1:1-3 ||2:1-4 3:1-5 |");
  ck_assert_pstr_eq(parts(SOURCE(20), "{'train': 0.5, 'test': 0.25}"), "1:1-10 ||1:11-15 |");
}

TEST(folders_bring_their_own_split) {
  ac_source source = SOURCE(3, 4, 5);
  source.part_sizes[AC_PART_TRAIN] = 2, source.part_sizes[AC_PART_TEST] = 1;
  ck_assert_pstr_eq(parts(source, NULL), "1:1-3 2:1-4 ||3:1-5 |");
  REFUSED(parts(source, "[0.5, 0.25, 0.25]"), "has its own train, valid and test folders");
}

TEST(wrong_splits_are_refused) {
  REFUSED(parts(SOURCE(20), "{'train': [1, 10], 'test': [10, 20]}"), "train and test overlap");
  REFUSED(parts(SOURCE(20), "{'train': [1, 21]}"), "not a range within the data's 20 frames");
  REFUSED(parts(SOURCE(20), "{'train': [-21, 3]}"), "not a range within");
  REFUSED(parts(SOURCE(20, 20), "{'train': [2, 1]}"), "2 trajectories");
  REFUSED(parts(SOURCE(20), "{'train': [0, 5]}"), "counted from 1");
  REFUSED(parts(SOURCE(20), "{'train': [1, 5], 'test': 0.5}"), "ranges and fractions are mixed");
  REFUSED(parts(SOURCE(20), "[0.8, 0.2, 0.1]"), "add up to 1.1");
}
