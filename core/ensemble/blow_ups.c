#include "core/ensemble/blow_ups.h"

#include "core/base/log.h"
#include "core/parallel/team.h"

enum { FRAMES_PER_DOWNLOAD = 128, NAMED = 3 };
typedef enum { STRAYED, BLOWN, FATES } fate;

struct ac_blow_ups {
  const ac_ensemble *ensemble;
  int64_t rows;        // one for each member of each start
  double *leads;       // [row, FATES]: from 1, or 0 unless this rank's sums have it
  bool *noted;         // [row, FATES]: whether any rank's have
  int64_t blown;       // of this rank's sums
  ac_tensor *verdicts; // [rows of the pending frames, FATES]
  int64_t filled;
  int pending;
  struct {
    ac_piece piece;
    int64_t lead;
  } frames[FRAMES_PER_DOWNLOAD];
};

static bool make_room(ac_blow_ups *watch, int64_t rows) {
  ac_shape shape = AC_SHAPE(FRAMES_PER_DOWNLOAD * rows, FATES);
  watch->verdicts = ac_hold(watch, ac_empty(shape, AC_BOOL, watch->ensemble->model->device));
  return watch->verdicts;
}

ac_blow_ups *ac_blow_ups_new(const ac_ensemble *ensemble) {
  ac_blow_ups *watch = ac_object_new(sizeof *watch, NULL);
  if (!watch) return NULL;
  watch->ensemble = ensemble;
  watch->rows = ensemble->starts->count * ensemble->members;
  watch->leads = ac_hold(watch, ac_array_new(FATES * watch->rows, sizeof(double)));
  watch->noted = ac_hold(watch, ac_array_new(FATES * watch->rows, sizeof(bool)));
  int64_t widest = AC_MIN(ensemble->batch_size, ensemble->starts->count) * ensemble->members;
  return watch->leads && watch->noted && make_room(watch, widest) ? watch : NULL;
}

ac_sums ac_blow_ups_sums(const ac_blow_ups *watch) { return (ac_sums){watch->leads, FATES * watch->rows}; }

int64_t ac_blow_ups_count(const ac_blow_ups *watch) { return watch->blown; }

bool ac_blow_ups_resume(ac_blow_ups *watch) {
  int64_t count = FATES * watch->rows;
  double *all = ac_array_new(count, sizeof *all);
  if (!all) return false;
  memcpy(all, watch->leads, (size_t)count * sizeof *all);
  if (!ac_team_sum(all, count)) return false;
  for (int64_t i = 0; i < count; i++) watch->noted[i] = all[i] > 0;
  for (int64_t row = 0; row < watch->rows; row++) watch->blown += watch->leads[row * FATES + BLOWN] > 0;
  return true;
}

static void note(ac_blow_ups *watch, int64_t row, fate which, int64_t lead) {
  if (watch->noted[row * FATES + which]) return;
  watch->noted[row * FATES + which] = true;
  watch->leads[row * FATES + which] = (double)lead + 1;
  watch->blown += which == BLOWN;
}

bool ac_blow_ups_flush(ac_blow_ups *watch) {
  if (!watch->pending) return true;
  ac_scope scope = ac_scope_enter();
  const bool *verdicts = ac_to_host(ac_slice(watch->verdicts, 0, 0, watch->filled), AC_BOOL);
  if (!verdicts) return ac_scope_finish(scope, false);
  for (int i = 0; i < watch->pending; i++) {
    ac_piece piece = watch->frames[i].piece;
    for (int64_t k = 0; k < piece.count * piece.members; k++, verdicts += FATES) {
      int64_t start = piece.first + k / piece.members * piece.step;
      int64_t row = start * watch->ensemble->members + piece.first_member + k % piece.members;
      for (fate which = 0; which < FATES; which++)
        if (verdicts[which]) note(watch, row, which, watch->frames[i].lead);
    }
  }
  watch->pending = 0;
  watch->filled = 0;
  return ac_scope_finish(scope, true);
}

// bool [batch, member]. Missing values have not strayed.
static ac_tensor *strays(const ac_normalization *normalization, ac_tensor *forecast) {
  ac_scope scope = ac_scope_enter();
  ac_tensor *distance = ac_scope_return(scope, ac_abs(ac_subtract(forecast, normalization->middle)));
  ac_tensor *beyond = ac_greater(distance, normalization->reach);
  return ac_greater_number(ac_max(beyond, ac_axes_between(2, forecast->shape.ndim), false), 0);
}

bool ac_blow_ups_add(ac_blow_ups *watch, ac_piece piece, int64_t lead, ac_tensor *forecast, ac_tensor *blown) {
  int64_t rows = piece.count * piece.members;
  // A group that was resumed may be wider than batch_size now is.
  if (watch->filled + rows > watch->verdicts->shape.size[0]) {
    if (!ac_blow_ups_flush(watch) || !make_room(watch, rows)) return false;
  }
  ac_scope scope = ac_scope_enter();
  ac_tensor *fates[FATES] = {[STRAYED] = strays(watch->ensemble->model->normalization, forecast), [BLOWN] = blown};
  ac_tensor *verdicts = ac_reshape(ac_stack(fates, FATES, 2), AC_SHAPE(rows, FATES));
  if (!ac_scope_finish(scope, ac_copy_into(ac_slice(watch->verdicts, 0, watch->filled, rows), verdicts))) return false;
  watch->filled += rows;
  watch->frames[watch->pending].piece = piece;
  watch->frames[watch->pending].lead = lead;
  watch->pending++;
  bool may_wait = watch->pending < FRAMES_PER_DOWNLOAD && watch->verdicts->device != ac_cpu();
  return may_wait || ac_blow_ups_flush(watch);
}

typedef struct {
  int64_t count, earliest[NAMED + 1]; // rows
  double first_lead, last_lead;
} casualties;

static casualties list_casualties(const ac_blow_ups *watch, fate which) {
  casualties found = {0};
  const double *leads = watch->leads + which;
  for (int64_t row = 0; row < watch->rows; row++) {
    double lead = leads[row * FATES];
    if (lead == 0) continue;
    int64_t at = AC_MIN(found.count, NAMED);
    for (; at > 0 && leads[found.earliest[at - 1] * FATES] > lead; at--) found.earliest[at] = found.earliest[at - 1];
    found.earliest[at] = row;
    found.count++;
    found.first_lead = leads[found.earliest[0] * FATES];
    found.last_lead = fmax(found.last_lead, lead);
  }
  return found;
}

static const char *name_earliest(const ac_blow_ups *watch, fate which, casualties found) {
  const ac_ensemble *ensemble = watch->ensemble;
  const char *list = found.count > NAMED ? ", the earliest: " : ": ";
  for (int64_t i = 0; i < AC_MIN(found.count, NAMED); i++) {
    int64_t row = found.earliest[i];
    ac_start start = ensemble->starts->items[row / ensemble->members];
    const char *name = ensemble->data->source->trajectories > 1
                           ? ac_phrase("{ %lld, %lld }", (long long)start.trajectory + 1, (long long)start.frame + 1)
                           : ac_phrase("%lld", (long long)start.frame + 1);
    list = ac_phrase("%s%sstart %s, member %lld, at lead %.0f", list, i ? "; " : "", name,
                     (long long)(row % ensemble->members) + 1, watch->leads[row * FATES + which]);
  }
  return list;
}

void ac_blow_ups_report(const ac_blow_ups *watch, const char *task) {
  casualties strayed = list_casualties(watch, STRAYED), blown = list_casualties(watch, BLOWN);
  if (strayed.count > blown.count || (strayed.count && strayed.first_lead < blown.first_lead))
    ac_finding("%s: %lld of %lld members left the range of the training data far behind%s", task,
               (long long)strayed.count, (long long)watch->rows, name_earliest(watch, STRAYED, strayed));
  if (blown.count)
    ac_finding("%s: %lld of %lld members blew up (not finite, or beyond %d standard deviations)%s", task,
               (long long)blown.count, (long long)watch->rows, AC_ABSURD_DEVIATIONS,
               name_earliest(watch, BLOWN, blown));
}

bool ac_blow_ups_fail(const ac_blow_ups *watch, const char *task) {
  double lead = list_casualties(watch, BLOWN).last_lead;
  return ac_fail("%s: every member blew up, the last at lead %.0f, so nothing is written; ask for fewer leads, or make "
                 "the model stable, "
                 "as train.unroll and train.input_noise may",
                 task, lead);
}
