// PyTorch files. assorted.pt was written by torch.save, from views of base = arange(24.).reshape(2, 3, 4).
#include "core/store/tensor_files/pickle.h"
#include "tests/core/store/tensor_file_checks.h"

#define ASSORTED test_file("formats/torch/assorted.pt")

TEST(views_of_one_storage_are_read) {
  ac_tensor *base = read_tensor(ASSORTED, "base"), *permuted = ac_permute(base, (int[]){2, 0, 1});
  for (int i = 0; i < 24; i++) NEAR(((float *)base->data)[i], i, 0);
  ck_assert(same_bits(read_tensor(ASSORTED, "permuted"), permuted));
  ck_assert(same_bits(read_tensor(test_file("formats/torch/big_endian_deflated.pt"), "x"), permuted));
  HOLDS(ASSORTED, "sliced", AC_SHAPE(1, 2, 2), AC_FLOAT32, float, 13, 14, 21, 22);
  HOLDS(ASSORTED, "expanded", AC_SHAPE(3, 4), AC_FLOAT32, float, 4, 5, 6, 7, 4, 5, 6, 7, 4, 5, 6, 7);
  HOLDS(ASSORTED, "scalar", AC_SCALAR_SHAPE, AC_FLOAT32, float, 23);
  HOLDS(ASSORTED, "parameter", AC_SHAPE(3, 4), AC_FLOAT32, float, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23);
  HOLDS(ASSORTED, "list/1/1", AC_SHAPE(4), AC_FLOAT32, float, 8, 9, 10, 11);
  HOLDS(ASSORTED, "7", AC_SCALAR_SHAPE, AC_FLOAT32, float, 1);
  ck_assert(ac_shape_equal(read_tensor(ASSORTED, "empty")->shape, AC_SHAPE(0, 3, 4)));
}

TEST(every_storage_type_is_read) {
  const ac_value *types = ac_tensors_read(ASSORTED, "types");
  OK(types);
  ck_assert_int_eq(types->count, 11);
  for (int i = 0; i < types->count; i++) {
    const ac_tensor *x = types->items[i]->object;
    ck_assert_str_eq(ac_dtype_name(x->dtype), strcmp(types->keys[i], "int8") == 0 ? "int16" : types->keys[i]);
    NEAR(x->dtype == AC_COMPLEX64 ? ((float *)x->data)[6] : ((const float *)ac_to_host(x, AC_FLOAT32))[3],
         x->dtype == AC_BOOL ? 1 : 3, 0);
  }
}

TEST(other_values_are_stepped_over_unless_asked_for) {
  const ac_value *all = ac_tensors_read(ASSORTED, NULL);
  OK(all);
  ck_assert_int_eq(all->count, 20);
  REFUSED(ac_tensors_read(ASSORTED, "options"), "\"options\" is a pickled argparse.Namespace object");
  REFUSED(ac_tensors_read(ASSORTED, "array"), "a pickled numpy.");
  REFUSED(ac_tensors_read(ASSORTED, "conjugate"), "lazily conjugated");
  REFUSED(ac_tensors_read(ASSORTED, "bsae"), "did you mean \"base\"");
  REFUSED(ac_tensors_read(test_file("formats/refuse/dataset_object.pt"), NULL), "dataset.TensorDataset object");
  REFUSED(ac_tensors_read(test_file("formats/torch/bare_half.pt"), "x"), "read it without the name");
}

TEST(a_changed_storage_is_refused) {
  file_bytes file = load(ASSORTED);
  char *place = memmem(file.data, file.count, (float[]){22, 23}, 8);
  ck_assert(place);
  *place ^= 1;
  REFUSED(ac_tensors_read(store("changed.pt", file.data, file.count), "base"), "CRC error");
}

#define PICKLE(text) ac_pickle_tensors(text, sizeof(text) - 1)
// A view of 6 floats.
#define VIEW(offset, size, stride)                                                                                     \
  PICKLE("ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nFloatStorage\nU\1kU\3cpuK\6tQ" offset size            \
         "\x85" stride "\x85\x89}tR.")

TEST(views_outside_their_storage_are_refused) {
  OK(VIEW("K\1", "K\3", "K\2"));
  REFUSED(VIEW("K\2", "K\3", "K\2"), "reaches outside its storage");
  REFUSED(VIEW("K\0", "K\5", "\x8a\x08\0\0\0\0\0\0\0\x40"), "or overflows");
  REFUSED(VIEW("K\5", "K\3", "J\xff\xff\xff\xff"), "lacks a valid storage, offset, shape or strides");
}

TEST(damaged_and_endless_pickles_are_refused) {
  REFUSED(PICKLE("\x80\2}"), "cut short");
  REFUSED(PICKLE("(\x85."), "takes a value that is not there");
  REFUSED(PICKLE("Nt."), "lacks a mark");
  REFUSED(PICKLE("h\1."), "never stored");
  REFUSED(PICKLE("Nr\xff\xff\xff\x7f."), "memo index out of range");
  REFUSED(PICKLE("I1\n."), "opcode 0x49");
  file_bytes nested = load(test_file("../fuzz/inputs/pickle/refused_nesting"));
  REFUSED(ac_pickle_tensors(nested.data, (int64_t)nested.count), "nested more than 64 deep");
  file_bytes doubled = load(test_file("../fuzz/inputs/pickle/refused_doubling"));
  REFUSED(ac_pickle_tensors(doubled.data, (int64_t)doubled.count), "repeat one another too often");
}
