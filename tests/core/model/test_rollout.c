// Rollouts: windows, teacher forcing, noise, masks and gradients.
#include "core/train/loss.h"
#include "tests/core/model/models.h"

// The trajectory is 1 to 7, with two frames in and three out.
static ac_tensor *example(const char *encoder, ac_rollout_options options) {
  ac_model *model =
      model_of(FIELD_U ", 'inputs': 2, 'outputs': 3, 'grid': [1]", ac_text(PLAIN_SUMMER ", 'encoder': '%s'", encoder));
  ac_batch *batch = batch_of((ac_batch){.input_fields = FRAMES(1, 1, 2), .output_fields = FRAMES(1, 3, 4, 5, 6, 7)});
  return flat(roll_out(model, batch, options, 8));
}

TEST(the_first_stride_frames_become_leads_and_join_the_window) {
  IS(example("permute_concat", (ac_rollout_options){.stride = 2}), "float32[8] 3 4 7 8 15 16 31 32");
  IS(example("identity", (ac_rollout_options){.stride = 2}), "float32[8] 3 4 7 8 15 16 31 32");
  IS(example("permute_concat", (ac_rollout_options){.stride = 1}), "float32[8] 3 5 8 13 21 34 55 89");
  IS(example("permute_concat", (ac_rollout_options){0}), "float32[8] 3 4 5 9 10 11 21 22");
  REFUSED(example("permute_concat", (ac_rollout_options){.stride = 4}), "at most the 3 frames");
}

TEST(teacher_forcing_lasts_while_a_whole_stride_of_truth_remains) {
  IS(example("permute_concat", (ac_rollout_options){.stride = 2, .teacher_forcing = 1}),
     "float32[8] 3 4 7 8 11 12 23 24");
}

TEST(teacher_forcing_is_drawn_for_each_sample_and_call_and_shared_by_members) {
  enum { SAMPLES = 400 };
  ac_batch *one = batch_of((ac_batch){.input_fields = FRAMES(1, 0), .output_fields = FRAMES(1, 1, 2)});
  ac_tensor *leads = roll_out(model_of(FIELD_U ", 'grid': [1]", PLAIN_SUMMER), ac_batch_repeat(one, SAMPLES),
                              (ac_rollout_options){.members = 2, .teacher_forcing = 0.25}, 3);
  SAME(ac_select(leads, 1, 0), ac_select(leads, 1, 1));
  // The last lead is 2 if the second call was forced, and 1 if only the first was. The bounds are four deviations.
  for (int last = 1; last <= 2; last++) {
    ac_tensor *hits = ac_cast(ac_equal_number(ac_select(leads, 2, 2), last), AC_FLOAT32);
    NEAR(number_of(ac_mean(hits, AC_ALL_AXES, false)), last == 2 ? 0.25 : 0.25 * 0.75, 0.08);
  }
}

static ac_model *noisy_model(const char *grid) {
  return model_of(ac_text(FIELD_U ", 'grid': %s", grid), "'processor': {'type': 'summer', 'noise': 1}");
}

TEST(noise_does_not_depend_on_batching_or_on_pieces_of_the_ensemble) {
  ac_model *model = noisy_model("[3]");
  ac_batch *batch = random_batch(model->layout, 3, 1);
  ac_tensor *whole = roll_out(model, batch, (ac_rollout_options){.members = 5, .stream = 9}, 4);
  SAME(roll_out(model, ac_batch_slice(batch, 1, 2), (ac_rollout_options){.members = 5, .stream = 9}, 4),
       ac_slice(whole, 0, 1, 2));
  SAME(roll_out(model, batch, (ac_rollout_options){.members = 2, .first_member = 3, .stream = 9}, 4),
       ac_slice(whole, 1, 3, 2));
  DIFFERENT(roll_out(model, batch, (ac_rollout_options){.members = 5, .stream = 10}, 4), whole);
}

TEST(rows_that_go_through_in_groups_keep_their_own_noise) {
  ac_model *model = noisy_model("[160, 160]");
  ac_batch *batch = random_batch(model->layout, 1, 1);
  ac_tensor *whole = roll_out(model, batch, (ac_rollout_options){.members = 5}, 1);
  ck_assert_int_lt(seen_by(model)->input->shape.size[0], 5);
  for (int member = 0; member < 5; member++)
    SAME(roll_out(model, batch, (ac_rollout_options){.first_member = member}, 1), ac_slice(whole, 1, member, 1));
}

TEST(every_sample_member_and_call_has_noise_of_its_own) {
  ac_model *model = noisy_model("[1]");
  for (int with_origin = 0; with_origin < 2; with_origin++) {
    ac_batch *batch = batch_of(
        (ac_batch){.input_fields = zeros(AC_SHAPE(2, 1, 1, 1)), .origin = with_origin ? origins_of(2, 0) : NULL});
    ac_tensor *leads = roll_out(model, batch, (ac_rollout_options){.members = 2}, 2), *first = ac_select(leads, 2, 0);
    const double *steps = values_of(ac_stack(AC_TENSORS(first, ac_subtract(ac_select(leads, 2, 1), first)), 0));
    for (int i = 0; i < 8; i++)
      for (int j = 0; j < i; j++) ck_assert_double_gt(fabs(steps[i] - steps[j]), 1e-4);
  }
}

#define SMALL_FNO "'processor': {'type': 'fno', 'modes': [4], 'width': 3, 'layers': 1, 'noise': 2}"

TEST(a_missing_cell_stays_missing_and_is_fed_back_as_the_mean) {
  ac_model *model = model_of("'fields': [{'name': 'u'}, {'name': 'v'}], 'grid': [2]", "'processor': 'summer'");
  ac_batch *batch = batch_of((ac_batch){.input_fields = ac_reshape(FRAMES(1, 12, NAN, 12, 24), AC_SHAPE(1, 1, 2, 2))});
  IS(flat(roll_out(model, batch, (ac_rollout_options){0}, 2)), "float32[8] 12 nan 14 32 12 nan 20 44");
  IS(seen_by(model)->input, "float32[1, 2, 2] 1 0 2 3");
  IS(ac_isnan(ac_rollout_mask(ac_rollout_new(model, batch, (ac_rollout_options){1}))), "bool[1, 2, 2] 0 1 0 0");
}

TEST(teacher_forcing_does_not_bring_back_a_missing_cell) {
  ac_model *model = model_of("'fields': [{'name': 'u'}, {'name': 'v'}], 'grid': [1]", PLAIN_SUMMER);
  ac_batch *batch = batch_of((ac_batch){.input_fields = FRAMES(2, 1, NAN), .output_fields = FRAMES(2, 5, 100)});
  IS(flat(roll_out(model, batch, (ac_rollout_options){.teacher_forcing = 1}, 2)), "float32[4] 1 nan 5 nan");
}

TEST(a_missing_cell_does_not_spread_through_an_fno) {
  ac_model *model = model_of(FIELD_U ", 'inputs': 2, 'grid': [6]", SMALL_FNO);
  ac_batch *batch = random_batch(model->layout, 1, 1);
  *element_at(batch->input_fields, 1) = *element_at(batch->input_fields, 6 + 4) = NAN; // in the first and last frames
  IS(flat(ac_isnan(roll_out(model, batch, (ac_rollout_options){0}, 2))), "bool[12] 0 0 0 0 1 0 0 0 0 0 1 0");
}

TEST(diagnostics_are_not_fed_back_and_are_missing_where_training_never_had_them) {
  ac_model *model =
      model_of(FIELD_U ", 'diagnostics': [{'name': 'rain'}], 'grid': [2]", PLAIN_SUMMER ", 'residual': true");
  *element_at(model->normalization->climatology, 3) = NAN;
  ac_batch *batch = batch_of((ac_batch){.input_fields = ac_reshape(FRAMES(1, 1, 10), AC_SHAPE(1, 1, 2, 1))});
  IS(flat(roll_out(model, batch, (ac_rollout_options){0}, 2)), "float32[8] 2 2 20 nan 4 3 40 nan");
  batch = batch_of((ac_batch){.input_fields = FRAMES(1, 1)});
  IS(flat(roll_out(model, batch, (ac_rollout_options){.elsewhere = true}, 1)), "float32[2] 2 2");
  REFUSED(ac_rollout_new(model, batch, (ac_rollout_options){.members = 1}), "the model was trained on [2]");
}

typedef struct {
  ac_model *model;
  ac_batch *batch;
} unrolled;

static ac_tensor *unrolled_loss(void *context) {
  const unrolled *u = context;
  ac_rollout *rollout = ac_rollout_new(u->model, u->batch, (ac_rollout_options){.members = 2, .stride = 1});
  ac_tensor *calls[3];
  for (int i = 0; i < AC_COUNT(calls); i++) OK(calls[i] = ac_rollout_advance(rollout, true));
  ac_tensor *truth = ac_missing_like(ac_slice(u->batch->output_fields, 1, 0, 3),
                                     ac_reshape_axes(ac_rollout_mask(rollout), 1, 1, AC_SHAPE(1)));
  return ac_loss_of(component("loss", "'mse'"), ac_cast(ac_concat(calls, 3, 2), AC_FLOAT64), truth, NULL);
}

TEST(gradients_through_three_calls_match_finite_differences) {
  static const char *const variants[] = {"'residual': true", "'encoder': 'identity'"};
  for (int i = 0; i < AC_COUNT(variants); i++) {
    ac_model *model =
        model_of(EVERY_ROLE ", 'inputs': 2, 'outputs': 2, 'grid': [5]", ac_text(SMALL_FNO ", %s", variants[i]));
    // Larger weights make each call depend strongly on the one before.
    for (int k = 0; k < model->parameters->count; k++) {
      ac_tensor *weight = real_view(model->parameters->items[k]->object);
      OK(ac_copy_into(weight, ac_multiply_number(weight, 2)));
    }
    unrolled u = {model, random_batch(model->layout, 2, 4)};
    *element_at(u.batch->input_fields, 7) = NAN;
    check_gradients(model->parameters, unrolled_loss, &u, 4e-3f, 2e-3);
  }
}

TEST(pulling_leads_records_nothing_on_the_tape) {
  ac_model *model = model_of(FIELD_U ", 'grid': [4]", SMALL_FNO);
  ac_rollout *rollout = ac_rollout_new(model, random_batch(model->layout, 1, 1), (ac_rollout_options){1});
  ck_assert(!ac_rollout_next(rollout)->requires_grad && ac_tape_enabled());
}

static size_t peak_of(ac_model *model, const ac_batch *batch, int leads) {
  ac_scope scope = ac_scope_enter();
  ac_pool_reset_peak(ac_cpu());
  ac_rollout *rollout = ac_rollout_new(model, batch, (ac_rollout_options){.members = 2});
  int64_t objects = 0;
  for (int lead = 1; lead <= leads; lead++) {
    ac_scope inner = ac_scope_enter();
    OK(ac_scope_finish(inner, ac_rollout_next(rollout)));
    if (lead == 10) objects = ac_object_count();
  }
  ck_assert_int_eq(ac_object_count(), objects);
  ac_scope_leave(scope);
  return ac_pool_usage_of(ac_cpu()).peak;
}

TEST(a_thousand_leads_peak_no_higher_than_twenty) {
  ac_model *model = model_of(FIELD_U ", 'clocks': [{'name': 'time_of_day'}], 'calendar': 'standard', 'step': 3600, "
                                     "'inputs': 2, 'grid': [16]",
                             SMALL_FNO);
  ac_batch *batch = random_batch(model->layout, 2, 1);
  peak_of(model, batch, 10); // the FNO keeps what it works out for the grid
  size_t brief = peak_of(model, batch, 20);
  ck_assert_uint_le(peak_of(model, batch, 1000), brief);
}
