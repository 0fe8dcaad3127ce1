/* One value from the elements of a list. NULL elements are skipped. */
#include "aggregators/expressions/exact.h"
#include "aggregators/functions/elements.h"
#include "aggregators/functions/tables.h"
#include "core/format.h"

/* Takes the next element of the first argument that is not NULL, if there is one. */
static bool next_present(struct call *call, struct text *rest, struct value *out)
{
    while (rest->length > 0) {
        *out = ordered_read(rest, element_storage(call, 0), ASCENDING, call->arena);
        if (!out->is_null)
            return true;
    }
    return false;
}

static uint8_t count_present(struct call *call, const struct value *args, struct value *out)
{
    struct value element;
    out->integer = 0;
    for (struct text rest = args[0].text; next_present(call, &rest, &element);)
        out->integer++;
    return 0;
}

static uint8_t count_distinct(struct call *call, const struct value *args, struct value *out)
{
    out->integer = (int64_t)elements_distinct(call, args[0].text, element_storage(call, 0)).count;
    return 0;
}

/* `sign` is 1 for the greatest and -1 for the least. */
static uint8_t extreme(struct call *call, struct text rest, int sign, struct value *out)
{
    if (!next_present(call, &rest, out))
        return MISSING_NULL;
    for (struct value element; next_present(call, &rest, &element);)
        if (sign * value_compare(call->out->storage, element, *out) > 0)
            *out = element;
    return 0;
}

static uint8_t maximum(struct call *call, const struct value *args, struct value *out)
{
    return extreme(call, args[0].text, 1, out);
}

static uint8_t minimum(struct call *call, const struct value *args, struct value *out)
{
    return extreme(call, args[0].text, -1, out);
}

static uint8_t sum(struct call *call, const struct value *args, struct value *out)
{
    struct type type = *call->expr->args[0]->type.element;
    bool is_exact = type_is_exact(type), is_empty = true;
    int128 exact = 0;
    double real = 0;
    struct value element;
    for (struct text rest = args[0].text; next_present(call, &rest, &element); is_empty = false) {
        if (!is_exact)
            real += element.real;
        else if (__builtin_add_overflow(exact, number_from_value(type, element), &exact))
            return MISSING_OVERFLOW;
    }
    if (is_empty)
        return MISSING_NULL;
    if (is_exact)
        return exact_set(call->expr->type, exact, out);
    out->real = real;
    return 0;
}

static bool bind_sum(struct bind *bind, struct error *error)
{
    (void)error;
    struct type element = *bind->args[0]->type.element;
    if (element.id == TYPE_DECIMAL)
        bind->type = type_decimal(DECIMAL_DIGITS_MAX, element.scale);
    else
        bind->type = type_of(type_is_integer(element) ? TYPE_HUGEINT : TYPE_DOUBLE);
    if (type_storage(element) == STORAGE_WIDE)
        bind->binding.flags |= FUNCTION_CAN_FAIL;
    return true;
}

static bool bind_average(struct bind *bind, struct error *error)
{
    const struct expr *operands[] = {
        expr_call(bind->context, "list_sum", bind->args, 1, error),
        expr_call(bind->context, "list_count", bind->args, 1, error),
    };
    return operands[0] && operands[1] && bind_rewrite(bind, "/", operands, 2, error);
}

/* Returns whether there was any element to write. */
static bool write_joined(struct call *call, struct text rest, struct text separator)
{
    struct type type = *call->expr->args[0]->type.element;
    bool has_any = false;
    struct value element;
    while (call->text->length <= TEXT_LENGTH_MAX && next_present(call, &rest, &element)) {
        if (has_any)
            buffer_append_text(call->text, separator);
        format_text(call->text, type, element);
        has_any = true;
    }
    return has_any;
}

static uint8_t join(struct call *call, const struct value *args, struct value *out)
{
    if (!write_joined(call, args[0].text, args[1].text) && args[0].text.length > 0)
        return MISSING_NULL;
    return call_take_text(call, out);
}

/* Hive's concat_ws(separator, list) gives '' where array_to_string gives NULL. */
static bool bind_hive_join(struct bind *bind, struct error *error)
{
    const struct expr *swapped[] = {bind->args[1], bind->args[0]};
    const struct expr *choices[] = {
        expr_call(bind->context, "array_to_string", swapped, 2, error),
        expr_constant(bind->context->arena, type_of(TYPE_TEXT), (struct value){.text = {0}}),
    };
    return choices[0] && bind_rewrite(bind, "coalesce", choices, 2, error);
}

const struct function list_summary_functions[] = {
    {"list_count", "T[] -> BIGINT", .row = count_present},
    {"list_unique array_unique", "T[] -> BIGINT", .row = count_distinct},
    {"list_max array_max", "T[] -> T", .row = maximum},
    {"list_min array_min", "T[] -> T", .row = minimum},
    {"list_sum", "NUMBER[] -> NUMBER", .row = sum, .bind = bind_sum},
    {"list_avg", "NUMBER[] -> DOUBLE", .bind = bind_average},
    {"array_to_string array_join", "T[], TEXT -> TEXT", .row = join, .flags = FUNCTION_CAN_FAIL},
    {"concat_ws", "TEXT, T[] -> TEXT", .bind = bind_hive_join},
    {0},
};
