// The config's `job` table: what `autocast submit` asks Slurm for.
#ifndef AC_RUN_JOB_H
#define AC_RUN_JOB_H

#include "core/base/options.h"

extern const ac_option ac_job_options[];
// Fills in the defaults that depend on other keys.
const ac_value *ac_job_check(const ac_value *job, const char *path);

#endif
