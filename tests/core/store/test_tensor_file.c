// What all tensor files have in common, and the particulars of safetensors, .npy and .npz.
#include <signal.h>
#include <sys/resource.h>

#include "core/store/tensor_files/npy.h"
#include "tests/core/store/tensor_file_checks.h"

static const char *const named_formats[] = {"t.h5", "t.safetensors", "t.npz"};
static const char *const all_formats[] = {"t.h5", "t.safetensors", "t.npz", "t.npy"};

static const char *name_in(const char *path, const char *name) { return ac_path_ends_with(path, ".npy") ? NULL : name; }

TEST(every_dtype_and_shape_round_trips_or_is_refused) {
  const ac_shape shapes[] = {AC_SCALAR_SHAPE, AC_SHAPE(0),       AC_SHAPE(2, 0, 3),
                             AC_SHAPE(7),     AC_SHAPE(2, 3, 5), AC_SHAPE(1, 2, 1, 2, 1, 2, 1, 2)};
  int64_t objects = ac_object_count();
  ac_scope scope = ac_scope_enter();
  for (int f = 0; f < AC_COUNT(all_formats); f++) {
    const char *path = all_formats[f];
    for (ac_dtype dtype = 0; dtype < AC_TENSOR_DTYPES; dtype++) {
      for (int s = 0; s < AC_COUNT(shapes); s++) {
        ac_tensor *x = arbitrary(shapes[s], dtype);
        if (dtype == AC_BFLOAT16 && strstr(path, ".np")) {
          REFUSED(ac_tensors_write(path, table_of("x", x)), "\"x\": NumPy lacks bfloat16; cast it");
        } else if (dtype == AC_COMPLEX128 && strstr(path, ".safetensors")) {
          REFUSED(ac_tensors_write(path, table_of("x", x)), "\"x\" is complex128, which safetensors lacks; cast it");
        } else {
          OK(ac_tensors_write(path, table_of("x", x)));
          ck_assert_msg(same_bits(read_tensor(path, name_in(path, "x")), x), "%s in %s", ac_tensor_text(x), path);
        }
      }
    }
  }
  ac_scope_leave(scope);
  ck_assert_int_eq(ac_object_count(), objects);
}

TEST(views_are_written_in_row_major_order) {
  ac_tensor *x = ac_from_host((int64_t[]){1, 2, INT64_MAX - 1, 4, 5, 6}, AC_SHAPE(2, 3), AC_INT64, ac_cpu());
  for (int f = 0; f < AC_COUNT(all_formats); f++) {
    const char *path = all_formats[f];
    OK(ac_tensors_write(path, table_of("x", ac_slice(ac_move_axis(x, 0, 1), 0, 1, 2))));
    HOLDS(path, name_in(path, "x"), AC_SHAPE(2, 2), AC_INT64, int64_t, 2, 5, INT64_MAX - 1, 6);
  }
}

TEST(names_select_tensors_and_groups) {
  ac_tensor *a = arbitrary(AC_SHAPE(3), AC_UINT8), *b = arbitrary(AC_SHAPE(2), AC_FLOAT64);
  ac_value *group = ac_table_put(table_of("weight", a), "deep/θ \"1\"", b);
  ac_value *all = ac_table_put(ac_table_put(table_of("model/weight", a), "model/deep/θ \"1\"", b), "model.bias", b);
  for (int f = 0; f < AC_COUNT(named_formats); f++) {
    OK(ac_tensors_write(named_formats[f], all));
    ck_assert_int_eq(rename(named_formats[f], "no_ending"), 0);
    ck_assert(same_tables(ac_tensors_read("no_ending", NULL), all));
    ck_assert(same_tables(ac_tensors_read("no_ending", "model"), group));
    ck_assert(same_tables(ac_tensors_read("no_ending", "model/"), group));
    ck_assert(same_bits(read_tensor("no_ending", "model/weight"), a));
    REFUSED(ac_tensors_read("no_ending", "model/wieght"),
            "no_ending: it has no tensor or group \"model/wieght\"; did you mean \"model/weight\"");
    REFUSED(ac_tensors_read("no_ending", "mod"), "no tensor or group \"mod\"");
    REFUSED(ac_tensors_read("no_ending", ""), "no tensor or group \"\"");
    OK(ac_tensors_write(named_formats[f], ac_value_table()));
    ck_assert(same_tables(ac_tensors_read(named_formats[f], NULL), ac_value_table()));
  }
}

TEST(bad_arguments_are_refused) {
  ac_tensor *x = arbitrary(AC_SHAPE(1), AC_FLOAT32);
  REFUSED(ac_tensors_write("t.pt", table_of("x", x)), "t.pt: its ending names no format for tensors; use one of .h5");
  REFUSED(ac_tensors_write("t.h5", ac_value_tensor(x)), "expected a table of named tensors, got a tensor");
  REFUSED(ac_tensors_write("t.npz", test_json("{'a': {'b': 1}}")), "\"a\" is { b = 1 }, not a tensor");
  const char *const names[] = {"", "\xff", "\xc3", "\xc0\xaf", "\xed\xa0\x80", ac_text("%02000d", 0)};
  for (int i = 0; i < AC_COUNT(names); i++)
    REFUSED(ac_tensors_write("t.safetensors", table_of(names[i], x)), "is not 1 to 1024 bytes of UTF-8");
  REFUSED(ac_tensors_write("t.safetensors", table_of("__metadata__", x)), "reserves the name");
  REFUSED(ac_tensors_write("t.npy", ac_table_put(table_of("a", x), "b", x)), "exactly one tensor, not 2");
  FAILED(ac_tensors_write("absent/t.h5", table_of("x", x)), "cannot write absent/t.h5: No such file");
  REFUSED(ac_tensors_read(test_file("formats/numpy/c_order.npy"), "x"), "read it without the name");
  REFUSED(ac_tensors_read("absent.h5", NULL), "absent.h5: No such file");
  REFUSED(ac_tensors_read(store("text.h5", "some text", 9), NULL), "text.h5: it is not an HDF5, safetensors");
  REFUSED(ac_tensors_read(store("old.pt", "\x80\x02\x8a\x0al", 5), NULL), "save it again with torch.save");
}

TEST(a_file_cut_anywhere_is_refused) {
  for (int f = 0; f < AC_COUNT(all_formats); f++) {
    OK(ac_tensors_write(all_formats[f], table_of("x", arbitrary(AC_SHAPE(5), AC_FLOAT32))));
    file_bytes file = load(all_formats[f]);
    for (size_t length = 0; length < file.count; length++)
      REFUSED(ac_tensors_read(store("cut", file.data, length), NULL), "cannot read cut");
  }
}

TEST(a_full_disk_fails_and_leaves_the_earlier_file) {
  ac_value *small = table_of("x", arbitrary(AC_SHAPE(2), AC_FLOAT32));
  ac_value *large = table_of("x", arbitrary(AC_SHAPE(3, 300000), AC_FLOAT32));
  struct rlimit usual;
  ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
  signal(SIGXFSZ, SIG_IGN);
  for (int f = 0; f < AC_COUNT(all_formats); f++) {
    const char *path = all_formats[f];
    OK(ac_tensors_write(path, large));
    size_t needed = load(path).count;
    const size_t limits[] = {0, 100, 3000, needed / 2, needed - 1};
    OK(ac_tensors_write(path, small));
    for (int i = 0; i < AC_COUNT(limits); i++) {
      // Check logs each assertion to a file, so there is none while the limit holds.
      setrlimit(RLIMIT_FSIZE, &(struct rlimit){limits[i], usual.rlim_max});
      bool written = ac_tensors_write(path, large);
      setrlimit(RLIMIT_FSIZE, &usual);
      ck_assert(!written && ac_error_status() == AC_FAILED);
      ck_assert_msg(strstr(ac_error_message(), path) && strstr(ac_error_message(), "File too large"), "%s",
                    ac_error_message());
      ck_assert(!ac_path_exists(ac_text("%s.partial", path)));
      ck_assert(same_bits(read_tensor(path, name_in(path, "x")), ac_table_tensor(small, "x")));
    }
  }
}

static const char *safetensors_of(const char *header, const void *data, size_t bytes) {
  uint64_t length = strlen(header);
  char *file = ac_array_new((int64_t)(8 + length + bytes), 1);
  memcpy(file, &length, 8);
  for (size_t i = 0; i < length; i++) file[8 + i] = header[i] == '\'' ? '"' : header[i];
  memcpy(file + 8 + length, data, bytes);
  return store("made.safetensors", file, 8 + length + bytes);
}

static const char *safetensors_entry(const char *dtype, const char *shape, const char *offsets) {
  return safetensors_of(ac_text("{'__metadata__':{'format':'pt'},'x':{'dtype':'%s','shape':%s,'data_offsets':%s}}",
                                dtype, shape, offsets),
                        "\x00\x01\x02\x80\xff\xff\xff\xff", 8);
}

TEST(safetensors_layout_is_aligned) {
  ac_value *tensors = table_of("a", ac_full(AC_SHAPE(1), 1, AC_BOOL, ac_cpu()));
  OK(ac_tensors_write("t.safetensors",
                      ac_table_put(tensors, "b", ac_full(AC_SCALAR_SHAPE, 2, AC_COMPLEX64, ac_cpu()))));
  file_bytes written = load("t.safetensors");
  file_bytes expected = load(safetensors_of("{'a':{'data_offsets':[8,9],'dtype':'BOOL','shape':[1]},"
                                            "'b':{'data_offsets':[0,8],'dtype':'C64','shape':[]}}     ",
                                            "\0\0\0\x40\0\0\0\0\1", 9));
  ck_assert_int_eq(written.count, expected.count);
  ck_assert_mem_eq(written.data, expected.data, expected.count);
}

TEST(safetensors_elements_are_widened) {
  HOLDS(safetensors_entry("I8", "[8]", "[0,8]"), "x", AC_SHAPE(8), AC_INT16, int16_t, 0, 1, 2, -128, -1, -1, -1, -1);
  HOLDS(safetensors_entry("U32", "[2]", "[0,8]"), "x", AC_SHAPE(2), AC_INT64, int64_t, 0x80020100, 0xffffffff);
  HOLDS(safetensors_entry("BOOL", "[8]", "[0,8]"), "x", AC_SHAPE(8), AC_BOOL, uint8_t, 0, 1, 1, 1, 1, 1, 1, 1);
}

TEST(bad_safetensors_are_refused) {
  static const char *const cases[][4] = {
      {"U64", "[1]", "[0,8]", "\"x\": it holds a uint64 that does not fit"},
      {"F8_E4M3", "[8]", "[0,8]", "dtype F8_E4M3 is not supported"},
      {"F32", "[3]", "[0,8]", "F32[3] takes 12 bytes, but the file gives it 8"},
      {"F32", "[1000000000000]", "[0,4000000000000]", "beyond the file"},
      {"F32", "[4294967296,4294967296]", "[0,8]", "too many elements"},
      {"F32", "[2,1,1,1,1,1,1,1,1]", "[0,8]", "at most 8 axes"},
      {"F32", "[1]", "[4,8]", "leave a gap at byte 0"},
      {"F32", "[1]", "[0,4]", "leave a gap at byte 4"},
      {"F32", "[-2]", "[0,8]", "lacks a valid"},
      {"F32", "[1.5]", "[0,8]", "lacks a valid"},
      {"F32", "[2]", "[8,0]", "lacks a valid"},
      {"F32", "[2]", "[0]", "lacks a valid"},
      {"F32", "[2", "[0,8]", "made.safetensors: its header is unreadable"},
  };
  for (int i = 0; i < AC_COUNT(cases); i++)
    REFUSED(ac_tensors_read(safetensors_entry(cases[i][0], cases[i][1], cases[i][2]), NULL), cases[i][3]);
}

static ac_tensor *numpy_fixture(const char *file, const char *name) {
  return read_tensor(test_file(ac_text("formats/numpy/%s", file)), name);
}

TEST(files_from_numpy_agree) {
  ac_tensor *x = numpy_fixture("c_order.npy", NULL);
  ck_assert_str_eq(ac_tensor_text(x), "float32[2, 5, 4, 3, 2]");
  NEAR(((float *)x->data)[1], -8.874333, 1e-6);
  NEAR(((float *)x->data)[239], -7.2318716, 1e-6);
  ck_assert(same_bits(numpy_fixture("big_endian.npy", NULL), x));
  ck_assert(same_bits(numpy_fixture("fortran_order.npy", NULL), x));
  ck_assert(same_bits(numpy_fixture("version_2.npy", NULL), x));
  ck_assert(same_bits(numpy_fixture("float64.npy", NULL), ac_cast(x, AC_FLOAT64)));
  ck_assert(same_bits(numpy_fixture("channels_first.npy", NULL), ac_move_axis(x, -1, 2)));
  ck_assert(same_bits(numpy_fixture("stored.npz", "data"), x));
  ck_assert(same_bits(numpy_fixture("deflated.npz", "data"), x));
  ck_assert_str_eq(ac_tensor_text(numpy_fixture("deflated.npz", "constant_scalars")), "float64[2, 2]");
  ck_assert_str_eq(ac_tensor_text(numpy_fixture("uint8_time_first.npy", NULL)), "uint8[6, 3, 5, 4]");
  REFUSED(ac_tensors_read(test_file("formats/refuse/object_array.npy"), NULL), "object_array.npy: it holds pickled");

  OK(ac_tensors_write("t.npy", table_of("x", x)));
  file_bytes written = load("t.npy"), expected = load(test_file("formats/numpy/c_order.npy"));
  ck_assert_int_eq(written.count, expected.count);
  ck_assert_mem_eq(written.data, expected.data, expected.count);
}

TEST(the_npy_header_is_readable_alone) {
  ac_input *input = ac_input_open(test_file("formats/numpy/fortran_order.npy"));
  ac_npy_header header;
  OK(input && ac_npy_header_read(ac_byte_source_of(input), input->bytes, &header));
  ck_assert(header.fortran_order && !header.big_endian && header.dtype == AC_FLOAT32);
  ck_assert_str_eq(ac_shape_text(header.shape), "[2, 5, 4, 3, 2]");
  ck_assert(header.data_offset == 128 && ftello(input->stream) == 128);
}

static const char *npy_of(int version, const char *header) {
  int length = (int)strlen(header);
  const char *file =
      ac_text("\x93NUMPY%c%c%c%c%c%c%s\x3f\x80%c%c\xc0%c%c%c", version, 0, length, 0, 0, 0, header, 0, 0, 0, 0, 0);
  return store("made.npy", file, 12 + (size_t)length + 8);
}

static const char *npy_entry(const char *descr, const char *shape) {
  return npy_of(3, ac_text("{'descr': %s, 'fortran_order': False, 'shape': %s}\n", descr, shape));
}

TEST(npy_headers_and_elements_vary) {
  HOLDS(npy_entry("'>c8'", "()"), NULL, AC_SCALAR_SHAPE, AC_COMPLEX64, float, 1, -2);
  HOLDS(npy_entry("'>u4'", "(2L,)"), NULL, AC_SHAPE(2), AC_INT64, int64_t, 0x3f800000, 0xc0000000);
  HOLDS(npy_entry("'>u8'", "(1, 1, )"), NULL, AC_SHAPE(1, 1), AC_INT64, int64_t, 0x3f800000c0000000);
  HOLDS(npy_of(2, "{\"shape\":(2,4),\"fortran_order\":True,\"descr\":\"|i1\"}"), NULL, AC_SHAPE(2, 4), AC_INT16,
        int16_t, 63, 0, -64, 0, -128, 0, 0, 0);
}

TEST(bad_npy_files_are_refused) {
  static const char *const cases[][3] = {
      {"'<U2'", "(1,)", "no tensor has its dtype '<U2'"},
      {"'<f16'", "(1,)", "no tensor has its dtype"},
      {"'<M8[ns]'", "(1,)", "no tensor has its dtype"},
      {"'<'", "(1,)", "no tensor has its dtype"},
      {"[('a', '<f8')]", "(1,)", "structured array"},
      {"'<f4'", "(1000000000000,)", "cut short"},
      {"'<f4'", "(1,)", "longer than one array"},
      {"'<f4'", "(99999999999999999999999,)", "too many elements"},
      {"'<f4'", "(0, 4294967296, 4294967296)", "too many elements"},
      {"'<f4'", "(2, 1, 1, 1, 1, 1, 1, 1, 1, 1)", "at most 8 axes"},
      {"'<f4'", "(-2,)", "malformed"},
      {"'<f4'", "(1 2)", "malformed"},
      {"'<f4'", "(2,), 'shape': (2,)", "malformed"},
      {"'<f4'", "(2,)} {", "malformed"},
  };
  for (int i = 0; i < AC_COUNT(cases); i++)
    REFUSED(ac_tensors_read(npy_entry(cases[i][0], cases[i][1]), NULL), cases[i][2]);
  REFUSED(ac_tensors_read(npy_of(2, "{'descr': '<f8', 'shape': ()}"), NULL), "made.npy: its .npy header is malformed");
  REFUSED(ac_tensors_read(npy_of(4, "{}"), NULL), "version 4.0");
}

TEST(a_flipped_byte_in_an_npz_never_changes_a_tensor) {
  static const char *const files[] = {"stored.npz", "deflated.npz"};
  ac_tensor *expected = numpy_fixture("c_order.npy", NULL);
  for (int f = 0; f < AC_COUNT(files); f++) {
    file_bytes file = load(test_file(ac_text("formats/numpy/%s", files[f])));
    int refused = 0;
    for (size_t at = 0; at < file.count; at++) {
      file.data[at] ^= 0x55;
      const ac_value *x = ac_tensors_read(store("flipped", file.data, file.count), "data");
      ck_assert_msg(x ? same_bits(x->object, expected) : ac_error_status() == AC_REFUSED, "byte %zu", at);
      refused += !x;
      file.data[at] ^= 0x55;
    }
    ck_assert_int_gt(refused, 900);
  }
}

// Writes an .npz with one member, and gives that another name of the same length.
static const char *zip_with(const char *member) {
  const char *stem = ac_text("%.*s", (int)strlen(member) - 4, member);
  OK(ac_tensors_write("t.npz", table_of(stem, arbitrary(AC_SHAPE(1), AC_UINT8))));
  file_bytes file = load("t.npz");
  for (char *at = NULL; (at = memmem(file.data, file.count, ".npy", 4));) memcpy(at, member + strlen(stem), 4);
  return store("other.zip", file.data, file.count);
}

TEST(other_zips_are_refused) {
  REFUSED(ac_tensors_read(zip_with("archive/data.pkl"), NULL), "other.zip: its pickle");
  REFUSED(ac_tensors_read(zip_with("notes.txt"), NULL), "a zip of files such as notes.txt");
}
