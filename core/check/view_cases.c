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
      {"reshape", reshape, 1, REAL | COMPLEX},
      {"recompute", recomputed, 1, REAL},
      {"permute", permute, 1, REAL | COMPLEX},
      {"slice", slice, 1, REAL | COMPLEX},
      {"select", selection, 1, REAL},
      {"broadcast", broadcast, 1, REAL | COMPLEX},
      {"rearrange", rearrange, 1, REAL},
      {"clone", copy, 1, REAL | COMPLEX},
      {"repeat_interleave", repeat, 1, REAL},
      {"concat", concat, 2, REAL | COMPLEX},
      {"stack", stack, 2, REAL},
      {"real", real_part, 1, COMPLEX},
      {"imag", imaginary_part, 1, COMPLEX},
      {"conj", conjugate, 1, COMPLEX},
      {"complex", from_parts, 2, REAL},
      {"as_complex", from_pairs, 1, REAL},
      {"cast to complex", to_complex, 1, REAL},
      {"cast through double", through_double, 1, REAL | COMPLEX},
      {"move through the host", through_host, 1, REAL | COMPLEX},
  };
  for (int i = 0; i < AC_COUNT(views); i++) {
    for (int kind = REAL; kind <= COMPLEX; kind++) {
      for (ac_case_layout layout = 0; views[i].kinds & kind && layout < AC_LAYOUTS; layout++) {
        const char *name =
            ac_phrase("%s of %s %s", views[i].name, ac_case_layout_name(layout), kind == REAL ? "real" : "complex");
        ac_case_input x = {AC_SHAPE(2, 3, 4), .layout = layout, .is_complex = kind == COMPLEX};
        ac_case_add(table, &(ac_case){name, views[i].run, views[i].count, {x, {x.shape}}});
      }
    }
  }
  ac_case_add(table, &(ac_case){"clone, shared among threads", copy,
                                AC_INPUTS({AC_SHAPE(3, 129, 131), .layout = AC_LAYOUT_TRANSPOSED})});
}
AC_CASES(view, add_view_cases)
