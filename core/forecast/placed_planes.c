// The libraries only lay the file out, right after a check that there is room, and the planes go to their places with
// plain writes.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/removal.h"
#include "core/forecast/netcdf_output.h"
#include "core/forecast/planes.h"
#include "core/forecast/relay.h"
#include "core/parallel/team.h"

// The first rank enters these in the ledger, and the checksum of all that is not planes.
enum { LENGTH = AC_LEDGER_OWN, OFFSETS };

typedef struct {
  ac_planes base;
  bool has_descriptor;
  int descriptor;
  int64_t *offsets; // of each variable in the file
  ac_relay *relay;  // NULL if every rank writes its own planes
} placed;

static bool close_file(placed *self) {
  bool closed = !self->has_descriptor || close(self->descriptor) == 0;
  self->has_descriptor = false;
  return closed;
}

static bool open_file(placed *self, int flags) {
  if (!close_file(self)) return false;
  self->descriptor = open(self->base.partial, flags | O_CLOEXEC, 0666);
  self->has_descriptor = self->descriptor >= 0;
  return self->has_descriptor;
}

static void destroy_placed(void *self) {
  close_file(self);
  ac_planes_discard(self);
}

static bool cannot_write(placed *self, int cause) { return ac_planes_cannot_write(&self->base, strerror(cause)); }

static int64_t plane_bytes(const placed *self) { return self->base.points * (int64_t)sizeof(float); }

static int64_t offset_of(const placed *self, ac_plane plane) {
  return self->offsets[plane.variable] + ac_planes_index(&self->base, plane) * plane_bytes(self);
}

// Shows that the size is within the limits, and that the part which the libraries write fits on the disk.
static bool check_room(placed *self, double header_bytes) {
  if (!open_file(self, O_WRONLY | O_CREAT | O_TRUNC)) return cannot_write(self, errno);
  int cause = posix_fallocate(self->descriptor, 0, (off_t)header_bytes);
  if (cause && cause != EINVAL && cause != EOPNOTSUPP) return cannot_write(self, cause);
  return (ftruncate(self->descriptor, (off_t)self->base.bytes) == 0 && close_file(self)) || cannot_write(self, errno);
}

// A disk that is too small is better found now than hours into the forecast.
static bool claim_room(placed *self) {
  if (!open_file(self, O_RDWR)) return cannot_write(self, errno);
  if (fallocate(self->descriptor, 0, 0, lseek(self->descriptor, 0, SEEK_END)) == 0) return true;
  return (errno != ENOSPC && errno != EDQUOT) || cannot_write(self, errno);
}

// Adds the checksum of some bytes of the file. False, with no error, if they cannot be read.
static bool read_back(const placed *self, int64_t offset, void *buffer, int64_t bytes, double *sum) {
  if (!ac_read_at(self->descriptor, buffer, bytes, offset)) return false;
  *sum += ac_planes_checksum((uint64_t)offset, buffer, (size_t)bytes);
  return true;
}

// The same for all that lies before, between and after the fields.
static bool read_back_header(const placed *self, int64_t length, double *sum) {
  char buffer[1 << 14];
  for (int64_t at = 0; at < length;) {
    int64_t end = AC_MIN(length, at + (int64_t)sizeof buffer), next = length;
    for (int v = 0; v < self->base.variables; v++) {
      if (self->offsets[v] >= at) end = AC_MIN(end, self->offsets[v]);
      if (self->offsets[v] == at)
        next = offset_of(self, (ac_plane){.variable = v, .start = self->base.layout.start_count});
    }
    if (!read_back(self, at, buffer, end - at, sum)) return false;
    at = end > at ? end : next;
  }
  return true;
}

static bool sync_file(ac_planes *planes) {
  placed *self = (placed *)planes;
  return fsync(self->descriptor) == 0 || errno == EINVAL || cannot_write(self, errno);
}

// Other nodes must find the file laid out, so it is flushed.
static bool enter_layout(placed *self) {
  double *ledger = self->base.ledger;
  int64_t length = lseek(self->descriptor, 0, SEEK_END);
  ledger[LENGTH] = (double)length;
  for (int v = 0; v < self->base.variables; v++) ledger[OFFSETS + v] = (double)self->offsets[v];
  if (!read_back_header(self, length, &ledger[AC_LEDGER_CHECKSUM]))
    return ac_planes_cannot_write(&self->base, "it cannot be read back");
  return ac_team().size == 1 || sync_file(&self->base);
}

static bool lay_out(ac_planes *planes) {
  placed *self = (placed *)planes;
  const ac_contents *contents = ac_forecast_describe(&planes->layout, (ac_forecast_part){0});
  close_file(self);
  if (!contents || !ac_tree_remove(planes->partial) || !check_room(self, ac_contents_bytes(contents))) return false;
  if (!ac_netcdf_output_lay_out(planes->partial, contents, self->offsets))
    return ac_planes_cannot_write(planes, ac_error_message());
  return claim_room(self) && enter_layout(self);
}

static void take_offsets(placed *self, const double *ledger) {
  for (int v = 0; v < self->base.variables; v++) self->offsets[v] = (int64_t)ledger[OFFSETS + v];
}

static bool open_to_write(ac_planes *planes, const double *ledger) {
  placed *self = (placed *)planes;
  take_offsets(self, ledger);
  if (!ac_team_agree(open_file(self, O_WRONLY) || cannot_write(self, errno))) return false;
  bool relayed = false;
  if (!ac_relay_is_needed(self->descriptor, &relayed)) return false;
  if (!relayed) return true;
  ac_log("forecast: rank 0 writes for all, since this file system may not let several nodes write to one file");
  self->relay = ac_hold(self, ac_relay_new(plane_bytes(self)));
  return self->relay;
}

static bool check_header(ac_planes *planes, const double *ledger, double *sum) {
  placed *self = (placed *)planes;
  take_offsets(self, ledger);
  int64_t length = (int64_t)ledger[LENGTH];
  if (!open_file(self, O_RDONLY) || lseek(self->descriptor, 0, SEEK_END) != length) return false;
  return !ac_team_leads() || read_back_header(self, length, sum);
}

static bool check_plane(ac_planes *planes, ac_plane plane, double *sum) {
  placed *self = (placed *)planes;
  void *buffer = ac_array_new(plane_bytes(self), 1);
  return buffer && read_back(self, offset_of(self, plane), buffer, plane_bytes(self), sum);
}

static bool write_block(void *context, int64_t offset, const void *values) {
  placed *self = context;
  return ac_write_at(self->descriptor, values, plane_bytes(self), offset) || cannot_write(self, errno);
}

static bool put_plane(ac_planes *planes, ac_plane plane, const float *values) {
  placed *self = (placed *)planes;
  int64_t offset = offset_of(self, plane);
  bool waits = self->relay && !ac_team_leads();
  if (!(waits ? ac_relay_add(self->relay, offset, values) : write_block(self, offset, values))) return false;
  planes->ledger[AC_LEDGER_CHECKSUM] += ac_planes_checksum((uint64_t)offset, values, (size_t)plane_bytes(self));
  return true;
}

static bool deliver(ac_planes *planes) {
  placed *self = (placed *)planes;
  return !self->relay || ac_relay_deliver(self->relay, write_block, self);
}

static bool rename_file(ac_planes *planes) {
  placed *self = (placed *)planes;
  if (!close_file(self)) return cannot_write(self, errno);
  return ac_draft_commit(&(ac_draft){.path = planes->path, .temporary = planes->partial});
}

ac_planes *ac_placed_planes_new(const ac_planes *common) {
  static const ac_planes_methods methods = {.create = lay_out,
                                            .open = open_to_write,
                                            .check_rest = check_header,
                                            .check = check_plane,
                                            .put = put_plane,
                                            .gather = deliver,
                                            .sync = sync_file,
                                            .finish = rename_file};
  placed *self = ac_planes_new(common, sizeof *self, destroy_placed, OFFSETS - AC_LEDGER_OWN + common->variables);
  if (!self) return NULL;
  self->base.methods = &methods;
  self->offsets = ac_hold(self, ac_array_new(common->variables, sizeof *self->offsets));
  return self->offsets ? &self->base : NULL;
}
