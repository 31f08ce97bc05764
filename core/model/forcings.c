#include "core/model/forcings.h"

struct ac_forcings {
  const ac_model *model;
  const ac_batch *batch;
  const ac_function *function;
  int64_t span;
  const ac_tensor *times; // the origin's, on the host, once a clock has needed them
  const ac_sites *sites;
  struct {
    int64_t lead;
    ac_tensor *frame;
  } recent[]; // a ring
};

static void destroy_forcings(void *object) {
  ac_forcings *forcings = object;
  for (int64_t i = 0; i < forcings->span; i++) ac_release(forcings->recent[i].frame);
}

ac_forcings *ac_forcings_new(const ac_model *model, const ac_batch *batch, const ac_function *function,
                             const ac_sites *sites) {
  if (!ac_layout_forcing_channels(model->layout) && (function || batch->forcing_fields))
    return ac_refuse("forcings were given, but the model was trained without any; leave them out");
  int64_t span = model->layout->inputs + model->layout->outputs;
  ac_forcings *forcings = ac_object_new(sizeof *forcings + (size_t)span * sizeof *forcings->recent, destroy_forcings);
  if (!ac_hold(forcings, model) || !ac_hold(forcings, batch) || (function && !ac_hold(forcings, function))) return NULL;
  *forcings = (ac_forcings){.model = model, .batch = batch, .function = function, .span = span, .sites = sites};
  if (sites && !ac_hold(forcings, sites)) return NULL;
  return forcings;
}

bool ac_forcings_shrink(ac_forcings *forcings, int64_t samples) {
  const ac_batch *batch = ac_hold(forcings, ac_batch_slice(forcings->batch, 0, samples));
  if (!batch) return false;
  forcings->batch = batch;
  for (int64_t i = 0; i < forcings->span; i++) {
    ac_tensor **frame = &forcings->recent[i].frame;
    if (*frame && !ac_assign(frame, ac_slice(*frame, 0, 0, samples))) return false;
  }
  return true;
}

// A batch does not say where its points are, so unless the caller has, they must be the model's own.
static bool find_sites(ac_forcings *forcings, int64_t lead) {
  const ac_model *model = forcings->model;
  if (forcings->sites || !ac_layout_has_solar(model->layout)) return true;
  if (model->other_grid || !ac_shape_equal(ac_batch_grid(forcings->batch), model->layout->grid->shape))
    return ac_refuse("solar at lead %lld needs to know where the points are, and they may not be the model's own; give "
                     "more frames of forcing_fields, or the option forcings = function(lead) with every channel",
                     (long long)lead);
  forcings->sites = ac_hold(forcings, ac_sites_new(model->layout->grid, NULL));
  return forcings->sites;
}

static ac_tensor *clocks_at(ac_forcings *forcings, int64_t lead) {
  const ac_layout *layout = forcings->model->layout;
  const ac_batch *batch = forcings->batch;
  if (!batch->origin)
    return ac_refuse("%s at lead %lld needs the batch's origin.time; give an origin, or more frames of forcing_fields",
                     layout->roles[AC_CLOCKS].items[0].name, (long long)lead);
  if (!forcings->times) forcings->times = ac_hold(forcings, ac_to(ac_detach(batch->origin->time), ac_cpu()));
  const double *starts = ac_to_host(forcings->times, AC_FLOAT64);
  double *times = ac_array_new(ac_batch_size(batch), sizeof *times);
  if (!starts || !times || !find_sites(forcings, lead)) return NULL;
  for (int64_t i = 0; i < ac_batch_size(batch); i++)
    times[i] = fabs(starts[i]) < 1e15 ? ac_timeline_advance(layout->timeline, starts[i], lead) : starts[i];
  ac_clock_setting setting = {.calendar = layout->timeline.calendar,
                              .grid = ac_batch_grid(batch),
                              .sites = forcings->sites,
                              .device = forcings->model->device};
  return ac_layout_clocks(layout, setting, times, ac_batch_size(batch));
}

static ac_tensor *ask_function(const ac_function *function, int64_t lead) {
  const ac_value *arguments = AC_LIST_OF(ac_value_integer(lead));
  const ac_value *result = arguments ? function->call(function, arguments) : NULL;
  if (!result) return NULL;
  if (result->kind == AC_TENSOR) return result->object;
  return ac_refuse("forcings(%lld) returned %s; it must return a tensor", (long long)lead, ac_value_describe(result));
}

static ac_tensor *fetch(ac_forcings *forcings, int64_t lead) {
  const ac_layout *layout = forcings->model->layout;
  const ac_batch *batch = forcings->batch;
  ac_fields named = layout->roles[AC_FORCINGS];
  int64_t position = lead + layout->inputs - 1, held = batch->forcing_fields ? batch->forcing_fields->shape.size[1] : 0;
  bool asks = forcings->function && (lead > 0 || (position >= held && named.count));
  if (!asks && position >= held && !named.count) return clocks_at(forcings, lead);
  if (!asks && position >= held)
    return ac_refuse(
        "too few forcings: lead %lld needs %s, but the batch's forcing_fields has %lld frames; give a batch "
        "with more leads, or the option forcings = function(lead)",
        (long long)lead, ac_names_join(AC_FIELD_NAMES(named)), (long long)held);
  ac_tensor *frame = asks ? ask_function(forcings->function, lead) : ac_select(batch->forcing_fields, 1, position);
  if (!(frame = ac_to(frame, forcings->model->device))) return NULL;
  int64_t all = ac_layout_forcing_channels(layout),
          channels = frame->shape.ndim ? frame->shape.size[frame->shape.ndim - 1] : 0;
  ac_shape shape =
      ac_shape_splice(AC_SHAPE(ac_batch_size(batch), channels == all ? all : named.count), 1, 1, ac_batch_grid(batch));
  if (!channels || (channels != all && channels != named.count) || !(frame = ac_broadcast_to(frame, shape)))
    return ac_refuse("the forcings of lead %lld should be [batch, *space, channel]: %s for %s", (long long)lead,
                     ac_shape_text(shape), ac_names_join(AC_FIELD_NAMES(named)));
  return channels == all ? frame : ac_concat(AC_TENSORS(frame, clocks_at(forcings, lead)), -1);
}

ac_tensor *ac_forcings_window(ac_forcings *forcings, int64_t lead) {
  ac_tensor **frames = ac_array_new(forcings->span, sizeof(ac_tensor *));
  for (int64_t i = 0; frames && i < forcings->span; i++) {
    int64_t wanted = lead - forcings->model->layout->inputs + 1 + i, slot = (lead + i) % forcings->span;
    if (!forcings->recent[slot].frame || forcings->recent[slot].lead != wanted) {
      ac_tensor *frame = ac_transforms_apply_to_forcings(forcings->model->transforms, fetch(forcings, wanted));
      ac_assign(&forcings->recent[slot].frame, ac_normalize(frame, forcings->model->normalization->forcings));
      forcings->recent[slot].lead = wanted;
    }
    if (!(frames[i] = forcings->recent[slot].frame)) return NULL;
  }
  return ac_stack(frames, (int)forcings->span, 1);
}
