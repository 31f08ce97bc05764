// Fourier transforms through FFTW. Threads share out blocks of lines, each of which is copied to aligned scratch
// memory: one plan then fits every block, and FFTW may destroy its input.
#include <fftw3.h>

#include "core/backend/cpu/cpu.h"
#include "core/base/lock.h"

typedef struct {
  ac_fft_kind kind;
  bool single;
  int64_t length, lines; // the scratch arrays are [length, lines]
  void *plan;
} fft_plan;

static void destroy_plan(void *object) {
  fft_plan *plan = object;
  ac_library_lock(AC_LOCK_FFTW);
  if (plan->plan && plan->single) fftwf_destroy_plan(plan->plan);
  if (plan->plan && !plan->single) fftw_destroy_plan(plan->plan);
  ac_library_unlock(AC_LOCK_FFTW);
}

// Bytes of one side's scratch array, with room for complex entries.
static size_t side_bytes(const fft_plan *plan) {
  return (size_t)ac_divide_up(plan->length * plan->lines * (plan->single ? 8 : 16), 64) * 64;
}

// FFTW_ESTIMATE chooses without timing, so every run rounds alike.
#define PLAN(prefix)                                                                                                   \
  (plan->kind == AC_FFT_FROM_REAL ? prefix##_plan_guru64_dft_r2c(1, &along, 1, &across, in, out, FFTW_ESTIMATE)        \
   : plan->kind == AC_FFT_TO_REAL ? prefix##_plan_guru64_dft_c2r(1, &along, 1, &across, in, out, FFTW_ESTIMATE)        \
                                  : prefix##_plan_guru64_dft(1, &along, 1, &across, in, out, sign, FFTW_ESTIMATE))

static fft_plan *make_plan(fft_plan wanted) {
  fft_plan *plan = ac_object_new(sizeof *plan, destroy_plan);
  void *in = ac_workspace(ac_cpu(), side_bytes(&wanted)), *out = ac_workspace(ac_cpu(), side_bytes(&wanted));
  if (!plan || !in || !out) return NULL;
  *plan = wanted;
  fftw_iodim64 along = {plan->length, plan->lines, plan->lines}, across = {plan->lines, 1, 1};
  int sign = plan->kind == AC_FFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;
  plan->plan = plan->single ? (void *)PLAN(fftwf) : (void *)PLAN(fftw);
  return plan->plan ? plan : ac_fail("FFTW has no plan for a transform of length %lld", (long long)plan->length);
}

static fft_plan *find_plan(fft_plan wanted) {
  static fft_plan *cache[64];
  static int oldest;
  ac_library_lock(AC_LOCK_FFTW);
  fft_plan *plan = NULL;
  for (int i = 0; i < AC_COUNT(cache) && cache[i] && !plan; i++)
    if (cache[i]->kind == wanted.kind && cache[i]->single == wanted.single && cache[i]->length == wanted.length &&
        cache[i]->lines == wanted.lines)
      plan = ac_scope_add(cache[i]);
  if (!plan && (plan = make_plan(wanted))) {
    ac_assign(&cache[oldest], plan);
    oldest = (oldest + 1) % AC_COUNT(cache);
  }
  ac_library_unlock(AC_LOCK_FFTW);
  return plan;
}

#define EXECUTE(prefix)                                                                                                \
  (plan->kind == AC_FFT_FROM_REAL ? prefix##_execute_dft_r2c(plan->plan, in, out)                                      \
   : plan->kind == AC_FFT_TO_REAL ? prefix##_execute_dft_c2r(plan->plan, in, out)                                      \
                                  : prefix##_execute_dft(plan->plan, in, out))

typedef struct {
  const ac_fft_call *call;
  const fft_plan *plan;
} fft_args;

static void transform_block(const void *args, int64_t index, void *scratch) {
  const ac_fft_call *call = ((const fft_args *)args)->call;
  const fft_plan *plan = ((const fft_args *)args)->plan;
  int64_t blocks = ac_divide_up(call->inner, plan->lines), outer = index / blocks, first = index % blocks * plan->lines;
  int64_t lines = AC_MIN(plan->lines, call->inner - first), half = call->length / 2 + 1, part = plan->single ? 4 : 8;
  int64_t in_length = call->kind == AC_FFT_TO_REAL ? half : call->length;
  int64_t out_length = call->kind == AC_FFT_FROM_REAL ? half : call->length;
  int64_t in_bytes = call->kind == AC_FFT_FROM_REAL ? part : 2 * part;
  int64_t out_bytes = call->kind == AC_FFT_TO_REAL ? part : 2 * part;
  void *in = scratch, *out = (char *)scratch + side_bytes(plan);

  if (lines < plan->lines) memset(in, 0, side_bytes(plan));
  for (int64_t i = 0; i < in_length; i++)
    memcpy((char *)in + i * plan->lines * in_bytes,
           (const char *)call->in + ((outer * in_length + i) * call->inner + first) * in_bytes,
           (size_t)(lines * in_bytes));
  if (plan->single)
    EXECUTE(fftwf);
  else
    EXECUTE(fftw);
  for (int64_t i = 0; i < out_length; i++)
    memcpy((char *)call->out + ((outer * out_length + i) * call->inner + first) * out_bytes,
           (const char *)out + i * plan->lines * out_bytes, (size_t)(lines * out_bytes));
}

bool ac_cpu_fft(ac_device *device, const ac_fft_call *call) {
  (void)device;
  ac_scope scope = ac_scope_enter();
  fft_args args = {call, find_plan((fft_plan){.kind = call->kind,
                                              .single = call->precision == AC_FLOAT32,
                                              .length = call->length,
                                              .lines = AC_MIN(call->inner, call->length > 128 ? 16 : 32)})};
  return ac_scope_finish(scope, args.plan && ac_cpu_run(transform_block, &args,
                                                        call->outer * ac_divide_up(call->inner, args.plan->lines),
                                                        20.0 * (double)(call->outer * call->length * call->inner),
                                                        2 * side_bytes(args.plan)));
}
