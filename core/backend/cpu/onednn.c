// oneDNN's convolution primitives, cached by shape. All that differs between its versions 2 and 3 is in this file.
#include "core/backend/cpu/onednn.h"

#include <limits.h>
#include <oneapi/dnnl/dnnl.h>
#include <pthread.h>

typedef enum { FORWARD, BY_X, BY_WEIGHT } pass;
enum { X, WEIGHT, BIAS, Y, ARRAYS };

static bool succeeded(dnnl_status_t status, const char *call) {
  return status == dnnl_success || ac_fail("oneDNN failed in %s (status %d)", call, (int)status);
}
#define DNNL(function, ...) succeeded(function(__VA_ARGS__), #function)

typedef struct {
  dnnl_dims_t strides, padding;
  const_dnnl_primitive_attr_t attributes;
  dnnl_engine_t engine;
} settings;

#if DNNL_VERSION_MAJOR >= 3
typedef dnnl_memory_desc_t layout;
typedef const_dnnl_memory_desc_t layout_view;
static layout_view view_of(const layout *made) { return *made; }
static void layout_free(layout *made) { dnnl_memory_desc_destroy(*made); }
#define dnnl_memory_desc_init_by_tag dnnl_memory_desc_create_with_tag

static bool describe(dnnl_primitive_desc_t *made, pass kind, const layout_view *a, const settings *s,
                     const_dnnl_primitive_desc_t hint) {
  if (kind == FORWARD)
    return DNNL(dnnl_convolution_forward_primitive_desc_create, made, s->engine, dnnl_forward_training,
                dnnl_convolution_direct, a[X], a[WEIGHT], a[BIAS], a[Y], s->strides, NULL, s->padding, s->padding,
                s->attributes);
  if (kind == BY_X)
    return DNNL(dnnl_convolution_backward_data_primitive_desc_create, made, s->engine, dnnl_convolution_direct, a[X],
                a[WEIGHT], a[Y], s->strides, NULL, s->padding, s->padding, hint, s->attributes);
  return DNNL(dnnl_convolution_backward_weights_primitive_desc_create, made, s->engine, dnnl_convolution_direct, a[X],
              a[WEIGHT], a[BIAS], a[Y], s->strides, NULL, s->padding, s->padding, hint, s->attributes);
}
#else
typedef dnnl_memory_desc_t layout;
typedef const dnnl_memory_desc_t *layout_view;
static layout_view view_of(const layout *made) { return made; }
static void layout_free(layout *made) { (void)made; }

static bool describe(dnnl_primitive_desc_t *made, pass kind, const layout_view *a, const settings *s,
                     const_dnnl_primitive_desc_t hint) {
  dnnl_convolution_desc_t operation;
  bool ok = kind == FORWARD
                ? DNNL(dnnl_convolution_forward_desc_init, &operation, dnnl_forward_training, dnnl_convolution_direct,
                       a[X], a[WEIGHT], a[BIAS], a[Y], s->strides, s->padding, s->padding)
            : kind == BY_X ? DNNL(dnnl_convolution_backward_data_desc_init, &operation, dnnl_convolution_direct, a[X],
                                  a[WEIGHT], a[Y], s->strides, s->padding, s->padding)
                           : DNNL(dnnl_convolution_backward_weights_desc_init, &operation, dnnl_convolution_direct,
                                  a[X], a[WEIGHT], a[BIAS], a[Y], s->strides, s->padding, s->padding);
  return ok && DNNL(dnnl_primitive_desc_create, made, &operation, s->attributes, s->engine, hint);
}
#endif

typedef struct {
  ac_convolution_form form;
  int kind, biased, threads, unused; // no padding, since keys are compared as bytes
} plan_key;

typedef struct {
  plan_key key;
  dnnl_engine_t engine;
  layout layouts[ARRAYS], any_weight;
  dnnl_primitive_desc_t description, reordering;
  dnnl_primitive_t convolution, reorder; // the latter takes the weight to the layout that the former chose, or back
} plan;

static void destroy_plan(void *object) {
  plan *p = object;
  dnnl_primitive_destroy(p->convolution);
  dnnl_primitive_destroy(p->reorder);
  dnnl_primitive_desc_destroy(p->description);
  dnnl_primitive_desc_destroy(p->reordering);
  for (int i = 0; i < ARRAYS; i++) layout_free(&p->layouts[i]);
  layout_free(&p->any_weight);
}

static layout_view packed_weight(const plan *p) {
  return dnnl_primitive_desc_query_md(p->description,
                                      p->key.kind == BY_WEIGHT ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0);
}

static bool make_layouts(plan *p, settings *s) {
  static const dnnl_format_tag_t fields[] = {dnnl_nwc, dnnl_nhwc, dnnl_ndhwc},
                                 weights[] = {dnnl_oiw, dnnl_oihw, dnnl_oidhw};
  const ac_convolution_form *form = &p->key.form;
  dnnl_dims_t x = {form->batch, form->inputs}, y = {form->batch, form->outputs};
  dnnl_dims_t weight = {form->outputs, form->inputs, 3, 3, 3}, bias = {form->outputs};
  for (int i = 0, axis = 3 - form->axes; axis < 3; i++, axis++) {
    x[2 + i] = ac_convolution_staged_size(form, axis);
    y[2 + i] = ac_convolution_y_size(form, axis);
    s->strides[i] = form->stride;
    s->padding[i] = !ac_convolution_rim(form, axis);
  }
  int rank = form->axes + 2;
  return DNNL(dnnl_memory_desc_init_by_tag, &p->layouts[X], rank, x, dnnl_f32, fields[form->axes - 1]) &&
         DNNL(dnnl_memory_desc_init_by_tag, &p->layouts[Y], rank, y, dnnl_f32, fields[form->axes - 1]) &&
         DNNL(dnnl_memory_desc_init_by_tag, &p->layouts[WEIGHT], rank, weight, dnnl_f32, weights[form->axes - 1]) &&
         DNNL(dnnl_memory_desc_init_by_tag, &p->any_weight, rank, weight, dnnl_f32, dnnl_format_tag_any) &&
         DNNL(dnnl_memory_desc_init_by_tag, &p->layouts[BIAS], 1, bias, dnnl_f32, dnnl_x);
}

static bool make_primitives(plan *p, const settings *s) {
  layout_view arrays[ARRAYS] = {view_of(&p->layouts[X]), view_of(&p->any_weight),
                                p->key.biased ? view_of(&p->layouts[BIAS]) : NULL, view_of(&p->layouts[Y])};
  dnnl_primitive_desc_t hint = NULL;
  bool ok = (p->key.kind == FORWARD || describe(&hint, FORWARD, arrays, s, NULL)) &&
            describe(&p->description, (pass)p->key.kind, arrays, s, hint);
  dnnl_primitive_desc_destroy(hint);
  if (!ok) return false;
  layout_view own = view_of(&p->layouts[WEIGHT]), packed = packed_weight(p);
  bool back = p->key.kind == BY_WEIGHT;
  return DNNL(dnnl_primitive_create, &p->convolution, p->description) &&
         DNNL(dnnl_reorder_primitive_desc_create, &p->reordering, back ? packed : own, s->engine, back ? own : packed,
              s->engine, NULL) &&
         DNNL(dnnl_primitive_create, &p->reorder, p->reordering);
}

static plan *make_plan(plan_key key, dnnl_engine_t engine) {
  plan *p = ac_object_new(sizeof *p, destroy_plan);
  dnnl_primitive_attr_t attributes = NULL;
  if (!p || !DNNL(dnnl_primitive_attr_create, &attributes)) return NULL;
  p->key = key;
  p->engine = engine;
  settings s = {.attributes = attributes, .engine = engine};
  // With scratch memory from our pool, a primitive can run on any thread, and on several at once.
  bool ok = DNNL(dnnl_primitive_attr_set_scratchpad_mode, attributes, dnnl_scratchpad_mode_user) &&
            make_layouts(p, &s) && make_primitives(p, &s);
  dnnl_primitive_attr_destroy(attributes);
  return ok ? p : NULL;
}

// The oldest plan makes way. A plan depends on its key alone, so results do not depend on what ran before.
static const plan *plan_for(const ac_convolution_form *form, pass kind, bool biased) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static dnnl_engine_t engine;
  static plan *cache[128];
  static int oldest;
  plan_key key = {.form = *form, .kind = kind, .biased = biased, .threads = ac_cpu_threads()};
  key.form.silu = false;
  pthread_mutex_lock(&lock);
  plan *p = NULL;
  for (int i = 0; i < AC_COUNT(cache) && cache[i] && !p; i++)
    if (memcmp(&cache[i]->key, &key, sizeof key) == 0) p = cache[i];
  if (p) {
    p = ac_scope_add(p);
  } else if ((engine || DNNL(dnnl_engine_create, &engine, dnnl_cpu, 0)) && (p = make_plan(key, engine))) {
    ac_assign(&cache[oldest], p);
    oldest = (oldest + 1) % AC_COUNT(cache);
  }
  pthread_mutex_unlock(&lock);
  return p;
}

typedef struct {
  int role;
  layout_view layout;
  const void *data; // NULL: left out
} argument;

static bool execute(const plan *p, dnnl_primitive_t primitive, const argument *given, int count) {
  dnnl_exec_arg_t arguments[ARRAYS + 1] = {0};
  dnnl_stream_t stream = NULL;
  int made = 0;
  bool ok = DNNL(dnnl_stream_create, &stream, p->engine, dnnl_stream_default_flags);
  for (int i = 0; ok && i < count; i++) {
    if (!given[i].data) continue;
    arguments[made].arg = given[i].role;
    ok = DNNL(dnnl_memory_create, &arguments[made++].memory, given[i].layout, p->engine, (void *)given[i].data);
  }
  ok = ok && DNNL(dnnl_primitive_execute, primitive, stream, made, arguments) && DNNL(dnnl_stream_wait, stream);
  while (made) dnnl_memory_destroy(arguments[--made].memory);
  dnnl_stream_destroy(stream);
  return ok;
}

// In each pass, some of the four arrays are gradients.
static bool run(const ac_convolution_form *form, pass kind, const float *x, const float *weight, const float *bias,
                const float *y) {
  static const int roles[][ARRAYS] = {
      [FORWARD] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST},
      [BY_X] = {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DIFF_DST},
      [BY_WEIGHT] = {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_BIAS, DNNL_ARG_DIFF_DST}};
  const plan *p = plan_for(form, kind, bias);
  if (!p) return false;
  layout_view packing = packed_weight(p),
              scratching = dnnl_primitive_desc_query_md(p->description, dnnl_query_scratchpad_md, 0);
  size_t scratch_bytes = scratching ? dnnl_memory_desc_get_size(scratching) : 0;
  void *packed = ac_workspace(ac_cpu(), dnnl_memory_desc_get_size(packing));
  void *scratch = scratch_bytes ? ac_workspace(ac_cpu(), scratch_bytes) : NULL;
  if (!packed || (scratch_bytes && !scratch)) return false;
  bool back = kind == BY_WEIGHT;
  const argument reorder[] = {{back ? DNNL_ARG_TO : DNNL_ARG_FROM, view_of(&p->layouts[WEIGHT]), weight},
                              {back ? DNNL_ARG_FROM : DNNL_ARG_TO, packing, packed}};
  const argument arrays[] = {{roles[kind][X], view_of(&p->layouts[X]), x},
                             {roles[kind][WEIGHT], packing, packed},
                             {roles[kind][BIAS], view_of(&p->layouts[BIAS]), bias},
                             {roles[kind][Y], view_of(&p->layouts[Y]), y},
                             {DNNL_ARG_SCRATCHPAD, scratching, scratch}};
  return (back || execute(p, p->reorder, reorder, 2)) && execute(p, p->convolution, arrays, AC_COUNT(arrays)) &&
         (!back || !weight || execute(p, p->reorder, reorder, 2));
}

static bool forward(const void *args) {
  const ac_convolve_call *call = args;
  return run(&call->form, FORWARD, call->x, call->weight, call->bias, call->y);
}

static bool backward(const void *args) {
  const ac_convolve_call *call = args;
  if (call->x_gradient && !run(&call->form, BY_X, call->x_gradient, call->weight, NULL, call->y_gradient)) return false;
  return (!call->weight_gradient && !call->bias_gradient) ||
         run(&call->form, BY_WEIGHT, call->x, call->weight_gradient, call->bias_gradient, call->y_gradient);
}

static bool convolve(bool (*passes)(const void *args), const ac_convolve_call *call) {
  const ac_convolution_form *form = &call->form;
  // oneDNN takes 64-bit sizes, but its kernels count within a sample in int.
  int64_t sample = AC_MAX(ac_convolution_staged_count(form), ac_convolution_y_count(form)) / form->batch;
  if (sample > INT_MAX)
    return ac_fail("a convolution over %lld numbers in one sample is beyond oneDNN's 2^31; lower the width or the grid",
                   (long long)sample);
  double points = (double)ac_convolution_y_count(form) / (double)form->outputs;
  return ac_cpu_run_library(passes, call, points * (double)ac_convolution_weight_count(form));
}

bool ac_onednn_convolve_forward(const ac_convolve_call *call) { return convolve(forward, call); }

bool ac_onednn_convolve_backward(const ac_convolve_call *call) { return convolve(backward, call); }
