// Putting names in the order that their numbers count in: f1, f2, f10. The locale has no part in it.
#ifndef AC_BASE_NATURAL_ORDER_H
#define AC_BASE_NATURAL_ORDER_H

#include "core/base/value.h"

typedef enum { AC_NATURAL_ORDER, AC_BYTE_ORDER } ac_name_order;

// Sorts the strings of a list from `first` on, and returns it. The list may be NULL. In natural order, t0.25 comes
// before t0.5, unless names such as r1.1 and r1.10 show that what follows the point is a counter.
ac_value *ac_names_sort(ac_value *list, int first, ac_name_order order);

#endif
