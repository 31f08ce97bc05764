#include "core/grid/labels.h"

#include <stdlib.h>
#include <string.h>

static const char *label_at(const ac_value *labels, int64_t index) { return labels->items[index]->string; }

const ac_value *ac_labels_take(const ac_value *labels, const int64_t *indices, int64_t count) {
  ac_value *taken = ac_value_list();
  for (int64_t i = 0; taken && i < count; i++) taken = ac_value_append(taken, labels->items[indices[i]]);
  return taken;
}

const ac_value *ac_labels_of_blocks(const ac_value *labels, int64_t block) {
  ac_value *joined = ac_value_list();
  for (int64_t first = 0; joined && first < labels->count; first += block) {
    const char *text = label_at(labels, first);
    for (int64_t i = 1; text && i < block; i++) text = ac_text("%s+%s", text, label_at(labels, first + i));
    joined = text ? ac_value_append(joined, ac_value_string(text)) : NULL;
  }
  return joined;
}

static int compare_labels(const void *left, const void *right, void *labels) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  int order = strcmp(label_at(labels, a), label_at(labels, b));
  return order ? order : (a > b) - (a < b);
}

int64_t *ac_labels_order(const ac_value *labels) {
  int64_t *order = ac_array_new(labels->count, sizeof *order);
  if (!order) return NULL;
  for (int64_t i = 0; i < labels->count; i++) order[i] = i;
  qsort_r(order, (size_t)labels->count, sizeof *order, compare_labels, (void *)labels);
  return order;
}

bool ac_labels_pair(const ac_value *labels, const ac_value *reference, const int64_t **indices,
                    const char **difference) {
  const int64_t *own = ac_labels_order(labels), *other = ac_labels_order(reference);
  int64_t *paired = ac_array_new(reference->count, sizeof *paired);
  if (!own || !other || !paired) return false;
  for (int64_t rank = 0; rank < AC_MAX(labels->count, reference->count); rank++) {
    const char *here = rank < labels->count ? label_at(labels, own[rank]) : NULL;
    const char *there = rank < reference->count ? label_at(reference, other[rank]) : NULL;
    int order = here && there ? strcmp(here, there) : here ? -1 : 1;
    if (order != 0) {
      *difference = ac_phrase("only the %s has \"%s\"", order < 0 ? "former" : "latter", order < 0 ? here : there);
      return true;
    }
    paired[other[rank]] = own[rank];
  }
  *indices = paired;
  return true;
}

int64_t ac_labels_bytes(const ac_value *labels) {
  int64_t bytes = 0;
  for (int i = 0; i < labels->count; i++) bytes += (int64_t)strlen(label_at(labels, i)) + 1;
  return bytes;
}

char *ac_labels_pack(const ac_value *labels) {
  char *packed = ac_array_new(ac_labels_bytes(labels), 1), *next = packed;
  for (int i = 0; packed && i < labels->count; i++) next = stpcpy(next, label_at(labels, i)) + 1;
  return packed;
}

const ac_value *ac_labels_unpack(const char *packed, int64_t bytes, int64_t count) {
  int64_t ends = 0;
  for (int64_t i = 0; i < bytes; i++) ends += !packed[i];
  if (ends != count || !bytes || packed[bytes - 1]) return ac_refuse("expected %lld names of points", (long long)count);
  ac_value *labels = ac_value_list();
  for (const char *at = packed; labels && at < packed + bytes; at += strlen(at) + 1)
    labels = ac_value_append(labels, ac_value_string(at));
  return labels;
}
