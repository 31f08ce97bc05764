// The LZF filter that h5py carries and the HDF5 library lacks, for reading.
#include <errno.h>
#include <limits.h>
#include <lzf.h>

#include "core/base/hdf5.h"

enum { LZF_FILTER = 32000, MOST_GROWTH = 128 }; // three bytes of LZF stand for at most 264

// The third value, if there is one, is the size of a chunk. Returns the bytes made, or 0 on failure.
static size_t inflate_chunk(unsigned flags, size_t count, const unsigned values[], size_t bytes, size_t *room,
                            void **buffer) {
  if (!(flags & H5Z_FLAG_REVERSE) || !bytes || bytes > UINT_MAX) return 0;
  size_t most = AC_MIN(bytes * MOST_GROWTH, UINT_MAX), size = count > 2 && values[2] ? values[2] : bytes;
  for (;; size = AC_MIN(2 * size, most)) {
    void *out = H5allocate_memory(size, true);
    if (!out) return 0;
    errno = 0;
    size_t made = lzf_decompress(*buffer, (unsigned)bytes, out, (unsigned)size);
    bool cramped = !made && errno == E2BIG && size < most;
    H5free_memory(made ? *buffer : out);
    if (made) *buffer = out, *room = size;
    if (!cramped) return made;
  }
}

void ac_hdf5_provide_lzf(void) {
  static const H5Z_class2_t filter = {.version = H5Z_CLASS_T_VERS,
                                      .id = LZF_FILTER,
                                      .encoder_present = 0,
                                      .decoder_present = 1,
                                      .name = "lzf",
                                      .can_apply = NULL,
                                      .set_local = NULL,
                                      .filter = inflate_chunk};
  if (H5Zfilter_avail(LZF_FILTER) <= 0) H5Zregister(&filter);
}
