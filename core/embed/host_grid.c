#include "core/embed/host_grid.h"

#include "core/data/expectation.h"
#include "core/grid/globe.h"

static const ac_host_grid *match(const ac_grid *draft, const ac_expectation *expected) {
  double points = 1;
  for (int axis = 0; axis < draft->rank; axis++) points *= (double)AC_MAX(0, draft->axes[axis].size);
  if (points < 1 || points > 1e10)
    return ac_refuse("expected 1 to 10^10 points, but the grid is %s", ac_grid_describe_shape(draft));
  ac_host_grid *host = ac_object_new(sizeof *host, NULL);
  const ac_grid *grid = ac_hold(host, ac_grid_new(draft));
  ac_grid_match found;
  if (!grid || !ac_expect_grid(grid, "the array", expected, &found)) return NULL;
  *host = (ac_host_grid){.grid = grid, .shape = grid->shape, .elsewhere = found.likeness != AC_SAME_POINTS};
  if (ac_selection_is_all(&found.order, grid)) return host;
  for (int axis = 0; axis < grid->rank; axis++) host->shape.size[axis] = found.order.size[axis];
  host->points = ac_hold(host, ac_selection_points(&found.order, grid));
  return host->points ? host : NULL;
}

// An axis of which only the size is known. It counts as cut from nothing, so that only its size is compared.
static ac_axis bare_axis(const ac_axis *trained, int index, int64_t size) {
  return (ac_axis){.field = trained->field, .size = size, .stored = {.axis = index, .size = -1}};
}

const ac_host_grid *ac_host_grid_of_sizes(const int64_t *sizes, const ac_expectation *expected) {
  const ac_grid *trained = expected->layout->grid;
  ac_grid draft = {.rank = trained->rank};
  for (int axis = 0; axis < draft.rank; axis++) draft.axes[axis] = bare_axis(&trained->axes[axis], axis, sizes[axis]);
  return match(&draft, expected);
}

static const double *copy_of(const double *values, size_t count) {
  if (!values || count < 1 || count > (size_t)1e10)
    return ac_refuse("expected 1 to 10^10 coordinates, but got %zu", values ? count : 0);
  double *copy = ac_array_new((int64_t)count, sizeof *copy);
  return copy ? memcpy(copy, values, count * sizeof *copy) : NULL;
}

const ac_host_grid *ac_host_grid_with_coordinates(const ac_host_grid *host, int axis, const double *values,
                                                  size_t count, const ac_expectation *expected) {
  ac_grid draft = *host->grid;
  if (axis < 0 || axis >= draft.rank)
    return ac_refuse("the model has %d axes, so there is none at index %d, counted from 0", draft.rank, axis);
  const ac_axis *trained = &expected->layout->grid->axes[axis];
  if (!trained->coordinates)
    return ac_refuse(
        "the checkpoint keeps no coordinates for this axis, so yours cannot be matched; give the arrays in "
        "the order that it was trained on");
  draft.axes[axis] = bare_axis(trained, axis, (int64_t)count);
  draft.axes[axis].kind = trained->kind;
  draft.axes[axis].coordinates = copy_of(values, count);
  if (!draft.axes[axis].coordinates) return NULL;
  for (size_t i = 0; i < count; i++)
    if (!isfinite(values[i])) return ac_refuse("coordinate %zu, counted from 0, is not finite", i);
  draft.latitude = draft.longitude = (ac_auxiliary){0};
  return match(&draft, expected);
}

const ac_host_grid *ac_host_grid_with_places(const ac_host_grid *host, const double *latitudes,
                                             const double *longitudes, size_t count, const ac_expectation *expected) {
  if (!ac_grid_has_places(expected->layout->grid))
    return ac_refuse("the checkpoint keeps no latitudes and longitudes, so yours cannot be matched");
  if (count != (size_t)ac_grid_points(host->grid))
    return ac_refuse("expected a place for each point of the grid %s, but got %zu", ac_grid_describe_shape(host->grid),
                     count);
  ac_grid draft = *host->grid;
  draft.latitude.values = copy_of(latitudes, count);
  draft.longitude.values = copy_of(longitudes, count);
  return draft.latitude.values && draft.longitude.values ? match(&draft, expected) : NULL;
}

ac_tensor *ac_host_grid_take(const ac_host_grid *host, const float *values, ac_shape leading, int64_t channels) {
  ac_shape shape = ac_shape_join(ac_shape_join(leading, host->shape), AC_SHAPE(channels));
  if (!host->points) return ac_from_host(values, shape, AC_FLOAT32, ac_cpu());
  ac_tensor *taken = ac_empty(shape, AC_FLOAT32, ac_cpu());
  int64_t points = ac_shape_count(host->shape);
  for (int64_t frame = 0; taken && frame < ac_shape_count(leading); frame++) {
    int64_t first = frame * points * channels;
    ac_points_gather(host->points, points, (size_t)channels * sizeof *values, values + first,
                     (float *)taken->data + first);
  }
  return taken;
}

void ac_host_grid_give(const ac_host_grid *host, const float *values, int64_t frames, int64_t channels, float *out) {
  int64_t points = ac_shape_count(host->shape);
  size_t bytes = (size_t)channels * sizeof *out;
  for (int64_t first = 0; first < frames * points * channels; first += points * channels) {
    if (host->points)
      ac_points_scatter(host->points, points, bytes, values + first, out + first);
    else
      memcpy(out + first, values + first, (size_t)points * bytes);
  }
}
