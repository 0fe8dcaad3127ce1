#include "runtime/margin.h"

#include <math.h>

#include "core/calendar.h"
#include "core/decay.h"

static const double MARGIN_MIN = 10 * MICROS_PER_SECOND, MARGIN_MAX = 5 * MICROS_PER_MINUTE;
static const double MARGINS_PER_SPAN = 12;

/* In microseconds; 0 if it has none. */
static double longest_interval(const struct expr *expr)
{
    if (expr->kind == EXPR_CONSTANT && expr->type.id == TYPE_INTERVAL && !expr->constant.is_null)
        return fabs((double)interval_length(interval_unpack(expr->constant.wide)));
    double longest = 0;
    for (size_t i = 0; i < expr->arg_count; i++)
        longest = fmax(longest, longest_interval(expr->args[i]));
    return longest;
}

static bool is_clock_of(const struct node *node, size_t table)
{
    while (node->input_count > 0)
        node = node->inputs[0].source;
    return node->kind == NODE_SCAN && node->table == table;
}

/* The node's window, if it has one that goes by the table's stream time. */
static double window_of(const struct node *node, size_t table)
{
    if (node->kind != NODE_GATE || !is_clock_of(node->inputs[1].source, table))
        return INFINITY;
    double window = longest_interval(node->inputs[1].columns[0]);
    return window > 0 ? window : INFINITY;
}

/* The shortest half-life in a view as it is written. A stored node will not do: its types have the
 * number that the table had when it was planned. */
static double half_life_in(const struct node *node, size_t table)
{
    double span = INFINITY;
    for (size_t i = 0; i < node->column_count; i++) {
        struct type type = node->types[i];
        if (type.id == TYPE_DECAYED && type.decay->table == table && type.decay->rate_per_day > 0)
            span = fmin(span, M_LN2 / type.decay->rate_per_day * (double)MICROS_PER_DAY);
    }
    for (size_t i = 0; i < node->input_count; i++)
        span = fmin(span, half_life_in(node->inputs[i].source, table));
    return span;
}

int64_t margin_default(const struct plan *plan, size_t table)
{
    const struct table_schema *schema = &plan->schema->tables[table];
    double span =
        schema->dedupe_column == NO_COLUMN ? INFINITY : (double)schema->dedupe_horizon_micros;
    for (size_t i = 0; i < plan->node_count; i++)
        span = fmin(span, window_of(plan->nodes[i], table));
    for (size_t i = 0; i < plan->schema->view_count; i++) {
        if (plan->schema->views[i].publish)
            span = fmin(span, half_life_in(plan->views[i].source, table));
    }
    return (int64_t)fmax(MARGIN_MIN, fmin(span / MARGINS_PER_SPAN, MARGIN_MAX));
}
