// Lengths of time, as Slurm writes them.
#ifndef AC_BASE_DURATION_H
#define AC_BASE_DURATION_H

// The seconds of M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. Anything else gives 0.
double ac_duration_parse(const char *text);

#endif
