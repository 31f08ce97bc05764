// Strided loops, cut into runs.
#include "core/backend/cpu/cpu.h"

typedef struct {
  ac_loop loop;
  int inner;                       // the axis that runs lie along
  int64_t run_counts[AC_MAX_AXES]; // the shape, counted in runs
  int64_t runs, runs_per_task;
  void (*visit)(const void *args, const ac_cpu_row *row);
  const void *args;
} walk;

static void walk_task(const void *args, int64_t index, void *scratch) {
  (void)scratch;
  const walk *w = args;
  const ac_loop *loop = &w->loop;
  int64_t first = index * w->runs_per_task, at[AC_MAX_AXES] = {0};
  for (int64_t axis = loop->ndim - 1, rest = first; axis >= 0; rest /= w->run_counts[axis--])
    at[axis] = rest % w->run_counts[axis];
  for (int64_t run = first; run < AC_MIN(first + w->runs_per_task, w->runs); run++) {
    ac_cpu_row row = {.length = AC_MIN(AC_CPU_ROW, loop->shape[w->inner] - at[w->inner] * AC_CPU_ROW)};
    for (int i = 0; i < loop->count; i++) {
      const ac_operand *operand = &loop->operands[i];
      int64_t offset = 0;
      for (int axis = 0; axis < loop->ndim; axis++)
        offset += at[axis] * (axis == w->inner ? AC_CPU_ROW : 1) * operand->strides[axis];
      row.operands[i].data = (char *)operand->data + offset * (int64_t)ac_dtype_bytes(operand->dtype);
      row.operands[i].step = operand->strides[w->inner];
      row.operands[i].dtype = operand->dtype;
    }
    w->visit(w->args, &row);
    for (int axis = loop->ndim - 1; axis >= 0 && ++at[axis] == w->run_counts[axis]; axis--) at[axis] = 0;
  }
}

bool ac_cpu_walk(const ac_loop *loop, void (*visit)(const void *args, const ac_cpu_row *row), const void *args) {
  walk w = {.loop = *loop, .inner = loop->ndim - 1, .runs = 1, .visit = visit, .args = args};
  for (int i = 0; i < loop->count; i++) {
    ac_operand *operand = &w.loop.operands[i];
    if (!operand->data)
      *operand = (ac_operand){.data = &operand->constant, .constant = operand->constant, .dtype = AC_FLOAT64};
  }
  // A few channels make too short a run: step along a longer axis instead.
  for (int axis = loop->ndim - 2; axis >= 0 && loop->shape[w.inner] < 16; axis--)
    if (loop->shape[axis] > 2 * loop->shape[w.inner]) w.inner = axis;
  for (int axis = 0; axis < loop->ndim; axis++) {
    w.run_counts[axis] = axis == w.inner ? ac_divide_up(loop->shape[axis], AC_CPU_ROW) : loop->shape[axis];
    w.runs *= w.run_counts[axis];
  }
  int64_t length = AC_MIN(AC_CPU_ROW, loop->shape[w.inner]);
  w.runs_per_task = 8192 / length;
  return ac_cpu_run(walk_task, &w, ac_divide_up(w.runs, w.runs_per_task), 4.0 * (double)(w.runs * length), 0);
}

static void copy_row(const void *args, const ac_cpu_row *row) {
  (void)args;
  ac_dtype dtype = row->operands[0].dtype, from_type = row->operands[1].dtype;
  const void *from = row->operands[1].data;
  if (from_type != dtype) ac_cpu_keep_denormals(); // a cast that can be exact must be
  double repeated = 0;
  if (row->operands[1].step == 0 && from_type != dtype) { // convert a constant once
    ac_convert(&repeated, dtype, 1, from, from_type, 1, 1);
    from = &repeated;
    from_type = dtype;
  }
  ac_convert(row->operands[0].data, dtype, row->operands[0].step, from, from_type, row->operands[1].step, row->length);
}

bool ac_cpu_copy(ac_device *device, const ac_loop *loop) {
  (void)device;
  return ac_cpu_walk(loop, copy_row, NULL);
}
