#include "aggregators/expressions/exact.h"

struct type exact_as_decimal(struct type type)
{
    static const uint8_t DIGITS[] = {
        [TYPE_BOOLEAN] = 1,  [TYPE_TINYINT] = 3, [TYPE_SMALLINT] = 5,
        [TYPE_INTEGER] = 10, [TYPE_BIGINT] = 19, [TYPE_HUGEINT] = DECIMAL_DIGITS_MAX,
    };
    return type.id < TYPE_DECIMAL ? type_decimal(DIGITS[type.id], 0) : type;
}

struct number_range exact_type_range(struct type type)
{
    return type.id == TYPE_BOOLEAN ? (struct number_range){0, 1} : number_range(type);
}

struct number_range exact_expr_range(const struct expr *expr)
{
    if (expr->kind == EXPR_CONSTANT) {
        int128 number = number_from_value(expr->type, expr->constant);
        return (struct number_range){number, number};
    }
    struct number_range range = exact_type_range(expr->type);
    if (!expr_is_call(expr, "cast"))
        return range;

    const struct expr *source = expr->args[0];
    bool keeps_digits = source->type.id == TYPE_BOOLEAN || type_is_exact(source->type);
    if (!keeps_digits || source->type.scale != expr->type.scale)
        return range;
    struct number_range inner = exact_expr_range(source);
    return number_in_range(inner.min, range) && number_in_range(inner.max, range) ? inner : range;
}

uint8_t exact_set(struct type type, int128 number, struct value *out)
{
    if (!number_in_range(number, exact_type_range(type)))
        return MISSING_OVERFLOW;
    *out = number_to_value(type, number);
    return 0;
}

int128 exact_divide_rounded(int128 dividend, int128 divisor, enum rounding rounding)
{
    struct division division = exact_divide(dividend, divisor);
    int sign = dividend < 0 ? -1 : 1;
    int128 passed = division.remainder * sign;
    int128 left = divisor - passed;

    bool goes_away = false;
    switch (rounding) {
    case ROUND_HALF_AWAY:
        goes_away = passed >= left;
        break;
    case ROUND_HALF_EVEN:
        goes_away = passed > left || (passed == left && (division.quotient & 1));
        break;
    case ROUND_DOWN:
        goes_away = division.remainder < 0;
        break;
    case ROUND_UP:
        goes_away = division.remainder > 0;
        break;
    case ROUND_TO_ZERO:
        break;
    }
    return division.quotient + (goes_away ? sign : 0);
}
