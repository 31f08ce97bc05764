// Cases for the ops that move elements without arithmetic: views, copies and the parts of complex numbers.
#include "core/check/cases.h"

// Defines a case's function of x, which is [2, 3, 4], and y, which is [2, 3, 4] too unless the case says otherwise.
#define VIEW(name, expression)                                                                                         \
  static ac_tensor *name(ac_tensor *const *inputs, const int *settings) {                                              \
    ac_tensor *x = inputs[0], *y = inputs[1];                                                                          \
    (void)y, (void)settings;                                                                                           \
    return expression;                                                                                                 \
  }

VIEW(reshape, ac_reshape(x, AC_SHAPE(3, -1, 2)))
VIEW(permute, ac_permute(x, (int[]){2, 0, -2}))
VIEW(slice, ac_slice(x, 1, 1, 2))
VIEW(selection, ac_select(x, -1, 2))
VIEW(broadcast, ac_broadcast_to(ac_reshape_axes(x, 1, 1, AC_SHAPE(1)), AC_SHAPE(2, 2, 3, 3, 4)))
VIEW(rearrange, ac_rearrange(x, "a b c -> (c a) 1 b", NULL, 0))
VIEW(copy, ac_clone(x))
VIEW(repeat, ac_repeat_interleave(x, 1, 3))
VIEW(concat, ac_concat(AC_TENSORS(x, ac_slice(y, 1, 0, 2), x), 1))
VIEW(stack, ac_stack(AC_TENSORS(x, y), -1))
VIEW(real_part, ac_real(x))
VIEW(imaginary_part, ac_imag(x))
VIEW(conjugate, ac_conj(x))
VIEW(from_parts, ac_complex(x, ac_select(y, 0, 1)))
VIEW(from_pairs, ac_as_complex(ac_slice(x, -1, 1, 2)))
VIEW(to_complex, ac_cast(x, ac_dtype_complex(x->dtype)))
VIEW(through_double, ac_cast(ac_cast(x, ac_dtype_promote(x->dtype, AC_FLOAT64)), x->dtype))
static ac_tensor *square(const void *context, ac_tensor *x) { return (void)context, ac_multiply(x, x); }
VIEW(recomputed, ac_add(ac_recompute(square, NULL, x), x))
VIEW(through_host, ac_to(ac_clone(ac_to(x, ac_cpu())), x->device))

enum { REAL = 1, COMPLEX = 2 };

static void add_view_cases(ac_case_table *table) {
  static const struct {
    const char *name;
    ac_tensor *(*run)(ac_tensor *const *inputs, const int *settings);
    int count, kinds;
  } views[] = {
      {.name = "reshape", .run = reshape, .count = 1, .kinds = REAL | COMPLEX},
      {.name = "recompute", .run = recomputed, .count = 1, .kinds = REAL},
      {.name = "permute", .run = permute, .count = 1, .kinds = REAL | COMPLEX},
      {.name = "slice", .run = slice, .count = 1, .kinds = REAL | COMPLEX},
      {.name = "select", .run = selection, .count = 1, .kinds = REAL},
      {.name = "broadcast", .run = broadcast, .count = 1, .kinds = REAL | COMPLEX},
      {.name = "rearrange", .run = rearrange, .count = 1, .kinds = REAL},
      {.name = "clone", .run = copy, .count = 1, .kinds = REAL | COMPLEX},
      {.name = "repeat_interleave", .run = repeat, .count = 1, .kinds = REAL},
      {.name = "concat", .run = concat, .count = 2, .kinds = REAL | COMPLEX},
      {.name = "stack", .run = stack, .count = 2, .kinds = REAL},
      {.name = "real", .run = real_part, .count = 1, .kinds = COMPLEX},
      {.name = "imag", .run = imaginary_part, .count = 1, .kinds = COMPLEX},
      {.name = "conj", .run = conjugate, .count = 1, .kinds = COMPLEX},
      {.name = "complex", .run = from_parts, .count = 2, .kinds = REAL},
      {.name = "as_complex", .run = from_pairs, .count = 1, .kinds = REAL},
      {.name = "cast to complex", .run = to_complex, .count = 1, .kinds = REAL},
      {.name = "cast through double", .run = through_double, .count = 1, .kinds = REAL | COMPLEX},
      {.name = "move through the host", .run = through_host, .count = 1, .kinds = REAL | COMPLEX},
  };
  for (int i = 0; i < AC_COUNT(views); i++) {
    for (int kind = REAL; kind <= COMPLEX; kind++) {
      for (ac_case_layout layout = 0; views[i].kinds & kind && layout < AC_LAYOUTS; layout++) {
        const char *name =
            ac_phrase("%s of %s %s", views[i].name, ac_case_layout_name(layout), kind == REAL ? "real" : "complex");
        ac_case_input x = {.shape = AC_SHAPE(2, 3, 4), .layout = layout, .is_complex = kind == COMPLEX};
        ac_case_add(
            table,
            &(ac_case){.name = name, .run = views[i].run, .count = views[i].count, .inputs = {x, {.shape = x.shape}}});
      }
    }
  }
  ac_case_add(table, &(ac_case){.name = "clone, shared among threads",
                                .run = copy,
                                AC_INPUTS({.shape = AC_SHAPE(3, 129, 131), .layout = AC_LAYOUT_TRANSPOSED})});
}
AC_CASES(view, add_view_cases)
