#include "core/store/grib/messages.h"

#include <string.h>

#include "core/base/digest.h"
#include "core/store/grib/grib.h"

// Between messages lie the zeros that fill a record, and the headings of bulletins or the marks of Fortran's records.
enum { MOST_PADDING = 1 << 16, MOST_HEADING = 256 };
// Decoders fetch whole words, and so may read a little past the last value.
enum { SPARE_BYTES = 64 };

static void *refuse_cut(int64_t offset) {
  return ac_refuse("it is cut short, in the message at byte %lld; copy it again", (long long)offset);
}

static bool read_bytes(const ac_input *input, int64_t offset, void *to, int64_t count) {
  if (offset > input->bytes - count || fseeko(input->stream, offset, SEEK_SET) != 0) return false;
  return fread(to, 1, (size_t)count, input->stream) == (size_t)count;
}

// GRIB 1 has 24 bits for its length. For more, ECMWF sets the first and counts in units of 120 bytes, with the excess
// in place of the data section's length.
static int64_t long_length(const ac_input *input, int64_t offset, int64_t stated) {
  unsigned char head[8] = {0};
  ac_grib_bytes section = {.at = head, .count = sizeof head};
  int64_t at = offset + 8;
  if (!read_bytes(input, at, head, sizeof head)) return stated;
  int before_data = 1 + (head[7] >> 7) + (head[7] >> 6 & 1);
  for (int i = 0; i < before_data; i++) {
    at += (int64_t)ac_grib_octets(section, 1, 3);
    if (!read_bytes(input, at, head, 3)) return stated;
  }
  int64_t excess = (int64_t)ac_grib_octets(section, 1, 3);
  return excess < 120 ? (stated & 0x7fffff) * 120 - excess + 4 : stated;
}

static bool measure_message(const ac_input *input, int64_t offset, int64_t *length) {
  unsigned char head[16];
  ac_grib_bytes indicator = {.at = head, .count = sizeof head};
  if (!read_bytes(input, offset, head, sizeof head)) return refuse_cut(offset);
  int edition = head[7];
  if (edition != 1 && edition != 2)
    return ac_refuse("the message at byte %lld is of edition %d, and only GRIB 1 and 2 are read; copy it again if it "
                     "is damaged",
                     (long long)offset, edition);
  uint64_t stated = edition == 1 ? ac_grib_octets(indicator, 5, 7) : ac_grib_octets(indicator, 9, 16);
  if (edition == 1 && stated >> 23) stated = (uint64_t)long_length(input, offset, (int64_t)stated);
  if (stated > (uint64_t)(input->bytes - offset)) return refuse_cut(offset);
  if (stated > INT32_MAX)
    return ac_refuse("the message at byte %lld is longer than 2 GB; cut its grid down", (long long)offset);
  *length = (int64_t)stated;
  if (*length < 24 || !read_bytes(input, offset + *length - 4, head, 4) || memcmp(head, "7777", 4) != 0)
    return ac_refuse("it is damaged: the message at byte %lld does not end where it says; copy it again",
                     (long long)offset);
  return true;
}

static void *refuse_gap(int64_t offset) {
  return ac_refuse("it is damaged: what follows byte %lld is no GRIB message; copy it again", (long long)offset);
}

// Moves to the next "GRIB", or to the end of the file; or stays, if stray bytes are all that is left. To pass over a
// message whose start is damaged would lose a field without a word, so nothing like one may lie on the way.
static bool skip_gap(const ac_input *input, int64_t *offset, bool *is_found) {
  int64_t from = *offset, heading = 0, first_mark = from;
  unsigned char last[4] = {0};
  bool is_stray = false;
  if (fseeko(input->stream, from, SEEK_SET) != 0) return refuse_cut(from);
  for (int64_t at = from; at < input->bytes; at++) {
    int byte = fgetc(input->stream);
    if (byte == EOF) return refuse_cut(from);
    if (at - from > MOST_PADDING) return refuse_gap(from);
    memmove(last, last + 1, 3);
    last[3] = (unsigned char)byte;
    if (!heading) first_mark = at;
    heading += byte != 0;
    *is_found = memcmp(last, "GRIB", 4) == 0;
    if (*is_found) {
      *offset = at - 3;
      return !is_stray || refuse_gap(from);
    }
    // A heading may have 7777 as its number, but it has no zeros.
    is_stray = is_stray || heading > MOST_HEADING || (memcmp(last, "7777", 4) == 0 && at - from > heading);
  }
  if (last[3] == 'G' || memcmp(last + 2, "GR", 2) == 0 || memcmp(last + 1, "GRI", 3) == 0) return refuse_cut(from);
  if (is_stray && measure_message(input, first_mark, &(int64_t){0})) return refuse_gap(from);
  if (!is_stray) *offset = input->bytes;
  return true;
}

bool ac_grib_find_message(const ac_input *input, int64_t *offset, ac_grib_bytes *message) {
  *message = (ac_grib_bytes){0};
  bool is_found = false;
  if (!skip_gap(input, offset, &is_found)) return false;
  if (!is_found) return true;
  if (!measure_message(input, *offset, &message->count)) return false;
  message->at = ac_array_new(message->count, 1);
  if (!message->at) return false;
  return read_bytes(input, *offset, message->at, message->count) || refuse_cut(*offset);
}

bool ac_grib_recognise(const char *path) {
  char head[MOST_HEADING] = {0};
  const ac_input *input = ac_input_open(path);
  if (!input || fread(head, 1, sizeof head, input->stream) < 8) return false;
  const char *start = memmem(head, sizeof head - 4, "GRIB", 4);
  if (!start || (start[7] != 1 && start[7] != 2)) return false;
  // Further in, the word may be chance, in a file of another kind.
  return start == head || measure_message(input, start - head, &(int64_t){0});
}

static void *refuse_section(int number) {
  return ac_refuse("it is damaged: its section %d is out of place or has an impossible length; copy the file again",
                   number);
}

static bool walk_edition_1(ac_grib_walk *walk) {
  static const int numbers[] = {1, 3, 6, 7}, least[] = {28, 10, 6, 11}, flags[] = {0, 0x80, 0x40, 0};
  int64_t at = 8, end = walk->message.count - 4;
  for (int i = 0; i < AC_COUNT(numbers); i++) {
    if (flags[i] && !(walk->message.at[15] & flags[i])) continue;
    int64_t length = (int64_t)ac_grib_octets(walk->message, at + 1, at + 3);
    if (numbers[i] == 7 && walk->message.at[4] >> 7 && length < 120) length = end - at;
    if (length < least[i] || length > end - at) return refuse_section(i + 1);
    walk->sections[numbers[i]] = (ac_grib_bytes){.at = walk->message.at + at, .count = length};
    at += length;
  }
  walk->is_last = true;
  return true;
}

// After a field, a message may go on with sections 2 to 7, 3 to 7 or 4 to 7.
static bool may_follow(int previous, int number) {
  if (previous == 7) return number >= 2 && number <= 4;
  return number == previous + 1 || (previous == 1 && number == 3);
}

static bool walk_edition_2(ac_grib_walk *walk) {
  static const int least[] = {0, 21, 5, 14, 11, 11, 6, 5};
  int previous = walk->next ? 7 : 0;
  int64_t at = walk->next ? walk->next : 16, end = walk->message.count - 4;
  do {
    int64_t length = (int64_t)ac_grib_octets(walk->message, at + 1, at + 4);
    int number = (int)ac_grib_octets(walk->message, at + 5, at + 5);
    if (!may_follow(previous, number)) return refuse_section(previous == 7 ? 4 : previous + 1);
    if (length < least[number] || length > end - at) return refuse_section(number);
    walk->sections[number] = (ac_grib_bytes){.at = walk->message.at + at, .count = length};
    at += length;
    previous = number;
  } while (previous != 7);
  walk->next = at;
  walk->is_last = at == end;

  enum { SPELLED_OUT = 0, AS_BEFORE = 254 };
  uint64_t indicator = ac_grib_octets(walk->sections[6], 6, 6);
  if (indicator == SPELLED_OUT) walk->bitmap = walk->sections[6];
  if (indicator == AS_BEFORE) walk->sections[6] = walk->bitmap;
  return walk->sections[6].at || ac_refuse("it refers to an earlier bitmap, but has none; copy the file again");
}

bool ac_grib_next_field(ac_grib_walk *walk) {
  return walk->message.at[7] == 1 ? walk_edition_1(walk) : walk_edition_2(walk);
}

ac_grib_bytes ac_grib_field_message(const ac_grib_walk *walk) {
  ac_grib_bytes own = {.at = ac_array_new(walk->message.count + SPARE_BYTES, 1), .count = walk->message.count};
  if (!own.at) return own;
  if (walk->message.at[7] == 1) {
    memcpy(own.at, walk->message.at, (size_t)own.count);
    return own;
  }
  memcpy(own.at, walk->message.at, 8);
  own.count = 16;
  for (int i = 1; i <= 7; i++) {
    if (walk->sections[i].at) memcpy(own.at + own.count, walk->sections[i].at, (size_t)walk->sections[i].count);
    own.count += walk->sections[i].count;
  }
  memset(own.at + own.count, '7', 4);
  own.count += 4;
  for (int i = 0; i < 8; i++) own.at[15 - i] = (unsigned char)(own.count >> 8 * i);
  return own;
}

uint64_t ac_grib_values_digest(const ac_grib_walk *walk) {
  // GRIB 1 keeps the decimal scale in its first section.
  uint64_t digest = walk->message.at[7] == 1 ? ac_grib_octets(walk->sections[1], 27, 28) : 0;
  for (int i = 5; i <= 7; i++)
    if (walk->sections[i].at) digest = ac_digest(digest, walk->sections[i].at, (size_t)walk->sections[i].count);
  return digest;
}
