/* Counts, and sums of integers and decimals. A state has room for any values whose weights add up
 * within 64 bits, so overflow is judged only on the result, and a retraction can undo it.
 * Partial states wrap, which the merged sum does not notice. */
#include "aggregators/accumulators/accumulators.h"
#include "core/number.h"

static inline void count_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    (void)values;
    (void)row;
    *(uint64_t *)state += (uint64_t)weight;
}

static inline void count_combine(uint64_t *count, const uint64_t *from)
{
    *count += *from;
}

static inline uint8_t count_read(const uint64_t *count, struct result result)
{
    result.out->integers[result.row] = weight_checked((int64_t)*count);
    return 0;
}

DEFINE_UPDATE(count_update, count_add)
DEFINE_MERGE(count_merge, count_combine)
DEFINE_FINISH(count_finish, count_read)

const struct accumulator accumulator_count = {
    .words = 1,
    .update = count_update,
    .merge = count_merge,
    .finish = count_finish,
};

struct STATE total {
    uint128 sum;
};

static inline void total_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct total *total = state;
    total->sum += (uint128)((int128)values->integers[row] * weight);
}

static inline void total_combine(struct total *total, const struct total *from)
{
    total->sum += from->sum;
}

static inline uint8_t total_read(const struct total *total, struct result result)
{
    result.out->integers[result.row] = (int64_t)total->sum;
    return (int128)total->sum == (int64_t)total->sum ? 0 : MISSING_OVERFLOW;
}

DEFINE_UPDATE(total_update, total_add)
DEFINE_MERGE(total_merge, total_combine)
DEFINE_FINISH(total_finish, total_read)

const struct accumulator accumulator_total = {
    .words = WORDS_OF(struct total),
    .update = total_update,
    .merge = total_merge,
    .finish = total_finish,
};

static inline uint8_t write_sum(int128 sum, struct result result)
{
    result.out->wides[result.row] = sum;
    bool too_long = number_magnitude(sum) >= (uint128)POWERS_OF_TEN[DECIMAL_DIGITS_MAX];
    return too_long && result.aggregate->type.id == TYPE_DECIMAL ? MISSING_OVERFLOW : 0;
}

struct STATE integer_sum {
    uint128 sum;
    uint64_t count;
};

static inline void integer_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct integer_sum *sum = state;
    sum->sum += (uint128)((int128)values->integers[row] * weight);
    sum->count += (uint64_t)weight;
}

static inline void integer_combine(struct integer_sum *sum, const struct integer_sum *from)
{
    sum->sum += from->sum;
    sum->count += from->count;
}

static inline uint8_t integer_read(const struct integer_sum *sum, struct result result)
{
    if (weight_checked((int64_t)sum->count) == 0)
        return MISSING_NULL;
    return write_sum((int128)sum->sum, result);
}

DEFINE_UPDATE(integer_update, integer_add)
DEFINE_MERGE(integer_merge, integer_combine)
DEFINE_FINISH(integer_finish, integer_read)

const struct accumulator accumulator_integer_sum = {
    .words = WORDS_OF(struct integer_sum),
    .update = integer_update,
    .merge = integer_merge,
    .finish = integer_finish,
};

/* 192 bits: high * 2^64 + low. */
struct STATE wide_sum {
    uint128 high;
    uint64_t low;
    uint64_t count;
};

static inline void wide_combine(struct wide_sum *sum, const struct wide_sum *from)
{
    sum->low += from->low;
    sum->high += from->high + (sum->low < from->low);
    sum->count += from->count;
}

static inline void wide_add(void *state, const struct vector *values, size_t row, int64_t weight)
{
    int128 value = values->wides[row];
    int128 low = (int128)(uint64_t)value * weight;
    int128 high = (value >> 64) * weight + (low >> 64);
    wide_combine(state, &(struct wide_sum){(uint128)high, (uint64_t)low, (uint64_t)weight});
}

static inline uint8_t wide_read(const struct wide_sum *sum, struct result result)
{
    if (weight_checked((int64_t)sum->count) == 0)
        return MISSING_NULL;
    if ((int128)sum->high != (int64_t)sum->high)
        return MISSING_OVERFLOW;
    return write_sum((int128)(sum->high << 64 | sum->low), result);
}

DEFINE_UPDATE(wide_update, wide_add)
DEFINE_MERGE(wide_merge, wide_combine)
DEFINE_FINISH(wide_finish, wide_read)

const struct accumulator accumulator_wide_sum = {
    .words = WORDS_OF(struct wide_sum),
    .update = wide_update,
    .merge = wide_merge,
    .finish = wide_finish,
};
