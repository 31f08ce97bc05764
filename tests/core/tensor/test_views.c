// Random chains of view ops, against a model that lists for each element where in the first tensor it came from.
#include "tests/core/tensor/tensors.h"

enum { MOST_ELEMENTS = 2048, MOST_AXES = 6 };

typedef struct {
  ac_tensor *tensor;
  ac_shape shape;
  int sources[MOST_ELEMENTS]; // in row-major order
  ac_stream stream;
  int64_t draws;
  int views, copies; // of tensors that were not contiguous, by reshape
} model;

static int draw(model *m, int64_t count) { return (int)(ac_random_uniform(m->stream, m->draws++) * (double)count); }

static int64_t dense_stride(ac_shape shape, int axis) {
  return ac_shape_count(ac_shape_part(shape, axis + 1, shape.ndim));
}

// The model becomes `shape`, where a step along each axis moves `steps` places in the present list, from `first`.
static void gather(model *m, ac_shape shape, const int64_t *steps, int64_t first) {
  int gathered[MOST_ELEMENTS];
  int64_t count = ac_shape_count(shape);
  for (int64_t i = 0; i < count; i++) {
    int64_t at = first;
    for (int64_t axis = shape.ndim - 1, rest = i; axis >= 0; rest /= shape.size[axis--])
      at += rest % shape.size[axis] * steps[axis];
    gathered[i] = m->sources[at];
  }
  memcpy(m->sources, gathered, (size_t)count * sizeof *gathered);
  m->shape = shape;
}

static void shuffle_axes(model *m, int *order) {
  ac_shape shape = m->shape;
  int64_t steps[AC_MAX_AXES] = {0};
  for (int i = 0; i < shape.ndim; i++) {
    int other = draw(m, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  for (int i = 0; i < shape.ndim; i++)
    shape.size[i] = m->shape.size[order[i]], steps[i] = dense_stride(m->shape, order[i]);
  gather(m, shape, steps, 0);
}

static void permute(model *m) {
  int order[AC_MAX_AXES] = {0};
  shuffle_axes(m, order);
  m->tensor = ac_permute(m->tensor, order);
}

static void slice(model *m) {
  ac_shape shape = m->shape;
  if (!shape.ndim) return;
  int64_t steps[AC_MAX_AXES] = {0};
  for (int i = 0; i < shape.ndim; i++) steps[i] = dense_stride(shape, i);
  int axis = draw(m, shape.ndim), count = 1 + draw(m, shape.size[axis]), first = draw(m, shape.size[axis] - count + 1);
  shape.size[axis] = count;
  gather(m, shape, steps, first * steps[axis]);
  bool drop = count == 1 && draw(m, 2);
  if (drop) m->shape = ac_shape_splice(shape, axis, axis + 1, AC_SCALAR_SHAPE);
  m->tensor = drop ? ac_select(m->tensor, axis, first) : ac_slice(m->tensor, axis - shape.ndim, first, count);
}

static void broadcast(model *m) {
  int extra = m->shape.ndim < MOST_AXES ? draw(m, 2) : 0;
  ac_shape shape = extra ? ac_shape_join(AC_SHAPE(1), m->shape) : m->shape;
  int64_t steps[AC_MAX_AXES] = {0};
  for (int i = 0; i < shape.ndim; i++) steps[i] = shape.size[i] == 1 ? 0 : dense_stride(shape, i);
  for (int i = 0; i < shape.ndim; i++)
    if (shape.size[i] == 1 && 3 * ac_shape_count(shape) <= MOST_ELEMENTS) shape.size[i] += draw(m, 3);
  gather(m, shape, steps, 0);
  m->tensor = ac_broadcast_to(m->tensor, shape);
}

static int64_t offset_of(const ac_tensor *x, int64_t position) {
  int64_t offset = 0;
  for (int axis = x->shape.ndim - 1; axis >= 0; position /= x->shape.size[axis--])
    offset += position % x->shape.size[axis] * x->strides[axis];
  return offset;
}

// Whether any strides at all give x's elements this shape, found by trying. NumPy makes a view in no other case.
static bool can_be_viewed(const ac_tensor *x, ac_shape shape) {
  ac_tensor view = {.shape = shape};
  for (int i = 0; i < shape.ndim; i++) view.strides[i] = shape.size[i] > 1 ? offset_of(x, dense_stride(shape, i)) : 0;
  for (int64_t i = 0, count = ac_shape_count(shape); i < count; i++)
    if (offset_of(x, i) != offset_of(&view, i)) return false;
  return true;
}

static int64_t draw_divisor(model *m, int64_t count) {
  int64_t divisor = 1 + draw(m, AC_MIN(count, 12));
  while (count % divisor) divisor--;
  return divisor;
}

static void reshape(model *m) {
  int64_t left = ac_shape_count(m->shape);
  ac_shape shape = {draw(m, MOST_AXES) + (left > 1)};
  for (int i = 0; i < shape.ndim; left /= shape.size[i++])
    shape.size[i] = i == shape.ndim - 1 ? left : draw_divisor(m, left);
  m->shape = shape;
  if (shape.ndim && draw(m, 2)) shape.size[draw(m, shape.ndim)] = -1;
  ac_tensor *x = m->tensor;
  OK(m->tensor = ac_reshape(x, shape));
  bool viewed = m->tensor->storage == x->storage;
  if (viewed != can_be_viewed(x, m->shape))
    ck_abort_msg("chain %d: %s to %s was %s", (int)m->stream, ac_shape_text(x->shape), ac_shape_text(shape),
                 viewed ? "viewed" : "copied");
  if (!ac_is_contiguous(x)) m->views += viewed, m->copies += !viewed;
}

// Splits the first axis into a and b, shuffles all axes, and groups them at random.
static void rearrange(model *m) {
  if (!m->shape.ndim || m->shape.ndim >= MOST_AXES) return;
  int64_t b = draw_divisor(m, m->shape.size[0]);
  m->shape = ac_shape_splice(m->shape, 0, 1, AC_SHAPE(m->shape.size[0] / b, b));
  int order[AC_MAX_AXES] = {0};
  shuffle_axes(m, order);
  const char *pattern = ac_phrase("(a b)%.*s -> (", 2 * (m->shape.ndim - 2), " c d e f");
  ac_shape grouped = AC_SHAPE(1);
  for (int i = 0; i < m->shape.ndim; i++) {
    bool starts_group = i > 0 && draw(m, 2);
    if (starts_group) grouped.size[grouped.ndim++] = 1;
    grouped.size[grouped.ndim - 1] *= m->shape.size[i];
    pattern = ac_phrase("%s%s %c", pattern, starts_group ? ") (" : "", 'a' + order[i]);
  }
  m->shape = grouped;
  m->tensor = ac_rearrange(m->tensor, ac_phrase("%s)", pattern), test_json("{'b': %d}", (int)b), 0);
}

static void run_chain(model *m) {
  static void (*const steps[])(model * m) = {permute, slice, broadcast, reshape, reshape, rearrange};
  m->shape = (ac_shape){1 + draw(m, 4)};
  for (int i = 0; i < m->shape.ndim; i++) m->shape.size[i] = 1 + draw(m, 6);
  ac_tensor *first = m->tensor = ac_require_grad(ac_empty(m->shape, AC_FLOAT32, ac_cpu()));
  for (int i = 0; i < ac_tensor_count(first); i++) ((float *)first->data)[i] = (float)(m->sources[i] = i);
  for (int step = 0; step < 8; step++) {
    steps[draw(m, AC_COUNT(steps))](m);
    const double *values = values_of(m->tensor);
    bool same = ac_shape_equal(m->tensor->shape, m->shape);
    for (int64_t i = 0; same && i < ac_shape_count(m->shape); i++) same = values[i] == m->sources[i];
    if (!same) ck_abort_msg("chain %d leaves the model at step %d", (int)m->stream, step);
  }
  // With the sources as the gradient, each first element gets its own number once for each time it appears.
  OK(ac_backward(m->tensor, ac_detach(m->tensor)));
  double wanted[MOST_ELEMENTS] = {0};
  for (int64_t i = 0; i < ac_shape_count(m->shape); i++) wanted[m->sources[i]] += m->sources[i];
  ck_assert_msg(memcmp(values_of(first->grad), wanted, (size_t)ac_tensor_count(first) * sizeof *wanted) == 0,
                "chain %d has a wrong gradient", (int)m->stream);
}

TEST(chains_of_views_follow_the_model_and_copy_only_when_they_must) {
  static model m;
  for (m.stream = 0; m.stream < 3000; m.stream++) {
    ac_scope scope = ac_scope_enter();
    m.draws = 0;
    run_chain(&m);
    ac_scope_leave(scope);
  }
  ck_assert_int_gt(m.views, 200);
  ck_assert_int_gt(m.copies, 200);
}

static ac_tensor *six(ac_shape shape) { return ac_reshape(VECTOR(AC_INT32, 0, 1, 2, 3, 4, 5), shape); }

TEST(patterns_take_ellipses_units_and_untouched_axes) {
  IS(ac_rearrange(six(AC_SHAPE(1, 2, 3)), "... c -> c ...", NULL, 0), "int32[3, 1, 2] 0 3 1 4 2 5");
  IS(ac_rearrange(six(AC_SHAPE(3, 1, 2)), "a ...->(... a)", NULL, 0), "int32[6] 0 2 4 1 3 5");
  IS(ac_rearrange(six(AC_SHAPE(6)), "a ... -> ... a", NULL, 0), "int32[6] 0 1 2 3 4 5");
  IS(ac_rearrange(six(AC_SHAPE(1, 6)), "1 long_2 -> long_2 () 1", NULL, 0), "int32[6, 1, 1] 0 1 2 3 4 5");
  IS(ac_rearrange(six(AC_SHAPE(2, 3, 1)), "a b -> (b a)", NULL, 1), "int32[6, 1] 0 3 1 4 2 5");
}

TEST(joins_and_repeats_have_known_answers) {
  ac_tensor *x = six(AC_SHAPE(2, 3));
  IS(ac_concat(AC_TENSORS(x, ac_slice(x, 1, 0, 1)), -1), "int32[2, 4] 0 1 2 0 3 4 5 3");
  IS(ac_stack(AC_TENSORS(ac_select(x, 0, 1), ac_select(x, 0, 0)), 1), "int32[3, 2] 3 0 4 1 5 2");
  IS(ac_repeat_interleave(x, 0, 2), "int32[4, 3] 0 1 2 0 1 2 3 4 5 3 4 5");
  IS(ac_move_axis(six(AC_SHAPE(1, 2, 3)), -1, 0), "int32[3, 1, 2] 0 3 1 4 2 5");
}

TEST(writes_through_a_view_reach_only_its_elements) {
  ac_tensor *x = six(AC_SHAPE(2, 3)), *copy = ac_clone(x);
  OK(ac_copy_into(ac_slice(x, 1, 1, 2), VECTOR(AC_FLOAT64, 7.9, 8)));
  OK(ac_add_into(ac_select(x, 1, 0), VECTOR(AC_INT16, 10)) && ac_fill(ac_select(ac_select(x, 0, 1), 0, 2), -1));
  IS(x, "int32[2, 3] 10 7 8 13 7 -1");
  IS(copy, "int32[2, 3] 0 1 2 3 4 5");
}

TEST(empty_like_keeps_the_order_of_axes_in_memory) {
  ac_tensor *like = ac_empty_like(ac_slice(ac_move_axis(zeros(AC_SHAPE(2, 3, 4)), 0, 2), 1, 0, 2));
  ck_assert(ac_shape_equal(like->shape, AC_SHAPE(3, 2, 2)));
  ck_assert(like->strides[0] == 2 && like->strides[1] == 1 && like->strides[2] == 6);
}
