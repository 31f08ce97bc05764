// Refusing a wild value, with its place and the two keys that say what it is.
#include "core/data/screen_parts.h"
#include "core/source/whereabouts.h"

// Numbers that people write for missing, with either sign. The others have one sign, or are the ends of integer types.
static const double NINES[] = {99.9, 99.99, 999, 999.9, 999.99, 7777, 8888, 9999, 9999.9, 99999, 99999.9, 999999};
static const double OTHERS[] = {-99, -9999999, -9.99e8, -32768, -32767, 32767, 65535, -2147483648.0, 4294967295.0};

typedef struct {
  const ac_screen *screen;
  int slot;
} suspect;

static ac_source *source_of(const suspect *self, const ac_extreme *extreme) {
  return ac_source_finest(self->screen->sources[extreme->first.source].source);
}

// Among its source's time-varying fields, or -1.
static int channel_of(const suspect *self, const ac_extreme *extreme) {
  if (extreme->first.frame < 0) return -1;
  if (self->slot >= self->screen->varying) return ac_screen_slot(self->screen, self->slot).channel;
  return self->screen->sources[extreme->first.source].channels[self->slot];
}

static ac_start position_of(const ac_extreme *extreme) {
  return (ac_start){extreme->first.trajectory, extreme->first.frame};
}

static ac_packing packing_of(const suspect *self, const ac_extreme *extreme) {
  const ac_packing *known =
      ac_source_stored_packing(source_of(self, extreme), position_of(extreme), channel_of(self, extreme));
  if (known) return *known;
  ac_packing plain = ac_packing_plain(AC_FLOAT64);
  const ac_value *offsets = ac_value_get(self->screen->data->options, "offset");
  plain.offset = ac_get_number(offsets, ac_screen_slot(self->screen, self->slot).name);
  return plain;
}

static bool gives(const ac_packing *packing, double stored, double value) {
  return ac_stored_represent(packing->type, &stored) && (float)(stored * packing->scale + packing->offset) == value;
}

// A file that packs its own values puts the true extremes at the ends of their type.
static bool is_marker(const void *context, const ac_extreme *extreme) {
  const suspect *self = context;
  ac_packing packing = packing_of(self, extreme);
  for (int i = 0; i < AC_COUNT(NINES); i++) {
    if (gives(&packing, NINES[i], extreme->value) || gives(&packing, -NINES[i], extreme->value)) return true;
    if (extreme->value == (float)-NINES[i]) return true; // it was filled in before the file was packed
  }
  bool packs_itself = packing.scale != 1 && !ac_value_get(self->screen->data->options, "scale");
  for (int i = 0; !packs_itself && i < AC_COUNT(OTHERS); i++)
    if (gives(&packing, OTHERS[i], extreme->value)) return true;
  return false;
}

static bool is_initial(const void *context, const ac_extreme *extreme) {
  return extreme->first.frame == 0 && source_of(context, extreme)->timeline.calendar == AC_CALENDAR_NONE;
}

// The shortest number that the packing turns into that value.
static const char *as_stored(const ac_packing *packing, double value) {
  enum { MOST_DIGITS = 17 };
  double stored = (value - packing->offset) / packing->scale;
  for (int digits = 1; stored != 0 && digits < MOST_DIGITS; digits++) {
    double unit = pow(10, floor(log10(fabs(stored))) + 1 - digits), rounded = round(stored / unit) * unit;
    if (gives(packing, rounded, value)) return ac_phrase("%.*g", AC_MAX(digits, 10), rounded);
  }
  return ac_phrase("%.17g", stored + 0.0);
}

static bool refuse(const suspect *self, const ac_extreme *wild, ac_value_range rest) {
  const ac_source *source = source_of(self, wild);
  ac_slot field = ac_screen_slot(self->screen, self->slot);
  ac_packing packing = packing_of(self, wild), plain = ac_packing_plain(AC_FLOAT32);
  const char *place = ac_source_describe_frame(source, position_of(wild));
  if (field.role != AC_SCALARS)
    place = ac_phrase("%s, at %s", place, ac_source_describe_point(source, wild->first.point));
  if (wild->count > 1) place = ac_phrase("%s, and elsewhere", place);
  const char *others = rest.low > rest.high ? "it has no other value"
                                            : ac_phrase("its other values lie from %.7g to %.7g", rest.low, rest.high);
  const char *key = ac_name_as_key(field.name);
  return ac_refuse("%s: \"%s\" is %s in %s, but %s. If that means missing, set data.missing_value = { %s = %s }; if "
                   "it is true, set data.true_range = { %s = { %s, %s } }",
                   ac_source_file_at(source, position_of(wild), channel_of(self, wild)), field.name,
                   as_stored(&plain, wild->value), place, others, key, as_stored(&packing, wild->value), key,
                   as_stored(&plain, (float)fmin(rest.low, wild->value)),
                   as_stored(&plain, (float)fmax(rest.high, wild->value)));
}

bool ac_screen_check_wild(const ac_screen *screen, const ac_extremes *extremes) {
  for (int slot = 0; slot < screen->slots; slot++) {
    if (!ac_screen_slot(screen, slot).name) continue;
    suspect self = {.screen = screen, .slot = slot};
    ac_extremes_judge judge = {
        .trusted = screen->trusted[slot], .is_marker = is_marker, .is_initial = is_initial, .context = &self};
    ac_value_range rest;
    const ac_extreme *wild = ac_extremes_find_wild(&extremes[slot], &judge, &rest);
    if (wild) return refuse(&self, wild, rest);
  }
  return true;
}
