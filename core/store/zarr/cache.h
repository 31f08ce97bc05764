// The process's one cache of what has been decoded from Zarr stores. Any thread may use it at any time.
#ifndef AC_STORE_ZARR_CACHE_H
#define AC_STORE_ZARR_CACHE_H

#include <stddef.h>
#include <stdint.h>

// Whatever keeps entries: an array or a zip. It starts as zeros, and must be forgotten before it is freed.
typedef struct {
  double allowance;
  int64_t entries;
} ac_zarr_owner;

typedef struct {
  ac_zarr_owner *owner;
  int64_t chunk, part;
} ac_zarr_key;

typedef struct ac_zarr_entry {
  ac_zarr_key key; // has no owner while the entry is outside the cache
  int64_t bytes;
  int users;
  struct ac_zarr_entry *next_in_bucket, *newer, *older;
  _Alignas(max_align_t) char data[];
} ac_zarr_entry;

// Both give an entry that stays until it is released. The first gives NULL without an error.
ac_zarr_entry *ac_zarr_cache_find(ac_zarr_key key);
ac_zarr_entry *ac_zarr_entry_new(int64_t bytes);
// Offers a new entry, once it is filled, to later readers.
void ac_zarr_cache_keep(ac_zarr_entry *entry, ac_zarr_key key);
// Accepts NULL.
void ac_zarr_entry_release(ac_zarr_entry *entry);

// The cache holds as much as the owners' allowances together, but at least 64 MB and at most 2 GB.
void ac_zarr_cache_allow(ac_zarr_owner *owner, double bytes);
// Drops the owner's entries and its allowance.
void ac_zarr_cache_forget(ac_zarr_owner *owner);

#endif
