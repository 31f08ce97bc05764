// forecast.nc: CF NetCDF-4 with a variable per field and product, written frame by frame. The members lie over
// (start, member, lead, *space), the bounds have `level` in place of `member`, and the mean and spread have neither.
#ifndef AC_FORECAST_FORECAST_FILE_H
#define AC_FORECAST_FORECAST_FILE_H

#include "core/source/source.h"

typedef struct ac_forecast_file ac_forecast_file;

typedef enum { AC_MEMBERS, AC_MEAN, AC_SPREAD, AC_LOWER, AC_UPPER, AC_PRODUCTS } ac_product;

typedef struct {
  const ac_source *source; // gives the axes and times
  ac_timeline timeline;    // the step between leads; a source of one frame does not know it
  ac_fields fields;
  const ac_start *starts;
  int64_t start_count, members, leads;
  bool without_members, mean, spread;
  const ac_value *levels; // of the bounds: a list of numbers, or NULL for none
  const char *checkpoint; // its name, or NULL
} ac_forecast_layout;

// The frames that a product has for each start and lead: its members or levels, 1, or 0 if it is not written.
int64_t ac_forecast_rows(const ac_forecast_layout *layout, ac_product product);

// Touches no file yet. What `layout` points to is needed until the file is begun.
ac_forecast_file *ac_forecast_file_new(const char *path, const ac_forecast_layout *layout);
// Every rank calls this: the first lays the file out, and all open it. Room for all of it is claimed at once, where the
// file system can do that. It gets its name only when it is finished; released before that, it is removed unless kept.
bool ac_forecast_file_begin(ac_forecast_file *file);
void ac_forecast_file_keep(ac_forecast_file *file);
// Numbers that add up over the ranks, and say where the fields lie and what has been written.
double *ac_forecast_file_ledger(ac_forecast_file *file, int64_t *count);
// In place of beginning, once the ledger of a kept file is restored. The ranks read back what it vouches for: `whole`
// starts, and `leads` leads of `begun` more. `*intact` says whether they found it so; if not, the file can be begun.
bool ac_forecast_file_reopen(ac_forecast_file *file, int64_t whole, int64_t begun, int64_t leads, bool *intact);
// Writes one lead of `members` consecutive members of one start. frames: [members, *space, channel], with the space
// axes in the source's delivered order; they are stored in its original order. Indices count from 0.
bool ac_forecast_file_write(ac_forecast_file *file, int64_t start, int64_t first_member, int64_t members, int64_t lead,
                            const float *frames);
// The same for the rows of any product.
bool ac_forecast_file_put(ac_forecast_file *file, ac_product product, int64_t start, int64_t first_row, int64_t rows,
                          int64_t lead, const float *frames);
// Every rank calls these. Where only the first may write (see relay.h), the others hold their frames until then.
bool ac_forecast_file_gather(ac_forecast_file *file);
bool ac_forecast_file_flush(ac_forecast_file *file);
// For the first rank, once the others have flushed and its ledger is the team's. Every frame must have been written,
// once, in any order.
bool ac_forecast_file_finish(ac_forecast_file *file);

#endif
