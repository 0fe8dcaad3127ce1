#include <stdlib.h>

#include "core/fold.h"
#include "core/instant.h"
#include "core/memory.h"
#include "core/parse_time.h"
#include "core/scan.h"
#include "ingest/values/loose.h"

/* Seconds since 1970 at the start of these years. With no `epoch` option, a number must fall in
 * the narrower range in one of the units, which then never overlap each other or yyyymmdd. */
#define YEAR_1900 INT64_C(-2208988800)
#define YEAR_1990 INT64_C(631152000)
#define YEAR_2100 INT64_C(4102444800)
#define YEAR_2200 INT64_C(7258118400)
#define YEAR_1000 INT64_C(-30610224000)
#define NANOS_PER_SECOND INT64_C(1000000000)

static const char NO_SUCH_DAY[] = "is not a day in the calendar";
static const char UNKNOWN_FORM[] =
    "is not a date that tally knows how to read; describe it with date_format, such as '%d/%m/%y'";
static const char HAS_TIME_OF_DAY[] = "has a time of day; declare the column TIMESTAMP";

static bool scan_string(struct text *in, const char *string)
{
    return scan_peek(in) >= 0x80 && scan_word(in, text_of(string));
}

static void scan_gap(struct text *in)
{
    do
        scan_spaces(in);
    while (scan_string(in, "\u202f") || scan_string(in, "\u00a0"));
}

/* Takes a name, or its first three letters or more. Returns its index, or -1. */
static int scan_name(struct text *in, const char *const *names, int count)
{
    struct text rest = *in;
    const struct text word = scan_while(&rest, is_letter);
    for (int i = 0; word.length >= 3 && i < count; i++) {
        struct text name = text_of(names[i]);
        if (scan_word(&name, word)) {
            *in = rest;
            return i;
        }
    }
    return -1;
}

/* One of a date's three. */
struct date_part {
    int32_t number;
    size_t digits; /* 0 for a month's name */
};

static bool scan_date_part(struct text *in, struct date_part *out)
{
    const size_t before = in->length;
    int64_t number;
    if (!scan_number(in, 4, &number)) {
        *out = (struct date_part){scan_name(in, MONTH_NAMES, 12) + 1, 0};
        return out->number > 0;
    }
    *out = (struct date_part){(int32_t)number, before - in->length};
    static const char *const ORDINALS[] = {"st", "nd", "rd", "th"};
    for (size_t i = 0; scan_peek(in) >= 'n' && i < COUNT_OF(ORDINALS); i++)
        scan_word(in, text_of(ORDINALS[i]));
    return !is_digit(scan_peek(in));
}

static bool is_date_separator(int byte)
{
    return byte == '-' || byte == '/' || byte == '.' || byte == ',' || byte == ' ';
}

static const char *arrange_date(const struct date_part parts[3], struct civil_date *out)
{
    const struct date_part a = parts[0], b = parts[1], c = parts[2];
    if (a.digits == 4 && b.digits <= 2 && (c.digits == 1 || c.digits == 2)) {
        *out = (struct civil_date){a.number, b.number, c.number};
        return NULL;
    }
    if (c.digits != 4 || a.digits > 2 || b.digits > 2 || a.digits + b.digits == 0)
        return UNKNOWN_FORM;
    if (a.digits && b.digits && a.number != b.number && a.number <= 12 && b.number <= 12)
        return "could have the day or the month first; say which with date_format, such as "
               "'%d/%m/%Y', '%m/%d/%Y' or '%d.%m.%Y'";
    const bool month_first = a.digits == 0 || (b.digits > 0 && b.number > 12);
    *out = month_first ? (struct civil_date){c.number, a.number, b.number}
                       : (struct civil_date){c.number, b.number, a.number};
    return NULL;
}

static struct civil_date date_of_digits(int64_t yyyymmdd)
{
    const int32_t digits = (int32_t)yyyymmdd;
    return (struct civil_date){digits / 10000, digits / 100 % 100, digits % 100};
}

static const char *scan_date(struct text *in, struct civil_date *out)
{
    if (is_letter(scan_peek(in)) && scan_name(in, WEEKDAY_NAMES, 7) >= 0)
        scan_while(in, is_date_separator);

    struct text rest = *in;
    int64_t compact;
    if (scan_while(&rest, is_digit).length == 8 && scan_number(in, 8, &compact)) {
        *out = date_of_digits(compact);
        return NULL;
    }

    static const char *const UNITS[] = {"年", "月", "日"};
    struct date_part parts[3];
    for (size_t i = 0; i < 3; i++) {
        if (!scan_date_part(in, &parts[i]))
            return i == 0 ? LOOSE_INVALID : UNKNOWN_FORM;
        scan_string(in, UNITS[i]);
        if (i < 2)
            scan_while(in, is_date_separator);
    }
    return arrange_date(parts, out);
}

enum meridiem { NO_MERIDIEM, BEFORE_NOON, AFTER_NOON };

static enum meridiem scan_meridiem(struct text *in)
{
    static const char *const WORDS[] = {"am", "pm", "a.m.", "p.m.", "上午", "下午"};
    for (size_t i = 0; scan_peek(in) > '9' && i < COUNT_OF(WORDS); i++) {
        if (scan_word(in, text_of(WORDS[i]))) {
            scan_gap(in);
            return i % 2 ? AFTER_NOON : BEFORE_NOON;
        }
    }
    return NO_MERIDIEM;
}

static bool scan_two_digits(struct text *in, int64_t *out)
{
    const size_t before = in->length;
    return scan_number(in, 2, out) && before - in->length == 2;
}

/* Reads hours, minutes and seconds, and returns how many of them there were, or 0. */
static size_t scan_clock_parts(struct text *in, int64_t parts[3])
{
    struct text rest = *in;
    if (scan_while(&rest, is_digit).length == 6) {
        for (size_t i = 0; i < 3; i++)
            scan_two_digits(in, &parts[i]);
        return 3;
    }
    if (!scan_number(in, 2, &parts[0]))
        return 0;
    size_t count = 1;
    if (scan_string(in, "时") || scan_string(in, "点")) {
        static const char *const UNITS[] = {"时", "分", "秒"};
        for (; count < 3 && is_digit(scan_peek(in)); count++) {
            if (!scan_number(in, 2, &parts[count]) || !scan_string(in, UNITS[count]))
                return 0;
        }
        return count;
    }
    /* One digit after a colon is more likely a line cut short than a time. */
    for (; count < 3 && scan_byte(in, ':'); count++) {
        if (!scan_two_digits(in, &parts[count]))
            return 0;
    }
    return count;
}

static bool scan_clock(struct text *in, int64_t *out)
{
    enum meridiem meridiem = scan_meridiem(in);
    int64_t parts[3] = {0}, fraction = 0;
    const size_t count = scan_clock_parts(in, parts);
    if (count == 3 && (scan_byte(in, '.') || scan_byte(in, ',')))
        fraction = scan_millionths(in);
    scan_gap(in);
    if (meridiem == NO_MERIDIEM)
        meridiem = scan_meridiem(in);
    if (count < (meridiem ? 1 : 2) || parts[1] > 59 || parts[2] > 59 || (meridiem && parts[0] > 12))
        return false;
    if (meridiem)
        parts[0] = parts[0] % 12 + (meridiem == AFTER_NOON ? 12 : 0);
    *out = (parts[0] * 3600 + parts[1] * 60 + parts[2]) * MICROS_PER_SECOND + fraction;
    return *out <= MICROS_PER_DAY;
}

/* What follows a date: a time of day, and then a zone, or less. */
struct clock {
    int64_t micros, offset;
    bool has_offset;
};

static const char *read_clock(struct text in, struct clock *out)
{
    *out = (struct clock){0};
    if (in.length == 0)
        return NULL;
    if (!scan_byte(&in, 'T') && !scan_byte(&in, ':') && !scan_byte(&in, ','))
        scan_byte(&in, 't');
    scan_gap(&in);
    if (!scan_clock(&in, &out->micros))
        return "has a time of day that tally cannot read; correct it, or describe it with "
               "date_format";
    /* Both "GMT+8" and Go's "+0800 UTC" name the zone twice. */
    for (int i = 0; i < 2 && in.length > 0; i++) {
        int64_t offset;
        if (!scan_utc_offset(&in, &offset) || (offset && out->offset))
            break;
        out->offset += offset;
        out->has_offset = true;
        scan_gap(&in);
    }
    return in.length == 0 ? NULL
                          : "ends in something other than a time zone such as Z, UTC or +08:00";
}

static const char *to_date(int64_t folded, int64_t *out)
{
    int64_t local = fold_local(folded);
    *out = timestamp_days(local);
    return timestamp_time(local) != 0 ? HAS_TIME_OF_DAY : NULL;
}

static const char *from_parts(struct civil_date date, struct clock clock, enum type_id type,
                              const struct timezone *zone, int64_t *out)
{
    if (date.year == 0 || !calendar_is_valid(date))
        return NO_SUCH_DAY;
    const int64_t written = calendar_to_days(date) * MICROS_PER_DAY + clock.micros;
    if (clock.has_offset && (type != TYPE_DATE || clock.micros != 0))
        return loose_instant(written - clock.offset, type, zone, out);
    if (type == TYPE_DATE)
        return to_date(written, out);
    *out = timestamp_from_reading(type, zone, written);
    return NULL;
}

const char *loose_instant(int64_t utc, enum type_id type, const struct timezone *zone, int64_t *out)
{
    if (utc < TIMESTAMP_MIN + MICROS_PER_DAY || utc > INT64_MAX - MICROS_PER_DAY)
        return LOOSE_OUT_OF_RANGE;
    /* Programs send a date as its midnight, in UTC as often as in their own zone. */
    if (type == TYPE_DATE)
        return to_date(timestamp_time(utc) == 0 ? utc : timezone_to_local(zone, utc), out);
    *out = type == TYPE_TIMESTAMP ? fold_of_instant(zone, utc) : utc;
    return NULL;
}

static bool is_between(int64_t number, int64_t per_second, int64_t first, int64_t end)
{
    return number >= first * per_second && number < end * per_second;
}

static const char *from_epoch(int64_t number, int64_t millionths, enum type_id type,
                              const struct spelling *spelling, int64_t *out)
{
    int64_t per_second = spelling->epoch_per_second;
    if (per_second) {
        /* What falls in January 1970 is a placeholder, a cut-off number or the wrong unit. */
        if (!is_between(number, per_second, YEAR_1900, YEAR_2200) ||
            is_between(number, per_second, 0, 31 * 86400))
            return "is not a plausible time in the unit of the table's `epoch` option";
    } else if (number >= 20000 && number < 80000) {
        return "is not a plausible epoch; if it is a spreadsheet's day number, format the column "
               "as a date and save the file again";
    } else {
        for (per_second = 1; !is_between(number, per_second, YEAR_1990, YEAR_2100);
             per_second *= 1000) {
            if (per_second == NANOS_PER_SECOND)
                return "is neither yyyymmdd nor a plausible epoch; if it is a time before 1990, "
                       "set epoch = 's' or 'ms'";
        }
    }
    const int64_t utc = per_second == NANOS_PER_SECOND
                            ? floor_divide(number, 1000)
                            : number * (MICROS_PER_SECOND / per_second) + millionths / per_second;
    return loose_instant(utc, type, spelling->zone, out);
}

const char *loose_temporal_number(int64_t number, enum type_id type,
                                  const struct spelling *spelling, int64_t *out)
{
    /* yyyymmdd, yyyymmddhhmm and yyyymmddhhmmss, each brought to the length of the last. */
    static const int64_t FACTORS[] = {1000000, 100, 1};
    const int64_t first = INT64_C(18000000000000), end = INT64_C(23000000000000);
    for (size_t i = 0; !spelling->epoch_per_second && i < COUNT_OF(FACTORS); i++) {
        if ((number < first / FACTORS[i] || number >= end / FACTORS[i]) &&
            !(i == 0 && number == 99991231))
            continue;
        const int64_t digits = number * FACTORS[i];
        const int64_t hour = digits / 10000 % 100, minute = digits / 100 % 100;
        if (hour > 23 || minute > 59 || digits % 100 > 59)
            return NO_SUCH_DAY;
        const struct clock clock = {.micros = (hour * 3600 + minute * 60 + digits % 100) *
                                              MICROS_PER_SECOND};
        return from_parts(date_of_digits(digits / 1000000), clock, type, spelling->zone, out);
    }
    return from_epoch(number, 0, type, spelling, out);
}

/* Returns false if the text is not just a number. */
static bool read_number(struct text in, int64_t *whole, int64_t *millionths)
{
    const bool negative = scan_byte(&in, '-');
    int64_t last = 0;
    if (!scan_number(&in, 18, whole))
        return false;
    if (scan_number(&in, 1, &last) &&
        (__builtin_mul_overflow(*whole, 10, whole) || __builtin_add_overflow(*whole, last, whole)))
        return false;
    *millionths = scan_byte(&in, '.') ? scan_millionths(&in) : 0;
    *whole = negative ? -*whole : *whole;
    *millionths = negative ? -*millionths : *millionths;
    return in.length == 0;
}

/* A format for the date alone also reads that date with any time of day after it. */
static bool read_formatted(struct text text, enum type_id type, const struct spelling *spelling,
                           int64_t *out)
{
    const struct time_pattern *pattern = spelling->date_format;
    bool has_offset =
        time_pattern_has(pattern, FIELD_OFFSET) || time_pattern_has(pattern, FIELD_ZONE_NAME);
    if (time_pattern_parse(pattern, text, has_offset ? TYPE_TIMESTAMPTZ : type, spelling->zone,
                           out))
        return !has_offset || !loose_instant(*out, type, spelling->zone, out);
    if (time_pattern_has(pattern, FIELD_HOUR) || time_pattern_has(pattern, FIELD_HOUR_OF_12))
        return false;
    for (size_t i = 1; i < text.length && i < 64; i++) {
        struct clock clock;
        if ((text.bytes[i] == ' ' || text.bytes[i] == 'T') &&
            time_pattern_parse(pattern, (struct text){text.bytes, i}, TYPE_TIMESTAMP, NULL, out) &&
            !read_clock((struct text){text.bytes + i, text.length - i}, &clock))
            return !from_parts(calendar_from_days(timestamp_days(*out)), clock, type,
                               spelling->zone, out);
    }
    return false;
}

/* A pattern's %Y takes any number, so it reads 12/1/10 as a day in the year 10. */
static bool lacks_century(struct text text, int64_t timestamp)
{
    if (timestamp >= YEAR_1000 * MICROS_PER_SECOND)
        return false;
    const int32_t year = abs(calendar_from_days(timestamp_days(timestamp)).year);
    const char digits[] = {'0', '0' + year / 100, '0' + year / 10 % 10, '0' + year % 10};
    return text_find(text, (struct text){digits, sizeof digits}) == NOT_FOUND;
}

/* Where there is a format, the only other dates taken are those that cannot contradict it. */
static bool starts_with_year(struct text text)
{
    return scan_while(&text, is_digit).length >= 4;
}

const char *loose_temporal(struct text text, enum type_id type, const struct spelling *spelling,
                           int64_t *out)
{
    if (type == TYPE_TIME)
        return scan_clock(&text, out) && text.length == 0 ? NULL : LOOSE_INVALID;

    const bool is_date = type == TYPE_DATE;
    if (spelling->date_format &&
        read_formatted(text, is_date ? TYPE_TIMESTAMP : type, spelling, out)) {
        if (lacks_century(text, fold_local(*out)))
            return "has a short year where date_format wants four digits; write %y or yy for two";
        return is_date ? to_date(*out, out) : NULL;
    }
    int64_t number, millionths;
    if (read_number(text, &number, &millionths))
        return millionths ? from_epoch(number, millionths, type, spelling, out)
                          : loose_temporal_number(number, type, spelling, out);
    if (spelling->date_format && !starts_with_year(text))
        return "does not match the table's date_format";

    struct civil_date date;
    struct clock clock;
    const char *cause = scan_date(&text, &date);
    if (!cause)
        cause = read_clock(text, &clock);
    return cause ? cause : from_parts(date, clock, type, spelling->zone, out);
}
