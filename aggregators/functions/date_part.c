/* Parts of dates, times and intervals. date_part('year', x) becomes year(x), so that the two
 * spellings are computed once. */
#include "aggregators/functions/tables.h"

#include "aggregators/functions/temporal.h"
#include "core/cpu.h"

/* There was no century 0. */
static int64_t count_from_one(int64_t year, int64_t years)
{
    return year > 0 ? (year - 1) / years + 1 : year / years - 1;
}

static int64_t year_and_week(struct iso_week iso)
{
    return iso.year * INT64_C(100) + (iso.year > 0 ? iso.week : -iso.week);
}

/* Of a time of day or of an interval. Parts below a second include the seconds. */
static ALWAYS_INLINE int64_t part_of_time(enum time_unit unit, int64_t micros)
{
    switch (unit) {
    case UNIT_HOUR:
        return micros / MICROS_PER_HOUR;
    case UNIT_MINUTE:
        return micros / MICROS_PER_MINUTE % 60;
    case UNIT_SECOND:
        return micros / MICROS_PER_SECOND % 60;
    case UNIT_MILLISECOND:
        return micros % MICROS_PER_MINUTE / 1000;
    default:
        return micros % MICROS_PER_MINUTE;
    }
}

static ALWAYS_INLINE int64_t part_of_date(enum time_unit unit, int64_t days)
{
    switch (unit) {
    case UNIT_DAY:
        return calendar_from_days(days).day;
    case UNIT_MONTH:
        return calendar_from_days(days).month;
    case UNIT_QUARTER:
        return (calendar_from_days(days).month + 2) / 3;
    case UNIT_YEAR:
        return calendar_from_days(days).year;
    case UNIT_DECADE:
        return calendar_from_days(days).year / 10;
    case UNIT_CENTURY:
        return count_from_one(calendar_from_days(days).year, 100);
    case UNIT_MILLENNIUM:
        return count_from_one(calendar_from_days(days).year, 1000);
    case UNIT_ERA:
        return calendar_from_days(days).year > 0;
    case UNIT_DAY_OF_WEEK:
        return calendar_weekday(days);
    case UNIT_ISO_DAY_OF_WEEK:
        return calendar_iso_weekday(days);
    case UNIT_DAY_OF_YEAR:
        return calendar_day_of_year(days);
    case UNIT_WEEK:
        return calendar_iso_week(days).week;
    case UNIT_ISO_YEAR:
        return calendar_iso_week(days).year;
    case UNIT_YEAR_WEEK:
        return year_and_week(calendar_iso_week(days));
    default:
        return 0;
    }
}

/* A missing row's number may be anything, so it is cut to the size of a DATE. */
static ALWAYS_INLINE int64_t days_of(int64_t stored, bool is_date)
{
    return is_date ? (int32_t)stored : timestamp_days(stored);
}

static ALWAYS_INLINE void extract_each(struct call *call, enum time_unit unit)
{
    const int64_t *in = call->args[0]->integers;
    int64_t *restrict out = call->out->integers;
    size_t count = call->row_count;
    bool is_date = call->expr->args[0]->type.id == TYPE_DATE;
    for (size_t row = 0; row < count; row++)
        out[row] = unit < UNIT_DAY && !is_date ? part_of_time(unit, timestamp_time(in[row]))
                                               : part_of_date(unit, days_of(in[row], is_date));
}

/* The everyday units get loops of their own. */
static void extract_from_date(struct call *call)
{
    switch (call_unit(call)) {
    case UNIT_YEAR:
        extract_each(call, UNIT_YEAR);
        break;
    case UNIT_QUARTER:
        extract_each(call, UNIT_QUARTER);
        break;
    case UNIT_MONTH:
        extract_each(call, UNIT_MONTH);
        break;
    case UNIT_DAY:
        extract_each(call, UNIT_DAY);
        break;
    case UNIT_HOUR:
        extract_each(call, UNIT_HOUR);
        break;
    default:
        extract_each(call, call_unit(call));
    }
}

static void extract_from_time(struct call *call)
{
    enum time_unit unit = call_unit(call);
    for (size_t row = 0; row < call->row_count; row++)
        call->out->integers[row] = part_of_time(unit, call->args[0]->integers[row]);
}

static uint8_t extract_from_interval(struct call *call, const struct value *args, struct value *out)
{
    enum time_unit unit = call_unit(call);
    struct interval interval = interval_unpack(args[0].wide);
    if (unit < UNIT_DAY)
        out->integer = part_of_time(unit, interval.micros);
    else if (unit == UNIT_DAY)
        out->integer = interval.days;
    else if (unit == UNIT_MONTH)
        out->integer = interval.months % 12;
    else if (unit == UNIT_QUARTER)
        out->integer = interval.months % 12 / 3 + 1;
    else
        out->integer = interval.months / time_unit_length(unit).months;
    return 0;
}

static bool bind_part(struct bind *bind, struct error *error)
{
    enum time_unit unit;
    time_unit_find(text_of(bind->name), &unit);
    bind->binding.prepared = arena_copy(bind->context->arena, &unit, sizeof unit);

    struct type type = bind->args[0]->type;
    if (type.id == TYPE_TIME && unit < UNIT_DAY) {
        bind->binding.vector = extract_from_time;
    } else if (type.id == TYPE_INTERVAL && time_unit_is_length(unit) && unit != UNIT_WEEK) {
        bind->binding.row = extract_from_interval;
    } else if (type.id == TYPE_TEXT && unit < UNIT_DAY) {
        bind->binding.vector = extract_from_time;
        bind->args[0] = expr_cast(bind->context, bind->args[0], type_of(TYPE_TIME), true, error);
        return bind->args[0] != NULL;
    } else {
        bind->binding.vector = extract_from_date;
        return type.id == TYPE_DATE || bind_as_in_hive(bind, 0, TYPE_TIMESTAMP, error);
    }
    return true;
}

static bool bind_date_part(struct bind *bind, struct error *error)
{
    static const char *const OFFSET_PARTS[] = {"timezone", "timezone_hour", "timezone_minute"};
    const struct expr *part = bind->args[0];
    for (size_t i = 0; part->kind == EXPR_CONSTANT && i < COUNT_OF(OFFSET_PARTS); i++) {
        if (text_equal_nocase(part->constant.text, text_of(OFFSET_PARTS[i])))
            return bind_rewrite(bind, OFFSET_PARTS[i], bind->args + 1, 1, error);
    }
    enum time_unit unit;
    return bind_read_unit(bind, &unit, error) &&
           bind_rewrite(bind, time_unit_name(unit), bind->args + 1, 1, error);
}

static int64_t days_in_row(const struct call *call, const struct value *args)
{
    return days_of(args[0].integer, call->expr->args[0]->type.id == TYPE_DATE);
}

static uint8_t weekday_name(struct call *call, const struct value *args, struct value *out)
{
    out->text = text_of(WEEKDAY_NAMES[calendar_weekday(days_in_row(call, args))]);
    return 0;
}

static uint8_t month_name(struct call *call, const struct value *args, struct value *out)
{
    out->text = text_of(MONTH_NAMES[calendar_from_days(days_in_row(call, args)).month - 1]);
    return 0;
}

static uint8_t last_day(struct call *call, const struct value *args, struct value *out)
{
    int64_t days = days_in_row(call, args);
    struct civil_date date = calendar_from_days(days);
    out->integer = days - date.day + calendar_days_in_month(date.year, date.month);
    return overflow_unless(calendar_holds_days(out->integer));
}

static bool bind_dated(struct bind *bind, struct error *error)
{
    return bind->args[0]->type.id == TYPE_TIMESTAMP || bind_as_in_hive(bind, 0, TYPE_DATE, error);
}

/* Microseconds since 1970 or since midnight, or an interval's length. */
static int128 micros_in_row(const struct call *call, const struct value *args)
{
    enum type_id id = call->expr->args[0]->type.id;
    if (id == TYPE_INTERVAL)
        return interval_length(interval_unpack(args[0].wide));
    return id == TYPE_DATE ? (int128)args[0].integer * MICROS_PER_DAY : args[0].integer;
}

static uint8_t epoch_seconds(struct call *call, const struct value *args, struct value *out)
{
    enum type_id id = call->expr->args[0]->type.id;
    if (id == TYPE_INTERVAL) {
        /* Here alone, whole years have 365.25 days. */
        struct interval interval = interval_unpack(args[0].wide);
        int64_t years = interval.months / 12;
        int64_t days =
            years * 365 + (int64_t)(interval.months % 12) * DAYS_PER_MONTH + interval.days;
        out->real = (double)(days * 86400 + years * 21600) + (double)interval.micros / 1e6;
    } else {
        out->real =
            id == TYPE_DATE ? (double)args[0].integer * 86400 : (double)args[0].integer / 1e6;
    }
    return 0;
}

static uint8_t set_bigint(int128 number, struct value *out)
{
    out->integer = (int64_t)number;
    return overflow_unless(out->integer == number);
}

/* DuckDB rounds a TIMESTAMP's, and cuts the others'. */
static uint8_t epoch_millis(struct call *call, const struct value *args, struct value *out)
{
    int128 micros = micros_in_row(call, args);
    bool rounds = type_is_timestamp(call->expr->args[0]->type);
    return set_bigint(rounds ? number_divide_rounded(micros, 1000) : micros / 1000, out);
}

static uint8_t epoch_micros(struct call *call, const struct value *args, struct value *out)
{
    return set_bigint(micros_in_row(call, args), out);
}

static bool bind_epoch(struct bind *bind, struct error *error)
{
    enum type_id id = bind->args[0]->type.id;
    if (id == TYPE_TIME || id == TYPE_INTERVAL || id == TYPE_DATE)
        return true;
    return bind_timestamp_as_in_hive(bind, 0, error) && bind_instant_as_utc(bind, 0, error);
}

/* Only a TIMESTAMPTZ has an offset from UTC. */
static int64_t offset_in_row(const struct call *call, const struct value *args)
{
    return call_takes_instant(call, 0) ? instant_offset(call->timezone, args[0].integer) : 0;
}

static uint8_t offset_seconds(struct call *call, const struct value *args, struct value *out)
{
    out->integer = offset_in_row(call, args) / MICROS_PER_SECOND;
    return 0;
}

static uint8_t offset_hours(struct call *call, const struct value *args, struct value *out)
{
    out->integer = part_of_time(UNIT_HOUR, offset_in_row(call, args));
    return 0;
}

static uint8_t offset_minutes(struct call *call, const struct value *args, struct value *out)
{
    out->integer = part_of_time(UNIT_MINUTE, offset_in_row(call, args));
    return 0;
}

static bool bind_offset(struct bind *bind, struct error *error)
{
    return bind_timestamp_as_in_hive(bind, 0, error);
}

const struct function date_part_functions[] = {
    {"date_part datepart extract", "TEXT, ANY -> ANY", .bind = bind_date_part},
    {"microsecond", "ANY -> BIGINT", .bind = bind_part},
    {"millisecond", "ANY -> BIGINT", .bind = bind_part},
    {"second", "ANY -> BIGINT", .bind = bind_part},
    {"minute", "ANY -> BIGINT", .bind = bind_part},
    {"hour", "ANY -> BIGINT", .bind = bind_part},
    {"day dayofmonth", "ANY -> BIGINT", .bind = bind_part},
    {"week weekofyear", "ANY -> BIGINT", .bind = bind_part},
    {"month", "ANY -> BIGINT", .bind = bind_part},
    {"quarter", "ANY -> BIGINT", .bind = bind_part},
    {"year", "ANY -> BIGINT", .bind = bind_part},
    {"decade", "ANY -> BIGINT", .bind = bind_part},
    {"century", "ANY -> BIGINT", .bind = bind_part},
    {"millennium", "ANY -> BIGINT", .bind = bind_part},
    {"dayofweek weekday", "ANY -> BIGINT", .bind = bind_part},
    {"isodow", "ANY -> BIGINT", .bind = bind_part},
    {"dayofyear", "ANY -> BIGINT", .bind = bind_part},
    {"isoyear", "ANY -> BIGINT", .bind = bind_part},
    {"yearweek", "ANY -> BIGINT", .bind = bind_part},
    {"era", "ANY -> BIGINT", .bind = bind_part},
    {"dayname", "ANY -> TEXT", .row = weekday_name, .bind = bind_dated},
    {"monthname", "ANY -> TEXT", .row = month_name, .bind = bind_dated},
    {"last_day", "ANY -> DATE", .row = last_day, .bind = bind_dated, .flags = FUNCTION_CAN_FAIL},
    {"epoch", "ANY -> DOUBLE", .row = epoch_seconds, .bind = bind_epoch},
    {"epoch_ms", "ANY -> BIGINT", .row = epoch_millis, .bind = bind_epoch},
    {"epoch_us", "ANY -> BIGINT", .row = epoch_micros, .bind = bind_epoch,
     .flags = FUNCTION_CAN_FAIL},
    {"timezone", "ANY -> BIGINT", .row = offset_seconds, .bind = bind_offset},
    {"timezone_hour", "ANY -> BIGINT", .row = offset_hours, .bind = bind_offset},
    {"timezone_minute", "ANY -> BIGINT", .row = offset_minutes, .bind = bind_offset},
    {0},
};
