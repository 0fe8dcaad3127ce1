#include "sql/binder/clock.h"

#include "sql/binder/aggregate_functions.h"
#include "sql/binder/expression.h"
#include "sql/binder/monotone.h"

enum reading { READ_NOTHING, READ_NOW, READ_TIMESTAMP, READ_DATE, READ_EPOCH };

struct joined_clock {
    size_t table;
    bool is_date;
    const struct expr *column;
};

static enum reading reading_of(const PgQuery__Node *node)
{
    static const struct {
        const char *name;
        enum reading reading;
    } FUNCTIONS[] = {
        {"now", READ_NOW},
        {"get_current_timestamp", READ_NOW},
        {"today", READ_DATE},
        {"unix_timestamp", READ_EPOCH},
    };

    if (NODE_IS(node, SQLVALUE_FUNCTION)) {
        switch (node->sqlvalue_function->op) {
        case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_DATE:
            return READ_DATE;
        case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_CURRENT_TIMESTAMP:
            return READ_NOW;
        case PG_QUERY__SQLVALUE_FUNCTION_OP__SVFOP_LOCALTIMESTAMP:
            return READ_TIMESTAMP;
        default:
            return READ_NOTHING;
        }
    }
    const char *name = tree_function(node);
    if (name && same_name(name, "stream_time"))
        return READ_TIMESTAMP;
    for (size_t i = 0; name && i < COUNT_OF(FUNCTIONS); i++) {
        if (same_name(name, FUNCTIONS[i].name) && node->func_call->n_args == 0)
            return FUNCTIONS[i].reading;
    }
    return READ_NOTHING;
}

bool clock_is_call(const PgQuery__Node *node)
{
    return reading_of(node) != READ_NOTHING;
}

static size_t only_timed_table(const struct schema *schema)
{
    size_t found = NO_TIMED_TABLE;
    for (size_t i = 0; i < schema->table_count; i++) {
        if (schema->tables[i].time_column != NO_COLUMN)
            found = found == NO_TIMED_TABLE ? i : MANY_TIMED_TABLES;
    }
    return found;
}

bool clock_stream_table(struct scope *scope, int location, size_t *out)
{
    *out = scope->timed_table;
    if (*out == NO_TIMED_TABLE)
        *out = only_timed_table(scope->binder->schema);
    if (*out == NO_TIMED_TABLE)
        return binder_fail(scope->binder, location,
                           "no table has an event time; name its column with WITH (time = 'ts')");
    if (*out == MANY_TIMED_TABLES)
        return binder_fail(scope->binder, location,
                           "several tables have an event time; write stream_time('table'), or "
                           "read just one of them in this query");
    return true;
}

static bool named_table(struct binder *binder, const PgQuery__FuncCall *call, size_t *out)
{
    const char *name = call->n_args == 1 ? tree_string(call->args[0]) : NULL;
    if (!name)
        return binder_fail(binder, call->location,
                           "stream_time() takes nothing, or a table's name in single quotes");

    int location = tree_location(call->args[0]);
    struct suggestion suggestion = {.wanted = name};
    for (*out = 0; *out < binder->schema->table_count; ++*out) {
        const struct table_schema *table = &binder->schema->tables[*out];
        if (same_name(table->name, name))
            return table->time_column != NO_COLUMN ||
                   binder_fail(binder, location,
                               "%s has no event time; name its column with WITH (time = 'ts')",
                               table->name);
        suggestion_offer(&suggestion, table->name);
    }
    return binder_fail(binder, location, "there is no table named \"%s\"%s", name,
                       suggestion_text(&suggestion, binder->arena, ""));
}

static bool clock_table(struct scope *scope, const PgQuery__Node *node, size_t *out)
{
    const char *name = tree_function(node);
    *out = WALL_CLOCK;
    if (!name || !same_name(name, "stream_time"))
        return true;
    if (node->func_call->n_args > 0)
        return named_table(scope->binder, node->func_call, out);
    return clock_stream_table(scope, node->func_call->location, out);
}

static bool has_row_per_event(const struct schema *schema, const struct node *node)
{
    if (node->kind == NODE_SCAN)
        return schema->tables[node->table].primary_key.count == 0;
    if (node->kind == NODE_GROUP || (node->kind == NODE_RANK && node->rank.limit != NO_LIMIT))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (has_row_per_event(schema, node->inputs[i].source))
            return true;
    }
    return false;
}

static const struct expr *join_clock(struct scope *scope, int location, size_t table, bool is_date)
{
    struct binder *binder = scope->binder;
    if (has_row_per_event(binder->schema, scope->relation.source))
        return binder_fail(binder, location,
                           "a clock here would rewrite every event whenever time moves; compare "
                           "it with the event's time in a condition of its own, as in WHERE ts > "
                           "stream_time() - INTERVAL '30 days' or ts >= stream_time()::DATE - "
                           "INTERVAL '1 month', or use it after GROUP BY");

    struct relation clock = relation_clock(&binder->context, binder->schema, table);
    struct expr_list value = compose_columns(binder, clock, 0, 1);
    if (is_date)
        value.items[0] = compose_cast(binder, location, value.items[0], type_of(TYPE_DATE));
    if (!value.items[0])
        return NULL;

    struct relation rows = scope->relation;
    bool is_gate_bound = !scope->select && rows.column_count == 0;
    if (is_gate_bound)
        return scope_extend(scope, location, compose_project(binder, clock, value));
    /* The grouping passes a date on once a day, not at every tick. */
    if (is_date)
        clock = compose_distinct(binder, clock, value);
    return scope_extend(scope, location,
                        compose_lookup(binder, rows, (struct expr_list){0}, clock));
}

static const struct expr *clock_column(struct scope *scope, int location, size_t table,
                                       bool is_date)
{
    for (size_t i = 0; i < scope->clock_count; i++) {
        if (scope->clocks[i].table == table && scope->clocks[i].is_date == is_date)
            return scope->clocks[i].column;
    }
    const struct expr *column = join_clock(scope, location, table, is_date);
    if (!column)
        return NULL;
    scope->clocks = arena_extend(scope->binder->arena, scope->clocks, scope->clock_count,
                                 sizeof *scope->clocks);
    scope->clocks[scope->clock_count++] = (struct joined_clock){table, is_date, column};
    return column;
}

const struct expr *bind_clock(struct scope *scope, const PgQuery__Node *node)
{
    int location = tree_location(node);
    enum reading reading = reading_of(node);
    if (reading == READ_NOTHING)
        return binder_fail(scope->binder, location,
                           "this keyword is not supported; write now() for the time, or put it in "
                           "double quotes if it is a column");

    size_t table;
    if (!scope_require_rows(scope, location, "a clock") || !clock_table(scope, node, &table))
        return NULL;
    const struct expr *column = clock_column(scope, location, table, reading == READ_DATE);
    /* DuckDB's now() is a TIMESTAMPTZ. Here it is one only among others, so that a query over
     * TIMESTAMPs stays on the pipeline's clock. */
    if (column && reading == READ_NOW && scope->uses_instants)
        return compose_cast(scope->binder, location, column,
                            type_instant(scope->binder->context.timezone));
    return reading == READ_EPOCH ? compose_unary(scope->binder, location, "unix_timestamp", column)
                                 : column;
}

static bool is_clock(const PgQuery__Node *node, void *unused)
{
    (void)unused;
    return clock_is_call(node);
}

/* `value` compared with `bound`, as the gate's kind says. */
struct comparison {
    const PgQuery__Node *value, *bound;
    enum gate_kind kind;
};

static const char *const SYMBOLS[] = {
    [GATE_ABOVE] = ">", [GATE_AT_LEAST] = ">=", [GATE_BELOW] = "<", [GATE_AT_MOST] = "<="};

static struct comparison flipped(struct comparison comparison)
{
    static const enum gate_kind MIRROR[] = {[GATE_ABOVE] = GATE_BELOW,
                                            [GATE_AT_LEAST] = GATE_AT_MOST,
                                            [GATE_BELOW] = GATE_ABOVE,
                                            [GATE_AT_MOST] = GATE_AT_LEAST};
    return (struct comparison){comparison.bound, comparison.value, MIRROR[comparison.kind]};
}

/* Writes an operation as one or two comparisons, or none, and returns how many. */
static size_t split_comparison(const PgQuery__AExpr *operation, struct comparison *out)
{
    const PgQuery__Node *left = operation->lexpr, *low = operation->rexpr, *high = low;
    const char *symbol = tree_last_name(operation->name, operation->n_name);
    bool is_binary = operation->kind == EXPR_CASE(OP) && left;
    for (size_t kind = 0; is_binary && kind < COUNT_OF(SYMBOLS); kind++) {
        if (same_name(symbol, SYMBOLS[kind])) {
            out[0] = (struct comparison){left, low, (enum gate_kind)kind};
            return 1;
        }
    }
    if (operation->kind == EXPR_CASE(BETWEEN)) {
        low = operation->rexpr->list->items[0];
        high = operation->rexpr->list->items[1];
    } else if (!is_binary || !same_name(symbol, "=")) {
        return 0;
    }
    out[0] = (struct comparison){left, high, GATE_AT_MOST};
    out[1] = (struct comparison){left, low, GATE_AT_LEAST};
    return 2;
}

/* Binds a comparison whose value has no clock. `out->expr` stays NULL if it can be no gate. */
static bool bind_comparison(struct scope *scope, struct comparison comparison,
                            struct condition *out)
{
    struct binder *binder = scope->binder;
    const struct expr *sides[2] = {bind_expression(scope, comparison.value)};
    if (!sides[0])
        return false;
    if (!tree_find(comparison.bound, is_clock, NULL)) {
        out->expr = compose_binary(binder, out->location, SYMBOLS[comparison.kind], sides[0],
                                   bind_expression(scope, comparison.bound));
        return out->expr;
    }

    struct scope clock = scope_create(binder, NULL, scope->clause);
    clock.relation = clock.base = relation_unit(&binder->context);
    clock.timed_table = scope->timed_table;
    clock.uses_instants = scope->uses_instants;
    sides[1] = bind_expression(&clock, comparison.bound);
    if (!compose_unify(binder, out->location, COERCE_TO_ORDER, sides))
        return false;
    if (clock.clock_count == 1 && monotone_never_decreases(sides[1])) {
        out->expr = sides[0];
        out->kind = comparison.kind;
        out->bound = relation_project(&binder->context, clock.relation, &sides[1], 1);
    }
    return true;
}

static bool is_row_dependent(const PgQuery__Node *node, void *unused)
{
    (void)unused;
    const char *function = tree_function(node);
    return NODE_IS(node, COLUMN_REF) || NODE_IS(node, SUB_LINK) ||
           (function && aggregate_function_exists(function));
}

bool clock_bind_gates(struct scope *scope, const PgQuery__Node *node, struct conditions *out,
                      bool *gated)
{
    *gated = false;
    if (!NODE_IS(node, A_EXPR) || !tree_find(node, is_clock, NULL))
        return true;

    struct comparison comparisons[2];
    struct condition conditions[2];
    size_t count = split_comparison(node->a_expr, comparisons);
    for (size_t i = 0; i < count; i++) {
        struct comparison comparison = comparisons[i];
        if (tree_find(comparison.value, is_clock, NULL))
            comparison = flipped(comparison);
        if (tree_find(comparison.value, is_clock, NULL) ||
            (tree_find(comparison.bound, is_clock, NULL) &&
             tree_find(comparison.bound, is_row_dependent, NULL)))
            return true;

        conditions[i] = (struct condition){.location = node->a_expr->location};
        if (!bind_comparison(scope, comparison, &conditions[i]))
            return false;
        if (!conditions[i].expr)
            return true;
    }
    for (size_t i = 0; i < count; i++)
        conditions_add(scope->binder, out, conditions[i]);
    *gated = count > 0;
    return true;
}
