// Launching our own kernels, and the two ways in which they share out work: an element to a thread, or tiles whose
// columns are summed. Every block has THREADS threads, and grids have one axis.
#ifndef AC_BACKEND_CUDA_LAUNCH_CUH
#define AC_BACKEND_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

#include "core/backend/cuda/context.h"

#define AC_GLOBAL static __global__ __launch_bounds__(THREADS) void
#define AC_DEVICE static __device__ __forceinline__

constexpr int THREADS = 256, WARP = 32;

static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class T> static T *workspace(ac_device *device, int64_t count) {
  return static_cast<T *>(ac_workspace(device, (size_t)count * sizeof(T)));
}

// A launch as a command: each value is copied on its own into zeroed slots, so no padding lies between them.
template <class... Parameters> struct launch_command {
  template <class T> static constexpr size_t slots = (sizeof(T) + 7) / 8;
  void (*kernel)(Parameters...);
  int64_t blocks;
  uint64_t values[(slots<Parameters> + ...)];

  static bool run(ac_cuda *cuda, void *arguments) {
    auto *self = static_cast<launch_command *>(arguments);
    uint64_t *next = self->values;
    void *pointers[] = {((next += slots<Parameters>)-slots<Parameters>)...};
    // CUDA 12 takes the kernel as a `const T *`, from which a function's type cannot be deduced.
    cudaError_t status = cudaLaunchKernel<void(Parameters...)>(self->kernel, dim3((unsigned)self->blocks),
                                                               dim3(THREADS), pointers, 0, cuda->stream);
    return ac_cuda_runtime_ok(status, "cudaLaunchKernel");
  }
};

template <class T> struct exactly { using type = T; };

// A structure among the values should have no padding.
template <class... Parameters>
static bool launch(ac_device *device, void (*kernel)(Parameters...), int64_t blocks,
                   const typename exactly<Parameters>::type &...values) {
  using command = launch_command<Parameters...>;
  static_assert(sizeof(command) <= 4096, "a kernel's parameters are limited to 4 KB");
  if (blocks > INT32_MAX)
    return ac_fail("a kernel of %lld blocks is too large for a GPU; lower the batch size", (long long)blocks);
  command made = {kernel, blocks, {}};
  uint64_t *next = made.values;
  ((memcpy(next, &values, sizeof values), next += command::template slots<Parameters>), ...);
  return ac_cuda_submit(device, command::run, &made, sizeof made);
}

// Enough blocks to fill any card several times over. The number never depends on the card, so neither do sums.
constexpr int64_t MOST_BLOCKS = 4096;
static inline int64_t blocks_for(int64_t count) { return AC_MIN(divide_up(count, THREADS), MOST_BLOCKS); }

// Visits this thread's share of `count` elements.
#define AC_EACH(i, count)                                                                                              \
  for (int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x; i < (count); i += (int64_t)gridDim.x * THREADS)

// Divides `*index` by `size` and returns the remainder. A GPU takes five times longer over that in 64 bits.
AC_DEVICE int64_t peel(int64_t *index, int64_t size) {
  int64_t whole = *index;
  *index = (whole | size) >> 32 ? whole / size : (int64_t)((uint32_t)whole / (uint32_t)size);
  return whole - *index * size;
}

// An array [outer, length, inner], cut into tiles of `piece` rows and `width` columns, one for each block.
struct tiling {
  int64_t outer, length, inner, width, piece, pieces, strips;
  int64_t blocks() const { return outer * pieces * strips; }
};

// Each thread gets up to `depth` rows of one column.
static inline tiling tiles_of(int64_t outer, int64_t length, int64_t inner, int64_t depth) {
  int64_t width = 1;
  while (width < AC_MIN(inner, (int64_t)WARP)) width *= 2;
  int64_t piece = THREADS / width * depth;
  return {.outer = outer,
          .length = length,
          .inner = inner,
          .width = width,
          .piece = piece,
          .pieces = divide_up(length, piece),
          .strips = divide_up(inner, width)};
}

// This thread's part of its block's tile: rows `first`, `first + step`, ... below `end`, of one column.
struct tile_part {
  int64_t outer, column, first, step, end;
  int64_t result; // its column's place in [outer, pieces, inner], or -1 if another thread writes that
};

AC_DEVICE tile_part part_of(const tiling &tiles) {
  int64_t block = blockIdx.x, lane = threadIdx.x, column = peel(&lane, tiles.width);
  column += peel(&block, tiles.strips) * tiles.width;
  int64_t result = block * tiles.inner + column, start = peel(&block, tiles.pieces) * tiles.piece;
  bool inside = column < tiles.inner;
  return {.outer = block,
          .column = column,
          .first = start + lane,
          .step = THREADS / (int)tiles.width,
          .end = inside ? AC_MIN(start + tiles.piece, tiles.length) : 0,
          .result = inside && lane == 0 ? result : -1};
}

AC_DEVICE double combine(ac_reduction reduction, double total, double value) {
  if (reduction == AC_SUM) return total + value;
  return (reduction == AC_MAXIMUM ? value > total : value < total) || value != value ? value : total;
}

// Combines the values of the threads that share a column, in a fixed order. Every thread of the block must call it;
// the first `width` get the results.
AC_DEVICE double fold_columns(double value, int width, ac_reduction reduction = AC_SUM) {
  __shared__ double warps[THREADS];
  for (int distance = WARP / 2; distance >= width; distance /= 2)
    value = combine(reduction, value, __shfl_down_sync(~0u, value, distance));
  __syncthreads(); // an earlier call may still be reading
  warps[threadIdx.x] = value;
  __syncthreads();
  if ((int)threadIdx.x < width)
    for (int other = WARP; other < THREADS; other += WARP)
      value = combine(reduction, value, warps[other + threadIdx.x]);
  return value;
}

#endif
