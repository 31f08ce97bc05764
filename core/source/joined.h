// Several sources as one: side by side as trajectories, or end to end in time.
#ifndef AC_SOURCE_JOINED_H
#define AC_SOURCE_JOINED_H

#include "core/source/request.h"
#include "core/source/source.h"

// Whether times counted in one calendar, none before `earliest`, are the same dates in the other.
bool ac_calendars_agree(ac_calendar a, ac_calendar b, double earliest);

// One source with the trajectories of `count` named sources in turn. Refuses sources that are not one data set; a field
// that the request does not need and that not all have is left out. The caller fills in `name`, `format` and `files`.
ac_source *ac_source_join(ac_source *const *sources, int count, const ac_request *request);
// Finds the fields that all of `count` lists have in the same units and on the same level; each list is of structures
// that start with an ac_field. Returns their positions, [count, shared], which `owner` holds along with `shared`. If a
// field that the request needs is not among them, it fails, and `culprit` is a list that differs from the first;
// otherwise that is -1.
int *ac_fields_share(void *owner, const ac_names *parts, int count, const ac_request *request, ac_fields *shared,
                     int *culprit);
// One source in which `count` named sources follow each other in time, by their dates if they have any. Refuses
// constants that differ.
ac_source *ac_source_chain(ac_source *const *given, int count, const ac_request *request);
// Whether two files' values are missing alike, and differ by no more than `rounding` and single precision explain.
bool ac_values_agree(const float *a, const float *b, int64_t count, double rounding);

#endif
