#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/hash.h"
#include "core/ordered.h"

static uint64_t next_random(void)
{
    static uint64_t counter;
    return hash_integer(++counter);
}

static struct value random_value(struct arena *arena, enum storage storage)
{
    static const double SPECIAL[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, 5e-324, -1.5, 1.5};
    if (next_random() % 10 == 0)
        return (struct value){.is_null = true};
    if (storage == STORAGE_INTEGER)
        return (struct value){.integer = (int64_t)next_random() >> next_random() % 64};
    if (storage == STORAGE_WIDE) {
        uint128 bits = (uint128)next_random() << 64 | next_random();
        return (struct value){.wide = (int128)bits >> next_random() % 128};
    }
    if (storage == STORAGE_REAL) {
        double real = real_from_ordered((int64_t)next_random());
        return (struct value){.real = next_random() % 2 ? real : SPECIAL[next_random() % 8]};
    }
    /* The bytes that the encoding itself uses. */
    size_t length = next_random() % 5;
    char *bytes = arena_bytes(arena, length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = "\x00\x01\xfe\xff"[next_random() % 4];
    return (struct value){.text = {bytes, length}};
}

static int sign(int order)
{
    return (order > 0) - (order < 0);
}

static int expected_order(enum storage storage, struct direction direction, struct value a,
                          struct value b)
{
    bool reversed = a.is_null || b.is_null ? direction.nulls_first : direction.descending;
    return sign(value_compare(storage, a, b)) * (reversed ? -1 : 1);
}

static void bytes_sort_as_values_do_and_read_back(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct buffer bytes[2] = {{0}, {0}};
    for (unsigned trial = 0; trial < 40000; trial++) {
        enum storage storage = trial % 4;
        struct direction direction = {trial & 4, trial & 8};
        struct value values[2];
        for (size_t i = 0; i < 2; i++) {
            values[i] = random_value(&arena, storage);
            bytes[i].length = 0;
            ordered_write(&bytes[i], storage, direction, values[i]);
        }
        assert_int_equal(sign(text_compare(buffer_text(&bytes[0]), buffer_text(&bytes[1]))),
                         expected_order(storage, direction, values[0], values[1]));

        buffer_append_text(&bytes[0], buffer_text(&bytes[1]));
        struct text in = buffer_text(&bytes[0]);
        for (size_t i = 0; i < 2; i++) {
            struct value read = ordered_read(&in, storage, direction, &arena);
            assert_int_equal(value_compare(storage, read, values[i]), 0);
        }
        assert_int_equal(in.length, 0);
        arena_reset(&arena);
    }
    buffer_free(&bytes[0]);
    buffer_free(&bytes[1]);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(bytes_sort_as_values_do_and_read_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
