#include "core/model/members.h"

struct ac_members {
  ac_model *model;
  ac_shape grid;
  int64_t samples, members, count;
  struct {
    ac_rollout *rollout; // part i has members i, i + count and so on
    ac_shape window;     // of one row
  } parts[];
};

static ac_shape window_shape(const ac_model *model, ac_shape grid) {
  return ac_shape_join(AC_SHAPE(model->layout->inputs), ac_model_state_shape(model, grid));
}

static int64_t members_of(const ac_members *self, int64_t part) {
  return (self->members - part + self->count - 1) / self->count;
}

ac_members *ac_members_new(ac_model *model, const ac_batch *batch, ac_rollout_options options) {
  if (!model || !batch) return NULL;
  ac_scope scope = ac_scope_enter();
  int64_t count = AC_MIN(options.members, 1 + model->other_count), first = options.first_member;
  ac_members *self = ac_object_new(sizeof *self + (size_t)count * sizeof *self->parts, NULL);
  if (!ac_hold(self, model)) return ac_scope_return(scope, NULL);
  *self = (ac_members){.model = model, .members = options.members, .count = count};
  options.members_between = model->other_count;
  for (int64_t i = 0; i < count; i++) {
    ac_model *own = ac_model_of_member(model, first + i);
    options.first_member = first + i;
    options.members = members_of(self, i);
    if (!(self->parts[i].rollout = ac_hold(self, ac_rollout_new(own, batch, options))))
      return ac_scope_return(scope, NULL);
    self->parts[i].window = window_shape(own, ac_batch_grid(batch));
  }
  self->grid = ac_batch_grid(batch);
  self->samples = ac_batch_size(batch);
  return ac_scope_return(scope, self);
}

// A view of one part's members within [sample, member, ...].
static ac_tensor *part_of(const ac_members *self, ac_tensor *all, int64_t part) {
  ac_tensor *view = ac_detach(ac_slice(all, 1, part, self->members - part));
  if (!view) return NULL;
  view->shape.size[1] = members_of(self, part);
  view->strides[1] *= self->count;
  return view;
}

static ac_tensor *gather(ac_members *self, ac_tensor *(*take)(ac_rollout *rollout)) {
  if (!self) return NULL;
  if (self->count == 1) return take(self->parts[0].rollout);
  ac_scope scope = ac_scope_enter();
  ac_tensor *all = NULL;
  for (int64_t i = 0; i < self->count; i++) {
    const ac_tensor *own = take(self->parts[i].rollout);
    if (own && !i) all = ac_empty(ac_shape_splice(own->shape, 1, 2, AC_SHAPE(self->members)), own->dtype, own->device);
    if (!own || !ac_copy_into(part_of(self, all, i), own)) return ac_scope_return(scope, NULL);
  }
  return ac_scope_return(scope, all);
}

ac_tensor *ac_members_next(ac_members *members) { return gather(members, ac_rollout_next); }
ac_tensor *ac_members_blown(ac_members *members) { return gather(members, ac_rollout_blown); }
ac_tensor *ac_members_mask(const ac_members *members) { return ac_rollout_mask(members->parts[0].rollout); }

bool ac_members_shrink(ac_members *members, int64_t samples) {
  for (int64_t i = 0; i < members->count; i++)
    if (!ac_rollout_shrink(members->parts[i].rollout, samples)) return false;
  members->samples = samples;
  return true;
}

int64_t ac_members_window_size(ac_model *model, ac_shape grid) {
  int64_t most = 0;
  for (int i = 0; i <= model->other_count; i++)
    most = AC_MAX(most, ac_shape_count(window_shape(ac_model_of_member(model, i), grid)));
  return most;
}

// A part's numbers within windows [sample, member, size].
static ac_tensor *windows_of(const ac_members *self, ac_tensor *all, int64_t part) {
  return ac_slice(part_of(self, all, part), 2, 0, ac_shape_count(self->parts[part].window));
}

ac_tensor *ac_members_windows(ac_members *members) {
  ac_scope scope = ac_scope_enter();
  int64_t size = ac_members_window_size(members->model, members->grid);
  ac_tensor *all = ac_zeros(AC_SHAPE(members->samples, members->members, size), AC_FLOAT32, ac_cpu());
  for (int64_t i = 0; all && i < members->count; i++) {
    ac_tensor *own = ac_to(ac_cast(ac_rollout_window(members->parts[i].rollout), AC_FLOAT32), ac_cpu());
    own = ac_reshape(own, AC_SHAPE(members->samples, members_of(members, i), -1));
    if (!own || !ac_copy_into(windows_of(members, all, i), own)) all = NULL;
  }
  return ac_scope_return(scope, ac_reshape(all, AC_SHAPE(-1, size)));
}

bool ac_members_resume(ac_members *members, int64_t leads, ac_tensor *windows) {
  ac_scope scope = ac_scope_enter();
  windows = ac_reshape(windows, AC_SHAPE(members->samples, members->members, -1));
  bool ok = windows;
  for (int64_t i = 0; ok && i < members->count; i++) {
    ac_tensor *own = ac_contiguous(windows_of(members, windows, i));
    ok = ac_rollout_resume(members->parts[i].rollout, leads,
                           ac_reshape(own, ac_shape_join(AC_SHAPE(-1), members->parts[i].window)));
  }
  return ac_scope_finish(scope, ok);
}
