// The sums behind the pointwise scores, a block of one channel's valid points at a time, in double.
#include "core/backend/cpu/vector/vector.h"
#include "core/backend/moment_sums.h"

enum { BLOCK = 128, PIECE = 8 * BLOCK };

typedef struct {
  const ac_moments_call *call;
  ac_moment_places places;
  int64_t pieces;  // per sample
  double *origins; // [batch, channels]
  double *sums;    // [batch, pieces, channels, width + AC_SPARE_SUMS]
} moments_args;

typedef struct {
  int64_t sample, channel, count;
  int64_t at[BLOCK]; // within [points, channels]
  double truth[BLOCK], weights[BLOCK];
  double error[BLOCK]; // of the ensemble mean
  double *members;     // [members, BLOCK]
} block;

AC_INLINE double element(const void *array, ac_dtype dtype, int64_t at) {
  return dtype == AC_FLOAT64 ? ((const double *)array)[at] : ((const float *)array)[at];
}

AC_INLINE void gather(const ac_moments_call *call, ac_dtype dtype, int64_t first, block *b) {
  int64_t size = call->points * call->channels, count = 0, end = AC_MIN(first + BLOCK, call->points);
  for (int64_t point = first; point < end; point++) {
    b->at[count] = point * call->channels + b->channel;
    b->truth[count] = element(call->truth, dtype, b->sample * size + b->at[count]);
    b->weights[count] = call->weights ? call->weights[point] : 1;
    count += !isnan(b->truth[count]) && b->weights[count] > 0;
  }
  b->count = count;
  for (int64_t m = 0; m < call->members; m++) {
    int64_t start = (b->sample * call->members + m) * size;
    double *restrict row = b->members + m * BLOCK;
    for (int64_t i = 0; i < count; i++) row[i] = element(call->forecast, dtype, start + b->at[i]);
    for (int64_t i = count; i < BLOCK; i++) row[i] = 0; // the sort takes whole rows
  }
}

// Sorts the members at every point of a block at once, by Batcher's merge exchange.
static void sort_members(double *members, int64_t count) {
  int64_t top = 1;
  while (2 * top < count) top *= 2;
  for (int64_t p = top; p > 0; p /= 2) {
    for (int64_t q = top, r = 0, distance = p; distance > 0; distance = q - p, q /= 2, r = p) {
      for (int64_t m = 0; m + distance < count; m++) {
        if ((m & p) != r) continue;
        double *low = members + m * BLOCK, *high = low + distance * BLOCK;
#pragma omp simd
        for (int i = 0; i < BLOCK; i++) {
          double a = low[i], b = high[i];
          low[i] = a < b ? a : b;
          high[i] = a > b ? a : b;
        }
      }
    }
  }
}

// Adds to `total` the weighted sum of an expression in i over block b.
#define ADD(total, expression)                                                                                         \
  do {                                                                                                                 \
    double sum = 0;                                                                                                    \
    _Pragma("omp simd reduction(+ : sum)") for (int64_t i = 0; i < b->count; i++) sum += b->weights[i] * (expression); \
    (total) += sum;                                                                                                    \
  } while (0)

static void add_errors(const moments_args *args, block *restrict b, double *sums) {
  int64_t members = args->call->members;
  double distance[BLOCK] = {0}, scatter[BLOCK] = {0}, *spare = sums + args->places.width;
  double origin = args->origins[b->sample * args->call->channels + b->channel];
  memset(b->error, 0, sizeof b->error);
  for (int64_t m = 0; m < members; m++) {
#pragma omp simd
    for (int64_t i = 0; i < b->count; i++) {
      double error = b->members[m * BLOCK + i] - b->truth[i];
      b->error[i] += error;
      distance[i] += fabs(error);
    }
  }
  for (int64_t i = 0; i < b->count; i++) b->error[i] /= (double)members;
  for (int64_t m = 0; m < members; m++) {
#pragma omp simd
    for (int64_t i = 0; i < b->count; i++) {
      double deviation = b->members[m * BLOCK + i] - b->truth[i] - b->error[i];
      scatter[i] += deviation * deviation;
    }
  }
  double share = 1 / (double)members;
  ADD(sums[AC_MOMENT_WEIGHT], 1);
  ADD(sums[AC_MOMENT_ABSOLUTE], fabs(b->error[i]));
  ADD(sums[AC_MOMENT_SQUARE], b->error[i] * b->error[i]);
  ADD(sums[AC_MOMENT_MEMBER_ERROR], share * distance[i]);
  ADD(sums[AC_MOMENT_SCATTER], scatter[i]);
  ADD(sums[AC_SUM_TRUTH_SQUARES], (b->truth[i] - origin) * (b->truth[i] - origin));
  ADD(spare[AC_SPARE_TRUTH], b->truth[i] - origin);
  ADD(spare[AC_SPARE_WEIGHT_SQUARES], b->weights[i]);
}

static void add_sizes(const block *b, double *sums) {
  ADD(sums[AC_MOMENT_ERROR], b->error[i]);
  ADD(sums[AC_MOMENT_TRUTH_ABSOLUTE], fabs(b->truth[i]));
  ADD(sums[AC_MOMENT_TRUTH_SQUARE], b->truth[i] * b->truth[i]);
  double largest = sums[AC_MOMENT_LARGEST];
  for (int64_t i = 0; i < b->count; i++) largest = AC_MAX(fabs(b->error[i]), largest);
  sums[AC_MOMENT_LARGEST] = largest;
}

static void add_anomalies(const double *climatology, const block *b, double *sums) {
  double mean[BLOCK] = {0}, truth[BLOCK] = {0};
  for (int64_t i = 0; i < b->count; i++) {
    truth[i] = b->truth[i] - climatology[b->at[i]];
    mean[i] = truth[i] + b->error[i];
  }
  ADD(sums[AC_MOMENT_ANOMALY_PRODUCT], mean[i] * truth[i]);
  ADD(sums[AC_MOMENT_MEAN_ANOMALY_SQUARE], mean[i] * mean[i]);
  ADD(sums[AC_MOMENT_TRUTH_ANOMALY_SQUARE], truth[i] * truth[i]);
}

static void add_ranks(int64_t members, const block *b, double *ranks) {
  double below[BLOCK] = {0}, equal[BLOCK] = {0};
  for (int64_t m = 0; m < members; m++) {
#pragma omp simd
    for (int64_t i = 0; i < b->count; i++) {
      below[i] += b->members[m * BLOCK + i] < b->truth[i] ? 1.0 : 0.0;
      equal[i] += b->members[m * BLOCK + i] == b->truth[i] ? 1.0 : 0.0;
    }
  }
  for (int64_t i = 0; i < b->count; i++) {
    double share = b->weights[i] / (equal[i] + 1);
    for (int64_t rank = (int64_t)below[i]; rank <= (int64_t)(below[i] + equal[i]); rank++) ranks[rank] += share;
  }
}

// This and the next take sorted members. The sort may lose a NaN, which the mean's error still has.
static void add_pairs(int64_t members, const block *b, double *sums) {
  double distance[BLOCK] = {0};
  for (int64_t m = 0; m < members; m++) {
    double pairs = (double)(2 * m - members + 1);
#pragma omp simd
    for (int64_t i = 0; i < b->count; i++)
      distance[i] += pairs * (b->members[m * BLOCK + i] - b->truth[i] - b->error[i]);
  }
  ADD(sums[AC_MOMENT_PAIR_DISTANCE], distance[i]);
}

AC_INLINE double quantile(const block *b, ac_quantile q, int64_t i) {
  double below = b->members[q.below * BLOCK + i];
  return below + q.fraction * (b->members[q.above * BLOCK + i] - below);
}

AC_INLINE double is_within(double lower, double upper, double truth) {
  return ((lower <= truth) & (truth <= upper)) ? 1.0 : 0.0;
}

static void add_interval(const moments_args *args, const block *b, int64_t index, double *sums) {
  const ac_moments_call *call = args->call;
  double level = call->levels[index], penalty = 2 / (1 - level);
  double margin = call->margins ? call->margins[index * call->channels + b->channel] : 0;
  ac_quantile low = ac_quantile_at((1 - level) / 2, call->members),
              high = ac_quantile_at((1 + level) / 2, call->members);
  ADD(sums[args->places.coverage + index],
      is_within(quantile(b, low, i) - margin, quantile(b, high, i) + margin, b->truth[i]));
  if (call->wants & AC_WANT_WINKLER)
    ADD(sums[args->places.winkler + index],
        ac_winkler(quantile(b, low, i) - margin, quantile(b, high, i) + margin, b->truth[i], penalty));
  if (!call->ends) return;
  int64_t size = call->points * call->channels;
  double *lower = call->ends + (index * call->batch + b->sample) * size;
  double *upper = lower + call->level_count * call->batch * size;
  for (int64_t i = 0; i < b->count; i++) {
    lower[b->at[i]] = isnan(b->error[i]) ? NAN : quantile(b, low, i) - margin;
    upper[b->at[i]] = isnan(b->error[i]) ? NAN : quantile(b, high, i) + margin;
  }
}

static void add_block(const moments_args *args, block *b, double *sums) {
  const ac_moments_call *call = args->call;
  add_errors(args, b, sums);
  if (call->wants & AC_WANT_SIZES) add_sizes(b, sums);
  if (call->climatology) add_anomalies(call->climatology, b, sums);
  if (call->wants & AC_WANT_RANKS) add_ranks(call->members, b, sums + args->places.ranks);
  if (call->wants & AC_WANT_PAIRS || call->level_count) sort_members(b->members, call->members);
  if (call->wants & AC_WANT_PAIRS) add_pairs(call->members, b, sums);
  for (int64_t level = 0; level < call->level_count; level++) add_interval(args, b, level, sums);
}

static void sum_piece(const void *context, int64_t index, void *scratch) {
  const moments_args *args = context;
  const ac_moments_call *call = args->call;
  int64_t start = index % args->pieces * PIECE, width = args->places.width + AC_SPARE_SUMS;
  double *sums = args->sums + index * call->channels * width;
  memset(sums, 0, (size_t)(call->channels * width) * sizeof *sums);
  block b = {.sample = index / args->pieces, .members = scratch};
  for (int64_t first = start; first < AC_MIN(start + PIECE, call->points); first += BLOCK) {
    for (b.channel = 0; b.channel < call->channels; b.channel++) {
      if (call->dtype == AC_FLOAT64)
        gather(call, AC_FLOAT64, first, &b);
      else
        gather(call, AC_FLOAT32, first, &b);
      if (b.count) add_block(args, &b, sums + b.channel * width);
    }
  }
}

static double first_valid_truth(const ac_moments_call *call, int64_t sample, int64_t channel) {
  for (int64_t point = 0; point < call->points; point++) {
    double value = element(call->truth, call->dtype, (sample * call->points + point) * call->channels + channel);
    if (!isnan(value) && (!call->weights || call->weights[point] > 0)) return value;
  }
  return 0;
}

// The other pieces are added into the first.
static void finish_cell(const moments_args *args, int64_t sample, int64_t channel) {
  int64_t channels = args->call->channels, width = args->places.width + AC_SPARE_SUMS;
  double *sums = args->sums + (sample * args->pieces * channels + channel) * width;
  for (int64_t piece = 1; piece < args->pieces; piece++) {
    const double *more = sums + piece * channels * width;
    for (int64_t s = 0; s < width; s++) sums[s] = s == AC_MOMENT_LARGEST ? fmax(sums[s], more[s]) : sums[s] + more[s];
  }
  ac_moments_from_sums(args->call->moments + (sample * channels + channel) * args->places.width, sums,
                       args->places.width);
}

bool AC_PER_ISA(moments)(ac_device *device, const ac_moments_call *call) {
  ac_scope scope = ac_scope_enter();
  int64_t cells = call->batch * call->channels;
  moments_args args = {.call = call,
                       .places = ac_moment_places_of(call->wants, call->level_count, call->members),
                       .pieces = ac_divide_up(call->points, PIECE)};
  args.origins = ac_workspace(device, (size_t)cells * sizeof(double));
  args.sums =
      ac_workspace(device, (size_t)(cells * args.pieces * (args.places.width + AC_SPARE_SUMS)) * sizeof(double));
  if (!args.origins || !args.sums) return ac_scope_finish(scope, false);
  for (int64_t cell = 0; cell < cells; cell++)
    args.origins[cell] = first_valid_truth(call, cell / call->channels, cell % call->channels);
  double work = 20.0 * (double)(cells * call->points * (call->members + call->level_count));
  bool ok =
      ac_cpu_run(sum_piece, &args, call->batch * args.pieces, work, (size_t)call->members * BLOCK * sizeof(double));
  for (int64_t cell = 0; ok && cell < cells; cell++) finish_cell(&args, cell / call->channels, cell % call->channels);
  return ac_scope_finish(scope, ok);
}
