/* Dates and times to text, as CAST spells them, or with `is_iso` as ISO 8601 does. Each function
 * appends to `out`. */
#ifndef CORE_FORMAT_TIME_H
#define CORE_FORMAT_TIME_H

#include "core/buffer.h"
#include "core/calendar.h"
#include "core/timezone.h"

void format_date(struct buffer *out, int64_t days, bool is_iso);

/* The hours may pass 24. */
void format_time_of_day(struct buffer *out, uint64_t micros);

/* It may carry the bit of core/fold.h, which is not shown. */
void format_timestamp(struct buffer *out, int64_t folded, bool is_iso);

/* The zone's local time, and its offset. */
void format_instant(struct buffer *out, const struct timezone *zone, int64_t utc, bool is_iso);

void format_interval(struct buffer *out, struct interval interval);

#endif
