/* Quantiles in bounded memory. Values are counted exactly until there are more than BUCKETS of
 * them. From then on each is cut to its leading bits: as many as keep the distinct values within
 * BUCKETS, but never fewer than 8, so the relative error stays under 2^-7.
 *
 * That precision depends only on the set of values seen, and so the sketch does not depend on their
 * order. Values that lie close together, as timestamps do, keep many more bits than 8. */
#include <math.h>

#include "aggregators/accumulators/counted.h"

enum { BUCKETS = 2048, BITS_MAX = 128, BITS_MIN = 8, BITS_STEP = 4, REAL_BITS = 53 };

struct quantile_sketch {
    struct bag buckets;
    uint64_t bits_lost; /* out of BITS_MAX */
};

static inline unsigned bit_length(uint128 number)
{
    uint64_t high = (uint64_t)(number >> 64);
    return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)number | 1);
}

/* Keeps the leading `bits` of a magnitude that has at most `length_max` significant ones. */
static inline uint128 cut_magnitude(uint128 magnitude, unsigned length_max, unsigned bits)
{
    unsigned length = bit_length(magnitude);
    if (length > length_max)
        length = length_max;
    return length > bits ? magnitude >> (length - bits) << (length - bits) : magnitude;
}

static inline int128 cut_integer(int128 number, unsigned bits)
{
    if (number < 0)
        return (int128)-cut_magnitude(-(uint128)number, BITS_MAX, bits);
    return (int128)cut_magnitude((uint128)number, BITS_MAX, bits);
}

/* Cuts towards zero, so the result always fits the value's type. */
static inline struct value cut(struct value value, enum storage storage, uint64_t bits_lost)
{
    unsigned bits = BITS_MAX - (unsigned)bits_lost;
    if (storage == STORAGE_WIDE) {
        value.wide = cut_integer(value.wide, bits);
    } else if (storage == STORAGE_INTEGER) {
        value.integer = (int64_t)cut_integer(value.integer, bits);
    } else if (!isnan(value.real)) {
        int64_t magnitude = (int64_t)cut_magnitude(value.integer & INT64_MAX, REAL_BITS, bits);
        value.integer = (value.integer & INT64_MIN) | magnitude;
    }
    return value;
}

static bool would_fit(const struct bag *bag, enum storage storage, uint64_t bits_lost)
{
    size_t distinct = 0;
    struct value previous = {.is_null = true};
    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(bag); bag_next(&cursor, &entry);) {
        struct value value = cut(counted_value(entry.key, storage), storage, bits_lost);
        distinct += value_compare(storage, value, previous) != 0;
        previous = value;
    }
    return distinct <= BUCKETS;
}

static void coarsen(struct quantile_sketch *sketch, enum storage storage, uint64_t bits_lost)
{
    if (sketch->bits_lost >= bits_lost)
        return;
    struct bag coarse = {0};
    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(&sketch->buckets); bag_next(&cursor, &entry);) {
        struct value value = cut(counted_value(entry.key, storage), storage, bits_lost);
        counted_add(&coarse, storage, value, entry.count);
    }
    bag_free(&sketch->buckets);
    *sketch = (struct quantile_sketch){coarse, bits_lost};
}

/* Gives up the least precision that brings the sketch back within its size. */
static void shrink(struct quantile_sketch *sketch, enum storage storage)
{
    uint64_t low = sketch->bits_lost / BITS_STEP + 1;
    uint64_t high = (BITS_MAX - BITS_MIN) / BITS_STEP;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (would_fit(&sketch->buckets, storage, middle * BITS_STEP))
            high = middle;
        else
            low = middle + 1;
    }
    coarsen(sketch, storage, high * BITS_STEP);
}

static inline void add_value(void *state, const struct vector *values, size_t row, int64_t weight)
{
    struct quantile_sketch *sketch = state;
    struct value value = cut(vector_get(values, row), values->storage, sketch->bits_lost);
    counted_add(&sketch->buckets, values->storage, value, weight);
    if (bag_size(&sketch->buckets) > BUCKETS)
        shrink(sketch, values->storage);
}

static void merge(const struct aggregate *aggregate, uint64_t *const *rows, uint64_t *const *from,
                  size_t offset, size_t count)
{
    enum storage storage = type_storage(aggregate->argument_type);
    for (size_t i = 0; i < count; i++) {
        struct quantile_sketch *sketch = (void *)(rows[i] + offset);
        struct quantile_sketch *other = (void *)(from[i] + offset);
        coarsen(sketch, storage, other->bits_lost);
        coarsen(other, storage, sketch->bits_lost);
        bag_merge(&sketch->buckets, &other->buckets);
        if (bag_size(&sketch->buckets) > BUCKETS)
            shrink(sketch, storage);
    }
}

static uint8_t read_quantile(const struct quantile_sketch *sketch, struct result result)
{
    return counted_read_quantile(&sketch->buckets, result);
}

static void release(uint64_t *state)
{
    bag_free(&((struct quantile_sketch *)state)->buckets);
}

static void save(const uint64_t *state, struct buffer *out)
{
    const struct quantile_sketch *sketch = (const void *)state;
    buffer_append(out, &sketch->bits_lost, sizeof sketch->bits_lost);
    bag_save(&sketch->buckets, out);
}

static bool load(uint64_t *state, struct text *in)
{
    struct quantile_sketch *sketch = (void *)state;
    return text_take_copy(in, &sketch->bits_lost, sizeof sketch->bits_lost) &&
           sketch->bits_lost <= BITS_MAX - BITS_MIN && bag_load(&sketch->buckets, in);
}

DEFINE_UPDATE(update, add_value)
DEFINE_FINISH(finish, read_quantile)

const struct accumulator accumulator_quantile_sketch = {
    .words = WORDS_OF(struct quantile_sketch),
    .update = update,
    .merge = merge,
    .finish = finish,
    .release = release,
    .save = save,
    .load = load,
};
