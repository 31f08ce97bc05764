// Samples and batches, plain and encoded, as records with named members. A sample is a batch without the batch axis.
#ifndef AC_BATCH_BATCH_H
#define AC_BATCH_BATCH_H

#include "core/batch/record.h"

// Where a sample comes from. It keys the sample's noise and gives its clock, however samples are batched.
typedef struct {
  ac_record record;
  ac_tensor *trajectory, *frame; // int64; the last input frame, numbered from 1 as users count
  ac_tensor *time;               // float64; of that frame (core/source/calendar.h)
} ac_origin;

typedef struct {
  ac_record record;
  ac_tensor *input_fields;  // [batch, time, *space, channel]
  ac_tensor *output_fields; // likewise, with its own times and channels; it may have no frames
  // The rest are optional.
  ac_tensor *constant_scalars;    // [batch, channel]
  ac_tensor *constant_fields;     // [batch, *space, channel]
  ac_tensor *boundary_conditions; // shared by the batch
  ac_tensor *forcing_fields;      // [batch, time, *space, channel]: the input frames, then the output frames
  ac_origin *origin;
} ac_batch, ac_sample;

typedef struct {
  ac_record record;
  ac_tensor *encoded_inputs, *encoded_output_fields; // [batch, *, channel]
  ac_tensor *global_cond;                            // optional: [batch, *, channel]
  ac_value *encoded_info;                            // named tensors, each [batch, ...]
} ac_encoded_batch, ac_encoded_sample;

extern const ac_record_type ac_origin_type, ac_sample_type, ac_batch_type, ac_encoded_sample_type,
    ac_encoded_batch_type;

// Each makes a checked record from the named members of a structure; its `record` member is ignored.
ac_origin *ac_origin_new(int64_t trajectory, int64_t frame, double time);
ac_sample *ac_sample_new(ac_sample fields);
ac_batch *ac_batch_new(ac_batch fields);
ac_encoded_batch *ac_encoded_batch_new(ac_encoded_batch fields);

ac_batch *ac_batch_collate(const ac_sample *const *samples, int count);
// Interleaves: samples 1, 2 become 1, 1, 1, 2, 2, 2 for three members.
ac_batch *ac_batch_repeat(const ac_batch *batch, int64_t members);
ac_batch *ac_batch_to(const ac_batch *batch, ac_device *device);
ac_batch *ac_batch_slice(const ac_batch *batch, int64_t first, int64_t count);

static inline int64_t ac_batch_size(const ac_batch *batch) { return batch->record.shape.size[0]; }
// The space axes of its fields.
static inline ac_shape ac_batch_grid(const ac_batch *batch) {
  return ac_shape_part(batch->input_fields->shape, batch->record.shape.ndim + 1, batch->input_fields->shape.ndim - 1);
}

#endif
