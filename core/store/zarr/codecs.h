// Undoing what was done to a chunk's elements on their way to its file.
#ifndef AC_STORE_ZARR_CODECS_H
#define AC_STORE_ZARR_CODECS_H

#include "core/base/object.h"

enum { AC_ZARR_TEXT_BYTES = 256 }; // that a text of any length is given, with its closing zero

typedef struct {
  char kind; // NumPy's letter: b, i, u, f, M, m, S or U; O for texts of any length; 0 for a type that is not read
  int bytes;
  bool is_swapped; // in the other byte order than the machine's
} ac_zarr_type;

typedef enum {
  AC_ZARR_BLOSC,
  AC_ZARR_ZSTD,
  AC_ZARR_DEFLATE, // with gzip's header or zlib's
  AC_ZARR_LZ4,
  AC_ZARR_CRC32C,
  AC_ZARR_SHUFFLE, // of elements of `stored`'s size
  AC_ZARR_SWAP,    // likewise
  AC_ZARR_CAST,    // to stored / scale + offset
  AC_ZARR_DELTA,
  AC_ZARR_UTF32, // to UTF-8 in the same room
  AC_ZARR_TEXTS, // from lengths and bytes to AC_ZARR_TEXT_BYTES each
} ac_zarr_codec;

typedef struct {
  ac_zarr_codec codec;
  int64_t most_bytes; // of what decoding gives
  ac_zarr_type stored, decoded;
  double scale, offset;
  bool is_at_start; // of a checksum
} ac_zarr_step;

typedef struct {
  const char *data;
  int64_t bytes;
} ac_zarr_bytes;

// Buffers and a decompressor, which one thread uses and then leaves for the next.
typedef struct ac_zarr_scratch ac_zarr_scratch;
ac_zarr_scratch *ac_zarr_scratch_take(void);
// Accepts NULL.
void ac_zarr_scratch_return(ac_zarr_scratch *scratch);
// Room for encoded bytes, and for decoded ones. Each lasts until it is next asked for.
char *ac_zarr_scratch_input(ac_zarr_scratch *scratch, int64_t bytes);
char *ac_zarr_scratch_output(ac_zarr_scratch *scratch, int64_t bytes);

// Undoes at least one step, the last first. The result must fill `out`, which has the first step's `most_bytes`.
bool ac_zarr_decode(const ac_zarr_step *steps, int count, ac_zarr_bytes encoded, ac_zarr_scratch *scratch, char *out);
// One of the steps from AC_ZARR_SHUFFLE on. Gives the number of bytes made, or -1.
int64_t ac_zarr_unfilter(const ac_zarr_step *step, ac_zarr_bytes in, char *out);

uint32_t ac_zarr_crc32c(ac_zarr_bytes bytes);

// An unsigned integer of up to 8 bytes.
static inline uint64_t ac_zarr_little_endian(const char *bytes, int count) {
  uint64_t value = 0;
  for (int i = 0; i < count; i++) value |= (uint64_t)(unsigned char)bytes[i] << 8 * i;
  return value;
}

// One number of any size and byte order: as its bits, widened by its sign; and as a real number.
void ac_zarr_put_bits(ac_zarr_type type, uint64_t bits, char *to);
void ac_zarr_put_real(ac_zarr_type type, double value, char *to);
uint64_t ac_zarr_get_bits(ac_zarr_type type, const char *from);
double ac_zarr_get_real(ac_zarr_type type, const char *from);

#endif
