#include "core/ensemble/calibrated.h"

#include <string.h>

#include "core/base/log.h"

ac_value *ac_calibration_terms(const ac_ensemble *ensemble) {
  ac_value *terms = ac_value_set(ac_value_table(), "members", ac_value_integer(ensemble->members));
  terms = ac_value_set(terms, "leads", ac_value_integer(ensemble->leads));
  terms = ac_value_set(terms, "stride", ac_value_integer(ensemble->stride));
  return ensemble->perturb ? ac_value_set(terms, "perturb", ensemble->perturb) : terms;
}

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
  const char *then = perturb_text(ac_value_get(calibration, "perturb")), *now = perturb_text(ensemble->perturb);
  return strcmp(then, now) != 0 ? ac_phrase("the calibration is for perturb = %s, not %s", then, now) : NULL;
}

const ac_value *ac_calibration_for(const ac_ensemble *ensemble, const char *stage) {
  const ac_value *calibration = ensemble->model->calibration;
  const char *mismatch = calibration ? ac_calibration_mismatch(calibration, ensemble) : NULL;
  if (mismatch) ac_finding("%s is left uncalibrated: %s; match that, or calibrate again", stage, mismatch);
  return mismatch ? NULL : calibration;
}
