#include "core/store/grib/index.h"

#include <string.h>

#include "core/base/digest.h"
#include "core/base/log.h"
#include "core/base/plugin.h"

const ac_grib_decoder *ac_grib_decoder_load(void) {
  // Plug-ins stay loaded, and a data set may have thousands of files.
  static _Thread_local const ac_grib_decoder *decoder;
  if (!decoder) decoder = ac_plugin_load("grib", "autocast_grib_decoder", AC_GRIB_VERSION);
  if (decoder || ac_error_status() != AC_REFUSED) return decoder;
  return ac_refuse("GRIB is read through ecCodes, but %s; install ecCodes and build again", ac_error_message());
}

// Appends to an array that `index` holds, and that doubles whenever its count reaches a power of two. Returns the
// array.
static void *append(ac_grib_index *index, void *items, int64_t *count, const void *item, size_t bytes) {
  if (!(*count & (*count - 1))) {
    void *larger = ac_hold(index, ac_array_new(AC_MAX(1, 2 * *count), bytes));
    if (!larger) return NULL;
    if (*count) memcpy(larger, items, (size_t)*count * bytes);
    items = larger;
  }
  memcpy((char *)items + (size_t)*count * bytes, item, bytes);
  ++*count;
  return items;
}

// The place of an item, or else the count.
static int32_t find(const void *items, int64_t count, const void *item, size_t bytes) {
  int32_t i = 0;
  while (i < count && memcmp((const char *)items + (size_t)i * bytes, item, bytes) != 0) i++;
  return i;
}

static bool add_field(ac_grib_index *index, const ac_grib_decoder *decoder, const ac_grib_walk *walk,
                      ac_grib_field field) {
  ac_grib_parameter parameter = {0};
  ac_grib_grid grid = {0};
  if (!ac_grib_check_counts(walk)) return false;
  ac_grib_bytes message = ac_grib_field_message(walk);
  if (!message.at || !decoder->describe(message, &parameter, &grid, &field.position)) return false;
  if (!ac_grib_grid_check(&grid) || !ac_grib_position_check(&field.position)) return false;
  field.values_digest = ac_grib_values_digest(walk);
  field.parameter = find(index->parameters, index->parameter_count, &parameter, sizeof parameter);
  field.grid = find(index->grids, index->grid_count, &grid, sizeof grid);
  if (index->field_count == AC_GRIB_MOST_FIELDS || field.parameter == AC_GRIB_MOST_PARAMETERS ||
      field.grid == AC_GRIB_MOST_GRIDS)
    return ac_refuse("a file may have %d fields, %d variables and %d grids; split it with grib_copy",
                     AC_GRIB_MOST_FIELDS, AC_GRIB_MOST_PARAMETERS, AC_GRIB_MOST_GRIDS);
  if (field.parameter == index->parameter_count)
    index->parameters = append(index, index->parameters, &index->parameter_count, &parameter, sizeof parameter);
  if (field.grid == index->grid_count)
    index->grids = append(index, index->grids, &index->grid_count, &grid, sizeof grid);
  index->fields = append(index, index->fields, &index->field_count, &field, sizeof field);
  return index->parameters && index->grids && index->fields;
}

static uint64_t digest_of(ac_grib_bytes message) { return ac_digest(0, message.at, (size_t)message.count); }

// Moves `*offset` past the next message.
static bool add_message(ac_grib_index *index, const ac_input *input, const ac_grib_decoder *decoder, int64_t *offset) {
  ac_grib_walk walk = {0};
  if (!ac_grib_find_message(input, offset, &walk.message)) return false;
  if (!walk.message.count) {
    index->stray_bytes = input->bytes - *offset;
    *offset = input->bytes;
    return true;
  }
  ac_grib_field field = {.offset = *offset, .message_digest = digest_of(walk.message)};
  for (; !walk.is_last; field.part++) {
    ac_scope scope = ac_scope_enter();
    bool added = ac_grib_next_field(&walk) && add_field(index, decoder, &walk, field);
    if (!ac_scope_finish(scope, added)) return ac_explain("the message at byte %lld", (long long)*offset);
  }
  *offset += walk.message.count;
  return true;
}

ac_grib_index *ac_grib_index_build(const ac_input *input, const ac_grib_decoder *decoder) {
  enum { WORTH_SHOWING = 2000 };
  static const char task[] = "indexing the kilobytes of a GRIB file";
  ac_grib_index *index = ac_object_new(sizeof *index, NULL);
  if (!index) return NULL;
  for (int64_t offset = 0; offset < input->bytes;) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, add_message(index, input, decoder, &offset))) return NULL;
    if (index->field_count >= WORTH_SHOWING) ac_progress(task, offset / 1000, input->bytes / 1000, NULL);
    if (!ac_may_continue(task)) return NULL;
  }
  return index->field_count ? index : ac_refuse("it holds no GRIB message; copy it again");
}

static bool read_field(const ac_input *input, const ac_grib_decoder *decoder, const ac_grib_field *field,
                       const char *key, double *out, int64_t count) {
  int64_t offset = field->offset;
  ac_grib_walk walk = {0};
  bool found = ac_grib_find_message(input, &offset, &walk.message);
  if (!found && ac_error_status() != AC_REFUSED) return false;
  if (!found || !walk.message.count || digest_of(walk.message) != field->message_digest)
    return ac_refuse("it has changed since the file was opened; start again when the file is whole");
  for (int64_t part = 0; part <= field->part; part++)
    if (!ac_grib_next_field(&walk)) return false;
  ac_grib_bytes message = ac_grib_field_message(&walk);
  return message.at && decoder->read(message, key, out, count);
}

bool ac_grib_field_read(const ac_input *input, const ac_grib_decoder *decoder, const ac_grib_field *field,
                        const char *key, double *out, int64_t count) {
  ac_scope scope = ac_scope_enter();
  bool read = ac_scope_finish(scope, read_field(input, decoder, field, key, out, count));
  return read || ac_explain("the message at byte %lld", (long long)field->offset);
}
