#include "core/run/screening.h"

#include "core/backend/profile.h"
#include "core/data/gaps.h"
#include "core/data/provenance.h"
#include "core/data/screen.h"
#include "core/score/evaluate.h"
#include "core/simulators/simulator.h"
#include "core/train/trainer.h"

static bool leave_doubt(ac_stage *stage, const char *doubt) {
  if (!doubt || stage->doubt) return true;
  stage->doubt = ac_hold(stage, ac_text("%s", doubt));
  return stage->doubt;
}

static bool screen_validation(ac_screen *screen, ac_stage *stage, const ac_loader *loader) {
  if (!loader) return true;
  const ac_dataset *set = (const ac_dataset *)loader->sequence;
  int64_t count = set->sequence.length;
  ac_start *starts = ac_array_new(count, sizeof *starts);
  int64_t *leads = ac_array_new(count, sizeof *leads);
  if (!starts || !leads) return false;
  for (int64_t i = 0; i < count; i++) {
    starts[i] = ac_dataset_start(set, i);
    leads[i] = set->leads;
  }
  ac_screened_windows windows = {.stage = stage->type->name,
                                 .part = AC_PART_VALID,
                                 .data = stage->data,
                                 .starts = starts,
                                 .count = count,
                                 .leads = leads,
                                 .reach = leads,
                                 .notes_gaps = true,
                                 .searches_part = set->kept};
  const char *doubt = NULL;
  return ac_screen_windows(screen, &windows, &doubt) && leave_doubt(stage, doubt);
}

static bool screen_ensemble(ac_screen *screen, ac_stage *stage, ac_part part) {
  const ac_ensemble *ensemble = stage->ensemble;
  int64_t count = ensemble->starts->count;
  int64_t *leads = ac_array_new(count, sizeof *leads), *reach = ac_array_new(count, sizeof *reach);
  if (!leads || !reach) return false;
  for (int64_t i = 0; i < count; i++) {
    leads[i] = ac_ensemble_leads(ensemble, i);
    reach[i] = ac_rollout_reach(ensemble->model->layout, ensemble->stride, leads[i]);
  }
  const ac_value *chosen = ac_value_get(stage->options, "starts");
  bool is_list = chosen && chosen->kind == AC_LIST;
  const char *keyword = ac_get_string(stage->options, "starts");
  bool takes_first = !is_list && (ac_get_string(stage->options, "leads") || (keyword && strcmp(keyword, "first") == 0));
  ac_screened_windows windows = {.stage = stage->type->name,
                                 .part = part,
                                 .data = ensemble->data,
                                 .starts = ensemble->starts->items,
                                 .count = count,
                                 .leads = leads,
                                 .reach = reach,
                                 .listed = is_list,
                                 .is_unseen = true,
                                 .notes_gaps = true,
                                 .searches_part = takes_first};
  const char *doubt = NULL;
  return ac_screen_windows(screen, &windows, &doubt) && leave_doubt(stage, doubt);
}

static bool doubt_record(const ac_screening *screening, const ac_screen *screen, ac_stage *stage) {
  for (int i = 0; screening->from_checkpoint && i < screen->records->count; i++)
    if (!ac_provenance_is_known(screen->records->items[i]))
      return leave_doubt(stage, ac_phrase("%s: the checkpoint is too old to tell what it was trained on, so make sure "
                                          "that data.split leaves that out of this stage's part",
                                          stage->type->name));
  return true;
}

static bool screen_stage(const ac_screening *screening, ac_screen *screen, ac_stage *stage) {
  if (!stage->ensemble) {
    const ac_trainer *trainer = stage->work;
    return screen_validation(screen, stage, trainer->validation) &&
           screen_validation(screen, stage, trainer->selection);
  }
  if (stage->type == &ac_forecast_stage) return screen_ensemble(screen, stage, AC_PARTS);
  bool evaluates = stage->type == &ac_evaluate_stage;
  if (!screen_ensemble(screen, stage, evaluates ? AC_PART_TEST : AC_PART_VALID)) return false;
  if (ac_stage_is_stale(stage)) return true;
  if (!doubt_record(screening, screen, stage)) return false;
  return !evaluates ||
         ac_verification_screen(((ac_evaluation *)stage->work)->verification, screen, stage->data->on_layout_grid);
}

static bool add_models(const ac_screening *screening, ac_screen *screen) {
  const ac_model *model = screening->model;
  if (screening->is_new) return !screening->source || ac_screen_add_model(screen, screening->source->statistics, false);
  for (int i = 0; i <= model->other_count; i++) {
    const ac_value *statistics = (i ? model->others[i - 1] : model)->statistics;
    if (statistics && !ac_screen_add_model(screen, statistics, true)) return false;
  }
  return true;
}

static bool screen_all(const ac_screening *screening) {
  ac_screen *screen = ac_screen_new(screening->data);
  if (!screen || !add_models(screening, screen) || !ac_simulator_share(screening->data->source)) return false;
  if (screening->is_new && !ac_screen_training(screen)) return false;
  for (int i = 0; i < screening->count; i++) {
    ac_stage *stage = screening->stages[i];
    do {
      ac_scope scope = ac_scope_enter();
      if (!ac_scope_finish(scope, ac_stage_refresh(stage) && screen_stage(screening, screen, stage))) return false;
    } while (ac_stage_is_stale(stage));
  }
  return ac_screen_judge(screen);
}

bool ac_screen_stages(const ac_screening *screening) {
  AC_PROFILE_AS("statistics");
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, screen_all(screening));
}
