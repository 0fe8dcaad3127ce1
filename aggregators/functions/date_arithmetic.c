/* The operators on dates, times and intervals. */
#include "aggregators/functions/tables.h"

#include <math.h>

#include "aggregators/functions/temporal.h"

/* One kernel serves + and -. */
static int call_sign(const struct call *call)
{
    return call->expr->name[0] == '-' ? -1 : 1;
}

static uint8_t shift_date(struct call *call, const struct value *args, struct value *out)
{
    out->integer = args[0].integer + call_sign(call) * args[1].integer;
    return overflow_unless(calendar_holds_days(out->integer));
}

static uint8_t shift_timestamp(struct call *call, const struct value *args, struct value *out)
{
    struct interval step = {0};
    if (!interval_accumulate(&step, interval_unpack(args[1].wide), call_sign(call)))
        return MISSING_OVERFLOW;
    return overflow_unless(call_takes_instant(call, 0)
                               ? instant_add(call->timezone, args[0].integer, step, &out->integer)
                               : timestamp_add(args[0].integer, step, &out->integer));
}

/* For a constant interval whose length is the same on every row. */
static void shift_timestamps_evenly(struct call *call)
{
    int64_t step = *(const int64_t *)call->prepared;
    const int64_t *in = call->args[0]->integers;
    int64_t *out = call->out->integers;
    for (size_t row = 0; row < call->row_count; row++)
        if (__builtin_add_overflow(in[row], step, &out[row]) || out[row] < TIMESTAMP_MIN)
            call_fail(call, row, MISSING_OVERFLOW);
}

static bool bind_shift_timestamp(struct bind *bind, struct error *error)
{
    (void)error;
    if (bind->args[1]->kind != EXPR_CONSTANT)
        return true;
    struct interval interval = interval_unpack(bind->args[1]->constant.wide);
    bool days_vary = bind->type.id == TYPE_TIMESTAMPTZ && bind->context->timezone;
    int64_t step;
    if (interval.months == 0 && (interval.days == 0 || !days_vary) &&
        !__builtin_mul_overflow(interval_length(interval), bind->name[0] == '-' ? -1 : 1, &step)) {
        bind->binding.row = NULL;
        bind->binding.vector = shift_timestamps_evenly;
        bind->binding.prepared = arena_copy(bind->context->arena, &step, sizeof step);
    }
    return true;
}

/* Goes round the clock. */
static uint8_t shift_time(struct call *call, const struct value *args, struct value *out)
{
    int64_t step = interval_unpack(args[1].wide).micros % MICROS_PER_DAY;
    out->integer = timestamp_time(args[0].integer + call_sign(call) * step);
    return 0;
}

static uint8_t date_at_time(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    return overflow_unless(timestamp_make(args[0].integer, args[1].integer, &out->integer));
}

static uint8_t days_apart(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    out->integer = args[0].integer - args[1].integer;
    return 0;
}

static uint8_t time_apart(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    int64_t micros;
    if (__builtin_sub_overflow(args[0].integer, args[1].integer, &micros))
        return MISSING_OVERFLOW;
    out->wide = interval_pack(
        (struct interval){0, (int32_t)(micros / MICROS_PER_DAY), micros % MICROS_PER_DAY});
    return 0;
}

/* Whole days of the zone's calendar, counted from the earlier, and the time left over. */
static uint8_t instants_apart(struct call *call, const struct value *args, struct value *out)
{
    int sign = args[0].integer < args[1].integer ? -1 : 1;
    int64_t start = args[sign > 0].integer, end = args[sign < 0].integer;
    int32_t days = (int32_t)instant_whole_days(call->timezone, start, end);
    if (!instant_add(call->timezone, start, (struct interval){.days = days}, &start))
        return MISSING_OVERFLOW;
    out->wide = interval_pack((struct interval){0, sign * days, sign * (end - start)});
    return 0;
}

static uint8_t accumulate(struct interval sum, int128 step, int64_t count, struct value *out)
{
    bool fits = interval_accumulate(&sum, interval_unpack(step), count);
    out->wide = interval_pack(sum);
    return overflow_unless(fits);
}

static uint8_t add_intervals(struct call *call, const struct value *args, struct value *out)
{
    return accumulate(interval_unpack(args[0].wide), args[1].wide, call_sign(call), out);
}

static uint8_t negate_interval(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    return accumulate((struct interval){0}, args[0].wide, -1, out);
}

static uint8_t repeat_interval(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    return accumulate((struct interval){0}, args[0].wide, args[1].integer, out);
}

static double round_to_millionths(double real)
{
    return rint(real * 1e6) / 1e6;
}

/* Fractions of a month become days, and fractions of a day become time. */
static uint8_t interval_from_reals(double months, double days, double micros, struct value *out)
{
    double spilled_days = round_to_millionths((months - trunc(months)) * DAYS_PER_MONTH);
    double seconds =
        round_to_millionths((days - trunc(days) + spilled_days - trunc(spilled_days)) * 86400);
    double carried_days = trunc(seconds / 86400);
    days = trunc(days) + trunc(spilled_days) + carried_days;
    micros = rint(micros + (seconds - carried_days * 86400) * 1e6);

    struct interval interval;
    if (!(fabs(months) < INT32_MAX && fabs(days) < INT32_MAX) ||
        !real_to_bigint(micros, &interval.micros))
        return MISSING_OVERFLOW;
    interval.months = (int32_t)months;
    interval.days = (int32_t)days;
    out->wide = interval_pack(interval);
    return overflow_unless(interval_is_valid(interval));
}

static uint8_t multiply_interval(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct interval interval = interval_unpack(args[0].wide);
    double factor = args[1].real;
    return interval_from_reals(interval.months * factor, interval.days * factor,
                               (double)interval.micros * factor, out);
}

static uint8_t divide_interval(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct interval interval = interval_unpack(args[0].wide);
    double divisor = args[1].real;
    if (divisor == 0)
        return MISSING_INVALID;
    return interval_from_reals(interval.months / divisor, interval.days / divisor,
                               (double)interval.micros / divisor, out);
}

const struct function date_arithmetic_functions[] = {
    {"+", "DATE, INTEGER -> DATE", .row = shift_date, .flags = FUNCTION_CAN_FAIL},
    {"-", "DATE, INTEGER -> DATE", .row = shift_date, .flags = FUNCTION_CAN_FAIL},
    {"+", "TIMESTAMP, INTERVAL -> TIMESTAMP", .row = shift_timestamp, .bind = bind_shift_timestamp,
     .flags = FUNCTION_CAN_FAIL},
    {"-", "TIMESTAMP, INTERVAL -> TIMESTAMP", .row = shift_timestamp, .bind = bind_shift_timestamp,
     .flags = FUNCTION_CAN_FAIL},
    {"+", "TIME, INTERVAL -> TIME", .row = shift_time},
    {"-", "TIME, INTERVAL -> TIME", .row = shift_time},
    {"+", "DATE, TIME -> TIMESTAMP", .row = date_at_time, .flags = FUNCTION_CAN_FAIL},
    {"-", "DATE, DATE -> BIGINT", .row = days_apart},
    {"-", "TIMESTAMP, TIMESTAMP -> INTERVAL", .row = time_apart, .flags = FUNCTION_CAN_FAIL},
    {"+", "INTERVAL, INTERVAL -> INTERVAL", .row = add_intervals, .flags = FUNCTION_CAN_FAIL},
    {"-", "INTERVAL, INTERVAL -> INTERVAL", .row = add_intervals, .flags = FUNCTION_CAN_FAIL},
    {"-", "INTERVAL -> INTERVAL", .row = negate_interval, .flags = FUNCTION_CAN_FAIL},
    {"*", "INTERVAL, BIGINT -> INTERVAL", .row = repeat_interval, .flags = FUNCTION_CAN_FAIL},
    {"*", "INTERVAL, DOUBLE -> INTERVAL", .row = multiply_interval, .flags = FUNCTION_CAN_FAIL},
    {"/", "INTERVAL, DOUBLE -> INTERVAL", .row = divide_interval, .flags = FUNCTION_CAN_FAIL,
     .invalid = "division by zero"},
    {"+", "INTEGER, DATE -> DATE", .bind = bind_swapped},
    {"+", "INTERVAL, TIMESTAMP -> TIMESTAMP", .bind = bind_swapped},
    {"+", "INTERVAL, TIME -> TIME", .bind = bind_swapped},
    {"+", "TIME, DATE -> TIMESTAMP", .bind = bind_swapped},
    {"*", "BIGINT, INTERVAL -> INTERVAL", .bind = bind_swapped},
    {"*", "DOUBLE, INTERVAL -> INTERVAL", .bind = bind_swapped},
    {"+", "TIMESTAMPTZ, INTERVAL -> TIMESTAMPTZ", .row = shift_timestamp,
     .bind = bind_shift_timestamp, .flags = FUNCTION_CAN_FAIL},
    {"-", "TIMESTAMPTZ, INTERVAL -> TIMESTAMPTZ", .row = shift_timestamp,
     .bind = bind_shift_timestamp, .flags = FUNCTION_CAN_FAIL},
    {"+", "INTERVAL, TIMESTAMPTZ -> TIMESTAMPTZ", .bind = bind_swapped},
    {"-", "TIMESTAMPTZ, TIMESTAMPTZ -> INTERVAL", .row = instants_apart,
     .flags = FUNCTION_CAN_FAIL},
    {0},
};
