// Option schemas. A component declares its options once; checking, defaults, overrides, `help`, the saved config and
// the checkpoint all follow from that.
#ifndef AC_BASE_OPTIONS_H
#define AC_BASE_OPTIONS_H

#include <math.h>

#include "core/base/value.h"

typedef enum {
  AC_OPTION_BOOLEAN,
  AC_OPTION_INTEGER,
  AC_OPTION_NUMBER,
  AC_OPTION_STRING,
  AC_OPTION_TABLE,     // with the keys of `members`
  AC_OPTION_COMPONENT, // a registered component of `kind`: a table with a `type`, or that name alone
  AC_OPTION_CUSTOM,    // whatever `check` accepts
} ac_option_type;

typedef struct {
  double low, high;
  bool low_open, high_open;
} ac_range; // all zero: any finite number

#define AC_RANGE(least, most) .range = {.low = (least), .high = (most)}
#define AC_AT_LEAST(low) AC_RANGE(low, INFINITY)
#define AC_POSITIVE .range = {.high = INFINITY, .low_open = true}
#define AC_FRACTION .range = {.high = 1, .high_open = true} // from 0 up to, but not including, 1

// What a change to an option changes. Checkpoints and reruns follow from this.
typedef enum {
  AC_AFFECTS_RESULT,   // what its table makes; at the top of a config, every stage
  AC_AFFECTS_NOTHING,  // only how a result is reached; or it names a file, whose contents count in its place
  AC_AFFECTS_ENCODING, // the model, and also an autoencoder that is trained on its own; a checkpoint decides it
  AC_AFFECTS_MODEL,    // the rest of the model; a checkpoint decides it
  AC_AFFECTS_ROLLOUTS, // how a model is rolled out; a checkpoint keeps it, and a config may replace it
  AC_AFFECTS_LEARNING, // how a network learns, but none of its weights' shapes; fine-tuning may replace it
} ac_effect;

// A schema is an array of these that ends with one that has no name.
typedef struct ac_option {
  const char *name;
  ac_option_type type;
  const char *fallback; // the default, as JSON; without one the key may stay absent
  const char *help;     // one line
  bool required;
  bool list; // a list of such items; one item alone stands for a list of one
  ac_range range;
  const char *const *choices;      // for a string; ends with NULL
  const struct ac_option *members; // of a custom option, they only describe the table that `check` accepts
  const char *kind;
  const char *takes; // for a custom option: what `check` accepts, as a phrase
  // Runs after the type's own check. Returns the value in its normal form, or fails with a message led by `path`.
  const ac_value *(*check)(const ac_value *value, const char *path);
  ac_effect affects;
} ac_option;

#define AC_CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

// Checks a table (NULL stands for an empty one) and returns a new one with the defaults filled in. Whole numbers become
// integers where one is wanted, components become tables, and `false` removes a key that may be absent. `path` names
// the table in messages, as in "train.optimizer", and may be empty.
ac_value *ac_options_check(const ac_option *schema, const ac_value *table, const char *path);
// The same for one value, whose full name is `path`.
const ac_value *ac_option_check(const ac_option *option, const ac_value *value, const char *path);
// A phrase for what the option takes: "an integer of at least 1".
const char *ac_option_describe(const ac_option *option);

#endif
