#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "core/buffer.h"
#include "core/json.h"

static int create_parser(void **state)
{
    *state = json_parser_create();
    return 0;
}

static int destroy_parser(void **state)
{
    json_parser_destroy(*state);
    return 0;
}

static void assert_rewritten(struct json_parser *parser, const char *json, const char *expected)
{
    assert_true(json_is_valid(parser, text_of(json)));
    const struct json_node *root = json_parse(parser, text_of(json));
    if (!root)
        fail_msg("%s: %s", json, json_failure(parser));
    struct buffer out = {0};
    json_write(&out, root);
    assert_string_equal(buffer_string(&out), expected);
    buffer_free(&out);
}

static void numbers_stay_as_they_were_written(void **state)
{
    const char *numbers = "[1.10,-0,9223372036854775807,123456789012345678901234567890,1E+400]";
    assert_rewritten(*state, numbers, numbers);
}

static void white_space_goes_and_escapes_are_read(void **state)
{
    assert_rewritten(*state, " { \"a\\u0041\" : [ 1 , true\n, null\t] , \"\" : { } } ",
                     "{\"aA\":[1,true,null],\"\":{}}");
    assert_rewritten(*state, "\"\\ud83d\\ude00\\n\"", "\"\xf0\x9f\x98\x80\\n\"");
    assert_rewritten(*state, " 7 ", "7");
}

static void what_is_not_one_json_value_is_refused(void **state)
{
    static const char *const texts[] = {
        "",       " ",         "1,2",         "1],[2",       "1] [2",    "1]",         "[1",
        "[1}",    "[1,]",      "[,]",         "{\"a\"}",     "{\"a\":}", "{\"a\":1,}", "{a:1}",
        "01",     "1.",        ".5",          "1e",          "+1",       "-",          "1 2",
        "nul",    "nulll",     "True",        "NaN",         "\"a",      "\"a\"\"b\"", "\"\\x\"",
        "\"\t\"", "\"\xff\"",  "\"\\ud83d\"", "\"\\ude00\"", "{}{}",     "]",          "}",
        ":",      "[1 \"a\"]",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (json_parse(*state, text_of(texts[i])) || json_is_valid(*state, text_of(texts[i])))
            fail_msg("accepted %s", texts[i]);
        assert_true(strlen(json_failure(*state)) > 0);
    }
}

static void nesting_is_limited(void **state)
{
    char json[2 * (JSON_DEPTH_MAX + 1)];
    memset(json, '[', sizeof json / 2);
    memset(json + sizeof json / 2, ']', sizeof json / 2);
    assert_non_null(json_parse(*state, (struct text){json + 1, sizeof json - 2}));
    assert_null(json_parse(*state, (struct text){json, sizeof json}));
    assert_true(json_is_valid(*state, (struct text){json + 1, sizeof json - 2}));
    assert_false(json_is_valid(*state, (struct text){json, sizeof json}));
}

static void members_and_elements_are_found_past_nested_values(void **state)
{
    const struct json_node *root = json_parse(*state, text_of("{\"a\":{\"b\":0},\"b\":[[1,2],3]}"));
    const struct json_node *array = json_member(root, text_of("b"));
    assert_true(text_equal(json_element(array, 1)->text, text_of("3")));
    assert_null(json_element(array, 2));
    assert_null(json_member(root, text_of("B")));
    assert_null(json_member(array, text_of("b")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_stay_as_they_were_written),
        cmocka_unit_test(white_space_goes_and_escapes_are_read),
        cmocka_unit_test(what_is_not_one_json_value_is_refused),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(members_and_elements_are_found_past_nested_values),
    };
    return cmocka_run_group_tests(tests, create_parser, destroy_parser);
}
