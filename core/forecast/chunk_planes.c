#include "core/forecast/chunk_planes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/removal.h"
#include "core/forecast/zarr_output.h"

const char *ac_chunk_path(const ac_chunk_planes *planes, ac_plane plane) {
  const ac_forecast_layout *layout = &planes->base.layout;
  ac_product product = ac_forecast_product(layout, plane.variable);
  int64_t indices[AC_CONTENTS_MAX_RANK] = {0};
  int rank = 0;
  indices[rank++] = plane.start;
  if (product != AC_MEAN && product != AC_SPREAD) indices[rank++] = plane.row;
  indices[rank++] = plane.lead;
  return ac_zarr_output_chunk_path(planes->folders->items[plane.variable]->string, indices,
                                   rank + layout->source->grid->rank);
}

// Keeps errno.
static bool close_after(int descriptor, bool ok) {
  int cause = errno;
  bool closed = close(descriptor) == 0;
  if (!ok) errno = cause;
  return ok && closed;
}

bool ac_chunk_read(const char *path, ac_stored_chunk *chunk) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  struct stat status;
  if (fstat(descriptor, &status) != 0) return close_after(descriptor, false);
  void *data = ac_array_new(status.st_size, 1);
  *chunk = (ac_stored_chunk){.data = data, .bytes = (size_t)status.st_size};
  if (!data) errno = ENOMEM;
  return close_after(descriptor, data && ac_read_at(descriptor, data, status.st_size, 0));
}

static double checksum(const ac_planes *planes, ac_plane plane, ac_stored_chunk chunk) {
  int64_t place = ac_planes_index(planes, plane) * planes->variables + plane.variable;
  return ac_planes_checksum((uint64_t)place, chunk.data, chunk.bytes);
}

static bool make_folders(ac_planes *planes) {
  const ac_chunk_planes *self = (ac_chunk_planes *)planes;
  if (!ac_tree_remove(planes->partial)) return false;
  bool made = mkdir(planes->partial, 0777) == 0 && mkdir(self->chunks, 0777) == 0;
  for (int v = 0; made && v < planes->variables; v++) made = mkdir(self->folders->items[v]->string, 0777) == 0;
  return made || ac_planes_cannot_write(planes, strerror(errno));
}

// A forecast may be stopped before it has a plane, and then no checksum would miss the folders.
static bool check_folders(ac_planes *planes, const double *ledger, double *sum) {
  (void)ledger;
  (void)sum;
  const ac_chunk_planes *self = (ac_chunk_planes *)planes;
  for (int v = 0; v < planes->variables; v++)
    if (!ac_path_exists(self->folders->items[v]->string)) return false;
  return true;
}

static bool check_chunk(ac_planes *planes, ac_plane plane, double *sum) {
  const char *path = ac_chunk_path((ac_chunk_planes *)planes, plane);
  ac_stored_chunk chunk = {0};
  if (!path || !ac_chunk_read(path, &chunk)) return false;
  *sum += checksum(planes, plane, chunk);
  return true;
}

static bool encode(const ac_planes *planes, const float *values, ac_stored_chunk *chunk) {
  *chunk = (ac_stored_chunk){.data = values, .bytes = (size_t)planes->points * sizeof *values};
  if (!planes->layout.compress) return true;
  if (planes->layout.format == AC_AS_ZARR) return ac_zarr_output_compress(values, planes->points, chunk);
  return ac_netcdf_output_compress(values, planes->points, chunk);
}

static bool write_chunk(ac_planes *planes, ac_plane plane, const float *values) {
  const char *path = ac_chunk_path((ac_chunk_planes *)planes, plane);
  ac_stored_chunk chunk = {0};
  if (!path || !encode(planes, values, &chunk)) return false;
  int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0 || !close_after(descriptor, ac_write_at(descriptor, chunk.data, (int64_t)chunk.bytes, 0)))
    return ac_planes_cannot_write(planes, strerror(errno));
  planes->ledger[AC_LEDGER_CHECKSUM] += checksum(planes, plane, chunk);
  planes->ledger[AC_LEDGER_BYTES] += (double)chunk.bytes;
  return true;
}

static bool put_chunk(ac_planes *planes, ac_plane plane, const float *values) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_finish(scope, write_chunk(planes, plane, values));
}

// One call for the file system, since one for each file would wait for the disk thousands of times.
static bool sync_chunks(ac_planes *planes) {
  int descriptor = open(planes->partial, O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0 && close_after(descriptor, syncfs(descriptor) == 0 || errno == EINVAL || errno == ENOSYS))
    return true;
  return ac_planes_cannot_write(planes, strerror(errno));
}

static bool complete_store(ac_chunk_planes *self) {
  const ac_forecast_layout *layout = &self->base.layout;
  const ac_contents *contents = ac_forecast_describe(layout, (ac_forecast_part){0});
  if (!contents) return false;
  return ac_zarr_output_write(self->chunks, contents, layout->source->grid->rank, layout->compress) ||
         ac_planes_cannot_write(&self->base, ac_error_message());
}

static bool finish_chunks(ac_planes *planes) {
  ac_chunk_planes *self = (ac_chunk_planes *)planes;
  bool is_store = planes->layout.format == AC_AS_ZARR;
  if (!(is_store ? complete_store(self) : ac_chunks_assemble(self)) || !sync_chunks(planes)) return false;
  if (!ac_draft_commit(&(ac_draft){.path = planes->path, .temporary = is_store ? self->chunks : self->whole}))
    return false;
  ac_tree_discard(planes->partial);
  return true;
}

// In a Zarr store they have the variables' names.
static const ac_value *list_folders(const ac_chunk_planes *self) {
  const ac_forecast_layout *layout = &self->base.layout;
  const char **names = ac_array_new(self->base.variables, sizeof *names);
  if (!names) return NULL;
  if (layout->format == AC_AS_ZARR) {
    const ac_contents *contents = ac_forecast_describe(layout, (ac_forecast_part){0});
    if (!contents) return NULL;
    for (const ac_written_variable *field = contents->first; field; field = field->next)
      if (field->type == AC_WRITTEN_FRAMES) names[field->number] = field->name;
  }
  ac_value *folders = ac_value_list();
  for (int v = 0; v < self->base.variables; v++) {
    const char *path = names[v] ? ac_text("%s/%s", self->chunks, names[v]) : ac_text("%s/%d", self->chunks, v);
    folders = ac_value_append(folders, path ? ac_value_string(path) : NULL);
  }
  return folders;
}

static void destroy_chunks(void *planes) { ac_planes_discard(planes); }

ac_planes *ac_chunk_planes_new(const ac_planes *common) {
  static const ac_planes_methods methods = {.create = make_folders,
                                            .check_rest = check_folders,
                                            .check = check_chunk,
                                            .put = put_chunk,
                                            .sync = sync_chunks,
                                            .finish = finish_chunks};
  ac_chunk_planes *self = ac_planes_new(common, sizeof *self, destroy_chunks, 1);
  if (!self) return NULL;
  self->base.methods = &methods;
  self->chunks = ac_hold(self, ac_text("%s/chunks", self->base.partial));
  self->whole = ac_hold(self, ac_text("%s/whole", self->base.partial));
  if (!self->chunks || !self->whole) return NULL;
  self->folders = ac_hold(self, list_folders(self));
  return self->folders ? &self->base : NULL;
}
