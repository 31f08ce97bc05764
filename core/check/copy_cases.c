// Cases for moving elements: between types, through strides, and to and from the host. All must be exact.
#include "core/check/inputs.h"

// Each type's limits and their neighbours, and values that lie halfway between two of a narrower type.
static ac_tensor *awkward_values(ac_dtype dtype, ac_device *device) {
  static const double sizes[] = {
      0,      1e-6,       0.5,    1,       1.5,    2.5,      1.00390625, 127.9,  255,   255.5,    256,   257,    259,
      2049,   2051,       32767,  32767.5, 32768,  32769,    65504,      65519,  65520, 65535,    65536, 0x1p24, 0x1p31,
      0x1p32, 0x1p31 - 1, 0x1p53, 0x1p63,  0x1p64, 16777217, 1e30,       3.4e38, 1e300, INFINITY, NAN};
  ac_tensor *x = ac_from_host(sizes, AC_SHAPE(AC_COUNT(sizes)), AC_FLOAT64, ac_cpu());
  return ac_to(ac_cast(ac_stack(AC_TENSORS(x, ac_negate(x)), 0), dtype), device);
}

static ac_value *cast(ac_device *device, const int *settings) {
  ac_tensor *x = awkward_values((ac_dtype)settings[0], device);
  ac_dtype to = (ac_dtype)settings[1];
  ac_value *results = ac_table_put(ac_value_table(), "the cast", ac_clone(ac_cast(x, to)));
  return ac_table_put(results, "the transposed cast", ac_clone(ac_cast(ac_move_axis(x, 0, 1), to)));
}

static ac_value *fill(ac_device *device, const int *settings) {
  static const double values[] = {0, 1, -2.5, 70000, NAN};
  ac_value *results = ac_value_table();
  for (int i = 0; i < AC_COUNT(values); i++) {
    ac_tensor *x = ac_full(AC_SHAPE(3, 259), 7, (ac_dtype)settings[0], device);
    if (!ac_fill(ac_slice(ac_select(x, 0, 0), 0, 1, 257), values[i]) || !ac_fill(ac_select(x, 1, 5), values[i]))
      return NULL;
    results = ac_table_put(results, ac_phrase("the fill with %g", values[i]), x);
  }
  return results;
}

static ac_value *copy_long_integers(ac_device *device, const int *settings) {
  (void)settings;
  static const int64_t values[] = {INT64_MAX, INT64_MIN, INT64_MAX - 1, INT64_MIN + 1, (1LL << 53) + 1, -1};
  ac_tensor *x = ac_from_host(values, AC_SHAPE(2, 3), AC_INT64, device);
  return ac_table_put(ac_table_put(ac_value_table(), "the copy", ac_clone(x)), "the transposed copy",
                      ac_clone(ac_move_axis(x, 0, 1)));
}

static void add_cast_cases(ac_case_table *table) {
  ac_case_add(table, &(ac_case){.name = "copy of int64 above 2^53", .compute = copy_long_integers});
  for (int from = 0; from < AC_TENSOR_DTYPES; from++) {
    const char *name = ac_dtype_name((ac_dtype)from);
    ac_case_add(table, &(ac_case){.name = ac_phrase("fill of %s", name), .settings = {from}, .compute = fill});
    for (int to = ac_dtype_is_complex((ac_dtype)from) ? AC_COMPLEX64 : 0; to < AC_TENSOR_DTYPES; to++)
      ac_case_add(table, &(ac_case){.name = ac_phrase("cast of %s to %s", name, ac_dtype_name((ac_dtype)to)),
                                    .settings = {from, to},
                                    .compute = cast});
  }
}
AC_DEVICE_CASES(casts, add_cast_cases)

// Settings: the type, the rows and the columns. What lies around a target must stay as it is.
static ac_value *copy_strided(ac_device *device, const int *settings) {
  ac_dtype dtype = (ac_dtype)settings[0];
  int rows = settings[1], columns = settings[2];
  ac_tensor *x = ac_case_draw(1, AC_SHAPE(rows, columns), 100, dtype, device);
  ac_tensor *padded = ac_full(AC_SHAPE(rows, columns + 2), 7, dtype, device);
  ac_tensor *shifted = ac_full(AC_SHAPE(rows * columns + 2), 7, dtype, device);
  if (!ac_copy_into(ac_slice(padded, 1, 1, columns), x) ||
      !ac_copy_into(ac_slice(shifted, 0, 1, (int64_t)rows * columns), ac_reshape(x, AC_SHAPE(-1))))
    return NULL;
  ac_value *results = ac_table_put(ac_value_table(), "the padded copy", padded);
  results = ac_table_put(results, "the shifted copy", shifted);
  results = ac_table_put(results, "the transposed copy", ac_clone(ac_move_axis(x, 0, 1)));
  return ac_table_put(results, "the repeated copy", ac_repeat_interleave(x, 0, 2));
}

static void add_strided(ac_case_table *table, int dtype, int rows, int columns) {
  ac_case_add(table,
              &(ac_case){.name = ac_phrase("copies of %s[%d, %d]", ac_dtype_name((ac_dtype)dtype), rows, columns),
                         .settings = {dtype, rows, columns},
                         .compute = copy_strided,
                         .large = rows >= AC_BEYOND_GRID});
}

static void add_strided_cases(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (int i = 0; i < AC_COUNT(sizes); i++) add_strided(table, AC_FLOAT32, sizes[i % 3], sizes[i]);
  for (int dtype = 0; dtype < AC_TENSOR_DTYPES; dtype++) add_strided(table, dtype, 5, 53);
  add_strided(table, AC_FLOAT32, AC_BEYOND_GRID, 2);
}
AC_DEVICE_CASES(strided_copies, add_strided_cases)

// Settings: the bytes, and how many uploads of them are under way at once. The host's memory is rewritten as soon as
// each upload returns. The result is the position of each one's first wrong byte, or -1.
static ac_value *round_trip(ac_device *device, const int *settings) {
  int64_t bytes = settings[0], count = settings[1];
  uint8_t *host = ac_array_new(bytes, 1);
  ac_tensor **sent = ac_array_new(count, sizeof(ac_tensor *));
  int64_t *wrong = ac_array_new(count, sizeof *wrong);
  if (!host || !sent || !wrong) return NULL;
  enum { PERIOD = 251 }; // prime, so that no two pieces of a staged transfer look alike
  for (int64_t n = 0; n < count; n++) {
    for (int64_t i = 0; i < bytes; i++) host[i] = (uint8_t)((i + n) % PERIOD);
    if (!(sent[n] = ac_from_host(host, AC_SHAPE(bytes), AC_UINT8, device))) return NULL;
  }
  memset(host, PERIOD, (size_t)bytes);
  for (int64_t n = 0; n < count; n++) {
    if (!device->backend->download(device, host, sent[n]->data, (size_t)bytes)) return NULL;
    wrong[n] = -1;
    for (int64_t i = 0; wrong[n] < 0 && i < bytes; i++)
      if (host[i] != (i + n) % PERIOD) wrong[n] = i;
  }
  return ac_table_put(ac_value_table(), "the first wrong byte",
                      ac_from_host(wrong, AC_SHAPE(count), AC_INT64, ac_cpu()));
}

static void add_transfer_cases(ac_case_table *table) {
  static const int transfers[][2] = {{4099, 3},  {1, 3},        {8, 1500},           {255, 3},
                                     {65537, 3}, {1048577, 20}, {(16 << 20) + 3, 2}, {(40 << 20) + 1, 1}};
  for (int i = 0; i < AC_COUNT(transfers); i++)
    ac_case_add(table, &(ac_case){.name = ac_phrase("%d transfers of %d bytes", transfers[i][1], transfers[i][0]),
                                  .settings = {transfers[i][0], transfers[i][1]},
                                  .compute = round_trip,
                                  .large = transfers[i][0] > 1 << 20});
}
AC_DEVICE_CASES(transfers, add_transfer_cases)
