// The leads at which each member of an ensemble left the range of the training data far behind, and at which it blew
// up. The verdicts wait on the device, and come back many at a time.
#ifndef AC_ENSEMBLE_BLOW_UPS_H
#define AC_ENSEMBLE_BLOW_UPS_H

#include "core/ensemble/ensemble.h"

typedef struct ac_blow_ups ac_blow_ups;

ac_blow_ups *ac_blow_ups_new(const ac_ensemble *ensemble);
// All that it remembers, to be saved, restored and added up like a sink's sums.
ac_sums ac_blow_ups_sums(const ac_blow_ups *watch);
// Every rank calls this once those are restored, since a member may now be on another rank than the one that noted it.
bool ac_blow_ups_resume(ac_blow_ups *watch);
// Takes a lead (from 0) of a piece, and what ac_members_blown gave for it.
bool ac_blow_ups_add(ac_blow_ups *watch, ac_piece piece, int64_t lead, ac_tensor *forecast, ac_tensor *blown);
// Brings the sums up to date.
bool ac_blow_ups_flush(ac_blow_ups *watch);
// How many members this rank's sums have as blown up.
int64_t ac_blow_ups_count(const ac_blow_ups *watch);
// Makes the findings, once the sums are the team's.
void ac_blow_ups_report(const ac_blow_ups *watch, const char *task);
// Fails, saying that every member blew up, and when.
bool ac_blow_ups_fail(const ac_blow_ups *watch, const char *task);

#endif
