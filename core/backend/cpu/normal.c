#include "core/backend/cpu/cpu.h"
#include "core/base/random.h"

enum { BLOCK = 1024 };

static void draw_block(const void *args, int64_t index, void *scratch) {
  (void)scratch;
  const ac_normal_call *call = args;
  int64_t blocks = ac_divide_up(call->length, BLOCK), row = index / blocks, first = index % blocks * BLOCK;
  for (int64_t at = first; at < AC_MIN(first + BLOCK, call->length); at += 4) {
    float normals[4];
    ac_random_normals(call->streams[row], at / 4, normals);
    memcpy(call->out + row * call->length + at, normals, (size_t)AC_MIN(4, call->length - at) * sizeof(float));
  }
}

bool ac_cpu_normal(ac_device *device, const ac_normal_call *call) {
  (void)device;
  return ac_cpu_run(draw_block, call, call->rows * ac_divide_up(call->length, BLOCK),
                    50.0 * (double)(call->rows * call->length), 0);
}
