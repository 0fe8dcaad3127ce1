#include "runtime/time_census.h"

#include <sys/param.h>

#include "core/calendar.h"

enum { STRAY_SHARE = 20, GAP_SPACINGS = 20 };

static const int64_t GAP_MICROS_MAX = 4 * MICROS_PER_HOUR;

static void widen(struct time_range *range, int64_t value, int64_t count)
{
    range->least = range->count > 0 ? MIN(range->least, value) : value;
    range->greatest = range->count > 0 ? MAX(range->greatest, value) : value;
    range->count += count;
}

void time_census_add(struct time_census *census, int64_t time, int64_t count, int64_t now,
                     int64_t margin)
{
    if (count == 0 || time >= now + MICROS_PER_DAY)
        return;
    time = MAX(time, 0); /* older makes no difference, and could overflow */
    int64_t lead = time - now;
    widen(&census->times, time, count);
    widen(lead > margin ? &census->ahead[lead / MICROS_PER_MINUTE] : &census->current, lead, count);
}

static int64_t shortest_gap(struct time_range times, int64_t margin)
{
    int64_t spacing = (times.greatest - times.least) / MAX(times.count, 1);
    return MAX(margin, MIN(GAP_SPACINGS * spacing, GAP_MICROS_MAX));
}

int64_t time_census_allowed_lead(const struct time_census *census, int64_t margin)
{
    int64_t gap = shortest_gap(census->times, margin);
    int64_t beyond = census->times.count - census->current.count;
    int64_t reached = census->current.greatest;
    for (int minute = 0; minute < CENSUS_MINUTES; minute++) {
        struct time_range next = census->ahead[minute];
        if (next.count == 0)
            continue;
        if (beyond * STRAY_SHARE <= census->times.count && next.least - reached > gap)
            break;
        beyond -= next.count;
        reached = next.greatest;
    }
    return MAX(reached, margin);
}
