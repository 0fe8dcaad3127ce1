#include "sql/binder/subquery.h"

#include "sql/binder/expression.h"
#include "sql/binder/query.h"

#define LINK_CASE(name) PG_QUERY__SUB_LINK_TYPE__##name##_SUBLINK

struct subquery {
    int location;
    struct expr_list outer;   /* the columns of the scope that it reads */
    struct relation relation; /* their values, then its own columns */
    size_t column_count;
    struct expr_list operands; /* the left of IN */
};

static bool bind_select(struct scope *scope, const PgQuery__SubLink *link, struct subquery *out)
{
    struct binder *binder = scope->binder;
    struct correlation correlation = {.outer = scope};
    struct query query;
    while (!bind_query(binder, link->subselect->select_stmt, &correlation, false, &query)) {
        if (!correlation.grew)
            return false;
        correlation.grew = false;
        correlation.domain = compose_distinct(binder, scope_rows_for(scope, correlation.columns),
                                              correlation.columns);
    }
    out->outer = correlation.columns;
    out->column_count = query.visible_count;
    out->relation =
        compose_prefix(binder, query.rows.relation, out->outer.count + out->column_count);
    return true;
}

static bool bind_operands(struct scope *scope, const PgQuery__SubLink *link, struct expr_list *out)
{
    /* The join is made now, and a window function is only computed at the end. */
    bool allows_windows = scope->allows_windows;
    const char *clause = scope->clause;
    scope->allows_windows = false;
    if (allows_windows)
        scope->clause = "the left of IN (SELECT ...)";
    const PgQuery__Node *left = link->testexpr;
    bool ok = NODE_IS(left, ROW_EXPR)
                  ? bind_each(scope, left->row_expr->args, left->row_expr->n_args, out)
                  : bind_each(scope, &link->testexpr, 1, out);
    scope->allows_windows = allows_windows;
    scope->clause = clause;
    return ok;
}

/* Gives each operand and the column that it is compared with one type. */
static bool unify_operands(struct binder *binder, struct subquery *subquery)
{
    struct relation relation = subquery->relation;
    struct expr_list columns = compose_columns(binder, relation, 0, relation.column_count);
    for (size_t i = 0; i < subquery->operands.count; i++) {
        const struct expr **column = &columns.items[subquery->outer.count + i];
        const struct expr *pair[] = {subquery->operands.items[i], *column};
        if (!compose_unify(binder, subquery->location, COERCE_TO_EQUATE, pair) ||
            !compose_require_key(binder, subquery->location, pair[0], "compared"))
            return false;
        subquery->operands.items[i] = pair[0];
        *column = pair[1];
    }
    subquery->relation = compose_project(binder, relation, columns);
    return true;
}

static bool open_subquery(struct scope *scope, const PgQuery__SubLink *link, struct subquery *out)
{
    *out = (struct subquery){.location = link->location};
    if (!scope_require_rows(scope, link->location, "a subquery") ||
        (link->testexpr && !bind_operands(scope, link, &out->operands)) ||
        !bind_select(scope, link, out))
        return false;
    if (link->sub_link_type == LINK_CASE(EXISTS))
        return true;

    size_t wanted = link->testexpr ? out->operands.count : 1;
    if (out->column_count != wanted)
        return binder_fail(scope->binder, link->location,
                           "this subquery must give %zu column%s, and it gives %zu", wanted,
                           plural(wanted), out->column_count);
    return unify_operands(scope->binder, out);
}

/* Joins the scope to the subquery's distinct rows. Returns a column that is true for a match, and
 * NULL in an unmatched row if those are kept. */
static const struct expr *join_matches(struct scope *scope, const struct subquery *subquery,
                                       bool keep_unmatched)
{
    struct binder *binder = scope->binder;
    size_t key_count = subquery->outer.count + subquery->operands.count;
    struct relation matches = compose_distinct(
        binder, subquery->relation, compose_columns(binder, subquery->relation, 0, key_count));
    matches = compose_append(binder, matches, compose_boolean(binder, true));

    struct join_key *keys =
        compose_keys(binder, subquery->outer, matches, subquery->operands.count);
    for (size_t i = subquery->outer.count; i < key_count; i++)
        keys[i] = (struct join_key){subquery->operands.items[i - subquery->outer.count],
                                    relation_column(&binder->context, matches, i), false};
    return scope_extend(
        scope, subquery->location,
        relation_join(&binder->context, scope->relation, matches, keys, key_count, keep_unmatched));
}

/* Returns a column that tells whether the subquery gives a NULL, and is itself NULL if it gives no
 * row at all. Unlike a count, it seldom changes, and each change reaches every outer row. */
static const struct expr *join_has_null(struct scope *scope, const struct subquery *subquery)
{
    struct binder *binder = scope->binder;
    const struct expr *is_null = compose_unary(binder, subquery->location, "is_null",
                                               compose_last_column(binder, subquery->relation));
    if (!is_null)
        return NULL;
    struct expr_list keys = compose_columns(binder, subquery->relation, 0, subquery->outer.count);
    struct grouping grouping = {.keys = keys.items, .key_count = keys.count};
    grouping_add_kind(binder->arena, &grouping, AGGREGATE_MAX, is_null);
    struct relation flags = relation_group(&binder->context, subquery->relation, &grouping);
    return scope_extend(scope, subquery->location,
                        compose_lookup(binder, scope->relation, subquery->outer, flags));
}

static const struct expr *bind_in(struct scope *scope, const struct subquery *subquery)
{
    struct binder *binder = scope->binder;
    int location = subquery->location;
    if (subquery->operands.count > 1)
        return binder_fail(binder, location,
                           "(a, b) IN (SELECT ...) must be a whole condition; write [NOT] EXISTS "
                           "(SELECT 1 FROM ... WHERE x = a AND y = b)");

    const struct expr *matched = join_matches(scope, subquery, true);
    const struct expr *has_null = matched ? join_has_null(scope, subquery) : NULL;
    if (!has_null)
        return NULL;
    const struct expr *is_empty = compose_unary(binder, location, "is_null", has_null);
    const struct expr *is_unknown =
        compose_binary(binder, location, "or", has_null,
                       compose_unary(binder, location, "is_null", subquery->operands.items[0]));
    const struct expr *no = compose_boolean(binder, false);
    const struct expr *branches[] = {matched,    compose_boolean(binder, true),      is_empty, no,
                                     is_unknown, expr_null(binder->arena, no->type), no};
    return compose_call(binder, location, "case", branches, COUNT_OF(branches));
}

static const struct expr *bind_scalar(struct scope *scope, const struct subquery *subquery)
{
    struct binder *binder = scope->binder;
    bool *given = arena_array(binder->arena, subquery->relation.column_count, sizeof *given);
    for (size_t i = 0; i < subquery->outer.count; i++)
        given[i] = true;
    if (!relation_is_unique(subquery->relation, given))
        return binder_fail(binder, subquery->location,
                           "this subquery may give more than one row; use an aggregate such as "
                           "max(), or add ORDER BY ... LIMIT 1");
    return scope_extend(
        scope, subquery->location,
        compose_lookup(binder, scope->relation, subquery->outer, subquery->relation));
}

/* IN is `= ANY`, and NOT IN is `<> ALL`. */
static bool compares_by(const PgQuery__SubLink *link, PgQuery__SubLinkType type, const char *symbol)
{
    return link->sub_link_type == type &&
           (!link->n_oper_name ||
            same_name(tree_last_name(link->oper_name, link->n_oper_name), symbol));
}

static const struct expr *bind_link(struct scope *scope, const PgQuery__SubLink *link)
{
    struct binder *binder = scope->binder;
    struct subquery subquery;
    if (link->sub_link_type == LINK_CASE(ARRAY))
        return binder_fail(binder, link->location,
                           "write (SELECT list(x) FROM ...) in place of ARRAY(SELECT x FROM ...)");
    if (!open_subquery(scope, link, &subquery))
        return NULL;

    if (link->sub_link_type == LINK_CASE(EXPR))
        return bind_scalar(scope, &subquery);
    if (link->sub_link_type == LINK_CASE(EXISTS))
        return compose_unary(binder, link->location, "is_not_null",
                             join_matches(scope, &subquery, true));
    if (compares_by(link, LINK_CASE(ANY), "="))
        return bind_in(scope, &subquery);
    if (compares_by(link, LINK_CASE(ALL), "<>"))
        return compose_unary(binder, link->location, "not", bind_in(scope, &subquery));
    return binder_fail(binder, link->location,
                       "compare with (SELECT min(x) ...) or (SELECT max(x) ...) in place of ANY "
                       "or ALL");
}

const struct expr *bind_subquery(struct scope *scope, const PgQuery__Node *node)
{
    const struct expr *value = bind_link(scope, node->sub_link);
    if (value)
        scope_remember(scope, node, value);
    return value;
}

bool subquery_is_semi_join(const PgQuery__Node *node)
{
    return NODE_IS(node, SUB_LINK) && (node->sub_link->sub_link_type == LINK_CASE(EXISTS) ||
                                       compares_by(node->sub_link, LINK_CASE(ANY), "="));
}

bool bind_semi_join(struct scope *scope, const PgQuery__Node *node)
{
    struct subquery subquery;
    return open_subquery(scope, node->sub_link, &subquery) && join_matches(scope, &subquery, false);
}
