// Whether a source is what a model was trained on. Each refusal names the difference.
#ifndef AC_DATA_EXPECTATION_H
#define AC_DATA_EXPECTATION_H

#include "core/data/data.h"
#include "core/grid/match.h"

// Compares a grid with the model's, and refuses it unless the model may run there. `name` leads the message.
bool ac_expect_grid(const ac_grid *grid, const char *name, const ac_expectation *expected, ac_grid_match *match);
// `time_stride` is the one that the source was thinned by.
bool ac_expect_time(const ac_source *source, int64_t time_stride, const ac_expectation *expected);
// Where the source has each field of a role. One that it lacks is refused if it is `required`, and otherwise is -1.
const int *ac_expect_fields(const ac_source *source, const ac_expectation *expected, ac_role role, bool required);
// The source's fields, constants or scalars: those that the role is chosen from.
ac_fields ac_source_offers(const ac_source *source, ac_role role);

#endif
