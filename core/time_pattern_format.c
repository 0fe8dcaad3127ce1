#include "core/time_pattern.h"

#include <stdlib.h>

#include "core/format_number.h"
#include "core/instant.h"

enum { STEP_LENGTH_MAX = 64 }; /* the longest name of a zone */

struct moment {
    int64_t days;
    int64_t micros; /* since midnight */
    struct civil_date date;
};

static int64_t week_of_year(int64_t days, int first_weekday)
{
    int days_into_week = (calendar_weekday(days) + 7 - first_weekday) % 7;
    return (calendar_day_of_year(days) + 6 - days_into_week) / 7;
}

static int64_t field_value(struct time_step step, const struct moment *moment)
{
    switch (step.field) {
    case FIELD_YEAR:
        return moment->date.year;
    case FIELD_YEAR_OF_CENTURY:
        return abs(moment->date.year) % 100;
    case FIELD_ISO_YEAR:
        return calendar_iso_week(moment->days).year;
    case FIELD_QUARTER:
        return (moment->date.month + 2) / 3;
    case FIELD_MONTH:
        return moment->date.month;
    case FIELD_ISO_WEEK:
        return calendar_iso_week(moment->days).week;
    case FIELD_SUNDAY_WEEK:
        return week_of_year(moment->days, 0);
    case FIELD_MONDAY_WEEK:
        return week_of_year(moment->days, 1);
    case FIELD_DAY_OF_YEAR:
        return calendar_day_of_year(moment->days);
    case FIELD_DAY:
        return moment->date.day;
    case FIELD_WEEKDAY:
        return calendar_weekday(moment->days);
    case FIELD_ISO_WEEKDAY:
        return calendar_iso_weekday(moment->days);
    case FIELD_HOUR:
        return moment->micros / MICROS_PER_HOUR;
    case FIELD_HOUR_OF_12:
        return (moment->micros / MICROS_PER_HOUR + 11) % 12 + 1;
    case FIELD_MINUTE:
        return moment->micros / MICROS_PER_MINUTE % 60;
    case FIELD_SECOND:
        return moment->micros / MICROS_PER_SECOND % 60;
    default:
        return moment->micros % MICROS_PER_SECOND * 1000 / (int64_t)POWERS_OF_TEN[9 - step.width];
    }
}

static inline char *put_number(char *at, int64_t number, unsigned width)
{
    if (number < 0) {
        *at++ = '-';
        return put_digits(at, (uint64_t)-number, 1);
    }
    return put_digits(at, (uint64_t)number, width);
}

static char *put_name(char *at, const char *name, unsigned width)
{
    return mempcpy(at, name, strnlen(name, width ? width : STEP_LENGTH_MAX));
}

static char *put_offset(char *at, int64_t micros, unsigned width)
{
    int64_t minutes = llabs(micros) / MICROS_PER_MINUTE;
    *at++ = micros < 0 ? '-' : '+';
    at = put_number(at, minutes / 60, 2);
    if (width == OFFSET_SHORTEST && minutes % 60 == 0)
        return at;
    if (width != OFFSET_COMPACT)
        *at++ = ':';
    return put_number(at, minutes % 60, 2);
}

void time_pattern_format(struct buffer *out, const struct time_pattern *pattern, enum type_id type,
                         int64_t timestamp, const struct timezone *zone)
{
    int64_t local = timestamp_to_reading(type, zone, timestamp);
    struct moment moment = {.days = timestamp_days(local), .micros = timestamp_time(local)};
    moment.date = calendar_from_days(moment.days);

    char *at = buffer_reserve(out, pattern->step_count * STEP_LENGTH_MAX);
    for (size_t i = 0; i < pattern->step_count; i++) {
        const struct time_step *step = &pattern->steps[i];
        switch (step->field) {
        case FIELD_LITERAL:
            *at++ = step->literal;
            break;
        case FIELD_MONTH_NAME:
            at = put_name(at, MONTH_NAMES[moment.date.month - 1], step->width);
            break;
        case FIELD_WEEKDAY_NAME:
            at = put_name(at, WEEKDAY_NAMES[calendar_weekday(moment.days)], step->width);
            break;
        case FIELD_MERIDIEM:
            at = put_name(at, moment.micros < MICROS_PER_DAY / 2 ? "AM" : "PM", 0);
            break;
        case FIELD_OFFSET:
            at = put_offset(at, local - timestamp_to_instant(type, zone, timestamp), step->width);
            break;
        case FIELD_ZONE_NAME:
            at = put_name(at, timezone_name(zone), 0);
            break;
        default:
            at = put_number(at, field_value(*step, &moment), step->width);
        }
    }
    out->length = (size_t)(at - out->bytes);
}
