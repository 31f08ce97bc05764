// Reductions. Long axes are cut into pieces of a fixed size, so the result does not depend on the threads.
#include "core/backend/cpu/vector/vector.h"

enum { WIDTH = 256, PIECE = 16384 };

typedef struct {
  ac_reduce_call call;
  int64_t piece, pieces; // `out` is [outer, pieces, inner]
  ac_dtype out_type;
} reduce_args;

AC_INLINE void combine(ac_reduction reduction, double *restrict totals, const double *restrict values, int64_t count) {
  if (reduction == AC_SUM)
    for (int64_t i = 0; i < count; i++) totals[i] += values[i];
  else if (reduction == AC_MAXIMUM)
    for (int64_t i = 0; i < count; i++) totals[i] = values[i] > totals[i] || isnan(values[i]) ? values[i] : totals[i];
  else
    for (int64_t i = 0; i < count; i++) totals[i] = values[i] < totals[i] || isnan(values[i]) ? values[i] : totals[i];
}

static void reduce_task(const void *args, int64_t index, void *scratch) {
  const reduce_args *r = args;
  const ac_reduce_call *call = &r->call;
  int64_t blocks = ac_divide_up(call->inner, WIDTH), column = index % blocks * WIDTH, slot = index / blocks;
  int64_t width = AC_MIN(WIDTH, call->inner - column), first = slot % r->pieces * r->piece;
  int64_t end = AC_MIN(first + r->piece, call->length);
  // Narrow rows are taken several at a time, and folded together at the end.
  int64_t together = blocks > 1 ? 1 : AC_MAX(1, AC_MIN(64 / width, (end - first) / 4));
  double *totals = scratch, *values = totals + WIDTH;
  double start = call->reduction == AC_SUM ? 0 : call->reduction == AC_MAXIMUM ? -INFINITY : INFINITY;
  for (int64_t i = 0; i < together * width; i++) totals[i] = start;
  for (int64_t row = first; row < end; row += together) {
    int64_t count = AC_MIN(together, end - row) * width;
    int64_t at = (slot / r->pieces * call->length + row) * call->inner + column;
    ac_cpu_widen(values, call->in, call->dtype, at, count);
    combine(call->reduction, totals, values, count);
  }
  for (int64_t i = 1; i < together; i++) combine(call->reduction, totals, totals + i * width, width);
  for (int64_t i = 0; i < width; i++) totals[i] *= call->factor;
  char *out = (char *)call->out + (slot * call->inner + column) * (int64_t)ac_dtype_bytes(r->out_type);
  ac_convert(out, r->out_type, 1, totals, AC_FLOAT64, 1, width);
}

static bool run(reduce_args args) {
  const ac_reduce_call *call = &args.call;
  return ac_cpu_run(reduce_task, &args, call->outer * args.pieces * ac_divide_up(call->inner, WIDTH),
                    2.0 * (double)(call->outer * call->length * call->inner), 2 * sizeof(double[WIDTH]));
}

bool AC_PER_ISA(reduce)(ac_device *device, const ac_reduce_call *call) {
  int64_t piece = AC_MAX(256, PIECE / call->inner), pieces = ac_divide_up(call->length, piece);
  if (pieces == 1) return run((reduce_args){.call = *call, .piece = piece, .pieces = 1, .out_type = call->dtype});
  ac_scope scope = ac_scope_enter();
  reduce_args first = {.call = *call, .piece = piece, .pieces = pieces, .out_type = AC_FLOAT64},
              second = {.call = *call, .piece = pieces, .pieces = 1, .out_type = call->dtype};
  first.call.factor = 1;
  second.call.in = first.call.out = ac_workspace(device, (size_t)(call->outer * pieces * call->inner) * sizeof(double));
  second.call.dtype = AC_FLOAT64;
  second.call.length = pieces;
  return ac_scope_finish(scope, first.call.out && run(first) && run(second));
}
