// What lies behind the handles of autocast.h. Each is an object that the caller holds one reference to.
#ifndef AC_EMBED_HANDLES_H
#define AC_EMBED_HANDLES_H

#include <fenv.h>

#include "core/embed/autocast.h"
#include "core/model/model.h"

struct autocast_model {
  ac_model *model;
};

// A call from the host has a scope and a floating-point mode of its own: simulations often trap on the NaN that we use
// for missing values.
typedef struct {
  ac_scope scope;
  fenv_t hosts;
} ac_embed_call;

static inline ac_embed_call ac_embed_enter(void) {
  ac_embed_call call = {.scope = ac_scope_enter()};
  fegetenv(&call.hosts);
  fesetenv(FE_DFL_ENV);
  return call;
}

// Keeps `handle`, which may be NULL, for the caller.
static inline void *ac_embed_leave(const ac_embed_call *call, void *handle) {
  ac_retain(handle);
  ac_scope_leave(call->scope);
  fesetenv(&call->hosts);
  return handle;
}

// Gives a call's status, and puts the function's name before its error.
static inline int ac_embed_finish(const ac_embed_call *call, bool ok, const char *function) {
  ac_embed_leave(call, NULL);
  if (ok) return AUTOCAST_OK;
  ac_error_add_context("%s", function);
  return autocast_status();
}

#endif
