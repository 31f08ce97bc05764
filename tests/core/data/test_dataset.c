// Windows, the starts of forecasts, and loaders.
#include <stdio.h>

#include "core/base/log.h"
#include "core/data/starts.h"
#include "tests/core/data/series.h"

// Trajectories of 7, 3 and 12 frames.
static ac_data *uneven(const char *keys) {
  static const int lengths[] = {7, 3, 12};
  for (int i = 0; i < AC_COUNT(lengths); i++)
    write_series(ac_text("%d.h5", i), ac_slice(numbered_frames(3, lengths[i]), 0, i, 1), NULL, NULL);
  return data_of(ac_text("'path': '*.h5', 'inputs': 2, %s", keys));
}

static void check_windows(ac_data *data, ac_part part, int64_t leads) {
  const ac_dataset *set = ac_dataset_new(data, part, leads, "leads");
  OK(set);
  int64_t index = 0;
  for (int i = 0; i < 3; i++) {
    ac_frame_range range =
        part == AC_PARTS ? (ac_frame_range){0, data->source->lengths[i]} : data->split->parts[part][i];
    ac_tensor *frames = ac_select(numbered_frames(3, 12), 0, i);
    for (int64_t first = range.first; first + 2 + leads <= range.end; first++) {
      const ac_value *item = set->sequence.item(&set->sequence, index++);
      OK(item);
      SAME(((ac_sample *)item->object)->input_fields, ac_slice(frames, 0, first, 2));
      SAME(((ac_sample *)item->object)->output_fields, ac_slice(frames, 0, first + 2, leads));
    }
  }
  ck_assert_int_eq(set->sequence.length, index);
}

TEST(windows_go_by_trajectory_and_start_and_cross_no_boundary) {
  ac_data *data = uneven("'split': {'train': 0.6, 'test': 0.4, 'by': 'time'}");
  for (int leads = 1; leads <= 3; leads++) {
    check_windows(data, AC_PARTS, leads);
    check_windows(data, AC_PART_TRAIN, leads);
    check_windows(data, AC_PART_TEST, leads);
  }
}

static void note_line(void *context, const char *line) { snprintf(context, 200, "%s", line); }

TEST(short_trajectories_are_reported_and_a_part_without_windows_is_refused) {
  ac_data *data = uneven("'split': {'train': [1, 2], 'test': [3, 3]}");
  char line[200] = "";
  ac_observer previous = ac_observer_set((ac_observer){note_line, .context = line});
  const ac_dataset *set = ac_dataset_new(data, AC_PART_TRAIN, 2, "leads");
  ac_observer_set(previous);
  OK(set);
  ck_assert_ptr_nonnull(strstr(line, "1 trajectories in the train part"));
  REFUSED(ac_dataset_new(data, AC_PART_TRAIN, 6, "leads"), "a window of 8 frames (2 in, 6 ahead)");
  REFUSED(ac_dataset_new(data, AC_PART_VALID, 1, "leads"), "the valid part of *.h5 is empty");
}

// As "trajectory:frame", counted from 1.
static const char *text_of(const ac_starts *starts) {
  const char *text = starts ? "" : NULL;
  for (int i = 0; starts && i < starts->count; i++)
    text =
        ac_text("%s%s%d:%d", text, i ? " " : "", (int)starts->items[i].trajectory + 1, (int)starts->items[i].frame + 1);
  return text;
}

TEST(every_nth_window_starts_again_in_each_trajectory) {
  const ac_dataset *set = ac_dataset_new(uneven("'outputs': 1"), AC_PARTS, 2, "leads");
  ck_assert_pstr_eq(text_of(ac_starts_of_windows(set, 3)), "1:2 1:5 3:2 3:5 3:8");
  ck_assert_pstr_eq(text_of(ac_starts_first(set)), "1:2 3:2");
}

TEST(thinning_takes_the_middle_of_equal_shares) {
  write_series("a.h5", numbered_frames(1, 13), NULL, NULL);
  ac_dataset *set = ac_dataset_new(data_of("'path': 'a.h5'"), AC_PARTS, 1, "leads");
  ac_dataset_thin(set, 4);
  ck_assert_int_eq(set->sequence.length, 4);
  for (int i = 0; i < 4; i++) ck_assert_int_eq(ac_dataset_start(set, i).frame, 3 * i + 1);
  ac_dataset_thin(set, 99);
  ck_assert_int_eq(set->sequence.length, 12);
}

static const char *listed(const ac_data *data, const char *json, bool in_test_part, int64_t leads) {
  const ac_value *list = ac_starts_check(test_json("%s", json), "starts");
  const ac_frame_range *ranges = in_test_part ? data->split->parts[AC_PART_TEST] : NULL;
  return list ? text_of(ac_starts_listed(data, list, ranges, leads, "starts")) : NULL;
}

TEST(listed_starts_count_from_one_or_from_the_end) {
  const ac_data *data = uneven("'split': {'train': [1, 2], 'test': [3, 3]}");
  ck_assert_pstr_eq(listed(data, "-1", false, 0), "1:7 2:3 3:12");
  ck_assert_pstr_eq(listed(data, "[[1, 2], [-1, -2]]", false, 0), "1:2 3:11");
  ck_assert_pstr_eq(listed(data, "[2, 9]", true, 3), "3:2 3:9");
  REFUSED(listed(data, "[2, 10]", true, 3), "starts[2]: a start at frame 10 needs frames 9 to 13");
  REFUSED(listed(data, "1", false, 0), "needs frames 0 to 1");
  REFUSED(listed(data, "[[1, 3]]", true, 1), "trajectory 1 is not in the test part");
  REFUSED(listed(data, "[[4, 3]]", false, 1), "none is number 4");
  REFUSED(listed(data, "0", false, 1), "counted from 1");
  REFUSED(listed(data, "'2000-01-01'", false, 1), "has no dates");
}

TEST(a_date_names_its_frame) {
  write_dated("a.nc", 0, 6, 8, "m", 0);
  const ac_data *data = data_of("'path': 'a.nc'");
  ck_assert_pstr_eq(listed(data, "['2000-01-02', '2000-01-01T06:00']", false, 0), "1:5 1:2");
  REFUSED(listed(data, "'2000-01-01T07:00'", false, 0), "to 2000-01-02T18:00:00 in steps of 6 hours");
}

static const ac_value *own_index(const ac_sequence *sequence, int64_t index) {
  (void)sequence;
  return ac_value_integer(index);
}

static ac_loader *counting(int64_t length, ac_loader_options options) {
  ac_sequence *sequence = ac_object_new(sizeof *sequence, NULL);
  *sequence = (ac_sequence){length, own_index};
  return ac_loader_new(sequence, options);
}

static ac_tensor *epoch_of(ac_loader *loader, int64_t epoch) {
  ac_tensor **batches = ac_array_new(loader->batches, sizeof(ac_tensor *));
  for (int i = 0; i < loader->batches; i++) batches[i] = ac_loader_batch(loader, epoch, i)->object;
  return ac_concat(batches, (int)loader->batches, 0);
}

TEST(a_loader_keeps_or_drops_its_last_batch) {
  IS(epoch_of(counting(5, (ac_loader_options){2}), 0), "int64[5] 0 1 2 3 4");
  IS(epoch_of(counting(5, (ac_loader_options){2, .drop_last = true}), 0), "int64[4] 0 1 2 3");
}

TEST(a_shuffle_is_a_permutation_that_depends_on_the_seed_and_epoch_alone) {
  ac_loader *loader = counting(23, (ac_loader_options){4, true, .seed = 1});
  ac_tensor *first = epoch_of(loader, 0), *second = epoch_of(loader, 1);
  for (int i = 0; i < 23; i++) NEAR(number_of(ac_sum(ac_equal_number(second, i), AC_ALL_AXES, false)), 1, 0);
  DIFFERENT(first, second);
  SAME(epoch_of(counting(23, (ac_loader_options){7, true, .seed = 1}), 1), second);
  DIFFERENT(epoch_of(counting(23, (ac_loader_options){4, true, .seed = 2}), 1), second);
}

TEST(collating_goes_through_lists_and_tables) {
  const ac_value *batch = ac_collate(test_json("[{'a': [1, true], 'b': 'x'}, {'a': [2.5, false], 'b': 'y'}]"));
  OK(batch);
  IS(ac_value_get(batch, "a")->items[0]->object, "float32[2] 1 2.5");
  IS(ac_value_get(batch, "a")->items[1]->object, "bool[2] 1 0");
  ck_assert_str_eq(ac_value_get(batch, "b")->items[1]->string, "y");
  REFUSED(ac_collate(test_json("[{'a': 1}, {'b': 1}]")), "item 2 lacks \"a\"");
  REFUSED(ac_collate(test_json("[[1], [1, 2]]")), "make them alike");
}
