// The steps that act on elements: their order, type and byte order.
#include <math.h>
#include <string.h>

#include "core/backend/dtype.h"
#include "core/store/zarr/codecs.h"
#include "core/store/zarr/files.h"

static bool is_big_endian(ac_zarr_type type) { return type.is_swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__); }

uint64_t ac_zarr_get_bits(ac_zarr_type type, const char *from) {
  uint64_t bits = 0;
  bool is_negative = type.kind == 'i' && from[is_big_endian(type) ? 0 : type.bytes - 1] & 0x80;
  if (is_negative) bits = UINT64_MAX;
  for (int i = 0; i < type.bytes; i++)
    bits = bits << 8 | (unsigned char)from[is_big_endian(type) ? i : type.bytes - 1 - i];
  return bits;
}

void ac_zarr_put_bits(ac_zarr_type type, uint64_t bits, char *to) {
  for (int i = 0; i < type.bytes; i++) to[is_big_endian(type) ? type.bytes - 1 - i : i] = (char)(bits >> 8 * i);
}

typedef union {
  uint16_t bits16;
  uint32_t bits32;
  uint64_t bits64;
  float float32;
  double float64;
} number;

double ac_zarr_get_real(ac_zarr_type type, const char *from) {
  uint64_t bits = ac_zarr_get_bits(type, from);
  if (type.kind != 'f') return type.kind == 'u' ? (double)bits : (double)(int64_t)bits;
  if (type.bytes == 8) return (number){.bits64 = bits}.float64;
  if (type.bytes == 4) return (number){.bits32 = (uint32_t)bits}.float32;
  float wide = 0;
  ac_convert(&wide, AC_FLOAT32, 1, &(uint16_t){(uint16_t)bits}, AC_FLOAT16, 1, 1);
  return wide;
}

void ac_zarr_put_real(ac_zarr_type type, double value, char *to) {
  uint64_t bits = 0;
  if (type.kind != 'f') {
    if (fabs(value) < 0x1p63) bits = (uint64_t)(int64_t)value;
  } else if (type.bytes == 8) {
    bits = (number){.float64 = value}.bits64;
  } else if (type.bytes == 4) {
    bits = (number){.float32 = (float)value}.bits32;
  } else {
    uint16_t half = 0;
    ac_convert(&half, AC_FLOAT16, 1, &value, AC_FLOAT64, 1, 1);
    bits = half;
  }
  ac_zarr_put_bits(type, bits, to);
}

static void unshuffle(const char *in, int64_t count, int size, char *out) {
  for (int byte = 0; byte < size; byte++)
    for (int64_t i = 0; i < count; i++) out[i * size + byte] = in[byte * count + i];
}

static void swap(const char *in, int64_t count, int size, char *out) {
  for (int64_t i = 0; i < count * size; i += size)
    for (int byte = 0; byte < size; byte++) out[i + byte] = in[i + size - 1 - byte];
}

static void cast(const ac_zarr_step *step, const char *in, int64_t count, char *out) {
  ac_zarr_type from = step->stored, to = step->decoded;
  bool is_plain = step->scale == 1 && step->offset == 0;
  bool only_widens = is_plain && from.kind == 'f' && from.bytes == 2 && !from.is_swapped && to.kind == 'f' &&
                     to.bytes == 4 && !to.is_swapped;
  if (only_widens) {
    ac_convert(out, AC_FLOAT32, 1, in, AC_FLOAT16, 1, count);
    return;
  }
  for (int64_t i = 0; i < count; i++, in += from.bytes, out += to.bytes) {
    if (is_plain && from.kind != 'f' && to.kind != 'f')
      ac_zarr_put_bits(to, ac_zarr_get_bits(from, in), out);
    else
      ac_zarr_put_real(to, ac_zarr_get_real(from, in) / step->scale + step->offset, out);
  }
}

// Each sum is rounded to the decoded type, or wraps round in it, as NumPy's does.
static void add_up(const ac_zarr_step *step, const char *in, int64_t count, char *out) {
  ac_zarr_type from = step->stored, to = step->decoded;
  for (int64_t i = 0; i < count; i++, in += from.bytes, out += to.bytes) {
    if (from.kind != 'f' && to.kind != 'f')
      ac_zarr_put_bits(to, ac_zarr_get_bits(from, in) + (i ? ac_zarr_get_bits(to, out - to.bytes) : 0), out);
    else
      ac_zarr_put_real(to, ac_zarr_get_real(from, in) + (i ? ac_zarr_get_real(to, out - to.bytes) : 0), out);
  }
}

static char *put_utf8(uint32_t letter, char *to) {
  if (letter > 0x10FFFF) letter = '?';
  int following = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
  *to++ = (char)(following ? 0xFF80U >> following | letter >> 6 * following : letter);
  for (int i = following - 1; i >= 0; i--) *to++ = (char)(0x80 | (letter >> 6 * i & 0x3F));
  return to;
}

static void narrow_texts(ac_zarr_type type, const char *in, int64_t count, char *out) {
  ac_zarr_type letter = {.kind = 'u', .bytes = 4, .is_swapped = type.is_swapped};
  memset(out, 0, (size_t)(count * type.bytes));
  for (int64_t i = 0; i < count * type.bytes; i += type.bytes) {
    char *to = out + i;
    for (int at = 0; at < type.bytes; at += 4) to = put_utf8((uint32_t)ac_zarr_get_bits(letter, in + i + at), to);
  }
}

// A count comes first, and then each text after its length.
static bool spread_texts(ac_zarr_bytes in, int64_t count, char *out) {
  if (in.bytes < 4 || (int64_t)ac_zarr_little_endian(in.data, 4) != count)
    return ac_refuse("it has not as many texts as the metadata says; " AC_ZARR_IF_DAMAGED);
  for (int64_t i = 0, at = 4; i < count; i++, out += AC_ZARR_TEXT_BYTES) {
    int64_t length = in.bytes - at < 4 ? 0 : (int64_t)ac_zarr_little_endian(in.data + at, 4);
    at += 4;
    if (length > in.bytes - at) return ac_refuse("it is cut short; " AC_ZARR_IF_DAMAGED);
    if (length >= AC_ZARR_TEXT_BYTES)
      return ac_refuse("a text has %lld bytes, and the limit is %d; shorten it", (long long)length,
                       AC_ZARR_TEXT_BYTES - 1);
    memset(out, 0, AC_ZARR_TEXT_BYTES);
    memcpy(out, in.data + at, (size_t)length);
    at += length;
  }
  return true;
}

int64_t ac_zarr_unfilter(const ac_zarr_step *step, ac_zarr_bytes in, char *out) {
  if (step->codec == AC_ZARR_TEXTS)
    return spread_texts(in, step->most_bytes / AC_ZARR_TEXT_BYTES, out) ? step->most_bytes : -1;
  int size = step->stored.bytes;
  int64_t count = in.bytes / size, made = count * step->decoded.bytes;
  if (in.bytes % size || made > step->most_bytes) {
    ac_error_set(AC_REFUSED, "its length is not what the metadata says; " AC_ZARR_IF_DAMAGED);
    return -1;
  }
  switch (step->codec) {
  case AC_ZARR_SHUFFLE: unshuffle(in.data, count, size, out); break;
  case AC_ZARR_SWAP: swap(in.data, count, size, out); break;
  case AC_ZARR_CAST: cast(step, in.data, count, out); break;
  case AC_ZARR_DELTA: add_up(step, in.data, count, out); break;
  default: narrow_texts(step->stored, in.data, count, out); break;
  }
  return made;
}
