// Cases for Fourier transforms. A real transform's gradient treats the zero and Nyquist entries apart, and only even
// lengths have the latter.
#include "core/check/cases.h"

static ac_tensor *along_axis(ac_tensor *const *inputs, const int *settings) {
  return ac_fft_axis(inputs[0], 1, (ac_fft_kind)settings[0], settings[1]);
}

static ac_tensor *from_plane(ac_tensor *const *inputs, const int *settings) {
  (void)settings;
  return ac_rfft(inputs[0], (int[]){0, 1}, 2);
}

static ac_tensor *to_plane(ac_tensor *const *inputs, const int *settings) {
  return ac_irfft(inputs[0], (int[]){0, 1}, (int64_t[]){settings[0], settings[1]}, 2);
}

static void add_transform(ac_case_table *table, ac_fft_kind kind, int outer, int length, int inner,
                          ac_case_layout layout) {
  static const char *const names[] = {[AC_FFT_FORWARD] = "fft",
                                      [AC_FFT_INVERSE] = "inverse fft",
                                      [AC_FFT_FROM_REAL] = "real fft",
                                      [AC_FFT_TO_REAL] = "inverse real fft"};
  ac_case_input x = {.shape = AC_SHAPE(outer, kind == AC_FFT_TO_REAL ? length / 2 + 1 : length, inner),
                     .layout = layout,
                     .is_complex = kind != AC_FFT_FROM_REAL};
  const char *name =
      ac_phrase("%s of length %d on %s %s", names[kind], length, ac_case_layout_name(layout), ac_shape_text(x.shape));
  ac_case_add(table,
              &(ac_case){.name = name, .run = along_axis, .count = 1, .inputs = {x}, .settings = {kind, length}});
}

static void add_fft_cases(ac_case_table *table) {
  static const int lengths[] = {1, 2, 5, 8, 13, 16};
  for (ac_fft_kind kind = AC_FFT_FORWARD; kind <= AC_FFT_TO_REAL; kind++) {
    for (int i = 0; i < AC_COUNT(lengths); i++) add_transform(table, kind, 2, lengths[i], 1, AC_LAYOUT_DENSE);
    for (ac_case_layout layout = 0; layout < AC_LAYOUTS; layout++) add_transform(table, kind, 2, 4, 3, layout);
    // Blocks of lines with a ragged last one, on all threads.
    add_transform(table, kind, 5, 33, 33, AC_LAYOUT_DENSE);
    add_transform(table, kind, 3, 130, 17, AC_LAYOUT_DENSE);
  }
  for (int rows = 3; rows <= 4; rows++) {
    for (int columns = 5; columns <= 6; columns++) {
      ac_case_add(table, &(ac_case){.name = ac_phrase("rfft of %d by %d", rows, columns),
                                    .run = from_plane,
                                    AC_INPUTS({.shape = AC_SHAPE(rows, columns, 2)})});
      ac_case_add(table, &(ac_case){.name = ac_phrase("irfft to %d by %d", rows, columns),
                                    .run = to_plane,
                                    AC_INPUTS({.shape = AC_SHAPE(rows, columns / 2 + 1, 2), .is_complex = true}),
                                    .settings = {rows, columns}});
    }
  }
}
AC_CASES(fft, add_fft_cases)

static void add_fft_sizes(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (ac_fft_kind kind = AC_FFT_FORWARD; kind <= AC_FFT_TO_REAL; kind++) {
    for (int i = 0; i < AC_COUNT(sizes); i++) {
      add_transform(table, kind, 1 + i % 3, sizes[i], 1 + i % 2 * 2, AC_LAYOUT_DENSE);
      add_transform(table, kind, 2, 5 + i % 2, sizes[i], AC_LAYOUT_DENSE);
    }
  }
  int small = table->count;
  for (ac_fft_kind kind = AC_FFT_FORWARD; kind <= AC_FFT_TO_REAL; kind++) {
    add_transform(table, kind, AC_BEYOND_GRID, 2 + (int)kind % 2, 1, AC_LAYOUT_DENSE);
    add_transform(table, kind, 1, 3 - (int)kind % 2, AC_BEYOND_GRID, AC_LAYOUT_DENSE);
  }
  ac_case_mark_large(table, small);
}
AC_DEVICE_CASES(fft_sizes, add_fft_sizes)
