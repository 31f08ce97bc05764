// The core in a host program that has chosen a locale with a decimal comma.
#include <stdlib.h>

#include "core/base/c_locale.h"
#include "core/base/csv.h"
#include "core/base/file.h"
#include "core/base/yaml.h"
#include "core/model/checkpoint.h"
#include "core/plot/plot.h"
#include "tests/support/test.h"

static bool choose_comma(void) {
  // NOLINTNEXTLINE(cert-env33-c): the command is fixed
  bool made = system("localedef -i de_DE -f ISO-8859-1 ./de_DE >/dev/null 2>&1") == 0;
  bool chosen = made && setenv("LOCPATH", ".", 1) == 0 && setlocale(LC_NUMERIC, "de_DE");
  unsetenv("LOCPATH"); // with it, glibc's newlocale leaks
  return chosen;
}

static void check_files(void) {
  ac_draft *draft = ac_draft_open("figures.yaml");
  OK(draft);
  fputs("std: ", draft->stream);
  ac_csv_number(draft->stream, 2.5e-3, '\n');
  OK(ac_draft_commit(draft));
  const ac_value *figures = ac_yaml_read("figures.yaml");
  ck_assert_str_eq(ac_get_string(figures, "std"), "0.0025");
  NEAR(ac_get_number(figures, "std"), 2.5e-3, 0);
  ck_assert_str_eq(ac_value_to_json(ac_value_from_json("[0.5,1.25]")), "[0.5,1.25]");
}

TEST(numbers_keep_their_point_and_the_host_its_comma) {
  if (!choose_comma()) {
    test_skip("localedef cannot make de_DE; install the package locales");
    return;
  }
  check_files();
  const ac_model *model = ac_checkpoint_load(test_file("checkpoints/format_1/calibrated.h5"), ac_cpu());
  OK(model);
  ck_assert_str_eq(ac_value_describe(ac_value_get(model->calibration, "levels")), "{ 0.5, 0.9 }");
  ck_assert_str_eq(ac_text("level %g", 0.5), "level 0.5");
  REFUSED(ac_refuse("got %g", 0.5), "got 0.5");
  ac_tick ticks[AC_MOST_TICKS];
  ck_assert_int_eq(ac_ticks_of_range(0, 1, 2, ticks), 3);
  ck_assert_str_eq(ticks[1].text, "0.5");
  char own[8];
  snprintf(own, sizeof own, "%g", 0.5);
  setlocale(LC_NUMERIC, "C");
  ck_assert_str_eq(own, "0,5");
}
