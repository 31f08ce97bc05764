#include "core/source/components.h"

#include <string.h>

typedef struct {
  int order, axes[2];                        // 0 for a scalar, 1 for a vector's component, 2 for a tensor's
  int partners[AC_MAX_SPACE * AC_MAX_SPACE]; // the channel of each component of the same field, or -1
  bool pseudo;
} channel_kind;

struct ac_components {
  int rank, count;
  channel_kind kinds[];
};

bool ac_symmetry_mirrors(ac_symmetry symmetry) {
  bool odd = false;
  for (int i = 0; i < AC_MAX_SPACE; i++) {
    odd ^= symmetry.reversed[i];
    for (int j = 0; j < i; j++) odd ^= symmetry.from[j] > symmetry.from[i];
  }
  return odd;
}

static bool has_any(const char *text, const char *const *words) {
  while (*words && !strcasestr(text, *words)) words++;
  return *words;
}

bool ac_field_is_pseudo(const ac_field *field) {
  static const char *const handed[] = {"vorticity",          "streamfunction", "stream_function",
                                       "stream function",    "helicity",       "coriolis_parameter",
                                       "coriolis parameter", "curl",           NULL};
  static const char *const unsigned_forms[] = {"square", "magnitude", "variance", "modulus", "absolute value", NULL};
  // A standard name is exact, so it alone decides. ECMWF writes "unknown" for none.
  bool is_standard = *field->standard_name && strcmp(field->standard_name, "unknown") != 0;
  const char *name = is_standard ? field->standard_name : ac_phrase("%s %s", field->name, field->long_name);
  return has_any(name, handed) && !has_any(name, unsigned_forms);
}

const ac_value *ac_components_check_vectors(const ac_value *value, const char *path) {
  if (value->kind == AC_TABLE && !(value = AC_LIST_OF(value))) return NULL;
  bool valid = value->kind == AC_LIST;
  for (int i = 0; valid && i < value->count; i++) {
    valid = value->items[i]->kind == AC_TABLE;
    for (int j = 0; valid && j < value->items[i]->count; j++) valid = value->items[i]->items[j]->kind == AC_STRING;
  }
  return valid ? value
               : ac_refuse("%s: expected each vector's fields by axis, as in { { x = \"u\", y = \"v\" } }; got %s",
                           path, ac_value_describe(value));
}

// `names` has `rank` or `rank` squared entries, which may be NULL.
static void declare(ac_components *self, ac_fields fields, const char *const *names, int count) {
  channel_kind kind = {.order = count == self->rank ? 1 : 2};
  for (int i = 0; i < count; i++) kind.partners[i] = names[i] ? ac_names_find(AC_FIELD_NAMES(fields), names[i]) : -1;
  for (int i = 0; i < count; i++) {
    kind.axes[0] = i % self->rank, kind.axes[1] = i / self->rank;
    if (kind.partners[i] >= 0) self->kinds[kind.partners[i]] = kind;
  }
}

static bool check_known(const ac_source *source, const char *name, const char *path, const char *key) {
  return ac_names_find(AC_FIELD_NAMES(source->fields), name) >= 0 ||
         ac_names_find(AC_FIELD_NAMES(source->constants), name) >= 0 ||
         ac_refuse("%s.%s: %s has no field \"%s\"; %s", path, key, source->name, name,
                   ac_names_suggest(AC_FIELD_NAMES(source->fields), name));
}

static bool declare_given(ac_components *self, const ac_source *source, ac_fields fields, const ac_value *options,
                          const char *path) {
  const ac_value *vectors = ac_value_get(options, "vectors"), *pseudoscalars = ac_value_get(options, "pseudoscalars");
  for (int i = 0; vectors && i < vectors->count; i++) {
    const ac_value *vector = vectors->items[i];
    const char *names[AC_MAX_SPACE] = {0};
    for (int j = 0; j < vector->count; j++) {
      int axis = ac_grid_axis_named(source->grid, vector->keys[j], ac_phrase("%s.vectors", path));
      if (axis < 0 || !check_known(source, names[axis] = vector->items[j]->string, path, "vectors")) return false;
    }
    declare(self, fields, names, self->rank);
  }
  for (int i = 0; pseudoscalars && i < pseudoscalars->count; i++) {
    if (!check_known(source, pseudoscalars->items[i]->string, path, "pseudoscalars")) return false;
    int channel = ac_names_find(AC_FIELD_NAMES(fields), pseudoscalars->items[i]->string);
    if (channel >= 0) self->kinds[channel].pseudo = true;
  }
  return true;
}

static bool can_turn(const channel_kind *kind, int rank, unsigned turning) {
  for (int i = 0; kind->order && i < (kind->order == 1 ? rank : rank * rank); i++) {
    bool reached = true;
    for (int k = 0; k < kind->order; k++) {
      int axis = k ? i / rank : i % rank;
      reached = reached && (axis == kind->axes[k] || (turning >> axis & turning >> kind->axes[k] & 1));
    }
    if (reached && kind->partners[i] < 0) return false;
  }
  return true;
}

ac_components *ac_components_new(const ac_source *source, ac_fields fields, const ac_value *options, unsigned turning,
                                 const char *path) {
  ac_components *self = ac_object_new(sizeof *self + (size_t)fields.count * sizeof *self->kinds, NULL);
  if (!self) return NULL;
  self->rank = source->grid->rank, self->count = fields.count;
  for (int i = 0; source->vectors && i < source->vectors->count; i++) {
    const ac_value *list = source->vectors->items[i];
    const char *names[AC_MAX_SPACE * AC_MAX_SPACE];
    if (list->count != self->rank && list->count != self->rank * self->rank) continue;
    for (int j = 0; j < list->count; j++) names[j] = list->items[j]->string;
    declare(self, fields, names, list->count);
  }
  if (!declare_given(self, source, fields, options, path)) return NULL;
  for (int i = 0; ac_get_boolean(options, "infer") && i < fields.count; i++)
    self->kinds[i].pseudo = self->kinds[i].pseudo || ac_field_is_pseudo(&fields.items[i]);
  for (int i = 0; i < fields.count; i++)
    if (!can_turn(&self->kinds[i], self->rank, turning))
      return ac_refuse("%s.rotate: a turn mixes %s with its other components; use all of them, and in one role", path,
                       fields.items[i].name);
  return self;
}

ac_channel_origin ac_components_origin(const ac_components *components, ac_symmetry symmetry, int channel) {
  if (channel >= components->count) return (ac_channel_origin){channel, 1};
  const channel_kind *kind = &components->kinds[channel];
  bool negated = kind->pseudo && ac_symmetry_mirrors(symmetry);
  int partner = 0;
  for (int k = kind->order - 1; k >= 0; k--) {
    negated ^= symmetry.reversed[kind->axes[k]];
    partner = partner * components->rank + symmetry.from[kind->axes[k]];
  }
  return (ac_channel_origin){kind->order ? kind->partners[partner] : channel, negated ? -1.0f : 1.0f};
}
