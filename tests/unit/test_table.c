#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "core/hash.h"
#include "state/tables/multiset.h"
#include "state/tables/table.h"

enum { KEY_COUNT = 6000, COLUMNS_MAX = 8, ROUNDS = 120 };

/* Key number n has one value in each column, and no other key has the same values. */
struct fixture {
    struct arena arena;
    struct layout layout;
    struct batch batch;
    uint64_t *keys;
    uint64_t random;
    int64_t expected[KEY_COUNT];
};

static struct fixture *fixture_create(const enum type_id *ids, size_t count, size_t payload_words)
{
    struct fixture *fixture = memory_zeroed(1, sizeof *fixture);
    struct type types[COLUMNS_MAX];
    for (size_t i = 0; i < count; i++)
        types[i] = type_of(ids[i]);
    fixture->layout = layout_create(&fixture->arena, types, count, payload_words);
    fixture->batch = batch_create(&fixture->arena, types, count);
    fixture->keys = arena_array(&fixture->arena, BATCH_ROWS * fixture->layout.key_words, 8);
    return fixture;
}

static void fixture_destroy(struct fixture *fixture)
{
    arena_free(&fixture->arena);
    memory_free(fixture);
}

static size_t below(struct fixture *fixture, size_t bound)
{
    return hash_integer(++fixture->random) % bound;
}

/* The first column is an INTEGER that tells the key's number. */
static struct value value_of(struct fixture *fixture, size_t number, size_t column)
{
    int64_t signed_number = (int64_t)number - KEY_COUNT / 2;
    if (column == 0)
        return (struct value){.integer = signed_number};
    if (number % 7 == column)
        return (struct value){.is_null = true};
    switch (fixture->batch.columns[column].storage) {
    case STORAGE_INTEGER:
        return (struct value){.integer = signed_number % 100};
    case STORAGE_REAL:
        return (struct value){.real = (double)signed_number / 3};
    case STORAGE_WIDE:
        return (struct value){.wide = signed_number * ((int128)INT64_MAX + 12345)};
    default:
        return (struct value){.text = {"short text, and then enough to be long", number % 38}};
    }
}

static struct key_run pack(struct fixture *fixture, const size_t *numbers, size_t count)
{
    for (size_t column = 0; column < fixture->batch.column_count; column++) {
        for (size_t row = 0; row < count; row++)
            vector_set(&fixture->batch.columns[column], row,
                       value_of(fixture, numbers[row], column));
    }
    layout_pack(&fixture->layout, fixture->batch.columns, count, fixture->keys);
    return (struct key_run){fixture->keys, fixture->layout.key_words, count};
}

static void assert_row_is_expected(struct fixture *fixture, uint64_t *row)
{
    struct vector *columns = fixture->batch.columns;
    layout_unpack(&fixture->layout, &row, 1, columns);
    size_t number = (size_t)(columns[0].integers[0] + KEY_COUNT / 2);
    assert_int_equal(row_weight(row), fixture->expected[number]);
    for (size_t i = 0; i < fixture->batch.column_count; i++)
        assert_int_equal(value_compare(columns[i].storage, vector_get(&columns[i], 0),
                                       value_of(fixture, number, i)),
                         0);
}

static size_t expected_count(const struct fixture *fixture)
{
    size_t count = 0;
    for (size_t number = 0; number < KEY_COUNT; number++)
        count += fixture->expected[number] != 0;
    return count;
}

static void assert_table_is_expected(struct fixture *fixture, const struct table *table)
{
    uint64_t *rows[BATCH_ROWS];
    size_t position = 0, seen = 0;
    for (size_t count; (count = table_scan(table, &fixture->layout, &position, rows));
         seen += count) {
        for (size_t i = 0; i < count; i++) {
            assert_row_is_expected(fixture, rows[i]);
            assert_ptr_equal(table_find(table, &fixture->layout, rows[i]), rows[i]);
        }
    }
    assert_int_equal(seen, expected_count(fixture));
    assert_int_equal(table->count, seen);
}

/* Grows for the first half of the rounds, and empties in the second. */
static struct key_run random_changes(struct fixture *fixture, size_t round)
{
    size_t numbers[BATCH_ROWS] = {0};
    size_t count = 1 + below(fixture, BATCH_ROWS);
    size_t domain = round % 5 == 0 ? 20 : KEY_COUNT;
    for (size_t i = 0; i < count; i++)
        numbers[i] = below(fixture, domain);

    struct key_run keys = pack(fixture, numbers, count);
    for (size_t i = 0; i < count; i++) {
        int64_t *expected = &fixture->expected[numbers[i]];
        int64_t weight = round < ROUNDS / 2 ? (int64_t)below(fixture, 5) - 1 : -*expected;
        row_add_weight(key_run_at(keys, i), weight);
        *expected += weight;
    }
    return keys;
}

static void assert_survives_saving(struct fixture *fixture, const struct table *table)
{
    struct buffer saved = {0};
    table_save(table, &fixture->layout, NO_PAYLOAD, &saved);
    for (size_t missing = 0; missing <= 1; missing++) {
        struct table loaded = {0};
        struct text in = {saved.bytes, saved.length - missing};
        assert_int_equal(table_load(&loaded, &fixture->layout, NO_PAYLOAD, &in), !missing);
        if (!missing)
            assert_table_is_expected(fixture, &loaded);
        table_free(&loaded, &fixture->layout, NO_PAYLOAD);
    }
    buffer_free(&saved);
}

static int64_t expected_overdrawn(const struct fixture *fixture)
{
    int64_t count = 0;
    for (size_t number = 0; number < KEY_COUNT; number++)
        count += fixture->expected[number] < 0;
    return count;
}

static bool loads_into(struct table *loaded, const struct table *table, const struct layout *layout)
{
    struct buffer saved = {0};
    table_save(table, layout, NO_PAYLOAD, &saved);
    struct text in = buffer_text(&saved);
    bool intact = table_load(loaded, layout, NO_PAYLOAD, &in);
    buffer_free(&saved);
    return intact;
}

static void a_second_load_is_malformed(void **state)
{
    (void)state;
    struct fixture *fixture = fixture_create((enum type_id[]){TYPE_INTEGER}, 1, 0);
    const struct layout *layout = &fixture->layout;
    struct table table = {0}, loaded = {0};
    struct key_run key = pack(fixture, &(size_t){7}, 1);
    row_add_weight(key.words, 1);
    table_add_weights(&table, layout, key);
    assert_true(loads_into(&loaded, &table, layout));
    assert_false(loads_into(&loaded, &table, layout));
    table_free(&loaded, layout, NO_PAYLOAD);
    table_free(&table, layout, NO_PAYLOAD);
    fixture_destroy(fixture);
}

static void check_against_an_array(const enum type_id *ids, size_t count, size_t payload_words)
{
    struct fixture *fixture = fixture_create(ids, count, payload_words);
    struct table table = {0};
    size_t largest = 0;
    int64_t overdrawn = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        overdrawn += table_add_weights(&table, &fixture->layout, random_changes(fixture, round));
        assert_int_equal(overdrawn, expected_overdrawn(fixture));
        if (round % 8 == 0)
            assert_table_is_expected(fixture, &table);
        if (round == ROUNDS / 2)
            assert_survives_saving(fixture, &table);
        largest = table.capacity > largest ? table.capacity : largest;
    }
    assert_table_is_expected(fixture, &table);
    assert_true(table.capacity < largest / 2);
    table_free(&table, &fixture->layout, NO_PAYLOAD);
    fixture_destroy(fixture);
}

static void two_nullable_integers_and_a_count_take_sixteen_bytes(void **state)
{
    (void)state;
    struct fixture *fixture = fixture_create((enum type_id[]){TYPE_INTEGER, TYPE_INTEGER}, 2, 0);
    assert_int_equal(fixture->layout.row_words, 2);
    fixture_destroy(fixture);
}

static void narrow_keys_behave_as_a_multiset(void **state)
{
    (void)state;
    check_against_an_array((enum type_id[]){TYPE_INTEGER, TYPE_INTEGER}, 2, 0);
    check_against_an_array((enum type_id[]){TYPE_INTEGER, TYPE_TINYINT, TYPE_SMALLINT}, 3, 3);
}

static void wide_keys_behave_as_a_multiset(void **state)
{
    (void)state;
    check_against_an_array((enum type_id[]){TYPE_INTEGER, TYPE_BIGINT}, 2, 0);
    check_against_an_array((enum type_id[]){TYPE_INTEGER, TYPE_DOUBLE, TYPE_HUGEINT}, 3, 1);
}

static void text_keys_behave_as_a_multiset(void **state)
{
    (void)state;
    check_against_an_array((enum type_id[]){TYPE_INTEGER, TYPE_TEXT, TYPE_DATE, TYPE_TEXT}, 4, 0);
}

static void a_multiset_holds_one_row_or_many(void **state)
{
    (void)state;
    struct fixture *fixture = fixture_create((enum type_id[]){TYPE_INTEGER, TYPE_TEXT}, 2, 0);
    const struct layout *layout = &fixture->layout;
    struct multiset *set = arena_array(&fixture->arena, multiset_words(layout), 8);
    int64_t overdrawn = 0;
    for (size_t step = 0; step < 2000; step++) {
        size_t number = 14 + below(fixture, 4);
        int64_t weight = below(fixture, 4) ? -1 : 1;
        if (fixture->expected[number] <= 0)
            weight = -weight;
        uint64_t *row = pack(fixture, &number, 1).words;
        row_add_weight(row, weight);
        overdrawn += multiset_add(set, layout, row);
        fixture->expected[number] += weight;
        assert_int_equal(overdrawn, expected_overdrawn(fixture));

        size_t position = 0, seen = 0;
        for (; (row = multiset_next(set, layout, &position)); seen++)
            assert_row_is_expected(fixture, row);
        assert_int_equal(seen, expected_count(fixture));
        assert_int_equal(multiset_is_empty(set), seen == 0);
    }
    multiset_free(set, layout);
    fixture_destroy(fixture);
}

static void long_texts_with_one_hash_stay_apart(void **state)
{
    (void)state;
    struct fixture *fixture = fixture_create((enum type_id[]){TYPE_TEXT}, 1, 0);
    const struct layout *layout = &fixture->layout;
    const char *const texts[] = {"a text that is long: A", "a text that is long: B",
                                 "a text that is long: A", "a text that is long: C"};
    struct key_run keys = {fixture->keys, layout->key_words, COUNT_OF(texts)};
    for (size_t i = 0; i < keys.count; i++)
        fixture->batch.columns[0].texts[i] = text_of(texts[i]);
    layout_pack(layout, fixture->batch.columns, keys.count, keys.words);
    for (size_t i = 1; i < keys.count; i++)
        key_run_at(keys, i)[layout->plain_words] = keys.words[layout->plain_words];

    struct table table = {0};
    uint64_t *rows[BATCH_ROWS], *found[BATCH_ROWS];
    table_upsert(&table, layout, (struct key_run){keys.words, keys.stride, 3}, rows, NULL);
    table_find_each((const struct table *[]){&table, &table, &table, &table}, layout, keys, found);
    assert_int_equal(table.count, 2);
    for (size_t i = 0; i < 3; i++) {
        assert_ptr_equal(found[i], rows[i]);
        assert_true(text_equal(cell_text(&rows[i][layout->plain_words]), text_of(texts[i])));
    }
    assert_null(found[3]);
    table_free(&table, layout, NO_PAYLOAD);
    fixture_destroy(fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_nullable_integers_and_a_count_take_sixteen_bytes),
        cmocka_unit_test(narrow_keys_behave_as_a_multiset),
        cmocka_unit_test(wide_keys_behave_as_a_multiset),
        cmocka_unit_test(text_keys_behave_as_a_multiset),
        cmocka_unit_test(a_second_load_is_malformed),
        cmocka_unit_test(long_texts_with_one_hash_stay_apart),
        cmocka_unit_test(a_multiset_holds_one_row_or_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
