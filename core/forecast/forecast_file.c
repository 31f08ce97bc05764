// HDF5 cannot close a file once a write to it has failed, and then crashes when the program exits. So the libraries
// only lay the file out, right after a check that there is room, and the frames go to their places with plain writes.
#include "core/forecast/forecast_file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/digest.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/forecast/forecast_header.h"
#include "core/forecast/relay.h"
#include "core/grid/selection.h"
#include "core/parallel/team.h"

// The ledger. The first rank enters the length and the offsets, and the checksum of all that is not frames.
enum { FRAMES, CHECKSUM, LENGTH, OFFSETS };

struct ac_forecast_file {
  ac_forecast_layout layout;
  ac_draft *draft; // marked as committed unless this rank is to remove it
  int descriptor;  // negative once the file is finished, or a write has failed
  int channels;
  int variables; // one for each channel of each product that is written
  int first_variable[AC_PRODUCTS];
  int64_t rows[AC_PRODUCTS], all_rows;
  int64_t starts, leads, points;
  const int64_t *order; // of the points in the file
  int64_t *offsets;     // of each variable in the file
  float *plane;         // one field of one frame, in the stored order
  double bytes;
  double *ledger;
  ac_relay *relay; // NULL if every rank writes its own frames
};

int64_t ac_forecast_rows(const ac_forecast_layout *layout, ac_product product) {
  if (product == AC_MEMBERS) return layout->without_members ? 0 : layout->members;
  if (product == AC_MEAN || product == AC_SPREAD) return product == AC_MEAN ? layout->mean : layout->spread;
  return layout->levels ? layout->levels->count : 0;
}

static int64_t rows_of(const ac_forecast_file *file, int variable) {
  int product = AC_PRODUCTS - 1;
  while (product && file->first_variable[product] > variable) product--;
  return file->rows[product];
}

static bool close_file(ac_forecast_file *file) {
  bool closed = file->descriptor < 0 || close(file->descriptor) == 0;
  file->descriptor = -1;
  return closed;
}

static void destroy_file(void *file) { close_file(file); }

static bool cannot_write(ac_forecast_file *file, const char *reason) {
  close_file(file);
  return ac_fail("cannot write %s: %s; check that the folder exists, is writable and has room for %s",
                 file->draft->path, reason, ac_phrase_bytes(file->bytes));
}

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

// Shows that the size is within the limits, and that the part which the libraries write fits on the disk.
static bool check_room(ac_forecast_file *file, double header_bytes) {
  file->descriptor = open(file->draft->temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  int cause = file->descriptor < 0 ? errno : posix_fallocate(file->descriptor, 0, (off_t)header_bytes);
  if (file->descriptor >= 0 && (cause == EINVAL || cause == EOPNOTSUPP)) cause = 0;
  if (!cause && (ftruncate(file->descriptor, (off_t)file->bytes) != 0 || !close_file(file))) cause = errno;
  return !cause || cannot_write(file, strerror(cause));
}

// A disk that is too small is better found now than hours into the forecast.
static bool claim_room(ac_forecast_file *file) {
  file->descriptor = open(file->draft->temporary, O_RDWR | O_CLOEXEC);
  if (file->descriptor < 0) return cannot_write(file, strerror(errno));
  if (fallocate(file->descriptor, 0, 0, lseek(file->descriptor, 0, SEEK_END)) == 0) return true;
  return (errno != ENOSPC && errno != EDQUOT) || cannot_write(file, strerror(errno));
}

// Small enough that sums of billions are exact in any order.
static double checksum(int64_t offset, const void *data, size_t bytes) {
  return (double)(ac_digest((uint64_t)offset, data, bytes) >> 42);
}

static int64_t plane_bytes(const ac_forecast_file *file) { return file->points * (int64_t)sizeof(float); }

// Adds the checksum of some bytes of the file. False, with no error, if they cannot be read.
static bool read_back(const ac_forecast_file *file, int64_t offset, void *buffer, int64_t bytes, double *sum) {
  if (!ac_read_at(file->descriptor, buffer, bytes, offset)) return false;
  *sum += checksum(offset, buffer, (size_t)bytes);
  return true;
}

// The same for all that lies before, between and after the fields.
static bool read_back_header(const ac_forecast_file *file, int64_t length, double *sum) {
  char buffer[1 << 14];
  for (int64_t at = 0; at < length;) {
    int64_t end = AC_MIN(length, at + (int64_t)sizeof buffer);
    int64_t rows = 0; // of the variable that starts here
    for (int v = 0; v < file->variables; v++) {
      if (file->offsets[v] >= at) end = AC_MIN(end, file->offsets[v]);
      if (file->offsets[v] == at) rows = rows_of(file, v);
    }
    if (!read_back(file, at, buffer, end - at, sum)) return false;
    at = end > at ? end : at + file->starts * rows * file->leads * plane_bytes(file);
  }
  return true;
}

static bool sync_file(ac_forecast_file *file) {
  return fsync(file->descriptor) == 0 || errno == EINVAL || cannot_write(file, strerror(errno));
}

// Other nodes must find the file laid out, so it is flushed.
static bool enter_layout(ac_forecast_file *file) {
  int64_t length = lseek(file->descriptor, 0, SEEK_END);
  file->ledger[LENGTH] = (double)length;
  for (int v = 0; v < file->variables; v++) file->ledger[OFFSETS + v] = (double)file->offsets[v];
  if (!read_back_header(file, length, &file->ledger[CHECKSUM])) return cannot_write(file, "it cannot be read back");
  return ac_team().size == 1 || sync_file(file);
}

static bool lay_out(ac_forecast_file *file) {
  const ac_forecast_layout *layout = &file->layout;
  double header_bytes = ac_forecast_header_bytes(layout);
  file->draft->committed = false;
  if (!check_room(file, header_bytes)) return false;
  bool written = ac_forecast_header_write(file->draft->temporary, layout, file->offsets);
  return written ? claim_room(file) && enter_layout(file) : cannot_write(file, ac_error_message());
}

ac_forecast_file *ac_forecast_file_new(const char *path, const ac_forecast_layout *layout) {
  if (!path || !layout->source || !check_layout(path, layout)) return NULL;
  const ac_source *source = layout->source;
  ac_scope scope = ac_scope_enter();
  ac_forecast_file *file = ac_object_new(sizeof *file, destroy_file);
  if (!file) return NULL;
  *file = (ac_forecast_file){.layout = *layout,
                             .descriptor = -1,
                             .channels = layout->fields.count,
                             .starts = layout->start_count,
                             .leads = layout->leads,
                             .points = ac_source_points(source)};
  ac_selection order;
  if (!ac_grid_stored_order(source->grid, &order)) return ac_scope_return(scope, NULL);
  file->order = ac_hold(file, ac_selection_points(&order, source->grid));
  if (!file->order) return ac_scope_return(scope, NULL);
  for (ac_product product = 0; product < AC_PRODUCTS; product++) {
    file->all_rows += file->rows[product] = ac_forecast_rows(layout, product);
    file->first_variable[product] = file->variables;
    if (file->rows[product]) file->variables += file->channels;
  }
  file->bytes = ac_forecast_header_bytes(layout) + (double)file->starts * (double)file->all_rows * (double)file->leads *
                                                       (double)file->points * file->channels * sizeof(float);
  if (file->bytes > 0x1p53)
    return ac_refuse("%s would take %s; ask for fewer starts, members or leads", path, ac_phrase_bytes(file->bytes));
  ac_draft *draft = ac_draft_new(path);
  if (draft) draft->committed = true;
  file->draft = ac_hold(file, draft);
  file->ledger = ac_hold(file, ac_array_new(OFFSETS + file->variables, sizeof *file->ledger));
  file->offsets = ac_hold(file, ac_array_new(file->variables, sizeof *file->offsets));
  file->plane = ac_hold(file, ac_array_new(file->points, sizeof *file->plane));
  return ac_scope_return(scope, file->draft && file->offsets && file->plane && file->ledger ? file : NULL);
}

void ac_forecast_file_keep(ac_forecast_file *file) { file->draft->committed = true; }

double *ac_forecast_file_ledger(ac_forecast_file *file, int64_t *count) {
  *count = OFFSETS + file->variables;
  return file->ledger;
}

// Takes the offsets from the team's ledger, and returns that.
static const double *share_ledger(ac_forecast_file *file) {
  double *total = ac_array_new(OFFSETS + file->variables, sizeof *total);
  if (total) memcpy(total, file->ledger, (size_t)(OFFSETS + file->variables) * sizeof *total);
  if (!total || !ac_team_sum(total, OFFSETS + file->variables)) return NULL;
  for (int v = 0; v < file->variables; v++) file->offsets[v] = (int64_t)total[OFFSETS + v];
  return total;
}

// Every rank calls this.
static bool open_to_write(ac_forecast_file *file) {
  if (close_file(file)) file->descriptor = open(file->draft->temporary, O_WRONLY | O_CLOEXEC);
  if (!ac_team_agree(file->descriptor >= 0 || cannot_write(file, strerror(errno)))) return false;
  bool relayed = false;
  if (!ac_relay_is_needed(file->descriptor, &relayed)) return false;
  if (!relayed) return true;
  ac_log("forecast: rank 0 writes for all, since this file system may not let several nodes write to one file");
  file->relay = ac_hold(file, ac_relay_new(plane_bytes(file)));
  return file->relay;
}

bool ac_forecast_file_begin(ac_forecast_file *file) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, file && ac_team_agree(!ac_team_leads() || lay_out(file)) && share_ledger(file) &&
                                    open_to_write(file));
}

static bool read_back_frames(const ac_forecast_file *file, int64_t whole, int64_t begun, int64_t leads, double *sum) {
  for (int v = 0; v < file->variables; v++)
    for (int64_t rows = rows_of(file, v), row = ac_team().rank; row < (whole + begun) * rows; row += ac_team().size)
      for (int64_t lead = 0; lead < (row < whole * rows ? file->leads : leads); lead++)
        if (!read_back(file, file->offsets[v] + (row * file->leads + lead) * plane_bytes(file), file->plane,
                       plane_bytes(file), sum))
          return false;
  return true;
}

bool ac_forecast_file_reopen(ac_forecast_file *file, int64_t whole, int64_t begun, int64_t leads, bool *intact) {
  const double *total = share_ledger(file);
  if (!total) return false;
  int64_t length = (int64_t)total[LENGTH];
  double sum = 0;
  file->descriptor = open(file->draft->temporary, O_RDONLY | O_CLOEXEC);
  if (file->descriptor < 0 || lseek(file->descriptor, 0, SEEK_END) != length ||
      (ac_team_leads() && !read_back_header(file, length, &sum)) || !read_back_frames(file, whole, begun, leads, &sum))
    sum = NAN;
  close_file(file);
  if (!ac_team_sum(&sum, 1)) return false;
  *intact = sum == total[CHECKSUM];
  return !*intact || open_to_write(file);
}

// `values` is the first of one channel's values in a frame.
static void gather_plane(ac_forecast_file *file, const float *values) {
  for (int64_t i = 0; i < file->points; i++) file->plane[i] = values[file->order[i] * file->channels];
}

static bool write_block(void *context, int64_t offset, const void *plane) {
  ac_forecast_file *file = context;
  return ac_write_at(file->descriptor, plane, plane_bytes(file), offset) || cannot_write(file, strerror(errno));
}

static bool write_plane(ac_forecast_file *file, int64_t offset) {
  bool waits = file->relay && !ac_team_leads();
  if (!(waits ? ac_relay_add(file->relay, offset, file->plane) : write_block(file, offset, file->plane))) return false;
  file->ledger[CHECKSUM] += checksum(offset, file->plane, (size_t)plane_bytes(file));
  return true;
}

static bool check_open(const ac_forecast_file *file) {
  return file &&
         (file->descriptor >= 0 || ac_fail("%s is closed: it is finished, or a write to it failed", file->draft->path));
}

bool ac_forecast_file_write(ac_forecast_file *file, int64_t start, int64_t first_member, int64_t members, int64_t lead,
                            const float *frames) {
  return ac_forecast_file_put(file, AC_MEMBERS, start, first_member, members, lead, frames);
}

bool ac_forecast_file_put(ac_forecast_file *file, ac_product product, int64_t start, int64_t first_row, int64_t rows,
                          int64_t lead, const float *frames) {
  if (!frames || !check_open(file)) return false;
  if (start < 0 || start >= file->starts || lead < 0 || lead >= file->leads || first_row < 0 || rows < 0 ||
      rows > file->rows[product] - first_row)
    return ac_fail("%s has no place for start %lld, lead %lld and %lld members from number %lld", file->draft->path,
                   (long long)start + 1, (long long)lead + 1, (long long)rows, (long long)first_row + 1);
  const int64_t *offsets = file->offsets + file->first_variable[product];
  for (int64_t row = 0; row < rows; row++) {
    file->ledger[FRAMES]++;
    int64_t frame = (start * file->rows[product] + first_row + row) * file->leads + lead;
    for (int c = 0; c < file->channels; c++) {
      gather_plane(file, frames + row * file->points * file->channels + c);
      if (!write_plane(file, offsets[c] + frame * plane_bytes(file))) return false;
    }
  }
  return true;
}

bool ac_forecast_file_gather(ac_forecast_file *file) {
  return check_open(file) && (!file->relay || ac_relay_deliver(file->relay, write_block, file));
}

bool ac_forecast_file_flush(ac_forecast_file *file) { return ac_forecast_file_gather(file) && sync_file(file); }

bool ac_forecast_file_finish(ac_forecast_file *file) {
  if (!check_open(file)) return false;
  // A frame that was left out would read as zeros.
  int64_t frames = file->starts * file->all_rows * file->leads;
  if (file->ledger[FRAMES] != (double)frames)
    return ac_fail("%s is not complete: %lld frames were written, not %lld", file->draft->path,
                   (long long)file->ledger[FRAMES], (long long)frames);
  return close_file(file) ? ac_draft_commit(file->draft) : cannot_write(file, strerror(errno));
}
