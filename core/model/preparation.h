// What a new model needs before it trains or runs: its statistics, and the weights that its config names.
#ifndef AC_MODEL_PREPARATION_H
#define AC_MODEL_PREPARATION_H

#include "core/data/data.h"
#include "core/model/model.h"

// Refuses, without reading the data, what `ac_model_prepare` could not do with this checked config.
bool ac_model_check_config(const ac_model *model, const ac_value *config);
// Refuses a file of statistics that the config asks for and that cannot be read. It comes before the long pass over the
// data.
bool ac_model_check_statistics_file(const ac_value *config, const ac_data *data);
// Every rank of the team calls this. `autoencoder_weights` is a file, or NULL for the config's encoder.weights. An
// autoencoder of ours brings the normalisation that it was trained with.
bool ac_model_prepare(ac_model *model, ac_data *data, const ac_value *config, const char *autoencoder_weights);

#endif
