// The optimizer's step: one pass for the gradient's norm, and one for everything else.
#include "core/backend/cpu/vector/vector.h"

enum { BLOCK = 4096 };

typedef struct {
  const ac_update_call *call;
  double *squares; // one sum per block
  double scale;    // from clipping
} update_job;

#define DEFINE_TASKS(real)                                                                                             \
  static void square_##real(const void *context, int64_t index, void *scratch) {                                       \
    (void)scratch;                                                                                                     \
    const update_job *job = context;                                                                                   \
    const real *g = job->call->gradient;                                                                               \
    int64_t end = AC_MIN((index + 1) * BLOCK, job->call->count);                                                       \
    double sum = 0;                                                                                                    \
    _Pragma("omp simd reduction(+ : sum)") for (int64_t i = index * BLOCK; i < end; i++) sum += (double)g[i] * g[i];   \
    job->squares[index] = sum;                                                                                         \
  }                                                                                                                    \
                                                                                                                       \
  static void update_##real(const void *context, int64_t index, void *scratch) {                                       \
    (void)scratch;                                                                                                     \
    const update_job *job = context;                                                                                   \
    const ac_update_call *c = job->call;                                                                               \
    const real *gradient = c->gradient;                                                                                \
    real *p = c->parameters, *m = c->first, *v = c->second, *average = c->average;                                     \
    int64_t first = index * BLOCK, end = AC_MIN(first + BLOCK, c->count);                                              \
    real scale = (real)job->scale, coupled = c->rule == AC_UPDATE_ADAMW ? 0 : (real)c->weight_decay;                   \
    real shrink = c->rule == AC_UPDATE_ADAMW ? (real)(1 - c->rate * c->weight_decay) : 1;                              \
    real beta1 = (real)c->beta1, beta2 = (real)c->beta2, rest1 = (real)(1 - c->beta1), rest2 = (real)(1 - c->beta2);   \
    if (c->rule == AC_UPDATE_SGD) {                                                                                    \
      real rate = (real)c->rate;                                                                                       \
      _Pragma("omp simd") for (int64_t i = first; i < end; i++) {                                                      \
        m[i] = beta1 * m[i] + (scale * gradient[i] + coupled * p[i]);                                                  \
        p[i] -= rate * m[i];                                                                                           \
      }                                                                                                                \
    } else {                                                                                                           \
      real rate = (real)(c->rate / (1 - pow(c->beta1, (double)c->step + 1))), epsilon = (real)c->epsilon;              \
      real unbias = (real)(1 / sqrt(1 - pow(c->beta2, (double)c->step + 1)));                                          \
      _Pragma("omp simd") for (int64_t i = first; i < end; i++) {                                                      \
        real g = scale * gradient[i] + coupled * p[i];                                                                 \
        m[i] = beta1 * m[i] + rest1 * g;                                                                               \
        v[i] = beta2 * v[i] + rest2 * g * g;                                                                           \
        p[i] = shrink * p[i] - rate * m[i] / (ac_sqrt_##real(v[i]) * unbias + epsilon);                                \
      }                                                                                                                \
    }                                                                                                                  \
    if (!average) return;                                                                                              \
    real share = (real)(1 - c->average_decay);                                                                         \
    if (c->step == 0) memcpy(average + first, p + first, (size_t)(end - first) * sizeof *p);                           \
    _Pragma("omp simd") for (int64_t i = first; i < end; i++) average[i] += share * (p[i] - average[i]);               \
  }

DEFINE_TASKS(float)
DEFINE_TASKS(double)

bool AC_PER_ISA(update)(ac_device *device, const ac_update_call *call) {
  ac_scope scope = ac_scope_enter();
  bool single = call->dtype == AC_FLOAT32;
  int64_t blocks = ac_divide_up(call->count, BLOCK);
  update_job job = {call, ac_workspace(device, (size_t)blocks * sizeof(double)), 1};
  if (!job.squares || !ac_cpu_run(single ? square_float : square_double, &job, blocks, (double)call->count, 0))
    return ac_scope_finish(scope, false);
  double sum = 0;
  for (int64_t i = 0; i < blocks; i++) sum += job.squares[i];
  *call->norm = sqrt(sum);
  if (call->clip > 0) job.scale = fmin(1, call->clip / (*call->norm + 1e-6));
  return ac_scope_finish(scope, !isfinite(sum) || ac_cpu_run(single ? update_float : update_double, &job, blocks,
                                                             8.0 * (double)call->count, 0));
}
