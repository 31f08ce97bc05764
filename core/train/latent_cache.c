// The file is a header, then each frame's float32 latents followed by their digest.
#include "core/train/latent_cache.h"

#include <unistd.h>

#include "core/base/digest.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/parallel/team.h"
#include "core/source/breaks.h"

typedef struct {
  char mark[24];
  uint64_t origin; // a digest of all that the latents depend on
} header;

struct ac_latent_cache {
  const ac_model *model;
  const char *path;
  const ac_input *input;
  header header;
  ac_shape state;
  ac_frame_range *ranges; // for each trajectory
  int64_t *before;        // frames before each trajectory, and after the last
};

static size_t frame_bytes(const ac_latent_cache *cache) { return (size_t)ac_shape_count(cache->state) * sizeof(float); }

static int64_t offset_of(const ac_latent_cache *cache, int64_t frame) {
  return (int64_t)sizeof(header) + frame * (int64_t)(frame_bytes(cache) + sizeof(uint64_t));
}

static uint64_t digest_of(const ac_latent_cache *cache, int64_t frame, const void *values) {
  return ac_digest(cache->header.origin + (uint64_t)frame, values, frame_bytes(cache));
}

static ac_frame_range covered(const ac_data *data, int64_t trajectory) {
  ac_frame_range train = data->split->parts[AC_PART_TRAIN][trajectory];
  ac_frame_range valid = data->split->parts[AC_PART_VALID][trajectory];
  if (train.first == train.end || valid.first == valid.end) return train.first == train.end ? valid : train;
  return (ac_frame_range){AC_MIN(train.first, valid.first), AC_MAX(train.end, valid.end)};
}

static void cover_parts(ac_latent_cache *cache, const ac_data *data) {
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    cache->ranges[i] = covered(data, i);
    cache->before[i + 1] = cache->before[i] + cache->ranges[i].end - cache->ranges[i].first;
  }
}

double ac_latent_cache_bytes(const ac_model *model, const ac_data *data) {
  int64_t frames = 0;
  for (int64_t i = 0; i < data->source->trajectories; i++) frames += covered(data, i).end - covered(data, i).first;
  return (double)offset_of(&(ac_latent_cache){.state = ac_model_state_shape(model, data->grid->shape)}, frames);
}

static bool add_tensor(uint64_t *digest, const ac_tensor *x) {
  ac_scope scope = ac_scope_enter();
  const void *values = x ? ac_to_host(x, x->dtype) : NULL;
  if (values) *digest = ac_digest(*digest, values, ac_tensor_bytes(x));
  return ac_scope_finish(scope, values);
}

static bool make_header(ac_latent_cache *cache, const ac_data *data, const char *key) {
  const ac_model *model = cache->model;
  const ac_normalization *n = model->normalization;
  const char *autoencoder = ac_value_to_json(ac_value_get(model->architecture, "encoder"));
  if (!autoencoder) return false;
  uint64_t digest = ac_digest(ac_digest(0, key, strlen(key)), autoencoder, strlen(autoencoder));
  digest = ac_digest(digest, cache->ranges, (size_t)data->source->trajectories * sizeof *cache->ranges);
  const ac_tensor *scalings[] = {n->predicted.mean, n->predicted.std, n->latent.mean, n->latent.std};
  for (int i = 0; i < AC_COUNT(scalings); i++)
    if (!add_tensor(&digest, scalings[i])) return false;
  for (int i = 0; i < model->autoencoder->parameters->count; i++)
    if (!add_tensor(&digest, model->autoencoder->parameters->items[i]->object)) return false;
  cache->header = (header){"autocast latents 1\n", digest};
  return true;
}

// NULL unless the file is there, whole, with this header.
static const ac_input *open_matching(const ac_latent_cache *cache, int64_t frames) {
  const ac_input *input = ac_path_exists(cache->path) ? ac_input_open(cache->path) : NULL;
  header found;
  bool same = input && input->bytes == offset_of(cache, frames) && fread(&found, sizeof found, 1, input->stream) == 1 &&
              memcmp(&found, &cache->header, sizeof found) == 0;
  return same ? input : NULL;
}

static bool write_frames(const ac_latent_cache *cache, ac_data *data, ac_start first, int64_t count, FILE *stream) {
  const ac_model *model = cache->model;
  double time = ac_data_time(data, first);
  ac_tensor *frames =
      ac_reshape_axes(ac_to(ac_data_frames(data, first, count, false), model->device), 0, 0, AC_SHAPE(1));
  frames = ac_fill_missing_number(ac_model_scale(model, frames, (ac_frame_times){.starts = &time}), 0);
  const char *values = ac_to_host(ac_model_compress(model, frames, NULL), AC_FLOAT32);
  int64_t frame = cache->before[first.trajectory] + first.frame - cache->ranges[first.trajectory].first;
  for (int64_t i = 0; values && i < count; i++, values += frame_bytes(cache)) {
    uint64_t digest = digest_of(cache, frame + i, values);
    fwrite(values, frame_bytes(cache), 1, stream);
    fwrite(&digest, sizeof digest, 1, stream);
  }
  ac_progress("latents", frame + count, cache->before[data->source->trajectories], NULL);
  return values && ac_may_continue("caching the latents");
}

static bool write_file(const ac_latent_cache *cache, ac_data *data) {
  ac_draft *draft = ac_draft_open(cache->path);
  if (!draft) return false;
  fwrite(&cache->header, sizeof cache->header, 1, draft->stream);
  ac_progress("latents", 0, cache->before[data->source->trajectories], NULL);
  int64_t most = AC_MAX(1, ac_model_points_per_group(cache->model) / ac_shape_count(data->grid->shape));
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    for (ac_start at = {i, cache->ranges[i].first}; at.frame < cache->ranges[i].end;) {
      // Frames are dated from the first of their group, so a group ends at a gap.
      int64_t count = AC_MIN(most, AC_MIN(cache->ranges[i].end, ac_unbroken_end(data->source, at)) - at.frame);
      ac_scope scope = ac_scope_enter();
      if (!ac_scope_finish(scope, write_frames(cache, data, at, count, draft->stream))) return false;
      at.frame += count;
    }
  }
  return ac_draft_commit(draft);
}

static bool provide_file(const ac_latent_cache *cache, ac_data *data) {
  int64_t frames = cache->before[data->source->trajectories];
  bool found = open_matching(cache, frames);
  ac_log("train: %s the latents of %lld frames in %s (%s)", found ? "reusing" : "caching", (long long)frames,
         cache->path, ac_phrase_bytes((double)offset_of(cache, frames)));
  return found || write_file(cache, data);
}

ac_latent_cache *ac_latent_cache_open(const ac_model *model, ac_data *data, const char *path, const char *key) {
  int64_t trajectories = data->source->trajectories;
  ac_latent_cache *cache = ac_object_new(sizeof *cache, NULL);
  if (!ac_hold(cache, model) || !path) return NULL;
  *cache = (ac_latent_cache){.model = model,
                             .path = ac_hold(cache, ac_text("%s", path)),
                             .state = ac_model_state_shape(model, data->grid->shape)};
  cache->ranges = ac_hold(cache, ac_array_new(trajectories, sizeof *cache->ranges));
  cache->before = ac_hold(cache, ac_array_new(trajectories + 1, sizeof *cache->before));
  if (!cache->path || !cache->ranges || !cache->before) return NULL;
  cover_parts(cache, data);
  // The ranks' statistics of the latents may differ by rounding.
  if (!make_header(cache, data, key) || !ac_team_broadcast(&cache->header, sizeof cache->header, 0) ||
      !ac_team_agree(!ac_team_leads() || provide_file(cache, data)))
    return NULL;
  cache->input = ac_hold(cache, open_matching(cache, cache->before[trajectories]));
  return cache->input ? cache : ac_fail("cannot read %s back; every rank must see the run folder", path);
}

static bool read_frame(const ac_latent_cache *cache, int64_t frame, char *values) {
  int descriptor = fileno(cache->input->stream);
  int64_t bytes = (int64_t)frame_bytes(cache), offset = offset_of(cache, frame);
  uint64_t digest = 0;
  bool whole =
      ac_read_at(descriptor, values, bytes, offset) && ac_read_at(descriptor, &digest, sizeof digest, offset + bytes);
  return (whole && digest == digest_of(cache, frame, values)) ||
         ac_fail("%s is damaged; delete it, and run the same command again", cache->path);
}

ac_tensor *ac_latent_cache_read(const ac_latent_cache *cache, const ac_start *starts, int64_t count, int64_t leads) {
  int64_t inputs = cache->model->layout->inputs, span = inputs + leads;
  ac_tensor *states = ac_empty(ac_shape_join(AC_SHAPE(count, span), cache->state), AC_FLOAT32, ac_cpu());
  for (int64_t i = 0; states && i < count * span; i++) {
    ac_start start = starts[i / span];
    int64_t frame = cache->before[start.trajectory] + start.frame - inputs + 1 - cache->ranges[start.trajectory].first;
    if (!read_frame(cache, frame + i % span, (char *)states->data + (size_t)i * frame_bytes(cache))) return NULL;
  }
  return ac_to(states, cache->model->device);
}
