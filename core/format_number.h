/* Numbers to text, as CAST spells them. Each function appends to `out`. */
#ifndef CORE_FORMAT_NUMBER_H
#define CORE_FORMAT_NUMBER_H

#include "core/buffer.h"
#include "core/value.h"

/* With leading zeros, if it has fewer than `digits_min` digits. */
void format_digits(struct buffer *out, uint64_t number, size_t digits_min);

void format_integer(struct buffer *out, int64_t number);

/* An integer has scale 0. Without `leading_zero`, a half is ".5". */
void format_decimal(struct buffer *out, int128 number, unsigned scale, bool leading_zero);

/* The fewest digits that read back as the same double, or as the same float. */
void format_real(struct buffer *out, double real, bool is_float);

/* The same for a finite double inside a JSON value, where DuckDB is slower to use an exponent. */
void format_real_in_json(struct buffer *out, double real);

#endif
