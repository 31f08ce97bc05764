// The screen's slots, what it trusts, and the training part.
#include "core/data/gaps.h"
#include "core/data/provenance.h"
#include "core/data/screen_parts.h"
#include "core/parallel/team.h"

static const ac_value_range NOTHING = {.low = INFINITY, .high = -INFINITY};
enum { AUXILIARIES = 2 };

int ac_screen_slot_of(const ac_screen *screen, ac_role role, int index) {
  const ac_data *data = screen->data;
  if (role == AC_STATE) return index;
  if (role == AC_DIAGNOSTICS) return data->layout->roles[AC_STATE].count + index;
  if (role == AC_FORCINGS) return data->layout->predicted.count + index;
  return screen->varying + (role == AC_SCALARS ? data->source->constants.count : 0) + data->channels[role][index];
}

static ac_slot fixed_slot(const ac_data *data, ac_role role, ac_fields all, int channel) {
  const char *name = all.items[channel].name;
  bool used = ac_names_find(AC_FIELD_NAMES(data->layout->roles[role]), name) >= 0 ||
              (role == AC_CONSTANTS && ac_data_is_auxiliary(data->options, name));
  return (ac_slot){.name = used ? name : NULL, .role = role, .channel = channel};
}

ac_slot ac_screen_slot(const ac_screen *screen, int slot) {
  const ac_data *data = screen->data;
  const ac_source *source = data->source;
  for (ac_role role = 0; role <= AC_FORCINGS; role++) {
    ac_fields fields = data->layout->roles[role];
    if (slot < fields.count)
      return (ac_slot){.name = fields.items[slot].name, .role = role, .channel = data->channels[role][slot]};
    slot -= fields.count;
  }
  if (slot < source->constants.count) return fixed_slot(data, AC_CONSTANTS, source->constants, slot);
  slot -= source->constants.count;
  if (slot < source->scalars.count) return fixed_slot(data, AC_SCALARS, source->scalars, slot);
  const char *name = slot == source->scalars.count ? ac_get_string(data->options, "weights")
                                                   : ac_get_string(ac_value_get(data->options, "mask"), "field");
  int channel = name ? ac_names_find(AC_FIELD_NAMES(source->fields), name) : -1;
  return (ac_slot){.name = channel < 0 ? NULL : name, .role = AC_ROLES, .channel = channel};
}

static void trust(ac_screen *screen, int slot, double low, double high) {
  ac_value_range *own = &screen->trusted[slot];
  *own = (ac_value_range){.low = fmin(own->low, (float)low), .high = fmax(own->high, (float)high)};
}

ac_screen *ac_screen_new(ac_data *data) {
  ac_screen *screen = ac_object_new(sizeof *screen, NULL);
  if (!ac_hold(screen, data)) return NULL;
  screen->data = data;
  screen->varying = data->layout->predicted.count + data->layout->roles[AC_FORCINGS].count;
  screen->slots = screen->varying + data->source->constants.count + data->source->scalars.count + AUXILIARIES;
  screen->extremes = ac_hold(screen, ac_array_new(screen->slots, sizeof *screen->extremes));
  screen->trusted = ac_hold(screen, ac_array_new(screen->slots, sizeof *screen->trusted));
  screen->records = ac_hold(screen, ac_value_list());
  int *channels = ac_array_new(screen->varying, sizeof *channels);
  if (!screen->extremes || !screen->trusted || !screen->records || !channels) return NULL;
  for (int slot = 0; slot < screen->slots; slot++) {
    ac_slot own = ac_screen_slot(screen, slot);
    if (slot < screen->varying) channels[slot] = own.channel;
    screen->trusted[slot] = NOTHING;
    const ac_value *range = own.name ? ac_value_get(ac_value_get(data->options, "true_range"), own.name) : NULL;
    if (range) trust(screen, slot, range->items[0]->number, range->items[1]->number);
  }
  return ac_screen_add_source(screen, data->source, channels, 0, screen->varying) == 0 ? screen : NULL;
}

// NaN if the model has no such figure.
static double statistic(const ac_value *statistics, const char *prefix, const char *name, int index) {
  const char *key = ac_phrase("%s%s", prefix, name);
  const ac_tensor *x = ac_value_get(statistics, key) ? ac_table_tensor(statistics, key) : NULL;
  const double *values = x && index < ac_tensor_count(x) ? ac_to_host(x, AC_FLOAT64) : NULL;
  return values ? values[index] : NAN;
}

// Models keep no range of constants and scalars, and those of format 1 none at all.
static void trust_role(ac_screen *screen, const ac_value *statistics, ac_role role, const char *prefix) {
  enum { DEVIATIONS = 4 };
  const ac_layout *layout = screen->data->layout;
  for (int i = 0; i < layout->roles[role].count; i++) {
    int slot = ac_screen_slot_of(screen, role, i), index = role == AC_DIAGNOSTICS ? slot : i;
    double low = statistic(statistics, prefix, "min", index), high = statistic(statistics, prefix, "max", index);
    double mean = statistic(statistics, prefix, "mean", index);
    double reach = DEVIATIONS * statistic(statistics, prefix, "std", index);
    trust(screen, slot, isnan(low) ? mean - reach : low, isnan(high) ? mean + reach : high);
  }
}

bool ac_screen_add_model(ac_screen *screen, const ac_value *statistics, bool trusts) {
  static const char *const prefixes[AC_ROLES] = {[AC_STATE] = "",
                                                 [AC_DIAGNOSTICS] = "",
                                                 [AC_FORCINGS] = "forcing_",
                                                 [AC_CONSTANTS] = "constant_",
                                                 [AC_SCALARS] = "scalar_"};
  for (ac_role role = 0; trusts && role < AC_ROLES; role++)
    if (prefixes[role]) trust_role(screen, statistics, role, prefixes[role]);
  return ac_value_append(screen->records, statistics);
}

typedef struct {
  ac_screen *screen;
  double *empty; // as ac_data_share_empty takes it
} training_pass;

static void see_training_frame(void *context, ac_start at, const float *frame) {
  const training_pass *pass = context;
  ac_screen *screen = pass->screen;
  ac_sighting sighting = {.trajectory = at.trajectory, .frame = at.frame};
  int64_t points = ac_source_points(screen->data->source);
  double *empty = &pass->empty[screen->data->empty_frames->before[at.trajectory] + at.frame];
  for (int slot = 0; slot < screen->varying; slot++) {
    int64_t present = ac_extremes_add(&screen->extremes[slot], frame + slot, points, screen->varying, sighting);
    if (!present && *empty == 0 && ac_data_slot_is_input(screen->data, slot)) *empty = slot + 1;
  }
}

static bool read_training(ac_screen *screen) {
  ac_data *data = screen->data;
  const ac_frame_range *ranges = data->split->parts[AC_PART_TRAIN];
  bool *wanted = ac_array_new(data->source->trajectories, sizeof *wanted);
  ac_frame_set set;
  if (!wanted || !ac_frame_set_begin(&set, screen, 0)) return false;
  for (ac_start at = {0}; at.trajectory < data->source->trajectories; at.trajectory++) {
    ac_frame_range range = ranges[at.trajectory];
    wanted[at.trajectory] = range.first < range.end;
    for (at.frame = range.first; at.frame < range.end; at.frame++)
      ac_frame_set_mark(&set, at, AC_FOR_TRUTH | AC_FOR_FORCING);
  }
  // Where it can, the pass that makes the statistics serves for both.
  bool apart = data->measured || data->source->fine;
  if (apart && !ac_frame_set_read(&set, screen)) return false;
  training_pass pass = {.screen = screen,
                        .empty = ac_array_new(set.before[data->source->trajectories], sizeof(double))};
  if (!pass.empty) return false;
  ac_frame_watcher watcher = {.see = apart ? NULL : see_training_frame, .context = &pass};
  if (!data->measured && !ac_data_measure(data, watcher)) return false;
  if (apart ? !ac_frame_set_note_gaps(&set, screen) : !ac_data_share_empty(data, pass.empty)) return false;
  screen->has_training = true;
  return ac_screen_read_fixed(screen, wanted);
}

bool ac_screen_training(ac_screen *screen) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, read_training(screen));
}

static bool read_frames(ac_screen *screen, ac_source *source, const int *channels, const ac_start *frames,
                        int64_t count) {
  bool is_own = source == screen->data->source;
  int number = is_own ? 0 : ac_screen_add_source(screen, source, channels, 0, screen->data->layout->predicted.count);
  ac_frame_set set;
  if (number < 0 || !ac_frame_set_begin(&set, screen, number)) return false;
  for (int64_t i = 0; i < count; i++) ac_frame_set_mark(&set, frames[i], AC_FOR_TRUTH);
  return ac_frame_set_read(&set, screen);
}

bool ac_screen_frames(ac_screen *screen, ac_source *source, const int *channels, const ac_start *frames,
                      int64_t count) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, read_frames(screen, source, channels, frames, count));
}

// Weights are the same in every frame, and a mask is judged by the first.
static bool read_auxiliaries(ac_screen *screen) {
  ac_source *source = ac_source_finest(screen->data->source);
  for (int slot = screen->slots - AUXILIARIES; slot < screen->slots; slot++) {
    int channel = ac_screen_slot(screen, slot).channel;
    if (channel < 0) continue;
    float *values = ac_array_new(ac_source_points(source), sizeof *values);
    if (!values || !ac_source_read(source, 0, 0, 1, &channel, 1, values)) return false;
    ac_extremes_add(&screen->extremes[slot], values, ac_source_points(source), 1, (ac_sighting){0});
  }
  return true;
}

static const ac_extremes *gather(const ac_screen *screen) {
  ac_place place = ac_team();
  ac_extremes *all = ac_array_new(screen->slots, sizeof *all), *sent = ac_array_new(screen->slots, sizeof *sent);
  if (!all || !sent) return NULL;
  for (int rank = 0; rank < place.size; rank++) {
    for (int slot = 0; rank == place.rank && slot < screen->slots; slot++) sent[slot] = screen->extremes[slot];
    if (!ac_team_broadcast(sent, (size_t)screen->slots * sizeof *sent, rank)) return NULL;
    for (int slot = 0; slot < screen->slots; slot++) ac_extremes_merge(&all[slot], &sent[slot]);
  }
  return all;
}

static bool judge(ac_screen *screen) {
  if (screen->data->source->simulated) return true; // which stores nothing, and draws again what blows up
  if (!ac_team_agree(!ac_team_leads() || read_auxiliaries(screen))) return false;
  const ac_extremes *all = gather(screen);
  if (!all || !ac_screen_check_wild(screen, all)) return false;
  return !screen->has_training || ac_team_agree(!ac_team_leads() || ac_screen_check_flattened(screen, all));
}

bool ac_screen_judge(ac_screen *screen) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, judge(screen));
}
