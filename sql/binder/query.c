#include "sql/binder/query.h"

#include "sql/binder/aggregation.h"
#include "sql/binder/condition.h"
#include "sql/binder/expression.h"
#include "sql/binder/from.h"
#include "sql/binder/output.h"
#include "sql/binder/targets.h"

static bool is_taken(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (same_name(names[i], name))
            return true;
    }
    return false;
}

struct rows query_table(struct binder *binder, const struct query *query)
{
    struct rows rows = query->rows;
    rows.relation = compose_prefix(binder, rows.relation, query->visible_count);
    rows.names = arena_array(binder->arena, query->visible_count, sizeof(char *));
    for (size_t i = 0; i < query->visible_count; i++) {
        const char *name = query->rows.names[i];
        size_t repeats = 0;
        for (size_t j = 0; j < i; j++)
            repeats += same_name(query->rows.names[j], name);
        rows.names[i] = name;
        for (size_t suffix = repeats ? repeats : 1; is_taken(rows.names, i, rows.names[i]);
             suffix++)
            rows.names[i] = arena_printf(binder->arena, "%s_%zu", name, suffix);
    }
    return rows;
}

bool query_rename(struct binder *binder, int location, PgQuery__Node *const *aliases,
                  size_t alias_count, size_t column_count, const char ***names)
{
    if (alias_count > column_count)
        return binder_fail(binder, location, "this has %zu column%s, but is given %zu names",
                           column_count, plural(column_count), alias_count);
    *names = arena_copy(binder->arena, *names, column_count * sizeof(char *));
    for (size_t i = 0; i < alias_count; i++)
        (*names)[i] = binder_spelling(binder, location, aliases[i]->string->sval);
    return true;
}

bool bind_derived_table(struct binder *binder, const PgQuery__SelectStmt *select,
                        struct scope *outer, struct rows *out)
{
    struct correlation correlation = {.outer = outer, .forbidden = true};
    struct query query;
    if (!bind_query(binder, select, &correlation, false, &query))
        return false;
    *out = query_table(binder, &query);
    return true;
}

static bool declare_ctes(struct scope *scope, const PgQuery__WithClause *with)
{
    struct binder *binder = scope->binder;
    if (with->recursive)
        return binder_fail(binder, with->location,
                           "WITH RECURSIVE is not supported; write one join for each level");
    if (with->n_ctes > SQL_STATEMENTS_MAX)
        return binder_fail(binder, with->location, "a WITH may name at most %d queries",
                           SQL_STATEMENTS_MAX);

    const struct catalog *outside = binder->catalog;
    for (size_t i = 0; i < with->n_ctes; i++) {
        const PgQuery__CommonTableExpr *cte = with->ctes[i]->common_table_expr;
        for (const struct catalog *entry = binder->catalog; entry != outside;
             entry = entry->earlier) {
            if (same_name(entry->name, cte->ctename))
                return binder_fail(binder, cte->location, "this WITH names \"%s\" twice",
                                   entry->name);
        }
        if (!NODE_IS(cte->ctequery, SELECT_STMT))
            return binder_fail(binder, cte->location, "a WITH can only name a SELECT");
        struct rows rows;
        if (!bind_derived_table(binder, cte->ctequery->select_stmt, scope, &rows) ||
            !query_rename(binder, cte->location, cte->aliascolnames, cte->n_aliascolnames,
                          rows.relation.column_count, &rows.names))
            return false;
        binder_declare(binder, binder_spelling(binder, cte->location, cte->ctename), rows);
    }
    return true;
}

/* Casts each column to one type in all the lists, which have the same length. */
static bool unify_columns(struct binder *binder, int location, struct expr_list *lists,
                          size_t count)
{
    const struct expr **column = arena_array(binder->arena, count, sizeof(struct expr *));
    for (size_t i = 0; i < lists[0].count; i++) {
        for (size_t j = 0; j < count; j++)
            column[j] = lists[j].items[i];
        if (!expr_unify(&binder->context, column, count, binder->error)) {
            error_prefix(binder->error, "in column %zu, ", i + 1);
            return binder_locate(binder, location);
        }
        for (size_t j = 0; j < count; j++)
            lists[j].items[i] = column[j];
    }
    return true;
}

static bool bind_values(struct scope *scope, struct rows *out)
{
    struct binder *binder = scope->binder;
    const PgQuery__SelectStmt *select = scope->select;
    struct correlation correlation = {.outer = scope, .forbidden = true};
    struct scope constants = scope_create(binder, &correlation, "VALUES");

    size_t count = select->n_values_lists;
    struct expr_list *rows = arena_array(binder->arena, count, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        const PgQuery__List *row = select->values_lists[i]->list;
        if (!bind_each(&constants, row->items, row->n_items, &rows[i]))
            return false;
        if (row->n_items != rows[0].count || row->n_items > SQL_COLUMNS_MAX)
            return binder_fail(binder, tree_location(row->items[0]),
                               "the rows of VALUES need the same number of columns, at most %d",
                               SQL_COLUMNS_MAX);
    }
    if (!unify_columns(binder, tree_location(select->values_lists[0]), rows, count))
        return false;

    struct relation unit = relation_unit(&binder->context);
    struct relation *inputs = arena_array(binder->arena, count, sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        inputs[i] = compose_project(binder, unit, rows[i]);
    out->relation = count == 1 ? inputs[0] : relation_union(&binder->context, inputs, count);
    out->names = arena_array(binder->arena, rows[0].count, sizeof(char *));
    for (size_t i = 0; i < rows[0].count; i++)
        out->names[i] = arena_printf(binder->arena, "col%zu", i);
    return true;
}

static struct relation distinct_rows(struct binder *binder, struct relation input)
{
    return compose_distinct(binder, input, compose_columns(binder, input, 0, input.column_count));
}

static bool combine_sets(struct binder *binder, int location, const PgQuery__SelectStmt *select,
                         const struct relation *sides, struct relation *out)
{
    if (select->op == PG_QUERY__SET_OPERATION__SETOP_UNION) {
        *out = relation_union(&binder->context, sides, 2);
        if (!select->all)
            *out = distinct_rows(binder, *out);
        return true;
    }
    if (select->all)
        return binder_fail(binder, location,
                           "INTERSECT ALL and EXCEPT ALL are not supported; remove ALL, or count "
                           "each side's rows and join the counts");

    struct relation left = distinct_rows(binder, sides[0]);
    struct relation right =
        compose_append(binder, distinct_rows(binder, sides[1]), compose_boolean(binder, true));
    struct relation both =
        compose_lookup(binder, left, compose_columns(binder, left, 0, left.column_count), right);
    bool intersects = select->op == PG_QUERY__SET_OPERATION__SETOP_INTERSECT;
    const struct expr *test =
        compose_unary(binder, location, intersects ? "is_not_null" : "is_null",
                      compose_last_column(binder, both));
    if (test)
        *out = compose_prefix(binder, relation_filter(&binder->context, both, test),
                              left.column_count);
    return test;
}

static bool bind_set_operation(struct scope *scope, struct rows *out)
{
    struct binder *binder = scope->binder;
    const PgQuery__SelectStmt *select = scope->select, *second = select->rarg;
    while (second->larg)
        second = second->larg;
    int location = second->n_target_list ? tree_location(second->target_list[0]) : -1;

    struct rows sides[2];
    struct expr_list columns[2];
    for (size_t i = 0; i < 2; i++) {
        if (!bind_derived_table(binder, i ? select->rarg : select->larg, scope, &sides[i]))
            return false;
        columns[i] = compose_columns(binder, sides[i].relation, 0, sides[i].relation.column_count);
        scope_note_table(scope, sides[i].timed_table);
    }
    if (columns[0].count != columns[1].count)
        return binder_fail(binder, location,
                           "this query has %zu columns, and the one that it is combined with has "
                           "%zu; add NULL for those that one of them lacks",
                           columns[1].count, columns[0].count);
    if (!unify_columns(binder, location, columns, 2))
        return false;
    for (size_t i = 0; !select->all && i < columns[0].count; i++) {
        if (!compose_require_hashable(binder, location, columns[0].items[i]))
            return false;
    }

    struct relation inputs[] = {compose_project(binder, sides[0].relation, columns[0]),
                                compose_project(binder, sides[1].relation, columns[1])};
    out->names = sides[0].names;
    return combine_sets(binder, location, select, inputs, &out->relation);
}

/* VALUES or a set operation, as if by SELECT * from it. */
static bool bind_composite(struct scope *scope)
{
    struct binder *binder = scope->binder;
    struct rows rows = {0};
    if (!(scope->select->larg ? bind_set_operation(scope, &rows) : bind_values(scope, &rows)) ||
        !binder_check_size(binder, -1, rows.relation))
        return false;

    size_t first = scope_domain(scope).count;
    scope->relation = rows.relation;
    if (first > 0)
        scope->relation = relation_join(&binder->context, scope->correlation->domain, rows.relation,
                                        NULL, 0, false);
    scope->base = scope->relation;
    for (size_t i = 0; i < rows.relation.column_count; i++) {
        const struct expr *column = relation_column(&binder->context, scope->relation, first + i);
        names_add(binder, &scope->names, (struct name){NULL, rows.names[i], column, false});
    }
    targets_add_all(scope, -1);
    return true;
}

/* Returns the scope that the select list is bound in. */
static struct scope *bind_rows(struct scope *scope)
{
    const PgQuery__SelectStmt *select = scope->select;
    if (select->into_clause || select->n_locking_clause)
        return binder_fail(scope->binder, -1, "a view only reads; remove INTO or FOR UPDATE");
    if (select->with_clause && !declare_ctes(scope, select->with_clause))
        return NULL;
    if (select->larg || select->n_values_lists)
        return bind_composite(scope) ? scope : NULL;

    if (!bind_from_and_where(scope))
        return NULL;
    if (!aggregation_is_needed(scope))
        return scope;
    struct scope *grouped = bind_aggregation(scope);
    if (!grouped || !conditions_filter(grouped, select->having_clause))
        return NULL;
    grouped->base = grouped->relation;
    return grouped;
}

bool bind_query(struct binder *binder, const PgQuery__SelectStmt *select,
                struct correlation *correlation, bool is_view, struct query *out)
{
    const struct catalog *catalog = binder->catalog;
    struct scope scope = scope_create(binder, correlation, "FROM");
    scope.select = select;
    struct scope *rows = bind_rows(&scope);
    bool ok = rows && bind_output(rows, is_view, out);
    binder->catalog = catalog;
    return ok;
}
