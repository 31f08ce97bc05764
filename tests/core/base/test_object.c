#include "core/base/file.h"
#include "core/base/random.h"
#include "tests/support/test.h"

TEST(a_scope_releases_all_but_what_is_returned_or_held) {
  int64_t before = ac_object_count();
  ac_scope outer = ac_scope_enter(), inner = ac_scope_enter();
  char *result = ac_text("kept");
  OK(ac_hold(result, ac_text("held")));
  OK(ac_text("dropped"));
  ck_assert_str_eq(ac_scope_return(inner, result), "kept");
  ck_assert_int_eq(ac_object_count(), before + 2);
  ac_scope_leave(outer);
  ck_assert_int_eq(ac_object_count(), before);
}

TEST(a_long_chain_is_released_without_recursion) {
  int64_t before = ac_object_count();
  void *chain = ac_retain(NULL);
  for (int i = 0; i < 500000; i++) {
    ac_scope scope = ac_scope_enter();
    void *link = ac_object_new(0, NULL);
    ac_hold(link, chain);
    ac_assign(&chain, link);
    ac_scope_leave(scope);
  }
  ck_assert_int_eq(ac_object_count(), before + 500000);
  ac_release(chain);
  ck_assert_int_eq(ac_object_count(), before);
}

TEST(an_overflowing_array_is_an_error) { FAILED(ac_array_new(INT64_MAX, 8), "too large"); }

TEST(a_draft_has_its_name_only_once_committed) {
  ac_scope scope = ac_scope_enter();
  fputs("abandoned", ac_draft_open("a.txt")->stream);
  ac_scope_leave(scope);
  ck_assert(!ac_path_exists("a.txt") && !ac_path_exists("a.txt.partial"));
  ac_draft *draft = ac_draft_open("a.txt");
  fputs("whole", draft->stream);
  OK(ac_draft_commit(draft));
  ck_assert_int_eq(ac_input_open("a.txt")->bytes, 5);
  FAILED(ac_draft_open("nowhere/a.txt"), "cannot write nowhere/a.txt");
}

TEST(streams_are_normal_and_independent) {
  ac_stream first = ac_stream_split(ac_stream_named(1, "noise"), 0);
  ac_stream second = ac_stream_split(ac_stream_named(1, "noise"), 1);
  enum { DRAWS = 400000 };
  double mean = 0, square = 0, fourth = 0, product = 0;
  for (int group = 0; group < DRAWS / 4; group++) {
    float a[4], b[4];
    ac_random_normals(first, group, a);
    ac_random_normals(second, group, b);
    for (int i = 0; i < 4; i++) mean += a[i], square += a[i] * a[i], fourth += pow(a[i], 4), product += a[i] * b[i];
  }
  NEAR(mean / DRAWS, 0, 0.007);
  NEAR(square / DRAWS, 1, 0.01);
  NEAR(fourth / DRAWS, 3, 0.07);
  NEAR(product / DRAWS, 0, 0.007);
}
