// The encoders without weights: permute_concat and identity.
#include "core/nn/encoder.h"
#include "tests/support/compare.h"

static ac_encoder *encoder_of(const char *json, ac_frame_shapes shapes) {
  ac_encoder *encoder = ac_encoder_new(component("encoder", json), shapes, 0, ac_cpu());
  OK(encoder);
  return encoder;
}

static ac_encoded_batch *encode(ac_encoder *encoder, ac_batch fields) {
  ac_encoded_batch *encoded = ac_encoder_encode(encoder, ac_batch_new(fields));
  OK(encoded);
  return encoded;
}

TEST(permute_concat_matches_the_python_package) {
  const ac_value *stored = reference("models/fno_2d.h5");
  ac_tensor *in = tensor_named(stored, "frames_in"), *out = tensor_named(stored, "frames_out");
  ac_encoder *encoder =
      encoder_of("'permute_concat'",
                 (ac_frame_shapes){.inputs = 3, .outputs = 2, .state = 2, .predicted = 2, .grid = AC_SHAPE(16, 16)});
  ck_assert_int_eq(encoder->in_channels, 6);
  ck_assert_int_eq(encoder->out_channels, 4);
  const ac_encoded_batch *encoded = encode(encoder, (ac_batch){.input_fields = in, .output_fields = out});
  SAME(encoded->encoded_inputs, tensor_named(stored, "input"));
  SAME(encoded->encoded_output_fields, tensor_named(stored, "output"));
  SAME(ac_encoder_decode(encoder, tensor_named(stored, "output")), out);
  ck_assert_ptr_null(encoded->global_cond);
}

// One point. A value's tens name its channel, and its units its frame.
static const ac_frame_shapes point_shapes = {.inputs = 2,
                                             .outputs = 1,
                                             .state = 2,
                                             .predicted = 3,
                                             .forcings = 2,
                                             .constants = 1,
                                             .scalars = 1,
                                             .grid = {1, {1}}};

static ac_batch point_batch(void) {
  return (ac_batch){.input_fields = ac_reshape(VECTOR(AC_FLOAT32, 11, 21, 12, 22), AC_SHAPE(1, 2, 1, 2)),
                    .output_fields = ac_reshape(VECTOR(AC_FLOAT32, 13, 23, 33), AC_SHAPE(1, 1, 1, 3)),
                    .constant_fields = ac_reshape(VECTOR(AC_FLOAT32, 40), AC_SHAPE(1, 1, 1)),
                    .constant_scalars = ac_reshape(VECTOR(AC_FLOAT32, 50), AC_SHAPE(1, 1)),
                    .forcing_fields = ac_reshape(VECTOR(AC_FLOAT32, 61, 71, 62, 72, 63, 73), AC_SHAPE(1, 3, 1, 2))};
}

static void check_folded(const char *options, const char *expected) {
  ac_encoder *encoder = encoder_of(ac_text("{'type': 'permute_concat', %s}", options), point_shapes);
  const ac_encoded_batch *encoded = encode(encoder, point_batch());
  IS(encoded->encoded_inputs, expected);
  ck_assert_int_eq(encoder->in_channels, ac_tensor_count(encoded->encoded_inputs));
  ck_assert_int_eq(encoder->out_channels, 3);
  IS(encoded->global_cond, "float32[1, 1] 50");
}

TEST(constants_join_each_frame_and_forcings_come_last) {
  check_folded("'order': 'c t'", "float32[1, 1, 14] 11 12 21 22 40 40 50 50 61 62 63 71 72 73");
  check_folded("'order': 't c'", "float32[1, 1, 14] 11 21 40 50 12 22 40 50 61 71 62 72 63 73");
  check_folded("'with_constants': false", "float32[1, 1, 10] 11 12 21 22 61 62 63 71 72 73");
}

TEST(either_order_spreads_constants_and_decodes_on_any_grid) {
  for (int rank = 1; rank <= 3; rank++) {
    ac_shape grid = {rank, {3, 4, 2}};
    ac_batch batch = {.input_fields = noise(1, ac_shape_splice(AC_SHAPE(2, 2, 1), 2, 2, grid), AC_FLOAT32),
                      .output_fields = noise(2, ac_shape_splice(AC_SHAPE(2, 3, 2), 2, 2, grid), AC_FLOAT32),
                      .constant_fields = noise(3, ac_shape_splice(AC_SHAPE(2, 1), 1, 1, grid), AC_FLOAT32),
                      .constant_scalars = ac_reshape(VECTOR(AC_FLOAT32, 7, 8), AC_SHAPE(2, 1))};
    for (int by_time = 0; by_time < 2; by_time++) {
      ac_encoder *encoder = encoder_of(ac_text("{'type': 'permute_concat', 'order': '%s'}", by_time ? "t c" : "c t"),
                                       (ac_frame_shapes){.inputs = 2,
                                                         .outputs = 3,
                                                         .state = 1,
                                                         .predicted = 2,
                                                         .forcings = 0,
                                                         .constants = 1,
                                                         .scalars = 1,
                                                         .grid = grid});
      const ac_encoded_batch *encoded = encode(encoder, batch);
      SAME(ac_slice(encoded->encoded_inputs, -1, by_time ? 4 : 3, 1), batch.constant_fields);
      SAME(ac_select(ac_select(encoded->encoded_inputs, 0, 1), -1, 5), ac_full(grid, 8, AC_FLOAT32, ac_cpu()));
      SAME(ac_encoder_decode(encoder, encoded->encoded_output_fields), batch.output_fields);
    }
  }
}

TEST(identity_keeps_frames_and_drops_constant_fields) {
  ac_batch batch = point_batch();
  ac_encoder *encoder = encoder_of("'identity'", point_shapes);
  const ac_encoded_batch *encoded = encode(encoder, batch);
  ck_assert(encoder->keeps_time && !encoder->uses_constants);
  ck_assert_int_eq(encoder->in_channels, 10);
  SAME(encoded->encoded_inputs, batch.input_fields);
  SAME(tensor_named(encoded->encoded_info, "forcing_fields"), batch.forcing_fields);
  SAME(ac_encoder_decode(encoder, encoded->encoded_output_fields), batch.output_fields);
  REFUSED(ac_encoder_decode(encoder, batch.input_fields), "not [batch, time, 1 space axes, 3]");
}

TEST(global_cond_is_the_scalars_and_then_the_boundary_codes) {
  ac_batch batch = point_batch();
  batch.boundary_conditions = ac_reshape(VECTOR(AC_INT64, 2, 1), AC_SHAPE(1, 2));
  IS(encode(encoder_of("'identity'", point_shapes), batch)->global_cond, "float32[1, 3] 50 2 1");
  batch.constant_scalars = NULL;
  IS(encode(encoder_of("'identity'", point_shapes), batch)->global_cond, "float32[1, 2] 2 1");
}
