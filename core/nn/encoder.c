#include "core/nn/encoder.h"

ac_encoder *ac_encoder_new(const ac_value *options, ac_frame_shapes shapes, ac_stream stream, ac_device *device) {
  const ac_encoder_type *type = options ? ac_registry_find("encoder", ac_get_string(options, "type")) : NULL;
  ac_encoder *encoder = type ? ac_object_new(type->bytes, NULL) : NULL;
  if (!ac_hold(encoder, options)) return NULL;
  if (shapes.geometry && !ac_hold(encoder, shapes.geometry)) return NULL;
  *encoder = (ac_encoder){.type = type, .options = options, .shapes = shapes, .grid = shapes.grid};
  ac_builder builder = {ac_value_table(), ac_stream_named(stream, "weights"), device};
  return type->build(encoder, &builder) && (encoder->parameters = ac_hold(encoder, builder.table)) ? encoder : NULL;
}

bool ac_encoder_condition(const ac_batch *batch, ac_encoded_batch *encoded) {
  encoded->global_cond = batch->constant_scalars;
  if (!batch->boundary_conditions) return true;
  ac_tensor *codes = ac_reshape(ac_cast(batch->boundary_conditions, AC_FLOAT32), AC_SHAPE(-1));
  codes = ac_broadcast_to(codes, AC_SHAPE(ac_batch_size(batch), ac_tensor_count(batch->boundary_conditions)));
  return (encoded->global_cond = encoded->global_cond ? ac_concat(AC_TENSORS(encoded->global_cond, codes), 1) : codes);
}

static ac_encoded_batch *encode(ac_encoder *encoder, const ac_batch *batch) {
  ac_encoded_batch encoded = {0};
  bool ok = ac_encoder_condition(batch, &encoded) && encoder->type->encode(encoder, batch, &encoded);
  return ok ? ac_encoded_batch_new(encoded) : NULL;
}

ac_encoded_batch *ac_encoder_encode(ac_encoder *encoder, const ac_batch *batch) {
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(scope, encoder && batch ? encode(encoder, batch) : NULL);
}

ac_tensor *ac_encoder_decode(ac_encoder *encoder, ac_tensor *latent) {
  if (!encoder || !latent) return NULL;
  ac_tensor *frames = encoder->type->decode(encoder, latent);
  int ndim = encoder->shapes.grid.ndim + 3;
  if (frames && (frames->shape.ndim != ndim || frames->shape.size[ndim - 1] != encoder->shapes.predicted))
    return ac_refuse("decode: %s became %s, not [batch, time, %d space axes, %lld]", ac_shape_text(latent->shape),
                     ac_shape_text(frames->shape), ndim - 3, (long long)encoder->shapes.predicted);
  return frames;
}

ac_tensor *ac_fold_time(ac_tensor *frames, ac_fold_order order) {
  ac_tensor *moved = ac_move_axis(frames, 1, order == AC_TIME_FASTEST ? -1 : -2);
  return moved ? ac_reshape_axes(moved, moved->shape.ndim - 2, moved->shape.ndim, AC_SHAPE(-1)) : NULL;
}

ac_tensor *ac_unfold_time(ac_tensor *folded, int64_t channels, ac_fold_order order) {
  if (!folded) return NULL;
  ac_shape split = order == AC_TIME_FASTEST ? AC_SHAPE(channels, -1) : AC_SHAPE(-1, channels);
  return ac_move_axis(ac_reshape_axes(folded, folded->shape.ndim - 1, folded->shape.ndim, split),
                      order == AC_TIME_FASTEST ? -1 : -2, 1);
}
