/* Numbers to text, as CAST spells them. */
#ifndef CORE_FORMAT_NUMBER_H
#define CORE_FORMAT_NUMBER_H

#include "core/buffer.h"
#include "core/number.h"

static inline size_t count_digits(uint64_t number)
{
    /* 1233 / 4096 is about log10(2). */
    size_t estimate = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 >> 12;
    return estimate + ((number | 1) >= (uint64_t)POWERS_OF_TEN[estimate]);
}

/* With leading zeros, if it has fewer than `digits_min` digits. Returns the end of what it put. */
static inline char *put_digits(char *at, uint64_t number, size_t digits_min)
{
    size_t count = count_digits(number);
    if (count < digits_min)
        count = digits_min;
    char *end = at + count;
    for (; count >= 2; count -= 2, number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        at[count - 2] = (char)('0' + pair / 10);
        at[count - 1] = (char)('0' + pair % 10);
    }
    if (count == 1)
        at[0] = (char)('0' + number);
    return end;
}

/* The same. This and the rest append to `out`. */
void format_digits(struct buffer *out, uint64_t number, size_t digits_min);

void format_integer(struct buffer *out, int64_t number);

/* An integer has scale 0. Without `leading_zero`, a half is ".5". */
void format_decimal(struct buffer *out, int128 number, unsigned scale, bool leading_zero);

/* The fewest digits that read back as the same double, or as the same float. */
void format_real(struct buffer *out, double real, bool is_float);

/* The same for a finite double inside a JSON value, where DuckDB is slower to use an exponent. */
void format_real_in_json(struct buffer *out, double real);

#endif
