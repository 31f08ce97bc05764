#include "core/simulators/parameters.h"

static ac_range range_of(const ac_value *list) {
  return (ac_range){.low = list->items[0]->number, .high = list->items[list->count - 1]->number};
}

const ac_value *ac_parameter_check(const ac_value *value, const char *path) {
  if ((value->count == 1 || value->count == 2) && range_of(value).low <= range_of(value).high) return value;
  return ac_refuse("%s: expected one number, or the lowest and then the highest of a range, not %s", path,
                   ac_value_describe(value));
}

bool ac_parameters_describe(const ac_simulator *simulator, ac_system *system) {
  const ac_option *schema = simulator->component.options;
  int options = 0;
  while (schema[options].name) options++;
  ac_fields *scalars = &system->scalars;
  *scalars = (ac_fields){.items = ac_array_new(options, sizeof(ac_field))};
  for (int i = 0; scalars->items && i < options; i++)
    if (schema[i].check == ac_parameter_check)
      scalars->items[scalars->count++] = (ac_field){.name = schema[i].name, .long_name = schema[i].help};
  return scalars->items;
}

// A trajectory's place when all are sorted by a random key: a shuffle that needs no shared memory.
static int64_t stratum_of(ac_stream keys, int64_t index, int64_t count) {
  ac_stream own = ac_stream_split(keys, index);
  int64_t place = 0;
  for (int64_t other = 0; other < count; other++) place += ac_stream_split(keys, other) < own;
  return place;
}

static double draw_fraction(const ac_simulation *simulation, const char *name) {
  double fraction = ac_random_uniform(ac_stream_named(simulation->stream, name), 0);
  if (simulation->attempt > 0) return fraction;
  int64_t count = ac_get_integer(simulation->options, "trajectories");
  ac_stream strata = ac_stream_named((ac_stream)ac_get_integer(simulation->options, "seed"), "strata");
  return ((double)stratum_of(ac_stream_named(strata, name), simulation->index, count) + fraction) / (double)count;
}

void ac_parameters_draw(const ac_simulator *simulator, const ac_simulation *simulation, const ac_range *defaults) {
  int count = 0;
  for (const ac_option *option = simulator->component.options; option->name; option++) {
    if (option->check != ac_parameter_check) continue;
    const ac_value *given = ac_value_get(simulation->options, option->name);
    ac_range range = given ? range_of(given) : defaults[count];
    double fraction = range.low < range.high ? draw_fraction(simulation, option->name) : 0;
    simulation->scalars[count++] = (float)(range.low + fraction * (range.high - range.low));
  }
}
