#include "core/data/weights.h"

#include "core/grid/globe.h"
#include "core/tensor/ops.h"

typedef struct {
  const char *choice, *reason;
} default_weights;

static default_weights choose(const ac_data *data, const ac_expectation *expected) {
  if (expected && !expected->weights) return (default_weights){"none", "the model was trained with equal weights"};
  if (expected && data->on_layout_grid)
    return (default_weights){"checkpoint", "the model was trained with these weights"};
  if (data->source->area_name)
    return (default_weights){data->source->area_name, "the data give it as the cells' areas"};
  if (ac_grid_has_areas(data->grid)) return (default_weights){"grid", "the latitudes give the cells' areas"};
  return (default_weights){"none", "the data give no areas"};
}

bool ac_data_settle_weights(ac_data *data, const ac_expectation *expected) {
  if (strcmp(ac_get_string(data->options, "weights"), "auto") != 0) return true;
  default_weights chosen = choose(data, expected);
  const char *absent = data->source->absent_area_name;
  const char *note =
      absent ? ac_phrase(" (cell_measures names %s, but the data have no such constant field)", absent) : "";
  data->weights_reason = ac_hold(data, ac_text("%s%s", chosen.reason, note));
  if (!data->weights_reason) return false;
  ac_value *options = ac_value_merge(ac_value_table(), "", data->options);
  data->options = ac_hold(data, ac_set_string(options, "weights", chosen.choice));
  return data->options;
}

static ac_tensor *grid_weights(const ac_data *data) {
  if (!ac_grid_has_areas(data->grid))
    return ac_refuse("data.weights: %s has no latitudes that give areas; name a field of cell areas, or use \"none\"",
                     data->source->name);
  const double *areas = ac_grid_areas(data->grid);
  ac_tensor *weights = areas ? ac_from_host(areas, data->grid->shape, AC_FLOAT64, ac_cpu()) : NULL;
  return ac_divide(weights, ac_mean(weights, AC_ALL_AXES, false));
}

static ac_tensor *latitude_weights(const ac_data *data) {
  const ac_grid *grid = data->grid;
  int axis = ac_grid_find(grid, AC_AXIS_LATITUDE);
  if (axis < 0)
    return ac_refuse("data.weights: %s has no latitude axis; name a field of cell areas, or use \"auto\"",
                     data->source->name);
  ac_shape shape = {grid->rank - axis, {grid->axes[axis].size, 1, 1}};
  ac_tensor *degrees = ac_from_host(grid->axes[axis].coordinates, shape, AC_FLOAT64, ac_cpu());
  return ac_broadcast_to(ac_relu(ac_cos(ac_multiply_number(degrees, M_PI / 180))), grid->shape);
}

static ac_tensor *trained_weights(const ac_data *data, const ac_expectation *expected) {
  if (expected && expected->weights && data->on_layout_grid) return ac_cast(expected->weights, AC_FLOAT64);
  return ac_refuse(
      "data.weights: \"checkpoint\" needs a model that was trained with weights, on this grid; use \"auto\"");
}

static ac_tensor *read_weights(const ac_data *data, const char *name, ac_start position) {
  ac_tensor *weights = ac_empty(data->grid->shape, AC_FLOAT32, ac_cpu());
  if (!weights) return NULL;
  if (!ac_source_read_weights(data->source, position.trajectory, position.frame, name, weights->data)) return NULL;
  return ac_cast(weights, AC_FLOAT64);
}

// Files often repeat cell areas at every time, so such a field will do if it ends as it starts.
static ac_tensor *field_weights(const ac_data *data, const char *name) {
  int64_t last = data->source->trajectories - 1;
  ac_tensor *weights = read_weights(data, name, (ac_start){0});
  bool same = false;
  if (!weights ||
      !ac_tensors_equal(weights, read_weights(data, name, (ac_start){last, data->source->lengths[last] - 1}), &same))
    return NULL;
  if (!same)
    return ac_refuse(
        "data.weights: \"%s\" differs between the first and last frames of %s, but one set of weights serves them all; "
        "name a field that is constant, or mark cells as missing",
        name, data->source->name);
  double least = 0, most = 0;
  if (!ac_item(ac_min(weights, AC_ALL_AXES, false), &least) || !ac_item(ac_max(weights, AC_ALL_AXES, false), &most))
    return NULL;
  if (least < 0 || most <= 0)
    return ac_refuse("data.weights: \"%s\" runs from %g to %g, but weights must be 0 or more and not all 0", name,
                     least, most);
  return weights;
}

bool ac_data_find_weights(ac_data *data, const ac_expectation *expected) {
  const char *choice = ac_get_string(data->options, "weights");
  if (strcmp(choice, "none") == 0) return true;
  ac_tensor *weights = NULL;
  if (strcmp(choice, "grid") == 0)
    weights = grid_weights(data);
  else if (strcmp(choice, "latitude") == 0)
    weights = latitude_weights(data);
  else if (strcmp(choice, "checkpoint") == 0)
    weights = trained_weights(data, expected);
  else
    weights = field_weights(data, choice);
  data->weights = ac_hold(data, ac_contiguous(weights));
  return data->weights;
}
