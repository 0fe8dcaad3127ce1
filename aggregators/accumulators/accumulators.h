/* Every accumulator, for aggregate_accumulator() to choose from, and the loops that they share. */
#ifndef AGGREGATORS_ACCUMULATORS_ACCUMULATORS_H
#define AGGREGATORS_ACCUMULATORS_ACCUMULATORS_H

#include "aggregators/aggregate.h"
#include "core/cpu.h"
#include "state/tables/layout.h"

/* integer_sums.c: right on any stream. */
extern const struct accumulator accumulator_count, accumulator_total;
extern const struct accumulator accumulator_integer_sum, accumulator_wide_sum;

/* real_sums.c and decayed_sum.c: of an append-only stream. */
extern const struct accumulator accumulator_real_sum, accumulator_deviation;
extern const struct accumulator accumulator_decayed_sum;

/* retracting_sums.c: the same three, right on any stream. */
extern const struct accumulator accumulator_exact_real_sum, accumulator_exact_deviation;
extern const struct accumulator accumulator_exact_decayed_sum;

/* extremes.c: min or max of an append-only stream. */
extern const struct accumulator accumulator_narrow_extreme, accumulator_wide_extreme;
extern const struct accumulator accumulator_text_extreme;

/* The same file's release(), save() and load(), for any state that is one struct key. */
void text_state_release(uint64_t *state);
void text_state_save(const uint64_t *state, struct buffer *out);
bool text_state_load(uint64_t *state, struct text *in);

/* latest.c: a keyed table's records, which are only appended. */
extern const struct accumulator accumulator_latest;

/* counted.c: every value with its count, right on any stream. */
extern const struct accumulator accumulator_counted_extreme, accumulator_counted_distinct;
extern const struct accumulator accumulator_counted_quantile, accumulator_histogram;

/* folded_extremes.c: min or max by instant, of an append-only stream and of any. */
extern const struct accumulator accumulator_folded_extreme, accumulator_counted_folded_extreme;

/* Sketches of an append-only stream. */
extern const struct accumulator accumulator_hyperloglog, accumulator_quantile_sketch;

/* States are structs laid over a row's words, which the engine reads and moves as words. */
#define STATE __attribute__((may_alias, packed, aligned(8)))
#define WORDS_OF(type) (sizeof(type) / sizeof(uint64_t))

/* Each loop takes a function for one state. It is a constant, so the compiler inlines it. */

typedef void state_add(void *state, const struct vector *values, size_t row, int64_t weight);

static ALWAYS_INLINE void add_each(uint64_t *const *rows, size_t offset,
                                   const struct vector *values, const int64_t *weights,
                                   size_t count, state_add *add)
{
    /* A copy, so that writing a state does not force it to be read again. */
    const struct vector column = *values;
    if (!weights && !column.has_missing) {
        for (size_t i = 0; i < count; i++)
            add(rows[i] + offset, &column, i, 1);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (!column.missing[i])
            add(rows[i] + offset, &column, i, weights ? weights[i] : 1);
    }
}

/* Defines an accumulator's update() or merge() as a loop over such a function. */
#define DEFINE_UPDATE(name, add)                                                                   \
    static void name(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,      \
                     const struct vector *values, const int64_t *weights, size_t count)            \
    {                                                                                              \
        (void)aggregate;                                                                           \
        add_each(rows, offset, values, weights, count, add);                                       \
    }

#define DEFINE_MERGE(name, combine)                                                                \
    static void name(const struct aggregate *aggregate, uint64_t *const *rows,                     \
                     uint64_t *const *from, size_t offset, size_t count)                           \
    {                                                                                              \
        (void)aggregate;                                                                           \
        for (size_t i = 0; i < count; i++)                                                         \
            combine((void *)(rows[i] + offset), (void *)(from[i] + offset));                       \
    }

/* What a finish() writes to, and the row that it is at. */
struct result {
    const struct aggregate *aggregate;
    struct vector *out;
    size_t row;
    struct arena *arena;
};

/* `read` writes one state's result and returns 0, or returns why there is none. */
#define DEFINE_FINISH(name, read)                                                                  \
    static void name(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,      \
                     size_t count, struct vector *out, struct arena *arena)                        \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            uint8_t missing =                                                                      \
                read((const void *)(rows[i] + offset), (struct result){aggregate, out, i, arena}); \
            if (missing)                                                                           \
                vector_set_missing(out, i, missing);                                               \
        }                                                                                          \
    }

#endif
