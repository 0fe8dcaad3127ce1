#include "core/tzif.h"

#include <sys/param.h>

#include "core/calendar.h"
#include "core/scan.h"

void periods_add(struct arena *arena, struct periods *periods, struct period period)
{
    if (periods->count == 0)
        period.start = INT64_MIN;
    else if (periods->items[periods->count - 1].start == period.start)
        periods->count--;
    if (periods->count > 0 && periods->items[periods->count - 1].offset == period.offset)
        return;
    periods->items = arena_extend(arena, periods->items, periods->count, sizeof period);
    periods->items[periods->count++] = period;
}

static bool is_offset(int64_t offset)
{
    return offset > -MICROS_PER_DAY && offset < MICROS_PER_DAY;
}

/* The list. */

enum { MAGIC_BYTES = 20, COUNT_BYTES = 4, OFFSET_BYTES = 4, KIND_BYTES = 6 };

struct block {
    size_t change_count, kind_count;
    struct text times;   /* of the changes, in seconds */
    struct text indices; /* for each change, the kind of time that it begins */
    struct text kinds;   /* each starts with its offset */
    bool has_leap_seconds;
};

static int64_t read_signed(const char *bytes, size_t size)
{
    int64_t number = bytes[0] & 0x80 ? -1 : 0;
    for (size_t i = 0; i < size; i++)
        number = number * 256 + (unsigned char)bytes[i];
    return number;
}

static bool take_block(struct text *in, size_t time_bytes, struct block *out)
{
    enum { UTC_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, KINDS, NAME_BYTES, COUNTS };
    struct text header, unused;
    if (!text_take(in, MAGIC_BYTES + COUNTS * COUNT_BYTES, &header) ||
        memcmp(header.bytes, "TZif", 4) != 0)
        return false;
    size_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++)
        counts[i] =
            (uint32_t)read_signed(header.bytes + MAGIC_BYTES + i * COUNT_BYTES, COUNT_BYTES);

    out->change_count = counts[CHANGES];
    out->kind_count = counts[KINDS];
    out->has_leap_seconds = counts[LEAPS] > 0;
    size_t unused_bytes = counts[NAME_BYTES] + counts[LEAPS] * (time_bytes + COUNT_BYTES) +
                          counts[STANDARD_FLAGS] + counts[UTC_FLAGS];
    return text_take(in, counts[CHANGES] * time_bytes, &out->times) &&
           text_take(in, counts[CHANGES], &out->indices) &&
           text_take(in, counts[KINDS] * KIND_BYTES, &out->kinds) &&
           text_take(in, unused_bytes, &unused);
}

static bool add_kind(struct arena *arena, const struct block *block, size_t kind, int64_t start,
                     struct periods *out)
{
    if (kind >= block->kind_count)
        return false;
    int64_t offset =
        read_signed(block->kinds.bytes + kind * KIND_BYTES, OFFSET_BYTES) * MICROS_PER_SECOND;
    periods_add(arena, out, (struct period){start, offset});
    return is_offset(offset);
}

/* Sets `*last` to the time of the last change, which may have left the offset as it was. */
static bool read_list(struct arena *arena, struct text *in, int64_t *last, struct periods *out)
{
    const int64_t seconds_max = INT64_MAX / MICROS_PER_SECOND;
    struct block block;
    *last = INT64_MIN;
    /* The first block repeats a part of the second, for readers with 32-bit times. */
    if (!take_block(in, sizeof(int32_t), &block) || !take_block(in, sizeof(int64_t), &block) ||
        block.has_leap_seconds || !add_kind(arena, &block, 0, *last, out))
        return false;

    for (size_t i = 0; i < block.change_count; i++) {
        int64_t seconds = read_signed(block.times.bytes + i * sizeof seconds, sizeof seconds);
        int64_t start = MAX(-seconds_max, MIN(seconds, seconds_max)) * MICROS_PER_SECOND;
        if (start < *last ||
            !add_kind(arena, &block, (unsigned char)block.indices.bytes[i], start, out))
            return false;
        *last = start;
    }
    return true;
}

/* The rule, which is written as POSIX's TZ variable is: EST5EDT,M3.2.0,M11.1.0/2. */

struct yearly_change {
    enum { DAY_FROM_ZERO, DAY_SKIPPING_LEAP_DAY, WEEKDAY_OF_MONTH } form;
    int64_t month, week, day;
    int64_t time; /* on the clock as it was before; it may lie on another day */
};

struct rule {
    int64_t standard_offset, daylight_offset;
    struct yearly_change to_daylight, to_standard;
};

static bool is_in_quoted_name(int byte)
{
    return byte != '>';
}

static bool scan_abbreviation(struct text *in)
{
    if (!scan_byte(in, '<'))
        return scan_while(in, is_letter).length > 0;
    scan_while(in, is_in_quoted_name);
    return scan_byte(in, '>');
}

static bool scan_duration(struct text *in, int64_t *out)
{
    int64_t sign = scan_byte(in, '-') ? -1 : 1, hours, minutes = 0, seconds = 0;
    scan_byte(in, '+');
    if (!scan_number(in, 3, &hours) || (scan_byte(in, ':') && !scan_number(in, 2, &minutes)) ||
        (scan_byte(in, ':') && !scan_number(in, 2, &seconds)))
        return false;
    *out = sign * ((hours * 60 + minutes) * 60 + seconds) * MICROS_PER_SECOND;
    return true;
}

/* POSIX counts westwards. */
static bool scan_offset(struct text *in, int64_t *out)
{
    if (!scan_duration(in, out))
        return false;
    *out = -*out;
    return is_offset(*out);
}

static bool scan_day(struct text *in, struct yearly_change *out)
{
    if (!scan_byte(in, 'M')) {
        out->form = scan_byte(in, 'J') ? DAY_SKIPPING_LEAP_DAY : DAY_FROM_ZERO;
        return scan_number(in, 3, &out->day);
    }
    out->form = WEEKDAY_OF_MONTH;
    return scan_number(in, 2, &out->month) && out->month >= 1 && out->month <= 12 &&
           scan_byte(in, '.') && scan_number(in, 1, &out->week) && scan_byte(in, '.') &&
           scan_number(in, 1, &out->day);
}

static bool scan_change(struct text *in, struct yearly_change *out)
{
    out->time = 2 * MICROS_PER_HOUR;
    return scan_byte(in, ',') && scan_day(in, out) &&
           (!scan_byte(in, '/') || scan_duration(in, &out->time));
}

/* What follows the standard offset in a zone that saves daylight. */
static bool scan_daylight(struct text *in, struct rule *rule)
{
    rule->daylight_offset = rule->standard_offset + MICROS_PER_HOUR;
    return scan_abbreviation(in) &&
           (scan_peek(in) == ',' || scan_offset(in, &rule->daylight_offset)) &&
           scan_change(in, &rule->to_daylight) && scan_change(in, &rule->to_standard);
}

static int64_t day_in_year(struct yearly_change change, int32_t year)
{
    if (change.form != WEEKDAY_OF_MONTH) {
        int64_t new_year = calendar_to_days((struct civil_date){year, 1, 1});
        if (change.form == DAY_FROM_ZERO)
            return new_year + change.day;
        bool is_past_leap_day = change.day > 31 + 28 && calendar_days_in_month(year, 2) == 29;
        return new_year + change.day - 1 + is_past_leap_day;
    }
    int32_t month = (int32_t)change.month;
    int64_t first = calendar_to_days((struct civil_date){year, month, 1});
    int64_t after = floor_modulo(change.day - calendar_weekday(first), 7) + 7 * (change.week - 1);
    /* The fifth week means the last. */
    return first + (after < calendar_days_in_month(year, month) ? after : after - 7);
}

static struct period period_from(struct yearly_change change, int32_t year, int64_t offset_before,
                                 int64_t offset)
{
    int64_t reading = day_in_year(change, year) * MICROS_PER_DAY + change.time;
    return (struct period){reading - offset_before, offset};
}

static void follow_rule(struct arena *arena, const struct rule *rule, int64_t last,
                        int32_t last_year, struct periods *out)
{
    int32_t first_year = calendar_from_days(timestamp_days(MAX(last, 0))).year - 1;
    for (int32_t year = first_year; year <= last_year; year++) {
        struct period changes[] = {
            period_from(rule->to_daylight, year, rule->standard_offset, rule->daylight_offset),
            period_from(rule->to_standard, year, rule->daylight_offset, rule->standard_offset),
        };
        bool is_southern = changes[1].start < changes[0].start;
        for (size_t i = 0; i < 2; i++) {
            struct period change = changes[i ^ is_southern];
            if (change.start < last)
                continue;
            periods_add(arena, out, change);
            last = change.start;
        }
    }
}

bool tzif_read(struct arena *arena, struct text file, int32_t last_year, struct periods *out)
{
    int64_t last;
    if (!read_list(arena, &file, &last, out) || !scan_byte(&file, '\n'))
        return false;

    /* With no rule, or one with no daylight saving, the list's last offset stays. */
    struct rule rule = {0};
    if (scan_peek(&file) != '\n' &&
        !(scan_abbreviation(&file) && scan_offset(&file, &rule.standard_offset)))
        return false;
    if (scan_byte(&file, '\n'))
        return true;
    if (!scan_daylight(&file, &rule) || !scan_byte(&file, '\n'))
        return false;
    follow_rule(arena, &rule, last, last_year, out);
    return true;
}
