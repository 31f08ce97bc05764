// Attention of every token to every other. The backward pass makes the scores again, from each query's log-sum-exp.
#include "core/tensor/ops.h"

// The inputs on the tape. The last two are results of the forward pass, which the backward pass needs.
enum { QKV, QUERY_PLACES, KEY_PLACES, RESULT, LOG_SUMS, INPUTS };

static void attention_backward(const ac_node *node, ac_tensor *gradient, ac_tensor **gradients) {
  ac_attention_call call = *(const ac_attention_call *)node->attributes;
  ac_tensor *made[RESULT] = {0};
  float **slots[] = {&call.qkv_gradient, &call.query_places_gradient, &call.key_places_gradient};
  if (!(gradient = ac_contiguous(gradient))) return;
  call.y_gradient = gradient->data;
  for (int i = 0; i < (call.axes ? RESULT : 1); i++) {
    ac_shape shape = i == QKV ? node->inputs[i].shape : ac_shape_join(AC_SHAPE(call.batch), node->inputs[i].shape);
    if (!(made[i] = ac_empty(shape, AC_FLOAT32, gradient->device))) return;
    *slots[i] = made[i]->data;
  }
  if (!AC_RUN(gradient->device, attention_backward, &call)) return;
  for (int i = 0; i < RESULT; i++)
    if (node->inputs[i].wanted) gradients[i] = made[i];
}
AC_OP(attention, attention_backward)

// Does to the queries and keys what the terms ask, in separate ops.
static ac_tensor *prepare(ac_tensor *qkv, ac_attention_terms terms) {
  ac_tensor *both = ac_slice(qkv, 2, 0, 2);
  if (terms.normalize) both = ac_norm_apply(both, AC_RMS_NORM, NULL, NULL);
  if (terms.angles) {
    ac_tensor *pairs = ac_reshape_axes(both, 4, 5, AC_SHAPE(-1, 2));
    ac_tensor *angles = ac_reshape_axes(terms.angles, 1, 1, AC_SHAPE(1));
    ac_tensor *x = ac_select(pairs, 5, 0), *y = ac_select(pairs, 5, 1), *c = ac_cos(angles), *s = ac_sin(angles);
    ac_tensor *turned[] = {ac_subtract(ac_multiply(x, c), ac_multiply(y, s)),
                           ac_add(ac_multiply(x, s), ac_multiply(y, c))};
    both = ac_reshape_axes(ac_stack(turned, 2, 5), 4, 6, AC_SHAPE(-1));
  }
  return ac_concat(AC_TENSORS(both, ac_slice(qkv, 2, 2, 1)), 2);
}

// The definition, in separate ops. It serves double precision.
static ac_tensor *plain(ac_tensor *qkv, ac_attention_terms terms) {
  double root = sqrt((double)qkv->shape.size[4]);
  ac_tensor *parts = ac_permute(prepare(qkv, terms), (int[]){2, 0, 3, 1, 4});
  ac_tensor *scores = ac_matmul(ac_select(parts, 0, 0), ac_move_axis(ac_select(parts, 0, 1), 2, 3));
  scores = ac_divide_number(scores, root);
  if (terms.query_places) {
    ac_tensor *apart = ac_subtract(ac_reshape_axes(ac_cast(terms.query_places, AC_FLOAT64), 2, 2, AC_SHAPE(1)),
                                   ac_reshape_axes(terms.key_places, 1, 1, AC_SHAPE(1)));
    scores = ac_subtract(scores, ac_sum(ac_multiply(apart, apart), ac_axes_between(3, 4), false));
  }
  ac_axes keys = ac_axes_between(3, 4);
  ac_tensor *weights = ac_exp(ac_subtract(scores, ac_max(ac_detach(scores), keys, true)));
  return ac_move_axis(ac_matmul(ac_divide(weights, ac_sum(weights, keys, true)), ac_select(parts, 0, 2)), 1, 2);
}

static ac_tensor *fused(ac_tensor *qkv, ac_attention_terms terms) {
  ac_shape shape = qkv->shape;
  ac_attention_call call = {.dtype = AC_FLOAT32,
                            .batch = shape.size[0],
                            .tokens = shape.size[1],
                            .heads = shape.size[3],
                            .width = shape.size[4],
                            .axes = terms.query_places ? terms.query_places->shape.size[2] : 0,
                            .normalize = terms.normalize && !terms.angles};
  ac_tensor *inputs[INPUTS] = {terms.angles ? prepare(qkv, terms) : qkv, terms.query_places, terms.key_places};
  const float **slots[] = {&call.qkv, &call.query_places, &call.key_places};
  for (int i = 0; i < (call.axes ? RESULT : 1); i++) {
    if (!(inputs[i] = ac_contiguous(ac_cast(inputs[i], AC_FLOAT32)))) return NULL;
    *slots[i] = inputs[i]->data;
  }
  ac_tensor *y = ac_empty(ac_shape_splice(shape, 2, 3, AC_SCALAR_SHAPE), AC_FLOAT32, qkv->device);
  inputs[LOG_SUMS] = ac_empty(AC_SHAPE(call.batch, call.heads, call.tokens), AC_FLOAT32, qkv->device);
  if (!(inputs[RESULT] = ac_detach(y)) || !inputs[LOG_SUMS]) return NULL;
  call.y = y->data;
  call.log_sums = inputs[LOG_SUMS]->data;
  if (!AC_RUN(y->device, attention_forward, &call)) return NULL;
  return ac_tape_record(&attention_op, y,
                        (ac_recording){.inputs = inputs, .count = INPUTS, .save = AC_SAVE_ALL, AC_ATTRIBUTES(call)});
}

static bool check_shapes(const ac_tensor *qkv, ac_attention_terms terms) {
  const int64_t *size = qkv->shape.size;
  if (qkv->shape.ndim != 5 || size[2] != 3 || !ac_tensor_count(qkv) || ac_dtype_is_complex(qkv->dtype))
    return ac_refuse("attention: expected real [batch, tokens, 3, heads, width], not empty, got %s",
                     ac_tensor_text(qkv));
  if (terms.angles && (size[4] % 2 || !ac_shape_equal(terms.angles->shape, AC_SHAPE(size[1], size[3], size[4] / 2))))
    return ac_refuse("attention: %s needs an even width and angles [tokens, heads, width / 2], got %s",
                     ac_tensor_text(qkv), ac_tensor_text(terms.angles));
  const ac_tensor *queries = terms.query_places, *keys = terms.key_places;
  if (!queries && !keys) return true;
  int64_t axes = queries ? queries->shape.size[2] : 0;
  if (!queries || !keys || axes < 1 || axes > AC_ATTENTION_AXES || !ac_shape_equal(queries->shape, keys->shape) ||
      !ac_shape_equal(keys->shape, AC_SHAPE(size[3], size[1], axes)))
    return ac_refuse("attention: %s needs places [heads, tokens, 1 to %d] for both queries and keys",
                     ac_tensor_text(qkv), AC_ATTENTION_AXES);
  return ac_check_same_device("attention", qkv, queries) && ac_check_same_device("attention", qkv, keys);
}

ac_tensor *ac_attention(ac_tensor *qkv, ac_attention_terms terms) {
  if (!qkv || !check_shapes(qkv, terms)) return NULL;
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, qkv->dtype == AC_FLOAT64 ? plain(qkv, terms) : fused(qkv, terms));
}
