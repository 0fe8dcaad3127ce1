#include "sql/binder/operator.h"

#include "sql/binder/expression.h"

/* Operators that match a pattern, and their functions. A leading `!` negates any of them. */
static const char *const MATCHERS[][2] = {
    {"~~", "like"},
    {"~~*", "ilike"},
    {"~", "~"},
    {"~*", "~*"},
};

static const struct expr *negate_if(struct binder *binder, int location, bool negated,
                                    const struct expr *expr)
{
    return negated ? compose_unary(binder, location, "not", expr) : expr;
}

static const struct expr *apply_symbol(struct binder *binder, int location, const char *symbol,
                                       struct expr_list operands)
{
    if (source_token_is(binder->source, source_token_at(binder->source, location), "//"))
        symbol = "//";

    bool negated = symbol[0] == '!';
    for (size_t i = 0; i < COUNT_OF(MATCHERS) && operands.count == 2; i++) {
        if (same_name(symbol + negated, MATCHERS[i][0]))
            return negate_if(binder, location, negated,
                             compose_call(binder, location, MATCHERS[i][1], operands.items, 2));
    }
    return compose_call(binder, location, symbol, operands.items, operands.count);
}

static const struct expr *apply_between(struct binder *binder, int location,
                                        struct expr_list operands)
{
    const struct expr *value = operands.items[0];
    return compose_binary(binder, location, "and",
                          compose_binary(binder, location, ">=", value, operands.items[1]),
                          compose_binary(binder, location, "<=", value, operands.items[2]));
}

static const struct expr *apply_pattern(struct binder *binder, const PgQuery__AExpr *operation,
                                        struct expr_list operands)
{
    const char *name = operation->kind == EXPR_CASE(LIKE) ? "like" : "ilike";
    if (operation->kind == EXPR_CASE(SIMILAR))
        name = "regexp_full_match";
    return compose_call(binder, operation->location, name, operands.items, operands.count);
}

/* The grammar wraps several right operands in a list, and a pattern with its ESCAPE in a call. */
static bool bind_operands(struct scope *scope, const PgQuery__AExpr *operation,
                          struct expr_list *out)
{
    if (operation->lexpr && !bind_each(scope, &operation->lexpr, 1, out))
        return false;
    const PgQuery__Node *right = operation->rexpr;
    if (NODE_IS(right, LIST))
        return bind_each(scope, right->list->items, right->list->n_items, out);
    if (NODE_IS(right, FUNC_CALL) && right->func_call->location == operation->location)
        return bind_each(scope, right->func_call->args, right->func_call->n_args, out);
    return bind_each(scope, &operation->rexpr, 1, out);
}

const struct expr *bind_operator(struct scope *scope, const PgQuery__AExpr *operation)
{
    struct binder *binder = scope->binder;
    int location = operation->location;
    const char *symbol = tree_last_name(operation->name, operation->n_name);
    struct expr_list operands = {0};
    if (!bind_operands(scope, operation, &operands))
        return NULL;

    switch (operation->kind) {
    case EXPR_CASE(OP):
        return apply_symbol(binder, location, symbol, operands);
    case EXPR_CASE(DISTINCT):
        return compose_call(binder, location, "is_distinct_from", operands.items, 2);
    case EXPR_CASE(NOT_DISTINCT):
        return compose_call(binder, location, "is_not_distinct_from", operands.items, 2);
    case EXPR_CASE(NULLIF):
        return compose_call(binder, location, "nullif", operands.items, 2);
    case EXPR_CASE(IN):
        return negate_if(binder, location, same_name(symbol, "<>"),
                         compose_call(binder, location, "in", operands.items, operands.count));
    case EXPR_CASE(LIKE):
    case EXPR_CASE(ILIKE):
    case EXPR_CASE(SIMILAR):
        return negate_if(binder, location, symbol[0] == '!',
                         apply_pattern(binder, operation, operands));
    case EXPR_CASE(BETWEEN):
    case EXPR_CASE(NOT_BETWEEN):
        return negate_if(binder, location, operation->kind == EXPR_CASE(NOT_BETWEEN),
                         apply_between(binder, location, operands));
    case EXPR_CASE(OP_ANY):
    case EXPR_CASE(OP_ALL):
        return binder_fail(binder, location,
                           "write list_contains(list, x) in place of x = ANY (list)");
    default:
        return binder_fail(binder, location,
                           "write BETWEEN least(a, b) AND greatest(a, b) in place of SYMMETRIC");
    }
}
