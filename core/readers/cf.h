// The parts of the CF reader, which works out what the variables of any store mean. Functions that take a store leave
// its name to the caller in their messages.
#ifndef AC_READERS_CF_H
#define AC_READERS_CF_H

#include "core/grid/selection.h"
#include "core/readers/reader.h"
#include "core/store/packing.h"

// cf_attributes.c: `variable` may be -1 here.
bool ac_cf_holds_numbers(ac_store *store, int variable);
size_t ac_cf_length(ac_store *store, int dimension);
// Whether `word` is among the words of `list`.
bool ac_cf_lists(const char *list, const char *word);
ac_field ac_cf_field(ac_store *store, int variable);
// The 1-D variable that is named after a dimension, or -1.
int ac_cf_coordinate(ac_store *store, int dimension);
// Refuses a variable that does not hold real numbers.
bool ac_cf_packing(ac_store *store, int variable, ac_packing *packing);
// A block of `total` values of a variable, unpacked, with NaN for missing.
double *ac_cf_numbers(ac_store *store, int variable, const size_t *start, const size_t *count, size_t total);
// The same for a coordinate, whose missing values are refused.
double *ac_cf_coordinates(ac_store *store, int variable, const size_t *start, const size_t *count, size_t total);
// A list of a dimension's labels: its coordinate's numbers or strings, or else 1, 2, 3 and so on.
const ac_value *ac_cf_labels(ac_store *store, int dimension);

enum { AC_CF_MAX_RANK = 12 };

// What a variable's dimensions mean. An object.
typedef struct {
  int id, rank, dimensions[AC_CF_MAX_RANK];
  size_t sizes[AC_CF_MAX_RANK];
  size_t start[AC_CF_MAX_RANK];        // the index that is read along each dimension that is dropped or selected
  int time, member, level, expver;     // positions among `dimensions`, or -1
  int space_rank, space[AC_MAX_SPACE]; // positions, in the delivered order
  unsigned vertical;                   // a bit for each position that is a level
  unsigned others;                     // and for each other that is fixed or made channels, and is no time or member
  int dates;                           // the variable that dates its frames, or -1
  size_t recent;                       // the index of expver 5; `start` has that of expver 1
  ac_packing packing;
  bool cached; // its chunk cache has been sized since the store last rested, for these cursors
  int64_t cursors;
  int used_channels;
} ac_cf_variable;

// cf_axes.c: works out a variable's dimensions, or refuses. With `model`, the space axes are those of that
// variable, as far as this one has them.
ac_cf_variable *ac_cf_variable_new(ac_store *store, int id, const ac_cf_variable *model, const ac_request *request);
ac_axis_kind ac_cf_axis_kind(ac_store *store, int dimension);
// What a variable's attributes, or for the last three its name, say that it is.
bool ac_cf_marks_latitude(ac_store *store, int variable);
bool ac_cf_marks_longitude(ac_store *store, int variable);
bool ac_cf_marks_level(ac_store *store, int variable);
bool ac_cf_marks_horizontal(ac_store *store, int variable);
bool ac_cf_marks_time_or_member(ac_store *store, int variable);
// The variables that a variable's `coordinates` attribute names and that exist. The list ends with -1.
int *ac_cf_auxiliaries(ac_store *store, int variable);
// Whether data.select keeps the label at `index`.
bool ac_cf_selects(const ac_value *choice, const ac_value *labels, int index);
// A label as it appears in a channel's name.
const char *ac_cf_label_text(const ac_value *label);

// cf_grid.c: the grid of a variable's space axes, with its points in the stored order. The places of a mesh are
// large, so they are read only if asked for.
typedef enum { AC_WITH_AXES, AC_WITH_PLACES, AC_WITH_CORNERS } ac_cf_detail;
ac_grid *ac_cf_grid(ac_store *store, const ac_cf_variable *variable, ac_cf_detail detail);
bool ac_cf_has_places(ac_store *store, const ac_cf_variable *variable);
// The variable that the attribute `bounds` names, if it has a coordinate's dimensions and then one of `*count`; or -1.
int ac_cf_bounds(ac_store *store, int coordinate, size_t *count);

// cf_names.c: gives an axis of a variable the names of its points, if the file has any for that dimension.
bool ac_cf_name_points(ac_store *store, int variable, int dimension, ac_axis *axis);

// cf_levels.c: the coordinates that are fixed for one of a variable's channels, as ac_field has them; it may be
// empty. `level` is the index along its level dimension, if it has one.
const ac_value *ac_cf_levels(ac_store *store, const ac_cf_variable *variable, size_t level);

// cf_meaning.c: a variable as a field, with its cell methods and the levels that it lies on.
bool ac_cf_describe_field(ac_store *store, const ac_cf_variable *variable, size_t level, ac_field *field);
// The variable that `cell_measures` names as the area: a phrase, or "".
const char *ac_cf_area_name(ac_store *store, int variable);

typedef struct {
  ac_field field;
  ac_cf_variable *variable;
  size_t level;
  bool used;          // it has been read
  ac_packing packing; // the variable's, with what is stated for this channel
} ac_cf_channel;

typedef struct {
  ac_cf_channel *items;
  int count;
} ac_cf_channels;

// One file's description. An object.
typedef struct {
  const char *path;
  ac_store *store;
  const ac_cf_variable *model; // decides the grid and the times
  const ac_grid *grid;         // as it is stored, with its axes alone
  bool has_places;
  const char *area_name;
  // Set by ac_cf_file_order: along each axis, the stored index of each point of the data set's grid.
  const int64_t *order[AC_MAX_SPACE];
  ac_grid_box kept; // those of them that are delivered
  ac_grid_box box;  // the stored points that are read for those
  ac_cf_channels fields, constants;
  const ac_value *members;  // their labels, or NULL
  const ac_value *selected; // a table of those keys of data.select that are its dimensions
  int64_t frames;
  ac_calendar calendar;
  const double *times; // without a calendar, in `time_units`; NULL if time has no coordinate
  const char *time_units;
  double periods[2][2]; // the bounds of its first and last times; all 0 if it has none
} ac_cf_file;

// cf_layout.c: describes a store, and leaves it resting. Its messages name the file. Unless it is `alone`, it may
// lack the fields and the selected dimensions that the request names, or have only constant fields.
ac_cf_file *ac_cf_file_describe(ac_store *store, const ac_request *request, bool alone);

// The file's grid in full. Its messages name the file.
const ac_grid *ac_cf_file_grid(ac_cf_file *file, ac_cf_detail detail);

// cf_times.c: fills in the frames, calendar, times and periods of a file that has its model.
bool ac_cf_read_times(ac_cf_file *file, const ac_request *request);

// cf_series.c: files with the same variables, which it sorts by date. `total` counts the data set's files.
ac_source *ac_cf_series_new(ac_cf_file *const *files, int count, int total, const ac_grid *grid,
                            const ac_request *request);
// Explains the recorded difference between two files.
void *ac_cf_differ(const ac_cf_file *a, const ac_cf_file *b);

// cf_vectors.c: finds the pairs of eastward and northward fields.
bool ac_cf_find_vectors(ac_source *source);

// cf_values.c: has the store let go of its open files and caches.
void ac_cf_file_rest(ac_cf_file *file);
// Has a file deliver its points in this order, which must keep its axes; and then only a box of those.
bool ac_cf_file_order(ac_cf_file *file, const ac_selection *order);
void ac_cf_file_crop(ac_cf_file *file, const ac_grid_box *kept);
// Sizes the chunk cache of a channel's variable to hold the chunks under one frame of the box, at the levels read so
// far, or `allowance` bytes of it if that is more.
void ac_cf_size_cache(ac_cf_file *file, ac_cf_channel *channel, double allowance, int64_t cursors);
// Reads frames of one channel of a file into out[count, *box], whose items lie `stride` apart.
bool ac_cf_read(const ac_cf_file *file, const ac_cf_channel *channel, int64_t member, int64_t first, int64_t count,
                float *out, int64_t stride);

#endif
