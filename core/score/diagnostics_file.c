// diagnostics.h5: what the report draws beside the scores. docs/scores.md gives its layout.
#include "core/score/scorecard.h"
#include "core/store/tensor_file.h"

enum { FORMAT_VERSION = 1 };
// With many fields, the example gives up leads and then points to keep each picture's values within MOST_VALUES.
enum { MOST_LEADS = 24, FEWEST_LEADS = 8, MOST_POINTS = 256, MOST_VALUES = 1 << 21 };
// Spectra cost more than all the usual scores together, so only some starts give them.
enum { MOST_SPECTRA = 16, STARTS_PER_SPECTRUM = 8 };
enum { TRUTH, MEAN, MEMBER, SPREAD, PICTURES };
static const char *const picture_names[PICTURES] = {"sample/truth", "sample/mean", "sample/member", "sample/spread"};

typedef struct ac_specimen {
  int64_t count, leads[MOST_LEADS];
  int64_t first[AC_MAX_SPACE], step[AC_MAX_SPACE];
  ac_shape frame;                 // [*space, channel], thinned
  double *values;                 // [count, PICTURES, *frame]. One rank gets each lead, and the others keep zeros
  ac_tensor *waiting[MOST_LEADS]; // [PICTURES, *frame], on the device
  ac_scorer *spectra;             // whose leads are positions in `leads`
  int64_t spectra_every;
} ac_specimen;

static void drop_waiting(void *object) {
  ac_specimen *self = object;
  for (int i = 0; i < MOST_LEADS; i++) ac_release(self->waiting[i]), self->waiting[i] = NULL;
}

static void destroy_specimen(void *object) {
  drop_waiting(object);
  ac_release(((ac_specimen *)object)->values);
}

static void thin_grid(ac_specimen *self, const ac_data *data, int64_t most) {
  self->frame = ac_shape_join(data->grid->shape, AC_SHAPE(data->layout->predicted.count));
  for (int axis = 0; axis < data->grid->rank; axis++) {
    int64_t size = data->grid->shape.size[axis];
    bool sliced = data->grid->rank == 3 && axis == 0;
    self->first[axis] = sliced ? size / 2 : 0;
    self->step[axis] = sliced ? size : (size - 1) / most + 1;
    self->frame.size[axis] = (size - 1) / self->step[axis] + 1;
  }
}

ac_specimen *ac_specimen_new(const ac_scorecard_plan *plan, ac_sums *sums) {
  ac_specimen *self = ac_object_new(sizeof *self, destroy_specimen);
  int64_t *leads = ac_array_new(plan->leads, sizeof *leads), count = 0;
  if (!self || !leads) return NULL;
  for (int64_t lead = 0; lead < plan->leads; lead++)
    if (!plan->first_start_has || plan->first_start_has[lead]) leads[count++] = lead;
  int64_t most = MOST_POINTS;
  thin_grid(self, plan->data, most);
  self->count = AC_MIN(AC_MIN(count, MOST_LEADS), AC_MAX(FEWEST_LEADS, MOST_VALUES / ac_shape_count(self->frame)));
  while (most > 1 && self->count * ac_shape_count(self->frame) > MOST_VALUES) thin_grid(self, plan->data, most /= 2);
  for (int64_t i = 0; i < self->count; i++) self->leads[i] = leads[i * (count - 1) / AC_MAX(self->count - 1, 1)];
  sums->count = AC_MAX(self->count, 1) * PICTURES * ac_shape_count(self->frame);
  sums->values = self->values = ac_retain(ac_array_new(sums->count, sizeof(double)));
  self->spectra_every = AC_MAX(STARTS_PER_SPECTRUM, (plan->starts->count - 1) / MOST_SPECTRA + 1);
  ac_scoring scoring = {.scores = ac_value_list(),
                        .leads = AC_MAX(self->count, 1),
                        .channels = plan->data->layout->predicted.count,
                        .members = plan->sources[0].members,
                        .grid = plan->data->grid->shape,
                        .spectra = true};
  if (!self->values || !scoring.scores || !(self->spectra = ac_hold(self, ac_scorer_plan(scoring)))) return NULL;
  sums[1] = ac_scorer_sums(self->spectra);
  return self;
}

// Takes [..., *space, channel].
static ac_tensor *thinned(const ac_specimen *self, ac_tensor *x) {
  for (int i = 0; x && i < self->frame.ndim - 1; i++) {
    int axis = x->shape.ndim - self->frame.ndim + i;
    if (!(x = ac_detach(ac_slice(x, axis, self->first[i], x->shape.size[axis] - self->first[i])))) return NULL;
    x->shape.size[axis] = self->frame.size[i];
    x->strides[axis] *= self->step[i];
  }
  return ac_contiguous(ac_cast(x, AC_FLOAT32));
}

static bool add_pictures(ac_specimen *example, int64_t slot, ac_tensor *forecast, ac_tensor *truth) {
  ac_scope scope = ac_scope_enter();
  ac_tensor *members = thinned(example, forecast);
  if (!members) return ac_scope_finish(scope, false);
  ac_tensor *pictures[PICTURES] = {thinned(example, truth), ac_mean(members, 1, false), ac_select(members, 0, 0),
                                   ac_std(members, 1, false, members->shape.size[0] > 1)};
  bool kept = ac_assign(&example->waiting[slot], ac_stack(pictures, PICTURES, 0));
  return ac_scope_finish(scope, kept && (members->device != ac_cpu() || ac_specimen_flush(example)));
}

bool ac_specimen_add(ac_specimen *example, int64_t lead, ac_scored_frame frame) {
  int64_t slot = 0;
  while (slot < example->count && example->leads[slot] != lead) slot++;
  for (int64_t i = 0; slot < example->count && i < frame.truth->shape.size[0]; i++) {
    if (frame.samples[i] % example->spectra_every) continue;
    ac_scored_frame one = {.forecast = ac_slice(frame.forecast, 0, i, 1), .truth = ac_slice(frame.truth, 0, i, 1)};
    if (!ac_scorer_add(example->spectra, slot, one) ||
        (!frame.samples[i] && !add_pictures(example, slot, ac_select(one.forecast, 0, 0), ac_select(one.truth, 0, 0))))
      return false;
  }
  return true;
}

bool ac_specimen_flush(ac_specimen *example) {
  if (!ac_scorer_finish(example->spectra)) return false;
  ac_tensor *present[MOST_LEADS];
  int count = 0;
  for (int i = 0; i < MOST_LEADS; i++)
    if (example->waiting[i]) present[count++] = example->waiting[i];
  if (!count) return true;
  ac_scope scope = ac_scope_enter();
  const float *values = ac_to_host(ac_stack(present, count, 0), AC_FLOAT32);
  int64_t each = PICTURES * ac_shape_count(example->frame);
  for (int i = 0; values && i < MOST_LEADS; i++)
    for (int64_t j = 0; example->waiting[i] && j < each; j++) example->values[i * each + j] = *values++;
  drop_waiting(example);
  return ac_scope_finish(scope, values);
}

static ac_value *put_example(ac_value *tensors, ac_specimen *self, const ac_source *source) {
  if (!self->count) return tensors;
  int64_t each = ac_shape_count(self->frame);
  for (int i = 0; i < PICTURES; i++) {
    ac_tensor *picture = ac_empty(ac_shape_join(AC_SHAPE(self->count), self->frame), AC_FLOAT32, ac_cpu());
    for (int64_t j = 0; picture && j < self->count * each; j++)
      ((float *)picture->data)[j] = (float)self->values[(j / each * PICTURES + i) * each + j % each];
    tensors = ac_table_put(tensors, picture_names[i], picture);
  }
  ac_release(self->values); // which makes room for the rest of the file
  self->values = NULL;
  double values[MOST_POINTS];
  for (int64_t i = 0; i < self->count; i++) values[i] = (double)self->leads[i] + 1;
  tensors = ac_table_put(tensors, "sample/leads", ac_from_host(values, AC_SHAPE(self->count), AC_FLOAT64, ac_cpu()));
  static const char *const names[] = {"sample/coordinates_1", "sample/coordinates_2", "sample/coordinates_3"};
  for (int axis = 0; axis < AC_MIN(source->grid->rank, AC_MAX_SPACE); axis++) {
    const ac_axis *own = &source->grid->axes[axis];
    const double *known = own->coordinates ? ac_axis_unwrapped(own) : NULL;
    if (own->coordinates && !known) return NULL;
    int64_t size = self->frame.size[axis];
    for (int64_t i = 0, at = self->first[axis]; i < size; i++, at += self->step[axis])
      values[i] = known ? known[at] : (double)at + 1;
    tensors = ac_table_put(tensors, names[axis], ac_from_host(values, AC_SHAPE(size), AC_FLOAT64, ac_cpu()));
  }
  return tensors;
}

static ac_value *put_spectra(ac_value *tensors, const ac_specimen *self, int64_t leads) {
  if (!ac_scorer_has(self->spectra, AC_DIAGNOSTIC_WAVENUMBERS)) return tensors;
  for (int truth = 0; truth < 2; truth++) {
    ac_tensor *kept =
        ac_scorer_diagnostic(self->spectra, truth ? AC_DIAGNOSTIC_TRUTH_SPECTRUM : AC_DIAGNOSTIC_MEMBER_SPECTRUM);
    ac_tensor *all =
        kept ? ac_full(ac_shape_splice(kept->shape, 0, 1, AC_SHAPE(leads)), NAN, AC_FLOAT64, ac_cpu()) : NULL;
    for (int64_t i = 0; i < self->count; i++)
      if (!ac_copy_into(ac_select(all, 0, self->leads[i]), ac_select(kept, 0, i))) return NULL;
    tensors = ac_table_put(tensors, truth ? "spectrum_truth" : "spectrum_model", all);
  }
  return ac_table_put(tensors, "wavenumber", ac_scorer_diagnostic(self->spectra, AC_DIAGNOSTIC_WAVENUMBERS));
}

static ac_value *put_reliability(ac_value *tensors, const ac_scorer *scorer) {
  if (!ac_scorer_has(scorer, AC_DIAGNOSTIC_COVERAGE)) return tensors;
  tensors = ac_table_put(tensors, "rank_histogram", ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_RANKS));
  tensors = ac_table_put(tensors, "coverage", ac_move_axis(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_COVERAGE), 2, 0));
  tensors = ac_table_put(tensors, "coverage_fair",
                         ac_move_axis(ac_scorer_diagnostic(scorer, AC_DIAGNOSTIC_FAIR_COVERAGE), 2, 0));
  double levels[AC_STANDARD_LEVELS];
  for (int i = 0; i < AC_STANDARD_LEVELS; i++) levels[i] = ac_standard_level(i);
  return ac_table_put(tensors, "levels", ac_from_host(levels, AC_SHAPE(AC_STANDARD_LEVELS), AC_FLOAT64, ac_cpu()));
}

static ac_value *describe_field(const ac_field *field) {
  return ac_value_set(ac_value_set(ac_value_table(), "name", ac_value_string(field->name)), "units",
                      ac_value_string(field->units));
}

static ac_value *put_json(ac_value *table, const char *key, const ac_value *value) {
  const char *json = value ? ac_value_to_json(value) : NULL;
  return json ? ac_value_set(table, key, ac_value_string(json)) : NULL;
}

bool ac_diagnostics_write(const ac_scorecard *card, const char *path) {
  const ac_data *data = card->plan.data;
  ac_value *fields = ac_value_list(), *axes = ac_value_list();
  for (int i = 0; i < data->layout->predicted.count; i++)
    fields = ac_value_append(fields, describe_field(&data->layout->predicted.items[i]));
  for (const ac_axis *axis = data->source->grid->axes; axis < data->source->grid->axes + data->source->grid->rank;
       axis++)
    axes = ac_value_append(axes, ac_value_set(describe_field(&axis->field), "is_latitude",
                                              ac_value_boolean(axis->kind == AC_AXIS_LATITUDE)));
  ac_value *attributes = ac_value_set(ac_value_table(), "format_version", ac_value_integer(FORMAT_VERSION));
  attributes = ac_value_set(attributes, "members", ac_value_integer(card->plan.sources[0].members));
  attributes = put_json(put_json(attributes, "fields", fields), "axes", axes);
  attributes = ac_value_set(attributes, "step", ac_value_string(ac_timeline_describe(data->timeline)));
  ac_value *tensors = put_example(put_reliability(ac_value_table(), card->scorers[0]), card->example, data->source);
  tensors = put_spectra(tensors, card->example, card->plan.leads);
  tensors = ac_calibrated_coverage_put(tensors, card);
  return attributes && tensors && ac_tensors_write_hdf5(path, tensors, attributes);
}
