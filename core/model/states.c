// From physical units to what a model steps, and back.
#include "core/model/forcings.h"

bool ac_model_start_times(const ac_model *model, const ac_batch *batch, const double **starts) {
  if (*starts || !ac_transforms_need_times(model->transforms)) return true;
  if (!batch->origin)
    return ac_refuse("the model's transform \"anomaly\" needs the batch's origin.time; give an origin");
  *starts = ac_to_host(batch->origin->time, AC_FLOAT64);
  return *starts;
}

static ac_scaling scaling_of(const ac_model *model, const ac_tensor *frames) {
  bool has_all = frames->shape.size[frames->shape.ndim - 1] == model->layout->predicted.count;
  return has_all ? model->normalization->predicted : model->normalization->state;
}

ac_tensor *ac_model_scale(const ac_model *model, ac_tensor *frames, ac_frame_times times) {
  if (!frames) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_scaling scaling = scaling_of(model, frames);
  frames = ac_transforms_apply(model->transforms, ac_cast(frames, AC_FLOAT32), times);
  return ac_scope_return(scope, ac_divide(ac_subtract(frames, scaling.mean), scaling.std));
}

ac_tensor *ac_model_unscale(const ac_model *model, ac_tensor *frames, ac_frame_times times) {
  if (!frames) return NULL;
  return ac_transforms_undo(model->transforms, ac_denormalize(frames, scaling_of(model, frames)), times);
}

static bool check_channels(const ac_tensor *field, const char *name, ac_fields names, int64_t channels) {
  if (field->shape.size[field->shape.ndim - 1] == channels) return true;
  return ac_refuse("the batch's %s is %s, but the model takes %lld channel%s there (%s)", name,
                   ac_shape_text(field->shape), (long long)channels, channels == 1 ? "" : "s",
                   ac_names_join(AC_FIELD_NAMES(names)));
}

// These normalise one of a batch's fields in place of itself. An absent or empty one is left as it is.
static bool normalize_frames(const ac_model *model, ac_tensor **frames, const char *name, ac_fields names,
                             ac_frame_times times) {
  if (!ac_tensor_count(*frames)) return true;
  if (!check_channels(*frames, name, names, names.count)) return false;
  *frames = ac_normalize(ac_transforms_apply(model->transforms, *frames, times), scaling_of(model, *frames));
  return *frames;
}

static bool normalize_constants(ac_tensor **field, const char *name, ac_fields names, ac_scaling scaling) {
  if (!*field) return !names.count || ac_refuse("the batch lacks %s: %s", name, ac_names_join(AC_FIELD_NAMES(names)));
  if (!check_channels(*field, name, names, names.count)) return false;
  *field = ac_normalize(*field, scaling);
  return *field;
}

static ac_batch *normalize(const ac_model *model, const ac_batch *batch, const double *starts) {
  const ac_layout *layout = model->layout;
  const ac_normalization *n = model->normalization;
  if (!n) return ac_fail("the model has no statistics yet");
  ac_shape inputs = batch->input_fields->shape;
  if (batch->record.shape.ndim != 1) return ac_refuse("expected a Batch with one batch axis; collate samples first");
  if (inputs.ndim != layout->grid->rank + 3 || inputs.size[1] != layout->inputs || !ac_shape_count(inputs))
    return ac_refuse("the batch's input_fields is %s, but the model takes [batch, %lld frames, %d space axes, %d]",
                     ac_shape_text(inputs), (long long)layout->inputs, layout->grid->rank,
                     layout->roles[AC_STATE].count);
  batch = ac_batch_to(batch, model->device);
  if (!batch) return NULL;
  ac_batch out = *batch;
  ac_shape ends = AC_SHAPE(layout->grid->rank, 2);
  bool bounded = layout->grid->states_boundary;
  if (!bounded) out.boundary_conditions = NULL;
  if (bounded && !out.boundary_conditions) out.boundary_conditions = ac_boundary_codes(layout->grid, model->device);
  if (bounded && !out.boundary_conditions) return NULL;
  if (bounded && ac_tensor_count(out.boundary_conditions) != ac_shape_count(ends))
    return ac_refuse("the batch's boundary_conditions is %s, but the model takes %s",
                     ac_shape_text(out.boundary_conditions->shape), ac_shape_text(ends));
  ac_frame_times before = {.starts = starts, .first_lead = 1 - layout->inputs},
                 after = {.starts = starts, .first_lead = 1};
  bool ok = normalize_frames(model, &out.input_fields, "input_fields", layout->roles[AC_STATE], before) &&
            normalize_frames(model, &out.output_fields, "output_fields", layout->predicted, after) &&
            normalize_constants(&out.constant_fields, "constant_fields", layout->roles[AC_CONSTANTS], n->constants) &&
            normalize_constants(&out.constant_scalars, "constant_scalars", layout->roles[AC_SCALARS], n->scalars);
  out.forcing_fields = NULL;
  return ok ? ac_batch_new(out) : NULL;
}

ac_batch *ac_model_normalize(const ac_model *model, const ac_batch *batch, const double *starts) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, model && batch ? normalize(model, batch, starts) : NULL);
}

ac_shape ac_model_state_shape(const ac_model *model, ac_shape grid) {
  const ac_encoder *autoencoder = model->autoencoder;
  return autoencoder ? ac_shape_join(autoencoder->type->latent_grid(autoencoder, grid), AC_SHAPE(autoencoder->latent))
                     : ac_shape_join(grid, AC_SHAPE(model->layout->roles[AC_STATE].count));
}

typedef struct {
  const ac_encoder *autoencoder;
  ac_tensor *frames; // [frame, *space, channel]
  ac_sampling *sampling;
  ac_shape grid;
} coding;

static ac_tensor *compress_rows(const void *context, int64_t first, int64_t count) {
  const coding *c = context;
  ac_tensor *frames = ac_slice(c->frames, 0, first, count);
  return frames ? c->autoencoder->type->compress(c->autoencoder, frames, c->sampling) : NULL;
}

static ac_tensor *expand_rows(const void *context, int64_t first, int64_t count) {
  const coding *c = context;
  ac_tensor *latents = ac_slice(c->frames, 0, first, count);
  return latents ? c->autoencoder->type->expand(c->autoencoder, latents, c->grid) : NULL;
}

// Codes x [batch, time, ...] frame by frame. A frozen autoencoder's work is on the tape only if its input is.
static ac_tensor *code(const ac_model *model, ac_tensor *x, coding c,
                       ac_tensor *(*run)(const void *, int64_t, int64_t)) {
  if (!x || !(c.frames = ac_reshape_axes(x, 0, 2, AC_SHAPE(-1)))) return NULL;
  int64_t frames = c.frames->shape.size[0];
  bool enabled = ac_tape_enable(ac_tape_enabled() && (!model->frozen || x->requires_grad));
  ac_tensor *y = c.sampling ? run(&c, 0, frames) : ac_model_in_groups(model, frames, ac_shape_count(c.grid), run, &c);
  ac_tape_enable(enabled);
  return ac_reshape_axes(y, 0, 1, ac_shape_part(x->shape, 0, 2));
}

ac_tensor *ac_model_compress(const ac_model *model, ac_tensor *frames, ac_sampling *sampling) {
  if (!model->autoencoder || !frames) return frames;
  ac_shape grid = ac_shape_part(frames->shape, 2, frames->shape.ndim - 1);
  if (!ac_tensor_count(frames))
    return ac_empty(ac_shape_join(ac_shape_part(frames->shape, 0, 2), ac_model_state_shape(model, grid)), AC_FLOAT32,
                    model->device);
  ac_scope scope = ac_scope_enter();
  ac_scaling scaling = model->normalization->latent;
  frames = ac_slice(frames, -1, 0, model->layout->roles[AC_STATE].count);
  ac_tensor *latents = code(
      model, frames, (coding){.autoencoder = model->autoencoder, .sampling = sampling, .grid = grid}, compress_rows);
  latents = ac_divide(ac_subtract(latents, scaling.mean), scaling.std);
  return sampling ? latents : ac_scope_return(scope, latents); // the penalty stays in the caller's scope too
}

ac_tensor *ac_model_expand(const ac_model *model, ac_tensor *states, ac_shape grid) {
  if (!model->autoencoder) return states;
  ac_scope scope = ac_scope_enter();
  ac_tensor *latents = ac_denormalize(states, model->normalization->latent);
  return ac_scope_return(scope,
                         code(model, latents, (coding){.autoencoder = model->autoencoder, .grid = grid}, expand_rows));
}

ac_tensor *ac_model_coarsen(const ac_model *model, ac_tensor *fields) {
  if (!model->autoencoder || !fields) return fields;
  int leading = fields->shape.ndim - model->layout->grid->rank - 1;
  ac_tensor *frames = ac_reshape_axes(fields, 0, leading, AC_SHAPE(-1));
  frames = frames ? model->autoencoder->type->coarsen(model->autoencoder, frames) : NULL;
  return ac_reshape_axes(frames, 0, 1, ac_shape_part(fields->shape, 0, leading));
}

ac_tensor *ac_model_reconstruct(const ac_model *model, ac_tensor *frames, ac_frame_times times) {
  if (!frames) return NULL;
  ac_scope scope = ac_scope_enter();
  bool enabled = ac_tape_enable(false);
  ac_tensor *scaled = ac_model_scale(model, ac_reshape_axes(frames, 1, 1, AC_SHAPE(1)), times);
  ac_tensor *states = ac_model_compress(model, ac_fill_missing_number(scaled, 0), NULL);
  ac_tensor *again = ac_model_expand(model, states, ac_shape_part(frames->shape, 1, frames->shape.ndim - 1));
  ac_tape_enable(enabled);
  return ac_scope_return(scope, ac_select(ac_model_unscale(model, again, times), 1, 0));
}

// Latents keep their time axis, as the identity encoder's frames do.
static bool adds_last_state(const ac_model *model) { return model->residual && model->processor; }

// Turns a window of frames into one of states.
static bool compress_window(const ac_model *model, ac_batch *window) {
  window->input_fields = ac_model_compress(model, window->input_fields, NULL);
  window->output_fields = ac_model_compress(model, window->output_fields, NULL);
  if (!window->input_fields || !window->output_fields) return false;
  if (!window->forcing_fields) return true;
  window->forcing_fields = ac_model_coarsen(model, window->forcing_fields);
  return window->forcing_fields;
}

// What the processor should answer for a window's output states. As in training, that is 0 where `given` is missing.
static ac_tensor *target_of(const ac_model *model, const ac_batch *window, ac_tensor *given) {
  ac_tensor *target = window->output_fields;
  if (!model->processor || !ac_tensor_count(target)) return target;
  if (model->residual) target = ac_subtract(target, ac_model_last_state(model, window));
  if (!model->autoencoder) target = ac_missing_like(target, ac_to(given, model->device));
  return ac_normalize(target, ac_model_output_scaling(model));
}

static ac_encoded_batch *with_last_state(const ac_encoded_batch *encoded, ac_tensor *last) {
  if (!encoded) return NULL;
  ac_encoded_batch more = *encoded;
  ac_value *info = ac_value_table();
  if (encoded->encoded_info) info = ac_value_merge(info, "", encoded->encoded_info);
  more.encoded_info = ac_table_put(info, "last_state", last);
  return more.encoded_info ? ac_encoded_batch_new(more) : NULL;
}

static ac_encoded_batch *encode_latents(ac_batch window) {
  ac_encoded_batch encoded = {.encoded_inputs = window.input_fields, .encoded_output_fields = window.output_fields};
  if (window.forcing_fields &&
      !(encoded.encoded_info = ac_table_put(ac_value_table(), "forcing_fields", window.forcing_fields)))
    return NULL;
  return ac_encoder_condition(&window, &encoded) ? ac_encoded_batch_new(encoded) : NULL;
}

static ac_encoded_batch *encode(ac_model *model, const ac_batch *batch) {
  const double *starts = NULL;
  if (!ac_model_start_times(model, batch, &starts)) return NULL;
  ac_batch window = *batch;
  window.forcing_fields = NULL;
  ac_record *unforced = ac_record_with_rank(&ac_batch_type, ac_record_fields(&window.record), batch->record.shape.ndim);
  const ac_batch *normalized = ac_model_normalize(model, (ac_batch *)unforced, starts);
  ac_forcings *forcings = normalized ? ac_forcings_new(model, batch, NULL, NULL) : NULL;
  if (!forcings) return NULL;
  window = *normalized;
  if (ac_layout_forcing_channels(model->layout) && !(window.forcing_fields = ac_forcings_window(forcings, 0)))
    return NULL;
  if (!compress_window(model, &window)) return NULL;
  window.output_fields = target_of(model, &window, batch->output_fields);
  if (!window.output_fields) return NULL;
  ac_encoded_batch *encoded =
      model->autoencoder ? encode_latents(window) : ac_encoder_encode(model->encoder, ac_batch_new(window));
  return adds_last_state(model) ? with_last_state(encoded, ac_model_last_state(model, &window)) : encoded;
}

ac_encoded_batch *ac_model_encode(ac_model *model, const ac_batch *batch) {
  ac_encoded_batch *encoded = batch ? encode(model, batch) : NULL;
  if (!encoded || !ac_transforms_need_times(model->transforms)) return encoded;
  ac_encoded_batch dated = *encoded;
  ac_value *info = ac_value_merge(ac_value_table(), "", encoded->encoded_info);
  dated.encoded_info = ac_table_put(info, "time", ac_to(batch->origin->time, model->device));
  return dated.encoded_info ? ac_encoded_batch_new(dated) : NULL;
}

// From the normalised frames that follow an encoded batch's inputs to physical ones.
static ac_tensor *unscale_outputs(const ac_model *model, ac_tensor *frames, const ac_encoded_batch *encoded) {
  if (!frames) return NULL;
  ac_frame_times times = {.first_lead = 1};
  if (ac_transforms_need_times(model->transforms)) {
    const ac_tensor *starts = encoded ? ac_table_tensor(encoded->encoded_info, "time") : NULL;
    if (!starts || ac_tensor_count(starts) != frames->shape.size[0])
      return ac_refuse("decode: the transform \"anomaly\" needs each sample's time; call model:decode(latent, encoded) "
                       "with what model:encode gave");
    times.starts = ac_to_host(starts, AC_FLOAT64);
    if (!times.starts) return NULL;
  }
  return ac_transforms_undo(model->transforms, ac_denormalize(frames, model->normalization->predicted), times);
}

static ac_tensor *checked_latents(const ac_model *model, ac_tensor *latents) {
  ac_shape state = ac_model_state_shape(model, model->layout->grid->shape);
  if (latents && (latents->shape.ndim != state.ndim + 2 || !ac_tensor_count(latents) ||
                  !ac_shape_equal(ac_shape_part(latents->shape, 2, latents->shape.ndim), state)))
    return ac_refuse("decode: expected a batch and a time axis before %s, the latents of the model's own grid; got %s",
                     ac_shape_text(state), ac_shape_text(latents->shape));
  return latents;
}

static ac_tensor *add_last_state(const ac_model *model, ac_tensor *changes, const ac_encoded_batch *encoded) {
  if (!changes) return NULL;
  ac_tensor *last = encoded ? ac_table_tensor(encoded->encoded_info, "last_state") : NULL;
  if (!last)
    return ac_refuse("decode: this model is residual, so its processor gives only the change; write "
                     "model:decode(latent, encoded), with what this model's encode gave");
  if (!ac_shape_equal(last->shape, ac_shape_splice(changes->shape, 1, 2, AC_SHAPE(1))))
    return ac_refuse("decode: the latent stands for %s, but encoded is from states of %s; encode the same batch",
                     ac_shape_text(changes->shape), ac_shape_text(last->shape));
  return ac_add(changes, ac_to(last, model->device));
}

ac_tensor *ac_model_decode(ac_model *model, ac_tensor *latent, const ac_encoded_batch *encoded) {
  if (!model) return NULL;
  if (!model->normalization) return ac_fail("the model has no statistics yet");
  latent = ac_to(latent, model->device);
  ac_tensor *states = model->autoencoder ? checked_latents(model, latent) : ac_encoder_decode(model->encoder, latent);
  if (model->processor) states = ac_denormalize(states, ac_model_output_scaling(model));
  if (adds_last_state(model)) states = add_last_state(model, states, encoded);
  return unscale_outputs(model, ac_model_expand(model, states, model->layout->grid->shape), encoded);
}
