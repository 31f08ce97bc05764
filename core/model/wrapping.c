#include "core/model/wrapping.h"

#include <string.h>

#include "core/model/checkpoint.h"
#include "core/nn/periodic.h"
#include "core/nn/weights.h"

// A component written in Lua may have an option of its own by that name.
static bool takes_periodic(const char *kind, const ac_value *component) {
  const ac_component *type =
      ac_value_get(component, "periodic") ? ac_registry_find(kind, ac_get_string(component, "type")) : NULL;
  for (const ac_option *option = type ? type->options : NULL; option && option->name; option++)
    if (option->check == ac_periodic_check) return true;
  return false;
}

// What a file of weights says of the network that wraps. `known` is false for one that is no checkpoint.
typedef struct {
  bool known;
  unsigned axes;
} trained_wrapping;

static bool read_trained(const char *kind, const char *path, bool in_backbone, trained_wrapping *trained) {
  if (!ac_is_checkpoint(path)) return true;
  const ac_value *description = ac_checkpoint_describe(path);
  const ac_layout *layout = description ? ac_checkpoint_layout(path, description) : NULL;
  if (!layout) return ac_explain("%s.weights", kind);
  const ac_value *component = ac_value_get(ac_value_get(description, "architecture"), kind);
  const ac_value *option = ac_value_get(in_backbone ? ac_value_get(component, "backbone") : component, "periodic");
  trained->known = option != NULL;
  return !option || ac_periodic_axes(option, layout->grid, layout->grid->rank, path, &trained->axes);
}

static const ac_value *settle(const char *kind, const ac_value *network, const char *weights, bool in_backbone,
                              const ac_grid *grid) {
  const ac_value *option = ac_value_get(network, "periodic");
  bool is_auto = option->kind == AC_STRING && strcmp(option->string, "auto") == 0;
  unsigned axes = 0, all = (1U << grid->rank) - 1;
  if (!ac_periodic_axes(option, grid, grid->rank, ac_phrase("%s.%speriodic", kind, in_backbone ? "backbone." : ""),
                        &axes))
    return NULL;
  if (weights && (is_auto || option->boolean)) {
    trained_wrapping trained = {0};
    if (!read_trained(kind, weights, in_backbone, &trained)) return NULL;
    if (!trained.known) axes = is_auto ? 0 : all;
    if (trained.known && (is_auto || trained.axes)) axes = trained.axes & all;
  }
  return ac_value_set(ac_value_merge(ac_value_table(), "", network), "periodic", ac_periodic_option(axes, grid));
}

const ac_value *ac_wrapping_settle(const char *kind, const ac_value *component, const ac_grid *grid) {
  if (!component || !grid) return NULL;
  const char *weights = ac_weights_path(kind, component);
  if (takes_periodic(kind, component)) return settle(kind, component, weights, false, grid);
  const ac_value *backbone = ac_value_get(component, "backbone");
  if (!takes_periodic(kind, backbone)) return component;
  return ac_value_set(ac_value_merge(ac_value_table(), "", component), "backbone",
                      settle(kind, backbone, weights, true, grid));
}
