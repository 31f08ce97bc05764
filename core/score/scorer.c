// Adds frames to a scorer's sums.
#include "core/score/scorer_state.h"

enum { FRAMES_PER_DOWNLOAD = 32 };

static ac_tensor *cut_cell(ac_tensor *x, int64_t sample, int64_t channel, int lead_axis) {
  return ac_reshape_axes(ac_slice(ac_slice(x, 0, sample, 1), -1, channel, 1), lead_axis, lead_axis, AC_SHAPE(1));
}

static bool score_cell(const ac_scorer *scorer, int score, ac_scored_frame frame, int64_t cell, double *value) {
  ac_scope scope = ac_scope_enter();
  ac_device *device = frame.forecast->device;
  int64_t sample = cell / scorer->channels, channel = cell % scorer->channels;
  ac_tensor *truth = ac_to(cut_cell(ac_detach(frame.truth), sample, channel, 1), device);
  ac_tensor *weights = ac_cast(ac_equal(truth, truth), ac_dtype_real(frame.forecast->dtype));
  if (weights && frame.weights)
    weights = ac_multiply(weights, ac_reshape(ac_cast(ac_to(frame.weights, device), weights->dtype), weights->shape));
  // Weights over themselves are NaN just where a point is left out.
  ac_tensor *kept = ac_divide(weights, weights), *forecast = cut_cell(ac_detach(frame.forecast), sample, channel, 2);
  ac_scored_frame cut = {.forecast = ac_fill_missing_number(ac_multiply(forecast, kept), 0),
                         .truth = ac_fill_missing_number(ac_multiply(truth, kept), 0),
                         .weights = ac_divide(weights, ac_mean(weights, AC_ALL_AXES, false))};
  const ac_score *type = scorer->types[score];
  return ac_scope_finish(scope, cut.forecast && cut.truth && cut.weights &&
                                    type->from_cell(type, scorer->scores->items[score], cut, value));
}

static ac_moment_places places_of(const ac_scorer *scorer) {
  return ac_moment_places_of(scorer->state->wants, scorer->state->level_count, scorer->members);
}

// A cell's moments on the host. Those of its members lie a row of channels apart.
typedef struct {
  const double *together, *single;
} cell_moments;

static double from_moments(const ac_scorer *scorer, int score, int64_t column, cell_moments moments) {
  const ac_score *type = scorer->types[score];
  const ac_value *options = scorer->scores->items[score];
  ac_moment_places places = places_of(scorer);
  int level = scorer->state->slots[score].level[column];
  if (type->basis == AC_BASIS_COVERAGE) return moments.together[places.coverage + level];
  if (type->basis == AC_BASIS_WINKLER) return moments.together[places.winkler + level];
  if (type->basis == AC_BASIS_FAIR_COVERAGE)
    return ac_fair_coverage(moments.together + places.ranks, scorer->members, ac_score_level(options, column));
  ac_span single = ac_score_single_members(type, scorer->members);
  if (!single.end) return type->from_moments(moments.together, (double)scorer->members, options);
  double total = 0;
  for (int64_t m = single.first; m < single.end; m++)
    total += type->from_moments(moments.single + m * scorer->channels * AC_FIXED_MOMENTS, 1, options);
  return total / (double)(single.end - single.first);
}

// Adds the moments that a score pools. Members that it takes one at a time are pooled too.
static void pool_moments(const ac_scorer *scorer, int score, ac_cell cell, cell_moments moments) {
  const ac_score *type = scorer->types[score];
  ac_span single = ac_score_single_members(type, scorer->members);
  for (int i = 0; i < type->pooled_count; i++) {
    double *entry = ac_scorer_entry(scorer, scorer->state->slots[score].column + i, cell);
    if (!single.end) *entry += moments.together[type->pooled[i]];
    for (int64_t m = single.first; m < single.end; m++)
      *entry += moments.single[m * scorer->channels * AC_FIXED_MOMENTS + type->pooled[i]] /
                (double)(single.end - single.first);
  }
}

static void add_diagnostics(const ac_scorer *scorer, ac_cell cell, const double *moments) {
  const ac_scorer_state *s = scorer->state;
  ac_moment_places places = places_of(scorer);
  int64_t at = cell.lead * scorer->channels + cell.channel;
  for (int64_t r = 0; r <= scorer->members; r++)
    s->sums[s->at.ranks + at * (scorer->members + 1) + r] += moments[places.ranks + r];
  for (int i = 0; i < AC_STANDARD_LEVELS; i++)
    if (s->standard_level[i] >= 0)
      s->sums[s->at.coverage + at * AC_STANDARD_LEVELS + i] += moments[places.coverage + s->standard_level[i]];
}

// The cell's sample is its place in `frame`.
static bool add_cell(const ac_scorer *scorer, ac_cell cell, cell_moments moments, ac_scored_frame frame) {
  if (moments.together[AC_MOMENT_WEIGHT] == 0) return true;
  ++*ac_scorer_count(scorer, cell);
  if (scorer->state->plan.diagnostics) add_diagnostics(scorer, cell, moments.together);
  for (int i = 0; i < scorer->scores->count; i++) {
    const ac_score_slot *slot = &scorer->state->slots[i];
    if (!slot->defined || scorer->types[i]->basis >= AC_BASIS_POWER) continue;
    if (slot->pooled) pool_moments(scorer, i, cell, moments);
    for (int64_t column = 0; !slot->pooled && column < slot->columns; column++) {
      double value = NAN; // which a cell with a NaN forecast keeps
      if (!scorer->types[i]->from_cell)
        value = from_moments(scorer, i, column, moments);
      else if (frame.forecast && !isnan(moments.together[AC_MOMENT_MEMBER_ERROR]) &&
               !score_cell(scorer, i, frame, cell.sample * scorer->channels + cell.channel, &value))
        return false;
      *ac_scorer_entry(scorer, slot->column + column, cell) += value;
    }
  }
  return true;
}

// Adds the pending samples to the sums. `frame` must be theirs if a score is made from cells.
static bool add_pending(const ac_scorer *scorer, ac_scored_frame frame) {
  ac_scorer_state *s = scorer->state;
  int64_t samples = s->pending_count, channels = scorer->channels, width = places_of(scorer).width;
  if (!samples) return true;
  s->pending_count = 0;
  ac_scope scope = ac_scope_enter();
  const double *together = ac_to_host(ac_slice(s->moments, 0, 0, samples), AC_FLOAT64);
  const double *single = s->by_member ? ac_to_host(ac_slice(s->member_moments, 0, 0, samples), AC_FLOAT64) : together;
  bool ok = together && single;
  for (int64_t at = 0; ok && at < samples * channels; at++) {
    ac_cell cell = {.sample = at / channels,
                    .group = s->pending[at / channels].group,
                    .lead = s->pending[at / channels].lead,
                    .channel = at % channels};
    int64_t own = s->by_member ? (cell.sample * scorer->members * channels + cell.channel) * AC_FIXED_MOMENTS : 0;
    ok = add_cell(scorer, cell, (cell_moments){together + at * width, single + own}, frame);
  }
  return ac_scope_finish(scope, ok);
}

bool ac_scorer_finish(ac_scorer *scorer) {
  if (!scorer) return false;
  scorer->state->totals_fresh = false; // other ranks' sums may be added next
  return add_pending(scorer, (ac_scored_frame){0});
}

static bool make_room(ac_scorer *scorer, int64_t samples, int64_t frames, ac_device *device) {
  ac_scorer_state *s = scorer->state;
  int64_t capacity = s->moments && s->moments->device == device ? s->moments->shape.size[0] : 0;
  if (s->pending_count + samples > capacity && !ac_scorer_finish(scorer)) return false;
  if (samples <= capacity) return true;
  capacity = frames * samples;
  ac_tensor *moments =
      ac_hold(s, ac_empty(AC_SHAPE(capacity, scorer->channels, places_of(scorer).width), AC_FLOAT64, device));
  ac_shape each = AC_SHAPE(capacity, scorer->members, scorer->channels, AC_FIXED_MOMENTS);
  ac_tensor *single = s->by_member ? ac_hold(s, ac_empty(each, AC_FLOAT64, device)) : NULL;
  ac_tensor *levels =
      s->level_count ? ac_hold(s, ac_from_host(s->levels, AC_SHAPE(s->level_count), AC_FLOAT64, device)) : NULL;
  ac_pending *pending = ac_hold(s, ac_array_new(capacity, sizeof *pending));
  if (!moments || !pending || (s->by_member && !single) || (s->level_count && !levels)) return false;
  s->moments = moments;
  s->member_moments = single;
  s->device_levels = levels;
  s->pending = pending;
  return true;
}

static bool measure(const ac_scorer *scorer, ac_scored_frame frame) {
  const ac_scorer_state *s = scorer->state;
  int64_t samples = frame.truth->shape.size[0];
  if (!s->needs_climatology) frame.climatology = NULL;
  ac_moments_call call = {
      .wants = s->wants, .level_count = s->level_count, .levels = s->device_levels ? s->device_levels->data : NULL};
  if (!ac_frame_measure(frame, call, ac_slice(s->moments, 0, s->pending_count, samples))) return false;
  if (!s->by_member) return true;
  // Each member becomes a sample.
  ac_scored_frame single = {
      .forecast = ac_reshape_axes(ac_detach(frame.forecast), 0, 2, AC_SHAPE(samples * scorer->members, 1)),
      .truth = ac_repeat_interleave(ac_detach(frame.truth), 0, scorer->members),
      .weights = frame.weights,
      .climatology = frame.climatology};
  return ac_frame_measure(single, (ac_moments_call){.wants = s->member_wants},
                          ac_slice(s->member_moments, 0, s->pending_count, samples));
}

static ac_cell cell_of(ac_scored_frame frame, int64_t lead, int64_t i) {
  return (ac_cell){
      .sample = frame.samples ? frame.samples[i] : i, .group = frame.groups ? frame.groups[i] : 0, .lead = lead};
}

static ac_tensor *sample_on_host(const ac_tensor *x, int64_t sample) {
  return ac_cast(ac_to(ac_select(ac_detach(x), 0, sample), ac_cpu()), AC_FLOAT64);
}

// The scores that are not pointwise, for the frame's sample i.
static bool add_on_host(const ac_scorer *scorer, int64_t lead, ac_scored_frame frame, int64_t i) {
  const ac_scorer_state *s = scorer->state;
  ac_cell cell = cell_of(frame, lead, i);
  bool spectral = s->plan.spectra || s->spectral;
  if (!spectral && !s->over_leads && !s->of_events) return true;
  ac_tensor *truth = ac_reshape_axes(sample_on_host(frame.truth, i), 0, 0, AC_SHAPE(1));
  ac_host_sample sample = {.fields = ac_contiguous(ac_concat(AC_TENSORS(sample_on_host(frame.forecast, i), truth), 0)),
                           .is_single = frame.truth->dtype == AC_FLOAT32};
  if (!sample.fields) return false;
  if (frame.weights && (s->over_leads || s->of_events)) {
    sample.weights = ac_to_host(frame.weights, AC_FLOAT64);
    if (!sample.weights) return false;
  }
  if (spectral && !ac_spectra_add(scorer, cell, &sample, s->plan.spectra)) return false;
  if (s->of_events && !ac_events_add(scorer, cell, &sample)) return false;
  return !s->over_leads || ac_vectors_add(scorer, cell, sample.fields, sample.weights);
}

static bool check_frame(const ac_scorer *scorer, int64_t lead, ac_scored_frame frame) {
  const ac_scorer_state *s = scorer->state;
  ac_shape field = ac_shape_part(frame.truth->shape, 1, frame.truth->shape.ndim);
  if (frame.climatology && s->needs_climatology && !ac_shape_equal(frame.climatology->shape, field))
    return ac_refuse("expected a climatology of one frame's shape %s, got %s", ac_shape_text(field),
                     ac_shape_text(frame.climatology->shape));
  bool fits =
      lead >= 0 && lead < scorer->leads && frame.forecast->shape.size[1] == scorer->members &&
      field.size[field.ndim - 1] == scorer->channels &&
      (!s->plan.grid.ndim || ac_shape_equal(s->plan.grid, ac_shape_part(field, 0, field.ndim - 1))) &&
      (!frame.margins || ac_shape_equal(frame.margins->shape, AC_SHAPE(s->plan.margin_count, scorer->channels)));
  for (int64_t i = 0; fits && i < frame.truth->shape.size[0]; i++) {
    ac_cell cell = cell_of(frame, lead, i);
    fits = cell.group >= 0 && cell.group < s->plan.groups && cell.sample >= 0 &&
           (!s->over_leads || cell.sample < s->plan.samples);
  }
  return fits || ac_fail("a frame %s at lead %lld does not fit the scorer's plan", ac_shape_text(frame.forecast->shape),
                         (long long)lead + 1);
}

static bool add_frame(ac_scorer *scorer, int64_t lead, ac_scored_frame frame) {
  if (!frame.forecast || !frame.truth || !check_frame(scorer, lead, frame)) return false;
  ac_scorer_state *s = scorer->state;
  ac_device *device = frame.forecast->device;
  bool at_once = device == ac_cpu() || s->by_cell;
  int64_t samples = frame.truth->shape.size[0];
  if (s->needs_climatology && !frame.climatology) s->sums[s->at.no_climatology] += (double)samples;
  ac_scope scope = ac_scope_enter();
  bool ok = make_room(scorer, samples, at_once ? 1 : FRAMES_PER_DOWNLOAD, device) && measure(scorer, frame);
  for (int64_t i = 0; ok && i < samples; i++)
    s->pending[s->pending_count++] = (ac_pending){lead, cell_of(frame, lead, i).group};
  for (int64_t i = 0; ok && i < samples; i++) {
    ac_scope inner = ac_scope_enter();
    ok = ac_scope_finish(inner, add_on_host(scorer, lead, frame, i));
  }
  return ac_scope_finish(scope, ok && (!at_once || add_pending(scorer, frame)));
}

// The moments kernel takes one climatology for all of a frame's samples.
static bool add_sample(ac_scorer *scorer, int64_t lead, ac_scored_frame frame, int64_t i) {
  ac_cell cell = cell_of(frame, lead, i);
  frame.forecast = ac_slice(frame.forecast, 0, i, 1);
  frame.truth = ac_slice(frame.truth, 0, i, 1);
  frame.climatology = ac_select(frame.climatology, 0, i);
  frame.samples = &cell.sample;
  frame.groups = &cell.group;
  return frame.climatology && add_frame(scorer, lead, frame);
}

bool ac_scorer_add(ac_scorer *scorer, int64_t lead, ac_scored_frame frame) {
  if (!scorer || !frame.forecast || !frame.truth) return false;
  bool by_sample = frame.climatology && ac_shape_equal(frame.climatology->shape, frame.truth->shape);
  if (!by_sample || !scorer->state->needs_climatology) return add_frame(scorer, lead, frame);
  for (int64_t i = 0; i < frame.truth->shape.size[0]; i++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, add_sample(scorer, lead, frame, i))) return false;
  }
  return true;
}
