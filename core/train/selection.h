// The option `best_by`: choosing the best checkpoint by a score of ensembles from the valid part.
#ifndef AC_TRAIN_SELECTION_H
#define AC_TRAIN_SELECTION_H

#include "core/train/objective.h"

extern const ac_option ac_selection_options[];
// Gives a table of those options. A score's name alone stands for that.
const ac_value *ac_selection_check(const ac_value *value, const char *path);
// The score over all fields and leads of the loader's windows, and its distance from a perfect forecast's. Every rank
// calls this.
bool ac_selection_score(const ac_objective *objective, ac_loader *loader, ac_stream stream, double *score,
                        double *distance);

#endif
