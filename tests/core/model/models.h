// Small models with made-up statistics, and a processor whose output can be worked out by hand.
#ifndef AC_TESTS_CORE_FORECAST_MODELS_H
#define AC_TESTS_CORE_FORECAST_MODELS_H

#include "core/model/rollout.h"
#include "tests/support/compare.h"

// Output channel j is j plus the sum of the input channels and of the noise. It keeps what it was last given.
typedef struct {
  ac_processor base;
  ac_tensor *input, *cond;
} summer;

static void summer_destroy(void *object) {
  ac_release(((summer *)object)->input);
  ac_release(((summer *)object)->cond);
}

static bool summer_build(ac_processor *processor, ac_builder *builder) { return processor && builder; }

static ac_tensor *summer_map(ac_processor *processor, ac_tensor *x, ac_context context) {
  ac_assign(&((summer *)processor)->input, ac_detach(x));
  ac_assign(&((summer *)processor)->cond, context.cond);
  ac_tensor *counts = zeros(AC_SHAPE(processor->out_channels));
  for (int j = 0; j < processor->out_channels; j++) *element_at(counts, j) = (float)j;
  ac_tensor *y = ac_add(ac_sum(x, 1u << (x->shape.ndim - 1), true), counts);
  if (!context.noise) return y;
  return ac_add(y, ac_reshape(ac_sum(context.noise, 2u, false), (ac_shape){x->shape.ndim, {-1, 1, 1, 1, 1}}));
}

static const ac_option summer_options[] = {AC_PROCESSOR_OPTIONS, {0}};
static const ac_processor_type summer_type = {
    .component = {.name = "summer", .kind = "processor", .help = "for tests", .options = summer_options},
    .bytes = sizeof(summer),
    .destroy = summer_destroy,
    .build = summer_build,
    .map = summer_map};
AC_REGISTER(summer_type)

static inline const summer *seen_by(const ac_model *model) { return (const summer *)model->processor; }

static inline void put_scaling(ac_value *table, const char *prefix, int64_t count, double mean, double std) {
  ac_table_put(table, ac_text("%smean", prefix), ac_full(AC_SHAPE(count), mean, AC_FLOAT64, ac_cpu()));
  ac_table_put(table, ac_text("%sstd", prefix), ac_full(AC_SHAPE(count), std, AC_FLOAT64, ac_cpu()));
}

// Predicted channel i has the mean 10 (i + 1), the deviation 2 (i + 1) and the change 0.5.
static inline ac_value *made_up_statistics(const ac_layout *layout) {
  int count = layout->predicted.count;
  ac_value *table = ac_value_table();
  put_scaling(table, "", count, 10, 2);
  for (int i = 0; i < count; i++) {
    ((double *)tensor_named(table, "mean")->data)[i] *= i + 1;
    ((double *)tensor_named(table, "std")->data)[i] *= i + 1;
  }
  put_scaling(table, "forcing_", ac_layout_forcing_channels(layout), 1, 4);
  put_scaling(table, "constant_", layout->roles[AC_CONSTANTS].count, 2, 8);
  put_scaling(table, "scalar_", layout->roles[AC_SCALARS].count, 3, 0.5);
  ac_table_put(table, "change", ac_full(AC_SHAPE(count), 0.5, AC_FLOAT64, ac_cpu()));
  return ac_table_put(table, "climatology",
                      ac_full(ac_shape_join(layout->grid->shape, AC_SHAPE(count)), 7, AC_FLOAT32, ac_cpu()));
}

static inline const ac_value *model_options(const char *keys) {
  static const ac_option schema[] = {AC_MODEL_OPTIONS, {0}};
  return ac_options_check(schema, test_json("{%s}", keys), "");
}

// Both arguments are the keys of a JSON table. NULL if the model is refused.
static inline ac_model *try_model(const char *layout_keys, const char *option_keys) {
  const ac_layout *layout = ac_layout_from_description(test_json("{%s}", layout_keys), NULL);
  const ac_value *options = model_options(option_keys);
  ac_model *model = ac_model_new(options, layout, 1, ac_cpu());
  if (!model) return NULL;
  return ac_model_set_statistics(model, ac_normalization_choose(options, layout, made_up_statistics(layout))) ? model
                                                                                                              : NULL;
}

static inline ac_model *model_of(const char *layout_keys, const char *option_keys) {
  ac_model *model = try_model(layout_keys, option_keys);
  OK(model);
  return model;
}

#define FIELD_U "'fields': [{'name': 'u'}]"
#define PLAIN_SUMMER "'processor': 'summer', 'normalization': 'none'"
// A field in every role.
#define EVERY_ROLE                                                                                                     \
  "'fields': [{'name': 'u', 'units': 'm'}], 'diagnostics': [{'name': 'rain'}], 'forcings': [{'name': 'sun'}], "        \
  "'constant_fields': [{'name': 'height'}], 'constant_scalars': [{'name': 'drag'}]"

// One sample's frames at one point: [1, time, 1, channels].
#define FRAMES(channels, ...) ac_reshape(VECTOR(AC_FLOAT32, __VA_ARGS__), AC_SHAPE(1, -1, 1, channels))

// Without output fields, the batch gets some with no frames.
static inline ac_batch *batch_of(ac_batch fields) {
  if (!fields.output_fields) fields.output_fields = ac_slice(fields.input_fields, 1, 0, 0);
  ac_batch *batch = ac_batch_new(fields);
  OK(batch);
  return batch;
}

// Sample i is from frame i + 1 of the first trajectory, at `time`.
static inline ac_origin *origins_of(int count, double time) {
  const ac_record **origins = ac_array_new(count, sizeof(ac_record *));
  for (int i = 0; i < count; i++) origins[i] = &ac_origin_new(1, i + 1, time)->record;
  return (ac_origin *)ac_record_stack(origins, count, 0);
}

static inline ac_tensor *draws(ac_stream seed, ac_shape outer, const ac_layout *layout, int64_t channels) {
  return channels
             ? noise(seed, ac_shape_join(ac_shape_join(outer, layout->grid->shape), AC_SHAPE(channels)), AC_FLOAT32)
             : NULL;
}

// Random values for all that the layout has, with truth and forcings for `leads`.
static inline ac_batch *random_batch(const ac_layout *layout, int samples, int64_t leads) {
  int scalars = layout->roles[AC_SCALARS].count;
  ac_tensor *inputs = draws(1, AC_SHAPE(samples, layout->inputs), layout, layout->roles[AC_STATE].count);
  return batch_of((ac_batch){
      .input_fields = ac_add_number(inputs, 10),
      .output_fields = draws(2, AC_SHAPE(samples, leads), layout, layout->predicted.count),
      .forcing_fields = draws(3, AC_SHAPE(samples, layout->inputs + leads), layout, layout->roles[AC_FORCINGS].count),
      .constant_fields = draws(4, AC_SHAPE(samples), layout, layout->roles[AC_CONSTANTS].count),
      .constant_scalars = scalars ? noise(5, AC_SHAPE(samples, scalars), AC_FLOAT32) : NULL,
      .origin = origins_of(samples, 0)});
}

// [batch, member, lead, *space, predicted], or NULL.
static inline ac_tensor *roll_out(ac_model *model, const ac_batch *batch, ac_rollout_options options, int leads) {
  if (!options.members) options.members = 1;
  ac_rollout *rollout = ac_rollout_new(model, batch, options);
  ac_tensor **frames = ac_array_new(leads, sizeof(ac_tensor *));
  for (int lead = 0; lead < leads; lead++)
    if (!(frames[lead] = ac_rollout_next(rollout))) return NULL;
  return ac_stack(frames, leads, 2);
}

static inline ac_tensor *flat(ac_tensor *x) { return ac_reshape(x, AC_SHAPE(-1)); }

#endif
