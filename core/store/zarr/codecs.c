// Compressors and checksums, and the chain of steps.
#include "core/store/zarr/codecs.h"

#include <blosc.h>
#include <lz4.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "core/store/zarr/files.h"

enum { INPUT = 2, OUTPUT, BUFFERS }; // the first two take turns between steps
enum { LARGEST_KEPT = 1 << 25 };

struct ac_zarr_scratch {
  struct {
    char *data;
    int64_t bytes;
  } buffers[BUFFERS];
  ZSTD_DCtx *zstd;
  ac_zarr_scratch *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ac_zarr_scratch *idle;

ac_zarr_scratch *ac_zarr_scratch_take(void) {
  pthread_mutex_lock(&lock);
  ac_zarr_scratch *scratch = idle;
  if (scratch) idle = scratch->next;
  pthread_mutex_unlock(&lock);
  if (!scratch) scratch = calloc(1, sizeof *scratch);
  return scratch ? scratch : ac_fail("out of memory");
}

static void empty(ac_zarr_scratch *scratch, int buffer) {
  free(scratch->buffers[buffer].data);
  scratch->buffers[buffer].data = NULL;
  scratch->buffers[buffer].bytes = 0;
}

void ac_zarr_scratch_return(ac_zarr_scratch *scratch) {
  if (!scratch) return;
  for (int i = 0; i < BUFFERS; i++)
    if (scratch->buffers[i].bytes > LARGEST_KEPT) empty(scratch, i);
  pthread_mutex_lock(&lock);
  scratch->next = idle;
  idle = scratch;
  pthread_mutex_unlock(&lock);
}

static char *reserve(ac_zarr_scratch *scratch, int buffer, int64_t bytes) {
  if (scratch->buffers[buffer].bytes > bytes) return scratch->buffers[buffer].data;
  empty(scratch, buffer);
  int64_t ample = bytes + bytes / 8 + 1; // compressed chunks differ a little in size
  scratch->buffers[buffer].data = malloc((size_t)ample);
  if (!scratch->buffers[buffer].data) return ac_fail("out of memory");
  scratch->buffers[buffer].bytes = ample;
  return scratch->buffers[buffer].data;
}

char *ac_zarr_scratch_input(ac_zarr_scratch *scratch, int64_t bytes) { return reserve(scratch, INPUT, bytes); }

char *ac_zarr_scratch_output(ac_zarr_scratch *scratch, int64_t bytes) { return reserve(scratch, OUTPUT, bytes); }

// Row k has the effect of a byte that k more follow, so eight can be taken at once.
static uint32_t crc_table[8][256];

static void fill_crc_table(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int row = 0; row < 8; row++) {
      for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78U : 0);
      crc_table[row][byte] = crc;
    }
  }
}

uint32_t ac_zarr_crc32c(ac_zarr_bytes bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_crc_table);
  uint32_t crc = UINT32_MAX;
  int64_t at = 0;
  for (; at + 8 <= bytes.bytes; at += 8) {
    uint64_t word = ac_zarr_little_endian(bytes.data + at, 8) ^ crc;
    crc = 0;
    for (int i = 0; i < 8; i++) crc ^= crc_table[7 - i][word >> 8 * i & 255];
  }
  for (; at < bytes.bytes; at++) crc = crc >> 8 ^ crc_table[0][(crc ^ (unsigned char)bytes.data[at]) & 255];
  return ~crc;
}

static int64_t damaged(const char *codec, const char *cause) {
  ac_error_set(AC_REFUSED, "%s cannot decode it: %s; " AC_ZARR_IF_DAMAGED, codec, cause);
  return -1;
}

static const char TOO_LONG[] = "it holds more than the metadata says";

static int64_t undo_blosc(ac_zarr_bytes in, char *out, int64_t room) {
  size_t bytes = 0;
  if (blosc_cbuffer_validate(in.data, (size_t)in.bytes, &bytes) != 0)
    return damaged("Blosc", "its header is wrong, or it is cut short");
  if (bytes > (size_t)room) return damaged("Blosc", TOO_LONG);
  int made = blosc_decompress_ctx(in.data, out, bytes, 1);
  return made > 0 ? made : damaged("Blosc", "its bytes are wrong, or of a compressor that this Blosc lacks");
}

static int64_t undo_zstd(ac_zarr_bytes in, char *out, int64_t room, ac_zarr_scratch *scratch) {
  if (!scratch->zstd) scratch->zstd = ZSTD_createDCtx();
  if (!scratch->zstd) {
    ac_error_set(AC_FAILED, "out of memory");
    return -1;
  }
  size_t made = ZSTD_decompressDCtx(scratch->zstd, out, (size_t)room, in.data, (size_t)in.bytes);
  return ZSTD_isError(made) ? damaged("zstd", ZSTD_getErrorName(made)) : (int64_t)made;
}

static int64_t undo_deflate(ac_zarr_bytes in, char *out, int64_t room) {
  enum { EITHER_HEADER = 32 };
  z_stream stream = {
      .next_in = (Bytef *)in.data, .avail_in = (uInt)in.bytes, .next_out = (Bytef *)out, .avail_out = (uInt)room};
  if (inflateInit2(&stream, MAX_WBITS + EITHER_HEADER) != Z_OK) {
    ac_error_set(AC_FAILED, "out of memory");
    return -1;
  }
  int status = inflate(&stream, Z_FINISH);
  // A gzip file may be several, one after another.
  while (status == Z_STREAM_END && stream.avail_in && stream.avail_out && inflateReset(&stream) == Z_OK)
    status = inflate(&stream, Z_FINISH);
  const char *cause = stream.msg ? stream.msg : stream.avail_in ? TOO_LONG : "it is cut short";
  int64_t made = status == Z_STREAM_END ? room - stream.avail_out : damaged("zlib", cause);
  inflateEnd(&stream);
  return made;
}

// numcodecs puts the decoded size before the block.
static int64_t undo_lz4(ac_zarr_bytes in, char *out, int64_t room) {
  if (in.bytes < 4 || in.bytes > INT32_MAX) return damaged("LZ4", "its length is wrong");
  int64_t bytes = (int64_t)ac_zarr_little_endian(in.data, 4);
  if (bytes > AC_MIN(room, INT32_MAX)) return damaged("LZ4", TOO_LONG);
  int made = LZ4_decompress_safe(in.data + 4, out, (int)in.bytes - 4, (int)bytes);
  return made == bytes ? made : damaged("LZ4", "its bytes are wrong");
}

static int64_t undo_checksum(const ac_zarr_step *step, ac_zarr_bytes in, char *out) {
  if (in.bytes < 4) return damaged("crc32c", "it is cut short");
  ac_zarr_bytes content = {.data = in.data + (step->is_at_start ? 4 : 0), .bytes = in.bytes - 4};
  if (content.bytes > step->most_bytes) return damaged("crc32c", TOO_LONG);
  if (ac_zarr_crc32c(content) != ac_zarr_little_endian(in.data + (step->is_at_start ? 0 : content.bytes), 4))
    return damaged("crc32c", "the checksum does not match");
  memcpy(out, content.data, (size_t)content.bytes);
  return content.bytes;
}

static int64_t undo(const ac_zarr_step *step, ac_zarr_bytes in, char *out, ac_zarr_scratch *scratch) {
  switch (step->codec) {
  case AC_ZARR_BLOSC: return undo_blosc(in, out, step->most_bytes);
  case AC_ZARR_ZSTD: return undo_zstd(in, out, step->most_bytes, scratch);
  case AC_ZARR_DEFLATE: return undo_deflate(in, out, step->most_bytes);
  case AC_ZARR_LZ4: return undo_lz4(in, out, step->most_bytes);
  case AC_ZARR_CRC32C: return undo_checksum(step, in, out);
  default: return ac_zarr_unfilter(step, in, out);
  }
}

bool ac_zarr_decode(const ac_zarr_step *steps, int count, ac_zarr_bytes encoded, ac_zarr_scratch *scratch, char *out) {
  for (int i = count - 1; i >= 0; i--) {
    char *to = i ? reserve(scratch, i % 2, steps[i].most_bytes) : out;
    if (!to) return false;
    encoded = (ac_zarr_bytes){.data = to, .bytes = undo(&steps[i], encoded, to, scratch)};
    if (encoded.bytes < 0) return false;
  }
  return encoded.bytes == steps[0].most_bytes ||
         ac_refuse("it holds %lld bytes, where the metadata says %lld; " AC_ZARR_IF_DAMAGED, (long long)encoded.bytes,
                   (long long)steps[0].most_bytes);
}
