#include "core/train/segments.h"

#include "core/train/muon.h"

const ac_option ac_group_options[] = {
    {.name = "adamw", .type = AC_OPTION_BOOLEAN, .help = "for muon only: leaves a group's matrices to AdamW too"},
    {.name = "lr",
     .type = AC_OPTION_NUMBER,
     .help = "a group's own rate, which follows the schedule too",
     AC_AT_LEAST(0)},
    {.name = "weight_decay", .type = AC_OPTION_NUMBER, .help = "a group's own decay", AC_AT_LEAST(0)},
    {0},
};

static const ac_value *check_groups(const ac_option *schema, const ac_value *value, const char *path) {
  if (value->kind != AC_TABLE && (value->kind != AC_LIST || value->count))
    return ac_refuse("%s: expected a table such as { [\"processor.projection\"] = { lr = 1e-4 } }, got %s", path,
                     ac_value_describe(value));
  ac_value *checked = ac_value_table();
  for (int i = 0; checked && i < value->count; i++) {
    const char *own = ac_phrase("%s[\"%s\"]", path, value->keys[i]);
    checked = ac_value_set(checked, value->keys[i], ac_options_check(schema, value->items[i], own));
  }
  return checked;
}

const ac_value *ac_groups_check(const ac_value *value, const char *path) {
  return check_groups(ac_group_options + 1, value, path); // all but adamw
}

const ac_value *ac_muon_groups_check(const ac_value *value, const char *path) {
  return check_groups(ac_group_options, value, path);
}

typedef struct {
  int64_t first, count; // in a slab
  double rate;          // NaN: the optimizer's own
  double weight_decay;
  const ac_tensor *matrix; // the one parameter of a segment that Muon steps; otherwise NULL
} segment;

struct ac_segments {
  int count;
  segment items[];
};

// A prefix never ends inside a number, so that "blocks.1" leaves "blocks.10" alone.
static bool begins_with(const char *name, const char *prefix) {
  size_t length = strlen(prefix);
  if (strncmp(name, prefix, length) != 0) return false;
  return !length || !strspn(prefix + length - 1, "0123456789") || !strspn(name + length, "0123456789");
}

// The parameters' names, cut to as many parts as `prefix` has.
static const char *suggest_prefix(const ac_value *parameters, const char *prefix) {
  int parts = 1;
  for (const char *at = prefix; *at; at++) parts += *at == '.';
  ac_value *known = ac_value_table();
  for (int i = 0; i < parameters->count; i++) {
    const char *name = parameters->keys[i];
    size_t length = strcspn(name, ".");
    for (int part = 1; name[length] && part < AC_MAX(parts, 2); part++) length += 1 + strcspn(name + length + 1, ".");
    known = ac_set_boolean(known, ac_phrase("%.*s", (int)length, name), true);
  }
  return known ? ac_names_suggest(AC_NAMES(known->keys, known->count), prefix) : "";
}

bool ac_groups_check_prefixes(const ac_value *parameters, const ac_value *options, const char *path) {
  const ac_value *groups = ac_value_get(options, "groups");
  for (int g = 0; groups && g < groups->count; g++) {
    bool found = false;
    for (int i = 0; i < parameters->count; i++) found = found || begins_with(parameters->keys[i], groups->keys[g]);
    if (!found)
      return ac_refuse("%s.groups: no parameter that is trained has a name that begins with \"%s\"; %s", path,
                       groups->keys[g], suggest_prefix(parameters, groups->keys[g]));
  }
  return true;
}

// Keys are in byte order, so of the groups that set something, the one with the longest prefix comes last.
static const ac_value *group_setting(const ac_value *groups, const char *name, const char *key) {
  const ac_value *found = NULL;
  for (int g = 0; groups && g < groups->count; g++) {
    const ac_value *own = ac_value_get(groups->items[g], key);
    if (own && begins_with(name, groups->keys[g])) found = own;
  }
  return found;
}

static segment segment_of(const ac_optimizer *optimizer, const ac_value *options, int index) {
  const char *name = optimizer->parameters->keys[index];
  const ac_tensor *x = optimizer->parameters->items[index]->object;
  const ac_value *groups = ac_value_get(options, "groups");
  const ac_value *rate = group_setting(groups, name, "lr");
  const ac_value *decay = group_setting(groups, name, "weight_decay");
  const ac_value *adamw = group_setting(groups, name, "adamw");
  bool is_muon = strcmp(ac_get_string(options, "type"), "muon") == 0 && !(adamw && adamw->boolean);
  return (segment){.first = optimizer->offsets[index],
                   .count = ac_tensor_count(x) * (ac_dtype_is_complex(x->dtype) ? 2 : 1),
                   .rate = rate ? rate->number : NAN,
                   .weight_decay = decay ? decay->number : ac_get_number(options, "weight_decay"),
                   .matrix = is_muon && ac_muon_takes(name, x) ? x : NULL};
}

static bool step_alike(const segment *a, const segment *b) {
  bool same_rate = a->rate == b->rate || (isnan(a->rate) && isnan(b->rate));
  return same_rate && a->weight_decay == b->weight_decay && !a->matrix && !b->matrix;
}

ac_segments *ac_segments_new(const ac_optimizer *optimizer, const ac_value *options) {
  const ac_value *parameters = optimizer->parameters;
  if (!ac_groups_check_prefixes(parameters, options, "optimizer")) return NULL;
  ac_segments *segments = ac_object_new(sizeof *segments + (size_t)parameters->count * sizeof(segment), NULL);
  if (!segments) return NULL;
  segment *last = NULL;
  for (int i = 0; i < parameters->count; i++) {
    segment own = segment_of(optimizer, options, i);
    bool is_tied = last && own.first < last->first + last->count; // it goes by its first name
    if (is_tied || !own.count) continue;
    if (last && step_alike(last, &own)) {
      last->count = own.first + own.count - last->first;
    } else {
      last = &segments->items[segments->count++];
      *last = own;
    }
  }
  return segments;
}

// The clipped gradients. If any is not finite, all are NaN, and so the kernel passes over every segment.
static ac_tensor *clipped_gradients(ac_optimizer *optimizer) {
  ac_tensor *gradients = optimizer->slabs[AC_SLAB_GRADIENTS];
  ac_scope scope = ac_scope_enter();
  ac_tensor *squares = ac_scope_return(scope, ac_sum(ac_multiply(gradients, gradients), AC_ALL_AXES, false));
  ac_tensor *norm = ac_sqrt(ac_cast(squares, AC_FLOAT64));
  if (!norm || !ac_copy_into(optimizer->norm, norm)) return NULL;
  ac_tensor *scale = ac_add_number(ac_multiply_number(norm, 0), 1);
  if (optimizer->call.clip > 0)
    scale = ac_minimum(scale, ac_number_pointwise(AC_FORMULA_divide, optimizer->call.clip, ac_add_number(norm, 1e-6)));
  return ac_multiply(gradients, ac_cast(scale, gradients->dtype));
}

static void *place_in(const ac_tensor *flat, const segment *s) {
  return flat ? (char *)flat->data + s->first * (int64_t)ac_dtype_bytes(flat->dtype) : NULL;
}

// A segment's matrix within a slab, or within a tensor that is laid out like one.
static ac_tensor *matrix_in(const ac_tensor *flat, const segment *s) {
  ac_tensor *view = ac_tensor_over(flat->storage, place_in(flat, s), s->matrix->shape, flat->dtype);
  if (view) ac_strides_like(s->matrix, view->strides);
  return view;
}

// With its elements in the order in memory that the matrix has.
static ac_tensor *direction_of(const ac_optimizer *optimizer, const ac_tensor *gradients, const segment *s) {
  ac_scope scope = ac_scope_enter();
  ac_tensor *found =
      ac_muon_direction(optimizer->options, matrix_in(gradients, s), matrix_in(optimizer->slabs[AC_SLAB_FIRST], s));
  ac_tensor *direction = found ? ac_empty_like(s->matrix) : NULL;
  return ac_scope_return(scope, direction && ac_copy_into(direction, found) ? direction : NULL);
}

// Two steps of plain descent: one with no rate, which only gathers momentum, and one with no momentum, whose velocity
// goes where AdamW would keep its second moment.
static bool step_matrix(const ac_optimizer *optimizer, ac_update_call call, const ac_tensor *direction) {
  call.rule = AC_UPDATE_SGD;
  ac_update_call gather = call;
  gather.rate = 0;
  gather.weight_decay = 0;
  gather.beta1 = ac_get_number(optimizer->options, "momentum");
  gather.second = NULL;
  gather.average = NULL;
  call.beta1 = 0;
  call.gradient = direction->data;
  call.first = call.second;
  call.second = NULL;
  return AC_RUN(direction->device, update, &gather) && AC_RUN(direction->device, update, &call);
}

static ac_update_call call_for(const ac_optimizer *optimizer, const segment *s, double factor) {
  ac_update_call call = optimizer->call;
  call.count = s->count;
  call.clip = 0;
  if (!isnan(s->rate)) call.rate = s->rate * factor;
  call.weight_decay = s->weight_decay;
  call.parameters = place_in(optimizer->slabs[AC_SLAB_PARAMETERS], s);
  call.first = place_in(optimizer->slabs[AC_SLAB_FIRST], s);
  call.second = place_in(optimizer->slabs[AC_SLAB_SECOND], s);
  call.average = place_in(optimizer->slabs[AC_SLAB_AVERAGE], s);
  return call;
}

// Every tensor is made before any weight changes, so that a step that runs out of memory can be tried again.
static bool step(ac_optimizer *optimizer, double factor) {
  const ac_segments *segments = optimizer->segments;
  const ac_tensor *gradients = clipped_gradients(optimizer);
  const ac_tensor *own_norm = ac_empty_like(optimizer->norm);
  const ac_tensor **directions = ac_array_new(segments->count, sizeof(ac_tensor *));
  if (!gradients || !own_norm || !directions) return false;
  for (int i = 0; i < segments->count; i++) {
    if (!segments->items[i].matrix) continue;
    directions[i] = direction_of(optimizer, gradients, &segments->items[i]);
    if (!directions[i]) return false;
  }
  for (int i = 0; i < segments->count; i++) {
    ac_update_call call = call_for(optimizer, &segments->items[i], factor);
    call.gradient = place_in(gradients, &segments->items[i]);
    call.norm = own_norm->data;
    bool ok = directions[i] ? step_matrix(optimizer, call, directions[i]) : AC_RUN(gradients->device, update, &call);
    if (!ok) return false;
  }
  return true;
}

bool ac_segments_step(ac_optimizer *optimizer, double factor) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, step(optimizer, factor));
}
