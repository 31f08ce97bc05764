// Screening the frames round some starts: what is missing throughout, and what was trained on.
#include "core/data/gaps.h"
#include "core/data/provenance.h"
#include "core/data/screen_parts.h"
#include "core/source/whereabouts.h"

typedef struct {
  ac_screen *screen;
  const ac_screened_windows *windows;
  ac_frame_set own, dated; // frames of the data, and of the files of forcings if there are any
  const double *fixed;     // as ac_screen_read_fixed gives it
} survey;

// Where the forcings of a step come from. `at` is numbered on from the start, and becomes the frame in that set.
static ac_frame_set *locate_forcings(survey *s, ac_start start, ac_start *at) {
  ac_forcing_frame found = ac_data_find_forcings(s->windows->data, start, at->frame - start.frame);
  *at = found.dated < 0 ? (ac_start){start.trajectory, found.own} : (ac_start){0, found.dated};
  return found.dated < 0 ? &s->own : &s->dated;
}

static int64_t first_input(const survey *s, ac_start start) {
  return AC_MAX(0, start.frame - s->screen->data->layout->inputs + 1);
}

// The frame after the last whose forcings a start takes from a file.
static int64_t end_of_forcings(const survey *s, int64_t index) {
  const ac_screened_windows *windows = s->windows;
  if (!windows->reach || !windows->data->layout->roles[AC_FORCINGS].count) return 0;
  return windows->starts[index].frame + 1 + windows->reach[index];
}

static void mark_window(survey *s, int64_t index) {
  ac_start start = s->windows->starts[index];
  int64_t leads = s->windows->part == AC_PARTS ? 0 : s->windows->leads[index];
  for (ac_start at = {start.trajectory, first_input(s, start)}; at.frame <= start.frame + leads; at.frame++)
    ac_frame_set_mark(&s->own, at, at.frame > start.frame ? AC_FOR_TRUTH : AC_FOR_INPUT);
  for (int64_t frame = first_input(s, start); frame < end_of_forcings(s, index); frame++) {
    ac_start at = {start.trajectory, frame};
    ac_frame_set *set = locate_forcings(s, start, &at);
    ac_frame_set_mark(set, at, AC_FOR_FORCING);
  }
}

static bool read_windows(survey *s) {
  ac_screen *screen = s->screen;
  const ac_data *data = s->windows->data;
  bool *wanted = ac_array_new(data->source->trajectories, sizeof *wanted);
  if (!wanted || !ac_frame_set_begin(&s->own, screen, 0)) return false;
  if (data->forcing_source) {
    int number = ac_screen_add_source(screen, data->forcing_source, data->forcing_channels,
                                      data->layout->predicted.count, data->layout->roles[AC_FORCINGS].count);
    if (number < 0 || !ac_frame_set_begin(&s->dated, screen, number)) return false;
  }
  for (int64_t i = 0; i < s->windows->count; i++) {
    mark_window(s, i);
    wanted[s->windows->starts[i].trajectory] = true;
  }
  if (!ac_frame_set_read(&s->own, screen)) return false;
  if (data->forcing_source && !ac_frame_set_read(&s->dated, screen)) return false;
  s->fixed = ac_screen_read_fixed(screen, wanted);
  return s->fixed;
}

static bool check_part_filled(const survey *s) {
  const ac_screened_windows *windows = s->windows;
  int slots = windows->reach ? s->screen->varying : windows->data->layout->predicted.count;
  for (int slot = 0; slot < slots; slot++) {
    ac_slot field = ac_screen_slot(s->screen, slot);
    if (field.channel < 0 || s->own.filled[slot] > 0) continue;
    return ac_refuse("%s: %s: \"%s\" is missing everywhere in the frames of the %s part that are %s; fill it in, or "
                     "change data.split",
                     windows->stage, windows->data->source->name, field.name, ac_part_names[windows->part],
                     field.role == AC_FORCINGS ? "used" : "to be predicted");
  }
  return true;
}

// A field that is missing everywhere at one of a start's frames.
typedef struct {
  int slot; // negative if there is none
  int source;
  ac_start at;
} hole;

// A start that is scored may do without a frame of forcings, but a forecast may not.
static hole find_hole(survey *s, int64_t index) {
  ac_start start = s->windows->starts[index];
  for (ac_start at = {start.trajectory, first_input(s, start)}; at.frame <= start.frame; at.frame++) {
    int slot = (int)ac_frame_set_note(&s->own, at)->empty_input - 1;
    if (slot >= 0) return (hole){.slot = slot, .at = at};
  }
  int64_t end = s->windows->part == AC_PARTS ? end_of_forcings(s, index) : 0;
  for (int64_t frame = first_input(s, start); frame < end; frame++) {
    ac_start at = {start.trajectory, frame};
    const ac_frame_set *set = locate_forcings(s, start, &at);
    int slot = (int)ac_frame_set_note(set, at)->empty_forcing - 1;
    if (slot >= 0) return (hole){.slot = slot, .source = set->source, .at = at};
  }
  return (hole){.slot = -1};
}

static bool refuse_hole(const survey *s, hole found, ac_start start) {
  const ac_screened_windows *windows = s->windows;
  ac_screened_source from = s->screen->sources[found.source];
  ac_slot field = ac_screen_slot(s->screen, found.slot);
  const char *file = ac_source_file_at(from.source, found.at, from.channels[found.slot]);
  const char *remedy = field.role == AC_FORCINGS ? "give forecast.forcing_path a file that has it"
                       : windows->listed         ? ac_phrase("choose other %s.starts", windows->stage)
                                                 : "change data.split";
  return ac_refuse("%s: %s: \"%s\" is missing everywhere in %s, which the start at %s needs%s; fill it in, or %s",
                   windows->stage, file, field.name, ac_source_describe_frame(from.source, found.at),
                   ac_start_describe(windows->data, start), windows->listed ? "" : ", and no other start is whole",
                   remedy);
}

static bool check_starts_whole(survey *s) {
  const ac_screened_windows *windows = s->windows;
  for (int64_t i = 0; i < windows->count; i++) {
    hole found = find_hole(s, i);
    if (found.slot < 0 && !windows->listed) return true;
    if (found.slot >= 0 && windows->listed) return refuse_hole(s, found, windows->starts[i]);
  }
  return windows->listed || !windows->count || refuse_hole(s, find_hole(s, 0), windows->starts[0]);
}

// Unlike a frame, a constant belongs to every window of its trajectory.
static bool check_fixed_filled(const survey *s, int64_t trajectory) {
  const ac_screen *screen = s->screen;
  const ac_data *data = screen->data;
  const double *filled = s->fixed + trajectory * (data->source->constants.count + data->source->scalars.count);
  for (ac_role role = AC_CONSTANTS; role <= AC_SCALARS; role++) {
    ac_fields fields = data->layout->roles[role];
    for (int i = 0; i < fields.count; i++)
      if (filled[ac_screen_slot_of(screen, role, i) - screen->varying] == 0)
        return ac_refuse("%s: %s: \"%s\" is missing everywhere in trajectory %lld; fill it in, or leave that "
                         "trajectory out",
                         s->windows->stage, data->source->name, fields.items[i].name, (long long)trajectory + 1);
  }
  return true;
}

typedef struct {
  const char *text; // NULL if the frame is new
  bool is_certain;
} leak;

// Parts that are different runs through the same dates have a finding for that, and only their frames are compared.
static leak find_leak(const survey *s, int64_t index) {
  const ac_data *data = s->screen->data;
  const ac_value *records = s->screen->records;
  int count = s->windows->is_unseen ? records->count : 0;
  double fingerprint = s->own.notes[index].fingerprint;
  if (ac_provenance_has_frame(data->trained_on, fingerprint))
    return (leak){.text = "repeats a frame of the training part", .is_certain = true};
  for (int i = 0; i < count; i++)
    if (ac_provenance_has_frame(records->items[i], fingerprint))
      return (leak){.text = "is a frame that the model was trained on", .is_certain = true};
  ac_calendar calendar = data->timeline.calendar;
  if (!calendar || data->split->reuses_dates) return (leak){0};
  double time = ac_data_time(data, ac_frame_set_position(&s->own, s->screen, index)), period[2];
  if (ac_provenance_has_date(data->trained_on, calendar, time, period))
    return (leak){.text = "lies within the dates of the training part", .is_certain = true};
  for (int i = 0; i < count; i++)
    if (ac_provenance_has_date(records->items[i], calendar, time, period))
      return (leak){.text = ac_phrase("lies within the dates that the model was trained on, %s to %s",
                                      ac_time_format(calendar, period[0]), ac_time_format(calendar, period[1])),
                    .is_certain = data->on_layout_grid};
  return (leak){0};
}

static bool check_unseen(const survey *s, const char **doubt) {
  const ac_screened_windows *windows = s->windows;
  const ac_data *data = s->screen->data;
  for (int64_t i = 0; i < s->own.count; i++) {
    leak found = s->own.uses[s->own.items[i]] & AC_FOR_TRUTH ? find_leak(s, i) : (leak){0};
    if (!found.text) continue;
    ac_start at = ac_frame_set_position(&s->own, s->screen, i);
    const char *fact = ac_phrase("%s: %s: %s, in the %s part, %s", windows->stage,
                                 ac_source_file_at(data->source, at, data->channels[AC_STATE][0]),
                                 ac_source_describe_frame(data->source, at), ac_part_names[windows->part], found.text);
    if (found.is_certain && !ac_get_boolean(data->options, "allow_seen"))
      return ac_refuse("%s, so the result would flatter the model; give that part other data, with data.path or "
                       "data.split, or set data.allow_seen = true",
                       fact);
    *doubt = ac_phrase("%s, so the result may flatter the model", fact);
    break;
  }
  return true;
}

bool ac_screen_windows(ac_screen *screen, const ac_screened_windows *windows, const char **doubt) {
  survey s = {.screen = screen, .windows = windows};
  *doubt = NULL;
  if (!read_windows(&s)) return false;
  bool is_scored = windows->part != AC_PARTS;
  if (is_scored && !check_part_filled(&s)) return false;
  for (int64_t i = 0; windows->reach && i < windows->count; i++)
    if (!check_fixed_filled(&s, windows->starts[i].trajectory)) return false;
  int64_t known = screen->data->empty_frames->changes;
  if (windows->notes_gaps && !ac_frame_set_note_gaps(&s.own, screen)) return false;
  if (screen->data->empty_frames->changes != known)
    return !windows->searches_part || ac_data_search_empty(screen->data, windows->part, true);
  if (!check_starts_whole(&s)) return false;
  return !is_scored || check_unseen(&s, doubt);
}
