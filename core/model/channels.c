#include "core/model/channels.h"

static ac_value *add_name(ac_value *names, const char *name) {
  return name ? ac_value_append(names, ac_value_string(name)) : NULL;
}

static ac_value *add_all(ac_value *names, const ac_value *more, const char *ending) {
  for (int i = 0; more && i < more->count; i++)
    names = add_name(names, ac_text("%s%s", more->items[i]->string, ending));
  return more ? names : NULL;
}

static ac_value *add_numbered(ac_value *names, const char *stem, int64_t count) {
  for (int64_t i = 0; i < count; i++) names = add_name(names, ac_text("%s %lld", stem, (long long)i + 1));
  return names;
}

int ac_channel_find(const ac_value *names, const char *name) {
  for (int i = 0; i < names->count; i++)
    if (strcmp(names->items[i]->string, name) == 0) return i;
  return -1;
}

ac_value *ac_role_channels(const ac_layout *layout, ac_role role) {
  ac_value *names = ac_value_list();
  for (int i = 0; i < layout->roles[role].count; i++) names = add_name(names, layout->roles[role].items[i].name);
  for (int i = 0; role == AC_FORCINGS && i < layout->roles[AC_CLOCKS].count; i++) {
    const char *name = layout->roles[AC_CLOCKS].items[i].name;
    names = add_numbered(names, name, ac_clock_channels(name));
  }
  return names;
}

const ac_value *ac_latent_channels(const ac_model *model) {
  const ac_encoder *autoencoder = model->autoencoder;
  bool by_field = !autoencoder->parameters->count && autoencoder->latent == autoencoder->shapes.state;
  return by_field ? ac_role_channels(model->layout, AC_STATE)
                  : add_numbered(ac_value_list(), "latent", autoencoder->latent);
}

const ac_value *ac_autoencoder_channels(const ac_model *model, ac_channel_kind kind) {
  if (kind == AC_CHANNELS_COND) return ac_value_list();
  ac_value *names = ac_role_channels(model->layout, AC_STATE);
  return kind == AC_CHANNELS_IN ? names : add_all(names, ac_role_channels(model->layout, AC_DIAGNOSTICS), "");
}

// Adds a frame's channels at `frames` times, of which the first is `first` steps after the last input frame.
static ac_value *add_folded(ac_value *names, const ac_model *model, const ac_value *frame, int64_t first,
                            int64_t frames) {
  if (!frame) return NULL;
  const char *order = ac_get_string(model->encoder->options, "order");
  bool time_fastest = order && strcmp(order, "c t") == 0;
  for (int64_t i = 0; i < frames * frame->count; i++) {
    int64_t channel = time_fastest ? i / frames : i % frame->count;
    int64_t time = first + (time_fastest ? i % frames : i / frame->count);
    names = add_name(names, ac_text("%s at %lld", frame->items[channel]->string, (long long)time));
  }
  return names;
}

static const ac_value *state_channels(const ac_model *model) {
  return model->autoencoder ? ac_latent_channels(model) : ac_role_channels(model->layout, AC_STATE);
}

static const ac_value *input_channels(const ac_model *model) {
  const ac_layout *layout = model->layout;
  ac_value *frame = add_all(ac_value_list(), state_channels(model), "");
  frame = add_numbered(frame, "noise", ac_get_integer(ac_value_get(model->architecture, "input_noise"), "channels"));
  if (model->encoder->uses_constants) {
    frame = add_all(frame, ac_role_channels(layout, AC_CONSTANTS), "");
    frame = add_all(frame, ac_role_channels(layout, AC_SCALARS), ", a scalar");
  }
  int64_t first = 1 - layout->inputs;
  ac_value *names = add_folded(ac_value_list(), model, frame, first, layout->inputs);
  return add_folded(names, model, ac_role_channels(layout, AC_FORCINGS), first, layout->inputs + layout->outputs);
}

static const ac_value *output_channels(const ac_model *model) {
  ac_value *frame = add_all(ac_value_list(), state_channels(model), model->residual ? ", its change" : "");
  if (!model->autoencoder) frame = add_all(frame, ac_role_channels(model->layout, AC_DIAGNOSTICS), "");
  return add_folded(ac_value_list(), model, frame, 1, model->layout->outputs);
}

static const ac_value *cond_channels(const ac_model *model) {
  const ac_grid *grid = model->layout->grid;
  if (!model->processor->cond) return ac_value_list();
  return add_numbered(ac_role_channels(model->layout, AC_SCALARS), "boundary",
                      grid->states_boundary ? 2 * grid->rank : 0);
}

const ac_value *ac_processor_channels(const ac_model *model, ac_channel_kind kind) {
  if (kind == AC_CHANNELS_COND) return cond_channels(model);
  bool is_input = kind == AC_CHANNELS_IN;
  if (model->encoder->only_rearranges) return is_input ? input_channels(model) : output_channels(model);
  return add_numbered(ac_value_list(), "channel",
                      is_input ? model->processor->in_channels : model->processor->out_channels);
}
