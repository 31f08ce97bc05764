// Packing sequences of unequal length, and unpacking them. Both work on stretches of steps that have one batch size,
// each a plain block [steps, sequences, width], so the number of ops does not grow with the lengths.
#include "core/batch/batch_sizes.h"

static ac_shape inner_shape(const ac_tensor *x) { return ac_shape_part(x->shape, 1, x->shape.ndim); }

// The first step after the stretch that `step` lies in.
static int64_t stretch_end(const ac_batch_sizes *sizes, int64_t step) {
  return ac_batch_sizes_length(sizes, sizes->sizes[step] - 1);
}

static bool check_sequences(ac_tensor *const *sequences, int count) {
  if (count < 1) return ac_refuse("pack: the list is empty; give at least one sequence");
  for (int i = 0; i < count; i++) {
    const ac_tensor *x = sequences[i], *first = sequences[0];
    if (!x) return false;
    if (!x->shape.ndim)
      return ac_refuse("pack: item %d is %s; give it a first axis of steps", i + 1, ac_tensor_text(x));
    if (x->dtype != first->dtype || !ac_shape_equal(inner_shape(x), inner_shape(first)))
      return ac_refuse("pack: item %d is %s and item 1 is %s; they may differ only in their first axis", i + 1,
                       ac_tensor_text(x), ac_tensor_text(first));
    if (!ac_check_same_device("pack", first, x)) return false;
  }
  return true;
}

// [steps * running, *inner], from the sorted sequences.
static ac_tensor *pack_stretch(ac_tensor *const *sorted, int64_t running, int64_t first, int64_t steps) {
  ac_shape inner = inner_shape(sorted[0]);
  ac_tensor **parts = ac_array_new(running, sizeof(ac_tensor *));
  for (int64_t i = 0; parts && i < running; i++)
    parts[i] = ac_reshape(ac_slice(sorted[i], 0, first, steps), AC_SHAPE(steps, 1, ac_shape_count(inner)));
  return ac_reshape(ac_concat(parts, (int)running, 1), ac_shape_join(AC_SHAPE(steps * running), inner));
}

static ac_ragged *pack(ac_tensor *const *sequences, int count) {
  ac_ragged *ragged = ac_object_new(sizeof *ragged, NULL);
  int64_t *lengths = ac_array_new(count, sizeof *lengths), *order = ac_hold(ragged, ac_array_new(count, sizeof *order));
  ac_tensor **sorted = ac_array_new(count, sizeof(ac_tensor *)), **blocks = ac_array_new(count, sizeof(ac_tensor *));
  if (!lengths || !order || !sorted || !blocks) return NULL;
  for (int i = 0; i < count; i++) lengths[i] = sequences[i]->shape.size[0];
  const ac_batch_sizes *sizes = ac_hold(ragged, ac_batch_sizes_sort(lengths, count, order));
  if (!sizes) return NULL;
  for (int i = 0; i < count; i++) sorted[i] = sequences[order[i]];
  int stretches = 0;
  for (int64_t step = 0; step < sizes->steps; step = stretch_end(sizes, step)) {
    ac_scope scope = ac_scope_enter();
    ac_tensor *block = pack_stretch(sorted, sizes->sizes[step], step, stretch_end(sizes, step) - step);
    if (!(blocks[stretches++] = ac_scope_return(scope, block))) return NULL;
  }
  *ragged = (ac_ragged){.data = ac_hold(ragged, stretches ? ac_concat(blocks, stretches, 0) : sorted[0]),
                        .sizes = sizes,
                        .order = order,
                        .count = count};
  return ragged->data ? ragged : NULL;
}

ac_ragged *ac_ragged_pack(ac_tensor *const *sequences, int count) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, sequences && check_sequences(sequences, count) ? pack(sequences, count) : NULL);
}

static bool check_ragged(const ac_ragged *ragged) {
  if (!ragged->data->shape.ndim || ragged->data->shape.size[0] != ragged->sizes->len)
    return ac_refuse("unpack: the data are %s, but the batch sizes count %lld elements; give the sizes that pack "
                     "returned with them",
                     ac_tensor_text(ragged->data), (long long)ragged->sizes->len);
  if (ragged->count < ac_batch_sizes_at(ragged->sizes, 0))
    return ac_refuse("unpack: the order lists %d sequences, but the batch sizes have %lld; give the order that pack "
                     "returned",
                     ragged->count, (long long)ac_batch_sizes_at(ragged->sizes, 0));
  bool *seen = ac_array_new(ragged->count, sizeof *seen);
  for (int k = 0; seen && ragged->order && k < ragged->count; k++) {
    int64_t index = ragged->order[k];
    if (index < 0 || index >= ragged->count || seen[index])
      return ac_refuse("unpack: the order has %.0f at position %d; it must list each of 1 to %d once",
                       (double)index + 1, k + 1, ragged->count);
    seen[index] = true;
  }
  return seen;
}

// The k-th longest sequence, from blocks [steps, sequences, width] that end with NULL.
static ac_tensor *unpack_one(const ac_ragged *ragged, ac_tensor *const *blocks, int k) {
  int count = 0;
  while (blocks[count] && blocks[count]->shape.size[1] > k) count++;
  if (!count) return ac_slice(ragged->data, 0, 0, 0);
  ac_tensor **parts = ac_array_new(count, sizeof(ac_tensor *));
  for (int i = 0; parts && i < count; i++) parts[i] = ac_slice(blocks[i], 1, k, 1);
  return ac_reshape(ac_concat(parts, count, 0),
                    ac_shape_join(AC_SHAPE(ac_batch_sizes_length(ragged->sizes, k)), inner_shape(ragged->data)));
}

static ac_tensor **unpack(const ac_ragged *ragged) {
  const ac_batch_sizes *sizes = ragged->sizes;
  ac_tensor **blocks = ac_array_new(ragged->count + 1LL, sizeof(ac_tensor *));
  ac_tensor **sequences = ac_array_new(ragged->count, sizeof(ac_tensor *));
  if (!blocks || !sequences) return NULL;
  for (int64_t step = 0, row = 0, i = 0; step < sizes->steps; step = stretch_end(sizes, step), i++) {
    int64_t steps = stretch_end(sizes, step) - step, running = sizes->sizes[step];
    ac_shape shape = AC_SHAPE(steps, running, ac_shape_count(inner_shape(ragged->data)));
    if (!(blocks[i] = ac_reshape(ac_slice(ragged->data, 0, row, steps * running), shape))) return NULL;
    row += steps * running;
  }
  for (int k = 0; k < ragged->count; k++) {
    ac_scope scope = ac_scope_enter();
    ac_tensor *sequence = ac_hold(sequences, unpack_one(ragged, blocks, k));
    if (!ac_scope_finish(scope, sequence)) return NULL;
    sequences[ragged->order ? ragged->order[k] : k] = sequence;
  }
  return sequences;
}

ac_tensor **ac_ragged_unpack(const ac_ragged *ragged) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope,
                         ragged && ragged->data && ragged->sizes && check_ragged(ragged) ? unpack(ragged) : NULL);
}
