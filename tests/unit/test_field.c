#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "core/format.h"
#include "core/timezone.h"
#include "ingest/values/field.h"

/* One column under some options. An expectation that starts with '!' is part of an error. */
struct fixture {
    struct column column;
    struct table_schema table;
    struct field_parser *parser;
    struct arena arena;
    struct value value;
    struct error error;
};

static void declare(struct fixture *f, struct type type, struct text_options options)
{
    field_parser_destroy(f->parser);
    f->column.name = "c";
    f->column.type = type;
    f->table.columns = &f->column;
    f->table.column_count = 1;
    f->table.text = options;
    f->parser = field_parser_create(&f->table, &f->error);
    assert_non_null(f->parser);
}

static void check(struct fixture *f, bool ok, const char *input, const char *expected)
{
    struct buffer shown = {0};
    if (ok)
        format_text(&shown, f->column.type, f->value);
    const char *actual = ok ? buffer_string(&shown) : f->error.message;
    if (expected[0] == '!' ? ok || !strstr(actual, expected + 1) : strcmp(actual, expected) != 0)
        fail_msg("%s gave %s, not %s", input, actual, expected);
    buffer_free(&shown);
}

static void reads(struct fixture *f, const char *input, const char *expected)
{
    check(f, field_from_text(f->parser, 0, text_of(input), false, &f->value, &f->error), input,
          expected);
}

static const struct text_options DEFAULTS;

static void integers_are_exact_or_refused(void **state)
{
    struct fixture *f = *state;
    declare(f, type_of(TYPE_BIGINT), DEFAULTS);
    reads(f, " 42\u00a0", "42");
    reads(f, "+007", "7");
    reads(f, "１２", "12");
    reads(f, "\u221212", "-12");
    reads(f, "17850.0", "17850");
    reads(f, "2,00", "2");
    reads(f, "1,234,567", "1234567");
    reads(f, "12,34,567", "1234567");
    reads(f, "1 234", "1234");
    reads(f, "1.25e2", "125");
    reads(f, "-9223372036854775808", "-9223372036854775808");
    reads(f, "9223372036854775808", "!out of range for BIGINT");
    reads(f, "1.5", "!not a whole number");
    reads(f, "1,234", "!decimal = ");
    reads(f, "1.000", "!decimal = ");
    reads(f, "2.10381E+18", "!spreadsheet");
    reads(f, "1 2", "!not a valid BIGINT");
    reads(f, "1,2,3", "!not a valid BIGINT");
    reads(f, "0x10", "!not a valid BIGINT");
    reads(f, "2万+", "!column c: '2万+'");
    reads(f, "-", "!not a valid");
}

static void decimal_marks_are_read_where_only_one_reading_exists(void **state)
{
    struct fixture *f = *state;
    declare(f, type_decimal(12, 2), DEFAULTS);
    reads(f, "261,96", "261.96");
    reads(f, "1.234,5", "1234.50");
    reads(f, "1,234.5", "1234.50");
    reads(f, "1'234.50", "1234.50");
    reads(f, ".5", "0.50");
    reads(f, "0,120", "0.12");
    reads(f, "1.230", "!decimal = ");
    reads(f, "0.125", "!more decimal places");
    reads(f, "12345678901", "!out of range");

    declare(f, type_of(TYPE_DOUBLE), DEFAULTS);
    reads(f, "1.234", "1.234");
    reads(f, "1,234", "!decimal = ");
    reads(f, "1,5E-1", "0.15");
    reads(f, "NaN", "nan");
    reads(f, "1e999", "!out of range");
}

static void the_decimal_option_settles_the_rest(void **state)
{
    struct fixture *f = *state;
    declare(f, type_of(TYPE_DOUBLE), (struct text_options){.decimal = ","});
    reads(f, "1,234", "1.234");
    reads(f, "1.234", "1234.0");
    reads(f, "1.5", "!`decimal` option");
    check(f, field_from_number(f->parser, 0, text_of("1.234"), &f->value, &f->error), "", "1.234");
    declare(f, type_of(TYPE_INTEGER), (struct text_options){.decimal = "."});
    reads(f, "1,234", "1234");
    reads(f, "1.000", "1");
}

static void spellings_of_null_are_text_in_a_text_column(void **state)
{
    struct fixture *f = *state;
    declare(f, type_of(TYPE_INTEGER), (struct text_options){.null = "-1"});
    for (const char *const *word = (const char *[]){"", " ", "\\N", "NULL", "NA", "-1", NULL};
         *word; word++) {
        reads(f, *word, "NULL");
        assert_true(f->value.is_null);
    }
    declare(f, type_of(TYPE_TEXT), (struct text_options){.null = "\\N"});
    reads(f, "NA", "NA");
    reads(f, " a ", " a ");
    reads(f, "\\N", "NULL");
    check(f, field_from_text(f->parser, 0, text_of("\\N"), true, &f->value, &f->error), "", "\\N");
    f->column.not_null = true;
    reads(f, "", "!NOT NULL");
}

static void truth_values_have_many_spellings(void **state)
{
    struct fixture *f = *state;
    declare(f, type_of(TYPE_BOOLEAN), DEFAULTS);
    reads(f, "True", "true");
    reads(f, "N", "false");
    reads(f, "是", "true");
    reads(f, "2", "!not a valid BOOLEAN");
}

static void dates_are_read_but_never_guessed(void **state)
{
    struct fixture *f = *state;
    declare(f, type_of(TYPE_DATE), DEFAULTS);
    for (const char *const *date =
             (const char *[]){"2019-02-25", "2019/2/25", "20190225", "25.02.2019", "2/25/2019",
                              "2019年2月25日", "25-Feb-2019", "Monday, February 25th, 2019",
                              "2019-02-25 00:00:00", "2019-02-25T00:00:00Z", "1551052800", NULL};
         *date; date++)
        reads(f, *date, "2019-02-25");
    reads(f, "02/02/2024", "2024-02-02");
    reads(f, "01/02/2024", "!date_format");
    reads(f, "25/02/19", "!date_format");
    reads(f, "2019-02-29", "!not a day");
    reads(f, "2019-02-25 10:00", "!TIMESTAMP");
    reads(f, "43521", "!day number");

    declare(f, type_of(TYPE_TIMESTAMP), (struct text_options){.date_format = "%d/%m/%Y"});
    reads(f, "01/02/2024", "2024-02-01 00:00:00");
    reads(f, "1/2/2024 6:23 PM", "2024-02-01 18:23:00");
    reads(f, "2024-02-01 10:00", "2024-02-01 10:00:00");
    reads(f, "02/25/2024", "!does not match");
    declare(f, type_of(TYPE_DATE), (struct text_options){.date_format = "DD.MM.YYYY"});
    reads(f, "08.11.2016", "2016-11-08");
}

static void times_of_day_take_either_clock(void **state)
{
    struct fixture *f = *state;
    declare(f, type_of(TYPE_TIME), DEFAULTS);
    reads(f, "8:18", "08:18:00");
    reads(f, "12:05 PM", "12:05:00");
    reads(f, "12:05\u202fam", "00:05:00");
    reads(f, "下午 6:23:01.5", "18:23:01.5");
    reads(f, "13:00 PM", "!not a valid TIME");
    reads(f, "10:6", "!not a valid TIME");
    reads(f, "25:00", "!not a valid TIME");
}

static void instants_move_to_the_zone_of_the_pipeline(void **state)
{
    struct fixture *f = *state;
    f->table.timezone = timezone_open(&f->arena, "Asia/Shanghai", &f->error);
    declare(f, type_of(TYPE_TIMESTAMP), DEFAULTS);
    for (const char *const *time =
             (const char *[]){"2017/11/26 9:00", "2017-11-26T01:00:00Z", "2017-11-26 01:00:00 UTC",
                              "2017-11-25 20:00:00-05:00", "Sun, 26 Nov 2017 01:00:00 GMT",
                              "26/Nov/2017:09:00:00 +0800", "2017年11月26日 9时0分", "1511658000",
                              "1511658000000", "1511658000000000000", "20171126090000", NULL};
         *time; time++)
        reads(f, *time, "2017-11-26 09:00:00");
    reads(f, "1511658000.25", "2017-11-26 09:00:00.25");
    reads(f, "15", "!plausible");
    reads(f, "151165800", "!plausible");
    reads(f, "2017-11-26 09:00 CST", "!time zone");

    declare(f, type_of(TYPE_TIMESTAMP), (struct text_options){.epoch = "s"});
    reads(f, "151165800", "1974-10-16 22:30:00");
    reads(f, "15", "!plausible");
    reads(f, "1511658000000", "!plausible");
}

static void lists_and_maps_are_json_or_plain(void **state)
{
    struct fixture *f = *state;
    declare(f, type_list(&f->arena, type_of(TYPE_INTEGER)), DEFAULTS);
    reads(f, "[3, null, \"1\"]", "[3, NULL, 1]");
    reads(f, "3,1", "[3, 1]");
    reads(f, "{3, NULL}", "[3, NULL]");
    reads(f, "[]", "[]");
    reads(f, "[1.5]", "!whole number");
    reads(f, "[1,2", "!not a valid");

    declare(f, type_map(&f->arena, type_of(TYPE_TEXT), type_of(TYPE_TEXT)), DEFAULTS);
    reads(f, "os:ios,brand:x", "{os=ios, brand=x}");
    reads(f, "{\"os\": \"ios\", \"n\": 1}", "{os=ios, n=1}");
    reads(f, "{'os': 'ios'}", "{os=ios}");
    reads(f, "a:1,a:2", "!same key twice");
    reads(f, "a:1,b", "!key:value");

    declare(f, type_of(TYPE_JSON), DEFAULTS);
    reads(f, "{\"a\": 1}", "{\"a\": 1}");
    reads(f, "{\"a\": 1", "!not a valid JSON");
}

static void the_numbers_of_records_are_not_rounded_either(void **state)
{
    struct fixture *f = *state;
    declare(f, type_of(TYPE_BIGINT), DEFAULTS);
    check(f, field_from_real(f->parser, 0, 17850.0, &f->value, &f->error), "", "17850");
    check(f, field_from_real(f->parser, 0, 0.5, &f->value, &f->error), "", "!whole number");
    check(f, field_from_real(f->parser, 0, 0x1p60, &f->value, &f->error), "", "!exact");
    declare(f, type_decimal(5, 2), DEFAULTS);
    check(f, field_from_real(f->parser, 0, 47.02, &f->value, &f->error), "", "47.02");
    check(f, field_from_integer(f->parser, 0, 47, &f->value, &f->error), "", "47.00");
    check(f, field_from_integer(f->parser, 0, 1000, &f->value, &f->error), "", "!out of range");
}

static void a_masked_value_has_one_digest_however_it_came(void **state)
{
    struct fixture *f = *state;
    setenv("TALLY_MASK_KEY", "key", 1);
    f->column.masked = true;
    declare(f, type_of(TYPE_TEXT), DEFAULTS);
    reads(f, "The quick brown fox jumps over the lazy dog",
          "f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8");
    assert_true(field_from_integer(f->parser, 0, 4041, &f->value, &f->error));
    reads(f, "4041", arena_string(&f->arena, f->value.text));
}

static int set_up(void **state)
{
    *state = memory_zeroed(1, sizeof(struct fixture));
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    field_parser_destroy(f->parser);
    arena_free(&f->arena);
    memory_free(f);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(integers_are_exact_or_refused),
        TEST(decimal_marks_are_read_where_only_one_reading_exists),
        TEST(the_decimal_option_settles_the_rest),
        TEST(spellings_of_null_are_text_in_a_text_column),
        TEST(truth_values_have_many_spellings),
        TEST(dates_are_read_but_never_guessed),
        TEST(times_of_day_take_either_clock),
        TEST(instants_move_to_the_zone_of_the_pipeline),
        TEST(lists_and_maps_are_json_or_plain),
        TEST(the_numbers_of_records_are_not_rounded_either),
        TEST(a_masked_value_has_one_digest_however_it_came),
    };
    return cmocka_run_group_tests_name("field", tests, NULL, NULL);
}
