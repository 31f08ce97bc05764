// Fails each allocation in turn while data are opened, a model is built, and its first step is taken.
#include "tests/core/train/shortages.h"

// A first step also fills the caches of frames and of the processor, which a failure must not leave half made.
static void sweep_start(const char *device, sweep s) {
  job j = job_on(device);
  s.device = j.device;
  ac_trainer *unbroken = trainer_of(j);
  double wanted = 0, loss = 0;
  OK(step(unbroken, &wanted));
  state after = state_of(unbroken);
  const char *names = ac_names_join(AC_NAMES(unbroken->model->parameters->keys, unbroken->model->parameters->count));
  for (bool struck = true; struck; s.granted++) {
    ac_scope scope = ac_scope_enter();
    begin_attempt(&s);
    j.data = ac_data_open(ac_value_get(j.config, "data"), NULL);
    ac_trainer *trainer = j.data ? trainer_of(j) : NULL;
    bool ok = step(trainer, &loss);
    struck = end_attempt(&s, ok);
    if (trainer) {
      const ac_value *parameters = trainer->model->parameters;
      REQUIRE(&s, strcmp(ac_names_join(AC_NAMES(parameters->keys, parameters->count)), names) == 0);
      REQUIRE(&s, ok || step(trainer, &loss));
      REQUIRE(&s, loss == wanted && is_in(trainer, &after));
    }
    ac_scope_leave(scope);
    require_no_leak(&s);
  }
  report("starting", &s, s.what == HOST_OBJECTS ? 1000 : 50);
}

TEST(the_start_of_a_job_fails_cleanly) {
  sweep_start("check", (sweep){DEVICE_MEMORY, .failures = 1});
  sweep_start("cpu", (sweep){HOST_OBJECTS, .failures = 1});
}
