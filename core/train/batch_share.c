#include "core/train/batch_share.h"

#include "core/backend/profile.h"
#include "core/parallel/team.h"

static ac_data *data_of(ac_windows windows) { return ((const ac_dataset *)windows.loader->sequence)->data; }

// The share without its batch.
static ac_batch_share *plan_share(ac_loader *loader, int64_t number, int64_t leads) {
  int64_t whole = 0;
  const int64_t *positions = ac_loader_items(loader, number / loader->batches, number % loader->batches, &whole);
  ac_share own = ac_team_share(whole);
  ac_batch_share *share = ac_object_new(sizeof *share, NULL);
  ac_start *starts = ac_hold(share, ac_array_new(own.count, sizeof *starts));
  double *times = ac_hold(share, ac_array_new(own.count, sizeof *times));
  if (!starts || !times) return NULL;
  const ac_dataset *set = (const ac_dataset *)loader->sequence;
  for (int64_t i = 0; i < own.count; i++) {
    starts[i] = ac_dataset_start(set, positions[own.first + i]);
    times[i] = ac_data_time(set->data, starts[i]);
  }
  *share = (ac_batch_share){.starts = starts, .count = own.count, .whole = whole, .leads = leads, .times = times};
  return share;
}

static ac_batch *assemble(ac_windows windows, const ac_batch_share *share, int64_t number) {
  ac_data *data = data_of(windows);
  ac_loader_options options = windows.loader->options;
  if (!windows.augmentation && !windows.latents)
    return ac_data_batch(data, share->starts, (int)share->count, share->leads, options.device);
  ac_stream stream = ac_stream_split(ac_stream_named(options.seed, "augment"), number);
  const ac_sample **samples = ac_array_new(share->count, sizeof(ac_sample *));
  for (int64_t i = 0; samples && i < share->count; i++) {
    ac_start start = share->starts[i];
    samples[i] = windows.latents ? ac_data_blank_sample(data, start, share->leads)
                                 : ac_augment(windows.augmentation, ac_data_sample(data, start, share->leads, true),
                                              ac_stream_split(ac_stream_split(stream, start.trajectory), start.frame));
    if (!samples[i]) return NULL;
  }
  return ac_batch_to(ac_batch_collate(samples, (int)share->count), options.device);
}

ac_batch_share *ac_batch_share_read(ac_windows windows, int64_t number, int64_t leads) {
  AC_PROFILE_AS("data loading");
  ac_scope scope = ac_scope_enter();
  ac_batch_share *share = plan_share(windows.loader, number, leads);
  if (!share || !share->count) return ac_scope_return(scope, share);
  bool ok =
      (share->batch = ac_hold(share, assemble(windows, share, number))) &&
      (!windows.latents ||
       (share->latents = ac_hold(share, ac_latent_cache_read(windows.latents, share->starts, share->count, leads))));
  return ac_scope_return(scope, ok ? share : NULL);
}

void ac_batch_share_prefetch(ac_windows windows, int64_t number, int64_t leads) {
  if (windows.latents && !data_of(windows)->layout->roles[AC_FORCINGS].count) return;
  ac_scope scope = ac_scope_enter();
  const ac_batch_share *share = plan_share(windows.loader, number, leads);
  if (share) ac_data_prefetch(data_of(windows), share->starts, share->count, leads);
  ac_scope_leave(scope);
}
