// A system's parameters: options that take a range or one number, are drawn for each trajectory, and become its
// scalars.
#ifndef AC_SIMULATORS_PARAMETERS_H
#define AC_SIMULATORS_PARAMETERS_H

#include "core/simulators/simulator.h"

// An entry of a schema. It ends with the range of the numbers that are allowed.
#define AC_PARAMETER(name, fallback, help, ...)                                                                        \
  { name, AC_OPTION_NUMBER, fallback, help, .list = true, .check = ac_parameter_check, __VA_ARGS__ }

const ac_value *ac_parameter_check(const ac_value *value, const char *path);
// Makes the parameters in a simulator's schema the system's scalars.
bool ac_parameters_describe(const ac_simulator *simulator, ac_system *system);
// Draws them, in the schema's order, into the simulation's scalars. Over the trajectories, first attempts form a Latin
// hypercube. Later ones draw from the whole range, since a stratum may hold no usable value. `defaults` has a range
// for each parameter, for those that are absent; it may be NULL if the schema gives every default.
void ac_parameters_draw(const ac_simulator *simulator, const ac_simulation *simulation, const ac_range *defaults);

#endif
