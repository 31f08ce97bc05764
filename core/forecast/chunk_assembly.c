// From a folder of chunks to one compressed NetCDF file, or to the files of a series. The chunks are copied as they are
// and in a fixed order, so the files do not depend on the ranks or on where the run was stopped.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/capacity.h"
#include "core/base/log.h"
#include "core/base/removal.h"
#include "core/forecast/chunk_planes.h"

enum { INDEX_BYTES = 256 }; // that HDF5 takes for a chunk, at the most
static const char TASK[] = "forecast, gathering its frames";

typedef struct {
  ac_chunk_planes *planes;
  bool removes; // each chunk, as it is copied
  ac_forecast_part part;
  int64_t done, total; // chunks
} assembly;

// Makes an empty file, and tries whether it could take `length` bytes, of which `fresh` need room on the disk. Returns
// 0 or the cause. The free space does not show a quota or a limit on the size of files.
static int try_room(const char *path, double length, double fresh) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) return errno;
  int cause = 0;
  if (fallocate(descriptor, 0, 0, (off_t)fresh) != 0 && errno != EOPNOTSUPP && errno != EINVAL) cause = errno;
  if (!cause && ftruncate(descriptor, (off_t)length) != 0) cause = errno;
  if (ftruncate(descriptor, 0) != 0 && !cause) cause = errno;
  close(descriptor);
  return cause;
}

static ac_plane plane_at(const assembly *self, const ac_written_variable *field, const int64_t *corner) {
  const ac_forecast_layout *layout = &self->planes->base.layout;
  int leading = field->rank - layout->source->grid->rank;
  if (layout->format != AC_AS_SERIES)
    return (ac_plane){.variable = field->number,
                      .start = corner[0],
                      .row = leading == 3 ? corner[1] : 0,
                      .lead = corner[leading - 1]};
  int64_t row = leading == 2 ? corner[1] : AC_MAX(self->part.member, 0);
  return (ac_plane){.variable = field->number, .start = self->part.start, .row = row, .lead = corner[0]};
}

static bool fetch(void *context, const ac_written_variable *field, const int64_t *corner, ac_stored_chunk *chunk) {
  assembly *self = context;
  if (!self->removes && !ac_may_continue(TASK)) return false;
  const char *path = ac_chunk_path(self->planes, plane_at(self, field, corner));
  if (!path) return false;
  if (!ac_chunk_read(path, chunk)) return ac_fail("cannot read %s: %s", path, strerror(errno));
  if (self->removes) unlink(path);
  ac_progress(TASK, ++self->done, self->total, NULL);
  return true;
}

static int64_t chunks_of(const assembly *self, const ac_contents *contents) {
  int64_t chunks = 0;
  for (const ac_written_variable *field = contents->first; field; field = field->next)
    if (field->type == AC_WRITTEN_FRAMES) chunks += ac_contents_count(contents, field, 0) / self->planes->base.points;
  return chunks;
}

// What a file takes beside the bytes of its chunks.
static double overhead_of(const assembly *self, const ac_contents *contents) {
  return 2 * ac_contents_bytes(contents) + INDEX_BYTES * (double)chunks_of(self, contents);
}

static bool write_file(assembly *self, const char *path) {
  ac_planes *planes = &self->planes->base;
  const ac_contents *contents = path ? ac_forecast_describe(&planes->layout, self->part) : NULL;
  if (!contents) return false;
  double overhead = overhead_of(self, contents);
  double values = (double)chunks_of(self, contents) * (double)planes->points * sizeof(float);
  int cause = try_room(path, overhead + fmin(1.01 * values, planes->ledger[AC_LEDGER_BYTES]), overhead);
  if (cause) return ac_planes_cannot_write(planes, strerror(cause));
  ac_chunk_supply supply = {.space_rank = planes->layout.source->grid->rank,
                            .compressed = planes->layout.compress,
                            .fetch = fetch,
                            .context = self};
  if (ac_netcdf_output_write(path, contents, &supply)) return true;
  return ac_error_status() != AC_STOPPED && ac_planes_cannot_write(planes, ac_error_message());
}

static int digits_of(int64_t number) { return snprintf(NULL, 0, "%lld", (long long)number); }

// The numbers have zeros in front, so that a shell lists the files in order.
static const char *path_in_series(const assembly *self) {
  const ac_forecast_layout *layout = &self->planes->base.layout;
  const char *folder = self->planes->whole;
  int digits = digits_of(layout->start_count);
  long long start = self->part.start + 1, member = self->part.member + 1;
  if (self->part.member == AC_SUMMARIES) return ac_text("%s/start%0*lld_summary.nc", folder, digits, start);
  return ac_text("%s/start%0*lld_member%0*lld.nc", folder, digits, start, digits_of(layout->members), member);
}

// The members of a start's files in a series.
static int64_t first_member(const ac_planes *planes) {
  return ac_forecast_first_variable(&planes->layout, AC_MEAN) < planes->variables ? AC_SUMMARIES : 0;
}
static int64_t end_of_members(const ac_planes *planes) { return ac_forecast_rows(&planes->layout, AC_MEMBERS); }

static bool write_series(assembly *self) {
  ac_planes *planes = &self->planes->base;
  if (mkdir(self->planes->whole, 0777) != 0) return ac_planes_cannot_write(planes, strerror(errno));
  for (int64_t start = 0; start < planes->layout.start_count; start++) {
    for (int64_t member = first_member(planes); member < end_of_members(planes); member++) {
      self->part = (ac_forecast_part){.start = start, .member = member};
      ac_scope scope = ac_scope_enter();
      if (!ac_scope_finish(scope, write_file(self, path_in_series(self)))) return false;
    }
  }
  return true;
}

static bool decide_on_removing(assembly *self) {
  const ac_planes *planes = &self->planes->base;
  const ac_contents *contents =
      ac_forecast_describe(&planes->layout, (ac_forecast_part){.member = first_member(planes)});
  ac_disk_capacity disk;
  if (!contents || !ac_capacity_of_disk(planes->partial, &disk)) return false;
  int64_t files = 1;
  if (planes->layout.format == AC_AS_SERIES)
    files = planes->layout.start_count * (end_of_members(planes) - first_member(planes));
  double bytes = planes->ledger[AC_LEDGER_BYTES] + (double)files * overhead_of(self, contents);
  int cause = bytes > disk.bytes ? ENOSPC : try_room(self->planes->whole, bytes, bytes);
  unlink(self->planes->whole);
  self->removes = cause == ENOSPC || cause == EDQUOT;
  if (self->removes)
    ac_log("forecast: the disk has no room for a second %s, so the frames are moved into place. That cannot be "
           "stopped, and after a kill the forecast starts again",
           ac_phrase_bytes(bytes));
  return true;
}

bool ac_chunks_assemble(ac_chunk_planes *planes) {
  const ac_forecast_layout *layout = &planes->base.layout;
  assembly self = {.planes = planes, .total = (int64_t)planes->base.ledger[AC_LEDGER_FRAMES] * layout->fields.count};
  if (!ac_tree_remove(planes->whole) || !decide_on_removing(&self)) return false;
  ac_progress(TASK, 0, self.total, NULL);
  return layout->format == AC_AS_SERIES ? write_series(&self) : write_file(&self, planes->whole);
}
