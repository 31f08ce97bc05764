// The pointwise scores against the Python package's figures.
#include "core/score/score.h"
#include "tests/core/score/score_cases.h"

static const char *const names[] = {"mae", "mse", "rmse", "vrmse", "crps", "fcrps", "afcrps", "spread", "ssr"};

static ac_tensor *score(const char *name, score_case c, bool table) {
  ac_scoring plan = {AC_LIST_OF(score_by_case(name))};
  return ac_scorer_table(ac_scorer_of_forecast(plan, (ac_scored_frame){c.forecast, c.truth, c.weights}), 0, table,
                         table);
}

static void check_stored(score_case c, const char *group, const char *name, ac_tensor *found) {
  const char *key = ac_text("%s/%s", group, name);
  check_elements(ac_text("%s/%s", c.name, key), found, case_tensor(c, key), 1e-8, 1e-12);
}

static void check_cases(void) {
  const ac_value *stored = reference("scores.h5");
  for (int k = 0; k < AC_COUNT(score_case_names); k++) {
    score_case c = score_case_named(stored, score_case_names[k]);
    for (int i = 0; i < AC_COUNT(names); i++) {
      check_stored(c, "expected", names[i], score(names[i], c, false));
      check_stored(c, "expected_by_lead", names[i], score(names[i], c, true));
    }
  }
}

TEST(scalars_and_tables_match_the_reference) { with_each_instruction_set(check_cases); }

// The file has windows for only some scores. For the others, a window is the mean of its rows of the by-lead table.
static void check_window(score_case c, const ac_scorer *scorer, int score, int first, int end) {
  ac_tensor *mean = ac_empty(AC_SCALAR_SHAPE, AC_FLOAT64, ac_cpu());
  ck_assert(ac_scorer_mean(scorer, score, first, end, -1, mean->data));
  const char *key = ac_text("%s/window_%d_%d/%s", c.name, first, end, names[score]);
  ac_tensor *table = case_tensor(c, ac_text("expected_by_lead/%s", names[score]));
  ac_tensor *expected = ac_table_tensor(c.stored, key);
  if (!expected) expected = ac_mean(ac_slice(table, 0, first, AC_MIN(end, scorer->leads) - first), AC_ALL_AXES, false);
  check_elements(key, mean, expected, 1e-8, 1e-12);
}

TEST(windows_match_the_reference_when_samples_come_in_uneven_batches) {
  score_case c = score_case_named(reference("scores.h5"), "case_1d");
  ac_value *scores = ac_value_list();
  for (int i = 0; i < AC_COUNT(names); i++) ac_value_append(scores, score_by_case(names[i]));
  ac_scorer *scorer = ac_scorer_plan((ac_scoring){.scores = scores, .leads = 4, .channels = 2, .members = 5});
  for (int batch = 0; batch < 2; batch++)
    for (int lead = 0; lead < 4; lead++)
      OK(ac_scorer_add(scorer, lead,
                       (ac_scored_frame){ac_select(ac_slice(c.forecast, 0, batch, batch + 1), 2, lead),
                                         ac_select(ac_slice(c.truth, 0, batch, batch + 1), 1, lead)}));
  for (int i = 0; i < AC_COUNT(names); i++) {
    check_window(c, scorer, i, 1, 3);
    check_window(c, scorer, i, 2, 99);
    ck_assert(!ac_scorer_mean(scorer, i, 4, 9, -1, &(double){0}));
  }
}

TEST(points_that_are_left_out_affect_no_score) {
  score_case c = masked_score_case(reference("scores.h5"));
  static const float values[] = {1e30f, INFINITY, NAN};
  for (int k = 0; k < AC_COUNT(values); k++) {
    score_case spoilt = c;
    spoilt.forecast = spoil_left_out(c, c.forecast, values[k]);
    spoilt.truth = spoil_left_out(c, c.truth, -values[k]);
    for (int i = 0; i < AC_COUNT(names); i++) SAME(score(names[i], spoilt, true), score(names[i], c, true));
  }
}

TEST(a_nan_in_any_member_spoils_its_own_cell_alone) {
  score_case c = score_case_named(reference("scores.h5"), "case_1d");
  for (int member = 0; member < 5; member++) {
    score_case spoilt = c;
    spoilt.forecast = ac_clone(c.forecast);
    *element_at(ac_select(spoilt.forecast, 1, member), 3) = NAN; // the first lead and second channel
    for (int i = 0; i < AC_COUNT(names); i++) {
      ac_tensor *expected = score(names[i], c, true);
      ((double *)expected->data)[1] = NAN;
      check_elements(names[i], score(names[i], spoilt, true), expected, 0, 0);
    }
  }
}

TEST(a_cell_with_no_valid_point_is_left_out_of_the_means) {
  score_case c = {.forecast = ac_reshape(VECTOR(AC_FLOAT32, 1, 2, 4, 8, 16, 32), AC_SHAPE(2, 1, 3, 1, 1)),
                  .truth = ac_reshape(VECTOR(AC_FLOAT32, 0, 0, NAN, 0, NAN, NAN), AC_SHAPE(2, 3, 1, 1))};
  IS(score("mae", c, true), "float64[3, 1] 4.5 2 nan");
  IS(score("mae", c, false), "float64[] 3.25");
}

TEST(one_member_has_a_crps_but_no_spread) {
  score_case c = score_case_named(reference("scores.h5"), "case_1d");
  c.forecast = ac_slice(c.forecast, 1, 0, 1);
  CLOSE(score("crps", c, true), score("mae", c, true), 1e-15);
  static const char *const needy[] = {"fcrps", "afcrps", "spread", "ssr"};
  for (int i = 0; i < AC_COUNT(needy); i++) REFUSED(score(needy[i], c, false), "needs at least 2 members");
}

TEST(misshapen_arguments_are_refused) {
  score_case c = {.forecast = zeros(AC_SHAPE(1, 2, 3, 4, 1)), .truth = zeros(AC_SHAPE(1, 2, 4, 1))};
  REFUSED(score("mae", c, false), "got [1, 2, 3, 4, 1] and [1, 2, 4, 1]");
  c.truth = zeros(AC_SHAPE(1, 3, 4, 1));
  c.weights = zeros(AC_SHAPE(5));
  REFUSED(score("mae", c, false), "weights of the grid's shape [4]");
}
