/* The units and parts of dates and times that SQL names. */
#ifndef CORE_TIME_UNIT_H
#define CORE_TIME_UNIT_H

#include "core/calendar.h"

enum time_unit {
    UNIT_MICROSECOND,
    UNIT_MILLISECOND,
    UNIT_SECOND,
    UNIT_MINUTE,
    UNIT_HOUR,
    UNIT_DAY,
    UNIT_WEEK,
    UNIT_MONTH,
    UNIT_QUARTER,
    UNIT_YEAR,
    UNIT_DECADE,
    UNIT_CENTURY,
    UNIT_MILLENNIUM,

    /* Parts that are no length of time. */
    UNIT_DAY_OF_WEEK,
    UNIT_ISO_DAY_OF_WEEK,
    UNIT_DAY_OF_YEAR,
    UNIT_ISO_YEAR,
    UNIT_YEAR_WEEK,
    UNIT_ERA,
    UNIT_EPOCH,
};

/* By any of its spellings, in any case. */
bool time_unit_find(struct text name, enum time_unit *out);

/* Also the name of the function that extracts it. */
const char *time_unit_name(enum time_unit unit);

static inline bool time_unit_is_length(enum time_unit unit)
{
    return unit <= UNIT_MILLENNIUM;
}

/* One of a unit that is a length. Exactly one field is not 0. */
struct interval time_unit_length(enum time_unit unit);

/* Adds `count` times `step` to `*sum`. Fails if no INTERVAL holds the result. */
bool interval_accumulate(struct interval *sum, struct interval step, int64_t count);

#endif
