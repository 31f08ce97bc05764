#include "core/model/rollout.h"

#include "core/model/forcings.h"

struct ac_rollout {
  ac_model *model;
  ac_rollout_options options;
  int64_t samples, calls, lead;
  ac_stream *streams; // one for each sample
  ac_forcings *forcings;
  ac_shape grid;
  ac_tensor *area; // optional
  ac_tensor *mask; // the last input frame, in physical units
  // All that follows is normalised. A row is one member of one sample.
  ac_tensor *truth;               // states [sample, frame, ...]
  ac_tensor *window;              // states [row, inputs, ...]
  ac_tensor *present;             // [row, 1, *space, state]: 0 where the state is missing, else 1
  ac_tensor *constants, *scalars; // by row; optional
  ac_tensor *boundary;            // optional
  ac_tensor *limit;               // [sample, 1, *space, predicted], once it is needed: a larger value has blown up
  ac_tensor *latest, *decoded;    // what the last call gave, [row, stride, ...]; and as frames, once they are needed
  const double *times;            // of the samples' starts, if the model's transforms need them
};

static void destroy_rollout(void *object) {
  ac_rollout *rollout = object;
  ac_release(rollout->window);
  ac_release(rollout->latest);
  ac_release(rollout->decoded);
}

// What a network needs beside its input, kept for as long as it may be run again. An object.
typedef struct {
  ac_model *model;
  ac_shape grid;
  const ac_batch *window;
  const ac_stream *streams;
  bool training;
} surroundings;

static ac_tensor *compress(const void *context, ac_tensor *frames) {
  return ac_model_compress(((const surroundings *)context)->model, frames, NULL);
}

static ac_tensor *expand(const void *context, ac_tensor *states) {
  const surroundings *s = context;
  return ac_model_expand(s->model, states, s->grid);
}

static ac_tensor *step(const void *context, ac_tensor *states) {
  const surroundings *s = context;
  ac_batch window = *s->window;
  window.input_fields = states;
  return ac_model_step(s->model, ac_batch_new(window), s->streams, s->training);
}

// Runs a network, and has it run again for the backward pass if the rollout recomputes. `given.window` is off the tape.
static ac_tensor *run(const ac_rollout *rollout, ac_recomputable *network, ac_tensor *x, surroundings given) {
  if (!x) return NULL;
  if (!rollout->options.recomputes) return network(&given, x);
  surroundings *kept = ac_object_new(sizeof *kept, NULL);
  if (!ac_hold(kept, given.model)) return NULL;
  if (given.window && !ac_hold(kept, given.window)) return NULL;
  if (given.streams && !ac_hold(kept, given.streams)) return NULL;
  *kept = given;
  return ac_recompute(network, kept, x);
}

// `direction` is compress or expand. Without an autoencoder, states are frames.
static ac_tensor *run_autoencoder(const ac_rollout *rollout, ac_recomputable *direction, ac_tensor *x) {
  surroundings given = {.model = rollout->model, .grid = rollout->grid};
  if (!x || !rollout->model->autoencoder) return x;
  return rollout->model->frozen ? direction(&given, x) : run(rollout, direction, x, given);
}

int64_t ac_rollout_reach(const ac_layout *layout, int64_t stride, int64_t leads) {
  if (!stride) stride = layout->outputs;
  return (leads - 1) / stride * stride + layout->outputs;
}

bool ac_rollout_check_stride(const ac_layout *layout, int64_t stride, const char *path) {
  return stride <= layout->outputs ||
         ac_refuse("%s: expected at most the %lld frames that the model puts out, got %lld", path,
                   (long long)layout->outputs, (long long)stride);
}

static ac_stream *sample_streams(const ac_batch *batch, ac_stream stream, const ac_start *starts) {
  const ac_origin *origin = starts ? NULL : batch->origin;
  const int64_t *trajectories = origin ? ac_to_host(origin->trajectory, AC_INT64) : NULL;
  const int64_t *frames = origin ? ac_to_host(origin->frame, AC_INT64) : NULL;
  if (origin && (!trajectories || !frames)) return NULL;
  ac_stream *streams = ac_array_new(ac_batch_size(batch), sizeof *streams);
  for (int64_t i = 0; streams && i < ac_batch_size(batch); i++) {
    // An origin counts from 1.
    int64_t trajectory = starts ? starts[i].trajectory + 1 : origin ? trajectories[i] : 0;
    int64_t frame = starts ? starts[i].frame + 1 : origin ? frames[i] : i;
    streams[i] = ac_stream_split(ac_stream_split(stream, trajectory), frame);
    // Copies of a sample, as repeat_members makes them, each get noise of their own.
    int64_t copied = origin ? i - 1 : -1;
    while (copied >= 0 && (trajectories[copied] != trajectory || frames[copied] != frame)) copied--;
    if (copied >= 0) streams[i] = ac_stream_named(streams[copied], "copy");
  }
  return streams;
}

// A diagnostic has no input to say where it is missing, so it is where the training part never had it.
ac_tensor *ac_rollout_mask_of(const ac_model *model, const ac_batch *batch, bool elsewhere) {
  ac_tensor *last = ac_cast(ac_select(ac_detach(batch->input_fields), 1, model->layout->inputs - 1), AC_FLOAT32);
  int64_t state = model->layout->roles[AC_STATE].count, diagnostics = model->layout->roles[AC_DIAGNOSTICS].count;
  if (!last || !diagnostics) return last;
  int axes = last->shape.ndim;
  ac_tensor *known = !elsewhere && ac_shape_equal(ac_shape_part(last->shape, 1, axes - 1), model->layout->grid->shape)
                         ? ac_slice(model->normalization->climatology, -1, state, diagnostics)
                         : ac_zeros(AC_SCALAR_SHAPE, AC_FLOAT32, model->device);
  known = ac_broadcast_to(known, ac_shape_splice(last->shape, axes - 1, axes, AC_SHAPE(diagnostics)));
  return ac_concat(AC_TENSORS(last, known), -1);
}

// Holds an optional tensor of the samples, repeated for their members.
static bool hold_by_row(ac_rollout *rollout, ac_tensor **slot, ac_tensor *given, bool is_field) {
  if (!given) return true;
  if (is_field) given = ac_model_coarsen(rollout->model, given);
  *slot = ac_hold(rollout, ac_repeat_interleave(given, 0, rollout->options.members));
  return *slot;
}

static ac_tensor *perturbed(ac_rollout *rollout, ac_tensor *given, ac_tensor *normalized);

static bool take_states(ac_rollout *rollout, const ac_batch *given, const ac_batch *normalized) {
  ac_tensor *latents = rollout->options.latents, *inputs = NULL, *truth = NULL;
  int64_t count = rollout->model->layout->inputs;
  bool perturbs = rollout->options.perturb && !latents;
  if (latents) {
    inputs = ac_slice(latents, 1, 0, count);
    truth = ac_slice(latents, 1, count, latents->shape.size[1] - count);
  } else {
    inputs = perturbs ? perturbed(rollout, given->input_fields, normalized->input_fields) : normalized->input_fields;
    inputs = run_autoencoder(rollout, compress, inputs);
    if (!inputs) return false;
    bool enabled = ac_tape_enable(false);
    truth = ac_model_compress(rollout->model, normalized->output_fields, NULL);
    ac_tape_enable(enabled);
  }
  if (!perturbs) inputs = ac_repeat_interleave(inputs, 0, rollout->options.members);
  rollout->truth = ac_hold(rollout, truth);
  return rollout->truth && ac_assign(&rollout->window, inputs);
}

// What the rollout needs of the batch, on the model's device: no forcings, and true frames only if they are used.
static const ac_batch *starting_batch(const ac_model *model, const ac_batch *batch, ac_rollout_options options) {
  int batch_axes = batch->record.shape.ndim;
  ac_batch start = *batch;
  start.forcing_fields = NULL;
  bool uses_truth = !options.latents && (options.teacher_forcing != 0 || options.keeps_truth);
  if (!uses_truth) start.output_fields = ac_slice(start.output_fields, batch_axes, 0, 0);
  if (!start.output_fields) return NULL;
  ac_record *record = ac_record_with_rank(&ac_batch_type, ac_record_fields(&start.record), batch_axes);
  return ac_batch_to((ac_batch *)record, model->device);
}

// Keeps what stays the same at every lead: which cells are missing, the constants and the boundary.
static bool take_constants(ac_rollout *rollout, const ac_batch *given, const ac_batch *normalized) {
  const ac_model *model = rollout->model;
  ac_tensor *last = ac_cast(ac_slice(ac_detach(given->input_fields), 1, model->layout->inputs - 1, 1), AC_FLOAT32);
  ac_tensor *present = ac_cast(ac_equal(last, last), AC_FLOAT32);
  if (!present || !hold_by_row(rollout, &rollout->present, present, false)) return false;
  if (!hold_by_row(rollout, &rollout->constants, normalized->constant_fields, true)) return false;
  if (!hold_by_row(rollout, &rollout->scalars, normalized->constant_scalars, false)) return false;
  rollout->boundary = normalized->boundary_conditions;
  if (rollout->boundary && !ac_hold(rollout, rollout->boundary)) return false;
  rollout->mask = ac_hold(rollout, ac_rollout_mask_of(model, given, rollout->options.elsewhere));
  return rollout->mask;
}

// A batch does not say where its points are, so only its sizes can be checked.
static bool check_grid(const ac_model *model, ac_shape grid) {
  ac_shape trained = model->layout->grid->shape;
  if (ac_shape_equal(grid, trained) || model->other_grid || ac_model_expectation(model).any_resolution) return true;
  return ac_refuse("the batch's grid is %s, but the model was trained on %s, and its weights suit no other; regrid the "
                   "fields, or load it with other_grid = true",
                   ac_shape_text(grid), ac_shape_text(trained));
}

static bool take_area(ac_rollout *rollout) {
  const ac_model *model = rollout->model;
  bool on_own_grid = !rollout->options.elsewhere && ac_shape_equal(rollout->grid, model->layout->grid->shape);
  ac_tensor *area = on_own_grid ? model->normalization->area : rollout->options.area;
  if (!area || !model->constraints) return true;
  rollout->area = ac_hold(rollout, ac_to(ac_cast(area, AC_FLOAT32), model->device));
  return rollout->area;
}

static bool take_times(ac_rollout *rollout, const double *times) {
  if (!ac_transforms_need_times(rollout->model->transforms)) return true;
  double *own = ac_hold(rollout, ac_array_new(rollout->samples, sizeof *own));
  for (int64_t i = 0; own && i < rollout->samples; i++) own[i] = times[i];
  rollout->times = own;
  return own;
}

static ac_rollout *make(ac_model *model, const ac_batch *batch, ac_rollout_options options) {
  if (!ac_rollout_check_stride(model->layout, options.stride, "stride")) return NULL;
  if (options.perturb && !ac_perturbation_check(options.perturb, model->layout, "perturb")) return NULL;
  if (!options.stride) options.stride = model->layout->outputs;
  const ac_batch *given = starting_batch(model, batch, options);
  if (!ac_model_start_times(model, batch, &options.times)) return NULL;
  const ac_batch *normalized = ac_model_normalize(model, given, options.times);
  if (!normalized) return NULL;
  if (!options.elsewhere && !check_grid(model, ac_batch_grid(batch))) return NULL;

  ac_rollout *rollout = ac_object_new(sizeof *rollout, destroy_rollout);
  if (!ac_hold(rollout, model)) return NULL;
  *rollout =
      (ac_rollout){.model = model, .options = options, .samples = ac_batch_size(batch), .grid = ac_batch_grid(batch)};
  if (!take_constants(rollout, given, normalized)) return NULL;
  if (!take_area(rollout) || !take_times(rollout, options.times)) return NULL;
  rollout->streams = ac_hold(rollout, sample_streams(batch, options.stream, options.starts));
  if (!rollout->streams) return NULL;
  rollout->forcings = ac_hold(rollout, ac_forcings_new(model, batch, options.forcings, options.sites));
  if (!rollout->forcings) return NULL;
  return take_states(rollout, given, normalized) ? rollout : NULL;
}

ac_rollout *ac_rollout_new(ac_model *model, const ac_batch *batch, ac_rollout_options options) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, model && batch ? make(model, batch, options) : NULL);
}

ac_tensor *ac_rollout_mask(const ac_rollout *rollout) { return rollout ? rollout->mask : NULL; }

// Replaces an optional tensor that the rollout holds by a view of its first items.
static bool keep_first(ac_rollout *rollout, ac_tensor **held, int64_t count) {
  if (!*held) return true;
  *held = ac_hold(rollout, ac_slice(*held, 0, 0, count));
  return *held;
}

static bool keep_samples(ac_rollout *rollout, int64_t samples) {
  int64_t rows = samples * rollout->options.members;
  ac_tensor **by_sample[] = {&rollout->mask, &rollout->truth, &rollout->limit};
  for (int i = 0; i < AC_COUNT(by_sample); i++)
    if (!keep_first(rollout, by_sample[i], samples)) return false;
  ac_tensor **by_row[] = {&rollout->present, &rollout->constants, &rollout->scalars};
  for (int i = 0; i < AC_COUNT(by_row); i++)
    if (!keep_first(rollout, by_row[i], rows)) return false;
  ac_tensor **changing[] = {&rollout->window, &rollout->latest, &rollout->decoded};
  for (int i = 0; i < AC_COUNT(changing); i++)
    if (*changing[i] && !ac_assign(changing[i], ac_slice(*changing[i], 0, 0, rows))) return false;
  return ac_forcings_shrink(rollout->forcings, samples);
}

bool ac_rollout_shrink(ac_rollout *rollout, int64_t samples) {
  if (!rollout) return false;
  if (samples == rollout->samples) return true;
  if (samples < 1 || samples > rollout->samples)
    return ac_refuse("a rollout of %lld samples cannot shrink to %lld", (long long)rollout->samples,
                     (long long)samples);
  rollout->samples = samples;
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, keep_samples(rollout, samples));
}

static ac_tensor *by_member(const ac_rollout *rollout, ac_tensor *rows) {
  return ac_reshape_axes(rows, 0, 1, AC_SHAPE(rollout->samples, rollout->options.members));
}

// The last call's normalised frames.
static ac_tensor *decoded(ac_rollout *rollout) {
  return rollout->decoded ? rollout->decoded
                          : ac_assign(&rollout->decoded, run_autoencoder(rollout, expand, rollout->latest));
}

static ac_frame_times from_lead(const ac_rollout *rollout, int64_t lead) {
  return (ac_frame_times){.starts = rollout->times, .first_lead = lead};
}

// From normalised frames by row, of which the first is at `lead`, to physical ones [sample, member, time, ...], within
// the model's constraints.
static ac_tensor *physical(const ac_rollout *rollout, ac_tensor *frames, int64_t lead) {
  const ac_model *model = rollout->model;
  frames = ac_model_unscale(model, by_member(rollout, frames), from_lead(rollout, lead));
  if (!frames || !model->constraints) return frames;
  return ac_constrain(model->constraints, frames, rollout->mask, rollout->area);
}

// Predicted frames as input frames: within the constraints, and without diagnostics or missing values. A negative root
// is written as 0, and so is fed back as that too.
static ac_tensor *as_inputs(const ac_rollout *rollout, ac_tensor *frames, int64_t lead) {
  const ac_model *model = rollout->model;
  if (model->constraints || (model->transforms && model->transforms->curves)) {
    frames = ac_model_scale(model, physical(rollout, frames, lead), from_lead(rollout, lead));
    frames = ac_reshape_axes(frames, 0, 2, AC_SHAPE(-1));
  }
  return ac_multiply(ac_slice(frames, -1, 0, model->layout->roles[AC_STATE].count), rollout->present);
}

// The last call's states as the next is to see them.
static ac_tensor *predicted_states(ac_rollout *rollout) {
  const ac_model *model = rollout->model;
  if (model->autoencoder && (model->stays_latent || rollout->options.gives_states)) return rollout->latest;
  int64_t lead = (rollout->calls - 1) * rollout->options.stride + 1;
  return run_autoencoder(rollout, compress, as_inputs(rollout, decoded(rollout), lead));
}

// The states that join the window after the last call: predicted or, sample by sample, true.
static ac_tensor *feedback(ac_rollout *rollout) {
  int64_t stride = rollout->options.stride, members = rollout->options.members, first = (rollout->calls - 1) * stride;
  ac_tensor *predicted = predicted_states(rollout);
  if (!predicted || !rollout->options.teacher_forcing || first + stride > rollout->truth->shape.size[1])
    return predicted;
  ac_tensor *truth =
      ac_slice(ac_slice(rollout->truth, 1, first, stride), -1, 0, predicted->shape.size[predicted->shape.ndim - 1]);
  truth = ac_repeat_interleave(truth, 0, members);
  if (!rollout->model->autoencoder) truth = ac_multiply(truth, rollout->present);
  ac_tensor **chosen = ac_array_new(rollout->samples, sizeof(ac_tensor *));
  for (int64_t i = 0; chosen && i < rollout->samples; i++) {
    double draw = ac_random_uniform(ac_stream_named(rollout->streams[i], "teacher"), rollout->calls);
    chosen[i] = ac_slice(draw < rollout->options.teacher_forcing ? truth : predicted, 0, i * members, members);
  }
  return ac_concat(chosen, (int)rollout->samples, 0);
}

ac_tensor *ac_rollout_window(ac_rollout *rollout) {
  if (!rollout->latest) return rollout->window;
  return ac_slice(ac_concat(AC_TENSORS(rollout->window, feedback(rollout)), 1), 1, rollout->options.stride,
                  rollout->model->layout->inputs);
}

bool ac_rollout_resume(ac_rollout *rollout, int64_t leads, ac_tensor *window) {
  window = ac_cast(ac_to(window, rollout->model->device), rollout->window->dtype);
  if (!window) return false;
  rollout->lead = leads;
  rollout->calls = leads / rollout->options.stride;
  return ac_assign(&rollout->window, window);
}

// The next call's window, off the tape.
static const ac_batch *next_window(ac_rollout *rollout, ac_tensor *states, ac_tensor *outputs) {
  ac_batch window = {.input_fields = ac_detach(states),
                     .output_fields = outputs,
                     .constant_fields = rollout->constants,
                     .constant_scalars = rollout->scalars,
                     .boundary_conditions = rollout->boundary};
  if (!window.input_fields || !outputs) return NULL;
  if (!ac_layout_forcing_channels(rollout->model->layout)) return ac_batch_new(window);
  ac_tensor *forcings = ac_forcings_window(rollout->forcings, rollout->calls * rollout->options.stride);
  window.forcing_fields = ac_repeat_interleave(ac_model_coarsen(rollout->model, forcings), 0, rollout->options.members);
  return window.forcing_fields ? ac_batch_new(window) : NULL;
}

static int64_t member_of(const ac_rollout *rollout, int64_t row) {
  return rollout->options.first_member + row % rollout->options.members * (1 + rollout->options.members_between);
}

static const ac_stream *next_streams(const ac_rollout *rollout) {
  int64_t members = rollout->options.members;
  ac_stream *streams = ac_array_new(rollout->samples * members, sizeof *streams);
  for (int64_t row = 0; streams && row < rollout->samples * members; row++) {
    ac_stream member = ac_stream_split(rollout->streams[row / members], member_of(rollout, row));
    streams[row] = ac_stream_split(member, rollout->calls);
  }
  return streams;
}

// A first call that leaves no trace, as ac_perturbed describes it.
static ac_tensor *try_call(void *context, ac_tensor *frames, const ac_stream *streams) {
  ac_rollout *rollout = context;
  ac_model *model = rollout->model;
  ac_tensor *states = ac_model_compress(model, frames, NULL);
  ac_tensor *next = ac_model_step(model, next_window(rollout, states, ac_slice(states, 1, 0, 0)), streams, false);
  next = as_inputs(rollout, ac_model_expand(model, next, rollout->grid), 1);
  return ac_slice(ac_concat(AC_TENSORS(frames, next), 1), 1, model->layout->outputs, model->layout->inputs);
}

// A physical limit [predicted] on the samples' input frames, as one on each row's normalised frames.
static ac_tensor *limit_on_inputs(const ac_rollout *rollout, ac_tensor *limit, ac_shape inputs) {
  const ac_model *model = rollout->model;
  limit = ac_slice(limit, 0, 0, model->layout->roles[AC_STATE].count);
  if (!model->transforms) return ac_normalize(limit, model->normalization->state);
  ac_tensor *scaled =
      ac_model_scale(model, ac_broadcast_to(limit, inputs), from_lead(rollout, 1 - model->layout->inputs));
  // Where there is no limit, that stays so whatever the transform makes of an infinity.
  scaled = ac_fill_missing(ac_missing_like(scaled, ac_subtract(limit, limit)), limit);
  return ac_repeat_interleave(scaled, 0, rollout->options.members);
}

// Each row's own input frames, from the samples' in physical and in normalised units.
static ac_tensor *perturbed(ac_rollout *rollout, ac_tensor *given, ac_tensor *normalized) {
  int64_t members = rollout->options.members, rows = rollout->samples * members;
  ac_stream *streams = ac_array_new(rows, sizeof *streams);
  int64_t *numbers = ac_array_new(rows, sizeof *numbers);
  if (!streams || !numbers) return NULL;
  for (int64_t row = 0; row < rows; row++) {
    streams[row] = rollout->streams[row / members];
    numbers[row] = member_of(rollout, row);
  }
  ac_tensor *low = NULL, *high = NULL;
  if (ac_constraints_limits(rollout->model->constraints, &low, &high)) {
    low = limit_on_inputs(rollout, low, given->shape);
    high = limit_on_inputs(rollout, high, given->shape);
    if (!low || !high) return NULL;
  }
  bool enabled = ac_tape_enable(false);
  ac_tensor *present = ac_repeat_interleave(ac_cast(ac_equal(given, given), AC_FLOAT32), 0, members);
  ac_tensor *frames = ac_perturb((ac_perturbed){.model = rollout->model,
                                                .options = rollout->options.perturb,
                                                .frames = ac_repeat_interleave(normalized, 0, members),
                                                .present = present,
                                                .streams = streams,
                                                .members = numbers,
                                                .advance = try_call,
                                                .context = rollout,
                                                .low = low,
                                                .high = high});
  ac_tape_enable(enabled);
  return frames;
}

// Leaves the rollout as it was if anything fails.
static bool call_model(ac_rollout *rollout, bool training) {
  ac_tensor *states = ac_rollout_window(rollout);
  const ac_batch *window = next_window(rollout, states, ac_slice(ac_detach(states), 1, 0, 0));
  if (!window) return false;
  const ac_stream *streams = next_streams(rollout);
  if (!streams) return false;
  surroundings given = {.model = rollout->model, .window = window, .streams = streams, .training = training};
  ac_tensor *next = ac_slice(run(rollout, step, states, given), 1, 0, rollout->options.stride);
  if (!next) return false;
  ac_assign(&rollout->window, states);
  ac_assign(&rollout->latest, next);
  ac_assign(&rollout->decoded, NULL);
  rollout->calls++;
  return true;
}

ac_tensor *ac_rollout_advance(ac_rollout *rollout, bool training) {
  ac_scope scope = ac_scope_enter();
  if (!rollout || !call_model(rollout, training)) return ac_scope_return(scope, NULL);
  return ac_scope_return(scope, by_member(rollout, rollout->options.gives_states ? rollout->latest : decoded(rollout)));
}

ac_tensor *ac_rollout_truth(const ac_rollout *rollout) { return rollout ? rollout->truth : NULL; }

bool ac_rollout_example(ac_rollout *rollout, ac_tensor *weights, ac_example *example) {
  return rollout && ac_model_example(rollout->model, next_window(rollout, rollout->window, rollout->truth),
                                     next_streams(rollout), weights, example);
}

static ac_tensor *next_lead(ac_rollout *rollout) {
  int64_t stride = rollout->options.stride;
  bool all_taken = rollout->lead >= rollout->calls * stride;
  if (all_taken && !call_model(rollout, false)) return NULL;
  ac_tensor *frame = ac_slice(decoded(rollout), 1, rollout->lead % stride, 1);
  frame = ac_select(physical(rollout, frame, rollout->lead + 1), 2, 0);
  frame = ac_missing_like(frame, ac_reshape_axes(rollout->mask, 1, 1, AC_SHAPE(1)));
  if (frame) rollout->lead++;
  return frame;
}

ac_tensor *ac_rollout_next(ac_rollout *rollout) {
  if (!rollout) return NULL;
  ac_scope scope = ac_scope_enter();
  bool enabled = ac_tape_enable(false);
  ac_tensor *frame = next_lead(rollout);
  ac_tape_enable(enabled);
  return ac_scope_return(scope, frame);
}

// Transformed fields are judged in physical units, since a modest logarithm may stand for an absurd value.
static ac_tensor *blow_up_limit(const ac_rollout *rollout) {
  const ac_normalization *n = rollout->model->normalization;
  const ac_transforms *transforms = rollout->model->transforms;
  ac_tensor *limit = ac_add(ac_abs(ac_subtract(rollout->mask, transforms ? transforms->mean : n->predicted.mean)),
                            ac_multiply_number(transforms ? transforms->std : n->deviation, AC_ABSURD_DEVIATIONS));
  return ac_reshape_axes(transforms ? limit : ac_divide(limit, n->predicted.std), 1, 1, AC_SHAPE(1));
}

// The lead last taken, in the units of that limit: [sample, member, *space, predicted].
static ac_tensor *departure(const ac_rollout *rollout) {
  const ac_model *model = rollout->model;
  ac_tensor *frame =
      by_member(rollout, ac_slice(rollout->decoded, 1, (rollout->lead - 1) % rollout->options.stride, 1));
  if (model->transforms) {
    ac_tensor *values = ac_model_unscale(model, frame, from_lead(rollout, rollout->lead));
    frame = ac_missing_like(ac_subtract(values, model->transforms->mean), ac_subtract(frame, frame));
  }
  return ac_select(frame, 2, 0);
}

ac_tensor *ac_rollout_blown(ac_rollout *rollout) {
  ac_scope scope = ac_scope_enter();
  if (!rollout->limit) rollout->limit = ac_hold(rollout, blow_up_limit(rollout)); // NaN where the forecast is missing
  ac_tensor *frame = departure(rollout);
  ac_tensor *excess = ac_subtract(ac_fill_missing_number(ac_abs(frame), INFINITY), rollout->limit);
  excess = ac_max(ac_fill_missing_number(excess, 0), ac_axes_between(2, rollout->grid.ndim + 3), false);
  return ac_scope_return(scope, ac_greater_number(excess, 0));
}
