// Finding one of a list's numbers by its rank.
#include "core/base/sort.h"
#include "tests/support/test.h"

TEST(a_selected_number_is_the_one_that_sorting_puts_there) {
  enum { COUNT = 101 };
  double sorted[COUNT], values[COUNT];
  for (int i = 0; i < COUNT; i++) sorted[i] = values[i] = i == 7 ? INFINITY : i * i * 37 % 43 - 20;
  ac_sort_numbers(sorted, COUNT);
  for (int rank = 0; rank < COUNT; rank++) ck_assert(ac_select_number(values, COUNT, rank) == sorted[rank]);
}
