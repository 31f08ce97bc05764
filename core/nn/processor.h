// Processors: networks from [batch, *space, in_channels] to [batch, *space, out_channels].
// Each kind is one file under processors/ that registers an ac_processor_type.
#ifndef AC_NN_PROCESSOR_H
#define AC_NN_PROCESSOR_H

#include "core/grid/grid.h"
#include "core/nn/parameters.h"

// The options that end every processor's schema. A generative one has all but the noise.
// clang-format off
#define AC_PROCESSOR_OPTIONS                                                                                           \
  {.name = "noise", .type = AC_OPTION_INTEGER, .fallback = "0",                                                        \
   .help = "random numbers per member and step; 0 is deterministic", AC_RANGE(0, 65536)},                              \
  AC_PROCESSOR_COMMON_OPTIONS
#define AC_PROCESSOR_COMMON_OPTIONS                                                                                    \
  {.name = "cond", .type = AC_OPTION_INTEGER,                                                                          \
   .help = "width of global_cond; in a config, the data's by default; 0 turns it off", AC_RANGE(0, 65536)},            \
  {.name = "weights", .type = AC_OPTION_STRING, .help = "PyTorch's weights: a .safetensors, .pt or .ckpt file",        \
   .check = ac_weights_check},                                                                                         \
  {.name = "in_channels", .type = AC_OPTION_INTEGER, .help = "input channels; a config takes them from the data",      \
   AC_RANGE(1, 1 << 20)},                                                                                              \
  {.name = "out_channels", .type = AC_OPTION_INTEGER, .help = "output channels; a config takes them from the data",    \
   AC_RANGE(1, 1 << 20)},                                                                                              \
  {.name = "grid", .type = AC_OPTION_INTEGER,                                                                          \
   .help = "points along each space axis; a config takes them from the data", .list = true, AC_AT_LEAST(1)}
// clang-format on

typedef struct {
  ac_tensor *cond, *noise;  // [batch, width]; NULL where the processor's width is 0
  const ac_stream *streams; // optional: one for each row, to key what a generative processor draws
  ac_tensor *start; // optional: the standard normal field that such a processor starts from, shaped as its output
  bool training;    // turns dropout on; the tape has no say in that
} ac_context;

// What a processor is given, and should answer: y is [batch, *space, out_channels]. The weights are shaped alike and
// have a mean of about 1, or are NULL.
typedef struct {
  ac_tensor *x, *y, *weights;
  ac_context context;
  const double *times;  // optional: one for each row, from 0 to 1, in place of those that a generative loss draws
  ac_tensor **estimate; // optional: receives what that loss scores, a velocity or a denoised y
} ac_example;

// What a processor is to be sized for.
typedef struct {
  ac_shape grid;
  int64_t in_channels, out_channels, cond;
  const ac_value *stated; // the options that the config has
} ac_task;

// `least` channels serve a few fields. More fields get more, in multiples of 8.
int64_t ac_task_width(const ac_task *task, int64_t least);

typedef struct ac_processor_type ac_processor_type;

// An object. Each kind's own structure starts with this one.
typedef struct {
  const ac_processor_type *type;
  const ac_value *options, *parameters;
  int64_t in_channels, out_channels, cond, noise;
  ac_shape grid;           // no axes if it was not given
  const ac_grid *geometry; // where the points of that grid are; NULL for a processor that is built on its own
  ac_device *device;
  ac_stream stream; // for noise that the caller does not bring
  int64_t draws;
} ac_processor;

// Fitting in closed form, from sums over the examples: a dense float64 tensor on the host, which ranks add together.
typedef struct {
  ac_tensor *(*begin)(ac_processor *processor); // the sums of no example
  bool (*gather)(ac_processor *processor, const ac_example *example, ac_tensor *sums);
  bool (*solve)(ac_processor *processor, ac_tensor *sums); // sets the parameters, and may spoil the sums
} ac_closed_form;

struct ac_processor_type {
  ac_component component;
  size_t bytes;                     // of the kind's own structure
  void (*destroy)(void *processor); // optional
  // Makes the parameters, or refuses the options.
  bool (*build)(ac_processor *processor, ac_builder *builder);
  // Channels, devices and the context have been checked.
  ac_tensor *(*map)(ac_processor *processor, ac_tensor *x, ac_context context);
  // Only a generative processor, whose `map` draws a sample, has this: its own loss, as a mean over the rows.
  // Both are given streams, and `map` runs off the tape.
  ac_tensor *(*loss)(ac_processor *processor, const ac_example *example);
  void (*loaded)(ac_processor *processor); // optional: hears that it has been given weights from a file
  const ac_closed_form *closed_form;       // optional: takes the place of descent
  bool any_resolution;                     // trained on one grid, it works on the same domain at another resolution
  // Optional: options that suit a task, for those that a config leaves out. The schema's defaults are upstream's.
  ac_value *(*suit)(const ac_task *task);
  // Optional. The options that a file's `_metadata` decides, with false for those that must be absent; or a refusal.
  ac_value *(*implied)(const ac_value *metadata);
};

// `options` is a checked component of kind "processor", with in_channels and out_channels. Any `weights` are loaded.
ac_processor *ac_processor_new(const ac_value *options, ac_stream stream, ac_device *device);
// The same with a geometry, which must have the sizes in options.grid, or is NULL.
ac_processor *ac_processor_new_on(const ac_value *options, const ac_grid *geometry, ac_stream stream,
                                  ac_device *device);
// Draws fresh noise if the processor takes some and the context has none.
ac_tensor *ac_processor_map(ac_processor *processor, ac_tensor *x, ac_context context);
// A generative processor's own loss. It leaves its temporaries, and any estimate, in the caller's scope.
ac_tensor *ac_processor_loss(ac_processor *processor, const ac_example *example);

#endif
