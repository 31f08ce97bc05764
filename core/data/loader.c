#include "core/data/loader.h"

ac_loader *ac_loader_new(const ac_sequence *sequence, ac_loader_options options) {
  ac_loader *loader = sequence ? ac_object_new(sizeof *loader, NULL) : NULL;
  if (!ac_hold(loader, sequence)) return NULL;
  int64_t *order = ac_hold(loader, ac_array_new(sequence->length, sizeof *order));
  if (!order) return NULL;
  for (int64_t i = 0; i < sequence->length; i++) order[i] = i;
  int64_t spare = options.drop_last ? 0 : options.batch_size - 1;
  *loader = (ac_loader){.sequence = sequence,
                        .options = options,
                        .batches = (sequence->length + spare) / options.batch_size,
                        .order = order,
                        .ordered_epoch = -1};
  return loader;
}

static void shuffle(ac_loader *loader, int64_t epoch) {
  ac_stream stream = ac_stream_split(ac_stream_named(loader->options.seed, "shuffle"), epoch);
  for (int64_t i = 0; i < loader->sequence->length; i++) { // Fisher and Yates, inside out
    int64_t other = (int64_t)(ac_random_uniform(stream, i) * (double)(i + 1));
    loader->order[i] = loader->order[other];
    loader->order[other] = i;
  }
  loader->ordered_epoch = epoch;
}

const int64_t *ac_loader_items(ac_loader *loader, int64_t epoch, int64_t index, int64_t *count) {
  if (loader->options.shuffle && loader->ordered_epoch != epoch) shuffle(loader, epoch);
  int64_t first = index * loader->options.batch_size;
  *count = AC_MIN(loader->options.batch_size, loader->sequence->length - first);
  return loader->order + first;
}

const ac_value *ac_loader_batch(ac_loader *loader, int64_t epoch, int64_t index) {
  if (!loader) return NULL;
  int64_t count = 0;
  const int64_t *positions = ac_loader_items(loader, epoch, index, &count);
  ac_scope scope = ac_scope_enter();
  ac_value *items = ac_value_list();
  for (int64_t i = 0; items && i < count; i++)
    items = ac_value_append(items, loader->sequence->item(loader->sequence, positions[i]));
  return ac_scope_return(scope, ac_collate(items));
}

static bool is_number(const ac_value *value) { return value->kind == AC_INTEGER || value->kind == AC_NUMBER; }

static const ac_value *collate_numbers(const ac_value *items) {
  int64_t *integers = ac_array_new(items->count, sizeof *integers);
  float *numbers = ac_array_new(items->count, sizeof *numbers);
  bool whole = true, truths = items->items[0]->kind == AC_BOOLEAN;
  for (int i = 0; integers && numbers && i < items->count; i++) {
    whole = whole && items->items[i]->kind != AC_NUMBER;
    integers[i] = truths ? items->items[i]->boolean : items->items[i]->integer;
    numbers[i] = (float)items->items[i]->number;
  }
  if (!integers || !numbers) return NULL;
  ac_tensor *x =
      ac_from_host(whole ? (void *)integers : numbers, AC_SHAPE(items->count), whole ? AC_INT64 : AC_FLOAT32, ac_cpu());
  return ac_value_tensor(truths ? ac_cast(x, AC_BOOL) : x);
}

static const ac_value *collate_members(const ac_value *items) {
  const ac_value *first = items->items[0];
  ac_value *out = first->keys ? ac_value_table() : ac_value_list();
  for (int k = 0; out && k < first->count; k++) {
    ac_value *column = ac_value_list();
    for (int i = 0; i < items->count; i++) {
      const ac_value *member = first->keys ? ac_value_get(items->items[i], first->keys[k]) : items->items[i]->items[k];
      if (first->keys && !member) return ac_refuse("item %d lacks \"%s\", which item 1 has", i + 1, first->keys[k]);
      column = ac_value_append(column, member);
    }
    out =
        first->keys ? ac_value_set(out, first->keys[k], ac_collate(column)) : ac_value_append(out, ac_collate(column));
  }
  return out;
}

const ac_value *ac_collate(const ac_value *items) {
  if (!items) return NULL;
  if (items->kind != AC_LIST || !items->count)
    return ac_refuse("collate: expected a list of at least one item, got %s", ac_value_describe(items));
  const ac_value *first = items->items[0];
  void **objects = ac_array_new(items->count, sizeof *objects);
  for (int i = 0; objects && i < items->count; i++) {
    const ac_value *item = items->items[i];
    if ((item->kind != first->kind && !(is_number(item) && is_number(first))) || item->count != first->count)
      return ac_refuse("collate: item %d is %s, but item 1 is %s; make them alike, or give a collate function", i + 1,
                       ac_value_describe(item), ac_value_describe(first));
    objects[i] = item->object;
  }
  if (!objects) return NULL;
  switch (first->kind) {
  case AC_TENSOR: return ac_value_tensor(ac_stack((ac_tensor *const *)objects, items->count, 0));
  case AC_RECORD:
    return ac_value_object(AC_RECORD, ac_record_stack((const ac_record *const *)objects, items->count, 0));
  case AC_LIST:
  case AC_TABLE: return collate_members(items);
  case AC_BOOLEAN:
  case AC_INTEGER:
  case AC_NUMBER: return collate_numbers(items);
  case AC_STRING:
  case AC_FUNCTION: break;
  }
  return items;
}
