// A model's calibration, which the calibrate stage fits (core/score/calibrate.h). It is a table of
//   members, leads, stride, perturb (optional)  the ensembles that it holds for
//   levels                                      a list of K numbers
//   margins    [K, lead, channel]  added to both ends of the raw members' interval at each level
//   inflation  [lead, channel]     scales the members about their mean
//   points     [lead, channel]     how many values each margin was chosen from
// The tensors are dense float64, on the CPU.
#ifndef AC_MODEL_CALIBRATION_H
#define AC_MODEL_CALIBRATION_H

#include "core/model/perturbation.h"

// Adds it to the tensors and root attributes of an HDF5 file that is to be written.
bool ac_calibration_pack(const ac_value *calibration, ac_value *tensors, ac_value *attributes);
// Sets the model's from such a file, or to NULL if that has none. Refuses one that does not fit the model.
bool ac_calibration_load(const char *path, ac_model *model);

// Members [batch, member, *space, channel] of one lead (from 0), scaled about their mean.
ac_tensor *ac_calibration_inflate(const ac_value *calibration, int64_t lead, ac_tensor *forecast);

#endif
