/* The proleptic Gregorian calendar, with no time zones. The year before 1 is 0, which is 1 BC. */
#ifndef CORE_CALENDAR_H
#define CORE_CALENDAR_H

#include <stdint.h>

#include "core/number.h"
#include "core/value.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_MINUTE (60 * MICROS_PER_SECOND)
#define MICROS_PER_HOUR (3600 * MICROS_PER_SECOND)
#define MICROS_PER_DAY (86400 * MICROS_PER_SECOND)

/* About 288,000 BC. It leaves room below, so that rounding a TIMESTAMP down cannot overflow. */
#define TIMESTAMP_MIN (-106000000 * MICROS_PER_DAY)

enum {
    DAYS_PER_ERA = 146097, /* 400 years, after which dates and weekdays repeat */
    DAYS_PER_MONTH = 30,   /* wherever an INTERVAL's months must become days */
};

/* Counting from 1 March of a year this many eras before 0 keeps every DATE positive and puts leap
 * days last. */
#define CALENDAR_ERAS_SHIFTED INT64_C(15000)
#define CALENDAR_DAYS_SHIFTED (719468 + CALENDAR_ERAS_SHIFTED * DAYS_PER_ERA)

struct civil_date {
    int32_t year, month, day;
};

extern const char *const MONTH_NAMES[12];
extern const char *const WEEKDAY_NAMES[7]; /* from Sunday */

/* Whether the day exists and a DATE holds it. */
bool calendar_is_valid(struct civil_date date);

static inline bool calendar_holds_days(int64_t days)
{
    return days > -INT32_MAX && days < INT32_MAX;
}

int calendar_days_in_month(int32_t year, int32_t month);

/* Days since 1970-01-01, and back. Every DATE fits in 32 bits. */
int64_t calendar_to_days(struct civil_date date);

/* After Neri and Schneider, "Euclidean affine functions and their application to calendar
 * algorithms". Inline, so that a loop computes only the fields that it reads. */
static inline struct civil_date calendar_from_days(int64_t days)
{
    uint64_t quarter_days = 4 * ((uint64_t)days + CALENDAR_DAYS_SHIFTED) + 3;
    uint64_t century = quarter_days / DAYS_PER_ERA;
    uint32_t in_century = (uint32_t)(quarter_days % DAYS_PER_ERA) | 3;
    uint64_t year = 100 * century + in_century / 1461;
    uint32_t in_year = in_century % 1461 / 4;
    uint32_t month_and_day = 2141 * in_year + 197913;
    bool after_december = in_year >= 306;
    return (struct civil_date){
        .year = (int32_t)(year + after_december - 400 * CALENDAR_ERAS_SHIFTED),
        .month = (int32_t)(month_and_day >> 16) - 12 * after_december,
        .day = (int32_t)(month_and_day & 0xffff) / 2141 + 1,
    };
}

/* 0 for Sunday to 6 for Saturday. */
static inline int calendar_weekday(int64_t days)
{
    return (int)(floor_modulo(days, 7) + 4) % 7;
}

/* 1 for Monday to 7 for Sunday. */
static inline int calendar_iso_weekday(int64_t days)
{
    return (int)(floor_modulo(days, 7) + 3) % 7 + 1;
}

/* From 1. */
int calendar_day_of_year(int64_t days);

/* ISO 8601 weeks start on Monday and belong to the year of their Thursday. */
struct iso_week {
    int32_t year, week;
};

struct iso_week calendar_iso_week(int64_t days);
int64_t calendar_monday_of(int64_t days);
int64_t calendar_iso_year_start(int32_t year);

/* Stops at the end of a shorter month. Fails if no DATE holds the result. */
bool calendar_add_months(int64_t days, int64_t months, int64_t *out);

/* A TIMESTAMP's DATE and TIME. */
static inline int64_t timestamp_days(int64_t timestamp)
{
    return floor_divide(timestamp, MICROS_PER_DAY);
}

static inline int64_t timestamp_time(int64_t timestamp)
{
    return floor_modulo(timestamp, MICROS_PER_DAY);
}

/* Fails if no TIMESTAMP holds the result. */
static inline bool timestamp_make(int64_t days, int64_t micros, int64_t *out)
{
    return !__builtin_mul_overflow(days, MICROS_PER_DAY, out) &&
           !__builtin_add_overflow(*out, micros, out) && *out >= TIMESTAMP_MIN;
}

struct interval {
    int32_t months, days;
    int64_t micros;
};

/* Whether it can be stored: its months come to less than about 1.4 million years. */
bool interval_is_valid(struct interval interval);

/* An INTERVAL as it is stored: its length above its months and days. So stored intervals order by
 * length, and those of one length differ only in their low INTERVAL_SPELLING_BITS. */
enum { INTERVAL_SPELLING_BITS = 57 };
int128 interval_pack(struct interval interval);
struct interval interval_unpack(int128 stored);

/* In microseconds, taking a month as 30 days. */
int128 interval_length(struct interval interval);

/* Adds the months, then the days, then the time. Fails if no TIMESTAMP holds the result. */
bool timestamp_add(int64_t timestamp, struct interval interval, int64_t *out);

#endif
