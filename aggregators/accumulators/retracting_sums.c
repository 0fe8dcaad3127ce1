/* Sums and deviations of doubles and DECAYED values on a retracting stream. They never round,
 * because any rounding would stay behind as drift. */
#include <math.h>

#include "aggregators/accumulators/accumulators.h"
#include "aggregators/accumulators/exact_sum.h"
#include "core/decay.h"

/* Infinities are counted, not added. A NaN counts as one of each sign, which add up to NaN. */
struct real_counts {
    int64_t all, positive_infinities, negative_infinities;
};

struct exact_real_sum {
    struct exact_sum finite;
    struct real_counts counts;
};

static inline void exact_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct exact_real_sum *sum = state;
    double value = values->reals[row];
    sum->counts.all += weight;
    if (isfinite(value)) {
        struct binary_number number = binary_number_of(value);
        exact_sum_add(&sum->finite, number.mantissa, number.exponent, weight);
        return;
    }
    if (value != -INFINITY)
        sum->counts.positive_infinities += weight;
    if (value != INFINITY)
        sum->counts.negative_infinities += weight;
}

static void exact_combine(struct exact_real_sum *sum, struct exact_real_sum *from)
{
    exact_sum_merge(&sum->finite, &from->finite);
    sum->counts.all += from->counts.all;
    sum->counts.positive_infinities += from->counts.positive_infinities;
    sum->counts.negative_infinities += from->counts.negative_infinities;
}

static double quotient(const struct exact_sum *sum, double divisor)
{
    int64_t exponent;
    double factor = exact_sum_round(sum, &exponent);
    return ldexp(factor / divisor, (int)exponent);
}

static uint8_t exact_read(const struct exact_real_sum *sum, struct result result)
{
    double *out = &result.out->reals[result.row];
    if (sum->counts.positive_infinities)
        *out = sum->counts.negative_infinities ? NAN : INFINITY;
    else
        *out = sum->counts.negative_infinities ? -INFINITY : quotient(&sum->finite, 1);
    return sum->counts.all ? 0 : MISSING_NULL;
}

static void exact_release(uint64_t *state)
{
    bag_free(&((struct exact_real_sum *)state)->finite.digits);
}

static void exact_save(const uint64_t *state, struct buffer *out)
{
    const struct exact_real_sum *sum = (const void *)state;
    bag_save(&sum->finite.digits, out);
    buffer_append(out, &sum->counts, sizeof sum->counts);
}

static bool exact_load(uint64_t *state, struct text *in)
{
    struct exact_real_sum *sum = (void *)state;
    return exact_sum_load(&sum->finite, in) && text_take_copy(in, &sum->counts, sizeof sum->counts);
}

DEFINE_UPDATE(exact_update, exact_add)
DEFINE_MERGE(exact_merge, exact_combine)
DEFINE_FINISH(exact_finish, exact_read)

const struct accumulator accumulator_exact_real_sum = {
    .words = WORDS_OF(struct exact_real_sum),
    .update = exact_update,
    .merge = exact_merge,
    .finish = exact_finish,
    .release = exact_release,
    .save = exact_save,
    .load = exact_load,
};

/* When the newest term leaves, the older ones must still be there, however small beside it. */
static inline void decayed_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct exact_real_sum *sum = state;
    struct binary_number term = decay_unpack(values->wides[row]);
    exact_sum_add(&sum->finite, term.mantissa, term.exponent, weight);
    sum->counts.all += weight;
}

static uint8_t decayed_read(const struct exact_real_sum *sum, struct result result)
{
    int64_t exponent;
    double factor = exact_sum_round(&sum->finite, &exponent);
    result.out->wides[result.row] = decay_pack(factor, exponent);
    return sum->counts.all ? 0 : MISSING_NULL;
}

DEFINE_UPDATE(decayed_update, decayed_add)
DEFINE_FINISH(decayed_finish, decayed_read)

const struct accumulator accumulator_exact_decayed_sum = {
    .words = WORDS_OF(struct exact_real_sum),
    .update = decayed_update,
    .merge = exact_merge,
    .finish = decayed_finish,
    .release = exact_release,
    .save = exact_save,
    .load = exact_load,
};

struct moments {
    struct exact_real_sum values;
    struct exact_sum squares;
};

static inline void moments_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct moments *moments = state;
    exact_add(&moments->values, values, row, weight);
    if (isfinite(values->reals[row])) {
        struct binary_number x = binary_number_of(values->reals[row]);
        exact_sum_add(&moments->squares, (int128)x.mantissa * x.mantissa, 2 * x.exponent, weight);
    }
}

static void moments_combine(struct moments *moments, struct moments *from)
{
    exact_combine(&moments->values, &from->values);
    exact_sum_merge(&moments->squares, &from->squares);
}

/* (n * sum(x^2) - sum(x)^2) / n. The subtraction is exact, so it cancels nothing that matters. */
static uint8_t moments_read(const struct moments *moments, struct result result)
{
    struct real_counts counts = moments->values.counts;
    if (counts.all == 0)
        return MISSING_NULL;
    if (counts.positive_infinities || counts.negative_infinities) {
        result.out->reals[result.row] = NAN;
        return 0;
    }

    struct exact_sum spread = {0};
    exact_sum_add_multiple(&spread, &moments->squares, counts.all);
    exact_sum_subtract_square(&spread, &moments->values.finite);
    result.out->reals[result.row] = quotient(&spread, (double)counts.all);
    bag_free(&spread.digits);
    return 0;
}

static void moments_release(uint64_t *state)
{
    exact_release(state);
    bag_free(&((struct moments *)state)->squares.digits);
}

static void moments_save(const uint64_t *state, struct buffer *out)
{
    exact_save(state, out);
    bag_save(&((const struct moments *)state)->squares.digits, out);
}

static bool moments_load(uint64_t *state, struct text *in)
{
    return exact_load(state, in) && exact_sum_load(&((struct moments *)state)->squares, in);
}

DEFINE_UPDATE(moments_update, moments_add)
DEFINE_MERGE(moments_merge, moments_combine)
DEFINE_FINISH(moments_finish, moments_read)

const struct accumulator accumulator_exact_deviation = {
    .words = WORDS_OF(struct moments),
    .update = moments_update,
    .merge = moments_merge,
    .finish = moments_finish,
    .release = moments_release,
    .save = moments_save,
    .load = moments_load,
};
