// Gives a model the weights of another with the same options, but perhaps other fields, frames or grid.
#ifndef AC_MODEL_WEIGHT_TRANSFER_H
#define AC_MODEL_WEIGHT_TRANSFER_H

#include "core/model/model.h"

// Rows and columns that belong to channels go by name, and those of new channels are 0. The encoder's weights are left
// alone unless `with_encoder`. Returns lists of parameters' names: `whole`, taken as they were; `widened`, with new
// channels; `rearranged`, with fewer or in another order; `fresh`, which found nothing that fits; and `unused`, the
// source's that have no place.
const ac_value *ac_weights_transfer(const ac_model *model, const ac_model *source, bool with_encoder);

#endif
