#include "core/forecast/planes.h"

#include "core/base/removal.h"

void *ac_planes_new(const ac_planes *common, size_t bytes, void (*destroy)(void *object), int own) {
  ac_planes *planes = ac_object_new(bytes, destroy);
  if (!planes) return NULL;
  *planes = *common;
  planes->path = ac_hold(planes, ac_text("%s", common->path));
  planes->partial = ac_hold(planes, ac_text("%s.partial", common->path));
  planes->ledger_count = AC_LEDGER_OWN + own;
  planes->ledger = ac_hold(planes, ac_array_new(planes->ledger_count, sizeof *planes->ledger));
  return planes->path && planes->partial && planes->ledger ? planes : NULL;
}

void ac_planes_discard(const ac_planes *planes) {
  if (planes->is_removed) ac_tree_discard(planes->partial);
}

bool ac_planes_cannot_write(ac_planes *planes, const char *reason) {
  planes->is_closed = true;
  return ac_fail("cannot write %s: %s; check that the folder exists, is writable and has room for %s%s", planes->path,
                 reason, planes->layout.compress ? "up to " : "", ac_phrase_bytes(planes->bytes));
}
