// Simulations as one data set. They may differ in their time steps and in the sizes of their domains.
#include "core/base/log.h"
#include "core/readers/hdf5_file.h"
#include "core/source/joined.h"

static double extent_of(const ac_axis *axis) { return axis->coordinates[axis->size - 1] - axis->coordinates[0]; }

// Whether one axis is the other stretched, or has lost its coordinates for that reason.
static bool is_stretched(const ac_axis *a, const ac_axis *b) {
  if (a->size != b->size || a->size < 2) return false;
  if (!a->coordinates || !b->coordinates) return a->coordinates != b->coordinates;
  double factor = extent_of(b) / extent_of(a), slack = 0.01 * fabs(extent_of(b)) / (double)(b->size - 1);
  if (!(factor > 0) || fabs(extent_of(b) - extent_of(a)) <= slack) return false;
  for (int64_t i = 1; i < a->size; i++) {
    double expected = b->coordinates[0] + factor * (a->coordinates[i] - a->coordinates[0]);
    if (!(fabs(b->coordinates[i] - expected) <= 10 * slack)) return false;
  }
  return true;
}

static bool drop_coordinates(ac_source *source, int axis) {
  ac_grid draft = *source->grid;
  draft.axes[axis].coordinates = NULL;
  draft.axes[axis].bounds = NULL;
  source->grid = ac_hold(source, ac_grid_new(&draft));
  return source->grid;
}

static bool share_domain(ac_source *const *sources, int count) {
  for (int i = 1; i < count; i++)
    if (!ac_shape_equal(sources[i]->grid->shape, sources[0]->grid->shape)) return true;
  for (int axis = 0; axis < sources[0]->grid->rank; axis++) {
    int other = 1;
    while (other < count && !is_stretched(&sources[0]->grid->axes[axis], &sources[other]->grid->axes[axis])) other++;
    if (other == count) continue;
    ac_log("the domains of %s and %s differ in size along %s, so its points are only counted", sources[0]->name,
           sources[other]->name, sources[0]->grid->axes[axis].field.name);
    for (int i = 0; i < count; i++)
      if (!drop_coordinates(sources[i], axis)) return false;
  }
  return true;
}

ac_source *ac_join_undated(ac_source *const *sources, int count, const ac_request *request) {
  if (!sources || count == 1) return sources ? sources[0] : NULL;
  int other = 1;
  while (other < count && sources[other]->timeline.step == sources[0]->timeline.step) other++;
  if (other < count)
    ac_log("%s and %s differ in their time steps, so frames are only counted", sources[0]->name, sources[other]->name);
  for (int i = 0; other < count && i < count; i++) sources[i]->timeline.step = 0;
  return share_domain(sources, count) ? ac_source_join(sources, count, request) : NULL;
}
