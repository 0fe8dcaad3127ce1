#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <time.h>

#include "core/calendar.h"
#include "core/hash.h"
#include "core/memory.h"
#include "core/time_pattern.h"

static void every_date_agrees_with_the_c_library(void **state)
{
    (void)state;
    for (int64_t i = 0; i < 200000; i++) {
        int64_t days = i < 150000 ? i - 75000 : (int32_t)hash_integer((uint64_t)i);
        time_t seconds = days * 86400;
        struct tm expected;
        assert_non_null(gmtime_r(&seconds, &expected));

        struct civil_date date = calendar_from_days(days);
        assert_int_equal(date.year, expected.tm_year + 1900);
        assert_int_equal(date.month, expected.tm_mon + 1);
        assert_int_equal(date.day, expected.tm_mday);
        assert_int_equal(calendar_weekday(days), expected.tm_wday);
        assert_int_equal(calendar_day_of_year(days), expected.tm_yday + 1);
        assert_true(calendar_is_valid(date));
        assert_int_equal(calendar_to_days(date), days);
    }
}

static void stored_intervals_read_back_and_order_by_length(void **state)
{
    (void)state;
    struct interval previous = {0};
    for (uint64_t i = 1; i < 30000; i += 3) {
        struct interval interval = {(int32_t)hash_integer(i) >> (8 + i % 24),
                                    (int32_t)hash_integer(i + 1) >> i % 32,
                                    (int64_t)hash_integer(i + 2) >> i % 64};
        struct interval back = interval_unpack(interval_pack(interval));
        assert_memory_equal(&back, &interval, sizeof interval);
        if (interval_length(interval) != interval_length(previous))
            assert_int_equal(interval_pack(interval) < interval_pack(previous),
                             interval_length(interval) < interval_length(previous));
        previous = interval;
    }
}

static void patterns_write_as_the_c_library_does_and_read_back(void **state)
{
    (void)state;
    static const char *const patterns[] = {"%Y-%m-%d %H:%M:%S", "%A %d %B %Y, %I:%M:%S %p",
                                           "%a %b %-d %Y %T",   "%Y %j %T",
                                           "%G-W%V-%u %T",      "%Y %U %w %T",
                                           "%Y %W %w %T"};
    struct arena arena = {0};
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        struct error error;
        const struct time_pattern *pattern =
            time_pattern_compile(&arena, text_of(patterns[i]), NOTATION_STRFTIME, &error);
        for (uint64_t seed = 0; seed < 5000; seed++) {
            time_t seconds = (time_t)(hash_integer(seed) % 20000000000) - 10000000000;
            struct tm fields;
            char expected[64];
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
            assert_true(
                strftime(expected, sizeof expected, patterns[i], gmtime_r(&seconds, &fields)));

            out.length = 0;
            time_pattern_format(&out, pattern, TYPE_TIMESTAMP, seconds * MICROS_PER_SECOND, NULL);
            assert_string_equal(buffer_string(&out), expected);
            int64_t back;
            assert_true(
                time_pattern_parse(pattern, buffer_text(&out), TYPE_TIMESTAMP, NULL, &back));
            assert_int_equal(back, seconds * MICROS_PER_SECOND);
        }
    }
    buffer_free(&out);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_date_agrees_with_the_c_library),
        cmocka_unit_test(stored_intervals_read_back_and_order_by_length),
        cmocka_unit_test(patterns_write_as_the_c_library_does_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
