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

#include "core/value.h"

struct decay {
    double rate_per_day;
    size_t table; /* whose stream_time() is "now" */
};

/* What a DECAYED value is worth at the TIMESTAMP `now`. */
double decay_value_at(const struct decay *decay, int128 stored, int64_t now);

#endif
