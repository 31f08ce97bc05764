#include "core/model/normalization.h"

static const ac_value *check_numbers(const ac_value *value, const char *path) {
  static const ac_option any = {.name = "", .type = AC_OPTION_NUMBER},
                         positive = {.name = "", .type = AC_OPTION_NUMBER, AC_POSITIVE};
  const ac_option *rule = strcmp(path + strlen(path) - 3, "std") == 0 ? &positive : &any;
  if (value->kind != AC_LIST && value->kind != AC_TABLE) return ac_option_check(rule, value, path);
  for (int i = 0; i < value->count; i++)
    if (!ac_option_check(rule, value->items[i], path)) return NULL;
  return value;
}

static const ac_option keyword = {.name = "", .type = AC_OPTION_STRING, AC_CHOICES("data", "file", "none")};
#define PER_FIELD .takes = "a number, a list, or a table by field", .check = check_numbers
const ac_option ac_normalization_options[] = {
    {.name = "mean", .type = AC_OPTION_CUSTOM, .help = "is subtracted from each field", .required = true, PER_FIELD},
    {.name = "std", .type = AC_OPTION_CUSTOM, .help = "then divides it", .required = true, PER_FIELD},
    {.name = "output_mean",
     .type = AC_OPTION_CUSTOM,
     .help = "is added to the network's scaled output; by default mean, or 0 with residual",
     PER_FIELD},
    {.name = "output_std",
     .type = AC_OPTION_CUSTOM,
     .help = "scales the network's output; by default std, or with residual the typical change",
     PER_FIELD},
    {0},
};

const ac_value *ac_normalization_check(const ac_value *value, const char *path) {
  return value->kind == AC_STRING ? ac_option_check(&keyword, value, path)
                                  : ac_options_check(ac_normalization_options, value, path);
}

static ac_tensor *stated(const ac_value *table, const char *key, ac_fields fields) {
  const ac_value *given = ac_value_get(table, key);
  bool single = given->kind != AC_LIST && given->kind != AC_TABLE;
  ac_tensor *out = ac_empty(AC_SHAPE(fields.count), AC_FLOAT64, ac_cpu());
  for (int i = 0; out && i < fields.count; i++) {
    const ac_value *item = single                         ? given
                           : given->count != fields.count ? NULL
                           : given->keys                  ? ac_value_get(given, fields.items[i].name)
                                                          : given->items[i];
    if (!item)
      return ac_refuse("normalization.%s: expected one number, or one for each of %s; got %s", key,
                       ac_names_join(AC_FIELD_NAMES(fields)), ac_value_describe(given));
    ((double *)out->data)[i] = item->number;
  }
  return out;
}

bool ac_normalization_check_fields(const ac_value *options, const ac_layout *layout) {
  const ac_value *choice = ac_value_get(options, "normalization");
  for (int i = 0; i < choice->count; i++)
    if (!stated(choice, choice->keys[i], layout->predicted)) return false;
  return true;
}

static ac_value *make_neutral(ac_value *table, const char *prefix) {
  const char *mean = ac_text("%smean", prefix);
  const ac_tensor *like = mean ? ac_table_tensor(table, mean) : NULL;
  if (!like) return NULL;
  ac_shape shape = like->shape;
  table = ac_table_put(table, mean, ac_zeros(shape, AC_FLOAT64, ac_cpu()));
  return ac_table_put(table, ac_text("%sstd", prefix), ac_full(shape, 1, AC_FLOAT64, ac_cpu()));
}

// The first `count` channels of `head`, then the rest of `tail`.
static ac_tensor *splice(ac_tensor *head, ac_tensor *tail, int64_t count) {
  if (!tail) return NULL;
  return ac_concat(AC_TENSORS(ac_slice(head, 0, 0, count), ac_slice(tail, 0, count, tail->shape.size[0] - count)), 0);
}

ac_value *ac_normalization_choose(const ac_value *options, const ac_layout *layout, const ac_value *measured) {
  if (!measured) return NULL;
  const ac_value *choice = ac_value_get(options, "normalization");
  bool none = choice->kind == AC_STRING && strcmp(choice->string, "none") == 0;
  ac_value *table = ac_value_table();
  for (int i = 0; i < measured->count; i++)
    if (strcmp(measured->keys[i], "change") != 0) table = ac_value_set(table, measured->keys[i], measured->items[i]);
  if (none || choice->kind == AC_TABLE) table = ac_value_set(table, "data_std", ac_value_get(measured, "std"));
  if (none) table = make_neutral(make_neutral(make_neutral(table, ""), "forcing_"), "constant_");
  if (none || !ac_get_boolean(options, "normalize_scalars")) table = make_neutral(table, "scalar_");
  for (int i = 0; choice->kind == AC_TABLE && table && i < 2; i++)
    table = ac_table_put(table, ac_normalization_options[i].name,
                         stated(choice, ac_normalization_options[i].name, layout->predicted));
  if (!table) return NULL;

  int64_t changing = ac_get_boolean(options, "residual") && !none ? layout->roles[AC_STATE].count : 0;
  ac_tensor *zeros = ac_zeros(AC_SHAPE(changing), AC_FLOAT64, ac_cpu());
  table = ac_table_put(table, "output_mean", splice(zeros, ac_table_tensor(table, "mean"), changing));
  table = ac_table_put(table, "output_std",
                       splice(ac_table_tensor(measured, "change"), ac_table_tensor(table, "std"), changing));
  for (int i = 2; table && i < 4; i++)
    if (ac_value_get(choice, ac_normalization_options[i].name))
      table = ac_table_put(table, ac_normalization_options[i].name,
                           stated(choice, ac_normalization_options[i].name, layout->predicted));
  return table;
}

static ac_tensor *entry(const ac_value *statistics, const char *name, ac_shape shape) {
  ac_tensor *x = name ? ac_table_tensor(statistics, name) : NULL;
  if (!name || (x && ac_shape_equal(x->shape, shape))) return x;
  return ac_refuse("the statistic %s should have the shape %s", name, ac_shape_text(shape));
}

static ac_scaling scaling_named(const ac_value *statistics, const char *prefix, int64_t channels) {
  return (ac_scaling){entry(statistics, ac_text("%smean", prefix), AC_SHAPE(channels)),
                      entry(statistics, ac_text("%sstd", prefix), AC_SHAPE(channels))};
}

static bool place(ac_normalization *owner, ac_scaling *scaling, ac_device *device) {
  scaling->mean = ac_hold(owner, ac_to(ac_cast(scaling->mean, AC_FLOAT32), device));
  scaling->std = ac_hold(owner, ac_to(ac_cast(scaling->std, AC_FLOAT32), device));
  return scaling->mean && scaling->std;
}

static bool place_latent(ac_normalization *n, const ac_value *statistics, int64_t channels, bool residual,
                         ac_device *device) {
  n->latent = n->latent_output = (ac_scaling){ac_zeros(AC_SHAPE(channels), AC_FLOAT64, ac_cpu()),
                                              ac_full(AC_SHAPE(channels), 1, AC_FLOAT64, ac_cpu())};
  if (ac_value_get(statistics, "latent_mean")) {
    n->latent = scaling_named(statistics, "latent_", channels);
    if (residual) n->latent_output.std = entry(statistics, "latent_change", AC_SHAPE(channels));
  }
  return place(n, &n->latent, device) && place(n, &n->latent_output, device);
}

// Half the range is allowed beyond each end. Checkpoints of format 1 have no range, and rain's tail is long.
static bool place_range(ac_normalization *n, const ac_value *statistics, int64_t predicted, ac_device *device) {
  enum { UNUSUAL_DEVIATIONS = 30 };
  ac_scaling range = {.mean = n->predicted.mean};
  if (ac_value_get(statistics, "max")) {
    ac_tensor *least = entry(statistics, "min", AC_SHAPE(predicted)),
              *most = entry(statistics, "max", AC_SHAPE(predicted));
    range.mean = ac_multiply_number(ac_add(least, most), 0.5);
    range.std = ac_subtract(most, least);
    range.std = ac_multiply(range.std, ac_divide(range.std, range.std)); // NaN, and so no limit, for a constant field
  } else {
    bool mean_is_measured = !ac_value_get(statistics, "data_std");
    range.std = ac_multiply_number(n->deviation, mean_is_measured ? UNUSUAL_DEVIATIONS : NAN);
  }
  if (!place(n, &range, device)) return false;
  n->middle = range.mean;
  n->reach = range.std;
  return true;
}

ac_normalization *ac_normalization_new(const ac_value *statistics, const ac_layout *layout, bool residual,
                                       int64_t latent, ac_device *device) {
  ac_normalization *n = statistics ? ac_object_new(sizeof *n, NULL) : NULL;
  if (!n) return NULL;
  int64_t state = layout->roles[AC_STATE].count, predicted = layout->predicted.count, changing = residual ? state : 0;
  n->predicted = scaling_named(statistics, "", predicted);
  n->state = (ac_scaling){ac_slice(n->predicted.mean, 0, 0, state), ac_slice(n->predicted.std, 0, 0, state)};
  n->forcings = scaling_named(statistics, "forcing_", ac_layout_forcing_channels(layout));
  n->constants = scaling_named(statistics, "constant_", layout->roles[AC_CONSTANTS].count);
  n->scalars = scaling_named(statistics, "scalar_", layout->roles[AC_SCALARS].count);
  ac_scaling output = scaling_named(statistics, "output_", predicted);
  ac_tensor *centre = splice(ac_zeros(AC_SHAPE(changing), AC_FLOAT64, ac_cpu()), n->predicted.mean, changing);
  n->output = (ac_scaling){ac_divide(ac_subtract(output.mean, centre), n->predicted.std),
                           ac_divide(output.std, n->predicted.std)};
  ac_tensor *climatology = entry(statistics, "climatology", ac_shape_join(layout->grid->shape, AC_SHAPE(predicted)));
  n->climatology = ac_hold(n, ac_to(ac_cast(climatology, AC_FLOAT32), device));
  if (ac_value_get(statistics, "area") &&
      !(n->area = ac_hold(n, ac_to(ac_cast(entry(statistics, "area", layout->grid->shape), AC_FLOAT32), device))))
    return NULL;
  ac_scaling *all[] = {&n->predicted, &n->state, &n->forcings, &n->constants, &n->scalars, &n->output};
  if (latent && !place_latent(n, statistics, latent, residual, device)) return NULL;
  for (int i = 0; i < AC_COUNT(all); i++)
    if (!place(n, all[i], device)) return NULL;
  n->deviation =
      ac_value_get(statistics, "data_std")
          ? ac_hold(n, ac_to(ac_cast(entry(statistics, "data_std", AC_SHAPE(predicted)), AC_FLOAT32), device))
          : n->predicted.std;
  return n->climatology && n->deviation && place_range(n, statistics, predicted, device) ? n : NULL;
}

ac_tensor *ac_normalize(ac_tensor *x, ac_scaling scaling) {
  ac_scope scope = ac_scope_enter();
  x = ac_divide(ac_subtract(ac_cast(x, AC_FLOAT32), scaling.mean), scaling.std);
  return ac_scope_return(scope, ac_fill_missing_number(x, 0));
}

ac_tensor *ac_denormalize(ac_tensor *x, ac_scaling scaling) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, ac_add(ac_multiply(x, scaling.std), scaling.mean));
}
