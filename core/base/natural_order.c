#include "core/base/natural_order.h"

#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789";

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// These two compare the numbers at the start of two texts, of any length, and pass over them.
static int compare_wholes(const char **a, const char **b) {
  *a += strspn(*a, "0");
  *b += strspn(*b, "0");
  size_t own = strspn(*a, DIGITS), other = strspn(*b, DIGITS);
  int order = own == other ? strncmp(*a, *b, own) : own < other ? -1 : 1;
  *a += own;
  *b += other;
  return order;
}

static int compare_fractions(const char **a, const char **b) {
  if (**a == '.' && is_digit((*a)[1])) ++*a;
  if (**b == '.' && is_digit((*b)[1])) ++*b;
  while (is_digit(**a) || is_digit(**b)) {
    int own = is_digit(**a) ? *(*a)++ : '0';
    int other = is_digit(**b) ? *(*b)++ : '0';
    if (own != other) return own - other;
  }
  return 0;
}

static int compare_names(const char *a, const char *b, bool with_fractions) {
  while (*a || *b) {
    int order = 0;
    if (is_digit(*a) && is_digit(*b)) {
      order = compare_wholes(&a, &b);
      if (!order && with_fractions) order = compare_fractions(&a, &b);
    } else {
      order = (unsigned char)*a++ - (unsigned char)*b++;
    }
    if (order) return order;
  }
  return 0;
}

static const char *text_of(const void *item) { return (*(const ac_value *const *)item)->string; }

static int by_bytes(const void *a, const void *b) { return strcmp(text_of(a), text_of(b)); }

static int by_decimals(const void *a, const void *b) {
  int order = compare_names(text_of(a), text_of(b), true);
  return order ? order : by_bytes(a, b);
}

static int by_counters(const void *a, const void *b) {
  int order = compare_names(text_of(a), text_of(b), false);
  return order ? order : by_bytes(a, b);
}

ac_value *ac_names_sort(ac_value *list, int first, ac_name_order order) {
  if (!list || list->count <= first) return list;
  ac_value **items = list->items + first;
  size_t count = (size_t)(list->count - first);
  qsort((void *)items, count, sizeof *items, order == AC_BYTE_ORDER ? by_bytes : by_decimals);
  for (size_t i = 1; order == AC_NATURAL_ORDER && i < count; i++) {
    if (compare_names(items[i - 1]->string, items[i]->string, true) != 0) continue;
    qsort((void *)items, count, sizeof *items, by_counters);
    break;
  }
  return list;
}
