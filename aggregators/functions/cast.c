/* CAST. The casts that coercion adds to everyday arithmetic have loops of their own, or cost
 * nothing; the rest go a value at a time through convert.h. */
#include "aggregators/expressions/coercion.h"
#include "aggregators/expressions/exact.h"
#include "aggregators/functions/convert.h"
#include "aggregators/functions/tables.h"
#include "aggregators/functions/temporal.h"
#include "core/cpu.h"

/* To an exact type that holds every value of the source. Missing rows may wrap. */
VECTORISED static void scale_up(struct call *call)
{
    struct vector in = *call->args[0], out = *call->out;
    uint128 factor = POWERS_OF_TEN[call->expr->type.scale - call->expr->args[0]->type.scale];
    size_t count = call->row_count;
    if (out.storage == STORAGE_INTEGER) {
        for (size_t i = 0; i < count; i++)
            out.integers[i] = (int64_t)((uint64_t)in.integers[i] * (uint64_t)factor);
    } else {
        for (size_t i = 0; i < count; i++)
            out.wides[i] = (int128)((uint128)exact_at(&in, i) * factor);
    }
}

/* Before AVX-512, no vector instruction converts 64-bit integers. But adding a small one to the
 * bits of a large enough double adds it to the double's value. */
VECTORISED static bool try_small_to_double(double *restrict out, const int64_t *restrict in,
                                           size_t count)
{
    const double offset = 0x1.8p52;
    const uint64_t offset_bits = UINT64_C(0x4338000000000000);
    uint64_t large = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = offset_bits + (uint64_t)in[i];
        large |= (bits ^ offset_bits) >> 52; /* the exponent changed */
        double sum;
        memcpy(&sum, &bits, sizeof sum);
        out[i] = sum - offset;
    }
    return large == 0;
}

VECTORISED static void exact_to_doubles(struct call *call)
{
    const struct vector *in = call->args[0];
    double *out = call->out->reals;
    unsigned scale = call->expr->args[0]->type.scale;
    size_t count = call->row_count;
    if (in->storage == STORAGE_WIDE || !try_small_to_double(out, in->integers, count)) {
        for (size_t i = 0; i < count; i++)
            out[i] = decimal_to_double(exact_at(in, i), scale);
    } else if (scale > 0) {
        double power = REAL_POWERS_OF_TEN[scale];
        for (size_t i = 0; i < count; i++)
            out[i] /= power;
    }
}

static void dates_to_timestamps(struct call *call)
{
    const int64_t *in = call->args[0]->integers;
    int64_t *out = call->out->integers;
    for (size_t i = 0; i < call->row_count; i++)
        if (!timestamp_make(in[i], 0, &out[i]))
            call_fail(call, i, MISSING_OVERFLOW);
}

static void timestamps_to_dates(struct call *call)
{
    const int64_t *in = call->args[0]->integers;
    int64_t *out = call->out->integers;
    for (size_t i = 0, count = call->row_count; i < count; i++)
        out[i] = timestamp_days(in[i]);
}

static void instants_to_readings(struct call *call)
{
    const int64_t *in = call->args[0]->integers;
    int64_t *out = call->out->integers;
    for (size_t i = 0, count = call->row_count; i < count; i++)
        out[i] = timezone_to_local(call->timezone, in[i]);
}

static bool is_counted(struct type type)
{
    return type.id == TYPE_BOOLEAN || type_is_exact(type);
}

/* Whether a cast that cannot fail leaves every stored value as it is. */
static bool is_free(struct type from, struct type to)
{
    if (type_storage(from) != type_storage(to))
        return false;
    if (from.id == TYPE_LIST && to.id == TYPE_LIST)
        return is_free(*from.element, *to.element);
    if (is_counted(from) && type_is_exact(to))
        return from.scale == to.scale;
    return (from.id == TYPE_FLOAT && to.id == TYPE_DOUBLE) ||
           (from.id == TYPE_JSON && to.id == TYPE_TEXT);
}

static struct binding bind_safe_cast(struct type from, struct type to)
{
    if (is_free(from, to))
        return (struct binding){0};
    if (is_counted(from) && type_is_exact(to) && from.scale <= to.scale)
        return (struct binding){.vector = scale_up};
    if (is_counted(from) && to.id == TYPE_DOUBLE)
        return (struct binding){.vector = exact_to_doubles};
    if (from.id == TYPE_TIMESTAMP && to.id == TYPE_DATE)
        return (struct binding){.vector = timestamps_to_dates};
    if (from.id == TYPE_TIMESTAMPTZ && to.id == TYPE_TIMESTAMP)
        return (struct binding){.vector = instants_to_readings};
    return (struct binding){.row = convert_row};
}

static struct binding bind_risky_cast(struct arena *arena, struct type from, struct type to)
{
    if (from.id == TYPE_DATE && to.id == TYPE_TIMESTAMP)
        return (struct binding){.vector = dates_to_timestamps, .flags = FUNCTION_CAN_FAIL};
    return (struct binding){
        .row = convert_row,
        .flags = FUNCTION_CAN_FAIL,
        .invalid = arena_printf(arena, "not a valid %s", type_name(to).text),
    };
}

static bool refuse_cast(struct type from, struct type to, struct error *error)
{
    if (from.id == TYPE_DECAYED || to.id == TYPE_DECAYED)
        return coercion_refuse_decayed("cast", error);
    const char *advice = "";
    if (from.id == TYPE_TEXT && (to.id == TYPE_LIST || to.id == TYPE_MAP))
        advice = "; use split or str_to_map, or cast it to JSON first";
    else if (type_is_number(from) && type_is_timestamp(to))
        advice = "; use to_timestamp for seconds since 1970, or epoch_ms";
    return error_set(error, "cannot cast %s to %s%s", type_name(from).text, type_name(to).text,
                     advice);
}

static bool bind_conversion(struct bind *bind, struct error *error)
{
    struct type from = bind->args[0]->type;
    enum conversion conversion = convert_check(from, bind->type);
    if (conversion == CONVERSION_UNDEFINED)
        return refuse_cast(from, bind->type, error);

    struct binding chosen;
    bool or_null = conversion != CONVERSION_SAFE && strcmp(bind->name, "$try_cast") == 0;
    if (or_null)
        chosen = (struct binding){.row = convert_row_or_null};
    else if (conversion == CONVERSION_SAFE)
        chosen = bind_safe_cast(from, bind->type);
    else
        chosen = bind_risky_cast(bind->context->arena, from, bind->type);
    chosen.timezone = bind->binding.timezone;
    chosen.recipe = bind->binding.recipe;
    bind->binding = chosen;
    bind->name = or_null ? "try_cast" : "cast";
    return true;
}

enum { CAST, TRY_CAST };

const struct function cast_functions[] = {
    [CAST] = {"$cast", "ANY -> ANY", .bind = bind_conversion},
    [TRY_CAST] = {"$try_cast", "ANY -> ANY", .bind = bind_conversion},
    {0},
};

const struct expr *expr_cast(const struct expr_context *context, const struct expr *expr,
                             struct type type, bool or_null, struct error *error)
{
    if (type_equal(expr->type, type))
        return expr->is_literal ? expr_typed_constant(context->arena, type, expr->constant) : expr;
    if (expr->type.id == TYPE_NULL)
        return expr_null(context->arena, type);
    const struct expr *exact =
        type.id == TYPE_TIMESTAMPTZ ? expr_exact_instant(context, expr) : NULL;
    if (exact)
        return exact;

    struct recipe recipe = {&cast_functions[or_null ? TRY_CAST : CAST], &expr, 1, .type = type};
    expr = expr_bind(context, recipe, error);
    return expr && expr_check_limits(expr, error) ? expr : NULL;
}
