#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "core/hash.h"
#include "ingest/kafka/positions.h"
#include "runtime/cluster/delta_codec.h"

static size_t check_round_trip(struct number_rows rows)
{
    struct buffer word = {};
    struct arena arena = {};
    struct number_rows back;
    delta_encode(&word, rows);
    assert_true(delta_decode(buffer_text(&word), rows.width, &arena, &back));
    assert_int_equal(back.row_count, rows.row_count);
    assert_memory_equal(back.numbers, rows.numbers, rows.row_count * rows.width * sizeof(int64_t));
    size_t length = word.length;
    arena_free(&arena);
    buffer_free(&word);
    return length;
}

static const int64_t EXTREMES[] = {INT64_MAX, 0, INT64_MIN, -1, INT64_MAX, 1};

static void any_numbers_come_back(void **)
{
    for (size_t row_count = 0; row_count <= 3; row_count++)
        check_round_trip((struct number_rows){EXTREMES, row_count, 2});
}

static void a_damaged_word_is_refused(void **)
{
    struct buffer word = {};
    struct arena arena = {};
    struct number_rows rows;
    delta_encode(&word, (struct number_rows){EXTREMES, 3, 2});
    assert_false(delta_decode(buffer_text(&word), 4, &arena, &rows));
    for (size_t length = 0; length < word.length; length++)
        assert_false(delta_decode((struct text){word.bytes, length}, 2, &arena, &rows));
    assert_false(delta_decode(text_of("not base 64!"), 2, &arena, &rows));
    arena_free(&arena);
    buffer_free(&word);
}

static int64_t random_below(int64_t limit)
{
    static uint64_t state;
    return (int64_t)(hash_combine(++state, 1) % (uint64_t)limit);
}

/* Of a table with `dedupe`, whose partitions have each had some records in the last day. */
static struct partition_position busy_position(int64_t record_count)
{
    const int64_t now = INT64_C(1'800'000'000'000), day = 86'400'000;
    struct partition_position position = position_at(0);
    position.next = position.taken_count = record_count + random_below(record_count);
    position.last = position.next - 1;
    position.last_mark = random_below(UINT32_MAX);
    position.oldest = 0;
    position.oldest_mark = random_below(UINT32_MAX);
    position.oldest_time = now - day - random_below(day);
    position.newest_time = position.sent_time = now - random_below(day);
    position.event_time = position.sent_time * 1000 - random_below(1'000'000);
    return position;
}

/* A cluster that fitted its broker's limit then must fit it now. */
static void a_full_shard_takes_less_than_in_the_first_release(void **)
{
    enum { COUNT = 90 };
    struct {
        int64_t table, number;
        struct partition_position position;
    } entries[COUNT];
    for (int64_t record_count = 100; record_count <= 1'000'000'000; record_count *= 10) {
        struct buffer decimal = {};
        for (int64_t i = 0; i < COUNT; i++) {
            entries[i].table = 0;
            entries[i].number = 64 * i;
            struct partition_position *position = &entries[i].position;
            *position = busy_position(record_count);
            buffer_printf(&decimal, " 0 %" PRId64 " 0 %" PRId64 " %" PRId64 " %" PRId64, 64 * i,
                          position->next, position->last, random_below(INT64_MAX));
        }
        struct number_rows rows = {(const int64_t *)entries, COUNT, 2 + POSITION_FIELDS};
        assert_true(check_round_trip(rows) < decimal.length);
        buffer_free(&decimal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_numbers_come_back),
        cmocka_unit_test(a_damaged_word_is_refused),
        cmocka_unit_test(a_full_shard_takes_less_than_in_the_first_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
