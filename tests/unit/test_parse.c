#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/calendar.h"
#include "core/format.h"
#include "core/hash.h"
#include "core/parse.h"

enum { TRIALS = 20000 };

static struct buffer out;

static int forget_text(void **state)
{
    (void)state;
    buffer_free(&out);
    return 0;
}

static const char *spelled(void (*format)(struct buffer *, struct type, struct value),
                           struct type type, struct value value)
{
    out.length = 0;
    format(&out, type, value);
    return buffer_string(&out);
}

static struct value parsed(const char *text, struct type type)
{
    struct value value;
    if (parse_value(text_of(text), type, NULL, &value) != PARSE_OK)
        fail_msg("cannot read %s as %s", text, type_name(type).text);
    return value;
}

static void assert_reads_back(struct type type, struct value value)
{
    struct value back = parsed(spelled(format_text, type, value), type);
    if (value_compare(type_storage(type), value, back) != 0)
        fail_msg("%s changed as %s", buffer_string(&out), type_name(type).text);
}

static void exact_numbers_read_back(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < TRIALS; i++) {
        unsigned precision = 1 + i % DECIMAL_DIGITS_MAX;
        struct type type = type_decimal(precision, hash_integer(i) % (precision + 1));
        int128 bits = (int128)((uint128)hash_integer(i) << 64 | hash_integer(~i)) >> i % 127;
        assert_reads_back(type, number_to_value(type, bits % POWERS_OF_TEN[precision]));
        assert_reads_back(type_of(TYPE_HUGEINT), (struct value){.wide = bits});
        assert_reads_back(type_of(TYPE_BIGINT), (struct value){.integer = (int64_t)bits});
    }
}

static void integers_stop_at_the_ends_of_their_types(void **state)
{
    (void)state;
    for (enum type_id id = TYPE_TINYINT; id <= TYPE_HUGEINT; id++) {
        struct type type = type_of(id);
        const int128 ends[] = {number_range(type).min, number_range(type).max};
        for (size_t i = 0; i < COUNT_OF(ends); i++) {
            assert_reads_back(type, number_to_value(type, ends[i]));
            out.bytes[out.length - 1]++; /* each end's last digit is 7 or 8 */
            struct value value;
            assert_int_equal(parse_value(buffer_text(&out), type, NULL, &value),
                             PARSE_OUT_OF_RANGE);
        }
    }
}

static void times_read_back(void **state)
{
    (void)state;
    for (uint64_t i = 1; i < TRIALS; i++) {
        int64_t time = (int64_t)hash_integer(i) >> (1 + i % 24);
        struct interval interval = {(int32_t)time >> 12, (int32_t)(time >> 40), time / (int64_t)i};
        assert_reads_back(type_of(TYPE_TIMESTAMP), (struct value){.integer = time});
        assert_reads_back(type_of(TYPE_DATE), (struct value){.integer = (int32_t)time});
        assert_reads_back(type_of(TYPE_TIME), (struct value){.integer = timestamp_time(time)});
        assert_reads_back(type_of(TYPE_INTERVAL), (struct value){.wide = interval_pack(interval)});
    }
}

static int significant_digits(const char *text)
{
    int count = 0, last = 0;
    for (; *text && *text != 'e'; text++) {
        count += (*text >= '1' && *text <= '9') || (*text == '0' && count > 0);
        if (*text >= '1' && *text <= '9')
            last = count;
    }
    return last;
}

static void assert_shortest(enum type_id id, double real)
{
    if (!isfinite(real))
        return;
    assert_reads_back(type_of(id), (struct value){.real = real});
    int digits = significant_digits(buffer_string(&out));
    if (digits < 2)
        return;
    char shorter[400];
    snprintf(shorter, sizeof shorter, "%.*e", digits - 2, real);
    if (real == (id == TYPE_FLOAT ? strtof(shorter, NULL) : strtod(shorter, NULL)))
        fail_msg("%s would do for %s", shorter, buffer_string(&out));
}

static void reals_read_back_from_the_fewest_digits(void **state)
{
    (void)state;
    for (uint64_t i = 1; i < TRIALS; i++) {
        uint64_t bits = hash_integer(i);
        const double reals[] = {real_from_ordered((int64_t)bits), (double)(bits >> 40) / 100,
                                (double)(bits >> i % 64) / (double)i,
                                ldexp(1, (int)(i % 2100) - 1076)};
        for (size_t j = 0; j < COUNT_OF(reals); j++) {
            assert_shortest(TYPE_DOUBLE, reals[j]);
            assert_shortest(TYPE_FLOAT, (float)reals[j]);
        }
    }
}

static void reals_are_read_as_the_c_library_reads_them(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < TRIALS; i++) {
        char text[64];
        snprintf(text, sizeof text, "%.*f", (int)(i % 17),
                 (double)(hash_integer(i) >> i % 61) / 1e9);
        assert_true(parsed(text, type_of(TYPE_DOUBLE)).real == strtod(text, NULL));
        assert_true(parsed(text, type_of(TYPE_FLOAT)).real == strtof(text, NULL));
    }
}

static void a_timestamp_with_an_offset_moves_to_the_zone(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct error error;
    const struct timezone *zone = timezone_open(&arena, "America/New_York", &error);
    static const char *const cases[][2] = {
        {"2024-07-01 12:00:00", "2024-07-01 12:00:00"},
        {"2024-07-01T12:00:00Z", "2024-07-01 08:00:00"},
        {"2024-01-01 12:00:00.5+05:30", "2024-01-01 01:30:00.5"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct value value;
        assert_int_equal(parse_value(text_of(cases[i][0]), type_of(TYPE_TIMESTAMP), zone, &value),
                         PARSE_OK);
        assert_string_equal(spelled(format_text, type_of(TYPE_TIMESTAMP), value), cases[i][1]);
    }
    arena_free(&arena);
}

static void assert_json(struct type type, const char *text, const char *expected)
{
    bool is_text = type_storage(type) == STORAGE_TEXT;
    struct value value = is_text ? (struct value){.text = text_of(text)} : parsed(text, type);
    assert_string_equal(spelled(format_json, type, value), expected);
}

static void json_is_valid_and_stays_on_one_line(void **state)
{
    (void)state;
    assert_json(type_decimal(2, 2), "-.5", "-0.50");
    assert_json(type_of(TYPE_DOUBLE), "-inf", "null");
    assert_json(type_of(TYPE_TIMESTAMP), "2024-02-29 01:02:03.40", "\"2024-02-29T01:02:03.4\"");
    assert_json(type_of(TYPE_TEXT), "a\"\\\n\x01é", "\"a\\\"\\\\\\n\\u0001é\"");
    assert_json(type_of(TYPE_JSON), "[1,\r\n2]", "[1,  2]");
}

static void a_literal_is_short_and_printable(void **state)
{
    (void)state;
    struct type text = type_of(TYPE_TEXT), date = type_of(TYPE_DATE);
    assert_string_equal(spelled(format_literal, text, (struct value){.text = text_of("it's\n")}),
                        "'it''s\\x0A'");
    assert_string_equal(spelled(format_literal, date, parsed("2024-2-9", date)),
                        "DATE '2024-02-09'");

    struct buffer lengthy = {0};
    for (int i = 0; i < 100; i++)
        buffer_append_string(&lengthy, "中");
    const char *literal =
        spelled(format_literal, text, (struct value){.text = buffer_text(&lengthy)});
    assert_string_equal(literal + 1 + 26 * strlen("中"), "中...'");
    buffer_free(&lengthy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_numbers_read_back),
        cmocka_unit_test(integers_stop_at_the_ends_of_their_types),
        cmocka_unit_test(times_read_back),
        cmocka_unit_test(reals_read_back_from_the_fewest_digits),
        cmocka_unit_test(reals_are_read_as_the_c_library_reads_them),
        cmocka_unit_test(a_timestamp_with_an_offset_moves_to_the_zone),
        cmocka_unit_test(json_is_valid_and_stays_on_one_line),
        cmocka_unit_test(a_literal_is_short_and_printable),
    };
    return cmocka_run_group_tests(tests, NULL, forget_text);
}
