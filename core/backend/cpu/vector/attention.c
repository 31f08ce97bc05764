// Attention, a tile of scores at a time. A tile has a row for each key and a column for each query, so that softmax
// runs down the vectors' lanes, and a head of any width fills them.
#include "core/backend/cpu/vector/vector.h"

enum { QUERIES = 64, KEYS = 128, TASK_QUERIES = 4 * QUERIES, AXES = AC_ATTENTION_AXES };
enum { QUERY, KEY, VALUE };

// One head of one sample, and the queries that are being worked on. It starts a thread's scratch memory.
typedef struct {
  float scores[KEYS][QUERIES], slopes[KEYS][QUERIES];
  float places[AXES][QUERIES], by_places[AXES][QUERIES];
  float top[QUERIES], total[QUERIES];           // the softmax's largest score and its sum, so far
  float log_sum[QUERIES], mean[QUERIES];        // for the backward pass; the latter is the mean slope under the softmax
  float *keys, *values, *by_keys, *by_values;   // [tokens, width]
  float *queries, *by_y;                        // [QUERIES, width]
  float *query_columns, *by_y_columns, *result; // [width, QUERIES]
  const ac_attention_call *call;
  ac_ahead *ahead;
  int64_t item, first, count, lanes; // item: sample and head; `lanes` is the count of queries, in whole vectors
} head;

static size_t scratch_bytes(const ac_attention_call *call) {
  return sizeof(head) + (size_t)((4 * call->tokens + 5 * QUERIES) * call->width + 16) * sizeof(float);
}

// Where a token's query, key or value lies in qkv, and its result in y.
static int64_t part_at(const head *h, int64_t token, int part) {
  const ac_attention_call *c = h->call;
  return (((h->item / c->heads * c->tokens + token) * 3 + part) * c->heads + h->item % c->heads) * c->width;
}

static int64_t result_at(const head *h, int64_t token) {
  const ac_attention_call *c = h->call;
  return ((h->item / c->heads * c->tokens + token) * c->heads + h->item % c->heads) * c->width;
}

static const float *place_of(const head *h, const float *places, int64_t token) {
  return places ? places + (h->item % h->call->heads * h->call->tokens + token) * h->call->axes : NULL;
}

AC_INLINE float dot(const float *a, const float *b, int64_t width) {
  ac_vector sum = {0};
  for (int64_t e = 0; e < width; e += AC_LANES) sum += ac_load(a + e, width - e) * ac_load(b + e, width - e);
  return ac_lane_sum(sum);
}

AC_INLINE float unit_factor(const ac_attention_call *call, const float *x) {
  return call->normalize ? 1 / sqrtf(dot(x, x, call->width) / (float)call->width + (float)AC_NORM_EPSILON) : 1;
}

AC_INLINE void copy_scaled(float *to, const float *from, float factor, int64_t width) {
  for (int64_t e = 0; e < width; e += AC_LANES) ac_store(to + e, ac_load(from + e, width - e) * factor, width - e);
}

// A head's rows are short and far apart, so the next one's are fetched while this one is worked on.
static void look_ahead(const ac_attention_call *call, int64_t item, ac_ahead *ahead) {
  *ahead = (ac_ahead){.pace = 1};
  if (item == call->batch * call->heads) return;
  int64_t row = call->heads * call->width, first = item / call->heads * call->tokens * row;
  int64_t column = item % call->heads * call->width;
  ac_ahead_add_rows(ahead, call->y + first + column, call->tokens, call->width, row);
  if (call->y_gradient) ac_ahead_add_rows(ahead, call->y_gradient + first + column, call->tokens, call->width, row);
  ac_ahead_add_rows(ahead, call->qkv + 3 * first + column, 3 * call->tokens, call->width, row);
}

static head *open_head(const ac_attention_call *call, int64_t item, void *scratch, ac_ahead *ahead) {
  head *h = scratch;
  int64_t width = call->width, tile = QUERIES * width, all = call->tokens * width;
  h->call = call, h->item = item, h->ahead = ahead;
  look_ahead(call, item + 1, ahead);
  h->query_columns = (float *)scratch + ac_divide_up(sizeof *h, 64) * 16;
  h->by_y_columns = h->query_columns + tile, h->result = h->by_y_columns + tile;
  h->queries = h->result + tile, h->by_y = h->queries + tile;
  h->keys = h->by_y + tile, h->values = h->keys + all, h->by_keys = h->values + all, h->by_values = h->by_keys + all;
  for (int64_t token = 0; token < call->tokens; token++) {
    const float *key = call->qkv + part_at(h, token, KEY);
    copy_scaled(h->keys + token * width, key, unit_factor(call, key), width);
    copy_scaled(h->values + token * width, call->qkv + part_at(h, token, VALUE), 1, width);
  }
  return h;
}

static void to_columns(const head *h, float *columns, const float *rows) {
  int64_t width = h->call->width, count = h->count;
  ac_cpu_transpose(columns, QUERIES, rows, width, count, width);
  for (int64_t e = 0; e < width; e++)
    for (int64_t i = count; i < h->lanes; i++) columns[e * QUERIES + i] = 0;
}

static void load_queries(head *h, int64_t first) {
  const ac_attention_call *call = h->call;
  h->first = first, h->count = AC_MIN(QUERIES, call->tokens - first);
  h->lanes = ac_divide_up(h->count, AC_LANES) * AC_LANES;
  memset(h->places, 0, sizeof h->places);
  float scale = 1 / sqrtf((float)call->width);
  for (int64_t i = 0; i < h->count; i++) {
    const float *query = call->qkv + part_at(h, first + i, QUERY), *place = place_of(h, call->query_places, first + i);
    copy_scaled(h->queries + i * call->width, query, scale * unit_factor(call, query), call->width);
    for (int a = 0; place && a < call->axes; a++) h->places[a][i] = place[a];
  }
  to_columns(h, h->query_columns, h->queries);
}

// tile = rows [keys, width] times columns [width, QUERIES]
static void fill_tile(const head *h, float *tile, const float *rows, int64_t keys, const float *columns) {
  int64_t width = h->call->width;
  ac_cpu_product(&(ac_product){.m = keys,
                               .n = h->lanes,
                               .k = width,
                               .a = rows,
                               .a_row = width,
                               .a_column = 1,
                               .b = columns,
                               .b_row = QUERIES,
                               .out = tile,
                               .out_row = QUERIES,
                               .ahead = h->ahead});
}

// result += the transpose of rows [keys, width] times the tile
static void add_to_result(const head *h, const float *rows, int64_t keys, const float *tile) {
  int64_t width = h->call->width;
  ac_cpu_product(&(ac_product){.m = width,
                               .n = h->lanes,
                               .k = keys,
                               .a = rows,
                               .a_row = 1,
                               .a_column = width,
                               .b = tile,
                               .b_row = QUERIES,
                               .out = h->result,
                               .out_row = QUERIES,
                               .bias = NULL,
                               .addend = h->result});
}

// sums [keys, width] += the tile times rows [queries, width]
static void add_to_rows(const head *h, float *sums, int64_t keys, const float *tile, const float *rows) {
  int64_t width = h->call->width;
  ac_cpu_product(&(ac_product){.m = keys,
                               .n = width,
                               .k = h->count,
                               .a = tile,
                               .a_row = QUERIES,
                               .a_column = 1,
                               .b = rows,
                               .b_row = width,
                               .out = sums,
                               .out_row = width,
                               .bias = NULL,
                               .addend = sums});
}

// e^x for x <= 0, to about 3e-7 where it matters to a softmax. It keeps NaN, and is half the work of ac_exp_float.
AC_INLINE float decay(float x) {
  const float round = 12582912.0f;
  x = -88.0f > x ? -88.0f : x; // this rounds to the exponent of zero
  float shifted = x * 1.44269504f + round, r = x - (shifted - round) * 0.693147182f;
  float p = 1.666650474e-1f + r * (4.191750661e-2f + r * 8.369148709e-3f);
  return (1 + r * (1 + r * (4.999899566e-1f + r * p))) * ac_power_of_two(shifted);
}

#define EACH_AXIS _Pragma("GCC unroll 3") for (int a = 0; a < axes; a++)
#define WHOLE(array) ac_load(array, AC_LANES)

// Calls an inline function with the number of axes as a constant, so that its loops over them unroll.
#define WITH_AXES(axes, function, ...)                                                                                 \
  ((axes) == 0   ? function(0, __VA_ARGS__)                                                                            \
   : (axes) == 1 ? function(1, __VA_ARGS__)                                                                            \
   : (axes) == 2 ? function(2, __VA_ARGS__)                                                                            \
                 : function(3, __VA_ARGS__))

// Takes the squared distances off the scores, and raises `top` to the largest.
AC_INLINE void add_bias(int axes, head *h, int64_t first, int64_t keys) {
  const float *places = place_of(h, h->call->key_places, first);
  for (int64_t j = 0, lanes = h->lanes; j < keys; j++) {
    const float *place = axes ? places + j * axes : NULL;
    float key[AXES] = {0};
    EACH_AXIS key[a] = place[a];
#pragma omp simd
    for (int64_t i = 0; i < lanes; i++) {
      float score = h->scores[j][i];
      EACH_AXIS score -= (h->places[a][i] - key[a]) * (h->places[a][i] - key[a]);
      h->scores[j][i] = score;
      h->top[i] = score > h->top[i] ? score : h->top[i];
    }
  }
}

// Takes a tile of keys into the running softmax. What was summed under a lower top is scaled down.
static void attend_tile(head *h, int64_t first, int64_t keys) {
  int64_t width = h->call->width, lanes = h->lanes;
  float fade[QUERIES];
  memcpy(fade, h->top, sizeof fade);
  fill_tile(h, *h->scores, h->keys + first * width, keys, h->query_columns);
  WITH_AXES(h->call->axes, add_bias, h, first, keys);
#pragma omp simd
  for (int64_t i = 0; i < lanes; i++) h->total[i] *= fade[i] = decay(fade[i] - h->top[i]);
  for (int64_t e = 0; first && e < width; e++)
    for (int64_t i = 0; i < lanes; i += AC_LANES)
      ac_store(h->result + e * QUERIES + i, WHOLE(h->result + e * QUERIES + i) * WHOLE(fade + i), AC_LANES);
  for (int64_t j = 0; j < keys; j++) {
#pragma omp simd
    for (int64_t i = 0; i < lanes; i++) h->total[i] += h->scores[j][i] = decay(h->scores[j][i] - h->top[i]);
  }
  add_to_result(h, h->values + first * width, keys, *h->scores);
}

static void forward_task(const void *args, int64_t index, void *scratch) {
  const ac_attention_call *call = args;
  int64_t tasks = ac_divide_up(call->tokens, TASK_QUERIES), start = index % tasks * TASK_QUERIES;
  ac_ahead ahead;
  head *h = open_head(call, index / tasks, scratch, &ahead);
  if (tasks > 1) ahead.count = 0; // a long head repays its own reading
  for (int64_t first = start; first < AC_MIN(start + TASK_QUERIES, call->tokens); first += QUERIES) {
    load_queries(h, first);
    for (int i = 0; i < QUERIES; i++) h->top[i] = -INFINITY, h->total[i] = 0;
    memset(h->result, 0, (size_t)call->width * QUERIES * sizeof(float));
    for (int64_t key = 0; key < call->tokens; key += KEYS) attend_tile(h, key, AC_MIN(KEYS, call->tokens - key));
    ac_cpu_transpose(h->by_y, call->width, h->result, QUERIES, call->width, h->count);
    for (int64_t i = 0; i < h->count; i++) {
      copy_scaled(call->y + result_at(h, first + i), h->by_y + i * call->width, 1 / h->total[i], call->width);
      call->log_sums[h->item * call->tokens + first + i] = h->top[i] + logf(h->total[i]);
    }
  }
}

bool AC_PER_ISA(attention_forward)(ac_device *device, const ac_attention_call *call) {
  (void)device;
  int64_t items = call->batch * call->heads;
  double work = (double)(items * call->tokens) * (double)(call->tokens * call->width);
  return ac_cpu_run(forward_task, call, items * ac_divide_up(call->tokens, TASK_QUERIES), work, scratch_bytes(call));
}

// Takes the gradients of a tile's scores on to the places of its queries and keys.
AC_INLINE void pull_places(int axes, head *h, int64_t first, int64_t keys) {
  for (int64_t j = 0, lanes = h->lanes; axes && j < keys; j++) {
    const float *key = place_of(h, h->call->key_places, first) + j * axes;
    float *by_key = h->call->key_places_gradient + (h->item * h->call->tokens + first + j) * axes;
    ac_vector sums[AXES] = {0};
    for (int64_t i = 0; i < lanes; i += AC_LANES) {
      EACH_AXIS {
        ac_vector pull = WHOLE(h->slopes[j] + i) * (WHOLE(h->places[a] + i) - key[a]);
        ac_store(h->by_places[a] + i, WHOLE(h->by_places[a] + i) + pull, AC_LANES);
        sums[a] += pull;
      }
    }
    EACH_AXIS by_key[a] += 2 * ac_lane_sum(sums[a]);
  }
}

static void backward_tile(head *h, int64_t first, int64_t keys) {
  int64_t at = first * h->call->width, lanes = h->lanes;
  fill_tile(h, *h->scores, h->keys + at, keys, h->query_columns);
  fill_tile(h, *h->slopes, h->values + at, keys, h->by_y_columns);
  WITH_AXES(h->call->axes, add_bias, h, first, keys);
  for (int64_t j = 0; j < keys; j++) {
#pragma omp simd
    for (int64_t i = 0; i < lanes; i++) {
      h->scores[j][i] = decay(h->scores[j][i] - h->log_sum[i]);
      h->slopes[j][i] = h->scores[j][i] * (h->slopes[j][i] - h->mean[i]);
    }
  }
  WITH_AXES(h->call->axes, pull_places, h, first, keys);
  add_to_rows(h, h->by_values + at, keys, *h->scores, h->by_y);
  add_to_rows(h, h->by_keys + at, keys, *h->slopes, h->queries);
  add_to_result(h, h->keys + at, keys, *h->slopes);
}

// Takes g, the gradient of a query or key after its norm, back to qkv's element `at`. It may lie there already.
static void store_gradient(const ac_attention_call *call, int64_t at, const float *g) {
  const float *x = call->qkv + at;
  int64_t width = call->width;
  float factor = unit_factor(call, x), slope = call->normalize ? dot(g, x, width) * factor * factor / (float)width : 0;
  for (int64_t e = 0, left = width; left > 0; e += AC_LANES, left -= AC_LANES)
    ac_store(call->qkv_gradient + at + e, (ac_load(g + e, left) - ac_load(x + e, left) * slope) * factor, left);
}

static void backward_queries(head *h) {
  const ac_attention_call *call = h->call;
  int64_t width = call->width, row = h->item * call->tokens + h->first;
  // Spare lanes get weights of 0.
  for (int i = 0; i < QUERIES; i++) h->log_sum[i] = INFINITY, h->mean[i] = h->top[i] = 0;
  for (int64_t i = 0; i < h->count; i++) {
    int64_t at = result_at(h, h->first + i);
    copy_scaled(h->by_y + i * width, call->y_gradient + at, 1, width);
    h->mean[i] = dot(call->y_gradient + at, call->y + at, width);
    h->log_sum[i] = call->log_sums[row + i];
  }
  to_columns(h, h->by_y_columns, h->by_y);
  memset(h->result, 0, (size_t)width * QUERIES * sizeof(float));
  memset(h->by_places, 0, sizeof h->by_places);
  for (int64_t key = 0; key < call->tokens; key += KEYS) backward_tile(h, key, AC_MIN(KEYS, call->tokens - key));
  float scale = 1 / sqrtf((float)width);
  ac_cpu_transpose(h->by_y, width, h->result, QUERIES, width, h->count);
  copy_scaled(h->by_y, h->by_y, scale, h->count * width);
  for (int64_t i = 0; i < h->count; i++) {
    for (int a = 0; a < call->axes; a++)
      call->query_places_gradient[(row + i) * call->axes + a] = -2 * h->by_places[a][i];
  }
  for (int64_t i = 0; i < h->count; i++) store_gradient(call, part_at(h, h->first + i, QUERY), h->by_y + i * width);
}

static void backward_task(const void *args, int64_t item, void *scratch) {
  const ac_attention_call *call = args;
  int64_t width = call->width, places = call->tokens * call->axes;
  ac_ahead ahead;
  head *h = open_head(call, item, scratch, &ahead);
  memset(h->by_keys, 0, (size_t)(2 * call->tokens * width) * sizeof(float)); // and `by_values`, which follows
  if (places) memset(call->key_places_gradient + item * places, 0, (size_t)places * sizeof(float));
  for (int64_t first = 0; first < call->tokens; first += QUERIES) {
    load_queries(h, first);
    backward_queries(h);
  }
  for (int64_t token = 0; token < call->tokens; token++) {
    store_gradient(call, part_at(h, token, KEY), h->by_keys + token * width);
    copy_scaled(call->qkv_gradient + part_at(h, token, VALUE), h->by_values + token * width, 1, width);
  }
}

bool AC_PER_ISA(attention_backward)(ac_device *device, const ac_attention_call *call) {
  (void)device;
  int64_t items = call->batch * call->heads;
  double work = (double)(items * call->tokens) * (double)(call->tokens * call->width);
  return ac_cpu_run(backward_task, call, items, work, scratch_bytes(call));
}
