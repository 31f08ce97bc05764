// Staggered grids, whose velocities lie on the faces of the cells. Names or coordinates tell which dimensions those
// are.
#include <ctype.h>
#include <string.h>

#include "core/readers/cf.h"

enum { AT_CENTRES = 1, SAMPLES = 12 };

// The ending of a face's name, and that of the centre's. `lower` serves where both have one length and no coordinates.
static const struct {
  const char *face, *centre;
  int lower;
} endings[] = {
    // WRF
    {.face = "_stag", .centre = "", .lower = 0},
    // ROMS
    {.face = "xi_u", .centre = "xi_rho", .lower = -1},
    {.face = "xi_v", .centre = "xi_rho", .lower = AT_CENTRES},
    {.face = "xi_psi", .centre = "xi_rho", .lower = -1},
    {.face = "eta_u", .centre = "eta_rho", .lower = AT_CENTRES},
    {.face = "eta_v", .centre = "eta_rho", .lower = -1},
    {.face = "eta_psi", .centre = "eta_rho", .lower = -1},
    // NEMO
    {.face = "x_grid_U", .centre = "x_grid_T", .lower = -1},
    {.face = "x_grid_V", .centre = "x_grid_T", .lower = AT_CENTRES},
    {.face = "x_grid_W", .centre = "x_grid_T", .lower = AT_CENTRES},
    {.face = "x_grid_F", .centre = "x_grid_T", .lower = -1},
    {.face = "y_grid_U", .centre = "y_grid_T", .lower = AT_CENTRES},
    {.face = "y_grid_V", .centre = "y_grid_T", .lower = -1},
    {.face = "y_grid_W", .centre = "y_grid_T", .lower = AT_CENTRES},
    {.face = "y_grid_F", .centre = "y_grid_T", .lower = -1},
    // MOM
    {.face = "xq", .centre = "xh", .lower = -1},
    {.face = "yq", .centre = "yh", .lower = -1},
    {.face = "xu_ocean", .centre = "xt_ocean", .lower = -1},
    {.face = "yu_ocean", .centre = "yt_ocean", .lower = -1},
    // MITgcm
    {.face = "XG", .centre = "XC", .lower = 0},
    {.face = "YG", .centre = "YC", .lower = 0},
    {.face = "Xp1", .centre = "X", .lower = 0},
    {.face = "Yp1", .centre = "Y", .lower = 0},
    {.face = "i_g", .centre = "i", .lower = 0},
    {.face = "j_g", .centre = "j", .lower = 0},
};

static bool match_names(const char *face, const char *centre, int *lower) {
  for (int i = 0; i < AC_COUNT(endings); i++) {
    if (!ac_path_ends_with(face, endings[i].face)) continue;
    size_t stem = strlen(face) - strlen(endings[i].face);
    if (strncmp(face, centre, stem) != 0 || strcmp(centre + stem, endings[i].centre) != 0) continue;
    *lower = endings[i].lower;
    return true;
  }
  return false;
}

// 'x' for a velocity or a stress along the first horizontal axis, 'y' for one along the second, and otherwise 0.
static char direction_of(const char *name, const char *standard) {
  if (strstr(standard, "eastward") || strstr(standard, "_x_") || strncmp(standard, "x_", 2) == 0) return 'x';
  if (strstr(standard, "northward") || strstr(standard, "_y_") || strncmp(standard, "y_", 2) == 0) return 'y';
  char word[16] = "";
  for (size_t i = 0; i + 1 < sizeof word && isalpha((unsigned char)name[i]); i++)
    word[i] = (char)tolower((unsigned char)name[i]);
  if (ac_cf_lists("u us ua uo uos ubar uvel uwnd uoce ssu tauuo utau vozocrtx sozotaux", word)) return 'x';
  return ac_cf_lists("v vs va vo vos vbar vvel vwnd voce ssv tauvo vtau vomecrty sometauy", word) ? 'y' : 0;
}

// Whether fields lie along a dimension, and all of them are such components.
static bool carries_only_components(ac_store *store, int dimension, char *directions) {
  bool any = false;
  for (int id = 0; id < store->variable_count; id++) {
    const ac_variable *own = &store->variables[id];
    for (int i = 0; own->holds == AC_HOLDS_NUMBERS && own->rank >= 3 && i < own->rank; i++) {
      if (own->dimensions[i] != dimension) continue;
      char direction = direction_of(ac_store_variable_name(store, id), ac_store_text(store, id, "standard_name"));
      if (!direction) return false;
      directions[direction == 'y'] = direction;
      any = true;
    }
  }
  return any;
}

static bool runs_along_x(ac_store *store, int dimension) {
  int id = ac_cf_coordinate(store, dimension);
  const char *standard = ac_store_text(store, id, "standard_name"), *name = ac_store_dimension_name(store, dimension);
  return ac_cf_marks_longitude(store, id) || strstr(standard, "longitude") || strstr(standard, "_x_") ||
         ac_cf_lists("X x", ac_store_text(store, id, "axis")) || strstr(name, "lon") || *name == 'x';
}

// Where names do not tell, the faces are where the component along that axis lies, and nothing but components.
static bool seems_face(ac_store *store, int face, int centre) {
  if (ac_cf_coordinate(store, face) < 0 || ac_cf_coordinate(store, centre) < 0) return false;
  bool along_x = runs_along_x(store, centre);
  char directions[2] = {0};
  if (runs_along_x(store, face) != along_x || !carries_only_components(store, face, directions)) return false;
  return directions[!along_x] != 0;
}

// Whether each centre that has two faces lies midway between them.
static bool lies_between(const ac_axis *centres, const ac_axis *faces, int lower) {
  int64_t compared = 0;
  for (int64_t i = -lower; i < centres->size && i + lower + 1 < faces->size; i++, compared++) {
    double before = ac_axis_difference(centres, faces->coordinates[i + lower], centres->coordinates[i]);
    double after = ac_axis_difference(centres, centres->coordinates[i], faces->coordinates[i + lower + 1]);
    if (!(before * after > 0 && fabs(before - after) <= 0.25 * fabs(before + after))) return false;
  }
  return compared > 0;
}

static bool has_same_points(const ac_axis *centres, const ac_axis *faces) {
  if (centres->size != faces->size || centres->size < 2) return false;
  double step = fabs(ac_axis_difference(centres, centres->coordinates[0], centres->coordinates[1]));
  for (int64_t i = 0; i < centres->size; i++)
    if (!(fabs(ac_axis_difference(centres, centres->coordinates[i], faces->coordinates[i])) <= 0.01 * step))
      return false;
  return true;
}

static bool circles_the_globe(const ac_axis *axis) {
  if (!ac_axis_is_longitude(axis) || axis->size < 3) return false;
  double step = ac_axis_difference(axis, axis->coordinates[0], axis->coordinates[1]);
  double seam = ac_axis_difference(axis, axis->coordinates[axis->size - 1], axis->coordinates[0]);
  return fabs(seam - step) <= 0.1 * fabs(step);
}

static bool match_axes(const ac_axis *centres, const ac_axis *faces, ac_cf_stagger *stagger) {
  *stagger = (ac_cf_stagger){0};
  if (has_same_points(centres, faces)) return true;
  for (int lower = 0; lower >= -1; lower--) {
    int64_t spare = faces->size - centres->size - lower;
    if (spare < 0 || spare > 1 || !lies_between(centres, faces, lower)) continue;
    bool wraps = faces->size == centres->size && circles_the_globe(centres);
    *stagger = (ac_cf_stagger){.faces = faces->size, .lower = lower, .wraps = wraps};
    return true;
  }
  return false;
}

// It has no coordinates if they cannot be read.
static ac_axis read_axis(ac_store *store, int dimension) {
  size_t size = ac_cf_length(store, dimension);
  int id = ac_cf_coordinate(store, dimension);
  ac_axis axis = {.size = (int64_t)size, .kind = ac_cf_axis_kind(store, dimension)};
  if (ac_cf_holds_numbers(store, id)) axis.coordinates = ac_cf_coordinates(store, id, &(size_t){0}, &size, size);
  return axis;
}

static bool is_face(ac_store *store, int face, int centre, ac_cf_stagger *stagger) {
  int64_t faces = store->dimensions[face].size, spare = faces - store->dimensions[centre].size;
  if (face == centre || faces < 1 || spare < -1 || spare > 1) return false;
  int lower = 0;
  bool is_named = match_names(store->dimensions[face].name, store->dimensions[centre].name, &lower);
  if (!is_named && !seems_face(store, face, centre)) return false;
  ac_axis own = read_axis(store, face), other = read_axis(store, centre);
  // Coordinates that only count the points are the same for both.
  if (own.coordinates && other.coordinates && match_axes(&other, &own, stagger) && stagger->faces) return true;
  if (!is_named || (lower == AT_CENTRES && spare)) return false;
  if (spare) lower = spare > 0 ? 0 : -1;
  *stagger = lower == AT_CENTRES ? (ac_cf_stagger){0} : (ac_cf_stagger){.faces = faces, .lower = lower};
  return true;
}

static void move(ac_store *store, ac_cf_variable *variable, int at, int centre, ac_cf_stagger stagger) {
  variable->dimensions[at] = centre;
  variable->sizes[at] = ac_cf_length(store, centre);
  variable->stagger[at] = stagger;
  variable->is_moved = true;
}

// The dimension of the centres that these are the faces of, or -1.
static int find_centres(ac_store *store, int face, ac_cf_stagger *stagger) {
  for (int centre = 0; centre < store->dimension_count; centre++)
    if (is_face(store, face, centre, stagger)) return centre;
  return -1;
}

static bool has_dimension(const int *dimensions, int rank, int dimension) {
  for (int i = 0; i < rank; i++)
    if (dimensions[i] == dimension) return true;
  return false;
}

// Faces that have a coordinate are levels in their own right, and their channels are named after it.
static void move_vertically(ac_store *store, ac_cf_variable *variable, int at) {
  int face = variable->dimensions[at];
  if (variable->rank < 3 || !ac_path_ends_with(store->dimensions[face].name, "_stag")) return;
  if (ac_cf_coordinate(store, face) >= 0 || !ac_cf_seems_vertical(store, face)) return;
  ac_cf_stagger stagger;
  int centre = find_centres(store, face, &stagger);
  if (centre >= 0) move(store, variable, at, centre, stagger);
}

void ac_cf_move_to_centres(ac_store *store, ac_cf_variable *variable, const ac_cf_variable *model,
                           const ac_value *select) {
  for (int at = 0; at < variable->rank; at++) {
    if (ac_value_get(select, ac_store_dimension_name(store, variable->dimensions[at]))) continue;
    if (model && has_dimension(model->dimensions, model->rank, variable->dimensions[at])) continue;
    move_vertically(store, variable, at);
    for (int axis = 0; model && axis < model->space_rank; axis++) {
      int centre = model->dimensions[model->space[axis]];
      ac_cf_stagger stagger;
      if (has_dimension(variable->dimensions, variable->rank, centre)) continue;
      if (!is_face(store, variable->dimensions[at], centre, &stagger)) continue;
      move(store, variable, at, centre, stagger);
      break;
    }
  }
}

void ac_cf_centre_model(ac_store *store, ac_cf_variable *model, int other) {
  const ac_variable *own = &store->variables[other];
  if (own->holds != AC_HOLDS_NUMBERS) return;
  bool is_elsewhere = false;
  for (int axis = 0; axis < model->space_rank; axis++)
    if (!has_dimension(own->dimensions, own->rank, model->dimensions[model->space[axis]])) is_elsewhere = true;
  if (!is_elsewhere || own->rank < model->space_rank) return;
  ac_cf_variable moved = *model;
  for (int axis = 0; axis < model->space_rank; axis++) {
    int at = model->space[axis];
    ac_cf_stagger stagger;
    int centre = find_centres(store, model->dimensions[at], &stagger);
    if (centre >= 0) move(store, &moved, at, centre, stagger);
    bool is_shared = has_dimension(own->dimensions, own->rank, moved.dimensions[at]);
    for (int i = 0; !is_shared && i < own->rank; i++)
      is_shared = is_face(store, own->dimensions[i], moved.dimensions[at], &stagger);
    if (!is_shared) return;
  }
  *model = moved;
}

// NEMO writes the fields of each kind of point to a file that is named after it.
bool ac_cf_may_hold_faces(ac_cf_file *file) {
  static const char *const marks[] = {"grid_U", "grid_V", "grid-U", "grid-V", "gridU", "gridV"};
  if (!file->fields.count || file->model->is_moved) return false;
  const char *slash = strrchr(file->path, '/'), *name = slash ? slash + 1 : file->path;
  for (int i = 0; i < AC_COUNT(marks); i++)
    if (strstr(name, marks[i])) return true;
  for (int i = 0; i < file->fields.count; i++)
    if (!direction_of(file->fields.items[i].field.name, file->fields.items[i].field.standard_name)) return false;
  return true;
}

typedef struct {
  double x, y, z;
} place;

static place place_at(const ac_grid *grid, int64_t row, int64_t column) {
  int64_t point = row * grid->axes[1].size + column;
  double latitude = grid->latitude.values[point] * M_PI / 180, longitude = grid->longitude.values[point] * M_PI / 180;
  return (place){.x = cos(latitude) * cos(longitude), .y = cos(latitude) * sin(longitude), .z = sin(latitude)};
}

static double distance(place a, place b) { return hypot(hypot(a.x - b.x, a.y - b.y), a.z - b.z); }

// Whether the mean of a cell's faces is its centre. Cells that have no extent, as over land, count for nothing.
static int judge_cell(const ac_grid *centres, const ac_grid *faces, const int lower[2], int64_t row, int64_t column) {
  place centre = place_at(centres, row, column), mean = {0};
  for (int corner = 0; corner < 4; corner++) {
    int64_t i = lower[0] == AT_CENTRES ? row : row + lower[0] + corner / 2;
    int64_t j = lower[1] == AT_CENTRES ? column : column + lower[1] + corner % 2;
    if (i >= faces->axes[0].size || j >= faces->axes[1].size) return 0;
    place face = place_at(faces, i, j);
    mean = (place){.x = mean.x + face.x / 4, .y = mean.y + face.y / 4, .z = mean.z + face.z / 4};
  }
  double extent =
      fmin(distance(centre, place_at(centres, row - 1, column)), distance(centre, place_at(centres, row, column - 1)));
  if (!(extent > 0)) return 0;
  return distance(centre, mean) <= 0.2 * extent ? 1 : -1;
}

static bool fits_places(const ac_grid *centres, const ac_grid *faces, const int lower[2]) {
  int64_t steps[2];
  for (int axis = 0; axis < 2; axis++) {
    int64_t spare = faces->axes[axis].size - centres->axes[axis].size;
    if (lower[axis] == AT_CENTRES ? spare != 0 : spare < lower[axis] || spare > lower[axis] + 1) return false;
    steps[axis] = AC_MAX(1, centres->axes[axis].size / SAMPLES);
  }
  int votes = 0;
  for (int64_t row = 1; row < centres->axes[0].size; row += steps[0])
    for (int64_t column = 1; column < centres->axes[1].size; column += steps[1])
      votes += judge_cell(centres, faces, lower, row, column);
  return votes > 0;
}

// The first of the ways that are tried is no staggering at all.
static bool match_places(const ac_grid *centres, const ac_grid *faces, ac_cf_stagger *stagger) {
  for (int way = 0; way < 9; way++) {
    const int lower[] = {AT_CENTRES - way / 3, AT_CENTRES - way % 3};
    if (!fits_places(centres, faces, lower)) continue;
    for (int axis = 0; axis < 2; axis++)
      if (lower[axis] != AT_CENTRES)
        stagger[axis] = (ac_cf_stagger){.faces = faces->axes[axis].size, .lower = lower[axis]};
    return true;
  }
  return false;
}

static bool match_grids(const ac_grid *centres, const ac_grid *faces, ac_cf_stagger *stagger) {
  if (centres->rank != faces->rank) return false;
  if (centres->rank == 2 && centres->latitude.values && faces->latitude.values)
    return match_places(centres, faces, stagger);
  for (int axis = 0; axis < centres->rank; axis++) {
    const ac_axis *own = &faces->axes[axis], *other = &centres->axes[axis];
    if (!own->coordinates || !other->coordinates || own->kind != other->kind) return false;
    if (!match_axes(other, own, &stagger[axis])) return false;
  }
  return true;
}

bool ac_cf_find_faces(ac_cf_file *file, ac_cf_file *centres, ac_cf_stagger stagger[AC_MAX_SPACE], bool *found) {
  *found = false;
  memset(stagger, 0, AC_MAX_SPACE * sizeof *stagger);
  if (!ac_cf_may_hold_faces(file) || ac_cf_may_hold_faces(centres)) return true;
  ac_scope scope = ac_scope_enter();
  const ac_grid *own = ac_cf_file_grid(file, AC_WITH_PLACES);
  const ac_grid *other = own ? ac_cf_file_grid(centres, AC_WITH_PLACES) : NULL;
  if (other && match_grids(other, own, stagger))
    for (int axis = 0; axis < other->rank; axis++) *found = *found || stagger[axis].faces;
  return ac_scope_finish(scope, other != NULL);
}

// Its constants describe the faces, and are left out.
bool ac_cf_follow_centres(ac_cf_file *file, const ac_cf_file *centres, const ac_cf_stagger stagger[AC_MAX_SPACE]) {
  file->grid = ac_hold(file, centres->grid);
  if (!file->grid) return false;
  file->has_places = false;
  file->constants.count = 0;
  ac_selection order = ac_selection_all(file->grid);
  for (int axis = 0; axis < file->grid->rank; axis++) {
    order.indices[axis] = centres->order[axis];
    for (int i = 0; stagger[axis].faces && i < file->fields.count; i++) {
      ac_cf_variable *variable = file->fields.items[i].variable;
      variable->stagger[variable->space[axis]] = stagger[axis];
      variable->sizes[variable->space[axis]] = (size_t)file->grid->axes[axis].size;
      variable->is_moved = true;
    }
  }
  return ac_cf_file_order(file, &order);
}
