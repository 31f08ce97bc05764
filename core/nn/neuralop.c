#include "core/nn/neuralop.h"

#include <string.h>

// These change no answer beyond rounding, or show in the weights' names and shapes.
static const char *const harmless[] = {"_name",
                                       "_version",
                                       "n_modes",
                                       "in_channels",
                                       "out_channels",
                                       "hidden_channels",
                                       "n_layers",
                                       "rank",
                                       "verbose",
                                       "fixed_rank_modes",
                                       "implementation",
                                       "decomposition_kwargs",
                                       "channel_mlp_dropout",
                                       "fno_block_precision",
                                       "enforce_hermitian_symmetry"};
// These are read below.
static const char *const translated[] = {"non_linearity",       "norm", "stabilizer", "domain_padding",
                                         "domain_padding_mode", "args"};

// The rest must be None or False, unless they are listed here with what they may be instead, as text.
static const struct {
  const char *name, *allowed[3];
} fixed[] = {
    {"positional_embedding", {"grid"}},
    {"lifting_channel_ratio", {"2"}},
    {"projection_channel_ratio", {"2"}},
    {"use_channel_mlp", {"1"}},
    {"channel_mlp_expansion", {"0.5"}},
    {"channel_mlp_skip", {"soft-gating"}},
    {"fno_skip", {"linear"}},
    {"resolution_scaling_factor", {"None", "1"}},
    {"factorization", {"None", "dense", "Dense"}},
    {"conv_module", {"neuralop.layers.spectral_convolution.SpectralConv"}},
    {"fft_norm", {"forward"}},
    {"norm_groups", {"1"}},
};

static bool is_number(const ac_value *value) { return value->kind == AC_INTEGER || value->kind == AC_NUMBER; }

static const char *text_of(const ac_value *value) {
  if (value->kind == AC_STRING) return value->string;
  if (is_number(value)) return ac_phrase("%g", value->number);
  const char *type = ac_get_string(value, "class");
  if (!type) return ac_value_describe(value);
  return strcmp(type, "tuple") == 0 ? ac_value_describe(ac_value_get(value, "arguments")) : type;
}

static bool reads(const ac_value *value, const char *text) { return strcmp(text_of(value), text) == 0; }
static bool is_none(const ac_value *value) { return !value || reads(value, "None"); }

static void *unsupported(const char *name, const char *text) {
  return ac_refuse("its _metadata says that neuraloperator built it with %s = %s, which fno does not have; train it "
                   "without that, or set processor.metadata = false if it changes no answer",
                   name, text);
}

static bool check_argument(const char *name, const ac_value *value) {
  if (ac_names_find(AC_NAMES(harmless, AC_COUNT(harmless)), name) >= 0) return true;
  if (ac_names_find(AC_NAMES(translated, AC_COUNT(translated)), name) >= 0) return true;
  int known = ac_names_find(AC_NAMES(fixed, AC_COUNT(fixed)), name);
  if (known < 0 && (is_none(value) || reads(value, "0"))) return true;
  for (int i = 0; known >= 0 && i < AC_COUNT(fixed->allowed) && fixed[known].allowed[i]; i++)
    if (reads(value, fixed[known].allowed[i])) return true;
  return unsupported(name, text_of(value));
}

// It may be one of PyTorch's functions, a module, or an attribute of torch's table of functions.
static const ac_value *activation_of(const ac_value *given) {
  static const char *const names[][2] = {{"gelu", "GELU"}, {"relu", "ReLU"}, {"silu", "SiLU"}, {"tanh", "Tanh"}};
  if (!given) return ac_value_boolean(false);
  const char *text = text_of(given);
  const ac_value *arguments = ac_value_get(given, "arguments");
  if (strstr(text, ".getattr") && arguments && arguments->count == 2)
    text = ac_phrase("%s.%s", text_of(arguments->items[0]), text_of(arguments->items[1]));
  const char *approximate = ac_get_string(ac_value_get(given, "state"), "approximate");
  if (approximate && strcmp(approximate, "none") != 0)
    return unsupported("non_linearity", ac_phrase("%s(approximate = %s)", text, approximate));
  const char *last = strncmp(text, "torch.", strlen("torch.")) == 0 ? strrchr(text, '.') + 1 : "";
  for (int i = 0; i < AC_COUNT(names); i++)
    if (strcmp(last, names[i][0]) == 0 || strcmp(last, names[i][1]) == 0)
      return i ? ac_value_string(names[i][0]) : ac_value_boolean(false);
  return unsupported("non_linearity", text);
}

static const ac_value *norm_of(const ac_value *given) {
  if (is_none(given)) return ac_value_boolean(false);
  if (reads(given, "instance_norm")) return ac_value_string("instance");
  return reads(given, "group_norm") ? ac_value_string("group") : unsupported("norm", text_of(given));
}

static const ac_value *stabilizer_of(const ac_value *given) {
  if (is_none(given)) return ac_value_boolean(false);
  return reads(given, "tanh") ? given : unsupported("stabilizer", text_of(given));
}

// neuraloperator pads only if it is given a number or a list, and passes over a tuple.
static const ac_value *padding_of(const ac_value *metadata) {
  const ac_value *given = ac_value_get(metadata, "domain_padding"),
                 *mode = ac_value_get(metadata, "domain_padding_mode");
  const char *type = ac_get_string(given, "class");
  if (is_none(given) || (type && strcmp(type, "tuple") == 0)) return ac_value_boolean(false);
  bool is_list = given->kind == AC_LIST;
  ac_value *shares = ac_value_list();
  double total = 0;
  for (int i = 0; i < (is_list ? given->count : 1); i++) {
    const ac_value *share = is_list ? given->items[i] : given;
    if (!is_number(share)) return unsupported("domain_padding", text_of(given));
    shares = ac_value_append(shares, share);
    total += share->number;
  }
  if (!(total > 0)) return ac_value_boolean(false);
  return !mode || reads(mode, "symmetric") ? shares : unsupported("domain_padding_mode", text_of(mode));
}

ac_value *ac_neuralop_options(const ac_value *metadata) {
  enum { SIZES = 7 }; // the first arguments, which all show in the weights' shapes
  if (!ac_value_get(metadata, "_name")) return ac_value_table();
  const ac_value *unnamed = ac_value_get(ac_value_get(metadata, "args"), "arguments");
  if (unnamed && unnamed->count > SIZES) return unsupported("unnamed args", ac_value_describe(unnamed));
  for (int i = 0; i < metadata->count; i++)
    if (!check_argument(metadata->keys[i], metadata->items[i])) return NULL;
  ac_value *options =
      ac_value_set(ac_value_table(), "activation", activation_of(ac_value_get(metadata, "non_linearity")));
  if (options) options = ac_value_set(options, "norm", norm_of(ac_value_get(metadata, "norm")));
  if (options) options = ac_value_set(options, "stabilizer", stabilizer_of(ac_value_get(metadata, "stabilizer")));
  return options ? ac_value_set(options, "domain_padding", padding_of(metadata)) : NULL;
}
