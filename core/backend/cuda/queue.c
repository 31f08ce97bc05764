// The queue of commands, and its replay as CUDA graphs.
//
// The pool gives every warm step the same addresses, so a step submits the same bytes each time. Those bytes say all
// that the work depends on, and so equal queues may share a graph. Nothing above the back end needs to know where a
// step begins: training, rollouts and loops in Lua are all served.
#include <stdlib.h>

#include "core/backend/cuda/context.h"
#include "core/base/log.h"

enum {
  MOST_COMMANDS = 96, // more would leave the GPU idle while the host fills the queue
  FEWEST_IN_GRAPH = 4,
  QUEUE_BYTES = 64 << 10,
  REMEMBERED = 256,
  RUNS_BEFORE_CAPTURE = 2, // making a graph costs as much as several runs, so wait for signs of a loop
};

typedef struct {
  ac_cuda_command *command;
  size_t bytes; // of the arguments that follow, rounded up to the size of this header
} header;

typedef struct {
  char *commands;
  size_t bytes;
  int runs;
  uint64_t last_used;
  cudaGraphExec_t graph;
} memory;

typedef struct ac_cuda_queue {
  char commands[QUEUE_BYTES];
  size_t bytes;
  int count;
  bool replays;
  uint64_t flushes;
  memory memories[REMEMBERED];
} queue;

bool ac_cuda_queue_open(ac_cuda *cuda) {
  const char *setting = getenv("AUTOCAST_CUDA_GRAPHS");
  if (setting && strcmp(setting, "0") != 0 && strcmp(setting, "1") != 0)
    return ac_refuse("AUTOCAST_CUDA_GRAPHS is \"%s\"; set it to 0 or 1", setting);
  if (!(cuda->queue = calloc(1, sizeof *cuda->queue))) return ac_fail("out of memory on the host");
  cuda->queue->replays = !setting || *setting == '1';
  return true;
}

static bool run_commands(ac_cuda *cuda) {
  for (char *at = cuda->queue->commands, *end = at + cuda->queue->bytes; at < end;) {
    const header *next = (const header *)at;
    if (!next->command(cuda, at + sizeof *next)) return false;
    at += sizeof *next + next->bytes;
  }
  return true;
}

// A graph that is still running is freed when it ends.
static bool forget(memory *old) {
  cudaGraphExec_t graph = old->graph;
  old->graph = NULL;
  old->runs = 0;
  return !graph || AC_CUDA(cudaGraphExecDestroy, graph);
}

bool ac_cuda_forget_graphs(ac_cuda *cuda) {
  for (int i = 0; i < REMEMBERED; i++)
    if (!forget(&cuda->queue->memories[i])) return false;
  return true;
}

// The memory of what is queued. A new one takes the place of the least recently used.
static memory *recall(queue *q) {
  memory *oldest = q->memories;
  for (memory *m = q->memories; m < q->memories + REMEMBERED; m++) {
    if (m->bytes == q->bytes && memcmp(m->commands, q->commands, q->bytes) == 0) return m;
    if (m->last_used < oldest->last_used) oldest = m;
  }
  if (!forget(oldest)) return NULL;
  char *copy = realloc(oldest->commands, q->bytes);
  if (!copy) return ac_fail("out of memory on the host");
  *oldest = (memory){.commands = memcpy(copy, q->commands, q->bytes), .bytes = q->bytes};
  return oldest;
}

static bool capture(ac_cuda *cuda, memory *known) {
  if (!AC_CUDA(cudaStreamBeginCapture, cuda->stream, cudaStreamCaptureModeThreadLocal)) return false;
  cudaGraph_t graph = NULL;
  bool ran = run_commands(cuda);
  if (!AC_CUDA(cudaStreamEndCapture, cuda->stream, &graph)) return false;
  bool made = ran && AC_CUDA(cudaGraphInstantiateWithFlags, &known->graph, graph, 0);
  return AC_CUDA(cudaGraphDestroy, graph) && made;
}

static bool start(ac_cuda *cuda) {
  queue *q = cuda->queue;
  if (!q->replays || q->count < FEWEST_IN_GRAPH) return run_commands(cuda);
  memory *known = recall(q);
  if (!known) return false;
  known->last_used = ++q->flushes;
  if (!known->graph && known->runs++ < RUNS_BEFORE_CAPTURE) return run_commands(cuda);
  if (known->graph || capture(cuda, known)) return AC_CUDA(cudaGraphLaunch, known->graph, cuda->stream);
  // Nothing runs during a capture, so nothing is lost. If the cause is a fault, the plain run meets it too.
  ac_log("warning: going on without CUDA graphs, since %s", ac_error_message());
  q->replays = false;
  return run_commands(cuda);
}

bool ac_cuda_flush_locked(ac_cuda *cuda) {
  bool ok = start(cuda);
  cuda->queue->bytes = 0;
  cuda->queue->count = 0;
  return ok;
}

bool ac_cuda_flush(ac_device *device) {
  return ac_cuda_leave(device, ac_cuda_enter(device) && ac_cuda_flush_locked(device->context));
}

static bool append(ac_cuda *cuda, ac_cuda_command *command, const void *arguments, size_t bytes) {
  queue *q = cuda->queue;
  header next = {command, (bytes + sizeof next - 1) / sizeof next * sizeof next};
  if (q->bytes + sizeof next + next.bytes > QUEUE_BYTES && !ac_cuda_flush_locked(cuda)) return false;
  char *at = q->commands + q->bytes;
  memcpy(at, &next, sizeof next);
  memcpy(memset(at + sizeof next, 0, next.bytes), arguments, bytes);
  q->bytes += sizeof next + next.bytes;
  return ++q->count < MOST_COMMANDS || ac_cuda_flush_locked(cuda);
}

bool ac_cuda_submit(ac_device *device, ac_cuda_command *command, const void *arguments, size_t bytes) {
  return ac_cuda_leave(device, ac_cuda_enter(device) && append(device->context, command, arguments, bytes));
}
