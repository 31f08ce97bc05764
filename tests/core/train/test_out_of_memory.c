// Fails each allocation of a training step, and of a validation, in turn.
#include "tests/core/train/shortages.h"

// The trainer has taken a step and done the work once before, so its caches are full and its moments are not 0.
static void sweep_trainer(const char *name, bool (*work)(ac_trainer *, double *), const char *device, sweep s) {
  ac_trainer *trainer = trainer_of(job_on(device));
  double wanted = 0, loss = 0;
  OK(trainer && step(trainer, &loss));
  s.device = trainer->model->device;
  state before = state_of(trainer);
  OK(work(trainer, &wanted));
  state after = state_of(trainer);
  ck_assert(trainer->model->processor->cond == 1 && wanted > 0 && is_in(trainer, &before) == (work != step));
  for (bool struck = true; struck; s.granted++) {
    restore(trainer, &before);
    begin_attempt(&s);
    bool ok = work(trainer, &loss);
    struck = end_attempt(&s, ok);
    require_no_leak(&s);
    REQUIRE(&s, ok || is_in(trainer, &before));
    // A lasting shortage stops the work where a passing one does, so retrying would show nothing new.
    if (!ok && s.failures > 1) continue;
    REQUIRE(&s, ok || work(trainer, &loss));
    REQUIRE(&s, loss == wanted && is_in(trainer, &after));
  }
  report(name, &s, s.what == HOST_OBJECTS ? 1000 : 50);
}

TEST(a_step_can_be_retried_after_any_device_allocation_fails) {
  sweep_trainer("a step", step, "check", (sweep){DEVICE_MEMORY, .failures = 1});
}

TEST(a_step_can_be_retried_after_any_host_allocation_fails) {
  sweep_trainer("a step", step, "cpu", (sweep){HOST_OBJECTS, .failures = 1});
}

TEST(a_step_fails_cleanly_if_memory_never_comes_back) {
  sweep_trainer("a step", step, "check", (sweep){DEVICE_MEMORY, .failures = INT64_MAX});
  sweep_trainer("a step", step, "check", (sweep){HOST_OBJECTS, .failures = INT64_MAX});
}

TEST(a_failed_validation_puts_the_weights_back) {
  sweep_trainer("validation", ac_trainer_validate, "check", (sweep){DEVICE_MEMORY, .failures = 1});
  sweep_trainer("validation", ac_trainer_validate, "cpu", (sweep){HOST_OBJECTS, .failures = 1});
}
