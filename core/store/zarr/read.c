// Reads a box of an array: deals its chunks out to the threads, and copies from each what the box has of it.
#include <math.h>
#include <string.h>

#include "core/backend/cpu/cpu.h"
#include "core/store/zarr/chunk.h"

enum {
  LEAST_SHARED_BYTES = 1 << 17,
  LEAST_SLICE_BYTES = 1 << 20,
  MOST_TEXT_BYTES = 1 << 28,
  LONGEST_UNCHECKED = 1 << 16
};

typedef struct {
  ac_zarr_array *array;
  const int64_t *start, *count;
  char *out;
  int64_t out_steps[AC_STORE_MAX_RANK];                            // in bytes
  int64_t first[AC_STORE_MAX_RANK], chunks_met[AC_STORE_MAX_RANK]; // in chunks
  int64_t slices;                                                  // tasks that share one chunk
} request;

// What a task copies, with the axes in the chunk's order. Offsets and steps are in bytes.
typedef struct {
  int rank;
  int64_t size[AC_STORE_MAX_RANK], from_steps[AC_STORE_MAX_RANK], to_steps[AC_STORE_MAX_RANK];
  int64_t from;
  char *to;
} box;

// The decoded bytes at hand, which are those from `first` up to `end` in the chunk.
typedef struct {
  const char *data;
  int64_t first, end;
} window;

// Sizes that the compiler knows make a move of each memcpy.
static void copy_elements(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int item) {
  if (to_step == item && from_step == item) {
    memcpy(to, from, (size_t)(count * item));
  } else if (item == 4) {
    for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, 4);
  } else {
    for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, (size_t)item);
  }
}

static bool copy_run(ac_zarr_chunk *chunk, window *held, const box *run) {
  int item = chunk->array->delivered.bytes, last = run->rank - 1;
  int64_t from = run->from, from_step = run->from_steps[last], to_step = run->to_steps[last];
  char *to = run->to;
  if (chunk->is_absent) {
    copy_elements(to, to_step, chunk->array->fill, 0, run->size[last], item);
    return true;
  }
  for (int64_t left = run->size[last]; left;) {
    if (from >= held->end) {
      int64_t piece = from / chunk->piece_bytes;
      held->first = piece * chunk->piece_bytes;
      held->end = AC_MIN(held->first + chunk->piece_bytes, chunk->array->chunk_bytes);
      bool takes_all = from_step == item && to_step == item && from == held->first && from + left * item >= held->end;
      held->data = ac_zarr_chunk_piece(chunk, piece, takes_all ? to : NULL);
    }
    if (!held->data) return false;
    int64_t count = AC_MIN(left, (held->end - from + from_step - 1) / from_step);
    if (held->data != to) copy_elements(to, to_step, held->data + (from - held->first), from_step, count, item);
    from += count * from_step;
    to += count * to_step;
    left -= count;
  }
  return true;
}

// The chunk is passed through in its own order, so each piece is needed once.
static bool copy_box(ac_zarr_chunk *chunk, box run) {
  int64_t at[AC_STORE_MAX_RANK] = {0};
  window held = {0};
  for (int axis = 0; axis >= 0;) {
    if (!copy_run(chunk, &held, &run)) return false;
    for (axis = run.rank - 2; axis >= 0; axis--) {
      bool wraps = at[axis] + 1 == run.size[axis];
      int64_t move = wraps ? -at[axis] : 1;
      at[axis] += move;
      run.from += move * run.from_steps[axis];
      run.to += move * run.to_steps[axis];
      if (!wraps) break;
    }
  }
  return true;
}

// An axis that continues the one before it, in the chunk and in the result, only makes that longer.
static void add_axis(box *self, int64_t size, int64_t from_step, int64_t to_step) {
  int last = self->rank - 1;
  if (last >= 0 && self->from_steps[last] == size * from_step && self->to_steps[last] == size * to_step)
    size *= self->size[last];
  else
    last = self->rank++;
  self->size[last] = size;
  self->from_steps[last] = from_step;
  self->to_steps[last] = to_step;
}

// False if the slice is empty.
static bool find_box(const request *self, int64_t slice, ac_zarr_chunk *chunk, box *found) {
  const ac_zarr_array *array = self->array;
  *found = (box){.to = self->out};
  int64_t from_step = array->chunk_bytes, slices = self->slices;
  chunk->is_used_up = true;
  for (int i = 0; i < array->variable.rank; i++) {
    int axis = array->order[i];
    int64_t corner = chunk->place[axis] * array->chunk[axis], edge = corner + array->chunk[axis];
    int64_t low = AC_MAX(corner, self->start[axis]), high = AC_MIN(edge, self->start[axis] + self->count[axis]);
    int64_t length = high - low;
    if (length > 1 && slices > 1) {
      high = low + length * (slice + 1) / slices;
      low += length * slice / slices;
      slices = 1;
    }
    if (low == high) return false;
    chunk->is_used_up = chunk->is_used_up && low == corner && high == AC_MIN(edge, array->shape[axis]);
    from_step /= array->chunk[axis];
    found->from += (low - corner) * from_step;
    found->to += (low - self->start[axis]) * self->out_steps[axis];
    if (high - low > 1) add_axis(found, high - low, from_step, self->out_steps[axis]);
  }
  if (!found->rank) add_axis(found, 1, array->delivered.bytes, array->delivered.bytes);
  return slices == 1 || slice == 0;
}

static bool run_task(const request *self, int64_t task) {
  ac_zarr_chunk chunk = {.array = self->array};
  int64_t rest = task / self->slices;
  for (int axes = self->array->variable.rank; axes > 0; axes--) {
    int axis = axes - 1;
    chunk.place[axis] = self->first[axis] + rest % self->chunks_met[axis];
    rest /= self->chunks_met[axis];
  }
  box wanted;
  if (!find_box(self, task % self->slices, &chunk, &wanted)) return true;
  chunk.scratch = ac_zarr_scratch_take();
  bool ok = chunk.scratch && ac_zarr_chunk_open(&chunk) && copy_box(&chunk, wanted);
  ac_zarr_chunk_close(&chunk, !ok);
  ac_zarr_scratch_return(chunk.scratch);
  return ok;
}

// An error belongs to its thread, so the first task that failed is run again on this one.
static bool share_tasks(const request *self, int64_t tasks) {
  int64_t first_failed = tasks;
#pragma omp parallel for schedule(dynamic) reduction(min : first_failed)
  for (int64_t task = 0; task < tasks; task++)
    if (task < first_failed && !run_task(self, task)) first_failed = task;
  for (int64_t task = first_failed; task < tasks; task++)
    if (!run_task(self, task)) return false;
  return true;
}

bool ac_zarr_array_read(ac_zarr_array *array, const int64_t *start, const int64_t *count, void *out) {
  if (array->variable.holds == AC_HOLDS_OTHER) return ac_refuse("%s, which cannot be read", array->variable.unfit);
  if (array->undecodable) return ac_refuse("%s", array->undecodable);
  request self = {.array = array, .start = start, .count = count, .out = out, .slices = 1};
  int64_t bytes = array->delivered.bytes, chunks = 1, threads = ac_cpu_threads();
  for (int axes = array->variable.rank; axes > 0; axes--) {
    int axis = axes - 1;
    self.out_steps[axis] = bytes;
    self.first[axis] = start[axis] / array->chunk[axis];
    self.chunks_met[axis] = (start[axis] + count[axis] - 1) / array->chunk[axis] - self.first[axis] + 1;
    bytes *= count[axis];
    chunks *= self.chunks_met[axis];
  }
  if (ac_zarr_reads_in_part(array))
    self.slices = AC_MAX(1, AC_MIN((threads + chunks - 1) / chunks, bytes / chunks / LEAST_SLICE_BYTES));
  int64_t tasks = chunks * self.slices;
  if (threads > 1 && tasks > 1 && (double)chunks * (double)array->chunk_bytes >= LEAST_SHARED_BYTES)
    return share_tasks(&self, tasks);
  for (int64_t task = 0; task < tasks; task++)
    if (!run_task(&self, task)) return false;
  return true;
}

// One chunk of a single element may hold just the fill value, and so be left out. No two values of a coordinate do.
bool ac_zarr_check_coordinate(ac_zarr_array *array) {
  if (array->shape[0] <= LONGEST_UNCHECKED || array->variable.holds != AC_HOLDS_NUMBERS || array->undecodable)
    return true;
  for (int64_t back = 1; back <= 2; back++) {
    ac_zarr_chunk chunk = {.array = array, .place = {(array->shape[0] - back) / array->chunk[0]}, .is_used_up = true};
    bool ok = ac_zarr_chunk_open(&chunk);
    ac_zarr_chunk_close(&chunk, !ok);
    if (!ok || !chunk.is_absent) return ok;
  }
  return ac_refuse("the coordinate %s claims %lld values, but its last ones were never written; " AC_ZARR_IF_DAMAGED,
                   array->variable.name, (long long)array->shape[0]);
}

ac_value *ac_zarr_array_strings(ac_zarr_array *array) {
  int item = array->delivered.bytes;
  int64_t count = 1;
  for (int axis = 0; axis < array->variable.rank; axis++) count *= array->shape[axis];
  if (count > MOST_TEXT_BYTES / AC_MAX(item, AC_ZARR_TEXT_BYTES))
    return ac_refuse("it has %lld texts, and the limit is %d; split the store", (long long)count,
                     MOST_TEXT_BYTES / AC_MAX(item, AC_ZARR_TEXT_BYTES));
  ac_scope scope = ac_scope_enter();
  char *texts = ac_array_new(count, (size_t)item);
  static const int64_t corner[AC_STORE_MAX_RANK] = {0};
  bool ok = texts && (!count || ac_zarr_array_read(array, corner, array->shape, texts));
  ac_value *list = ok ? ac_value_list() : NULL;
  for (int64_t i = 0; list && i < count; i++)
    list = ac_value_append(list, ac_value_string(ac_text("%.*s", item, texts + i * item)));
  return ac_scope_return(scope, list);
}

// The caller counts whole chunks, but of those that are read in pieces only a few pieces are in use at a time.
void ac_zarr_array_set_cache(ac_zarr_array *array, double bytes) {
  enum { FEW_PIECES = 1 << 22 };
  double share = ac_zarr_reads_in_part(array) ? fmin(1, FEW_PIECES / (double)AC_MAX(array->chunk_bytes, 1)) : 1;
  ac_zarr_cache_allow(&array->cached, bytes * share);
}
