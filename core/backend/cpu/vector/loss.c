// Ensemble losses with their gradients, a block of points at a time, in double.
#include "core/backend/cpu/vector/vector.h"

enum { BLOCK = 256 };

typedef struct {
  const ac_loss_call *call;
  double *sums; // one per block
} loss_args;

AC_INLINE double sign(double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0; }

// Each fills `losses` [count] and `slopes` [members, BLOCK] from the members' errors.
static void mean_loss(const ac_loss_call *call, const double *errors, int64_t count, double *losses, double *slopes) {
  double share = 1 / (double)call->members;
  for (int64_t m = 0; m < call->members; m++)
    for (int64_t i = 0; i < count; i++) losses[i] += errors[m * BLOCK + i];
  for (int64_t i = 0; i < count; i++) {
    double error = losses[i] * share;
    slopes[i] = share * (call->kind == AC_LOSS_SQUARE ? 2 * error : sign(error));
    losses[i] = call->kind == AC_LOSS_SQUARE ? error * error : fabs(error);
  }
  for (int64_t m = 1; m < call->members; m++) memcpy(slopes + m * BLOCK, slopes, (size_t)count * sizeof *slopes);
}

// Of two equal members the earlier counts as the lower, as in a stable sort.
static void crps_loss(const ac_loss_call *call, const double *errors, int64_t count, double *losses, double *slopes) {
  double share = 1 / (double)call->members, pair = call->pair_weight;
  for (int64_t m = 0; m < call->members; m++) {
    const double *later = errors + m * BLOCK;
    for (int64_t i = 0; i < count; i++) {
      losses[i] += share * fabs(later[i]);
      slopes[m * BLOCK + i] = share * sign(later[i]);
    }
    for (int64_t n = 0; n < m; n++) {
#pragma omp simd
      for (int64_t i = 0; i < count; i++) {
        double gap = later[i] - errors[n * BLOCK + i], push = gap >= 0 ? pair : -pair;
        losses[i] -= push * gap;
        slopes[m * BLOCK + i] -= push;
        slopes[n * BLOCK + i] += push;
      }
    }
  }
}

static void loss_block(const void *context, int64_t index, void *scratch) {
  const loss_args *args = context;
  const ac_loss_call *call = args->call;
  int64_t blocks = ac_divide_up(call->points, BLOCK), sample = index / blocks, first = index % blocks * BLOCK;
  int64_t count = AC_MIN(BLOCK, call->points - first), at = sample * call->points + first;
  int64_t bytes = (int64_t)ac_dtype_bytes(call->dtype), members_at = sample * call->members * call->points + first;
  double truth[BLOCK], weights[BLOCK], losses[BLOCK] = {0}, *errors = scratch, *slopes = errors + call->members * BLOCK;
  ac_cpu_widen(truth, call->truth, call->dtype, at, count);
  for (int64_t i = 0; i < count; i++) weights[i] = 1;
  if (call->weights) ac_cpu_widen(weights, call->weights, call->dtype, at, count);
  for (int64_t m = 0; m < call->members; m++) {
    double *error = errors + m * BLOCK;
    ac_cpu_widen(error, call->forecast, call->dtype, members_at + m * call->points, count);
    for (int64_t i = 0; i < count; i++) error[i] = weights[i] != 0 ? error[i] - truth[i] : 0;
  }
  (call->kind == AC_LOSS_CRPS ? crps_loss : mean_loss)(call, errors, count, losses, slopes);

  double sum = 0, share = 1 / (double)(call->batch * call->points);
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < count; i++) sum += weights[i] * losses[i];
  args->sums[index] = sum * share;
  for (int64_t m = 0; call->gradient && m < call->members; m++) {
    for (int64_t i = 0; i < count; i++) slopes[m * BLOCK + i] *= weights[i] * share;
    char *gradient = (char *)call->gradient + (members_at + m * call->points) * bytes;
    ac_convert(gradient, call->dtype, 1, slopes + m * BLOCK, AC_FLOAT64, 1, count);
  }
}

bool AC_PER_ISA(loss)(ac_device *device, const ac_loss_call *call) {
  ac_scope scope = ac_scope_enter();
  int64_t blocks = call->batch * ac_divide_up(call->points, BLOCK);
  loss_args args = {call, ac_workspace(device, (size_t)blocks * sizeof(double))};
  if (!args.sums || !ac_cpu_run(loss_block, &args, blocks, 8.0 * (double)(blocks * BLOCK * call->members),
                                (size_t)call->members * 2 * BLOCK * sizeof(double)))
    return ac_scope_finish(scope, false);
  double total = 0;
  for (int64_t i = 0; i < blocks; i++) total += args.sums[i];
  ac_convert(call->loss, call->dtype, 1, &total, AC_FLOAT64, 1, 1);
  return ac_scope_finish(scope, true);
}
