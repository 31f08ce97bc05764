// A strided array as a stored array, which reorders itself if that saves reading.
#include "core/base/lock.h"
#include "core/base/log.h"
#include "core/store/tensor_files/strided.h"

// A read is wasteful beyond this many times its box, plus the slack. Reordering costs a few passes over the array, so
// it waits until as much has been wasted.
enum { TOLERATED = 8, SLACK = 1 << 16, PASSES = 4, TILE = 1 << 21 };

_Static_assert((int)AC_MAX_STORED_RANK == (int)AC_MAX_AXES, "a tensor's shape is copied to a stored array's");

typedef struct {
  ac_stored_array array;
  // Guarded by the lock.
  ac_strided stored;
  double wasted; // bytes
  bool settled;  // reordering has been tried
} strided_array;

// Doubles the tile along the fastest axis that it does not yet span.
static bool grow(int64_t *tile, const ac_strided *array) {
  int best = -1;
  for (int i = 0; i < array->shape.ndim; i++)
    if (tile[i] < array->shape.size[i] && (best < 0 || array->strides[i] < array->strides[best])) best = i;
  if (best >= 0) tile[best] = AC_MIN(2 * tile[best], array->shape.size[best]);
  return best >= 0;
}

// Counts through boxes of size `step` along the first `count` axes of `order`. False after the last.
static bool advance(int64_t *index, const int64_t *step, const int64_t *end, const int *order, int count) {
  while (count--) {
    int i = order[count];
    if ((index[i] += step ? step[i] : 1) < end[i]) return true;
    index[i] = 0;
  }
  return false;
}

static bool write_tile(const ac_strided *to, const int *order, const int64_t *start, const int64_t *extent,
                       const char *tile) {
  int outer = to->shape.ndim;
  int64_t element_bytes = (int64_t)ac_dtype_bytes(to->dtype);
  int64_t run = element_bytes, index[AC_MAX_AXES] = {0};
  for (bool whole = true; whole && outer; whole = extent[order[outer]] == to->shape.size[order[outer]])
    run *= extent[order[--outer]];
  do {
    int64_t at = 0;
    for (int i = 0; i < to->shape.ndim; i++) at += (start[i] + index[i]) * to->strides[i];
    if (!ac_region_write(to->region, at * element_bytes, tile, run)) return false;
    tile += run;
  } while (advance(index, NULL, extent, order, outer));
  return true;
}

// Copies tiles that are long in both orders, so that both reads and writes come in long runs.
static bool copy_tiles(const ac_strided *from, const ac_strided *to, const int *order) {
  int rank = from->shape.ndim;
  int64_t tile[AC_MAX_AXES] = {1, 1, 1, 1, 1, 1, 1, 1}, start[AC_MAX_AXES] = {0};
  int64_t extent[AC_MAX_AXES] = {0}, steps[AC_MAX_AXES];
  while (ac_dense_strides(rank, tile, order, steps) < TILE && grow(tile, from)) grow(tile, to);
  char *buffer = ac_array_new(ac_dense_strides(rank, tile, order, steps), ac_dtype_bytes(from->dtype));
  if (!buffer) return false;
  do {
    for (int i = 0; i < rank; i++) extent[i] = AC_MIN(tile[i], from->shape.size[i] - start[i]);
    ac_dense_strides(rank, extent, order, steps);
    if (!ac_strided_read(from, start, extent, steps, buffer, &(double){0}) ||
        !write_tile(to, order, start, extent, buffer))
      return false;
  } while (advance(start, tile, from->shape.size, order, rank));
  return true;
}

// Puts first the axes along which the box is thin, and last those that it spans.
static bool reorder(strided_array *self, const int64_t *extent) {
  ac_strided from = self->stored;
  int rank = from.shape.ndim, order[AC_MAX_AXES] = {0}, count = 0;
  for (int kind = 0; kind < 3; kind++)
    for (int i = 0; i < rank; i++)
      if (kind == (extent[i] == from.shape.size[i] ? 2 : extent[i] > 1)) order[count++] = i;
  for (int i = 0; i < rank; i++)
    if (!from.strides[i]) from.shape.size[i] = 1;
  ac_strided to = {.dtype = from.dtype, .big_endian = from.big_endian, .shape = from.shape};
  int64_t bytes = ac_dense_strides(rank, to.shape.size, order, to.strides) * (int64_t)ac_dtype_bytes(to.dtype);
  if (bytes > from.region->bytes) return true; // a view that overlaps itself would grow
  bool same = true;
  for (int i = 0; i < rank; i++) same = same && (from.shape.size[i] == 1 || to.strides[i] == from.strides[i]);
  if (same) return true; // the rows of a crop lie apart in any order
  if (!(to.region = ac_region_temporary(bytes)) || !copy_tiles(&from, &to, order) || !ac_hold(self, to.region))
    return false;
  for (int i = 0; i < rank; i++)
    if (!from.strides[i]) to.strides[i] = 0;
  to.shape = self->stored.shape;
  self->stored = to;
  return true;
}

static bool read_stored(strided_array *self, const int64_t *start, const int64_t *extent, void *out) {
  int64_t steps[AC_MAX_AXES];
  int64_t count = ac_dense_strides(self->array.rank, extent, NULL, steps);
  double bytes = (double)count * (double)ac_dtype_bytes(self->stored.dtype), cost = 0;
  if (!ac_strided_read(&self->stored, start, extent, steps, out, &cost)) return false;
  self->wasted += AC_MAX(0, cost - TOLERATED * bytes - SLACK);
  if (self->settled || self->wasted <= PASSES * (double)self->stored.region->bytes) return true;
  self->settled = true;
  if (!reorder(self, extent)) {
    ac_log("reading \"%s\" stays slow, since its axes are stored in an unsuitable order: %s", self->array.name,
           ac_error_message());
    ac_error_clear();
  }
  return true;
}

static bool is_narrow_float(ac_dtype dtype) { return dtype == AC_FLOAT16 || dtype == AC_BFLOAT16; }

static bool read_box(ac_stored_array *array, const int64_t *start, const int64_t *extent, void *out) {
  strided_array *self = (strided_array *)array;
  int64_t steps[AC_MAX_AXES], count = ac_dense_strides(array->rank, extent, NULL, steps);
  ac_library_lock(AC_LOCK_FILES);
  ac_dtype dtype = self->stored.dtype;
  bool big_endian = self->stored.big_endian;
  void *stored = is_narrow_float(dtype) ? ac_array_new(count, 2) : out;
  bool ok = stored && read_stored(self, start, extent, stored);
  ac_library_unlock(AC_LOCK_FILES);
  if (!ok) return false;
  ac_elements_normalise(dtype, big_endian, stored, count);
  if (stored != out) ac_convert(out, AC_FLOAT32, 1, stored, dtype, 1, count);
  return true;
}

static ac_dtype delivered_type(ac_dtype dtype) {
  if (dtype == AC_BOOL) return AC_UINT8;
  return is_narrow_float(dtype) ? AC_FLOAT32 : dtype;
}

ac_stored_array *ac_strided_array_new(const char *name, const ac_strided *array) {
  if (ac_dtype_is_complex(array->dtype))
    return ac_refuse("its elements are %s; store the real and imaginary parts as channels",
                     ac_dtype_name(array->dtype));
  strided_array *self = ac_object_new(sizeof *self, NULL);
  if (!ac_hold(self, array->region)) return NULL;
  self->stored = *array;
  self->array = (ac_stored_array){.name = ac_hold(self, ac_text("%s", name)),
                                  .rank = array->shape.ndim,
                                  .type = delivered_type(array->dtype),
                                  .read = read_box};
  for (int i = 0; i < array->shape.ndim; i++) self->array.shape[i] = array->shape.size[i];
  return self->array.name ? &self->array : NULL;
}
