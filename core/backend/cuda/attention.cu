// Attention through cuBLAS, over chunks of the scores that have a bounded size. An item is one head of one sample.
// Queries, keys and values are first copied to [3, items, tokens, width], normalised and with the queries scaled.
#include "core/backend/cuda/rows.cuh"

constexpr int64_t MOST_SCORES = 1 << 25, MOST_QUERIES = 512;
enum { QUERY, KEY, VALUE };

// Scores [items, queries, tokens], from the item `item` and the query `query` on.
struct chunk {
  int64_t item, items, query, queries;
};

// Where row `row` of [3, items, tokens] lies in qkv, and which part it is.
AC_DEVICE int64_t source_of(const ac_attention_call &call, int64_t row, int64_t *part) {
  int64_t token = peel(&row, call.tokens), head = peel(&row, call.heads), sample = peel(&row, call.batch);
  *part = row;
  return (((sample * call.tokens + token) * 3 + row) * call.heads + head) * call.width;
}

AC_DEVICE float unit_factor(const ac_attention_call &call, const float *x, int64_t part) {
  if (!call.normalize || part == VALUE) return 1;
  float squares = 0;
  AC_EACH_IN_ROW(e, call.width) squares += x[e] * x[e];
  return 1 / sqrtf(warp_sum(squares) / (float)call.width + (float)AC_NORM_EPSILON);
}

AC_DEVICE float scale_of(const ac_attention_call &call, int64_t part) {
  return part == QUERY ? 1 / sqrtf((float)call.width) : 1;
}

AC_GLOBAL gather_heads(ac_attention_call call, float *parts) {
  AC_EACH_ROW(row, 3 * call.batch * call.heads * call.tokens) {
    int64_t part = 0;
    const float *x = call.qkv + source_of(call, row, &part);
    float factor = unit_factor(call, x, part) * scale_of(call, part);
    AC_EACH_IN_ROW(e, call.width) parts[row * call.width + e] = x[e] * factor;
  }
}

AC_GLOBAL scatter_gradients(ac_attention_call call, const float *by_parts) {
  AC_EACH_ROW(row, 3 * call.batch * call.heads * call.tokens) {
    int64_t part = 0, at = source_of(call, row, &part);
    const float *x = call.qkv + at, *g = by_parts + row * call.width;
    float factor = unit_factor(call, x, part), slope = 0;
    if (call.normalize && part != VALUE) {
      AC_EACH_IN_ROW(e, call.width) slope += g[e] * x[e];
      slope = warp_sum(slope) * factor * factor / (float)call.width;
    }
    AC_EACH_IN_ROW(e, call.width) call.qkv_gradient[at + e] = (g[e] - x[e] * slope) * factor * scale_of(call, part);
  }
}

// The places of one item's queries and keys.
struct item_places {
  const float *queries, *keys;
  int64_t axes;
};

AC_DEVICE item_places places_of(const ac_attention_call &call, int64_t item) {
  if (!call.axes) return {};
  int64_t first = item % call.heads * call.tokens * call.axes;
  return {call.query_places + first, call.key_places + first, call.axes};
}

AC_DEVICE float apart(const item_places &places, int64_t query, int64_t key, int axis) {
  return places.queries[query * places.axes + axis] - places.keys[key * places.axes + axis];
}

AC_DEVICE float bias_of(const item_places &places, int64_t query, int64_t key) {
  float sum = 0;
  for (int a = 0; a < places.axes; a++) sum -= apart(places, query, key, a) * apart(places, query, key, a);
  return sum;
}

AC_GLOBAL softmax_rows(ac_attention_call call, chunk c, float *scores) {
  AC_EACH_ROW(row, c.items * c.queries) {
    int64_t item = c.item + row / c.queries, query = c.query + row % c.queries;
    item_places places = places_of(call, item);
    float *s = scores + row * call.tokens, top = -INFINITY, total = 0;
    AC_EACH_IN_ROW(j, call.tokens) top = fmaxf(top, s[j] += bias_of(places, query, j));
    top = warp_maximum(top);
    AC_EACH_IN_ROW(j, call.tokens) total += s[j] = expf(s[j] - top);
    total = warp_sum(total);
    AC_EACH_IN_ROW(j, call.tokens) s[j] /= total;
    if (leads_warp()) call.log_sums[item * call.tokens + query] = top + logf(total);
  }
}

// Turns scores into weights, and the weights' gradients into the scores'.
AC_GLOBAL unsoftmax_rows(ac_attention_call call, chunk c, float *scores, float *slopes) {
  AC_EACH_ROW(row, c.items * c.queries) {
    int64_t item = c.item + row / c.queries, query = c.query + row % c.queries, at = item * call.tokens + query;
    item_places places = places_of(call, item);
    float *s = scores + row * call.tokens, *g = slopes + row * call.tokens, mean = 0;
    AC_EACH_IN_ROW(j, call.tokens) {
      s[j] = expf(s[j] + bias_of(places, query, j) - call.log_sums[at]);
      mean += s[j] * g[j];
    }
    mean = warp_sum(mean);
    AC_EACH_IN_ROW(j, call.tokens) g[j] = s[j] * (g[j] - mean);
    for (int a = 0; a < call.axes; a++) {
      float pull = 0;
      AC_EACH_IN_ROW(j, call.tokens) pull += g[j] * apart(places, query, j, a);
      pull = warp_sum(pull);
      if (leads_warp()) call.query_places_gradient[at * call.axes + a] = -2 * pull;
    }
  }
}

AC_GLOBAL pull_keys(ac_attention_call call, chunk c, const float *slopes) {
  AC_EACH(index, c.items * call.axes * call.tokens) {
    int64_t item = index, key = peel(&item, call.tokens);
    int axis = (int)peel(&item, call.axes);
    item_places places = places_of(call, c.item + item);
    float pull = 0;
    for (int64_t i = 0; i < c.queries; i++)
      pull += slopes[(item * c.queries + i) * call.tokens + key] * apart(places, c.query + i, key, axis);
    float *out = call.key_places_gradient + ((c.item + item) * call.tokens + key) * call.axes + axis;
    *out = (c.query ? *out : 0) + 2 * pull;
  }
}

// The products of one chunk. Arrays other than scores are [all items, tokens, width].
struct products {
  ac_device *device;
  int64_t tokens, width;
  chunk c;

  int64_t keys_at() const { return c.item * tokens * width; }
  int64_t queries_at() const { return keys_at() + c.query * width; }
  bool run(int64_t m, int64_t n, int64_t k, ac_matrices a, ac_matrices b, float *out, int64_t step, bool adds) const {
    ac_cuda_product_call call = {
        .product = {.dtype = AC_FLOAT32, .batch = c.items, .m = m, .n = n, .k = k, .a = a, .b = b, .out = out},
        .out_batch = step,
        .out_row = n,
        .adds = adds};
    return ac_cuda_product(device, &call);
  }
  bool to_scores(const float *of_queries, const float *of_keys, float *scores) const {
    return run(c.queries, tokens, width,
               {.data = of_queries + queries_at(), .batch = tokens * width, .row = width, .column = 1},
               {.data = of_keys + keys_at(), .batch = tokens * width, .row = 1, .column = width}, scores,
               c.queries * tokens, false);
  }
  bool to_queries(const float *scores, const float *of_keys, float *of_queries) const {
    return run(c.queries, width, tokens, {.data = scores, .batch = c.queries * tokens, .row = tokens, .column = 1},
               {.data = of_keys + keys_at(), .batch = tokens * width, .row = width, .column = 1},
               of_queries + queries_at(), tokens * width, false);
  }
  // Adds to what earlier queries gave.
  bool to_keys(const float *scores, const float *of_queries, float *of_keys) const {
    return run(tokens, width, c.queries, {.data = scores, .batch = c.queries * tokens, .row = 1, .column = tokens},
               {.data = of_queries + queries_at(), .batch = tokens * width, .row = width, .column = 1},
               of_keys + keys_at(), tokens * width, c.query > 0);
  }
};

static chunk largest_chunk(const ac_attention_call *call) {
  int64_t queries = AC_MIN(AC_MIN(call->tokens, MOST_QUERIES), AC_MAX(MOST_SCORES / call->tokens, 1));
  return {.item = 0,
          .items = AC_MIN(call->batch * call->heads, AC_MAX(MOST_SCORES / (queries * call->tokens), 1)),
          .query = 0,
          .queries = queries};
}

template <class Visit> static bool each_chunk(ac_device *device, const ac_attention_call *call, Visit visit) {
  chunk most = largest_chunk(call);
  for (int64_t item = 0, items = call->batch * call->heads; item < items; item += most.items)
    for (int64_t query = 0; query < call->tokens; query += most.queries) {
      chunk c = {.item = item,
                 .items = AC_MIN(most.items, items - item),
                 .query = query,
                 .queries = AC_MIN(most.queries, call->tokens - query)};
      if (!visit(products{.device = device, .tokens = call->tokens, .width = call->width, .c = c})) return false;
    }
  return true;
}

static float *score_space(ac_device *device, const ac_attention_call *call) {
  chunk most = largest_chunk(call);
  return workspace<float>(device, most.items * most.queries * call->tokens);
}

// Copies [batch, a, b, width] to [batch, b, a, width].
static bool swap_axes(ac_device *device, const ac_attention_call *call, float *to, const float *from, int64_t a,
                      int64_t b) {
  int64_t width = call->width;
  ac_loop loop = {
      .ndim = 4,
      .count = 2,
      .shape = {call->batch, b, a, width},
      .operands = {{.data = to, .constant = 0, .dtype = AC_FLOAT32, .strides = {a * b * width, a * width, width, 1}},
                   {.data = const_cast<float *>(from),
                    .constant = 0,
                    .dtype = AC_FLOAT32,
                    .strides = {a * b * width, width, b * width, 1}}}};
  return ac_cuda_copy(device, &loop);
}

bool ac_cuda_attention_forward(ac_device *device, const ac_attention_call *call) {
  int64_t rows = call->batch * call->heads * call->tokens, size = rows * call->width;
  float *parts = workspace<float>(device, 4 * size), *scores = score_space(device, call);
  if (!parts || !scores || !launch(device, gather_heads, blocks_for_rows(3 * rows), *call, parts)) return false;
  float *y = parts + 3 * size;
  auto attend = [&](const products &p) {
    return p.to_scores(parts, parts + KEY * size, scores) &&
           launch(device, softmax_rows, blocks_for_rows(p.c.items * p.c.queries), *call, p.c, scores) &&
           p.to_queries(scores, parts + VALUE * size, y);
  };
  return each_chunk(device, call, attend) && swap_axes(device, call, call->y, y, call->heads, call->tokens);
}

bool ac_cuda_attention_backward(ac_device *device, const ac_attention_call *call) {
  int64_t rows = call->batch * call->heads * call->tokens, size = rows * call->width;
  float *parts = workspace<float>(device, 7 * size), *scores = score_space(device, call);
  float *slopes = score_space(device, call);
  if (!parts || !scores || !slopes) return false;
  float *by_parts = parts + 3 * size, *by_y = parts + 6 * size;
  auto unattend = [&](const products &p) {
    return p.to_scores(parts, parts + KEY * size, scores) && p.to_scores(by_y, parts + VALUE * size, slopes) &&
           launch(device, unsoftmax_rows, blocks_for_rows(p.c.items * p.c.queries), *call, p.c, scores, slopes) &&
           (!call->axes ||
            launch(device, pull_keys, blocks_for(p.c.items * call->axes * call->tokens), *call, p.c, slopes)) &&
           p.to_keys(scores, by_y, by_parts + VALUE * size) && p.to_keys(slopes, parts, by_parts + KEY * size) &&
           p.to_queries(slopes, parts + KEY * size, by_parts);
  };
  return launch(device, gather_heads, blocks_for_rows(3 * rows), *call, parts) &&
         swap_axes(device, call, by_y, call->y_gradient, call->tokens, call->heads) &&
         each_chunk(device, call, unattend) &&
         launch(device, scatter_gradients, blocks_for_rows(3 * rows), *call, by_parts);
}
