// A file is a run of records: a length, its checksum, an Event in the protocol buffer encoding, and its checksum.
#include "core/train/events.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/base/file.h"

// Field numbers with their wire types, of Event, Summary and Summary.Value.
enum { WALL_TIME = 0x09, STEP = 0x10, VERSION = 0x1a, SUMMARY = 0x2a, VALUE = 0x0a, TAG = 0x0a, SCALAR = 0x15 };
enum { HEADER = 12, LONGEST_RECORD = 128 };

static uint8_t *put_integer(uint8_t *at, uint64_t value, int bytes) {
  for (int i = 0; i < bytes; i++) *at++ = (uint8_t)(value >> 8 * i);
  return at;
}

static uint8_t *put_text(uint8_t *at, uint8_t key, const char *text) {
  *at++ = key;
  *at++ = (uint8_t)strlen(text);
  while (*text) *at++ = (uint8_t)*text++;
  return at;
}

static uint8_t *put_scalar(uint8_t *at, const char *tag, double value) {
  union {
    float number;
    uint32_t bits;
  } scalar = {.number = (float)value};
  *at++ = VALUE;
  *at++ = (uint8_t)(strlen(tag) + 7);
  at = put_text(at, TAG, tag);
  *at++ = SCALAR;
  return put_integer(at, scalar.bits, 4);
}

// CRC-32C, masked as the format asks.
static uint32_t checksum(const uint8_t *bytes, size_t count) {
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < count; i++) {
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78U;
  }
  return (~crc >> 15 | ~crc << 17) + 0xa282ead8U;
}

typedef union {
  double seconds;
  uint64_t bits;
} wall_time;

// Without a row, the record that begins a file.
static uint8_t *put_record(uint8_t *record, double origin, const ac_history_row *row) {
  uint8_t *event = record + HEADER, *at = event;
  *at++ = WALL_TIME;
  at = put_integer(at, (wall_time){.seconds = origin + (row ? row->seconds : 0)}.bits, 8);
  if (row) {
    *at++ = STEP;
    uint64_t step = (uint64_t)row->step;
    for (; step >= 128; step >>= 7) *at++ = (uint8_t)(step | 128);
    *at++ = (uint8_t)step;
    *at++ = SUMMARY;
    uint8_t *length = at++;
    at = put_scalar(put_scalar(at, "train_loss", row->train_loss), "lr", row->rate);
    if (!isnan(row->valid_loss)) at = put_scalar(at, "valid_loss", row->valid_loss);
    *length = (uint8_t)(at - length - 1);
  } else {
    at = put_text(at, VERSION, "brain.Event:2");
  }
  put_integer(record, (uint64_t)(at - event), 8);
  put_integer(record + 8, checksum(record, 8), 4);
  return put_integer(at, checksum(event, (size_t)(at - event)), 4);
}

// When training began, as the file's first record has it if that is sound.
static double find_origin(const ac_history *history, const uint8_t *stored, size_t size) {
  wall_time origin = {.bits = 0};
  for (int i = 0; i < 8; i++) origin.bits |= (uint64_t)stored[HEADER + 1 + i] << 8 * i;
  uint8_t first[LONGEST_RECORD];
  size_t length = (size_t)(put_record(first, origin.seconds, NULL) - first);
  if (size >= length && memcmp(first, stored, length) == 0) return origin.seconds;
  return (double)time(NULL) - (history->count ? history->rows[history->count - 1].seconds : 0);
}

static bool update(int file, const ac_history *history, uint8_t *stored, uint8_t *wanted) {
  ssize_t size = read(file, stored, (size_t)(history->count + 1) * LONGEST_RECORD), same = 0;
  if (size < 0) return false;
  double origin = find_origin(history, stored, (size_t)size);
  uint8_t *end = put_record(wanted, origin, NULL);
  for (int64_t i = 0; i < history->count; i++) end = put_record(end, origin, &history->rows[i]);
  while (same < size && wanted + same < end && stored[same] == wanted[same]) same++;
  return ac_write_at(file, wanted + same, end - wanted - same, same) && ftruncate(file, end - wanted) == 0;
}

bool ac_events_write(const ac_history *history, const char *folder) {
  const char *path = folder ? ac_text("%s/events.out.tfevents.autocast", folder) : NULL;
  uint8_t *bytes = path ? ac_array_new(2 * (history->count + 1), LONGEST_RECORD) : NULL;
  if (!bytes || !ac_folder_make(folder)) return false;
  int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  bool ok = file >= 0 && update(file, history, bytes, bytes + (history->count + 1) * LONGEST_RECORD);
  if (file >= 0) ok = close(file) == 0 && ok;
  return ok || ac_fail("cannot write %s: %s; check that the folder is writable and has room", path, strerror(errno));
}
