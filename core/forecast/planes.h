// Where the planes of a forecast wait until it is whole. A plane is one field of one frame, in the stored order.
#ifndef AC_FORECAST_PLANES_H
#define AC_FORECAST_PLANES_H

#include "core/base/digest.h"
#include "core/forecast/description.h"

// Each counts from 0. `row` is a member or a level.
typedef struct {
  int variable;
  int64_t start, row, lead;
} ac_plane;

// The ledger: numbers that add up over the ranks. Those from AC_LEDGER_OWN on are for each kind of planes to use.
enum { AC_LEDGER_FRAMES, AC_LEDGER_CHECKSUM, AC_LEDGER_OWN };

typedef struct ac_planes ac_planes;

typedef struct {
  // On the first rank: makes room for the planes, in place of whatever an earlier run left.
  bool (*create)(ac_planes *planes);
  // On every rank, with the team's ledger, before it writes. Optional.
  bool (*open)(ac_planes *planes, const double *ledger);
  // These two add the checksums of what was written: of all but the planes, and of one of those. They record no error
  // if that cannot be read. The first comes first, on every rank, with the team's ledger.
  bool (*check_rest)(ac_planes *planes, const double *ledger, double *sum);
  bool (*check)(ac_planes *planes, ac_plane plane, double *sum);
  // Also adds its checksum to the ledger.
  bool (*put)(ac_planes *planes, ac_plane plane, const float *values);
  // On every rank. The first passes on what only the first rank may write, and is optional.
  bool (*gather)(ac_planes *planes);
  bool (*sync)(ac_planes *planes);
  // On the first rank: gives the forecast its name.
  bool (*finish)(ac_planes *planes);
} ac_planes_methods;

// An object. Each kind's own structure starts with this one.
struct ac_planes {
  const ac_planes_methods *methods;
  ac_forecast_layout layout;
  const char *path, *partial; // of the forecast, and of the file or folder of all that is unfinished
  int variables;
  int64_t points;
  double bytes; // that the forecast takes at the most
  double *ledger;
  int64_t ledger_count;
  bool is_closed;  // it is finished, or a write has failed
  bool is_removed; // when this is released, `partial` goes with it
};

// In the one NetCDF file, each at a place that is known from the start. Every rank may write to that file.
ac_planes *ac_placed_planes_new(const ac_planes *common);
// Each in a file of its own, as a chunk: of a Zarr store, or to be copied into NetCDF files in the end.
ac_planes *ac_chunk_planes_new(const ac_planes *common);

// For those two: an object of `bytes` with a copy of `common`, whose ledger has room for `own` more numbers.
// Its `destroy` must call ac_planes_discard.
void *ac_planes_new(const ac_planes *common, size_t bytes, void (*destroy)(void *object), int own);
void ac_planes_discard(const ac_planes *planes);
// Closes it, and fails with this reason.
bool ac_planes_cannot_write(ac_planes *planes, const char *reason);

// Small enough that sums of billions are exact in any order.
static inline double ac_planes_checksum(uint64_t place, const void *data, size_t bytes) {
  return (double)(ac_digest(place, data, bytes) >> 42);
}

// The number of a plane among its variable's.
static inline int64_t ac_planes_index(const ac_planes *planes, ac_plane plane) {
  int64_t rows = ac_forecast_rows(&planes->layout, ac_forecast_product(&planes->layout, plane.variable));
  return (plane.start * rows + plane.row) * planes->layout.leads + plane.lead;
}

#endif
