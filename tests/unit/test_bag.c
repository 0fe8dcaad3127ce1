#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/hash.h"
#include "state/tables/bag.h"

enum { KEYS = 3000, KEY_BYTES_MAX = 48 };

/* Sorted keys of every length around the inline limits. They are mostly zero bytes, so that many
 * share a long prefix or differ only in length. */
static struct text keys[KEYS];
static size_t key_count;

static uint64_t seed;

static size_t random_below(size_t limit)
{
    return hash_integer(++seed) % limit;
}

static int compare_keys(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

static int make_keys(void **state)
{
    (void)state;
    static char bytes[KEYS][KEY_BYTES_MAX];
    for (size_t i = 0; i < KEYS; i++) {
        for (int changes = 0; changes < 2; changes++)
            bytes[i][random_below(KEY_BYTES_MAX)] = (char)random_below(256);
        keys[i] = (struct text){bytes[i], random_below(KEY_BYTES_MAX + 1)};
    }
    qsort(keys, KEYS, sizeof *keys, compare_keys);
    for (size_t i = 0; i < KEYS; i++) {
        if (key_count == 0 || !text_equal(keys[i], keys[key_count - 1]))
            keys[key_count++] = keys[i];
    }
    return 0;
}

static void assert_holds(const struct bag *bag, const int64_t *counts)
{
    struct bag_entry entry;
    struct bag_entry end;
    struct bag_cursor cursor = bag_start(bag);
    size_t size = 0;
    for (size_t i = 0; i < key_count; i++) {
        struct bag_cursor walked = cursor;
        struct bag_cursor sought = bag_seek(bag, keys[i]);
        bool more = bag_next(&walked, &entry);
        assert_int_equal(bag_next(&sought, &end), more);
        assert_true(!more || text_equal(entry.key, end.key));
        if (counts[i] == 0)
            continue;
        assert_true(bag_next(&cursor, &entry) && text_equal(entry.key, keys[i]));
        assert_int_equal(entry.count, counts[i]);
        if (++size == 1)
            assert_true(bag_first(bag, &end) && text_equal(end.key, keys[i]));
        if (size == bag_size(bag))
            assert_true(bag_last(bag, &end) && text_equal(end.key, keys[i]));
    }
    assert_false(bag_next(&cursor, &entry));
    assert_int_equal(bag_size(bag), size);
    assert_int_equal(bag_first(bag, &end), size > 0);
    assert_int_equal(bag_last(bag, &end), size > 0);
}

static void add_random(struct bag *bag, int64_t *counts, size_t times)
{
    while (times-- > 0) {
        size_t key = random_below(key_count);
        int64_t count = (int64_t)random_below(5) - 2;
        bag_add(bag, keys[key], count);
        counts[key] += count;
    }
}

static void a_bag_that_grows_and_drains_matches_a_sorted_array(void **state)
{
    (void)state;
    struct bag bag = {0};
    int64_t counts[KEYS] = {0};
    for (int round = 0; round < 60; round++) {
        bool draining = round % 20 >= 5;
        for (int i = 0; i < 1500; i++) {
            size_t key = random_below(key_count);
            int64_t count = draining ? -counts[key] : (int64_t)random_below(7) - 3;
            counts[key] += count;
            assert_int_equal(bag_add(&bag, keys[key], count), counts[key]);
        }
        assert_holds(&bag, counts);
    }
    for (size_t i = 0; i < key_count; i++)
        bag_add(&bag, keys[i], -counts[i]);
    assert_null(bag.root);
}

static void merging_adds_counts_and_empties_the_source(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 1, 40, 4000};
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(sizes); i++) {
        struct bag bag = {0};
        struct bag from = {0};
        int64_t counts[KEYS] = {0};
        add_random(&bag, counts, sizes[i / COUNT_OF(sizes)]);
        add_random(&from, counts, sizes[i % COUNT_OF(sizes)]);
        bag_merge(&bag, &from);
        assert_null(from.root);
        assert_holds(&bag, counts);
        bag_free(&bag);
    }
}

static void a_saved_bag_loads_whole_or_not_at_all(void **state)
{
    (void)state;
    struct bag bag = {0};
    int64_t counts[KEYS] = {0};
    add_random(&bag, counts, 60);
    struct buffer saved = {0};
    bag_save(&bag, &saved);

    for (size_t length = 0; length <= saved.length; length++) {
        bag_free(&bag);
        struct text in = {saved.bytes, length};
        assert_int_equal(bag_load(&bag, &in), length == saved.length);
    }
    assert_holds(&bag, counts);
    bag_free(&bag);
    buffer_free(&saved);
}

static void add_numbered(struct bag *bag, size_t number, int64_t count)
{
    char key[32];
    (void)snprintf(key, sizeof key, "%012zu", number);
    bag_add(bag, text_of(key), count);
}

static void a_sliding_window_has_flat_memory(void **state)
{
    (void)state;
    enum { WINDOW = 5000 };
    struct bag bag = {0};
    memory_take_balance();
    int64_t when_full = 0;
    for (size_t i = 0; i < (size_t)40 * WINDOW; i++) {
        add_numbered(&bag, i, 1);
        if (i >= WINDOW)
            add_numbered(&bag, i - WINDOW, -1);
        if (i == WINDOW)
            when_full = memory_take_balance();
    }
    int64_t at_end = when_full + memory_take_balance();
    assert_int_equal(bag_size(&bag), WINDOW);
    bag_free(&bag);
    assert_in_range(at_end, 1, when_full + when_full / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bag_that_grows_and_drains_matches_a_sorted_array),
        cmocka_unit_test(merging_adds_counts_and_empties_the_source),
        cmocka_unit_test(a_saved_bag_loads_whole_or_not_at_all),
        cmocka_unit_test(a_sliding_window_has_flat_memory),
    };
    return cmocka_run_group_tests(tests, make_keys, NULL);
}
