// The most arithmetic that this instruction set can do: independent multiply-adds, all in registers.
#include "core/backend/cpu/vector/vector.h"
#include "core/base/log.h"

enum { CHAINS = 12, ROUNDS = 1 << 18, TASKS_PER_THREAD = 32, TRIALS = 9 };

static void multiply_and_add(const void *args, int64_t index, void *scratch) {
  const float factor = *(const float *)args;
  ac_vector chains[CHAINS], total = {0};
  for (int i = 0; i < CHAINS; i++) chains[i] = total + (float)(index + i);
  for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * factor + factor;
  }
  for (int i = 0; i < CHAINS; i++) total += chains[i];
  ac_store(scratch, total, AC_LANES);
}

double AC_PER_ISA(peak)(void) {
  int64_t tasks = TASKS_PER_THREAD * (int64_t)ac_cpu_threads();
  double best = 0, work = (double)tasks * ROUNDS * CHAINS * AC_LANES;
  for (int trial = 0; trial < TRIALS; trial++) {
    double started = ac_seconds();
    if (!ac_cpu_run(multiply_and_add, &(float){0.5f}, tasks, work, sizeof(ac_vector))) return 0;
    best = fmax(best, work / (ac_seconds() - started));
  }
  return best;
}
