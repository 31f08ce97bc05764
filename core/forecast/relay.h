// Writes that the other ranks hand to the first. A node caches whole pages of a file, and on NFS and its like, two
// nodes that write into one page may each put back the other's bytes as they were.
#ifndef AC_FORECAST_RELAY_H
#define AC_FORECAST_RELAY_H

#include "core/base/object.h"

typedef struct ac_relay ac_relay;

// Every rank calls this. They need a relay unless they are on one node, or the open file is on Lustre or GPFS, which
// keep their nodes' caches coherent.
bool ac_relay_is_needed(int descriptor, bool *needed);
// For blocks of that many bytes. An object.
ac_relay *ac_relay_new(int64_t block_bytes);
// Keeps a copy of a block until the next delivery.
bool ac_relay_add(ac_relay *relay, int64_t offset, const void *block);
// Every rank calls this. `write` is called on the first, with each block that was added since the last time.
bool ac_relay_deliver(ac_relay *relay, bool (*write)(void *context, int64_t offset, const void *block), void *context);

#endif
