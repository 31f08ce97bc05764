// The screen's reading of frames, constants and scalars, which the ranks share.
#include "core/backend/profile.h"
#include "core/base/log.h"
#include "core/data/gaps.h"
#include "core/data/provenance.h"
#include "core/data/screen_parts.h"
#include "core/parallel/team.h"

enum { ROUND = 16 }; // items that a rank reads before it asks whether another has failed or was told to stop

int ac_screen_add_source(ac_screen *screen, ac_source *source, const int *channels, int first_slot, int count) {
  ac_screened_source *all = ac_hold(screen, ac_array_new(screen->source_count + 1, sizeof *all));
  int *own = ac_hold(screen, ac_array_new(screen->varying, sizeof *own));
  if (!all || !own || !ac_hold(screen, source)) return -1;
  for (int slot = 0; slot < screen->varying; slot++)
    own[slot] = slot >= first_slot && slot < first_slot + count ? channels[slot - first_slot] : -1;
  for (int i = 0; i < screen->source_count; i++) all[i] = screen->sources[i];
  all[screen->source_count] = (ac_screened_source){.source = source, .channels = own};
  screen->sources = all;
  return screen->source_count++;
}

bool ac_frame_set_begin(ac_frame_set *set, const ac_screen *screen, int source) {
  const ac_source *own = screen->sources[source].source;
  *set = (ac_frame_set){.source = source, .before = ac_array_new(own->trajectories + 1, sizeof(int64_t))};
  if (!set->before) return false;
  for (int64_t i = 0; i < own->trajectories; i++) set->before[i + 1] = set->before[i] + own->lengths[i];
  set->uses = ac_array_new(set->before[own->trajectories], sizeof *set->uses);
  return set->uses;
}

ac_start ac_frame_set_position(const ac_frame_set *set, const ac_screen *screen, int64_t index) {
  int64_t item = set->items[index];
  int64_t trajectory = ac_part_holding(set->before, screen->sources[set->source].source->trajectories, item);
  return (ac_start){trajectory, item - set->before[trajectory]};
}

const ac_frame_note *ac_frame_set_note(const ac_frame_set *set, ac_start at) {
  return &set->notes[ac_part_holding(set->items, set->count, set->before[at.trajectory] + at.frame)];
}

bool ac_frame_set_note_gaps(const ac_frame_set *set, const ac_screen *screen) {
  for (int64_t i = 0; i < set->count; i++) {
    int slot = (int)(set->notes[i].empty_input > 0 ? set->notes[i].empty_input : set->notes[i].empty_forcing) - 1;
    if (slot >= 0 && !ac_data_note_empty(screen->data, ac_frame_set_position(set, screen, i), slot)) return false;
  }
  return true;
}

// Calls `read` on this rank's share of so many items, each in a scope of its own.
static bool read_share(int64_t total, bool (*read)(void *context, int64_t index), void *context) {
  AC_PROFILE_AS("data loading");
  static const char task[] = "checking the data";
  ac_share own = ac_team_share(total);
  int64_t ranks = ac_team().size, turns = ac_share_of(total, 0, ranks).count;
  double quiet_until = ac_seconds() + 1; // a run has several such passes, and most are over at once
  bool ok = true, reports = false;
  for (int64_t turn = 0; turn < turns; turn++) {
    if (ok && turn < own.count) {
      ac_scope scope = ac_scope_enter();
      ok = ac_scope_finish(scope, read(context, own.first + turn));
    }
    ok = ok && ac_may_continue(task);
    if (((turn + 1) % ROUND == 0 || turn + 1 == turns) && !ac_team_agree(ok)) return false;
    if (!ok || ac_seconds() < quiet_until) continue;
    if (!reports) ac_progress(task, turn * ranks, total, NULL);
    reports = true;
    ac_progress(task, AC_MIN((turn + 1) * ranks, total), total, NULL);
  }
  return true;
}

typedef struct {
  ac_screen *screen;
  ac_frame_set *set;
  int *slots, *channels; // of the frame that is being read
  float *values;
} frame_reader;

static int uses_of_slot(const ac_layout *layout, int slot) {
  if (slot < layout->roles[AC_STATE].count) return AC_FOR_INPUT | AC_FOR_TRUTH;
  return slot < layout->predicted.count ? AC_FOR_TRUTH : AC_FOR_FORCING;
}

static void note_slot(const frame_reader *reader, int64_t index, int slot, bool is_filled) {
  const ac_layout *layout = reader->screen->data->layout;
  ac_frame_set *set = reader->set;
  ac_frame_note *note = &set->notes[index];
  if (is_filled && set->uses[set->items[index]] & uses_of_slot(layout, slot) & ~AC_FOR_INPUT) set->filled[slot]++;
  if (!is_filled && slot < layout->roles[AC_STATE].count && !note->empty_input) note->empty_input = slot + 1;
  if (!is_filled && slot >= layout->predicted.count && !note->empty_forcing) note->empty_forcing = slot + 1;
}

static bool read_frame(void *context, int64_t index) {
  const frame_reader *reader = context;
  ac_screen *screen = reader->screen;
  const ac_frame_set *set = reader->set;
  const ac_layout *layout = screen->data->layout;
  ac_screened_source from = screen->sources[set->source];
  int uses = set->uses[set->items[index]], count = 0;
  for (int slot = 0; slot < screen->varying; slot++) {
    if (from.channels[slot] < 0 || !(uses & uses_of_slot(layout, slot))) continue;
    reader->slots[count] = slot;
    reader->channels[count++] = from.channels[slot];
  }
  ac_start at = ac_frame_set_position(set, screen, index);
  ac_source *finest = ac_source_finest(from.source);
  if (!ac_source_read(finest, at.trajectory, at.frame, 1, reader->channels, count, reader->values)) return false;
  ac_sighting sighting = {.source = set->source, .trajectory = at.trajectory, .frame = at.frame};
  for (int c = 0; c < count; c++) {
    ac_extremes *extremes = &screen->extremes[reader->slots[c]];
    int64_t present = ac_extremes_add(extremes, reader->values + c, ac_source_points(finest), count, sighting);
    note_slot(reader, index, reader->slots[c], present > 0);
  }
  if (set->source != 0 || !(uses & AC_FOR_TRUTH)) return true;
  if (finest != from.source &&
      !ac_source_read(from.source, at.trajectory, at.frame, 1, reader->channels, count, reader->values))
    return false;
  set->notes[index].fingerprint =
      ac_fingerprint(reader->values, ac_source_points(from.source), layout->roles[AC_STATE].count, count);
  return true;
}

bool ac_frame_set_read(ac_frame_set *set, ac_screen *screen) {
  ac_source *source = screen->sources[set->source].source;
  int64_t frames = set->before[source->trajectories];
  for (int64_t i = 0; i < frames; i++) set->count += set->uses[i] != 0;
  set->items = ac_array_new(set->count, sizeof *set->items);
  set->notes = ac_array_new(set->count, sizeof *set->notes);
  set->filled = ac_array_new(screen->varying, sizeof *set->filled);
  frame_reader reader = {
      .screen = screen,
      .set = set,
      .slots = ac_array_new(screen->varying, sizeof(int)),
      .channels = ac_array_new(screen->varying, sizeof(int)),
      .values = ac_array_new(ac_source_points(ac_source_finest(source)), (size_t)screen->varying * sizeof(float))};
  if (!set->items || !set->notes || !set->filled || !reader.slots || !reader.channels || !reader.values) return false;
  for (int64_t i = 0, next = 0; i < frames; i++)
    if (set->uses[i]) set->items[next++] = i;
  // Frames are read once and in order, so the readers need keep no chunks behind them.
  ac_source *finest = ac_source_finest(source);
  int64_t cursors = source->cursors;
  source->cursors = finest->cursors = 1;
  bool read = read_share(set->count, read_frame, &reader);
  source->cursors = finest->cursors = cursors;
  if (!read) return false;
  int64_t numbers = set->count * (int64_t)(sizeof *set->notes / sizeof(double));
  return ac_team_sum((double *)set->notes, numbers) && ac_team_sum(set->filled, screen->varying);
}

typedef struct {
  ac_screen *screen;
  ac_source *source;
  int64_t *trajectories;
  float *values;
  double *filled;
} fixed_reader;

static bool read_fixed(void *context, int64_t index) {
  const fixed_reader *reader = context;
  ac_source *source = reader->source;
  int64_t trajectory = reader->trajectories[index];
  int constants = source->constants.count, scalars = source->scalars.count;
  ac_extremes *extremes = reader->screen->extremes + reader->screen->varying;
  double *filled = reader->filled + trajectory * (constants + scalars);
  ac_sighting at = {.trajectory = trajectory, .frame = -1};
  if (!ac_source_read_constants(source, trajectory, reader->values)) return false;
  for (int c = 0; c < constants; c++)
    filled[c] = ac_extremes_add(&extremes[c], reader->values + c, ac_source_points(source), constants, at) > 0;
  if (!ac_source_read_scalars(source, trajectory, reader->values)) return false;
  for (int c = 0; c < scalars; c++)
    filled[constants + c] = ac_extremes_add(&extremes[constants + c], reader->values + c, 1, 1, at) > 0;
  return true;
}

const double *ac_screen_read_fixed(ac_screen *screen, const bool *wanted) {
  ac_source *source = ac_source_finest(screen->data->source);
  int64_t width = source->constants.count + source->scalars.count, count = 0;
  bool is_used = false;
  for (int i = 0; i < width; i++) is_used = is_used || ac_screen_slot(screen, screen->varying + i).name;
  fixed_reader reader = {
      .screen = screen,
      .source = source,
      .trajectories = ac_array_new(source->trajectories, sizeof(int64_t)),
      .values = ac_array_new(ac_source_points(source) * source->constants.count + source->scalars.count, sizeof(float)),
      .filled = ac_array_new(source->trajectories * width, sizeof(double))};
  if (!reader.trajectories || !reader.values || !reader.filled) return NULL;
  if (!is_used) return reader.filled;
  for (int64_t i = 0; i < source->trajectories; i++)
    if (wanted[i]) reader.trajectories[count++] = i;
  if (!read_share(count, read_fixed, &reader)) return NULL;
  return ac_team_sum(reader.filled, source->trajectories * width) ? reader.filled : NULL;
}
