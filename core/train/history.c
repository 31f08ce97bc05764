#include "core/train/history.h"

#include "core/base/csv.h"
#include "core/base/file.h"

enum { COLUMNS = sizeof(ac_history_row) / sizeof(double) };

static void destroy_history(void *object) { ac_release(((ac_history *)object)->rows); }

static bool reserve(ac_history *history, int64_t count) {
  if (count <= history->capacity) return true;
  ac_history_row *rows = ac_array_new(2 * count, sizeof *rows);
  if (!rows) return false;
  for (int64_t i = 0; i < history->count; i++) rows[i] = history->rows[i];
  ac_assign(&history->rows, rows);
  history->capacity = 2 * count;
  return true;
}

ac_history *ac_history_new(int64_t steps) {
  ac_history *history = ac_object_new(sizeof *history, destroy_history);
  if (!history || !reserve(history, 32)) return NULL;
  history->steps_per_row = (steps + 19999) / 20000;
  return history;
}

bool ac_history_add(ac_history *history, ac_history_row step) {
  ac_history_row *last = history->count ? &history->rows[history->count - 1] : NULL;
  if (last && isnan(last->valid_loss) && (int64_t)last->step % history->steps_per_row != 0) {
    double merged = last->step - (history->count > 1 ? last[-1].step : 0);
    step.train_loss = (last->train_loss * merged + step.train_loss) / (merged + 1);
    *last = step;
    return true;
  }
  if (!reserve(history, history->count + 1)) return false;
  history->rows[history->count++] = step;
  return true;
}

ac_tensor *ac_history_tensor(const ac_history *history) {
  return ac_from_host(history->rows, AC_SHAPE(history->count, COLUMNS), AC_FLOAT64, ac_cpu());
}

bool ac_history_restore(ac_history *history, const ac_tensor *rows) {
  if (!rows || rows->shape.ndim != 2 || rows->shape.size[1] != COLUMNS) return ac_refuse("its history is damaged");
  const void *values = ac_to_host(rows, AC_FLOAT64);
  if (!values || !reserve(history, rows->shape.size[0])) return false;
  history->count = rows->shape.size[0];
  memcpy(history->rows, values, (size_t)history->count * sizeof *history->rows);
  return true;
}

bool ac_history_write(const ac_history *history, const char *path) {
  ac_draft *draft = ac_draft_open(path);
  if (!draft) return false;
  fputs("step,epoch,lr,train_loss,valid_loss,seconds\n", draft->stream);
  for (int64_t i = 0; i < history->count; i++) {
    const ac_history_row *row = &history->rows[i];
    fprintf(draft->stream, "%.0f,%.0f,", row->step, row->epoch);
    ac_csv_number(draft->stream, row->rate, ',');
    ac_csv_number(draft->stream, row->train_loss, ',');
    if (isnan(row->valid_loss))
      fputc(',', draft->stream);
    else
      ac_csv_number(draft->stream, row->valid_loss, ',');
    ac_csv_number(draft->stream, round(row->seconds * 1000) / 1000, '\n');
  }
  return ac_draft_commit(draft);
}
