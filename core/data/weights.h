// The weight of each point in losses and scores.
#ifndef AC_DATA_WEIGHTS_H
#define AC_DATA_WEIGHTS_H

#include "core/data/data.h"

// Settles data.weights = "auto" in the data's options, once its source and grid are set. `expected` may be NULL.
bool ac_data_settle_weights(ac_data *data, const ac_expectation *expected);
// Sets the weights that the settled options name.
bool ac_data_find_weights(ac_data *data, const ac_expectation *expected);

#endif
