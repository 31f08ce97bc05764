#include "core/base/registry.h"
#include "tests/support/test.h"

static const ac_option wheel_options[] = {
    {.name = "spokes", .type = AC_OPTION_INTEGER, .fallback = "32", .help = "spokes", AC_AT_LEAST(3)}, {0}};
static const ac_component wheel = {.name = "wire", .kind = "wheel", .help = "a wheel", .options = wheel_options};
AC_REGISTER(wheel)

static const ac_option schema[] = {
    {.name = "width", .type = AC_OPTION_INTEGER, .fallback = "64", .help = "channels", AC_RANGE(1, 100)},
    {.name = "rate", .type = AC_OPTION_NUMBER, .help = "step size", AC_POSITIVE},
    {.name = "modes", .type = AC_OPTION_INTEGER, .help = "kept modes", .list = true, .required = true},
    {.name = "use", .type = AC_OPTION_STRING, .fallback = "\"best\"", .help = "weights", AC_CHOICES("best", "last")},
    {.name = "front", .type = AC_OPTION_COMPONENT, .fallback = "\"wire\"", .help = "a wheel", .kind = "wheel"},
    {0},
};

static ac_value *checked(const char *json) { return ac_options_check(schema, test_json("%s", json), "bike"); }

TEST(defaults_are_filled_and_short_forms_expanded) {
  ck_assert_str_eq(ac_value_to_json(checked("{'modes': 4, 'rate': false}")),
                   "{\"front\":{\"spokes\":32,\"type\":\"wire\"},\"modes\":[4],\"use\":\"best\",\"width\":64}");
}

TEST(a_whole_float_is_an_integer) {
  ac_value *table = ac_value_set(test_json("{'modes': 4}"), "width", ac_value_number(8.0));
  ck_assert_int_eq(ac_get_integer(ac_options_check(schema, table, ""), "width"), 8);
}

TEST(mistakes_name_the_key_and_the_remedy) {
  REFUSED(checked("{'modes': 4, 'widht': 3}"), "bike.widht: unknown key; did you mean \"width\"?");
  REFUSED(checked("{}"), "bike.modes: missing");
  REFUSED(checked("{'modes': [4, 2.5]}"), "bike.modes[2]: expected an integer, got 2.5");
  REFUSED(checked("{'modes': 4, 'width': 101}"), "expected an integer from 1 to 100, got 101");
  REFUSED(checked("{'modes': 4, 'width': false}"), "got false");
  REFUSED(checked("{'modes': 4, 'rate': 0}"), "a number above 0");
  REFUSED(checked("{'modes': 4, 'use': 'lats'}"), "did you mean \"last\"?");
  REFUSED(checked("{'modes': 4, 'front': 'wired'}"), "bike.front: unknown wheel \"wired\"; did you mean \"wire\"?");
  REFUSED(checked("{'modes': 4, 'front': {'spokes': 4}}"), "bike.front.type: missing");
  REFUSED(checked("{'modes': 4, 'front': {'type': 'wire', 'spoke': 4}}"), "bike.front.spoke: unknown key");
}

// Run folders compare this text, so it may not change with the library.
TEST(json_text_is_compact_and_keeps_bytes_that_are_not_utf8) {
  const char *text = "{\"a\":[1,-0.5,1e+17,true,[],{}],\"b\":\"m/s \xb0 \xc2\xb0 \\\"\\\\\\n\\u001b\"}";
  ck_assert_str_eq(ac_value_to_json(ac_value_from_json(text)), text);
  ck_assert_str_eq(ac_value_to_json(ac_value_from_json(" {\"a\": null, \"b\": 2.0} ")), "{\"b\":2}");
  static const char *const malformed[] = {"", "[1", "[1 2]", "1 2", "{} x", "[NaN]", "-Infinity", "[\"a", "{\"a\"}"};
  for (int i = 0; i < AC_COUNT(malformed); i++) REFUSED(ac_value_from_json(malformed[i]), "malformed");
}

TEST(json_keeps_every_bit_of_a_number) {
  ac_value *list = ac_value_append(ac_value_list(), ac_value_number(nextafter(0.1, 1)));
  ck_assert(ac_value_from_json(ac_value_to_json(list))->items[0]->number == nextafter(0.1, 1));
  REFUSED(ac_value_from_json("{\"a\": }"), "malformed");
  FAILED(ac_value_to_json(ac_value_number(NAN)), "finite");
}
