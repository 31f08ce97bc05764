#include "core/store/zarr/chunk.h"

#include <blosc.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// What the cache holds of a chunk or a shard, beside the numbered pieces.
enum { WHOLE = -1, LAYOUT = -2, INDEX = -3 };
enum { PLAIN_PIECE = 1 << 16, SMALLEST_BLOCK = 1 << 12, INDEX_ENTRY = 16 };
// Blosc's header, after which come the places of the blocks.
enum { FLAGS_AT = 2, BYTES_AT = 4, BLOCK_BYTES_AT = 8, PACKED_BYTES_AT = 12, HEADER = 16, NOT_SPLIT = 0x10 };

// Where the pieces of a chunk lie.
typedef struct {
  int64_t piece_bytes;
  int64_t plain_offset; // -1 if they are Blosc's blocks
  char header[HEADER];
  struct {
    int64_t start, end;
  } blocks[];
} layout;

static int64_t place_of_file(const ac_zarr_chunk *chunk, int axis) {
  const ac_zarr_shards *shards = &chunk->array->shards;
  return shards->count ? chunk->place[axis] / shards->chunks[axis] : chunk->place[axis];
}

static bool write_key(const ac_zarr_chunk *chunk, char key[PATH_MAX]) {
  const ac_zarr_array *array = chunk->array;
  int rank = array->variable.rank;
  int length = snprintf(key, PATH_MAX, "%s%s", array->folder, array->has_prefix ? "c" : rank ? "" : "0");
  for (int axis = 0; axis < rank && length < PATH_MAX; axis++)
    length += snprintf(key + length, (size_t)(PATH_MAX - length), "%.*s%lld", axis || array->has_prefix,
                       &array->separator, (long long)place_of_file(chunk, axis));
  return length < PATH_MAX;
}

static int64_t chunks_along(const ac_zarr_array *array, int axis) {
  return (array->shape[axis] + array->chunk[axis] - 1) / array->chunk[axis];
}

static ac_zarr_key key_of(const ac_zarr_chunk *chunk, int64_t part) {
  return (ac_zarr_key){.owner = &chunk->array->cached, .chunk = chunk->number, .part = part};
}

static bool read_index(const ac_zarr_chunk *chunk, int64_t bytes, char *index) {
  const ac_zarr_shards *shards = &chunk->array->shards;
  if (!ac_zarr_file_read(&chunk->file, shards->is_index_first ? 0 : chunk->file.bytes - bytes, bytes, index))
    return false;
  ac_zarr_bytes entries = {.data = index, .bytes = shards->count * INDEX_ENTRY};
  return !shards->has_checksum || ac_zarr_crc32c(entries) == ac_zarr_little_endian(index + entries.bytes, 4) ||
         ac_refuse("the checksum of the shard's index does not match; " AC_ZARR_IF_DAMAGED);
}

static ac_zarr_entry *fetch_index(const ac_zarr_chunk *chunk) {
  const ac_zarr_array *array = chunk->array;
  ac_zarr_key key = {.owner = &chunk->array->cached, .part = INDEX};
  for (int axis = 0; axis < array->variable.rank; axis++)
    key.chunk = key.chunk * chunks_along(array, axis) + place_of_file(chunk, axis);
  ac_zarr_entry *index = ac_zarr_cache_find(key);
  if (index) return index;
  index = ac_zarr_entry_new(array->shards.count * INDEX_ENTRY + (array->shards.has_checksum ? 4 : 0));
  if (!index || !read_index(chunk, index->bytes, index->data)) {
    ac_zarr_entry_release(index);
    return NULL;
  }
  ac_zarr_cache_keep(index, key);
  return index;
}

static bool locate_in_shard(ac_zarr_chunk *chunk) {
  const ac_zarr_shards *shards = &chunk->array->shards;
  ac_zarr_entry *index = fetch_index(chunk);
  if (!index) return false;
  int64_t slot = 0;
  for (int i = 0; i < chunk->array->variable.rank; i++) {
    int axis = shards->order[i];
    slot = slot * shards->chunks[axis] + chunk->place[axis] % shards->chunks[axis];
  }
  ac_zarr_type type = {.kind = 'u', .bytes = 8, .is_swapped = shards->is_swapped};
  uint64_t offset = ac_zarr_get_bits(type, index->data + slot * INDEX_ENTRY);
  uint64_t bytes = ac_zarr_get_bits(type, index->data + slot * INDEX_ENTRY + 8), size = (uint64_t)chunk->file.bytes;
  ac_zarr_entry_release(index);
  chunk->is_absent = offset == UINT64_MAX && bytes == UINT64_MAX;
  if (chunk->is_absent) return true;
  if (offset > size || bytes > size - offset)
    return ac_refuse("the shard's index points past its end; " AC_ZARR_IF_DAMAGED);
  chunk->offset = (int64_t)offset;
  chunk->bytes = (int64_t)bytes;
  return true;
}

// The file is opened only when the cache lacks something.
static bool locate(ac_zarr_chunk *chunk) {
  const ac_zarr_array *array = chunk->array;
  char key[PATH_MAX];
  if (!write_key(chunk, key)) return ac_refuse("its name is too long; rename the array");
  if (!array->files->open(array->files, key, &chunk->file)) return false;
  chunk->is_located = true;
  chunk->is_absent = !chunk->file.is_present;
  chunk->bytes = chunk->file.bytes;
  if (!chunk->is_absent && array->shards.count && !locate_in_shard(chunk)) return false;
  if (chunk->is_absent) return true;
  if (array->step_count ? chunk->bytes <= array->most_encoded_bytes : chunk->bytes == array->chunk_bytes) return true;
  return ac_refuse("it has %lld bytes, where the metadata says %lld; " AC_ZARR_IF_DAMAGED, (long long)chunk->bytes,
                   (long long)array->chunk_bytes);
}

static bool read_bytes(ac_zarr_chunk *chunk, int64_t at, int64_t bytes, char *to) {
  if (bytes > chunk->bytes - at) return ac_refuse("it is cut short; " AC_ZARR_IF_DAMAGED);
  return ac_zarr_file_read(&chunk->file, chunk->offset + at, bytes, to);
}

static int compare_places(const void *a, const void *b) {
  int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
  return (first > second) - (first < second);
}

// Blosc's threads write blocks as they finish them, so a block ends where the next in the file starts.
static bool find_blocks(ac_zarr_chunk *chunk, int64_t count, layout *own) {
  char *starts = ac_zarr_scratch_input(chunk->scratch, 4 * count);
  int64_t *sorted = (int64_t *)ac_zarr_scratch_output(chunk->scratch, (count + 1) * (int64_t)sizeof *sorted);
  if (!starts || !sorted || !read_bytes(chunk, HEADER, 4 * count, starts)) return false;
  for (int64_t i = 0; i < count; i++) {
    sorted[i] = (int64_t)ac_zarr_little_endian(starts + 4 * i, 4);
    own->blocks[i].start = sorted[i];
  }
  qsort(sorted, (size_t)count, sizeof *sorted, compare_places);
  sorted[count] = chunk->bytes;
  for (int64_t i = 0; i < count; i++)
    if (sorted[i] < HEADER + 4 * count || sorted[i] >= sorted[i + 1])
      return ac_refuse("Blosc cannot decode it: the places of its blocks are wrong; " AC_ZARR_IF_DAMAGED);
  for (int64_t i = 0; i < count; i++) {
    const int64_t *found = bsearch(&own->blocks[i].start, sorted, (size_t)count, sizeof *sorted, compare_places);
    own->blocks[i].end = found ? found[1] : chunk->bytes;
  }
  return true;
}

// Leaves the chunk without a layout if it is better read whole, or is damaged, which Blosc then puts into words.
static bool find_layout(ac_zarr_chunk *chunk) {
  const ac_zarr_array *array = chunk->array;
  int item = array->delivered.bytes;
  layout head = {.piece_bytes = (int64_t)(PLAIN_PIECE / item) * item};
  int64_t count = 0;
  if (array->step_count) {
    if (!read_bytes(chunk, 0, HEADER, head.header)) return false;
    int64_t block = (int64_t)ac_zarr_little_endian(head.header + BLOCK_BYTES_AT, 4);
    if (head.header[0] != BLOSC_VERSION_FORMAT || block < SMALLEST_BLOCK || block >= array->chunk_bytes ||
        block % item || (int64_t)ac_zarr_little_endian(head.header + BYTES_AT, 4) != array->chunk_bytes ||
        (int64_t)ac_zarr_little_endian(head.header + PACKED_BYTES_AT, 4) != chunk->bytes)
      return true;
    head.plain_offset = head.header[FLAGS_AT] & BLOSC_MEMCPYED ? HEADER : -1;
    if (head.plain_offset < 0) {
      head.piece_bytes = block;
      count = (array->chunk_bytes + block - 1) / block;
    }
  }
  chunk->layout = ac_zarr_entry_new((int64_t)sizeof head + count * (int64_t)sizeof *head.blocks);
  if (!chunk->layout) return false;
  memcpy(chunk->layout->data, &head, sizeof head);
  if (count && !find_blocks(chunk, count, (layout *)chunk->layout->data)) return false;
  ac_zarr_cache_keep(chunk->layout, key_of(chunk, LAYOUT));
  return true;
}

bool ac_zarr_chunk_open(ac_zarr_chunk *chunk) {
  const ac_zarr_array *array = chunk->array;
  for (int axis = 0; axis < array->variable.rank; axis++)
    chunk->number = chunk->number * chunks_along(array, axis) + chunk->place[axis];
  chunk->piece_bytes = array->chunk_bytes;
  chunk->piece = ac_zarr_cache_find(key_of(chunk, WHOLE));
  if (chunk->piece) return true;
  bool in_pieces = !chunk->is_used_up && ac_zarr_reads_in_part(array);
  if (in_pieces) chunk->layout = ac_zarr_cache_find(key_of(chunk, LAYOUT));
  if (!chunk->layout) {
    if (!locate(chunk)) return false;
    if (in_pieces && !chunk->is_absent && !find_layout(chunk)) return false;
  }
  if (chunk->layout) chunk->piece_bytes = ((const layout *)chunk->layout->data)->piece_bytes;
  return true;
}

static bool decode_whole(ac_zarr_chunk *chunk, char *to) {
  const ac_zarr_array *array = chunk->array;
  if (!array->step_count) return read_bytes(chunk, 0, chunk->bytes, to);
  char *encoded = ac_zarr_scratch_input(chunk->scratch, chunk->bytes);
  if (!encoded || !read_bytes(chunk, 0, chunk->bytes, encoded)) return false;
  ac_zarr_bytes in = {.data = encoded, .bytes = chunk->bytes};
  return ac_zarr_decode(array->steps, array->step_count, in, chunk->scratch, to);
}

// blosc_getitem needs the whole chunk in memory. A block with a header of its own is a chunk too, and far less to read.
static bool decode_block(ac_zarr_chunk *chunk, const layout *own, int64_t block, int64_t bytes, char *to) {
  enum { BEFORE = HEADER + 4 };
  int64_t packed = own->blocks[block].end - own->blocks[block].start;
  char *encoded = ac_zarr_scratch_input(chunk->scratch, BEFORE + packed);
  if (!encoded || !read_bytes(chunk, own->blocks[block].start, packed, encoded + BEFORE)) return false;
  ac_zarr_type word = {.kind = 'u', .bytes = 4, .is_swapped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__};
  memcpy(encoded, own->header, HEADER);
  if (bytes < own->piece_bytes) encoded[FLAGS_AT] |= NOT_SPLIT; // as a short last block never is
  ac_zarr_put_bits(word, (uint64_t)bytes, encoded + BYTES_AT);
  ac_zarr_put_bits(word, (uint64_t)bytes, encoded + BLOCK_BYTES_AT);
  ac_zarr_put_bits(word, (uint64_t)(BEFORE + packed), encoded + PACKED_BYTES_AT);
  ac_zarr_put_bits(word, BEFORE, encoded + HEADER);
  ac_zarr_step step = {.codec = AC_ZARR_BLOSC, .most_bytes = bytes};
  return ac_zarr_decode(&step, 1, (ac_zarr_bytes){.data = encoded, .bytes = BEFORE + packed}, chunk->scratch, to);
}

static bool decode_piece(ac_zarr_chunk *chunk, int64_t piece, int64_t bytes, char *to) {
  if (!chunk->is_located && !locate(chunk)) return false;
  if (chunk->is_absent) return ac_fail("it was removed while it was in use; run the command again");
  if (!chunk->layout) return decode_whole(chunk, to);
  const layout *own = (const layout *)chunk->layout->data;
  if (own->plain_offset < 0) return decode_block(chunk, own, piece, bytes, to);
  return read_bytes(chunk, own->plain_offset + piece * own->piece_bytes, bytes, to);
}

const char *ac_zarr_chunk_piece(ac_zarr_chunk *chunk, int64_t piece, char *to) {
  ac_zarr_key key = key_of(chunk, chunk->layout ? piece : WHOLE);
  if (chunk->layout) {
    ac_zarr_entry_release(chunk->piece);
    chunk->piece = ac_zarr_cache_find(key);
  }
  if (chunk->piece) return chunk->piece->data;
  int64_t bytes = AC_MIN(chunk->piece_bytes, chunk->array->chunk_bytes - piece * chunk->piece_bytes);
  if (!to && chunk->is_used_up) {
    to = ac_zarr_scratch_output(chunk->scratch, bytes);
    if (!to) return NULL;
  }
  if (to) return decode_piece(chunk, piece, bytes, to) ? to : NULL;
  chunk->piece = ac_zarr_entry_new(bytes);
  if (!chunk->piece || !decode_piece(chunk, piece, bytes, chunk->piece->data)) return NULL;
  ac_zarr_cache_keep(chunk->piece, key);
  return chunk->piece->data;
}

void ac_zarr_chunk_close(ac_zarr_chunk *chunk, bool has_failed) {
  ac_zarr_entry_release(chunk->piece);
  ac_zarr_entry_release(chunk->layout);
  ac_zarr_file_close(&chunk->file);
  char key[PATH_MAX];
  if (has_failed && write_key(chunk, key))
    ac_error_add_context("the %s %s", chunk->array->shards.count ? "shard" : "chunk", key);
}
