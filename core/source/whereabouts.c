#include "core/source/whereabouts.h"
#include "core/source/breaks.h"

#include <string.h>

const ac_packing *ac_source_stored_packing(const ac_source *source, ac_start at, int channel) {
  const ac_source *stored = source->stored ? source->stored : source;
  int64_t step = ac_source_step_of(source, at) * (source->stored ? source->stored_stride : 1);
  int64_t frame = ac_source_frame_of_step(stored, at.trajectory, step);
  if (channel < 0 || frame < 0 || !stored->methods->packing_at) return NULL;
  return stored->methods->packing_at(stored, at.trajectory, frame, channel);
}

const char *ac_source_file_at(const ac_source *source, ac_start at, int channel) {
  const ac_packing *packing = ac_source_stored_packing(source, at, channel);
  return packing && packing->file ? packing->file : source->name;
}

const char *ac_source_describe_frame(const ac_source *source, ac_start at) {
  const char *trajectory = ac_phrase("trajectory %lld", (long long)at.trajectory + 1);
  if (at.frame < 0) return trajectory;
  const char *frame = ac_phrase("frame %lld", (long long)at.frame + 1);
  ac_calendar calendar = source->timeline.calendar;
  if (!calendar) return ac_phrase("%s of %s", frame, trajectory);
  frame = ac_phrase("%s (%s)", frame, ac_time_format(calendar, ac_source_time_at(source, at)));
  return source->trajectories > 1 ? ac_phrase("%s of %s", frame, trajectory) : frame;
}

static const char *describe_index(const ac_axis *axis, int64_t index) {
  if (axis->labels) return ac_phrase("%s = %s", axis->field.name, axis->labels->items[index]->string);
  if (axis->coordinates) return ac_phrase("%s = %.7g", axis->field.name, axis->coordinates[index]);
  double position = axis->stored.positions ? axis->stored.positions[index] : (double)index;
  return ac_phrase("point %.9g of %s", position + 1, axis->field.name);
}

const char *ac_source_describe_point(const ac_source *source, int64_t point) {
  const char *text = "";
  for (int i = source->grid->rank - 1; i >= 0; i--) {
    const ac_axis *axis = &source->grid->axes[i];
    text = ac_phrase("%s%s%s", describe_index(axis, point % axis->size), *text ? ", " : "", text);
    point /= axis->size;
  }
  return text;
}

const char *ac_name_as_key(const char *name) {
  static const char word[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  bool is_plain = *name > '9' && !name[strspn(name, word)];
  return is_plain ? name : ac_phrase("[\"%s\"]", name);
}
