// HDF5's settings belong to the whole process, and so to a host program.
#include <stdio.h>

#include "core/base/hdf5.h"
#include "tests/support/test.h"

enum { LZF = 32000 };

// Fails inside HDF5 for autocast, and then for the host.
static void fail_twice(const int *printed) {
  FILE *file = fopen("text.h5", "w");
  ck_assert(file && fputs("not HDF5", file) >= 0 && fclose(file) == 0);
  REFUSED(ac_hdf5_open("text.h5") >= 0, "cannot read text.h5 as HDF5");
  ck_assert_int_eq(*printed, 0);
  ck_assert_int_lt(H5Fopen("text.h5", H5F_ACC_RDONLY, H5P_DEFAULT), 0);
  ck_assert_int_eq(*printed, 1);
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static herr_t count_error(hid_t stack, void *printed) { return (void)stack, ++*(int *)printed; }

TEST(a_hosts_printer_hears_only_of_its_own_errors) {
  static int printed;
  H5Eset_auto2(H5E_DEFAULT, count_error, &printed);
  fail_twice(&printed);
}

#ifndef H5_NO_DEPRECATED_SYMBOLS
static herr_t count_old_error(void *printed) { return ++*(int *)printed; }

TEST(so_does_one_of_the_older_kind) {
  static int printed;
  H5Eset_auto1(count_old_error, &printed);
  fail_twice(&printed);
}
#endif

static unsigned abilities_of_lzf(void) {
  ac_hdf5_begin();
  ac_hdf5_end();
  unsigned abilities = 0;
  ck_assert_int_ge(H5Zget_filter_info(LZF, &abilities), 0);
  return abilities;
}

static size_t pass_through(unsigned flags, size_t count, const unsigned values[], size_t bytes, size_t *room,
                           void **buffer) {
  (void)flags, (void)count, (void)values, (void)room, (void)buffer;
  return bytes;
}

TEST(a_hosts_lzf_filter_is_kept_and_ours_returns_when_the_host_restarts_hdf5) {
  H5close();
  ck_assert_int_ge(H5Zregister(&(H5Z_class2_t){.version = H5Z_CLASS_T_VERS,
                                               .id = LZF,
                                               .encoder_present = 1,
                                               .decoder_present = 1,
                                               .name = "lzf",
                                               .can_apply = NULL,
                                               .set_local = NULL,
                                               .filter = pass_through}),
                   0);
  ck_assert(abilities_of_lzf() & H5Z_FILTER_CONFIG_ENCODE_ENABLED);
  H5close();
  ck_assert(abilities_of_lzf() & H5Z_FILTER_CONFIG_DECODE_ENABLED);
}
