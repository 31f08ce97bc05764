#include "core/tensor/tape.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/tensor/ops.h"

static _Thread_local bool paused;
static atomic_ullong recorded;

bool ac_tape_enable(bool enable) {
  bool previous = !paused;
  paused = !enable;
  return previous;
}

bool ac_tape_enabled(void) { return !paused; }

bool ac_tape_wants(const ac_tensor *x) { return !paused && x && x->requires_grad; }

static void destroy_node(void *object) {
  ac_node *node = object;
  ac_release(node->gradient);
  for (int i = 0; i < node->count; i++) {
    ac_release(node->inputs[i].saved);
    ac_release(node->inputs[i].node);
    ac_release(node->inputs[i].leaf);
  }
}

ac_tensor *ac_tape_record(const ac_op *op, ac_tensor *result, ac_recording recording) {
  bool wanted = false;
  for (int i = 0; i < recording.count; i++) wanted = wanted || ac_tape_wants(recording.inputs[i]);
  if (!result || !wanted || ac_dtype_is_integer(result->dtype)) return result;

  ac_scope scope = ac_scope_enter();
  size_t bytes = sizeof(ac_node) + (size_t)recording.count * sizeof(ac_edge);
  ac_node *node = ac_object_new(bytes + recording.attribute_bytes, destroy_node);
  if (!node) return ac_scope_return(scope, NULL);
  *node = (ac_node){.op = op, .order = atomic_fetch_add(&recorded, 1), .count = recording.count};
  if (recording.attributes)
    node->attributes = memcpy((char *)node + bytes, recording.attributes, recording.attribute_bytes);
  for (int i = 0; i < recording.count; i++) {
    ac_tensor *x = recording.inputs[i];
    if (!x) continue;
    ac_edge *edge = &node->inputs[i];
    *edge = (ac_edge){.wanted = x->requires_grad,
                      .shape = x->shape,
                      .dtype = x->dtype,
                      .device = x->device,
                      .version = x->storage->version};
    edge->node = ac_retain(x->node);
    edge->leaf = x->requires_grad && !x->node ? ac_retain(x) : NULL;
    bool save = recording.save >> AC_MIN(i, 31) & 1;
    if (save && !ac_assign(&edge->saved, ac_detach(x))) return ac_scope_return(scope, NULL);
  }
  result->requires_grad = true;
  ac_assign(&result->node, node);
  ac_scope_leave(scope);
  return result;
}

ac_tensor *ac_require_grad(ac_tensor *x) {
  if (!x) return NULL;
  if (x->dtype < AC_FLOAT32)
    return ac_refuse("requires_grad: %s has no gradient; cast it to float32 first", ac_tensor_text(x));
  x->requires_grad = true;
  return x;
}

static bool add_to_leaf(ac_tensor *leaf, ac_tensor *gradient) {
  if (leaf->grad) return ac_add_into(leaf->grad, gradient);
  ac_tensor *first = ac_empty_like(leaf);
  return ac_copy_into(first, gradient) && ac_assign(&leaf->grad, first);
}

static bool deliver(const ac_edge *edge, ac_tensor *gradient) {
  gradient = ac_sum_to(gradient, edge->shape);
  if (gradient && ac_dtype_is_complex(gradient->dtype) && !ac_dtype_is_complex(edge->dtype))
    gradient = ac_real(gradient);
  gradient = ac_to(ac_cast(gradient, edge->dtype), edge->device);
  if (!gradient) return false;
  if (edge->leaf) return add_to_leaf(edge->leaf, gradient);
  ac_node *node = edge->node;
  return ac_assign(&node->gradient, node->gradient ? ac_add(node->gradient, gradient) : gradient);
}

bool ac_tape_take_sum(const ac_node *node, int input, ac_tensor **sum) {
  ac_node *target = node->inputs[input].node;
  const ac_tensor *so_far = target ? target->gradient : NULL;
  *sum = NULL;
  if (!so_far || ac_is_shared(so_far) || ac_is_shared(so_far->storage) || !ac_is_contiguous(so_far)) return true;
  if (!(*sum = ac_scope_add(so_far))) return false;
  ac_assign(&target->gradient, NULL);
  return true;
}

static bool run_node(ac_node *node) {
  const char *name = node->op->component.name;
  if (node->spent)
    return ac_refuse("backward: an earlier backward pass freed what %s kept; run the forward pass again", name);
  for (int i = 0; i < node->count; i++)
    if (node->inputs[i].saved && node->inputs[i].saved->storage->version != node->inputs[i].version)
      return ac_refuse("backward: an input of %s was changed in place, by an optimizer step or a load; call backward "
                       "before that",
                       name);
  ac_tensor **gradients = ac_array_new(node->count, sizeof(ac_tensor *));
  if (!gradients) return false;
  node->op->backward(node, node->gradient, gradients);
  bool ok = true;
  for (int i = 0; ok && i < node->count; i++) ok = !node->inputs[i].wanted || deliver(&node->inputs[i], gradients[i]);
  // Only now may the node let go: a rule can hand back the very gradient, or a tensor that was kept.
  for (int i = 0; i < node->count; i++) {
    node->spent = node->spent || node->inputs[i].saved;
    ac_assign(&node->inputs[i].saved, NULL);
  }
  return ok;
}

typedef struct {
  ac_node **nodes;
  int64_t count, capacity;
} node_queue;

static bool enqueue(node_queue *queue, ac_node *node) {
  if (!node || node->queued) return true;
  if (queue->count == queue->capacity) {
    ac_node **larger = ac_array_new(2 * queue->capacity + 64, sizeof(ac_node *));
    if (!larger) return false;
    for (int64_t i = 0; i < queue->count; i++) larger[i] = queue->nodes[i];
    *queue = (node_queue){larger, queue->count, 2 * queue->capacity + 64};
  }
  queue->nodes[queue->count++] = node;
  node->queued = true;
  return true;
}

static int latest_first(const void *a, const void *b) {
  return (*(ac_node *const *)a)->order < (*(ac_node *const *)b)->order ? 1 : -1;
}

static bool tell(ac_tape_watcher *watcher, const ac_node *node, bool arrived) {
  for (int i = 0; watcher && i < node->count; i++)
    if (node->inputs[i].leaf && !watcher->watch(watcher, node->inputs[i].leaf, arrived)) return false;
  return true;
}

// Running the nodes in the reverse of the order they were made in fixes the order of every sum.
static bool run_tape(ac_tensor *result, ac_tensor *gradient, ac_tape_watcher *watcher) {
  node_queue queue = {0};
  bool ok = enqueue(&queue, result->node);
  for (int64_t n = 0; ok && n < queue.count; n++)
    for (int i = 0; ok && i < queue.nodes[n]->count; i++) ok = enqueue(&queue, queue.nodes[n]->inputs[i].node);
  if (queue.count) qsort(queue.nodes, (size_t)queue.count, sizeof(ac_node *), latest_first);
  for (int64_t n = 0; ok && n < queue.count; n++) ok = tell(watcher, queue.nodes[n], false);
  ac_edge start = {
      .wanted = true, .shape = result->shape, .dtype = result->dtype, .device = result->device, .node = result->node};
  start.leaf = result->node ? NULL : result;
  ok = ok && deliver(&start, gradient);
  for (int64_t n = 0; n < queue.count; n++) {
    ac_scope scope = ac_scope_enter();
    ok = ok && run_node(queue.nodes[n]) && tell(watcher, queue.nodes[n], true);
    ac_assign(&queue.nodes[n]->gradient, NULL);
    queue.nodes[n]->queued = false;
    ac_scope_leave(scope);
  }
  return ok;
}

bool ac_backward(ac_tensor *result, ac_tensor *gradient) { return ac_backward_watched(result, gradient, NULL); }

bool ac_backward_watched(ac_tensor *result, ac_tensor *gradient, ac_tape_watcher *watcher) {
  if (!result) return false;
  if (!result->requires_grad)
    return ac_refuse("backward: this tensor depends on nothing that requires a gradient, or was made under no_grad");
  if (gradient ? !ac_shape_equal(gradient->shape, result->shape) : ac_tensor_count(result) != 1)
    return ac_refuse("backward: expected one element, or a gradient of the same shape, but this is %s; sum it first",
                     ac_tensor_text(result));
  ac_scope scope = ac_scope_enter();
  bool enabled = ac_tape_enable(false);
  bool ok = run_tape(result, gradient ? ac_detach(gradient) : ac_full(result->shape, 1, result->dtype, result->device),
                     watcher);
  ac_tape_enable(enabled);
  return ac_scope_finish(scope, ok);
}
