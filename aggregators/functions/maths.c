/* Powers, logarithms and trigonometry. As in IEEE 754, a result that is not defined is NaN, and
 * one that is too large is infinite. */
#include <math.h>

#include "aggregators/expressions/exact.h"
#include "aggregators/functions/tables.h"

/* Defines the kernel each_F, which applies the C function F to every row. */
#define EACH(function)                                                                             \
    static void each_##function(struct call *call)                                                 \
    {                                                                                              \
        for (size_t i = 0; i < call->row_count; i++)                                               \
            call->out->reals[i] = function(call->args[0]->reals[i]);                               \
    }

static double degrees(double radians)
{
    return radians * (180 / M_PI);
}

static double radians(double degrees)
{
    return degrees * (M_PI / 180);
}

EACH(sqrt)
EACH(cbrt)
EACH(exp)
EACH(log)
EACH(log10)
EACH(log2)
EACH(sin)
EACH(cos)
EACH(tan)
EACH(asin)
EACH(acos)
EACH(atan)
EACH(sinh)
EACH(cosh)
EACH(tanh)
EACH(degrees)
EACH(radians)

static void power(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->reals[i] = pow(call->args[0]->reals[i], call->args[1]->reals[i]);
}

static void log_to_base(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->reals[i] = log10(call->args[1]->reals[i]) / log10(call->args[0]->reals[i]);
}

static void angle(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->reals[i] = atan2(call->args[0]->reals[i], call->args[1]->reals[i]);
}

static uint8_t pi(struct call *call, const struct value *args, struct value *out)
{
    (void)call, (void)args;
    out->real = M_PI;
    return 0;
}

static void sign(struct call *call)
{
    const struct vector *in = call->args[0];
    for (size_t i = 0; i < call->row_count; i++) {
        if (in->storage == STORAGE_REAL)
            call->out->integers[i] = (in->reals[i] > 0) - (in->reals[i] < 0);
        else
            call->out->integers[i] = (exact_at(in, i) > 0) - (exact_at(in, i) < 0);
    }
}

static void is_nan(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->integers[i] = isnan(call->args[0]->reals[i]) != 0;
}

static void is_infinite(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->integers[i] = isinf(call->args[0]->reals[i]) != 0;
}

static void is_finite(struct call *call)
{
    for (size_t i = 0; i < call->row_count; i++)
        call->out->integers[i] = isfinite(call->args[0]->reals[i]) != 0;
}

const struct function maths_functions[] = {
    {"sqrt", "DOUBLE -> DOUBLE", .vector = each_sqrt},
    {"cbrt", "DOUBLE -> DOUBLE", .vector = each_cbrt},
    {"exp", "DOUBLE -> DOUBLE", .vector = each_exp},
    {"ln", "DOUBLE -> DOUBLE", .vector = each_log},
    {"log10 log", "DOUBLE -> DOUBLE", .vector = each_log10},
    {"log2", "DOUBLE -> DOUBLE", .vector = each_log2},
    {"sin", "DOUBLE -> DOUBLE", .vector = each_sin},
    {"cos", "DOUBLE -> DOUBLE", .vector = each_cos},
    {"tan", "DOUBLE -> DOUBLE", .vector = each_tan},
    {"asin", "DOUBLE -> DOUBLE", .vector = each_asin},
    {"acos", "DOUBLE -> DOUBLE", .vector = each_acos},
    {"atan", "DOUBLE -> DOUBLE", .vector = each_atan},
    {"sinh", "DOUBLE -> DOUBLE", .vector = each_sinh},
    {"cosh", "DOUBLE -> DOUBLE", .vector = each_cosh},
    {"tanh", "DOUBLE -> DOUBLE", .vector = each_tanh},
    {"degrees", "DOUBLE -> DOUBLE", .vector = each_degrees},
    {"radians", "DOUBLE -> DOUBLE", .vector = each_radians},
    {"pow power ^ **", "DOUBLE, DOUBLE -> DOUBLE", .vector = power},
    {"log", "DOUBLE, DOUBLE -> DOUBLE", .vector = log_to_base},
    {"atan2", "DOUBLE, DOUBLE -> DOUBLE", .vector = angle},
    {"pi", "-> DOUBLE", .row = pi},
    {"sign signum", "NUMBER -> TINYINT", .vector = sign},
    {"isnan", "DOUBLE -> BOOLEAN", .vector = is_nan},
    {"isinf", "DOUBLE -> BOOLEAN", .vector = is_infinite},
    {"isfinite", "DOUBLE -> BOOLEAN", .vector = is_finite},
    {0},
};
