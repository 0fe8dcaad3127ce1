/* TIMESTAMPs that know their instant.
 *
 * When clocks go back, an hour of local times comes twice. A local time and one bit, which Python's
 * PEP 495 calls the fold, tell the two apart. A folded TIMESTAMP keeps that bit within its value:
 * it is the plain local time, except on the second pass through a repeated hour, when it is moved
 * to an unused range below TIMESTAMP_MIN. So every TIMESTAMP is a valid folded one, and the same
 * column of stored state can hold either.
 *
 * Readers give folded TIMESTAMPs, and sql/optimiser/instants.h unfolds them for SQL. Zones for
 * which timezone_shifts() is false have no second pass. */
#ifndef CORE_FOLD_H
#define CORE_FOLD_H

#include "core/batch.h"
#include "core/calendar.h"
#include "core/timezone.h"

/* Where a second pass at the start of 1970 would be kept, and how far the range goes either way:
 * a little over 530 years. */
#define FOLD_ORIGIN (INT64_MIN + 200000 * MICROS_PER_DAY)
#define FOLD_REACH (195000 * MICROS_PER_DAY)

static inline bool fold_is_second(int64_t folded)
{
    return folded > FOLD_ORIGIN - FOLD_REACH && folded < FOLD_ORIGIN + FOLD_REACH;
}

/* The plain local time. */
static inline int64_t fold_local(int64_t folded)
{
    return fold_is_second(folded) ? folded - FOLD_ORIGIN : folded;
}

/* From microseconds since 1970 in UTC, and back. A local time that the clock skips stands for the
 * instant of the skip, so that a later local time is never an earlier instant. */
int64_t fold_of_instant(const struct timezone *zone, int64_t utc);
int64_t fold_instant(const struct timezone *zone, int64_t folded);

/* Whether the clock shows its local time twice. */
bool fold_is_repeated(const struct timezone *zone, int64_t folded);

/* `local`, on the same pass as `model` if both are in one repeated hour. */
int64_t fold_like(const struct timezone *zone, int64_t local, int64_t model);

/* A number that orders by instant, and skipped times among themselves by local time; and the way
 * back. For a plain time it is that time above 64 zero bits. */
int128 fold_order(const struct timezone *zone, int64_t folded);
int64_t fold_of_order(int128 order);

static inline int fold_compare(const struct timezone *zone, int64_t a, int64_t b)
{
    if (fold_is_second(a) == fold_is_second(b))
        return (a > b) - (a < b);
    return fold_order(zone, a) > fold_order(zone, b) ? 1 : -1;
}

/* The latest of the values that are not missing, or INT64_MIN. */
int64_t fold_latest(const struct timezone *zone, const struct vector *times, size_t count);

#endif
