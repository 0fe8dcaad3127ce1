#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/hash.h"
#include "core/ordered.h"
#include "publish/redis/connection.h"
#include "publish/redis/list.h"

enum { ROWS_MAX = 4096 };

static uint64_t random_state;

static size_t random_below(size_t limit)
{
    return hash_integer(++random_state) % limit;
}

/* A board of numbers, and a list that obeys commands as Redis does. 0 is the empty string. */
struct fixture {
    struct board_rows board;
    struct board_edit edit;
    struct sort_item changes[ROWS_MAX];
    size_t change_count;
    int64_t list[ROWS_MAX];
    size_t length;
    struct buffer text;
    struct arena arena;
};

static int64_t number_at(const struct fixture *fixture, size_t position)
{
    struct text row = board_row_text(fixture->board.rows[position]);
    return ordered_read(&row, STORAGE_INTEGER, ASCENDING, NULL).integer;
}

static struct text element(void *context, size_t position)
{
    struct fixture *fixture = context;
    fixture->text.length = 0;
    buffer_printf(&fixture->text, "%ld", (long)number_at(fixture, position));
    return buffer_text(&fixture->text);
}

static void change(struct fixture *fixture, int64_t number, int64_t weight)
{
    fixture->text.length = 0;
    ordered_write(&fixture->text, STORAGE_INTEGER, ASCENDING, (struct value){.integer = number});
    fixture->changes[fixture->change_count++] = (struct sort_item){
        .key = arena_text(&fixture->arena, buffer_text(&fixture->text)), .payload = weight};
}

static void insert(struct fixture *fixture, size_t at, int64_t number)
{
    memmove(&fixture->list[at + 1], &fixture->list[at], (fixture->length++ - at) * sizeof number);
    fixture->list[at] = number;
}

static void erase(struct fixture *fixture, size_t at, size_t count)
{
    fixture->length -= count;
    memmove(&fixture->list[at], &fixture->list[at + count],
            (fixture->length - at) * sizeof(int64_t));
}

static size_t find_mark(const struct fixture *fixture)
{
    size_t at = 0;
    while (at < fixture->length && fixture->list[at] != 0)
        at++;
    assert_true(at < fixture->length);
    return at;
}

static void obey(struct fixture *fixture, redisReply *const *words, size_t count)
{
    const char *verb = words[0]->str;
    int64_t first = count > 2 ? reply_integer(words[2]) : 0, last = reply_integer(words[count - 1]);
    if (strcmp(verb, "UNLINK") == 0) {
        fixture->length = 0;
    } else if (strcmp(verb, "LSET") == 0) {
        assert_true((size_t)first < fixture->length);
        fixture->list[first] = last;
    } else if (strcmp(verb, "LTRIM") == 0) {
        fixture->length = last < 0 ? fixture->length : (size_t)last + 1;
        erase(fixture, 0, (size_t)first);
    } else if (strcmp(verb, "LINSERT") == 0) {
        insert(fixture, find_mark(fixture), last);
    } else if (strcmp(verb, "LREM") == 0) {
        for (int64_t i = 0; i < labs(first); i++)
            erase(fixture, find_mark(fixture), 1);
    } else {
        assert_string_equal(verb + 1, "PUSH");
        for (size_t i = 2; i < count; i++)
            insert(fixture, verb[0] == 'L' ? 0 : fixture->length, reply_integer(words[i]));
    }
}

/* Returns the bytes of the commands. */
static size_t update(struct fixture *fixture)
{
    sort_items(fixture->changes, fixture->change_count);
    board_update(&fixture->board, fixture->changes, fixture->change_count, &fixture->edit);
    fixture->change_count = 0;
    struct commands commands = {0};
    struct list list = {text_of("key"), fixture->board.count, element, fixture};
    list_write_edit(&commands, &list, &fixture->edit);

    struct text bytes = commands_finish(&commands);
    redisReader *reader = redisReaderCreate();
    redisReaderFeed(reader, bytes.bytes, bytes.length);
    for (size_t i = 0; i < commands.count; i++) {
        void *command = NULL;
        assert_int_equal(redisReaderGetReply(reader, &command), REDIS_OK);
        obey(fixture, ((redisReply *)command)->element, ((redisReply *)command)->elements);
        freeReplyObject(command);
    }
    redisReaderFree(reader);
    commands_free(&commands);

    assert_int_equal(fixture->length, fixture->board.count);
    for (size_t i = 0; i < fixture->length; i++) {
        assert_int_equal(fixture->list[i], number_at(fixture, i));
        assert_true(i == 0 || fixture->list[i - 1] <= fixture->list[i]);
    }
    return bytes.length;
}

static int set_up(void **state)
{
    *state = memory_zeroed(1, sizeof(struct fixture));
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    board_free(&fixture->board);
    board_edit_free(&fixture->edit);
    buffer_free(&fixture->text);
    arena_free(&fixture->arena);
    memory_free(fixture);
    return 0;
}

static void the_list_follows_any_edits_of_a_board_with_repeats(void **state)
{
    struct fixture *fixture = *state;
    for (size_t round = 0; round < 3000; round++) {
        size_t target = (size_t[]){3, 600, 0, 60}[round / 250 % 4], count = fixture->board.count;
        size_t burst = round % 10 == 0 ? 60 : 4;
        size_t removals = random_below(count > target ? 2 * burst : burst);
        for (size_t at = random_below(count + 1); removals > 0 && at < count; removals--, count--) {
            change(fixture, number_at(fixture, at), -1);
            at += 1 + random_below(2) * random_below(100);
        }
        for (size_t i = random_below(count < target ? 2 * burst : burst / 2); i > 0; i--) {
            int64_t weight = 1 + (random_below(8) == 0);
            change(fixture, 1 + (int64_t)random_below(500), weight);
            count += (size_t)weight;
        }
        update(fixture);
        assert_int_equal(fixture->length, count);
    }
}

static void a_small_change_to_a_long_list_is_a_few_commands(void **state)
{
    struct fixture *fixture = *state;
    for (int64_t i = 1; i <= 4000; i++)
        change(fixture, 10 * i, 1);
    assert_true(update(fixture) > 40000);

    static const int64_t moves[][2] = {
        {500, 525}, {39000, 15}, {10, 50000}, {40000, 1}, {700, 30001}};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        change(fixture, moves[i][0], -1);
        change(fixture, moves[i][1], 1);
        assert_in_range(update(fixture), 1, 300);
    }
    assert_int_equal(update(fixture), 0);
}

static void keys_with_long_common_starts_are_sorted(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < ROWS_MAX; i++) {
        char bytes[40] = {0};
        bytes[random_below(sizeof bytes)] = (char)(random_below(3) * 127);
        fixture->text.length = 0;
        ordered_write(&fixture->text, STORAGE_TEXT, ASCENDING,
                      (struct value){.text = {bytes, sizeof bytes - random_below(3)}});
        fixture->changes[i] = (struct sort_item){
            .key = arena_text(&fixture->arena, buffer_text(&fixture->text)), .payload = (int64_t)i};
    }
    sort_items(fixture->changes, ROWS_MAX);
    bool seen[ROWS_MAX] = {0};
    for (size_t i = 0; i < ROWS_MAX; i++) {
        const struct sort_item *item = &fixture->changes[i];
        assert_true(i == 0 || text_compare(item[-1].key, item->key) <= 0);
        assert_false(seen[item->payload]);
        seen[item->payload] = true;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_list_follows_any_edits_of_a_board_with_repeats, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_small_change_to_a_long_list_is_a_few_commands, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(keys_with_long_common_starts_are_sorted, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
