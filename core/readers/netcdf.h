// The parts of the CF NetCDF reader. Functions that take a file's id must be called between ac_netcdf_begin and
// ac_netcdf_end. Their messages leave the file's name to the caller.
#ifndef AC_READERS_NETCDF_H
#define AC_READERS_NETCDF_H

#include <netcdf.h>
#include <sys/stat.h>

#include "core/grid/selection.h"
#include "core/readers/reader.h"
#include "core/store/packing.h"

// netcdf_classic.c: refuses a classic, 64-bit offset or CDF-5 file that is shorter than its header says, which the
// library would pad with zeros. Passes files of other kinds.
bool ac_netcdf_check_length(const char *path);

// netcdf_attributes.c
void ac_netcdf_begin(void);
void ac_netcdf_end(void);
// nc_open to read, and nc_create of NetCDF-4 over a file that exists, for any path. They return the library's status,
// which is EBUSY if another program is writing the file.
int ac_netcdf_open(const char *path, int *id);
int ac_netcdf_overwrite(const char *path, int *id);
// Whether `status` is NC_NOERR; otherwise refuses with the library's reason.
bool ac_netcdf_check(int status);
// Phrases. An attribute that is absent or is not text gives "".
const char *ac_netcdf_text(int file, int variable, const char *attribute);
const char *ac_netcdf_variable_name(int file, int variable);
const char *ac_netcdf_dimension_name(int file, int dimension);
size_t ac_netcdf_length(int file, int dimension);
// Whether `word` is among the words of `list`.
bool ac_netcdf_lists(const char *list, const char *word);
ac_field ac_netcdf_field(int file, int variable);
// The 1-D variable that is named after a dimension, or -1.
int ac_netcdf_coordinate(int file, int dimension);
// Refuses a variable that does not hold real numbers.
bool ac_netcdf_packing(int file, int variable, ac_packing *packing);
// A block of `total` values of a variable, unpacked, with NaN for missing.
double *ac_netcdf_numbers(int file, int variable, const size_t *start, const size_t *count, size_t total);
// The same for a coordinate, whose missing values are refused.
double *ac_netcdf_coordinates(int file, int variable, const size_t *start, const size_t *count, size_t total);
// A list of a dimension's labels: its coordinate's numbers or strings, or else 1, 2, 3 and so on.
ac_value *ac_netcdf_labels(int file, int dimension);

enum { AC_NETCDF_MAX_RANK = 12 };

// What a variable's dimensions mean. An object.
typedef struct {
  int id, rank, dimensions[AC_NETCDF_MAX_RANK];
  size_t sizes[AC_NETCDF_MAX_RANK];
  size_t start[AC_NETCDF_MAX_RANK];    // the index that is read along each dimension that is dropped or selected
  int time, member, level, expver;     // positions among `dimensions`, or -1
  int space_rank, space[AC_MAX_SPACE]; // positions, in the delivered order
  unsigned vertical;                   // a bit for each position that is a level
  unsigned others;                     // and for each other that is fixed or made channels, and is no time or member
  int dates;                           // the variable that dates its frames, or -1
  size_t recent;                       // the index of expver 5; `start` has that of expver 1
  ac_packing packing;
  bool cached; // its chunk cache has been sized since the file was opened, for these cursors and to these bytes
  int64_t cursors;
  double cache_bytes;
  int used_channels;
} ac_netcdf_variable;

// netcdf_axes.c: works out a variable's dimensions, or refuses. With `model`, the space axes are those of that
// variable, as far as this one has them.
ac_netcdf_variable *ac_netcdf_variable_new(int file, int id, const ac_netcdf_variable *model,
                                           const ac_request *request);
ac_axis_kind ac_netcdf_axis_kind(int file, int dimension);
// What a variable's attributes, or for the last three its name, say that it is.
bool ac_netcdf_marks_latitude(int file, int variable);
bool ac_netcdf_marks_longitude(int file, int variable);
bool ac_netcdf_marks_level(int file, int variable);
bool ac_netcdf_marks_horizontal(int file, int variable);
bool ac_netcdf_marks_time_or_member(int file, int variable);
// The variables that a variable's `coordinates` attribute names and that exist. The list ends with -1.
int *ac_netcdf_auxiliaries(int file, int variable);
// Whether data.select keeps the label at `index`.
bool ac_netcdf_selects(const ac_value *choice, const ac_value *labels, int index);
// A label as it appears in a channel's name.
const char *ac_netcdf_label_text(const ac_value *label);

// netcdf_grid.c: the grid of a variable's space axes, with its points in the stored order. The places of a mesh are
// large, so they are read only if asked for.
typedef enum { AC_WITH_AXES, AC_WITH_PLACES, AC_WITH_CORNERS } ac_netcdf_detail;
ac_grid *ac_netcdf_grid(int file, const ac_netcdf_variable *variable, ac_netcdf_detail detail);
bool ac_netcdf_has_places(int file, const ac_netcdf_variable *variable);
// The variable that the attribute `bounds` names, if it has a coordinate's dimensions and then one of `*count`; or -1.
int ac_netcdf_bounds(int file, int coordinate, size_t *count);

// netcdf_names.c: gives an axis of a variable the names of its points, if the file has any for that dimension.
bool ac_netcdf_name_points(int file, int variable, int dimension, ac_axis *axis);

// netcdf_levels.c: the coordinates that are fixed for one of a variable's channels, as ac_field has them; it may be
// empty. `level` is the index along its level dimension, if it has one.
const ac_value *ac_netcdf_levels(int file, const ac_netcdf_variable *variable, size_t level);

// netcdf_meaning.c: a variable as a field, with its cell methods and the levels that it lies on.
bool ac_netcdf_describe_field(int file, const ac_netcdf_variable *variable, size_t level, ac_field *field);
// The variable that `cell_measures` names as the area: a phrase, or "".
const char *ac_netcdf_area_name(int file, int variable);

typedef struct {
  ac_field field;
  ac_netcdf_variable *variable;
  size_t level;
  bool used;          // it has been read
  ac_packing packing; // the variable's, with what is stated for this channel
} ac_netcdf_channel;

typedef struct {
  ac_netcdf_channel *items;
  int count;
} ac_netcdf_channels;

// One file's description. An object, which closes the file when it is released.
typedef struct {
  const char *path, *absolute;
  struct stat status;              // when it was described
  int id;                          // negative while the file is closed
  const ac_netcdf_variable *model; // decides the grid and the times
  const ac_grid *grid;             // as it is stored, with its axes alone
  bool has_places;
  const char *area_name;
  // Set by ac_netcdf_file_order: along each axis, the stored index of each point of the data set's grid.
  const int64_t *order[AC_MAX_SPACE];
  ac_grid_box kept; // those of them that are delivered
  ac_grid_box box;  // the stored points that are read for those
  ac_netcdf_channels fields, constants;
  const ac_value *members;  // their labels, or NULL
  const ac_value *selected; // a table of those keys of data.select that are its dimensions
  int64_t frames;
  ac_calendar calendar;
  const double *times; // without a calendar, in `time_units`; NULL if time has no coordinate
  const char *time_units;
  double periods[2][2]; // the bounds of its first and last times; all 0 if it has none
  uint64_t last_use;
  double cache_bytes; // that its chunk caches may grow to
} ac_netcdf_file;

// netcdf_layout.c: describes a file, and leaves it closed. Its messages name the file. Unless it is `alone`, it may
// lack the fields and the selected dimensions that the request names, or have only constant fields.
ac_netcdf_file *ac_netcdf_file_describe(const char *path, const ac_request *request, bool alone);

// The file's grid in full. Its messages name the file.
const ac_grid *ac_netcdf_file_grid(ac_netcdf_file *file, ac_netcdf_detail detail);

// netcdf_series.c: files with the same variables, which it sorts by date. `total` counts the data set's files.
ac_source *ac_netcdf_series_new(ac_netcdf_file *const *files, int count, int total, const ac_grid *grid,
                                const ac_request *request);
// Explains the recorded difference between two files.
void *ac_netcdf_differ(const ac_netcdf_file *a, const ac_netcdf_file *b);

// netcdf_vectors.c: finds the pairs of eastward and northward fields.
bool ac_netcdf_find_vectors(ac_source *source);

// Files that the process has open at once.
enum { AC_NETCDF_MOST_OPEN = 16 };

// netcdf_values.c: opening an open file and closing a closed one do nothing. A file that has changed is refused.
// Opening closes the least recently used files, if too many are open or their caches are too large.
bool ac_netcdf_file_open(ac_netcdf_file *file);
void ac_netcdf_file_close(ac_netcdf_file *file);
// Has a file deliver its points in this order, which must keep its axes; and then only a box of those.
bool ac_netcdf_file_order(ac_netcdf_file *file, const ac_selection *order);
void ac_netcdf_file_crop(ac_netcdf_file *file, const ac_grid_box *kept);
// Sizes the chunk cache of a channel's variable to hold the chunks under one frame of the box, at the levels read so
// far, or `allowance` bytes of it if that is more.
void ac_netcdf_size_cache(ac_netcdf_file *file, ac_netcdf_channel *channel, double allowance, int64_t cursors);
// Reads frames of one channel of an open file into out[count, *box], whose items lie `stride` apart.
bool ac_netcdf_read(const ac_netcdf_file *file, const ac_netcdf_channel *channel, int64_t member, int64_t first,
                    int64_t count, float *out, int64_t stride);

#endif
