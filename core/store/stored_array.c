#include "core/store/stored_array.h"

bool ac_stored_array_read(ac_stored_array *array, const ac_packing *packing, const int64_t *start,
                          const int64_t *extent, float *out) {
  int64_t total = 1;
  for (int i = 0; i < array->rank; i++) total *= extent[i];
  if (!total) return true;
  ac_packing own = packing ? *packing : ac_packing_plain(array->type);
  bool direct = array->type == AC_FLOAT32 && ac_packing_is_float32(&own);
  ac_scope scope = ac_scope_enter();
  void *stored = direct ? out : ac_array_new(total, ac_dtype_bytes(array->type));
  bool ok = stored && array->read(array, start, extent, stored);
  if (ok && !direct) ac_packing_decode(&own, stored, total, out);
  return ac_scope_finish(scope, ok);
}

const char *ac_stored_array_describe(const ac_stored_array *array) {
  const char *text = "";
  for (int i = 0; i < array->rank; i++) text = ac_phrase("%s%s%lld", text, i ? ", " : "", (long long)array->shape[i]);
  return ac_phrase("[%s]", text);
}
