// Fine-tuning: a model that is built for new data, with the options of a trained one, starts as that one was.
#ifndef AC_MODEL_TUNING_H
#define AC_MODEL_TUNING_H

#include "core/model/model.h"

// The `periodic` of one of the source's networks, for another grid. It follows the grid on each axis where only one of
// the two grids wraps.
const ac_value *ac_tuning_periodic(const ac_value *option, const ac_model *source, const ac_grid *grid);
// `options` are the source's, checked. Refuses a source that cannot be fine-tuned on this layout.
ac_model *ac_tuning_model_new(const ac_value *options, const ac_layout *layout, const ac_model *source,
                              ac_device *device);
// Puts the source's statistics in place of those that the model has measured, field by field.
bool ac_tuning_keep_statistics(ac_model *model, const ac_model *source);
// Stands for the weights and statistics, but not for a calibration that was stored beside them.
bool ac_tuning_digest(const ac_model *source, uint64_t *digest);

#endif
