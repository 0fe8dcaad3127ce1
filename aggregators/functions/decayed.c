/* Making and scaling DECAYED values: see core/decay.h. */
#include <math.h>

#include "aggregators/functions/tables.h"
#include "core/decay.h"

static void make_terms(struct call *call)
{
    const struct decay *decay = call->expr->type.decay;
    const double *values = call->args[0]->reals;
    const int64_t *times = call->args[1]->integers;
    for (size_t i = 0; i < call->row_count; i++) {
        if (isfinite(values[i]))
            call->out->wides[i] = decay_term(decay, values[i], times[i]);
        else
            call_fail(call, i, MISSING_INVALID);
    }
}

/* $decay(value, time, rate per day, table) */
static bool bind_terms(struct bind *bind, struct error *error)
{
    (void)error;
    struct decay decay = {.rate_per_day = bind->args[2]->constant.real,
                          .table = (size_t)bind->args[3]->constant.integer};
    bind->type = type_of(TYPE_DECAYED);
    bind->type.decay = arena_copy(bind->context->arena, &decay, sizeof decay);
    bind->binding.unread_args = 2;
    return true;
}

/* $decay_time(folded TIMESTAMP, since) */
static void read_clock(struct call *call)
{
    const struct decay decay = {.zone = call->timezone, .since = call->args[1]->integers[0]};
    for (size_t i = 0; i < call->row_count; i++)
        call->out->integers[i] = decay_time(&decay, call->args[0]->integers[i]);
}

static uint8_t multiply(struct call *call, const struct value *args, struct value *out)
{
    size_t number = call->args[0]->storage == STORAGE_REAL ? 0 : 1;
    if (!isfinite(args[number].real))
        return MISSING_INVALID;
    out->wide = decay_multiply(args[1 - number].wide, args[number].real);
    return 0;
}

static uint8_t divide(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    if (!isfinite(args[1].real) || args[1].real == 0)
        return MISSING_INVALID;
    out->wide = decay_divide(args[0].wide, args[1].real);
    return 0;
}

static uint8_t negate(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    out->wide = -args[0].wide;
    return 0;
}

static const char NOT_FINITE[] = "a decayed value must be a finite number";

const struct function decayed_functions[] = {
    {"$decay", "DOUBLE, TIMESTAMP, DOUBLE, BIGINT -> ANY", .vector = make_terms, .bind = bind_terms,
     .flags = FUNCTION_CAN_FAIL, .invalid = NOT_FINITE},
    {"$decay_time", "TIMESTAMP, BIGINT -> TIMESTAMP", .vector = read_clock},
    {"*", "DECAYED, DOUBLE -> DECAYED", .row = multiply, .flags = FUNCTION_CAN_FAIL,
     .invalid = NOT_FINITE},
    {"*", "DOUBLE, DECAYED -> DECAYED", .row = multiply, .flags = FUNCTION_CAN_FAIL,
     .invalid = NOT_FINITE},
    {"/", "DECAYED, DOUBLE -> DECAYED", .row = divide, .flags = FUNCTION_CAN_FAIL,
     .invalid = NOT_FINITE},
    {"-", "DECAYED -> DECAYED", .row = negate},
    {0},
};
