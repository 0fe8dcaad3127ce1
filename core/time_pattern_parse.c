#include "core/time_pattern.h"

#include "core/instant.h"
#include "core/parse_time.h"
#include "core/scan.h"

/* What the text has said so far. */
struct fields {
    int64_t values[FIELD_COUNT];
    uint32_t seen; /* a bit per field */
};

static const struct {
    size_t digits;
    int64_t min, max;
} NUMBERS[FIELD_COUNT] = {
    [FIELD_YEAR] = {4, 0, 9999},       [FIELD_YEAR_OF_CENTURY] = {2, 0, 99},
    [FIELD_ISO_YEAR] = {4, 0, 9999},   [FIELD_QUARTER] = {1, 1, 4},
    [FIELD_MONTH] = {2, 1, 12},        [FIELD_ISO_WEEK] = {2, 1, 53},
    [FIELD_SUNDAY_WEEK] = {2, 0, 53},  [FIELD_MONDAY_WEEK] = {2, 0, 53},
    [FIELD_DAY_OF_YEAR] = {3, 1, 366}, [FIELD_DAY] = {2, 1, 31},
    [FIELD_WEEKDAY] = {1, 0, 6},       [FIELD_ISO_WEEKDAY] = {1, 1, 7},
    [FIELD_HOUR] = {2, 0, 23},         [FIELD_HOUR_OF_12] = {2, 1, 12},
    [FIELD_MINUTE] = {2, 0, 59},       [FIELD_SECOND] = {2, 0, 59},
};

static bool has(const struct fields *fields, enum time_field field)
{
    return fields->seen >> field & 1;
}

static int64_t value_or(const struct fields *fields, enum time_field field, int64_t fallback)
{
    return has(fields, field) ? fields->values[field] : fallback;
}

static bool scan_name(struct text *in, const char *const *names, int64_t count, unsigned width,
                      int64_t *index)
{
    for (*index = 0; *index < count; ++*index)
        if (scan_word(in, (struct text){names[*index], width ? width : strlen(names[*index])}))
            return true;
    return false;
}

static bool scan_fraction(struct text *in, unsigned width, int64_t *micros)
{
    size_t before = in->length;
    if (!scan_number(in, width, micros))
        return false;
    *micros = *micros * (int64_t)POWERS_OF_TEN[9 - (before - in->length)] / 1000;
    return true;
}

static bool scan_field(struct text *in, struct time_step step, int64_t *value)
{
    static const char *const MERIDIEMS[] = {"AM", "PM"};
    switch (step.field) {
    case FIELD_LITERAL:
        /* A space stands for any run of them. */
        return is_space(step.literal) ? scan_while(in, is_space).length > 0
                                      : scan_byte(in, (unsigned char)step.literal);
    case FIELD_MONTH_NAME:
        return scan_name(in, MONTH_NAMES, 12, step.width, value);
    case FIELD_WEEKDAY_NAME:
        return scan_name(in, WEEKDAY_NAMES, 7, step.width, value);
    case FIELD_MERIDIEM:
        return scan_name(in, MERIDIEMS, 2, 0, value);
    case FIELD_FRACTION:
        return scan_fraction(in, step.width, value);
    case FIELD_OFFSET:
    case FIELD_ZONE_NAME:
        return scan_utc_offset(in, value);
    default:
        return scan_number(in, NUMBERS[step.field].digits, value) &&
               *value >= NUMBERS[step.field].min && *value <= NUMBERS[step.field].max;
    }
}

static int64_t day_in_numbered_week(const struct fields *fields, int64_t new_year)
{
    int first_weekday = has(fields, FIELD_MONDAY_WEEK);
    int64_t week = fields->values[first_weekday ? FIELD_MONDAY_WEEK : FIELD_SUNDAY_WEEK];
    int64_t week_one = new_year + (7 + first_weekday - calendar_weekday(new_year)) % 7;
    int64_t weekday =
        value_or(fields, FIELD_WEEKDAY, value_or(fields, FIELD_ISO_WEEKDAY, first_weekday));
    return week_one + 7 * (week - 1) + (weekday + 7 - first_weekday) % 7;
}

static bool resolve_date(const struct fields *fields, int64_t default_year, int64_t *days)
{
    if (has(fields, FIELD_YEAR_OF_CENTURY)) {
        default_year = fields->values[FIELD_YEAR_OF_CENTURY];
        default_year += default_year < 69 ? 2000 : 1900;
    }
    int64_t named_month =
        value_or(fields, FIELD_MONTH_NAME, 3 * value_or(fields, FIELD_QUARTER, 1) - 3);
    struct civil_date date = {
        .year = (int32_t)value_or(fields, FIELD_YEAR, default_year),
        .month = (int32_t)value_or(fields, FIELD_MONTH, named_month + 1),
        .day = (int32_t)value_or(fields, FIELD_DAY, 1),
    };
    if (!calendar_is_valid(date))
        return false;
    *days = calendar_to_days(date);
    if (has(fields, FIELD_DAY))
        return true;

    int64_t new_year = calendar_to_days((struct civil_date){date.year, 1, 1});
    if (has(fields, FIELD_DAY_OF_YEAR)) {
        *days = new_year + fields->values[FIELD_DAY_OF_YEAR] - 1;
        return calendar_from_days(*days).year == date.year;
    }
    if (has(fields, FIELD_ISO_YEAR) || has(fields, FIELD_ISO_WEEK))
        *days = calendar_iso_year_start((int32_t)value_or(fields, FIELD_ISO_YEAR, date.year)) +
                7 * (value_or(fields, FIELD_ISO_WEEK, 1) - 1) +
                value_or(fields, FIELD_ISO_WEEKDAY, 1) - 1;
    else if (has(fields, FIELD_SUNDAY_WEEK) || has(fields, FIELD_MONDAY_WEEK))
        *days = day_in_numbered_week(fields, new_year);
    return true;
}

static bool resolve_time(const struct fields *fields, int64_t *micros)
{
    int64_t hour = value_or(fields, FIELD_HOUR, value_or(fields, FIELD_HOUR_OF_12, 0));
    if (has(fields, FIELD_MERIDIEM)) {
        if (hour > 12)
            return false;
        hour = hour % 12 + 12 * fields->values[FIELD_MERIDIEM];
    }
    *micros = hour * MICROS_PER_HOUR + value_or(fields, FIELD_MINUTE, 0) * MICROS_PER_MINUTE +
              value_or(fields, FIELD_SECOND, 0) * MICROS_PER_SECOND +
              value_or(fields, FIELD_FRACTION, 0);
    return true;
}

static bool repeats_space(const struct time_pattern *pattern, size_t step)
{
    return is_space(pattern->steps[step].literal) &&
           (step == 0 || is_space(pattern->steps[step - 1].literal));
}

bool time_pattern_parse(const struct time_pattern *pattern, struct text text, enum type_id type,
                        const struct timezone *zone, int64_t *out)
{
    struct fields fields;
    fields.seen = 0;
    scan_spaces(&text);
    for (size_t i = 0; i < pattern->step_count; i++) {
        struct time_step step = pattern->steps[i];
        if (!repeats_space(pattern, i) && !scan_field(&text, step, &fields.values[step.field]))
            return false;
        fields.seen |= UINT32_C(1) << step.field;
    }
    scan_spaces(&text);

    int64_t days, micros;
    if (text.length > 0 ||
        !resolve_date(&fields, pattern->notation == NOTATION_HIVE ? 1970 : 1900, &days) ||
        !resolve_time(&fields, &micros))
        return false;
    *out = days * MICROS_PER_DAY + micros;
    if (has(&fields, FIELD_OFFSET) || has(&fields, FIELD_ZONE_NAME)) {
        int64_t offset = value_or(&fields, FIELD_OFFSET, value_or(&fields, FIELD_ZONE_NAME, 0));
        *out = timestamp_from_instant(type, zone, *out - offset);
    } else {
        *out = timestamp_from_reading(type, zone, *out);
    }
    return true;
}
