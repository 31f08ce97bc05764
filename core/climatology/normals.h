// Normals: the training part's climatological mean of some fields, in a form that needs no data once it is measured, so
// that a model can keep it.
#ifndef AC_CLIMATOLOGY_NORMALS_H
#define AC_CLIMATOLOGY_NORMALS_H

#include "core/climatology/phases.h"

// For that many fields: the cycles that they would go by, and their size. This reads no frame.
bool ac_normals_plan(const ac_data *data, int fields, ac_phases *phases, double *bytes);
// A table of tensors on the CPU, for the predicted fields at these positions. Every rank calls this.
//   anomaly_means [slot, *grid, field]   anomaly_slots [year's bin, day's bin]   anomaly_smoothing, if there are cycles
ac_value *ac_normals_measure(const ac_data *data, const int *fields, int count);

typedef struct ac_normals ac_normals;

// An object, from a table with those tensors. Refuses any that do not fit.
ac_normals *ac_normals_new(const ac_value *table, const ac_layout *layout, int fields);
// Whether they depend on the time.
bool ac_normals_vary(const ac_normals *normals);
// float32 [count, *grid, field], on the CPU. Unless they vary, `times` may be NULL, and the first size is 1.
ac_tensor *ac_normals_at(const ac_normals *normals, const double *times, int64_t count);

#endif
