// The model: normalise, encode, process, decode. What goes in and comes out is in physical units, with NaN for missing.
//
// A model steps either frames or, if its encoder is an autoencoder, their latents. Where that makes no difference, both
// are called states. They are always normalised.
#ifndef AC_MODEL_MODEL_H
#define AC_MODEL_MODEL_H

#include "core/data/data.h"
#include "core/model/constraints.h"
#include "core/model/normalization.h"
#include "core/model/transforms.h"
#include "core/nn/encoder.h"
#include "core/nn/processor.h"

extern const char *const ac_rollout_choices[];
extern const ac_option ac_input_noise_options[];
const ac_value *ac_input_noise_check(const ac_value *value, const char *path);

// The keys of a config that describe a model.
// clang-format off
#define AC_MODEL_OPTIONS                                                                                               \
  {.name = "encoder", .type = AC_OPTION_COMPONENT, .affects = AC_AFFECTS_ENCODING, .fallback = "\"permute_concat\"",   \
   .help = "prepares frames for the processor; it brings its decoder", .kind = "encoder"},                             \
  {.name = "processor", .type = AC_OPTION_COMPONENT, .affects = AC_AFFECTS_MODEL,                                      \
   .help = "the network that steps the state", .kind = "processor"},                                                   \
  {.name = "residual", .type = AC_OPTION_BOOLEAN, .affects = AC_AFFECTS_MODEL, .fallback = "false",                    \
   .help = "predict the change, scaled by its typical size; a run that trains chooses"},                               \
  {.name = "input_noise", .type = AC_OPTION_CUSTOM, .affects = AC_AFFECTS_MODEL,                                       \
   .help = "normal noise in the input of every call, in training and after",                                           \
   .takes = "\"additive\", \"concat\", or a table", .members = ac_input_noise_options, .check = ac_input_noise_check}, \
  {.name = "transform", .type = AC_OPTION_CUSTOM, .affects = AC_AFFECTS_ENCODING,                                      \
   .help = "what the network sees of a field: sqrt, log1p, log (with an offset) or anomaly",                           \
   .takes = "transforms by field, as in { rain = \"sqrt\" }", .check = ac_transform_option_check},                     \
  {.name = "normalization", .type = AC_OPTION_CUSTOM, .affects = AC_AFFECTS_ENCODING, .fallback = "\"data\"",          \
   .help = "how fields are scaled: by the training part, by the data's statistics file, not at all, or as stated",     \
   .takes = "\"data\", \"file\", \"none\", or a table", .members = ac_normalization_options,                           \
   .check = ac_normalization_check},                                                                                   \
  {.name = "normalize_scalars", .type = AC_OPTION_BOOLEAN, .affects = AC_AFFECTS_ENCODING, .fallback = "true",         \
   .help = "standardise constant scalars"},                                                                            \
  {.name = "rollout", .type = AC_OPTION_STRING, .affects = AC_AFFECTS_ROLLOUTS,                                        \
   .help = "feed back latents, as is usual with a frozen encoder; or encode each frame anew",                          \
   .choices = ac_rollout_choices},                                                                                     \
  AC_CONSTRAINT_OPTIONS
// clang-format on

// An object.
typedef struct ac_model {
  const ac_value *architecture; // its keys of the config, with every size filled in, but for those of normalisation
  const ac_layout *layout;
  const ac_value *statistics; // NULL until set; the model cannot run before
  const ac_normalization *normalization;
  ac_encoder *autoencoder;           // optional
  ac_encoder *encoder;               // of states; beside an autoencoder, it only folds latents into channels
  ac_processor *processor;           // NULL in an autoencoder
  const ac_constraints *constraints; // optional
  const ac_value *parameters;        // "processor.NAME" and "encoder.NAME"
  const ac_value *trained;           // those that are not frozen
  bool residual, frozen, stays_latent;
  ac_stream seed; // that it was built with; a network may keep draws that are not parameters
  ac_device *device;
  // The models of any further checkpoints. Only members.h runs them; all else sees this one.
  struct ac_model **others;
  int other_count;
  const ac_value *calibration;     // optional; see calibration.h
  const char *checkpoint;          // the file that its weights came from, or NULL
  bool other_grid;                 // the user lets it run on any domain, level or spacing
  const ac_transforms *transforms; // optional
  const ac_value *stated_bounds;   // or NULL; the architecture has them with those that the statistics add
} ac_model;

// The checkpoints take the members, counted from 0, in turn.
static inline ac_model *ac_model_of_member(ac_model *model, int64_t member) {
  int64_t index = member % (1 + model->other_count);
  return index ? model->others[index - 1] : model;
}

// Building (model.c). This takes the checked AC_MODEL_OPTIONS of `options`. With an autoencoder, it needs no processor.
ac_model *ac_model_new(const ac_value *options, const ac_layout *layout, ac_stream stream, ac_device *device);
// The processor's options that suit the data, given those that are `stated`. The table may be empty.
ac_value *ac_model_suit(const ac_value *options, const ac_value *stated, const ac_layout *layout);
// Replaces those options that affect only rollouts, where `options` has them.
bool ac_model_configure(ac_model *model, const ac_value *options);
// Takes statistics as ac_normalization_choose gives them, and settles the bounds by them.
bool ac_model_set_statistics(ac_model *model, const ac_value *statistics);
// The training part's mean at each point, [*grid, predicted]; where it had no value, its mean over the grid.
ac_tensor *ac_model_climatology(const ac_model *model);
// A phrase that lists the constants that reach no network, or "".
const char *ac_model_unused_constants(const ac_model *model);
// What it asks of the data that it is run on.
ac_expectation ac_model_expectation(const ac_model *model);
// Whether members from the same start differ.
bool ac_model_is_random(const ac_model *model);

// States (states.c). This checks a batch against the layout, and gives it normalised on the model's device, with
// missing values as 0 and no forcings. `starts` are as ac_model_start_times gives them.
ac_batch *ac_model_normalize(const ac_model *model, const ac_batch *batch, const double *starts);
// Unless `*starts` is set, or the transforms need none, sets it to the times of the batch's origin, on the host.
bool ac_model_start_times(const ac_model *model, const ac_batch *batch, const double **starts);
// From physical frames, shaped as ac_transforms_apply takes them, to transformed and normalised ones, and back. Missing
// values stay NaN.
ac_tensor *ac_model_scale(const ac_model *model, ac_tensor *frames, ac_frame_times times);
ac_tensor *ac_model_unscale(const ac_model *model, ac_tensor *frames, ac_frame_times times);
// The shape [*grid, channel] of the state that is fed back, for frames on that grid.
ac_shape ac_model_state_shape(const ac_model *model, ac_shape grid);
// From normalised frames [batch, time, *space, channel] to states and back, and from other fields [..., *space,
// channel] to the states' grid. Without an autoencoder, each returns its argument. `sampling` may be NULL.
ac_tensor *ac_model_compress(const ac_model *model, ac_tensor *frames, ac_sampling *sampling);
ac_tensor *ac_model_expand(const ac_model *model, ac_tensor *states, ac_shape grid);
ac_tensor *ac_model_coarsen(const ac_model *model, ac_tensor *fields);
// Frames [batch, *space, predicted] in physical units, after the autoencoder and back: no forecast can do much better.
ac_tensor *ac_model_reconstruct(const ac_model *model, ac_tensor *frames, ac_frame_times times);
// Between physical units and the processor's side. The encoded output fields are what the processor should answer, and
// decoding gives them back, as far as it can. A residual model needs `encoded` for that, and so do anomalies; else it
// may be NULL.
ac_encoded_batch *ac_model_encode(ac_model *model, const ac_batch *batch);
ac_tensor *ac_model_decode(ac_model *model, ac_tensor *latent, const ac_encoded_batch *encoded);

// One call (step.c). `window` holds states, and forcings on their grid for exactly its input and output frames;
// streams[i] keys the noise of its row i. Gives states [batch, outputs, ...], with any diagnostics.
ac_tensor *ac_model_step(ac_model *model, const ac_batch *window, const ac_stream *streams, bool training);
// The processor's output y stands for the states `mean + std * y`, to which a residual model adds the window's last.
ac_scaling ac_model_output_scaling(const ac_model *model);
ac_tensor *ac_model_last_state(const ac_model *model, const ac_batch *window);
// Without a tape, rows go through in groups of about this many grid points: that bounds the activations, however many
// members there are, and on a CPU keeps them in cache.
int64_t ac_model_points_per_group(const ac_model *model);
// Calls `run` on such groups of `rows` rows, of `points` each, and joins what it returns.
ac_tensor *ac_model_in_groups(const ac_model *model, int64_t rows, int64_t points,
                              ac_tensor *(*run)(const void *context, int64_t first, int64_t count),
                              const void *context);
// What the processor is given in that call, and what it should answer for the window's output states to result.
// `weights` is shaped as those are, or NULL; the example has none if the encoder cannot say where they go.
bool ac_model_example(ac_model *model, const ac_batch *window, const ac_stream *streams, ac_tensor *weights,
                      ac_example *example);

#endif
