// The units of coordinates and fields, in the many ways that files spell them.
#ifndef AC_GRID_UNITS_H
#define AC_GRID_UNITS_H

#include <stdbool.h>

// What multiplies a coordinate in the units `from` to give it in `to`. It is 1 if either states none, and NaN if they
// measure different things, or differ by more than spelling and are not both known.
double ac_unit_factor(const char *from, const char *to);
// Whether they are empty, or a word for none, such as "1".
bool ac_units_are_none(const char *units);
bool ac_units_are_length(const char *units);
bool ac_units_are_time(const char *units);

// udunits.c: whether values in these units can be compared as they are, as those in "m/s" and "m s**-1" can. Empty ones
// agree with no others.
bool ac_units_agree(const char *a, const char *b);
// NaN unless UDUNITS knows both, and one is a multiple of the other.
double ac_udunits_factor(const char *from, const char *to);

#endif
