#include "ingest/files/inference/infer_time.h"

#include "core/calendar.h"
#include "core/clock.h"
#include "core/memory.h"
#include "core/parse_time.h"
#include "core/scan.h"
#include "ingest/files/inference/name_hints.h"
#include "ingest/files/inference/trial.h"
#include "ingest/values/loose.h"

/* Formats with the same separator are rivals, of which a file can only mean one. */
static const char *const FORMATS[] = {
    "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d",  "%d/%b/%y", "%d.%m.%Y",
    "%m.%d.%Y", "%d.%m.%y", "%m.%d.%y", "%y.%m.%d", "%d-%m-%Y",  "%m-%d-%Y", "%d-%m-%y",
    "%m-%d-%y", "%y-%m-%d", "%d-%b-%y", "%d %b %y", "%b %d, %y",
};

enum { SEPARATOR_AT = 2, YEARS_AHEAD_MAX = 20 };

static bool is_not_digit(int byte)
{
    return !is_digit(byte);
}

/* The runs of digits that a value starts with. Any that it lacks are empty. */
static void split_date(struct text value, struct text parts[3])
{
    for (size_t i = 0; i < 3; i++) {
        scan_while(&value, is_not_digit);
        parts[i] = scan_while(&value, is_digit);
    }
}

/* A format's %y also takes the 1 of version 14.2.1. Dates with dots are written in full. */
static bool writes_short_years(const struct sample_column *column, const char *format)
{
    const size_t year = format[1] == 'y' ? 0 : strchr(format, 'b') ? 1 : 2;
    const bool wants_padding = format[SEPARATOR_AT] == '.' && !names_a_time(column->name);
    for (size_t i = 0; i < column->value_count; i++) {
        struct text parts[3];
        split_date(column->values[i], parts);
        if (parts[year].length == 1 && parts[0].length < 4)
            return false;
        if (wants_padding && (parts[0].length == 1 || parts[1].length == 1))
            return false;
    }
    return true;
}

/* Read with the year first, 13/12/23 to 19/12/23 would be the 23rd in each of seven years. Only the
 * first of the month is likely to recur like that. */
static bool years_outnumber_days(const struct sample_column *column)
{
    bool is_year[100] = {0}, is_day[100] = {0};
    size_t years = 0, days = 0;
    for (size_t i = 0; i < column->value_count; i++) {
        struct text parts[3];
        int64_t year, day;
        split_date(column->values[i], parts);
        if (!scan_number(&parts[0], 2, &year) || !scan_number(&parts[2], 2, &day))
            continue;
        years += !is_year[year];
        days += !is_day[day];
        is_year[year] = is_day[day] = true;
    }
    return years > 3 * days && !is_day[1];
}

static bool has_short_year(const char *format)
{
    return format && strstr(format, "%y");
}

/* A bit for each format that reads the column. One that needs no format has none. */
static uint32_t find_formats(const struct sample_column *column, struct text_options options)
{
    options.date_format = "%Y"; /* so that only dates that start with their year are read */
    if (names_a_version(column->name) || trial_fits(column, TYPE_TIMESTAMP, options))
        return 0;
    uint32_t found = 0;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        options.date_format = FORMATS[i];
        if (trial_fits(column, TYPE_TIMESTAMP, options) &&
            (!has_short_year(FORMATS[i]) || writes_short_years(column, FORMATS[i])) &&
            (FORMATS[i][1] != 'y' || !years_outnumber_days(column)))
            found |= UINT32_C(1) << i;
    }
    return found;
}

const char *infer_date_format(const struct sample *sample)
{
    const char *proven = NULL;
    for (size_t i = 0; i < sample->column_count; i++) {
        const uint32_t found = find_formats(&sample->columns[i], sample->options);
        if (__builtin_popcount(found) != 1)
            continue;
        const char *format = FORMATS[__builtin_ctz(found)];
        if (proven && proven[SEPARATOR_AT] == format[SEPARATOR_AT] && proven[1] != format[1])
            return NULL;
        proven = proven ? proven : format;
    }
    return proven;
}

/* Finds the offset from UTC that follows a time of day. */
static bool read_offset(struct text value, int64_t *offset)
{
    enum { DATE_LENGTH_MIN = 6 };
    size_t at = DATE_LENGTH_MIN;
    while (at < value.length && value.bytes[at] != ':' && value.bytes[at] != 'T')
        at++;
    bool found = false;
    for (*offset = 0; at < value.length && *offset == 0; at++) {
        struct text rest = text_after(value, at);
        int64_t micros;
        if (scan_utc_offset(&rest, &micros)) {
            *offset = micros;
            found = true;
        }
    }
    return found;
}

static bool lacks_iso_date(struct text value)
{
    int64_t days;
    return value.length <= ISO_DATE_LENGTH || value.bytes[4] != '-' || value.bytes[7] != '-' ||
           parse_date(text_before(value, ISO_DATE_LENGTH), &days) != PARSE_OK;
}

static bool fails_cast(struct text value)
{
    struct value instant;
    return parse_value(value, type_of(TYPE_TIMESTAMPTZ), NULL, &instant) != PARSE_OK;
}

static void note_offsets(const struct sample_column *column, struct column_guess *guess)
{
    struct offsets *offsets = &guess->offsets;
    for (size_t i = 0; i < column->value_count; i++) {
        int64_t offset;
        if (!read_offset(loose_trim(column->values[i]), &offset))
            continue;
        offsets->differ |= guess->type.id == TYPE_TIMESTAMPTZ && offset != offsets->micros;
        offsets->micros = offset;
        guess->type = type_of(TYPE_TIMESTAMPTZ);
    }
    offsets->has_iso_dates = !sample_any_value(column, lacks_iso_date);
    offsets->casts = offsets->has_iso_dates && !sample_any_value(column, fails_cast);
}

static bool has_short_dates(const struct sample_column *column, struct text_options options)
{
    const char *format = options.date_format;
    options.date_format = NULL;
    return has_short_year(format) && !trial_fits(column, TYPE_TIMESTAMP, options);
}

bool infer_time(const struct sample_column *column, struct text_options options,
                struct column_guess *guess)
{
    if (trial_fits(column, TYPE_TIME, options) && !trial_fits(column, TYPE_TIMESTAMP, options)) {
        guess->type = type_of(TYPE_TIME);
        return true;
    }
    const struct trial trial = trial_run(column, type_of(TYPE_TIMESTAMP), options);
    if (!trial.fits) {
        if (find_formats(column, options))
            guess->note = "a date, once date_format says in which order its parts are";
        return false;
    }
    const int64_t now = clock_utc_micros();
    if (has_short_dates(column, options)) {
        if (!writes_short_years(column, options.date_format))
            return false;
        if (trial.latest > now + YEARS_AHEAD_MAX * 365 * MICROS_PER_DAY) {
            guess->note = "a date, but two-digit years below 69 would be read as after 2000";
            return false;
        }
    }
    guess->type = type_of(TYPE_TIMESTAMP);
    note_offsets(column, guess);
    if (guess->type.id == TYPE_TIMESTAMP && trial_fits(column, TYPE_DATE, options))
        guess->type = type_of(TYPE_DATE);
    guess->value_count = trial.count;
    guess->is_past = trial.latest <= now + MICROS_PER_DAY;
    return true;
}
