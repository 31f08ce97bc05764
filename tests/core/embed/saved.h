// Saved models for the tests of autocast.h.
#ifndef AC_TESTS_CORE_EMBED_SAVED_H
#define AC_TESTS_CORE_EMBED_SAVED_H

#include "core/embed/autocast.h"
#include "core/model/checkpoint.h"
#include "tests/core/model/models.h"

#define TWO_FIELDS "'fields': [{'name': 'u', 'units': 'm/s'}, {'name': 'v'}], 'grid': [3, 5], 'inputs': 2"
#define NOISY_FNO "'processor': {'type': 'fno', 'modes': [2, 2], 'width': 4, 'layers': 1, 'noise': 2}"

#define CALL(call) ck_assert_msg((call) == AUTOCAST_OK, "%s failed: %s", #call, autocast_error())

// Every weight is random, since some start at zero and would hide the noise.
static inline ac_model *save_model(const char *path, const char *layout_keys, const char *option_keys) {
  ac_model *model = model_of(layout_keys, option_keys);
  const ac_value *weights = model->parameters;
  ac_value *drawn = ac_value_table();
  for (int i = 0; i < weights->count; i++) {
    ac_tensor *weight = weights->items[i]->object;
    ac_tensor *values = ac_multiply_number(noise((ac_stream)i, real_view(weight)->shape, AC_FLOAT32), 0.2);
    ac_table_put(drawn, weights->keys[i], ac_dtype_is_complex(weight->dtype) ? ac_as_complex(values) : values);
  }
  OK(ac_checkpoint_save(path, model, drawn, 0, NULL));
  OK(model = ac_checkpoint_load(path, ac_cpu()));
  return model;
}

#endif
