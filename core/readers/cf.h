// The parts of the CF reader, which works out what the variables of any store mean. Functions that take a store leave
// its name to the caller in their messages.
#ifndef AC_READERS_CF_H
#define AC_READERS_CF_H

#include <pthread.h>

#include "core/grid/selection.h"
#include "core/readers/reader.h"
#include "core/store/chunk_copy.h"
#include "core/store/packing.h"

// cf_attributes.c: `variable` may be -1 here.
bool ac_cf_holds_numbers(ac_store *store, int variable);
size_t ac_cf_length(ac_store *store, int dimension);
// Whether `word` is among the words of `list`.
bool ac_cf_lists(const char *list, const char *word);
ac_field ac_cf_field(ac_store *store, int variable);
// The 1-D variable that is named after a dimension, or -1.
int ac_cf_coordinate(ac_store *store, int dimension);
// The variables that an attribute names and that exist. The list ends with -1.
int *ac_cf_referred(ac_store *store, int variable, const char *attribute);
// A block of `total` values of a variable, unpacked, with NaN for missing.
double *ac_cf_numbers(ac_store *store, int variable, const size_t *start, const size_t *count, size_t total);
// The same for a coordinate, whose missing values are refused.
double *ac_cf_coordinates(ac_store *store, int variable, const size_t *start, const size_t *count, size_t total);
// A list of a dimension's labels: its coordinate's numbers or strings, or else 1, 2, 3 and so on.
const ac_value *ac_cf_labels(ac_store *store, int dimension);

// cf_packing.c: these refuse a variable that does not hold real numbers. `request` may be NULL.
bool ac_cf_packing(ac_store *store, int variable, ac_packing *packing);
bool ac_cf_packing_for(ac_store *store, int variable, const ac_request *request, ac_packing *packing);
// The same for numbers that lie in no store.
typedef struct {
  const ac_value *attributes; // as a store gives them
  ac_dtype type;
  double default_fill;
  bool ignores_text; // where numbers belong
} ac_cf_stored;
bool ac_cf_packing_of(const ac_cf_stored *stored, ac_packing *packing);

enum { AC_CF_MAX_RANK = 12 };

// Along a staggered dimension, the value at centre i is the mean of the faces i + lower and i + lower + 1.
typedef struct {
  int64_t faces; // 0 if the values lie at the centres already
  int lower;
  bool wraps;
} ac_cf_stagger;

// How sure it is that a dimension which nothing marks as a level makes channels.
typedef enum { AC_CF_NO_GUESS, AC_CF_LIKELY, AC_CF_DOUBTFUL } ac_cf_guess;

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
  ac_chunk_copy *copy; // NULL unless its chunks are too long in time for the cache
  bool was_copying;    // when the cache was sized
  ac_cf_guess guess;
  bool is_moved; // some of `dimensions` and `sizes` are those of the centres, in place of its own
  ac_cf_stagger stagger[AC_CF_MAX_RANK];
  // Where each time has several forecast steps, which together make one series: their position. Otherwise -1.
  int step;
  int period; // the variable of forecast steps that are added to `dates`, or -1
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
// Whether the name or the attributes of a dimension suggest that it is vertical, or that it counts times or runs.
bool ac_cf_seems_vertical(ac_store *store, int dimension);
bool ac_cf_seems_time_or_run(ac_store *store, int dimension);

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

// What the files of one data set share. An object.
enum { AC_CF_MOST_AWAKE = 16 };
typedef struct {
  pthread_mutex_t lock;                       // a store serves one thread at a time
  struct ac_cf_file *awake[AC_CF_MOST_AWAKE]; // those that may hold open files and caches, the last one read first
} ac_cf_pool;

// One file's description. An object.
typedef struct ac_cf_file {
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
  double periods[2][2];  // the bounds of its first and last times; all 0 if it has none
  ac_value *groups;      // as in ac_source
  ac_value *passed_over; // the names of variables that might have been taken for fields
  ac_cf_pool *pool;
  ac_packing of_means; // for staggered fields, whose means lie between the stored numbers
} ac_cf_file;

// cf_catalog.c: what a store's variables are to a request.
typedef struct {
  const char *name; // of its channels, before any level
  bool supporting;  // a coordinate, bounds or the like
  const char *key;  // of the `data` table, if that requires it
  bool is_named;    // the request asks for it, if only where the data have it
  bool is_ancillary;
  bool is_hidden; // it lies in a group that is not read
} ac_cf_entry;
// One for each variable.
ac_cf_entry *ac_cf_catalog(ac_store *store, const ac_request *request);
// The variable behind a field's name, which may start with a group and end in a level; or -1.
int ac_cf_find_field(const ac_store *store, const ac_request *request, const char *name);
// Enters a variable's channel in `groups`, under the names that stand for it.
bool ac_cf_note_channel(ac_value *groups, const char *whole_name, const char *name, const char *channel);
// All the files' groups, and a request that also asks for the channels of those that it names.
const ac_value *ac_cf_gather_groups(ac_cf_file *const *files, int count);
const ac_request *ac_cf_expand_request(const ac_request *request, const ac_value *groups);

// cf_stagger.c: puts the centres in place of a variable's vertical faces, and of its faces on the grid of any `model`.
void ac_cf_move_to_centres(ac_store *store, ac_cf_variable *variable, const ac_cf_variable *model,
                           const ac_value *select);
// Moves a model that lies on faces to the centres, if `other` lies elsewhere on the same cells.
void ac_cf_centre_model(ac_store *store, ac_cf_variable *model, int other);
// Whether a file's fields may all lie on the faces of another's cells.
bool ac_cf_may_hold_faces(ac_cf_file *file);
// If they do lie so, fills in how, and sets `*found`.
bool ac_cf_find_faces(ac_cf_file *file, ac_cf_file *centres, ac_cf_stagger stagger[AC_MAX_SPACE], bool *found);
// Has such a file deliver the points of the other, which must have its order.
bool ac_cf_follow_centres(ac_cf_file *file, const ac_cf_file *centres, const ac_cf_stagger stagger[AC_MAX_SPACE]);

// cf_constants.c: refuses a constant field that differs between the files of a series, unless it is named as a forcing,
// and then makes it a field.
bool ac_cf_settle_constants(ac_cf_file *const *files, int count, const ac_request *request);
// Records a finding for each constant that another series has with other values, since only the first is used.
bool ac_cf_compare_constants(ac_cf_file *first, ac_cf_file *other, const ac_request *request);

// cf_layout.c: describes a store, and leaves it resting. Its messages name the file. Unless it is `alone`, it may
// lack the fields and the selected dimensions that the request names, or have only constant fields.
ac_cf_file *ac_cf_file_describe(ac_store *store, const ac_request *request, bool alone);
bool ac_cf_append_channel(ac_cf_file *file, ac_cf_channels *channels, ac_cf_channel channel);
// The file's grid in full. Its messages name the file.
const ac_grid *ac_cf_file_grid(ac_cf_file *file, ac_cf_detail detail);

// cf_dating.c: for a variable whose time dimension has been chosen, finds the times at which its values hold, where
// those are not its coordinate's. `open` has a bit for each position that may yet turn out to be time, and `varying`
// one for each that is longer than 1 and not selected from.
void ac_cf_find_valid_times(ac_store *store, ac_cf_variable *variable, const int *auxiliaries, unsigned open,
                            unsigned varying);

static inline bool ac_cf_same_steps(const ac_cf_variable *a, const ac_cf_variable *b) {
  return a->step < 0 || b->step < 0 ? a->step == b->step : a->dimensions[a->step] == b->dimensions[b->step];
}

// cf_times.c: fills in the frames, calendar, times and periods of a file that has its model.
bool ac_cf_read_times(ac_cf_file *file, const ac_request *request);
// Turns values in a coordinate's units into times, as those of frames are, and gives their calendar.
bool ac_cf_decode_dates(ac_store *store, int coordinate, double *values, int64_t count, ac_calendar *calendar);

// cf_series.c: files with the same variables, which it sorts by date. `total` counts the data set's files.
ac_source *ac_cf_series_new(ac_cf_file *const *files, int count, int total, const ac_grid *grid,
                            const ac_request *request);
// Leaves several series, which run between the same dates, with just the dates that all of them have.
void ac_cf_series_share_dates(ac_source *const *parts, int count);
// Explains the recorded difference between two files.
void *ac_cf_differ(const ac_cf_file *a, const ac_cf_file *b);

// cf_vectors.c: finds the pairs of eastward and northward fields.
bool ac_cf_find_vectors(ac_source *source);

// cf_values.c: gives files one pool.
bool ac_cf_pool_files(ac_cf_file *const *files, int count);
// Comes before reading, under the pool's lock. It may put another file's store to rest.
void ac_cf_file_wake(ac_cf_file *file);
// Has a file deliver its points in this order, which must keep its axes; and then only a box of those.
bool ac_cf_file_order(ac_cf_file *file, const ac_selection *order);
void ac_cf_file_crop(ac_cf_file *file, const ac_grid_box *kept);
// Reads frames of one channel of a file into out[count, *box], whose items lie `stride` apart.
bool ac_cf_read(const ac_cf_file *file, const ac_cf_channel *channel, int64_t member, int64_t first, int64_t count,
                float *out, int64_t stride);

typedef struct {
  int64_t cursors;     // as in ac_source
  int files, channels; // of the data set, and that are read together
} ac_cf_reading;

// cf_chunks.c: comes before a channel's frames are read.
bool ac_cf_prepare_chunks(ac_cf_file *file, ac_cf_channel *channel, ac_cf_reading reading);
// A box of a variable, as it is stored.
bool ac_cf_fetch(const ac_cf_file *file, const ac_cf_variable *variable, const int64_t *start, const int64_t *count,
                 void *out);

#endif
