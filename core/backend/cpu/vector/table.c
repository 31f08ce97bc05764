#include "core/backend/cpu/vector/vector.h"

const ac_backend AC_PER_ISA(table) = {
    .version = AC_BACKEND_VERSION,
    .open = ac_cpu_open,
    .allocate = ac_cpu_allocate,
    .release = ac_cpu_release,
    .upload = ac_cpu_transfer,
    .download = ac_cpu_transfer,
    .wait = ac_cpu_wait,
    .copy = ac_cpu_copy,
    .fft = ac_cpu_fft,
    .normal = ac_cpu_normal,
    .pointwise = AC_PER_ISA(pointwise),
    .reduce = AC_PER_ISA(reduce),
    .matmul = AC_PER_ISA(matmul),
    .dense_forward = AC_PER_ISA(dense_forward),
    .dense_backward = AC_PER_ISA(dense_backward),
    .mix_forward = AC_PER_ISA(mix_forward),
    .mix_backward = AC_PER_ISA(mix_backward),
    .loss = AC_PER_ISA(loss),
    .moments = AC_PER_ISA(moments),
    .update = AC_PER_ISA(update),
};
