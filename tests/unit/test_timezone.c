#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unicode/ucal.h>
#include <unicode/uenum.h>

#include "core/buffer.h"
#include "core/calendar.h"
#include "core/memory.h"
#include "core/timezone.h"
#include "core/tzdata.h"

static struct arena arena;
static struct error error;

static int release(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static void use_in_c_library(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static int64_t c_library_offset(int64_t time)
{
    time_t seconds = floor_divide(time, MICROS_PER_SECOND);
    struct tm fields;
    assert_non_null(localtime_r(&seconds, &fields));
    return fields.tm_gmtoff * MICROS_PER_SECOND;
}

static int64_t new_year(int32_t year)
{
    return calendar_to_days((struct civil_date){year, 1, 1}) * MICROS_PER_DAY;
}

static void check_change(const struct timezone *zone, int64_t time)
{
    int64_t before = c_library_offset(time - 1), after = c_library_offset(time);
    assert_int_equal(timezone_to_local(zone, time - 1), time - 1 + before);
    assert_int_equal(timezone_to_local(zone, time), time + after);
    /* Skipped readings have the offset before, and repeated ones the offset after. */
    assert_int_equal(timezone_to_utc(zone, time + after - 1), time + after - 1 - before);
    assert_int_equal(timezone_to_utc(zone, time + after), time);
}

static void zones_agree_with_the_c_library_in_every_century(void **state)
{
    (void)state;
    static const char *const names[] = {
        "America/New_York", "America/Mexico_City", "America/Nuuk",     "America/Santiago",
        "Asia/Shanghai",    "Asia/Almaty",         "Asia/Gaza",        "Asia/Jerusalem",
        "Africa/Cairo",     "Africa/Casablanca",   "Antarctica/Troll", "Australia/Lord_Howe",
        "Europe/Dublin",    "Pacific/Apia",        "Pacific/Chatham"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct timezone *zone = timezone_open(&arena, names[i], &error);
        struct periods periods = {0};
        assert_true(tzdata_load(&arena, names[i], 3000, &periods, &error));
        use_in_c_library(names[i]);
        for (size_t period = 1; period < periods.count; period++)
            check_change(zone, periods.items[period].start);
        for (int64_t time = new_year(1700); time < new_year(3000); time += 23 * MICROS_PER_DAY)
            assert_int_equal(timezone_to_local(zone, time), time + c_library_offset(time));
    }
}

static int64_t offset_in_july_2025(const char *name)
{
    const struct timezone *zone = timezone_open(&arena, name, &error);
    if (!zone)
        fail_msg("%s", error.message);
    int64_t time = new_year(2025) + 190 * MICROS_PER_DAY;
    return (timezone_to_local(zone, time) - time) / MICROS_PER_MINUTE;
}

static void every_name_of_icu_opens_in_any_case(void **state)
{
    (void)state;
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *zones = ucal_openTimeZones(&status);
    size_t count = 0;
    for (const char *name; (name = uenum_next(zones, NULL, &status)); count++) {
        char *lower = arena_string(&arena, text_of(name));
        for (char *letter = lower; *letter; letter++)
            *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter | 0x20 : *letter);
        assert_int_equal(offset_in_july_2025(lower), offset_in_july_2025(name));
        arena_reset(&arena);
    }
    uenum_close(zones);
    assert_true(count > 600);

    assert_int_equal(offset_in_july_2025("GMT+05:45"), 5 * 60 + 45);
    assert_int_equal(offset_in_july_2025("gmt-8"), -8 * 60);
    assert_int_equal(offset_in_july_2025("Etc/GMT-8"), 8 * 60);
    assert_int_equal(offset_in_july_2025("SystemV/EST5EDT"), -4 * 60);
    assert_int_equal(offset_in_july_2025("ART"), 3 * 60); /* Cairo, by today's rules */
}

static void what_is_no_zone_is_unknown(void **state)
{
    (void)state;
    static const char *const names[] = {"Asia/Shangai", "",          "Asia",      "Asia/",
                                        "/UTC",         "localtime", "right/UTC", "Asia/../UTC",
                                        "zone.tab"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_null(timezone_open(&arena, names[i], &error));
        assert_non_null(
            strstr(error.message, arena_printf(&arena, "unknown time zone '%s'", names[i])));
    }
}

/* A file that lists no change, and so leaves everything to its rule. */
static struct text file_of_rule(const char *rule, int32_t offset_seconds)
{
    struct buffer file = {0};
    for (int block = 0; block < 2; block++) {
        char header[44] = "TZif2", kind[6] = {0};
        header[39] = 1;
        for (int i = 0; i < 4; i++)
            kind[i] = (char)((uint32_t)offset_seconds >> (24 - 8 * i));
        buffer_append(&file, header, sizeof header);
        buffer_append(&file, kind, sizeof kind);
    }
    buffer_printf(&file, "\n%s\n", rule);
    struct text kept = arena_text(&arena, buffer_text(&file));
    buffer_free(&file);
    return kept;
}

static void rules_of_every_form_agree_with_the_c_library(void **state)
{
    (void)state;
    static const char *const rules[] = {"AAA5BBB,J59/0,J60/23:30:15", "AAA5BBB3,59,300/-3",
                                        "<-05>5<-0430>4:30,M10.5.6/50,M2.5.0"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct periods periods = {0};
        assert_true(tzif_read(&arena, file_of_rule(rules[i], -5 * 3600), 2100, &periods));
        assert_true(periods.count > 250);
        use_in_c_library(rules[i]);
        for (size_t period = 4; period < periods.count; period++) {
            int64_t start = periods.items[period].start;
            assert_int_equal(periods.items[period - 1].offset, c_library_offset(start - 1));
            assert_int_equal(periods.items[period].offset, c_library_offset(start));
        }
    }
}

static void daylight_saving_may_last_all_year(void **state)
{
    (void)state;
    struct periods periods = {0};
    assert_true(tzif_read(&arena, file_of_rule("EST5EDT,0/0,J365/25", -4 * 3600), 2100, &periods));
    assert_int_equal(periods.items[0].offset, -4 * MICROS_PER_HOUR);
    assert_true(periods.count == 1 || periods.items[1].start > new_year(2101));
}

static void a_file_that_is_cut_short_is_refused(void **state)
{
    (void)state;
    FILE *file = fopen("/usr/share/zoneinfo/Europe/Oslo", "rb");
    assert(file);
    char bytes[8192];
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    for (size_t length = 0; length <= size; length++)
        assert_int_equal(
            tzif_read(&arena, (struct text){bytes, length}, 2100, &(struct periods){0}),
            length == size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zones_agree_with_the_c_library_in_every_century),
        cmocka_unit_test(every_name_of_icu_opens_in_any_case),
        cmocka_unit_test(what_is_no_zone_is_unknown),
        cmocka_unit_test(rules_of_every_form_agree_with_the_c_library),
        cmocka_unit_test(daylight_saving_may_last_all_year),
        cmocka_unit_test(a_file_that_is_cut_short_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
