// The fuzz targets. Each hands arbitrary bytes to a parser, and returns whether they were accepted.
#ifndef AC_TESTS_FUZZ_TARGETS_H
#define AC_TESTS_FUZZ_TARGETS_H

#include <stdlib.h>
#include <string.h>

#include "core/readers/cf.h"
#include "core/source/calendar.h"
#include "core/store/tensor_files/formats.h"
#include "core/store/tensor_files/pickle.h"
#include "core/tensor/ops.h"
#include "tests/fuzz/grib_targets.h"
#include "tests/fuzz/zarr.h"

static bool fuzz_file(ac_value *(*read)(ac_input *, const char *), const char *bytes, size_t count) {
  ac_input input = {fmemopen((void *)bytes, count, "r"), (int64_t)count};
  if (!input.stream) return ac_fail("no stream");
  bool accepted = read(&input, NULL);
  fclose(input.stream);
  return accepted;
}

static bool fuzz_npy(const char *bytes, size_t count) { return fuzz_file(ac_npy_read, bytes, count); }

static bool fuzz_pickle(const char *bytes, size_t count) {
  const ac_pickled *found = ac_pickle_tensors(bytes, (int64_t)count);
  for (int i = 0; found && i < found->names->count; i++) {
    const ac_pickled_tensor *x = &found->tensors[i];
    int64_t last = x->offset;
    for (int axis = 0; axis < x->shape.ndim; axis++) last += (x->shape.size[axis] - 1) * x->strides[axis];
    if (ac_shape_count(x->shape) && (last < 0 || (last + 1) * (int64_t)ac_dtype_bytes(x->dtype) > x->storage_bytes))
      abort();
  }
  return found && ac_pickle_metadata(bytes, (int64_t)count);
}

static bool fuzz_safetensors(const char *bytes, size_t count) {
  // The reader is given only files that are recognised by this brace.
  return count > 8 && bytes[8] == '{' ? fuzz_file(ac_safetensors_read, bytes, count) : ac_refuse("no brace") != NULL;
}

// Digits for the shape, a line with the pattern, and then perhaps the sizes as JSON.
static bool fuzz_patterns(const char *bytes, size_t count) {
  (void)count;
  ac_shape shape = {0};
  for (; *bytes >= '0' && *bytes <= '9' && shape.ndim < AC_MAX_AXES; bytes++)
    shape.size[shape.ndim++] = (*bytes - '0') % 5;
  int untouched = *bytes == '+', length = (int)strcspn(bytes + untouched, "\n");
  const char *pattern = ac_text("%.*s", length, bytes + untouched), *rest = bytes + untouched + length;
  const ac_value *sizes = *rest ? ac_value_from_json(rest) : NULL;
  ac_tensor *x = ac_zeros(shape, AC_UINT8, ac_cpu()), *y = ac_rearrange(x, pattern, sizes, untouched);
  if (y && ac_tensor_count(y) != ac_tensor_count(x)) abort();
  return y;
}

static bool fuzz_time_units(const char *bytes, size_t count) {
  (void)count;
  bool accepted = false;
  for (ac_calendar calendar = AC_CALENDAR_NONE; calendar <= AC_CALENDAR_360_DAY; calendar++) {
    double unit, time, period[2];
    ac_time_code code;
    ac_timeline step;
    if (ac_step_parse(bytes, &step) && !ac_timeline_has_step(step)) abort();
    if (ac_period_parse(calendar, bytes, period) && !(period[0] <= period[1])) abort();
    if (ac_time_code_parse(calendar, bytes, &code)) {
      if (!ac_units_give_dates(bytes)) abort();
      double values[] = {0, 0.5, 3650.0417F, 201903.5, 20190326.25, -1e7, 1e12, 1e300};
      for (int i = 0; i < AC_COUNT(values); i++)
        if (ac_times_decode(&code, values + i, 1, i % 2 == 0) && !*ac_time_format(calendar, values[i])) abort();
      accepted = true;
    }
    if (!ac_time_units_parse(calendar, bytes, &unit, &time) && !ac_time_parse(calendar, bytes, &time)) continue;
    if (!(time > -AC_TIME_LIMIT && time < AC_TIME_LIMIT) || !*ac_time_format(calendar, time)) abort();
    accepted = true;
  }
  return accepted;
}

// The text of an attribute that should hold numbers. It is accepted if it gives a missing value.
static bool fuzz_packing(const char *bytes, size_t count) {
  (void)count;
  static const char *const names[] = {"missing_value", "_FillValue", "valid_range", "valid_min", "scale_factor"};
  static const ac_dtype types[] = {AC_INT8, AC_INT16, AC_UINT32, AC_INT64, AC_FLOAT32, AC_FLOAT64};
  bool accepted = false;
  for (int i = 0; i < AC_COUNT(names) * AC_COUNT(types); i++) {
    ac_value *attributes = ac_set_string(ac_value_table(), names[i / AC_COUNT(types)], bytes);
    ac_cf_stored stored = {.attributes = ac_set_string(attributes, "_Unsigned", i % 2 ? "true" : "false"),
                           .type = types[i % AC_COUNT(types)],
                           .default_fill = NAN};
    ac_packing packing;
    if (!ac_cf_packing_of(&stored, &packing)) continue;
    if (packing.missing_count > AC_MAX_MISSING || packing.low > packing.high || !isfinite(packing.scale)) abort();
    float value;
    ac_packing_decode(&packing, &(int64_t){1}, 1, &value);
    accepted = accepted || packing.missing_count > 0;
  }
  return accepted || ac_refuse("it gives no missing value");
}

static const struct {
  const char *name;
  bool (*parse)(const char *bytes, size_t count); // a zero follows the bytes
} fuzz_targets[] = {
    {"npy", fuzz_npy},           {"pickle", fuzz_pickle},         {"safetensors", fuzz_safetensors},
    {"patterns", fuzz_patterns}, {"time_units", fuzz_time_units}, {"zarr", fuzz_zarr},
    {"grib", fuzz_grib},         {"grib_index", fuzz_grib_index}, {"packing", fuzz_packing},
};

// Aborts if the input is turned down without a reason.
static bool fuzz_run(int target, const void *bytes, size_t count) {
  ac_scope scope = ac_scope_enter();
  char *copy = ac_array_new((int64_t)count + 1, 1);
  ac_error_clear();
  bool accepted = copy && fuzz_targets[target].parse(count ? memcpy(copy, bytes, count) : copy, count);
  if (!accepted && !*ac_error_message()) abort();
  return ac_scope_finish(scope, accepted);
}

#endif
