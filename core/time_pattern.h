/* Patterns that write and read timestamps, in the notation of strftime or of Hive. */
#ifndef CORE_TIME_PATTERN_H
#define CORE_TIME_PATTERN_H

#include "core/buffer.h"
#include "core/error.h"
#include "core/timezone.h"
#include "core/type.h"

enum { TIME_PATTERN_LENGTH_MAX = 1024 };

enum time_notation {
    NOTATION_STRFTIME, /* %Y-%m-%d %H:%M:%S, as DuckDB reads it */
    NOTATION_HIVE,     /* yyyy-MM-dd HH:mm:ss */
};

enum time_field {
    FIELD_LITERAL,
    FIELD_YEAR,
    FIELD_YEAR_OF_CENTURY,
    FIELD_ISO_YEAR,
    FIELD_QUARTER,
    FIELD_MONTH,
    FIELD_MONTH_NAME,
    FIELD_ISO_WEEK,
    FIELD_SUNDAY_WEEK, /* 0 until the year's first Sunday */
    FIELD_MONDAY_WEEK,
    FIELD_DAY_OF_YEAR,
    FIELD_DAY,
    FIELD_WEEKDAY,
    FIELD_ISO_WEEKDAY,
    FIELD_WEEKDAY_NAME,
    FIELD_HOUR,
    FIELD_HOUR_OF_12,
    FIELD_MERIDIEM,
    FIELD_MINUTE,
    FIELD_SECOND,
    FIELD_FRACTION,
    FIELD_OFFSET,
    FIELD_ZONE_NAME,
    FIELD_COUNT,
};

/* The widths of FIELD_OFFSET. */
enum { OFFSET_SHORTEST = 1, OFFSET_COMPACT, OFFSET_WITH_COLON };

struct time_step {
    enum time_field field;
    unsigned width; /* the least digits of a number; the most letters of a name, or 0 for all */
    char literal;
};

/* Immutable; threads may share one. */
struct time_pattern {
    struct time_step *steps;
    size_t step_count;
    enum time_notation notation;
};

/* The pattern lives in the arena. The message of a failure has no place. */
const struct time_pattern *time_pattern_compile(struct arena *arena, struct text source,
                                                enum time_notation notation, struct error *error);

bool time_pattern_has(const struct time_pattern *pattern, enum time_field field);

/* In both, `type` is TIMESTAMP or TIMESTAMPTZ, and `zone` may be NULL for UTC. */

/* Appends a time as the clock of `zone` shows it. */
void time_pattern_format(struct buffer *out, const struct time_pattern *pattern, enum type_id type,
                         int64_t timestamp, const struct timezone *zone);

/* Reads all of the text, which is on the clock of `zone` unless it has an offset. Fields that the
 * pattern lacks come from 1900-01-01 00:00, or from 1970 in Hive's notation. */
bool time_pattern_parse(const struct time_pattern *pattern, struct text text, enum type_id type,
                        const struct timezone *zone, int64_t *out);

#endif
