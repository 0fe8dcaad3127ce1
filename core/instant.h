/* A TIMESTAMPTZ is an instant, and a TIMESTAMP is a reading of a zone's clock. Code that serves
 * both takes the type's id, and converts at its edges with these. A NULL zone is UTC. */
#ifndef CORE_INSTANT_H
#define CORE_INSTANT_H

#include "core/calendar.h"
#include "core/timezone.h"

static inline int64_t timestamp_from_instant(enum type_id type, const struct timezone *zone,
                                             int64_t utc)
{
    return type == TYPE_TIMESTAMPTZ ? utc : timezone_to_local(zone, utc);
}

static inline int64_t timestamp_from_reading(enum type_id type, const struct timezone *zone,
                                             int64_t local)
{
    return type == TYPE_TIMESTAMPTZ ? timezone_to_utc(zone, local) : local;
}

static inline int64_t timestamp_to_instant(enum type_id type, const struct timezone *zone,
                                           int64_t value)
{
    return type == TYPE_TIMESTAMPTZ ? value : timezone_to_utc(zone, value);
}

static inline int64_t timestamp_to_reading(enum type_id type, const struct timezone *zone,
                                           int64_t value)
{
    return type == TYPE_TIMESTAMPTZ ? timezone_to_local(zone, value) : value;
}

/* How far the zone's clock is ahead of UTC at an instant. */
static inline int64_t instant_offset(const struct timezone *zone, int64_t utc)
{
    return timezone_to_local(zone, utc) - utc;
}

/* Months and days keep the time on the zone's clock, and the rest is elapsed time. Fails if no
 * TIMESTAMPTZ holds the result. */
bool instant_add(const struct timezone *zone, int64_t utc, struct interval interval, int64_t *out);

/* The most days or months that instant_add() can go from `start` towards `end` without passing it.
 * Negative if that is backwards. */
int64_t instant_whole_days(const struct timezone *zone, int64_t start, int64_t end);
int64_t instant_whole_months(const struct timezone *zone, int64_t start, int64_t end);

#endif
