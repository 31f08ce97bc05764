#include "core/ensemble/ensemble.h"

#include "core/base/log.h"
#include "core/data/gaps.h"
#include "core/ensemble/start_group.h"
#include "core/source/breaks.h"

int64_t ac_ensemble_leads(const ac_ensemble *ensemble, int64_t start) {
  return ensemble->sizes ? ac_batch_sizes_length(ensemble->sizes, start) : ensemble->leads;
}

int64_t ac_ensemble_reaching(const ac_ensemble *ensemble, int64_t lead) {
  if (ensemble->sizes) return ac_batch_sizes_at(ensemble->sizes, lead);
  return lead < ensemble->leads ? ensemble->starts->count : 0;
}

bool ac_ensemble_repeats_members(const ac_ensemble *ensemble) {
  int checkpoints = 1 + ensemble->model->other_count;
  for (int i = 0; !ensemble->perturb && i < checkpoints && i + checkpoints < ensemble->members; i++)
    if (!ac_model_is_random(ac_model_of_member(ensemble->model, i))) return true;
  return false;
}

static void warn_of_members(const ac_ensemble *ensemble, const char *stage) {
  long long members = ensemble->members;
  int checkpoints = 1 + ensemble->model->other_count;
  bool repeats = ac_ensemble_repeats_members(ensemble);
  if (repeats && checkpoints == 1)
    ac_finding("%s.members is %lld, but the processor has noise = 0, so the members will be identical; set "
               "%s.perturb",
               stage, members, stage);
  else if (repeats)
    ac_finding("%s.members is %lld, but the members from a checkpoint without noise will be identical; set "
               "%s.perturb, or %d members",
               stage, members, stage, checkpoints);
  if (members < checkpoints)
    ac_log("warning: %s.members is %lld, so not all of the %d checkpoints are used", stage, members, checkpoints);
  if (ac_get_boolean(ensemble->perturb, "pairs") && (members - ac_get_boolean(ensemble->perturb, "control")) % 2)
    ac_log("warning: %s.members is %lld, so the last has no partner and the perturbations are not centred", stage,
           members);
}

static ac_ensemble *make(ac_model *model, ac_data *data, const ac_starts *starts, int64_t leads,
                         const ac_batch_sizes *sizes, const ac_value *options, const char *stage, int64_t seed) {
  ac_ensemble *ensemble = ac_object_new(sizeof *ensemble, NULL);
  if (!ac_hold(ensemble, starts) || !ac_hold(ensemble, model) || !ac_hold(ensemble, data)) return NULL;
  *ensemble = (ac_ensemble){.model = model,
                            .data = data,
                            .starts = starts,
                            .leads = leads,
                            .members = ac_get_integer(options, "members"),
                            .stride = ac_get_integer(options, "stride"),
                            .batch_size = ac_get_integer(options, "batch_size"),
                            .stream = ac_stream_named((ac_stream)seed, "rollout"),
                            .sizes = ac_hold(ensemble, sizes)};
  if (sizes && !ensemble->sizes) return NULL;
  const ac_layout *layout = model->layout;
  if (!ac_rollout_check_stride(layout, ensemble->stride, ac_phrase("%s.stride", stage))) return NULL;
  const ac_value *perturb = ac_value_get(options, "perturb");
  if (perturb && (!(ensemble->perturb = ac_hold(ensemble, perturb)) ||
                  !ac_perturbation_check(perturb, layout, ac_phrase("%s.perturb", stage))))
    return NULL;
  if (!ensemble->stride) ensemble->stride = layout->outputs;
  if (!ensemble->batch_size)
    ensemble->batch_size =
        AC_MAX(1, ac_model_points_per_group(model) / (ac_shape_count(data->grid->shape) * ensemble->members));
  for (int64_t i = 0; i < starts->count; i++) {
    int64_t frames = layout->inputs + ac_rollout_reach(layout, ensemble->stride, ac_ensemble_leads(ensemble, i));
    ac_start first = {starts->items[i].trajectory, starts->items[i].frame - layout->inputs + 1};
    if (!ac_data_check_forcings(data, first, frames)) return ac_explain("%s", stage);
  }
  warn_of_members(ensemble, stage);
  return ensemble;
}

ac_ensemble *ac_ensemble_new(ac_model *model, ac_data *data, const ac_starts *starts, int64_t leads,
                             const ac_value *options, const char *stage, int64_t seed) {
  return make(model, data, starts, leads, NULL, options, stage, seed);
}

// The most leads from a start that the data's own forcings allow; a call needs them for all of its outputs.
static int64_t forced_leads(const ac_data *data, ac_start start, int64_t stride) {
  int64_t spare = ac_unbroken_end(data->source, start) - 1 - start.frame - data->layout->outputs;
  if (!data->layout->roles[AC_FORCINGS].count || spare < 0) return INT64_MAX; // the latter is refused later
  return (spare / stride + 1) * stride;
}

ac_ensemble *ac_ensemble_to_ends(ac_model *model, ac_data *data, const ac_starts *starts, const ac_frame_range *ranges,
                                 const ac_value *options, const char *stage, int64_t seed) {
  if (!model || !data || !starts) return NULL;
  int64_t count = starts->count, stride = ac_get_integer(options, "stride"), shortened = 0;
  int64_t *lengths = ac_array_new(count, sizeof *lengths), *order = ac_array_new(count, sizeof *order);
  ac_starts *sorted = ac_object_new(sizeof *sorted + (size_t)count * sizeof(ac_start), NULL);
  if (!lengths || !order || !sorted) return NULL;
  for (int64_t i = 0; i < count; i++) {
    ac_start start = starts->items[i];
    // A listed start may be followed by an empty frame at once.
    int64_t to_end = AC_MAX(1, ac_data_whole_end(data, start, ranges[start.trajectory].end) - 1 - start.frame);
    lengths[i] = AC_MIN(to_end, forced_leads(data, start, stride ? stride : model->layout->outputs));
    shortened += lengths[i] < to_end;
  }
  const ac_batch_sizes *sizes = ac_batch_sizes_sort(lengths, count, order);
  if (!sizes) return ac_explain("%s.leads", stage);
  for (; sorted->count < count; sorted->count++) sorted->items[sorted->count] = starts->items[order[sorted->count]];
  if (shortened)
    ac_log("warning: %s.leads: %lld of %lld starts end early, since one more call would need forcings from beyond the "
           "data's end",
           stage, (long long)shortened, (long long)count);
  return make(model, data, sorted, sizes->steps, sizes, options, stage, seed);
}

typedef struct {
  ac_function function;
  const ac_ensemble *ensemble;
  const ac_piece *piece; // whose count falls as the rollout shrinks
} data_forcings;

static const ac_value *read_forcings(const ac_function *function, const ac_value *arguments) {
  const data_forcings *from = (const data_forcings *)function;
  ac_piece piece = *from->piece;
  ac_tensor **frames = ac_array_new(piece.count, sizeof(ac_tensor *));
  for (int64_t i = 0; frames && i < piece.count; i++) {
    ac_start start = from->ensemble->starts->items[piece.first + i * piece.step];
    frames[i] = ac_data_forcings_at_lead(from->ensemble->data, start, arguments->items[0]->integer);
    if (!frames[i]) return NULL;
  }
  return ac_value_tensor(ac_concat(frames, (int)piece.count, 0));
}

ac_members *ac_ensemble_rollout(const ac_ensemble *ensemble, const ac_piece *piece, bool resumes) {
  const ac_sample **samples = ac_array_new(piece->count, sizeof(ac_sample *));
  data_forcings *forcings = ac_object_new(sizeof *forcings, NULL);
  if (!samples || !forcings) return NULL;
  for (int64_t i = 0; i < piece->count; i++) {
    ac_start start = ensemble->starts->items[piece->first + i * piece->step];
    if (!(samples[i] = ac_data_sample(ensemble->data, start, 0, false))) return NULL;
  }
  *forcings = (data_forcings){{read_forcings, forcings}, ensemble, piece};
  ac_rollout_options options = {.members = piece->members,
                                .first_member = piece->first_member,
                                .stride = ensemble->stride,
                                .stream = ensemble->stream,
                                .elsewhere = !ensemble->data->on_layout_grid,
                                .area = ensemble->data->weights};
  if (ac_layout_forcing_channels(ensemble->model->layout)) options.forcings = &forcings->function;
  if (!resumes) options.perturb = ensemble->perturb;
  return ac_members_new(ensemble->model, ac_batch_collate(samples, (int)piece->count), options);
}

bool ac_ensemble_estimate(const ac_ensemble *ensemble, double *seconds) {
  ac_piece piece = {.first = 0,
                    .step = 1,
                    .count = AC_MIN(ensemble->batch_size, ensemble->starts->count),
                    .first_member = 0,
                    .members = ensemble->members};
  double calls = 0; // counted for each start
  for (int64_t i = 0; i < ensemble->starts->count; i++)
    calls += ceil((double)ac_ensemble_leads(ensemble, i) / (double)ensemble->stride);
  bool ok = true;
  for (int trial = 0; ok && trial < 2; trial++) { // the first warms up
    ac_scope scope = ac_scope_enter();
    double begun = ac_seconds();
    ac_members *rollout = ac_ensemble_rollout(ensemble, &piece, false);
    double started = ac_seconds();
    ok = ac_scope_finish(scope, ac_to_host(ac_members_next(rollout), AC_FLOAT32));
    *seconds = (ac_seconds() - started) * calls / (double)piece.count;
    if (ensemble->perturb) *seconds += (started - begun) * (double)ensemble->starts->count / (double)piece.count;
  }
  return ok;
}

double ac_ensemble_bytes(const ac_ensemble *ensemble, int64_t ranks) {
  enum { WATCHING = 4 }; // frames that ac_rollout_blown has at once, for one checkpoint's members
  const ac_model *model = ensemble->model;
  const ac_layout *layout = model->layout;
  int64_t starts = AC_MIN(ensemble->batch_size * ranks, ensemble->starts->count);
  int64_t rows = starts * ensemble->members / ranks;
  double points = (double)ac_shape_count(ensemble->data->grid->shape), frame = points * layout->predicted.count;
  double present = points * layout->roles[AC_STATE].count;
  // Checkpoints may differ in their latents, and a rank may take its members in several pieces.
  if (model->other_count) return (double)rows * present * sizeof(float);
  double states = (double)(layout->inputs + layout->outputs) *
                  (double)ac_shape_count(ac_model_state_shape(model, ensemble->data->grid->shape));
  double lead = (1 + WATCHING) * frame / (starts % ranks ? AC_MAX_PIECES : 1);
  return (double)rows * (present + states + lead) * sizeof(float);
}
