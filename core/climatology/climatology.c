#include "core/climatology/climatology.h"

#include "core/base/log.h"
#include "core/climatology/bin_means.h"
#include "core/tensor/ops.h"

enum { OF_YEAR = 1, OF_DAY = 2, KINDS = 4 };
static const char *const keywords[KINDS] = {"mean", "time_of_year", "time_of_day", "time_of_year_and_day"};

static int kind_of(ac_phases phases) {
  return (phases.year_bins > 1 ? OF_YEAR : 0) | (phases.day_bins > 1 ? OF_DAY : 0);
}

const char *ac_climatology_describe(const ac_climatology *climatology) {
  static const char *const phrases[KINDS] = {"the all-time mean", "by time of year", "by time of day",
                                             "by time of year and of day"};
  if (!climatology->has_mean) return "none";
  if (climatology->table) return ac_phrase("from %s", climatology->choice);
  const char *phrase = phrases[kind_of(climatology->mean_phases)];
  if (climatology->series != climatology->training) return ac_phrase("%s, from %s", phrase, climatology->choice);
  return climatology->members
             ? ac_phrase("%s, with %lld training frames as members", phrase, (long long)climatology->members)
             : phrase;
}

const ac_value *ac_climatology_files(const ac_climatology *climatology) {
  if (climatology->table) return ac_climate_table_files(climatology->table);
  return climatology->series == climatology->training ? ac_value_list() : climatology->series->source->files;
}

// The seconds from the data's earliest frame to their latest.
static double span_of(const ac_data *data) {
  double first = INFINITY, last = -INFINITY;
  for (int64_t i = 0; i < data->source->trajectories; i++) {
    first = fmin(first, ac_data_time(data, (ac_start){i, 0}));
    last = fmax(last, ac_data_time(data, (ac_start){i, data->source->lengths[i] - 1}));
  }
  return last - first;
}

// A cycle matters once the data run through half of it. The seasons matter from the first day, if the mean was taken
// over other data.
static void doubt_cycles(const ac_climatology *climatology, int covered, const char *key) {
  const ac_data *data = climatology->data;
  int lacking = kind_of(ac_phases_resolved(data->timeline)) & ~kind_of(climatology->phases);
  if (!lacking) return;
  double days = climatology->training->count ? span_of(data) / AC_SECONDS_PER_DAY : INFINITY;
  int cycle = 0;
  if (lacking & OF_DAY && days > 0.5) cycle = OF_DAY;
  if (lacking & OF_YEAR && days > 182) cycle = OF_YEAR;
  const char *name = cycle == OF_YEAR ? "year" : "day";
  if (cycle & covered)
    ac_finding("%s: \"%s\" leaves out the cycle of the %s, so knowing that counts as skill", key, climatology->choice,
               name);
  else if (cycle)
    ac_finding("%s: the training part does not cover the %s twice, so the climatology lacks that cycle, and knowing it "
               "counts as skill; give a file",
               key, name);
}

static bool choose_phases(ac_climatology *climatology, int kind, const char *key) {
  int lacking = kind & ~kind_of(climatology->phases);
  if (lacking)
    return ac_refuse("%s: \"%s\" needs a training part with dates that covers the %s at least twice, in steps shorter "
                     "than that; use \"auto\", or a file",
                     key, keywords[kind], lacking & OF_YEAR ? "year" : "day");
  if (!(kind & OF_YEAR)) climatology->phases.year_bins = 1;
  if (!(kind & OF_DAY)) climatology->phases.day_bins = 1;
  return true;
}

ac_climatology *ac_climatology_plan(ac_data *data, const char *choice, const char *key, bool mean_is_known) {
  ac_climatology *climatology = ac_object_new(sizeof *climatology, NULL);
  if (!ac_hold(climatology, data)) return NULL;
  climatology->data = data;
  climatology->training = ac_hold(climatology, ac_series_of_training(data));
  if (!climatology->training) return NULL;
  climatology->phases = ac_phases_covered(climatology->training, data);

  int covered = kind_of(climatology->phases);
  int kind = strcmp(choice, "auto") == 0 ? covered : ac_names_find(AC_NAMES(keywords, KINDS), choice);
  climatology->choice = kind < 0 ? ac_hold(climatology, ac_text("%s", choice)) : keywords[kind];
  if (!climatology->choice) return NULL;
  if (kind < 0) {
    if (!ac_climate_file_open(climatology, choice)) return ac_explain("%s", key);
  } else {
    if (!choose_phases(climatology, kind, key)) return NULL;
    climatology->series = climatology->training;
    climatology->mean_phases = climatology->phases;
  }
  climatology->has_mean = kind < 0 || climatology->training->count || mean_is_known;
  climatology->varies = climatology->table || ac_phase_bins(climatology->mean_phases) > 1;
  if (kind >= 0 && climatology->has_mean) doubt_cycles(climatology, covered, key);
  climatology->draws = ac_hold(climatology, ac_climate_draws_new(climatology));
  return climatology->draws ? climatology : NULL;
}

bool ac_climatology_screen(const ac_climatology *climatology, ac_screen *screen, bool mean_is_known) {
  const ac_series *training = climatology->training, *series = climatology->series;
  if (climatology->table && !ac_climate_table_screen(climatology->table, screen)) return false;
  if (series && series != training && !ac_series_screen(series, screen, NULL, series->count)) return false;
  if (screen->has_training || !training->count) return true;
  if (ac_phase_bins(climatology->phases) > 1 || (series == training && !mean_is_known))
    return ac_series_screen(training, screen, NULL, training->count);
  const int64_t *members = ac_climate_draws_of_all_time(climatology);
  return members && ac_series_screen(training, screen, members, climatology->members);
}

static ac_tensor *new_frame(const ac_climatology *climatology) {
  const ac_data *data = climatology->data;
  return ac_empty(ac_shape_join(data->grid->shape, AC_SHAPE(data->layout->predicted.count)), AC_FLOAT32, ac_cpu());
}

bool ac_climatology_measure(ac_climatology *climatology, ac_tensor *known_mean) {
  if (!climatology->has_mean || climatology->table || climatology->constant || climatology->smoother) return true;
  if (known_mean && !climatology->varies && climatology->series == climatology->training) {
    climatology->constant = ac_hold(climatology, ac_to(known_mean, ac_cpu()));
    return climatology->constant;
  }
  double memory = 1e6 * ac_get_number(climatology->data->options, "cache_megabytes");
  climatology->series->source->cursors = 1;
  ac_bin_means *bins = ac_bin_means_measure(climatology->series, climatology->mean_phases, memory);
  if (!bins) return false;
  if (!climatology->varies) {
    ac_tensor *mean = new_frame(climatology);
    if (!mean) return false;
    memcpy(mean->data, bins->kept, (size_t)bins->values * sizeof(float));
    climatology->constant = ac_hold(climatology, mean);
    return climatology->constant;
  }
  climatology->bins = ac_hold(climatology, bins);
  if (!climatology->bins) return false;
  climatology->smoother = ac_hold(climatology, ac_smoother_fit(climatology->series, bins));
  return climatology->smoother;
}

static ac_tensor *smoothed_mean(const ac_climatology *climatology, double time) {
  const double *weights = ac_smoother_weights(climatology->smoother, time);
  ac_tensor *mean = new_frame(climatology);
  return weights && mean && ac_bin_means_mix(climatology->bins, weights, mean->data) ? mean : NULL;
}

ac_tensor *ac_climatology_mean(const ac_climatology *climatology, double time) {
  if (!climatology->varies) return climatology->constant;
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, climatology->table ? ac_climate_table_at(climatology->table, time)
                                                   : smoothed_mean(climatology, time));
}
