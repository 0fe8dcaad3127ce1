/* Rounding times down: to a unit of the calendar, or to a bucket of any width. */
#include "aggregators/functions/date_round.h"

#include "aggregators/functions/compiled.h"
#include "aggregators/functions/tables.h"
#include "aggregators/functions/temporal.h"
#include "core/cpu.h"

/* Buckets of months count from 2000-01-01, and others from the Monday after it. */
enum { MONTH_ORIGIN_DAYS = 10957, DAY_ORIGIN_DAYS = 10959 };

static ALWAYS_INLINE int64_t truncate_days(enum time_unit unit, int64_t days)
{
    struct civil_date date = calendar_from_days(days);
    switch (unit) {
    case UNIT_WEEK:
        return calendar_monday_of(days);
    case UNIT_MONTH:
        return days - date.day + 1;
    case UNIT_QUARTER:
        return calendar_to_days((struct civil_date){date.year, (date.month - 1) / 3 * 3 + 1, 1});
    case UNIT_YEAR:
        return calendar_to_days((struct civil_date){date.year, 1, 1});
    case UNIT_ISO_YEAR:
        return calendar_iso_year_start(calendar_iso_week(days).year);
    default: {
        int32_t years = time_unit_length(unit).months / 12;
        return calendar_to_days((struct civil_date){date.year / years * years, 1, 1});
    }
    }
}

/* Arithmetic is unsigned, because a missing row may hold any number. */
static ALWAYS_INLINE void truncate_to_days(struct call *call, enum time_unit unit)
{
    const int64_t *in = call->args[1]->integers;
    for (size_t row = 0, count = call->row_count; row < count; row++)
        call->out->integers[row] =
            (int64_t)((uint64_t)truncate_days(unit, timestamp_days(in[row])) * MICROS_PER_DAY);
}

static ALWAYS_INLINE void truncate_to_micros(struct call *call, int64_t micros)
{
    const int64_t *in = call->args[1]->integers;
    for (size_t row = 0, count = call->row_count; row < count; row++)
        call->out->integers[row] =
            (int64_t)((uint64_t)in[row] - (uint64_t)floor_modulo(in[row], micros));
}

/* The everyday units get loops of their own, which divide by constants. */
static void truncate_timestamps(struct call *call)
{
    enum time_unit unit = call_unit(call);
    if (unit == UNIT_MINUTE)
        truncate_to_micros(call, MICROS_PER_MINUTE);
    else if (unit == UNIT_HOUR)
        truncate_to_micros(call, MICROS_PER_HOUR);
    else if (unit == UNIT_DAY)
        truncate_to_micros(call, MICROS_PER_DAY);
    else if (unit < UNIT_DAY)
        truncate_to_micros(call, time_unit_length(unit).micros);
    else if (unit == UNIT_MONTH)
        truncate_to_days(call, UNIT_MONTH);
    else
        truncate_to_days(call, unit);
}

/* As in DuckDB, an hour or more starts at a reading of the clock, and less keeps its offset. */
int64_t instant_truncate(const struct timezone *zone, int64_t utc, enum time_unit unit)
{
    int64_t local = timezone_to_local(zone, utc);
    if (unit < UNIT_HOUR)
        return utc - floor_modulo(local, time_unit_length(unit).micros);
    if (unit <= UNIT_DAY)
        local -= floor_modulo(local, unit == UNIT_DAY ? MICROS_PER_DAY : MICROS_PER_HOUR);
    else
        local = truncate_days(unit, timestamp_days(local)) * MICROS_PER_DAY;
    return timezone_to_utc(zone, local);
}

static uint8_t truncate_instant(struct call *call, const struct value *args, struct value *out)
{
    out->integer = instant_truncate(call->timezone, args[1].integer, call_unit(call));
    return 0;
}

static uint8_t truncate_interval(struct call *call, const struct value *args, struct value *out)
{
    enum time_unit unit = call_unit(call);
    struct interval length = time_unit_length(unit);
    struct interval interval = interval_unpack(args[1].wide);
    if (length.months)
        interval = (struct interval){.months = interval.months / length.months * length.months};
    else if (length.days)
        interval = (struct interval){interval.months, interval.days / length.days * length.days, 0};
    else
        interval.micros -= interval.micros % length.micros;
    out->wide = interval_pack(interval);
    return 0;
}

static bool bind_truncate(struct bind *bind, struct error *error)
{
    enum time_unit unit;
    return bind_keep_unit(bind, &unit, error) &&
           (unit != UNIT_ERA || error_set(error, "date_trunc cannot round to an era"));
}

/* Hive's trunc(date, 'MM'), which gives a DATE. */
static bool bind_hive_truncate(struct bind *bind, struct error *error)
{
    static const char *const UNITS[][2] = {
        {"MM", "month"},        {"MON", "month"}, {"MONTH", "month"}, {"Q", "quarter"},
        {"QUARTER", "quarter"}, {"YY", "year"},   {"YYYY", "year"},   {"YEAR", "year"},
    };
    if (!bind_require_constant(bind, 1, "unit", error) ||
        !bind_as_in_hive(bind, 0, TYPE_TIMESTAMP, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (!text_equal_nocase(bind->args[1]->constant.text, text_of(UNITS[i][0])))
            continue;
        const struct expr *args[] = {expr_text(bind->context->arena, UNITS[i][1]), bind->args[0]};
        const struct expr *start =
            expr_call(bind->context, "date_trunc", args, COUNT_OF(args), error);
        return start && bind_rewrite(bind, "to_date", &start, 1, error);
    }
    return error_set(error,
                     "trunc rounds a date to 'MM', 'Q' or 'YY'; for other units write date_trunc");
}

static int64_t months_since_year_zero(int64_t timestamp)
{
    struct civil_date date = calendar_from_days(timestamp_days(timestamp));
    return date.year * INT64_C(12) + date.month - 1;
}

static bool is_bucket_width(struct interval width)
{
    if (width.months != 0)
        return width.months > 0 && width.days == 0 && width.micros == 0;
    return interval_length(width) > 0 && interval_length(width) <= INT64_MAX;
}

static bool find_bucket(struct interval width, int64_t time, int64_t origin, int64_t *out)
{
    if (width.months == 0) {
        int64_t since;
        return !__builtin_sub_overflow(time, origin, &since) &&
               !__builtin_sub_overflow(time, floor_modulo(since, (int64_t)interval_length(width)),
                                       out) &&
               *out >= TIMESTAMP_MIN;
    }
    int64_t month = months_since_year_zero(time);
    month -= floor_modulo(month - months_since_year_zero(origin), width.months);
    struct civil_date first = {(int32_t)floor_divide(month, 12),
                               (int32_t)floor_modulo(month, 12) + 1, 1};
    return timestamp_make(calendar_to_days(first), 0, out);
}

static int64_t default_origin(struct interval width)
{
    return (width.months ? MONTH_ORIGIN_DAYS : DAY_ORIGIN_DAYS) * MICROS_PER_DAY;
}

/* The third argument is an origin, or an INTERVAL that shifts the buckets. As in DuckDB, those of
 * a TIMESTAMPTZ are on UTC's calendar. */
static uint8_t time_bucket(struct call *call, const struct value *args, struct value *out)
{
    struct interval width = interval_unpack(args[0].wide);
    if (!is_bucket_width(width))
        return MISSING_INVALID;
    int64_t origin = default_origin(width);
    int64_t time = args[1].integer;
    if (call->arg_count == 2 || call->expr->args[2]->type.id != TYPE_INTERVAL)
        return overflow_unless(find_bucket(
            width, time, call->arg_count == 2 ? origin : args[2].integer, &out->integer));

    struct interval shift = interval_unpack(args[2].wide), back = {0};
    return overflow_unless(
        interval_accumulate(&back, shift, -1) && timestamp_add(time, back, &time) &&
        find_bucket(width, time, origin, &time) && timestamp_add(time, shift, &out->integer));
}

/* The third argument names a zone. Days and months are those of its calendar, and less is elapsed
 * time since its origin. */
static uint8_t time_bucket_in_zone(struct call *call, const struct value *args, struct value *out)
{
    struct interval width = interval_unpack(args[0].wide);
    const struct timezone *zone = call_compiled(call, args);
    if (!zone || !is_bucket_width(width))
        return MISSING_INVALID;
    int64_t origin = default_origin(width), time = args[1].integer;
    if (width.micros != 0)
        return overflow_unless(
            find_bucket(width, time, timezone_to_utc(zone, origin), &out->integer));
    if (!find_bucket(width, timezone_to_local(zone, time), origin, &time))
        return MISSING_OVERFLOW;
    out->integer = timezone_to_utc(zone, time);
    return 0;
}

/* For a constant width of at most a day that divides a day, so that the origin does not matter. */
static void time_bucket_within_day(struct call *call)
{
    truncate_to_micros(call, *(const int64_t *)call->prepared);
}

static const char BAD_WIDTH[] =
    "a bucket's width must be positive, and cannot mix months with days or time";

static bool bind_time_bucket(struct bind *bind, struct error *error)
{
    bind->binding.flags = FUNCTION_CAN_FAIL;
    bind->binding.invalid = BAD_WIDTH;
    if (bind->args[0]->kind != EXPR_CONSTANT)
        return true;
    struct interval width = interval_unpack(bind->args[0]->constant.wide);
    if (!is_bucket_width(width))
        return error_set(error, "%s", BAD_WIDTH);

    int64_t micros = (int64_t)interval_length(width);
    if (bind->arg_count == 2 && width.months == 0 && MICROS_PER_DAY % micros == 0) {
        bind->binding.row = NULL;
        bind->binding.vector = time_bucket_within_day;
        bind->binding.flags = 0;
        bind->binding.prepared = arena_copy(bind->context->arena, &micros, sizeof micros);
    }
    return true;
}

static bool bind_bucket_in_zone(struct bind *bind, struct error *error)
{
    if (!bind_time_bucket(bind, error) || !bind_zone(bind, 2, error))
        return false;
    bind->binding.invalid = "there is no such time zone, or no such width of a bucket";
    return true;
}

static bool bind_date_bucket(struct bind *bind, struct error *error)
{
    if (!bind_cast(bind, 1, type_of(TYPE_TIMESTAMP), error))
        return false;
    const struct expr *start =
        expr_call(bind->context, "time_bucket", bind->args, bind->arg_count, error);
    return start && bind_rewrite(bind, "to_date", &start, 1, error);
}

const struct function date_round_functions[] = {
    {"date_trunc datetrunc", "TEXT, TIMESTAMP -> TIMESTAMP", .vector = truncate_timestamps,
     .bind = bind_truncate},
    {"date_trunc datetrunc", "TEXT, INTERVAL -> INTERVAL", .row = truncate_interval,
     .bind = bind_truncate},
    {"date_trunc datetrunc", "TEXT, TIMESTAMPTZ -> TIMESTAMPTZ", .row = truncate_instant,
     .bind = bind_truncate},
    {"trunc", "ANY, TEXT -> DATE", .bind = bind_hive_truncate},
    {"time_bucket", "INTERVAL, TIMESTAMP, TIMESTAMP? -> TIMESTAMP", .row = time_bucket,
     .bind = bind_time_bucket},
    {"time_bucket", "INTERVAL, TIMESTAMP, INTERVAL -> TIMESTAMP", .row = time_bucket,
     .bind = bind_time_bucket},
    {"time_bucket", "INTERVAL, DATE, DATE? -> DATE", .bind = bind_date_bucket},
    {"time_bucket", "INTERVAL, DATE, INTERVAL -> DATE", .bind = bind_date_bucket},
    {"time_bucket", "INTERVAL, TIMESTAMPTZ, TIMESTAMPTZ? -> TIMESTAMPTZ", .row = time_bucket,
     .bind = bind_time_bucket},
    {"time_bucket", "INTERVAL, TIMESTAMPTZ, INTERVAL -> TIMESTAMPTZ", .row = time_bucket,
     .bind = bind_time_bucket},
    {"time_bucket", "INTERVAL, TIMESTAMPTZ, TEXT -> TIMESTAMPTZ", .row = time_bucket_in_zone,
     .bind = bind_bucket_in_zone},
    {0},
};
