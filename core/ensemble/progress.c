#include "core/ensemble/progress.h"

#include <errno.h>

#include "core/base/digest.h"
#include "core/base/file.h"
#include "core/parallel/team.h"

static const char MARK[24] = "autocast progress 1\n";

typedef struct {
  char mark[sizeof MARK];
  uint64_t work; // a digest of all that the result depends on
  int64_t ranks;
  ac_position position;
} header;

typedef struct {
  const ac_ensemble *ensemble;
  header header;
  size_t sums_bytes, window_bytes;
  FILE *stream;
} records;

static records describe(const ac_ensemble *ensemble, const ac_sink *sink, const char *key, ac_position position) {
  records file = {.ensemble = ensemble, .header = {.ranks = ac_team().size, .position = position}};
  for (int i = 0; i < sink->sum_count; i++) file.sums_bytes += (size_t)sink->sums[i].count * sizeof(double);
  file.window_bytes = (size_t)ac_shape_count(ac_start_group_windows_shape(ensemble, 1)) * sizeof(float);
  int64_t sizes[] = {ensemble->leads,           ensemble->members,        ensemble->stride,
                     (int64_t)ensemble->stream, (int64_t)file.sums_bytes, (int64_t)file.window_bytes};
  uint64_t work = ac_digest(ac_digest(0, key, strlen(key)), sizes, sizeof sizes);
  file.header.work = ac_digest(work, ensemble->starts->items, (size_t)ensemble->starts->count * sizeof(ac_start));
  memcpy(file.header.mark, MARK, sizeof MARK);
  return file;
}

static int64_t sums_offset(const records *file, int64_t rank) {
  return (int64_t)(sizeof(header) + sizeof(uint64_t)) + rank * (int64_t)(file->sums_bytes + sizeof(uint64_t));
}

// A record counts only in its own place and under its own header.
static uint64_t digest_of(const records *file, int64_t offset, const void *data, size_t bytes) {
  return ac_digest(ac_digest((uint64_t)offset, &file->header, sizeof file->header), data, bytes);
}

static bool write_record(const records *file, int64_t offset, void *data, size_t bytes) {
  uint64_t digest = digest_of(file, offset, data, bytes);
  return fseeko(file->stream, offset, SEEK_SET) == 0 && fwrite(data, 1, bytes, file->stream) == bytes &&
         fwrite(&digest, sizeof digest, 1, file->stream) == 1;
}

static bool read_record(const records *file, int64_t offset, void *data, size_t bytes) {
  uint64_t digest = 0;
  return fseeko(file->stream, offset, SEEK_SET) == 0 && fread(data, 1, bytes, file->stream) == bytes &&
         fread(&digest, sizeof digest, 1, file->stream) == 1 && digest == digest_of(file, offset, data, bytes);
}

static int pieces_of(const records *file, int rank, ac_piece *pieces) {
  return file->header.position.lead ? ac_start_group_pieces(file->ensemble, file->header.position, rank, pieces) : 0;
}

static int64_t rows_of(const records *file, int rank) {
  ac_piece pieces[AC_MAX_PIECES];
  int64_t rows = 0;
  for (int i = pieces_of(file, rank, pieces); i-- > 0;) rows += pieces[i].count * pieces[i].members;
  return rows;
}

static bool each_window(const records *file, int rank, char *windows,
                        bool (*move)(const records *file, int64_t offset, void *data, size_t bytes)) {
  ac_piece pieces[AC_MAX_PIECES];
  for (int i = 0, count = pieces_of(file, rank, pieces); i < count; i++) {
    ac_piece piece = pieces[i];
    for (int64_t row = 0; row < piece.count * piece.members; row++, windows += file->window_bytes) {
      int64_t start = piece.first + row / piece.members * piece.step - file->header.position.first;
      int64_t place = start * file->ensemble->members + piece.first_member + row % piece.members;
      int64_t offset = sums_offset(file, file->header.ranks) + place * (int64_t)(file->window_bytes + sizeof(uint64_t));
      if (!move(file, offset, windows, file->window_bytes)) return false;
    }
  }
  return true;
}

static size_t part_bytes(const records *file, int rank) {
  return file->sums_bytes + (size_t)rows_of(file, rank) * file->window_bytes;
}

// This rank's sums, and then its windows.
static char *own_part(const records *file, const ac_sink *sink, const ac_tensor *windows) {
  size_t bytes = part_bytes(file, ac_team().rank), filled = 0;
  char *part = ac_array_new((int64_t)bytes, 1);
  for (int i = 0; part && i < sink->sum_count; i++) {
    memcpy(part + filled, sink->sums[i].values, (size_t)sink->sums[i].count * sizeof(double));
    filled += (size_t)sink->sums[i].count * sizeof(double);
  }
  if (!part || filled == bytes) return part;
  const void *values = ac_to_host(windows, AC_FLOAT32);
  if (values) memcpy(part + filled, values, bytes - filled);
  return values ? part : NULL;
}

static bool cannot_write(const char *path) {
  return ac_fail("cannot write %s: %s; check that the folder has room", path, strerror(errno));
}

static bool save_part(const records *file, const char *path, int rank, const char *own) {
  size_t *sent = ac_array_new(ac_team().size, sizeof *sent), *received = ac_array_new(ac_team().size, sizeof *received);
  if (!sent || !received) return false;
  if (ac_team().rank == rank) sent[0] = part_bytes(file, rank);
  if (ac_team_leads()) received[rank] = part_bytes(file, rank);
  char *part = ac_array_new((int64_t)received[rank], 1);
  if (!part || !ac_team_exchange(own, sent, part, received)) return false;
  return !ac_team_leads() ||
         (write_record(file, sums_offset(file, rank), part, file->sums_bytes) &&
          each_window(file, rank, part + file->sums_bytes, write_record)) ||
         cannot_write(path);
}

bool ac_progress_save(const ac_ensemble *ensemble, const ac_sink *sink, const ac_progress_file *progress,
                      ac_position position, const ac_tensor *windows) {
  ac_scope scope = ac_scope_enter();
  records file = describe(ensemble, sink, progress->key, position);
  const char *own = own_part(&file, sink, windows);
  ac_draft *draft = own && ac_team_leads() ? ac_draft_open(progress->path) : NULL;
  bool ok = own && (draft || !ac_team_leads());
  if (draft) {
    file.stream = draft->stream;
    ok = write_record(&file, 0, &file.header, sizeof file.header) || cannot_write(progress->path);
  }
  for (int rank = 0; ok && rank < ac_team().size; rank++) {
    ac_scope inner = ac_scope_enter();
    ok = ac_scope_finish(inner, save_part(&file, progress->path, rank, own));
  }
  // No rank ends the job before the file is whole.
  return ac_scope_finish(scope, ok && ac_team_agree(!draft || ac_draft_commit(draft)));
}

static bool read_header(records *file) {
  uint64_t work = file->header.work;
  if (!file->stream || !read_record(file, 0, &file->header, sizeof file->header)) return false;
  ac_position at = file->header.position;
  int64_t starts = file->ensemble->starts->count;
  bool is_finished = at.first == starts && at.count == 0 && at.lead == 0;
  bool is_within = at.first >= 0 && at.first < starts && at.count > 0 && at.count <= starts - at.first &&
                   at.lead >= 0 && at.first < ac_ensemble_reaching(file->ensemble, at.lead);
  return memcmp(file->header.mark, MARK, sizeof MARK) == 0 && file->header.work == work && file->header.ranks > 0 &&
         (is_finished || is_within);
}

// With as many ranks as before, each gets its own sums back, and so goes on adding in the same order.
static bool read_sums(const records *file, const ac_sink *sink, double *buffer) {
  for (int64_t rank = ac_team().rank; rank < file->header.ranks; rank += ac_team().size) {
    if (!read_record(file, sums_offset(file, rank), buffer, file->sums_bytes)) return false;
    const double *next = buffer;
    for (int i = 0; i < sink->sum_count; i++)
      for (int64_t j = 0; j < sink->sums[i].count; j++) sink->sums[i].values[j] += *next++;
  }
  return true;
}

bool ac_progress_load(const ac_ensemble *ensemble, const ac_sink *sink, const ac_progress_file *progress,
                      ac_position *position, ac_tensor **windows) {
  *windows = NULL;
  records file = describe(ensemble, sink, progress->key, (ac_position){0});
  const ac_input *input = ac_path_exists(progress->path) ? ac_input_open(progress->path) : NULL;
  file.stream = input ? input->stream : NULL;
  bool useless = !read_header(&file);
  // A node's cache may show an older file, whose records then fail their digests.
  if (!ac_team_any(&useless) || !ac_team_broadcast(&file.header, sizeof file.header, 0)) return false;
  if (useless) return true;
  double *buffer = ac_array_new((int64_t)file.sums_bytes, 1);
  ac_tensor *read =
      ac_empty(ac_start_group_windows_shape(ensemble, rows_of(&file, ac_team().rank)), AC_FLOAT32, ac_cpu());
  if (!buffer || !read) return false;
  useless = !read_sums(&file, sink, buffer) || !each_window(&file, ac_team().rank, read->data, read_record);
  if (!ac_team_any(&useless)) return false;
  *position = file.header.position;
  if (!useless) *windows = read;
  return true;
}

void ac_progress_remove(const ac_progress_file *progress) {
  if (!ac_team_leads()) return;
  remove(progress->path);
  ac_scope scope = ac_scope_enter();
  ac_draft_new(progress->path); // which takes its temporary with it
  ac_scope_leave(scope);
}
