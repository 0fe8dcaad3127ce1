/* round, floor, ceil and trunc. Integers and decimals are rounded exactly. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "aggregators/expressions/exact.h"
#include "aggregators/functions/tables.h"

static enum rounding rounding_of(const struct call *call)
{
    return *(const enum rounding *)call->prepared;
}

static double round_to_whole(double real, enum rounding rounding)
{
    switch (rounding) {
    case ROUND_HALF_AWAY:
        return round(real);
    case ROUND_HALF_EVEN:
        return nearbyint(real);
    case ROUND_DOWN:
        return floor(real);
    case ROUND_UP:
        return ceil(real);
    default:
        return trunc(real);
    }
}

/* Scaling may land on a half that the number itself falls short of: the double nearest 2102.145 is
 * just below it, and rounds down. `excess` has the sign of the exact result less `scaled`. */
static double round_scaled(double scaled, double excess, enum rounding rounding)
{
    bool is_half = fabs(scaled - trunc(scaled)) == 0.5;
    if (is_half && excess != 0 && (rounding == ROUND_HALF_AWAY || rounding == ROUND_HALF_EVEN))
        return excess > 0 ? ceil(scaled) : floor(scaled);
    return round_to_whole(scaled, rounding);
}

/* Scales, rounds and scales back, as DuckDB does: the last bit depends on it. */
static double round_to_places(double real, int64_t places, enum rounding rounding)
{
    if (!isfinite(real))
        return real;
    int64_t exponent = llabs(places);
    double factor =
        exponent <= EXACT_REAL_POWER_MAX ? REAL_POWERS_OF_TEN[exponent] : pow(10, (double)exponent);
    if (places >= 0) {
        double scaled = real * factor;
        double rounded = round_scaled(scaled, fma(real, factor, -scaled), rounding) / factor;
        return isfinite(rounded) ? rounded : real;
    }
    double scaled = real / factor;
    double rounded = round_scaled(scaled, fma(-scaled, factor, real), rounding) * factor;
    return isfinite(rounded) ? rounded : rounding == ROUND_TO_ZERO ? real : 0;
}

static void round_reals(struct call *call)
{
    const double *in = call->args[0]->reals;
    double *out = call->out->reals;
    enum rounding rounding = rounding_of(call);
    bool is_float = call->expr->type.id == TYPE_FLOAT;
    for (size_t i = 0; i < call->row_count; i++) {
        if (call->arg_count == 1)
            out[i] = round_to_whole(in[i], rounding);
        else
            out[i] = round_to_places(in[i], (int32_t)call->args[1]->integers[i], rounding);
        if (is_float)
            out[i] = (float)out[i];
    }
}

static uint8_t round_exact(struct call *call, const struct value *args, struct value *out)
{
    struct type from = call->expr->args[0]->type, to = call->expr->type;
    int128 number = number_from_value(from, args[0]);
    int64_t places = call->arg_count > 1 ? args[1].integer : 0;
    int64_t dropped = from.scale - places;
    if (dropped <= 0)
        return exact_set(to, number, out);
    if (dropped > DECIMAL_DIGITS_MAX)
        return exact_set(to, 0, out);

    number = exact_divide_rounded(number, POWERS_OF_TEN[dropped], rounding_of(call));
    if (places < 0 && __builtin_mul_overflow(number, POWERS_OF_TEN[-places], &number))
        return MISSING_OVERFLOW;
    return exact_set(to, number, out);
}

static bool bind_rounding(struct bind *bind, enum rounding rounding, struct error *error)
{
    bind->binding.prepared = arena_copy(bind->context->arena, &rounding, sizeof rounding);
    if (!type_is_exact(bind->type)) {
        bind->binding.vector = round_reals;
        return true;
    }

    bool has_places = bind->arg_count > 1;
    bool is_constant = !has_places || bind->args[1]->kind == EXPR_CONSTANT;
    int64_t places = has_places && is_constant ? bind->args[1]->constant.integer : 0;
    if (bind->type.id == TYPE_DECIMAL) {
        if (has_places && !bind_require_constant(bind, 1, "number of decimal places", error))
            return false;
        bind->type.scale = (uint8_t)MAX(0, MIN(places, bind->type.scale));
    }
    bind->binding.row = round_exact;
    if (rounding != ROUND_TO_ZERO && (!is_constant || places < 0))
        bind->binding.flags |= FUNCTION_CAN_FAIL;
    return true;
}

static bool bind_round(struct bind *bind, struct error *error)
{
    return bind_rounding(bind, ROUND_HALF_AWAY, error);
}

static bool bind_round_even(struct bind *bind, struct error *error)
{
    return bind_rounding(bind, ROUND_HALF_EVEN, error);
}

static bool bind_trunc(struct bind *bind, struct error *error)
{
    return bind_rounding(bind, ROUND_TO_ZERO, error);
}

/* DuckDB has no floor or ceil of an integer, and so takes it as a DOUBLE. */
static bool bind_directed(struct bind *bind, enum rounding rounding, struct error *error)
{
    if (type_is_integer(bind->type))
        bind->type = type_of(TYPE_DOUBLE);
    return bind_cast(bind, 0, bind->type, error) && bind_rounding(bind, rounding, error);
}

static bool bind_floor(struct bind *bind, struct error *error)
{
    return bind_directed(bind, ROUND_DOWN, error);
}

static bool bind_ceil(struct bind *bind, struct error *error)
{
    return bind_directed(bind, ROUND_UP, error);
}

const struct function rounding_functions[] = {
    {"round", "NUMBER, INTEGER? -> NUMBER", .bind = bind_round},
    {"round_even roundbankers bround", "NUMBER, INTEGER? -> NUMBER", .bind = bind_round_even},
    {"trunc", "NUMBER, INTEGER? -> NUMBER", .bind = bind_trunc},
    {"floor", "NUMBER -> NUMBER", .bind = bind_floor},
    {"ceil ceiling", "NUMBER -> NUMBER", .bind = bind_ceil},
    {0},
};
