/* The aggregates that the engine keeps. Each takes at most one argument and skips its NULLs.
 * sql/binder/aggregate_functions.h writes SQL's many aggregate functions with these few. */
#ifndef AGGREGATORS_AGGREGATE_H
#define AGGREGATORS_AGGREGATE_H

#include <stdatomic.h>

#include "aggregators/expressions/expr.h"
#include "core/batch.h"

/* Stored plans hold these numbers, so new kinds go last. */
enum aggregate_kind {
    AGGREGATE_ROWS,  /* count(*): the group's weight, which needs no accumulator */
    AGGREGATE_COUNT, /* BIGINT */
    AGGREGATE_TOTAL, /* adds up BIGINT counts; 0 over no rows */
    AGGREGATE_SUM,   /* summing sums gives the same type again */
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_COUNT_DISTINCT,
    AGGREGATE_APPROX_DISTINCT,
    AGGREGATE_DEVIATION, /* DOUBLE: the sum of squared distances from the mean */
    AGGREGATE_QUANTILE,
    AGGREGATE_HISTOGRAM, /* MAP from each value to its count, in order */

    /* Of a keyed table's packed records: see aggregators/accumulators/latest.h. */
    AGGREGATE_LATEST,         /* the winner */
    AGGREGATE_LATEST_VERSION, /* the same, of records that begin with a version */
    AGGREGATE_LATEST_EACH,    /* the winners of all the partitions */
    AGGREGATE_KIND_COUNT,
};

struct aggregate {
    enum aggregate_kind kind;
    struct type argument_type;
    struct type type;
    double fraction; /* AGGREGATE_QUANTILE */

    /* If the values of a MIN or a MAX, or the versions of a LATEST_VERSION, are folded TIMESTAMPs:
     * see core/fold.h. */
    const struct timezone *zone;
    bool is_clock; /* stream_time() or now(), and no max() in a query; only while planning */

    const struct accumulator *accumulator; /* the one that its stored state has; else NULL */

    /* Its operator's, or NULL. Set when a version loses to one that came before it in its
     * partition. */
    atomic_bool *is_out_of_order;
};

/* Works out the result's type. A sum's argument is a number, a BOOLEAN or DECAYED, and a
 * deviation's is a DOUBLE. */
struct aggregate aggregate_of(struct arena *arena, enum aggregate_kind kind, struct type argument);

/* How an aggregate is kept: `words` 64-bit words at `offset` in each group's row. All zeros is the
 * state of no rows, and a state may be moved with memcpy. It is only aligned to 8 bytes.
 *
 * Workers update partial states, which may have seen a retraction but not its insertion. These are
 * merged, and a state is only finished when every value's weight is at least 0. */
struct accumulator {
    size_t words;

    /* Adds values[i] to rows[i], weights[i] times, or once if `weights` is NULL. */
    void (*update)(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                   const struct vector *values, const int64_t *weights, size_t count);

    /* Adds from[i] to rows[i] and releases from[i]. */
    void (*merge)(const struct aggregate *aggregate, uint64_t *const *rows, uint64_t *const *from,
                  size_t offset, size_t count);

    /* Fills `out`, whose rows are all marked present. Text goes in the arena. A result that does
     * not fit its type is MISSING_OVERFLOW. Equal histories give bit-equal results. */
    void (*finish)(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                   size_t count, struct vector *out, struct arena *arena);

    /* These three are NULL when the words are the whole state. load() takes what save() wrote
     * from the front of `*in`, into a zeroed state, and returns false if it is malformed. */
    void (*release)(uint64_t *state);
    void (*save)(const uint64_t *state, struct buffer *out);
    bool (*load)(uint64_t *state, struct text *in);
};

/* The aggregate's own accumulator, or else the smallest that is right; NULL for AGGREGATE_ROWS.
 * Without `retracting`, every weight is positive. */
const struct accumulator *aggregate_accumulator(const struct aggregate *aggregate, bool retracting);

/* What stored plans call the layout of an accumulator's state, such as "wide_sum.1". */
const char *accumulator_layout(const struct accumulator *accumulator);

/* The way back, or NULL. */
const struct accumulator *accumulator_with_layout(struct text layout);

const char *aggregate_name(enum aggregate_kind kind);

/* Which of `count` sorted values, from 0, is the first with `fraction` of them at or below it. */
int64_t aggregate_quantile_index(double fraction, int64_t count);

#endif
