#include "core/number.h"

/* C has no 128-bit literals. */
#define E19 ((int128)UINT64_C(10000000000000000000))

const int128 POWERS_OF_TEN[] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    E19 * 1,
    E19 * 10,
    E19 * 100,
    E19 * 1000,
    E19 * 10000,
    E19 * 100000,
    E19 * 1000000,
    E19 * 10000000,
    E19 * 100000000,
    E19 * 1000000000,
    E19 * 10000000000,
    E19 * 100000000000,
    E19 * 1000000000000,
    E19 * 10000000000000,
    E19 * 100000000000000,
    E19 * 1000000000000000,
    E19 * 10000000000000000,
    E19 * 100000000000000000,
    E19 * 1000000000000000000,
    E19 *E19,
};

const double REAL_POWERS_OF_TEN[] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11, 1e12,
    1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22, 1e23, 1e24, 1e25,
    1e26, 1e27, 1e28, 1e29, 1e30, 1e31, 1e32, 1e33, 1e34, 1e35, 1e36, 1e37, 1e38,
};

struct number_range number_range(struct type type)
{
    switch (type.id) {
    case TYPE_TINYINT:
        return (struct number_range){INT8_MIN, INT8_MAX};
    case TYPE_SMALLINT:
        return (struct number_range){INT16_MIN, INT16_MAX};
    case TYPE_INTEGER:
        return (struct number_range){INT32_MIN, INT32_MAX};
    case TYPE_HUGEINT:
        return (struct number_range){INT128_MIN, INT128_MAX};
    case TYPE_DECIMAL: {
        int128 max = POWERS_OF_TEN[type.precision] - 1;
        return (struct number_range){-max, max};
    }
    default:
        return (struct number_range){INT64_MIN, INT64_MAX};
    }
}

int128 number_divide_rounded(int128 dividend, int128 divisor)
{
    int128 quotient = dividend / divisor;
    uint128 remainder = number_magnitude(dividend - quotient * divisor);
    if (2 * remainder < (uint128)divisor)
        return quotient;
    return dividend < 0 ? quotient - 1 : quotient + 1;
}

bool decimal_rescale(int128 number, unsigned from_scale, unsigned to_scale, int128 *out)
{
    if (to_scale >= from_scale)
        return !__builtin_mul_overflow(number, POWERS_OF_TEN[to_scale - from_scale], out);
    *out = number_divide_rounded(number, POWERS_OF_TEN[from_scale - to_scale]);
    return true;
}

double decimal_to_double(int128 number, unsigned scale)
{
    if (number_magnitude(number) <= UINT64_C(1) << 53)
        return (double)(int64_t)number / REAL_POWERS_OF_TEN[scale];

    /* A double would round the number itself, so convert its two parts separately. */
    int128 whole = number / POWERS_OF_TEN[scale];
    int128 fraction = number - whole * POWERS_OF_TEN[scale];
    return (double)whole + (double)fraction / REAL_POWERS_OF_TEN[scale];
}
