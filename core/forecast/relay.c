#include "core/forecast/relay.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/file_system.h"
#include "core/parallel/team.h"

enum { MESSAGE_BYTES = 64 << 20 }; // bounds what the first rank holds for the others, unless one block is larger

struct ac_relay {
  size_t record_bytes; // an offset, and then its block
  int64_t count, room;
  char *records;
};

bool ac_relay_is_needed(int descriptor, bool *needed) {
  *needed = ac_team().local_size < ac_team().size && !ac_file_system_is_coherent(descriptor);
  return ac_team_any(needed);
}

static void destroy_relay(void *relay) { free(((ac_relay *)relay)->records); }

ac_relay *ac_relay_new(int64_t block_bytes) {
  ac_relay *relay = ac_object_new(sizeof *relay, destroy_relay);
  if (relay) relay->record_bytes = sizeof(int64_t) + (size_t)block_bytes;
  return relay;
}

bool ac_relay_add(ac_relay *relay, int64_t offset, const void *block) {
  if (relay->count == relay->room) {
    int64_t room = 1 + relay->room + relay->room / 2;
    char *records = realloc(relay->records, (size_t)room * relay->record_bytes);
    if (!records) return ac_fail("out of memory for the frames that rank 0 is to write; lower forecast.batch_size");
    relay->records = records;
    relay->room = room;
  }
  char *record = relay->records + (size_t)relay->count * relay->record_bytes;
  memcpy(record, &offset, sizeof offset);
  memcpy(record + sizeof offset, block, relay->record_bytes - sizeof offset);
  relay->count++;
  return true;
}

// Some of one rank's records, which only the first rank gets. NULL on failure.
static const char *fetch(const ac_relay *relay, int rank, ac_share records) {
  size_t *sent = ac_array_new(ac_team().size, sizeof *sent);
  size_t *received = ac_array_new(ac_team().size, sizeof *received);
  if (!sent || !received) return NULL;
  bool sends = ac_team().rank == rank;
  if (sends) sent[0] = (size_t)records.count * relay->record_bytes;
  if (ac_team_leads()) received[rank] = (size_t)records.count * relay->record_bytes;
  char *message = ac_array_new((int64_t)received[rank], 1);
  const char *own = sends ? relay->records + (size_t)records.first * relay->record_bytes : message;
  return message && ac_team_exchange(own, sent, message, received) ? message : NULL;
}

static bool deliver_some(const ac_relay *relay, int rank, ac_share records,
                         bool (*write)(void *context, int64_t offset, const void *block), void *context) {
  const char *record = fetch(relay, rank, records);
  if (!record) return false;
  for (int64_t i = 0; ac_team_leads() && i < records.count; i++, record += relay->record_bytes) {
    int64_t offset = 0;
    memcpy(&offset, record, sizeof offset);
    if (!write(context, offset, record + sizeof offset)) return false;
  }
  return true;
}

bool ac_relay_deliver(ac_relay *relay, bool (*write)(void *context, int64_t offset, const void *block), void *context) {
  ac_scope scope = ac_scope_enter();
  double *counts = ac_array_new(ac_team().size, sizeof *counts);
  if (!counts) return ac_scope_finish(scope, false);
  counts[ac_team().rank] = (double)relay->count;
  bool ok = ac_team_sum(counts, ac_team().size);
  int64_t most = AC_MAX(1, MESSAGE_BYTES / (int64_t)relay->record_bytes);
  for (int rank = 0; rank < ac_team().size; rank++) {
    for (int64_t first = 0, count = (int64_t)counts[rank]; ok && first < count; first += most) {
      ac_scope inner = ac_scope_enter();
      ac_share records = {.first = first, .count = AC_MIN(most, count - first)};
      ok = ac_scope_finish(inner, deliver_some(relay, rank, records, write, context));
    }
  }
  relay->count = 0;
  return ac_scope_finish(scope, ok);
}
