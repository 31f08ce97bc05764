// Running an ensemble: its groups, and the meetings at which the ranks agree to save or to stop.
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/ensemble/progress.h"
#include "core/parallel/team.h"

// Between meetings, ranks with whole starts do not wait for each other.
static const double MEETING_SECONDS = 1;
// Large windows are saved less often, so that saving takes this share of the time at most.
static const double SAVING_SHARE = 0.02;

typedef struct {
  const ac_ensemble *ensemble;
  const char *task;
  const ac_sink *sink;
  const ac_progress_file *progress; // optional
  ac_position position;
  ac_blow_ups *watch;
  ac_start_group *group;   // NULL at lead 0
  int64_t done, total;     // frames of starts, over the team
  int64_t calls, interval; // since the last meeting, and from that to the next
  double met, save_at;
} runner;

static ac_position round_from(const ac_ensemble *ensemble, int64_t first) {
  return (ac_position){first, AC_MIN(ensemble->batch_size * ac_team().size, ensemble->starts->count - first), 0};
}

static int64_t frames_before(const ac_ensemble *ensemble, ac_position position) {
  int64_t frames = 0;
  for (int64_t i = 0; i < position.first + position.count; i++)
    frames += AC_MIN(ac_ensemble_leads(ensemble, i), i < position.first ? INT64_MAX : position.lead);
  return frames;
}

// Leaves the position at the very beginning if there is nothing to go on from.
static bool resume(runner *run) {
  const ac_sink *sink = run->sink;
  ac_position position = {0};
  ac_tensor *windows = NULL;
  if (!ac_progress_load(run->ensemble, sink, run->progress, &position, &windows)) return false;
  bool intact = windows;
  if (intact && sink->reopen && !sink->reopen(sink->context, position, &intact)) return false;
  if (!intact) {
    if (ac_path_exists(run->progress->path))
      ac_log("%s: starting again, because the saved work is damaged or was done with other settings or inputs",
             run->task);
    return true;
  }
  run->done = frames_before(run->ensemble, position);
  ac_log("%s: resuming after %lld of %lld frames", run->task, (long long)run->done, (long long)run->total);
  run->position = position.lead ? position : round_from(run->ensemble, position.first);
  if (!ac_blow_ups_resume(run->watch)) return false;
  return !position.lead ||
         ac_assign(&run->group, ac_start_group_new(run->ensemble, sink, run->watch, position, windows));
}

static void clear_sums(const ac_sink *sink) {
  for (int i = 0; i < sink->sum_count; i++)
    memset(sink->sums[i].values, 0, (size_t)sink->sums[i].count * sizeof(double));
}

static bool begin(runner *run) {
  const ac_sink *sink = run->sink;
  ac_scope scope = ac_scope_enter();
  if (!ac_scope_finish(scope, !run->progress || resume(run))) return false;
  if (run->done) return true;
  if (run->progress) ac_progress_remove(run->progress);
  clear_sums(sink);
  return !sink->create || sink->create(sink->context);
}

static bool flush(const runner *run) {
  return ac_blow_ups_flush(run->watch) && (!run->sink->flush || run->sink->flush(run->sink->context));
}

// A rank hands over its part only after flushing, so the file never vouches for what is not on the disk.
static bool save(runner *run) {
  double started = ac_seconds();
  ac_scope scope = ac_scope_enter();
  const ac_tensor *windows =
      run->group && ac_start_group_deliver(run->group) ? ac_start_group_windows(run->group) : NULL;
  bool ok = (windows || !run->group) && flush(run) &&
            ac_progress_save(run->ensemble, run->sink, run->progress, run->position, windows);
  double now = ac_seconds();
  run->save_at = now + AC_MAX(run->progress->save_every, (now - started) / SAVING_SHARE);
  return ac_scope_finish(scope, ok);
}

// `blown` counts the whole team's members.
static bool has_lost_all(const runner *run, double blown) {
  return run->sink->needs_survivors && blown == (double)(run->ensemble->starts->count * run->ensemble->members);
}

static bool give_up(const runner *run) {
  ac_sums leads = ac_blow_ups_sums(run->watch);
  if (!ac_team_sum(leads.values, leads.count)) return false;
  if (ac_team_leads()) ac_blow_ups_report(run->watch, run->task);
  if (run->progress) ac_progress_remove(run->progress);
  return ac_team_agree(ac_blow_ups_fail(run->watch, run->task));
}

static bool meet(runner *run) {
  enum { SIGNALLED, LATE, SAVE, INTERVAL, BLOWN, VOTES };
  // Its time counts in the interval, so the ranks never hold much more than they can pass on in a second.
  if (run->sink->gather && !run->sink->gather(run->sink->context)) return false;
  double now = ac_seconds(), votes[VOTES] = {ac_stop_requested(), run->progress && now > run->progress->deadline};
  if (ac_team_leads()) {
    votes[SAVE] = now >= run->save_at;
    votes[INTERVAL] = (double)run->calls * AC_MIN(2, MEETING_SECONDS / AC_MAX(now - run->met, 1e-9));
  }
  votes[BLOWN] = (double)ac_blow_ups_count(run->watch);
  if (!ac_team_sum(votes, VOTES)) return false;
  if (has_lost_all(run, votes[BLOWN])) return give_up(run);
  bool stopping = votes[SIGNALLED] > 0 || votes[LATE] > 0;
  if (run->progress && (stopping || votes[SAVE] > 0) && !save(run)) return false;
  run->calls = 0;
  run->interval = ac_team().size > 1 ? (int64_t)votes[INTERVAL] : 1;
  run->met = ac_seconds();
  if (stopping)
    ac_error_set(AC_STOPPED, "%s %s after %lld of %lld frames%s", run->task,
                 votes[SIGNALLED] > 0 ? "was stopped" : "reached the time limit", (long long)run->done,
                 (long long)run->total, run->progress ? ", and is saved" : "");
  return !stopping;
}

// One model call's leads.
static bool step(runner *run) {
  const ac_ensemble *ensemble = run->ensemble;
  ac_position *at = &run->position;
  if (!run->group && !ac_assign(&run->group, ac_start_group_new(ensemble, run->sink, run->watch, *at, NULL)))
    return false;
  int64_t leads = ac_ensemble_leads(ensemble, at->first);
  for (int64_t end = AC_MIN(leads, at->lead + ensemble->stride); at->lead < end; at->lead++) {
    if (!ac_start_group_advance(run->group)) return false;
    run->done += AC_MIN(at->count, ac_ensemble_reaching(ensemble, at->lead) - at->first);
    ac_progress(run->task, run->done, run->total, NULL);
  }
  if (at->lead < leads) return true;
  if (!ac_start_group_deliver(run->group)) return false;
  ac_release(run->group);
  run->group = NULL;
  *at = round_from(ensemble, at->first + at->count);
  return true;
}

// Every rank has the team's sums by now, so only the first one's are kept. The next run goes straight to the finish.
static bool save_finished(runner *run) {
  const ac_sink *sink = run->sink;
  if (!ac_team_leads()) clear_sums(sink);
  if (!save(run)) return false;
  ac_error_set(AC_STOPPED, "%s was stopped after all %lld frames, and is saved", run->task, (long long)run->total);
  return false;
}

static bool finish(runner *run) {
  const ac_sink *sink = run->sink;
  if (!flush(run)) return false;
  double blown = (double)ac_blow_ups_count(run->watch);
  if (!ac_team_sum(&blown, 1)) return false;
  if (has_lost_all(run, blown)) return give_up(run);
  for (int i = 0; i < sink->sum_count; i++)
    if (!ac_team_sum(sink->sums[i].values, sink->sums[i].count)) return false;
  if (ac_team_leads()) ac_blow_ups_report(run->watch, run->task);
  bool ok = !ac_team_leads() || !sink->finish || sink->finish(sink->context);
  if (ok && run->progress) ac_progress_remove(run->progress);
  if (ac_team_agree(ok)) return true;
  return run->progress && ac_error_status() == AC_STOPPED && save_finished(run);
}

static bool run_all(const ac_ensemble *ensemble, const char *task, ac_sink sink, const ac_progress_file *progress) {
  ac_blow_ups *watch = ac_blow_ups_new(ensemble);
  ac_sums *sums = ac_array_new(sink.sum_count + 1, sizeof *sums);
  if (!watch || !sums) return false;
  for (int i = 0; i < sink.sum_count; i++) sums[i] = sink.sums[i];
  sums[sink.sum_count++] = ac_blow_ups_sums(watch);
  sink.sums = sums;
  int64_t starts = ensemble->starts->count;
  ac_data *data = ensemble->data;
  data->source->cursors = AC_MIN(ensemble->batch_size, starts / ac_team().size) + (ac_team().size > 1 ? 2 : 0);
  if (data->forcing_source) data->forcing_source->cursors = data->source->cursors;
  runner run = {.ensemble = ensemble,
                .task = task,
                .sink = &sink,
                .progress = progress,
                .position = round_from(ensemble, 0),
                .watch = watch};
  run.total = ensemble->sizes ? ensemble->sizes->len : starts * ensemble->leads;
  bool ok = begin(&run);
  run.met = ac_seconds();
  run.save_at = progress ? run.met + progress->save_every : INFINITY;
  if (ok) ac_progress(task, run.done, run.total, NULL);
  while (ok && run.position.count) {
    ac_scope scope = ac_scope_enter();
    ok = ac_scope_finish(scope, step(&run)) && (!run.position.count || ++run.calls < run.interval || meet(&run));
  }
  ac_release(run.group);
  return ok && finish(&run);
}

bool ac_ensemble_run(const ac_ensemble *ensemble, const char *task, const ac_sink *sink,
                     const ac_progress_file *progress) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, ensemble && run_all(ensemble, task, *sink, progress));
}
