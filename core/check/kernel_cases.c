// Cases for the kernels that are not ops: noise, the scores' moments and the optimizer's update; and for whole steps.
#include "core/backend/moment_sums.h"
#include "core/check/inputs.h"

static ac_value *noise(ac_device *device, const int *settings) {
  ac_stream *streams = ac_array_new(settings[0], sizeof *streams);
  for (int row = 0; streams && row < settings[0]; row++) streams[row] = ac_stream_split(1, row);
  return ac_table_put(ac_value_table(), "the noise",
                      ac_normal_rows(streams, AC_SHAPE(settings[0], settings[1]), device));
}

static void add_normal_cases(ac_case_table *table) {
  static const int shapes[][2] = {{3, 257}, {5, 1},    {5, 2},    {5, 3},    {2, 31},     {33, 32},
                                  {2, 33},  {2, 1023}, {1, 1025}, {2, 4096}, {1, 300001}, {AC_BEYOND_GRID, 3}};
  for (int i = 0; i < AC_COUNT(shapes); i++)
    ac_case_add(table, &(ac_case){.name = ac_phrase("%d rows of %d normal draws", shapes[i][0], shapes[i][1]),
                                  .settings = {shapes[i][0], shapes[i][1]},
                                  .compute = noise,
                                  .tolerance = 1e-6,
                                  .large = shapes[i][0] * shapes[i][1] > 1e5});
}
AC_DEVICE_CASES(normal, add_normal_cases)

enum { MASKED = 1, WEIGHTED = 2, IN_DOUBLE = 4, VARIANTS = 8, WITH_EXTRAS = 8 };

// Asks for all that is optional, and gives the tensor that the intervals' ends go into. The first two members are made
// to tie with the truth at the last point.
static ac_tensor *ask_for_extras(ac_moments_call *call, ac_tensor *forecast, ac_tensor *truth) {
  static const double shares[] = {0.3, 0.9};
  ac_device *device = forecast->device;
  ac_tensor *levels = ac_from_host(shares, AC_SHAPE(2), AC_FLOAT64, device);
  ac_tensor *margins = ac_case_draw(4, AC_SHAPE(2, call->channels), 1, AC_FLOAT64, device);
  ac_tensor *climatology = ac_case_draw(5, AC_SHAPE(call->points, call->channels), 1, AC_FLOAT64, device);
  ac_tensor *ends = ac_zeros(AC_SHAPE(2, 2, call->batch, call->points, call->channels), AC_FLOAT64, device);
  ac_tensor *tied = ac_slice(ac_slice(forecast, 1, 0, AC_MIN(2, call->members)), 2, call->points - 1, 1);
  if (!levels || !margins || !climatology || !ends || !ac_fill(tied, 0.5) ||
      !ac_fill(ac_slice(truth, 1, call->points - 1, 1), 0.5))
    return NULL;
  call->wants = AC_WANT_PAIRS | AC_WANT_SIZES | AC_WANT_WINKLER | AC_WANT_RANKS;
  call->level_count = AC_COUNT(shares);
  call->levels = levels->data;
  call->margins = margins->data;
  call->climatology = climatology->data;
  call->ends = ends->data;
  return ends;
}

// Settings: the batch, members, points, channels and variant. A mask also leaves a cell empty and spoils a forecast.
static ac_value *moments(ac_device *device, const int *settings) {
  int variant = settings[4];
  ac_moments_call call = {.dtype = variant & IN_DOUBLE ? AC_FLOAT64 : AC_FLOAT32,
                          .batch = settings[0],
                          .members = settings[1],
                          .points = settings[2],
                          .channels = settings[3]};
  ac_tensor *forecast =
      ac_case_draw(1, AC_SHAPE(call.batch, call.members, call.points, call.channels), 1, call.dtype, device);
  ac_case_input drawn = {.shape = AC_SHAPE(call.batch, call.points, call.channels),
                         .domain = variant & MASKED ? AC_DOMAIN_MISSING : AC_DOMAIN_SIGNED};
  ac_tensor *truth = ac_to(ac_cast(ac_case_draw_leaf(&drawn, 2), call.dtype), device);
  ac_tensor *weights =
      ac_to(ac_case_draw_leaf(&(ac_case_input){.shape = AC_SHAPE(call.points), .domain = AC_DOMAIN_MASK}, 3), device);
  if (!forecast || !truth || !weights) return NULL;
  call.wants = AC_WANT_PAIRS;
  ac_tensor *ends = variant & WITH_EXTRAS ? ask_for_extras(&call, forecast, truth) : NULL;
  int64_t width = ac_moment_places_of(call.wants, call.level_count, call.members).width;
  ac_tensor *out = ac_empty(AC_SHAPE(call.batch, call.channels, width), AC_FLOAT64, device);
  if (!out || (variant & WITH_EXTRAS && !ends)) return NULL;
  if (variant & MASKED && (!ac_fill(ac_select(ac_select(truth, 0, 0), 1, 0), NAN) ||
                           !ac_fill(ac_select(ac_select(ac_select(forecast, 0, call.batch - 1), 1, 0), 1, 0), NAN)))
    return NULL;
  call.forecast = forecast->data;
  call.truth = truth->data;
  call.weights = variant & WEIGHTED ? weights->data : NULL;
  call.moments = out->data;
  if (!AC_RUN(device, moments, &call)) return NULL;
  // The scorer reads no other moment of an empty cell.
  ac_tensor *host = ac_to(out, ac_cpu()), *weight = ac_slice(host, -1, AC_MOMENT_WEIGHT, 1);
  ac_value *results = ac_table_put(ac_value_table(), "the weight", weight);
  if (ends) results = ac_table_put(results, "an interval's end", ends);
  return ac_table_put(results, "a moment",
                      ac_missing_like(ac_slice(host, -1, 1, width - 1), ac_divide(weight, weight)));
}

static void add_moments(ac_case_table *table, int batch, int members, int points, int channels, int variant) {
  const char *name = ac_phrase("%s%s%smoments of %s[%d, %d, %d, %d]", variant & WITH_EXTRAS ? "all " : "",
                               variant & MASKED ? "masked " : "", variant & WEIGHTED ? "weighted " : "",
                               variant & IN_DOUBLE ? "float64" : "float32", batch, members, points, channels);
  ac_case_add(table, &(ac_case){.name = name,
                                .settings = {batch, members, points, channels, variant},
                                .compute = moments,
                                .tolerance = 1e-6,
                                .large = batch * points >= AC_BEYOND_GRID});
}

static void add_moments_cases(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES, members[] = {1, 2, 3, 8, 9, 16, 17, 32, 33, 64, 65, 70};
  for (int variant = 0; variant < VARIANTS; variant++) {
    add_moments(table, 3, 4, sizes[variant], 3, variant);
    add_moments(table, 3, 2, 1 + variant % 3, 2, variant);
  }
  for (int i = 0; i < AC_COUNT(members); i++) add_moments(table, 2, members[i], 37, 2, i % VARIANTS);
  for (int variant = 0; variant < VARIANTS; variant++)
    add_moments(table, 2, members[variant % 5], variant == 3 ? 1100 : 37, 1 + variant % 3, variant | WITH_EXTRAS);
  add_moments(table, 2, 2, 5, 259, MASKED);
  add_moments(table, 1, 2, AC_BEYOND_GRID, 2, MASKED | WEIGHTED);
  add_moments(table, AC_BEYOND_GRID, 2, 2, 1, 0);
}
AC_DEVICE_CASES(moments, add_moments_cases)

enum { PARAMETERS, FIRST, SECOND, AVERAGE, SLABS };

typedef struct {
  ac_update_call call;
  ac_tensor *slabs[SLABS], *norm;
} optimizer;

// Epsilon is large so that rounding in a gradient near 0 is not magnified.
static bool prepare(optimizer *o, ac_update_rule rule, int64_t count, ac_dtype dtype, ac_device *device) {
  for (int i = 0; i < SLABS; i++)
    if (!(o->slabs[i] = ac_abs(ac_case_draw(i, AC_SHAPE(count), 0.1, dtype, device)))) return false;
  if (!(o->norm = ac_zeros(AC_SCALAR_SHAPE, AC_FLOAT64, device))) return false;
  o->call = (ac_update_call){.rule = rule,
                             .dtype = dtype,
                             .count = count,
                             .weight_decay = 0.1,
                             .beta1 = 0.9,
                             .beta2 = 0.99,
                             .epsilon = 0.01,
                             .parameters = o->slabs[PARAMETERS]->data,
                             .first = o->slabs[FIRST]->data,
                             .second = rule == AC_UPDATE_SGD ? NULL : o->slabs[SECOND]->data,
                             .norm = o->norm->data};
  return true;
}

static bool update(optimizer *o, const ac_tensor *gradient) {
  if (!gradient) return false;
  o->call.gradient = gradient->data;
  o->call.rate = 0.05 / (double)(o->call.step + 1);
  bool ok = AC_RUN(gradient->device, update, &o->call);
  o->call.step++;
  return ok;
}

static ac_value *put_state(ac_value *results, const optimizer *o) {
  static const char *const names[SLABS] = {"a parameter", "a first moment", "a second moment", "an average"};
  for (int i = 0; i < SLABS; i++) results = ac_table_put(results, names[i], o->slabs[i]);
  return ac_table_put(results, "the norm", ac_cast(o->norm, o->call.dtype));
}

enum { CLIPPED = 1, AVERAGED = 2, NOT_FINITE = 8 };

// Settings: the rule, the count and the variant. The last two of four steps may have an infinite and a NaN gradient.
static ac_value *updates(ac_device *device, const int *settings) {
  int count = settings[1], variant = settings[2];
  optimizer o;
  if (!prepare(&o, (ac_update_rule)settings[0], count, variant & IN_DOUBLE ? AC_FLOAT64 : AC_FLOAT32, device))
    return NULL;
  if (variant & CLIPPED) o.call.clip = 0.5 * sqrt(count); // of which the first step's norm falls short
  if (variant & AVERAGED) o.call.average = o.slabs[AVERAGE]->data, o.call.average_decay = 0.75;
  for (int step = 0; step < 4; step++) {
    ac_tensor *gradient = ac_case_draw(SLABS + step, AC_SHAPE(count), 0.2 + step, o.call.dtype, device);
    if (variant & NOT_FINITE && step > 1 && !ac_fill(ac_select(gradient, 0, count - 1), step == 2 ? INFINITY : NAN))
      return NULL;
    if (!update(&o, gradient)) return NULL;
  }
  return put_state(ac_value_table(), &o);
}

static void add_update(ac_case_table *table, int rule, int count, int variant) {
  static const char *const names[] = {[AC_UPDATE_SGD] = "sgd", [AC_UPDATE_ADAM] = "adam", [AC_UPDATE_ADAMW] = "adamw"};
  const char *name = ac_phrase("%s of %s[%d]%s%s%s", names[rule], variant & IN_DOUBLE ? "float64" : "float32", count,
                               variant & CLIPPED ? ", clipped" : "", variant & AVERAGED ? ", averaged" : "",
                               variant & NOT_FINITE ? ", not finite" : "");
  ac_case_add(table, &(ac_case){.name = name,
                                .settings = {rule, count, variant},
                                .compute = updates,
                                .tolerance = 1e-5,
                                .large = count > 1e5});
}

static void add_update_cases(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (int rule = AC_UPDATE_SGD; rule <= AC_UPDATE_ADAMW; rule++)
    for (int variant = 0; variant < 2 * NOT_FINITE; variant++)
      add_update(table, rule, sizes[(variant + rule) % AC_COUNT(sizes)], variant);
  add_update(table, AC_UPDATE_ADAMW, 1, CLIPPED);
  add_update(table, AC_UPDATE_ADAMW, 300001, CLIPPED | AVERAGED);
}
AC_DEVICE_CASES(update, add_update_cases)

enum { ROUNDS = 8, BATCH = 2, MEMBERS = 2, POINTS = 12, WIDTH = 5, MODES = POINTS / 2 + 1 };

// A small network's training step. The data, the noise, a constant and the rate differ from round to round.
static ac_tensor *train_once(optimizer *o, ac_tensor *mixing, int round, int64_t batch) {
  ac_device *device = mixing->device;
  int64_t rows = batch * MEMBERS;
  ac_tensor *weight = ac_require_grad(ac_reshape(ac_detach(o->slabs[PARAMETERS]), AC_SHAPE(WIDTH, WIDTH)));
  ac_tensor *truth = ac_case_draw(10 + round, AC_SHAPE(batch, POINTS, WIDTH), 1, AC_FLOAT32, device);
  ac_tensor *x = ac_normal(ac_stream_split(2, round), AC_SHAPE(rows, POINTS, WIDTH), device);
  x = ac_add(ac_multiply_number(x, 1 + 0.25 * round), ac_repeat_interleave(truth, 0, MEMBERS));
  if (!weight || !x) return NULL;
  x = ac_dense(x, &(ac_layer){.weight = weight, .activation = AC_FORMULA_gelu}, 1);
  ac_tensor *spectrum = ac_mix_modes(ac_move_axis(ac_as_real(ac_rfft(x, (int[]){1}, 1)), -1, 1), mixing);
  x = ac_irfft(ac_as_complex(ac_move_axis(spectrum, 1, -1)), (int[]){1}, (int64_t[]){POINTS}, 1);
  x = ac_matmul(ac_subtract(x, ac_mean(x, 2, true)), weight);
  ac_tensor *loss =
      ac_ensemble_loss(AC_LOSS_SQUARE, 0, ac_reshape_axes(x, 0, 1, AC_SHAPE(batch, MEMBERS)), truth, NULL);
  return loss && ac_backward(loss, NULL) && update(o, ac_contiguous(weight->grad)) ? loss : NULL;
}

enum { DOWNLOADING = 1, INTERRUPTED = 2 };

// Each round reuses the last one's memory, so a back end that records and replays its work will do so here.
// Settings: the rule and the variant. A late round may have another batch size, as an epoch's last has.
static ac_value *repeat_steps(ac_device *device, const int *settings) {
  optimizer o;
  ac_tensor *mixing = ac_as_complex(ac_case_draw(9, AC_SHAPE(MODES, WIDTH, WIDTH, 2), 0.5, AC_FLOAT32, device));
  ac_tensor *losses = ac_zeros(AC_SHAPE(ROUNDS), AC_FLOAT32, settings[1] & DOWNLOADING ? ac_cpu() : device);
  ac_tensor *total = ac_zeros(AC_SCALAR_SHAPE, AC_FLOAT32, device);
  if (!mixing || !losses || !total ||
      !prepare(&o, (ac_update_rule)settings[0], (int64_t)WIDTH * WIDTH, AC_FLOAT32, device))
    return NULL;
  for (int round = 0; round < ROUNDS; round++) {
    ac_scope scope = ac_scope_enter();
    ac_tensor *loss = ac_detach(train_once(&o, mixing, round, settings[1] & INTERRUPTED && round == 5 ? 1 : BATCH));
    bool ok = loss && ac_add_into(total, loss) &&
              (!(settings[1] & DOWNLOADING) || ac_copy_into(ac_select(losses, 0, round), loss));
    if (!ac_scope_finish(scope, ok)) return NULL;
  }
  return put_state(ac_table_put(ac_table_put(ac_value_table(), "a round's loss", losses), "the total loss", total), &o);
}

static void add_repeated_cases(ac_case_table *table) {
  static const int variants[] = {DOWNLOADING, DOWNLOADING | INTERRUPTED, 0, INTERRUPTED};
  for (int i = 0; i < AC_COUNT(variants); i++)
    ac_case_add(table, &(ac_case){.name = ac_phrase("repeated steps %s downloads%s",
                                                    variants[i] & DOWNLOADING ? "with" : "without",
                                                    variants[i] & INTERRUPTED ? ", one of another size" : ""),
                                  .settings = {i % 2 ? AC_UPDATE_SGD : AC_UPDATE_ADAMW, variants[i]},
                                  .compute = repeat_steps,
                                  .tolerance = 1e-4});
}
AC_DEVICE_CASES(repeated_steps, add_repeated_cases)
