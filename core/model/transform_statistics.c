// Fitting transforms to the training part: their domains, the normals, and the statistics of what they give.
#include <string.h>

#include "core/base/log.h"
#include "core/data/statistics.h"
#include "core/model/transforms.h"

// Every rank holds the normals, and every checkpoint is written with them.
static const double MOST_NORMALS_BYTES = 5e8;

static const char *describe_phases(ac_phases phases) {
  if (phases.year_bins > 1) return phases.day_bins > 1 ? "by time of year and of day" : "by time of year";
  return phases.day_bins > 1 ? "by time of day" : "the mean at each point";
}

bool ac_transforms_check_data(const ac_transforms *transforms, const ac_data *data, const ac_value *config) {
  static const char *const stages[] = {"autoencoder", "train"};
  if (!transforms) return true;
  const char *normalization = ac_get_string(config, "normalization");
  if (normalization && strcmp(normalization, "file") == 0)
    return ac_refuse("normalization: the file's figures are not those of the transformed fields; use \"data\", or "
                     "remove transform");
  if (!transforms->anomalies) return true;
  for (int i = 0; i < AC_COUNT(stages); i++)
    if (ac_value_get(ac_value_get(config, stages[i]), "augment"))
      return ac_refuse("%s.augment: it moves the fields off the climatology that their anomalies are taken from; "
                       "remove this key, or the transform \"anomaly\"",
                       stages[i]);
  ac_phases phases;
  double bytes = 0;
  if (!ac_normals_plan(data, transforms->anomalies, &phases, &bytes)) return false;
  if (bytes <= MOST_NORMALS_BYTES) return true;
  return ac_refuse("transform: the climatology for \"anomaly\" (%s) would take %s of every checkpoint, and the limit "
                   "is %s; take fewer fields as anomalies, or use data.coarsen or data.region",
                   describe_phases(phases), ac_phrase_bytes(bytes), ac_phrase_bytes(MOST_NORMALS_BYTES));
}

static bool check_domain(const char *name, ac_field_transform field, double least, double most) {
  if (field.kind == AC_SQRT && least < -AC_ZERO_SLACK * fabs(most))
    return ac_refuse("transform.%s: it falls to %g in the training part, which has no square root; use { type = "
                     "\"log\", offset = x } with x above %g, or remove this key",
                     name, least, -least);
  bool is_logarithm = field.kind == AC_LOG || field.kind == AC_LOG1P;
  if (!is_logarithm || (float)least + (float)field.offset > 0) return true;
  return ac_refuse("transform.%s: it falls to %g in the training part, where log(%s + %g) has no value; use { type = "
                   "\"log\", offset = x } with x above %g%s",
                   name, least, name, field.offset, 0 - least, least == 0 ? ", or \"sqrt\" or \"log1p\"" : "");
}

static bool check_domains(const ac_field_transform *transforms, ac_fields fields, const ac_tensor *least,
                          const ac_tensor *most) {
  for (int i = 0; i < fields.count; i++)
    if (!check_domain(fields.items[i].name, transforms[i], ((const double *)least->data)[i],
                      ((const double *)most->data)[i]))
      return false;
  return true;
}

static ac_value *add_normals(ac_value *table, const ac_transforms *planned, const ac_data *data) {
  int *fields = ac_array_new(planned->anomalies, sizeof *fields), count = 0;
  ac_phases phases;
  double bytes = 0;
  if (!table || !fields || !ac_normals_plan(data, planned->anomalies, &phases, &bytes)) return NULL;
  for (int i = 0; i < data->layout->predicted.count; i++)
    if (planned->fields[i].kind == AC_ANOMALY) fields[count++] = i;
  ac_log("transform: anomalies are from the training part's climatology (%s, %s)", describe_phases(phases),
         ac_phrase_bytes(bytes));
  return ac_value_merge(table, "", ac_normals_measure(data, fields, count));
}

typedef struct {
  const ac_transforms *transforms;
  const ac_data *data;
} measuring;

static ac_tensor *transform_frame(const void *context, ac_start at, ac_tensor *frame) {
  const measuring *m = context;
  const ac_layout *layout = m->data->layout;
  double time = ac_data_time(m->data, at);
  frame = ac_reshape_axes(frame, 0, 0, AC_SHAPE(1));
  ac_tensor *predicted = ac_slice(frame, -1, 0, layout->predicted.count);
  ac_tensor *forcings = ac_slice(frame, -1, layout->predicted.count, layout->roles[AC_FORCINGS].count);
  return ac_concat(AC_TENSORS(ac_transforms_apply(m->transforms, predicted, (ac_frame_times){.starts = &time}),
                              ac_transforms_apply_to_forcings(m->transforms, forcings)),
                   -1);
}

static ac_value *measure(const ac_value *option, ac_data *data, const ac_value *measured) {
  static const char *const replaced[] = {"mean", "std", "change", "forcing_mean", "forcing_std"};
  const ac_layout *layout = data->layout;
  const ac_transforms *planned = ac_transforms_new(option, layout, NULL, ac_cpu());
  if (!planned) return NULL;
  if (!check_domains(planned->fields, layout->predicted, ac_table_tensor(measured, "min"),
                     ac_table_tensor(measured, "max")))
    return NULL;
  if (layout->roles[AC_FORCINGS].count &&
      !check_domains(planned->fields + layout->predicted.count, layout->roles[AC_FORCINGS],
                     ac_table_tensor(measured, "forcing_min"), ac_table_tensor(measured, "forcing_max")))
    return NULL;
  ac_value *table = ac_value_merge(ac_value_table(), "", measured);
  table = ac_value_set(table, "physical_mean", ac_value_get(measured, "mean"));
  table = ac_value_set(table, "physical_std", ac_value_get(measured, "std"));
  if (planned->anomalies) table = add_normals(table, planned, data);
  if (!table) return NULL;

  measuring context = {.transforms = ac_transforms_new(option, layout, table, ac_cpu()), .data = data};
  if (!context.transforms) return NULL;
  const ac_value *again = ac_statistics_of_edited(data, (ac_frame_edit){.apply = transform_frame, .context = &context});
  if (!again) return NULL;
  // Smoothing leaves anomalies a small mean, but a network that gives 0 should forecast the climatology itself.
  double *means = ac_table_tensor(again, "mean")->data;
  for (int i = 0; i < layout->predicted.count; i++)
    if (planned->fields[i].kind == AC_ANOMALY) means[i] = 0;
  for (int i = 0; i < AC_COUNT(replaced); i++)
    table = ac_value_set(table, replaced[i], ac_value_get(again, replaced[i]));
  return table;
}

ac_value *ac_transforms_measure(const ac_value *option, ac_data *data, const ac_value *measured) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, measured ? measure(option, data, measured) : NULL);
}
