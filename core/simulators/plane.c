#include "core/simulators/plane.h"

#include <fftw3.h>
#include <string.h>

#include "core/base/lock.h"

typedef struct {
  ac_plane plane;
  float *field, *modes;   // the operands that the plans were made for
  fftwf_plan plans[2][2]; // [direction, axis]; a real plane has one for both axes
} planned;

static void destroy_plane(void *object) {
  planned *self = object;
  ac_library_lock(AC_LOCK_FFTW);
  for (int direction = 0; direction < 2; direction++)
    for (int axis = 0; axis < 2; axis++)
      if (self->plans[direction][axis]) fftwf_destroy_plan(self->plans[direction][axis]);
  ac_library_unlock(AC_LOCK_FFTW);
}

// FFTW picks its kernels by alignment, so that must not vary from run to run.
bool ac_plane_arrays(void *owner, float **arrays, int count, int64_t floats) {
  enum { ALIGNMENT = 64 };
  for (int i = 0; i < count; i++) {
    char *bytes = ac_hold(owner, ac_array_new(floats + ALIGNMENT, sizeof(float)));
    if (!bytes) return false;
    arrays[i] = (float *)(bytes + -(uintptr_t)bytes % ALIGNMENT);
  }
  return true;
}

static bool make_plans(planned *self, ac_plane_kind kind) {
  int rows = self->plane.size[0], columns = self->plane.size[1];
  fftwf_complex *modes = (fftwf_complex *)self->modes;
  bool ok = true;
  ac_library_lock(AC_LOCK_FFTW);
  if (kind == AC_PLANE_REAL) {
    self->plans[AC_TO_MODES][0] = fftwf_plan_dft_r2c_2d(rows, columns, self->field, modes, FFTW_ESTIMATE);
    self->plans[AC_TO_POINTS][0] = fftwf_plan_dft_c2r_2d(rows, columns, modes, self->field, FFTW_ESTIMATE);
    ok = self->plans[AC_TO_MODES][0] && self->plans[AC_TO_POINTS][0];
  } else {
    const fftwf_iodim axes[] = {{rows, columns, columns}, {columns, 1, 1}};
    for (int direction = 0; direction < 2; direction++)
      for (int axis = 0; axis < 2; axis++) {
        int sign = direction == AC_TO_MODES ? FFTW_FORWARD : FFTW_BACKWARD;
        self->plans[direction][axis] =
            fftwf_plan_guru_dft(1, &axes[axis], 1, &axes[1 - axis], modes, modes, sign, FFTW_ESTIMATE);
        ok = ok && self->plans[direction][axis];
      }
  }
  ac_library_unlock(AC_LOCK_FFTW);
  return ok || ac_fail("FFTW cannot transform a %d x %d grid", rows, columns);
}

ac_plane *ac_plane_new(ac_plane_kind kind, int rows, int columns, double length) {
  planned *self = ac_object_new(sizeof *self, destroy_plane);
  if (!self) return NULL;
  int64_t stored = kind == AC_PLANE_REAL ? columns / 2 + 1 : columns;
  ac_plane *plane = &self->plane;
  *plane = (ac_plane){.size = {rows, columns},
                      .length = length,
                      .cell = {length / rows, length / columns},
                      .points = (int64_t)rows * columns,
                      .modes = rows * stored};
  if (!ac_plane_arrays(self, plane->wave, 2, plane->modes) || !ac_plane_arrays(self, &plane->square, 1, plane->modes) ||
      !ac_plane_arrays(self, &self->field, 1, plane->points) ||
      !ac_plane_arrays(self, &self->modes, 1, 2 * plane->modes))
    return NULL;
  for (int64_t i = 0; i < plane->modes; i++)
    for (int axis = 0; axis < 2; axis++) {
      int64_t m = axis == 0 ? i / stored : i % stored, size = plane->size[axis];
      double k = 2 * M_PI / length * (double)(2 * m > size ? m - size : m);
      plane->wave[axis][i] = 2 * m == size ? 0 : (float)k;
      plane->square[i] += (float)(k * k);
    }
  return make_plans(self, kind) ? plane : NULL;
}

static void forward(planned *self, const float *field) {
  fftwf_execute_dft_r2c(self->plans[AC_TO_MODES][0], (float *)field, (fftwf_complex *)self->modes);
}

// Destroys the plane's own modes.
static void inverse(planned *self, float *field) {
  fftwf_execute_dft_c2r(self->plans[AC_TO_POINTS][0], (fftwf_complex *)self->modes, field);
}

void ac_plane_to_modes(ac_plane *plane, const float *field, float scale, float *modes) {
  planned *self = (planned *)plane;
  forward(self, field);
  const float *raw = self->modes;
  int64_t size = 2 * plane->modes;
#pragma omp simd
  for (int64_t i = 0; i < size; i++) modes[i] = raw[i] * scale;
}

void ac_plane_to_field(ac_plane *plane, const float *modes, float *field) {
  planned *self = (planned *)plane;
  memcpy(self->modes, modes, 2 * (size_t)plane->modes * sizeof(float));
  inverse(self, field);
}

void ac_plane_to_slope(ac_plane *plane, const float *modes, int axis, float *field) {
  planned *self = (planned *)plane;
  float *slope = self->modes;
  const float *k = plane->wave[axis];
  int64_t count = plane->modes;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    slope[2 * i] = -k[i] * modes[2 * i + 1];
    slope[2 * i + 1] = k[i] * modes[2 * i];
  }
  inverse(self, field);
}

void ac_plane_filter(ac_plane *plane, const float *field, const float *gains, float *out) {
  planned *self = (planned *)plane;
  forward(self, field);
  float *modes = self->modes, scale = 1 / (float)plane->points;
  int64_t count = plane->modes;
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    modes[2 * i] *= gains[i] * scale;
    modes[2 * i + 1] *= gains[i] * scale;
  }
  inverse(self, out);
}

void ac_plane_transform_axis(const ac_plane *plane, ac_plane_direction direction, int axis, float *values) {
  fftwf_execute_dft(((const planned *)plane)->plans[direction][axis], (fftwf_complex *)values, (fftwf_complex *)values);
}

void ac_plane_transform(const ac_plane *plane, ac_plane_direction direction, float *values) {
  for (int axis = 0; axis < 2; axis++) ac_plane_transform_axis(plane, direction, axis, values);
}

void ac_plane_pad(const ac_plane *plane, const float *field, bool wraps, float *padded) {
  int64_t rows = plane->size[0], columns = plane->size[1];
  for (int64_t row = -1; row <= rows; row++, padded += columns + 2) {
    const float *from = field + columns * (wraps ? (row + rows) % rows : AC_MIN(AC_MAX(row, 0), rows - 1));
    memcpy(padded + 1, from, (size_t)columns * sizeof(float));
    padded[0] = from[wraps ? columns - 1 : 0];
    padded[columns + 1] = from[wraps ? 0 : columns - 1];
  }
}

void ac_plane_take(const ac_plane *plane, const float *frame, int channel, int channels, float *field) {
  for (int64_t i = 0; i < plane->points; i++) field[i] = frame[i * channels + channel];
}

void ac_plane_put(const ac_plane *plane, const float *field, int channel, int channels, float *frame) {
  for (int64_t i = 0; i < plane->points; i++) frame[i * channels + channel] = field[i];
}

double ac_plane_mean(const ac_plane *plane, const float *field) {
  double sum = 0;
  for (int64_t i = 0; i < plane->points; i++) sum += field[i];
  return sum / (double)plane->points;
}

double ac_plane_deviation(const ac_plane *plane, const float *field) {
  double mean = ac_plane_mean(plane, field), sum = 0;
  for (int64_t i = 0; i < plane->points; i++) sum += (field[i] - mean) * (field[i] - mean);
  return sqrt(sum / (double)plane->points);
}

float ac_plane_largest(const ac_plane *plane, const float *field) {
  float largest = 0;
  for (int64_t i = 0; i < plane->points; i++) largest = AC_MAX(fabsf(field[i]), largest);
  return largest;
}

void ac_plane_noise(ac_stream stream, int64_t count, float *values) {
  for (int64_t first = 0; first < count; first += 4) {
    float normals[4];
    ac_random_normals(stream, first / 4, normals);
    memcpy(values + first, normals, (size_t)AC_MIN(4, count - first) * sizeof(float));
  }
}
