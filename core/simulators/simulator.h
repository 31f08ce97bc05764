// Simulators: sources whose trajectories are computed. A system is one file that registers an ac_simulator; threads,
// seeds, redraws, memory and reading are handled here.
#ifndef AC_SIMULATORS_SIMULATOR_H
#define AC_SIMULATORS_SIMULATOR_H

#include "core/base/random.h"
#include "core/source/source.h"

// Opens a table that was checked as a component of kind "simulator". Nothing is computed until the first read, which
// simulates every trajectory and keeps them, or refuses if they would not fit. If that read is stopped, the next one
// carries on. A trajectory depends on the options, the seed and its index, not on threads or their count.
ac_source *ac_simulator_open(const ac_value *table);

// Keeps the trajectories in a folder, from which they are read on demand, and not in memory. Those that are there are
// used, so the folder's name must stand for all that they depend on; one that proves damaged is simulated again.
// Nothing is written before the first read. It does nothing if that has happened, or if the source is not simulated.
bool ac_simulator_keep_in(ac_source *source, const char *folder);
// The bytes of all its frames, before any crop or stride; 0 if the source is not simulated.
double ac_simulator_bytes(const ac_source *source);
// Removes these trajectories from that folder, and leaves them unsimulated unless they are read.
void ac_simulator_discard(ac_source *source, int64_t first, int64_t count);

// Has the team's ranks each simulate a share now, and hand it to the others. All must call it. It does nothing for a
// source that is not simulated. Without it, a rank that reads simulates everything by itself.
bool ac_simulator_share(ac_source *source);

// The options that start every simulator's schema. The defaults are JSON.
// clang-format off
#define AC_SIMULATOR_OPTIONS(default_frames, default_grid)                                                             \
  {.name = "trajectories", .type = AC_OPTION_INTEGER, .fallback = "30", .help = "how many trajectories to simulate",   \
   AC_RANGE(1, 1e7)},                                                                                                  \
  {.name = "frames", .type = AC_OPTION_INTEGER, .fallback = default_frames, .help = "frames in each trajectory",       \
   AC_AT_LEAST(1)},                                                                                                    \
  {.name = "grid", .type = AC_OPTION_INTEGER, .fallback = default_grid,                                                \
   .help = "points along each axis; one number stands for a square", .list = true, AC_RANGE(4, 4096)},                 \
  {.name = "seed", .type = AC_OPTION_INTEGER, .fallback = "0", .help = "chooses the starting states", AC_AT_LEAST(0)}
// clang-format on

// What a system delivers. What it points to is copied, so it may belong to the current scope.
typedef struct {
  int rank;
  struct {
    const char *name;
    double origin, length; // n points lie at origin + i * length / n
  } axes[AC_MAX_SPACE];
  ac_fields fields, scalars; // strings left NULL are taken as empty
  double frame_spacing;
  bool has_boundary;
  ac_boundary boundary;             // at both ends of every axis
  const char *vector[AC_MAX_SPACE]; // the fields that form a vector, in the order of the axes, if any do
  const char *asymmetry;            // NULL, or as JSON, what an ac_source has of that name
} ac_system;

// One attempt at one trajectory.
typedef struct {
  const ac_value *options;
  int64_t index, frame_count;
  int attempt; // from 0
  int64_t grid[AC_MAX_SPACE];
  ac_stream stream; // the only source of randomness; another for each trajectory and attempt
  float *frames;    // out: [frame_count, *grid, field]
  float *scalars;   // out: [scalar]
} ac_simulation;

typedef enum {
  AC_SIMULATION_FAILED, // with an error recorded; zero, so that `false` means this too
  AC_SIMULATION_KEPT,
  AC_SIMULATION_REDRAW, // with the cause and a remedy recorded as an error, which is shown if no attempt is kept
} ac_simulation_outcome;

typedef struct ac_simulator ac_simulator;
struct ac_simulator {
  ac_component component;
  bool serial; // `run` must stay on the thread that reads, as Lua must
  // Fills a zeroed `system`, cheaply, or refuses the options.
  bool (*describe)(const ac_simulator *simulator, const ac_value *options, ac_system *system);
  // Runs in a scope of its own, on any thread unless `serial`. A long run calls ac_may_continue now and then.
  // Frames that are not finite need no check: they are drawn again.
  ac_simulation_outcome (*run)(const ac_simulator *simulator, const ac_simulation *simulation);
};

#endif
