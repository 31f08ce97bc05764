// A view of the means over blocks of points.
#include "core/source/view.h"

// Axes are padded in front to three.
typedef struct {
  ac_view view;
  int64_t block[AC_MAX_SPACE], size[AC_MAX_SPACE], whole_size[AC_MAX_SPACE];
} coarsened;

static float block_mean(const coarsened *self, const float *corner, int64_t channels) {
  double sum = 0, count = 0;
  for (int64_t i = 0; i < self->block[0]; i++) {
    for (int64_t j = 0; j < self->block[1]; j++) {
      const float *row = corner + (i * self->whole_size[1] + j) * self->whole_size[2] * channels;
      for (int64_t k = 0; k < self->block[2]; k++) {
        if (isnan(row[k * channels])) continue;
        sum += row[k * channels];
        count++;
      }
    }
  }
  return count > 0 ? (float)(sum / count) : NAN;
}

static void average(const ac_view *view, const float *whole, int64_t channels, float *out) {
  const coarsened *self = (const coarsened *)view;
  for (int64_t i = 0; i < self->size[0]; i++) {
    for (int64_t j = 0; j < self->size[1]; j++) {
      int64_t line = i * self->block[0] * self->whole_size[1] + j * self->block[1];
      for (int64_t k = 0; k < self->size[2]; k++) {
        const float *corner = whole + (line * self->whole_size[2] + k * self->block[2]) * channels;
        for (int64_t c = 0; c < channels; c++) *out++ = block_mean(self, corner + c, channels);
      }
    }
  }
}

ac_source *ac_source_coarsen(ac_source *whole, const int64_t *block) {
  const ac_grid *fine = whole->grid;
  coarsened *self = ac_view_new(sizeof *self, whole, ac_grid_coarsen(fine, block));
  if (!self) return NULL;
  self->view.resample = average;
  self->view.changes_values = true;
  for (int slot = 0; slot < AC_MAX_SPACE; slot++) {
    int axis = slot - (AC_MAX_SPACE - fine->rank);
    self->block[slot] = axis < 0 ? 1 : block[axis];
    self->whole_size[slot] = axis < 0 ? 1 : fine->axes[axis].size;
    self->size[slot] = self->whole_size[slot] / self->block[slot];
  }
  return &self->view.source;
}
