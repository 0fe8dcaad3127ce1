/* Exact numbers. An integer or a DECIMAL is handled here as its stored, scaled integer. */
#ifndef CORE_NUMBER_H
#define CORE_NUMBER_H

#include "core/value.h"

#define INT128_MAX ((int128)(~(uint128)0 >> 1))
#define INT128_MIN (-INT128_MAX - 1)

enum { EXACT_REAL_POWER_MAX = 22 }; /* of the powers of ten that a double holds exactly */

extern const int128 POWERS_OF_TEN[DECIMAL_DIGITS_MAX + 1];
extern const double REAL_POWERS_OF_TEN[DECIMAL_DIGITS_MAX + 1];

/* Both ends are included. */
struct number_range {
    int128 min, max;
};

/* Of an integer type or a DECIMAL. */
struct number_range number_range(struct type type);

static inline bool number_in_range(int128 number, struct number_range range)
{
    return number >= range.min && number <= range.max;
}

static inline uint128 number_magnitude(int128 number)
{
    return number < 0 ? -(uint128)number : (uint128)number;
}

/* Between a number and a value of an integer type or a DECIMAL, whichever its storage. */
static inline int128 number_from_value(struct type type, struct value value)
{
    return type_storage(type) == STORAGE_WIDE ? value.wide : value.integer;
}

static inline struct value number_to_value(struct type type, int128 number)
{
    if (type_storage(type) == STORAGE_WIDE)
        return (struct value){.wide = number};
    return (struct value){.integer = (int64_t)number};
}

/* Division that rounds down, and its remainder, which is never negative. The divisor is > 0. */
static inline int64_t floor_divide(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

static inline int64_t floor_modulo(int64_t dividend, int64_t divisor)
{
    int64_t remainder = dividend % divisor;
    return remainder < 0 ? remainder + divisor : remainder;
}

/* Drops any fraction. Fails on NaN too. */
static inline bool real_to_bigint(double real, int64_t *out)
{
    bool fits = real >= -0x1p63 && real < 0x1p63;
    *out = fits ? (int64_t)real : 0;
    return fits;
}

/* Division that rounds half away from zero. The divisor is > 0. */
int128 number_divide_rounded(int128 dividend, int128 divisor);

/* Moves the decimal point, rounding half away from zero. Fails if 128 bits are too few. */
bool decimal_rescale(int128 number, unsigned from_scale, unsigned to_scale, int128 *out);

/* As DuckDB casts it. An integer has scale 0. */
double decimal_to_double(int128 number, unsigned scale);

#endif
