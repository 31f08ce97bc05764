// The pickle stack machine, for the binary protocols.
#include "core/store/tensor_files/pickle.h"

#include <string.h>

enum { MOST_STEPS = 1 << 22 };

// Python's pickletools describes these.
// clang-format off
enum {
  MARK = 0x28, EMPTY_TUPLE = 0x29, STOP = 0x2e, POP = 0x30, POP_MARK = 0x31, BINBYTES = 0x42, SHORT_BINBYTES = 0x43,
  BINFLOAT = 0x47, BININT = 0x4a, BININT1 = 0x4b, BININT2 = 0x4d, NONE = 0x4e, BINPERSID = 0x51, REDUCE = 0x52,
  BINSTRING = 0x54, SHORT_BINSTRING = 0x55, BINUNICODE = 0x58, EMPTY_LIST = 0x5d, APPEND = 0x61, BUILD = 0x62,
  GLOBAL = 0x63, APPENDS = 0x65, BINGET = 0x68, LONG_BINGET = 0x6a, BINPUT = 0x71, LONG_BINPUT = 0x72, SETITEM = 0x73,
  TUPLE = 0x74, SETITEMS = 0x75, EMPTY_DICT = 0x7d, PROTO = 0x80, NEWOBJ = 0x81, TUPLE1 = 0x85, TUPLE2 = 0x86,
  TUPLE3 = 0x87, NEWTRUE = 0x88, NEWFALSE = 0x89, LONG1 = 0x8a, LONG4 = 0x8b, SHORT_BINUNICODE = 0x8c,
  BINUNICODE8 = 0x8d, BINBYTES8 = 0x8e, EMPTY_SET = 0x8f, ADDITEMS = 0x90, FROZENSET = 0x91, NEWOBJ_EX = 0x92,
  STACK_GLOBAL = 0x93, MEMOIZE = 0x94, FRAME = 0x95, BYTEARRAY8 = 0x96,
};

// The width of the little-endian number that follows an opcode.
static const unsigned char argument_bytes[256] = {
  [BININT1] = 1, [BINGET] = 1, [BINPUT] = 1, [PROTO] = 1, [LONG1] = 1, [SHORT_BINBYTES] = 1, [SHORT_BINSTRING] = 1,
  [SHORT_BINUNICODE] = 1, [BININT2] = 2, [BININT] = 4, [LONG_BINGET] = 4, [LONG_BINPUT] = 4, [LONG4] = 4,
  [BINBYTES] = 4, [BINSTRING] = 4, [BINUNICODE] = 4, [BINFLOAT] = 8, [FRAME] = 8, [BINUNICODE8] = 8, [BINBYTES8] = 8,
  [BYTEARRAY8] = 8,
};
// clang-format on

// A step pushes at most one value, and each push is linked at most once, so no array outgrows `room`.
typedef struct {
  const char *at, *end;
  int64_t room, steps;
  ac_pickle_value *values, **stack, **memo; // a mark on the stack is NULL
  ac_pickle_link *links;
  int64_t value_count, depth, memo_count, link_count;
} machine;

static bool malformed(const char *cause) { return ac_refuse("its pickle %s; " AC_IF_DAMAGED, cause); }

ac_pickle_value *ac_pickle_item(const ac_pickle_value *value, ac_pickle_kind kind, int index) {
  const ac_pickle_link *link = value && value->kind == kind ? value->first : NULL;
  while (link && index--) link = link->next;
  return link ? link->value : NULL;
}

bool ac_pickle_is_text(const ac_pickle_value *value, const char *text) {
  return value && value->kind == AC_PICKLE_TEXT && (size_t)value->integer == strlen(text) &&
         memcmp(value->text, text, strlen(text)) == 0;
}

bool ac_pickle_is_global(const ac_pickle_value *value, const char *module, const char *name) {
  return ac_pickle_is_text(ac_pickle_item(value, AC_PICKLE_GLOBAL, 0), module) &&
         ac_pickle_is_text(ac_pickle_item(value, AC_PICKLE_GLOBAL, 1), name);
}

static bool push(machine *self, ac_pickle_kind kind, int64_t integer, const char *text) {
  self->values[self->value_count] = (ac_pickle_value){.kind = kind, .integer = integer, .text = text};
  self->stack[self->depth++] = &self->values[self->value_count++];
  return true;
}

static bool push_bytes(machine *self, ac_pickle_kind kind, uint64_t length) {
  if (length > (uint64_t)(self->end - self->at)) return malformed("is cut short");
  self->at += length;
  return push(self, kind, (int64_t)length, self->at - length);
}

static bool push_long(machine *self, uint64_t length) {
  if (!push_bytes(self, AC_PICKLE_NUMBER, length)) return false;
  if (length > sizeof(int64_t)) return true;
  ac_pickle_value *value = self->stack[self->depth - 1];
  value->kind = AC_PICKLE_INTEGER;
  value->integer = length && (value->text[length - 1] & 0x80) ? -1 : 0;
  memcpy(&value->integer, value->text, length);
  return true;
}

// Unlike every other argument, a float is big-endian.
static bool push_float(machine *self, uint64_t argument) {
  uint64_t bits = __builtin_bswap64(argument);
  push(self, AC_PICKLE_NUMBER, 0, NULL);
  memcpy(&self->stack[self->depth - 1]->number, &bits, sizeof bits);
  return true;
}

static bool push_line(machine *self) {
  const char *end = memchr(self->at, '\n', (size_t)(self->end - self->at));
  if (!end) return malformed("is cut short");
  push(self, AC_PICKLE_TEXT, end - self->at, self->at);
  self->at = end + 1;
  return true;
}

// Whether `count` values lie above the last mark.
static bool has(const machine *self, int64_t count) {
  for (int64_t i = 1; i <= count; i++)
    if (i > self->depth || !self->stack[self->depth - i]) return malformed("takes a value that is not there");
  return true;
}

// Removes the last mark, and counts the values that were above it. Negative if there is none.
static int64_t unmark(machine *self) {
  int64_t first = self->depth;
  while (first && self->stack[first - 1]) first--;
  if (!first) return malformed("lacks a mark"), -1;
  int64_t count = self->depth-- - first;
  memmove(self->stack + first - 1, self->stack + first, (size_t)count * sizeof(ac_pickle_value *));
  return count;
}

static void move_into(machine *self, ac_pickle_value *container, int64_t count) {
  self->depth -= count;
  for (int64_t i = 0; i < count; i++) {
    ac_pickle_link *link = &self->links[self->link_count++];
    link->value = self->stack[self->depth + i];
    *(container->last ? &container->last->next : &container->first) = link;
    container->last = link;
  }
}

// Replaces the top values by one that has them as its items.
static bool wrap(machine *self, ac_pickle_kind kind, int64_t count) {
  if (count < 0 || !has(self, count)) return false;
  ac_pickle_value *value = &self->values[self->value_count++];
  value->kind = kind;
  move_into(self, value, count);
  self->stack[self->depth++] = value;
  return true;
}

// Adds the top values to the container under them. An object of another class swallows them.
static bool extend(machine *self, ac_pickle_kind kind, int64_t count) {
  if (count < 0 || !has(self, count + 1)) return false;
  ac_pickle_value *container = self->stack[self->depth - count - 1];
  if (container->kind == AC_PICKLE_OBJECT) return self->depth -= count, true;
  if (container->kind != kind || (kind == AC_PICKLE_DICTIONARY && count % 2))
    return malformed("adds items to a value that cannot hold them");
  move_into(self, container, count);
  return true;
}

static bool drop(machine *self, int64_t count) {
  return count >= 0 && has(self, count) && (self->depth -= count, true);
}

// Only an object keeps its attributes. Those of a state dictionary are version numbers.
static bool set_state(machine *self) {
  if (!has(self, 2)) return false;
  ac_pickle_value *target = self->stack[self->depth - 2];
  if (target->kind != AC_PICKLE_OBJECT) return drop(self, 1);
  move_into(self, target, 1);
  return true;
}

static bool reduce(machine *self) {
  if (!has(self, 2)) return false;
  const ac_pickle_value *arguments = self->stack[self->depth - 1];
  if (ac_pickle_is_global(self->stack[self->depth - 2], "collections", "OrderedDict") && !arguments->first)
    return drop(self, 2) && push(self, AC_PICKLE_DICTIONARY, 0, NULL);
  return wrap(self, AC_PICKLE_OBJECT, 2);
}

static bool remember(machine *self, uint64_t index) {
  if (index >= (uint64_t)self->room) return malformed("has a memo index out of range");
  if (!has(self, 1)) return false;
  self->memo_count += !self->memo[index];
  self->memo[index] = self->stack[self->depth - 1];
  return true;
}

static bool recall(machine *self, uint64_t index) {
  if (index >= (uint64_t)self->room || !self->memo[index]) return malformed("recalls a value that it never stored");
  self->stack[self->depth++] = self->memo[index];
  return true;
}

static bool step(machine *self, int opcode, uint64_t argument) {
  switch (opcode) {
  case PROTO:
  case FRAME: return true;
  case MARK: return self->stack[self->depth++] = NULL, true;
  case POP: return drop(self, 1);
  case POP_MARK: return drop(self, unmark(self));
  case NONE: return push(self, AC_PICKLE_NONE, 0, NULL);
  case NEWTRUE:
  case NEWFALSE: return push(self, AC_PICKLE_INTEGER, opcode == NEWTRUE, NULL);
  case BININT1:
  case BININT2:
  case BININT: return push(self, AC_PICKLE_INTEGER, (int32_t)argument, NULL);
  case LONG1:
  case LONG4: return push_long(self, argument);
  case BINFLOAT: return push_float(self, argument);
  case SHORT_BINSTRING:
  case BINSTRING:
  case SHORT_BINUNICODE:
  case BINUNICODE:
  case BINUNICODE8: return push_bytes(self, AC_PICKLE_TEXT, argument);
  case SHORT_BINBYTES:
  case BINBYTES:
  case BINBYTES8:
  case BYTEARRAY8: return push_bytes(self, AC_PICKLE_BYTES, argument);
  case EMPTY_TUPLE: return wrap(self, AC_PICKLE_TUPLE, 0);
  case TUPLE1:
  case TUPLE2:
  case TUPLE3: return wrap(self, AC_PICKLE_TUPLE, opcode - TUPLE1 + 1);
  case TUPLE: return wrap(self, AC_PICKLE_TUPLE, unmark(self));
  case EMPTY_LIST: return wrap(self, AC_PICKLE_LIST, 0);
  case APPEND: return extend(self, AC_PICKLE_LIST, 1);
  case APPENDS: return extend(self, AC_PICKLE_LIST, unmark(self));
  case EMPTY_DICT: return wrap(self, AC_PICKLE_DICTIONARY, 0);
  case SETITEM: return extend(self, AC_PICKLE_DICTIONARY, 2);
  case SETITEMS: return extend(self, AC_PICKLE_DICTIONARY, unmark(self));
  case EMPTY_SET: return wrap(self, AC_PICKLE_SET, 0);
  case ADDITEMS: return extend(self, AC_PICKLE_SET, unmark(self));
  case FROZENSET: return wrap(self, AC_PICKLE_SET, unmark(self));
  case BINPUT:
  case LONG_BINPUT: return remember(self, argument);
  case MEMOIZE: return remember(self, (uint64_t)self->memo_count);
  case BINGET:
  case LONG_BINGET: return recall(self, argument);
  case GLOBAL:
    self->steps += 2;
    for (int line = 0; line < 2; line++)
      if (!push_line(self)) return false;
    return wrap(self, AC_PICKLE_GLOBAL, 2);
  case STACK_GLOBAL: return wrap(self, AC_PICKLE_GLOBAL, 2);
  case BINPERSID: return wrap(self, AC_PICKLE_PERSISTENT, 1);
  case REDUCE: return reduce(self);
  case NEWOBJ: return wrap(self, AC_PICKLE_OBJECT, 2);
  case NEWOBJ_EX: return wrap(self, AC_PICKLE_OBJECT, 3);
  case BUILD: return set_state(self);
  default:
    return ac_refuse("its pickle has the opcode 0x%02x, which torch.save does not write by default; save it again "
                     "with the default pickle_protocol",
                     opcode);
  }
}

ac_pickle_value *ac_pickle_run(const void *bytes, int64_t count) {
  machine self = {.at = bytes, .end = (const char *)bytes + count, .room = AC_MIN(count, MOST_STEPS) + 256};
  self.values = ac_array_new(self.room, sizeof *self.values);
  self.links = ac_array_new(self.room, sizeof *self.links);
  self.stack = ac_array_new(self.room, sizeof(ac_pickle_value *));
  self.memo = ac_array_new(self.room, sizeof(ac_pickle_value *));
  if (!self.values || !self.links || !self.stack || !self.memo) return NULL;
  while (self.at < self.end) {
    if (++self.steps > MOST_STEPS)
      return ac_refuse("its pickle has more than %d steps; save numbers as tensors, not as lists", MOST_STEPS);
    int opcode = (unsigned char)*self.at++, width = argument_bytes[opcode];
    if (opcode == STOP) return has(&self, 1) ? self.stack[self.depth - 1] : NULL;
    if (width > self.end - self.at) break;
    uint64_t argument = 0;
    memcpy(&argument, self.at, (size_t)width);
    self.at += width;
    if (!step(&self, opcode, argument)) return NULL;
  }
  return malformed("is cut short"), NULL;
}
