#include "core/format_number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/number.h"
#include "core/scan.h"

/* digits * 10^exponent */
struct scientific {
    uint64_t digits;
    int exponent;
};

/* Any decimal of `digits_min` digits survives a trip through the type, so no shorter one but its
 * own prefix can read back the same. `digits_max` always suffice. */
struct real_kind {
    int mantissa_bits;
    int digits_min, digits_max;
};

static const struct real_kind FLOAT_KIND = {FLT_MANT_DIG, FLT_DIG, FLT_DECIMAL_DIG};
static const struct real_kind DOUBLE_KIND = {DBL_MANT_DIG, DBL_DIG, DBL_DECIMAL_DIG};

/* The powers of ten that are written out in full, and how an exponent is spelled. */
struct notation {
    int plain_min, plain_max;
    const char *positive_exponent;
    size_t exponent_digits;
};

static const struct notation SQL_NOTATION = {-4, 15, "e+", 2};
static const struct notation JSON_NOTATION = {-6, 20, "e", 1};

void format_digits(struct buffer *out, uint64_t number, size_t digits_min)
{
    char *start = buffer_reserve(out, digits_min + 20);
    out->length += (size_t)(put_digits(start, number, digits_min) - start);
}

void format_integer(struct buffer *out, int64_t number)
{
    if (number < 0)
        buffer_append_byte(out, '-');
    format_digits(out, (uint64_t)number_magnitude(number), 1);
}

/* Puts a point before the last `count` bytes. */
static void insert_point(struct buffer *out, size_t count)
{
    char *point = buffer_reserve(out, 1) - count;
    memmove(point + 1, point, count);
    *point = '.';
    out->length++;
}

void format_decimal(struct buffer *out, int128 number, unsigned scale, bool leading_zero)
{
    const size_t low_digits = 19;
    if (number < 0)
        buffer_append_byte(out, '-');
    uint128 magnitude = number_magnitude(number);
    size_t digits_min = (size_t)scale + leading_zero;
    if (magnitude > UINT64_MAX) {
        uint128 split = (uint128)POWERS_OF_TEN[low_digits];
        format_digits(out, (uint64_t)(magnitude / split),
                      digits_min > low_digits ? digits_min - low_digits : 1);
        magnitude %= split;
        digits_min = low_digits;
    }
    format_digits(out, (uint64_t)magnitude, digits_min);
    if (scale > 0)
        insert_point(out, scale);
}

/* Ordinary magnitudes, exactly, in 128 bits. The real is mantissa / 2^shift; a decimal reads back
 * as it if the two are less than half a unit of the mantissa apart. */
static bool shortest_by_arithmetic(double real, const struct real_kind *kind,
                                   struct scientific *out)
{
    if (real < 1e-4 || real >= REAL_POWERS_OF_TEN[kind->digits_min])
        return false;
    int binary_exponent;
    double fraction = frexp(real, &binary_exponent);
    uint64_t mantissa = (uint64_t)(fraction * (double)(UINT64_C(1) << kind->mantissa_bits));
    int shift = kind->mantissa_bits - binary_exponent;
    uint128 one = (uint128)1 << shift;

    uint64_t ten_thousandths = (uint64_t)((uint128)mantissa * 10000 >> shift);
    int whole_digits = (int)count_digits(ten_thousandths) - 4;
    for (int count = kind->digits_min; count <= kind->digits_max; count++) {
        int places = count - whole_digits;
        uint128 power = (uint128)POWERS_OF_TEN[places];
        uint128 scaled = mantissa * power;
        uint64_t digits = (uint64_t)(scaled >> shift);
        uint128 error = scaled & (one - 1);
        if (2 * error + (digits & 1) > one) {
            digits++;
            error = one - error;
        }
        /* Below a power of two the reals lie closer together. */
        if (error != 0 && fraction == 0.5)
            return false;
        if (2 * error < power + (mantissa % 2 == 0)) {
            *out = (struct scientific){digits, -places};
            return true;
        }
    }
    return false;
}

static bool reads_back(struct scientific decimal, double real, const struct real_kind *kind)
{
    char string[48];
    snprintf(string, sizeof string, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return real == (kind == &FLOAT_KIND ? strtof(string, NULL) : strtod(string, NULL));
}

static struct scientific shortest_by_search(double real, const struct real_kind *kind)
{
    bool is_subnormal = real < (kind == &FLOAT_KIND ? FLT_MIN : DBL_MIN);
    for (int count = is_subnormal ? 1 : kind->digits_min;; count++) {
        char string[48];
        snprintf(string, sizeof string, "%.*e", count - 1, real);
        struct scientific nearest = {0};
        const char *next = string;
        for (; *next != 'e'; next++)
            if (is_digit(*next))
                nearest.digits = nearest.digits * 10 + (uint64_t)(*next - '0');
        nearest.exponent = (int)strtol(next + 1, NULL, 10) - (count - 1);
        if (count == kind->digits_max || reads_back(nearest, real, kind))
            return nearest;

        /* A power of two has more room above it than below. */
        struct scientific above = {nearest.digits + 1, nearest.exponent};
        if (reads_back(above, real, kind))
            return above;
    }
}

static void format_scientific(struct buffer *out, struct scientific decimal,
                              const struct notation *notation)
{
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    int count = (int)count_digits(decimal.digits);
    int magnitude = decimal.exponent + count - 1;

    if (magnitude < notation->plain_min || magnitude > notation->plain_max) {
        format_decimal(out, decimal.digits, (unsigned)count - 1, true);
        buffer_append_string(out, magnitude < 0 ? "e-" : notation->positive_exponent);
        format_digits(out, (uint64_t)abs(magnitude), notation->exponent_digits);
    } else if (decimal.exponent < 0) {
        format_decimal(out, decimal.digits, (unsigned)-decimal.exponent, true);
    } else {
        format_decimal(out, decimal.digits * POWERS_OF_TEN[decimal.exponent + 1], 1, true);
    }
}

static void format_shortest(struct buffer *out, double real, const struct real_kind *kind,
                            const struct notation *notation)
{
    if (isnan(real)) {
        buffer_append_string(out, "nan");
        return;
    }
    if (signbit(real))
        buffer_append_byte(out, '-');
    real = fabs(real);
    if (real == 0 || isinf(real)) {
        buffer_append_string(out, real == 0 ? "0.0" : "inf");
        return;
    }

    struct scientific decimal;
    if (!shortest_by_arithmetic(real, kind, &decimal))
        decimal = shortest_by_search(real, kind);
    format_scientific(out, decimal, notation);
}

void format_real(struct buffer *out, double real, bool is_float)
{
    format_shortest(out, real, is_float ? &FLOAT_KIND : &DOUBLE_KIND, &SQL_NOTATION);
}

void format_real_in_json(struct buffer *out, double real)
{
    format_shortest(out, real, &DOUBLE_KIND, &JSON_NOTATION);
}
