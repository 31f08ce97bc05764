// Checkpoints: HDF5 files that hold all that a model needs. docs/checkpoints.md gives the format.
#ifndef AC_MODEL_CHECKPOINT_H
#define AC_MODEL_CHECKPOINT_H

#include "core/model/model.h"

enum { AC_CHECKPOINT_VERSION = 2 };

// `weights` has the names of the model's parameters. `resume` is NULL, or the tensors that training needs to go on.
bool ac_checkpoint_save(const char *path, const ac_model *model, const ac_value *weights, int64_t step,
                        const ac_value *resume);
// Replaces a checkpoint by one that has the model's calibration, with the options of rollouts that this was fitted
// under, and is otherwise the same. With NULL it has none.
bool ac_checkpoint_calibrate(const char *path, const ac_model *model);
// A table of `architecture`, `layout`, `grid` (from format 2), `seed` and `step`, read without the weights; and
// `newer`, the version of autocast that wrote it, if that is above ours. Refuses other files and newer formats.
ac_value *ac_checkpoint_describe(const char *path);
// The layout in that description, on the grid that the file keeps.
ac_layout *ac_checkpoint_layout(const char *path, const ac_value *description);
// Whether a file of weights is one of ours.
bool ac_is_checkpoint(const char *path);
ac_model *ac_checkpoint_load(const char *path, ac_device *device);
// Takes a path or a list of them, and gives the first's model, with the rest as its `others`. Refuses layouts that
// differ. The calibration of one holds for no such ensemble, and is dropped. `sampling` is NULL, or replaces options of
// the processor that affect only rollouts; a calibration from before such a change is dropped too.
ac_model *ac_checkpoints_load(const ac_value *paths, const ac_value *sampling, ac_device *device);
// The check of an option that is a list of such paths. One alone is given back as a string.
const ac_value *ac_checkpoints_check(const ac_value *list, const char *path);
// Gives a model of the same architecture the file's statistics and weights, but not its calibration.
bool ac_checkpoint_restore(const char *path, ac_model *model);

#endif
