// The options of a config's `train` table.
#include <stdlib.h>

#include "core/train/field_weights.h"
#include "core/train/loss.h"
#include "core/train/selection.h"
#include "core/train/trainer.h"
#include "core/train/unroll.h"

// Text is read as Slurm reads it: m:s, h:m:s, d-h, d-h:m or d-h:m:s. Returns 0 if it cannot be.
double ac_duration_seconds(const ac_value *duration) {
  if (duration->kind != AC_STRING) return duration->number;
  double parts[4] = {0};
  int count = 0;
  const char *at = duration->string;
  bool has_days = at[strspn(at, "0123456789")] == '-';
  for (;; at++) {
    size_t digits = strspn(at, "0123456789");
    if (!digits || count == 3 + has_days) return 0;
    parts[count++] = (double)strtoll(at, NULL, 10);
    at += digits;
    if (!*at) break;
    if (*at != (has_days && count == 1 ? '-' : ':')) return 0;
  }
  if (has_days) return ((parts[0] * 24 + parts[1]) * 60 + parts[2]) * 60 + parts[3];
  return count == 3 ? (parts[0] * 60 + parts[1]) * 60 + parts[2] : parts[0] * 60 + parts[1];
}

static const ac_value *check_duration(const ac_value *value, const char *path) {
  bool has_unit = value->kind != AC_STRING || strpbrk(value->string, ":-");
  if (ac_duration_seconds(value) > 0 && has_unit) return value;
  return ac_refuse("%s: expected a number of seconds, or a time such as \"11:50:00\" or \"2-00:00:00\"; got %s", path,
                   ac_value_describe(value));
}

static const ac_value *check_function(const ac_value *value, const char *path) {
  if (value->kind == AC_FUNCTION) return value;
  return ac_refuse("%s: expected a function(state), got %s", path, ac_value_describe(value));
}

const ac_option ac_train_options[] = {
    {.name = "steps", .type = AC_OPTION_INTEGER, .help = "optimizer steps; give this or epochs", AC_RANGE(1, 1e12)},
    {.name = "epochs", .type = AC_OPTION_INTEGER, .help = "passes over the training windows", AC_RANGE(1, 1e6)},
    {.name = "batch_size",
     .type = AC_OPTION_INTEGER,
     .fallback = "8",
     .help = "windows in each step, over all ranks together",
     AC_RANGE(1, 1e6)},
    {.name = "accumulate",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "pieces that a rank takes its share of a batch in, to save memory",
     AC_RANGE(1, 1e6)},
    {.name = "members",
     .type = AC_OPTION_INTEGER,
     .fallback = "1",
     .help = "ensemble members for each window",
     AC_RANGE(1, 4096)},
    {.name = "unroll",
     .type = AC_OPTION_CUSTOM,
     .fallback = "1",
     .help = "model calls that the loss covers, for each window",
     .takes = "an integer, or a schedule such as { 1, 2, 4 } or { { 1, 1 }, { 500, 4 } }",
     .check = ac_unroll_check},
    {.name = "pushforward",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "false",
     .help = "score only the last of those calls, with no gradient through the others"},
    {.name = "teacher_forcing",
     .type = AC_OPTION_NUMBER,
     .fallback = "0",
     .help = "the chance that a call is followed by the true frames",
     AC_RANGE(0, 1)},
    {.name = "recompute",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_BOOLEAN,
     .fallback = "false",
     .help = "keep the activations of one call at a time, and make them twice"},
    {.name = "cache_latents",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_BOOLEAN,
     .fallback = "false",
     .help = "keep a frozen encoder's latents on disk"},
    {.name = "augment",
     .type = AC_OPTION_TABLE,
     .help = "random symmetries for the training windows",
     .members = ac_augment_options},
    {.name = "loss",
     .type = AC_OPTION_CUSTOM,
     .fallback = "\"mse\"",
     .help = "what training lowers, on normalised fields",
     .kind = "loss",
     .takes = "a loss, or a function(forecast, truth, weights)",
     .check = ac_loss_check},
    {.name = "field_weights",
     .type = AC_OPTION_CUSTOM,
     .help = "how much each field counts in the loss; \"tendency\" makes persistence cost the same in all",
     .takes = "a table of numbers by field, or \"tendency\"",
     .check = ac_field_weights_check},
    {.name = "optimizer",
     .type = AC_OPTION_COMPONENT,
     .fallback = "\"adamw\"",
     .help = "updates the weights",
     .kind = "optimizer"},
    {.name = "schedule",
     .type = AC_OPTION_COMPONENT,
     .fallback = "\"cosine\"",
     .help = "how the learning rate changes",
     .kind = "schedule"},
    {.name = "warmup",
     .type = AC_OPTION_INTEGER,
     .fallback = "0",
     .help = "steps over which the rate rises",
     AC_AT_LEAST(0)},
    {.name = "shorten_warmup",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "cuts a warmup that outlasts the training to a tenth of the steps"},
    {.name = "clip", .type = AC_OPTION_NUMBER, .help = "the largest norm of the gradient", AC_POSITIVE},
    {.name = "freeze",
     .type = AC_OPTION_STRING,
     .help = "prefixes of the names of parameters that stay as they are, such as processor.lifting",
     .list = true},
    {.name = "ema_decay",
     .type = AC_OPTION_NUMBER,
     .help = "keeps a moving average of the weights with this decay, for later stages",
     .range = {.low = 0, .high = 1, .low_open = true, .high_open = true}},
    {.name = "ema_warmup",
     .type = AC_OPTION_BOOLEAN,
     .fallback = "true",
     .help = "keeps that decay below (1 + step) / (10 + step), so that the first weights are forgotten"},
    {.name = "validate_every",
     .type = AC_OPTION_INTEGER,
     .help = "steps between validations; by default a tenth of all, at most 1000",
     AC_AT_LEAST(1)},
    {.name = "valid_samples",
     .type = AC_OPTION_INTEGER,
     .fallback = "256",
     .help = "the most windows to validate on, evenly spread",
     AC_AT_LEAST(1)},
    {.name = "best_by",
     .type = AC_OPTION_CUSTOM,
     .help = "chooses best.h5 by ensembles from the valid part; by default the loss does",
     .takes = "a score, or a table",
     .members = ac_selection_options,
     .check = ac_selection_check},
    {.name = "patience",
     .type = AC_OPTION_INTEGER,
     .help = "stop early after this many validations with no new best",
     AC_RANGE(1, 1e6)},
    {.name = "checkpoint_every",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_INTEGER,
     .fallback = "200",
     .help = "steps between saves of last.h5",
     AC_AT_LEAST(1)},
    {.name = "time_limit",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_CUSTOM,
     .help = "save and exit with status 75 after this long",
     .takes = "seconds, or a time such as \"11:50:00\" or \"2-00:00:00\"",
     .check = check_duration},
    {.name = "on_step",
     .affects = AC_AFFECTS_NOTHING,
     .type = AC_OPTION_CUSTOM,
     .help = "is called after each step, with step, loss, lr, gradient_norm and model",
     .takes = "a function(state)",
     .check = check_function},
    {0},
};
