// Tensor files in HDF5: attributes, checksums, and files that others wrote.
#include <unistd.h>

#include "core/base/hdf5.h"
#include "core/base/log.h"
#include "tests/core/store/tensor_file_checks.h"

static ac_value *sample_tensors(void) {
  ac_value *tensors = table_of("model/weight", arbitrary(AC_SHAPE(3, 5), AC_FLOAT32));
  return ac_table_put(tensors, "step", arbitrary(AC_SCALAR_SHAPE, AC_INT64));
}

static ac_value *sample_attributes(void) {
  return test_json("{'config': 'θ = 1', 'none': '', 'rate': 0.1, 'step': -7}");
}

static bool same_attributes(const ac_value *a, const ac_value *b) {
  OK(a && b);
  return strcmp(ac_value_to_json(a), ac_value_to_json(b)) == 0;
}

TEST(attributes_keep_their_kinds) {
  ac_value *attributes = ac_value_set(sample_attributes(), "long", ac_value_string(ac_text("%0300000d", 1)));
  ac_value_set(ac_value_set(attributes, "seed", ac_value_integer(INT64_MAX - 1)), "whole", ac_value_number(2));
  OK(ac_tensors_write_hdf5("t.ckpt", sample_tensors(), attributes));
  const ac_value *read = ac_tensors_read_hdf5_attributes("t.ckpt");
  ck_assert(same_attributes(read, attributes));
  ck_assert_int_eq(ac_get_integer(read, "seed"), INT64_MAX - 1);
  ck_assert_int_eq(ac_value_get(read, "whole")->kind, AC_NUMBER);

  file_bytes file = load("t.ckpt");
  char *text = memmem(file.data, file.count, "00000001", 8);
  ck_assert(text);
  text[-1000] = '2';
  REFUSED(ac_tensors_read_hdf5_attributes(store("t.ckpt", file.data, file.count)), "t.ckpt: its checksum does not");
}

TEST(what_hdf5_cannot_hold_is_refused) {
  ac_tensor *x = arbitrary(AC_SHAPE(1), AC_FLOAT32);
  REFUSED(ac_tensors_write_hdf5("t.h5", sample_tensors(), test_json("{'a': [1]}")), "the attribute \"a\" is { 1 }");
  REFUSED(ac_tensors_write_hdf5("t.h5", sample_tensors(), test_json("{'autocast_checksum': 1}")), "is reserved");
  REFUSED(ac_tensors_write("t.h5", ac_table_put(sample_tensors(), "model", x)), "both a tensor and a group");
  static const char *const names[] = {"/a", "a/", "a//b", ".", "a/./b"};
  for (int i = 0; i < AC_COUNT(names); i++) REFUSED(ac_tensors_write("t.h5", table_of(names[i], x)), "between slashes");
  ck_assert(!ac_path_exists("t.h5") && !ac_path_exists("t.h5.partial"));
  REFUSED(ac_tensors_read_hdf5_attributes(test_file("formats/numpy/c_order.npy")), "c_order.npy as HDF5");
}

TEST(large_and_many_tensors_give_equal_bytes_later) {
  ac_value *tensors = table_of("rows", arbitrary(AC_SHAPE(7, 50001), AC_FLOAT64));
  ac_table_put(tensors, "wide", arbitrary(AC_SHAPE(2, 300001), AC_FLOAT32));
  for (int i = 0; i < 2000; i++)
    ac_table_put(tensors, ac_text("a/%d/%d", i % 3, i), arbitrary(AC_SHAPE(i % 5), AC_COMPLEX64));
  OK(ac_tensors_write_hdf5("first", tensors, sample_attributes()));
  ck_assert(same_tables(ac_tensors_read("first", NULL), tensors));
  sleep(1); // HDF5's timestamps count seconds
  OK(ac_tensors_write_hdf5("second", tensors, sample_attributes()));
  file_bytes first = load("first"), second = load("second");
  ck_assert(first.count == second.count && memcmp(first.data, second.data, first.count) == 0);
}

TEST(a_flipped_byte_is_refused_or_changes_nothing) {
  ac_value *tensors = sample_tensors(), *attributes = sample_attributes();
  OK(ac_tensors_write_hdf5("t.h5", tensors, attributes));
  file_bytes file = load("t.h5");
  static const char masks[] = {0x01, 0x40, -1};
  int refused = 0;
  // HDF5 1.10 leaks each object header that fails its checksum, so objects and ids are counted instead.
  int64_t objects = ac_object_count();
  H5garbage_collect(); // or it would leak blocks that were allocated while leaks were watched
  WATCH_LEAKS(false);
  for (size_t at = 0; at < file.count; at++) {
    for (int m = 0; m < AC_COUNT(masks); m++) {
      ac_scope scope = ac_scope_enter();
      file.data[at] ^= masks[m];
      const ac_value *read = ac_tensors_read(store("flipped", file.data, file.count), NULL);
      const ac_value *read_attributes = read ? ac_tensors_read_hdf5_attributes("flipped") : NULL;
      ck_assert_msg(read_attributes ? same_tables(read, tensors) && same_attributes(read_attributes, attributes)
                                    : ac_error_status() == AC_REFUSED && strstr(ac_error_message(), "flipped"),
                    "byte %zu: %s", at, ac_error_message());
      refused += !read_attributes;
      file.data[at] ^= masks[m];
      ac_scope_leave(scope);
    }
  }
  WATCH_LEAKS(true);
  ck_assert_int_gt(refused, 2000);
  ck_assert_int_eq(ac_object_count(), objects);
  ck_assert_int_eq(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_GROUP | H5F_OBJ_DATASET | H5F_OBJ_ATTR), 0);
}

static hid_t own(hid_t id) {
  ck_assert(ac_hdf5_own(id) >= 0);
  return id;
}

static hid_t space_of(hsize_t count) { return own(H5Screate_simple(1, &count, NULL)); }

static void put(hid_t file, const char *name, hid_t type, hsize_t count, hid_t creation, const void *data) {
  hid_t dataset = own(H5Dcreate2(file, name, type, space_of(count), H5P_DEFAULT, creation, H5P_DEFAULT));
  ck_assert(!data || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0);
}

static void put_attribute(hid_t file, const char *name, hid_t type, hsize_t count, const void *data) {
  ck_assert(H5Awrite(own(H5Acreate2(file, name, type, space_of(count), H5P_DEFAULT, H5P_DEFAULT)), type, data) >= 0);
}

static hid_t string_type(size_t length) {
  hid_t type = own(H5Tcopy(H5T_C_S1));
  H5Tset_size(type, length);
  return type;
}

static hid_t chunks_of(hsize_t count) {
  hid_t creation = own(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, 1, &count);
  return creation;
}

TEST(foreign_elements_and_attributes_are_converted) {
  ac_scope scope = ac_scope_enter();
  hid_t user_block = own(H5Pcreate(H5P_FILE_CREATE));
  H5Pset_userblock(user_block, 1024);
  hid_t file = own(H5Fcreate("f.h5", H5F_ACC_TRUNC, user_block, H5P_DEFAULT));
  hid_t flag = own(H5Tenum_create(H5T_STD_I8LE)), pair = own(H5Tcreate(H5T_COMPOUND, 8)), packed = chunks_of(1000);
  H5Tenum_insert(flag, "FALSE", "\0");
  H5Tenum_insert(flag, "TRUE", "\1");
  H5Tinsert(pair, "i", 0, H5T_IEEE_F32BE);
  H5Tinsert(pair, "r", 4, H5T_IEEE_F32BE);
  H5Pset_deflate(packed, 9);
  put(file, "flag", flag, 3, H5P_DEFAULT, "\0\1\7");
  put(file, "pair", pair, 1, H5P_DEFAULT, "\x3f\x80\0\0\xc0\0\0\0");
  put(file, "int8", H5T_STD_I8LE, 2, H5P_DEFAULT, "\x80\x7f");
  put(file, "uint32", H5T_STD_U32BE, 1, H5P_DEFAULT, "\xff\0\0\1");
  put(file, "fits", H5T_STD_U64LE, 1, H5P_DEFAULT, &(uint64_t){INT64_MAX});
  put(file, "over", H5T_STD_U64LE, 1, H5P_DEFAULT, &(uint64_t){UINT64_MAX});
  put(file, "packed", H5T_STD_U8LE, 5000, packed, ac_full(AC_SHAPE(5000), 3, AC_UINT8, ac_cpu())->data);
  put(file, "unwritten", H5T_IEEE_F32LE, 2, chunks_of(1), NULL);
  hid_t checked = chunks_of(1), first = space_of(3);
  H5Pset_fletcher32(checked);
  H5Sselect_elements(first, H5S_SELECT_SET, 1, &(hsize_t){0});
  put(file, "blank", H5T_STD_U8LE, 2, checked, NULL);
  put(file, "partial", H5T_STD_U8LE, 3, checked, NULL);
  H5Dwrite(own(H5Dopen2(file, "partial", H5P_DEFAULT)), H5T_STD_U8LE, space_of(1), first, H5P_DEFAULT, "\7");
  put(file, "huge", H5T_IEEE_F32LE, (hsize_t)1 << 40, chunks_of(1000), NULL);
  put(file, "overflowing", H5T_STD_U8LE, (hsize_t)1 << 60, chunks_of(1000), NULL);
  put_attribute(file, "variable", string_type(H5T_VARIABLE), 1, &(const char *){"text"});
  put_attribute(file, "fixed", string_type(2), 1, "ab");
  put_attribute(file, "float", H5T_IEEE_F32BE, 1, "\x3f\0\0\0");
  put_attribute(file, "flag", flag, 1, "\1");
  put_attribute(file, "array", H5T_STD_I8LE, 2, "\1\2");
  ac_scope_leave(scope);

  HOLDS("f.h5", "flag", AC_SHAPE(3), AC_BOOL, uint8_t, 0, 1, 1);
  HOLDS("f.h5", "pair", AC_SHAPE(1), AC_COMPLEX64, float, -2, 1);
  HOLDS("f.h5", "int8", AC_SHAPE(2), AC_INT16, int16_t, -128, 127);
  HOLDS("f.h5", "/uint32", AC_SHAPE(1), AC_INT64, int64_t, 0xff000001);
  HOLDS("f.h5", "fits", AC_SHAPE(1), AC_INT64, int64_t, INT64_MAX);
  HOLDS("f.h5", "blank", AC_SHAPE(2), AC_UINT8, uint8_t, 0, 0);
  HOLDS("f.h5", "partial", AC_SHAPE(3), AC_UINT8, uint8_t, 7, 0, 0);
  HOLDS("f.h5", "unwritten", AC_SHAPE(2), AC_FLOAT32, float, 0, 0);
  ck_assert(same_bits(read_tensor("f.h5", "packed"), ac_full(AC_SHAPE(5000), 3, AC_UINT8, ac_cpu())));
  REFUSED(ac_tensors_read("f.h5", "over"), "f.h5: \"over\": it holds a uint64 that does not fit");
  REFUSED(ac_tensors_read("f.h5", "huge"), "takes 4.4 TB, but the file stores 0 bytes");
  REFUSED(ac_tensors_read("f.h5", "overflowing"), "too many elements");
  ck_assert(same_attributes(ac_tensors_read_hdf5_attributes("f.h5"),
                            test_json("{'variable': 'text', 'fixed': 'ab', 'float': 0.5, 'flag': 1}")));
}

static void note_line(void *lines, const char *line) {
  size_t used = strlen(lines);
  snprintf((char *)lines + used, 2048 - used, "%s\n", line);
}

TEST(what_is_not_a_tensor_in_this_file_is_stepped_over) {
  OK(ac_tensors_write("other.h5", sample_tensors()));
  ac_scope scope = ac_scope_enter();
  hid_t file = own(H5Fcreate("f.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  hid_t outside = own(H5Pcreate(H5P_DATASET_CREATE)), virtual = own(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_external(outside, "other.h5", 0, 1);
  H5Pset_virtual(virtual, space_of(1), "other.h5", "step", space_of(1));
  put(file, "x", H5T_STD_U8LE, 1, H5P_DEFAULT, "\5");
  put(file, "text", string_type(2), 1, H5P_DEFAULT, "ab");
  put(file, "outside", H5T_STD_U8LE, 1, outside, NULL);
  put(file, "virtual", H5T_STD_I64LE, 1, virtual, NULL);
  H5Lcreate_external("other.h5", "model", file, "external", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_soft("x", file, "alias", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_soft("external/weight", file, "indirect", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_soft("absent", file, "dangling", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_soft("loop", file, "loop", H5P_DEFAULT, H5P_DEFAULT);
  H5Lcreate_hard(file, "/", file, "cycle", H5P_DEFAULT, H5P_DEFAULT);
  ac_scope_leave(scope);

  char lines[2048] = "";
  ac_observer previous = ac_observer_set((ac_observer){.log = note_line, .context = lines});
  const ac_value *read = ac_tensors_read("f.h5", NULL);
  ac_observer_set(previous);
  ac_tensor *x = ac_full(AC_SHAPE(1), 5, AC_UINT8, ac_cpu());
  ck_assert(same_tables(read, ac_table_put(table_of("x", x), "alias", x)));
  static const char *const skipped[] = {"text",     "outside",  "virtual", "external",
                                        "indirect", "dangling", "loop",    "cycle"};
  for (int i = 0; i < AC_COUNT(skipped); i++)
    ck_assert_msg(strstr(lines, ac_text("f.h5: skipping \"%s\"", skipped[i])), "%s in %s", skipped[i], lines);
  REFUSED(ac_tensors_read("f.h5", "text"), "\"text\": its elements are not numbers");
  REFUSED(ac_tensors_read("f.h5", "outside"), "not followed");
  REFUSED(ac_tensors_read("f.h5", "external/weight"), "not followed");
  REFUSED(ac_tensors_read("f.h5", "indirect"), "not followed");
}
