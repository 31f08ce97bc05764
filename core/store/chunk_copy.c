#include "core/store/chunk_copy.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "core/base/log.h"
#include "core/store/tensor_files/region.h"

// Tiny chunks decode as fast as they would be fetched.
static const double MOST_CHUNKS = 1 << 22, SMALLEST_CHUNK = 1 << 10, LARGEST_CHUNK = 2e9;

struct ac_chunk_copy {
  ac_chunked_shape shape;
  int64_t chunks[AC_STORE_MAX_RANK]; // along each axis
  ac_region **regions;               // by chunk, in C order; NULL until it is copied
  bool is_full;
};

typedef struct {
  int64_t start[AC_STORE_MAX_RANK], count[AC_STORE_MAX_RANK];
} box;

// Elements in memory or in a region: they fill `extent`, and `bytes` points to the one at `offset` among them.
typedef struct {
  const box *extent;
  char *bytes;
  int64_t offset;
} block;

bool ac_chunk_copy_suits(const ac_chunked_shape *shape) {
  double chunks = 1, bytes = (double)shape->element_bytes;
  for (int axis = 0; axis < shape->rank; axis++) {
    chunks *= ceil((double)shape->shape[axis] / (double)shape->chunk[axis]);
    bytes *= (double)AC_MIN(shape->chunk[axis], shape->shape[axis]);
  }
  return shape->rank > 0 && chunks <= MOST_CHUNKS && bytes >= SMALLEST_CHUNK && bytes <= LARGEST_CHUNK;
}

ac_chunk_copy *ac_chunk_copy_new(const ac_chunked_shape *shape) {
  ac_chunk_copy *copy = ac_object_new(sizeof *copy, NULL);
  if (!copy) return NULL;
  copy->shape = *shape;
  int64_t total = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    copy->chunks[axis] = (shape->shape[axis] + shape->chunk[axis] - 1) / shape->chunk[axis];
    total *= copy->chunks[axis];
  }
  copy->regions = ac_hold(copy, ac_array_new(total, sizeof *copy->regions));
  return copy->regions ? copy : NULL;
}

static int64_t elements_of(const box *extent, int rank) {
  int64_t elements = 1;
  for (int axis = 0; axis < rank; axis++) elements *= extent->count[axis];
  return elements;
}

static int64_t offset_in(const box *extent, const int64_t *index, int rank) {
  int64_t offset = 0;
  for (int axis = 0; axis < rank; axis++) offset = offset * extent->count[axis] + index[axis] - extent->start[axis];
  return offset;
}

// Moves on to the next index of a box, over its first `axes`. False after the last.
static bool advance(int64_t *index, const box *extent, int axes) {
  for (int axis = axes - 1; axis >= 0; axis--) {
    if (++index[axis] < extent->start[axis] + extent->count[axis]) return true;
    index[axis] = extent->start[axis];
  }
  return false;
}

static void copy_rows(const ac_chunked_shape *shape, const box *part, block from, block to) {
  int rank = shape->rank;
  int64_t index[AC_STORE_MAX_RANK], size = (int64_t)shape->element_bytes;
  memcpy(index, part->start, sizeof index);
  do {
    memcpy(to.bytes + (offset_in(to.extent, index, rank) - to.offset) * size,
           from.bytes + (offset_in(from.extent, index, rank) - from.offset) * size,
           (size_t)(part->count[rank - 1] * size));
  } while (advance(index, part, rank - 1));
}

static box common_part(const box *a, const box *b, int rank) {
  box part = {0};
  for (int axis = 0; axis < rank; axis++) {
    part.start[axis] = AC_MAX(a->start[axis], b->start[axis]);
    part.count[axis] = AC_MIN(a->start[axis] + a->count[axis], b->start[axis] + b->count[axis]) - part.start[axis];
  }
  return part;
}

// A failure here costs only time.
static ac_region *keep(ac_chunk_copy *copy, const void *values, int64_t bytes) {
  ac_region *region = ac_region_can_spare(bytes) ? ac_region_temporary(bytes) : NULL;
  if (region && ac_region_write(region, 0, values, bytes) && ac_hold(copy, region)) return region;
  ac_error_clear();
  copy->is_full = true;
  static atomic_flag is_told = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&is_told))
    ac_log(
        "data: there is no room for a decoded copy of the chunks, so reading is slow; set TMPDIR to a disk with room");
  return NULL;
}

// One stretch of the region holds all of the part. That is just the part where time is the first axis.
static bool fetch(const ac_chunked_shape *shape, ac_region *region, const box *chunk, const box *part, block to) {
  int64_t last[AC_STORE_MAX_RANK], size = (int64_t)shape->element_bytes;
  for (int axis = 0; axis < shape->rank; axis++) last[axis] = part->start[axis] + part->count[axis] - 1;
  block from = {.extent = chunk, .offset = offset_in(chunk, part->start, shape->rank)};
  int64_t bytes = (offset_in(chunk, last, shape->rank) + 1 - from.offset) * size;
  from.bytes = ac_array_new(bytes, 1);
  if (!from.bytes || !ac_region_read(region, ac_region_open(region), from.offset * size, from.bytes, bytes))
    return false;
  copy_rows(shape, part, from, to);
  return true;
}

static bool read_chunk(ac_chunk_copy *copy, ac_box_reader array, const int64_t *position, block to) {
  const ac_chunked_shape *shape = &copy->shape;
  box chunk = {0};
  int64_t number = 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    chunk.start[axis] = position[axis] * shape->chunk[axis];
    chunk.count[axis] = AC_MIN(shape->chunk[axis], shape->shape[axis] - chunk.start[axis]);
    number = number * copy->chunks[axis] + position[axis];
  }
  box part = common_part(&chunk, to.extent, shape->rank);
  if (copy->regions[number]) return fetch(shape, copy->regions[number], &chunk, &part, to);

  block from = {.extent = copy->is_full ? &part : &chunk};
  int64_t elements = elements_of(from.extent, shape->rank);
  from.bytes = ac_array_new(elements, shape->element_bytes);
  if (!from.bytes || !array.read(array.context, from.extent->start, from.extent->count, from.bytes)) return false;
  if (!copy->is_full) copy->regions[number] = keep(copy, from.bytes, elements * (int64_t)shape->element_bytes);
  copy_rows(shape, &part, from, to);
  return true;
}

bool ac_chunk_copy_read(ac_chunk_copy *copy, ac_box_reader array, const int64_t *start, const int64_t *count,
                        void *out) {
  int rank = copy->shape.rank;
  box wanted = {0}, positions = {0};
  for (int axis = 0; axis < rank; axis++) {
    wanted.start[axis] = start[axis];
    wanted.count[axis] = count[axis];
    positions.start[axis] = start[axis] / copy->shape.chunk[axis];
    positions.count[axis] = (start[axis] + count[axis] - 1) / copy->shape.chunk[axis] + 1 - positions.start[axis];
  }
  int64_t position[AC_STORE_MAX_RANK];
  memcpy(position, positions.start, sizeof position);
  do {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, read_chunk(copy, array, position, (block){.extent = &wanted, .bytes = out})))
      return false;
  } while (advance(position, &positions, rank));
  return true;
}

bool ac_chunk_copy_is_full(const ac_chunk_copy *copy) { return copy->is_full; }
