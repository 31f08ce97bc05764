// Transforms: what a model does to fields before it normalises them, and undoes after.
#ifndef AC_MODEL_TRANSFORMS_H
#define AC_MODEL_TRANSFORMS_H

#include "core/climatology/normals.h"

// The check of the option `transform`. Its normal form has a table with a `type` for each field.
const ac_value *ac_transform_option_check(const ac_value *value, const char *path);

typedef enum { AC_UNCHANGED, AC_SQRT, AC_LOG1P, AC_LOG, AC_ANOMALY } ac_transform_kind;

typedef struct {
  ac_transform_kind kind;
  double offset; // a logarithm is of the field plus this
  double least;  // the training part's least such sum, which stands in for one that has no logarithm
} ac_field_transform;

// An object.
typedef struct {
  const ac_layout *layout;
  int anomalies; // how many fields are taken as such
  bool curves;   // some predicted field has a root or a logarithm
  // These, and each `least`, come from statistics.
  const ac_normals *normals;   // of the anomalies
  ac_tensor *mean, *std;       // [predicted], of the physical fields, on the model's device
  ac_field_transform fields[]; // the predicted ones, then the forcings' channels
} ac_transforms;

// Takes the checked option, and refuses names that the layout lacks. Without `statistics`, the result can only say what
// it would do.
ac_transforms *ac_transforms_new(const ac_value *option, const ac_layout *layout, const ac_value *statistics,
                                 ac_device *device);
static inline bool ac_transforms_need_times(const ac_transforms *transforms) {
  return transforms && transforms->normals && ac_normals_vary(transforms->normals);
}

// When some frames are valid. The last input frame is lead 0.
typedef struct {
  const double *starts; // that frame's time, for each sample; it may be NULL unless the transforms need times
  int64_t first_lead;
} ac_frame_times;

// `frames` are [sample, time, *space, channel] or [sample, member, time, *space, channel], of the state or of all the
// predicted fields. NaN stays NaN, values outside a domain are moved into it, and gradients are finite at its edge.
// With no transforms, these return their argument.
ac_tensor *ac_transforms_apply(const ac_transforms *transforms, ac_tensor *frames, ac_frame_times times);
ac_tensor *ac_transforms_undo(const ac_transforms *transforms, ac_tensor *frames, ac_frame_times times);
// [..., channel], with or without the clocks.
ac_tensor *ac_transforms_apply_to_forcings(const ac_transforms *transforms, ac_tensor *forcings);

// transform_statistics.c. The first refuses, without reading a frame, what cannot be done with these data and this
// config. The second turns the data's `measured` statistics into those of the transformed fields: their means,
// deviations and changes are replaced, physical_mean and physical_std are added, and so are any normals. Ranges and
// `climatology` stay physical. Every rank calls it.
bool ac_transforms_check_data(const ac_transforms *transforms, const ac_data *data, const ac_value *config);
ac_value *ac_transforms_measure(const ac_value *option, ac_data *data, const ac_value *measured);

#endif
