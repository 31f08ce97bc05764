#include "core/batch/batch.h"

static const ac_record_field origin_fields[] = {
    {.name = "trajectory", .kind = AC_FIELD_ARRAY, .layout = "int64[]"},
    {.name = "frame", .kind = AC_FIELD_ARRAY, .layout = "int64[]"},
    {.name = "time", .kind = AC_FIELD_ARRAY, .layout = "float64[]"},
};

static const ac_record_field batch_fields[] = {
    {.name = "input_fields", .kind = AC_FIELD_ARRAY, .layout = "any[_ *space _]"},
    {.name = "output_fields", .kind = AC_FIELD_ARRAY, .layout = "any[_ *space _]"},
    {.name = "constant_scalars", .kind = AC_FIELD_ARRAY, .layout = "any[_]", .optional = true},
    {.name = "constant_fields", .kind = AC_FIELD_ARRAY, .layout = "any[*space _]", .optional = true},
    {.name = "boundary_conditions", .kind = AC_FIELD_SHARED, .layout = "any[*]", .optional = true},
    {.name = "forcing_fields", .kind = AC_FIELD_ARRAY, .layout = "any[_ *space _]", .optional = true},
    {.name = "origin", .kind = AC_FIELD_RECORD, .layout = NULL, .optional = true, .type = &ac_origin_type},
};

static const ac_record_field encoded_fields[] = {
    {.name = "encoded_inputs", .kind = AC_FIELD_ARRAY, .layout = "any[* _]"},
    {.name = "encoded_output_fields", .kind = AC_FIELD_ARRAY, .layout = "any[* _]"},
    {.name = "global_cond", .kind = AC_FIELD_ARRAY, .layout = "any[* _]", .optional = true},
    {.name = "encoded_info", .kind = AC_FIELD_TABLE},
};

#define MATCHES(structure, fields) (sizeof(structure) == sizeof(ac_record) + AC_COUNT(fields) * sizeof(void *))
_Static_assert(MATCHES(ac_origin, origin_fields) && MATCHES(ac_batch, batch_fields) &&
                   MATCHES(ac_encoded_batch, encoded_fields),
               "each structure has one member per field");

#define FIELDS(array) .fields = array, .count = AC_COUNT(array)
const ac_record_type ac_origin_type = {.name = "Origin", FIELDS(origin_fields), .batch_rank = AC_INFER_RANK};
const ac_record_type ac_sample_type = {
    .name = "Sample", FIELDS(batch_fields), .batch_rank = 0, .single = &ac_sample_type, .batched = &ac_batch_type};
const ac_record_type ac_batch_type = {
    .name = "Batch", FIELDS(batch_fields), .batch_rank = 1, .single = &ac_sample_type, .batched = &ac_batch_type};
const ac_record_type ac_encoded_sample_type = {.name = "EncodedSample",
                                               FIELDS(encoded_fields),
                                               .batch_rank = 0,
                                               .single = &ac_encoded_sample_type,
                                               .batched = &ac_encoded_batch_type};
const ac_record_type ac_encoded_batch_type = {.name = "EncodedBatch",
                                              FIELDS(encoded_fields),
                                              .batch_rank = 1,
                                              .single = &ac_encoded_sample_type,
                                              .batched = &ac_encoded_batch_type};

static void *from_members(const ac_record_type *type, const void *structure) {
  return ac_record_new(type, ac_record_fields(structure));
}

ac_origin *ac_origin_new(int64_t trajectory, int64_t frame, double time) {
  ac_origin origin = {.trajectory = ac_from_host(&trajectory, AC_SCALAR_SHAPE, AC_INT64, ac_cpu()),
                      .frame = ac_from_host(&frame, AC_SCALAR_SHAPE, AC_INT64, ac_cpu()),
                      .time = ac_from_host(&time, AC_SCALAR_SHAPE, AC_FLOAT64, ac_cpu())};
  return origin.trajectory && origin.frame && origin.time ? from_members(&ac_origin_type, &origin) : NULL;
}

ac_sample *ac_sample_new(ac_sample fields) {
  return fields.input_fields && fields.output_fields ? from_members(&ac_sample_type, &fields) : NULL;
}

ac_batch *ac_batch_new(ac_batch fields) {
  return fields.input_fields && fields.output_fields ? from_members(&ac_batch_type, &fields) : NULL;
}

ac_encoded_batch *ac_encoded_batch_new(ac_encoded_batch fields) {
  return fields.encoded_inputs && fields.encoded_output_fields ? from_members(&ac_encoded_batch_type, &fields) : NULL;
}

ac_batch *ac_batch_collate(const ac_sample *const *samples, int count) {
  return samples ? (ac_batch *)ac_record_stack((const ac_record *const *)samples, count, 0) : NULL;
}

ac_batch *ac_batch_repeat(const ac_batch *batch, int64_t members) {
  return (ac_batch *)ac_record_repeat_interleave((const ac_record *)batch, members);
}

ac_batch *ac_batch_to(const ac_batch *batch, ac_device *device) {
  return (ac_batch *)ac_record_to((const ac_record *)batch, device);
}

ac_batch *ac_batch_slice(const ac_batch *batch, int64_t first, int64_t count) {
  return (ac_batch *)ac_record_slice((const ac_record *)batch, 0, first, count);
}
