#include "sql/binder/expression.h"

#include "sql/binder/aggregation.h"
#include "sql/binder/call.h"
#include "sql/binder/clock.h"
#include "sql/binder/operator.h"
#include "sql/binder/subquery.h"
#include "sql/binder/types.h"

static const struct expr *bind_element(struct binder *binder, int location,
                                       const struct expr *container, const struct expr *index)
{
    const char *function = container->type.id == TYPE_JSON ? "->" : "subscript";
    return compose_binary(binder, location, function, container, index);
}

static const struct expr *bind_field(struct binder *binder, int location,
                                     const struct expr *container, const PgQuery__Node *field)
{
    if (!NODE_IS(field, STRING))
        return binder_fail(binder, location, "* can only stand alone in the select list");
    const char *name = binder_spelling(binder, location, field->string->sval);
    if (container->type.id != TYPE_JSON && container->type.id != TYPE_MAP)
        return binder_fail(binder, location,
                           "%s has no field \"%s\"; only JSON and MAP have fields",
                           type_name(container->type).text, name);
    return bind_element(binder, location, container, compose_text(binder, name));
}

static const struct expr *fail_unknown_table(struct scope *scope, const char *table, int location)
{
    struct suggestion suggestion = {.wanted = table};
    for (size_t i = 0; i < scope->names.count; i++) {
        if (scope->names.items[i].table)
            suggestion_offer(&suggestion, scope->names.items[i].table);
    }
    const char *advice = binder_lookup(scope->binder, table)
                             ? "; add it to FROM, or use its alias if it has one"
                             : "";
    return binder_fail(scope->binder, location, "there is no table named \"%s\" in FROM%s", table,
                       suggestion_text(&suggestion, scope->binder->arena, advice));
}

/* [table.]column[.field...] */
static const struct expr *bind_column(struct scope *scope, const PgQuery__ColumnRef *reference)
{
    struct binder *binder = scope->binder;
    int location = reference->location;
    if (NODE_IS(reference->fields[reference->n_fields - 1], A_STAR))
        return binder_fail(binder, location, "* can only stand alone in the select list");

    const char *table = NULL, *column = reference->fields[0]->string->sval;
    size_t next = 1;
    if (reference->n_fields > 1 && scope_has_table(scope, column)) {
        table = column;
        column = reference->fields[next++]->string->sval;
    } else if (reference->n_fields > 1 && !scope_has_column(scope, column)) {
        return fail_unknown_table(scope, column, location);
    }

    const struct expr *expr = scope_resolve(scope, table, column, location);
    for (; expr && next < reference->n_fields; next++)
        expr = bind_field(binder, location, expr, reference->fields[next]);
    return expr;
}

static const struct expr *bind_subscript(struct scope *scope, int location,
                                         const struct expr *container,
                                         const PgQuery__AIndices *indices)
{
    struct binder *binder = scope->binder;
    const struct expr *last =
        indices->uidx ? bind_expression(scope, indices->uidx) : compose_bigint(binder, -1);
    if (!last)
        return NULL;
    if (!indices->is_slice && container->type.id == TYPE_LIST && last->is_literal &&
        last->type.id == TYPE_INTEGER && last->constant.integer == 0)
        return binder_fail(
            binder, location,
            "lists count from 1, so [0] is always NULL; add 1 to each of Hive's subscripts");
    if (!indices->is_slice)
        return bind_element(binder, location, container, last);
    const struct expr *first =
        indices->lidx ? bind_expression(scope, indices->lidx) : compose_bigint(binder, 1);
    return compose_call(binder, location, "array_slice",
                        (const struct expr *[]){container, first, last}, 3);
}

static const struct expr *bind_indirection(struct scope *scope, const PgQuery__AIndirection *path)
{
    int location = tree_location(path->arg);
    const struct expr *expr = bind_expression(scope, path->arg);
    for (size_t i = 0; expr && i < path->n_indirection; i++) {
        const PgQuery__Node *step = path->indirection[i];
        expr = NODE_IS(step, A_INDICES) ? bind_subscript(scope, location, expr, step->a_indices)
                                        : bind_field(scope->binder, location, expr, step);
    }
    return expr;
}

const struct expr *bind_type_cast(struct scope *scope, const PgQuery__TypeCast *cast, bool or_null)
{
    struct binder *binder = scope->binder;
    int location = cast->location >= 0 ? cast->location : cast->type_name->location;
    struct type type;
    if (!bind_type(binder, cast->type_name, &type))
        return NULL;

    const struct expr *operand;
    const char *unit = type_interval_unit(cast->type_name);
    if (!unit)
        operand = bind_expression(scope, cast->arg);
    else if (*unit && tree_string(cast->arg))
        operand = compose_text(binder,
                               arena_printf(binder->arena, "%s %s", tree_string(cast->arg), unit));
    else
        return binder_fail(binder, location, "write the units in quotes: INTERVAL '1 day 2 hours'");
    if (!operand)
        return NULL;
    const struct expr *expr = expr_cast(&binder->context, operand, type, or_null, binder->error);
    return expr ? expr : binder_locate(binder, location);
}

static const struct expr *bind_case(struct scope *scope, const PgQuery__CaseExpr *choice)
{
    struct binder *binder = scope->binder;
    const struct expr *subject = choice->arg ? bind_expression(scope, choice->arg) : NULL;
    if (choice->arg && !subject)
        return NULL;

    struct expr_list args = {0};
    for (size_t i = 0; i < choice->n_args; i++) {
        const PgQuery__CaseWhen *when = choice->args[i]->case_when;
        const struct expr *test = subject ? compose_binary(binder, when->location, "=", subject,
                                                           bind_expression(scope, when->expr))
                                          : bind_boolean(scope, when->expr);
        expr_list_append(binder->arena, &args, test);
        if (!test || !bind_each(scope, &when->result, 1, &args))
            return NULL;
    }
    expr_list_append(binder->arena, &args,
                     choice->defresult ? bind_expression(scope, choice->defresult)
                                       : expr_null(binder->arena, type_of(TYPE_NULL)));
    return compose_call(binder, choice->location, "case", args.items, args.count);
}

static const struct expr *bind_logic(struct scope *scope, const PgQuery__BoolExpr *logic)
{
    static const char *const NAMES[] = {[PG_QUERY__BOOL_EXPR_TYPE__AND_EXPR] = "and",
                                        [PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR] = "or",
                                        [PG_QUERY__BOOL_EXPR_TYPE__NOT_EXPR] = "not"};
    struct expr_list operands = {0};
    for (size_t i = 0; i < logic->n_args; i++) {
        const struct expr *operand = bind_boolean(scope, logic->args[i]);
        if (!operand)
            return NULL;
        expr_list_append(scope->binder->arena, &operands, operand);
    }
    return compose_call(scope->binder, logic->location, NAMES[logic->boolop], operands.items,
                        operands.count);
}

static const struct expr *bind_truth_test(struct scope *scope, const PgQuery__BooleanTest *test)
{
    struct binder *binder = scope->binder;
    const struct expr *operand = bind_boolean(scope, test->arg);
    const struct expr *yes = compose_boolean(binder, true), *no = compose_boolean(binder, false);
    switch (test->booltesttype) {
    case PG_QUERY__BOOL_TEST_TYPE__IS_TRUE:
        return compose_binary(binder, test->location, "is_not_distinct_from", operand, yes);
    case PG_QUERY__BOOL_TEST_TYPE__IS_NOT_TRUE:
        return compose_binary(binder, test->location, "is_distinct_from", operand, yes);
    case PG_QUERY__BOOL_TEST_TYPE__IS_FALSE:
        return compose_binary(binder, test->location, "is_not_distinct_from", operand, no);
    case PG_QUERY__BOOL_TEST_TYPE__IS_NOT_FALSE:
        return compose_binary(binder, test->location, "is_distinct_from", operand, no);
    case PG_QUERY__BOOL_TEST_TYPE__IS_UNKNOWN:
        return compose_unary(binder, test->location, "is_null", operand);
    default:
        return compose_unary(binder, test->location, "is_not_null", operand);
    }
}

static const struct expr *bind_null_test(struct scope *scope, const PgQuery__NullTest *test)
{
    bool is_null = test->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NULL;
    return compose_unary(scope->binder, test->location, is_null ? "is_null" : "is_not_null",
                         bind_expression(scope, test->arg));
}

static const struct expr *bind_min_max(struct scope *scope, const PgQuery__MinMaxExpr *call)
{
    const char *name = call->op == PG_QUERY__MIN_MAX_OP__IS_GREATEST ? "greatest" : "least";
    return bind_named_call(scope, call->location, name, call->args, call->n_args);
}

static const struct expr *bind_node(struct scope *scope, const PgQuery__Node *node)
{
    switch (node->node_case) {
    case NODE_CASE(A_CONST):
        return bind_literal(scope->binder, node->a_const);
    case NODE_CASE(COLUMN_REF):
        return bind_column(scope, node->column_ref);
    case NODE_CASE(A_INDIRECTION):
        return bind_indirection(scope, node->a_indirection);
    case NODE_CASE(A_EXPR):
        return bind_operator(scope, node->a_expr);
    case NODE_CASE(FUNC_CALL):
        return bind_call(scope, node);
    case NODE_CASE(SQLVALUE_FUNCTION):
        return bind_clock(scope, node);
    case NODE_CASE(SUB_LINK):
        return bind_subquery(scope, node);
    case NODE_CASE(TYPE_CAST):
        return bind_type_cast(scope, node->type_cast, false);
    case NODE_CASE(CASE_EXPR):
        return bind_case(scope, node->case_expr);
    case NODE_CASE(BOOL_EXPR):
        return bind_logic(scope, node->bool_expr);
    case NODE_CASE(BOOLEAN_TEST):
        return bind_truth_test(scope, node->boolean_test);
    case NODE_CASE(NULL_TEST):
        return bind_null_test(scope, node->null_test);
    case NODE_CASE(MIN_MAX_EXPR):
        return bind_min_max(scope, node->min_max_expr);
    case NODE_CASE(COALESCE_EXPR):
        return bind_named_call(scope, node->coalesce_expr->location, "coalesce",
                               node->coalesce_expr->args, node->coalesce_expr->n_args);
    case NODE_CASE(A_ARRAY_EXPR):
        return bind_named_call(scope, node->a_array_expr->location, "list_value",
                               node->a_array_expr->elements, node->a_array_expr->n_elements);
    case NODE_CASE(ROW_EXPR):
        return binder_fail(scope->binder, tree_location(node),
                           "(a, b) is not a value; compare or select the columns one by one");
    case NODE_CASE(COLLATE_CLAUSE):
        return binder_fail(scope->binder, tree_location(node),
                           "there are no collations; to ignore case, write lower(text)");
    case NODE_CASE(NAMED_ARG_EXPR):
        return binder_fail(scope->binder, tree_location(node),
                           "arguments go by position; remove the name");
    default:
        return binder_fail(scope->binder, tree_location(node),
                           "this kind of expression is not supported");
    }
}

const struct expr *bind_expression(struct scope *scope, const PgQuery__Node *node)
{
    struct binder *binder = scope->binder;
    if (!binder_add_terms(binder, 1))
        return NULL;
    /* Aliases nest expressions in ways that the check of the tokens cannot see. */
    if (binder->depth == EXPR_DEPTH_MAX)
        return binder_fail(binder, tree_location(node),
                           "this expression is more than %d deep once its aliases are written out",
                           EXPR_DEPTH_MAX);

    binder->depth++;
    const struct expr *expr = scope_recall(scope, node);
    if (!expr)
        expr = aggregation_match_key(scope, node);
    if (!expr)
        expr = bind_node(scope, node);
    binder->depth--;
    return expr;
}

const struct expr *bind_boolean(struct scope *scope, const PgQuery__Node *node)
{
    const struct expr *expr = bind_expression(scope, node);
    if (!expr || expr->type.id == TYPE_BOOLEAN)
        return expr;
    if (expr->type.id != TYPE_NULL && expr->kind != EXPR_CONSTANT && !type_is_number(expr->type))
        return binder_fail(scope->binder, tree_location(node),
                           "a condition must be BOOLEAN, and this is %s; compare it with a value",
                           type_name(expr->type).text);
    return compose_cast(scope->binder, tree_location(node), expr, type_of(TYPE_BOOLEAN));
}

bool bind_each(struct scope *scope, PgQuery__Node *const *nodes, size_t count,
               struct expr_list *out)
{
    for (size_t i = 0; i < count; i++) {
        const struct expr *expr = bind_expression(scope, nodes[i]);
        if (!expr)
            return false;
        expr_list_append(scope->binder->arena, out, expr);
    }
    return true;
}

bool bind_direction(struct binder *binder, const PgQuery__SortBy *sort, struct direction *out)
{
    if (sort->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_USING)
        return binder_fail(binder, sort->location, "write ASC or DESC in place of USING");
    out->descending = sort->sortby_dir == PG_QUERY__SORT_BY_DIR__SORTBY_DESC;
    out->nulls_first = sort->sortby_nulls == PG_QUERY__SORT_BY_NULLS__SORTBY_NULLS_FIRST;
    return true;
}

bool bind_sort_list(struct scope *scope, PgQuery__Node *const *nodes, size_t count,
                    struct expr_list *out, const struct direction **directions)
{
    struct direction *list = arena_array(scope->binder->arena, count, sizeof *list);
    *directions = list;
    for (size_t i = 0; i < count; i++) {
        const PgQuery__SortBy *sort = nodes[i]->sort_by;
        if (!bind_direction(scope->binder, sort, &list[i]) ||
            !bind_each(scope, &sort->node, 1, out))
            return false;
    }
    return true;
}
