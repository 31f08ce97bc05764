#include "core/ensemble/calibrated.h"

#include <string.h>

#include "core/base/digest.h"
#include "core/base/log.h"

static uint64_t digest_places(uint64_t digest, const double *values, int64_t count) {
  return values ? ac_digest(digest, values, (size_t)count * sizeof *values) : digest;
}

// Stands for the points of the data, or is NULL if they are the model's own. Errors are of another size elsewhere.
static const char *name_other_grid(const ac_data *data) {
  if (data->on_layout_grid) return NULL;
  const ac_grid *grid = data->grid;
  uint64_t digest = 0;
  for (int i = 0; i < grid->rank; i++) digest = digest_places(digest, grid->axes[i].coordinates, grid->axes[i].size);
  digest = digest_places(digest, grid->latitude.values, ac_grid_points(grid));
  digest = digest_places(digest, grid->longitude.values, ac_grid_points(grid));
  return ac_phrase("a grid of %s (%016llx)", ac_grid_describe_shape(grid), (unsigned long long)digest);
}

ac_value *ac_calibration_terms(const ac_ensemble *ensemble) {
  ac_value *terms = ac_value_set(ac_value_table(), "members", ac_value_integer(ensemble->members));
  terms = ac_value_set(terms, "leads", ac_value_integer(ensemble->leads));
  terms = ac_value_set(terms, "stride", ac_value_integer(ensemble->stride));
  const char *grid = name_other_grid(ensemble->data);
  if (grid) terms = ac_value_set(terms, "grid", ac_value_string(grid));
  return ensemble->perturb ? ac_value_set(terms, "perturb", ensemble->perturb) : terms;
}

static const char *grid_text(const char *other_grid) { return other_grid ? other_grid : "the model's own grid"; }

static const char *perturb_text(const ac_value *perturb) {
  const char *json = perturb ? ac_value_to_json(perturb) : "none";
  return json ? json : "?";
}

const char *ac_calibration_mismatch(const ac_value *calibration, const ac_ensemble *ensemble) {
  long long members = ac_get_integer(calibration, "members"), leads = ac_get_integer(calibration, "leads"),
            stride = ac_get_integer(calibration, "stride");
  if (members != ensemble->members)
    return ac_phrase("the calibration is for members = %lld, not %lld", members, (long long)ensemble->members);
  if (leads < ensemble->leads)
    return ac_phrase("the calibration is for leads up to %lld, not %lld", leads, (long long)ensemble->leads);
  if (stride != ensemble->stride)
    return ac_phrase("the calibration is for stride = %lld, not %lld", stride, (long long)ensemble->stride);
  const char *there = grid_text(ac_get_string(calibration, "grid")), *here = grid_text(name_other_grid(ensemble->data));
  if (strcmp(there, here) != 0) return ac_phrase("the calibration is for %s, not %s", there, here);
  const char *then = perturb_text(ac_value_get(calibration, "perturb")), *now = perturb_text(ensemble->perturb);
  return strcmp(then, now) != 0 ? ac_phrase("the calibration is for perturb = %s, not %s", then, now) : NULL;
}

const ac_value *ac_calibration_for(const ac_ensemble *ensemble, const char *stage) {
  const ac_value *calibration = ensemble->model->calibration;
  const char *mismatch = calibration ? ac_calibration_mismatch(calibration, ensemble) : NULL;
  if (mismatch) ac_finding("%s is left uncalibrated: %s; match that, or calibrate again", stage, mismatch);
  return mismatch ? NULL : calibration;
}
