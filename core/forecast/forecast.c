// The forecast stage: an ensemble streamed into forecast.nc.
#include "core/forecast/forecast.h"
#include "core/backend/profile.h"
#include "core/base/file.h"
#include "core/ensemble/calibrated.h"
#include "core/ensemble/point.h"
#include "core/forecast/forecast_file.h"

static const ac_value *check_write(const ac_value *list, const char *path) {
  return list->count ? list : ac_refuse("%s: the list is empty; name members, mean, spread or bounds", path);
}

const ac_option ac_forecast_options[] = {
    {.name = "starts",
     .type = AC_OPTION_CUSTOM,
     .fallback = "[-1]",
     .help = "the last input frame of each forecast; -1 is the newest",
     .takes = "a list, each a frame, { trajectory, frame }, a date or { from, to, every }",
     .check = ac_starts_check},
    {.name = "leads", .type = AC_OPTION_INTEGER, .fallback = "1", .help = "frames to predict", AC_RANGE(1, 1e8)},
    AC_ENSEMBLE_OPTIONS,
    {.name = "forcing_path",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_STRING,
     .help = "files with the forcings of the leads, matched by date",
     .list = true},
    {.name = "write",
     .type = AC_OPTION_STRING,
     .help = "what forecast.nc holds; by default the members, and any calibrated bounds",
     .list = true,
     AC_CHOICES("members", "mean", "spread", "bounds"),
     .check = check_write},
    {0},
};

ac_ensemble *ac_forecast_plan(ac_model *model, ac_data *data, const ac_value *options, int64_t seed) {
  if (!model || !data || !options) return NULL;
  const ac_value *paths = ac_value_get(options, "forcing_path");
  if (paths) data = ac_data_with_forcings(data, paths);
  if (!data) return ac_explain("forecast.forcing_path");
  const ac_starts *starts = ac_starts_listed(data, ac_value_get(options, "starts"), NULL, 0, "forecast.starts");
  if (!starts) return NULL;
  return ac_ensemble_new(model, data, starts, ac_get_integer(options, "leads"), options, "forecast", seed);
}

static bool asks_for(const ac_value *options, const char *name) {
  const ac_value *write = ac_value_get(options, "write");
  for (int i = 0; write && i < write->count; i++)
    if (strcmp(write->items[i]->string, name) == 0) return true;
  return false;
}

// The members and any bounds are written unless `write` leaves them out.
static bool writes_by_default(const ac_value *options, const char *name) {
  return !ac_value_get(options, "write") || asks_for(options, name);
}

bool ac_forecast_check(const ac_ensemble *ensemble, const ac_value *options, const ac_value *calibration) {
  if (asks_for(options, "spread") && ensemble->members < 2)
    return ac_refuse("forecast.write: one member has no spread; raise forecast.members");
  if (!asks_for(options, "bounds")) return true;
  if (!calibration)
    return ac_refuse("forecast.write: bounds need a calibrated model; add calibrate = {} to the config");
  const char *mismatch = ac_calibration_mismatch(calibration, ensemble);
  return !mismatch ||
         ac_refuse("forecast.write: there are no bounds, since %s; match that, or calibrate again", mismatch);
}

double ac_forecast_bytes(const ac_ensemble *ensemble, const ac_value *options, const ac_value *calibration) {
  double rows = asks_for(options, "mean") + asks_for(options, "spread");
  if (writes_by_default(options, "members")) rows += (double)ensemble->members;
  if (calibration && writes_by_default(options, "bounds") && !ac_calibration_mismatch(calibration, ensemble))
    rows += 2 * ac_value_get(calibration, "levels")->count;
  double frames = (double)ensemble->starts->count * (double)ensemble->leads;
  double values = (double)ac_shape_count(ensemble->data->grid->shape) * ensemble->model->layout->predicted.count;
  return rows * frames * values * sizeof(float);
}

typedef struct {
  ac_forecast_file *file;
  ac_forecast_layout layout;
  const double *margins; // [level, calibrated_leads, channel]
  int64_t calibrated_leads;
  ac_point point;
  float *rows[AC_PRODUCTS]; // of all but the members: [row, *space, channel]
  int64_t size;             // of a row
} output;

static bool has_summaries(const ac_forecast_layout *layout) { return layout->mean || layout->spread || layout->levels; }

static bool write_summaries(output *out, int64_t start, int64_t lead, const float *members) {
  const ac_value *levels = out->layout.levels;
  int64_t channels = out->layout.fields.count;
  for (int64_t at = 0; at < out->size; at++) {
    ac_point_take(&out->point, members + at, out->size);
    if (out->layout.mean) out->rows[AC_MEAN][at] = (float)out->point.mean;
    if (out->layout.spread) out->rows[AC_SPREAD][at] = (float)sqrt(out->point.variance);
    if (levels) ac_point_sort(&out->point);
    for (int64_t k = 0; levels && k < levels->count; k++) {
      double lower = 0, upper = 0, margin = out->margins[(k * out->calibrated_leads + lead) * channels + at % channels];
      ac_point_interval(&out->point, levels->items[k]->number, &lower, &upper);
      out->rows[AC_LOWER][k * out->size + at] = (float)(lower - margin);
      out->rows[AC_UPPER][k * out->size + at] = (float)(upper + margin);
    }
  }
  for (ac_product product = AC_MEAN; product < AC_PRODUCTS; product++)
    if (!ac_forecast_file_put(out->file, product, start, 0, ac_forecast_rows(&out->layout, product), lead,
                              out->rows[product]))
      return false;
  return true;
}

static bool write_frame(void *context, ac_ensemble_frame frame) {
  AC_PROFILE_AS("writing files");
  output *out = context;
  const float *values = ac_to_host(frame.forecast, AC_FLOAT32);
  ac_piece piece = frame.piece;
  for (int64_t i = 0; values && i < piece.count; i++) {
    int64_t start = piece.first + i * piece.step;
    const float *members = values + i * piece.members * out->size;
    if (!out->layout.without_members &&
        !ac_forecast_file_write(out->file, start, piece.first_member, piece.members, frame.lead, members))
      return false;
    if (has_summaries(&out->layout) && !write_summaries(out, start, frame.lead, members)) return false;
  }
  return values;
}

static bool reopen_file(void *out, ac_position at, bool *intact) {
  return ac_forecast_file_reopen(((output *)out)->file, at.first, at.count, at.lead, intact);
}
static bool begin_file(void *out) { return ac_forecast_file_begin(((output *)out)->file); }
static bool gather_frames(void *out) { return ac_forecast_file_gather(((output *)out)->file); }
static bool flush_file(void *out) { return ac_forecast_file_flush(((output *)out)->file); }
static bool finish_file(void *out) { return ac_forecast_file_finish(((output *)out)->file); }

// The model's fields, with the levels and cell methods that the data give them.
static ac_fields fields_to_write(const ac_data *data) {
  ac_fields trained = data->layout->predicted, offered = data->source->fields;
  ac_fields fields = {.items = ac_array_new(trained.count, sizeof *fields.items), .count = trained.count};
  for (int i = 0; fields.items && i < fields.count; i++) {
    fields.items[i] = trained.items[i];
    int found = ac_names_find(AC_FIELD_NAMES(offered), trained.items[i].name);
    if (found < 0) continue;
    fields.items[i].cell_methods = offered.items[found].cell_methods;
    if (offered.items[found].levels) fields.items[i].levels = offered.items[found].levels;
  }
  return fields;
}

// A checkpoint in the forecast's own folder is named from there, so that the folder can be moved.
static const char *name_checkpoints(ac_model *model, const char *path) {
  const char *slash = strrchr(path, '/'), *names = "";
  size_t folder = slash ? (size_t)(slash + 1 - path) : 0;
  for (int i = 0; i <= model->other_count; i++) {
    const char *name = ac_model_of_member(model, i)->checkpoint;
    if (!name) continue;
    if (strncmp(name, path, folder) == 0) name += folder;
    names = ac_phrase("%s%s%s", names, *names ? ", " : "", name);
  }
  return names;
}

static bool prepare_output(output *out, const ac_ensemble *ensemble, const ac_value *options, const char *path) {
  if (!ac_forecast_check(ensemble, options, ensemble->model->calibration)) return false;
  const ac_value *calibration = writes_by_default(options, "bounds") ? ac_calibration_for(ensemble, "forecast") : NULL;
  out->layout = (ac_forecast_layout){.source = ensemble->data->source,
                                     .timeline = ensemble->data->timeline,
                                     .fields = fields_to_write(ensemble->data),
                                     .starts = ensemble->starts->items,
                                     .start_count = ensemble->starts->count,
                                     .members = ensemble->members,
                                     .leads = ensemble->leads,
                                     .without_members = !writes_by_default(options, "members"),
                                     .mean = asks_for(options, "mean"),
                                     .spread = asks_for(options, "spread"),
                                     .levels = ac_value_get(calibration, "levels"),
                                     .checkpoint = name_checkpoints(ensemble->model, path)};
  if (!out->layout.fields.items) return false;
  if (calibration) out->margins = ac_table_tensor(calibration, "margins")->data;
  out->calibrated_leads = ac_get_integer(calibration, "leads");
  out->size = ac_shape_count(ensemble->data->grid->shape) * out->layout.fields.count;
  out->point = (ac_point){.count = ensemble->members, .values = ac_array_new(ensemble->members, sizeof(double))};
  if (!out->point.values) return false;
  for (ac_product product = AC_MEAN; product < AC_PRODUCTS; product++) {
    out->rows[product] = ac_array_new(ac_forecast_rows(&out->layout, product) * out->size, sizeof(float));
    if (!out->rows[product]) return false;
  }
  out->file = ac_forecast_file_new(path, &out->layout);
  return out->file;
}

bool ac_forecast_write(const ac_ensemble *ensemble, const ac_value *options, const char *path,
                       const ac_progress_file *progress) {
  if (!ensemble) return false;
  ac_scope scope = ac_scope_enter();
  output out = {0};
  if (!prepare_output(&out, ensemble, options, path)) return ac_scope_finish(scope, false);
  ac_sums ledger = {0};
  ledger.values = ac_forecast_file_ledger(out.file, &ledger.count);
  ac_sink sink = {.context = &out,
                  .take = write_frame,
                  .needs_all_members = has_summaries(&out.layout),
                  .sums = &ledger,
                  .sum_count = 1,
                  .reopen = reopen_file,
                  .create = begin_file,
                  .flush = flush_file,
                  .finish = finish_file,
                  .needs_survivors = true,
                  .gather = gather_frames};
  bool ok = ac_ensemble_run(ensemble, "forecast", &sink, progress);
  if (!ok && progress && ac_path_exists(progress->path)) ac_forecast_file_keep(out.file);
  return ac_scope_finish(scope, ok);
}
