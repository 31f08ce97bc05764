// The model's scaling, residual prediction, encoding and refusals.
#include "tests/core/model/models.h"

#define ONE_POINT EVERY_ROLE ", 'grid': [1]"

// With the made-up statistics these become 1; 2 and 3; 4; and 5.
static ac_batch point_fields(void) {
  return (ac_batch){.input_fields = FRAMES(1, 12),
                    .forcing_fields = FRAMES(1, 9, 13),
                    .constant_fields = ac_reshape(FRAMES(1, 34), AC_SHAPE(1, 1, 1)),
                    .constant_scalars = ac_reshape(FRAMES(1, 5.5), AC_SHAPE(1, 1))};
}

static ac_tensor *predict(ac_model *model, ac_batch fields) {
  return flat(roll_out(model, batch_of(fields), (ac_rollout_options){0}, 1));
}

static void check_prediction(const char *keys, const char *seen, const char *predicted) {
  ac_model *model = model_of(ONE_POINT, ac_text("'processor': 'summer', %s", keys));
  IS(predict(model, point_fields()), predicted);
  IS(flat(seen_by(model)->input), seen);
}

TEST(each_role_is_scaled_by_its_own_statistics) {
  check_prediction("'normalization': 'data'", "float32[5] 1 4 5 2 3", "float32[2] 40 84");
  check_prediction("'normalize_scalars': false", "float32[5] 1 4 5.5 2 3", "float32[2] 41 86");
  check_prediction("'normalization': 'none'", "float32[5] 12 34 5.5 9 13", "float32[2] 73.5 74.5");
  check_prediction("'encoder': 'identity'", "float32[3] 1 2 3", "float32[2] 22 48");
}

TEST(a_residual_model_adds_a_scaled_change_to_the_state_but_not_to_diagnostics) {
  check_prediction("'residual': true", "float32[5] 1 4 5 2 3", "float32[2] 19.5 84");
  check_prediction("'residual': true, 'normalization': 'none'", "float32[5] 12 34 5.5 9 13", "float32[2] 85.5 74.5");
}

TEST(stated_figures_replace_the_measured_ones) {
  check_prediction("'normalization': {'mean': 4, 'std': {'rain': 1, 'u': 8}}", "float32[5] 1 4 5 2 3",
                   "float32[2] 124 20");
  check_prediction("'residual': true, 'normalization': {'mean': 4, 'std': 8, 'output_mean': [1, 2], 'output_std': 3}",
                   "float32[5] 1 4 5 2 3", "float32[2] 58 50");
  REFUSED(try_model(ONE_POINT, "'processor': 'summer', 'normalization': {'mean': [1, 2, 3], 'std': 1}"),
          "normalization.mean: expected one number, or one for each of u, rain");
  REFUSED(model_options("'normalization': {'mean': 0, 'std': [1, 0]}"), "normalization.std");
}

TEST(scalars_condition_the_processor_unless_cond_is_zero) {
  ac_model *model = model_of(ONE_POINT, "'processor': 'summer', 'encoder': 'identity'");
  OK(predict(model, point_fields()));
  IS(seen_by(model)->cond, "float32[1, 1] 5");
  ck_assert_str_eq(ac_model_unused_constants(model), "height");
  model = model_of(ONE_POINT, "'processor': {'type': 'summer', 'cond': 0}, 'encoder': 'identity'");
  OK(predict(model, point_fields()));
  ck_assert_ptr_null(seen_by(model)->cond);
  ck_assert_str_eq(ac_model_unused_constants(model), "height, drag");
}

TEST(decoding_encoded_outputs_gives_them_back) {
  static const char *const variants[] = {
      "'residual': false",
      "'residual': true",
      "'encoder': 'identity'",
      "'encoder': {'type': 'permute_concat', 'order': 't c'}",
      "'normalization': {'mean': 1, 'std': 2, 'output_mean': [3, 4], 'output_std': [5, 6]}",
  };
  for (int i = 0; i < AC_COUNT(variants); i++) {
    ac_model *model = model_of(EVERY_ROLE ", 'inputs': 2, 'outputs': 3, 'grid': [4, 3]",
                               ac_text("'processor': 'summer', %s", variants[i]));
    ac_batch *batch = random_batch(model->layout, 2, 3);
    const ac_encoded_batch *encoded = ac_model_encode(model, batch);
    OK(encoded);
    CLOSE(ac_model_decode(model, encoded->encoded_output_fields, encoded), batch->output_fields, 2e-6);
  }
}

TEST(encoding_mapping_and_decoding_make_a_forecast) {
  ac_model *model = model_of(EVERY_ROLE ", 'outputs': 2, 'grid': [4]",
                             "'processor': 'summer', 'normalization': {'mean': 1, 'std': 2, 'output_std': [5, 6]}");
  ac_batch *batch = random_batch(model->layout, 2, 4);
  const ac_encoded_batch *encoded = ac_model_encode(model, batch);
  OK(encoded);
  ac_tensor *latent = ac_processor_map(model->processor, encoded->encoded_inputs, (ac_context){encoded->global_cond});
  CLOSE(ac_model_decode(model, latent, NULL), ac_select(roll_out(model, batch, (ac_rollout_options){0}, 2), 1, 0),
        1e-6);
}

TEST(climatology_fills_its_gaps_with_the_mean_over_the_grid) {
  ac_model *model = model_of("'fields': [{'name': 'u'}, {'name': 'v'}], 'grid': [3]", PLAIN_SUMMER);
  OK(ac_copy_into(model->normalization->climatology, ac_reshape(FRAMES(1, 1, 10, NAN, 20, 4, NAN), AC_SHAPE(3, 2))));
  IS(ac_model_climatology(model), "float32[3, 2] 1 10 2.5 20 4 15");
}

TEST(a_batch_that_does_not_fit_is_refused) {
  ac_model *model = model_of(ONE_POINT, PLAIN_SUMMER);
  ac_batch fields = point_fields();
  fields.input_fields = FRAMES(1, 1, 2);
  REFUSED(predict(model, fields), "the model takes [batch, 1 frames, 1 space axes, 1]");
  fields.input_fields = FRAMES(2, 1, 2);
  REFUSED(predict(model, fields), "the model takes 1 channel there (u)");
  fields = point_fields();
  fields.constant_fields = NULL;
  REFUSED(predict(model, fields), "lacks constant_fields: height");
  fields = point_fields();
  fields.forcing_fields = FRAMES(1, 1);
  REFUSED(ac_model_encode(model, batch_of(fields)), "too few forcings: lead 1 needs sun");
  const ac_record *sample = ac_record_select(&batch_of(point_fields())->record, 0, 0);
  REFUSED(roll_out(model, (const ac_batch *)sample, (ac_rollout_options){0}, 1), "collate samples first");
}

TEST(sizes_that_contradict_the_data_are_refused) {
  REFUSED(try_model(ONE_POINT, "'processor': {'type': 'summer', 'in_channels': 4}"), "give 5, not 4");
  REFUSED(try_model(ONE_POINT, "'residual': true"), "processor: missing");
}

TEST(statistics_that_do_not_fit_leave_the_model_as_it_was) {
  ac_model *model = model_of(ONE_POINT, "'processor': 'summer'");
  ac_value *wrong = ac_table_put(ac_value_merge(ac_value_table(), "", model->statistics), "std", zeros(AC_SHAPE(3)));
  REFUSED(ac_model_set_statistics(model, wrong), "the statistic std should have the shape [2]");
  IS(predict(model, point_fields()), "float32[2] 40 84");
}
