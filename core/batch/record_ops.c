// The array operations of records.
#include "core/batch/record.h"

typedef struct {
  int axis;
  int64_t first, count;
  ac_shape shape;
  const char *pattern;
  const ac_value *sizes;
  ac_device *device;
} request;

static ac_record *map_one(const ac_record *record, ac_tensor *(*apply)(const void *, ac_leaves), request what) {
  return ac_record_map(
      &record, 1,
      (ac_record_mapping){
          .apply = apply, .context = &what, .batch_rank = AC_INFER_RANK, .shared_too = what.device != NULL});
}

static bool resolve_axis(const ac_record *record, int *axis, int extra) {
  if (!record) return false;
  int ndim = record->shape.ndim + extra;
  if (*axis < -ndim || *axis >= ndim)
    return ac_refuse("the axis is out of range: this %s has the batch shape %s", record->type->name,
                     ac_shape_text(record->shape));
  if (*axis < 0) *axis += ndim;
  return true;
}

static ac_tensor *select_leaf(const void *context, ac_leaves leaves) {
  const request *what = context;
  return ac_select(leaves.arrays[0], what->axis, what->first);
}

ac_record *ac_record_select(const ac_record *record, int axis, int64_t index) {
  return resolve_axis(record, &axis, 0) ? map_one(record, select_leaf, (request){.axis = axis, .first = index}) : NULL;
}

static ac_tensor *slice_leaf(const void *context, ac_leaves leaves) {
  const request *what = context;
  return ac_slice(leaves.arrays[0], what->axis, what->first, what->count);
}

ac_record *ac_record_slice(const ac_record *record, int axis, int64_t first, int64_t count) {
  return resolve_axis(record, &axis, 0)
             ? map_one(record, slice_leaf, (request){.axis = axis, .first = first, .count = count})
             : NULL;
}

static ac_tensor *reshape_leaf(const void *context, ac_leaves leaves) {
  return ac_reshape_axes(leaves.arrays[0], 0, leaves.batch_rank, ((const request *)context)->shape);
}

ac_record *ac_record_reshape(const ac_record *record, ac_shape shape) {
  return map_one(record, reshape_leaf, (request){.shape = shape});
}

static ac_tensor *rearrange_leaf(const void *context, ac_leaves leaves) {
  const request *what = context;
  return ac_rearrange(leaves.arrays[0], what->pattern, what->sizes, leaves.arrays[0]->shape.ndim - leaves.batch_rank);
}

ac_record *ac_record_rearrange(const ac_record *record, const char *pattern, const ac_value *sizes) {
  return map_one(record, rearrange_leaf, (request){.pattern = pattern, .sizes = sizes});
}

static ac_tensor *broadcast_leaf(const void *context, ac_leaves leaves) {
  ac_tensor *x = leaves.arrays[0];
  return ac_broadcast_to(x, ac_shape_splice(x->shape, 0, leaves.batch_rank, ((const request *)context)->shape));
}

ac_record *ac_record_broadcast_to(const ac_record *record, ac_shape shape) {
  ac_shape both;
  if (!record || !ac_shape_check(shape)) return NULL;
  if (!ac_shape_broadcast(record->shape, shape, &both) || !ac_shape_equal(both, shape))
    return ac_refuse("cannot broadcast the batch shape %s to %s", ac_shape_text(record->shape), ac_shape_text(shape));
  return map_one(record, broadcast_leaf, (request){.shape = shape});
}

static ac_tensor *repeat_leaf(const void *context, ac_leaves leaves) {
  return ac_repeat_interleave(leaves.arrays[0], 0, ((const request *)context)->count);
}

ac_record *ac_record_repeat_interleave(const ac_record *record, int64_t times) {
  if (!record) return NULL;
  if (times < 1) return ac_refuse("expected at least 1 member, got %lld", (long long)times);
  if (!record->shape.ndim)
    return ac_refuse("this %s has no batch axis to repeat along; collate it first", record->type->name);
  return map_one(record, repeat_leaf, (request){.count = times});
}

static ac_tensor *move_leaf(const void *context, ac_leaves leaves) {
  return ac_to(leaves.arrays[0], ((const request *)context)->device);
}

ac_record *ac_record_to(const ac_record *record, ac_device *device) {
  if (!record || !device) return NULL;
  return record->device == device ? (ac_record *)record : map_one(record, move_leaf, (request){.device = device});
}

static ac_tensor *stack_leaves(const void *axis, ac_leaves leaves) {
  ac_tensor *out = ac_stack(leaves.arrays, leaves.count, *(const int *)axis);
  return out ? out : ac_explain("%s", leaves.name);
}

ac_record *ac_record_stack(const ac_record *const *records, int count, int axis) {
  if (count > 0 && !resolve_axis(records[0], &axis, 1)) return NULL;
  return ac_record_map(records, count,
                       (ac_record_mapping){.apply = stack_leaves, .context = &axis, .batch_rank = AC_INFER_RANK});
}

static ac_tensor *concat_leaves(const void *axis, ac_leaves leaves) {
  ac_tensor *out = ac_concat(leaves.arrays, leaves.count, *(const int *)axis);
  return out ? out : ac_explain("%s", leaves.name);
}

ac_record *ac_record_concat(const ac_record *const *records, int count, int axis) {
  if (count > 0 && !resolve_axis(records[0], &axis, 0)) return NULL;
  return ac_record_map(records, count,
                       (ac_record_mapping){.apply = concat_leaves, .context = &axis, .batch_rank = AC_INFER_RANK});
}
