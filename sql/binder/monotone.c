#include "sql/binder/monotone.h"

#include "core/calendar.h"
#include "core/memory.h"

/* Functions that keep the order of their one argument that is not constant. */
static const char *const ORDER_KEEPING[] = {"date_trunc", "time_bucket", "year",
                                            "epoch",      "epoch_ms",    "unix_timestamp",
                                            "floor",      "ceil",        "last_day"};

static bool is_positive(const struct expr *constant)
{
    return type_is_number(constant->type) && !constant->constant.is_null &&
           value_compare(type_storage(constant->type), constant->constant,
                         (struct value){.wide = 0}) > 0;
}

bool monotone_is_midnight(const struct expr *expr)
{
    static const char *const UNITS[] = {"day", "week", "month", "quarter", "year"};

    if (expr->type.id == TYPE_DATE)
        return true;
    if (expr_is_call(expr, "cast"))
        return monotone_is_midnight(expr->args[0]);
    if (!expr_is_call(expr, "date_trunc") || expr->args[0]->kind != EXPR_CONSTANT)
        return false;
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (text_equal_nocase(expr->args[0]->constant.text, text_of(UNITS[i])))
            return true;
    }
    return false;
}

/* A month before 30 March at 23:00 is later than a month before 31 March at 01:00. */
static bool shift_keeps_order(const struct expr *moving, const struct expr *constant)
{
    return constant->type.id != TYPE_INTERVAL ||
           interval_unpack(constant->constant.wide).months == 0 || monotone_is_midnight(moving);
}

static bool call_keeps_order(const struct expr *call, size_t index)
{
    const struct expr *moving = call->args[index];
    if (expr_is_call(call, "cast"))
        return (type_is_dated(moving->type) && type_is_dated(call->type)) ||
               (type_is_number(moving->type) && type_is_number(call->type));

    if (call->arg_count == 2) {
        const struct expr *constant = call->args[1 - index];
        if (expr_is_call(call, "add_months"))
            return index == 0;
        if (expr_is_call(call, "+") || (expr_is_call(call, "-") && index == 0))
            return shift_keeps_order(moving, constant);
        bool divides = expr_is_call(call, "/") || expr_is_call(call, "//");
        if (expr_is_call(call, "*") || (divides && index == 0))
            return type_is_number(moving->type) && is_positive(constant);
    }
    if (expr_is_call(call, "time_bucket") && call->type.id == TYPE_TIMESTAMPTZ)
        return index == 1;
    for (size_t i = 0; i < COUNT_OF(ORDER_KEEPING); i++) {
        if (expr_is_call(call, ORDER_KEEPING[i]))
            return index == call->arg_count - 1;
    }
    return false;
}

bool monotone_never_decreases(const struct expr *expr)
{
    if (expr->kind != EXPR_CALL)
        return true;
    if (!type_is_dated(expr->type) && !type_is_number(expr->type))
        return false;
    size_t moving = 0, moving_count = 0;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (expr->args[i]->kind != EXPR_CONSTANT) {
            moving = i;
            moving_count++;
        }
    }
    return moving_count == 1 && call_keeps_order(expr, moving) &&
           monotone_never_decreases(expr->args[moving]);
}
