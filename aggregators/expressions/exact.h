/* Integers and decimals treated alike: each is an integer scaled by a power of ten, whichever of
 * the two storages holds it. BOOLEAN counts as an integer from 0 to 1. */
#ifndef AGGREGATORS_EXPRESSIONS_EXACT_H
#define AGGREGATORS_EXPRESSIONS_EXACT_H

#include "aggregators/expressions/expr.h"
#include "core/batch.h"
#include "core/number.h"

static inline bool type_is_exact(struct type type)
{
    return type_is_integer(type) || type.id == TYPE_DECIMAL;
}

/* The DECIMAL that stands for an exact type beside other decimals. */
struct type exact_as_decimal(struct type type);

struct number_range exact_type_range(struct type type);

/* As narrow as constants and widening casts show it to be. */
struct number_range exact_expr_range(const struct expr *expr);

/* Sets *out and returns 0, or returns MISSING_OVERFLOW if the type does not hold the number. */
uint8_t exact_set(struct type type, int128 number, struct value *out);

static inline int128 exact_at(const struct vector *vector, size_t row)
{
    return vector->storage == STORAGE_WIDE ? vector->wides[row] : vector->integers[row];
}

struct division {
    int128 quotient, remainder;
};

/* As C divides. The divisor is neither 0 nor -1. 128-bit division is a slow library call, and most
 * wide numbers are small. */
static inline struct division exact_divide(int128 dividend, int128 divisor)
{
    if (dividend == (int64_t)dividend && divisor == (int64_t)divisor)
        return (struct division){(int64_t)dividend / (int64_t)divisor,
                                 (int64_t)dividend % (int64_t)divisor};
    int128 quotient = dividend / divisor;
    return (struct division){quotient, dividend - quotient * divisor};
}

enum rounding { ROUND_HALF_AWAY, ROUND_HALF_EVEN, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP };

/* The divisor is positive. */
int128 exact_divide_rounded(int128 dividend, int128 divisor, enum rounding rounding);

#endif
