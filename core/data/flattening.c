// Refusing a field whose variation is lost when it is rounded to float32, as that of 1e5 ± 0.001 is. Once rounded it
// looks like a constant, so a field that does is read again, less its usual value.
#include <float.h>

#include "core/base/log.h"
#include "core/data/screen_parts.h"
#include "core/source/whereabouts.h"

// With fewer steps of float32 across its range, rounding is about a hundredth of a field's deviation, or more.
enum { FEWEST_STEPS = 256, MOST_PROBES = 8 };
// Variation below this share of the value is a solver's own rounding.
static const double NOISE = 1e-11;

static bool is_stored_as_float32(const ac_screen *screen, ac_slot field, const ac_extreme *seen) {
  ac_start at = {seen->first.trajectory, seen->first.frame};
  const ac_packing *packing =
      ac_source_stored_packing(screen->data->source, at, seen->first.source ? -1 : field.channel);
  return packing && packing->type == AC_FLOAT32 && packing->scale == 1 && packing->offset == 0;
}

// A round number amid the values of a field that may be flattened; otherwise 0.
static double find_origin(const ac_screen *screen, int slot, const ac_extremes *extremes) {
  ac_slot field = ac_screen_slot(screen, slot);
  if (!field.name || field.role == AC_ROLES || !extremes->values) return 0;
  if (ac_value_get(ac_value_get(screen->data->options, "offset"), field.name)) return 0;
  if (field.role == AC_CONSTANTS && ac_data_is_auxiliary(screen->data->options, field.name)) return 0;
  const ac_extreme *low = extremes->tails[AC_LOW_END].items, *high = extremes->tails[AC_HIGH_END].items;
  double middle = (low->value + high->value) / 2, width = FEWEST_STEPS * FLT_EPSILON * fabs(middle) / 2;
  if (!(high->value - low->value < width) || is_stored_as_float32(screen, field, low)) return 0;
  double unit = pow(10, floor(log10(width)));
  return round(middle / unit) * unit;
}

// Opening them again would repeat what the readers have logged.
static ac_source *open_shifted(const ac_screen *screen, const double *origins) {
  const ac_data *data = screen->data;
  ac_request *request = ac_object_new(sizeof *request, NULL);
  if (!request) return NULL;
  *request = *data->source->request;
  ac_value *offsets = ac_value_table();
  if (request->packing.offsets) offsets = ac_value_merge(offsets, "", request->packing.offsets);
  for (int slot = 0; slot < screen->slots; slot++)
    if (origins[slot] != 0) offsets = ac_set_number(offsets, ac_screen_slot(screen, slot).name, -origins[slot]);
  request->packing.offsets = offsets;
  ac_observer observer = ac_observer_set((ac_observer){0});
  ac_source *source = offsets ? ac_source_open_request(data->options, request) : NULL;
  ac_observer_set(observer);
  return source ? ac_source_finest(source) : NULL;
}

typedef struct {
  ac_value_range range;
  double loss; // the most that rounding to float32 would move a value
} detail;

static bool add_detail(ac_source *shifted, ac_slot field, ac_start at, double origin, detail *found) {
  int64_t points = field.role == AC_SCALARS ? 1 : ac_source_points(shifted);
  bool varies = field.role < AC_CONSTANTS;
  int step = varies ? 1 : field.role == AC_SCALARS ? shifted->scalars.count : shifted->constants.count;
  float *values = ac_array_new(points * step, sizeof *values);
  if (!values) return false;
  bool read = varies ? ac_source_read(shifted, at.trajectory, at.frame, 1, &field.channel, 1, values)
              : field.role == AC_SCALARS ? ac_source_read_scalars(shifted, at.trajectory, values)
                                         : ac_source_read_constants(shifted, at.trajectory, values);
  for (int64_t i = 0; read && i < points; i++) {
    double own = values[i * step + (varies ? 0 : field.channel)], whole = origin + own;
    found->range = (ac_value_range){.low = fmin(found->range.low, own), .high = fmax(found->range.high, own)};
    found->loss = fmax(found->loss, fabs(whole - (float)whole));
  }
  return read;
}

// A few frames, from the first of the training part to its last.
static bool probe(const ac_data *data, ac_source *shifted, ac_slot field, double origin, detail *found) {
  const ac_frame_range *ranges = data->split->parts[AC_PART_TRAIN];
  int64_t total = 0, passed = 0, trajectory = 0;
  for (int64_t i = 0; i < shifted->trajectories; i++) total += ranges[i].end - ranges[i].first;
  for (int i = 0; i < MOST_PROBES; i++) {
    int64_t index = (total - 1) * i / (MOST_PROBES - 1);
    for (; index >= passed + ranges[trajectory].end - ranges[trajectory].first; trajectory++)
      passed += ranges[trajectory].end - ranges[trajectory].first;
    ac_start at = {trajectory, ranges[trajectory].first + index - passed};
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, add_detail(shifted, field, at, origin, found))) return false;
  }
  return true;
}

static bool check_field(const ac_data *data, ac_source *shifted, ac_slot field, double origin) {
  detail found = {.range = {.low = INFINITY, .high = -INFINITY}};
  if (!probe(data, shifted, field, origin, &found)) return false;
  double range = found.range.high - found.range.low;
  if (!(range > NOISE * fabs(origin)) || found.loss < range / (4 * FEWEST_STEPS)) return true;
  double unit = pow(10, ceil(log10(range)) + 1);
  origin = round((origin + found.range.low + range / 2) / unit) * unit;
  double offset = (field.role < AC_CONSTANTS ? ac_get_number(data->options, "offset") : 0) - origin;
  const char *key = ac_name_as_key(field.name);
  return ac_refuse("%s: \"%s\" varies by only %.3g about %.14g, and float32 would move it by up to %.3g; take that "
                   "value off with data.offset = { %s = %.14g }, or accept the loss with data.offset = { %s = 0 }",
                   data->source->name, field.name, range, origin, found.loss, key, offset, key);
}

bool ac_screen_check_flattened(const ac_screen *screen, const ac_extremes *extremes) {
  double *origins = ac_array_new(screen->slots, sizeof *origins);
  if (!origins) return false;
  bool suspects = false;
  for (int slot = 0; slot < screen->slots; slot++) {
    origins[slot] = find_origin(screen, slot, &extremes[slot]);
    suspects = suspects || origins[slot] != 0;
  }
  if (!suspects) return true;
  ac_source *shifted = open_shifted(screen, origins);
  for (int slot = 0; shifted && slot < screen->slots; slot++)
    if (origins[slot] != 0 && !check_field(screen->data, shifted, ac_screen_slot(screen, slot), origins[slot]))
      return false;
  return shifted;
}
