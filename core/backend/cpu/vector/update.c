// The optimizer's step: one pass for the gradient's norm, and one for everything else.
#include "core/backend/cpu/vector/vector.h"
#include "core/backend/update_rule.h"

enum { BLOCK = 4096 };

typedef struct {
  const ac_update_call *call;
  double *squares; // one sum per block
  double scale;    // from clipping
} update_args;

#define DEFINE_TASKS(real)                                                                                             \
  static void square_##real(const void *context, int64_t index, void *scratch) {                                       \
    (void)scratch;                                                                                                     \
    const update_args *args = context;                                                                                 \
    const real *g = args->call->gradient;                                                                              \
    int64_t end = AC_MIN((index + 1) * BLOCK, args->call->count);                                                      \
    double sum = 0;                                                                                                    \
    _Pragma("omp simd reduction(+ : sum)") for (int64_t i = index * BLOCK; i < end; i++) sum += (double)g[i] * g[i];   \
    args->squares[index] = sum;                                                                                        \
  }                                                                                                                    \
                                                                                                                       \
  static void update_##real(const void *context, int64_t index, void *scratch) {                                       \
    (void)scratch;                                                                                                     \
    const update_args *args = context;                                                                                 \
    const ac_update_call *c = args->call;                                                                              \
    const real *gradient = c->gradient;                                                                                \
    real *p = c->parameters, *m = c->first, *v = c->second, *average = c->average;                                     \
    int64_t first = index * BLOCK, end = AC_MIN(first + BLOCK, c->count);                                              \
    const ac_update_##real terms = ac_update_terms_##real(c);                                                          \
    real scale = (real)args->scale, share = terms.share;                                                               \
    if (c->rule == AC_UPDATE_SGD) {                                                                                    \
      _Pragma("omp simd") for (int64_t i = first; i < end; i++)                                                        \
          ac_sgd_##real(&terms, scale, gradient[i], p + i, m + i);                                                     \
    } else {                                                                                                           \
      _Pragma("omp simd") for (int64_t i = first; i < end; i++)                                                        \
          ac_adam_##real(&terms, scale, gradient[i], p + i, m + i, v + i);                                             \
    }                                                                                                                  \
    if (!average) return;                                                                                              \
    if (c->step == 0) memcpy(average + first, p + first, (size_t)(end - first) * sizeof *p);                           \
    _Pragma("omp simd") for (int64_t i = first; i < end; i++) average[i] += share * (p[i] - average[i]);               \
  }

DEFINE_TASKS(float)
DEFINE_TASKS(double)

bool AC_PER_ISA(update)(ac_device *device, const ac_update_call *call) {
  ac_scope scope = ac_scope_enter();
  bool single = call->dtype == AC_FLOAT32;
  int64_t blocks = ac_divide_up(call->count, BLOCK);
  update_args args = {call, ac_workspace(device, (size_t)blocks * sizeof(double)), 1};
  if (!args.squares || !ac_cpu_run(single ? square_float : square_double, &args, blocks, (double)call->count, 0))
    return ac_scope_finish(scope, false);
  double sum = 0;
  for (int64_t i = 0; i < blocks; i++) sum += args.squares[i];
  *call->norm = sqrt(sum);
  args.scale = ac_clip_scale(call->clip, *call->norm);
  return ac_scope_finish(scope, !isfinite(sum) || ac_cpu_run(single ? update_float : update_double, &args, blocks,
                                                             8.0 * (double)call->count, 0));
}
