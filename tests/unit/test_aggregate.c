#include <float.h>
#include <stdlib.h>

#include "core/number.h"
#include "tests/unit/accumulate.h"

enum { LIVE_MAX = 40, ROUNDS = 150 };

static const enum type_id ONE_OF_EACH_STORAGE[] = {TYPE_BIGINT, TYPE_DOUBLE, TYPE_HUGEINT,
                                                   TYPE_TEXT};

static struct aggregate make(enum aggregate_kind kind, enum type_id type)
{
    return aggregate_of(&arena, kind, type_of(type));
}

static struct value random_value(enum storage storage)
{
    static const double REALS[] = {-INFINITY, -1e300, -0.0, 0.0, 5e-324, 0.1, INFINITY, NAN};
    static const int64_t INTEGERS[] = {INT64_MIN, -256, -1, 0, 1, 255, 256, INT64_MAX};
    static const int128 WIDES[] = {INT128_MIN, INT64_MIN, -1, 0, UINT64_MAX, INT128_MAX};
    static const char TEXT[] = "a text that is longer than what a key holds inline\0 and more";

    if (random_below(8) == 0)
        return (struct value){.is_null = true};
    if (storage == STORAGE_REAL)
        return (struct value){.real = REALS[random_below(COUNT_OF(REALS))]};
    if (storage == STORAGE_WIDE)
        return (struct value){.wide = WIDES[random_below(COUNT_OF(WIDES))]};
    if (storage == STORAGE_TEXT)
        return (struct value){.text = {TEXT + random_below(2), random_below(sizeof TEXT - 1)}};
    return (struct value){.integer = INTEGERS[random_below(COUNT_OF(INTEGERS))]};
}

/* Some values that stay, and if it retracts, others that come and go. */
struct history {
    struct change changes[4 * LIVE_MAX];
    size_t change_count;
    struct value live[2 * LIVE_MAX]; /* sorted, with a copy per weight and no NULLs */
    size_t live_count;
};

static void keep_value(struct history *history, enum storage storage, struct value value)
{
    int64_t weight = 1 + (random_below(6) == 0);
    history->changes[history->change_count++] = (struct change){value, weight};
    for (; weight > 0 && !value.is_null; weight--) {
        size_t at = history->live_count++;
        for (; at > 0 && value_compare(storage, history->live[at - 1], value) > 0; at--)
            history->live[at] = history->live[at - 1];
        history->live[at] = value;
    }
}

static struct history random_history(enum storage storage, bool retracting,
                                     struct value (*make_value)(enum storage))
{
    struct history history = {0};
    for (size_t i = random_below(1 + random_below(LIVE_MAX)); i > 0; i--)
        keep_value(&history, storage, make_value(storage));
    for (size_t i = retracting ? random_below(LIVE_MAX) : 0; i > 0; i--) {
        struct value value = random_below(2) ? random_value(storage) : make_value(storage);
        int64_t weight = 2 + (int64_t)(random_bits() >> (12 + random_below(52)));
        history.changes[history.change_count++] = (struct change){value, weight};
        history.changes[history.change_count++] = (struct change){value, 1 - weight};
        history.changes[history.change_count++] = (struct change){value, -1};
    }
    return history;
}

static void assert_gives(struct aggregate aggregate, bool retracting, struct history *history,
                         struct value expected)
{
    struct outcome outcome =
        accumulate(aggregate, retracting, history->changes, history->change_count);
    assert_int_equal(outcome.missing, expected.is_null ? MISSING_NULL : 0);
    assert_int_equal(value_compare(type_storage(aggregate.type), outcome.value, expected), 0);
}

static struct value live_at(const struct history *history, size_t index)
{
    return history->live_count ? history->live[index] : (struct value){.is_null = true};
}

static void check_counting(enum type_id type, bool retracting)
{
    enum storage storage = type_storage(type_of(type));
    struct history history = random_history(storage, retracting, random_value);
    size_t count = history.live_count;

    struct buffer map = {0};
    struct value distinct = {.integer = 0};
    for (size_t start = 0, end = 0; start < count; start = end, distinct.integer++) {
        while (end < count && value_compare(storage, history.live[start], history.live[end]) == 0)
            end++;
        struct value copies = {.integer = (int64_t)(end - start)};
        ordered_write(&map, storage, ASCENDING, history.live[start]);
        ordered_write(&map, STORAGE_INTEGER, ASCENDING, copies);
    }
    struct value histogram = {.text = buffer_text(&map), .is_null = count == 0};

    struct value all = {.integer = (int64_t)count};
    assert_gives(make(AGGREGATE_COUNT, type), retracting, &history, all);
    assert_gives(make(AGGREGATE_COUNT_DISTINCT, type), retracting, &history, distinct);
    assert_gives(make(AGGREGATE_APPROX_DISTINCT, type), retracting, &history, distinct);
    assert_gives(make(AGGREGATE_HISTOGRAM, type), retracting, &history, histogram);
    assert_gives(make(AGGREGATE_MIN, type), retracting, &history, live_at(&history, 0));
    assert_gives(make(AGGREGATE_MAX, type), retracting, &history, live_at(&history, count - 1));
    if (storage != STORAGE_TEXT) {
        struct aggregate quartile = make(AGGREGATE_QUANTILE, type);
        quartile.fraction = 0.25;
        assert_gives(quartile, retracting, &history, live_at(&history, (count + 3) / 4 - 1));
    }
    buffer_free(&map);
}

static void counts_extremes_and_quantiles_match_the_sorted_values(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(ONE_OF_EACH_STORAGE); i++)
            check_counting(ONE_OF_EACH_STORAGE[i], round % 2);
    }
}

static struct value random_summand(enum storage storage)
{
    int64_t bits = (int64_t)random_bits() >> random_below(64);
    if (storage == STORAGE_WIDE)
        return (struct value){.wide = bits * (int128)(random_bits() >> 8)};
    if (storage == STORAGE_REAL)
        return (struct value){.real = ldexp((double)(bits >> 11), (int)random_below(60) - 30)};
    return (struct value){.integer = bits};
}

static void integer_sums_are_exact(void **state)
{
    (void)state;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        struct type type = type_of(round % 2 ? TYPE_BIGINT : TYPE_HUGEINT);
        struct history history = random_history(type_storage(type), true, random_summand);
        struct value sum = {.wide = 0, .is_null = history.live_count == 0};
        for (size_t i = 0; i < history.live_count; i++)
            sum.wide += number_from_value(type, history.live[i]);
        assert_gives(make(AGGREGATE_SUM, type.id), true, &history, sum);
    }
}

static uint8_t sum_of_two(struct aggregate aggregate, int128 a, int64_t weight, int128 b)
{
    struct change changes[] = {{number_to_value(aggregate.argument_type, a), weight},
                               {number_to_value(aggregate.argument_type, b), 1}};
    return accumulate(aggregate, false, changes, 2).missing;
}

static void a_sum_overflows_just_when_its_result_does_not_fit(void **state)
{
    (void)state;
    struct aggregate huge = make(AGGREGATE_SUM, TYPE_HUGEINT);
    assert_int_equal(sum_of_two(huge, INT128_MAX, 1, 0), 0);
    assert_int_equal(sum_of_two(huge, INT128_MAX, 1, 1), MISSING_OVERFLOW);
    assert_int_equal(sum_of_two(huge, INT128_MIN, 1, -1), MISSING_OVERFLOW);
    assert_int_equal(sum_of_two(huge, INT128_MAX, 2, INT128_MIN), 0);
    assert_int_equal(sum_of_two(huge, (int128)1 << 100, INT64_C(1) << 28, 0), MISSING_OVERFLOW);

    struct aggregate decimal = aggregate_of(&arena, AGGREGATE_SUM, type_decimal(38, 2));
    assert_int_equal(sum_of_two(decimal, POWERS_OF_TEN[37], 10, -1), 0);
    assert_int_equal(sum_of_two(decimal, -POWERS_OF_TEN[37], 10, 0), MISSING_OVERFLOW);

    struct aggregate total = make(AGGREGATE_TOTAL, TYPE_BIGINT);
    assert_int_equal(sum_of_two(total, INT64_MAX / 2, 2, 1), 0);
    assert_int_equal(sum_of_two(total, INT64_MAX / 2, 2, 2), MISSING_OVERFLOW);
    assert_gives(total, true, &(struct history){0}, (struct value){.integer = 0});
}

static void a_retracting_real_sum_is_the_exact_sum_rounded_once(void **state)
{
    (void)state;
    for (int round = 0; round < 4 * ROUNDS; round++) {
        struct history history = random_history(STORAGE_REAL, true, random_summand);
        int128 exact = 0;
        for (size_t i = 0; i < history.live_count; i++)
            exact += (int128)ldexp(history.live[i].real, 30);
        struct value sum = {.real = ldexp((double)exact, -30), .is_null = history.live_count == 0};
        assert_gives(make(AGGREGATE_SUM, TYPE_DOUBLE), true, &history, sum);
    }
}

static double sum_of_three(bool retracting, double a, double b, double c)
{
    struct change changes[] = {{{.real = a}, 1}, {{.real = b}, 1}, {{.real = c}, 1}};
    return accumulate(make(AGGREGATE_SUM, TYPE_DOUBLE), retracting, changes, 3).value.real;
}

static void real_sums_keep_small_terms_and_spread_infinities(void **state)
{
    (void)state;
    for (int round = 0; round < 20; round++) {
        bool retracting = round % 2;
        assert_true(sum_of_three(retracting, 1e100, 1, -1e100) == 1);
        assert_true(sum_of_three(retracting, 5e-324, 5e-324, 0) == 1e-323);
        assert_true(sum_of_three(retracting, DBL_MAX, DBL_MAX, 1) == INFINITY);
        assert_true(sum_of_three(retracting, -INFINITY, 1, 2) == -INFINITY);
        assert_true(isnan(sum_of_three(retracting, INFINITY, -INFINITY, 2)));
        assert_true(isnan(sum_of_three(retracting, NAN, 1, 2)));
    }
    assert_true(sum_of_three(true, 1, 0x1p-53, 0x1p-900) == 1 + 0x1p-52);
    assert_true(sum_of_three(true, 1, 0x1p-53, -0x1p-900) == 1);
}

static struct value random_near_a_billion(enum storage storage)
{
    (void)storage;
    return (struct value){.real = 1e9 + (double)random_below(1000) / 8};
}

static void a_deviation_is_right_far_from_zero(void **state)
{
    (void)state;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        bool retracting = round % 2;
        struct history history = random_history(STORAGE_REAL, retracting, random_near_a_billion);
        long double sum = 0;
        long double squares = 0;
        for (size_t i = 0; i < history.live_count; i++) {
            long double offset = history.live[i].real - 1e9;
            sum += offset;
            squares += offset * offset;
        }
        struct outcome outcome = accumulate(make(AGGREGATE_DEVIATION, TYPE_DOUBLE), retracting,
                                            history.changes, history.change_count);
        assert_int_equal(outcome.value.is_null, history.live_count == 0);
        if (history.live_count > 0)
            assert_close(outcome.value.real, squares - sum * sum / history.live_count,
                         retracting ? 1e-14 : 1e-6);
    }
}

static void distinct_counts_are_exact_when_small_and_within_a_percent_when_large(void **state)
{
    (void)state;
    enum { TRIALS = 60, COUNT_MAX = 300000 };
    struct aggregate aggregate = make(AGGREGATE_APPROX_DISTINCT, TYPE_BIGINT);
    struct change *changes = memory_zeroed(COUNT_MAX + COUNT_MAX / 4, sizeof *changes);
    double squared_errors = 0;
    for (int trial = -2; trial < TRIALS; trial++) {
        size_t count = trial < 0 ? (size_t)(trial == -2 ? 3 : 1024)
                                 : (size_t)(1025 * pow(COUNT_MAX / 1025.0, 1.0 * trial / TRIALS));
        size_t rows = count + count / 4;
        for (size_t i = 0; i < rows; i++)
            changes[i] = (struct change){{.integer = trial * COUNT_MAX + (int64_t)(i % count)}, 1};

        struct outcome outcome = accumulate(aggregate, false, changes, rows);
        assert_int_equal(accumulate(aggregate, false, changes, rows).value.integer,
                         outcome.value.integer);
        assert_close((double)outcome.value.integer, count, trial < 0 ? 0 : 0.03);
        assert_in_range(outcome.saved_bytes, 1, 4 + (trial < 0 ? 8 * count : 16384));
        squared_errors += pow((double)outcome.value.integer / (double)count - 1, 2);
    }
    assert_true(sqrt(squared_errors / TRIALS) < 0.01);
    memory_free(changes);
}

static int compare_changes(const void *a, const void *b, void *storage)
{
    return value_compare(*(enum storage *)storage, ((const struct change *)a)->value,
                         ((const struct change *)b)->value);
}

static double real_of(enum type_id type, struct value value)
{
    return type == TYPE_DOUBLE ? value.real : (double)number_from_value(type_of(type), value);
}

static void check_quantile(enum type_id type, double least, double octaves, double tolerance)
{
    enum { COUNT = 30000 };
    enum storage storage = type_storage(type_of(type));
    struct change *changes = memory_zeroed(COUNT, sizeof *changes);
    for (size_t i = 0; i < COUNT; i++) {
        double real = least * exp2(octaves * random_real());
        changes[i] = (struct change){{.real = real}, 1};
        if (type != TYPE_DOUBLE)
            changes[i].value = number_to_value(type_of(type), (int128)real);
    }
    struct aggregate aggregate = make(AGGREGATE_QUANTILE, type);
    aggregate.fraction = random_real();
    struct outcome outcome = accumulate(aggregate, false, changes, COUNT);
    struct outcome again = accumulate(aggregate, false, changes, COUNT);
    assert_int_equal(value_compare(storage, outcome.value, again.value), 0);
    assert_in_range(outcome.saved_bytes, 1, 32 * fmax(2048, 128 * octaves));

    qsort_r(changes, COUNT, sizeof *changes, compare_changes, &storage);
    struct value exact = changes[(size_t)ceil(aggregate.fraction * COUNT) - 1].value;
    assert_close(real_of(type, outcome.value), real_of(type, exact), tolerance);
    memory_free(changes);
}

static void a_quantile_sketch_is_small_close_and_blind_to_order(void **state)
{
    (void)state;
    check_quantile(TYPE_DOUBLE, 1e-9, 50, 0x1p-7);
    check_quantile(TYPE_DOUBLE, -3, 5, 0x1p-7);
    check_quantile(TYPE_BIGINT, -1, 40, 0x1p-7);
    check_quantile(TYPE_HUGEINT, 1e25, 30, 0x1p-7);
    check_quantile(TYPE_TIMESTAMP, 1.7e15, 1e-4, 1e-6); /* a day and a half, to half an hour */
}

static void a_fraction_is_taken_as_it_was_written(void **state)
{
    (void)state;
    for (int percent = 1; percent <= 100; percent++)
        assert_int_equal(aggregate_quantile_index(percent / 100.0, 100), percent - 1);
    assert_int_equal(aggregate_quantile_index(0, 100), 0);
    assert_int_equal(aggregate_quantile_index(1, INT64_MAX), INT64_MAX - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_extremes_and_quantiles_match_the_sorted_values),
        cmocka_unit_test(integer_sums_are_exact),
        cmocka_unit_test(a_sum_overflows_just_when_its_result_does_not_fit),
        cmocka_unit_test(a_retracting_real_sum_is_the_exact_sum_rounded_once),
        cmocka_unit_test(real_sums_keep_small_terms_and_spread_infinities),
        cmocka_unit_test(a_deviation_is_right_far_from_zero),
        cmocka_unit_test(distinct_counts_are_exact_when_small_and_within_a_percent_when_large),
        cmocka_unit_test(a_quantile_sketch_is_small_close_and_blind_to_order),
        cmocka_unit_test(a_fraction_is_taken_as_it_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
