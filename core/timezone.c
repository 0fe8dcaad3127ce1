/* All of a zone's transitions are worked out once. A conversion is then a look in a table. */
#include "core/timezone.h"

#include <sys/param.h>

#include "core/calendar.h"
#include "core/tzdata.h"

#define MICROS_PER_ERA (DAYS_PER_ERA * MICROS_PER_DAY)

/* The table runs from the first days of 1800 to those of 2500. Rules stop changing long before
 * 2100, so any later time has the offset of the same moment in the table's last 400 years. */
#define TABLE_START (-62091 * MICROS_PER_DAY)
#define TABLE_END (193579 * MICROS_PER_DAY)

#define YEAR_2000 (10957 * MICROS_PER_DAY)

enum {
    SLOT_BITS = 44, /* about 200 days */
    SLOT_COUNT = ((TABLE_END - TABLE_START) >> SLOT_BITS) + 1,
    LAST_YEAR = 2500,
};

struct timezone {
    const char *name;
    struct period *periods; /* the last is a sentinel; NULL for UTC */
    uint16_t *slots; /* for each slot of time, a period that began at least a day before it */
    bool shifts;
};

static void index_periods(struct arena *arena, struct timezone *zone)
{
    zone->slots = arena_array(arena, SLOT_COUNT, sizeof *zone->slots);
    uint16_t period = 0;
    for (int64_t slot = 0; slot < SLOT_COUNT; slot++) {
        int64_t day_before = TABLE_START + (slot << SLOT_BITS) - MICROS_PER_DAY;
        while (zone->periods[period + 1].start <= day_before)
            period++;
        zone->slots[slot] = period;
    }
}

const struct timezone *timezone_open(struct arena *arena, const char *name, struct error *error)
{
    struct timezone *zone = arena_array(arena, 1, sizeof *zone);
    zone->name = arena_string(arena, text_of(name));
    if (text_equal_nocase(text_of(name), text_of("UTC")))
        return zone;

    struct periods periods = {0};
    if (!tzdata_load(arena, name, LAST_YEAR, &periods, error))
        return NULL;
    zone->periods = arena_extend(arena, periods.items, periods.count, sizeof *zone->periods);
    zone->periods[periods.count] = (struct period){.start = INT64_MAX};
    index_periods(arena, zone);
    for (const struct period *period = zone->periods; period[1].start != INT64_MAX; period++)
        zone->shifts |= period[1].start >= YEAR_2000 && period[1].offset != period->offset;
    return zone;
}

const char *timezone_name(const struct timezone *zone)
{
    return zone ? zone->name : "UTC";
}

/* On the wall clock a period starts at its own offset. So, as in ICU and DuckDB, a time that the
 * clock skips is read with the offset before, and one that it repeats with the offset after. */
static inline int64_t offset_at(const struct timezone *zone, int64_t time, bool on_wall_clock)
{
    if (!zone || !zone->periods)
        return 0;
    if (time < TABLE_START)
        return zone->periods[0].offset;
    if (time >= TABLE_END)
        time = TABLE_END - MICROS_PER_ERA + (time - TABLE_END) % MICROS_PER_ERA;

    const struct period *period = &zone->periods[zone->slots[(time - TABLE_START) >> SLOT_BITS]];
    while (period[1].start + (on_wall_clock ? period[1].offset : 0) <= time)
        period++;
    return period->offset;
}

static int64_t add_saturating(int64_t time, int64_t offset)
{
    int64_t sum;
    if (__builtin_add_overflow(time, offset, &sum))
        return offset < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

int64_t timezone_to_local(const struct timezone *zone, int64_t utc)
{
    return add_saturating(utc, offset_at(zone, utc, false));
}

int64_t timezone_to_utc(const struct timezone *zone, int64_t local)
{
    return add_saturating(local, -offset_at(zone, local, true));
}

bool timezone_shifts(const struct timezone *zone)
{
    return zone && zone->shifts;
}

struct zone_change timezone_next_change(const struct timezone *zone, int64_t local)
{
    if (!zone || !zone->periods || local < TABLE_START || local >= TABLE_END)
        return (struct zone_change){.at = INT64_MAX};

    const struct period *period = &zone->periods[zone->slots[(local - TABLE_START) >> SLOT_BITS]];
    while (period[1].start <= local - MAX(period->offset, period[1].offset))
        period++;
    if (period[1].start == INT64_MAX)
        return (struct zone_change){.at = INT64_MAX};
    return (struct zone_change){period[1].start, period->offset, period[1].offset};
}
