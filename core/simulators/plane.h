// A square grid with its wave numbers and Fourier transforms, in single precision. Plans are chosen without timing and
// operands are aligned alike, so every run rounds alike.
#ifndef AC_SIMULATORS_PLANE_H
#define AC_SIMULATORS_PLANE_H

#include "core/base/object.h"
#include "core/base/random.h"

// A field is [*size] and its modes are [size[0], size[1] / 2 + 1, 2]. On a complex plane both are [*size, 2].
typedef struct {
  int size[2];
  double length, cell[2]; // the side of the square, and the distance between points
  int64_t points, modes;
  float *wave[2]; // [modes]: k along each axis for first derivatives, so 0 at the Nyquist frequency
  float *square;  // [modes]: |k|^2
} ac_plane;

typedef enum { AC_PLANE_REAL, AC_PLANE_COMPLEX } ac_plane_kind;
typedef enum { AC_TO_MODES, AC_TO_POINTS } ac_plane_direction;

// An object, for use by one thread at a time. NULL if memory is short.
ac_plane *ac_plane_new(ac_plane_kind kind, int rows, int columns, double length);
// Points each of `count` arrays at zeroed floats that `owner` holds. Fields to transform must come from here.
bool ac_plane_arrays(void *owner, float **arrays, int count, int64_t floats);
// The coordinate of a point, with 0 at the centre of the square.
static inline double ac_plane_position(const ac_plane *plane, int axis, int64_t index) {
  return (double)index * plane->cell[axis] - plane->length / 2;
}

// On a real plane. The inputs are kept. With a scale of 1 / points, the one undoes the other.
void ac_plane_to_modes(ac_plane *plane, const float *field, float scale, float *modes);
void ac_plane_to_field(ac_plane *plane, const float *modes, float *field);
// The field's derivative along an axis.
void ac_plane_to_slope(ac_plane *plane, const float *modes, int axis, float *field);
// Multiplies each of a field's modes by its gain: [modes]. `out` may be `field`.
void ac_plane_filter(ac_plane *plane, const float *field, const float *gains, float *out);

// On a complex plane: in place and unscaled, along one axis or both.
void ac_plane_transform_axis(const ac_plane *plane, ac_plane_direction direction, int axis, float *values);
void ac_plane_transform(const ac_plane *plane, ac_plane_direction direction, float *values);

// Copies a field into the middle of padded: [size[0] + 2, size[1] + 2], whose rim wraps round or repeats the edge.
void ac_plane_pad(const ac_plane *plane, const float *field, bool wraps, float *padded);
static inline int64_t ac_plane_padded_points(const ac_plane *plane) {
  return (int64_t)(plane->size[0] + 2) * (plane->size[1] + 2);
}
// Between one channel of a frame, [points, channels], and a field.
void ac_plane_take(const ac_plane *plane, const float *frame, int channel, int channels, float *field);
void ac_plane_put(const ac_plane *plane, const float *field, int channel, int channels, float *frame);
double ac_plane_mean(const ac_plane *plane, const float *field);
double ac_plane_deviation(const ac_plane *plane, const float *field);
// The largest magnitude in a field, passing over NaN.
float ac_plane_largest(const ac_plane *plane, const float *field);
// Standard normal draws.
void ac_plane_noise(ac_stream stream, int64_t count, float *values);

#endif
