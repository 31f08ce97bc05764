// A frozen autoencoder's latents of every frame of the train and valid parts, in a file.
#ifndef AC_TRAIN_LATENT_CACHE_H
#define AC_TRAIN_LATENT_CACHE_H

#include "core/data/data.h"
#include "core/model/model.h"

typedef struct ac_latent_cache ac_latent_cache;

// An object. Every rank of the team calls this; the first writes the file, unless one is there that was made from the
// same autoencoder, statistics, parts and `key`, which stands for the data.
ac_latent_cache *ac_latent_cache_open(const ac_model *model, ac_data *data, const char *path, const char *key);
// The size of that file.
double ac_latent_cache_bytes(const ac_model *model, const ac_data *data);
// The states of windows with `leads` frames after each start: [count, inputs + leads, ...], on the model's device.
ac_tensor *ac_latent_cache_read(const ac_latent_cache *cache, const ac_start *starts, int64_t count, int64_t leads);

#endif
