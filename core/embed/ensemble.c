// Stepping an ensemble on a host program's arrays.
#include "core/embed/handles.h"
#include "core/embed/host_grid.h"
#include "core/model/rollout.h"

// The frames of forcings that the rollout has not yet taken. They are counted from the start's oldest frame.
typedef struct {
  ac_function function;
  const ac_layout *layout;
  int64_t taken;
  ac_value *frames;
} forcing_queue;

struct autocast_ensemble {
  ac_model *model;
  bool other_grid;
  int64_t members, seed;
  // For the next start.
  const ac_host_grid *host;
  ac_tensor *constants, *scalars; // in the host's order
  const ac_value *perturb;
  int64_t starts;
  // The forecast under way. Its rollout is made at the first step, since a perturbation may need the forcings.
  const ac_batch *batch;
  const ac_host_grid *batch_host;
  const ac_value *batch_perturb;
  forcing_queue *forcings;
  ac_rollout *rollout;
  int64_t leads;
};

static void destroy_queue(void *object) { ac_release(((forcing_queue *)object)->frames); }

static void destroy_ensemble(void *object) {
  autocast_ensemble *e = object;
  const void *held[] = {e->host,       e->constants,     e->scalars,  e->perturb, e->batch,
                        e->batch_host, e->batch_perturb, e->forcings, e->rollout};
  for (int i = 0; i < AC_COUNT(held); i++) ac_release(held[i]);
}

static bool replace(void *slot, const void *object) { return object && ac_assign(slot, object); }

static ac_expectation expectation_of(const autocast_ensemble *e) {
  ac_expectation expected = ac_model_expectation(e->model);
  expected.other_grid = e->other_grid;
  return expected;
}

static bool set_grid(autocast_ensemble *e, const int64_t *sizes, int axes) {
  ac_expectation expected = expectation_of(e);
  int rank = expected.layout->grid->rank;
  if (!sizes || axes != rank) return ac_refuse("expected the sizes of the model's %d axes", rank);
  return replace(&e->host, ac_host_grid_of_sizes(sizes, &expected));
}

static autocast_ensemble *make(autocast_model *model, int members, int64_t seed) {
  if (!model) return ac_refuse("autocast_ensemble_new: the model is NULL; check what autocast_model_load returned");
  if (members < 1) return ac_refuse("autocast_ensemble_new: expected at least 1 member, got %d", members);
  autocast_ensemble *e = ac_object_new(sizeof *e, destroy_ensemble);
  if (!ac_hold(e, model->model)) return NULL;
  *e = (autocast_ensemble){.model = model->model, .members = members, .seed = seed};
  const ac_grid *trained = e->model->layout->grid;
  return set_grid(e, trained->shape.size, trained->rank) ? e : NULL;
}

autocast_ensemble *autocast_ensemble_new(autocast_model *model, int members, int64_t seed) {
  ac_embed_call call = ac_embed_enter();
  return ac_embed_leave(&call, make(model, members, seed));
}

void autocast_ensemble_free(autocast_ensemble *ensemble) { ac_release(ensemble); }

static ac_shape fields_shape(ac_shape grid, ac_fields fields) { return ac_shape_join(grid, AC_SHAPE(fields.count)); }

static bool check_array(const void *values, size_t count, ac_shape shape, ac_fields fields) {
  if (!fields.count) return ac_refuse("the model takes none; leave this call out");
  if (values && count == (size_t)ac_shape_count(shape)) return true;
  return ac_refuse("expected %lld floats, %s with the last axis for %s, but got %s", (long long)ac_shape_count(shape),
                   ac_shape_text(shape), ac_names_join(AC_FIELD_NAMES(fields)),
                   values ? ac_phrase("%zu", count) : "NULL");
}

static ac_tensor *copy_in(const float *values, size_t count, ac_shape shape, ac_fields fields) {
  return check_array(values, count, shape, fields) ? ac_from_host(values, shape, AC_FLOAT32, ac_cpu()) : NULL;
}

static bool set_coordinates(autocast_ensemble *e, int axis, const double *values, size_t count) {
  ac_expectation expected = expectation_of(e);
  return replace(&e->host, ac_host_grid_with_coordinates(e->host, axis, values, count, &expected));
}

static bool set_places(autocast_ensemble *e, const double *latitudes, const double *longitudes, size_t count) {
  ac_expectation expected = expectation_of(e);
  return replace(&e->host, ac_host_grid_with_places(e->host, latitudes, longitudes, count, &expected));
}

static bool allow_other_grid(autocast_ensemble *e, int allow) {
  e->other_grid = allow;
  return true;
}

static bool set_constants(autocast_ensemble *e, const float *values, size_t count) {
  ac_fields fields = e->model->layout->roles[AC_CONSTANTS];
  return replace(&e->constants, copy_in(values, count, fields_shape(e->host->grid->shape, fields), fields));
}

static bool set_scalars(autocast_ensemble *e, const float *values, size_t count) {
  ac_fields fields = e->model->layout->roles[AC_SCALARS];
  return replace(&e->scalars, copy_in(values, count, AC_SHAPE(fields.count), fields));
}

static bool set_perturbation(autocast_ensemble *e, const char *type, double size) {
  static const ac_option option = AC_PERTURB_OPTION;
  if (!type) return ac_assign(&e->perturb, NULL), true;
  const ac_value *given =
      ac_value_set(ac_value_set(ac_value_table(), "type", ac_value_string(type)), "std", ac_value_number(size));
  const ac_value *checked = given ? ac_option_check(&option, given, "perturb") : NULL;
  return checked && ac_perturbation_check(checked, e->model->layout, "perturb") && replace(&e->perturb, checked);
}

static const ac_value *take_forcings(const ac_function *function, const ac_value *arguments) {
  const forcing_queue *queue = (const forcing_queue *)function;
  return queue->frames->items[arguments->items[0]->integer + queue->layout->inputs - 1 - queue->taken];
}

static bool check_constants(const autocast_ensemble *e) {
  const ac_fields *roles = e->model->layout->roles;
  ac_shape shape = fields_shape(e->host->grid->shape, roles[AC_CONSTANTS]);
  if (roles[AC_CONSTANTS].count && (!e->constants || !ac_shape_equal(e->constants->shape, shape)))
    return ac_refuse("the model needs %s on the grid %s; call autocast_ensemble_set_constants first",
                     ac_names_join(AC_FIELD_NAMES(roles[AC_CONSTANTS])), ac_shape_text(e->host->grid->shape));
  return e->scalars || !roles[AC_SCALARS].count ||
         ac_refuse("the model needs %s; call autocast_ensemble_set_scalars first",
                   ac_names_join(AC_FIELD_NAMES(roles[AC_SCALARS])));
}

static bool start(autocast_ensemble *e, const float *frames, size_t count, const char *date) {
  const ac_layout *layout = e->model->layout;
  double time = NAN;
  if (!date && layout->roles[AC_CLOCKS].count)
    return ac_refuse("the model's %s needs the last frame's date; give one, such as \"2019-03-26T06:00\"",
                     layout->roles[AC_CLOCKS].items[0].name);
  if (!date && expectation_of(e).has_cycles)
    return ac_refuse("the model's anomalies need the last frame's date; give one, such as \"2019-03-26T06:00\"");
  if ((date && !ac_time_parse(layout->timeline.calendar, date, &time)) || !check_constants(e)) return false;
  ac_fields state = layout->roles[AC_STATE];
  ac_shape leading = AC_SHAPE(layout->inputs);
  if (!check_array(frames, count, ac_shape_join(leading, fields_shape(e->host->grid->shape, state)), state))
    return false;
  ac_sample fields = {.input_fields = ac_host_grid_take(e->host, frames, leading, state.count),
                      .constant_scalars = e->scalars};
  fields.output_fields = ac_slice(fields.input_fields, 0, 0, 0);
  fields.origin = ac_origin_new(0, e->starts, time);
  if (!fields.output_fields || !fields.origin) return false;
  if (e->constants) {
    fields.constant_fields =
        ac_host_grid_take(e->host, e->constants->data, AC_SCALAR_SHAPE, layout->roles[AC_CONSTANTS].count);
    if (!fields.constant_fields) return false;
  }
  const ac_sample *sample = ac_sample_new(fields);
  const ac_batch *batch = sample ? ac_batch_collate(&sample, 1) : NULL;
  forcing_queue *queue = batch ? ac_object_new(sizeof *queue, destroy_queue) : NULL;
  if (!queue) return false;
  *queue = (forcing_queue){.function = {take_forcings, queue}, .layout = layout};
  if (!replace(&queue->frames, ac_value_list())) return false;
  ac_assign(&e->batch, batch);
  ac_assign(&e->batch_host, e->host);
  ac_assign(&e->batch_perturb, e->perturb);
  ac_assign(&e->forcings, queue);
  ac_assign(&e->rollout, NULL);
  e->starts++;
  e->leads = 0;
  return true;
}

static bool check_started(const autocast_ensemble *e) {
  return e->batch || ac_refuse("there is no forecast under way; call autocast_ensemble_start first");
}

static bool force(autocast_ensemble *e, const float *values, size_t count) {
  if (!check_started(e)) return false;
  ac_fields fields = e->model->layout->roles[AC_FORCINGS];
  if (!check_array(values, count, fields_shape(e->batch_host->grid->shape, fields), fields)) return false;
  ac_tensor *frame = ac_host_grid_take(e->batch_host, values, AC_SCALAR_SHAPE, fields.count);
  return frame && ac_value_append(e->forcings->frames, ac_value_tensor(frame));
}

static const ac_sites *sites_of_host(const ac_host_grid *host, const ac_layout *layout) {
  const ac_sites *trained = ac_sites_new(layout->grid, NULL), *own = ac_sites_new(host->grid, host->points);
  if (trained && own && ac_sites_have_longitudes(trained) == ac_sites_have_longitudes(own)) return own;
  return ac_refuse("the model's solar needs the latitudes and longitudes of this grid; call "
                   "autocast_ensemble_set_coordinates for each axis, or autocast_ensemble_set_places");
}

static bool step(autocast_ensemble *e, float *forecast, size_t count) {
  if (!check_started(e)) return false;
  const ac_layout *layout = e->model->layout;
  ac_shape shape = ac_shape_join(AC_SHAPE(e->members), fields_shape(e->batch_host->grid->shape, layout->predicted));
  if (!check_array(forecast, count, shape, layout->predicted)) return false;
  forcing_queue *queue = e->forcings;
  bool forced = layout->roles[AC_FORCINGS].count;
  int64_t needed = forced ? layout->inputs + ac_rollout_reach(layout, 0, e->leads + 1) : 0;
  if (queue->taken + queue->frames->count < needed)
    return ac_refuse("lead %lld needs %lld frames of %s since the start, but has %lld; call autocast_ensemble_force",
                     (long long)e->leads + 1, (long long)needed,
                     ac_names_join(AC_FIELD_NAMES(layout->roles[AC_FORCINGS])),
                     (long long)queue->taken + queue->frames->count);
  ac_value *rest = ac_value_list();
  for (int64_t i = needed - queue->taken; i < queue->frames->count; i++)
    rest = ac_value_append(rest, queue->frames->items[i]);
  ac_rollout_options options = {.members = e->members,
                                .stream = ac_stream_named((ac_stream)e->seed, "rollout"),
                                .forcings = forced ? &queue->function : NULL,
                                .perturb = e->batch_perturb,
                                .elsewhere = e->batch_host->elsewhere};
  if (!e->rollout && options.elsewhere && ac_layout_has_solar(layout)) {
    options.sites = sites_of_host(e->batch_host, layout);
    if (!options.sites) return false;
  }
  if (!rest || (!e->rollout && !replace(&e->rollout, ac_rollout_new(e->model, e->batch, options)))) return false;
  const float *values = ac_to_host(ac_rollout_next(e->rollout), AC_FLOAT32);
  if (!values) return ac_assign(&e->batch, NULL), false; // the rollout may have moved on
  ac_host_grid_give(e->batch_host, values, e->members, layout->predicted.count, forecast);
  ac_assign(&queue->frames, rest);
  queue->taken = needed;
  e->leads++;
  return true;
}

// Whether each given size is the product of the next few that are wanted.
static bool merges(const int64_t *given, int axes, ac_shape wanted) {
  int next = 0;
  for (int i = 0; i < axes; i++) {
    int64_t size = 1;
    while (size < given[i] && next < wanted.ndim) size *= wanted.size[next++];
    if (size != given[i]) return false;
  }
  return ac_shape_count(ac_shape_part(wanted, next, wanted.ndim)) == 1;
}

static const char *describe_sizes(const int64_t *sizes, int axes, bool reversed) {
  const char *text = "";
  for (int i = 0; i < axes; i++)
    text = ac_phrase("%s%s%lld", text, i ? ", " : "", (long long)sizes[reversed ? axes - 1 - i : i]);
  return text;
}

static bool check_shape(autocast_ensemble *e, int role, const int64_t *given, int axes) {
  const ac_layout *layout = e->model->layout;
  bool under_way = role == AUTOCAST_PREDICTED || role == AUTOCAST_FORCINGS;
  if (under_way && !check_started(e)) return false;
  ac_shape wanted = (under_way ? e->batch_host : e->host)->grid->shape;
  ac_fields fields;
  switch (role) {
  case AUTOCAST_STATE: fields = layout->roles[AC_STATE]; break;
  case AUTOCAST_PREDICTED: fields = layout->predicted; break;
  case AUTOCAST_FORCINGS: fields = layout->roles[AC_FORCINGS]; break;
  case AUTOCAST_CONSTANTS: fields = layout->roles[AC_CONSTANTS]; break;
  case AUTOCAST_SCALARS: fields = layout->roles[AC_SCALARS]; break;
  default: return ac_refuse("no array has the role %d; give AUTOCAST_STATE or the like", role);
  }
  if (!fields.count) return ac_refuse("the model takes none; leave this call out");
  if (role == AUTOCAST_STATE) wanted = ac_shape_join(AC_SHAPE(layout->inputs), wanted);
  if (role == AUTOCAST_PREDICTED) wanted = ac_shape_join(AC_SHAPE(e->members), wanted);
  wanted = fields_shape(role == AUTOCAST_SCALARS ? AC_SCALAR_SHAPE : wanted, fields);
  if (axes < 0 || axes > 15 || (axes && !given)) return ac_refuse("expected the sizes of up to 15 axes");
  if (merges(given, axes, wanted)) return true;
  return ac_refuse("expected %lld floats for %s: (%s) in Fortran, or [%s] in C; but the array is (%s), or [%s]",
                   (long long)ac_shape_count(wanted), ac_names_join(AC_FIELD_NAMES(fields)),
                   describe_sizes(wanted.size, wanted.ndim, true), describe_sizes(wanted.size, wanted.ndim, false),
                   describe_sizes(given, axes, true), describe_sizes(given, axes, false));
}

// Each public function runs its namesake above, and puts its own name before an error.
#define PUBLIC(name, parameters, ...)                                                                                  \
  int autocast_ensemble_##name parameters {                                                                            \
    ac_embed_call call = ac_embed_enter();                                                                             \
    bool ok =                                                                                                          \
        e ? name(e, __VA_ARGS__) : (bool)ac_refuse("the ensemble is NULL; check what autocast_ensemble_new returned"); \
    return ac_embed_finish(&call, ok, __func__);                                                                       \
  }

PUBLIC(set_grid, (autocast_ensemble * e, const int64_t *sizes, int axes), sizes, axes)
PUBLIC(set_coordinates, (autocast_ensemble * e, int axis, const double *values, size_t count), axis, values, count)
PUBLIC(set_places, (autocast_ensemble * e, const double *latitudes, const double *longitudes, size_t count), latitudes,
       longitudes, count)
PUBLIC(allow_other_grid, (autocast_ensemble * e, int allow), allow)
PUBLIC(check_shape, (autocast_ensemble * e, int role, const int64_t *shape, int axes), role, shape, axes)
PUBLIC(set_constants, (autocast_ensemble * e, const float *values, size_t count), values, count)
PUBLIC(set_scalars, (autocast_ensemble * e, const float *values, size_t count), values, count)
PUBLIC(set_perturbation, (autocast_ensemble * e, const char *type, double size), type, size)
PUBLIC(start, (autocast_ensemble * e, const float *frames, size_t count, const char *date), frames, count, date)
PUBLIC(force, (autocast_ensemble * e, const float *values, size_t count), values, count)
PUBLIC(step, (autocast_ensemble * e, float *forecast, size_t count), forecast, count)
