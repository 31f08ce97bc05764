#include "core/model/rollout_options.h"

#include "core/base/log.h"

static const ac_option model_options[] = {AC_MODEL_OPTIONS, {0}};

static bool affects_rollouts(const ac_option *schema, const char *key) {
  for (const ac_option *option = schema; option && option->name; option++)
    if (strcmp(option->name, key) == 0) return option->affects == AC_AFFECTS_ROLLOUTS;
  return false;
}

const ac_value *ac_rollout_options_replace(const ac_value *architecture, const ac_value *sampling) {
  if (!architecture || (sampling->kind == AC_LIST && !sampling->count)) return architecture;
  if (sampling->kind != AC_TABLE)
    return ac_refuse("processor: expected a table such as { steps = 50 }, got %s", ac_value_describe(sampling));
  const ac_value *processor = ac_value_get(architecture, "processor");
  if (!processor) return ac_refuse("processor: this is an autoencoder, which has none; remove this key");
  const ac_component *type = ac_registry_find("processor", ac_get_string(processor, "type"));
  if (!type) return NULL;
  for (int i = 0; i < sampling->count; i++)
    if (!affects_rollouts(type->options, sampling->keys[i]))
      return ac_refuse("processor.%s: a trained %s cannot be given this option; remove it", sampling->keys[i],
                       type->name);
  processor = ac_value_merge(ac_value_merge(ac_value_table(), "", processor), "", sampling);
  const ac_value *changed = ac_value_set(ac_value_merge(ac_value_table(), "", architecture), "processor", processor);
  return changed ? ac_options_check(model_options, changed, "") : NULL;
}

static ac_value *copy_options(const ac_option *schema, const ac_value *stored, const ac_value *other) {
  ac_value *copy = ac_value_table();
  for (int i = 0; i < stored->count; i++)
    if (!affects_rollouts(schema, stored->keys[i])) copy = ac_value_set(copy, stored->keys[i], stored->items[i]);
  for (int i = 0; i < other->count; i++)
    if (affects_rollouts(schema, other->keys[i])) copy = ac_value_set(copy, other->keys[i], other->items[i]);
  return copy;
}

const ac_value *ac_rollout_options_copy(const ac_value *stored, const ac_value *other) {
  if (!stored) return NULL;
  ac_value *copy = copy_options(model_options, stored, other);
  const ac_value *processor = ac_value_get(stored, "processor"), *changed = ac_value_get(other, "processor");
  if (!processor || !changed) return copy;
  const ac_component *type = ac_registry_find("processor", ac_get_string(changed, "type"));
  return type ? ac_value_set(copy, "processor", copy_options(type->options, processor, changed)) : NULL;
}

bool ac_drop_stale_calibration(ac_model *model, const ac_value *before, const ac_value *now) {
  bool same = true;
  if (model->calibration && !ac_values_equal(before, now, &same)) return false;
  if (same) return true;
  ac_log("the checkpoint's calibration is dropped, since it was fitted to rollouts with other options");
  model->calibration = NULL;
  return true;
}
