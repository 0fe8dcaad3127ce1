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

/* The shortest window or half-life of the node that goes by the table's stream time. */
static double span_of(const struct node *node, size_t table)
{
    double span = INFINITY;
    if (node->kind == NODE_GATE && is_clock_of(node->inputs[1].source, table)) {
        double window = longest_interval(node->inputs[1].columns[0]);
        span = window > 0 ? window : span;
    }
    for (size_t i = 0; i < node->column_count; i++) {
        struct type type = node->types[i];
        if (type.id == TYPE_DECAYED && type.decay->table == table && type.decay->rate_per_day > 0)
            span = fmin(span, M_LN2 / type.decay->rate_per_day * (double)MICROS_PER_DAY);
    }
    return span;
}

int64_t margin_default(const struct plan *plan, size_t table)
{
    const struct table_schema *schema = &plan->schema->tables[table];
    double span =
        schema->dedupe_column == NO_COLUMN ? INFINITY : (double)schema->dedupe_horizon_micros;
    for (size_t i = 0; i < plan->node_count; i++)
        span = fmin(span, span_of(plan->nodes[i], table));
    return (int64_t)fmax(MARGIN_MIN, fmin(span / MARGINS_PER_SPAN, MARGIN_MAX));
}
