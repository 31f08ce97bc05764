// Files of weights under PyTorch's names: .safetensors, .pt and Lightning's .ckpt. A file may hold one network or a
// whole model. If any name is missing, extra or misshapen, loading lists them all and changes nothing.
#ifndef AC_NN_WEIGHTS_H
#define AC_NN_WEIGHTS_H

#include "core/nn/encoder.h"
#include "core/nn/processor.h"

// The file that a checked processor or encoder takes its weights from, or NULL. A component written in Lua may mean
// something else by that key. `kind` is "processor" or "encoder".
const char *ac_weights_path(const char *kind, const ac_value *component);

// A checked processor's options, with those that its file of weights decides and that it does not state.
const ac_value *ac_weights_complete(const ac_value *options);

// Loading takes the names with or without "model.", and refuses a file that says it was built with other options.
bool ac_processor_load(ac_processor *processor, const char *path);
bool ac_processor_save(const ac_processor *processor, const char *path);

// PyTorch lists each tensor of the dc autoencoder under two names. Loading takes either, and refuses two that differ.
bool ac_encoder_load(const ac_encoder *encoder, const char *path);
// `part` is "encoder" or "decoder" for that module's own state dictionary, or NULL for the whole autoencoder's.
bool ac_encoder_save(const ac_encoder *encoder, const char *path, const char *part);

#endif
