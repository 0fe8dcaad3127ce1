#include "sql/binder/condition.h"

#include "sql/binder/clock.h"
#include "sql/binder/expression.h"
#include "sql/binder/subquery.h"

void conditions_add(struct binder *binder, struct conditions *list, struct condition condition)
{
    list->items = arena_extend(binder->arena, list->items, list->count, sizeof condition);
    list->items[list->count++] = condition;
}

static bool bind_part(struct scope *scope, const PgQuery__Node *node, struct conditions *out)
{
    if (subquery_is_semi_join(node))
        return bind_semi_join(scope, node);
    bool gated;
    if (!clock_bind_gates(scope, node, out, &gated))
        return false;
    if (gated)
        return true;
    const struct expr *expr = bind_boolean(scope, node);
    /* BETWEEN, for one, gives an AND that was not written. */
    struct expr_list terms = conjuncts_of(scope->binder->arena, expr);
    for (size_t i = 0; i < terms.count; i++)
        conditions_add(scope->binder, out,
                       (struct condition){.location = tree_location(node), .expr = terms.items[i]});
    return expr;
}

bool conditions_bind(struct scope *scope, const PgQuery__Node *clause, struct conditions *out,
                     struct postponed *postponed)
{
    if (!clause)
        return true;
    if (NODE_IS(clause, BOOL_EXPR) &&
        clause->bool_expr->boolop == PG_QUERY__BOOL_EXPR_TYPE__AND_EXPR) {
        for (size_t i = 0; i < clause->bool_expr->n_args; i++) {
            if (!conditions_bind(scope, clause->bool_expr->args[i], out, postponed))
                return false;
        }
        return true;
    }

    bool later = false;
    scope->postpone = postponed ? &later : NULL;
    bool bound = bind_part(scope, clause, out);
    scope->postpone = NULL;
    if (later) {
        postponed->parts = arena_extend(scope->binder->arena, postponed->parts, postponed->count,
                                        sizeof *postponed->parts);
        postponed->parts[postponed->count++] = (struct postponed_part){clause, scope->names};
    }
    if (out->count + (postponed ? postponed->count : 0) > SQL_CONDITIONS_MAX)
        return binder_fail(scope->binder, tree_location(clause),
                           "a clause may join at most %d conditions with AND; write NOT IN (...) "
                           "for a long list of values",
                           SQL_CONDITIONS_MAX);
    return bound || later;
}

struct relation conditions_apply(struct binder *binder, struct relation input,
                                 struct conditions conditions)
{
    /* A gate keeps its rows, so it comes after the filters. */
    for (size_t i = 0; i < conditions.count; i++) {
        if (!conditions.items[i].bound.source)
            input = relation_filter(&binder->context, input, conditions.items[i].expr);
    }
    for (size_t i = 0; i < conditions.count; i++) {
        const struct condition *gate = &conditions.items[i];
        if (gate->bound.source)
            input = relation_gate(&binder->context, input, gate->expr, gate->kind, gate->bound);
    }
    return input;
}

bool conditions_filter(struct scope *scope, const PgQuery__Node *clause)
{
    struct conditions conditions = {0};
    if (!conditions_bind(scope, clause, &conditions, NULL))
        return false;
    scope->relation = conditions_apply(scope->binder, scope->relation, conditions);
    return binder_check_size(scope->binder, tree_location(clause), scope->relation);
}
