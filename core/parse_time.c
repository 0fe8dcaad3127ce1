#include "core/parse_time.h"

#include "core/instant.h"
#include "core/scan.h"
#include "core/time_unit.h"

/* A date, perhaps with a time, perhaps with an offset. */
struct moment {
    int64_t days;
    int64_t micros;
    int64_t offset;
    bool has_offset;
};

static enum parse_result scan_date(struct text *in, int64_t *days)
{
    bool negative = scan_byte(in, '-');
    int64_t year, month, day;
    if (!scan_number(in, 9, &year)) {
        *days = 0;
        return !negative && scan_word(in, text_of("epoch")) ? PARSE_OK : PARSE_INVALID;
    }

    int separator = scan_peek(in);
    if (separator != '-' && separator != '/' && separator != '\\' && separator != ' ')
        return PARSE_INVALID;
    if (!scan_byte(in, separator) || !scan_number(in, 2, &month) || !scan_byte(in, separator) ||
        !scan_number(in, 2, &day))
        return PARSE_INVALID;

    if (in->length > 1 && in->bytes[1] == '(' && scan_word(in, text_of(" (BC)"))) {
        if (negative || year == 0)
            return PARSE_INVALID;
        year = 1 - year;
    }
    struct civil_date date = {(int32_t)(negative ? -year : year), (int32_t)month, (int32_t)day};
    if (!calendar_is_valid(date))
        return PARSE_OUT_OF_RANGE;
    *days = calendar_to_days(date);
    return PARSE_OK;
}

/* What follows the hours: ":MM", ":MM:SS" or ":MM:SS.ffffff". The text may end after a colon. */
static enum parse_result scan_past_hour(struct text *in, int64_t *micros)
{
    int64_t minute, second = 0, fraction = 0;
    if (!scan_byte(in, ':') || (!scan_number(in, 2, &minute) && in->length > 0))
        return PARSE_INVALID;
    if (scan_byte(in, ':')) {
        if (!scan_number(in, 2, &second) && in->length > 0)
            return PARSE_INVALID;
        if (scan_byte(in, '.'))
            fraction = scan_millionths(in);
    }
    *micros = minute * MICROS_PER_MINUTE + second * MICROS_PER_SECOND + fraction;
    return minute < 60 && second < 60 ? PARSE_OK : PARSE_OUT_OF_RANGE;
}

static bool scan_two_digits(struct text *in, int64_t *out)
{
    return in->length >= 2 && is_digit(in->bytes[1]) && scan_number(in, 2, out);
}

bool scan_utc_offset(struct text *in, int64_t *micros)
{
    *micros = 0;
    bool named =
        scan_byte(in, 'Z') || scan_word(in, text_of("UTC")) || scan_word(in, text_of("GMT"));
    bool negative = scan_byte(in, '-');
    if (!negative && !scan_byte(in, '+'))
        return named;

    int64_t hours, minutes = 0, seconds = 0;
    if (!scan_two_digits(in, &hours))
        return false;
    if ((scan_byte(in, ':') || is_digit(scan_peek(in))) && !scan_two_digits(in, &minutes))
        return false;
    if (scan_byte(in, ':') && !scan_two_digits(in, &seconds))
        return false;
    *micros = (hours * 3600 + minutes * 60 + seconds) * (negative ? -1 : 1) * MICROS_PER_SECOND;
    return hours < 24 && minutes < 60 && seconds < 60;
}

/* A time of day and an optional offset, which must be all of the text. */
static enum parse_result read_clock(struct text text, struct moment *moment)
{
    int64_t hour;
    if (!scan_number(&text, 2, &hour))
        return PARSE_INVALID;
    enum parse_result result = scan_past_hour(&text, &moment->micros);
    if (result != PARSE_OK)
        return result;
    moment->micros += hour * MICROS_PER_HOUR;

    scan_spaces(&text);
    moment->has_offset = text.length > 0;
    if (moment->has_offset &&
        (!scan_utc_offset(&text, &moment->offset) || text_trim(text).length > 0))
        return PARSE_INVALID;
    return moment->micros <= MICROS_PER_DAY ? PARSE_OK : PARSE_OUT_OF_RANGE;
}

static enum parse_result read_moment(struct text text, struct moment *moment)
{
    *moment = (struct moment){0};
    scan_spaces(&text);
    enum parse_result result = scan_date(&text, &moment->days);
    if (result != PARSE_OK || text.length == 0)
        return result;

    bool promises_time = scan_byte(&text, 'T');
    if (!promises_time && !is_space(scan_peek(&text)))
        return PARSE_INVALID;
    scan_spaces(&text);
    return promises_time || text.length > 0 ? read_clock(text, moment) : PARSE_OK;
}

enum parse_result parse_date(struct text text, int64_t *out)
{
    struct moment moment;
    enum parse_result result = read_moment(text, &moment);
    *out = moment.days;
    return result;
}

enum parse_result parse_time(struct text text, int64_t *out)
{
    struct moment moment = {0};
    scan_spaces(&text);
    enum parse_result result = read_clock(text, &moment);
    if (result == PARSE_INVALID) {
        result = read_moment(text, &moment);
        moment.micros %= MICROS_PER_DAY;
    }
    *out = moment.micros;
    return result;
}

/* A reading and then the name of its zone: 2024-07-01 09:00 Asia/Tokyo. */
static enum parse_result parse_in_named_zone(struct text text, int64_t *out)
{
    text = text_trim(text);
    const char *space = text.length > 0 ? memrchr(text.bytes, ' ', text.length) : NULL;
    if (!space || !is_letter(space[1]) || memchr(text.bytes, '\0', text.length))
        return PARSE_INVALID;
    struct moment moment;
    enum parse_result result = read_moment(scan_take(&text, (size_t)(space - text.bytes)), &moment);
    if (result != PARSE_OK || moment.has_offset)
        return PARSE_INVALID;
    if (!timestamp_make(moment.days, moment.micros, out))
        return PARSE_OUT_OF_RANGE;

    struct arena arena = {0};
    struct error unused;
    const struct timezone *zone =
        timezone_open(&arena, arena_string(&arena, text_trim(text)), &unused);
    *out = timezone_to_utc(zone, *out);
    arena_free(&arena);
    return zone ? PARSE_OK : PARSE_INVALID;
}

enum parse_result parse_timestamp(struct text text, enum type_id type, const struct timezone *zone,
                                  int64_t *out)
{
    struct moment moment;
    enum parse_result result = read_moment(text, &moment);
    if (result == PARSE_INVALID && type == TYPE_TIMESTAMPTZ)
        return parse_in_named_zone(text, out);
    if (result != PARSE_OK)
        return result;
    if (!timestamp_make(moment.days, moment.micros - moment.offset, out))
        return PARSE_OUT_OF_RANGE;
    bool is_instant = moment.has_offset || (type == TYPE_TIMESTAMPTZ &&
                                            text_equal_nocase(text_trim(text), text_of("epoch")));
    *out = is_instant ? timestamp_from_instant(type, zone, *out)
                      : timestamp_from_reading(type, zone, *out);
    return PARSE_OK;
}

/* A fraction of a unit spills into the next smaller field: half a day is 12 hours. Fractions of a
 * year or more stop at whole months, and those of a quarter at whole days. */
static struct interval fraction_of(enum time_unit unit, int64_t millionths)
{
    const int64_t million = 1000000;
    struct interval length = time_unit_length(unit);
    int64_t months = length.months * millionths;
    int64_t days = length.days * millionths;
    if (unit < UNIT_YEAR)
        days += months % million * DAYS_PER_MONTH;
    int64_t micros = length.micros * millionths / million;
    if (unit < UNIT_QUARTER)
        micros += days % million * (MICROS_PER_DAY / million);
    return (struct interval){(int32_t)(months / million), (int32_t)(days / million), micros};
}

/* Adds one term, such as "-1.5 days" or "04:05:06". A number alone is seconds. */
static enum parse_result scan_interval_term(struct text *in, bool is_first, struct interval *sum)
{
    int sign = scan_byte(in, '-') ? -1 : 1;
    int64_t count;
    if (!scan_number(in, 18, &count))
        return PARSE_INVALID;

    enum time_unit unit = UNIT_HOUR;
    struct interval rest = {0};
    if (scan_peek(in) == ':') {
        enum parse_result result = scan_past_hour(in, &rest.micros);
        if (result != PARSE_OK)
            return result;
    } else {
        int64_t millionths = scan_byte(in, '.') ? scan_millionths(in) : 0;
        scan_spaces(in);
        if (is_first && in->length == 0)
            unit = UNIT_SECOND;
        else if (!time_unit_find(scan_while(in, is_letter), &unit) || !time_unit_is_length(unit))
            return PARSE_INVALID;
        rest = fraction_of(unit, millionths);
    }
    bool fits = interval_accumulate(sum, time_unit_length(unit), sign * count) &&
                interval_accumulate(sum, rest, sign);
    return fits ? PARSE_OK : PARSE_OUT_OF_RANGE;
}

enum parse_result parse_interval(struct text text, int128 *out)
{
    text = text_trim(text);
    scan_byte(&text, '@');
    scan_spaces(&text);

    struct interval sum = {0};
    bool is_first = true;
    do {
        enum parse_result result = scan_interval_term(&text, is_first, &sum);
        if (result != PARSE_OK)
            return result;
        is_first = false;
        scan_spaces(&text);
    } while (text.length > 0 && !text_equal_nocase(text, text_of("ago")));

    struct interval signed_sum = {0};
    if (!interval_accumulate(&signed_sum, sum, text.length > 0 ? -1 : 1))
        return PARSE_OUT_OF_RANGE;
    *out = interval_pack(signed_sum);
    return PARSE_OK;
}
