/* Sums and deviations of doubles on an append-only stream, in three words each. */
#include <math.h>

#include "aggregators/accumulators/accumulators.h"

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
