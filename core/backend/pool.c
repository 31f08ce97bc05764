#include "core/backend/pool.h"

#include <stdlib.h>

#include "core/backend/profile.h"

// Cached host memory is poisoned, so that the sanitizer still sees overruns and use after release.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) (void)0
#endif

typedef struct ac_pool_block {
  void *data;
  size_t bytes;
  int size_class;
  int64_t rank;                       // the lowest of a class is reused first
  struct ac_pool_block *left, *right; // a class's free blocks are a skew heap
} block;

static block *merge(block *a, block *b) {
  block *root = NULL, **slot = &root;
  while (a && b) {
    block *lower = a->rank < b->rank ? a : b;
    b = lower == a ? b : a;
    a = lower->right;
    lower->right = lower->left;
    *slot = lower;
    slot = &lower->left;
  }
  *slot = a ? a : b;
  return root;
}

static block *uncache_block(ac_pool *pool, int size_class) {
  block *first = pool->free[size_class];
  pool->free[size_class] = merge(first->left, first->right);
  pool->usage.cached -= first->bytes;
  return first;
}

// Eight classes to each doubling of size waste at most an eighth.
static int round_to_class(size_t *bytes) {
  size_t last = AC_MAX(*bytes, 512) - 1;
  int shift = 60 - __builtin_clzll(last);
  *bytes = ((last >> shift) + 1) << shift;
  return shift * 8 + (int)(last >> shift) - 8;
}

// Gives cached blocks back to the system, largest first, until no more than `most` bytes are left.
static void trim(ac_device *device, size_t most) {
  ac_pool *pool = &device->pool;
  for (int i = AC_POOL_CLASSES - 1; i >= 0; i--) {
    while (pool->free[i] && pool->usage.cached > most) {
      block *unused = uncache_block(pool, i);
      if (device == ac_cpu()) ASAN_UNPOISON_MEMORY_REGION(unused->data, unused->bytes);
      device->backend->release(device, unused->data, unused->bytes);
      free(unused);
    }
  }
}

static block *take_block(ac_device *device, size_t bytes) {
  ac_pool *pool = &device->pool;
  int size_class = round_to_class(&bytes);
  if (pool->free[size_class]) return uncache_block(pool, size_class);
  // Work whose sizes keep changing must not grow the cache without bound.
  trim(device, 2 * pool->usage.peak + ((size_t)64 << 20));
  size_t roomy = pool->limit - pool->limit / 4, wanted = pool->usage.live + bytes; // the rest is for other memory
  if (pool->limit) trim(device, roomy > wanted ? roomy - wanted : 0);
  block *taken = malloc(sizeof *taken);
  if (!taken) return NULL;
  *taken = (block){.data = device->backend->allocate(device, bytes),
                   .bytes = bytes,
                   .size_class = size_class,
                   .rank = pool->usage.allocations};
  if (!taken->data && pool->usage.cached) {
    trim(device, 0);
    taken->data = device->backend->allocate(device, bytes);
  }
  pool->usage.allocations++;
  if (taken->data) return taken;
  free(taken);
  return NULL;
}

// The CPU reuses the block that was freed last, which may still be in its caches. Other devices reuse the oldest, so
// that every warm step gets the same addresses, and can be replayed.
static void cache_block(ac_device *device, block *given) {
  ac_pool *pool = &device->pool;
  block **heap = &pool->free[given->size_class];
  if (device == ac_cpu()) given->rank = *heap ? (*heap)->rank - 1 : 0;
  given->left = given->right = NULL;
  *heap = merge(*heap, given);
  pool->usage.cached += given->bytes;
}

static block *claim_block(ac_device *device, size_t bytes) {
  block *taken = take_block(device, bytes);
  if (!taken || !device->backend->claim || device->backend->claim(device, taken->data, bytes)) return taken;
  cache_block(device, taken);
  return NULL;
}

static void destroy_storage(void *object) {
  ac_storage *storage = object;
  block *given = storage->block;
  if (!given) return;
  ac_profile_forget_storage(storage);
  ac_pool *pool = &storage->device->pool;
  if (storage->device == ac_cpu()) ASAN_POISON_MEMORY_REGION(given->data, given->bytes);
  pthread_mutex_lock(&pool->lock);
  cache_block(storage->device, given);
  pool->usage.live -= storage->bytes;
  pthread_mutex_unlock(&pool->lock);
}

static void *run_out(const ac_device *device, size_t bytes, size_t live, size_t limit) {
  return ac_fail("out of memory on %s: %s more were needed, with %s in use%s; lower the batch size, the members, the "
                 "unroll or the model's width%s",
                 device->name, ac_phrase_bytes((double)bytes), ac_phrase_bytes((double)live),
                 limit ? ac_phrase(" and %s allowed", ac_phrase_bytes((double)limit)) : "",
                 limit ? ", or override the limit with AUTOCAST_MEMORY=unlimited" : "");
}

// The limit, if that many more bytes would pass it; otherwise 0.
static size_t passed_limit(const ac_pool *pool, size_t bytes) {
  return bytes > pool->limit - AC_MIN(pool->usage.live, pool->limit) ? pool->limit : 0;
}

size_t ac_pool_limit(ac_device *device, size_t bytes) {
  pthread_mutex_lock(&device->pool.lock);
  size_t earlier = device->pool.limit;
  device->pool.limit = bytes;
  pthread_mutex_unlock(&device->pool.lock);
  return earlier;
}

bool ac_pool_check(ac_device *device, size_t bytes) {
  pthread_mutex_lock(&device->pool.lock);
  size_t live = device->pool.usage.live, limit = passed_limit(&device->pool, bytes);
  pthread_mutex_unlock(&device->pool.lock);
  return !limit || run_out(device, bytes, live, limit);
}

ac_storage *ac_storage_new(ac_device *device, size_t bytes) {
  ac_storage *storage = ac_object_new(sizeof *storage, destroy_storage);
  if (!storage) return NULL;
  ac_pool *pool = &device->pool;
  pthread_mutex_lock(&pool->lock);
  size_t limit = passed_limit(pool, bytes);
  block *taken = !limit && bytes < (size_t)1 << 56 ? claim_block(device, bytes) : NULL;
  if (taken)
    pool->usage.live += bytes;
  else
    pool->usage.denials++, pool->usage.denied = pool->usage.live + bytes;
  pool->usage.peak = AC_MAX(pool->usage.peak, pool->usage.live);
  size_t live = pool->usage.live;
  pthread_mutex_unlock(&pool->lock);
  if (!taken && !device->backend->wait(device)) return NULL; // a fault, not a shortage
  if (!taken) return run_out(device, bytes, live, limit);
  if (device == ac_cpu()) {
    ASAN_POISON_MEMORY_REGION(taken->data, taken->bytes);
    ASAN_UNPOISON_MEMORY_REGION(taken->data, bytes);
  }
  *storage = (ac_storage){.device = device, .data = taken->data, .bytes = bytes, .block = taken};
  ac_profile_note_storage(storage);
  return storage;
}

void *ac_workspace(ac_device *device, size_t bytes) {
  ac_storage *storage = ac_storage_new(device, bytes);
  return storage ? storage->data : NULL;
}

void ac_pool_empty(ac_device *device) {
  pthread_mutex_lock(&device->pool.lock);
  trim(device, 0);
  pthread_mutex_unlock(&device->pool.lock);
}

ac_pool_usage ac_pool_usage_of(ac_device *device) {
  pthread_mutex_lock(&device->pool.lock);
  ac_pool_usage usage = device->pool.usage;
  pthread_mutex_unlock(&device->pool.lock);
  return usage;
}

void ac_pool_reset_peak(ac_device *device) {
  pthread_mutex_lock(&device->pool.lock);
  device->pool.usage.peak = device->pool.usage.live;
  pthread_mutex_unlock(&device->pool.lock);
}
