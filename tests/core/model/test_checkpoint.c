// Checkpoints: round trips, wrong and damaged files, and a stored file of each format.
#include <unistd.h>

#include "core/base/file.h"
#include "core/model/checkpoint.h"
#include "tests/core/model/models.h"

#define LAYOUT                                                                                                         \
  EVERY_ROLE ", 'clocks': [{'name': 'time_of_day'}], 'calendar': 'noleap', 'step': 3600, 'inputs': 2, 'grid': [3, 4]"
#define FNO(width) "'processor': {'type': 'fno', 'modes': [3, 2], 'width': " #width ", 'layers': 1, 'noise': 2}"

static ac_tensor *forecast_from(ac_model *model, const ac_batch *batch) {
  return roll_out(model, batch, (ac_rollout_options){.members = 2, .stream = 5}, 3);
}

static ac_tensor *forecast_of(ac_model *model) {
  OK(model);
  return forecast_from(model, random_batch(model->layout, 1, 3));
}

static ac_model *saved_model(const char *keys) {
  ac_model *model = model_of(LAYOUT, keys);
  OK(ac_checkpoint_save("model.h5", model, model->parameters, 12, NULL));
  return model;
}

static void check_equal(const ac_value *a, const ac_value *b) {
  bool equal = false;
  OK(a && b && ac_values_equal(a, b, &equal));
  ck_assert_msg(equal, "%s is not %s", ac_value_describe(a), ac_value_describe(b));
}

TEST(a_loaded_model_gives_the_same_forecast) {
  static const char *const variants[] = {
      FNO(3) ", 'residual': true",
      FNO(3) ", 'encoder': 'identity', 'normalization': {'mean': 1, 'std': 3}",
      "'processor': {'type': 'summer', 'cond': 0}, 'encoder': {'type': 'permute_concat', 'order': 't c'}",
  };
  for (int i = 0; i < AC_COUNT(variants); i++) {
    ac_model *model = saved_model(variants[i]), *loaded = ac_checkpoint_load("model.h5", ac_cpu());
    SAME(forecast_of(loaded), forecast_of(model));
    check_equal(loaded->statistics, model->statistics);
    ck_assert_str_eq(ac_value_to_json(loaded->layout->description), ac_value_to_json(model->layout->description));
    ck_assert_str_eq(ac_value_to_json(loaded->architecture), ac_value_to_json(model->architecture));
    ck_assert_int_eq(ac_get_integer(ac_checkpoint_describe("model.h5"), "step"), 12);
  }
}

TEST(a_restore_that_is_refused_leaves_the_model_as_it_was) {
  saved_model(FNO(3));
  ac_model *wider = model_of(LAYOUT, FNO(4) ", 'normalization': 'none'");
  ac_tensor *before = forecast_of(wider);
  REFUSED(ac_checkpoint_restore("model.h5", wider), "model.h5: the weights do not fit");
  SAME(forecast_of(wider), before);
}

static ac_model *load_with(const char *key, const ac_value *value) {
  ac_value *attributes = ac_value_set(ac_tensors_read_hdf5_attributes("model.h5"), key, value);
  OK(ac_tensors_write_hdf5("changed.h5", ac_tensors_read("model.h5", NULL), attributes));
  return ac_checkpoint_load("changed.h5", ac_cpu());
}

TEST(a_newer_format_and_a_wrong_description_are_refused) {
  saved_model(FNO(3));
  OK(load_with("format_version", ac_value_integer(AC_CHECKPOINT_VERSION)));
  REFUSED(load_with("format_version", ac_value_integer(AC_CHECKPOINT_VERSION + 1)), "; upgrade");
  REFUSED(load_with("format_version", ac_value_string("one")), "changed.h5 is damaged");
  REFUSED(load_with("layout", ac_value_string("{\"grid\": [")), "changed.h5 is damaged");
  REFUSED(load_with("layout", ac_value_string("{\"grid\": [3]}")), "at least one field");
  REFUSED(load_with("architecture", ac_value_string("{\"processor\": \"unheard_of\"}")), "unheard_of");
}

TEST(an_option_from_a_newer_release_asks_for_an_upgrade) {
  saved_model(FNO(3));
  OK(load_with("autocast_version", ac_value_string("10.0.0")));
  ck_assert_int_eq(rename("changed.h5", "model.h5"), 0);
  REFUSED(load_with("architecture", ac_value_string("{\"processor\": {\"type\": \"fno\", \"novelty\": 1}}")),
          "from autocast 10.0.0");
}

TEST(other_files_are_refused) {
  REFUSED(ac_checkpoint_load(test_file("reference/optim.h5"), ac_cpu()), "is not an autocast checkpoint");
  REFUSED(ac_checkpoint_load(test_file("reference/models/fno_1d.safetensors"), ac_cpu()), "fno_1d.safetensors");
  REFUSED(ac_checkpoint_load("absent.h5", ac_cpu()), "absent.h5");
}

TEST(a_truncated_file_is_refused) {
  saved_model(FNO(3));
  for (int64_t bytes = ac_input_open("model.h5")->bytes - 1; bytes > 0; bytes /= 2) {
    ck_assert_int_eq(truncate("model.h5", bytes), 0);
    REFUSED(ac_checkpoint_load("model.h5", ac_cpu()), "model.h5");
  }
}

// Never make these files again. tests/scripts/test_stored_checkpoints.lua has the other kinds of model.
TEST(a_checkpoint_of_format_1_gives_the_forecast_that_it_always_did) {
  const char *path = test_file("checkpoints/format_1.h5");
  const ac_value *stored = ac_tensors_read(test_file("checkpoints/format_1_forecast.safetensors"), NULL);
  ac_batch *batch = batch_of((ac_batch){.input_fields = tensor_named(stored, "input_fields"),
                                        .forcing_fields = tensor_named(stored, "forcing_fields"),
                                        .constant_fields = tensor_named(stored, "constant_fields"),
                                        .constant_scalars = tensor_named(stored, "constant_scalars"),
                                        .origin = origins_of(1, 7200)});
  ac_tensor *forecast = forecast_from(ac_checkpoint_load(path, ac_cpu()), batch);
  CLOSE(forecast, tensor_named(stored, "forecast"), 2e-5); // builds with and without fused multiply-add differ
  DIFFERENT(ac_select(forecast, 1, 0), ac_select(forecast, 1, 1));
}
