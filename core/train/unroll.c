#include "core/train/unroll.h"

#include "core/base/options.h"

static const ac_value *check_phases(const ac_value *list, const char *path) {
  static const ac_option pair = {.name = "", .type = AC_OPTION_INTEGER, .list = true, AC_RANGE(1, 1e12)};
  ac_value *checked = ac_value_list();
  for (int64_t i = 0, before = 0; checked && i < list->count; i++) {
    const ac_value *phase = ac_option_check(&pair, list->items[i], path);
    if (!phase) return NULL;
    if (phase->count != 2 || phase->items[0]->integer <= before || phase->items[1]->integer > 1000000)
      return ac_refuse(
          "%s: expected pairs { first step, calls } with rising steps, as in { { 1, 1 }, { 500, 4 } }; got %s", path,
          ac_value_describe(list));
    before = phase->items[0]->integer;
    checked = ac_value_append(checked, phase);
  }
  return checked;
}

const ac_value *ac_unroll_check(const ac_value *value, const char *path) {
  bool listed = value->kind == AC_LIST && value->count;
  if (listed && value->items[0]->kind == AC_LIST) return check_phases(value, path);
  return ac_option_check(&(ac_option){.name = "", .type = AC_OPTION_INTEGER, .list = listed, AC_RANGE(1, 1e6)}, value,
                         path);
}

int64_t ac_unroll_most(const ac_value *unroll) {
  int64_t most = AC_MAX(1, unroll->integer);
  for (int i = 0; i < unroll->count; i++) {
    const ac_value *phase = unroll->items[i];
    most = AC_MAX(most, (phase->count ? phase->items[1] : phase)->integer);
  }
  return most;
}

int64_t ac_unroll_at(const ac_value *unroll, int64_t step, int64_t steps) {
  if (!unroll->count) return unroll->integer;
  if (!unroll->items[0]->count) return unroll->items[AC_MIN(step, steps - 1) * unroll->count / steps]->integer;
  int64_t calls = 1;
  for (int i = 0; i < unroll->count && unroll->items[i]->items[0]->integer <= step + 1; i++)
    calls = unroll->items[i]->items[1]->integer;
  return calls;
}
