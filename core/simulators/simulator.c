#include "core/simulators/simulator.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "core/backend/profile.h"
#include "core/base/capacity.h"
#include "core/base/log.h"
#include "core/parallel/team.h"
#include "core/parallel/world.h"
#include "core/simulators/trajectory_store.h"

// Generous, because a system may keep as few as one draw in a hundred on a coarse grid, and most fail early.
enum { MAX_ATTEMPTS = 500 };
// Seconds between the times at which ranks compare their progress, and learn of a stop.
enum { ROUND = 2 };

static const char *const task = "simulation";

typedef struct {
  ac_source source;
  const ac_simulator *simulator;
  const ac_value *options;
  int64_t points, frame_count;
  ac_trajectory_store store; // with a folder, it takes the place of the next two
  float *frames;             // [trajectory, frame, *space, field]
  float *scalars;            // [trajectory, scalar]
  bool *kept;                // [trajectory]
  int64_t kept_count;
  pthread_mutex_t lock; // readers on other threads wait for the one that simulates
} simulated_source;

static int64_t trajectory_size(const simulated_source *self) {
  return self->frame_count * self->points * self->source.fields.count;
}

static bool all_finite(const float *values, int64_t count) {
  bool finite = true;
  for (int64_t i = 0; i < count; i++) finite &= isfinite(values[i]) != 0;
  return finite;
}

static bool simulate_one(const simulated_source *self, int64_t index, float *frames, float *scalars) {
  const ac_source *source = &self->source;
  ac_simulation simulation = {.options = self->options, .index = index, .frame_count = self->frame_count};
  simulation.frames = frames;
  simulation.scalars = scalars;
  for (int axis = 0; axis < source->grid->rank; axis++) simulation.grid[axis] = source->grid->axes[axis].size;
  ac_stream stream = ac_stream_named((ac_stream)ac_get_integer(self->options, "seed"), "simulator");

  for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    simulation.attempt = attempt;
    simulation.stream = ac_stream_split(ac_stream_split(stream, index), attempt);
    ac_scope scope = ac_scope_enter();
    ac_simulation_outcome outcome = self->simulator->run(self->simulator, &simulation);
    ac_scope_leave(scope);
    if (outcome == AC_SIMULATION_FAILED) return false;
    if (outcome == AC_SIMULATION_REDRAW) continue;
    if (all_finite(simulation.frames, trajectory_size(self))) return true;
    ac_error_set(AC_REFUSED, "the values did not stay finite; choose options under which the system is stable");
  }
  return ac_explain("%s: trajectory %lld was drawn %d times and none could be used", source->name, (long long)index + 1,
                    MAX_ATTEMPTS);
}

static bool simulate_and_keep(const simulated_source *self, int64_t index) {
  int scalar_count = self->source.scalars.count;
  if (!self->store.folder)
    return simulate_one(self, index, self->frames + index * trajectory_size(self),
                        self->scalars + index * scalar_count);
  if (ac_store_has(&self->store, index)) return true; // from another job
  ac_scope scope = ac_scope_enter();
  float *frames = ac_array_new(trajectory_size(self), sizeof *frames);
  float *scalars = frames ? ac_array_new(scalar_count, sizeof *scalars) : NULL;
  return ac_scope_finish(scope, scalars && simulate_one(self, index, frames, scalars) &&
                                    ac_store_write(&self->store, index, frames, scalars));
}

static bool check_memory(const simulated_source *self, int64_t trajectories, const char *other_remedy);

static bool make_room(simulated_source *self, ac_share share) {
  int64_t total = self->source.trajectories, missing = 0;
  for (int64_t i = 0; i < share.count; i++) missing += !self->kept[share.first + i];
  if (self->store.folder) return !missing || ac_store_prepare(&self->store, missing);
  if (self->frames) return true;
  if (!check_memory(self, total, ", or keep them on disk with data.simulator_cache")) return false;
  self->frames = ac_hold(self, ac_array_new(total * trajectory_size(self), sizeof(float)));
  return self->frames || ac_explain("%s", self->source.name);
}

// Errors belong to a thread, so that of a worker is carried to the caller in this.
typedef struct {
  int64_t index;
  ac_status status;
  char message[1024];
} failure;

// The earliest trajectory wins, so that the message does not depend on the threads.
static void record_failure(failure *first, int64_t index) {
#pragma omp critical(ac_simulator_failure)
  if (index < first->index) {
    first->index = index;
    first->status = ac_error_status();
    snprintf(first->message, sizeof first->message, "%s", ac_error_message());
  }
}

// Starts no trajectory after the deadline.
static bool simulate_missing(simulated_source *self, ac_share share, double deadline) {
  int64_t total = self->source.trajectories;
  if (!make_room(self, share)) return false;

  failure first = {.index = total};
  atomic_llong next = share.first, done = self->kept_count;
  atomic_bool failed = false;
  int64_t reported = self->kept_count;
  bool reports = isinf(deadline);
  if (reports) ac_progress(task, reported, total, self->source.name);
#pragma omp parallel if (!self->simulator->serial)
  while (!failed && ac_seconds() < deadline) {
    int64_t index = next++;
    if (index >= share.first + share.count) break;
    if (self->kept[index]) continue;
    self->kept[index] = ac_may_continue(task) && simulate_and_keep(self, index);
    if (!self->kept[index]) {
      record_failure(&first, index);
      failed = true;
      break;
    }
    int64_t count = ++done;
    if (reports && omp_get_thread_num() == 0) ac_progress(task, reported = count, total, self->source.name);
  }
  self->kept_count = done;
  if (failed) {
    ac_error_set(first.status, "%s", first.message);
    return false;
  }
  if (reports && reported < total) ac_progress(task, total, total, self->source.name);
  return true;
}

static bool ensure_simulated(simulated_source *self) {
  ac_scope scope = ac_scope_enter();
  pthread_mutex_lock(&self->lock);
  bool ok = self->kept_count == self->source.trajectories ||
            simulate_missing(self, (ac_share){0, self->source.trajectories}, INFINITY);
  pthread_mutex_unlock(&self->lock);
  return ac_scope_finish(scope, ok);
}

// One frame, or the scalars.
static bool read_stored(simulated_source *self, int64_t trajectory, int64_t frame, float *out) {
  if (ac_store_read(&self->store, trajectory, frame, out)) return true;
  ac_log("warning: %s; simulating it again", ac_error_message());
  ac_error_clear();
  pthread_mutex_lock(&self->lock);
  ac_store_remove(&self->store, trajectory);
  bool made = simulate_and_keep(self, trajectory);
  pthread_mutex_unlock(&self->lock);
  return made && ac_store_read(&self->store, trajectory, frame, out);
}

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  simulated_source *self = (simulated_source *)source;
  if (!ensure_simulated(self)) return false;
  int fields = source->fields.count;
  ac_scope scope = ac_scope_enter();
  float *stored = self->store.folder ? ac_array_new(self->store.frame_size, sizeof *stored) : NULL;
  for (int64_t frame = first; frame < first + count; frame++) {
    if (self->store.folder && !(stored && read_stored(self, trajectory, frame, stored)))
      return ac_scope_finish(scope, false);
    const float *in = stored ? stored : self->frames + (trajectory * self->frame_count + frame) * self->points * fields;
    for (int64_t point = 0; point < self->points; point++)
      for (int i = 0; i < channel_count; i++) *out++ = in[point * fields + channels[i]];
  }
  return ac_scope_finish(scope, true);
}

static bool read_scalars(ac_source *source, int64_t trajectory, float *out) {
  simulated_source *self = (simulated_source *)source;
  // A redraw may change the scalars, so they are not known any earlier than the frames.
  if (!ensure_simulated(self)) return false;
  if (self->store.folder) return read_stored(self, trajectory, AC_STORED_SCALARS, out);
  for (int i = 0; i < source->scalars.count; i++) out[i] = self->scalars[trajectory * source->scalars.count + i];
  return true;
}

static const ac_source_methods with_scalars = {.read = read_frames, .read_scalars = read_scalars};
static const ac_source_methods without_scalars = {.read = read_frames};

static bool simulate_together(simulated_source *self) {
  int64_t total = self->source.trajectories, scalars = self->source.scalars.count;
  bool missing = self->kept_count < total;
  if (!ac_team_any(&missing)) return false;
  if (!missing) return true;
  ac_share own = ac_team_share(total);
  ac_progress(task, 0, total, self->source.name);
  for (double done = 0; done < (double)total;) {
    if (!ac_team_agree(simulate_missing(self, own, ac_seconds() + ROUND) && ac_may_continue(task))) return false;
    done = 0;
    for (int64_t i = 0; i < own.count; i++) done += self->kept[own.first + i];
    if (!ac_team_sum(&done, 1)) return false;
    ac_progress(task, (int64_t)done, total, self->source.name);
  }
  for (int rank = 0; !self->store.folder && rank < ac_team().size; rank++) {
    ac_share share = ac_share_of(total, rank, ac_team().size);
    if (!ac_team_broadcast(self->frames + share.first * trajectory_size(self),
                           (size_t)(share.count * trajectory_size(self)) * sizeof(float), rank) ||
        !ac_team_broadcast(self->scalars + share.first * scalars, (size_t)(share.count * scalars) * sizeof(float),
                           rank))
      return false;
  }
  for (int64_t i = 0; i < total; i++) self->kept[i] = true;
  self->kept_count = total;
  return true;
}

bool ac_simulator_share(ac_source *source) {
  AC_PROFILE_AS("simulation");
  simulated_source *self = (simulated_source *)source->simulated;
  if (!self) return true;
  if (ac_team().size == 1) return ensure_simulated(self);
  ac_scope scope = ac_scope_enter();
  pthread_mutex_lock(&self->lock);
  bool ok = simulate_together(self);
  pthread_mutex_unlock(&self->lock);
  return ac_scope_finish(scope, ok);
}

bool ac_simulator_keep_in(ac_source *source, const char *folder) {
  simulated_source *self = (simulated_source *)source->simulated;
  if (!self || self->frames || self->store.folder) return true;
  source = &self->source;
  self->store = (ac_trajectory_store){.folder = ac_hold(self, ac_text("%s", folder)),
                                      .frame_count = self->frame_count,
                                      .frame_size = self->points * source->fields.count,
                                      .scalar_count = source->scalars.count};
  if (!self->store.folder) return false;
  for (int64_t i = 0; i < source->trajectories; i++) self->kept_count += self->kept[i] = ac_store_has(&self->store, i);
  if (self->kept_count)
    ac_log("simulation: found %lld of %lld trajectories in %s", (long long)self->kept_count,
           (long long)source->trajectories, folder);
  return true;
}

void ac_simulator_discard(ac_source *source, int64_t first, int64_t count) {
  simulated_source *self = (simulated_source *)source->simulated;
  if (!self || !self->store.folder) return;
  for (int64_t i = first; i < first + count; i++) {
    ac_store_remove(&self->store, i);
    self->kept_count += !self->kept[i];
    self->kept[i] = true;
  }
}

double ac_simulator_bytes(const ac_source *source) {
  const simulated_source *self = (const simulated_source *)source->simulated;
  return self ? (double)self->source.trajectories * (double)trajectory_size(self) * sizeof(float) : 0;
}

static bool check_memory(const simulated_source *self, int64_t trajectories, const char *other_remedy) {
  ac_memory_capacity room;
  if (!ac_capacity_of_memory("", 0, &room)) return false;
  double values = (double)self->frame_count * (double)self->points * self->source.fields.count;
  double bytes = (double)trajectories * values * sizeof(float);
  ac_limit limit = {room.node.bytes / ac_world().local_size, room.node.source};
  if (room.own.bytes < limit.bytes) limit = room.own;
  if (bytes <= limit.bytes) return true;
  return ac_refuse("%s: %s of %lld frames with %lld points would take %s, and %s allows %s of memory%s; lower "
                   "%ssimulator.frames or simulator.grid%s",
                   self->source.name,
                   trajectories > 1 ? ac_phrase("%lld trajectories", (long long)trajectories) : "a trajectory",
                   (long long)self->frame_count, (long long)self->points, ac_phrase_bytes(bytes), limit.source,
                   ac_phrase_bytes(limit.bytes), ac_world().local_size > 1 ? " for each rank" : "",
                   trajectories > 1 ? "simulator.trajectories, " : "", other_remedy);
}

static const char *hold_text(void *owner, const char *text) { return ac_hold(owner, ac_text("%s", text ? text : "")); }

static bool copy_field(void *owner, ac_field from, ac_field *to) {
  *to = (ac_field){.name = hold_text(owner, from.name),
                   .units = hold_text(owner, from.units),
                   .long_name = hold_text(owner, from.long_name),
                   .standard_name = hold_text(owner, from.standard_name)};
  return to->name && to->units && to->long_name && to->standard_name;
}

static bool copy_fields(void *owner, ac_fields from, ac_fields *to) {
  *to = (ac_fields){ac_hold(owner, ac_array_new(from.count, sizeof(ac_field))), from.count};
  if (!to->items) return false;
  for (int i = 0; i < from.count; i++)
    if (!copy_field(owner, from.items[i], &to->items[i])) return false;
  return true;
}

static bool set_grid(simulated_source *self, const ac_system *system) {
  const ac_value *grid = ac_value_get(self->options, "grid");
  if (grid->count != 1 && grid->count != system->rank)
    return ac_refuse("simulator.grid: %s has %d space axes, so give one size or %d, not %s", self->source.name,
                     system->rank, system->rank, ac_value_describe(grid));
  ac_grid draft = {.rank = system->rank, .states_boundary = system->has_boundary};
  self->points = 1;
  for (int i = 0; i < system->rank; i++) {
    ac_axis *axis = &draft.axes[i];
    axis->size = grid->items[grid->count == 1 ? 0 : i]->integer;
    self->points *= axis->size;
    double *coordinates = ac_array_new(axis->size, sizeof *coordinates);
    if (!coordinates) return false;
    axis->field.name = system->axes[i].name;
    axis->ends[0] = axis->ends[1] = system->boundary;
    for (int64_t j = 0; j < axis->size; j++)
      coordinates[j] = system->axes[i].origin + system->axes[i].length * (double)j / (double)axis->size;
    axis->coordinates = coordinates;
  }
  self->source.grid = ac_hold(self, ac_grid_new(&draft));
  return self->source.grid;
}

static bool set_asymmetry(ac_source *source, const ac_system *system) {
  if (!system->asymmetry) return true;
  source->asymmetry = ac_hold(source, ac_value_from_json(system->asymmetry));
  return source->asymmetry;
}

static bool set_vectors(ac_source *source, const ac_system *system) {
  if (!system->vector[0]) return true;
  ac_value *names = ac_value_list();
  for (int i = 0; i < system->rank; i++) names = ac_value_append(names, ac_value_string(system->vector[i]));
  return (source->vectors = ac_hold(source, ac_value_append(ac_value_list(), names)));
}

static bool set_up(simulated_source *self) {
  ac_source *source = &self->source;
  ac_system system = {0};
  if (!self->simulator->describe(self->simulator, self->options, &system)) return false;
  if (system.rank < 1 || system.rank > AC_MAX_SPACE || system.fields.count < 1)
    return ac_refuse("%s: a system needs 1 to %d space axes and at least one field, but has %d and %d", source->name,
                     AC_MAX_SPACE, system.rank, system.fields.count);
  source->methods = system.scalars.count ? &with_scalars : &without_scalars;
  source->format = "simulator";
  source->trajectories = ac_get_integer(self->options, "trajectories");
  source->timeline = (ac_timeline){.calendar = AC_CALENDAR_NONE, .step = system.frame_spacing};
  self->frame_count = ac_get_integer(self->options, "frames");
  if (!set_asymmetry(source, &system)) return false;
  if (!set_grid(self, &system) || !set_vectors(source, &system) || !copy_fields(self, system.fields, &source->fields) ||
      !check_memory(self, 1, ""))
    return false;

  int64_t *lengths = ac_hold(self, ac_array_new(source->trajectories, sizeof *lengths));
  for (int64_t i = 0; lengths && i < source->trajectories; i++) lengths[i] = self->frame_count;
  source->lengths = lengths;
  source->files = ac_hold(self, ac_value_list());
  self->kept = ac_hold(self, ac_array_new(source->trajectories, sizeof(bool)));
  self->scalars = ac_hold(self, ac_array_new(source->trajectories * system.scalars.count, sizeof(float)));
  return lengths && source->files && self->kept && self->scalars && copy_fields(self, system.scalars, &source->scalars);
}

static void destroy_source(void *object) { pthread_mutex_destroy(&((simulated_source *)object)->lock); }

ac_source *ac_simulator_open(const ac_value *table) {
  if (!table) return NULL;
  ac_scope scope = ac_scope_enter();
  const ac_simulator *simulator = ac_registry_find("simulator", ac_get_string(table, "type"));
  simulated_source *self = simulator ? ac_object_new(sizeof *self, destroy_source) : NULL;
  if (!self) return ac_scope_return(scope, NULL);
  pthread_mutex_init(&self->lock, NULL);
  self->simulator = simulator;
  self->source.simulated = &self->source;
  self->options = ac_hold(self, table);
  self->source.name = ac_hold(self, ac_text("the %s simulator", simulator->component.name));
  return ac_scope_return(scope, self->options && self->source.name && set_up(self) ? self : NULL);
}
