// A forecast's variables, described once for every format. The members lie over (start, member, lead, *space), the
// bounds have `level` in place of `member`, and the mean and spread have neither. A file of a series is one start's,
// and has a `time` in front in place of the start, the member and the lead.
#ifndef AC_FORECAST_DESCRIPTION_H
#define AC_FORECAST_DESCRIPTION_H

#include "core/ensemble/kept_leads.h"
#include "core/forecast/contents.h"
#include "core/source/source.h"

typedef enum { AC_MEMBERS, AC_MEAN, AC_SPREAD, AC_LOWER, AC_UPPER, AC_PRODUCTS } ac_product;
typedef enum { AC_AS_NETCDF, AC_AS_ZARR, AC_AS_SERIES } ac_forecast_format;

typedef struct {
  const ac_source *source; // gives the axes and times
  ac_timeline timeline;    // the step of the model; a source of one frame does not know it
  ac_fields fields;
  const ac_start *starts;
  int64_t start_count, members, leads; // the leads that are kept
  bool without_members, mean, spread;
  const ac_value *levels; // of the bounds: a list of numbers, or NULL for none
  const char *checkpoint; // its name, or NULL
  ac_kept_leads keeping;
  ac_forecast_format format;
  bool compress;
} ac_forecast_layout;

// The frames that a product has for each start and lead: its members or levels, 1, or 0 if it is not written.
int64_t ac_forecast_rows(const ac_forecast_layout *layout, ac_product product);
// The variables of fields are numbered by product, of those that are written, and then by field. These give the number
// of a product's first, which for AC_PRODUCTS is their count, and the product of a number.
int ac_forecast_first_variable(const ac_forecast_layout *layout, ac_product product);
ac_product ac_forecast_product(const ac_forecast_layout *layout, int number);

enum { AC_SUMMARIES = -1 };

// Of a series, one file: a start's member, or with AC_SUMMARIES its other products. Other formats have only one part.
typedef struct {
  int64_t start, member;
} ac_forecast_part;

const ac_contents *ac_forecast_describe(const ac_forecast_layout *layout, ac_forecast_part part);

// written_times.c: the coordinates of starts, members and leads.
typedef struct {
  int start, member, lead; // dimensions; in a series, the first two are -1
  const char *coordinates; // the auxiliary ones, for a field's attributes
} ac_written_times;

// Takes the names that those will have, before any field can.
void ac_contents_reserve_times(ac_contents *contents, const ac_forecast_layout *layout);
ac_written_times ac_contents_times(ac_contents *contents, const ac_forecast_layout *layout, ac_forecast_part part);

#endif
