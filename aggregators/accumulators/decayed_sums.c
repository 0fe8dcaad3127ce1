/* Sums of DECAYED values: see core/decay.h. Neither kind depends on the order of its terms, not
 * even in the last bit, so groups with equal histories tie in a ranking. */
#include "aggregators/accumulators/accumulators.h"
#include "aggregators/accumulators/exact_sum.h"
#include "core/decay.h"

/* The exponents are cut into fixed bins of 64, and each term into its pieces in those bins. Only
 * the highest bin that any term reached and the one below are kept, and nothing carries between
 * them. So what is dropped, at most 2^-64 of the largest term each time, is the same in any order.
 */
struct STATE binned_sum {
    int128 high, low;
    uint64_t top; /* the bin of `high`, plus BIN_BIAS; 0 before the first term */
};

enum { BIN_BITS = 64, MANTISSA_BITS = 53, BIN_OF_ZERO = 1 };
#define BIN_BIAS (INT64_C(1) << 62)

static inline void binned_combine(struct binned_sum *sum, const struct binned_sum *from)
{
    if (from->top > sum->top)
        *sum = (struct binned_sum){0, from->top == sum->top + 1 ? sum->high : 0, from->top};

    if (from->top == sum->top) {
        sum->high += from->high;
        sum->low += from->low;
    } else if (from->top + 1 == sum->top) {
        sum->low += from->high;
    }
}

static inline void binned_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct binary_number term = decay_unpack(values->wides[row]);
    if (term.mantissa == 0) {
        binned_combine(state, &(struct binned_sum){.top = BIN_OF_ZERO});
        return;
    }
    if (term.mantissa < 0) {
        term.mantissa = -term.mantissa;
        weight = -weight;
    }
    int64_t bin = (term.exponent + MANTISSA_BITS - 1) >> 6;
    uint128 pieces = (uint128)term.mantissa << (term.exponent - (bin - 1) * BIN_BITS);
    binned_combine(state, &(struct binned_sum){.high = (int128)(pieces >> BIN_BITS) * weight,
                                               .low = (int128)(uint64_t)pieces * weight,
                                               .top = (uint64_t)(bin + BIN_BIAS)});
}

static inline uint8_t binned_read(const struct binned_sum *sum, struct result result)
{
    if (sum->top == 0)
        return MISSING_NULL;
    int128 high = sum->high + (sum->low >> BIN_BITS);
    uint64_t low = (uint64_t)sum->low;
    double factor = high == (int64_t)high ? (double)(high * ((int128)1 << BIN_BITS) + low)
                                          : (double)high * 0x1p64;
    int64_t low_bin = sum->top == BIN_OF_ZERO ? 0 : (int64_t)sum->top - BIN_BIAS - 1;
    result.out->wides[result.row] = decay_pack(factor, low_bin * BIN_BITS);
    return 0;
}

DEFINE_UPDATE(binned_update, binned_add)
DEFINE_MERGE(binned_merge, binned_combine)
DEFINE_FINISH(binned_finish, binned_read)

const struct accumulator accumulator_decayed_sum = {
    .words = WORDS_OF(struct binned_sum),
    .update = binned_update,
    .merge = binned_merge,
    .finish = binned_finish,
};

/* When the newest term leaves, the older ones must still be there, however small beside it. */
struct exact_decayed_sum {
    struct exact_sum terms;
    int64_t count;
};

static inline void exact_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct exact_decayed_sum *sum = state;
    struct binary_number term = decay_unpack(values->wides[row]);
    exact_sum_add(&sum->terms, term.mantissa, term.exponent, weight);
    sum->count += weight;
}

static void exact_combine(struct exact_decayed_sum *sum, struct exact_decayed_sum *from)
{
    exact_sum_merge(&sum->terms, &from->terms);
    sum->count += from->count;
}

static uint8_t exact_read(const struct exact_decayed_sum *sum, struct result result)
{
    int64_t exponent;
    double factor = exact_sum_round(&sum->terms, &exponent);
    result.out->wides[result.row] = decay_pack(factor, exponent);
    return sum->count ? 0 : MISSING_NULL;
}

static void exact_release(uint64_t *state)
{
    bag_free(&((struct exact_decayed_sum *)state)->terms.digits);
}

static void exact_save(const uint64_t *state, struct buffer *out)
{
    const struct exact_decayed_sum *sum = (const void *)state;
    bag_save(&sum->terms.digits, out);
    buffer_append(out, &sum->count, sizeof sum->count);
}

static bool exact_load(uint64_t *state, struct text *in)
{
    struct exact_decayed_sum *sum = (void *)state;
    return exact_sum_load(&sum->terms, in) && text_take_copy(in, &sum->count, sizeof sum->count);
}

DEFINE_UPDATE(exact_update, exact_add)
DEFINE_MERGE(exact_merge, exact_combine)
DEFINE_FINISH(exact_finish, exact_read)

const struct accumulator accumulator_exact_decayed_sum = {
    .words = WORDS_OF(struct exact_decayed_sum),
    .update = exact_update,
    .merge = exact_merge,
    .finish = exact_finish,
    .release = exact_release,
    .save = exact_save,
    .load = exact_load,
};
