#include "core/format_number.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/number.h"
#include "core/shortest.h"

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

static void append_zeros(struct buffer *out, size_t count)
{
    memset(buffer_reserve(out, count), '0', count);
    out->length += count;
}

static void format_with_exponent(struct buffer *out, struct text digits, int exponent,
                                 const struct notation *notation)
{
    buffer_append_text(out, digits);
    if (digits.length > 1)
        insert_point(out, digits.length - 1);
    buffer_append_string(out, exponent < 0 ? "e-" : notation->positive_exponent);
    format_digits(out, (uint64_t)abs(exponent), notation->exponent_digits);
}

/* There is a digit on each side of the point. */
static void format_in_full(struct buffer *out, struct text digits, int exponent)
{
    int places = (int)digits.length - 1 - exponent;
    if (exponent < 0)
        append_zeros(out, (size_t)-exponent);
    buffer_append_text(out, digits);
    if (places < 1)
        append_zeros(out, (size_t)(1 - places));
    insert_point(out, (size_t)MAX(places, 1));
}

static void format_shortest(struct buffer *out, double real, bool is_float,
                            const struct notation *notation)
{
    if (isnan(real)) {
        buffer_append_string(out, "nan");
        return;
    }
    if (signbit(real))
        buffer_append_byte(out, '-');
    if (isinf(real)) {
        buffer_append_string(out, "inf");
        return;
    }

    struct shortest shortest = shortest_digits(fabs(real), is_float);
    struct text digits = {shortest.digits, (size_t)shortest.count};
    if (shortest.exponent < notation->plain_min || shortest.exponent > notation->plain_max)
        format_with_exponent(out, digits, shortest.exponent, notation);
    else
        format_in_full(out, digits, shortest.exponent);
}

void format_real(struct buffer *out, double real, bool is_float)
{
    format_shortest(out, real, is_float, &SQL_NOTATION);
}

void format_real_in_json(struct buffer *out, double real)
{
    format_shortest(out, real, false, &JSON_NOTATION);
}
