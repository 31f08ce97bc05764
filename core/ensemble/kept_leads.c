#include "core/ensemble/kept_leads.h"

#include "core/tensor/ops.h"

static int64_t every_of(ac_kept_leads keeping) { return AC_MAX(keeping.every, 1); }

// Also how many means overlap at the most.
static int64_t first_multiple(ac_kept_leads keeping) {
  return (AC_MAX(keeping.mean_over, 1) + every_of(keeping) - 1) / every_of(keeping);
}

int64_t ac_kept_count(ac_kept_leads keeping, int64_t leads) {
  return AC_MAX(0, leads / every_of(keeping) - first_multiple(keeping) + 1);
}

int64_t ac_kept_lead(ac_kept_leads keeping, int64_t kept) {
  return (first_multiple(keeping) + kept) * every_of(keeping);
}

int64_t ac_kept_index(ac_kept_leads keeping, int64_t lead) {
  return lead % every_of(keeping) ? -1 : ac_kept_count(keeping, lead) - 1;
}

// Kahan's summation: a plain float32 sum of a year of hours loses two digits, and not every device has float64.
enum { SUM, EXCESS, PARTS };

int64_t ac_kept_sums(ac_kept_leads keeping) { return keeping.mean_over > 1 ? PARTS * first_multiple(keeping) : 0; }

struct ac_lead_means {
  ac_kept_leads keeping;
  int64_t count;
  ac_tensor *frames[]; // [overlapping means, PARTS], each [rows, values]
};

static void destroy_means(void *object) {
  ac_lead_means *means = object;
  for (int64_t i = 0; i < means->count; i++) ac_release(means->frames[i]);
}

ac_lead_means *ac_lead_means_new(ac_kept_leads keeping, ac_tensor *saved) {
  int64_t count = ac_kept_sums(keeping);
  if (!saved) return NULL;
  ac_lead_means *means = ac_object_new(sizeof *means + (size_t)count * sizeof(ac_tensor *), destroy_means);
  if (!means) return NULL;
  means->keeping = keeping;
  means->count = count;
  ac_tensor *frames = ac_reshape_axes(saved, 1, 2, AC_SHAPE(count, -1));
  for (int64_t i = 0; i < count; i++)
    if (!ac_assign(&means->frames[i], ac_select(frames, 1, i))) return NULL;
  return means;
}

static bool begin_sum(ac_tensor **parts, ac_tensor *values) {
  return ac_assign(&parts[SUM], ac_clone(values)) &&
         ac_assign(&parts[EXCESS], ac_zeros(values->shape, AC_FLOAT32, values->device));
}

static bool add_to_sum(ac_tensor **parts, ac_tensor *values) {
  ac_tensor *addend = ac_subtract(values, parts[EXCESS]);
  ac_tensor *sum = ac_add(parts[SUM], addend);
  ac_tensor *excess = ac_subtract(ac_subtract(sum, parts[SUM]), addend);
  return excess && ac_assign(&parts[SUM], sum) && ac_assign(&parts[EXCESS], excess);
}

static ac_tensor **parts_of(ac_lead_means *means, int64_t kept) { return &means->frames[kept * PARTS % means->count]; }

ac_tensor *ac_lead_means_add(ac_lead_means *means, int64_t lead, ac_tensor *forecast) {
  ac_kept_leads keeping = means->keeping;
  ac_tensor *values = ac_reshape(ac_cast(forecast, AC_FLOAT32), means->frames[0]->shape);
  if (!values) return NULL;
  for (int64_t kept = ac_kept_count(keeping, lead - 1);; kept++) {
    int64_t first = ac_kept_lead(keeping, kept) - keeping.mean_over + 1;
    if (first > lead) break;
    ac_scope scope = ac_scope_enter();
    ac_tensor **parts = parts_of(means, kept);
    if (!ac_scope_finish(scope, first == lead ? begin_sum(parts, values) : add_to_sum(parts, values))) return NULL;
  }
  int64_t ending = ac_kept_index(keeping, lead);
  if (ending < 0) return forecast;
  return ac_reshape(ac_divide_number(parts_of(means, ending)[SUM], (double)keeping.mean_over), forecast->shape);
}

ac_tensor *ac_lead_means_save(const ac_lead_means *means) {
  return ac_to(ac_concat(means->frames, (int)means->count, 1), ac_cpu());
}
