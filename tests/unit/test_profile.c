#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/calendar.h"
#include "publish/profiles/condition.h"
#include "publish/profiles/profile.h"
#include "publish/profiles/retention.h"

static void assert_close(double actual, double expected)
{
    if (!(fabs(actual - expected) <= 1e-11 * fabs(expected)))
        fail_msg("%.17g is not %.17g", actual, expected);
}

static struct profile_tag tag(const struct tag_view *view, const char *id, double total,
                              struct measure measure)
{
    return (struct profile_tag){view, {.text = text_of(id)}, .total = total, .measure = measure};
}

static void weights_take_decay_tf_and_idf_from_their_own_view(void **state)
{
    (void)state;
    struct tag_view views[] = {
        {.total = 1000, .tfidf = true, .rate_per_day = 1.68, .now = 3 * MICROS_PER_DAY},
        {.total = 70},
    };
    struct profile_tag tags[] = {
        tag(&views[0], "click", 800, (struct measure){6, 2, 3 * INT64_C(86400)}),
        tag(&views[1], "gold", 70, (struct measure){50, NAN, 0}),
        tag(&views[0], "buy", 50, (struct measure){2, 5, 86400}),
    };
    profile_finish(&(struct profile){.tags = tags, .tag_count = COUNT_OF(tags)});
    assert_close(tags[0].measure.weight, 5 * exp(-1.68 * 2) * (2.0 / 8) * (1000.0 / 50));
    assert_close(tags[1].measure.weight, 2 * (6.0 / 8) * (1000.0 / 800));
    assert_true(isnan(tags[2].measure.weight));
}

static void stored_weights_keep_their_digits_at_any_size(void **state)
{
    (void)state;
    const struct tag_view view = {.rate_per_day = 1};
    struct buffer stored = {0};
    for (int exponent = -307; exponent <= 307; exponent++) {
        double weight = (exponent % 2 ? -1.2345678901234567 : 9.99999999999999) * pow(10, exponent);
        stored.length = 0;
        measure_write(&stored, (struct measure){NAN, weight, -5}, &view);
        struct measure read = measure_read(buffer_string(&stored));
        assert_true(isnan(read.count));
        assert_close(read.weight, weight);
        assert_true(read.at_seconds == -5);
    }
    stored.length = 0;
    measure_write(&stored, (struct measure){3, NAN, 0}, &view);
    assert_string_equal(buffer_string(&stored), "3");
    buffer_free(&stored);
}

static void not_binds_tighter_than_and_and_and_than_or(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct condition condition;
    struct error error;
    assert_true(
        condition_parse("a OR x and not 'b''s tag' and(c or \"or\")", &arena, &condition, &error));
    assert_true(text_equal(condition.terms[2], text_of("b's tag")));
    for (unsigned bits = 0; bits < 32; bits++) {
        bool held[] = {bits & 1, bits & 2, bits & 4, bits & 8, bits & 16};
        assert_int_equal(condition_holds(&condition, held),
                         held[0] || (held[1] && !held[2] && (held[3] || held[4])));
    }

    char deep[CONDITION_DEPTH_MAX + 2] = "";
    memset(deep, '(', sizeof deep - 1);
    const char *wrong[][2] = {
        {"", "where a tag"},      {"a b", "`and` or `or` at: b"}, {"(a", "or `)`"},
        {"a and or", "a tag at"}, {"'a", "closing quote"},        {deep, "100 deep"},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(condition_parse(wrong[i][0], &arena, &condition, &error));
        assert_non_null(strstr(error.message, wrong[i][1]));
    }
    arena_free(&arena);
}

static void forgotten_users_and_idle_clocks_survive_a_restart(void **state)
{
    (void)state;
    struct retention *before = retention_create((struct text){0});
    assert_true(retention_forget(before, text_of("gone")));
    assert_int_equal(retention_unchanged_since(before, text_of("idle"), UINT64_MAX, 10), 10);
    struct buffer saved = {0};
    retention_save(before, &saved);
    retention_destroy(before);

    struct retention *after = retention_create(buffer_text(&saved));
    assert_false(retention_forget(after, text_of("gone")));
    assert_int_equal(retention_unchanged_since(after, text_of("idle"), UINT64_MAX, 20), 10);
    assert_int_equal(retention_unchanged_since(after, text_of("idle"), 7, 30), 30);
    retention_destroy(after);
    buffer_free(&saved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_take_decay_tf_and_idf_from_their_own_view),
        cmocka_unit_test(stored_weights_keep_their_digits_at_any_size),
        cmocka_unit_test(not_binds_tighter_than_and_and_and_than_or),
        cmocka_unit_test(forgotten_users_and_idle_clocks_survive_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
