// Cases for every formula, on real and on complex tensors.
#include "core/check/inputs.h"

static ac_tensor *on_tensors(ac_tensor *const *inputs, const int *settings) {
  return ac_pointwise((ac_formula)settings[0], inputs[0], inputs[1]);
}

static ac_tensor *number_second(ac_tensor *const *inputs, const int *settings) {
  return ac_pointwise_number((ac_formula)settings[0], inputs[0], settings[1] / 4.0);
}

static ac_tensor *number_first(ac_tensor *const *inputs, const int *settings) {
  return ac_number_pointwise((ac_formula)settings[0], settings[1] / 4.0, inputs[0]);
}

typedef struct {
  const char *name;
  ac_formula formula;
  int arguments;
  ac_formula_class class;
} formula_entry;

static ac_domain domain_of(const formula_entry *entry, int argument) {
  if (entry->class == AC_TEST) return AC_DOMAIN_TIED;
  switch (entry->formula) {
  case AC_FORMULA_log:
  case AC_FORMULA_sqrt:
  case AC_FORMULA_power: return argument == 0 ? AC_DOMAIN_POSITIVE : AC_DOMAIN_SIGNED;
  case AC_FORMULA_fill_missing: return argument == 0 ? AC_DOMAIN_MISSING : AC_DOMAIN_SIGNED;
  case AC_FORMULA_missing_like: return argument == 1 ? AC_DOMAIN_MISSING : AC_DOMAIN_SIGNED;
  default: return AC_DOMAIN_SIGNED;
  }
}

static void add_pair(ac_case_table *table, const formula_entry *entry, ac_shape a, ac_shape b, ac_case_layout layout) {
  const char *name = ac_phrase("%s %s %s%s", entry->name, ac_case_layout_name(layout), ac_shape_text(a),
                               entry->arguments == 2 ? ac_phrase(" with %s", ac_shape_text(b)) : "");
  ac_case item = {.name = name, .run = on_tensors, .count = entry->arguments, .settings = {entry->formula}};
  item.inputs[0] = (ac_case_input){.shape = a, .domain = domain_of(entry, 0), .layout = layout};
  item.inputs[1] = (ac_case_input){.shape = b, .domain = domain_of(entry, 1)};
  ac_case_add(table, &item);
}

static void add_formula(ac_case_table *table, const formula_entry *entry) {
  for (ac_case_layout layout = 0; layout < AC_LAYOUTS; layout++)
    add_pair(table, entry, AC_SHAPE(3, 5), AC_SHAPE(3, 5), layout);
  add_pair(table, entry, AC_SHAPE(531), AC_SHAPE(531), AC_LAYOUT_DENSE); // more than one run, and a ragged end
  if (entry->arguments == 1) return;
  add_pair(table, entry, AC_SHAPE(2, 1, 5), AC_SHAPE(4, 1), AC_LAYOUT_DENSE);
  add_pair(table, entry, AC_SHAPE(17), AC_SCALAR_SHAPE, AC_LAYOUT_DENSE);
  ac_case_add(table, &(ac_case){.name = ac_phrase("%s with a number", entry->name),
                                .run = number_second,
                                AC_INPUTS({.shape = AC_SHAPE(13), .domain = domain_of(entry, 0)}),
                                .settings = {entry->formula, 3}});
  ac_case_add(table, &(ac_case){.name = ac_phrase("%s of a number", entry->name),
                                .run = number_first,
                                AC_INPUTS({.shape = AC_SHAPE(13), .domain = domain_of(entry, 1)}),
                                .settings = {entry->formula, 3}});
  // An op may keep less for the backward pass when one side takes no gradient.
  for (int side = 0; side < 2; side++) {
    ac_case item = {.name = ac_phrase("%s with input %d constant", entry->name, side + 1),
                    .run = on_tensors,
                    AC_INPUTS({.shape = AC_SHAPE(8), .domain = domain_of(entry, 0)},
                              {.shape = AC_SHAPE(8), .domain = domain_of(entry, 1)}),
                    .settings = {entry->formula}};
    item.inputs[side].constant = true;
    ac_case_add(table, &item);
  }
}

static void add_complex_formula(ac_case_table *table, const formula_entry *entry) {
  for (int kinds = 1; kinds < 1 << entry->arguments; kinds++) {
    ac_case item = {.name = ac_phrase("%s of %s and %s", entry->name, kinds & 1 ? "complex" : "real",
                                      entry->arguments == 1 ? "nothing"
                                      : kinds & 2           ? "complex"
                                                            : "real"),
                    .run = on_tensors,
                    .count = entry->arguments,
                    .settings = {entry->formula}};
    item.inputs[0] = (ac_case_input){.shape = AC_SHAPE(3, 5), .layout = AC_LAYOUT_TRANSPOSED, .is_complex = kinds & 1};
    item.inputs[1] = (ac_case_input){.shape = AC_SHAPE(5), .is_complex = kinds & 2};
    ac_case_add(table, &item);
  }
  for (int side = 0; entry->arguments == 2 && side < 2; side++)
    ac_case_add(table,
                &(ac_case){.name = ac_phrase("%s of complex, with a number as argument %d", entry->name, side + 1),
                           .run = side ? number_second : number_first,
                           AC_INPUTS({.shape = AC_SHAPE(5), .is_complex = true}),
                           .settings = {entry->formula, 3}});
}

#define ENTRY(name, arguments, class, ...) [AC_FORMULA_##name] = {#name, AC_FORMULA_##name, arguments, class},
static const formula_entry entries[AC_FORMULA_END] = {AC_FORMULAS(ENTRY)};

static void add_pointwise_cases(ac_case_table *table) {
  static const ac_formula on_complex[] = {AC_FORMULA_negate,   AC_FORMULA_abs,      AC_FORMULA_add,
                                          AC_FORMULA_subtract, AC_FORMULA_multiply, AC_FORMULA_divide};
  for (int i = AC_NO_FORMULA + 1; i < AC_FORMULA_END; i++) add_formula(table, &entries[i]);
  for (int i = 0; i < AC_COUNT(on_complex); i++) add_complex_formula(table, &entries[on_complex[i]]);
  // Enough elements to be shared among threads.
  add_pair(table, &entries[AC_FORMULA_gelu], AC_SHAPE(33, 1001), AC_SCALAR_SHAPE, AC_LAYOUT_DENSE);
  add_pair(table, &entries[AC_FORMULA_multiply], AC_SHAPE(11, 1001, 3), AC_SHAPE(11, 1, 3), AC_LAYOUT_TRANSPOSED);
  ac_case_add(table, &(ac_case){.name = "square",
                                .run = number_second,
                                AC_INPUTS({.shape = AC_SHAPE(13)}),
                                .settings = {AC_FORMULA_power, 8}});
}
AC_CASES(pointwise, add_pointwise_cases)

static void add_pointwise_sizes(ac_case_table *table) {
  static const int sizes[] = AC_BOUNDARY_SIZES;
  for (int i = 0; i < AC_COUNT(sizes); i++) {
    add_pair(table, &entries[AC_FORMULA_gelu], AC_SHAPE(sizes[i]), AC_SCALAR_SHAPE, AC_LAYOUT_DENSE);
    add_pair(table, &entries[AC_FORMULA_less], AC_SHAPE(sizes[i]), AC_SHAPE(sizes[i]), AC_LAYOUT_PADDED);
    for (ac_case_layout layout = 0; layout < AC_LAYOUTS; layout++)
      add_pair(table, &entries[AC_FORMULA_multiply], AC_SHAPE(3, sizes[i]), AC_SHAPE(sizes[i]), layout);
  }
  add_pair(table, &entries[AC_FORMULA_divide], AC_SHAPE(2, 3, 2, 3, 2, 3, 2, 3), AC_SHAPE(3, 1, 3, 1, 3, 1, 3),
           AC_LAYOUT_DENSE);
  int small = table->count;
  add_pair(table, &entries[AC_FORMULA_multiply], AC_SHAPE(AC_BEYOND_GRID, 3), AC_SHAPE(3), AC_LAYOUT_TRANSPOSED);
  add_pair(table, &entries[AC_FORMULA_add], AC_SHAPE(AC_BEYOND_GRID, 2), AC_SHAPE(AC_BEYOND_GRID, 1), AC_LAYOUT_DENSE);
  ac_case_mark_large(table, small);
}
AC_DEVICE_CASES(pointwise_sizes, add_pointwise_sizes)

// Settings: the formula and the type. The operands are large enough to saturate the narrow integers.
static ac_value *in_type(ac_device *device, const int *settings) {
  const formula_entry *entry = &entries[settings[0]];
  ac_dtype dtype = (ac_dtype)settings[1];
  double scale = entry->class != AC_FLOATING && entry->class != AC_TEST && ac_dtype_is_integer(dtype) ? 120 : 2;
  ac_tensor *a = ac_case_draw(1, AC_SHAPE(3, 87), scale, dtype, device);
  if (entry->arguments == 1) return ac_table_put(ac_value_table(), "the result", ac_pointwise(entry->formula, a, NULL));
  ac_tensor *b = ac_case_draw(2, AC_SHAPE(87), scale, dtype, device);
  ac_value *results = ac_table_put(ac_value_table(), "the result", ac_pointwise(entry->formula, a, b));
  results = ac_table_put(results, "the result with a number", ac_pointwise_number(entry->formula, a, 2));
  return ac_table_put(results, "the result with float32", ac_pointwise(entry->formula, a, ac_cast(b, AC_FLOAT32)));
}

static void add_typed_cases(ac_case_table *table) {
  for (int formula = AC_NO_FORMULA + 1; formula < AC_FORMULA_END; formula++)
    for (int dtype = entries[formula].class == AC_TEST ? AC_BOOL : AC_UINT8; dtype <= AC_FLOAT64; dtype++)
      ac_case_add(table,
                  &(ac_case){.name = ac_phrase("%s of %s", entries[formula].name, ac_dtype_name((ac_dtype)dtype)),
                             .settings = {formula, dtype},
                             .compute = in_type,
                             .tolerance = 1e-5});
}
AC_DEVICE_CASES(pointwise_types, add_typed_cases)
