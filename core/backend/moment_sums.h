// What the moments kernel gives for a cell, and how every back end gets there from weighted sums over its points.
#ifndef AC_BACKEND_MOMENT_SUMS_H
#define AC_BACKEND_MOMENT_SUMS_H

#include "core/backend/calls.h"

// What is worked out only on request. The members are sorted, once, for the pairs or for any level.
typedef enum {
  AC_WANT_PAIRS = 1,   // AC_MOMENT_PAIR_DISTANCE
  AC_WANT_SIZES = 2,   // AC_MOMENT_ERROR to AC_MOMENT_LARGEST
  AC_WANT_WINKLER = 4, // at each level
  AC_WANT_RANKS = 8,
} ac_moment_want;

// These follow those of ac_moment, and are 0 unless wanted. The anomalies are from the call's climatology, if it has
// one.
enum {
  AC_MOMENT_ERROR = AC_MOMENTS, // ensemble mean - truth
  AC_MOMENT_TRUTH_ABSOLUTE,
  AC_MOMENT_TRUTH_SQUARE,
  AC_MOMENT_LARGEST, // not a mean: the largest |ensemble mean - truth|
  AC_MOMENT_ANOMALY_PRODUCT,
  AC_MOMENT_MEAN_ANOMALY_SQUARE,
  AC_MOMENT_TRUTH_ANOMALY_SQUARE,
  AC_FIXED_MOMENTS,
};

// After the fixed moments come each level's coverage, each level's Winkler score and the members + 1 shares of the
// rank histogram; the last two only if wanted. These are their places, and the number of all.
typedef struct {
  int64_t coverage, winkler, ranks, width;
} ac_moment_places;

AC_SCALAR ac_moment_places ac_moment_places_of(int64_t wants, int64_t levels, int64_t members) {
  int64_t winkler = AC_FIXED_MOMENTS + levels, ranks = winkler + (wants & AC_WANT_WINKLER ? levels : 0);
  ac_moment_places places = {.coverage = AC_FIXED_MOMENTS,
                             .winkler = winkler,
                             .ranks = ranks,
                             .width = ranks + (wants & AC_WANT_RANKS ? members + 1 : 0)};
  return places;
}

// A quantile lies a `fraction` of the way from one sorted member to the next.
typedef struct {
  int64_t below, above;
  double fraction;
} ac_quantile;

AC_SCALAR ac_quantile ac_quantile_at(double share, int64_t members) {
  double place = share * (double)(members - 1);
  int64_t below = (int64_t)place;
  ac_quantile quantile = {below, below + 1 < members ? below + 1 : below, place - (double)below};
  return quantile;
}

AC_SCALAR double ac_winkler(double lower, double upper, double truth, double penalty) {
  double under = lower - truth, over = truth - upper;
  return upper - lower + penalty * ((under > 0 ? under : 0) + (over > 0 ? over : 0));
}

// The sums are laid out as the moments, with two more after them, since the truth's variance takes three. For that
// the truth is taken relative to the cell's first valid value, so that a constant truth has a variance of exactly 0.
enum { AC_SUM_TRUTH_SQUARES = AC_MOMENT_TRUTH_VARIANCE };
enum { AC_SPARE_TRUTH, AC_SPARE_WEIGHT_SQUARES, AC_SPARE_SUMS };

AC_SCALAR void ac_moments_from_sums(double *moments, const double *sums, int64_t width) {
  double weight = sums[AC_MOMENT_WEIGHT], mean = sums[width + AC_SPARE_TRUTH] / weight;
  for (int64_t s = 0; s < width; s++) moments[s] = sums[s] / weight;
  moments[AC_MOMENT_WEIGHT] = weight;
  moments[AC_MOMENT_LARGEST] = sums[AC_MOMENT_LARGEST];
  double freedom = 1 - sums[width + AC_SPARE_WEIGHT_SQUARES] / (weight * weight);
  moments[AC_MOMENT_TRUTH_VARIANCE] =
      freedom > 0 ? fmax(moments[AC_SUM_TRUTH_SQUARES] - mean * mean, 0.0) / freedom : NAN;
  // Comparisons lose a NaN member, but the mean does not.
  if (sums[AC_MOMENT_ABSOLUTE] != sums[AC_MOMENT_ABSOLUTE])
    for (int64_t s = AC_MOMENTS; s < width; s++) moments[s] = NAN;
}

#endif
