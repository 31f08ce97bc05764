// Augmented windows of the simulators are solutions of their equations, and symmetries that those lack are refused.
#include "core/data/augment.h"
#include "core/simulators/well_writer.h"
#include "core/source/components.h"
#include "core/tensor/ops.h"
#include "tests/support/compare.h"
#include "tests/support/test.h"

enum { N = 16 };

static ac_data *open_data(const char *keys) {
  ac_data *data = ac_data_open(ac_options_check(ac_data_options, test_json("{%s}", keys), ""), NULL);
  OK(data);
  return data;
}

static ac_data *simulated(const char *type, const char *more) {
  return open_data(
      ac_text("'simulator': {'type': '%s', 'grid': %d, 'frames': 3, 'trajectories': 3 %s}", type, N, more));
}

static ac_augmentation *augmentation(const ac_data *data, const char *keys) {
  const ac_value *options = ac_options_check(ac_augment_options, test_json("{%s}", keys), "augment");
  return options ? ac_augmentation_new(data, options, "augment") : NULL;
}

// The largest error, over many draws, in u = d streamfunction / dy. The vorticity must keep the stream function's sign.
static double worst_mismatch(const char *keys) {
  enum { VORTICITY, U, V, STREAMFUNCTION, FIELDS };
  ac_data *data = simulated("advection_diffusion", ", 'all_fields': true");
  const ac_sample *sample = ac_data_sample(data, (ac_start){0, 1}, 1, true);
  const ac_augmentation *chosen = augmentation(data, keys);
  double worst = 0, cell = 10.0 / N;
  for (int draw = 0; draw < 24; draw++) {
    const ac_sample *turned = ac_augment(chosen, sample, (ac_stream)draw);
    OK(turned);
    const float *frame = turned->input_fields->data;
    double energy = 0;
    for (int i = 0; i < N * N; i++) {
      const float *own = frame + i * FIELDS;
      const float *above = frame + (i + N) % (N * N) * FIELDS, *below = frame + (i + N * N - N) % (N * N) * FIELDS;
      worst = fmax(worst, fabs(own[U] - (above[STREAMFUNCTION] - below[STREAMFUNCTION]) / (2 * cell)));
      energy += own[VORTICITY] * own[STREAMFUNCTION];
    }
    OK(energy > 0);
  }
  return worst;
}

TEST(vorticity_and_its_stream_function_change_sign_in_a_mirror) {
  OK(worst_mismatch("'flip': true, 'rotate': true, 'roll': true") < 1e-5);
  OK(worst_mismatch("'flip': true, 'pseudoscalars': ['vorticity']") < 1e-5);
  OK(worst_mismatch("'flip': true, 'infer': false") > 0.1);
}

static bool is_pseudo(const char *name, const char *long_name, const char *standard_name) {
  return ac_field_is_pseudo(&(ac_field){.name = name, .long_name = long_name, .standard_name = standard_name});
}

TEST(pseudoscalars_are_known_by_their_names) {
  OK(is_pseudo("vo", "", "atmosphere_relative_vorticity"));
  OK(is_pseudo("pv", "Potential vorticity", "unknown"));
  OK(is_pseudo("psi", "", "ocean_barotropic_streamfunction"));
  OK(is_pseudo("f", "", "coriolis_parameter"));
  OK(!is_pseudo("vo", "", "sea_water_y_velocity"));
  OK(!is_pseudo("vorticity_magnitude", "", ""));
  OK(!is_pseudo("d", "Divergence", "divergence_of_wind"));
}

static void check_smoke(ac_data *data) {
  REFUSED(augmentation(data, "'flip': ['y']"), "the axis y does not suit, since buoyancy acts along y");
  REFUSED(augmentation(data, "'rotate': true"), "augment.rotate: that is no symmetry of these data, since buoyancy");
  OK(augmentation(data, "'flip': ['y'], 'infer': false"));
  const ac_sample *sample = ac_data_sample(data, (ac_start){0, 1}, 1, true);
  const ac_augmentation *chosen = augmentation(data, "'flip': true");
  ac_tensor *profile = ac_mean(ac_select(sample->input_fields, -1, 2), 3, false); // of the upward velocity, along y
  for (int draw = 0; draw < 16; draw++)
    CLOSE(ac_mean(ac_select(ac_augment(chosen, sample, (ac_stream)draw)->input_fields, -1, 2), 3, false), profile,
          1e-5);
}

TEST(symmetries_that_a_simulator_lacks_are_left_out_or_refused) {
  ac_data *smoke = simulated("navier_stokes", ", 'periodic': true");
  check_smoke(smoke);
  OK(ac_well_write(smoke->source, 0, 3, "smoke.hdf5", ac_value_table()));
  check_smoke(open_data("'path': 'smoke.hdf5'"));

  ac_data *water = simulated("shallow_water", "");
  REFUSED(augmentation(water, "'flip': true"), "Coriolis");
  REFUSED(augmentation(water, "'roll': ['y']"), "Coriolis");
  OK(augmentation(water, "'roll': true"));
  REFUSED(augmentation(simulated("gross_pitaevskii", ""), "'roll': true"), "fixed in space");
}
