// The sums behind the pointwise scores, in double.
#include "core/backend/cuda/ranks.cuh"

#include "core/backend/moment_sums.h"

constexpr int64_t DEPTH = 2;

struct ensemble {
  int64_t batch, members, points, channels;
  const void *forecast, *truth;
  const double *weights, *climatology, *levels, *margins;
  int64_t wants, level_count;
  double *ends;
  void *sorted; // shaped like the forecast; NULL if there are no levels
};

// The weight of a point whose truth is this, or 0 if it is not valid.
AC_DEVICE double weight_of(const ensemble &e, int64_t point, double truth) {
  double weight = e.weights ? e.weights[point] : 1;
  return truth == truth && weight > 0 ? weight : 0;
}

// Each tile finds its first valid point, and the least of those is the cell's.
template <class Real> AC_GLOBAL find_valid(tiling tiles, ensemble e, double *firsts) {
  tile_part part = part_of(tiles);
  const Real *truth = static_cast<const Real *>(e.truth) + part.outer * e.points * e.channels;
  int64_t point = part.first;
  while (point < part.end && weight_of(e, point, truth[point * e.channels + part.column]) == 0) point += part.step;
  double first = fold_columns((double)(point < part.end ? point : e.points - 1), (int)tiles.width, AC_MINIMUM);
  if (part.result >= 0) firsts[part.result] = first;
}

// One of a thread's points.
struct point {
  int64_t at;           // within [points, channels]
  double weight, truth; // the weight is 0 if it is not valid
  double error;         // of the ensemble mean
  int64_t below, equal; // how many members are so, beside the truth
};

// Adds a point's fixed moments to `totals`. Each member's rank serves both the pairs and the sorted copy.
template <class Real>
AC_DEVICE void add_point(const ensemble &e, int64_t sample, point &p, double totals[AC_FIXED_MOMENTS]) {
  int64_t step = e.points * e.channels, start = sample * e.members * step + p.at;
  const Real *members = static_cast<const Real *>(e.forecast) + start;
  double distance = 0, scatter = 0, pairs = 0;
  for (int64_t m = 0; m < e.members; m++) {
    double error = members[m * step] - p.truth;
    p.error += error;
    distance += fabs(error);
    p.below += members[m * step] < p.truth;
    p.equal += members[m * step] == p.truth;
  }
  p.error /= (double)e.members;
  for (int64_t m = 0; m < e.members; m++) {
    double deviation = members[m * step] - p.truth - p.error;
    scatter += deviation * deviation;
    if (!(e.wants & AC_WANT_PAIRS) && !e.sorted) continue;
    // With a NaN among the members, ranks would clash and leave gaps.
    int64_t rank = p.error == p.error ? rank_of(members, e.members, step, m) : m;
    pairs += (double)(2 * rank - e.members + 1) * deviation;
    if (e.sorted) static_cast<Real *>(e.sorted)[start + rank * step] = members[m * step];
  }
  totals[AC_MOMENT_WEIGHT] += p.weight;
  totals[AC_MOMENT_ABSOLUTE] += p.weight * fabs(p.error);
  totals[AC_MOMENT_SQUARE] += p.weight * p.error * p.error;
  totals[AC_MOMENT_MEMBER_ERROR] += p.weight * distance / (double)e.members;
  totals[AC_MOMENT_SCATTER] += p.weight * scatter;
  if (e.wants & AC_WANT_PAIRS) totals[AC_MOMENT_PAIR_DISTANCE] += p.weight * pairs;
  if (e.wants & AC_WANT_SIZES) {
    totals[AC_MOMENT_ERROR] += p.weight * p.error;
    totals[AC_MOMENT_TRUTH_ABSOLUTE] += p.weight * fabs(p.truth);
    totals[AC_MOMENT_TRUTH_SQUARE] += p.weight * p.truth * p.truth;
    totals[AC_MOMENT_LARGEST] = fmax(totals[AC_MOMENT_LARGEST], fabs(p.error));
  }
  if (e.climatology) {
    double truth = p.truth - e.climatology[p.at], mean = truth + p.error;
    totals[AC_MOMENT_ANOMALY_PRODUCT] += p.weight * mean * truth;
    totals[AC_MOMENT_MEAN_ANOMALY_SQUARE] += p.weight * mean * mean;
    totals[AC_MOMENT_TRUTH_ANOMALY_SQUARE] += p.weight * truth * truth;
  }
}

// Every thread of the block must call it. `sums` is NULL in those that write nothing.
AC_DEVICE void put_sum(const tiling &tiles, double *sums, int64_t place, double own) {
  double total = fold_columns(own, (int)tiles.width);
  if (sums) sums[place] = total;
}

template <class Real> AC_DEVICE double quantile(const Real *sorted, int64_t step, ac_quantile q) {
  double below = sorted[q.below * step];
  return below + q.fraction * (sorted[q.above * step] - below);
}

template <class Real>
AC_DEVICE void sum_interval(const tiling &tiles, const ensemble &e, const tile_part &part, const point points[DEPTH],
                            int64_t index, double *sums) {
  ac_moment_places places = ac_moment_places_of(e.wants, e.level_count, e.members);
  int64_t size = e.points * e.channels;
  double level = e.levels[index], covered = 0, winkler = 0;
  for (int k = 0; k < DEPTH; k++) {
    const point &p = points[k];
    if (p.weight == 0) continue;
    const Real *sorted = static_cast<const Real *>(e.sorted) + part.outer * e.members * size + p.at;
    double margin = e.margins ? e.margins[index * e.channels + part.column] : 0;
    double lower = quantile(sorted, size, ac_quantile_at((1 - level) / 2, e.members)) - margin;
    double upper = quantile(sorted, size, ac_quantile_at((1 + level) / 2, e.members)) + margin;
    covered += lower <= p.truth && p.truth <= upper ? p.weight : 0;
    winkler += p.weight * ac_winkler(lower, upper, p.truth, 2 / (1 - level));
    if (!e.ends) continue;
    double *end = e.ends + (index * e.batch + part.outer) * size + p.at;
    end[0] = p.error == p.error ? lower : NAN;
    end[e.level_count * e.batch * size] = p.error == p.error ? upper : NAN;
  }
  put_sum(tiles, sums, places.coverage + index, covered);
  if (e.wants & AC_WANT_WINKLER) put_sum(tiles, sums, places.winkler + index, winkler);
}

// `pieces` is [batch, pieces, channels, width + AC_SPARE_SUMS], and `peaks` [batch, pieces, channels].
template <class Real>
AC_GLOBAL sum_points(tiling tiles, ensemble e, const double *firsts, double *pieces, double *peaks) {
  tile_part part = part_of(tiles);
  ac_moment_places places = ac_moment_places_of(e.wants, e.level_count, e.members);
  const Real *truth = static_cast<const Real *>(e.truth) + part.outer * e.points * e.channels;
  double *sums = part.result >= 0 ? pieces + part.result * (places.width + AC_SPARE_SUMS) : nullptr;
  double totals[AC_FIXED_MOMENTS] = {}, spare[AC_SPARE_SUMS] = {};
  point points[DEPTH] = {};
  for (int k = 0; k < DEPTH; k++) {
    int64_t row = part.first + k * part.step;
    if (row >= part.end) continue;
    point &p = points[k];
    p.at = row * e.channels + part.column;
    p.truth = truth[p.at];
    p.weight = weight_of(e, row, p.truth);
    if (p.weight == 0) continue;
    add_point<Real>(e, part.outer, p, totals);
    double offset = p.truth - truth[(int64_t)firsts[part.outer * e.channels + part.column] * e.channels + part.column];
    totals[AC_SUM_TRUTH_SQUARES] += p.weight * offset * offset;
    spare[AC_SPARE_TRUTH] += p.weight * offset;
    spare[AC_SPARE_WEIGHT_SQUARES] += p.weight * p.weight;
  }
  for (int s = 0; s < AC_FIXED_MOMENTS; s++) {
    if (s < AC_MOMENTS || (s < AC_MOMENT_LARGEST && e.wants & AC_WANT_SIZES) ||
        (s > AC_MOMENT_LARGEST && e.climatology))
      put_sum(tiles, sums, s, totals[s]);
    else if (sums)
      sums[s] = 0;
  }
  for (int s = 0; s < AC_SPARE_SUMS; s++) put_sum(tiles, sums, places.width + s, spare[s]);
  if (e.wants & AC_WANT_SIZES) {
    double peak = fold_columns(totals[AC_MOMENT_LARGEST], (int)tiles.width, AC_MAXIMUM);
    if (sums) peaks[part.result] = peak;
  }
  for (int64_t level = 0; level < e.level_count; level++) sum_interval<Real>(tiles, e, part, points, level, sums);
  for (int64_t rank = 0; rank < places.width - places.ranks; rank++) {
    double share = 0;
    for (const point &p : points)
      if (p.below <= rank && rank <= p.below + p.equal) share += p.weight / (double)(p.equal + 1);
    put_sum(tiles, sums, places.ranks + rank, share);
  }
}

AC_GLOBAL finish_cells(int64_t cells, int64_t width, double *sums, const double *largest, double *moments) {
  AC_EACH(i, cells) {
    double *own = sums + i * (width + AC_SPARE_SUMS);
    if (largest) own[AC_MOMENT_LARGEST] = largest[i];
    ac_moments_from_sums(moments + i * width, own, width);
  }
}

bool ac_cuda_moments(ac_device *device, const ac_moments_call *call) {
  bool single = call->dtype == AC_FLOAT32, sizes = call->wants & AC_WANT_SIZES;
  ensemble e = {call->batch, call->members,     call->points,      call->channels, call->forecast,
                call->truth, call->weights,     call->climatology, call->levels,   call->margins,
                call->wants, call->level_count, call->ends,        nullptr};
  tiling tiles = tiles_of(e.batch, e.points, e.channels, DEPTH);
  int64_t cells = e.batch * e.channels, width = ac_moment_places_of(e.wants, e.level_count, e.members).width;
  int64_t row = width + AC_SPARE_SUMS;
  double *pieces = workspace<double>(device, cells * ((tiles.pieces + 1) * (row + 1) + 1));
  if (!pieces) return false;
  if (e.level_count && !(e.sorted = workspace<char>(device, cells * e.members * e.points * (single ? 4 : 8))))
    return false;
  double *sums = pieces + cells * tiles.pieces * row, *peaks = sums + cells * row;
  double *firsts = peaks + cells * tiles.pieces, *largest = sizes ? firsts + cells : nullptr;
  ac_reduce_call least = {.reduction = AC_MINIMUM,
                          .dtype = AC_FLOAT64,
                          .outer = e.batch,
                          .length = tiles.pieces,
                          .inner = e.channels,
                          .factor = 1,
                          .in = pieces,
                          .out = firsts};
  ac_reduce_call most = {.reduction = AC_MAXIMUM,
                         .dtype = AC_FLOAT64,
                         .outer = e.batch,
                         .length = tiles.pieces,
                         .inner = e.channels,
                         .factor = 1,
                         .in = peaks,
                         .out = largest};
  return launch(device, single ? find_valid<float> : find_valid<double>, tiles.blocks(), tiles, e, pieces) &&
         ac_cuda_reduce(device, &least) &&
         launch(device, single ? sum_points<float> : sum_points<double>, tiles.blocks(), tiles, e, firsts, pieces,
                peaks) &&
         (!sizes || ac_cuda_reduce(device, &most)) &&
         ac_cuda_sum(device, pieces, e.batch, tiles.pieces, e.channels * row, sums, AC_FLOAT64) &&
         launch(device, finish_cells, blocks_for(cells), cells, width, sums, largest, call->moments);
}
