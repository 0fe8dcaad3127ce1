#include "core/calendar.h"
#include "core/decay.h"
#include "tests/unit/accumulate.h"

#define YEAR (365 * MICROS_PER_DAY)

enum { TERMS = 200 };

/* From no decay, through k = 1.68, to half-lives of a second and a millisecond. */
static const struct decay DECAYS[] = {{.rate_per_day = 0},
                                      {.rate_per_day = 1e-4},
                                      {.rate_per_day = 1.68},
                                      {.rate_per_day = M_LN2 * 86400},
                                      {.rate_per_day = DECAY_RATE_MAX}};

static long double faded(const struct decay *decay, double value, int64_t age)
{
    return value * expl(-(long double)decay->rate_per_day * age / MICROS_PER_DAY);
}

/* An age after which a term is still well within a double's range. */
static int64_t random_age(const struct decay *decay, double e_folds)
{
    return (int64_t)(random_real() * fmin(e_folds / (decay->rate_per_day + 1e-9), 10000) *
                     (double)MICROS_PER_DAY);
}

static int64_t random_time(void)
{
    return (int64_t)random_below(9000 * YEAR) - 1000 * YEAR;
}

static struct outcome sum(const struct decay *decay, bool retracting, struct change *changes,
                          size_t count)
{
    struct type type = {.id = TYPE_DECAYED, .decay = decay};
    return accumulate(aggregate_of(&arena, AGGREGATE_SUM, type), retracting, changes, count);
}

static void a_term_fades_as_the_formula_says_in_any_century(void **state)
{
    (void)state;
    for (int round = 0; round < 5000; round++) {
        const struct decay *decay = &DECAYS[round % COUNT_OF(DECAYS)];
        double value = (random_real() - 0.5) * 1e6;
        int64_t time = random_time();
        int64_t age = random_age(decay, 600);
        int128 term = decay_term(decay, value, time);
        assert_close(decay_value_at(decay, term, time + age), faded(decay, value, age), 1e-12);
    }
}

static void stored_values_keep_their_order_long_after_a_double_would_be_zero(void **state)
{
    (void)state;
    const struct decay *decay = &DECAYS[2];
    const int128 ascending[] = {
        decay_term(decay, -1, 55 * YEAR),   decay_term(decay, -1e300, 5 * YEAR),
        decay_term(decay, -0.0, 55 * YEAR), decay_term(decay, 5e-324, -50 * YEAR),
        decay_term(decay, 1, 5 * YEAR),     decay_term(decay, 1, 5 * YEAR + 1),
        decay_term(decay, 1e300, 5 * YEAR), decay_term(decay, 1e-300, 55 * YEAR),
    };
    for (size_t i = 1; i < COUNT_OF(ascending); i++)
        assert_true(ascending[i - 1] < ascending[i]);
    assert_true(ascending[2] == 0);
    assert_true(decay_value_at(decay, ascending[4], 55 * YEAR) == 0);
}

static void scaling_a_term_scales_its_value(void **state)
{
    (void)state;
    const struct decay *decay = &DECAYS[2];
    const int64_t now = 55 * YEAR;
    int128 term = decay_term(decay, 6, now);
    assert_close(decay_value_at(decay, decay_multiply(term, -2.5), now), -15, 1e-15);
    assert_close(decay_value_at(decay, decay_divide(term, 1e300), now), 6e-300, 1e-15);
    assert_close(decay_value_at(decay, -term, now), -6, 1e-15);
    assert_true(decay_multiply(term, 0) == 0 && decay_divide(0, 3) == 0);
}

static void a_sum_is_close_and_the_same_in_any_order(void **state)
{
    (void)state;
    for (int round = 0; round < 200; round++) {
        const struct decay *decay = &DECAYS[round % COUNT_OF(DECAYS)];
        bool retracting = round % 2;
        int64_t now = random_time();
        double e_folds = exp2((double)random_below(16));
        double sign = round % 3 ? 1 : -1;

        struct change changes[TERMS];
        long double expected = 0;
        for (size_t i = 0; i < TERMS; i++) {
            double value = i == 0 ? 1000 * sign : (double)random_below(8) * sign - sign;
            int64_t age = random_age(decay, i == 0 ? 0 : e_folds);
            int64_t weight = i == 0 ? 1 << 20 : 1 + (int64_t)random_below(1 << 20);
            changes[i] = (struct change){{.wide = decay_term(decay, value, now - age)}, weight};
            expected += faded(decay, value, age) * weight;
        }
        int128 stored = sum(decay, retracting, changes, TERMS).value.wide;
        assert_close(decay_value_at(decay, stored, now), expected, 1e-13);
        assert_true(sum(decay, retracting, changes, TERMS).value.wide == stored);
    }
}

static void retracting_the_newest_terms_leaves_exactly_the_oldest(void **state)
{
    (void)state;
    for (size_t round = 0; round < 4 * COUNT_OF(DECAYS); round++) {
        const struct decay *decay = &DECAYS[round % COUNT_OF(DECAYS)];
        int128 oldest = decay_term(decay, 0.1, 0);
        struct change changes[1 + 2 * TERMS] = {{{.wide = oldest}, 1}};
        for (size_t i = 1; i <= TERMS; i++) {
            int128 term = decay_term(decay, random_real() - 0.5, (int64_t)random_below(60 * YEAR));
            changes[i] = (struct change){{.wide = term}, 3};
            changes[i + TERMS] = (struct change){{.wide = term}, -3};
        }
        assert_true(sum(decay, true, changes, COUNT_OF(changes)).value.wide == oldest);
    }
}

static void a_sum_of_zeros_is_zero_and_a_sum_of_nothing_is_null(void **state)
{
    (void)state;
    for (int retracting = 0; retracting < 2; retracting++) {
        struct change zero = {{.wide = 0}, 1};
        struct outcome outcome = sum(&DECAYS[2], retracting, &zero, 1);
        assert_true(outcome.missing == 0 && outcome.value.wide == 0);
        assert_int_equal(sum(&DECAYS[2], retracting, &zero, 0).missing, MISSING_NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_term_fades_as_the_formula_says_in_any_century),
        cmocka_unit_test(stored_values_keep_their_order_long_after_a_double_would_be_zero),
        cmocka_unit_test(scaling_a_term_scales_its_value),
        cmocka_unit_test(a_sum_is_close_and_the_same_in_any_order),
        cmocka_unit_test(retracting_the_newest_terms_leaves_exactly_the_oldest),
        cmocka_unit_test(a_sum_of_zeros_is_zero_and_a_sum_of_nothing_is_null),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
