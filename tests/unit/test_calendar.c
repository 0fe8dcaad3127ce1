#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <time.h>
#include <unicode/ucal.h>
#include <unicode/ustring.h>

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

static int64_t icu_offset(const UCalendar *calendar)
{
    UErrorCode status = U_ZERO_ERROR;
    int64_t millis = ucal_get(calendar, UCAL_ZONE_OFFSET, &status) +
                     ucal_get(calendar, UCAL_DST_OFFSET, &status);
    assert_true(U_SUCCESS(status));
    return millis * 1000;
}

/* Takes the time first as UTC, and then as a reading of the zone's clock. */
static void check_against_icu(const struct timezone *zone, UCalendar *calendar, int64_t seconds)
{
    UErrorCode status = U_ZERO_ERROR;
    int64_t time = seconds * MICROS_PER_SECOND;
    ucal_setMillis(calendar, (UDate)seconds * 1000, &status);
    assert_int_equal(timezone_to_local(zone, time), time + icu_offset(calendar));

    struct civil_date date = calendar_from_days(timestamp_days(time));
    int32_t clock = (int32_t)floor_modulo(seconds, 86400);
    ucal_clear(calendar);
    ucal_setDateTime(calendar, date.year, date.month - 1, date.day, clock / 3600, clock / 60 % 60,
                     clock % 60, &status);
    assert_int_equal(timezone_to_utc(zone, time),
                     (int64_t)ucal_getMillis(calendar, &status) * 1000);
    assert_true(U_SUCCESS(status));
}

static void zones_agree_with_icu_around_every_transition(void **state)
{
    (void)state;
    static const char *const names[] = {
        "America/New_York", "Asia/Shanghai",     "Europe/Dublin", "Australia/Lord_Howe",
        "Pacific/Apia",     "Africa/Casablanca", "GMT+05:45"};
    const int64_t year_1700 = -8520336000, year_3000 = 32503680000;
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error error;
        const struct timezone *zone = timezone_open(&arena, names[i], &error);
        assert_non_null(zone);
        UChar id[32];
        UErrorCode status = U_ZERO_ERROR;
        UCalendar *calendar = ucal_open(u_uastrcpy(id, names[i]), -1, "", UCAL_GREGORIAN, &status);

        for (UDate millis = (UDate)year_1700 * 1000; millis < (UDate)year_3000 * 1000;) {
            int64_t seconds = (int64_t)millis / 1000;
            int64_t reading =
                timezone_to_local(zone, seconds * MICROS_PER_SECOND) / MICROS_PER_SECOND;
            const int64_t probes[] = {seconds - 1, seconds,        reading - 3601,      reading - 1,
                                      reading,     reading + 3600, seconds + 40 * 86400};
            for (size_t probe = 0; probe < COUNT_OF(probes); probe++)
                check_against_icu(zone, calendar, probes[probe]);
            ucal_setMillis(calendar, millis, &status);
            if (!ucal_getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &millis,
                                                &status))
                break;
        }
        ucal_close(calendar);
    }
    arena_free(&arena);
}

static void zone_names_ignore_case_but_must_exist(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct error error;
    assert_int_equal(timezone_to_local(timezone_open(&arena, "asia/shanghai", &error), 0),
                     8 * MICROS_PER_HOUR);
    assert_null(timezone_open(&arena, "Asia/Shangai", &error));
    assert_non_null(strstr(error.message, "Asia/Shangai"));
    assert_null(timezone_open(&arena, "", &error));
    arena_free(&arena);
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
            time_pattern_format(&out, pattern, seconds * MICROS_PER_SECOND, NULL);
            assert_string_equal(buffer_string(&out), expected);
            int64_t back;
            assert_true(time_pattern_parse(pattern, buffer_text(&out), NULL, &back));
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
        cmocka_unit_test(zones_agree_with_icu_around_every_transition),
        cmocka_unit_test(zone_names_ignore_case_but_must_exist),
        cmocka_unit_test(patterns_write_as_the_c_library_does_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
