// A copy of an array's chunks, decoded, in the temporary file. A compressed chunk that holds many frames must be
// decoded whole for any one of them. With the copy that happens once, whatever the order of the reads, in the memory of
// one chunk.
#ifndef AC_STORE_CHUNK_COPY_H
#define AC_STORE_CHUNK_COPY_H

#include "core/store/store.h"

typedef struct {
  int rank;
  int64_t shape[AC_STORE_MAX_RANK], chunk[AC_STORE_MAX_RANK];
  size_t element_bytes;
} ac_chunked_shape;

// Reads a box of the array itself, as a store does.
typedef struct {
  bool (*read)(void *context, const int64_t *start, const int64_t *count, void *out);
  void *context;
} ac_box_reader;

// An object. It takes room only as chunks are read.
typedef struct ac_chunk_copy ac_chunk_copy;

// Whether the chunks are of a size and number that a copy can hold.
bool ac_chunk_copy_suits(const ac_chunked_shape *shape);
ac_chunk_copy *ac_chunk_copy_new(const ac_chunked_shape *shape);
// Reads a box, and copies those of its chunks that are new. Once the disk is short of room, it reads them from the
// array each time.
bool ac_chunk_copy_read(ac_chunk_copy *copy, ac_box_reader array, const int64_t *start, const int64_t *count,
                        void *out);
bool ac_chunk_copy_is_full(const ac_chunk_copy *copy);

#endif
