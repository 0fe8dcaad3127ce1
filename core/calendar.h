/* The proleptic Gregorian calendar, with no time zones. */
#ifndef CORE_CALENDAR_H
#define CORE_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>

#include "core/value.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_DAY (86400 * MICROS_PER_SECOND)

struct civil_date {
    int32_t year, month, day;
};

bool calendar_is_valid(struct civil_date date);

/* Days since 1970-01-01, and back. Every DATE fits in 32 bits. */
int64_t calendar_to_days(struct civil_date date);
struct civil_date calendar_from_days(int64_t days);

struct interval {
    int32_t months, days;
    int64_t micros;
};

/* An INTERVAL as it is stored. */
int128 interval_pack(struct interval interval);
struct interval interval_unpack(int128 stored);

#endif
