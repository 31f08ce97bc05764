// What tells a wild value from a true extreme is the gap: a long tail, a shock or a growing wave has many different
// values on the way out, whereas a marker or a slip is one of a few, with nothing between them and the rest.
#include "core/data/extremes.h"

#include <math.h>

enum { MOST_WILD = AC_TAIL_LENGTH / 2 }; // different values at one end
// Gaps, in ranges of the other values. No true value is likely to be just -9999, but a count may well be 999.
static const double NEGATIVE_MARKER_GAP = 0.1, POSITIVE_MARKER_GAP = 1, RARE_GAP = 100;
static const double RARE_SHARE = 0.01;
// Any value is wild if it is this many times the size of all others; or where those are all 0, if it is this large.
static const double HUGE_RATIO = 1e6, HUGE_ALONE = 1e15;

static double outwards(ac_end end, double value) { return end == AC_HIGH_END ? value : -value; }

static bool is_earlier(ac_sighting a, ac_sighting b) {
  if (a.source != b.source) return a.source < b.source;
  if (a.trajectory != b.trajectory) return a.trajectory < b.trajectory;
  return a.frame != b.frame ? a.frame < b.frame : a.point < b.point;
}

static void insert(ac_tail *tail, ac_end end, const ac_extreme *extreme) {
  int count = tail->count, at = 0;
  while (at < count && outwards(end, tail->items[at].value) > outwards(end, extreme->value)) at++;
  if (at == AC_TAIL_LENGTH) return;
  ac_extreme *item = &tail->items[at];
  if (at < count && item->value == extreme->value) {
    item->count += extreme->count;
    if (is_earlier(extreme->first, item->first)) item->first = extreme->first;
    return;
  }
  count = AC_MIN(count + 1, AC_TAIL_LENGTH);
  for (int i = count - 1; i > at; i--) tail->items[i] = tail->items[i - 1];
  *item = *extreme;
  tail->count = count;
}

// The innermost value that a tail still takes. One that is too short to hold a gap takes only what lies beyond it,
// which changes no verdict, and spares a dry day's zeros from being looked up.
static float gate(const ac_extremes *extremes, ac_end end) {
  enum { LAST = AC_TAIL_LENGTH - 1 };
  const ac_tail *tail = &extremes->tails[end];
  if (tail->count < AC_TAIL_LENGTH) return (float)outwards(end, -INFINITY);
  double inner = extremes->tails[AC_HIGH_END].items[LAST].value - extremes->tails[AC_LOW_END].items[LAST].value;
  if (fabs(tail->items[0].value - tail->items[LAST].value) < NEGATIVE_MARKER_GAP * inner)
    return nextafterf((float)tail->items[0].value, (float)outwards(end, INFINITY));
  return (float)tail->items[LAST].value;
}

int64_t ac_extremes_add(ac_extremes *extremes, const float *values, int64_t points, int64_t step, ac_sighting at) {
  float low = gate(extremes, AC_LOW_END), high = gate(extremes, AC_HIGH_END);
  int64_t present = points;
  for (int64_t i = 0; i < points; i++) {
    float value = values[i * step];
    if (value > low && value < high) continue;
    if (isnan(value)) {
      present--;
      continue;
    }
    ac_extreme run = {.value = value, .count = 1, .first = at};
    run.first.point = i;
    for (; i + 1 < points && values[(i + 1) * step] == value; i++) run.count++; // such as a mask's
    if (value <= low) insert(&extremes->tails[AC_LOW_END], AC_LOW_END, &run);
    if (value >= high) insert(&extremes->tails[AC_HIGH_END], AC_HIGH_END, &run);
    low = gate(extremes, AC_LOW_END);
    high = gate(extremes, AC_HIGH_END);
  }
  extremes->values += (double)present;
  return present;
}

void ac_extremes_merge(ac_extremes *into, const ac_extremes *other) {
  for (ac_end end = 0; end < AC_ENDS; end++)
    for (int i = 0; i < other->tails[end].count; i++) insert(&into->tails[end], end, &other->tails[end].items[i]);
  into->values += other->values;
}

// The range of what is left without so many values at each end, and of what is trusted.
static ac_value_range rest_without(const ac_extremes *extremes, const int dropped[AC_ENDS], ac_value_range trusted) {
  const ac_tail *lows = &extremes->tails[AC_LOW_END], *highs = &extremes->tails[AC_HIGH_END];
  if (dropped[AC_LOW_END] == lows->count || dropped[AC_HIGH_END] == highs->count) return trusted;
  ac_value_range rest = {.low = lows->items[dropped[AC_LOW_END]].value,
                         .high = highs->items[dropped[AC_HIGH_END]].value};
  if (rest.low > rest.high) return trusted;
  return (ac_value_range){.low = fmin(rest.low, trusted.low), .high = fmax(rest.high, trusted.high)};
}

// Few values lie out there, and the others come to an end without thinning out as a long tail does.
static bool is_rare_beyond_short_tail(const ac_extremes *extremes, ac_end end, int dropped, double range) {
  const ac_tail *tail = &extremes->tails[end];
  if (tail->count < AC_TAIL_LENGTH) return false;
  double count = 0;
  for (int i = 0; i < dropped; i++) count += tail->items[i].count;
  double length = fabs(tail->items[dropped].value - tail->items[AC_TAIL_LENGTH - 1].value);
  return count <= fmax(MOST_WILD, RARE_SHARE * extremes->values) && length <= range / 2;
}

static bool are_wild(const ac_extremes *extremes, ac_end end, int dropped, ac_value_range rest,
                     const ac_extremes_judge *judge) {
  const ac_extreme *nearest = &extremes->tails[end].items[dropped - 1];
  double value = nearest->value;
  if (rest.low > rest.high) // nothing else was seen
    return extremes->tails[end].count == 1 &&
           ((value < 0 && judge->is_marker(judge->context, nearest)) || value == 1e20F || fabs(value) >= 1e30F);
  double gap = end == AC_HIGH_END ? value - rest.high : rest.low - value, range = rest.high - rest.low;
  if (gap <= 0) return false;
  double size = fmax(fabs(rest.low), fabs(rest.high));
  if (fabs(value) >= (size > 0 ? HUGE_RATIO * fmax(size, 1) : HUGE_ALONE)) return true;
  if (gap >= (value < 0 ? NEGATIVE_MARKER_GAP : POSITIVE_MARKER_GAP) * range &&
      judge->is_marker(judge->context, nearest))
    return true;
  return gap >= RARE_GAP * range && is_rare_beyond_short_tail(extremes, end, dropped, range) &&
         !judge->is_initial(judge->context, nearest);
}

// Both ends are tried together, since 9999 and -9999 would hide each other.
const ac_extreme *ac_extremes_find_wild(const ac_extremes *extremes, const ac_extremes_judge *judge,
                                        ac_value_range *rest) {
  int most = AC_MIN(MOST_WILD, extremes->tails[AC_LOW_END].count); // both tails are of one length
  for (int lows = most; lows >= 0; lows--) {
    for (int highs = most; highs >= (lows ? 0 : 1); highs--) {
      *rest = rest_without(extremes, (const int[]){lows, highs}, judge->trusted);
      if (lows && !are_wild(extremes, AC_LOW_END, lows, *rest, judge)) continue;
      if (highs && !are_wild(extremes, AC_HIGH_END, highs, *rest, judge)) continue;
      return lows ? &extremes->tails[AC_LOW_END].items[lows - 1] : &extremes->tails[AC_HIGH_END].items[highs - 1];
    }
  }
  return NULL;
}
