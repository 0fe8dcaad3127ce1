/* ICU is asked once for all of a zone's transitions. A conversion is then a look in a table. */
#include "core/timezone.h"

#include <unicode/ucal.h>
#include <unicode/uenum.h>
#include <unicode/ustring.h>

#include "core/calendar.h"

#define MICROS_PER_ERA (DAYS_PER_ERA * MICROS_PER_DAY)

/* The table runs from the first days of 1800 to those of 2500. Rules stop changing long before
 * 2100, so any later time has the offset of the same moment in the table's last 400 years. */
#define TABLE_START (-62091 * MICROS_PER_DAY)
#define TABLE_END (193579 * MICROS_PER_DAY)

enum {
    SLOT_BITS = 44, /* about 200 days */
    SLOT_COUNT = ((TABLE_END - TABLE_START) >> SLOT_BITS) + 1,
    NAME_LENGTH_MAX = 64,
};

/* A stretch of time with one offset from UTC. */
struct period {
    int64_t start;
    int64_t offset;
};

struct timezone {
    const char *name;
    struct period *periods; /* the last is a sentinel; NULL for UTC */
    size_t period_count;
    uint16_t *slots; /* for each slot of time, a period that began at least a day before it */
};

static void add_period(struct arena *arena, struct timezone *zone, struct period period)
{
    zone->periods = arena_extend(arena, zone->periods, zone->period_count, sizeof period);
    zone->periods[zone->period_count++] = period;
}

static bool load_periods(struct arena *arena, struct timezone *zone, const UChar *id)
{
    UErrorCode status = U_ZERO_ERROR;
    UCalendar *calendar = ucal_open(id, -1, "", UCAL_GREGORIAN, &status);
    UDate millis = (double)TABLE_START / 1000;
    while (U_SUCCESS(status) && millis * 1000 < (double)TABLE_END) {
        ucal_setMillis(calendar, millis, &status);
        int64_t offset = ucal_get(calendar, UCAL_ZONE_OFFSET, &status);
        offset += ucal_get(calendar, UCAL_DST_OFFSET, &status);
        add_period(arena, zone, (struct period){(int64_t)millis * 1000, offset * 1000});
        if (!ucal_getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &millis, &status))
            break;
    }
    add_period(arena, zone, (struct period){.start = INT64_MAX});
    ucal_close(calendar);
    return U_SUCCESS(status);
}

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

/* ICU's lookup minds case, and SQL's does not. */
static bool find_id_nocase(const char *name, UChar id[NAME_LENGTH_MAX])
{
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *zones = ucal_openTimeZones(&status);
    const char *known;
    do
        known = uenum_next(zones, NULL, &status);
    while (known && !text_equal_nocase(text_of(known), text_of(name)));
    if (known)
        u_strFromUTF8(id, NAME_LENGTH_MAX, NULL, known, -1, &status);
    uenum_close(zones);
    return known && U_SUCCESS(status);
}

static bool find_id(const char *name, UChar id[NAME_LENGTH_MAX])
{
    if (strlen(name) >= NAME_LENGTH_MAX)
        return false;
    UErrorCode status = U_ZERO_ERROR;
    UChar canonical[NAME_LENGTH_MAX];
    u_strFromUTF8(id, NAME_LENGTH_MAX, NULL, name, -1, &status);
    ucal_getCanonicalTimeZoneID(id, -1, canonical, NAME_LENGTH_MAX, NULL, &status);
    return U_SUCCESS(status) || find_id_nocase(name, id);
}

const struct timezone *timezone_open(struct arena *arena, const char *name, struct error *error)
{
    struct timezone *zone = arena_array(arena, 1, sizeof *zone);
    zone->name = arena_string(arena, text_of(name));
    if (text_equal_nocase(text_of(name), text_of("UTC")))
        return zone;

    UChar id[NAME_LENGTH_MAX];
    if (!find_id(name, id) || !load_periods(arena, zone, id)) {
        error_set(error, "unknown time zone '%s'; write a name such as 'Asia/Shanghai' or 'UTC'",
                  name);
        return NULL;
    }
    index_periods(arena, zone);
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
