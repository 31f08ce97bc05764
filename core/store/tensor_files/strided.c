// Reads a box in the order of the file, with one call for elements that lie close together.
#include "core/store/tensor_files/strided.h"

#include <string.h>

// Reading through a gap of a page costs about as much as another call.
enum { PAGE = 4096, BUFFER = 1 << 20 };

typedef struct {
  int64_t size, from, to; // the steps are in bytes
} axis;

typedef struct {
  const ac_region *region;
  int descriptor, bytes, rank;
  axis axes[AC_MAX_AXES]; // fastest in the file first
  int inner;              // one read covers this many axes, and `group` indices of the next
  int64_t group, span;    // `span` is the bytes under the inner axes
  char *buffer;
  double cost;
} plan;

int64_t ac_dense_strides(int rank, const int64_t *sizes, const int *order, int64_t *strides) {
  int64_t count = 1;
  for (int i = rank - 1; i >= 0; i--) {
    strides[order ? order[i] : i] = count;
    count *= sizes[order ? order[i] : i];
  }
  return count;
}

static void sort_and_merge(plan *self) {
  axis *axes = self->axes;
  for (int i = 1; i < self->rank; i++) {
    for (int j = i; j && axes[j].from < axes[j - 1].from; j--) {
      axis slower = axes[j - 1];
      axes[j - 1] = axes[j];
      axes[j] = slower;
    }
  }
  int last = 0;
  for (int i = 1; i < self->rank; i++) {
    if (axes[i].from == axes[last].size * axes[last].from && axes[i].to == axes[last].size * axes[last].to)
      axes[last].size *= axes[i].size;
    else
      axes[++last] = axes[i];
  }
  self->rank = last + 1;
}

static void choose_reads(plan *self) {
  for (self->span = self->bytes;; self->inner++) {
    axis next = self->axes[self->inner];
    self->group = !next.from                      ? next.size
                  : next.from - self->span > PAGE ? 1
                                                  : AC_MIN(next.size, (BUFFER - self->span) / next.from + 1);
    if (self->group < next.size || self->inner == self->rank - 1) return;
    self->span += (next.size - 1) * next.from;
  }
}

// Inlined with a constant width, so that each copy is one move.
static inline void copy_row(axis row, int64_t count, const char *from, char *to, size_t bytes) {
  for (int64_t i = 0; i < count; i++) memcpy(to + i * row.to, from + i * row.from, bytes);
}

static void scatter(const plan *self, int level, int64_t count, const char *from, char *to) {
  axis own = self->axes[level];
  if (level)
    for (int64_t i = 0; i < count; i++)
      scatter(self, level - 1, self->axes[level - 1].size, from + i * own.from, to + i * own.to);
  else if (own.from == self->bytes && own.to == self->bytes)
    memcpy(to, from, (size_t)(count * self->bytes));
  else if (self->bytes == 4)
    copy_row(own, count, from, to, 4);
  else if (self->bytes == 8)
    copy_row(own, count, from, to, 8);
  else
    copy_row(own, count, from, to, (size_t)self->bytes);
}

static bool gather(plan *self, int level, int64_t at, char *to) {
  axis own = self->axes[level];
  if (level > self->inner) {
    for (int64_t i = 0; i < own.size; i++)
      if (!gather(self, level - 1, at + i * own.from, to + i * own.to)) return false;
    return true;
  }
  bool direct = !level && own.from == self->bytes && own.to == self->bytes;
  for (int64_t i = 0; i < own.size; i += self->group) {
    int64_t count = AC_MIN(self->group, own.size - i), bytes = self->span + (count - 1) * own.from;
    char *place = to + i * own.to;
    if (!ac_region_read(self->region, self->descriptor, at + i * own.from, direct ? place : self->buffer, bytes))
      return false;
    if (!direct) scatter(self, level, count, self->buffer, place);
    self->cost += (double)(bytes + PAGE);
  }
  return true;
}

bool ac_strided_read(const ac_strided *array, const int64_t *start, const int64_t *extent, const int64_t *steps,
                     void *out, double *cost) {
  ac_scope scope = ac_scope_enter();
  plan self = {.region = array->region,
               .descriptor = ac_region_open(array->region),
               .bytes = (int64_t)ac_dtype_bytes(array->dtype)};
  if (self.descriptor < 0) return ac_scope_finish(scope, false);
  int64_t at = array->offset;
  for (int i = array->shape.ndim - 1; i >= 0; i--) {
    at += start[i] * array->strides[i] * self.bytes;
    if (extent[i] > 1)
      self.axes[self.rank++] = (axis){extent[i], array->strides[i] * self.bytes, steps[i] * self.bytes};
  }
  if (!self.rank) self.axes[self.rank++] = (axis){1, self.bytes, self.bytes};
  sort_and_merge(&self);
  choose_reads(&self);
  self.buffer = ac_array_new(self.span + (self.group - 1) * self.axes[self.inner].from, 1);
  bool ok = self.buffer && gather(&self, self.rank - 1, at, out);
  *cost += self.cost;
  return ac_scope_finish(scope, ok);
}

ac_tensor *ac_strided_tensor(const ac_strided *array) {
  ac_tensor *x = ac_empty(array->shape, ac_dtype_in_tensor(array->dtype), ac_cpu());
  if (!x || !ac_tensor_count(x)) return x;
  const int64_t start[AC_MAX_AXES] = {0};
  return ac_strided_read(array, start, x->shape.size, x->strides, x->data, &(double){0}) &&
                 ac_elements_decode(array->dtype, array->big_endian, x->data, ac_tensor_count(x))
             ? x
             : NULL;
}
