// A forecast on the disk, in any of its formats, written frame by frame. description.h says what it holds.
#ifndef AC_FORECAST_FORECAST_FILE_H
#define AC_FORECAST_FORECAST_FILE_H

#include "core/forecast/description.h"

typedef struct ac_forecast_file ac_forecast_file;

// Touches no file yet. What `layout` points to is needed until the file is finished.
ac_forecast_file *ac_forecast_file_new(const char *path, const ac_forecast_layout *layout);
// Every rank calls this. A plain NetCDF file claims room for all of it at once, where the file system can do that. A
// forecast gets its name only when it is finished; released before that, it is removed unless kept.
bool ac_forecast_file_begin(ac_forecast_file *file);
void ac_forecast_file_keep(ac_forecast_file *file);
// Numbers that add up over the ranks, and say where the fields lie and what has been written.
double *ac_forecast_file_ledger(ac_forecast_file *file, int64_t *count);
// In place of beginning, once the ledger of a kept file is restored. The ranks read back what it vouches for: `whole`
// starts, and `leads` leads of `begun` more. `*intact` says whether they found it so; if not, the file can be begun.
bool ac_forecast_file_reopen(ac_forecast_file *file, int64_t whole, int64_t begun, int64_t leads, bool *intact);
// Leads here count those that are kept.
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
