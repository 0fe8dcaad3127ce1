#include "core/format_time.h"

#include <stdlib.h>

#include "core/fold.h"
#include "core/format_number.h"
#include "core/instant.h"

static void format_field(struct buffer *out, char separator, int64_t number)
{
    char field[] = {separator, (char)('0' + number / 10), (char)('0' + number % 10)};
    buffer_append(out, field, sizeof field);
}

/* ISO 8601 counts years before 1 as 0, -1 and so on. SQL marks them "(BC)". */
void format_date(struct buffer *out, int64_t days, bool is_iso)
{
    struct civil_date date = calendar_from_days(days);
    bool is_bc = date.year < 1 && !is_iso;
    if (date.year < 0 && is_iso)
        buffer_append_byte(out, '-');
    format_digits(out, (uint64_t)abs(date.year) + is_bc, 4);
    format_field(out, '-', date.month);
    format_field(out, '-', date.day);
    if (is_bc)
        buffer_append_string(out, " (BC)");
}

void format_time_of_day(struct buffer *out, uint64_t micros)
{
    format_digits(out, micros / MICROS_PER_HOUR, 2);
    format_field(out, ':', (int64_t)(micros / MICROS_PER_MINUTE % 60));
    format_field(out, ':', (int64_t)(micros / MICROS_PER_SECOND % 60));
    if (micros % MICROS_PER_SECOND == 0)
        return;
    buffer_append_byte(out, '.');
    format_digits(out, micros % MICROS_PER_SECOND, 6);
    while (out->bytes[out->length - 1] == '0')
        out->length--;
}

void format_timestamp(struct buffer *out, int64_t folded, bool is_iso)
{
    int64_t timestamp = fold_local(folded);
    format_date(out, timestamp_days(timestamp), is_iso);
    buffer_append_byte(out, is_iso ? 'T' : ' ');
    format_time_of_day(out, (uint64_t)timestamp_time(timestamp));
}

/* SQL leaves out minutes that are 0, and RFC 3339 does not. */
void format_instant(struct buffer *out, const struct timezone *zone, int64_t utc, bool is_iso)
{
    int64_t offset = instant_offset(zone, utc), seconds = llabs(offset) / MICROS_PER_SECOND;
    format_timestamp(out, utc + offset, is_iso);
    format_field(out, offset < 0 ? '-' : '+', seconds / 3600);
    if (is_iso || seconds % 3600 != 0)
        format_field(out, ':', seconds / 60 % 60);
    if (seconds % 60 != 0)
        format_field(out, ':', seconds % 60);
}

static void format_count(struct buffer *out, int64_t count, const char *unit)
{
    if (count == 0)
        return;
    format_integer(out, count);
    buffer_append_string(out, unit);
    buffer_append_string(out, count == 1 || count == -1 ? " " : "s ");
}

void format_interval(struct buffer *out, struct interval interval)
{
    format_count(out, interval.months / 12, " year");
    format_count(out, interval.months % 12, " month");
    format_count(out, interval.days, " day");
    if (interval.micros == 0 && (interval.months != 0 || interval.days != 0)) {
        out->length--; /* the last space */
        return;
    }
    if (interval.micros < 0)
        buffer_append_byte(out, '-');
    format_time_of_day(out, (uint64_t)number_magnitude(interval.micros));
}
