#include "core/tensor/shape.h"

bool ac_shape_check(ac_shape shape) {
  if (shape.ndim > AC_MAX_AXES) return ac_refuse("a tensor has at most %d axes, not %d", AC_MAX_AXES, shape.ndim);
  double count = 1;
  for (int i = 0; i < shape.ndim; i++) {
    if (shape.size[i] < 0) return ac_refuse("the shape %s has a negative size", ac_shape_text(shape));
    count *= (double)AC_MAX(shape.size[i], 1);
  }
  return count <= 0x1p56 || ac_refuse("the shape %s has too many elements", ac_shape_text(shape));
}

int64_t ac_shape_count(ac_shape shape) {
  int64_t count = 1;
  for (int i = 0; i < AC_MIN(shape.ndim, AC_MAX_AXES); i++) count *= shape.size[i];
  return count;
}

bool ac_shape_equal(ac_shape a, ac_shape b) {
  return a.ndim == b.ndim && memcmp(a.size, b.size, (size_t)AC_MIN(a.ndim, AC_MAX_AXES) * sizeof *a.size) == 0;
}

ac_shape ac_shape_part(ac_shape shape, int first, int end) {
  ac_shape part = {0};
  for (int i = AC_MAX(first, 0); i < AC_MIN(end, AC_MAX_AXES); i++) part.size[part.ndim++] = shape.size[i];
  return part;
}

ac_shape ac_shape_join(ac_shape a, ac_shape b) {
  for (int i = 0; i < b.ndim && a.ndim + i < AC_MAX_AXES; i++) a.size[a.ndim + i] = b.size[i];
  a.ndim += b.ndim;
  return a;
}

ac_shape ac_shape_splice(ac_shape shape, int first, int end, ac_shape middle) {
  return ac_shape_join(ac_shape_join(ac_shape_part(shape, 0, first), middle), ac_shape_part(shape, end, shape.ndim));
}

bool ac_shape_broadcast(ac_shape a, ac_shape b, ac_shape *both) {
  *both = (ac_shape){.ndim = AC_MAX(a.ndim, b.ndim)};
  for (int back = 1; back <= both->ndim; back++) {
    int64_t from_a = back <= a.ndim ? a.size[a.ndim - back] : 1, from_b = back <= b.ndim ? b.size[b.ndim - back] : 1;
    if (from_a != from_b && from_a != 1 && from_b != 1) return false;
    both->size[both->ndim - back] = from_a == 1 ? from_b : from_a;
  }
  return true;
}

bool ac_shape_resolve(ac_shape present, ac_shape *wanted) {
  ac_shape known = *wanted;
  int open = -1;
  for (int i = 0; i < AC_MIN(known.ndim, AC_MAX_AXES) && open < 0; i++)
    if (known.size[i] == -1) known.size[open = i] = 1;
  if (!ac_shape_check(known)) return false;
  int64_t count = ac_shape_count(present);
  if (open >= 0 && ac_shape_count(known) > 0) known.size[open] = count / ac_shape_count(known);
  if (ac_shape_count(known) != count)
    return ac_refuse("cannot reshape %s, which has %lld elements, to %s", ac_shape_text(present), (long long)count,
                     ac_shape_text(*wanted));
  *wanted = known;
  return true;
}

const char *ac_shape_text(ac_shape shape) {
  const char *text = "";
  for (int i = 0; i < AC_MIN(shape.ndim, AC_MAX_AXES); i++)
    text = ac_phrase("%s%s%lld", text, i ? ", " : "", (long long)shape.size[i]);
  return ac_phrase("[%s]", text);
}
