#include "core/model/preparation.h"

#include "core/backend/profile.h"
#include "core/data/dataset.h"
#include "core/data/provenance.h"
#include "core/data/statistics.h"
#include "core/grid/units.h"
#include "core/model/checkpoint.h"
#include "core/nn/periodic.h"
#include "core/nn/weights.h"
#include "core/store/tensor_file.h"

enum { LATENT_WINDOWS = 64 };

static bool check_same_fields(const ac_layout *own, const ac_layout *other) {
  if (own->north_first != other->north_first)
    return ac_refuse("it was trained with %s first; change data.flip_latitude", other->north_first ? "north" : "south");
  bool same =
      other->predicted.count == own->predicted.count && other->roles[AC_STATE].count == own->roles[AC_STATE].count;
  for (int i = 0; same && i < own->predicted.count; i++)
    same = strcmp(own->predicted.items[i].name, other->predicted.items[i].name) == 0 &&
           ac_units_agree(own->predicted.items[i].units, other->predicted.items[i].units);
  return same ||
         ac_refuse("it codes %s, but this model has %s; use the same fields, roles and units",
                   ac_names_join(AC_FIELD_NAMES(other->predicted)), ac_names_join(AC_FIELD_NAMES(own->predicted)));
}

// Options such as `periodic` change what the same weights compute.
static bool check_same_autoencoder(const ac_value *own, const ac_value *other, bool wraps_alike) {
  for (int side = 0; side < 2; side++) {
    const ac_value *keys = side ? other : own;
    for (int i = 0; i < keys->count; i++) {
      const char *key = keys->keys[i];
      const ac_value *here = ac_value_get(own, key), *there = ac_value_get(other, key);
      bool equal = strcmp(key, "frozen") == 0 || strcmp(key, "beta") == 0 || strcmp(key, "with_constants") == 0 ||
                   (wraps_alike && strcmp(key, "periodic") == 0);
      if (!equal && here && there && !ac_values_equal(here, there, &equal)) return false;
      if (!equal)
        return ac_refuse("it was trained with encoder.%s = %s; give the same", key,
                         there ? ac_value_describe(there) : "nil");
    }
  }
  return true;
}

static bool check_same_transforms(const ac_value *architecture, const ac_value *other) {
  const ac_value *here = ac_value_get(architecture, "transform"), *there = ac_value_get(other, "transform");
  bool equal = !here && !there;
  if (here && there && !ac_values_equal(here, there, &equal)) return false;
  return equal ||
         ac_refuse("it was trained with transform = %s; give the same", there ? ac_value_describe(there) : "nil");
}

// The same axes may have other names, or none, on another grid.
static unsigned wrapped_axes(const ac_value *encoder, const ac_grid *grid) {
  const ac_value *option = ac_value_get(encoder, "periodic");
  unsigned axes = 0;
  return option && ac_periodic_axes(option, grid, grid->rank, "encoder.periodic", &axes) ? axes : 0;
}

// Takes the autoencoder's weights, and returns the statistics that go with them.
static const ac_value *load_own_autoencoder(const ac_model *model, const char *path) {
  const ac_value *description = ac_checkpoint_describe(path);
  const ac_layout *layout = description ? ac_checkpoint_layout(path, description) : NULL;
  const ac_value *autoencoder = ac_value_get(ac_value_get(description, "architecture"), "encoder");
  if (!layout || !autoencoder || !check_same_fields(model->layout, layout)) return NULL;
  const ac_value *own = ac_value_get(model->architecture, "encoder");
  bool wraps_alike = wrapped_axes(own, model->layout->grid) == wrapped_axes(autoencoder, layout->grid);
  if (!check_same_autoencoder(own, autoencoder, wraps_alike)) return NULL;
  if (!check_same_transforms(model->architecture, ac_value_get(description, "architecture"))) return NULL;
  const ac_value *stored = ac_tensors_read(path, "weights");
  ac_value *weights = stored ? ac_value_table() : NULL;
  for (int i = 0; weights && i < stored->count; i++)
    if (strncmp(stored->keys[i], "encoder.", 8) == 0)
      weights = ac_value_set(weights, stored->keys[i] + 8, stored->items[i]);
  return ac_parameters_assign(model->autoencoder->parameters, weights) ? ac_tensors_read(path, "statistics") : NULL;
}

// Returns `statistics`, with the normalisation of the autoencoder if it brings one.
static ac_value *load_autoencoder(const ac_model *model, const char *path, ac_value *statistics) {
  if (!statistics) return NULL;
  if (!ac_is_checkpoint(path))
    return ac_encoder_load(model->autoencoder, path) ? statistics : ac_explain("encoder.weights");
  const ac_value *own = load_own_autoencoder(model, path);
  if (!own) return ac_explain("encoder.weights: %s", path);
  statistics = ac_provenance_inherit(statistics, own);
  if (ac_value_get(own, "data_std")) statistics = ac_value_set(statistics, "data_std", ac_value_get(own, "data_std"));
  statistics = ac_value_set(statistics, "mean", ac_value_get(own, "mean"));
  return ac_value_set(statistics, "std", ac_value_get(own, "std"));
}

bool ac_model_check_config(const ac_model *model, const ac_value *config) {
  const char *weights = ac_get_string(ac_value_get(config, "encoder"), "weights");
  bool staged = ac_value_get(config, "autoencoder"),
       learned = model->autoencoder && model->autoencoder->parameters->count;
  if (staged && !learned)
    return ac_refuse("autoencoder: the encoder %s has nothing to learn on its own; choose dc, or remove this stage",
                     ac_get_string(ac_value_get(config, "encoder"), "type"));
  if (learned && model->frozen && !weights && !staged)
    return ac_refuse(
        "encoder.frozen: the encoder would stay untrained; add an autoencoder stage or encoder.weights, or "
        "set it to false");
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope,
                         ac_normalization_check_fields(config, model->layout) &&
                             (!weights || !model->autoencoder || load_autoencoder(model, weights, ac_value_table())));
}

// The latents of a window's last input frame and of the next: [2, *grid, latent], on the host.
static ac_tensor *latent_pair(const ac_model *model, const ac_dataset *set, int64_t index) {
  ac_start start = ac_dataset_start(set, index);
  ac_tensor *frames = ac_to(ac_data_frames(set->data, start, 2, true), model->device);
  double time = ac_data_time(set->data, start);
  frames = ac_model_scale(model, ac_reshape_axes(frames, 0, 0, AC_SHAPE(1)), (ac_frame_times){.starts = &time});
  frames = ac_fill_missing_number(frames, 0);
  return ac_cast(ac_to(ac_select(ac_model_compress(model, frames, NULL), 0, 0), ac_cpu()), AC_FLOAT64);
}

// 1 where it would be 0, so that a dead channel divides safely.
static ac_tensor *root_or_one(ac_tensor *squares) {
  return ac_add(ac_sqrt(ac_relu(squares)), ac_less_equal_number(squares, 1e-16));
}

// Noise of size 1 then suits the latents as it does normalised frames. Every rank measures the same windows.
static ac_value *add_latent_statistics(const ac_model *model, ac_data *data, ac_value *statistics) {
  ac_dataset *set = ac_dataset_new(data, AC_PART_TRAIN, 1, "use longer trajectories");
  ac_tensor *means = ac_zeros(AC_SHAPE(3, model->autoencoder->latent), AC_FLOAT64, ac_cpu());
  if (!set || !means || !ac_dataset_thin(set, LATENT_WINDOWS)) return NULL;
  ac_axes all = ac_axes_between(0, data->grid->rank + 1);
  for (int64_t i = 0; i < set->sequence.length; i++) {
    ac_scope scope = ac_scope_enter();
    ac_tensor *z = latent_pair(model, set, i), *change = ac_subtract(ac_slice(z, 0, 1, 1), ac_slice(z, 0, 0, 1));
    ac_tensor *own = ac_stack(AC_TENSORS(ac_mean(z, all, false), ac_mean(ac_multiply(z, z), all, false),
                                         ac_mean(ac_multiply(change, change), all, false)),
                              0);
    if (!ac_scope_finish(scope, ac_add_into(means, ac_divide_number(own, (double)set->sequence.length)))) return NULL;
  }
  ac_tensor *mean = ac_select(means, 0, 0),
            *std = root_or_one(ac_subtract(ac_select(means, 0, 1), ac_multiply(mean, mean)));
  statistics = ac_table_put(ac_table_put(statistics, "latent_mean", mean), "latent_std", std);
  return ac_table_put(statistics, "latent_change", ac_divide(root_or_one(ac_select(means, 0, 2)), std));
}

static bool normalizes(const ac_value *config, const char *way) {
  const char *chosen = ac_get_string(config, "normalization");
  return chosen && strcmp(chosen, way) == 0;
}

bool ac_model_check_statistics_file(const ac_value *config, const ac_data *data) {
  return !normalizes(config, "file") || ac_statistics_file_read(data->source);
}

static bool prepare(ac_model *model, ac_data *data, const ac_value *config, const char *autoencoder_weights) {
  bool by_file = normalizes(config, "file");
  if (!ac_model_check_statistics_file(config, data)) return false;
  if (!data->measured && !ac_data_measure(data, (ac_frame_watcher){0})) return false;
  const ac_value *measured = by_file ? ac_statistics_from_file(data, data->measured) : data->measured;
  if (model->transforms)
    measured = ac_transforms_measure(ac_value_get(model->architecture, "transform"), data, measured);
  ac_value *statistics = ac_value_merge(ac_normalization_choose(config, data->layout, measured), "", data->trained_on);
  if (!autoencoder_weights) autoencoder_weights = ac_get_string(ac_value_get(config, "encoder"), "weights");
  if (model->autoencoder && autoencoder_weights) statistics = load_autoencoder(model, autoencoder_weights, statistics);
  if (statistics && data->weights) statistics = ac_table_put(statistics, "area", data->weights);
  if (!statistics || !ac_model_set_statistics(model, statistics)) return false;
  // A processor that was trained elsewhere knows the autoencoder's latents as they are.
  if (!model->frozen || normalizes(config, "none") || ac_weights_path("processor", ac_value_get(config, "processor")))
    return true;
  statistics = add_latent_statistics(model, data, ac_value_merge(ac_value_table(), "", statistics));
  return statistics && ac_model_set_statistics(model, statistics);
}

bool ac_model_prepare(ac_model *model, ac_data *data, const ac_value *config, const char *autoencoder_weights) {
  AC_PROFILE_AS("statistics");
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, model && data && config && prepare(model, data, config, autoencoder_weights));
}
