// The fuzz targets for what is ours of reading GRIB: all that comes before ecCodes, and all that follows from an index.
#ifndef AC_TESTS_FUZZ_GRIB_TARGETS_H
#define AC_TESTS_FUZZ_GRIB_TARGETS_H

#include <stdlib.h>

#include "core/store/grib/layout.h"

static bool fuzz_grib_message(ac_grib_walk walk) {
  while (!walk.is_last) {
    if (!ac_grib_next_field(&walk) || !ac_grib_check_counts(&walk)) return false;
    // A field on its own must be a message that has just that field.
    ac_grib_walk alone = {.message = ac_grib_field_message(&walk)};
    if (!alone.message.at) return false;
    if (!ac_grib_next_field(&alone) || !alone.is_last) abort();
    if (ac_grib_values_digest(&alone) != ac_grib_values_digest(&walk)) abort();
  }
  return true;
}

static bool fuzz_grib(const char *bytes, size_t count) {
  ac_input input = {.stream = fmemopen((void *)bytes, count, "r"), .bytes = (int64_t)count};
  if (!input.stream) return ac_fail("no stream");
  bool accepted = true;
  for (int64_t offset = 0; accepted;) {
    ac_grib_walk walk = {0};
    accepted = ac_grib_find_message(&input, &offset, &walk.message);
    if (!accepted || !walk.message.count) break;
    accepted = fuzz_grib_message(walk);
    offset += walk.message.count;
  }
  fclose(input.stream);
  return accepted;
}

static bool fuzz_grib_index(const char *bytes, size_t count) {
  const ac_grib_index *index = ac_grib_index_parse((ac_grib_bytes){.at = (void *)bytes, .count = (int64_t)count});
  if (!index) return false;
  for (int64_t i = 0; i < index->grid_count; i++)
    if (index->grids[i].rows > 99 || index->grids[i].columns > 99) return ac_refuse("it is too large to try quickly");
  const ac_grib_layout *layout = ac_grib_layout_new(index, NULL, NULL);
  for (int i = 0; layout && i < layout->variable_count; i++) {
    const ac_grib_variable *content = &layout->contents[i];
    for (int64_t s = 0; content->slots && content->plane->rank && s < content->slot_count; s++) {
      const ac_grib_grid *own = &index->grids[content->slots[s].field->grid], *shared = content->plane->grid;
      int64_t last = ac_grib_stored_at(own, shared->rows - 1, shared->columns - 1);
      if (last < 0 || last >= shared->rows * shared->columns) abort();
    }
  }
  return layout;
}

#endif
