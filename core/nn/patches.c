#include "core/nn/patches.h"

// The number of space axes, or 0 on failure.
static int space_axes(const char *action, const ac_tensor *x, int64_t size) {
  if (!x) return 0;
  if (x->shape.ndim >= 3 && x->shape.ndim <= 5 && size >= 1) return x->shape.ndim - 2;
  (void)ac_refuse("%s: expected [batch, *grid, channel] with 1 to 3 space axes and a positive size, got %s and %lld",
                  action, ac_shape_text(x->shape), (long long)size);
  return 0;
}

ac_tensor *ac_patch(ac_tensor *x, int64_t size) {
  int axes = space_axes("patch", x, size);
  if (!axes || size == 1) return axes ? x : NULL;
  ac_shape split = {2 * axes + 2, {x->shape.size[0]}}, patched = x->shape;
  int order[AC_MAX_AXES] = {0};
  for (int a = 1; a <= axes; a++) {
    if (x->shape.size[a] % size)
      return ac_refuse("a patch of %lld does not divide the grid %s", (long long)size, ac_shape_text(ac_grid_of(x)));
    split.size[2 * a - 1] = patched.size[a] = x->shape.size[a] / size;
    split.size[2 * (int64_t)a] = size;
    patched.size[axes + 1] *= size;
    order[a] = 2 * a - 1, order[axes + 1 + a] = 2 * a;
  }
  split.size[2 * axes + 1] = x->shape.size[axes + 1];
  order[axes + 1] = 2 * axes + 1;
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, ac_reshape(ac_permute(ac_reshape(x, split), order), patched));
}

ac_tensor *ac_unpatch(ac_tensor *x, int64_t size) {
  int axes = space_axes("unpatch", x, size);
  if (!axes || size == 1) return axes ? x : NULL;
  ac_shape split = x->shape, whole = x->shape;
  int order[AC_MAX_AXES] = {0};
  for (int a = 1; a <= axes; a++) {
    if (whole.size[axes + 1] % size)
      return ac_refuse("the channels of %s do not fill patches of %lld", ac_shape_text(x->shape), (long long)size);
    split.size[axes + 1] = whole.size[axes + 1] /= size;
    split.size[split.ndim++] = size;
    whole.size[a] *= size;
    order[2 * a - 1] = a, order[2 * (int64_t)a] = axes + 1 + a;
  }
  order[2 * axes + 1] = axes + 1;
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, ac_reshape(ac_permute(ac_reshape(x, split), order), whole));
}

ac_tensor *ac_upsample(ac_tensor *x, int64_t factor) {
  int axes = space_axes("upsample", x, factor);
  if (!axes) return NULL;
  ac_shape single = x->shape, repeated = x->shape, whole = x->shape;
  for (int a = axes; a >= 1; a--) {
    single = ac_shape_splice(single, a + 1, a + 1, AC_SHAPE(1));
    repeated = ac_shape_splice(repeated, a + 1, a + 1, AC_SHAPE(factor));
    whole.size[a] *= factor;
  }
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, ac_reshape(ac_broadcast_to(ac_reshape(x, single), repeated), whole));
}

ac_tensor *ac_pad_grid(ac_tensor *x, int64_t multiple, unsigned periodic) {
  int axes = space_axes("pad", x, multiple);
  if (!axes) return NULL;
  ac_scope scope = ac_scope_enter();
  for (int a = 1; a <= axes; a++) {
    // An axis that is shorter than its padding wraps more than once.
    while (x && x->shape.size[a] % multiple) {
      ac_shape extra = x->shape;
      extra.size[a] = multiple - x->shape.size[a] % multiple;
      ac_tensor *end = periodic >> (a - 1) & 1 ? ac_slice(x, a, 0, AC_MIN(extra.size[a], x->shape.size[a]))
                                               : ac_zeros(extra, x->dtype, x->device);
      x = ac_concat(AC_TENSORS(x, end), a);
    }
  }
  return ac_scope_return(scope, x);
}

ac_tensor *ac_crop_grid(ac_tensor *x, ac_shape grid) {
  for (int a = 0; a < grid.ndim; a++) x = ac_slice(x, a + 1, 0, grid.size[a]);
  return x;
}
