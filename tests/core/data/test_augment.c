// Augmentation keeps the relations between fields that a symmetry of space must keep.
#include "core/data/augment.h"
#include "core/store/tensor_file.h"
#include "core/tensor/ops.h"
#include "tests/support/test.h"

enum { N = 4, POINTS = N * N * N, P = 0, GRADIENT = 1, HESSIAN = 4, HELICITY = 13, CHANNELS };

// The central difference of a channel along an axis of the periodic cube.
static float slope(const float *frame, int point, int axis, int channel) {
  int stride = axis == 0 ? N * N : axis == 1 ? N : 1, at = point / stride % N, base = point - at * stride;
  return frame[(base + (at + 1) % N * stride) * CHANNELS + channel] -
         frame[(base + (at + N - 1) % N * stride) * CHANNELS + channel];
}

// A vector, a tensor that is not symmetric and a pseudoscalar, all from the scalar P.
static void derive(float *frame) {
  for (int i = 0; i < POINTS * 3; i++)
    frame[i / 3 * CHANNELS + GRADIENT + i % 3] = frame[i / 3 * CHANNELS + P] * slope(frame, i / 3, i % 3, P);
  for (int i = 0; i < POINTS * 9; i++)
    frame[i / 9 * CHANNELS + HESSIAN + i % 9] = slope(frame, i / 9, i % 3, GRADIENT + i % 9 / 3);
  for (int i = 0; i < POINTS; i++) {
    float *own = frame + i * CHANNELS;
    own[HELICITY] = 0;
    for (int a = 0; a < 3; a++)
      own[HELICITY] += own[GRADIENT + a] *
                       (own[HESSIAN + (a + 2) % 3 * 3 + (a + 1) % 3] - own[HESSIAN + (a + 1) % 3 * 3 + (a + 2) % 3]);
  }
}

static ac_data *cube(const char *more) {
  ac_tensor *values = ac_zeros(AC_SHAPE(1, 2, N, N, N, CHANNELS), AC_FLOAT32, ac_cpu());
  float *frames = values->data;
  for (int i = 0; i < 2 * POINTS; i++)
    frames[i * CHANNELS] = (float)(int)(9 * ac_random_uniform(3, i)); // sums are exact
  derive(frames), derive(frames + POINTS * CHANNELS);
  OK(ac_tensors_write("cube.h5", ac_table_put(ac_value_table(), "data", values)));
  ac_data *data = ac_data_open(ac_options_check(ac_data_options, test_json("{'path': 'cube.h5' %s}", more), ""), NULL);
  OK(data);
  ac_value *tensor = ac_value_list();
  for (int i = HESSIAN; i < HELICITY; i++) tensor = ac_value_append(tensor, ac_value_string(ac_text("field_%d", i)));
  data->source->vectors = AC_LIST_OF(tensor);
  return data;
}

static const char VECTOR[] =
    "'vectors': [{'x': 'field_1', 'y': 'field_2', 'z': 'field_3'}], 'pseudoscalars': ['field_13']";

static ac_augmentation *augmentation(const ac_data *data, const char *kinds) {
  const ac_value *options = ac_options_check(ac_augment_options, test_json("{%s, %s}", kinds, VECTOR), "augment");
  return options ? ac_augmentation_new(data, options, "augment") : NULL;
}

// Checks each of many draws, and counts the different ones.
static int count_symmetries(const char *kinds, int draws) {
  ac_data *data = cube("");
  const ac_augmentation *chosen = augmentation(data, kinds);
  const ac_sample *sample = ac_data_sample(data, (ac_start){0, 0}, 1, true);
  ac_value *seen = ac_value_table();
  for (int i = 0; i < draws; i++) {
    const ac_sample *turned = ac_augment(chosen, sample, (ac_stream)i);
    OK(turned);
    ac_tensor *derived = ac_clone(turned->output_fields);
    const float *values = turned->output_fields->data;
    derive(derived->data);
    bool equal = false;
    OK(ac_tensors_equal(derived, turned->output_fields, &equal));
    ck_assert(equal);
    char key[POINTS + 1] = {0};
    for (int j = 0; j < POINTS; j++) key[j] = (char)('0' + (int)values[j * CHANNELS]);
    OK(ac_value_set(seen, key, ac_value_boolean(true)));
  }
  return seen->count;
}

TEST(derived_fields_follow_every_symmetry_of_the_cube) {
  ck_assert_int_eq(count_symmetries("'flip': true", 60), 8);
  ck_assert_int_eq(count_symmetries("'rotate': ['x', 'z']", 40), 4);
  ck_assert_int_eq(count_symmetries("'rotate': true", 200), 24);
  ck_assert_int_eq(count_symmetries("'rotate': true, 'flip': 'y'", 400), 48);
  ck_assert_int_eq(count_symmetries("'roll': 'y'", 40), 4);
  ck_assert_int_gt(count_symmetries("'roll': true, 'flip': true, 'rotate': true", 60), 55);
}

TEST(what_is_no_symmetry_is_refused) {
  ac_data *data = cube("");
  REFUSED(augmentation(data, "'flip': 'w'"), "augment.flip: the grid has no axis \"w\"");
  REFUSED(augmentation(data, "'rotate': 'x'"), "a turn needs two axes");
  REFUSED(augmentation(data, "'flip': 3"), "expected true, or names of axes");
  ac_grid walled = *data->grid;
  walled.states_boundary = true;
  for (int axis = 0; axis < 3; axis++) walled.axes[axis].ends[0] = walled.axes[axis].ends[1] = AC_BOUNDARY_WALL;
  data->grid = &walled;
  REFUSED(augmentation(data, "'roll': 'x'"), "it is not periodic");
  walled.axes[1].ends[1] = AC_BOUNDARY_OPEN;
  OK(augmentation(data, "'flip': 'x'"));
  REFUSED(augmentation(data, "'flip': true"), "the axis y does not suit, since the boundaries would change");
  REFUSED(augmentation(cube(", 'crop': {'z': [1, 2]}"), "'rotate': true"), "differs from x in size");
  REFUSED(augmentation(cube(", 'crop': {'z': [1, 2]}"), "'roll': 'z'"), "it is not periodic");
  data = cube(", 'fields': ['field_1', 'field_2']");
  OK(augmentation(data, "'rotate': ['x', 'y'], 'flip': true"));
  REFUSED(augmentation(data, "'rotate': true"), "a turn mixes field_1 with its other components");
  data->weights = ac_contiguous(
      ac_broadcast_to(ac_from_host((double[]){1, 2, 2, 1}, AC_SHAPE(N), AC_FLOAT64, ac_cpu()), data->grid->shape));
  OK(augmentation(data, "'flip': true, 'roll': 'x'"));
  REFUSED(augmentation(data, "'roll': 'z'"), "the area weights would change");
}
