/* Runs an accumulator over a history as the engine does, for the tests of aggregates. */
#ifndef TESTS_UNIT_ACCUMULATE_H
#define TESTS_UNIT_ACCUMULATE_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "aggregators/aggregate.h"
#include "core/hash.h"

enum { PARTIALS = 3, STATE_OFFSET = 1, ROW_WORDS = 8 };

struct change {
    struct value value;
    int64_t weight;
};

struct outcome {
    struct value value;
    uint8_t missing;
    size_t saved_bytes;
};

static struct arena arena;
static uint64_t seed;

static inline uint64_t random_bits(void)
{
    return hash_integer(++seed);
}

static inline size_t random_below(size_t limit)
{
    return random_bits() % limit;
}

/* From 0 up to 1. */
static inline double random_real(void)
{
    return (double)(random_bits() >> 11) * 0x1p-53;
}

static inline int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static inline void assert_close(double actual, long double expected, double tolerance)
{
    if (!(fabsl(actual - expected) <= tolerance * fabsl(expected)))
        fail_msg("%.17g is not within %g of %.17Lg", actual, tolerance, expected);
}

/* Saves and loads a state, and checks that a cut copy is refused. Returns the size saved. */
static inline size_t round_trip(const struct accumulator *accumulator, uint64_t *state)
{
    if (!accumulator->save)
        return 0;
    struct buffer saved = {0};
    accumulator->save(state, &saved);
    size_t size = saved.length;
    for (size_t length = size - 1; length <= size; length++) {
        accumulator->release(state);
        memset(state, 0, accumulator->words * sizeof *state);
        struct text in = {saved.bytes, length};
        assert_int_equal(accumulator->load(state, &in), length == size);
        assert_true(length < size || in.length == 0);
    }
    buffer_free(&saved);
    return size;
}

/* Spreads the changes over partial states, in batches of random sizes, and merges those. */
static inline void feed(const struct aggregate *aggregate, const struct accumulator *accumulator,
                        uint64_t *row, const struct change *changes, size_t count)
{
    static int128 data[BATCH_ROWS];
    static uint8_t missing[BATCH_ROWS];
    uint64_t partials[PARTIALS][ROW_WORDS] = {{0}};
    for (size_t done = 0, size; done < count; done += size) {
        size = 1 + random_below(count - done < BATCH_ROWS ? count - done : BATCH_ROWS);
        struct vector values = {.data = data,
                                .missing = missing,
                                .storage = type_storage(aggregate->argument_type),
                                .capacity = BATCH_ROWS};
        uint64_t *rows[BATCH_ROWS];
        int64_t weights[BATCH_ROWS];
        bool weighted = false;
        for (size_t i = 0; i < size; i++) {
            vector_set(&values, i, changes[done + i].value);
            rows[i] = partials[random_below(PARTIALS)];
            weights[i] = changes[done + i].weight;
            weighted |= weights[i] != 1;
        }
        accumulator->update(aggregate, rows, STATE_OFFSET, &values, weighted ? weights : NULL,
                            size);
    }
    accumulator->merge(aggregate, (uint64_t *[]){row, row, row},
                       (uint64_t *[]){partials[0], partials[1], partials[2]}, STATE_OFFSET,
                       PARTIALS);
}

/* Shuffles the changes, and applies them over two ticks with a checkpoint after each. */
static inline struct outcome accumulate(struct aggregate aggregate, bool retracting,
                                        struct change *changes, size_t count)
{
    for (size_t i = count; i > 1; i--) {
        size_t other = random_below(i);
        struct change change = changes[other];
        changes[other] = changes[i - 1];
        changes[i - 1] = change;
    }
    const struct accumulator *accumulator = aggregate_accumulator(&aggregate, retracting);
    assert_in_range(accumulator->words, 1, ROW_WORDS - STATE_OFFSET);

    struct outcome outcome = {0};
    uint64_t row[ROW_WORDS] = {0};
    size_t first = random_below(count + 1);
    feed(&aggregate, accumulator, row, changes, first);
    round_trip(accumulator, row + STATE_OFFSET);
    feed(&aggregate, accumulator, row, changes + first, count - first);
    outcome.saved_bytes = round_trip(accumulator, row + STATE_OFFSET);

    struct vector out = {.data = &outcome.value,
                         .missing = &outcome.missing,
                         .storage = type_storage(aggregate.type),
                         .capacity = 1};
    accumulator->finish(&aggregate, (uint64_t *[]){row}, STATE_OFFSET, 1, &out, &arena);
    outcome.value.is_null = outcome.missing != 0;
    if (accumulator->release)
        accumulator->release(row + STATE_OFFSET);
    return outcome;
}

#endif
