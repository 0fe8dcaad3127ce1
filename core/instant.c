/* Where a step lands in an hour that the clock skips or repeats, these do as DuckDB does. */
#include "core/instant.h"

static bool add_micros(int64_t *utc, int64_t micros)
{
    return !__builtin_add_overflow(*utc, micros, utc) && *utc >= TIMESTAMP_MIN;
}

/* In a repeated hour it keeps the offset that it set out with, and from a skipped one it goes on.
 */
static bool add_days(const struct timezone *zone, int64_t *utc, int64_t days)
{
    int64_t offset = instant_offset(zone, *utc), micros;
    if (__builtin_mul_overflow(days, MICROS_PER_DAY, &micros) || !add_micros(utc, micros))
        return false;
    int64_t landed = instant_offset(zone, *utc), corrected = *utc;
    if (!add_micros(&corrected, (offset - landed) % MICROS_PER_DAY))
        return false;
    if (corrected > *utc || instant_offset(zone, corrected) == landed)
        *utc = corrected;
    return true;
}

static bool add_months(const struct timezone *zone, int64_t *utc, int64_t months)
{
    if (months == 0)
        return true;
    int64_t local;
    if (!timestamp_add(timezone_to_local(zone, *utc), (struct interval){.months = (int32_t)months},
                       &local))
        return false;
    *utc = timezone_to_utc(zone, local);
    return *utc >= TIMESTAMP_MIN;
}

/* Going back takes the time first, so that it undoes going forward. */
bool instant_add(const struct timezone *zone, int64_t utc, struct interval interval, int64_t *out)
{
    bool goes_back = interval.months < 0 || interval.days < 0 || interval.micros < 0;
    *out = utc;
    return add_micros(out, goes_back ? interval.micros : 0) &&
           add_months(zone, out, interval.months) && add_days(zone, out, interval.days) &&
           add_micros(out, goes_back ? 0 : interval.micros);
}

typedef bool stepper(const struct timezone *zone, int64_t *utc, int64_t count);

/* `estimate` is at most one short. */
static int64_t whole_steps(stepper *step, const struct timezone *zone, int64_t start, int64_t end,
                           int64_t estimate)
{
    int64_t direction = end < start ? -1 : 1;
    for (int64_t count = estimate + direction; count * direction > 0; count -= direction) {
        int64_t reached = start;
        if (step(zone, &reached, count) && (direction > 0 ? reached <= end : reached >= end))
            return count;
    }
    return 0;
}

int64_t instant_whole_days(const struct timezone *zone, int64_t start, int64_t end)
{
    return whole_steps(add_days, zone, start, end, timestamp_days(end) - timestamp_days(start));
}

int64_t instant_whole_months(const struct timezone *zone, int64_t start, int64_t end)
{
    struct civil_date first = calendar_from_days(timestamp_days(start));
    struct civil_date last = calendar_from_days(timestamp_days(end));
    return whole_steps(add_months, zone, start, end,
                       (last.year - first.year) * INT64_C(12) + last.month - first.month);
}
