// Keeping some of a rollout's leads, or means over them. The leads that are kept are the multiples of `every`, counting
// from 1, and each stands for the mean of the `mean_over` leads that end with it, so it is at least that large.
#ifndef AC_ENSEMBLE_KEPT_LEADS_H
#define AC_ENSEMBLE_KEPT_LEADS_H

#include "core/tensor/tensor.h"

typedef struct {
  int64_t every, mean_over; // 0 counts as 1
} ac_kept_leads;

// How many are kept of the first `leads`.
int64_t ac_kept_count(ac_kept_leads keeping, int64_t leads);
// The lead, from 1, of a kept one, from 0.
int64_t ac_kept_lead(ac_kept_leads keeping, int64_t kept);
// Where a lead, from 1, is among those kept; or -1.
int64_t ac_kept_index(ac_kept_leads keeping, int64_t lead);
// The frames of sums that each member carries from one lead to the next; 0 without means.
int64_t ac_kept_sums(ac_kept_leads keeping);

// The means that are under way for some rows, each a member of a start. An object.
typedef struct ac_lead_means ac_lead_means;

// `saved` is [rows, frames of sums * values in a frame], as ac_lead_means_save gave it or zeros, on the rollouts'
// device.
ac_lead_means *ac_lead_means_new(ac_kept_leads keeping, ac_tensor *saved);
// Takes the next lead, from 1. Returns the mean that ends with it, in the same shape; or if none does, `forecast`.
ac_tensor *ac_lead_means_add(ac_lead_means *means, int64_t lead, ac_tensor *forecast);
// On the CPU.
ac_tensor *ac_lead_means_save(const ac_lead_means *means);

#endif
