#include "core/ensemble/part_ensemble.h"

#include "core/base/log.h"
#include "core/source/breaks.h"

const ac_value *ac_leads_check(const ac_value *value, const char *path) {
  static const ac_option number = {.name = "", .type = AC_OPTION_INTEGER, AC_RANGE(1, AC_MAX_STEPS)};
  if (value->kind == AC_STRING && strcmp(value->string, "all") == 0) return value;
  const ac_value *checked = ac_option_check(&number, value, path);
  if (checked || ac_error_status() != AC_REFUSED) return checked;
  return ac_refuse("%s: expected %s, or \"all\", got %s", path, ac_option_describe(&number), ac_value_describe(value));
}

// The last call may predict frames past the last lead, and needs the data's forcings for those too.
static ac_starts *drop_unforced(ac_starts *starts, const ac_data *data, int64_t stride, int64_t leads,
                                const char *stage) {
  if (!starts || !data->layout->roles[AC_FORCINGS].count) return starts;
  int64_t reach = ac_rollout_reach(data->layout, stride, leads), kept = 0;
  for (int64_t i = 0; i < starts->count; i++)
    if (starts->items[i].frame + reach < ac_unbroken_end(data->source, starts->items[i]))
      starts->items[kept++] = starts->items[i];
  if (kept && kept < starts->count)
    ac_log("warning: %s.starts: %lld are left out, since they would need forcings from beyond the data's end or a gap",
           stage, (long long)(starts->count - kept));
  if (kept) starts->count = kept; // otherwise the ensemble refuses them, with the remedy
  return starts;
}

ac_ensemble *ac_ensemble_of_part(ac_model *model, ac_data *data, ac_part part, const ac_value *options,
                                 const char *stage, int64_t seed) {
  const ac_value *chosen = ac_value_get(options, "starts");
  bool to_ends = ac_get_string(options, "leads") != NULL;
  bool all = !to_ends && chosen->kind == AC_STRING && strcmp(chosen->string, "all") == 0;
  int64_t every = ac_get_integer(options, "every"), leads = to_ends ? 1 : ac_get_integer(options, "leads");
  if (every > 1 && !all)
    return ac_refuse("%s.every: it thins starts = \"all\" only%s; remove it", stage,
                     to_ends ? ", which leads = \"all\" rules out" : "");
  const ac_dataset *set =
      ac_dataset_new(data, part, leads, to_ends ? "use longer trajectories" : ac_phrase("%s.leads", stage));
  if (!set) return NULL;
  ac_starts *starts = all ? ac_starts_of_windows(set, every)
                      : chosen->kind == AC_STRING
                          ? ac_starts_first(set)
                          : ac_starts_listed(data, chosen, set->ranges, leads, ac_phrase("%s.starts", stage));
  bool is_range = !to_ends && chosen->count == 1 && chosen->items[0]->kind == AC_TABLE;
  if (all || is_range) starts = drop_unforced(starts, data, ac_get_integer(options, "stride"), leads, stage);
  if (!starts) return NULL;
  if (!starts->count) return ac_refuse("%s.every: each of the starts that it picks would cross a gap; lower it", stage);
  return to_ends ? ac_ensemble_to_ends(model, data, starts, set->ranges, options, stage, seed)
                 : ac_ensemble_new(model, data, starts, leads, options, stage, seed);
}
