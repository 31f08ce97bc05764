// A rollout's forcings, from the batch, the clock and a function.
#include <stdio.h>

#include "tests/core/model/models.h"

#define SUN "'forcings': [{'name': 'sun'}]"
#define CLOCK "'clocks': [{'name': 'time_of_day'}], 'calendar': 'standard', 'step': 21600"

// Gives 100 times the lead, in a tensor of `shape`, and notes what it was asked.
typedef struct {
  ac_function function;
  ac_shape shape;
  int64_t fails_at;
  char asked[64];
} supplier;

static const ac_value *supply(const ac_function *function, const ac_value *arguments) {
  supplier *self = (supplier *)function;
  int64_t lead = arguments->items[0]->integer;
  size_t used = strlen(self->asked);
  snprintf(self->asked + used, sizeof self->asked - used, " %lld", (long long)lead);
  if (lead == self->fails_at) return ac_fail("no sun today");
  return ac_value_tensor(ac_full(self->shape, 100 * (double)lead, AC_FLOAT32, ac_cpu()));
}

static supplier *supplier_of(ac_shape shape) {
  supplier *self = ac_object_new(sizeof *self, NULL);
  *self = (supplier){{supply, self}, shape, INT64_MAX};
  return self;
}

static ac_model *forced_model(const char *keys) {
  return model_of(ac_text(FIELD_U ", 'grid': [1], %s", keys), PLAIN_SUMMER);
}

// The forcings that the processor saw in the call that gave the last lead.
static ac_tensor *last_seen(ac_model *model, ac_batch fields, ac_rollout_options options, int leads) {
  int64_t inputs = model->layout->inputs;
  fields.input_fields = zeros(AC_SHAPE(1, inputs, 1, 1));
  if (!roll_out(model, batch_of(fields), options, leads)) return NULL;
  ac_tensor *seen = flat(seen_by(model)->input);
  return ac_slice(seen, 0, inputs, seen->shape.size[0] - inputs);
}

TEST(each_call_gets_the_forcings_of_its_input_and_output_frames) {
  ac_model *model = forced_model(SUN ", 'inputs': 2, 'outputs': 2");
  ac_batch fields = {.forcing_fields = FRAMES(1, -1, 0, 1, 2, 3, 4)};
  IS(last_seen(model, fields, (ac_rollout_options){0}, 2), "float32[4] -1 0 1 2");
  IS(last_seen(model, fields, (ac_rollout_options){0}, 3), "float32[4] 1 2 3 4");
  IS(last_seen(model, fields, (ac_rollout_options){.stride = 1}, 2), "float32[4] 0 1 2 3");
}

TEST(the_reach_is_exactly_what_a_rollout_needs) {
  ac_model *model = forced_model(SUN ", 'inputs': 2, 'outputs': 3");
  for (int stride = 0; stride <= 3; stride++) {
    for (int leads = 1; leads <= 5; leads++) {
      int64_t reach = ac_rollout_reach(model->layout, stride, leads);
      ac_rollout_options options = {.stride = stride};
      OK(last_seen(model, (ac_batch){.forcing_fields = zeros(AC_SHAPE(1, 2 + reach, 1, 1))}, options, leads));
      REFUSED(last_seen(model, (ac_batch){.forcing_fields = zeros(AC_SHAPE(1, 1 + reach, 1, 1))}, options, leads),
              ac_text("too few forcings: lead %lld needs sun", (long long)reach));
    }
  }
}

TEST(the_clock_runs_on_from_the_origin) {
  ac_model *model = forced_model(CLOCK ", 'inputs': 2");
  ac_batch at_six = {.origin = origins_of(1, 86400 + 21600)};
  CLOSE(last_seen(model, at_six, (ac_rollout_options){0}, 1), VECTOR(AC_FLOAT32, 0, 1, 0, 1, 0, -1), 1e-7);
  CLOSE(last_seen(model, at_six, (ac_rollout_options){0}, 3), VECTOR(AC_FLOAT32, 0, -1, 0, -1, 0, 1), 1e-7);
  at_six.forcing_fields = FRAMES(2, 5, 8, 6, 9);
  CLOSE(last_seen(model, at_six, (ac_rollout_options){0}, 1), VECTOR(AC_FLOAT32, 5, 6, 0, 8, 9, -1), 1e-7);
  REFUSED(last_seen(model, (ac_batch){0}, (ac_rollout_options){0}, 1), "needs the batch's origin.time");
  REFUSED(last_seen(model, (ac_batch){.origin = origins_of(1, NAN)}, (ac_rollout_options){0}, 1), "a valid time");
}

TEST(a_function_is_asked_once_for_each_lead_that_it_supplies) {
  ac_model *model = forced_model(SUN ", 'inputs': 2");
  supplier *sun = supplier_of(AC_SHAPE(1, 1, 1));
  IS(last_seen(model, (ac_batch){0}, (ac_rollout_options){.forcings = &sun->function}, 4), "float32[3] 200 300 400");
  ck_assert_str_eq(sun->asked, " -1 0 1 2 3 4");
  sun = supplier_of(AC_SHAPE(1));
  ac_batch fields = {.forcing_fields = FRAMES(1, 7, 8, 9)};
  IS(last_seen(model, fields, (ac_rollout_options){.forcings = &sun->function}, 1), "float32[3] 7 8 100");
  ck_assert_str_eq(sun->asked, " 1");
}

TEST(a_function_may_give_the_clock_channels_or_leave_them_out) {
  ac_model *model = forced_model(SUN ", " CLOCK);
  ac_batch fields = {.origin = origins_of(1, 0)};
  CLOSE(last_seen(model, fields, (ac_rollout_options){.forcings = &supplier_of(AC_SHAPE(1))->function}, 1),
        VECTOR(AC_FLOAT32, 0, 100, 0, 1, 1, 0), 1e-7);
  IS(last_seen(model, fields, (ac_rollout_options){.forcings = &supplier_of(AC_SHAPE(3))->function}, 1),
     "float32[6] 0 100 0 100 0 100");
}

TEST(forcings_are_normalised_and_go_to_the_members_of_their_own_sample) {
  ac_model *model = model_of(FIELD_U ", 'grid': [1], " SUN, "'processor': 'summer'");
  ac_batch *batch = batch_of((ac_batch){.input_fields = ac_reshape(FRAMES(1, 10, 12), AC_SHAPE(2, 1, 1, 1)),
                                        .forcing_fields = ac_reshape(FRAMES(1, 5, 9, 13, NAN), AC_SHAPE(2, 2, 1, 1))});
  OK(roll_out(model, batch, (ac_rollout_options){.members = 2}, 1));
  IS(seen_by(model)->input, "float32[4, 1, 3] 0 1 2 0 1 2 1 3 0 1 3 0");
}

TEST(a_rollout_can_go_on_after_its_function_fails) {
  supplier *sun = supplier_of(AC_SHAPE(1));
  ac_rollout *rollout = ac_rollout_new(forced_model(SUN), batch_of((ac_batch){.input_fields = FRAMES(1, 1)}),
                                       (ac_rollout_options){1, .forcings = &sun->function});
  sun->fails_at = 2;
  IS(flat(ac_rollout_next(rollout)), "float32[1] 101");
  FAILED(ac_rollout_next(rollout), "no sun today");
  sun->fails_at = INT64_MAX;
  IS(flat(ac_rollout_next(rollout)), "float32[1] 401");
}

TEST(unwanted_or_misshapen_forcings_are_refused) {
  const ac_shape shapes[] = {AC_SHAPE(1, 1, 2), AC_SHAPE(2, 1, 1), AC_SCALAR_SHAPE};
  for (int i = 0; i < AC_COUNT(shapes); i++)
    REFUSED(last_seen(forced_model(SUN), (ac_batch){0},
                      (ac_rollout_options){.forcings = &supplier_of(shapes[i])->function}, 1),
            "should be [batch, *space, channel]: [1, 1, 1] for sun");
  REFUSED(
      last_seen(forced_model("'inputs': 1"), (ac_batch){.forcing_fields = FRAMES(1, 1, 2)}, (ac_rollout_options){0}, 1),
      "trained without any");
}
