#include "core/run/stage.h"

#include "core/data/gaps.h"

static const ac_stage_type *find_type(const char *name) {
  static const ac_stage_type *const types[] = {&ac_autoencoder_stage, &ac_train_stage, &ac_calibrate_stage,
                                               &ac_evaluate_stage, &ac_forecast_stage};
  for (int i = 0; i < AC_COUNT(types); i++)
    if (strcmp(types[i]->name, name) == 0) return types[i];
  return ac_fail("there is no stage called %s", name);
}

ac_stage *ac_stage_plan(const char *name, const ac_value *config, ac_data *data, ac_model *model,
                        const ac_stage *calibration) {
  const ac_stage_type *type = find_type(name);
  if (!type) return NULL;
  ac_stage *stage = ac_object_new(sizeof *stage, NULL);
  if (!ac_hold(stage, config) || !ac_hold(stage, data) || !ac_hold(stage, model)) return NULL;
  if (calibration && !ac_hold(stage, calibration)) return NULL;
  *stage = (ac_stage){.type = type,
                      .config = config,
                      .options = ac_value_get(config, name),
                      .data = data,
                      .model = model,
                      .seed = ac_get_integer(config, "seed"),
                      .calibration = calibration,
                      .settled = ac_hold(stage, ac_value_table()),
                      .known_gaps = data->empty_frames->changes};
  return stage->settled && type->plan(stage) ? stage : NULL;
}

bool ac_stage_is_stale(const ac_stage *stage) { return stage->known_gaps != stage->data->empty_frames->changes; }

bool ac_stage_refresh(ac_stage *stage) {
  if (!ac_stage_is_stale(stage)) return true;
  stage->known_gaps = stage->data->empty_frames->changes;
  return stage->type->replan ? stage->type->replan(stage) : stage->type->plan(stage);
}
