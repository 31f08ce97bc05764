#include "core/base/sort.h"

#include <stdlib.h>

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void ac_sort_numbers(double *values, int64_t count) {
  if (count > 64) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return;
  }
  for (int64_t i = 1; i < count; i++) { // an ensemble's few members sort faster so
    double value = values[i];
    int64_t at = i;
    for (; at && values[at - 1] > value; at--) values[at] = values[at - 1];
    values[at] = value;
  }
}

static void sift_down(double *heap, int64_t count, int64_t at, double value) {
  for (int64_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
    child += child + 1 < count && heap[child + 1] > heap[child];
    if (heap[child] <= value) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = value;
}

// The front becomes a heap of the least so far, with the greatest of them on top.
double ac_select_number(double *values, int64_t count, int64_t rank) {
  for (int64_t at = rank / 2; at >= 0; at--) sift_down(values, rank + 1, at, values[at]);
  for (int64_t i = rank + 1; i < count; i++) {
    double value = values[i];
    if (value >= values[0]) continue;
    values[i] = values[0];
    sift_down(values, rank + 1, 0, value);
  }
  return values[0];
}
