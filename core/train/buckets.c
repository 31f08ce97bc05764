// Every rank must start the same sums in the same order. The slab is in the order of names, which says nothing of when
// gradients are ready. So the first step only notes the order in which buckets fill, and later steps follow rank 0's.
// The buckets' bounds depend on the slab alone, and so the sums do not depend on that order.
#include "core/train/buckets.h"

#include "core/tensor/ops.h"

// Smaller messages are bound by latency, and larger ones would leave little to overlap.
enum { FEWEST_BYTES = 1 << 20, MOST_BYTES = 32 << 20, USUAL_COUNT = 8 };

struct ac_buckets {
  ac_tape_watcher watcher;
  ac_tensor *slab;
  ac_tensor_sums *sums;
  int64_t length, count; // elements in a bucket, and buckets
  int64_t *awaited;      // gradients, by bucket
  int64_t *order, next;  // `next` is the place in the order of the bucket to start, or to note
  bool knows_order;
};

static bool start_next(ac_buckets *b) {
  int64_t first = b->order[b->next++] * b->length;
  ac_scope scope = ac_scope_enter();
  ac_tensor *bucket = ac_slice(b->slab, 0, first, AC_MIN(b->length, ac_tensor_count(b->slab) - first));
  return ac_scope_finish(scope, ac_tensor_sums_start(b->sums, bucket));
}

static void note_next(ac_buckets *b, int64_t bucket) {
  int64_t at = b->next;
  while (b->order[at] != bucket) at++;
  b->order[at] = b->order[b->next];
  b->order[b->next++] = bucket;
}

static bool watch(ac_tape_watcher *watcher, const ac_tensor *leaf, bool arrived) {
  ac_buckets *b = (ac_buckets *)watcher;
  if (!leaf->grad || leaf->grad->storage != b->slab->storage) return true;
  int64_t bytes = b->length * (int64_t)ac_dtype_bytes(b->slab->dtype);
  int64_t first = (char *)leaf->grad->data - (char *)b->slab->data, end = first + (int64_t)ac_tensor_bytes(leaf);
  for (int64_t bucket = first / bytes; bucket * bytes < end; bucket++)
    if (!(b->awaited[bucket] += arrived ? -1 : 1) && !b->knows_order) note_next(b, bucket);
  if (!arrived || !b->knows_order) return true;
  while (b->next < b->count && !b->awaited[b->order[b->next]])
    if (!start_next(b)) return false;
  return ac_team_sum_progress(false);
}

ac_buckets *ac_buckets_new(ac_tensor *slab, ac_tensor_sums *sums) {
  ac_buckets *b = ac_object_new(sizeof *b, NULL);
  if (!ac_hold(b, slab) || !ac_hold(b, sums)) return NULL;
  size_t bytes = AC_MAX(FEWEST_BYTES, AC_MIN(MOST_BYTES, ac_tensor_bytes(slab) / USUAL_COUNT));
  int64_t length = (int64_t)(bytes / ac_dtype_bytes(slab->dtype) + 63) / 64 * 64;
  int64_t count = (ac_tensor_count(slab) + length - 1) / length;
  *b = (ac_buckets){.watcher = {watch}, .slab = slab, .sums = sums, .length = length, .count = count};
  b->awaited = ac_hold(b, ac_array_new(count, sizeof *b->awaited));
  b->order = ac_hold(b, ac_array_new(count, sizeof *b->order));
  for (int64_t i = 0; b->order && i < count; i++) b->order[i] = i;
  return b->awaited && b->order ? b : NULL;
}

ac_tape_watcher *ac_buckets_watcher(ac_buckets *buckets) { return ac_team().size > 1 ? &buckets->watcher : NULL; }

bool ac_buckets_start_rest(ac_buckets *buckets) {
  if (ac_team().size == 1) return true;
  if (!buckets->knows_order) {
    if (!ac_team_broadcast(buckets->order, (size_t)buckets->count * sizeof *buckets->order, 0)) return false;
    buckets->knows_order = true;
    buckets->next = 0;
  }
  while (buckets->next < buckets->count)
    if (!start_next(buckets)) return false;
  buckets->next = 0;
  return true;
}
