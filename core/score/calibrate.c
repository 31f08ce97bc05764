#include "core/score/calibrate.h"

#include <stdlib.h>

#include "core/base/log.h"
#include "core/base/sort.h"
#include "core/ensemble/part_ensemble.h"
#include "core/grid/selection.h"
#include "core/store/tensor_file.h"

// Saving the work takes up to twice as much again.
static const double MOST_EXACT_BYTES = 1e9;
// Stands for a point that is left out. Like every excess, it survives adding the other ranks' zeros.
#define LEFT_OUT (-INFINITY)

static const ac_value *check_levels(const ac_value *list, const char *path) {
  for (int i = 1; i < list->count; i++)
    if (list->items[i]->number <= list->items[i - 1]->number)
      return ac_refuse("%s: expected rising levels, each once, got %s", path, ac_value_describe(list));
  return list->count ? list : ac_refuse("%s: the list is empty; give a level, such as 0.9", path);
}

#define AS_IN_LATER_STAGES "by default evaluate's, or else forecast's"
const ac_option ac_calibrate_options[] = {
    {.name = "levels",
     .type = AC_OPTION_NUMBER,
     .fallback = "[0.5, 0.9]",
     .help = "the shares of points that the intervals are to cover, rising",
     .list = true,
     .range = {.low = 0, .high = 1, .low_open = true, .high_open = true},
     .check = check_levels},
    {.name = "starts",
     .type = AC_OPTION_CUSTOM,
     .help = "as in evaluate, but in the valid part; by default all, or evaluate's first",
     .takes = "\"all\", \"first\", or a list as in forecast.starts",
     .check = ac_starts_check_or_keyword},
    {.name = "every",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "with starts = all, take every n-th",
     AC_AT_LEAST(1)},
    {.name = "leads",
     .type = AC_OPTION_CUSTOM,
     .help = "frames to predict; " AS_IN_LATER_STAGES,
     .takes = "an integer, or \"all\"",
     .check = ac_leads_check},
    {.name = "members", .type = AC_OPTION_INTEGER, .help = "ensemble members; " AS_IN_LATER_STAGES, AC_RANGE(1, 1e6)},
    {.name = "stride",
     .type = AC_OPTION_INTEGER,
     .help = "frames kept of each model call; " AS_IN_LATER_STAGES,
     AC_AT_LEAST(1)},
    {.name = "perturb",
     .type = AC_OPTION_COMPONENT,
     .help = "changes each member's start; " AS_IN_LATER_STAGES,
     .kind = "perturbation"},
    {.name = "batch_size",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_INTEGER,
     .help = "starts that a rank rolls out together; " AS_IN_LATER_STAGES,
     AC_RANGE(1, 1e6)},
    {.name = "samples",
     .type = AC_OPTION_INTEGER,
     .help = "choose each margin from about this many random points; by default from all",
     AC_RANGE(1, 1e12)},
    {0},
};

static const ac_value *fill_in(const ac_value *options, const ac_value *like) {
  static const char *const keys[] = {"leads", "members", "stride", "perturb", "batch_size"};
  ac_value *filled = ac_value_from_json("{\"starts\": \"all\", \"leads\": 1, \"members\": 1}");
  for (int i = 0; i < AC_COUNT(keys); i++)
    if (ac_value_get(like, keys[i])) filled = ac_value_set(filled, keys[i], ac_value_get(like, keys[i]));
  if (ac_get_string(like, "starts")) filled = ac_value_set(filled, "starts", ac_value_get(like, "starts"));
  return ac_value_merge(filled, "", options);
}

ac_calibrator *ac_calibrator_plan(ac_model *model, ac_data *data, const ac_value *options, const ac_value *like,
                                  int64_t seed) {
  ac_calibrator *self = model && data && options ? ac_object_new(sizeof *self, NULL) : NULL;
  if (!self || !(self->options = ac_hold(self, fill_in(options, like)))) return NULL;
  self->ensemble = ac_hold(self, ac_ensemble_of_part(model, data, AC_PART_VALID, self->options, "calibrate", seed));
  if (!self->ensemble) return NULL;
  int64_t starts = self->ensemble->starts->count, points = ac_shape_count(data->grid->shape);
  int64_t samples = ac_get_integer(options, "samples");
  double each = (double)sizeof(double) * ac_value_get(options, "levels")->count * (double)self->ensemble->leads *
                model->layout->predicted.count;
  self->kept = samples ? AC_MIN(points, (samples + starts - 1) / starts) : points;
  self->bytes = each * (double)starts * (double)self->kept;
  if (self->bytes > (samples ? 0x1p50 : MOST_EXACT_BYTES))
    return ac_refuse("calibrate: margins from %.0f points at each lead would take %s of memory; set "
                     "calibrate.samples = %.0f to choose them from a sample, or thin the starts with calibrate.every",
                     (double)starts * (double)self->kept, ac_phrase_bytes(self->bytes),
                     AC_MAX(1, AC_MIN(1e5, floor(MOST_EXACT_BYTES / each))));
  return self;
}

double ac_conformal_excess(const ac_point *point, double level, double truth) {
  double lower = 0, upper = 0;
  ac_point_interval(point, level, &lower, &upper);
  return isnan(lower) ? INFINITY : AC_MAX(lower - truth, truth - upper);
}

double ac_conformal_margin(double *excesses, int64_t count, double level) {
  int64_t k = AC_MAX(1, (int64_t)ceil((double)(count + 1) * level - 1e-9));
  if (k > count) return INFINITY;
  ac_sort_numbers(excesses, count);
  return excesses[k - 1];
}

bool ac_conformal_weighted_margin(const double *excesses, const double *weights, int64_t count, double level,
                                  double *margin) {
  ac_scope scope = ac_scope_enter();
  const int64_t *order = ac_ascending_order(excesses, count);
  if (!order) return ac_scope_finish(scope, false);
  double total = 0, reached = 0;
  for (int64_t i = 0; i < count; i++) total += weights[i];
  double wanted = count ? total / (double)count * ((double)(count + 1) * level - 1e-9) : 0;
  *margin = INFINITY;
  for (int64_t i = 0; i < count && reached < wanted; i++) {
    reached += weights[order[i]];
    if (reached >= wanted) *margin = excesses[order[i]];
  }
  return ac_scope_finish(scope, true);
}

enum { SPREAD, SKILL, MEASURES };

// Each number is set by one rank, and is 0 on the others.
typedef struct {
  const ac_calibrator *calibrator;
  const ac_ensemble *ensemble;
  const char *path;
  const ac_value *levels;
  int64_t starts, leads, channels, points;
  const double *weights; // [point], or NULL
  double *excesses;      // [level, lead, channel, start, kept]
  double *measures;      // [lead, channel, start, MEASURES]
  ac_point point;
} tally;

// One lead of one start, with members [member, point, channel] and the others [point, channel].
typedef struct {
  int64_t start, lead;
  const float *members, *truth;
} sample;

static bool is_valid(const tally *t, sample s, int64_t point, int64_t channel) {
  return !isnan(s.truth[point * t->channels + channel]) && (!t->weights || t->weights[point] > 0);
}

static void measure(tally *t, sample s, int64_t channel) {
  double weight = 0, variance = 0, error = 0, members = (double)t->point.count;
  for (int64_t p = 0; p < t->points; p++) {
    if (!is_valid(t, s, p, channel)) continue;
    int64_t at = p * t->channels + channel;
    ac_point_take(&t->point, s.members + at, t->points * t->channels);
    double w = t->weights ? t->weights[p] : 1, miss = t->point.mean - s.truth[at];
    weight += w, variance += w * t->point.variance, error += w * miss * miss;
  }
  // A start that blew up says nothing about the ratio.
  if (!weight || !isfinite(variance + error)) return;
  double *out = t->measures + ((s.lead * t->channels + channel) * t->starts + s.start) * MEASURES;
  out[SPREAD] = sqrt(variance / weight * (members + 1) / members);
  out[SKILL] = sqrt(error / weight);
}

// A sample takes one point from each of `kept` equal runs of the grid.
static int64_t kept_point(const tally *t, ac_stream of_start, int64_t index) {
  int64_t kept = t->calibrator->kept;
  if (kept == t->points) return index;
  double share = ((double)index + ac_random_uniform(of_start, index)) / (double)kept;
  return AC_MIN(t->points - 1, (int64_t)(share * (double)t->points));
}

static ac_stream stream_of_start(const tally *t, int64_t start) {
  return ac_stream_split(ac_stream_named(t->ensemble->stream, "samples"), start);
}

static void keep_excesses(tally *t, sample s, int64_t channel) {
  int64_t kept = t->calibrator->kept;
  ac_stream stream = stream_of_start(t, s.start);
  for (int64_t i = 0; i < kept; i++) {
    int64_t p = kept_point(t, stream, i);
    int64_t at = p * t->channels + channel;
    ac_point_take(&t->point, s.members + at, t->points * t->channels);
    ac_point_sort(&t->point);
    for (int64_t k = 0; k < t->levels->count; k++)
      t->excesses[(((k * t->leads + s.lead) * t->channels + channel) * t->starts + s.start) * kept + i] =
          is_valid(t, s, p, channel) ? ac_conformal_excess(&t->point, t->levels->items[k]->number, s.truth[at])
                                     : LEFT_OUT;
  }
}

// The points are those that evaluate scores.
static bool take_frame(void *context, ac_ensemble_frame frame) {
  tally *t = context;
  ac_data *data = t->ensemble->data;
  const float *members = ac_to_host(frame.forecast, AC_FLOAT32);
  ac_tensor *mask = ac_to(frame.mask, ac_cpu());
  for (int64_t i = 0; members && i < frame.piece.count; i++) {
    int64_t index = frame.piece.first + i * frame.piece.step;
    ac_start start = t->ensemble->starts->items[index], valid = {start.trajectory, start.frame + frame.lead + 1};
    ac_tensor *initial = ac_missing_like(ac_data_frames(data, start, 1, false), ac_slice(mask, 0, i, 1));
    const float *truth = ac_to_host(ac_missing_like(ac_data_frames(data, valid, 1, false), initial), AC_FLOAT32);
    if (!truth) return false;
    sample s = {.start = index,
                .lead = frame.lead,
                .members = members + i * t->point.count * t->points * t->channels,
                .truth = truth};
    for (int64_t channel = 0; channel < t->channels; channel++) measure(t, s, channel), keep_excesses(t, s, channel);
  }
  return members;
}

// The factor that makes the pooled ssr 1.
static double inflation_of(const tally *t, int64_t cell) {
  double spread = 0, skill = 0;
  for (const double *at = t->measures + cell * t->starts * MEASURES, *end = at + t->starts * MEASURES; at < end;
       at += MEASURES) {
    spread += at[SPREAD] * at[SPREAD];
    skill += at[SKILL] * at[SKILL];
  }
  return spread > 0 ? sqrt(skill / spread) : 1;
}

// One lead and field's margin, and the number of points that it is from. Coverage is scored by area, so it is fitted
// so.
static bool fit_margin(const tally *t, double *excesses, int64_t starts, double share, double *margin, double *points) {
  int64_t kept = t->calibrator->kept, count = 0;
  double *weights = t->weights ? ac_array_new(starts * kept, sizeof *weights) : NULL;
  if (t->weights && !weights) return false;
  for (int64_t start = 0; start < starts; start++) {
    ac_stream stream = stream_of_start(t, start);
    for (int64_t i = 0; i < kept; i++) {
      if (excesses[start * kept + i] == LEFT_OUT) continue;
      if (weights) weights[count] = t->weights[kept_point(t, stream, i)];
      excesses[count++] = excesses[start * kept + i];
    }
  }
  *points = (double)count;
  if (weights) return ac_conformal_weighted_margin(excesses, weights, count, share, margin);
  *margin = ac_conformal_margin(excesses, count, share);
  return true;
}

static bool fit_margins(const tally *t, int level, double *margins, double *points) {
  int64_t kept = t->calibrator->kept, cells = t->leads * t->channels, infinite = 0, first = 0;
  double share = t->levels->items[level]->number;
  for (int64_t cell = 0; cell < cells; cell++) {
    double *excesses = t->excesses + (level * cells + cell) * t->starts * kept;
    int64_t starts = ac_ensemble_reaching(t->ensemble, cell / t->channels);
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, fit_margin(t, excesses, starts, share, &margins[cell], &points[cell]))) return false;
    if (isinf(margins[cell]) && !infinite++) first = cell;
  }
  if (!infinite) return true;
  bool few = ceil((points[first] + 1) * share - 1e-9) > points[first];
  ac_finding("calibrate: at level %g, %lld of %lld margins are infinite, first for %s at lead %lld, from %.0f "
             "points; %s",
             share, (long long)infinite, (long long)cells,
             t->ensemble->model->layout->predicted.items[first % t->channels].name,
             (long long)(first / t->channels) + 1, points[first],
             few ? "use more starts or samples, or a lower level" : "too many members blew up");
  return true;
}

static bool write_calibration(void *context) {
  const tally *t = context;
  int64_t cells = t->leads * t->channels;
  ac_tensor *margins = ac_empty(AC_SHAPE(t->levels->count, t->leads, t->channels), AC_FLOAT64, ac_cpu());
  ac_tensor *inflation = ac_empty(AC_SHAPE(t->leads, t->channels), AC_FLOAT64, ac_cpu());
  ac_tensor *points = ac_empty(AC_SHAPE(t->leads, t->channels), AC_FLOAT64, ac_cpu());
  if (!margins || !inflation || !points) return false;
  for (int k = 0; k < t->levels->count; k++)
    if (!fit_margins(t, k, (double *)margins->data + k * cells, points->data)) return false;
  double *factors = inflation->data, least = INFINITY, most = 0;
  for (int64_t cell = 0; cell < cells; cell++) {
    factors[cell] = inflation_of(t, cell);
    least = AC_MIN(least, factors[cell]), most = AC_MAX(most, factors[cell]);
  }
  ac_log("calibrate: the spread is inflated by %.3g to %.3g; the margins are for the raw members", least, most);
  ac_value *result = ac_value_set(ac_calibration_terms(t->ensemble), "levels", t->levels);
  result =
      ac_table_put(ac_table_put(ac_table_put(result, "margins", margins), "inflation", inflation), "points", points);
  ac_value *tensors = ac_value_table(),
           *attributes = ac_value_set(ac_value_table(), "format_version", ac_value_integer(1));
  return result && ac_calibration_pack(result, tensors, attributes) &&
         ac_tensors_write_hdf5(t->path, tensors, attributes);
}

bool ac_calibrator_run(const ac_calibrator *calibrator, const char *path, const ac_progress_file *progress) {
  if (!calibrator) return false;
  ac_scope scope = ac_scope_enter();
  const ac_ensemble *ensemble = calibrator->ensemble;
  tally t = {.calibrator = calibrator,
             .ensemble = ensemble,
             .path = path,
             .levels = ac_value_get(calibrator->options, "levels"),
             .starts = ensemble->starts->count,
             .leads = ensemble->leads,
             .channels = ensemble->model->layout->predicted.count,
             .points = ac_shape_count(ensemble->data->grid->shape),
             .point = {.count = ensemble->members, .values = ac_array_new(ensemble->members, sizeof(double))}};
  int64_t cells = t.leads * t.channels * t.starts;
  ac_sums sums[] = {{NULL, t.levels->count * cells * calibrator->kept}, {NULL, cells * MEASURES}};
  t.excesses = sums[0].values = ac_array_new(sums[0].count, sizeof(double));
  t.measures = sums[1].values = ac_array_new(sums[1].count, sizeof(double));
  bool ready = t.excesses && t.measures && t.point.values &&
               (!ensemble->data->weights || (t.weights = ac_to_host(ensemble->data->weights, AC_FLOAT64)));
  ac_sink sink = {.context = &t,
                  .take = take_frame,
                  .needs_all_members = true,
                  .sums = sums,
                  .sum_count = AC_COUNT(sums),
                  .finish = write_calibration};
  return ac_scope_finish(scope, ready && ac_ensemble_run(ensemble, "calibrate", &sink, progress));
}
