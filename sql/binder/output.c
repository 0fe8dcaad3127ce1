#include "sql/binder/output.h"

#include "sql/binder/expression.h"
#include "sql/binder/targets.h"
#include "sql/binder/window.h"

struct output {
    struct scope *scope;
    struct binder *binder;
    const PgQuery__SelectStmt *select;
    struct query *query;
    size_t first;             /* where the select list starts */
    struct expr_list columns; /* over the scope */
};

static bool is_plain_distinct(const PgQuery__SelectStmt *select)
{
    return select->n_distinct_clause > 0 &&
           tree_case(select->distinct_clause[0]) == PG_QUERY__NODE__NODE__NOT_SET;
}

static bool bind_select_list(struct output *output)
{
    struct scope *scope = output->scope;
    const char **names = arena_array(output->binder->arena, scope->target_count, sizeof(char *));
    for (size_t i = 0; i < scope->target_count; i++) {
        const struct expr *expr = scope_bind_target(scope, &scope->targets[i]);
        if (!expr)
            return false;
        expr_list_append(output->binder->arena, &output->columns, expr);
        names[i] = scope->targets[i].name;
    }
    output->query->rows.names = names;
    output->query->visible_count = scope->target_count;
    return true;
}

/* The column that an item of ORDER BY or DISTINCT ON means. It is added if it is not selected. */
static bool find_column(struct output *output, const PgQuery__Node *node, size_t *out)
{
    struct target *target;
    if (!targets_find(output->scope, node, &target))
        return false;
    if (target) {
        *out = output->first + (size_t)(target - output->scope->targets);
        return true;
    }
    if (NODE_IS(node, A_CONST))
        return binder_fail(output->binder, tree_location(node),
                           "a constant orders nothing; write a column's name without single "
                           "quotes, or its position");
    if (output->columns.count >= SQL_WIDTH_MAX)
        return binder_fail(output->binder, tree_location(node),
                           "a query may work on at most %d columns", SQL_WIDTH_MAX);

    const struct expr *expr = bind_expression(output->scope, node);
    if (expr)
        *out = expr_list_intern(output->binder->arena, &output->columns, 0, expr);
    return expr;
}

static bool bind_order(struct output *output)
{
    const PgQuery__SelectStmt *select = output->select;
    struct query *query = output->query;
    query->order = arena_array(output->binder->arena, select->n_sort_clause, sizeof *query->order);
    query->order_count = select->n_sort_clause;
    for (size_t i = 0; i < select->n_sort_clause; i++) {
        const PgQuery__SortBy *sort = select->sort_clause[i]->sort_by;
        if (!bind_direction(output->binder, sort, &query->order[i].direction) ||
            !find_column(output, sort->node, &query->order[i].column))
            return false;
        if (is_plain_distinct(select) &&
            query->order[i].column >= output->first + query->visible_count)
            return binder_fail(output->binder, tree_location(sort->node),
                               "with DISTINCT, ORDER BY can only use what is selected; add this "
                               "to the select list");
    }
    return true;
}

/* Fills `partition` with references to the finished output's columns. */
static bool bind_distinct_on(struct output *output, struct expr_list *partition)
{
    for (size_t i = 0; i < output->select->n_distinct_clause; i++) {
        const PgQuery__Node *node = output->select->distinct_clause[i];
        size_t column = 0;
        if (!find_column(output, node, &column))
            return false;
        const struct expr *expr = output->columns.items[column];
        if (!compose_require_key(output->binder, tree_location(node), expr, "grouped by"))
            return false;
        expr_list_append(output->binder->arena, partition,
                         expr_column(output->binder->arena, column, expr->type));
    }
    return true;
}

static bool filter_number(struct binder *binder, struct relation *ranked, const char *comparison,
                          int64_t bound)
{
    const struct expr *condition =
        compose_binary(binder, -1, comparison, compose_last_column(binder, *ranked),
                       compose_bigint(binder, bound));
    if (condition)
        *ranked = relation_filter(&binder->context, *ranked, condition);
    return condition;
}

/* Keeps the rows of each partition that the query's order numbers above `skipped`, up to `last`. */
static bool keep_numbers(struct output *output, enum rank_kind kind, struct expr_list partition,
                         int64_t skipped, int64_t last)
{
    struct binder *binder = output->binder;
    struct query *query = output->query;
    struct relation input = query->rows.relation;
    struct expr_list order = {0};
    struct direction *directions =
        arena_array(binder->arena, query->order_count, sizeof *directions);
    for (size_t i = 0; i < query->order_count; i++) {
        expr_list_append(binder->arena, &order,
                         relation_column(&binder->context, input, query->order[i].column));
        directions[i] = query->order[i].direction;
    }

    /* Two outer columns may stand for one value, which must be one key to be known as such. */
    struct expr_list values = {0}, keys = {0};
    for (size_t i = 0; i < partition.count; i++) {
        const struct expr *value = input.columns[partition.items[i]->column];
        if (expr_list_intern(binder->arena, &values, 0, value) == keys.count)
            expr_list_append(binder->arena, &keys, partition.items[i]);
    }

    struct ranking ranking = {kind, keys.items, keys.count, order.items, directions, order.count};
    struct relation ranked = relation_rank(&binder->context, input, &ranking);
    if ((last != NO_LIMIT && !filter_number(binder, &ranked, "<=", last)) ||
        (skipped > 0 && !filter_number(binder, &ranked, ">", skipped)))
        return false;
    query->rows.relation = compose_prefix(binder, ranked, input.column_count);
    return true;
}

/* Leaves `*out` alone if there is no clause, or it is NULL. */
static bool bind_count(struct binder *binder, const PgQuery__Node *node, const char *clause,
                       int64_t *out)
{
    if (!node)
        return true;
    struct scope constants = scope_create(binder, NULL, clause);
    int location = tree_location(node);
    const struct expr *count =
        compose_cast(binder, location, bind_expression(&constants, node), type_of(TYPE_BIGINT));
    if (!count)
        return false;
    if (count->kind != EXPR_CONSTANT || (!count->constant.is_null && count->constant.integer < 0))
        return binder_fail(binder, location, "%s must be a number that is not negative", clause);
    if (!count->constant.is_null)
        *out = count->constant.integer;
    return true;
}

static bool bind_limit(struct output *output)
{
    const PgQuery__SelectStmt *select = output->select;
    int64_t count = NO_LIMIT, skipped = 0;
    if (!bind_count(output->binder, select->limit_count, "LIMIT", &count) ||
        !bind_count(output->binder, select->limit_offset, "OFFSET", &skipped))
        return false;
    if (count == NO_LIMIT && skipped == 0)
        return true;

    bool with_ties = select->limit_option == PG_QUERY__LIMIT_OPTION__LIMIT_OPTION_WITH_TIES;
    if (with_ties && skipped > 0)
        return binder_fail(output->binder, tree_location(select->limit_offset),
                           "WITH TIES cannot have an OFFSET; filter on rank() in a subquery");

    /* A limit over all the groups makes one board of them. */
    output->query->identity.group = (struct column_list){0};
    return keep_numbers(output, with_ties ? RANK_RANK : RANK_ROW_NUMBER,
                        scope_domain(output->scope), skipped,
                        count > NO_LIMIT - skipped ? NO_LIMIT : skipped + count);
}

bool bind_output(struct scope *scope, bool is_view, struct query *out)
{
    struct binder *binder = scope->binder;
    const PgQuery__SelectStmt *select = scope->select;
    struct output output = {scope, binder, select, out, 0, scope_domain(scope)};
    output.first = output.columns.count;
    *out = (struct query){.rows.timed_table = scope->timed_table};
    scope->clause = "the select list";
    scope->allows_windows = true;

    bool distinct = is_plain_distinct(select);
    bool distinct_on = select->n_distinct_clause > 0 && !distinct;
    struct expr_list partition = scope_domain(scope);
    if (!bind_select_list(&output) || !bind_order(&output) ||
        (distinct_on && !bind_distinct_on(&output, &partition)))
        return false;

    for (size_t i = output.first; distinct && i < output.columns.count; i++) {
        if (!compose_require_hashable(binder, tree_location(select->target_list[0]),
                                      output.columns.items[i]))
            return false;
    }

    /* While the rows are still those of the scope, what identifies them can be carried along. */
    bool keeps_rows = !distinct && !distinct_on && !window_has_unnest(scope);
    if (is_view && keeps_rows)
        out->identity = identity_find(binder, scope->relation, &output.columns);

    struct relation *rows = &out->rows.relation;
    *rows = window_finish(scope, output.columns);
    if (!binder_check_size(binder, -1, *rows))
        return false;
    struct expr_list columns = compose_columns(binder, *rows, 0, rows->column_count);
    if (distinct)
        *rows = compose_distinct(binder, *rows, columns);
    if (distinct_on && !keep_numbers(&output, RANK_ROW_NUMBER, partition, 0, 1))
        return false;
    if (is_view && !keeps_rows)
        out->identity = identity_find(binder, *rows, &columns);
    return bind_limit(&output) && binder_check_size(binder, -1, *rows);
}
