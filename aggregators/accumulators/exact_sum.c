/* The sum is written in base 2^62 with digits from -2^61 to 2^61 - 1. Every number has just one
 * such spelling, and a negative one needs no run of leading ones. The bag maps each place to its
 * digit, so zeros cost nothing however far apart the terms lie. */
#include "aggregators/accumulators/exact_sum.h"

#include <endian.h>

#include "core/number.h"

enum { DIGIT_BITS = 62 };

struct digit {
    int64_t place, value;
};

/* The digit that equals `bits` modulo the base. */
static inline int64_t lowest_digit(uint64_t bits)
{
    return (int64_t)(bits << (64 - DIGIT_BITS)) >> (64 - DIGIT_BITS);
}

/* Removes and returns the lowest digit. */
static inline int64_t shift_out(int128 *number)
{
    int64_t digit = lowest_digit((uint64_t)*number);
    *number = (*number - digit) >> DIGIT_BITS;
    return digit;
}

/* Keys put the highest place first. */
static inline uint64_t key_of_place(int64_t place)
{
    return htobe64((uint64_t)place ^ INT64_MAX);
}

static bool next_digit(struct bag_cursor *cursor, struct digit *out)
{
    struct bag_entry entry;
    if (!bag_next(cursor, &entry))
        return false;
    uint64_t key;
    memcpy(&key, entry.key.bytes, sizeof key);
    *out = (struct digit){(int64_t)(be64toh(key) ^ INT64_MAX), entry.count};
    return true;
}

/* Returns the carry. */
static int64_t add_digit(struct exact_sum *sum, int64_t place, int64_t digit)
{
    if (digit == 0)
        return 0;
    uint64_t key = key_of_place(place);
    struct text text = {(const char *)&key, sizeof key};
    int64_t total = bag_add(&sum->digits, text, digit);
    int64_t excess = total - lowest_digit((uint64_t)total);
    if (excess != 0)
        bag_add(&sum->digits, text, -excess);
    return excess >> DIGIT_BITS;
}

void exact_sum_add(struct exact_sum *sum, int128 mantissa, int64_t exponent, int64_t weight)
{
    int64_t place = floor_divide(exponent, DIGIT_BITS);
    int shift = (int)(exponent - place * DIGIT_BITS);

    int64_t digit = lowest_digit((uint64_t)mantissa << shift);
    int128 rest = (mantissa - (digit >> shift)) >> (DIGIT_BITS - shift);
    int128 carry = (int128)digit * weight;
    while (carry != 0 || rest != 0) {
        digit = shift_out(&carry);
        carry += add_digit(sum, place++, digit);
        carry += (int128)shift_out(&rest) * weight;
    }
}

void exact_sum_add_multiple(struct exact_sum *sum, const struct exact_sum *a, int64_t weight)
{
    struct digit digit;
    for (struct bag_cursor cursor = bag_start(&a->digits); next_digit(&cursor, &digit);)
        exact_sum_add(sum, digit.value, digit.place * DIGIT_BITS, weight);
}

void exact_sum_subtract_square(struct exact_sum *sum, const struct exact_sum *a)
{
    struct digit x;
    for (struct bag_cursor outer = bag_start(&a->digits); next_digit(&outer, &x);) {
        exact_sum_add(sum, x.value, 2 * x.place * DIGIT_BITS, -x.value);
        struct digit y;
        for (struct bag_cursor inner = outer; next_digit(&inner, &y);)
            exact_sum_add(sum, x.value, (x.place + y.place) * DIGIT_BITS, -2 * y.value);
    }
}

void exact_sum_merge(struct exact_sum *sum, struct exact_sum *from)
{
    if (bag_size(&sum->digits) == 0) {
        bag_merge(&sum->digits, &from->digits);
        return;
    }
    exact_sum_add_multiple(sum, from, 1);
    bag_free(&from->digits);
}

double exact_sum_round(const struct exact_sum *sum, int64_t *exponent)
{
    struct bag_cursor cursor = bag_start(&sum->digits);
    struct digit first;
    *exponent = 0;
    if (!next_digit(&cursor, &first))
        return 0;

    /* The top two places hold at least 60 bits. Below them, only the sign can tip the rounding. */
    int128 top = first.value * ((int128)1 << DIGIT_BITS);
    struct digit next;
    bool more = next_digit(&cursor, &next);
    if (more && next.place == first.place - 1) {
        top += next.value;
        more = next_digit(&cursor, &next);
    }
    top *= 2;
    if (more)
        top += next.value > 0 ? 1 : -1;
    *exponent = (first.place - 1) * DIGIT_BITS - 1;
    return (double)top;
}

bool exact_sum_load(struct exact_sum *sum, struct text *in)
{
    if (!bag_load(&sum->digits, in))
        return false;
    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(&sum->digits); bag_next(&cursor, &entry);) {
        if (entry.key.length != sizeof(uint64_t) ||
            entry.count != lowest_digit((uint64_t)entry.count))
            return false;
    }
    return true;
}
