// Work that waits, in order, until the host asks for a result.
#include <stdlib.h>
#include <string.h>

#include "tests/support/checking/state.h"

bool ac_checking_drain(ac_checking_state *state) {
  // The host's kernels stand in for a device's, which would need none of the host's memory.
  ac_shortage shortage = ac_object_stage_shortage((ac_shortage){0});
  int done = 0;
  for (; done < state->controls.queued; done++) {
    const ac_checking_job *job = &state->jobs[done];
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, job->run(job))) break;
    state->controls.launched += job->is_kernel;
    if (job->owned) state->staged -= job->range.bytes;
    free(job->owned);
  }
  state->controls.queued -= done;
  memmove(state->jobs, state->jobs + done, (size_t)state->controls.queued * sizeof *state->jobs);
  ac_object_stage_shortage(shortage);
  return state->controls.queued == 0;
}

bool ac_checking_enqueue(ac_checking_state *state, const ac_checking_job *job) {
  bool full = state->controls.queued == AC_CHECKING_MOST_JOBS || state->staged >= AC_CHECKING_MOST_STAGED;
  if (full && !ac_checking_drain(state)) return false;
  state->jobs[state->controls.queued++] = *job;
  if (job->owned) state->staged += job->range.bytes;
  return true;
}
