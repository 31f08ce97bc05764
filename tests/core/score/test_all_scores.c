// Every value of reference/scores.h5 but the conformal ones and the gradients, and what must hold for every score.
#include "core/score/score.h"
#include "tests/core/score/score_cases.h"

// All that a case has values for.
static const ac_value *scores_of(score_case c) {
  const char *prefix = ac_text("%s/expected/", c.name);
  ac_value *scores = ac_value_list();
  for (int i = 0; i < c.stored->count; i++)
    if (strncmp(c.stored->keys[i], prefix, strlen(prefix)) == 0)
      ac_value_append(scores, score_by_case(c.stored->keys[i] + strlen(prefix)));
  ck_assert_int_ge(scores->count, 27);
  return scores;
}

static ac_scored_frame whole(score_case c) {
  const char *key = ac_text("%.*s/climatology", (int)strcspn(c.name, "/"), c.name);
  return (ac_scored_frame){
      .forecast = c.forecast, .truth = c.truth, .weights = c.weights, .climatology = tensor_named(c.stored, key)};
}

static void check_stored(score_case c, const char *key, ac_tensor *found) {
  check_elements(ac_text("%s/%s", c.name, key), found, case_tensor(c, key), 1e-8, strstr(key, "pscc") ? 1e-9 : 1e-12);
}

static void check_cases(void) {
  const ac_value *stored = reference("scores.h5");
  for (int k = 0; k < AC_COUNT(score_case_names); k++) {
    score_case c = score_case_named(stored, score_case_names[k]);
    const ac_scorer *scorer = ac_scorer_of_forecast((ac_scoring){scores_of(c), .diagnostics = true}, whole(c));
    OK(scorer);
    for (int i = 0; i < scorer->scores->count; i++) {
      const char *name = scorer->types[i]->component.name;
      check_stored(c, ac_text("expected/%s", name), ac_scorer_table(scorer, i, false, false));
      check_stored(c, ac_text("expected_by_lead/%s", name), ac_scorer_table(scorer, i, true, true));
    }
    check_stored(c, "extra/rank_histogram", ac_rank_histogram(whole(c), true, true));
    if (c.weights) continue;
    check_stored(c, "extra/coverage_by_level",
                 ac_move_axis(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_COVERAGE), 2, 0));
    check_stored(c, "extra/coverage_fair_by_level",
                 ac_move_axis(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_FAIR_COVERAGE), 2, 0));
  }
}

TEST(scalars_tables_and_diagnostics_match_the_reference) { with_each_instruction_set(check_cases); }

TEST(windows_match_the_reference) {
  score_case c = score_case_named(reference("scores.h5"), "case_1d");
  ac_scoring plan = {scores_of(c), .windows = ac_value_from_json("[[2, 3], [3, 99]]")};
  const ac_scorer *scorer = ac_scorer_of_forecast(plan, whole(c));
  ac_tensor *mean = ac_empty(AC_SCALAR_SHAPE, AC_FLOAT64, ac_cpu());
  int checked = 0;
  for (int i = 0; i < 2 * plan.scores->count; i++) {
    int first = 1 + i % 2, end = i % 2 ? 99 : 3;
    const char *key = ac_text("window_%d_%d/%s", first, end, scorer->types[i / 2]->component.name);
    if (!ac_table_tensor(c.stored, ac_text("case_1d/%s", key))) continue;
    ck_assert(ac_scorer_mean(scorer, i / 2, first, end, -1, mean->data));
    check_stored(c, key, mean);
    checked++;
  }
  ck_assert_int_eq(checked, 16);
}

static void add_sums(const ac_scorer *to, const ac_scorer *from) {
  ac_sums a = ac_scorer_sums(to), b = ac_scorer_sums(from);
  for (int64_t k = 0; k < a.count; k++) a.values[k] += b.values[k];
}

// As on two ranks that take turns, from the last lead back, on the checking device. Each sample is a group.
static ac_scorer *score_in_pieces(score_case c, const ac_value *scores, int64_t batch) {
  static const int64_t numbers[] = {0, 1, 2};
  ac_scoring plan = {.scores = scores,
                     .leads = 4,
                     .channels = 2,
                     .members = 5,
                     .grid = AC_SHAPE(32),
                     .samples = 3,
                     .groups = 3,
                     .diagnostics = true,
                     .spectra = true};
  ac_scorer *ranks[] = {ac_scorer_plan(plan), ac_scorer_plan(plan)};
  ac_tensor *forecast = ac_to(c.forecast, ac_device_open("check"));
  for (int64_t first = 0; first < 3; first += batch) {
    for (int64_t lead = 3; lead >= 0; lead--) {
      ac_scored_frame frame = whole(c);
      frame.forecast = ac_select(ac_slice(forecast, 0, first, AC_MIN(batch, 3 - first)), 2, lead);
      frame.truth = ac_select(ac_slice(c.truth, 0, first, AC_MIN(batch, 3 - first)), 1, lead);
      frame.samples = frame.groups = numbers + first;
      OK(ac_scorer_add(ranks[(first + lead) % 2], lead, frame));
    }
  }
  OK(ac_scorer_finish(ranks[0]) && ac_scorer_finish(ranks[1]));
  add_sums(ranks[0], ranks[1]);
  return ranks[0];
}

TEST(a_forecast_scores_the_same_however_it_is_batched) {
  score_case c = score_case_named(reference("scores.h5"), "case_1d");
  const ac_value *scores =
      ac_value_append((ac_value *)scores_of(c), component("score", "{'type': 'variogram', 'samples': 9}"));
  const ac_scorer *once = ac_scorer_of_forecast((ac_scoring){scores, .diagnostics = true, .spectra = true}, whole(c));
  for (int64_t batch = 1; batch <= 3; batch++) {
    const ac_scorer *pieces = score_in_pieces(c, scores, batch);
    for (int i = 0; i < 2 * scores->count; i++)
      CLOSE(ac_scorer_table(pieces, i / 2, i % 2, true), ac_scorer_table(once, i / 2, i % 2, true), 1e-13);
    for (ac_diagnostic which = 0; which <= AC_DIAGNOSTIC_WAVENUMBERS; which++)
      CLOSE(ac_scorer_diagnostic(pieces, which), ac_scorer_diagnostic(once, which), 1e-13);
  }
}

static ac_tensor *redrawn(ac_tensor *x) {
  return ac_concat(AC_TENSORS(ac_slice(x, 0, 0, 1), ac_slice(x, 0, 2, 1), ac_slice(x, 0, 2, 1)), 0);
}

TEST(a_resampling_of_groups_scores_as_the_resampled_forecast) {
  score_case c = score_case_named(reference("scores.h5"), "case_1d"), drawn = c;
  drawn.forecast = redrawn(c.forecast);
  drawn.truth = redrawn(c.truth);
  const ac_value *scores = scores_of(c);
  const ac_scorer *grouped = score_in_pieces(c, scores, 2),
                  *expected = ac_scorer_of_forecast((ac_scoring){scores}, whole(drawn));
  ac_tensor *mean = ac_empty(AC_SCALAR_SHAPE, AC_FLOAT64, ac_cpu());
  for (int i = 0; i < scores->count; i++) {
    ck_assert(ac_scorer_resampled_mean(grouped, i, 0, 4, -1, (double[]){1, 0, 2}, mean->data));
    CLOSE(mean, ac_scorer_table(expected, i, false, false), 1e-13);
  }
}

TEST(many_draws_at_once_give_the_bits_of_one_at_a_time) {
  score_case c = score_case_named(reference("scores.h5"), "case_1d");
  const ac_value *scores = scores_of(c);
  const ac_scorer *grouped = score_in_pieces(c, scores, 2);
  enum { GROUPS = 3, DRAWS = 4 };
  const double times[GROUPS * DRAWS] = {1, 0, 3, 0, 0, 2, 0, 0, 2, 1, 0, 0};
  for (int score = 0; score < scores->count; score++) {
    for (int64_t first = 0; first < 4; first += 3) {
      double values[DRAWS], expected = 0;
      bool defined[DRAWS];
      ac_draws draws = {.times = times, .count = DRAWS, .stride = DRAWS};
      ac_scorer_drawn_means(grouped, score, first, 4, 0, draws, values, defined);
      for (int i = 0; i < DRAWS; i++) {
        const double draw[GROUPS] = {times[i], times[DRAWS + i], times[2 * DRAWS + i]};
        ck_assert(defined[i] == ac_scorer_resampled_mean(grouped, score, first, 4, 0, draw, &expected));
        ck_assert(!defined[i] || values[i] == expected || (isnan(values[i]) && isnan(expected)));
      }
      ck_assert(!defined[DRAWS - 1]);
    }
  }
}

static ac_tensor *score(const char *json, ac_scored_frame frame, bool table) {
  return ac_scorer_table(ac_scorer_of_forecast((ac_scoring){AC_LIST_OF(component("score", json))}, frame), 0, table,
                         table);
}

TEST(a_perfect_ensemble_reads_its_nominal_fair_coverage) {
  static const int sizes[] = {2, 8, 50};
  for (int k = 0; k < AC_COUNT(sizes); k++) {
    ac_scored_frame frame = {ac_normal(1, AC_SHAPE(1, sizes[k], 1, 20000, 1), ac_cpu()),
                             ac_normal(2, AC_SHAPE(1, 1, 20000, 1), ac_cpu())};
    const ac_scorer *scorer = ac_scorer_of_forecast(
        (ac_scoring){AC_LIST_OF(score_by_case("coverage_fair"), score_by_case("coverage")), .diagnostics = true},
        frame);
    const double *fair = values_of(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_FAIR_COVERAGE));
    // Four standard errors of a share of 20000.
    for (int i = 0; i < AC_STANDARD_LEVELS; i++) ck_assert_double_eq_tol(fair[i], ac_standard_level(i), 0.014);
    ck_assert_double_eq_tol(number_of(ac_scorer_table(scorer, 0, false, false)), 0.95, 0.006);
    ck_assert_double_lt(number_of(ac_scorer_table(scorer, 1, false, false)), 0.93);
  }
}

TEST(points_left_out_affect_nothing_and_a_nan_spoils_its_own_cell) {
  score_case c = masked_score_case(reference("scores.h5")), spoilt = c;
  spoilt.forecast = spoil_left_out(c, c.forecast, NAN);
  spoilt.truth = spoil_left_out(c, c.truth, INFINITY);
  ac_scoring plan = {scores_of(c)};
  const ac_scorer *clean = ac_scorer_of_forecast(plan, whole(c)), *found = ac_scorer_of_forecast(plan, whole(spoilt));
  for (int i = 0; i < plan.scores->count; i++)
    SAME(ac_scorer_table(found, i, false, true), ac_scorer_table(clean, i, false, true));

  spoilt = c = score_case_named(c.stored, "case_ties");
  spoilt.forecast = ac_clone(c.forecast);
  *element_at(ac_select(spoilt.forecast, 1, 2), 4) = NAN; // the first lead and second channel
  plan.scores = ac_value_append((ac_value *)scores_of(c), component("score", "{'type': 'variogram', 'samples': 2}"));
  clean = ac_scorer_of_forecast(plan, whole(c)), found = ac_scorer_of_forecast(plan, whole(spoilt));
  for (int i = 0; i < plan.scores->count; i++) {
    ac_tensor *expected = ac_scorer_table(clean, i, true, true);
    ((double *)expected->data)[1] = NAN;
    check_elements(clean->types[i]->component.name, ac_scorer_table(found, i, true, true), expected, 0, 0);
  }
}

TEST(a_member_is_scored_alone) {
  ac_scored_frame all = whole(score_case_named(reference("scores.h5"), "case_1d")), one = all;
  one.forecast = ac_slice(all.forecast, 1, 3, 1);
  static const char *const names[] = {"linf", "acc", "drift", "pscc_mid"};
  for (int i = 0; i < AC_COUNT(names); i++)
    CLOSE(score(ac_text("'%s_member_3'", names[i]), all, true), score(ac_text("'%s'", names[i]), one, true), 1e-12);
  REFUSED(score("'mae_member_5'", all, false), "needs at least 6 members, but there are 5");
  REFUSED(ac_registry_find("score", "crps_member_0"), "deterministic and spectral");
  REFUSED(ac_registry_find("score", "mae_member_-1"), "a member's number");
}

TEST(drift_is_the_weighted_mean_error) {
  ac_scored_frame frame = {ac_reshape(VECTOR(AC_FLOAT32, 1, 2, 3, -6), AC_SHAPE(1, 2, 1, 2, 1)),
                           zeros(AC_SHAPE(1, 1, 2, 1)), VECTOR(AC_FLOAT32, 1, 3)};
  IS(score("'drift'", frame, false), "float64[] -1");
}

TEST(margins_widen_the_intervals_of_their_levels) {
  ac_tensor *forecast = ac_reshape(VECTOR(AC_FLOAT32, 4, 4, 4, 0, 0, NAN), AC_SHAPE(1, 2, 3, 1));
  ac_tensor *truth = ac_reshape(VECTOR(AC_FLOAT32, 2, 3.5, NAN), AC_SHAPE(1, 3, 1));
  const double level = 0.5;
  IS(ac_reshape(ac_interval_ends(forecast, &level, 1), AC_SHAPE(6)), "float64[6] 1 1 nan 3 3 nan");
  ac_scoring plan = {.scores =
                         AC_LIST_OF(component("score", "{'type': 'coverage', 'level': 0.5}"),
                                    component("score", "{'type': 'winkler', 'level': 0.5}"), score_by_case("coverage")),
                     .leads = 1,
                     .channels = 1,
                     .members = 2,
                     .margin_levels = &level,
                     .margin_count = 1};
  ac_scorer *scorer = ac_scorer_plan(plan);
  OK(ac_scorer_add(scorer, 0,
                   (ac_scored_frame){forecast, truth, .margins = ac_reshape(VECTOR(AC_FLOAT64, 0.5), AC_SHAPE(1, 1))}));
  IS(ac_scorer_table(scorer, 0, false, false), "float64[] 1");
  IS(ac_scorer_table(scorer, 1, false, false), "float64[] 3");
  ck_assert(!ac_scorer_mean(scorer, 2, 0, 1, -1, &(double){0}));
}

TEST(a_wave_has_its_power_in_one_ring) {
  ac_tensor *wave = ac_reshape(VECTOR(AC_FLOAT32, 1, 0, -1, 0, 1, 0, -1, 0), AC_SHAPE(1, 1, 8, 1));
  ac_scored_frame frame = {ac_reshape_axes(ac_multiply_number(wave, 3), 1, 1, AC_SHAPE(1)), wave};
  const ac_scorer *scorer = ac_scorer_of_forecast((ac_scoring){ac_value_list(), .spectra = true}, frame);
  IS(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_WAVENUMBERS), "float64[4] 0.125 0.25 0.375 0.5");
  IS(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_TRUTH_SPECTRUM), "float64[1, 1, 4] 0 2 0 0");
  IS(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_MEMBER_SPECTRUM), "float64[1, 1, 4] 0 18 0 0");
}

TEST(the_sampled_variogram_estimates_the_exact_one) {
  score_case c = score_case_named(reference("scores.h5"), "case_2d_odd/weighted");
  CLOSE(score("{'type': 'variogram', 'samples': 4000}", whole(c), false), case_tensor(c, "expected/variogram"), 0.03);
}

TEST(what_cannot_be_scored_is_refused) {
  ac_scoring plan = {.scores = AC_LIST_OF(score_by_case("variogram")),
                     .leads = 10,
                     .channels = 2,
                     .members = 16,
                     .grid = AC_SHAPE(64, 64),
                     .samples = 8};
  REFUSED(ac_scoring_check(plan), "samples = 1024");
  plan.scores = AC_LIST_OF(component("score", "{'type': 'variogram', 'samples': 1024}"));
  OK(ac_scoring_check(plan));
  ac_scored_frame frame = whole(score_case_named(reference("scores.h5"), "case_2d_odd/weighted"));
  frame.climatology = zeros(AC_SHAPE(3));
  REFUSED(score("'acc'", frame, false), "a climatology of one frame's shape [9, 13, 3]");
  frame.climatology = NULL;
  REFUSED(score("'acc'", frame, false), "needs a climatology");
  REFUSED(score("'pscc'", (ac_scored_frame){zeros(AC_SHAPE(1, 1, 1, 1, 1)), zeros(AC_SHAPE(1, 1, 1, 1))}, false),
          "too small");
}
