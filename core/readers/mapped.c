#include "core/readers/mapped.h"

#include <string.h>

#include "core/readers/cf.h"

// Frames are rearranged in blocks of about this many values, which stay in the processor's cache.
enum { BLOCK_VALUES = 1 << 16 };

typedef struct {
  ac_mapping mapping;
  ac_packing packing;
  double own_offset; // the part of its offset that is the file's
} variable;

typedef struct {
  const variable *variable;
  int component;
} channel;

typedef struct {
  ac_source source;
  channel *channels[AC_AS_COUNT];
  int capacities[AC_AS_COUNT];
  ac_value *groups;
  int64_t corner[AC_MAX_SPACE]; // of the crop
} mapped;

// What is asked for: out is [count, *sizes, channel_count].
typedef struct {
  int64_t trajectory, first, count, sizes[AC_MAX_SPACE];
  const channel *all;
  const int *wanted; // NULL for all
  int channel_count;
  float *out;
  const int64_t *corner;
} reading;

// The part of a variable that is read at once, and the distance between its values along each meaning.
typedef struct {
  int64_t start[AC_MAX_STORED_RANK], extent[AC_MAX_STORED_RANK], strides[AC_MAX_STORED_RANK], steps[AC_ON_CHANNEL];
  int64_t total;
} box;

static ac_fields *fields_of(ac_source *source, ac_mapped_kind kind) {
  ac_fields *all[] = {&source->fields, &source->constants, &source->scalars, &source->time_scalars};
  return all[kind];
}

static const channel *channel_at(const reading *r, int index) { return &r->all[r->wanted ? r->wanted[index] : index]; }

static int64_t component_index(const ac_mapping *mapping, int64_t component, int axis) {
  for (int i = mapping->array->rank - 1; i > axis; i--)
    if (mapping->meanings[i] == AC_ON_CHANNEL) component /= mapping->array->shape[i];
  return component % mapping->array->shape[axis];
}

// Channels that are interleaved with the points are all read, since skipping them saves nothing. Of the others, either
// all are read, or `single` alone.
static box find_box(const ac_mapping *mapping, const reading *r, int64_t done, int64_t frames, int single) {
  box b = {.total = 1};
  bool interleaved = true;
  for (int i = mapping->array->rank - 1; i >= 0; i--) {
    int meaning = mapping->meanings[i];
    int64_t size = b.extent[i] = mapping->array->shape[i];
    interleaved = interleaved && (meaning == AC_ON_CHANNEL || size == 1);
    if (size > 1 && meaning == AC_ON_TRAJECTORY) b.start[i] = r->trajectory, b.extent[i] = 1;
    if (size > 1 && meaning == AC_ON_TIME) b.start[i] = r->first + done, b.extent[i] = frames;
    if (size > 1 && meaning >= AC_ON_SPACE && meaning < AC_ON_CHANNEL)
      b.start[i] = r->corner[meaning - AC_ON_SPACE], b.extent[i] = r->sizes[meaning - AC_ON_SPACE];
    if (meaning == AC_ON_CHANNEL && !interleaved && single >= 0)
      b.start[i] = component_index(mapping, single, i), b.extent[i] = 1;
    b.strides[i] = b.total;
    if (size > 1 && meaning != AC_ON_CHANNEL) b.steps[meaning] = b.total;
    b.total *= b.extent[i];
  }
  return b;
}

// Where a component starts in the box, or -1 if it is not in it.
static int64_t find_component(const ac_mapping *mapping, const box *b, int component) {
  int64_t offset = 0;
  for (int i = 0; i < mapping->array->rank; i++) {
    if (mapping->meanings[i] != AC_ON_CHANNEL) continue;
    int64_t index = component_index(mapping, component, i) - b->start[i];
    if (index < 0 || index >= b->extent[i]) return -1;
    offset += index * b->strides[i];
  }
  return offset;
}

static void spread(const float *values, const box *b, const reading *r, int64_t frames, float *out) {
  const int64_t *steps = b->steps + AC_ON_SPACE, width = r->channel_count;
  int last = r->sizes[2] > 1 ? 2 : r->sizes[1] > 1 ? 1 : 0;
  int64_t rows = last > 0 ? r->sizes[0] : 1, columns = last > 1 ? r->sizes[1] : 1;
  int64_t length = r->sizes[last], step = steps[last];
  for (int64_t t = 0; t < frames; t++)
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < columns; j++, out += length * width) {
        const float *line = values + t * b->steps[AC_ON_TIME] + i * steps[0] + j * steps[1];
        for (int64_t k = 0; k < length; k++) out[k * width] = line[k * step];
      }
}

// Whether the box is laid out as the result is.
static bool is_direct(const variable *v, const box *b, const reading *r, int64_t frames) {
  int64_t step = r->channel_count;
  for (int c = 0; c < r->channel_count; c++)
    if (channel_at(r, c)->variable != v || find_component(&v->mapping, b, channel_at(r, c)->component) != c)
      return false;
  for (int i = AC_MAX_SPACE - 1; i >= 0; step *= r->sizes[i--])
    if (r->sizes[i] > 1 && b->steps[AC_ON_SPACE + i] != step) return false;
  return (frames == 1 || b->steps[AC_ON_TIME] == step) && b->total == frames * step;
}

// Reads the box that holds channel `index`, and delivers every wanted channel in it.
static bool read_box(const reading *r, int index, int64_t done, int64_t frames, bool *delivered) {
  const variable *v = channel_at(r, index)->variable;
  int wanted = 0;
  for (int c = index; c < r->channel_count; c++) wanted += channel_at(r, c)->variable == v;
  int single = wanted < ac_mapping_channels(&v->mapping) ? channel_at(r, index)->component : -1;
  box b = find_box(&v->mapping, r, done, frames, single);
  float *out = r->out + done * r->sizes[0] * r->sizes[1] * r->sizes[2] * r->channel_count;
  bool direct = is_direct(v, &b, r, frames);
  float *values = direct ? out : ac_array_new(b.total, sizeof *values);
  if (!values || !ac_stored_array_read(v->mapping.array, &v->packing, b.start, b.extent, values)) return false;
  for (int c = index; c < r->channel_count; c++) {
    int64_t offset =
        channel_at(r, c)->variable == v ? find_component(&v->mapping, &b, channel_at(r, c)->component) : -1;
    if (offset < 0 || delivered[c]) continue;
    if (!direct) spread(values + offset, &b, r, frames, out + c);
    delivered[c] = true;
  }
  return true;
}

static bool read_kind(ac_source *source, ac_mapped_kind kind, reading r, float *out) {
  r.all = ((mapped *)source)->channels[kind];
  r.corner = ((mapped *)source)->corner;
  r.out = out;
  if (!r.wanted) r.channel_count = fields_of(source, kind)->count;
  int64_t widest = r.channel_count;
  for (int c = 0; c < r.channel_count; c++) {
    const ac_mapping *mapping = &channel_at(&r, c)->variable->mapping;
    widest = AC_MAX(widest, ac_mapping_channels(mapping));
    mapping->array->cursors = source->cursors;
  }
  for (int i = 0; i < AC_MAX_SPACE; i++)
    widest *= r.sizes[i] = kind < AC_AS_SCALARS && i < source->grid->rank ? source->grid->axes[i].size : 1;
  int64_t block = AC_MAX(1, BLOCK_VALUES / AC_MAX(1, widest));
  bool *delivered = ac_array_new(r.channel_count, sizeof *delivered), ok = delivered;
  for (int64_t done = 0; ok && done < r.count; done += block) {
    memset(delivered, 0, (size_t)r.channel_count * sizeof *delivered);
    for (int c = 0; ok && c < r.channel_count; c++) {
      ac_scope scope = ac_scope_enter();
      ok = ac_scope_finish(scope, delivered[c] || read_box(&r, c, done, AC_MIN(block, r.count - done), delivered));
    }
  }
  return ok || ac_explain("%s", source->name);
}

static bool read_frames(ac_source *source, int64_t trajectory, int64_t first, int64_t count, const int *channels,
                        int channel_count, float *out) {
  return read_kind(
      source, AC_AS_FIELDS,
      (reading){
          .trajectory = trajectory, .first = first, .count = count, .wanted = channels, .channel_count = channel_count},
      out);
}

static bool read_constants(ac_source *source, int64_t trajectory, float *out) {
  return read_kind(source, AC_AS_CONSTANTS, (reading){.trajectory = trajectory, .first = 0, .count = 1}, out);
}

static bool read_scalars(ac_source *source, int64_t trajectory, float *out) {
  return read_kind(source, AC_AS_SCALARS, (reading){.trajectory = trajectory, .first = 0, .count = 1}, out);
}

static bool read_time_scalars(ac_source *source, int64_t trajectory, int64_t first, int64_t count, float *out) {
  return read_kind(source, AC_AS_TIME_SCALARS, (reading){.trajectory = trajectory, .first = first, .count = count},
                   out);
}

static const ac_packing *packing_at(const ac_source *source, int64_t trajectory, int64_t frame, int index) {
  (void)trajectory, (void)frame;
  return &((const mapped *)source)->channels[AC_AS_FIELDS][index].variable->packing;
}

static void crop(ac_source *source, const ac_grid_box *kept) {
  memcpy(((mapped *)source)->corner, kept->first, sizeof kept->first);
}

static const ac_source_methods methods = {.read = read_frames,
                                          .read_constants = read_constants,
                                          .read_scalars = read_scalars,
                                          .packing_at = packing_at,
                                          .read_time_scalars = read_time_scalars,
                                          .crop = crop};

ac_source *ac_mapped_new(const char *path, int64_t trajectories, int64_t frames, int rank, const ac_axis *axes) {
  double points = 1, longest = 0;
  for (int i = 0; i < rank; i++) points *= (double)axes[i].size, longest = fmax(longest, (double)axes[i].size);
  if (trajectories < 1 || frames < 1 || points < 1)
    return ac_refuse("it is empty (%lld trajectories of %lld frames of %.0f points); finish writing the file",
                     (long long)trajectories, (long long)frames, points);
  if (trajectories > AC_MAX_TRAJECTORIES || frames > INT32_MAX || longest > AC_MAX_AXIS || points > 0x1p32 ||
      points * (double)frames * (double)trajectories > 0x1p50)
    return ac_refuse("it is too large, with %lld trajectories of %lld frames of %.0f points; the limits are 2^24 "
                     "trajectories, 2^31 frames, 2^26 points on an axis, 2^32 in a frame and 2^50 in a file",
                     (long long)trajectories, (long long)frames, points);
  mapped *self = ac_object_new(sizeof *self, NULL);
  int64_t *lengths = ac_hold(self, ac_array_new(trajectories, sizeof *lengths));
  if (!lengths) return NULL;
  for (int64_t i = 0; i < trajectories; i++) lengths[i] = frames;
  ac_source *source = &self->source;
  *source = (ac_source){.methods = &methods,
                        .name = ac_hold(self, ac_text("%s", path)),
                        .trajectories = trajectories,
                        .lengths = lengths};
  source->groups = self->groups = ac_hold(self, ac_value_table());
  ac_grid draft = {.rank = rank};
  memcpy(draft.axes, axes, (size_t)rank * sizeof *axes);
  source->grid = ac_hold(self, ac_grid_new(&draft));
  return source->name && source->groups && source->grid ? source : NULL;
}

int ac_mapping_channels(const ac_mapping *mapping) {
  double count = 1;
  for (int i = 0; i < mapping->array->rank; i++)
    if (mapping->meanings[i] == AC_ON_CHANNEL) count *= (double)mapping->array->shape[i];
  return (int)fmin(count, AC_MAX_CHANNELS + 1);
}

static bool make_room(mapped *self, ac_mapped_kind kind, int more) {
  ac_fields *fields = fields_of(&self->source, kind);
  if (fields->count + more > AC_MAX_CHANNELS)
    return ac_refuse("it has more than %d channels; check which axis holds them", AC_MAX_CHANNELS);
  if (fields->count + more <= self->capacities[kind]) return true;
  int capacity = 2 * fields->count + more;
  ac_field *items = ac_hold(self, ac_array_new(capacity, sizeof *items));
  channel *channels = ac_hold(self, ac_array_new(capacity, sizeof *channels));
  if (!items || !channels) return false;
  for (int i = 0; i < fields->count; i++) items[i] = fields->items[i], channels[i] = self->channels[kind][i];
  fields->items = items;
  self->channels[kind] = channels;
  self->capacities[kind] = capacity;
  return true;
}

// data.scale and data.offset take the place of the file's own, which they may well repeat.
static bool find_packing(variable *v, const ac_request *request) {
  const ac_mapping *mapping = &v->mapping;
  v->packing = ac_packing_plain(mapping->array->type);
  ac_cf_stored stored = {.attributes = mapping->attributes, .type = mapping->array->type, .default_fill = NAN};
  if (mapping->attributes && !ac_cf_packing_of(&stored, &v->packing)) return ac_explain("%s", mapping->array->name);
  v->own_offset = v->packing.offset;
  if (!request) return true;
  if (request->packing.offset) v->own_offset = 0;
  if (request->packing.scale) v->packing.scale = 1;
  v->packing.offset = 0;
  if (!ac_packing_configure(&v->packing, request->packing)) return false;
  v->packing.offset += v->own_offset;
  return true;
}

static ac_field describe_field(const ac_value *attributes) {
  return (ac_field){.units = ac_attribute_text(ac_value_get(attributes, "units")),
                    .long_name = ac_attribute_text(ac_value_get(attributes, "long_name")),
                    .standard_name = ac_attribute_text(ac_value_get(attributes, "standard_name"))};
}

bool ac_mapped_add(ac_source *source, ac_mapped_kind kind, const ac_mapping *mapping, const ac_value *names,
                   const char *group, const ac_request *request) {
  mapped *self = (mapped *)source;
  variable *v = names ? ac_hold(self, ac_object_new(sizeof *v, NULL)) : NULL;
  if (!v || !ac_hold(v, mapping->array) || !ac_hold(v, names) || !make_room(self, kind, names->count)) return false;
  v->mapping = *mapping;
  if (!find_packing(v, request)) return false;
  v->mapping.attributes = NULL; // they are not held
  v->packing.file = source->name;
  ac_field field = describe_field(mapping->attributes);
  if (!ac_field_hold(self, &field)) return false;
  ac_fields *fields = fields_of(source, kind), earlier = *fields;
  for (int i = 0; i < names->count; i++) {
    const char *name = names->items[i]->string;
    if (ac_names_find(AC_FIELD_NAMES(earlier), name) >= 0)
      return ac_refuse("two of its channels are called \"%s\"; rename one", name);
    self->channels[kind][fields->count] = (channel){v, i};
    field.name = name;
    fields->items[fields->count++] = field;
  }
  return !group || ac_value_set(self->groups, group, names);
}

// It gets a variable of its own, since the other channels of its array are decoded as before.
static bool declare_channel(mapped *self, channel *own, const char *name, const ac_request *request) {
  variable *v = ac_hold(self, ac_object_new(sizeof *v, NULL));
  if (!v) return false;
  *v = *own->variable;
  own->variable = v;
  if (ac_value_get(request->packing.offsets, name)) v->packing.offset -= v->own_offset;
  return ac_packing_configure_named(&v->packing, request->packing, name);
}

ac_source *ac_mapped_declare(ac_source *source, const ac_request *request) {
  if (!source) return NULL;
  mapped *self = (mapped *)source;
  for (ac_mapped_kind kind = 0; kind < AC_AS_COUNT; kind++) {
    const ac_fields *fields = fields_of(source, kind);
    for (int i = 0; i < fields->count; i++) {
      const char *name = fields->items[i].name;
      if (!ac_packing_names(request->packing, name)) continue;
      if (!declare_channel(self, &self->channels[kind][i], name, request)) return NULL;
    }
  }
  return source;
}

ac_value *ac_names_numbered(const char *prefix, int count) {
  ac_value *names = ac_value_list();
  for (int i = 0; names && i < count; i++) {
    const char *name = ac_text("%s_%d", prefix, i);
    names = name ? ac_value_append(names, ac_value_string(name)) : NULL;
  }
  return names;
}

ac_source **ac_sources_open_each(const ac_value *files, const ac_request *request, const void *context,
                                 ac_source *(*open)(const char *path, const ac_request *request, const void *context)) {
  ac_source **sources = ac_array_new(files->count, sizeof *sources);
  for (int i = 0; sources && i < files->count; i++) {
    const char *path = files->items[i]->string;
    ac_scope scope = ac_scope_enter();
    sources[i] = ac_scope_return(scope, open(path, request, context));
    if (sources[i]) continue;
    // A file that cannot be opened is named already.
    bool named = !strncmp(ac_error_message(), path, strlen(path)) ||
                 (!strncmp(ac_error_message(), "cannot ", 7) && strstr(ac_error_message(), path));
    return named ? NULL : ac_explain("%s", path);
  }
  return sources;
}
