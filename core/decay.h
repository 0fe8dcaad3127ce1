/* Values that fade with time.
 *
 * A term `value * exp(-rate * (now - then))` is stored as `value * exp(rate * then)`, which does
 * not depend on `now`. So sums and rankings stand still while the clock moves, and only showing a
 * value needs the clock. The stored number outgrows any double, so it is a float with a 64-bit
 * exponent, packed in an int128 that orders as the numbers do. */
#ifndef CORE_DECAY_H
#define CORE_DECAY_H

#include <stddef.h>
#include <stdint.h>

#include "core/binary_number.h"
#include "core/timezone.h"
#include "core/value.h"

/* The steepest decay, a half-life of about a millisecond, keeps every exponent in range. */
#define DECAY_RATE_MAX 6e7

struct decay {
    double rate_per_day; /* from 0 to DECAY_RATE_MAX */
    size_t table;        /* whose stream_time() is "now" */

    /* Only in a view's columns. With no zone, time is the local clock's. With one it is elapsed
     * time, counted on from what that clock showed at the instant `since`. That lets sums which
     * were begun on the local clock go on; others have INT64_MIN, and count as UTC does. */
    const struct timezone *zone;
    int64_t since;
};

/* A folded TIMESTAMP as a time for the functions below. */
int64_t decay_time(const struct decay *decay, int64_t folded);

/* The DECAYED value that is worth the finite `value` at `time`. */
int128 decay_term(const struct decay *decay, double value, int64_t time);

/* The number is finite, and a divisor is not 0. To negate a stored value, negate the int128. */
int128 decay_multiply(int128 stored, double factor);
int128 decay_divide(int128 stored, double divisor);

/* The stored form of factor * 2^exponent, and the way back. */
int128 decay_pack(double factor, int64_t exponent);
struct binary_number decay_unpack(int128 stored);

/* What a DECAYED value is worth at the time `now`. */
double decay_value_at(const struct decay *decay, int128 stored, int64_t now);

#endif
