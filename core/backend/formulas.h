// Every pointwise op, with its derivatives. The list makes the kernels, the ops, their bindings and their test cases.
#ifndef AC_BACKEND_FORMULAS_H
#define AC_BACKEND_FORMULAS_H

#include "core/backend/scalar_math.h"

typedef enum {
  AC_LINEAR,   // keeps an integer type; its derivatives are constants
  AC_EXACT,    // keeps an integer type
  AC_FLOATING, // turns integers into float32
  AC_TEST,     // gives bool, and has no gradient
} ac_formula_class;

// X(name, arguments, class, value, d value / d a, d value / d b)
// clang-format off
#define AC_FORMULAS(X)                                                                                                 \
  X(negate,        1, AC_LINEAR,   -a,                        -1,                                      0)              \
  X(abs,           1, AC_EXACT,    AC_MATH(abs)(a),           (a > 0) - (a < 0),                       0)              \
  X(relu,          1, AC_EXACT,    a < 0 ? 0 : a,             a > 0,                                   0)              \
  X(exp,           1, AC_FLOATING, AC_MATH(exp)(a),           AC_MATH(exp)(a),                         0)              \
  X(log,           1, AC_FLOATING, AC_MATH(log)(a),           1 / a,                                   0)              \
  X(sqrt,          1, AC_FLOATING, AC_MATH(sqrt)(a),          1 / (2 * AC_MATH(sqrt)(a)),              0)              \
  X(sin,           1, AC_FLOATING, AC_MATH(sin)(a),           AC_MATH(cos)(a),                         0)              \
  X(cos,           1, AC_FLOATING, AC_MATH(cos)(a),           -AC_MATH(sin)(a),                        0)              \
  X(tanh,          1, AC_FLOATING, AC_MATH(tanh)(a),          1 - AC_MATH(tanh)(a) * AC_MATH(tanh)(a), 0)              \
  X(gelu,          1, AC_FLOATING, AC_MATH(gelu)(a),          AC_MATH(gelu_slope)(a),                  0)              \
  X(sigmoid,       1, AC_FLOATING, AC_MATH(sigmoid)(a),       AC_MATH(sigmoid)(a) * (1 - AC_MATH(sigmoid)(a)), 0)      \
  X(silu,          1, AC_FLOATING, a * AC_MATH(sigmoid)(a),                                                            \
                                   AC_MATH(sigmoid)(a) * (1 + a * (1 - AC_MATH(sigmoid)(a))),          0)              \
  X(isnan,         1, AC_TEST,     a != a,                    0,                                       0)              \
  X(add,           2, AC_LINEAR,   a + b,                     1,                                       1)              \
  X(subtract,      2, AC_LINEAR,   a - b,                     1,                                       -1)             \
  X(multiply,      2, AC_EXACT,    a * b,                     b,                                       a)              \
  X(divide,        2, AC_FLOATING, a / b,                     1 / b,                                   -a / b / b)     \
  X(power,         2, AC_FLOATING, AC_MATH(pow)(a, b),        b == 0 ? 0 : b * AC_MATH(pow)(a, b - 1),                 \
                                   a == 0 ? 0 : AC_MATH(pow)(a, b) * AC_MATH(log)(a))                                  \
  X(maximum,       2, AC_EXACT,    a >= b || a != a ? a : b,  a >= b,                                  a < b)          \
  X(minimum,       2, AC_EXACT,    a <= b || a != a ? a : b,  a <= b,                                  a > b)          \
  X(fill_missing,  2, AC_EXACT,    a != a ? b : a,            a == a,                                  a != a)         \
  X(missing_like,  2, AC_FLOATING, b != b ? b : a,            b == b,                                  0)              \
  X(equal,         2, AC_TEST,     a == b,                    0,                                       0)              \
  X(less,          2, AC_TEST,     a < b,                     0,                                       0)              \
  X(less_equal,    2, AC_TEST,     a <= b,                    0,                                       0)              \
  X(greater,       2, AC_TEST,     a > b,                     0,                                       0)              \
  X(greater_equal, 2, AC_TEST,     a >= b,                    0,                                       0)
// clang-format on

#define AC_FORMULA_ENUM(name, ...) AC_FORMULA_##name,
typedef enum { AC_NO_FORMULA, AC_FORMULAS(AC_FORMULA_ENUM) AC_FORMULA_END } ac_formula;

#endif
