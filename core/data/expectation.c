#include "core/data/expectation.h"
#include "core/grid/units.h"

#include <string.h>

ac_fields ac_source_offers(const ac_source *source, ac_role role) {
  if (role == AC_CONSTANTS) return source->constants;
  return role == AC_SCALARS ? source->scalars : source->fields;
}

bool ac_expect_grid(const ac_grid *grid, const char *name, const ac_expectation *expected, ac_grid_match *match) {
  const ac_grid *trained = expected->layout->grid;
  if (grid->rank != trained->rank)
    return ac_refuse("%s has %d space axes, but the model has %d", name, grid->rank, trained->rank);
  if (!ac_grid_compare(grid, trained, match)) return false;
  if (match->likeness == AC_SAME_POINTS) return true;
  if (expected->has_normals && !expected->trains_again)
    return ac_refuse("%s is not on the grid that the model was trained on: %s. Its transform \"anomaly\" knows the "
                     "climatology of no other points; regrid the data, or train on these",
                     name, match->difference);
  bool respaced = match->likeness == AC_OTHER_RESOLUTION;
  if (expected->other_grid || expected->trains_again || (respaced && expected->any_resolution)) return true;
  if (respaced)
    return ac_refuse("%s is not at the resolution that the model was trained on: %s. Its weights suit no other; regrid "
                     "the data, use data.coarsen, or set other_grid = true to run it anyway",
                     name, match->difference);
  return ac_refuse("%s is not on the grid that the model was trained on: %s. Regrid the data, cut them with "
                   "data.region, or set other_grid = true to run it anyway",
                   name, match->difference);
}

static bool has_several_frames(const ac_source *source, int64_t time_stride) {
  return source->lengths[0] > 1 || time_stride > 1;
}

// The two Gregorian calendars count the same seconds for every date since 1582.
static ac_calendar counted_as(ac_calendar calendar) {
  return calendar == AC_CALENDAR_PROLEPTIC_GREGORIAN ? AC_CALENDAR_STANDARD : calendar;
}

bool ac_expect_time(const ac_source *source, int64_t time_stride, const ac_expectation *expected) {
  const ac_layout *layout = expected->layout;
  if (layout->roles[AC_CLOCKS].count && source->timeline.calendar == AC_CALENDAR_NONE)
    return ac_refuse("the model needs %s, but %s has no dates", layout->roles[AC_CLOCKS].items[0].name, source->name);
  if (expected->has_cycles && counted_as(source->timeline.calendar) != counted_as(layout->timeline.calendar))
    return ac_refuse("the model's transform \"anomaly\" needs dates in the calendar %s, but that of %s is %s; convert "
                     "the dates, or train on these data",
                     ac_calendar_name(layout->timeline.calendar), source->name,
                     ac_calendar_name(source->timeline.calendar));
  if (ac_timeline_has_step(source->timeline) && ac_timeline_has_step(layout->timeline)) {
    if (ac_timeline_same_step(source->timeline, layout->timeline)) return true;
    return ac_refuse("%s has a time step of %s, but the model steps by %s; resample the data", source->name,
                     ac_timeline_describe(source->timeline), ac_timeline_describe(layout->timeline));
  }
  // Without times to compare, the stride is all that tells.
  if (!layout->time_stride || layout->time_stride == time_stride) return true;
  if (expected->other_grid || !has_several_frames(source, time_stride)) return true;
  return ac_refuse(
      "data.time_stride: the model was trained with %lld, but %s is read with %lld, and no times show that "
      "the steps agree; set it to %lld, or set other_grid = true if these frames are already that far apart",
      (long long)layout->time_stride, source->name, (long long)time_stride, (long long)layout->time_stride);
}

static bool expect_field(const ac_source *source, const ac_field *found, const ac_field *trained, bool any_level) {
  if (*trained->units && *found->units && !ac_units_agree(trained->units, found->units))
    return ac_refuse("%s has %s in \"%s\", but the model was trained on \"%s\"; convert the data", source->name,
                     found->name, found->units, trained->units);
  if (any_level || ac_levels_agree(found, trained)) return true;
  return ac_refuse("%s has %s at %s, but the model was trained at %s; choose that level, or set other_grid = true to "
                   "run it anyway",
                   source->name, found->name, ac_levels_describe(found), ac_levels_describe(trained));
}

const int *ac_expect_fields(const ac_source *source, const ac_expectation *expected, ac_role role, bool required) {
  ac_fields wanted = expected->layout->roles[role], all = ac_source_offers(source, role);
  int *channels = ac_array_new(wanted.count, sizeof *channels);
  for (int i = 0; channels && i < wanted.count; i++) {
    const ac_field *field = &wanted.items[i];
    channels[i] = ac_names_find(AC_FIELD_NAMES(all), field->name);
    if (channels[i] < 0 && required)
      return ac_refuse("%s lacks \"%s\", one of the model's %s; %s", source->name, field->name, ac_role_name(role),
                       ac_names_suggest(AC_FIELD_NAMES(all), field->name));
    // A level that a file attaches to its orography says nothing of it.
    bool any_level = expected->other_grid || role == AC_CONSTANTS;
    if (channels[i] >= 0 && !expect_field(source, &all.items[channels[i]], field, any_level)) return NULL;
  }
  return channels;
}
