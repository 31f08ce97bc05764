// One chunk on its way from its file. It is decoded in pieces: Blosc's blocks, stretches of plain bytes, or else one.
#ifndef AC_STORE_ZARR_CHUNK_H
#define AC_STORE_ZARR_CHUNK_H

#include "core/store/zarr/array.h"

// One thread's. The caller sets the first four members, and the rest to zero.
typedef struct {
  ac_zarr_array *array;
  ac_zarr_scratch *scratch;
  int64_t place[AC_STORE_MAX_RANK]; // among the array's chunks
  bool is_used_up;                  // all of it is wanted, so none is worth keeping

  bool is_absent;
  int64_t piece_bytes; // of all pieces but the last; a whole number of elements

  int64_t number;
  bool is_located;
  ac_zarr_file file;
  int64_t offset, bytes; // in the file
  ac_zarr_entry *layout, *piece;
} ac_zarr_chunk;

// Sets `is_absent`, or else `piece_bytes`.
bool ac_zarr_chunk_open(ac_zarr_chunk *chunk);
// A decoded piece, which lasts until the next is asked for. If the caller wants all of it at `to`, it may be put there.
const char *ac_zarr_chunk_piece(ac_zarr_chunk *chunk, int64_t piece, char *to);
// Due after a failure too, whose message it then adds the chunk's key to.
void ac_zarr_chunk_close(ac_zarr_chunk *chunk, bool has_failed);

#endif
