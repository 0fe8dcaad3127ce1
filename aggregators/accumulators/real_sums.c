/* Sums and deviations of doubles: in three words on an append-only stream, and with no rounding at
 * all on a retracting one, where any rounding would stay behind as drift. */
#include <math.h>

#include "aggregators/accumulators/accumulators.h"
#include "aggregators/accumulators/exact_sum.h"
#include "core/binary_number.h"

struct STATE real_sum {
    double sum;
    double lost; /* what rounding has taken from `sum` */
    uint64_t count;
};

/* Knuth's two-sum, which finds an addition's rounding error with no branch. */
static inline void add_compensated(struct real_sum *state, double term)
{
    double sum = state->sum + term;
    double taken = sum - state->sum;
    state->lost += (state->sum - (sum - taken)) + (term - taken);
    state->sum = sum;
}

static inline void real_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct real_sum *sum = state;
    add_compensated(sum, values->reals[row] * (double)weight);
    sum->count += (uint64_t)weight;
}

static inline void real_combine(struct real_sum *sum, const struct real_sum *from)
{
    add_compensated(sum, from->sum);
    sum->lost += from->lost;
    sum->count += from->count;
}

static inline uint8_t real_read(const struct real_sum *sum, struct result result)
{
    result.out->reals[result.row] = isfinite(sum->lost) ? sum->sum + sum->lost : sum->sum;
    return sum->count ? 0 : MISSING_NULL;
}

DEFINE_UPDATE(real_update, real_add)
DEFINE_MERGE(real_merge, real_combine)
DEFINE_FINISH(real_finish, real_read)

const struct accumulator accumulator_real_sum = {
    .words = WORDS_OF(struct real_sum),
    .update = real_update,
    .merge = real_merge,
    .finish = real_finish,
};

struct STATE deviation {
    double count;
    double mean;
    double squares; /* of the distances from the mean */
};

/* The pairwise update of Chan, Golub and LeVeque, which never subtracts two large sums. */
static inline void deviation_combine(struct deviation *state, const struct deviation *from)
{
    if (from->count == 0)
        return;
    double count = state->count + from->count;
    double distance = from->mean - state->mean;
    double step = distance * (from->count / count);
    state->squares += from->squares + state->count * step * distance;
    state->mean += step;
    state->count = count;
}

static inline void deviation_add(void *state, const struct vector *values, size_t row,
                                 int64_t weight)
{
    deviation_combine(state, &(struct deviation){(double)weight, values->reals[row], 0});
}

static inline uint8_t deviation_read(const struct deviation *state, struct result result)
{
    result.out->reals[result.row] = isfinite(state->mean) ? state->squares : NAN;
    return state->count == 0 ? MISSING_NULL : 0;
}

DEFINE_UPDATE(deviation_update, deviation_add)
DEFINE_MERGE(deviation_merge, deviation_combine)
DEFINE_FINISH(deviation_finish, deviation_read)

const struct accumulator accumulator_deviation = {
    .words = WORDS_OF(struct deviation),
    .update = deviation_update,
    .merge = deviation_merge,
    .finish = deviation_finish,
};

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
