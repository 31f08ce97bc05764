// Walks the header of a classic NetCDF file to find where its data end. Sizes are doubles, which cannot overflow.
#include <math.h>
#include <string.h>

#include "core/base/file.h"
#include "core/store/netcdf.h"

typedef struct {
  const ac_input *input;
  int count_bytes, offset_bytes;
  bool broken;
} header;

static double read_number(header *self, int bytes) {
  double number = 0;
  for (int i = 0; i < bytes && !self->broken; i++) {
    int byte = getc(self->input->stream);
    self->broken = byte == EOF;
    number = 256 * number + byte;
  }
  return self->broken ? 0 : number;
}

// A count of things in the header, each of which takes at least `item_bytes` of the file.
static int64_t read_count(header *self, double item_bytes) {
  double count = read_number(self, self->count_bytes);
  if (count * item_bytes > (double)self->input->bytes) self->broken = true;
  return self->broken ? 0 : (int64_t)count;
}

static double padded(double bytes) { return 4 * ceil(bytes / 4); }

static void skip_items(header *self, int item_bytes) {
  double bytes = padded((double)read_count(self, item_bytes) * item_bytes);
  if (fseeko(self->input->stream, (off_t)bytes, SEEK_CUR) != 0) self->broken = true;
}

static int read_type_bytes(header *self) {
  static const int sizes[] = {1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
  double type = read_number(self, 4);
  if (type < 1 || type > AC_COUNT(sizes)) self->broken = true;
  return self->broken ? 1 : sizes[(int)type - 1];
}

static int64_t read_list_length(header *self) {
  read_number(self, 4); // the tag
  return read_count(self, 8);
}

static void skip_attributes(header *self) {
  for (int64_t count = read_list_length(self); count > 0 && !self->broken; count--) {
    skip_items(self, 1);
    skip_items(self, read_type_bytes(self));
  }
}

// Where the last value ends, given the dimensions' lengths. The record dimension has the length 0.
static double find_end(header *self, const double *lengths, int64_t dimension_count, double records) {
  double end = 0, record_end = 0, record_bytes = 0, lone_bytes = 0;
  int64_t record_variables = 0;
  for (int64_t count = read_list_length(self); count > 0 && !self->broken; count--) {
    skip_items(self, 1);
    double bytes = 1;
    bool is_record = false;
    for (int64_t rank = read_count(self, 4); rank > 0 && !self->broken; rank--) {
      double dimension = read_number(self, self->count_bytes);
      if (dimension >= (double)dimension_count)
        self->broken = true;
      else if (lengths[(int64_t)dimension] == 0)
        is_record = true;
      else
        bytes *= lengths[(int64_t)dimension];
    }
    skip_attributes(self);
    bytes *= read_type_bytes(self);
    read_number(self, self->count_bytes); // the stated size, which is wrong from 4 GB on
    double begin = read_number(self, self->offset_bytes);
    if (!is_record) {
      end = fmax(end, begin + bytes);
      continue;
    }
    record_variables++;
    record_end = fmax(record_end, begin + bytes);
    record_bytes += padded(bytes);
    lone_bytes = bytes;
  }
  if (record_variables == 1) record_bytes = lone_bytes; // the records of a lone variable are not padded
  return records && record_variables ? fmax(end, record_end + (records - 1) * record_bytes) : end;
}

static bool check_length(const ac_input *input) {
  unsigned char magic[4];
  if (fread(magic, sizeof magic, 1, input->stream) != 1 || memcmp(magic, "CDF", 3) != 0) return true;
  header self = {.input = input, .count_bytes = magic[3] == 5 ? 8 : 4, .offset_bytes = magic[3] == 1 ? 4 : 8};
  double records = read_number(&self, self.count_bytes);
  int64_t dimension_count = read_list_length(&self);
  double *lengths = ac_array_new(dimension_count, sizeof *lengths);
  if (!lengths) return false;
  for (int64_t i = 0; i < dimension_count && !self.broken; i++) {
    skip_items(&self, 1);
    lengths[i] = read_number(&self, self.count_bytes);
  }
  skip_attributes(&self);
  double end = find_end(&self, lengths, dimension_count, records);
  if (self.broken) return ac_refuse("its header is damaged or cut short; copy or download the file again");
  return end <= (double)input->bytes ||
         ac_refuse(
             "the file is cut short: it ends %.0f bytes before its header says it does; copy or download it again",
             end - (double)input->bytes);
}

bool ac_netcdf_check_length(const char *path) {
  ac_scope scope = ac_scope_enter();
  const ac_input *input = ac_input_open(path);
  return ac_scope_finish(scope, input && check_length(input));
}
