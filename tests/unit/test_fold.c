#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/fold.h"
#include "core/memory.h"

static int64_t at(int32_t month, int32_t day, int64_t hour, int64_t minute)
{
    return calendar_to_days((struct civil_date){2024, month, day}) * MICROS_PER_DAY +
           hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE;
}

static const struct timezone *open_zone(struct arena *arena, const char *name)
{
    struct error error;
    const struct timezone *zone = timezone_open(arena, name, &error);
    assert_non_null(zone);
    return zone;
}

static void every_instant_reads_back_and_keeps_its_order(void **state)
{
    (void)state;
    /* Changes at night, at midnight, by half an hour, by two hours, and once for good. */
    static const char *const NAMES[] = {"America/New_York",   "Europe/Dublin",    "America/Havana",
                                        "America/Santiago",   "Antarctica/Troll", "Asia/Almaty",
                                        "Australia/Lord_Howe"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        struct arena arena = {0};
        const struct timezone *zone = open_zone(&arena, NAMES[i]);
        int64_t previous = TIMESTAMP_MIN;
        size_t second_count = 0;
        for (int64_t utc = at(1, 1, 0, 0); utc < at(12, 31, 0, 0); utc += 15 * MICROS_PER_MINUTE) {
            for (int64_t instant = utc - 1; instant <= utc; instant++) {
                int64_t folded = fold_of_instant(zone, instant);
                assert_int_equal(fold_local(folded), timezone_to_local(zone, instant));
                assert_int_equal(fold_instant(zone, folded), instant);
                assert_true(fold_compare(zone, previous, folded) < 0);
                assert_true(fold_compare(zone, folded, previous) > 0);
                second_count += fold_is_second(folded);
                previous = folded;
            }
        }
        assert_in_range(second_count, 4, 16);
        arena_free(&arena);
    }
}

static void plain_times_are_the_first_pass_or_the_skip(void **state)
{
    (void)state;
    struct arena arena = {0};
    const struct timezone *zone = open_zone(&arena, "America/New_York");
    assert_int_equal(fold_instant(zone, at(11, 3, 1, 30)), at(11, 3, 5, 30));
    assert_true(fold_is_repeated(zone, at(11, 3, 1, 0)));
    assert_false(fold_is_repeated(zone, at(11, 3, 2, 0)));
    assert_false(fold_is_repeated(zone, at(3, 10, 2, 30)));
    assert_int_equal(fold_instant(zone, at(3, 10, 2, 30)), at(3, 10, 7, 0));
    assert_true(fold_compare(zone, at(3, 10, 2, 10), at(3, 10, 2, 30)) < 0);

    int64_t second = fold_of_instant(zone, at(11, 3, 6, 30));
    assert_int_equal(fold_instant(zone, fold_like(zone, at(11, 3, 1, 0), second)), at(11, 3, 6, 0));
    assert_int_equal(fold_like(zone, at(11, 3, 0, 0), second), at(11, 3, 0, 0));
    arena_free(&arena);
}

static void steady_zones_and_far_times_have_no_second_pass(void **state)
{
    (void)state;
    struct arena arena = {0};
    assert_false(timezone_shifts(NULL));
    assert_false(timezone_shifts(open_zone(&arena, "Asia/Shanghai")));
    assert_false(timezone_shifts(open_zone(&arena, "GMT+8")));

    const struct timezone *zone = open_zone(&arena, "Europe/Oslo");
    const int64_t times[] = {INT64_MIN, TIMESTAMP_MIN, -1, 1000000 * MICROS_PER_DAY, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_false(fold_is_second(times[i]));
        assert_int_equal(fold_instant(zone, times[i]), timezone_to_utc(zone, times[i]));
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instant_reads_back_and_keeps_its_order),
        cmocka_unit_test(plain_times_are_the_first_pass_or_the_skip),
        cmocka_unit_test(steady_zones_and_far_times_have_no_second_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
