#include "sql/binder/window.h"

#include "sql/binder/aggregate_functions.h"
#include "sql/binder/aggregation.h"
#include "sql/binder/call.h"
#include "sql/binder/expression.h"

/* From FRAMEOPTION_* in PostgreSQL's parsenodes.h. */
enum {
    FRAME_WRITTEN = 0x1,
    FRAME_FROM_START = 0x20,
    FRAME_TO_END = 0x100,
    FRAME_EXCLUDES = 0x38000,
};

struct deferred {
    const struct expr *column;
    const struct expr *list; /* of an unnest(); NULL for a ranking */
    struct ranking ranking;
};

/* An OVER clause, with the WINDOW that it names written out. */
struct window {
    PgQuery__Node *const *partition, *const *order;
    size_t partition_count, order_count;
    int frame;
};

static const char *const RANKINGS[] = {
    [RANK_ROW_NUMBER] = "row_number", [RANK_RANK] = "rank", [RANK_DENSE_RANK] = "dense_rank"};

static const char *const NEIGHBOUR_ADVICE =
    "number the rows with row_number() in a WITH, and join it to itself on a.n = b.n + 1";
static const char *const SHARE_ADVICE =
    "compute it from rank() and count(*) OVER (PARTITION BY ...)";

static const char *refusal_advice(const char *name)
{
    if (same_name(name, "lag") || same_name(name, "lead"))
        return NEIGHBOUR_ADVICE;
    if (same_name(name, "ntile") || same_name(name, "percent_rank") || same_name(name, "cume_dist"))
        return SHARE_ADVICE;
    if (same_name(name, "first_value"))
        return "write arg_min(x, time) OVER (PARTITION BY ...)";
    if (same_name(name, "last_value"))
        return "write arg_max(x, time) OVER (PARTITION BY ...)";
    if (same_name(name, "nth_value"))
        return "keep the rows where row_number() is n, and join them";
    return NULL;
}

static bool find_ranking(const char *name, enum rank_kind *out)
{
    for (size_t kind = 0; kind < COUNT_OF(RANKINGS); kind++) {
        if (same_name(name, RANKINGS[kind])) {
            *out = (enum rank_kind)kind;
            return true;
        }
    }
    return false;
}

bool window_function_exists(const char *name)
{
    enum rank_kind kind;
    return find_ranking(name, &kind) || refusal_advice(name);
}

/* `name` may refer to the first `known` items of the WINDOW clause. */
static bool read_window(struct scope *scope, const PgQuery__WindowDef *definition, const char *name,
                        size_t known, struct window *out)
{
    if (*name) {
        PgQuery__Node *const *named = scope->select->window_clause;
        while (known > 0 && !same_name(named[known - 1]->window_def->name, name))
            known--;
        if (known == 0)
            return binder_fail(scope->binder, definition->location,
                               "there is no WINDOW named \"%s\"", name);
        const PgQuery__WindowDef *base = named[known - 1]->window_def;
        if (!read_window(scope, base, base->refname, known - 1, out))
            return false;
    }
    if (definition->n_partition_clause) {
        out->partition = definition->partition_clause;
        out->partition_count = definition->n_partition_clause;
    }
    if (definition->n_order_clause) {
        out->order = definition->order_clause;
        out->order_count = definition->n_order_clause;
    }
    if (definition->frame_options & FRAME_WRITTEN)
        out->frame = definition->frame_options;
    return true;
}

static const struct expr *defer(struct scope *scope, int location, struct type type,
                                struct deferred deferred)
{
    struct binder *binder = scope->binder;
    deferred.column = scope_extend(
        scope, location, compose_append(binder, scope->relation, expr_null(binder->arena, type)));
    scope->deferred =
        arena_extend(binder->arena, scope->deferred, scope->deferred_count, sizeof deferred);
    scope->deferred[scope->deferred_count++] = deferred;
    return deferred.column;
}

static const struct expr *bind_ranking(struct scope *scope, const PgQuery__FuncCall *call,
                                       enum rank_kind kind, struct window window,
                                       struct expr_list partition)
{
    if (call->n_args || call->agg_filter)
        return binder_fail(scope->binder, call->location, "%s() takes no arguments and no FILTER",
                           RANKINGS[kind]);
    if (scope->deferred_count >= SQL_RANKINGS_MAX)
        return binder_fail(scope->binder, call->location, "a SELECT may have at most %d rankings",
                           SQL_RANKINGS_MAX);
    struct expr_list order = {0};
    struct ranking ranking = {
        .kind = kind, .partition = partition.items, .partition_count = partition.count};
    if (!bind_sort_list(scope, window.order, window.order_count, &order, &ranking.directions))
        return NULL;
    ranking.order = order.items;
    ranking.order_count = order.count;
    return defer(scope, call->location, type_of(TYPE_BIGINT),
                 (struct deferred){.ranking = ranking});
}

static const struct expr *bind_total(struct scope *scope, const PgQuery__FuncCall *call,
                                     struct window window, struct expr_list partition)
{
    struct binder *binder = scope->binder;
    int whole = FRAME_FROM_START | FRAME_TO_END;
    if (window.order_count || (window.frame && (window.frame & (whole | FRAME_EXCLUDES)) != whole))
        return binder_fail(binder, call->over->location,
                           "running and moving frames are not supported, as one late row would "
                           "change all that follow; remove ORDER BY and the frame for a total of "
                           "the partition, or join the groups to themselves ON b.day <= a.day");

    struct grouping grouping = {.keys = partition.items, .key_count = partition.count};
    const struct expr *value = bind_aggregate(scope, call, &grouping);
    if (!value)
        return NULL;

    struct expr_list inputs = {0};
    for (size_t i = 0; i < partition.count; i++)
        expr_list_append(binder->arena, &inputs, partition.items[i]);
    for (size_t i = 0; i < grouping.aggregate_count; i++)
        expr_list_append(binder->arena, &inputs, grouping.arguments[i]);
    struct relation totals =
        relation_group(&binder->context, scope_rows_for(scope, inputs), &grouping);
    return scope_extend(
        scope, call->location,
        compose_lookup(binder, scope->relation, partition, compose_append(binder, totals, value)));
}

static const struct expr *bind_over(struct scope *scope, const PgQuery__FuncCall *call,
                                    const char *name)
{
    const PgQuery__WindowDef *over = call->over;
    struct window window = {0};
    struct expr_list partition = scope_domain(scope);
    if (!read_window(scope, over, *over->name ? over->name : over->refname,
                     scope->select->n_window_clause, &window) ||
        !bind_each(scope, window.partition, window.partition_count, &partition))
        return NULL;
    for (size_t i = 0; i < partition.count; i++) {
        if (!compose_require_key(scope->binder, over->location, partition.items[i], "grouped by"))
            return NULL;
    }

    enum rank_kind kind;
    if (find_ranking(name, &kind))
        return bind_ranking(scope, call, kind, window, partition);
    if (aggregate_function_exists(name))
        return bind_total(scope, call, window, partition);

    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(RANKINGS); i++)
        suggestion_offer(&suggestion, RANKINGS[i]);
    for (size_t i = 0; aggregate_function_name(i); i++)
        suggestion_offer(&suggestion, aggregate_function_name(i));
    return binder_fail(scope->binder, call->location, "there is no window function named \"%s\"%s",
                       name,
                       suggestion_text(&suggestion, scope->binder->arena,
                                       "; use row_number, rank, dense_rank or an aggregate"));
}

static bool require_select_list(struct scope *scope, int location, const char *name)
{
    return scope->allows_windows ||
           binder_fail(scope->binder, location,
                       "%s cannot be used in %s; select it in a subquery, and use that column",
                       name, scope->clause);
}

const struct expr *bind_window(struct scope *scope, const PgQuery__Node *node)
{
    const PgQuery__FuncCall *call = node->func_call;
    const char *name = tree_function(node);
    if (refusal_advice(name))
        return binder_fail(scope->binder, call->location, "%s() is not supported; %s", name,
                           refusal_advice(name));
    if (!require_select_list(scope, call->location, "a window function"))
        return NULL;
    /* Remembered by its OVER, so that an alias for it still meets the check above. */
    const struct expr *value = scope_recall(scope, call->over);
    if (value)
        return value;

    const char *clause = scope->clause;
    scope->clause = "another window function";
    scope->allows_windows = false;
    value = bind_over(scope, call, name);
    scope->allows_windows = true;
    scope->clause = clause;
    scope_remember(scope, call->over, value);
    return value;
}

static const struct deferred *find_unnest(const struct scope *scope)
{
    for (size_t i = 0; i < scope->deferred_count; i++) {
        if (scope->deferred[i].list)
            return &scope->deferred[i];
    }
    return NULL;
}

bool window_has_unnest(const struct scope *scope)
{
    return find_unnest(scope);
}

const struct expr *bind_select_unnest(struct scope *scope, const PgQuery__FuncCall *call)
{
    if (!require_select_list(scope, call->location, "unnest()"))
        return NULL;
    const struct expr *list = bind_unnest_argument(scope, call);
    if (!list)
        return NULL;
    const struct deferred *earlier = find_unnest(scope);
    if (!earlier)
        return defer(scope, call->location, *list->type.element, (struct deferred){.list = list});
    if (expr_equal(earlier->list, list))
        return earlier->column;
    return binder_fail(scope->binder, call->location,
                       "a select list may unnest only one list; write FROM t, unnest(a) AS x, "
                       "unnest(b) AS y for every pair");
}

static bool reads_deferred(const struct scope *scope, const struct expr *expr)
{
    for (size_t i = 0; i < scope->deferred_count; i++) {
        size_t column = scope->deferred[i].column->column;
        if (compose_reads(expr, column, column + 1))
            return true;
    }
    return false;
}

/* The columns that the deferred steps work on, and where the scope's own have gone. */
struct narrowing {
    struct binder *binder;
    struct expr_list kept;
    const struct expr **moved;
};

static const struct expr *keep(struct narrowing *narrowing, const struct expr *expr)
{
    size_t index = expr_list_intern(narrowing->binder->arena, &narrowing->kept, 0, expr);
    return expr_column(narrowing->binder->arena, index, expr->type);
}

static void keep_inputs(struct narrowing *narrowing, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN && !narrowing->moved[expr->column])
        narrowing->moved[expr->column] = keep(narrowing, expr);
    for (size_t i = 0; i < expr->arg_count; i++)
        keep_inputs(narrowing, expr->args[i]);
}

static void keep_ranking(struct narrowing *narrowing, struct ranking *ranking)
{
    for (size_t i = 0; i < ranking->partition_count; i++)
        ranking->partition[i] = keep(narrowing, ranking->partition[i]);
    for (size_t i = 0; i < ranking->order_count; i++)
        ranking->order[i] = keep(narrowing, ranking->order[i]);
}

struct relation window_finish(struct scope *scope, struct expr_list outputs)
{
    struct binder *binder = scope->binder;
    if (scope->deferred_count == 0)
        return compose_project(binder, scope->relation, outputs);

    /* Ties break on what is kept, so the select list comes first. */
    struct narrowing narrowing = {binder, {0}, NULL};
    narrowing.moved =
        arena_array(binder->arena, scope->relation.column_count, sizeof(struct expr *));
    const struct expr **results = arena_array(binder->arena, outputs.count, sizeof(struct expr *));
    for (size_t i = 0; i < scope->deferred_count; i++)
        narrowing.moved[scope->deferred[i].column->column] = scope->deferred[i].column;
    for (size_t i = 0; i < outputs.count; i++) {
        if (reads_deferred(scope, outputs.items[i]))
            keep_inputs(&narrowing, outputs.items[i]);
        else
            results[i] = keep(&narrowing, outputs.items[i]);
    }
    const struct deferred *unnest = find_unnest(scope);
    if (unnest)
        keep_inputs(&narrowing, unnest->list);
    for (size_t i = 0; i < scope->deferred_count; i++)
        keep_ranking(&narrowing, &scope->deferred[i].ranking);

    struct relation rows = compose_project(binder, scope->relation, narrowing.kept);
    for (size_t i = 0; i < scope->deferred_count; i++) {
        const struct deferred *step = &scope->deferred[i];
        if (step == unnest)
            continue;
        rows = relation_rank(&binder->context, rows, &step->ranking);
        narrowing.moved[step->column->column] = compose_last_column(binder, rows);
    }
    if (unnest) {
        rows = relation_unnest(&binder->context, rows,
                               expr_substitute(binder->arena, unnest->list, narrowing.moved));
        narrowing.moved[unnest->column->column] = compose_last_column(binder, rows);
    }

    for (size_t i = 0; i < outputs.count; i++) {
        if (!results[i])
            results[i] = expr_substitute(binder->arena, outputs.items[i], narrowing.moved);
    }
    return relation_project(&binder->context, rows, results, outputs.count);
}
