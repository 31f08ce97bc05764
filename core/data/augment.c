#include "core/data/augment.h"

#include <string.h>

#include "core/source/components.h"

static const ac_value *check_axes(const ac_value *value, const char *path) {
  static const ac_option names = {.name = "", .type = AC_OPTION_STRING, .list = true};
  if (value->kind == AC_BOOLEAN) return value;
  const ac_value *checked = ac_option_check(&names, value, path);
  return checked ? checked : ac_refuse("%s: expected true, or names of axes; got %s", path, ac_value_describe(value));
}

#define AXES .takes = "names of axes, or true for all", .check = check_axes
const ac_option ac_augment_options[] = {
    {.name = "flip", .type = AC_OPTION_CUSTOM, .help = "axes to mirror", AXES},
    {.name = "roll", .type = AC_OPTION_CUSTOM, .help = "axes to shift along, of those that may be periodic", AXES},
    {.name = "rotate", .type = AC_OPTION_CUSTOM, .help = "axes among which to make quarter turns", AXES},
    AC_COMPONENT_OPTIONS,
    {0},
};

enum { FLIP, ROLL, ROTATE, KINDS };
enum { INPUTS, OUTPUTS, FORCINGS, CONSTANTS, GROUPS };

struct ac_augmentation {
  ac_shape grid;
  unsigned axes[KINDS]; // a bit for each
  const ac_components *components[GROUPS];
};

// An axis of which nothing is known may be.
static bool may_be_periodic(const ac_axis *axis) {
  return ac_axis_wraps(axis) || (axis->ends[0] == AC_BOUNDARY_UNKNOWN && axis->ends[1] == AC_BOUNDARY_UNKNOWN);
}

// The symmetry that mirrors `axis`, rolls it by one, or exchanges it with `other`.
static ac_symmetry generator(int kind, int axis, int other) {
  ac_symmetry s = AC_NO_SYMMETRY;
  if (kind == ROLL) s.shift[axis] = 1;
  if (kind != ROLL) s.reversed[axis] = true;
  if (kind == ROTATE) s.from[axis] = other, s.from[other] = axis;
  return s;
}

// For each point, the one that its values come from.
static const int64_t *origins_under(ac_symmetry s, ac_shape grid) {
  int64_t points = ac_shape_count(grid), *origins = ac_array_new(points, sizeof *origins), filled = 1;
  for (int axis = grid.ndim - 1; origins && axis >= 0; filled *= grid.size[axis--]) {
    int64_t size = grid.size[axis], stride = ac_shape_count(ac_shape_part(grid, s.from[axis] + 1, grid.ndim));
    for (int64_t i = size - 1; i >= 0; i--) {
      int64_t offset = ((s.reversed[axis] ? size - 1 - i : i) + s.shift[axis]) % size * stride;
      for (int64_t j = 0; j < filled; j++) origins[i * filled + j] = origins[j] + offset;
    }
  }
  return origins;
}

static bool keeps_weights(const ac_data *data, ac_symmetry s, bool *kept) {
  if (!data->weights) return true;
  const int64_t *origins = origins_under(s, data->grid->shape);
  const double *weights = data->weights->data;
  for (int64_t i = 0; origins && i < ac_shape_count(data->grid->shape); i++)
    *kept = *kept && fabs(weights[i] - weights[origins[i]]) <= 1e-5 * weights[i] + 1e-12;
  return origins;
}

static double spacing(const ac_axis *axis) {
  return axis->coordinates && axis->size > 1 ? axis->coordinates[1] - axis->coordinates[0] : 0;
}

// Why the physics lacks this kind of symmetry along the axis; NULL if it is not known to.
static const char *broken_by(const ac_data *data, const ac_value *options, int kind, int axis) {
  const ac_value *asymmetry = ac_get_boolean(options, "infer") ? data->source->asymmetry : NULL;
  const ac_value *axes = ac_value_get(asymmetry, ac_augment_options[kind].name);
  for (int i = 0; axes && i < axes->count; i++)
    if (strcmp(axes->items[i]->string, data->grid->axes[axis].field.name) == 0)
      return ac_get_string(asymmetry, "reason");
  return NULL;
}

static bool check_axis(const ac_data *data, const ac_value *options, int kind, int axis, int other, const char *path) {
  const ac_axis *a = &data->grid->axes[axis], *b = &data->grid->axes[other];
  const char *reason = broken_by(data, options, kind, axis);
  if (kind == ROLL && !may_be_periodic(a)) reason = "it is not periodic";
  bool same_ends = a->ends[0] == a->ends[1] && a->ends[0] == b->ends[0];
  if (kind != ROLL && !same_ends && (data->grid->states_boundary || ac_axis_wraps(a) != ac_axis_wraps(b)))
    reason = "the boundaries would change";
  if (a->size != b->size || fabs(spacing(a) - spacing(b)) > 1e-3 * fabs(spacing(a)))
    reason = ac_phrase("it differs from %s in size or spacing", b->field.name);
  bool kept = true;
  if (!reason && !keeps_weights(data, generator(kind, axis, other), &kept)) return false;
  if (!kept) reason = "the area weights would change (data.weights = \"none\" has none)";
  return !reason ||
         ac_refuse("%s: the axis %s does not suit, since %s; name the axes that do", path, a->field.name, reason);
}

// `true` stands for the axes that may wrap, for a roll, and for those that keep the area weights, for a mirror. It
// leaves out those along which the physics lacks the symmetry.
static bool choose_axes(const ac_data *data, const ac_value *options, int kind, const char *path, unsigned *axes) {
  const ac_value *given = ac_value_get(options, ac_augment_options[kind].name);
  const char *reason = NULL;
  for (int axis = 0; given && given->boolean && axis < data->grid->rank; axis++) {
    bool suits = kind != ROLL || may_be_periodic(&data->grid->axes[axis]);
    if (kind == FLIP && !keeps_weights(data, generator(kind, axis, axis), &suits)) return false;
    const char *broken = broken_by(data, options, kind, axis);
    if (broken) reason = broken;
    *axes |= (unsigned)(suits && !broken) << axis;
  }
  for (int i = 0; given && i < given->count; i++) {
    int axis = ac_grid_axis_named(data->grid, given->items[i]->string, path);
    if (axis < 0) return false;
    *axes |= 1u << axis;
  }
  if (!given || (given->kind == AC_BOOLEAN && !given->boolean) || __builtin_popcount(*axes) > (kind == ROTATE))
    return true;
  if (reason) return ac_refuse("%s: that is no symmetry of these data, since %s; remove this key", path, reason);
  return ac_refuse("%s: %s; remove this key", path, kind == ROTATE ? "a turn needs two axes" : "no axis suits it");
}

ac_augmentation *ac_augmentation_new(const ac_data *data, const ac_value *options, const char *path) {
  ac_augmentation *self = ac_object_new(sizeof *self, NULL);
  if (!self) return NULL;
  self->grid = data->grid->shape;
  for (int kind = 0; kind < KINDS; kind++) {
    const char *key = ac_augment_options[kind].name, *own = ac_phrase("%s.%s", path, key);
    unsigned *axes = &self->axes[kind];
    if (!choose_axes(data, options, kind, own, axes)) return NULL;
    for (int axis = 0; axis < data->grid->rank; axis++)
      if (*axes >> axis & 1 &&
          !check_axis(data, options, kind, axis, kind == ROTATE ? __builtin_ctz(*axes) : axis, own))
        return NULL;
  }
  const ac_layout *layout = data->layout;
  ac_fields groups[GROUPS] = {layout->roles[AC_STATE], layout->predicted, layout->roles[AC_FORCINGS],
                              layout->roles[AC_CONSTANTS]};
  for (int i = 0; i < GROUPS; i++)
    if (!(self->components[i] =
              ac_hold(self, ac_components_new(data->source, groups[i], options, self->axes[ROTATE], path))))
      return NULL;
  return self;
}

static int64_t draw(ac_stream stream, int64_t *position, int64_t choices) {
  return (int64_t)(ac_random_uniform(stream, (*position)++) * (double)choices);
}

// Every symmetry that the options allow is as likely as any other.
static ac_symmetry draw_symmetry(const ac_augmentation *self, ac_stream stream) {
  ac_symmetry s = AC_NO_SYMMETRY;
  int turning[AC_MAX_SPACE], count = 0;
  int64_t position = 0;
  for (int axis = 0; axis < self->grid.ndim; axis++) {
    if (!(self->axes[ROTATE] >> axis & 1)) continue;
    turning[count++] = axis;
    int other = turning[draw(stream, &position, count)];
    s.from[axis] = s.from[other];
    s.from[other] = axis;
    s.reversed[axis] = draw(stream, &position, 2);
  }
  if (count && ac_symmetry_mirrors(s)) s.reversed[turning[0]] = !s.reversed[turning[0]];
  for (int axis = 0; axis < self->grid.ndim; axis++) {
    if (self->axes[FLIP] >> axis & 1 && draw(stream, &position, 2)) s.reversed[axis] = !s.reversed[axis];
    if (self->axes[ROLL] >> axis & 1) s.shift[axis] = draw(stream, &position, self->grid.size[axis]);
  }
  return s;
}

// `x` is [..., *grid, channel].
static ac_tensor *transform(const ac_tensor *x, const ac_components *components, ac_symmetry s, const int64_t *origins,
                            int64_t points) {
  int64_t channels = x->shape.size[x->shape.ndim - 1];
  const float *in = ac_to_host(x, AC_FLOAT32);
  ac_tensor *result = ac_empty(x->shape, AC_FLOAT32, ac_cpu());
  if (!in || !result) return NULL;
  for (int c = 0; c < channels; c++) {
    ac_channel_origin channel = ac_components_origin(components, s, c);
    float *out = (float *)result->data + c;
    for (int64_t frame = 0; frame < ac_tensor_count(x); frame += points * channels)
      for (int64_t i = 0; i < points; i++)
        out[frame + i * channels] = channel.sign * in[frame + origins[i] * channels + channel.index];
  }
  return result;
}

ac_sample *ac_augment(const ac_augmentation *augmentation, const ac_sample *sample, ac_stream stream) {
  if (!augmentation || !sample) return NULL;
  ac_scope scope = ac_scope_enter();
  ac_symmetry s = draw_symmetry(augmentation, stream);
  const int64_t *origins = origins_under(s, augmentation->grid);
  ac_sample out = *sample;
  ac_tensor **fields[GROUPS] = {&out.input_fields, &out.output_fields, &out.forcing_fields, &out.constant_fields};
  bool ok = origins;
  for (int i = 0; ok && i < GROUPS; i++)
    ok = !*fields[i] || (*fields[i] = transform(*fields[i], augmentation->components[i], s, origins,
                                                ac_shape_count(augmentation->grid)));
  return ac_scope_return(scope, ok ? ac_sample_new(out) : NULL);
}
