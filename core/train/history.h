// The training curve. It is kept in last.h5, and history.csv is written from it.
#ifndef AC_TRAIN_HISTORY_H
#define AC_TRAIN_HISTORY_H

#include "core/tensor/tensor.h"

typedef struct {
  double step, epoch, rate, train_loss, valid_loss, seconds; // valid_loss is NaN if there was no validation
} ac_history_row;

// An object. A row stands for `steps_per_row` steps, or fewer if it has a validation; its train_loss is their mean.
typedef struct {
  ac_history_row *rows;
  int64_t count, capacity, steps_per_row;
} ac_history;

// Every step gets a row, unless that would make more than 20,000.
ac_history *ac_history_new(int64_t steps);
bool ac_history_add(ac_history *history, ac_history_row step);

// float64 [row, 6].
ac_tensor *ac_history_tensor(const ac_history *history);
bool ac_history_restore(ac_history *history, const ac_tensor *rows);
bool ac_history_write(const ac_history *history, const char *path);

#endif
