// Replays the fuzzers' starting inputs and findings. Those named valid_* must be accepted, and refused_* refused.
#include "core/readers/paths.h"
#include "tests/core/store/tensor_file_checks.h"
#include "tests/fuzz/targets.h"

TEST(kept_inputs_and_their_beginnings_are_accepted_or_refused_with_a_reason) {
  for (int target = 0; target < AC_COUNT(fuzz_targets); target++) {
    const ac_value *paths =
        ac_folder_list(test_file(ac_text("../fuzz/inputs/%s", fuzz_targets[target].name)), AC_BYTE_ORDER);
    OK(paths && paths->count);
    for (int i = 0; i < paths->count; i++) {
      const char *path = paths->items[i]->string;
      file_bytes file = load(path);
      bool accepted = fuzz_run(target, file.data, file.count);
      if (strstr(path, "/valid_")) ck_assert_msg(accepted, "%s: %s", path, ac_error_message());
      if (strstr(path, "/refused_")) ck_assert_msg(!accepted, "%s was accepted", path);
      for (size_t count = 0; count < AC_MIN(file.count, 300); count++) fuzz_run(target, file.data, count);
    }
  }
}
