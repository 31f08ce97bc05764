// From the codecs, filters and compressor in an array's metadata to the steps that decode its chunks.
#include <math.h>
#include <string.h>

#include "core/store/zarr/array.h"

enum { MOST_IN_SHARD = 1 << 22, LARGEST_ELEMENT = 1 << 16 };

// What a chunk has become, after the steps so far.
typedef struct {
  ac_zarr_array *array;
  ac_zarr_type type;
  int64_t bytes; // at most
  bool is_bytes; // and no longer an array
  bool is_transposed;
} chain;

// Notes why the chunks cannot be read. That is no failure yet.
static bool give_up(const chain *self, const char *reason) {
  if (!self->array->undecodable) self->array->undecodable = ac_hold(self->array, reason);
  return self->array->undecodable != NULL;
}

static bool add_step(chain *self, ac_zarr_step step, int64_t encoded_bytes) {
  ac_zarr_array *array = self->array;
  if (array->step_count == AC_ZARR_MOST_STEPS)
    return ac_refuse("it has more than %d codecs; write it with fewer", AC_ZARR_MOST_STEPS);
  if (encoded_bytes > UINT32_MAX) return ac_refuse("its codecs may make a chunk larger than 4 GB; use smaller chunks");
  step.most_bytes = self->bytes;
  array->steps[array->step_count++] = step;
  self->bytes = encoded_bytes;
  return true;
}

static bool add_conversion(chain *self, ac_zarr_step step) {
  int64_t count = (self->bytes + step.decoded.bytes - 1) / step.decoded.bytes;
  self->type = step.stored;
  return add_step(self, step, count * step.stored.bytes);
}

static bool add_swap(chain *self) {
  ac_zarr_type unit = {.bytes = self->type.kind == 'U' ? 4 : self->type.bytes};
  if (unit.bytes == 1 || self->type.kind == 'S') return true;
  return add_step(self, (ac_zarr_step){.codec = AC_ZARR_SWAP, .stored = unit, .decoded = unit}, self->bytes);
}

// The first steps are ours: from what is delivered to the array's own type.
static bool begin(chain *self) {
  ac_zarr_array *array = self->array;
  double bytes = array->delivered.bytes;
  for (int i = 0; i < array->variable.rank; i++) bytes *= (double)array->chunk[i];
  if (bytes > AC_ZARR_LARGEST_CHUNK)
    return ac_refuse("a chunk has %s, and the limit is 2 GB; write it with smaller chunks", ac_phrase_bytes(bytes));
  array->chunk_bytes = (int64_t)bytes;
  self->bytes = array->chunk_bytes;
  self->type = array->stored;
  ac_zarr_step step = {.codec = AC_ZARR_CAST, .stored = array->stored, .decoded = array->delivered, .scale = 1};
  if (array->stored.kind == 'U') step.codec = AC_ZARR_UTF32;
  if (array->stored.kind == 'U' || array->stored.bytes != array->delivered.bytes) return add_conversion(self, step);
  return !array->stored.is_swapped || add_swap(self);
}

static bool is_numeric(ac_zarr_type type) { return type.kind == 'i' || type.kind == 'u' || type.kind == 'f'; }

static ac_zarr_type type_setting(json_object *settings, const char *key, ac_zarr_type usual) {
  json_object *name = ac_zarr_json_get(settings, key);
  ac_zarr_type type = name ? ac_zarr_type_of(ac_zarr_json_text(name)) : usual;
  if (type.kind == 'M' || type.kind == 'm') type.kind = 'i';
  return type;
}

static bool add_filter(chain *self, const char *name, json_object *settings) {
  bool is_astype = strcmp(name, "astype") == 0, is_delta = strcmp(name, "delta") == 0;
  ac_zarr_step step = {.codec = is_delta ? AC_ZARR_DELTA : AC_ZARR_CAST, .scale = 1};
  step.decoded = type_setting(settings, is_astype ? "decode_dtype" : "dtype", self->type);
  step.stored = type_setting(settings, is_astype ? "encode_dtype" : "astype", step.decoded);
  if (!is_numeric(step.stored) || !is_numeric(step.decoded) || (is_delta && self->is_transposed))
    return give_up(self, ac_text("its filter %s cannot be undone with these types or after a transpose; write it "
                                 "without that filter",
                                 name));
  if (strcmp(name, "fixedscaleoffset") == 0) {
    json_object *scale = ac_zarr_json_get(settings, "scale"), *offset = ac_zarr_json_get(settings, "offset");
    step.scale = json_object_get_double(scale);
    step.offset = json_object_get_double(offset);
    if (!ac_zarr_json_is_number(scale) || !ac_zarr_json_is_number(offset) || !isnormal(step.scale))
      return ac_refuse("its filter fixedscaleoffset lacks a scale or an offset; " AC_ZARR_IF_DAMAGED);
  }
  return add_conversion(self, step);
}

static bool add_shuffle(chain *self, json_object *settings) {
  json_object *stated = ac_zarr_json_get(settings, "elementsize");
  ac_zarr_type unit = {.bytes = stated ? json_object_get_int(stated) : 4};
  if (unit.bytes > LARGEST_ELEMENT) return ac_refuse("its shuffle's elementsize is too large; " AC_ZARR_IF_DAMAGED);
  if (unit.bytes <= 1) return true;
  return add_step(self, (ac_zarr_step){.codec = AC_ZARR_SHUFFLE, .stored = unit, .decoded = unit}, self->bytes);
}

static bool add_texts(chain *self) {
  if (self->type.kind != 'O' || self->is_bytes)
    return ac_refuse("it has a codec for texts where there are none; " AC_ZARR_IF_DAMAGED);
  self->is_bytes = true;
  return add_step(self, (ac_zarr_step){.codec = AC_ZARR_TEXTS}, self->bytes + self->bytes / 64 + 4);
}

// The codecs that both versions have. Zarr 3 puts "numcodecs." before the names of some.
static bool add_codec(chain *self, const char *full_name, json_object *settings) {
  static const struct {
    const char *name;
    ac_zarr_codec codec;
  } packers[] = {
      {.name = "blosc", .codec = AC_ZARR_BLOSC},  {.name = "zstd", .codec = AC_ZARR_ZSTD},
      {.name = "gzip", .codec = AC_ZARR_DEFLATE}, {.name = "zlib", .codec = AC_ZARR_DEFLATE},
      {.name = "lz4", .codec = AC_ZARR_LZ4},      {.name = "crc32c", .codec = AC_ZARR_CRC32C},
  };
  static const char *const filters[] = {"delta", "fixedscaleoffset", "quantize", "astype"};
  static const char prefix[] = "numcodecs.";
  const char *name = full_name + (strncmp(full_name, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
  if (!*name) return ac_refuse("one of its codecs has no name; " AC_ZARR_IF_DAMAGED);
  if (strcmp(name, "bitround") == 0) return true; // which left nothing to undo
  if (strcmp(name, "vlen-utf8") == 0 || strcmp(name, "vlen-bytes") == 0) return add_texts(self);
  if (strcmp(name, "shuffle") == 0) return add_shuffle(self, settings);
  if (ac_names_find(AC_NAMES(filters, AC_COUNT(filters)), name) >= 0) return add_filter(self, name, settings);
  int found = ac_names_find(AC_NAMES(packers, AC_COUNT(packers)), name);
  if (found < 0)
    return give_up(self, ac_text("its codec %.80s is not known; write it with blosc, zstd, gzip, zlib or lz4, or leave "
                                 "it out by listing data.fields",
                                 full_name));
  ac_zarr_step step = {.codec = packers[found].codec,
                       .is_at_start = ac_zarr_json_is(ac_zarr_json_get(settings, "location"), "start")};
  return add_step(self, step, self->bytes + self->bytes / 4 + 4096); // noise grows when it is compressed
}

static bool add_codecs_2(chain *self, json_object *metadata) {
  json_object *filters = ac_zarr_json_get(metadata, "filters"), *compressor = ac_zarr_json_get(metadata, "compressor");
  if (filters && !json_object_is_type(filters, json_type_array))
    return ac_refuse("its filters are not a list; " AC_ZARR_IF_DAMAGED);
  if (!begin(self)) return false;
  int count = ac_zarr_json_count(filters);
  for (int i = 0; i < count + (compressor != NULL); i++) {
    json_object *codec = i < count ? ac_zarr_json_at(filters, i) : compressor;
    if (!add_codec(self, ac_zarr_json_text(ac_zarr_json_get(codec, "id")), codec)) return false;
  }
  return true;
}

static bool transpose(chain *self, json_object *order) {
  int rank = self->array->variable.rank, moved[AC_STORE_MAX_RANK];
  unsigned seen = 0;
  bool is_letter = ac_zarr_json_is(order, "C") || ac_zarr_json_is(order, "F"); // as drafts of Zarr 3 had it
  for (int i = 0; i < rank && (is_letter || ac_zarr_json_count(order) == rank); i++) {
    int axis = json_object_get_int(ac_zarr_json_at(order, i));
    if (is_letter) axis = ac_zarr_json_is(order, "F") ? rank - 1 - i : i;
    if (axis < 0 || axis >= rank) break;
    seen |= 1U << axis;
    moved[i] = self->array->order[axis];
    self->is_transposed = self->is_transposed || axis != i;
  }
  if (seen != (1U << rank) - 1 || self->is_bytes)
    return ac_refuse("its transpose, %s, does not fit its axes; " AC_ZARR_IF_DAMAGED, ac_zarr_json_describe(order));
  memcpy(self->array->order, moved, (size_t)rank * sizeof *moved);
  return true;
}

static bool is_bytes_codec(json_object *codec) {
  return strcmp(ac_zarr_json_name(codec), "bytes") == 0 || strcmp(ac_zarr_json_name(codec), "endian") == 0;
}

static bool is_swapped(json_object *codec) {
  return ac_zarr_json_is(ac_zarr_json_setting(codec, "endian"),
                         __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "little" : "big");
}

static bool add_bytes(chain *self, json_object *codec) {
  json_object *endian = ac_zarr_json_setting(codec, "endian");
  if (self->is_bytes || self->type.kind == 'O' ||
      (endian && !ac_zarr_json_is(endian, "little") && !ac_zarr_json_is(endian, "big")))
    return ac_refuse("its codec %s does not fit; " AC_ZARR_IF_DAMAGED, ac_zarr_json_describe(codec));
  self->is_bytes = true;
  return !is_swapped(codec) || add_swap(self);
}

static bool is_transpose(json_object *codec) { return strcmp(ac_zarr_json_name(codec), "transpose") == 0; }

static bool parse_index(chain *self, json_object *codec) {
  ac_zarr_shards *shards = &self->array->shards;
  json_object *codecs = ac_zarr_json_setting(codec, "index_codecs");
  json_object *location = ac_zarr_json_setting(codec, "index_location");
  shards->is_index_first = ac_zarr_json_is(location, "start");
  shards->is_swapped = is_swapped(ac_zarr_json_at(codecs, 0));
  shards->has_checksum = strcmp(ac_zarr_json_name(ac_zarr_json_at(codecs, 1)), "crc32c") == 0;
  if (location && !shards->is_index_first && !ac_zarr_json_is(location, "end"))
    return ac_refuse("its index_location is %s; " AC_ZARR_IF_DAMAGED, ac_zarr_json_describe(location));
  if (is_bytes_codec(ac_zarr_json_at(codecs, 0)) && ac_zarr_json_count(codecs) == 1 + shards->has_checksum) return true;
  return give_up(self,
                 ac_text("its index_codecs are %s; write it with bytes and crc32c", ac_zarr_json_describe(codecs)));
}

// From here on, the array's chunks are those inside the shards.
static bool enter_shards(chain *self, json_object *codec) {
  ac_zarr_array *array = self->array;
  int64_t inner[AC_STORE_MAX_RANK];
  json_object *shape = ac_zarr_json_setting(codec, "chunk_shape");
  if (!ac_zarr_parse_sizes(shape, array->variable.rank, 1, "shape of chunks in a shard", inner)) return false;
  array->shards.count = 1;
  for (int i = 0; i < array->variable.rank; i++) {
    int axis = array->order[i];
    if (array->chunk[axis] % inner[i])
      return ac_refuse("its chunks, %s, do not divide its shards; " AC_ZARR_IF_DAMAGED, ac_zarr_json_describe(shape));
    array->shards.order[i] = axis;
    array->shards.chunks[axis] = array->chunk[axis] / inner[i];
    array->shards.count *= array->shards.chunks[axis];
    array->chunk[axis] = inner[i];
    if (array->shards.count > MOST_IN_SHARD)
      return ac_refuse("a shard has more chunks than the limit, %d; write it with smaller shards", MOST_IN_SHARD);
  }
  return parse_index(self, codec);
}

static bool add_codecs_3(chain *self, json_object *codecs) {
  static const char sharding[] = "sharding_indexed";
  int first = 0;
  for (; is_transpose(ac_zarr_json_at(codecs, first)); first++)
    if (!transpose(self, ac_zarr_json_setting(ac_zarr_json_at(codecs, first), "order"))) return false;
  json_object *next = ac_zarr_json_at(codecs, first);
  if (first + 1 == ac_zarr_json_count(codecs) && strcmp(ac_zarr_json_name(next), sharding) == 0) {
    if (!enter_shards(self, next)) return false;
    codecs = ac_zarr_json_setting(next, "codecs");
    first = 0;
  }
  if (!begin(self)) return false;
  for (int i = first; i < ac_zarr_json_count(codecs); i++) {
    json_object *codec = ac_zarr_json_at(codecs, i);
    const char *name = ac_zarr_json_name(codec);
    if (strcmp(name, sharding) == 0)
      return give_up(self, ac_text("its shards are nested, or have codecs around them; write it with plain shards"));
    if (is_transpose(codec) && self->array->step_count &&
        self->array->steps[self->array->step_count - 1].codec == AC_ZARR_DELTA)
      return give_up(self, ac_text("its filter delta is followed by a transpose; write it without one of them"));
    bool ok = is_transpose(codec)     ? transpose(self, ac_zarr_json_setting(codec, "order"))
              : is_bytes_codec(codec) ? add_bytes(self, codec)
                                      : add_codec(self, name, ac_zarr_json_get(codec, "configuration"));
    if (!ok) return false;
  }
  return self->is_bytes || self->array->undecodable ||
         ac_refuse("none of its codecs turns an array into bytes; " AC_ZARR_IF_DAMAGED);
}

bool ac_zarr_parse_codecs(ac_zarr_array *array, json_object *metadata) {
  chain self = {.array = array};
  if (!(array->format == 2 ? add_codecs_2(&self, metadata) : add_codecs_3(&self, ac_zarr_json_get(metadata, "codecs"))))
    return false;
  array->most_encoded_bytes = self.bytes;
  if (array->stored.kind == 'O' && !self.is_bytes) {
    array->variable.holds = AC_HOLDS_OTHER;
    array->variable.unfit = "it holds Python objects";
  }
  return true;
}
