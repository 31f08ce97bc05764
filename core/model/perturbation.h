// Perturbations of a rollout's start, which make an ensemble from any model: the components of kind "perturbation".
#ifndef AC_MODEL_PERTURBATION_H
#define AC_MODEL_PERTURBATION_H

#include "core/base/registry.h"
#include "core/model/model.h"

const ac_value *ac_perturbation_check_std(const ac_value *value, const char *path);

// clang-format off
#define AC_PERTURB_OPTION                                                                                              \
  {.name = "perturb", .type = AC_OPTION_COMPONENT, .help = "changes each member's start", .kind = "perturbation"}

// Every perturbation has these.
#define AC_PERTURBATION_OPTIONS                                                                                        \
  {.name = "std", .type = AC_OPTION_CUSTOM, .fallback = "0.01",                                                        \
   .help = "the size, in standard deviations of each field over the training part",                                    \
   .takes = "a number, a list, or a table by field", .check = ac_perturbation_check_std},                              \
  {.name = "control", .type = AC_OPTION_BOOLEAN, .fallback = "false",                                                  \
   .help = "leave the first member's start as it is"},                                                                 \
  {.name = "pairs", .type = AC_OPTION_BOOLEAN, .fallback = "false",                                                    \
   .help = "give each two members one perturbation, with opposite signs"}
// clang-format on

// What is to be perturbed. A row is one member of one sample.
typedef struct ac_perturbed {
  const ac_model *model;
  const ac_value *options;  // the checked component
  ac_tensor *frames;        // normalised [row, inputs, *space, state]
  ac_tensor *present;       // shaped alike: 0 where a value is missing, else 1
  const ac_stream *streams; // by row: those of the samples, or for a type's `draw`, those of the members
  const int64_t *members;   // by row, from 0
  // The input frames that follow one model call from `frames`, with the forcings of the start.
  ac_tensor *(*advance)(void *context, ac_tensor *frames, const ac_stream *streams);
  void *context;
  ac_tensor *size;       // [state], in normalised units; set by ac_perturb
  ac_tensor *low, *high; // the bounds on the frames, normalised; both NULL if there are none
} ac_perturbed;

typedef struct {
  ac_component component;
  // Shaped as the frames, and of size 1 in each field. A row's values depend on its own stream and frames alone.
  ac_tensor *(*draw)(const ac_perturbed *start);
  // Optional. Refuses options that do not fit the model.
  bool (*check)(const ac_value *options, const ac_layout *layout, const char *path);
} ac_perturbation_type;

// Refuses a checked component that does not fit the layout. `path` names it.
bool ac_perturbation_check(const ac_value *options, const ac_layout *layout, const char *path);
// The perturbed frames.
ac_tensor *ac_perturb(ac_perturbed start);
// The frames plus a pattern times their size. Missing values stay as they are, and none moves beyond the bounds.
ac_tensor *ac_perturbation_add(const ac_perturbed *start, ac_tensor *pattern);

#endif
