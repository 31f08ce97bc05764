// The registry of named components: processors, encoders, losses, scores, optimizers, simulators, readers and ops.
// A component's file registers it when the library loads, so there is no central list to join.
#ifndef AC_BASE_REGISTRY_H
#define AC_BASE_REGISTRY_H

#include "core/base/options.h"

// Each kind has its own structure, which starts with this one.
typedef struct {
  const char *name;
  const char *kind;
  const char *help;         // one line
  const ac_option *options; // NULL if it has none
  char code[24];            // the digest of a network that is written in Lua; otherwise empty
} ac_component;

// Adds a component, or replaces the one of that kind and name. It must stay valid for the life of the process.
bool ac_registry_add(const ac_component *component);
// The component's full structure, or an error that suggests the nearest name.
const void *ac_registry_find(const char *kind, const char *name);
// The names of one kind, in order. The list belongs to the current scope.
ac_names ac_registry_names(const char *kind);

// Registers a static structure that starts with an ac_component.
#define AC_REGISTER(variable)                                                                                          \
  __attribute__((constructor)) static void register_##variable(void) {                                                 \
    ac_registry_add((const ac_component *)&(variable));                                                                \
  }

#endif
