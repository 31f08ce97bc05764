#include "core/source/request.h"

#include <string.h>

#include "core/base/text.h"

ac_request *ac_data_requests(const ac_value *data, int *count) {
  static const char *const keys[] = {"fields", "forcings", "diagnostics"};
  const ac_value *lists[AC_COUNT(keys)];
  int most = 1;
  for (int k = 0; k < AC_COUNT(keys); k++)
    if ((lists[k] = ac_value_get(data, keys[k]))) most += lists[k]->count;
  ac_request *requests = ac_array_new(most, sizeof *requests);
  *count = 0;
  if (!requests) return NULL;
  for (int k = 0; k < AC_COUNT(keys); k++) {
    for (int i = 0; lists[k] && i < lists[k]->count; i++) {
      const char *name = lists[k]->items[i]->string;
      bool clock = !strcmp(keys[k], "forcings") && (!strcmp(name, "time_of_day") || !strcmp(name, "time_of_year"));
      if (!clock) requests[(*count)++] = (ac_request){name, keys[k]};
    }
  }
  const char *weights = ac_get_string(data, "weights");
  if (weights && strcmp(weights, "none") != 0 && strcmp(weights, "latitude") != 0)
    requests[(*count)++] = (ac_request){weights, "weights"};
  return requests;
}

bool ac_data_needs(const ac_value *data, const char *name) {
  if (!ac_value_get(data, "fields")) return true;
  ac_scope scope = ac_scope_enter();
  int count = 0;
  const ac_request *requests = ac_data_requests(data, &count);
  return ac_scope_finish(scope, !requests || ac_names_find(AC_NAMES(requests, count), name) >= 0);
}
