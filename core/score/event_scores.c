// Scores of events: an event is a value at or above a threshold.
#include "core/score/scorer_state.h"

static const ac_value *check_threshold(const ac_value *value, const char *path) {
  static const ac_option number = {.name = "", .type = AC_OPTION_NUMBER};
  if (value->kind != AC_TABLE) return ac_option_check(&number, value, path);
  for (int i = 0; i < value->count; i++)
    if (!ac_option_check(&number, value->items[i], ac_phrase("%s.%s", path, value->keys[i]))) return NULL;
  return value;
}

// clang-format off
#define THRESHOLD                                                                                                      \
  {.name = "threshold", .type = AC_OPTION_CUSTOM, .help = "an event is a value at or above this, in physical units",   \
   .required = true, .takes = "a number, or one by field, as in { rain = 1 }", .check = check_threshold}
// clang-format on
static const ac_option threshold_only[] = {THRESHOLD, {0}};
static const ac_option with_window[] = {
    THRESHOLD,
    {.name = "window",
     .type = AC_OPTION_INTEGER,
     .help = "the neighbourhood's width, in points",
     .required = true,
     AC_RANGE(1, 1e6)},
    {0},
};

static int64_t points_of(ac_events events) { return events.size[0] * events.size[1] * events.size[2]; }

// Hits, over hits, misses and false alarms.
static bool csi(ac_events events, const ac_value *options, double sums[2]) {
  (void)options;
  for (int64_t i = 0; i < points_of(events); i++) {
    sums[0] += events.weights[i] * events.forecast[i] * events.observed[i];
    sums[1] += events.weights[i] * fmax(events.forecast[i], events.observed[i]);
  }
  return true;
}

static bool brier(ac_events events, const ac_value *options, double sums[2]) {
  (void)options;
  for (int64_t i = 0; i < points_of(events); i++) {
    double miss = events.forecast[i] - events.observed[i];
    sums[0] += events.weights[i] * miss * miss;
    sums[1] += events.weights[i];
  }
  return true;
}

// Replaces each value of a line by the sum over its window. `running` has room for `size` + 1 partial sums.
static void sum_line(double *line, int64_t size, int64_t stride, int64_t window, bool wraps, double *running) {
  for (int64_t i = 0; i < size; i++) running[i + 1] = running[i] + line[i * stride];
  if (wraps) window = AC_MIN(window, size);
  for (int64_t i = 0; i < size; i++) {
    int64_t first = i - window / 2, end = first + window;
    double sum = running[AC_MIN(end, size)] - running[AC_MAX(first, 0)];
    if (wraps && first < 0) sum += running[size] - running[size + first];
    if (wraps && end > size) sum += running[end - size];
    line[i * stride] = sum;
  }
}

static bool sum_windows(ac_events events, int64_t window, double *values) {
  int64_t stride = points_of(events);
  for (int axis = 0; axis < AC_MAX_SPACE; axis++) {
    int64_t size = events.size[axis];
    stride /= size;
    double *running = ac_array_new(size + 1, sizeof *running);
    if (!running) return false;
    for (int64_t line = 0; size > 1 && line < points_of(events) / size; line++)
      sum_line(values + line / stride * stride * size + line % stride, size, stride, window, events.wraps[axis],
               running);
  }
  return true;
}

// Roberts and Lean (2008). Beyond an edge and in missing cells there are no events. The window's area cancels.
static bool fss(ac_events events, const ac_value *options, double sums[2]) {
  int64_t window = ac_get_integer(options, "window");
  if (!sum_windows(events, window, events.forecast) || !sum_windows(events, window, events.observed)) return false;
  for (int64_t i = 0; i < points_of(events); i++) {
    double forecast = events.forecast[i], observed = events.observed[i];
    sums[0] += events.weights[i] * (forecast - observed) * (forecast - observed);
    sums[1] += events.weights[i] * (forecast * forecast + observed * observed);
  }
  return true;
}

#define SCORE(id, schema, text, ...)                                                                                   \
  static const ac_score id##_score = {                                                                                 \
      .component = {.name = #id, .kind = "score", .help = (text), .options = (schema)},                                \
      .least_members = 1,                                                                                              \
      .basis = AC_BASIS_EVENTS,                                                                                        \
      .from_events = (id),                                                                                             \
      .is_unitless = true,                                                                                             \
      __VA_ARGS__};                                                                                                    \
  AC_REGISTER(id##_score)

SCORE(csi, threshold_only, "critical success index of the ensemble mean: hits over hits, misses and false alarms",
      .ideal = 1, .of_mean = true)
SCORE(fss, with_window, "fractions skill score of the ensemble mean", .ideal = 1, .of_mean = true, .complement = true)
SCORE(brier, threshold_only, "mean squared error of the share of members that have the event", .ideal = 0)

bool ac_score_is_brier(const ac_score *type) { return type == &brier_score; }

bool ac_events_plan(const ac_scorer *scorer, int score) {
  const ac_value *threshold = ac_value_get(scorer->scores->items[score], "threshold");
  ac_names fields = AC_FIELD_NAMES(scorer->state->plan.fields);
  const char *name = scorer->types[score]->component.name;
  if (threshold->kind == AC_TABLE && !fields.count)
    return ac_refuse("%s: these channels have no names; give one threshold, and score each on its own", name);
  for (int i = 0; i < threshold->count; i++)
    if (ac_names_find(fields, threshold->keys[i]) < 0)
      return ac_refuse("%s: there is no field \"%s\" for its threshold; %s", name, threshold->keys[i],
                       ac_names_suggest(fields, threshold->keys[i]));
  return true;
}

// NaN for a field that has none.
static double threshold_of(const ac_scorer *scorer, int score, int64_t channel) {
  const ac_value *given = ac_value_get(scorer->scores->items[score], "threshold");
  if (given->kind == AC_TABLE) given = ac_value_get(given, scorer->state->plan.fields.items[channel].name);
  return given ? given->number : NAN;
}

// Fills in the events of one channel. False if the forecast is NaN at a point that counts.
static bool find_events(const ac_scorer *scorer, const ac_host_sample *sample, int64_t channel, double threshold,
                        bool of_mean, ac_events events) {
  int64_t points = points_of(events), members = scorer->members, channels = scorer->channels;
  const double *values = (const double *)sample->fields->data + channel;
  bool valid = true;
  for (int64_t i = 0; i < points; i++) {
    events.forecast[i] = events.observed[i] = 0;
    if (events.weights[i] == 0) continue;
    double sum = 0, reaching = 0;
    for (int64_t m = 0; m < members; m++) {
      double value = values[(m * points + i) * channels];
      sum += value;
      reaching += value >= threshold;
    }
    valid = valid && !isnan(sum);
    events.forecast[i] = of_mean ? sum / (double)members >= threshold : reaching / (double)members;
    events.observed[i] = values[(members * points + i) * channels] >= threshold;
  }
  return valid;
}

static void add_reliability(const ac_scorer *scorer, ac_cell cell, ac_events events) {
  int64_t bins = scorer->members + 1;
  double *sums =
      scorer->state->sums + scorer->state->at.reliability + (cell.lead * scorer->channels + cell.channel) * 2 * bins;
  for (int64_t i = 0; i < points_of(events); i++) {
    int64_t bin = llround(events.forecast[i] * (double)scorer->members);
    sums[bin] += events.weights[i];
    sums[bins + bin] += events.weights[i] * events.observed[i];
  }
}

static bool add_score(const ac_scorer *scorer, int score, ac_cell cell, const ac_host_sample *sample,
                      ac_events events) {
  const ac_score *type = scorer->types[score];
  double threshold = threshold_of(scorer, score, cell.channel), sums[2] = {0};
  if (isnan(threshold)) return true;
  // A value that was stored as 0.7 in single precision is at the threshold 0.7.
  if (sample->is_single) threshold = (float)threshold;
  if (find_events(scorer, sample, cell.channel, threshold, type->of_mean, events)) {
    if (score == scorer->state->reliability_score) add_reliability(scorer, cell, events);
    if (!type->from_events(events, scorer->scores->items[score], sums)) return false;
  } else {
    sums[0] = sums[1] = NAN;
  }
  for (int i = 0; i < 2; i++) *ac_scorer_entry(scorer, scorer->state->slots[score].column + i, cell) += sums[i];
  return true;
}

bool ac_events_add(const ac_scorer *scorer, ac_cell cell, const ac_host_sample *sample) {
  const ac_scoring *plan = &scorer->state->plan;
  int64_t points = ac_shape_count(plan->grid);
  double *weights = ac_array_new(points, sizeof *weights);
  ac_events events = {.size = {1, 1, 1},
                      .weights = weights,
                      .observed = ac_array_new(points, sizeof(double)),
                      .forecast = ac_array_new(points, sizeof(double))};
  if (!weights || !events.observed || !events.forecast) return false;
  for (int axis = 0, slot = AC_MAX_SPACE - plan->grid.ndim; axis < plan->grid.ndim; axis++, slot++) {
    events.size[slot] = plan->grid.size[axis];
    events.wraps[slot] = plan->geometry && ac_axis_wraps(&plan->geometry->axes[axis]);
  }
  const double *truth = (const double *)sample->fields->data + scorer->members * points * scorer->channels;
  for (cell.channel = 0; cell.channel < scorer->channels; cell.channel++) {
    for (int64_t i = 0; i < points; i++) {
      weights[i] = sample->weights ? sample->weights[i] : 1;
      if (isnan(truth[i * scorer->channels + cell.channel])) weights[i] = 0;
    }
    for (int score = 0; score < scorer->scores->count; score++)
      if (scorer->types[score]->basis == AC_BASIS_EVENTS && !add_score(scorer, score, cell, sample, events))
        return false;
  }
  return true;
}
