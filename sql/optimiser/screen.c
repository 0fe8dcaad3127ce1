#include "sql/optimiser/screen.h"

#include "aggregators/expressions/function.h"
#include "sql/algebra.h"

/* How the rows of one scan come out of a node, or out of a relation. */
struct trace {
    struct relation rows; /* over the scan, or an unnest of it; a column that is NULL is unknown */
    bool is_certain;      /* that a row which passes the filter gets this far */
};

struct traces {
    struct trace *items;
    size_t count;
    bool is_found;
};

struct screening {
    struct expr_context context;
    struct plan *plan;
    struct traces *traces; /* by node */
    bool *is_screened;     /* by node */
    const char *view;      /* that is being screened */
};

static bool is_known(const struct expr *expr, const struct trace *trace)
{
    bool known = expr->kind != EXPR_COLUMN || trace->rows.columns[expr->column];
    for (size_t i = 0; known && i < expr->arg_count; i++)
        known = is_known(expr->args[i], trace);
    return known;
}

/* An expression over the traced columns as one over the trace's source, or NULL. */
static const struct expr *trace_back(struct screening *screening, const struct trace *trace,
                                     const struct expr *expr)
{
    if (!is_known(expr, trace))
        return NULL;
    struct error too_large;
    expr = relation_inline(screening->context.arena, trace->rows, expr);
    return expr_check_limits(expr, &too_large) ? expr : NULL;
}

/* Narrows the trace by as much of the filter as it can decide. */
static struct trace pass_filter(struct screening *screening, struct trace trace,
                                const struct expr *filter)
{
    const struct expr_context *context = &screening->context;
    const struct expr *decided = filter ? trace_back(screening, &trace, filter) : NULL;
    struct expr_list terms = conjuncts_of(context->arena, decided ? NULL : filter);
    for (size_t i = 0; i < terms.count; i++)
        decided = conjoin(context, decided, trace_back(screening, &trace, terms.items[i]));
    trace.is_certain &= terms.count == 0;

    /* Not AND, under which the second could fail where the first is NULL. */
    if (decided)
        trace.rows.filter =
            trace.rows.filter ? only_when(context, trace.rows.filter, decided) : decided;
    return trace;
}

static const struct expr **unknown_columns(struct screening *screening, size_t count)
{
    return arena_array(screening->context.arena, count, sizeof(const struct expr *));
}

static struct trace pass_relation(struct screening *screening, struct trace trace,
                                  const struct relation *relation)
{
    struct trace passed = pass_filter(screening, trace, relation->filter);
    passed.rows.columns = unknown_columns(screening, relation->column_count);
    passed.rows.column_count = relation->column_count;
    for (size_t i = 0; i < relation->column_count; i++)
        passed.rows.columns[i] = trace_back(screening, &trace, relation->columns[i]);
    return passed;
}

static struct node *screen_node(struct screening *screening, enum node_kind kind,
                                struct relation input, uint8_t failures)
{
    const struct node *source = input.source;
    struct screen screen = {
        .failures = failures,
        .view = screening->view,
        .hides_values =
            source->screen ? source->screen->hides_values : table_has_mask(source->declared),
    };
    struct arena *arena = screening->context.arena;
    struct node shape = {.kind = kind, .screen = arena_copy(arena, &screen, sizeof screen)};
    return node_create(arena, shape, &input, 1);
}

/* The elements come from an unnest of the screens' own, which carries the known columns along. */
static struct trace pass_unnest(struct screening *screening, struct trace trace)
{
    struct arena *arena = screening->context.arena;
    if (!trace.rows.columns[trace.rows.column_count - 1]) {
        trace.is_certain = false;
        return trace;
    }
    struct expr_list known = {0};
    for (size_t i = 0; i < trace.rows.column_count; i++) {
        if (trace.rows.columns[i])
            expr_list_append(arena, &known, trace.rows.columns[i]);
    }
    struct relation elements = relation_of(
        arena, screen_node(screening, NODE_UNNEST, relation_with_columns(trace.rows, known), 0));
    for (size_t i = 0, next = 0; i < trace.rows.column_count; i++) {
        if (trace.rows.columns[i])
            trace.rows.columns[i] = elements.columns[next++];
    }
    trace.rows.source = elements.source;
    trace.rows.filter = NULL;
    return trace;
}

/* As a keyed table's group would be if the row were all that it had. */
static void fill_latest(struct screening *screening, const struct node *group,
                        const struct expr *const *arguments, const struct expr **columns)
{
    for (size_t i = 0; i < group->group.aggregate_count; i++) {
        const struct aggregate *aggregate = &group->group.aggregates[i];
        if (aggregate->kind == AGGREGATE_LATEST_EACH)
            columns[i] = expr_null(screening->context.arena, aggregate->type);
        else if (aggregate->kind != AGGREGATE_ROWS)
            columns[i] = *arguments;
        arguments += aggregate->kind != AGGREGATE_ROWS;
    }
}

/* From a trace of one of the node's inputs to that of its output. */
static struct trace pass_node(struct screening *screening, struct trace trace,
                              const struct node *node, size_t input)
{
    if (node->kind == NODE_UNNEST)
        return pass_unnest(screening, trace);

    const struct expr **columns = unknown_columns(screening, node->column_count);
    size_t keys = node->key_count;
    size_t passed = node->kind == NODE_GROUP ? keys : trace.rows.column_count;
    size_t shift = node->kind == NODE_JOIN && input == 1 ? node->column_count - passed : 0;
    for (size_t i = 0; i < passed; i++)
        columns[i < keys ? i : i + shift] = trace.rows.columns[i];
    if (node_is_keyed_table(node))
        fill_latest(screening, node, trace.rows.columns + keys, columns + keys);

    if (node->kind == NODE_JOIN)
        trace.is_certain &= node->join.keep_unmatched && input == 0;
    if (node->kind == NODE_RANK)
        trace.is_certain &= node->rank.limit == NO_LIMIT;
    trace.rows.columns = columns;
    trace.rows.column_count = node->column_count;
    return trace;
}

/* A tombstone is never a bad row. */
static struct trace trace_scan(struct screening *screening, struct node *scan)
{
    struct relation rows = relation_of(screening->context.arena, scan);
    const struct table_schema *table = scan->declared;
    if (table->primary_key.count > 0)
        rows.filter = known_call(&screening->context, "not",
                                 rows.columns[table->column_count + KEYED_DELETED], NULL);
    return (struct trace){rows, .is_certain = true};
}

static void add_trace(struct screening *screening, struct traces *traces, struct trace trace)
{
    size_t known = 0;
    while (known < trace.rows.column_count && !trace.rows.columns[known])
        known++;
    if (known == trace.rows.column_count)
        return;
    traces->items =
        arena_extend(screening->context.arena, traces->items, traces->count, sizeof trace);
    traces->items[traces->count++] = trace;
}

static const struct traces *traces_of(struct screening *screening, struct node *node)
{
    struct traces *traces = &screening->traces[node->id];
    if (traces->is_found)
        return traces;
    traces->is_found = true;
    if (node->kind == NODE_SCAN && node->declared)
        add_trace(screening, traces, trace_scan(screening, node));

    size_t row_inputs = node->kind == NODE_GATE ? 1 : node->input_count;
    for (size_t input = 0; input < row_inputs; input++) {
        const struct traces *above = traces_of(screening, node->inputs[input].source);
        for (size_t i = 0; i < above->count; i++) {
            struct trace trace = pass_relation(screening, above->items[i], &node->inputs[input]);
            add_trace(screening, traces, pass_node(screening, trace, node, input));
        }
    }
    return traces;
}

/* Parts of a relation's expressions, over a trace's source: those that a row is certain to meet,
 * and those that it may. */
struct risks {
    struct expr_list certain, possible;
};

/* As CASE, AND and coalesce do. Other calls fail if any argument does. */
static bool may_skip_arguments(const struct expr *expr)
{
    return expr->binding->vector && expr->binding->flags & FUNCTION_SEES_MISSING;
}

static void find_risks(struct screening *screening, const struct trace *trace,
                       const struct expr *expr, bool is_certain, struct risks *risks)
{
    if (!expr->can_fail)
        return;
    const struct expr *part = trace_back(screening, trace, expr);
    if (part && part->can_fail && !expr_reads_only(part, 0, 0))
        expr_list_intern(screening->context.arena, is_certain ? &risks->certain : &risks->possible,
                         0, part);
    is_certain &= !may_skip_arguments(expr);
    for (size_t i = 0; !part && i < expr->arg_count; i++)
        find_risks(screening, trace, expr->args[i], is_certain, risks);
}

static void add_screen(struct screening *screening, struct node *node)
{
    struct plan *plan = screening->plan;
    struct node *source = node->inputs[0].source;
    if (source->screen && source->id == 0)
        add_screen(screening, source);
    node->id = plan->node_count + plan->screen_count;
    plan->screens = arena_extend(screening->context.arena, plan->screens, plan->screen_count,
                                 sizeof(struct node *));
    plan->screens[plan->screen_count++] = node;
}

/* A screen ends in a union that nothing reads. */
static void add_check(struct screening *screening, struct relation rows, struct expr_list columns,
                      uint8_t failures)
{
    rows = relation_with_columns(rows, columns);
    add_screen(screening, screen_node(screening, NODE_UNION, rows, failures));
}

static void screen_relation(struct screening *screening, const struct trace *trace,
                            const struct relation *relation)
{
    struct trace passed = pass_filter(screening, *trace, relation->filter);
    struct risks of_filter = {0}, risks = {0};
    struct expr_list terms = conjuncts_of(screening->context.arena, relation->filter);
    for (size_t i = 0; i < terms.count; i++)
        find_risks(screening, trace, terms.items[i], false,
                   is_known(terms.items[i], trace) ? &of_filter : &risks);
    for (size_t i = 0; i < relation->column_count; i++)
        find_risks(screening, trace, relation->columns[i], passed.is_certain, &risks);

    /* Each check answers for its filter too. */
    if (risks.certain.count > 0 || of_filter.possible.count > 0)
        add_check(screening, passed.rows, risks.certain,
                  passed.is_certain ? MISSING_FAILED : MISSING_OVERFLOW);
    if (risks.possible.count > 0)
        add_check(screening, passed.rows, risks.possible, MISSING_OVERFLOW);
}

static bool can_fail(const struct relation *relation)
{
    bool can = relation->filter && relation->filter->can_fail;
    for (size_t i = 0; i < relation->column_count; i++)
        can |= relation->columns[i]->can_fail;
    return can;
}

static void screen_upstream(struct screening *screening, const struct node *node)
{
    if (screening->is_screened[node->id])
        return;
    screening->is_screened[node->id] = true;
    for (size_t n = 0; n < node->input_count; n++) {
        const struct relation *input = &node->inputs[n];
        screen_upstream(screening, input->source);
        const struct traces *traces = can_fail(input) ? traces_of(screening, input->source) : NULL;
        for (size_t i = 0; traces && i < traces->count; i++)
            screen_relation(screening, &traces->items[i], input);
    }
}

void plan_add_screens(struct arena *arena, struct plan *plan)
{
    struct screening screening = {
        .context = {.arena = arena, .timezone = plan->schema->timezone},
        .plan = plan,
        .traces = arena_array(arena, plan->node_count, sizeof(struct traces)),
        .is_screened = arena_array(arena, plan->node_count, sizeof(bool)),
    };
    for (size_t id = 0; id < plan->node_count; id++) {
        if (plan->nodes[id]->kind != NODE_VIEW)
            continue;
        screening.view = plan->schema->views[plan->nodes[id]->view].name;
        screen_upstream(&screening, plan->nodes[id]);
    }
}
