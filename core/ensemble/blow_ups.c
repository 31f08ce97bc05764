#include "core/ensemble/blow_ups.h"

#include "core/base/log.h"
#include "core/parallel/team.h"

enum { FRAMES_PER_DOWNLOAD = 128, NAMED = 5 };

struct ac_blow_ups {
  const ac_ensemble *ensemble;
  int64_t rows;        // one for each member of each start
  double *leads;       // by row: from 1, or 0 unless this rank's sums have it
  bool *noted;         // by row: whether any rank's have
  ac_tensor *verdicts; // those of the pending frames, end to end
  int64_t filled;
  int pending;
  struct {
    ac_piece piece;
    int64_t lead;
  } frames[FRAMES_PER_DOWNLOAD];
};

ac_blow_ups *ac_blow_ups_new(const ac_ensemble *ensemble) {
  ac_blow_ups *watch = ac_object_new(sizeof *watch, NULL);
  if (!watch) return NULL;
  int64_t widest = AC_MIN(ensemble->batch_size, ensemble->starts->count) * ensemble->members;
  watch->ensemble = ensemble;
  watch->rows = ensemble->starts->count * ensemble->members;
  watch->leads = ac_hold(watch, ac_array_new(watch->rows, sizeof(double)));
  watch->noted = ac_hold(watch, ac_array_new(watch->rows, sizeof(bool)));
  watch->verdicts = ac_hold(watch, ac_empty(AC_SHAPE(FRAMES_PER_DOWNLOAD * widest), AC_BOOL, ensemble->model->device));
  return watch->leads && watch->noted && watch->verdicts ? watch : NULL;
}

ac_sums ac_blow_ups_sums(const ac_blow_ups *watch) { return (ac_sums){watch->leads, watch->rows}; }

bool ac_blow_ups_resume(ac_blow_ups *watch) {
  double *all = ac_array_new(watch->rows, sizeof *all);
  if (!all) return false;
  memcpy(all, watch->leads, (size_t)watch->rows * sizeof *all);
  if (!ac_team_sum(all, watch->rows)) return false;
  for (int64_t row = 0; row < watch->rows; row++) watch->noted[row] = all[row] > 0;
  return true;
}

bool ac_blow_ups_flush(ac_blow_ups *watch) {
  if (!watch->pending) return true;
  ac_scope scope = ac_scope_enter();
  const bool *blown = ac_to_host(ac_slice(watch->verdicts, 0, 0, watch->filled), AC_BOOL);
  if (!blown) return ac_scope_finish(scope, false);
  for (int i = 0; i < watch->pending; i++) {
    ac_piece piece = watch->frames[i].piece;
    for (int64_t k = 0; k < piece.count * piece.members; k++) {
      int64_t start = piece.first + k / piece.members * piece.step;
      int64_t row = start * watch->ensemble->members + piece.first_member + k % piece.members;
      if (!*blown++ || watch->noted[row]) continue;
      watch->noted[row] = true;
      watch->leads[row] = (double)watch->frames[i].lead + 1;
    }
  }
  watch->pending = 0;
  watch->filled = 0;
  return ac_scope_finish(scope, true);
}

bool ac_blow_ups_add(ac_blow_ups *watch, ac_piece piece, int64_t lead, ac_tensor *blown) {
  if (!(blown = ac_reshape(blown, AC_SHAPE(-1)))) return false;
  int64_t count = ac_tensor_count(blown);
  // A group that was resumed may be wider than batch_size now is.
  if (watch->filled + count > ac_tensor_count(watch->verdicts)) {
    if (!ac_blow_ups_flush(watch)) return false;
    watch->verdicts = ac_hold(watch, ac_empty(AC_SHAPE(FRAMES_PER_DOWNLOAD * count), AC_BOOL, blown->device));
  }
  if (!ac_copy_into(ac_slice(watch->verdicts, 0, watch->filled, count), blown)) return false;
  watch->filled += count;
  watch->frames[watch->pending].piece = piece;
  watch->frames[watch->pending].lead = lead;
  return ++watch->pending < FRAMES_PER_DOWNLOAD || ac_blow_ups_flush(watch);
}

void ac_blow_ups_report(const ac_blow_ups *watch, const char *task) {
  int64_t count = 0, earliest[NAMED + 1] = {0};
  for (int64_t row = 0; row < watch->rows; row++) {
    if (watch->leads[row] == 0) continue;
    int64_t at = AC_MIN(count, NAMED);
    for (; at > 0 && watch->leads[earliest[at - 1]] > watch->leads[row]; at--) earliest[at] = earliest[at - 1];
    earliest[at] = row;
    count++;
  }
  if (!count) return;
  const ac_ensemble *ensemble = watch->ensemble;
  const char *list = "";
  for (int64_t i = 0; i < AC_MIN(count, NAMED); i++) {
    ac_start start = ensemble->starts->items[earliest[i] / ensemble->members];
    const char *name = ensemble->data->source->trajectories > 1
                           ? ac_phrase("{ %lld, %lld }", (long long)start.trajectory + 1, (long long)start.frame + 1)
                           : ac_phrase("%lld", (long long)start.frame + 1);
    list = ac_phrase("%s\n  start %s, member %lld, at lead %.0f", list, name,
                     (long long)(earliest[i] % ensemble->members) + 1, watch->leads[earliest[i]]);
  }
  ac_log("warning: %s: %lld of %lld members blew up (not finite, or beyond %d standard deviations)%s:%s", task,
         (long long)count, (long long)watch->rows, AC_ABSURD_DEVIATIONS, count > NAMED ? "; the earliest" : "", list);
}
