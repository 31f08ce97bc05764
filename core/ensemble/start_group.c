#include "core/ensemble/start_group.h"

#include "core/parallel/team.h"

struct ac_start_group {
  const ac_ensemble *ensemble;
  const ac_sink *sink;
  ac_blow_ups *watch;
  ac_position position;
  int count;
  ac_piece pieces[AC_MAX_PIECES];
  ac_members *rollouts[AC_MAX_PIECES];
  ac_lead_means *means[AC_MAX_PIECES]; // NULL unless the ensemble has them
  int64_t spare, first_spare;          // the starts whose frames are exchanged
  int64_t first_kept, span;            // the first lead that is not delivered, and the most that may wait
  ac_tensor *kept[];                   // [span, AC_MAX_PIECES]
};

static void drop_kept(void *object) {
  ac_start_group *group = object;
  for (int64_t i = 0; i < group->span * AC_MAX_PIECES; i++) ac_release(group->kept[i]), group->kept[i] = NULL;
}

// How many of a piece's starts reach a lead.
static int64_t running(const ac_ensemble *ensemble, ac_piece piece, int64_t lead) {
  int64_t ahead = ac_ensemble_reaching(ensemble, lead) - piece.first;
  return ahead > 0 ? AC_MIN(piece.count, (ahead + piece.step - 1) / piece.step) : 0;
}

int ac_start_group_pieces(const ac_ensemble *ensemble, ac_position position, int rank, ac_piece pieces[AC_MAX_PIECES]) {
  int64_t ranks = ac_team().size, all = ensemble->members, each = position.count / ranks;
  ac_piece dealt = {.first = position.first + rank, .step = ranks, .count = each, .first_member = 0, .members = all};
  int count = 0;
  if ((dealt.count = running(ensemble, dealt, position.lead))) pieces[count++] = dealt;
  ac_share rows = ac_share_of(position.count % ranks * all, rank, ranks);
  for (int64_t row = rows.first, end = rows.first + rows.count; row < end;) {
    ac_piece part = {.first = position.first + each * ranks + row / all,
                     .step = 1,
                     .count = 1,
                     .first_member = row % all,
                     .members = AC_MIN(all - row % all, end - row)};
    if (running(ensemble, part, position.lead)) pieces[count++] = part;
    row += part.members;
  }
  return count;
}

static int64_t window_size(const ac_ensemble *ensemble) {
  return ac_members_window_size(ensemble->model, ensemble->data->grid->shape);
}

static int64_t sums_size(const ac_ensemble *ensemble) {
  int64_t frame = ac_shape_count(ensemble->data->grid->shape) * ensemble->model->layout->predicted.count;
  return ac_kept_sums(ensemble->keeping) * frame;
}

// `saved` has the piece's rows of the windows, and is NULL at lead 0.
static bool begin_piece(ac_start_group *group, int index, ac_tensor *saved) {
  const ac_ensemble *ensemble = group->ensemble;
  ac_piece *piece = &group->pieces[index];
  int64_t lead = group->position.lead, window = window_size(ensemble), sums = sums_size(ensemble);
  group->rollouts[index] = ac_hold(group, ac_ensemble_rollout(ensemble, piece, lead > 0));
  if (!group->rollouts[index]) return false;
  if (lead && !ac_members_resume(group->rollouts[index], lead, ac_slice(saved, 1, 0, window))) return false;
  if (!sums) return true;
  ac_device *device = ensemble->model->device;
  ac_tensor *begun = lead ? ac_to(ac_slice(saved, 1, window, sums), device)
                          : ac_zeros(AC_SHAPE(piece->count * piece->members, sums), AC_FLOAT32, device);
  group->means[index] = ac_hold(group, ac_lead_means_new(ensemble->keeping, begun));
  return group->means[index];
}

ac_start_group *ac_start_group_new(const ac_ensemble *ensemble, const ac_sink *sink, ac_blow_ups *watch,
                                   ac_position position, ac_tensor *windows) {
  int64_t spare = sink->needs_all_members && ensemble->members > 1 ? position.count % ac_team().size : 0;
  int64_t span = spare ? ac_team().size / spare : 0;
  ac_scope scope = ac_scope_enter();
  ac_start_group *group = ac_object_new(sizeof *group + (size_t)span * AC_MAX_PIECES * sizeof(ac_tensor *), drop_kept);
  if (!group) return NULL;
  *group = (ac_start_group){.ensemble = ensemble,
                            .sink = sink,
                            .watch = watch,
                            .position = position,
                            .spare = spare,
                            .first_spare = position.first + position.count - spare,
                            .first_kept = position.lead,
                            .span = span};
  group->count = ac_start_group_pieces(ensemble, position, ac_team().rank, group->pieces);
  for (int64_t i = 0, row = 0; i < group->count; i++) {
    int64_t rows = group->pieces[i].count * group->pieces[i].members;
    if (!begin_piece(group, (int)i, position.lead ? ac_slice(windows, 0, row, rows) : NULL))
      return ac_scope_return(scope, NULL);
    row += rows;
  }
  return ac_scope_return(scope, group);
}

// The frames of the spare starts are numbered by lead and then by start, and go to the ranks in turn. So no rank gets
// two from one exchange, and who gets which does not depend on when a run was stopped. False if this rank gets none.
static bool frame_for(const ac_start_group *group, int rank, int64_t *start, int64_t *lead) {
  int64_t ranks = ac_team().size, first = group->first_kept * group->spare;
  int64_t number = first + (rank - first % ranks + ranks) % ranks;
  *start = group->first_spare + number % group->spare;
  *lead = number / group->spare;
  return *lead < group->position.lead && *start < ac_ensemble_reaching(group->ensemble, *lead);
}

// A message is some members of one frame, led by the mask if they include the first.
static size_t message_bytes(ac_piece piece, ac_shape frame) {
  return (size_t)((piece.members + !piece.first_member) * ac_shape_count(frame)) * sizeof(float);
}

static ac_tensor *outgoing(const ac_start_group *group, ac_shape frame, size_t *bytes) {
  ac_tensor **parts = ac_array_new(2 * ac_team().size + 1, sizeof(ac_tensor *));
  if (!parts) return NULL;
  int count = 0;
  parts[count++] = ac_empty(ac_shape_splice(frame, 0, 0, AC_SHAPE(0)), AC_FLOAT32, group->ensemble->model->device);
  for (int rank = 0; rank < ac_team().size; rank++) {
    int64_t start = 0, lead = 0;
    if (!frame_for(group, rank, &start, &lead)) continue;
    for (int i = 0; i < group->count; i++) {
      if (group->pieces[i].first != start) continue;
      if (!group->pieces[i].first_member) parts[count++] = ac_cast(ac_members_mask(group->rollouts[i]), AC_FLOAT32);
      parts[count++] =
          ac_cast(ac_select(group->kept[(lead - group->first_kept) * AC_MAX_PIECES + i], 0, 0), AC_FLOAT32);
      bytes[rank] = message_bytes(group->pieces[i], frame);
    }
  }
  return ac_concat(parts, count, 0);
}

static bool exchange(const ac_start_group *group) {
  const ac_ensemble *ensemble = group->ensemble;
  ac_shape grid = ensemble->data->grid->shape;
  ac_shape frame = ac_shape_splice(grid, grid.ndim, grid.ndim, AC_SHAPE(ensemble->model->layout->predicted.count));
  int64_t ranks = ac_team().size, start = 0, lead = 0;
  bool receives = frame_for(group, ac_team().rank, &start, &lead);
  size_t *sent_bytes = ac_array_new(ranks, sizeof(size_t)), *received_bytes = ac_array_new(ranks, sizeof(size_t));
  ac_tensor *sent = sent_bytes ? outgoing(group, frame, sent_bytes) : NULL;
  const void *values = sent && ac_tensor_count(sent) ? ac_to_host(sent, AC_FLOAT32) : sent;
  ac_tensor *received =
      ac_empty(ac_shape_splice(frame, 0, 0, AC_SHAPE(receives ? 1 + ensemble->members : 1)), AC_FLOAT32, ac_cpu());
  if (!values || !received_bytes || !received) return false;
  ac_position then = {group->position.first, group->position.count, lead};
  for (int rank = 0; receives && rank < ranks; rank++) {
    ac_piece pieces[AC_MAX_PIECES];
    for (int i = ac_start_group_pieces(ensemble, then, rank, pieces); i-- > 0;)
      if (pieces[i].first == start) received_bytes[rank] = message_bytes(pieces[i], frame);
  }
  if (!ac_team_exchange(values, sent_bytes, received->data, received_bytes)) return false;
  if (!receives) return true;
  received = ac_to(received, ensemble->model->device);
  ac_ensemble_frame whole = {
      .piece = {.first = start, .step = 1, .count = 1, .first_member = 0, .members = ensemble->members},
      .lead = lead,
      .forecast = ac_reshape_axes(ac_slice(received, 0, 1, ensemble->members), 0, 0, AC_SHAPE(1)),
      .mask = ac_slice(received, 0, 0, 1)};
  return whole.forecast && whole.mask && group->sink->take(group->sink->context, whole);
}

bool ac_start_group_deliver(ac_start_group *group) {
  if (!group->spare || group->first_kept == group->position.lead) return true;
  ac_scope scope = ac_scope_enter();
  bool ok = group->first_spare >= ac_ensemble_reaching(group->ensemble, group->first_kept) || exchange(group);
  drop_kept(group);
  group->first_kept = group->position.lead;
  return ac_scope_finish(scope, ok);
}

static bool advance_piece(ac_start_group *group, int index) {
  int64_t lead = group->position.lead;
  ac_piece *piece = &group->pieces[index];
  ac_members *rollout = group->rollouts[index];
  if (!(piece->count = running(group->ensemble, *piece, lead))) return true;
  ac_tensor *forecast = ac_members_shrink(rollout, piece->count) ? ac_members_next(rollout) : NULL;
  if (!forecast || !ac_blow_ups_add(group->watch, *piece, lead, forecast, ac_members_blown(rollout))) return false;
  if (group->means[index]) forecast = ac_lead_means_add(group->means[index], lead + 1, forecast);
  if (!forecast) return false;
  if (piece->first >= group->first_spare)
    return ac_assign(&group->kept[(lead - group->first_kept) * AC_MAX_PIECES + index], forecast);
  return group->sink->take(
      group->sink->context,
      (ac_ensemble_frame){.piece = *piece, .lead = lead, .forecast = forecast, .mask = ac_members_mask(rollout)});
}

bool ac_start_group_advance(ac_start_group *group) {
  for (int i = 0; i < group->count; i++) {
    ac_scope scope = ac_scope_enter();
    if (!ac_scope_finish(scope, advance_piece(group, i))) return false;
  }
  return ++group->position.lead - group->first_kept < group->span || ac_start_group_deliver(group);
}

ac_shape ac_start_group_windows_shape(const ac_ensemble *ensemble, int64_t rows) {
  return AC_SHAPE(rows, window_size(ensemble) + sums_size(ensemble));
}

ac_tensor *ac_start_group_windows(const ac_start_group *group) {
  ac_tensor *parts[1 + AC_MAX_PIECES] = {
      ac_empty(ac_start_group_windows_shape(group->ensemble, 0), AC_FLOAT32, ac_cpu())};
  int count = 1;
  for (int i = 0; i < group->count; i++) {
    int64_t rows = running(group->ensemble, group->pieces[i], group->position.lead) * group->pieces[i].members;
    if (!rows) continue;
    ac_tensor *own = ac_members_windows(group->rollouts[i]);
    if (group->means[i]) own = ac_concat(AC_TENSORS(own, ac_lead_means_save(group->means[i])), 1);
    parts[count++] = ac_slice(own, 0, 0, rows);
  }
  return ac_concat(parts, count, 0);
}
