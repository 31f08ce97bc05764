#include "core/score/pictures.h"

// With many fields, a picture gives up leads and then points to keep its values within MOST_VALUES.
enum { FEWEST_LEADS = 8, MOST_VALUES = 1 << 21 };

static void thin_grid(ac_thinning *thinning, const ac_data *data, int64_t most) {
  thinning->frame = ac_shape_join(data->grid->shape, AC_SHAPE(data->layout->predicted.count));
  for (int axis = 0; axis < data->grid->rank; axis++) {
    int64_t size = data->grid->shape.size[axis];
    bool sliced = data->grid->rank == 3 && axis == 0;
    thinning->first[axis] = sliced ? size / 2 : 0;
    thinning->step[axis] = sliced ? size : (size - 1) / most + 1;
    thinning->frame.size[axis] = (size - 1) / thinning->step[axis] + 1;
  }
}

static bool has_lead(const ac_scorecard_plan *plan, int64_t lead) {
  return !plan->first_start_has || plan->first_start_has[lead];
}

ac_thinning ac_thinning_of(const ac_scorecard_plan *plan) {
  ac_thinning thinning = {0};
  int64_t present = 0, most = AC_MOST_PICTURED_POINTS;
  for (int64_t lead = 0; lead < plan->leads; lead++) present += has_lead(plan, lead);
  thin_grid(&thinning, plan->data, most);
  int64_t count = AC_MIN(AC_MIN(present, AC_MOST_PICTURED_LEADS),
                         AC_MAX(FEWEST_LEADS, MOST_VALUES / ac_shape_count(thinning.frame)));
  while (most > 1 && count * ac_shape_count(thinning.frame) > MOST_VALUES) thin_grid(&thinning, plan->data, most /= 2);
  for (int64_t lead = 0, rank = 0; thinning.count < count; lead++) {
    if (!has_lead(plan, lead)) continue;
    if (rank == thinning.count * (present - 1) / AC_MAX(count - 1, 1)) thinning.leads[thinning.count++] = lead;
    rank++;
  }
  return thinning;
}

ac_tensor *ac_thinned(const ac_thinning *thinning, ac_tensor *x) {
  for (int i = 0; x && i < thinning->frame.ndim - 1; i++) {
    int axis = x->shape.ndim - thinning->frame.ndim + i;
    x = ac_detach(ac_slice(x, axis, thinning->first[i], x->shape.size[axis] - thinning->first[i]));
    if (!x) return NULL;
    x->shape.size[axis] = thinning->frame.size[i];
    x->strides[axis] *= thinning->step[i];
  }
  return ac_contiguous(ac_cast(x, AC_FLOAT32));
}

ac_value *ac_thinning_put(ac_value *tensors, const ac_thinning *thinning, const ac_grid *grid) {
  static const char *const names[] = {"sample/coordinates_1", "sample/coordinates_2", "sample/coordinates_3"};
  for (int axis = 0; axis < AC_MIN(grid->rank, AC_MAX_SPACE); axis++) {
    const ac_axis *own = &grid->axes[axis];
    const double *known = own->coordinates ? ac_axis_unwrapped(own) : NULL;
    if (own->coordinates && !known) return NULL;
    double values[AC_MOST_PICTURED_POINTS];
    int64_t size = thinning->frame.size[axis];
    for (int64_t i = 0, at = thinning->first[axis]; i < size; i++, at += thinning->step[axis])
      values[i] = known ? known[at] : (double)at + 1;
    tensors = ac_table_put(tensors, names[axis], ac_from_host(values, AC_SHAPE(size), AC_FLOAT64, ac_cpu()));
  }
  return tensors;
}
