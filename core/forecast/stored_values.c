// Reading the frames of a stored forecast.
#include "core/forecast/stored_parts.h"

// The block of one variable that holds a channel of a frame.
typedef struct ac_stored_field {
  int id, rank;
  ac_packing packing;
  int64_t first[AC_CF_MAX_RANK], count[AC_CF_MAX_RANK];
  // Along a time dimension, a slot lies at slot / stride % length. The stride is 0 for other dimensions.
  struct {
    int64_t stride, length;
  } time[AC_CF_MAX_RANK];
  int64_t values;                                     // in the block
  int64_t member_stride, space_strides[AC_MAX_SPACE]; // within it
} ac_stored_field;

static bool has_dimensions_of(const ac_stored_axes *axes, const ac_stored_axes *model) {
  if (axes->time_rank != model->time_rank || axes->member != model->member) return false;
  for (int i = 0; i < model->time_rank; i++)
    if (ac_stored_position(axes->variable, model->time[i]) < 0) return false;
  for (int i = 0; i < model->space_rank; i++)
    if (model->space[i] == axes->level || ac_stored_position(axes->variable, model->space[i]) < 0) return false;
  return true;
}

static void plan_block(const ac_stored_forecast *self, const ac_stored_channel *channel, const ac_stored_axes *model,
                       ac_stored_field *field) {
  field->values = 1;
  for (int i = field->rank - 1; i >= 0; i--) {
    int dimension = channel->axes.variable->dimensions[i];
    field->count[i] = 1;
    if (dimension == channel->axes.level) field->first[i] = (int64_t)channel->level;
    if (dimension == model->member) {
      field->count[i] = self->members;
      field->member_stride = field->values;
    }
    for (int axis = 0; axis < model->space_rank; axis++) {
      if (dimension != model->space[axis]) continue;
      field->first[i] = self->box.first[axis];
      field->count[i] = self->box.size[axis];
      field->space_strides[axis] = field->values;
    }
    field->values *= field->count[i];
  }
  int64_t stride = 1;
  for (int i = model->time_rank - 1; i >= 0; i--) {
    int at = ac_stored_position(channel->axes.variable, model->time[i]);
    field->time[at].stride = stride;
    field->time[at].length = (int64_t)ac_cf_length(self->store, model->time[i]);
    stride *= field->time[at].length;
  }
}

bool ac_stored_plan_reading(ac_stored_forecast *forecast, const ac_stored_file *file,
                            const ac_stored_channel *channels) {
  const ac_stored_axes *model = &channels[0].axes;
  int count = forecast->data->layout->predicted.count;
  ac_stored_field *fields = ac_hold(forecast, ac_array_new(count, sizeof *fields));
  if (!fields) return false;
  forecast->fields = fields;
  forecast->members = model->member < 0 ? 1 : (int64_t)ac_cf_length(file->store, model->member);
  for (int i = 0; i < count; i++) {
    const ac_stored_variable *variable = channels[i].axes.variable;
    if (!has_dimensions_of(&channels[i].axes, model))
      return ac_refuse("%s and %s have different dimensions; score them apart, with data.fields",
                       model->variable->own_name, variable->own_name);
    fields[i] = (ac_stored_field){.id = variable->id, .rank = variable->rank};
    if (!ac_cf_packing(file->store, variable->id, &fields[i].packing)) return ac_explain("%s", variable->own_name);
    plan_block(forecast, &channels[i], model, &fields[i]);
  }
  return true;
}

static void locate_block(const ac_stored_field *field, int64_t slot, int64_t *first) {
  for (int i = 0; i < field->rank; i++)
    first[i] = field->time[i].stride ? slot / field->time[i].stride % field->time[i].length : field->first[i];
}

ac_stored_presence ac_stored_slot_presence(const ac_stored_forecast *forecast, int64_t slot) {
  ac_store *store = forecast->store;
  if (!store->methods->count_padding) return AC_STORED_WHOLE;
  int64_t padding = 0, values = 0, first[AC_CF_MAX_RANK] = {0};
  for (int channel = 0; channel < forecast->data->layout->predicted.count; channel++) {
    const ac_stored_field *field = &forecast->fields[channel];
    locate_block(field, slot, first);
    padding += store->methods->count_padding(store, field->id, first, field->count);
    values += field->values;
  }
  if (!padding) return AC_STORED_WHOLE;
  return padding < values ? AC_STORED_IN_PART : AC_STORED_ABSENT;
}

static const float *read_block(const ac_stored_forecast *self, const ac_stored_field *field, int64_t slot) {
  void *stored = ac_array_new(field->values, ac_dtype_bytes(field->packing.type));
  float *decoded = ac_array_new(field->values, sizeof *decoded);
  if (!stored || !decoded) return NULL;
  int64_t first[AC_CF_MAX_RANK] = {0};
  locate_block(field, slot, first);
  if (!self->store->methods->read(self->store, field->id, first, field->count, stored))
    return ac_explain("%s", self->path);
  ac_packing_decode(&field->packing, stored, field->values, decoded);
  return decoded;
}

// Writes [member, *grid] into `out`, whose items lie `stride` apart.
static bool read_channel(const ac_stored_forecast *self, const ac_stored_field *field, int64_t slot, float *out,
                         int64_t stride) {
  const float *block = read_block(self, field, slot);
  if (!block) return false;
  const ac_grid *grid = self->data->grid;
  int last = grid->rank - 1;
  int64_t width = grid->axes[last].size;
  for (int64_t member = 0; member < self->members; member++) {
    for (int64_t point = 0; point < ac_grid_points(grid); point += width) {
      const float *row = block + member * field->member_stride;
      for (int axis = 0; axis < last; axis++)
        row += self->indices[axis][ac_grid_index(grid, point, axis)] * field->space_strides[axis];
      for (int64_t i = 0; i < width; i++) out[i * stride] = row[self->indices[last][i] * field->space_strides[last]];
      out += width * stride;
    }
  }
  return true;
}

ac_tensor *ac_stored_read_slot(const ac_stored_forecast *forecast, int64_t slot) {
  int channels = forecast->data->layout->predicted.count;
  ac_shape shape = ac_shape_join(AC_SHAPE(1, forecast->members), forecast->data->grid->shape);
  ac_tensor *frame = ac_empty(ac_shape_join(shape, AC_SHAPE(channels)), AC_FLOAT32, ac_cpu());
  for (int channel = 0; frame && channel < channels; channel++) {
    ac_scope scope = ac_scope_enter();
    bool read = read_channel(forecast, &forecast->fields[channel], slot, (float *)frame->data + channel, channels);
    if (!ac_scope_finish(scope, read)) return NULL;
  }
  return frame;
}

ac_tensor *ac_stored_forecast_read(const ac_stored_forecast *forecast, int64_t start, int64_t lead) {
  return ac_stored_read_slot(forecast, forecast->slots[start * forecast->leads + lead]);
}
