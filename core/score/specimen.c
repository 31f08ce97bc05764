#include "core/score/pictures.h"

// Spectra cost more than all the usual scores together, so only some starts give them.
enum { MOST_SPECTRA = 16, STARTS_PER_SPECTRUM = 8 };
enum { TRUTH, MEAN, MEMBER, SPREAD, PICTURES };
static const char *const picture_names[PICTURES] = {"sample/truth", "sample/mean", "sample/member", "sample/spread"};

struct ac_specimen {
  ac_thinning kept;
  double *values; // [kept leads, PICTURES, *frame]. One rank gets each lead, and the others keep zeros
  ac_tensor *waiting[AC_MOST_PICTURED_LEADS]; // [PICTURES, *frame], on the device
  ac_scorer *spectra;                         // whose leads are positions among those kept
  int64_t spectra_every;
};

static void drop_waiting(ac_specimen *example) {
  for (int i = 0; i < AC_MOST_PICTURED_LEADS; i++) ac_assign(&example->waiting[i], NULL);
}

static void destroy_specimen(void *object) {
  drop_waiting(object);
  ac_release(((ac_specimen *)object)->values);
}

ac_specimen *ac_specimen_new(const ac_scorecard_plan *plan, ac_sums *sums) {
  ac_specimen *example = ac_object_new(sizeof *example, destroy_specimen);
  if (!example) return NULL;
  example->kept = ac_thinning_of(plan);
  int64_t leads = AC_MAX(example->kept.count, 1);
  sums->count = leads * PICTURES * ac_shape_count(example->kept.frame);
  sums->values = example->values = ac_retain(ac_array_new(sums->count, sizeof(double)));
  example->spectra_every = AC_MAX(STARTS_PER_SPECTRUM, (plan->starts->count - 1) / MOST_SPECTRA + 1);
  ac_scoring scoring = {.scores = ac_value_list(),
                        .leads = leads,
                        .channels = plan->data->layout->predicted.count,
                        .members = plan->sources[AC_SOURCE_MODEL].members,
                        .grid = plan->data->grid->shape,
                        .geometry = plan->data->grid,
                        .spectra = true};
  if (!example->values || !scoring.scores) return NULL;
  example->spectra = ac_hold(example, ac_scorer_plan(scoring));
  if (!example->spectra) return NULL;
  sums[1] = ac_scorer_sums(example->spectra);
  return example;
}

const char *ac_specimen_spectrum_kind(const ac_specimen *example) { return ac_scorer_spectrum_kind(example->spectra); }

static bool add_pictures(ac_specimen *example, int64_t slot, ac_tensor *forecast, ac_tensor *truth) {
  ac_scope scope = ac_scope_enter();
  ac_tensor *members = ac_thinned(&example->kept, forecast);
  if (!members) return ac_scope_finish(scope, false);
  ac_tensor *pictures[PICTURES] = {[TRUTH] = ac_thinned(&example->kept, truth),
                                   [MEAN] = ac_mean(members, 1, false),
                                   [MEMBER] = ac_select(members, 0, 0),
                                   [SPREAD] = ac_std(members, 1, false, members->shape.size[0] > 1)};
  bool kept = ac_assign(&example->waiting[slot], ac_stack(pictures, PICTURES, 0));
  return ac_scope_finish(scope, kept && (members->device != ac_cpu() || ac_specimen_flush(example)));
}

bool ac_specimen_add(ac_specimen *example, int64_t lead, ac_scored_frame frame) {
  int64_t slot = 0;
  while (slot < example->kept.count && example->kept.leads[slot] != lead) slot++;
  for (int64_t i = 0; slot < example->kept.count && i < frame.truth->shape.size[0]; i++) {
    if (frame.samples[i] % example->spectra_every) continue;
    ac_scored_frame one = {.forecast = ac_slice(frame.forecast, 0, i, 1), .truth = ac_slice(frame.truth, 0, i, 1)};
    if (!ac_scorer_add(example->spectra, slot, one)) return false;
    if (frame.samples[i] == 0 &&
        !add_pictures(example, slot, ac_select(one.forecast, 0, 0), ac_select(one.truth, 0, 0)))
      return false;
  }
  return true;
}

bool ac_specimen_flush(ac_specimen *example) {
  if (!ac_scorer_finish(example->spectra)) return false;
  ac_tensor *present[AC_MOST_PICTURED_LEADS];
  int count = 0;
  for (int i = 0; i < AC_MOST_PICTURED_LEADS; i++)
    if (example->waiting[i]) present[count++] = example->waiting[i];
  if (!count) return true;
  ac_scope scope = ac_scope_enter();
  const float *values = ac_to_host(ac_stack(present, count, 0), AC_FLOAT32);
  int64_t each = PICTURES * ac_shape_count(example->kept.frame);
  for (int i = 0; values && i < AC_MOST_PICTURED_LEADS; i++)
    for (int64_t j = 0; example->waiting[i] && j < each; j++) example->values[i * each + j] = *values++;
  drop_waiting(example);
  return ac_scope_finish(scope, values);
}

static ac_value *put_pictures(ac_value *tensors, ac_specimen *example) {
  const ac_thinning *kept = &example->kept;
  int64_t each = ac_shape_count(kept->frame);
  for (int i = 0; i < PICTURES; i++) {
    ac_tensor *picture = ac_empty(ac_shape_join(AC_SHAPE(kept->count), kept->frame), AC_FLOAT32, ac_cpu());
    for (int64_t j = 0; picture && j < kept->count * each; j++)
      ((float *)picture->data)[j] = (float)example->values[(j / each * PICTURES + i) * each + j % each];
    tensors = ac_table_put(tensors, picture_names[i], picture);
  }
  ac_assign(&example->values, NULL); // which makes room for the rest of the file
  double leads[AC_MOST_PICTURED_LEADS];
  for (int64_t i = 0; i < kept->count; i++) leads[i] = (double)kept->leads[i] + 1;
  return ac_table_put(tensors, "sample/leads", ac_from_host(leads, AC_SHAPE(kept->count), AC_FLOAT64, ac_cpu()));
}

static ac_value *put_spectra(ac_value *tensors, const ac_specimen *example, int64_t leads) {
  if (!ac_scorer_has(example->spectra, AC_DIAGNOSTIC_WAVENUMBERS)) return tensors;
  for (int truth = 0; truth < 2; truth++) {
    ac_tensor *kept =
        ac_scorer_diagnostic(example->spectra, truth ? AC_DIAGNOSTIC_TRUTH_SPECTRUM : AC_DIAGNOSTIC_MEMBER_SPECTRUM);
    ac_tensor *all =
        kept ? ac_full(ac_shape_splice(kept->shape, 0, 1, AC_SHAPE(leads)), NAN, AC_FLOAT64, ac_cpu()) : NULL;
    for (int64_t i = 0; i < example->kept.count; i++)
      if (!ac_copy_into(ac_select(all, 0, example->kept.leads[i]), ac_select(kept, 0, i))) return NULL;
    tensors = ac_table_put(tensors, truth ? "spectrum_truth" : "spectrum_model", all);
  }
  return ac_table_put(tensors, "wavenumber", ac_scorer_diagnostic(example->spectra, AC_DIAGNOSTIC_WAVENUMBERS));
}

ac_value *ac_specimen_put(ac_value *tensors, ac_specimen *example, const ac_scorecard_plan *plan) {
  if (example->kept.count) {
    tensors = put_pictures(tensors, example);
    tensors = ac_thinning_put(tensors, &example->kept, plan->data->grid);
  }
  return put_spectra(tensors, example, plan->leads);
}
