/* Named functions that add to dates or measure between them, DuckDB's and Hive's. */
#include "aggregators/functions/tables.h"

#include <math.h>

#include "aggregators/functions/date_round.h"
#include "aggregators/functions/temporal.h"

static struct civil_date date_of(int64_t timestamp)
{
    return calendar_from_days(timestamp_days(timestamp));
}

/* An argument as the pipeline's clock shows it. */
static int64_t reading_of(const struct call *call, const struct value *args, size_t index)
{
    return timestamp_to_reading(call->expr->args[index]->type.id, call->timezone,
                                args[index].integer);
}

static int64_t months_apart(struct civil_date start, struct civil_date end)
{
    return (end.year - start.year) * INT64_C(12) + end.month - start.month;
}

static bool ends_month(struct civil_date date)
{
    return date.day == calendar_days_in_month(date.year, date.month);
}

/* Numbers the periods of a unit, so that their difference is the boundaries crossed. */
static int64_t period_of(enum time_unit unit, struct interval length, int64_t timestamp)
{
    if (length.micros)
        return floor_divide(timestamp, length.micros);
    if (length.days)
        return timestamp_days(timestamp);
    if (unit == UNIT_ISO_YEAR)
        return calendar_iso_week(timestamp_days(timestamp)).year;
    struct civil_date date = date_of(timestamp);
    if (length.months >= 12)
        return date.year / (length.months / 12);
    return (date.year * 12 + date.month - 1) / length.months;
}

/* DuckDB counts weeks as seven days, wherever they start. */
static uint8_t boundaries_crossed(struct call *call, const struct value *args, struct value *out)
{
    enum time_unit unit = call_unit(call);
    struct interval length = time_unit_length(unit);
    if (__builtin_sub_overflow(period_of(unit, length, args[2].integer),
                               period_of(unit, length, args[1].integer), &out->integer))
        return MISSING_OVERFLOW;
    if (length.days > 1)
        out->integer /= length.days;
    return 0;
}

/* From 31 January, the last day of February completes a month. */
static int64_t whole_months(int64_t start, int64_t end)
{
    if (start > end)
        return -whole_months(end, start);
    struct civil_date first = date_of(start), last = date_of(end);
    if (ends_month(last) && first.day > last.day)
        first.day = last.day;
    bool falls_short =
        first.day != last.day ? last.day < first.day : timestamp_time(end) < timestamp_time(start);
    return months_apart(first, last) - falls_short;
}

static uint8_t whole_units(struct call *call, const struct value *args, struct value *out)
{
    struct interval length = time_unit_length(call_unit(call));
    if (length.months) {
        out->integer = whole_months(args[1].integer, args[2].integer) / length.months;
        return 0;
    }
    if (__builtin_sub_overflow(args[2].integer, args[1].integer, &out->integer))
        return MISSING_OVERFLOW;
    out->integer /= (int64_t)interval_length(length);
    return 0;
}

static uint8_t whole_units_between_instants(struct call *call, const struct value *args,
                                            struct value *out)
{
    struct interval length = time_unit_length(call_unit(call));
    int64_t start = args[1].integer, end = args[2].integer;
    if (length.micros)
        return whole_units(call, args, out);
    out->integer = length.months ? instant_whole_months(call->timezone, start, end) / length.months
                                 : instant_whole_days(call->timezone, start, end) / length.days;
    return 0;
}

/* The whole units between the starts of theirs. ISO years are of no whole length. */
static uint8_t boundaries_between_instants(struct call *call, const struct value *args,
                                           struct value *out)
{
    enum time_unit unit = call_unit(call) == UNIT_WEEK ? UNIT_DAY : call_unit(call);
    struct value starts[3] = {0};
    for (size_t i = 1; i < COUNT_OF(starts); i++)
        starts[i].integer = unit == UNIT_ISO_YEAR
                                ? reading_of(call, args, i)
                                : instant_truncate(call->timezone, args[i].integer, unit);
    return (unit == UNIT_ISO_YEAR ? boundaries_crossed : whole_units_between_instants)(call, starts,
                                                                                       out);
}

static bool bind_difference(struct bind *bind, struct error *error)
{
    enum time_unit unit;
    if (!bind_keep_unit(bind, &unit, error))
        return false;
    bind->binding.flags = FUNCTION_CAN_FAIL;
    if (unit == UNIT_ERA || (bind->args[1]->type.id == TYPE_TIME && unit >= UNIT_DAY))
        return error_set(error, "%s cannot measure %s by %s", bind->name,
                         type_name(bind->args[1]->type).text, time_unit_name(unit));
    return true;
}

/* Years, months, days and time, each borrowing from the one before. */
static uint8_t age(struct call *call, const struct value *args, struct value *out)
{
    bool is_negative = args[0].integer < args[1].integer;
    int64_t start = reading_of(call, args, !is_negative), end = reading_of(call, args, is_negative);
    struct civil_date first = date_of(start), last = date_of(end);
    struct interval span = {(int32_t)months_apart(first, last), last.day - first.day,
                            timestamp_time(end) - timestamp_time(start)};
    if (span.micros < 0) {
        span.micros += MICROS_PER_DAY;
        span.days--;
    }
    if (span.days < 0) {
        span.days += calendar_days_in_month(first.year, first.month);
        span.months--;
    }
    out->wide = interval_pack(
        is_negative ? (struct interval){-span.months, -span.days, -span.micros} : span);
    return 0;
}

/* The end of a month goes to the end of a month. */
static uint8_t add_months(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    if (!calendar_add_months(args[0].integer, args[1].integer, &out->integer))
        return MISSING_OVERFLOW;
    if (ends_month(calendar_from_days(args[0].integer))) {
        struct civil_date date = calendar_from_days(out->integer);
        out->integer += calendar_days_in_month(date.year, date.month) - date.day;
    }
    return overflow_unless(calendar_holds_days(out->integer));
}

static bool bind_add_months(struct bind *bind, struct error *error)
{
    return bind_as_in_hive(bind, 0, TYPE_DATE, error);
}

/* Whole between equal days and between ends of months; otherwise in 31sts, to eight places. */
static uint8_t months_between(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct civil_date last = date_of(args[0].integer), first = date_of(args[1].integer);
    out->real = (double)months_apart(first, last);
    if (first.day == last.day || (ends_month(first) && ends_month(last)))
        return 0;
    int64_t seconds = (last.day - first.day) * INT64_C(86400) +
                      timestamp_time(args[0].integer) / MICROS_PER_SECOND -
                      timestamp_time(args[1].integer) / MICROS_PER_SECOND;
    out->real = round((out->real + (double)seconds / (31 * 86400)) * 1e8) / 1e8;
    return 0;
}

static bool bind_months_between(struct bind *bind, struct error *error)
{
    return bind_as_in_hive(bind, 0, TYPE_TIMESTAMP, error) &&
           bind_as_in_hive(bind, 1, TYPE_TIMESTAMP, error);
}

static bool bind_days_between(struct bind *bind, struct error *error)
{
    return bind_as_in_hive(bind, 0, TYPE_DATE, error) &&
           bind_as_in_hive(bind, 1, TYPE_DATE, error) &&
           bind_rewrite(bind, "-", bind->args, 2, error);
}

/* With an INTERVAL these are + and -. With a number they are Hive's, and move a DATE by days. */
static bool bind_shift(struct bind *bind, struct error *error)
{
    if (type_is_integer(bind->args[1]->type) && !(bind_as_in_hive(bind, 0, TYPE_DATE, error) &&
                                                  bind_cast(bind, 1, type_of(TYPE_INTEGER), error)))
        return false;
    return bind_rewrite(bind, strcmp(bind->name, "date_add") == 0 ? "+" : "-", bind->args, 2,
                        error);
}

const struct function date_difference_functions[] = {
    {"date_diff datediff", "TEXT, TIMESTAMP, TIMESTAMP -> BIGINT", .row = boundaries_crossed,
     .bind = bind_difference},
    {"date_diff datediff", "TEXT, TIME, TIME -> BIGINT", .row = boundaries_crossed,
     .bind = bind_difference},
    {"datediff date_diff", "ANY, ANY -> BIGINT", .bind = bind_days_between},
    {"date_sub datesub", "TEXT, TIMESTAMP, TIMESTAMP -> BIGINT", .row = whole_units,
     .bind = bind_difference},
    {"date_sub datesub", "TEXT, TIME, TIME -> BIGINT", .row = whole_units, .bind = bind_difference},
    {"date_add", "ANY, ANY -> ANY", .bind = bind_shift},
    {"date_sub", "ANY, ANY -> ANY", .bind = bind_shift},
    {"age", "TIMESTAMP, TIMESTAMP -> INTERVAL", .row = age},
    {"add_months", "ANY, BIGINT -> DATE", .row = add_months, .bind = bind_add_months,
     .flags = FUNCTION_CAN_FAIL},
    {"months_between", "ANY, ANY -> DOUBLE", .row = months_between, .bind = bind_months_between},
    {"date_diff datediff", "TEXT, TIMESTAMPTZ, TIMESTAMPTZ -> BIGINT",
     .row = boundaries_between_instants, .bind = bind_difference},
    {"date_sub datesub", "TEXT, TIMESTAMPTZ, TIMESTAMPTZ -> BIGINT",
     .row = whole_units_between_instants, .bind = bind_difference},
    {"age", "TIMESTAMPTZ, TIMESTAMPTZ -> INTERVAL", .row = age},
    {0},
};
