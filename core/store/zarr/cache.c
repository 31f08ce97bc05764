#include "core/store/zarr/cache.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/digest.h"

enum { BUCKETS = 1 << 16, LEAST_CHARGE = 1024 }; // the charge bounds the number of entries, and so a bucket's length
static const double SMALLEST = 64e6, LARGEST = 2e9;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ac_zarr_entry *buckets[BUCKETS], *newest, *oldest;
static double held, allowed;

static double charge(int64_t bytes) { return (double)(bytes + LEAST_CHARGE); }

// The link that leads to the key's entry, or that ends its bucket.
static ac_zarr_entry **link_to(ac_zarr_key key) {
  const int64_t place[] = {key.chunk, key.part};
  ac_zarr_entry **link = &buckets[ac_digest((uintptr_t)key.owner, place, sizeof place) % BUCKETS];
  while (*link && ((*link)->key.owner != key.owner || (*link)->key.chunk != key.chunk || (*link)->key.part != key.part))
    link = &(*link)->next_in_bucket;
  return link;
}

static void leave_queue(const ac_zarr_entry *entry) {
  if (entry->newer) entry->newer->older = entry->older;
  if (entry->older) entry->older->newer = entry->newer;
  if (entry == newest) newest = entry->older;
  if (entry == oldest) oldest = entry->newer;
}

static void join_queue(ac_zarr_entry *entry) {
  entry->newer = NULL;
  entry->older = newest;
  if (newest) newest->newer = entry;
  if (!oldest) oldest = entry;
  newest = entry;
}

// Gives the entry if it is now the caller's to free. Otherwise its last user frees it.
static ac_zarr_entry *evict(ac_zarr_entry *entry) {
  *link_to(entry->key) = entry->next_in_bucket;
  leave_queue(entry);
  held -= charge(entry->bytes);
  entry->key.owner->entries--;
  entry->key.owner = NULL;
  return entry->users ? NULL : entry;
}

ac_zarr_entry *ac_zarr_cache_find(ac_zarr_key key) {
  pthread_mutex_lock(&lock);
  ac_zarr_entry *entry = *link_to(key);
  if (entry) {
    entry->users++;
    leave_queue(entry);
    join_queue(entry);
  }
  pthread_mutex_unlock(&lock);
  return entry;
}

// An evicted entry of the same size is used again, since fresh pages cost about as much as decoding into them.
ac_zarr_entry *ac_zarr_entry_new(int64_t bytes) {
  ac_zarr_entry *entry = NULL;
  pthread_mutex_lock(&lock);
  while (oldest && held + charge(bytes) > fmin(fmax(allowed, SMALLEST), LARGEST)) {
    ac_zarr_entry *unused = evict(oldest);
    if (unused && !entry && unused->bytes == bytes)
      entry = unused;
    else
      free(unused);
  }
  pthread_mutex_unlock(&lock);
  if (!entry) entry = malloc(sizeof *entry + (size_t)bytes);
  if (!entry) return ac_fail("out of memory");
  *entry = (ac_zarr_entry){.bytes = bytes, .users = 1};
  return entry;
}

void ac_zarr_cache_keep(ac_zarr_entry *entry, ac_zarr_key key) {
  pthread_mutex_lock(&lock);
  ac_zarr_entry **link = link_to(key);
  if (!*link) { // another thread may have decoded the same meanwhile
    *link = entry;
    entry->key = key;
    key.owner->entries++;
    held += charge(entry->bytes);
    join_queue(entry);
  }
  pthread_mutex_unlock(&lock);
}

void ac_zarr_entry_release(ac_zarr_entry *entry) {
  if (!entry) return;
  pthread_mutex_lock(&lock);
  entry->users--;
  bool is_unused = !entry->users && !entry->key.owner;
  pthread_mutex_unlock(&lock);
  if (is_unused) free(entry);
}

void ac_zarr_cache_allow(ac_zarr_owner *owner, double bytes) {
  bytes = floor(fmin(bytes, LARGEST)); // whole numbers leave nothing behind in the sum
  pthread_mutex_lock(&lock);
  allowed += bytes - owner->allowance;
  owner->allowance = bytes;
  pthread_mutex_unlock(&lock);
}

void ac_zarr_cache_forget(ac_zarr_owner *owner) {
  ac_zarr_cache_allow(owner, 0);
  pthread_mutex_lock(&lock);
  for (ac_zarr_entry *entry = oldest; entry && owner->entries;) {
    ac_zarr_entry *next = entry->newer;
    if (entry->key.owner == owner) free(evict(entry));
    entry = next;
  }
  pthread_mutex_unlock(&lock);
}
