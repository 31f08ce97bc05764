#include "core/forecast/forecast_file.h"

#include <math.h>
#include <string.h>

#include "core/forecast/planes.h"
#include "core/grid/selection.h"
#include "core/parallel/team.h"

struct ac_forecast_file {
  ac_planes *planes;
  int64_t all_rows;
  const int64_t *order; // of the points in the file
  float *plane;
};

static bool check_layout(const char *path, const ac_forecast_layout *layout) {
  const ac_source *source = layout->source;
  if (layout->start_count < 1 || layout->members < 1 || layout->leads < 1 || layout->fields.count < 1)
    return ac_refuse("%s would be empty; a forecast needs at least one start, member, lead and field", path);
  if (source->timeline.calendar && !layout->timeline.step && !layout->timeline.months)
    return ac_refuse("%s: the time between leads is not known; use data with at least two frames", path);
  for (int64_t i = 0; i < layout->start_count; i++) {
    ac_start start = layout->starts[i];
    if (start.trajectory < 0 || start.trajectory >= source->trajectories || start.frame < 0 ||
        start.frame >= source->lengths[start.trajectory])
      return ac_refuse("%s: frame %lld of trajectory %lld is not in %s; choose another start", path,
                       (long long)start.frame + 1, (long long)start.trajectory + 1, source->name);
  }
  return true;
}

static ac_planes *new_planes(const char *path, const ac_forecast_layout *layout, int64_t all_rows) {
  ac_planes common = {.layout = *layout,
                      .path = path,
                      .variables = ac_forecast_first_variable(layout, AC_PRODUCTS),
                      .points = ac_source_points(layout->source)};
  const ac_contents *contents = ac_forecast_describe(layout, (ac_forecast_part){0});
  if (!contents) return NULL;
  double frames = (double)layout->start_count * (double)all_rows * (double)layout->leads;
  common.bytes = ac_contents_bytes(contents) + frames * (double)common.points * layout->fields.count * sizeof(float);
  if (common.bytes > 0x1p53)
    return ac_refuse("%s would take %s; ask for fewer starts, members or leads", path, ac_phrase_bytes(common.bytes));
  bool is_plain = layout->format == AC_AS_NETCDF && !layout->compress;
  return is_plain ? ac_placed_planes_new(&common) : ac_chunk_planes_new(&common);
}

static ac_forecast_file *new_file(const char *path, const ac_forecast_layout *layout) {
  const ac_grid *grid = layout->source->grid;
  ac_forecast_file *file = ac_object_new(sizeof *file, NULL);
  ac_selection order;
  if (!file || !ac_grid_stored_order(grid, &order)) return NULL;
  for (ac_product product = 0; product < AC_PRODUCTS; product++) file->all_rows += ac_forecast_rows(layout, product);
  file->order = ac_hold(file, ac_selection_points(&order, grid));
  file->plane = ac_hold(file, ac_array_new(ac_grid_points(grid), sizeof *file->plane));
  if (!file->order || !file->plane) return NULL;
  file->planes = ac_hold(file, new_planes(path, layout, file->all_rows));
  return file->planes ? file : NULL;
}

ac_forecast_file *ac_forecast_file_new(const char *path, const ac_forecast_layout *layout) {
  if (!path || !layout->source || !check_layout(path, layout)) return NULL;
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, new_file(path, layout));
}

void ac_forecast_file_keep(ac_forecast_file *file) { file->planes->is_removed = false; }

double *ac_forecast_file_ledger(ac_forecast_file *file, int64_t *count) {
  *count = file->planes->ledger_count;
  return file->planes->ledger;
}

static const double *ledger_of_team(const ac_planes *planes) {
  double *total = ac_array_new(planes->ledger_count, sizeof *total);
  if (!total) return NULL;
  memcpy(total, planes->ledger, (size_t)planes->ledger_count * sizeof *total);
  return ac_team_sum(total, planes->ledger_count) ? total : NULL;
}

static bool open_planes(ac_planes *planes, const double *total) {
  return total && (!planes->methods->open || planes->methods->open(planes, total));
}

bool ac_forecast_file_begin(ac_forecast_file *file) {
  if (!file) return false;
  ac_planes *planes = file->planes;
  ac_scope scope = ac_scope_enter();
  planes->is_removed = ac_team_leads();
  bool created = ac_team_agree(!ac_team_leads() || planes->methods->create(planes));
  return ac_scope_finish(scope, created && open_planes(planes, ledger_of_team(planes)));
}

// This rank's share of one variable.
static bool check_variable(ac_planes *planes, int variable, int64_t whole, int64_t begun, int64_t leads, double *sum) {
  int64_t rows = ac_forecast_rows(&planes->layout, ac_forecast_product(&planes->layout, variable));
  for (int64_t row = ac_team().rank; row < (whole + begun) * rows; row += ac_team().size) {
    ac_plane plane = {.variable = variable, .start = row / rows, .row = row % rows};
    for (; plane.lead < (plane.start < whole ? planes->layout.leads : leads); plane.lead++) {
      ac_scope scope = ac_scope_enter();
      if (!ac_scope_finish(scope, planes->methods->check(planes, plane, sum))) return false;
    }
  }
  return true;
}

bool ac_forecast_file_reopen(ac_forecast_file *file, int64_t whole, int64_t begun, int64_t leads, bool *intact) {
  ac_planes *planes = file->planes;
  const double *total = ledger_of_team(planes);
  if (!total) return false;
  double sum = 0;
  bool readable = planes->methods->check_rest(planes, total, &sum);
  for (int v = 0; readable && v < planes->variables; v++)
    readable = check_variable(planes, v, whole, begun, leads, &sum);
  if (!readable) sum = NAN;
  if (!ac_team_sum(&sum, 1)) return false;
  *intact = sum == total[AC_LEDGER_CHECKSUM];
  return !*intact || open_planes(planes, total);
}

static bool check_open(const ac_forecast_file *file) {
  if (!file) return false;
  return !file->planes->is_closed ||
         ac_fail("%s is closed: it is finished, or a write to it failed", file->planes->path);
}

bool ac_forecast_file_write(ac_forecast_file *file, int64_t start, int64_t first_member, int64_t members, int64_t lead,
                            const float *frames) {
  return ac_forecast_file_put(file, AC_MEMBERS, start, first_member, members, lead, frames);
}

// `values` is the first of one channel's values in a frame.
static const float *gather_plane(ac_forecast_file *file, const float *values) {
  int64_t points = file->planes->points, channels = file->planes->layout.fields.count;
  for (int64_t i = 0; i < points; i++) file->plane[i] = values[file->order[i] * channels];
  return file->plane;
}

bool ac_forecast_file_put(ac_forecast_file *file, ac_product product, int64_t start, int64_t first_row, int64_t rows,
                          int64_t lead, const float *frames) {
  if (!frames || !check_open(file)) return false;
  ac_planes *planes = file->planes;
  const ac_forecast_layout *layout = &planes->layout;
  if (start < 0 || start >= layout->start_count || lead < 0 || lead >= layout->leads || first_row < 0 || rows < 0 ||
      rows > ac_forecast_rows(layout, product) - first_row)
    return ac_fail("%s has no place for start %lld, lead %lld and %lld members from number %lld", planes->path,
                   (long long)start + 1, (long long)lead + 1, (long long)rows, (long long)first_row + 1);
  int channels = layout->fields.count, first = ac_forecast_first_variable(layout, product);
  for (int64_t row = 0; row < rows; row++) {
    planes->ledger[AC_LEDGER_FRAMES]++;
    for (int c = 0; c < channels; c++) {
      ac_plane plane = {.variable = first + c, .start = start, .row = first_row + row, .lead = lead};
      const float *values = gather_plane(file, frames + row * planes->points * channels + c);
      if (!planes->methods->put(planes, plane, values)) return false;
    }
  }
  return true;
}

bool ac_forecast_file_gather(ac_forecast_file *file) {
  return check_open(file) && (!file->planes->methods->gather || file->planes->methods->gather(file->planes));
}

bool ac_forecast_file_flush(ac_forecast_file *file) {
  return ac_forecast_file_gather(file) && file->planes->methods->sync(file->planes);
}

bool ac_forecast_file_finish(ac_forecast_file *file) {
  if (!check_open(file)) return false;
  ac_planes *planes = file->planes;
  // A frame that was left out would read as zeros, or as missing.
  int64_t frames = planes->layout.start_count * file->all_rows * planes->layout.leads;
  if (planes->ledger[AC_LEDGER_FRAMES] != (double)frames)
    return ac_fail("%s is not complete: %lld frames were written, not %lld", planes->path,
                   (long long)planes->ledger[AC_LEDGER_FRAMES], (long long)frames);
  ac_scope scope = ac_scope_enter();
  if (!ac_scope_finish(scope, planes->methods->finish(planes))) return false;
  planes->is_closed = true;
  planes->is_removed = false;
  return true;
}
