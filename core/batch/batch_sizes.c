#include "core/batch/batch_sizes.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/digest.h"

static ac_batch_sizes *over(ac_tensor *tensor, int64_t len) {
  ac_batch_sizes *sizes = tensor ? ac_object_new(sizeof *sizes, NULL) : NULL;
  if (!ac_hold(sizes, tensor)) return NULL;
  *sizes = (ac_batch_sizes){.steps = tensor->shape.size[0], .sizes = tensor->data, .len = len, .tensor = tensor};
  return sizes;
}

static bool check_list(const char *what, const int64_t *list, int64_t count, int64_t least, int64_t most,
                       const char *remedy) {
  for (int64_t i = 0; i < count; i++) {
    if (list[i] < least || list[i] > most)
      return ac_refuse("%s: expected %lld to %lld at position %lld, got %lld", what, (long long)least, (long long)most,
                       (long long)i + 1, (long long)list[i]);
    if (i && list[i] > list[i - 1])
      return ac_refuse("%s: the list increases at position %lld, from %lld to %lld; %s", what, (long long)i + 1,
                       (long long)list[i - 1], (long long)list[i], remedy);
  }
  return true;
}

ac_batch_sizes *ac_batch_sizes_from_sizes(const int64_t *sizes, int64_t steps) {
  if (steps < 0 || steps > AC_MAX_STEPS)
    return ac_refuse("batch sizes: expected 0 to %d steps, got %lld", AC_MAX_STEPS, (long long)steps);
  if ((steps && !sizes) ||
      !check_list("batch sizes", sizes, steps, 1, AC_MAX_SEQUENCES, "no step can have more sequences than the last"))
    return NULL;
  ac_scope scope = ac_scope_enter();
  ac_tensor *tensor = ac_empty(AC_SHAPE(steps), AC_INT64, ac_cpu());
  int64_t len = 0;
  for (int64_t step = 0; tensor && step < steps; step++) len += ((int64_t *)tensor->data)[step] = sizes[step];
  return ac_scope_return(scope, over(tensor, len));
}

ac_batch_sizes *ac_batch_sizes_from_lengths(const int64_t *lengths, int64_t sequences) {
  if (sequences < 0 || sequences > AC_MAX_SEQUENCES)
    return ac_refuse("sequence lengths: expected 0 to %d of them, got %lld", AC_MAX_SEQUENCES, (long long)sequences);
  if ((sequences && !lengths) ||
      !check_list("sequence lengths", lengths, sequences, 0, AC_MAX_STEPS, "sort them, longest first"))
    return NULL;
  ac_scope scope = ac_scope_enter();
  ac_tensor *tensor = ac_empty(AC_SHAPE(sequences ? lengths[0] : 0), AC_INT64, ac_cpu());
  int64_t len = 0;
  for (int64_t step = 0, running = sequences; tensor && running; running--)
    for (; step < lengths[running - 1]; step++) len += ((int64_t *)tensor->data)[step] = running;
  return ac_scope_return(scope, over(tensor, len));
}

static int compare_longest_first(const void *left, const void *right) {
  const int64_t *a = left, *b = right; // a length, then an index
  return a[0] != b[0] ? (a[0] < b[0]) - (a[0] > b[0]) : (a[1] > b[1]) - (a[1] < b[1]);
}

ac_batch_sizes *ac_batch_sizes_sort(const int64_t *lengths, int64_t sequences, int64_t *order) {
  if (!lengths || !order) return NULL;
  ac_scope scope = ac_scope_enter();
  int64_t(*pairs)[2] = ac_array_new(sequences, sizeof *pairs), *sorted = ac_array_new(sequences, sizeof *sorted);
  if (!pairs || !sorted) return ac_scope_return(scope, NULL);
  for (int64_t i = 0; i < sequences; i++) pairs[i][0] = lengths[i], pairs[i][1] = i;
  qsort(pairs, (size_t)sequences, sizeof *pairs, compare_longest_first);
  for (int64_t i = 0; i < sequences; i++) sorted[i] = pairs[i][0], order[i] = pairs[i][1];
  return ac_scope_return(scope, ac_batch_sizes_from_lengths(sorted, sequences));
}

ac_batch_sizes *ac_batch_sizes_trim(const ac_batch_sizes *sizes, int64_t steps) {
  if (!sizes) return NULL;
  if (steps < 0) return ac_refuse("trim: expected 0 or more steps, got %lld", (long long)steps);
  steps = AC_MIN(steps, sizes->steps);
  int64_t len = sizes->len;
  for (int64_t step = 0; step < steps; step++) len -= sizes->sizes[step];
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, over(ac_slice(sizes->tensor, 0, steps, sizes->steps - steps), len));
}

bool ac_batch_sizes_equal(const ac_batch_sizes *a, const ac_batch_sizes *b) {
  return a->steps == b->steps && memcmp(a->sizes, b->sizes, (size_t)a->steps * sizeof *a->sizes) == 0;
}

int64_t ac_batch_sizes_length(const ac_batch_sizes *sizes, int64_t sequence) {
  int64_t low = 0, high = sizes->steps;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (sizes->sizes[middle] > sequence)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// The serial form is little-endian words: these three, one for each step, and a digest of all that came before.
enum { MARK, VERSION, STEPS, HEADER_WORDS };
static const size_t WORD = 8;
static const unsigned char mark[] = {'A', 'C', 'B', 'S', 'I', 'Z', 'E', 'S'};
static const uint64_t version = 1;

static void put_word(unsigned char *bytes, size_t index, uint64_t word) {
  for (size_t i = 0; i < WORD; i++) bytes[index * WORD + i] = (unsigned char)(word >> 8 * i);
}

static uint64_t get_word(const unsigned char *bytes, size_t index) {
  uint64_t word = 0;
  for (size_t i = 0; i < WORD; i++) word |= (uint64_t)bytes[index * WORD + i] << 8 * i;
  return word;
}

unsigned char *ac_batch_sizes_serialize(const ac_batch_sizes *sizes, size_t *bytes) {
  unsigned char *out = sizes ? ac_array_new(HEADER_WORDS + sizes->steps + 1, WORD) : NULL;
  if (!out) return NULL;
  size_t steps = (size_t)sizes->steps, last = HEADER_WORDS + steps;
  put_word(out, MARK, get_word(mark, 0));
  put_word(out, VERSION, version);
  put_word(out, STEPS, steps);
  for (size_t step = 0; step < steps; step++) put_word(out, HEADER_WORDS + step, (uint64_t)sizes->sizes[step]);
  put_word(out, last, ac_digest(0, out, last * WORD));
  *bytes = (last + 1) * WORD;
  return out;
}

ac_batch_sizes *ac_batch_sizes_deserialize(const void *serialized, size_t bytes) {
  if (!serialized) return NULL;
  if (bytes < WORD || get_word(serialized, MARK) != get_word(mark, 0))
    return ac_refuse("deserialize: these bytes are not batch sizes; give what serialize returned");
  size_t last = bytes / WORD - 1;
  if (last >= VERSION && get_word(serialized, VERSION) != version)
    return ac_refuse("deserialize: the batch sizes have format version %llu, but this autocast reads %llu; they are "
                     "damaged, or need a newer release",
                     (unsigned long long)get_word(serialized, VERSION), (unsigned long long)version);
  if (bytes % WORD || last < HEADER_WORDS || get_word(serialized, STEPS) != last - HEADER_WORDS ||
      get_word(serialized, last) != ac_digest(0, serialized, last * WORD))
    return ac_refuse("deserialize: the batch sizes are cut short or damaged; serialize them again");
  ac_scope scope = ac_scope_enter();
  int64_t steps = (int64_t)(last - HEADER_WORDS), *list = ac_array_new(steps, sizeof *list);
  for (int64_t step = 0; list && step < steps; step++)
    list[step] = (int64_t)get_word(serialized, HEADER_WORDS + (size_t)step);
  return ac_scope_return(scope, list ? ac_batch_sizes_from_sizes(list, steps) : NULL);
}
