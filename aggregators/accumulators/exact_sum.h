/* A sum of binary numbers of any size, with no rounding. Taking a term away leaves no trace of it,
 * and equal sums are stored alike whatever their history.
 *
 * A zeroed sum is 0. Save, load and free it as the bag that it is. */
#ifndef AGGREGATORS_ACCUMULATORS_EXACT_SUM_H
#define AGGREGATORS_ACCUMULATORS_EXACT_SUM_H

#include "core/value.h"
#include "state/tables/bag.h"

struct exact_sum {
    struct bag digits;
};

/* Adds weight * mantissa * 2^exponent. The mantissa is below 2^126 in size. */
void exact_sum_add(struct exact_sum *sum, int128 mantissa, int64_t exponent, int64_t weight);

/* Adds weight * a. `a` is not `sum`. */
void exact_sum_add_multiple(struct exact_sum *sum, const struct exact_sum *a, int64_t weight);

/* Takes away a * a. `a` is not `sum`. */
void exact_sum_subtract_square(struct exact_sum *sum, const struct exact_sum *a);

/* Adds `from`, and leaves it 0. */
void exact_sum_merge(struct exact_sum *sum, struct exact_sum *from);

/* The sum, correctly rounded to 53 bits, is the result times 2^*exponent. */
double exact_sum_round(const struct exact_sum *sum, int64_t *exponent);

/* Takes what bag_save() wrote of the digits. Returns false if it is malformed. */
bool exact_sum_load(struct exact_sum *sum, struct text *in);

#endif
