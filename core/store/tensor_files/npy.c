// A .npy file: one array, with no name.
#include "core/store/tensor_files/npy.h"

#include <errno.h>
#include <string.h>

#include "core/store/tensor_files/formats.h"
#include "core/tensor/ops.h"

ac_tensor *ac_npy_tensor_read(ac_byte_source source, int64_t total_bytes) {
  ac_npy_header header;
  if (!ac_npy_header_read(source, total_bytes, &header)) return NULL;
  if (!header.fortran_order) return ac_elements_read(source, header.dtype, header.big_endian, header.shape);
  ac_shape reversed = header.shape;
  int order[AC_MAX_AXES] = {0};
  for (int i = 0; i < reversed.ndim; i++) {
    order[i] = reversed.ndim - 1 - i;
    reversed.size[i] = header.shape.size[order[i]];
  }
  ac_scope scope = ac_scope_enter();
  return ac_scope_return(
      scope, ac_contiguous(ac_permute(ac_elements_read(source, header.dtype, header.big_endian, reversed), order)));
}

ac_value *ac_npy_read(ac_input *input, const char *name) {
  if (name) return ac_refuse("a .npy file holds one array with no name; read it without the name \"%s\"", name);
  if (fseeko(input->stream, 0, SEEK_SET) != 0) return ac_fail("%s", strerror(errno));
  return ac_value_tensor(ac_npy_tensor_read(ac_byte_source_of(input), input->bytes));
}

bool ac_npy_write(ac_draft *draft, const ac_value *tensors) {
  if (tensors->count != 1)
    return ac_refuse("a .npy file holds exactly one tensor, not %d; write .npz, .safetensors or .h5", tensors->count);
  const ac_tensor *x = tensors->items[0]->object;
  int64_t bytes = 0;
  const char *header = ac_npy_header_make(x, &bytes);
  if (!header) return ac_explain("\"%s\"", tensors->keys[0]);
  fwrite(header, (size_t)bytes, 1, draft->stream);
  return ac_elements_write(draft, x);
}
