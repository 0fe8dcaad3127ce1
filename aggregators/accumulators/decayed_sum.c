/* The sum of DECAYED values on an append-only stream: see core/decay.h. It does not depend on the
 * order of its terms, not even in the last bit, so groups with equal histories tie in a ranking. */
#include "aggregators/accumulators/accumulators.h"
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
