// Whether a field's counts of points, values and bits agree. A decoder that is given others reads out of bounds.
#include <string.h>

#include "core/store/grib/messages.h"

static void *refuse_damage(const char *what) { return ac_refuse("it is damaged: %s; copy the file again", what); }

// Takes `width` bits, at most 32, from a section. Past its end they are 0.
static uint64_t bits_at(ac_grib_bytes section, uint64_t position, uint64_t width) {
  int64_t first = (int64_t)(position / 8) + 1;
  return ac_grib_octets(section, first, first + 4) >> (40 - position % 8 - width) & ((1ULL << width) - 1);
}

static uint64_t whole_octets(uint64_t bits) { return (bits + 7) / 8 * 8; }

static bool check_bitmap(ac_grib_bytes bitmap, uint64_t points, uint64_t *present) {
  if (whole_octets(points) > 8 * (uint64_t)(bitmap.count - 6)) return refuse_damage("its bitmap is too short");
  *present = 0;
  for (uint64_t i = 0; i < points / 8; i++) *present += (uint64_t)__builtin_popcount(bitmap.at[6 + i]);
  *present += (uint64_t)__builtin_popcountll(bits_at(bitmap, 48 + points / 8 * 8, points % 8));
  return true;
}

// Templates 5.2 and 5.3 have lists of their groups' references, widths and lengths, and then the values.
static bool check_groups(ac_grib_bytes packing, ac_grib_bytes data, uint64_t values, bool is_differenced) {
  uint64_t reference_bits = ac_grib_octets(packing, 20, 20), groups = ac_grib_octets(packing, 32, 35);
  uint64_t least_width = ac_grib_octets(packing, 36, 36), width_bits = ac_grib_octets(packing, 37, 37);
  uint64_t least_length = ac_grib_octets(packing, 38, 41), length_unit = ac_grib_octets(packing, 42, 42);
  uint64_t last_length = ac_grib_octets(packing, 43, 46), length_bits = ac_grib_octets(packing, 47, 47);
  uint64_t order = is_differenced ? ac_grib_octets(packing, 48, 48) : 0, order_octets = ac_grib_octets(packing, 49, 49);
  bool is_constant = groups <= 1 && (data.count == 5 || !(groups || reference_bits));
  if (is_constant && (!groups || !(reference_bits || least_width || width_bits))) return true;
  if (groups > values || width_bits > 32 || length_bits > 32 || order > 2 || (order && order_octets > 8))
    return refuse_damage("its groups of values are impossible");
  uint64_t widths = 40 + (order ? 8 * (order + 1) * order_octets : 0) + whole_octets(groups * reference_bits);
  uint64_t lengths = widths + whole_octets(groups * width_bits);
  uint64_t end = lengths + whole_octets(groups * length_bits), total = 0, room = 8 * (uint64_t)data.count;
  for (uint64_t g = 0; g < groups && end <= room && total <= values; g++) {
    uint64_t width = least_width + bits_at(data, widths + g * width_bits, width_bits);
    uint64_t length = least_length + length_unit * bits_at(data, lengths + g * length_bits, length_bits);
    if (g + 1 == groups) length = last_length;
    if (width > 64) return refuse_damage("its groups of values are impossible");
    total += length;
    end += width * length;
  }
  return (end <= room && total == values) || refuse_damage("its groups do not add up to its values");
}

// libpng would report a wrong checksum on standard error.
static bool check_png_chunks(ac_grib_bytes data) {
  uint32_t table[256];
  for (uint32_t i = 0; i < 256; i++) {
    table[i] = i;
    for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
  }
  bool is_sound = ac_grib_octets(data, 6, 13) == 0x89504e470d0a1a0a;
  for (int64_t at = 13; is_sound && data.count - at >= 12;) {
    int64_t end = at + 8 + (int64_t)ac_grib_octets(data, at + 1, at + 4);
    uint32_t sum = UINT32_MAX;
    for (int64_t i = at + 4; i < AC_MIN(end, data.count); i++) sum = sum >> 8 ^ table[(sum ^ data.at[i]) & 0xff];
    is_sound = end + 4 <= data.count && (uint32_t)~sum == ac_grib_octets(data, end + 1, end + 4);
    if (is_sound && memcmp(data.at + at + 4, "IEND", 4) == 0) return true;
    at = end + 4;
  }
  return refuse_damage("its packed picture fails its checksums");
}

static bool check_ccsds(ac_grib_bytes packing) {
  uint64_t block = ac_grib_octets(packing, 23, 23), interval = ac_grib_octets(packing, 24, 25);
  return (block && block <= 64 && block % 2 == 0 && interval && interval <= 4096) ||
         refuse_damage("its blocks of values are impossible");
}

// JPEG 2000's SIZ marker and PNG's IHDR both have the picture's size at a fixed place.
static bool check_picture(ac_grib_bytes data, uint64_t values, bool is_png) {
  bool is_bare = is_png || ac_grib_octets(data, 6, 9) == 0xff4fff51;
  int64_t at = is_png ? 22 : 14;
  if (!is_bare || data.count == 5) return true;
  if (is_png && !check_png_chunks(data)) return false;
  return ac_grib_octets(data, at, at + 3) * ac_grib_octets(data, at + 4, at + 7) == values ||
         refuse_damage("its packed picture is not the size of its grid");
}

static bool check_edition_2(const ac_grib_bytes *sections) {
  enum { SIMPLE = 0, COMPLEX = 2, DIFFERENCED = 3, IEEE = 4, JPEG = 40, PNG = 41, CCSDS = 42, LOGARITHMIC = 61 };
  uint64_t points = ac_grib_octets(sections[3], 7, 10), present = points, values = ac_grib_octets(sections[5], 6, 9);
  if (points > AC_GRIB_MOST_POINTS) return ac_refuse("its grid has more than 2^28 points; cut it down");
  uint64_t bitmap = ac_grib_octets(sections[6], 6, 6);
  if (bitmap != 0 && bitmap != 255) return ac_refuse("its bitmap is not in the file; repack it with one that is");
  if (bitmap == 0 && !check_bitmap(sections[6], points, &present)) return false;
  if (values != present) return refuse_damage("the number of its values is not that of its points");
  uint64_t template = ac_grib_octets(sections[5], 10, 11), bits = ac_grib_octets(sections[5], 20, 20);
  if (template == IEEE) bits = 32 * ac_grib_octets(sections[5], 12, 12);
  if ((template <= IEEE || template == LOGARITHMIC) && bits > 64) return refuse_damage("its values are too wide");
  if (template >= JPEG && template <= CCSDS && bits > 32) return refuse_damage("its values are too wide");
  if (template == COMPLEX || template == DIFFERENCED)
    return check_groups(sections[5], sections[7], values, template == DIFFERENCED);
  if (template == CCSDS) return !bits || check_ccsds(sections[5]);
  if (template == JPEG || template == PNG) return !bits || check_picture(sections[7], values, template == PNG);
  bool is_plain = template == SIMPLE || template == IEEE || template == LOGARITHMIC;
  return !is_plain || values * bits <= 8 * (uint64_t)(sections[7].count - 5) ||
         refuse_damage("its data section is too short for its values");
}

// GRIB 1 states no count of values, and that of points only through a grid of rows and columns.
static bool check_edition_1(const ac_grib_bytes *sections) {
  enum { VARYING = 0xffff, SPECTRAL_OR_COMPLEX = 0xc0 };
  uint64_t columns = ac_grib_octets(sections[3], 7, 8), rows = ac_grib_octets(sections[3], 9, 10);
  uint64_t present = columns * rows, bits = ac_grib_octets(sections[7], 11, 11);
  if (ac_grib_octets(sections[7], 4, 4) & SPECTRAL_OR_COMPLEX) return true;
  if (bits > 64) return refuse_damage("its values are too wide");
  if (sections[6].at && ac_grib_octets(sections[6], 5, 6))
    return ac_refuse("its bitmap is not in the file; repack it with one that is");
  if (columns == VARYING || rows == VARYING) return true;
  if (sections[6].at && !check_bitmap(sections[6], columns * rows, &present)) return false;
  return present * bits <= 8 * (uint64_t)(sections[7].count - 11) ||
         refuse_damage("its data section is too short for its values");
}

bool ac_grib_check_counts(const ac_grib_walk *walk) {
  return walk->message.at[7] == 1 ? check_edition_1(walk->sections) : check_edition_2(walk->sections);
}
