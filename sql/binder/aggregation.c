#include "sql/binder/aggregation.h"

#include "sql/binder/aggregate_functions.h"
#include "sql/binder/clock.h"
#include "sql/binder/expression.h"
#include "sql/binder/targets.h"

typedef bool node_test(const PgQuery__Node *node, void *argument);

struct collector {
    struct scope *input, *output;
    struct grouping grouping;
};

static bool is_aggregate(const PgQuery__Node *node, void *unused)
{
    (void)unused;
    const char *name = tree_function(node);
    return name && !node->func_call->over && aggregate_function_exists(name);
}

static bool find_in_list(PgQuery__Node *const *nodes, size_t count, node_test *test, void *argument)
{
    for (size_t i = 0; i < count; i++) {
        if (tree_find(nodes[i], test, argument))
            return true;
    }
    return false;
}

/* Searches the clauses that are computed after grouping. */
static bool find_after_grouping(const struct scope *scope, node_test *test, void *argument)
{
    for (size_t i = 0; i < scope->target_count; i++) {
        struct target *target = &scope->targets[i];
        target->binding = true;
        bool found = tree_find(target->node, test, argument);
        target->binding = false;
        if (found)
            return true;
    }
    const PgQuery__SelectStmt *select = scope->select;
    return tree_find(select->having_clause, test, argument) ||
           find_in_list(select->sort_clause, select->n_sort_clause, test, argument) ||
           find_in_list(select->distinct_clause, select->n_distinct_clause, test, argument) ||
           find_in_list(select->window_clause, select->n_window_clause, test, argument);
}

bool aggregation_is_needed(const struct scope *scope)
{
    return scope->select->n_group_clause || scope->select->having_clause ||
           find_after_grouping(scope, is_aggregate, NULL);
}

/* In SQL, such an aggregate would belong to the outer query. */
static bool reads_only_outer_columns(const struct scope *scope, struct expr_list args)
{
    size_t domain = scope_domain(scope).count;
    bool outer = false, inner = false;
    for (size_t i = 0; i < args.count; i++) {
        outer |= compose_reads(args.items[i], 0, domain);
        inner |= compose_reads(args.items[i], domain, SIZE_MAX);
    }
    return outer && !inner;
}

static bool bind_arguments(struct scope *scope, const PgQuery__FuncCall *call,
                           struct aggregate_call *out)
{
    struct expr_list args = {0}, order = {0};
    if (!bind_each(scope, call->args, call->n_args, &args) ||
        !bind_sort_list(scope, call->agg_order, call->n_agg_order, &order, &out->directions))
        return false;
    if (reads_only_outer_columns(scope, args))
        return binder_fail(scope->binder, call->location,
                           "this aggregate reads only the outer query's columns; compute it there");
    out->args = args.items;
    out->arg_count = args.count;
    out->order = order.items;
    out->order_count = order.count;
    out->filter = call->agg_filter ? bind_boolean(scope, call->agg_filter) : NULL;
    return out->filter || !call->agg_filter;
}

const struct expr *bind_aggregate(struct scope *scope, const PgQuery__FuncCall *call,
                                  struct grouping *grouping)
{
    struct binder *binder = scope->binder;
    struct aggregate_call bound = {.name = tree_last_name(call->funcname, call->n_funcname),
                                   .distinct = call->agg_distinct};
    if (call->agg_within_group)
        return binder_fail(binder, call->location,
                           "there is no WITHIN GROUP; write mode(x) or quantile_cont(x, 0.5), or "
                           "put ORDER BY inside the call");
    if (grouping->key_count + grouping->aggregate_count >= SQL_WIDTH_MAX)
        return binder_fail(binder, call->location, "a query may have at most %d aggregates",
                           SQL_WIDTH_MAX);
    if (same_name(bound.name, "decayed_sum") &&
        !clock_stream_table(scope, call->location, &bound.clock_table))
        return NULL;

    const char *clause = scope->clause;
    bool allows_windows = scope->allows_windows;
    scope->clause = "the argument of an aggregate";
    scope->allows_windows = false;
    bool ok = bind_arguments(scope, call, &bound);
    scope->clause = clause;
    scope->allows_windows = allows_windows;
    if (!ok)
        return NULL;

    const struct expr *value =
        aggregate_function_bind(&binder->context, grouping, &bound, binder->error);
    return value ? value : binder_locate(binder, call->location);
}

/* Stops the search by returning true when a call fails. */
static bool collect_aggregate(const PgQuery__Node *node, void *argument)
{
    struct collector *collector = argument;
    if (!is_aggregate(node, NULL))
        return false;
    const struct expr *value =
        bind_aggregate(collector->input, node->func_call, &collector->grouping);
    scope_remember(collector->output, node, value);
    return !value;
}

static bool bind_key(struct scope *input, const PgQuery__Node *node, struct scope *output)
{
    struct binder *binder = input->binder;
    if (NODE_IS(node, GROUPING_SET)) {
        return node->grouping_set->kind == PG_QUERY__GROUPING_SET_KIND__GROUPING_SET_EMPTY ||
               binder_fail(binder, tree_location(node),
                           "there is no ROLLUP, CUBE or GROUPING SETS; write one SELECT for each "
                           "grouping, joined by UNION ALL");
    }
    if (NODE_IS(node, ROW_EXPR)) {
        for (size_t i = 0; i < node->row_expr->n_args; i++) {
            if (!bind_key(input, node->row_expr->args[i], output))
                return false;
        }
        return true;
    }

    struct target *target = NULL;
    const char *name = tree_bare_name(node);
    if ((!name || !scope_has_column(input, name)) && !targets_find(input, node, &target))
        return false;
    const struct expr *key =
        target ? scope_bind_target(input, target) : bind_expression(input, node);
    if (!key || !compose_require_key(binder, tree_location(node), key, "grouped by"))
        return false;
    if (output->keys.count == SQL_COLUMNS_MAX)
        return binder_fail(binder, tree_location(node), "GROUP BY may have at most %d keys",
                           SQL_COLUMNS_MAX);

    expr_list_intern(binder->arena, &output->keys, 0, key);
    output->has_computed_keys |= key->kind != EXPR_COLUMN;
    if (target && target->node)
        scope_remember(output, target->node, scope_group_key(output, key));
    return true;
}

static bool is_count(enum aggregate_kind kind)
{
    return kind == AGGREGATE_ROWS || kind == AGGREGATE_COUNT || kind == AGGREGATE_TOTAL ||
           kind == AGGREGATE_COUNT_DISTINCT || kind == AGGREGATE_APPROX_DISTINCT;
}

/* A correlated subquery with no GROUP BY gives a row even for outer values that match nothing. */
static bool add_empty_groups(struct scope *scope, const struct grouping *grouping)
{
    struct binder *binder = scope->binder;
    struct expr_list columns = scope_domain(scope);
    struct relation all =
        compose_lookup(binder, scope->correlation->domain, columns, scope->relation);
    for (size_t i = 0; i < grouping->aggregate_count; i++) {
        const struct expr *value =
            relation_column(&binder->context, all, 2 * scope->keys.count + i);
        if (is_count(grouping->aggregates[i].kind))
            value = compose_binary(binder, -1, "coalesce", value, compose_bigint(binder, 0));
        if (!value)
            return false;
        expr_list_append(binder->arena, &columns, value);
    }
    scope->relation = compose_project(binder, all, columns);
    return true;
}

struct scope *bind_aggregation(struct scope *input)
{
    struct binder *binder = input->binder;
    const PgQuery__SelectStmt *select = input->select;
    struct scope *output = arena_array(binder->arena, 1, sizeof *output);
    *output = scope_create(binder, input->correlation, "HAVING");
    output->ungrouped = input;
    output->names = input->names;
    output->select = select;
    output->targets = input->targets;
    output->target_count = input->target_count;

    output->keys = scope_domain(input);
    size_t domain_count = output->keys.count;
    input->clause = "GROUP BY";
    bool has_keys = false;
    for (size_t i = 0; i < select->n_group_clause; i++) {
        if (!bind_key(input, select->group_clause[i], output))
            return NULL;
        has_keys |= !NODE_IS(select->group_clause[i], GROUPING_SET);
    }

    struct collector collector = {
        input, output, {.keys = output->keys.items, .key_count = output->keys.count}};
    if (find_after_grouping(input, collect_aggregate, &collector))
        return NULL;
    output->relation = relation_group(&binder->context, input->relation, &collector.grouping);
    if (domain_count > 0 && !has_keys && !add_empty_groups(output, &collector.grouping))
        return NULL;
    output->base = output->relation;
    output->timed_table = input->timed_table;
    output->uses_instants = input->uses_instants;
    return binder_check_size(binder, -1, output->relation) ? output : NULL;
}

const struct expr *aggregation_match_key(struct scope *scope, const PgQuery__Node *node)
{
    if (!scope->has_computed_keys || !tree_has_column(node) || tree_has_subquery(node) ||
        tree_find(node, is_aggregate, NULL))
        return NULL;
    const struct expr *ungrouped = bind_expression(scope->ungrouped, node);
    return ungrouped ? scope_group_key(scope, ungrouped) : NULL;
}
