// Normalisation and the gated residual. A task is a piece of one sample's rows, with its own sums down the columns.
#include "core/backend/cpu/vector/vector.h"

enum { FEWEST_ROWS = 64, MOST_PIECES = 32 };

typedef struct {
  const void *call;
  int64_t batch, rows, channels, pieces;
  float *sums[2]; // [batch, pieces, channels]
} row_args;

typedef struct {
  int64_t vector, first, end; // offsets: of the sample's scale or gate, and of the piece's elements
} piece;

static piece piece_at(const row_args *args, int64_t index) {
  int64_t sample = index / args->pieces, part = index % args->pieces, before = sample * args->rows;
  return (piece){sample * args->channels, (before + part * args->rows / args->pieces) * args->channels,
                 (before + (part + 1) * args->rows / args->pieces) * args->channels};
}

static float *cleared_sums(const row_args *args, int which, int64_t index) {
  if (!args->sums[which]) return NULL;
  return memset(args->sums[which] + index * args->channels, 0, (size_t)args->channels * sizeof(float));
}

// Adds the pieces' sums up into those of `totals` that are not NULL.
static bool run_pieces(ac_device *device, ac_cpu_task *task, row_args args, float *const totals[2]) {
  ac_scope scope = ac_scope_enter();
  args.pieces = AC_MIN(ac_divide_up(args.rows, FEWEST_ROWS), MOST_PIECES);
  size_t vector = (size_t)args.channels * sizeof(float);
  bool ok = true;
  for (int i = 0; ok && i < 2; i++)
    ok = !totals[i] || (args.sums[i] = ac_workspace(device, (size_t)(args.batch * args.pieces) * vector));
  ok =
      ok && ac_cpu_run(task, &args, args.batch * args.pieces, (double)(args.batch * args.rows * args.channels), vector);
  for (int i = 0; ok && i < 2; i++)
    ok = !totals[i] || AC_PER_ISA(reduce)(device, &(ac_reduce_call){.reduction = AC_SUM,
                                                                    .dtype = AC_FLOAT32,
                                                                    .outer = args.batch,
                                                                    .length = args.pieces,
                                                                    .inner = args.channels,
                                                                    .factor = 1,
                                                                    .in = args.sums[i],
                                                                    .out = totals[i]});
  return ac_scope_finish(scope, ok);
}

// Visits a row a vector at a time, with `c` its column and `lanes` what is left.
#define EACH_COLUMN(width) for (int64_t c = 0, lanes = (width); lanes > 0; c += AC_LANES, lanes -= AC_LANES)

// Writes the row less its mean, and returns the factor that normalises that.
AC_INLINE float center(const ac_normalize_call *call, const float *x, float *centered) {
  int64_t width = call->channels;
  ac_vector sum = {0}, squares = {0};
  if (call->centers) EACH_COLUMN(width) sum += ac_load(x + c, lanes);
  float mean = ac_lane_sum(sum) / (float)width;
  EACH_COLUMN(width) {
    ac_store(centered + c, ac_load(x + c, lanes) - mean, lanes);
    ac_vector value = ac_load(centered + c, lanes); // 0 beyond the row's end
    squares += value * value;
  }
  return 1 / sqrtf(ac_lane_sum(squares) / (float)(width - call->correction) + (float)AC_NORM_EPSILON);
}

static void normalize_piece(const void *context, int64_t index, void *scratch) {
  (void)scratch;
  const row_args *args = context;
  const ac_normalize_call call = *(const ac_normalize_call *)args->call;
  piece p = piece_at(args, index);
  for (int64_t at = p.first; at < p.end; at += call.channels) {
    float *y = call.y + at, factor = center(&call, call.x + at, y);
    EACH_COLUMN(call.channels) {
      ac_vector value = ac_load(y + c, lanes) * factor;
      if (call.scale)
        value = value * (1 + ac_load(call.scale + p.vector + c, lanes)) + ac_load(call.shift + p.vector + c, lanes);
      ac_store(y + c, value, lanes);
    }
  }
}

static void unnormalize_piece(const void *context, int64_t index, void *scratch) {
  const row_args *args = context;
  const ac_normalize_call call = *(const ac_normalize_call *)args->call;
  piece p = piece_at(args, index);
  float *centered = scratch, *by_scale = cleared_sums(args, 0, index), *by_shift = cleared_sums(args, 1, index);
  for (int64_t at = p.first; at < p.end; at += call.channels) {
    float *out = call.x_gradient + at, factor = center(&call, call.x + at, centered);
    ac_vector sum = {0}, along = {0};
    EACH_COLUMN(call.channels) {
      ac_vector g = ac_load(call.y_gradient + at + c, lanes), unit = ac_load(centered + c, lanes) * factor;
      if (by_scale && by_shift) {
        ac_store(by_scale + c, ac_load(by_scale + c, lanes) + g * unit, lanes);
        ac_store(by_shift + c, ac_load(by_shift + c, lanes) + g, lanes);
        g *= 1 + ac_load(call.scale + p.vector + c, lanes);
      }
      sum += g, along += g * unit;
      ac_store(out + c, g, lanes);
    }
    float mean = call.centers ? ac_lane_sum(sum) / (float)call.channels : 0;
    float slope = ac_lane_sum(along) * factor / (float)(call.channels - call.correction);
    EACH_COLUMN(call.channels) {
      ac_store(out + c, (ac_load(out + c, lanes) - mean - ac_load(centered + c, lanes) * slope) * factor, lanes);
    }
  }
}

bool AC_PER_ISA(normalize_forward)(ac_device *device, const ac_normalize_call *call) {
  return run_pieces(device, normalize_piece,
                    (row_args){.call = call, .batch = call->batch, .rows = call->rows, .channels = call->channels},
                    (float *[2]){0});
}

bool AC_PER_ISA(normalize_backward)(ac_device *device, const ac_normalize_call *call) {
  return run_pieces(device, unnormalize_piece,
                    (row_args){.call = call, .batch = call->batch, .rows = call->rows, .channels = call->channels},
                    (float *[]){call->scale_gradient, call->shift_gradient});
}

static const float *shrinkage(const float *gate, int64_t channels, float *factors) {
  for (int64_t c = 0; c < channels; c++) factors[c] = 1 / sqrtf(1 + gate[c] * gate[c]);
  return factors;
}

static void residual_piece(const void *context, int64_t index, void *scratch) {
  const row_args *args = context;
  const ac_residual_call call = *(const ac_residual_call *)args->call;
  piece p = piece_at(args, index);
  const float *gate = call.gate + p.vector, *shrink = shrinkage(gate, call.channels, scratch);
  for (int64_t at = p.first; at < p.end; at += call.channels) {
    EACH_COLUMN(call.channels) {
      ac_vector sum = ac_load(call.x + at + c, lanes) + ac_load(gate + c, lanes) * ac_load(call.branch + at + c, lanes);
      ac_store(call.y + at + c, sum * ac_load(shrink + c, lanes), lanes);
    }
  }
}

static void residual_gradient_piece(const void *context, int64_t index, void *scratch) {
  const row_args *args = context;
  const ac_residual_call call = *(const ac_residual_call *)args->call;
  piece p = piece_at(args, index);
  const float *gates = call.gate + p.vector, *shrinks = shrinkage(gates, call.channels, scratch);
  float *by_gate = cleared_sums(args, 0, index);
  for (int64_t at = p.first; by_gate && at < p.end; at += call.channels) {
    EACH_COLUMN(call.channels) {
      ac_vector gate = ac_load(gates + c, lanes), shrink = ac_load(shrinks + c, lanes);
      ac_vector g = ac_load(call.y_gradient + at + c, lanes) * shrink;
      ac_vector turn = ac_load(call.branch + at + c, lanes) - gate * ac_load(call.x + at + c, lanes);
      ac_store(call.x_gradient + at + c, g, lanes);
      ac_store(call.branch_gradient + at + c, g * gate, lanes);
      ac_store(by_gate + c, ac_load(by_gate + c, lanes) + g * shrink * shrink * turn, lanes);
    }
  }
}

bool AC_PER_ISA(residual_forward)(ac_device *device, const ac_residual_call *call) {
  return run_pieces(device, residual_piece,
                    (row_args){.call = call, .batch = call->batch, .rows = call->rows, .channels = call->channels},
                    (float *[2]){0});
}

bool AC_PER_ISA(residual_backward)(ac_device *device, const ac_residual_call *call) {
  return run_pieces(device, residual_gradient_piece,
                    (row_args){.call = call, .batch = call->batch, .rows = call->rows, .channels = call->channels},
                    (float *[]){call->gate_gradient, NULL});
}
