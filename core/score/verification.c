#include "core/score/verification.h"

#include <dirent.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/source/breaks.h"

// An object.
typedef struct ac_verifying {
  ac_device *device;
  ac_scorecard **cards;
  ac_tensor **blanks; // for each region: [*space, 1], with NaN outside it
  ac_tensor *weights;
  ac_tensor *constant; // the climatology's mean, unless it varies
  ac_tensor *initial;  // the present starts' last input frames, with their diagnostics
  int64_t initial_of;  // the first of those starts
} ac_verifying;

static void destroy_work(void *object) { ac_release(((ac_verifying *)object)->initial); }

static ac_tensor *make_blank(const ac_grid *grid, const bool *inside, ac_device *device) {
  ac_tensor *blank = ac_empty(ac_shape_join(grid->shape, AC_SHAPE(1)), AC_FLOAT32, ac_cpu());
  for (int64_t point = 0; blank && point < ac_grid_points(grid); point++)
    ((float *)blank->data)[point] = inside[point] ? 0 : NAN;
  return ac_to(blank, device);
}

static bool make_cards(ac_verification *verification) {
  ac_verifying *work = verification->work;
  int count = verification->card_count;
  ac_sums *sums = ac_hold(work, ac_array_new((int64_t)count * AC_SCORECARD_SUMS, sizeof *sums));
  work->cards = ac_hold(work, ac_array_new(count, sizeof(ac_scorecard *)));
  work->blanks = ac_hold(work, ac_array_new(count, sizeof(ac_tensor *)));
  if (!sums || !work->cards || !work->blanks) return false;
  verification->sums = sums;
  for (int i = 0; i < count; i++) {
    work->cards[i] = ac_hold(work, ac_scorecard_new(&verification->plan));
    if (!work->cards[i]) return false;
    for (int k = 0; k < work->cards[i]->sum_count; k++) sums[verification->sum_count++] = work->cards[i]->sums[k];
    if (i == 0) continue;
    work->blanks[i] = ac_hold(work, make_blank(verification->plan.data->grid, verification->inside[i], work->device));
    if (!work->blanks[i]) return false;
  }
  return true;
}

ac_verification *ac_verification_begin(const ac_verification *planned, const ac_scorecard_plan *plan,
                                       ac_tensor *known_mean, ac_device *device) {
  ac_verification *verification = ac_object_new(sizeof *verification, NULL);
  ac_verifying *work = ac_hold(verification, ac_object_new(sizeof *work, destroy_work));
  if (!work || !ac_hold(verification, planned)) return NULL;
  *verification = *planned;
  verification->plan = *plan;
  verification->work = work;
  work->device = device;
  ac_log("%s: climatology: %s", planned->stage, plan->climatology);
  ac_climatology *climatology = verification->climatology;
  if (!ac_climatology_measure(climatology, known_mean)) return NULL;
  if (climatology->constant) work->constant = ac_hold(work, ac_to(climatology->constant, device));
  if (plan->data->weights) work->weights = ac_hold(work, ac_to(plan->data->weights, device));
  if (!climatology->constant != !work->constant || !plan->data->weights != !work->weights) return NULL;
  if (ac_get_integer(plan->options, "bootstrap") && !ac_bootstrap_group(&verification->plan)) return NULL;
  return make_cards(verification) ? verification : NULL;
}

bool ac_verification_screen(const ac_verification *verification, ac_screen *screen, bool mean_is_known) {
  if (!ac_climatology_screen(verification->climatology, screen, mean_is_known)) return false;
  const ac_starts *starts = verification->plan.starts;
  int64_t each = AC_MIN(verification->cycle, verification->plan.leads), count = 0;
  ac_start *frames = ac_array_new(starts->count * each, sizeof *frames);
  if (!frames) return false;
  for (int64_t i = 0; i < starts->count * each; i++) {
    ac_start at = starts->items[i / each];
    at.frame = ac_source_frame_after(verification->plan.data->source, at, i % each + 1 - verification->cycle);
    if (at.frame >= 0) frames[count++] = at;
  }
  return ac_screen_frames(screen, verification->plan.data->source, NULL, frames, count);
}

static ac_start start_of(const ac_verification *verification, ac_piece piece, int64_t i) {
  return verification->plan.starts->items[piece.first + i * piece.step];
}

static double valid_time(const ac_verification *verification, ac_piece piece, int64_t i, int64_t lead) {
  ac_start start = start_of(verification, piece, i);
  return ac_data_time(verification->plan.data, (ac_start){start.trajectory, start.frame + 1 + lead});
}

// The frames that lie `ahead` steps from a piece's starts. Where that is before the data or in a gap, it is the start.
static ac_tensor *frames_ahead(const ac_verification *verification, ac_piece piece, int64_t ahead) {
  ac_tensor **frames = ac_array_new(piece.count, sizeof(ac_tensor *));
  if (!frames) return NULL;
  for (int64_t i = 0; i < piece.count; i++) {
    ac_start at = start_of(verification, piece, i);
    int64_t frame = ac_source_frame_after(verification->plan.data->source, at, ahead);
    if (frame >= 0) at.frame = frame;
    frames[i] = ac_data_frames(verification->plan.data, at, 1, false);
    if (!frames[i]) return NULL;
  }
  return ac_to(ac_concat(frames, (int)piece.count, 0), verification->work->device);
}

ac_tensor *ac_verification_truth(ac_verification *verification, ac_piece piece, int64_t lead, ac_tensor *mask) {
  ac_verifying *work = verification->work;
  if (!work->initial || work->initial_of != piece.first) {
    ac_tensor *initial = frames_ahead(verification, piece, 0);
    if (!ac_assign(&work->initial, mask ? ac_missing_like(initial, mask) : initial)) return NULL;
    work->initial_of = piece.first;
  }
  return ac_missing_like(frames_ahead(verification, piece, lead + 1), ac_slice(work->initial, 0, 0, piece.count));
}

// [*space, predicted] for all samples alike, or one for each.
static ac_tensor *climate_means(const ac_verification *verification, ac_piece piece, int64_t lead) {
  if (verification->work->constant) return verification->work->constant;
  ac_tensor **means = ac_array_new(piece.count, sizeof(ac_tensor *));
  if (!means) return NULL;
  for (int64_t i = 0; i < piece.count; i++) {
    means[i] = ac_climatology_mean(verification->climatology, valid_time(verification, piece, i, lead));
    if (!means[i]) return NULL;
  }
  return ac_to(ac_stack(means, (int)piece.count, 0), verification->work->device);
}

static ac_tensor *as_one_member(ac_tensor *frames) { return ac_reshape_axes(frames, 1, 1, AC_SHAPE(1)); }

// Sets the forecasts of the baselines that have one member, and gives the climatology if there is one.
static bool make_baselines(const ac_verification *verification, ac_verified_frame *frame, ac_tensor **climatology) {
  ac_tensor *initial = ac_slice(verification->work->initial, 0, 0, frame->piece.count);
  frame->forecasts[AC_SOURCE_PERSISTENCE] = as_one_member(initial);
  if (!frame->forecasts[AC_SOURCE_PERSISTENCE]) return false;
  if (verification->cycle) {
    int64_t ahead = frame->lead % verification->cycle + 1 - verification->cycle;
    frame->forecasts[AC_SOURCE_CYCLE] =
        as_one_member(ac_fill_missing(frames_ahead(verification, frame->piece, ahead), initial));
    if (!frame->forecasts[AC_SOURCE_CYCLE]) return false;
  }
  if (!verification->climatology->has_mean) return true;
  // Where a file of climatology has no value, the start stands in.
  *climatology = climate_means(verification, frame->piece, frame->lead);
  if (verification->climatology->table) *climatology = ac_fill_missing(*climatology, initial);
  frame->forecasts[AC_SOURCE_CLIMATE_MEAN] = as_one_member(ac_broadcast_to(*climatology, initial->shape));
  return frame->forecasts[AC_SOURCE_CLIMATE_MEAN];
}

// A sample at a time, since its members may be many more than the model's. `truths` has each card's.
static bool add_climate_members(const ac_verification *verification, ac_verified_frame frame, int64_t i,
                                ac_tensor *const *truths) {
  const ac_verifying *work = verification->work;
  double time = valid_time(verification, frame.piece, i, frame.lead);
  ac_tensor *members =
      ac_reshape_axes(ac_climatology_members(verification->climatology, time, work->device), 0, 0, AC_SHAPE(1));
  ac_piece one = {.first = frame.piece.first + i * frame.piece.step, .step = 1, .count = 1};
  for (int card = 0; card < verification->card_count; card++) {
    ac_scored_frame scored = {.forecast = members, .truth = ac_slice(truths[card], 0, i, 1), .weights = work->weights};
    if (!ac_scorecard_add(work->cards[card], AC_SOURCE_CLIMATE_MEMBERS, one, frame.lead, scored)) return false;
  }
  return true;
}

bool ac_verification_add(ac_verification *verification, ac_verified_frame frame) {
  const ac_verifying *work = verification->work;
  const ac_scored_source *sources = verification->plan.sources;
  ac_tensor *climatology = NULL, **truths = ac_array_new(verification->card_count, sizeof(ac_tensor *));
  if (!truths || !frame.truth || !make_baselines(verification, &frame, &climatology)) return false;
  for (int card = 0; card < verification->card_count; card++) {
    truths[card] = card ? ac_missing_like(frame.truth, work->blanks[card]) : frame.truth;
    for (ac_forecast_source source = 0; source < AC_SOURCES; source++) {
      if (!sources[source].name || source == AC_SOURCE_CLIMATE_MEMBERS) continue;
      ac_scored_frame scored = {.forecast = frame.forecasts[source],
                                .truth = truths[card],
                                .weights = work->weights,
                                .climatology = climatology,
                                .margins = source == AC_SOURCE_WIDENED ? frame.margins : NULL};
      if (!ac_scorecard_add(work->cards[card], source, frame.piece, frame.lead, scored)) return false;
    }
  }
  for (int64_t i = 0; sources[AC_SOURCE_CLIMATE_MEMBERS].name && i < frame.piece.count; i++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, add_climate_members(verification, frame, i, truths))) return false;
  }
  return true;
}

bool ac_verification_flush(ac_verification *verification) {
  for (int card = 0; card < verification->card_count; card++)
    if (!ac_scorecard_flush(verification->work->cards[card])) return false;
  return true;
}

// Only the files that a scorecard writes are removed.
static void remove_other_regions(const char *folder, const ac_value *regions) {
  DIR *listing = opendir(folder);
  if (!listing) return;
  for (const struct dirent *item = readdir(listing); item; item = readdir(listing)) {
    const char *path = ac_text("%s/%s", folder, item->d_name);
    if (path && *item->d_name != '.' && !ac_value_get(regions, item->d_name)) ac_scorecard_remove(path);
  }
  closedir(listing);
  rmdir(folder);
}

bool ac_verification_finish(const ac_verification *verification, const char *path) {
  ac_scorecard *const *cards = verification->work->cards;
  const ac_value *regions = ac_value_get(verification->plan.options, "regions");
  const char *slash = strrchr(path, '/'), *folder = slash ? ac_text("%.*s", (int)(slash - path), path) : ".";
  const char *of_regions = folder ? ac_text("%s/regions", folder) : NULL;
  if (!of_regions) return false;
  ac_doubt_skill(cards[0], verification->stage);
  if (!verification->repeats) ac_doubt_spread(cards[0], verification->stage);
  remove_other_regions(of_regions, regions);
  for (int card = 1; card < verification->card_count; card++) {
    const char *name = regions->keys[card - 1], *own = ac_text("%s/%s", of_regions, name);
    ac_doubt_skill(cards[card], ac_phrase("%s, in %s", verification->stage, name));
    if (!own || !ac_folder_make(own) || !ac_scorecard_write(cards[card], own)) return false;
  }
  return ac_scorecard_write(cards[0], folder);
}
