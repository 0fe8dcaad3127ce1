#include "aggregators/expressions/coercion.h"

#include <sys/param.h>

#include "aggregators/expressions/exact.h"
#include "core/parse.h"

enum { COST_NULL = 1, COST_CAST = 10, COST_PARSE = 20, COST_DOOMED_PARSE = 100 };

static bool is_text_literal(const struct expr *expr)
{
    return expr && expr->is_literal && expr->type.id == TYPE_TEXT;
}

static bool is_integer_literal_within(const struct expr *expr, struct type type)
{
    return expr && expr->is_literal && type_is_integer(expr->type) && type_is_integer(type) &&
           number_in_range(number_from_value(expr->type, expr->constant), exact_type_range(type));
}

static bool is_textual(struct type type)
{
    return type.id == TYPE_TEXT || type.id == TYPE_JSON;
}

static bool widens(struct type from, struct type to)
{
    if (from.id == TYPE_NULL || type_equal(from, to))
        return true;
    if (type_is_number(from) && type_is_number(to))
        return from.id <= to.id; /* they are declared from narrow to wide */
    if (from.id == TYPE_LIST && to.id == TYPE_LIST)
        return widens(*from.element, *to.element);
    if (from.id == TYPE_MAP && to.id == TYPE_MAP)
        return widens(*from.key, *to.key) && widens(*from.element, *to.element);
    return (type_is_dated(from) && type_is_dated(to) && from.id < to.id) ||
           (is_textual(from) && is_textual(to));
}

/* Among types that an argument can take, the lowest goes first. */
static int preference(struct type type)
{
    switch (type.id) {
    case TYPE_TIMESTAMP: /* a DATE would drop a literal's time of day */
    case TYPE_BIGINT:
        return 0;
    case TYPE_INTEGER:
        return 1;
    case TYPE_HUGEINT:
        return 2;
    case TYPE_DOUBLE:
        return 3;
    case TYPE_TIMESTAMPTZ: /* only beside one: parsing a literal as anything else is cheaper */
        return COST_PARSE;
    default:
        return 4;
    }
}

static int text_literal_cost(struct text text, struct type type)
{
    if (type.id == TYPE_JSON)
        return COST_CAST;
    if (!type_is_parsed(type))
        return COERCION_IMPOSSIBLE;
    struct value value;
    bool parses = parse_value(text, type, NULL, &value) == PARSE_OK;
    return (parses ? COST_PARSE : COST_DOOMED_PARSE) + preference(type);
}

int coercion_cost(const struct expr *expr, struct type type)
{
    if (type_equal(expr->type, type))
        return 0;
    if (expr->type.id == TYPE_NULL)
        return COST_NULL;
    if (is_text_literal(expr))
        return text_literal_cost(expr->constant.text, type);
    if (widens(expr->type, type) || is_integer_literal_within(expr, type))
        return COST_CAST + preference(type);
    return COERCION_IMPOSSIBLE;
}

static struct type combine_decimals(struct type a, struct type b, enum coercion_purpose purpose)
{
    bool may_lose_places = purpose == COERCE_TO_UNITE && a.id == b.id;
    a = exact_as_decimal(a);
    b = exact_as_decimal(b);
    unsigned whole = MAX(a.precision - a.scale, b.precision - b.scale);
    unsigned scale = MAX(a.scale, b.scale);
    if (may_lose_places)
        scale = MIN(scale, DECIMAL_DIGITS_MAX - whole);
    return type_decimal(MIN(whole + scale, DECIMAL_DIGITS_MAX), scale);
}

static bool combine(const struct common_type *common, struct type a, struct type b,
                    struct type *out)
{
    if (a.id > b.id)
        return combine(common, b, a, out);

    struct common_type inner = {.arena = common->arena,
                                .purpose = MIN(common->purpose, COERCE_TO_ORDER)};
    struct type key, element;
    if (a.id == TYPE_LIST && b.id == TYPE_LIST) {
        if (!combine(&inner, *a.element, *b.element, &element))
            return false;
        *out = type_list(common->arena, element);
    } else if (a.id == TYPE_MAP && b.id == TYPE_MAP) {
        if (!combine(&inner, *a.key, *b.key, &key) ||
            !combine(&inner, *a.element, *b.element, &element))
            return false;
        *out = type_map(common->arena, key, element);
    } else if (type_is_exact(a) && b.id == TYPE_DECIMAL) {
        *out = combine_decimals(a, b, common->purpose);
    } else if (widens(a, b) || (a.id == TYPE_BOOLEAN && type_is_integer(b))) {
        *out = b;
    } else if (common->purpose == COERCE_TO_EQUATE && is_textual(b)) {
        *out = a;
    } else if (common->purpose == COERCE_TO_EQUATE && is_textual(a) && b.id == TYPE_TIMESTAMPTZ) {
        *out = b;
    } else if (common->purpose == COERCE_TO_EQUATE && a.id == TYPE_BOOLEAN && type_is_number(b)) {
        *out = b;
    } else {
        return false;
    }
    return true;
}

static bool is_zero(const struct expr *expr)
{
    if (!expr || expr->kind != EXPR_CONSTANT || !type_is_number(expr->type))
        return false;
    return type_is_exact(expr->type) ? number_from_value(expr->type, expr->constant) == 0
                                     : expr->constant.real == 0;
}

/* Whether a literal simply takes the type of what it meets. */
static bool adapts(const struct expr *literal, struct type type)
{
    if (type.id == TYPE_DECAYED)
        return is_zero(literal);
    return type.id != TYPE_NULL &&
           (is_text_literal(literal) || is_integer_literal_within(literal, type));
}

static bool add(struct common_type *common, struct type type, const struct expr *literal)
{
    if (common->count++ == 0 || (common->type.id == TYPE_NULL && is_text_literal(literal))) {
        common->type = type;
        common->literal = literal;
        return true;
    }
    if (is_text_literal(common->literal) && (type.id == TYPE_NULL || is_text_literal(literal)))
        return true;

    bool old_adapts = adapts(common->literal, type);
    bool new_adapts = adapts(literal, common->type);
    if (old_adapts && (!literal || is_text_literal(common->literal))) {
        common->type = type;
        common->literal = literal;
    } else if (new_adapts && (!common->literal || is_text_literal(literal))) {
        return true;
    } else if (combine(common, common->type, type, &common->type)) {
        common->literal = NULL;
    } else {
        common->count--;
        return false;
    }
    return true;
}

bool common_type_add(struct common_type *common, struct type type)
{
    return add(common, type, NULL);
}

bool common_type_add_expr(struct common_type *common, const struct expr *expr)
{
    return add(common, expr->type, expr->is_literal ? expr : NULL);
}

const struct expr *coercion_apply(const struct expr_context *context, const struct expr *expr,
                                  struct type type, struct error *error)
{
    if (type.id == TYPE_DECAYED && expr->is_literal && is_zero(expr))
        return expr_typed_constant(context->arena, type, (struct value){.wide = 0});
    const struct expr *cast = expr_cast(context, expr, type, false, error);
    if (!cast || cast->kind == EXPR_CONSTANT || !is_text_literal(expr))
        return cast;

    struct buffer literal = {0};
    expr_write(&literal, expr, NULL);
    struct value unused;
    bool is_quoted_number =
        !type_is_number(type) &&
        parse_value(expr->constant.text, type_of(TYPE_DOUBLE), NULL, &unused) == PARSE_OK;
    error_set(error, "%s is not a valid %s%s", buffer_string(&literal), type_name(type).text,
              is_quoted_number ? "; write a number without quotes" : "");
    buffer_free(&literal);
    return NULL;
}

bool coercion_unify(const struct expr_context *context, enum coercion_purpose purpose,
                    const struct expr **exprs, size_t count, struct error *error)
{
    struct common_type common = {.arena = context->arena, .purpose = purpose};
    for (size_t i = 0; i < count; i++) {
        struct type type = exprs[i]->type;
        if (common_type_add_expr(&common, exprs[i]))
            continue;
        if (type.id == TYPE_DECAYED || common.type.id == TYPE_DECAYED)
            return coercion_refuse_decayed("mixed with other values", error);
        return error_set(error, "cannot %s %s with %s; cast one of them",
                         purpose == COERCE_TO_UNITE ? "mix" : "compare",
                         type_name(common.type).text, type_name(type).text);
    }
    for (size_t i = 0; i < count; i++) {
        if (!(exprs[i] = coercion_apply(context, exprs[i], common.type, error)))
            return false;
    }
    return true;
}

bool expr_unify(const struct expr_context *context, const struct expr **exprs, size_t count,
                struct error *error)
{
    return coercion_unify(context, COERCE_TO_UNITE, exprs, count, error);
}

bool coercion_refuse_decayed(const char *use, struct error *error)
{
    return error_set(error,
                     "a decayed value changes with the clock, so it cannot be %s; it can be "
                     "multiplied or divided by a number, negated, summed, ordered, and chosen by "
                     "CASE or coalesce",
                     use);
}

bool coercion_require_hashable(const struct expr *expr, struct error *error)
{
    bool has_one_spelling = expr->kind == EXPR_CONSTANT ||
                            (expr_is_call(expr, "-") && expr->args[0]->type.id == TYPE_TIMESTAMP);
    return expr->type.id != TYPE_INTERVAL || has_one_spelling ||
           error_set(error, "equal intervals may be spelt differently, as 24 hours and 1 day are, "
                            "so they cannot be grouped or matched; write epoch(x) for the seconds");
}
