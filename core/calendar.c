#include "core/calendar.h"

enum {
    YEAR_MAX = 5900000, /* beyond any DATE, and within the shifted eras */
    INTERVAL_MONTH_BITS = INTERVAL_SPELLING_BITS - 32,
    INTERVAL_MONTH_BIAS = 1 << (INTERVAL_MONTH_BITS - 1),
};

const char *const MONTH_NAMES[] = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December",
};

const char *const WEEKDAY_NAMES[] = {
    "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday",
};

int calendar_days_in_month(int32_t year, int32_t month)
{
    static const uint8_t DAYS[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0))
        return 29;
    return DAYS[month - 1];
}

bool calendar_is_valid(struct civil_date date)
{
    if (date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > calendar_days_in_month(date.year, date.month))
        return false;
    if (date.year >= 0 && date.year <= 9999)
        return true;
    return date.year > -YEAR_MAX && date.year < YEAR_MAX &&
           calendar_holds_days(calendar_to_days(date));
}

int64_t calendar_to_days(struct civil_date date)
{
    bool before_march = date.month <= 2;
    uint64_t year = (uint64_t)(date.year + 400 * CALENDAR_ERAS_SHIFTED - before_march);
    uint64_t month = (uint64_t)date.month + (before_march ? 12 : 0);
    uint64_t century = year / 100;
    uint64_t before_year = 1461 * year / 4 - century + century / 4;
    uint64_t before_month = (979 * month - 2919) / 32;
    return (int64_t)(before_year + before_month + (uint64_t)date.day - 1 - CALENDAR_DAYS_SHIFTED);
}

int calendar_day_of_year(int64_t days)
{
    struct civil_date new_year = {calendar_from_days(days).year, 1, 1};
    return (int)(days - calendar_to_days(new_year)) + 1;
}

int64_t calendar_monday_of(int64_t days)
{
    return days - calendar_iso_weekday(days) + 1;
}

struct iso_week calendar_iso_week(int64_t days)
{
    int64_t thursday = calendar_monday_of(days) + 3;
    return (struct iso_week){
        .year = calendar_from_days(thursday).year,
        .week = (calendar_day_of_year(thursday) + 6) / 7,
    };
}

int64_t calendar_iso_year_start(int32_t year)
{
    return calendar_monday_of(calendar_to_days((struct civil_date){year, 1, 4}));
}

bool calendar_add_months(int64_t days, int64_t months, int64_t *out)
{
    struct civil_date date = calendar_from_days(days);
    int64_t total;
    if (__builtin_add_overflow(date.year * INT64_C(12) + date.month - 1, months, &total))
        return false;
    int64_t year = floor_divide(total, 12);
    if (year <= -YEAR_MAX || year >= YEAR_MAX)
        return false;

    date.year = (int32_t)year;
    date.month = (int32_t)floor_modulo(total, 12) + 1;
    int last_day = calendar_days_in_month(date.year, date.month);
    if (date.day > last_day)
        date.day = last_day;
    *out = calendar_to_days(date);
    return calendar_holds_days(*out);
}

bool interval_is_valid(struct interval interval)
{
    return interval.months > -INTERVAL_MONTH_BIAS && interval.months < INTERVAL_MONTH_BIAS;
}

int128 interval_length(struct interval interval)
{
    int64_t days = (int64_t)interval.months * DAYS_PER_MONTH + interval.days;
    return (int128)days * MICROS_PER_DAY + interval.micros;
}

int128 interval_pack(struct interval interval)
{
    uint64_t months = (uint32_t)interval.months & (2 * INTERVAL_MONTH_BIAS - 1);
    uint128 length = (uint128)interval_length(interval);
    return (int128)(length << INTERVAL_SPELLING_BITS | months << 32 | (uint32_t)interval.days);
}

struct interval interval_unpack(int128 stored)
{
    int32_t month_bits = (int32_t)(stored >> 32) & (2 * INTERVAL_MONTH_BIAS - 1);
    struct interval interval = {
        .months = (month_bits ^ INTERVAL_MONTH_BIAS) - INTERVAL_MONTH_BIAS,
        .days = (int32_t)stored,
    };
    interval.micros = (int64_t)((stored >> INTERVAL_SPELLING_BITS) - interval_length(interval));
    return interval;
}

bool timestamp_add(int64_t timestamp, struct interval interval, int64_t *out)
{
    int64_t days = timestamp_days(timestamp);
    if (interval.months != 0 && !calendar_add_months(days, interval.months, &days))
        return false;
    return timestamp_make(days + interval.days, timestamp_time(timestamp), out) &&
           !__builtin_add_overflow(*out, interval.micros, out) && *out >= TIMESTAMP_MIN;
}
