/* Dates, times and intervals from numbers. */
#include "aggregators/functions/tables.h"

#include <math.h>

#include "aggregators/functions/temporal.h"
#include "core/cpu.h"

static uint8_t days_from_fields(int64_t year, int64_t month, int64_t day, int64_t *out)
{
    struct civil_date date = {(int32_t)year, (int32_t)month, (int32_t)day};
    if (date.year != year || date.month != month || date.day != day || !calendar_is_valid(date))
        return MISSING_INVALID;
    *out = calendar_to_days(date);
    return 0;
}

/* Generated columns call make_date for every event. This loop has no branches, so that it runs in
 * vector registers. It is right for years from 1 to 9999, and says whether any row needs more. */
VECTORISED static bool make_ordinary_dates(int64_t *restrict out, const int64_t *years,
                                           const int64_t *months, const int64_t *days, size_t count)
{
    const uint32_t days_past_28 = 0x3bbeecc; /* two bits for each month */
    uint64_t unusual = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t year = (uint32_t)years[i], month = (uint32_t)months[i], day = (uint32_t)days[i];
        uint32_t is_leap = (year & (year % 25 == 0 ? 15 : 3)) == 0;
        uint32_t last_day = 28 + (days_past_28 >> (2 * month & 31) & 3) + (is_leap & (month == 2));
        unusual |= (uint64_t)(years[i] | months[i] | days[i]) >> 32;
        unusual |= (year - 1 >= 9999) | (month - 1 >= 12) | (day - 1 >= last_day);

        uint32_t before_march = month <= 2;
        year -= before_march;
        month += 12 * before_march;
        uint32_t before_year = 1461 * year / 4 - year / 100 + year / 400;
        out[i] = (int32_t)(before_year + (979 * month - 2919) / 32 + day - 719469);
    }
    return unusual == 0;
}

static void make_date(struct call *call)
{
    const int64_t *years = call->args[0]->integers;
    const int64_t *months = call->args[1]->integers;
    const int64_t *days = call->args[2]->integers;
    int64_t *out = call->out->integers;
    if (make_ordinary_dates(out, years, months, days, call->row_count))
        return;
    for (size_t row = 0; row < call->row_count; row++)
        if (days_from_fields(years[row], months[row], days[row], &out[row]))
            call_fail(call, row, MISSING_INVALID);
}

static uint8_t date_from_days(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    out->integer = args[0].integer;
    return overflow_unless(calendar_holds_days(out->integer));
}

static uint8_t make_time(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    int64_t hour = args[0].integer, minute = args[1].integer;
    double second = args[2].real;
    if (hour < 0 || hour > 24 || minute < 0 || minute > 59 || !(second >= 0 && second < 61))
        return MISSING_INVALID;
    double whole = floor(second);
    out->integer = hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE +
                   (int64_t)whole * MICROS_PER_SECOND + llround((second - whole) * 1e6);
    return out->integer <= MICROS_PER_DAY ? 0 : MISSING_INVALID;
}

static uint8_t make_timestamp(struct call *call, const struct value *args, struct value *out)
{
    int64_t days;
    if (days_from_fields(args[0].integer, args[1].integer, args[2].integer, &days) ||
        make_time(call, args + 3, out))
        return MISSING_INVALID;
    if (!timestamp_make(days, out->integer, &out->integer))
        return MISSING_OVERFLOW;
    out->integer = timestamp_from_reading(call->expr->type.id, call->timezone, out->integer);
    return 0;
}

/* The last argument is the zone of the others. */
static bool bind_make_in_zone(struct bind *bind, struct error *error)
{
    size_t last = bind->arg_count - 1;
    const struct expr *args[] = {
        bind->args[last], expr_call(bind->context, "make_timestamp", bind->args, last, error)};
    return args[1] && bind_rewrite(bind, "$timezone", args, COUNT_OF(args), error);
}

static uint8_t timestamp_from_micros(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    return overflow_unless(timestamp_make(0, args[0].integer, &out->integer));
}

static uint8_t timestamp_from_millis(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    int64_t micros;
    return overflow_unless(!__builtin_mul_overflow(args[0].integer, 1000, &micros) &&
                           timestamp_make(0, micros, &out->integer));
}

static uint8_t timestamp_from_seconds(struct call *call, const struct value *args,
                                      struct value *out)
{
    (void)call;
    int64_t micros;
    return overflow_unless(real_to_bigint(rint(args[0].real * 1e6), &micros) &&
                           timestamp_make(0, micros, &out->integer));
}

static uint8_t local_time_from_seconds(struct call *call, const struct value *args,
                                       struct value *out)
{
    uint8_t missing = timestamp_from_seconds(call, args, out);
    out->integer = timezone_to_local(call->timezone, out->integer);
    return missing;
}

static uint8_t interval_from_count(struct call *call, const struct value *args, struct value *out)
{
    struct interval interval = {0};
    bool fits =
        interval_accumulate(&interval, *(const struct interval *)call->prepared, args[0].integer);
    out->wide = interval_pack(interval);
    return overflow_unless(fits);
}

static uint8_t interval_from_real(struct call *call, const struct value *args, struct value *out)
{
    const struct interval *unit = call->prepared;
    struct interval interval = {0};
    bool fits = real_to_bigint(round(args[0].real * (double)unit->micros), &interval.micros);
    out->wide = interval_pack(interval);
    return overflow_unless(fits);
}

/* The function's name is "to_" and a unit. */
static bool bind_interval(struct bind *bind, struct error *error)
{
    (void)error;
    enum time_unit unit;
    time_unit_find(text_of(bind->name + strlen("to_")), &unit);
    struct interval length = time_unit_length(unit);
    bind->binding.prepared = arena_copy(bind->context->arena, &length, sizeof length);
    bind->binding.row =
        bind->args[0]->type.id == TYPE_DOUBLE ? interval_from_real : interval_from_count;
    bind->binding.flags = FUNCTION_CAN_FAIL;
    return true;
}

const struct function date_make_functions[] = {
    {"make_date", "BIGINT, BIGINT, BIGINT -> DATE", .vector = make_date, .flags = FUNCTION_CAN_FAIL,
     .invalid = "there is no such date"},
    {"make_date", "INTEGER -> DATE", .row = date_from_days, .flags = FUNCTION_CAN_FAIL},
    {"make_time", "BIGINT, BIGINT, DOUBLE -> TIME", .row = make_time, .flags = FUNCTION_CAN_FAIL,
     .invalid = "there is no such time"},
    {"make_timestamp", "BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE -> TIMESTAMP",
     .row = make_timestamp, .flags = FUNCTION_CAN_FAIL, .invalid = "there is no such date or time"},
    {"make_timestamp", "BIGINT -> TIMESTAMP", .row = timestamp_from_micros,
     .flags = FUNCTION_CAN_FAIL},
    {"make_timestamp_ms epoch_ms", "BIGINT -> TIMESTAMP", .row = timestamp_from_millis,
     .flags = FUNCTION_CAN_FAIL},
    {"make_timestamp_s", "DOUBLE -> TIMESTAMP", .row = timestamp_from_seconds,
     .flags = FUNCTION_CAN_FAIL},
    /* It stays a call so that expr_is_instant() knows it. */
    {"to_timestamp", "DOUBLE -> TIMESTAMP", .row = local_time_from_seconds,
     .flags = FUNCTION_CAN_FAIL | FUNCTION_STAYS_A_CALL},
    {"$to_timestamp", "DOUBLE -> TIMESTAMPTZ", .row = timestamp_from_seconds,
     .flags = FUNCTION_CAN_FAIL},
    {"make_timestamptz", "BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE -> TIMESTAMPTZ",
     .row = make_timestamp, .flags = FUNCTION_CAN_FAIL, .invalid = "there is no such date or time"},
    {"make_timestamptz", "BIGINT, BIGINT, BIGINT, BIGINT, BIGINT, DOUBLE, TEXT -> TIMESTAMPTZ",
     .bind = bind_make_in_zone},
    {"make_timestamptz", "BIGINT -> TIMESTAMPTZ", .row = timestamp_from_micros,
     .flags = FUNCTION_CAN_FAIL},
    {"to_microseconds", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_milliseconds", "DOUBLE -> INTERVAL", .bind = bind_interval},
    {"to_seconds", "DOUBLE -> INTERVAL", .bind = bind_interval},
    {"to_minutes", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_hours", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_days", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_weeks", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_months", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_quarters", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_years", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_decades", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_centuries", "BIGINT -> INTERVAL", .bind = bind_interval},
    {"to_millennia", "BIGINT -> INTERVAL", .bind = bind_interval},
    {0},
};
