// Points that have names, as stations do. A list of labels holds a string for each point of an axis.
#ifndef AC_GRID_LABELS_H
#define AC_GRID_LABELS_H

#include "core/base/value.h"

// These return NULL only on failure.
const ac_value *ac_labels_take(const ac_value *labels, const int64_t *indices, int64_t count);
// A label for each block of points: "a+b".
const ac_value *ac_labels_of_blocks(const ac_value *labels, int64_t block);
// The indices that put them in byte order. Equal ones keep theirs.
int64_t *ac_labels_order(const ac_value *labels);

// Pairs two lists. If they have the same labels, `*indices` tells where the first has each of the reference's.
// Otherwise `*difference` is a phrase that tells of a label that only one has.
bool ac_labels_pair(const ac_value *labels, const ac_value *reference, const int64_t **indices,
                    const char **difference);

// As the bytes of each string and its closing 0, and back. Unpacking refuses all but `count` whole strings.
int64_t ac_labels_bytes(const ac_value *labels);
char *ac_labels_pack(const ac_value *labels);
const ac_value *ac_labels_unpack(const char *packed, int64_t bytes, int64_t count);

#endif
