#include "core/tensor/tensor.h"

#include "core/tensor/loop.h"
#include "core/tensor/ops.h"

static void destroy_tensor(void *object) {
  ac_tensor *x = object;
  ac_release(x->storage);
  ac_release(x->node);
  ac_release(x->grad);
}

ac_tensor *ac_tensor_over(ac_storage *storage, void *data, ac_shape shape, ac_dtype dtype) {
  ac_tensor *x = storage && ac_shape_check(shape) ? ac_object_new(sizeof *x, destroy_tensor) : NULL;
  if (!x) return NULL;
  *x = (ac_tensor){.shape = shape, .dtype = dtype, .device = storage->device, .data = data};
  x->storage = ac_retain(storage);
  for (int64_t axis = shape.ndim - 1, stride = 1; axis >= 0; axis--) {
    x->strides[axis] = stride;
    stride *= AC_MAX(shape.size[axis], 1);
  }
  return x;
}

ac_tensor *ac_detach(const ac_tensor *x) {
  ac_tensor *view = x ? ac_tensor_over(x->storage, x->data, x->shape, x->dtype) : NULL;
  if (view) memcpy(view->strides, x->strides, sizeof x->strides);
  return view;
}

ac_tensor *ac_empty(ac_shape shape, ac_dtype dtype, ac_device *device) {
  if (!device || !ac_shape_check(shape)) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_storage *storage = ac_storage_new(device, (size_t)ac_shape_count(shape) * ac_dtype_bytes(dtype));
  return ac_scope_return(scope, storage ? ac_tensor_over(storage, storage->data, shape, dtype) : NULL);
}

void ac_strides_like(const ac_tensor *model, int64_t strides[AC_MAX_AXES]) {
  for (int axis = 0; axis < model->shape.ndim; axis++) {
    strides[axis] = 1;
    for (int other = 0; other < model->shape.ndim; other++) {
      int64_t gap = model->strides[axis] - model->strides[other];
      if (gap > 0 || (gap == 0 && other > axis)) strides[axis] *= AC_MAX(model->shape.size[other], 1);
    }
  }
}

ac_tensor *ac_empty_like(const ac_tensor *model) {
  ac_tensor *x = model ? ac_empty(model->shape, model->dtype, model->device) : NULL;
  if (x) ac_strides_like(model, x->strides);
  return x;
}

ac_tensor *ac_full(ac_shape shape, double value, ac_dtype dtype, ac_device *device) {
  ac_tensor *x = ac_empty(shape, dtype, device);
  return ac_fill(x, value) ? x : NULL;
}

ac_tensor *ac_zeros(ac_shape shape, ac_dtype dtype, ac_device *device) { return ac_full(shape, 0, dtype, device); }

ac_tensor *ac_from_host(const void *data, ac_shape shape, ac_dtype dtype, ac_device *device) {
  ac_tensor *x = data ? ac_empty(shape, dtype, device) : NULL;
  return x && (!ac_tensor_count(x) || device->backend->upload(device, x->data, data, ac_tensor_bytes(x))) ? x : NULL;
}

ac_tensor *ac_normal_rows(const ac_stream *streams, ac_shape shape, ac_device *device) {
  if (shape.ndim < 1) return ac_refuse("normal draws by rows need at least one axis");
  ac_tensor *x = ac_empty(shape, AC_FLOAT32, device);
  if (!x || !ac_tensor_count(x)) return x;
  const ac_tensor *keys = ac_from_host(streams, AC_SHAPE(shape.size[0]), AC_INT64, device);
  if (!keys) return NULL;
  ac_normal_call call = {
      .rows = shape.size[0], .length = ac_tensor_count(x) / shape.size[0], .streams = keys->data, .out = x->data};
  return AC_RUN(device, normal, &call) ? x : NULL;
}

ac_tensor *ac_normal(ac_stream stream, ac_shape shape, ac_device *device) {
  if (!ac_shape_check(shape)) return NULL;
  return ac_reshape(ac_normal_rows(&stream, AC_SHAPE(1, ac_shape_count(shape)), device), shape);
}

bool ac_is_contiguous(const ac_tensor *x) {
  for (int64_t axis = x->shape.ndim - 1, stride = 1; axis >= 0; stride *= x->shape.size[axis--])
    if (x->shape.size[axis] != 1 && x->strides[axis] != stride) return ac_tensor_count(x) == 0;
  return true;
}

bool ac_check_same_device(const char *action, const ac_tensor *a, const ac_tensor *b) {
  return a->device == b->device || ac_refuse("%s: one tensor is on %s and another on %s; move one with to()", action,
                                             a->device->name, b->device->name);
}

const char *ac_tensor_text(const ac_tensor *x) {
  return ac_phrase("%s%s", ac_dtype_name(x->dtype), ac_shape_text(x->shape));
}

const void *ac_to_host(const ac_tensor *x, ac_dtype dtype) {
  const ac_tensor *host = ac_contiguous(ac_cast(ac_to(ac_detach(x), ac_cpu()), dtype));
  return host ? host->data : NULL;
}

bool ac_item(const ac_tensor *x, double *value) {
  if (!x) return false;
  if (ac_tensor_count(x) != 1)
    return ac_refuse("item: expected a tensor of one element, got %s; index or reduce it first", ac_tensor_text(x));
  if (ac_dtype_is_complex(x->dtype))
    return ac_refuse("cannot turn %s into float64; take its real(), imag() or abs()", ac_tensor_text(x));
  double element = 0; // room for any real type
  if (!x->device->backend->download(x->device, &element, x->data, ac_dtype_bytes(x->dtype))) return false;
  ac_convert(value, AC_FLOAT64, 1, &element, x->dtype, 1, 1);
  return true;
}

static bool run_copy(ac_tensor *to, ac_argument from) {
  ac_loop loop = ac_loop_over(to, &from, 1);
  to->storage->version++;
  return !ac_tensor_count(to) || AC_RUN(to->device, copy, &loop);
}

// Brings a dense copy to another device, by way of the host.
static const ac_tensor *transfer(const ac_tensor *from, ac_device *device) {
  from = ac_contiguous(ac_detach(from));
  if (from && from->device != ac_cpu()) {
    ac_tensor *host = ac_empty(from->shape, from->dtype, ac_cpu());
    size_t bytes = ac_tensor_bytes(from);
    from =
        host && (!bytes || from->device->backend->download(from->device, host->data, from->data, bytes)) ? host : NULL;
  }
  return from && device != ac_cpu() ? ac_from_host(from->data, from->shape, from->dtype, device) : from;
}

static bool copy_into(ac_tensor *to, const ac_tensor *from) {
  ac_shape both;
  if (!ac_shape_broadcast(to->shape, from->shape, &both) || !ac_shape_equal(both, to->shape))
    return ac_refuse("cannot copy %s into %s", ac_tensor_text(from), ac_tensor_text(to));
  if (ac_dtype_is_complex(from->dtype) && !ac_dtype_is_complex(to->dtype))
    return ac_refuse("cannot turn %s into %s; take its real(), imag() or abs()", ac_tensor_text(from),
                     ac_dtype_name(to->dtype));
  if (from->device != to->device && !(from = transfer(from, to->device))) return false;
  if (ac_dtype_is_complex(to->dtype)) {
    from = ac_as_real(ac_cast(ac_detach(from), ac_dtype_complex(from->dtype)));
    to = ac_as_real(ac_detach(to));
  }
  return to && from && run_copy(to, (ac_argument){.tensor = from});
}

bool ac_copy_into(ac_tensor *to, const ac_tensor *from) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, to && from && copy_into(to, from));
}

bool ac_fill(ac_tensor *to, double value) {
  if (!to) return false;
  if (!ac_dtype_is_complex(to->dtype)) return run_copy(to, (ac_argument){.constant = value});
  ac_scope scope = ac_scope_enter();
  ac_tensor *parts = ac_as_real(ac_detach(to));
  return ac_scope_finish(scope, ac_fill(parts, 0) && (value == 0 || ac_fill(ac_select(parts, -1, 0), value)));
}
