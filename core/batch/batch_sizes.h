// Batch sizes of ragged sequences: for each time step, how many of the sequences are still running. With the sequences
// sorted longest first, those are always the first ones, so lengths 4, 2, 1 give the sizes 3, 2, 1, 1.
#ifndef AC_BATCH_BATCH_SIZES_H
#define AC_BATCH_BATCH_SIZES_H

#include "core/tensor/ops.h"

enum { AC_MAX_STEPS = 100000000, AC_MAX_SEQUENCES = INT32_MAX };

// An immutable object.
typedef struct {
  int64_t steps;        // the longest sequence's length
  const int64_t *sizes; // [steps]: at least 1, and never increasing
  int64_t len;          // their sum: the elements of all sequences
  ac_tensor *tensor;    // int64 [steps] on the CPU, over the same memory. It is shared: do not write to it
} ac_batch_sizes;

// Both copy their list, which may be empty. One that increases is refused, naming the position (from 1).
ac_batch_sizes *ac_batch_sizes_from_sizes(const int64_t *sizes, int64_t steps);
// A sequence of length 0 leaves no trace.
ac_batch_sizes *ac_batch_sizes_from_lengths(const int64_t *lengths, int64_t sequences);

// Makes every sequence `steps` shorter, or empty if it has no more. The result shares its memory with `sizes`.
ac_batch_sizes *ac_batch_sizes_trim(const ac_batch_sizes *sizes, int64_t steps);
bool ac_batch_sizes_equal(const ac_batch_sizes *a, const ac_batch_sizes *b);
// The length of a sequence, counted from 0 and longest first; 0 beyond the last.
int64_t ac_batch_sizes_length(const ac_batch_sizes *sizes, int64_t sequence);

static inline bool ac_batch_sizes_is_empty(const ac_batch_sizes *sizes) { return sizes->len == 0; }
// The sequences that run at a step; 0 beyond the last.
static inline int64_t ac_batch_sizes_at(const ac_batch_sizes *sizes, int64_t step) {
  return step < sizes->steps ? sizes->sizes[step] : 0;
}

// An array of `*bytes` bytes, the same on every machine: a mark, a version, the sizes and a checksum.
unsigned char *ac_batch_sizes_serialize(const ac_batch_sizes *sizes, size_t *bytes);
// Refuses bytes that are something else, cut short, damaged, or of a later version.
ac_batch_sizes *ac_batch_sizes_deserialize(const void *serialized, size_t bytes);

// Sorts lengths given in any order, longest first and ties as they came. Sets order[k] to the index of the k-th.
ac_batch_sizes *ac_batch_sizes_sort(const int64_t *lengths, int64_t sequences, int64_t *order);

// Sequences side by side with no padding (ragged.c). An object.
typedef struct {
  ac_tensor *data; // [len, *inner]: step 0 of every sequence, then step 1 of those that have one, and so on
  const ac_batch_sizes *sizes;
  const int64_t *order; // [count]: the k-th longest sequence is number order[k] of the list. NULL stands for 0, 1, ...
  int count;            // sequences, with the empty ones
} ac_ragged;

// Packs tensors [length, *inner] that agree in all but their lengths. Differentiable.
ac_ragged *ac_ragged_pack(ac_tensor *const *sequences, int count);
// An array of the `count` sequences, in their original order. Differentiable. Refuses members that do not fit together.
ac_tensor **ac_ragged_unpack(const ac_ragged *ragged);

#endif
