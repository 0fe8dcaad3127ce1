#include "sql/optimiser/upsert.h"

#include "sql/algebra.h"

static void choose_aggregates(struct node *group)
{
    bool has_version = group->inputs[0].source->declared->version_column != NO_COLUMN;
    size_t column = group->key_count;
    for (size_t i = 0; i < group->group.aggregate_count; i++) {
        struct aggregate *aggregate = &group->group.aggregates[i];
        if (aggregate->kind == AGGREGATE_ROWS)
            continue;
        const struct expr *argument = group->inputs[0].columns[column++];
        if (argument->type.id != TYPE_BYTES) /* the fold of a key */
            continue;
        bool is_of_tombstones = !expr_is_call(argument, "pack");
        if (is_of_tombstones)
            aggregate->kind = AGGREGATE_LATEST_EACH;
        else
            aggregate->kind = has_version ? AGGREGATE_LATEST_VERSION : AGGREGATE_LATEST;
    }
}

static bool is_tombstones(const struct node *group, const struct expr *expr)
{
    return expr->kind == EXPR_COLUMN && expr->column >= group->key_count &&
           group->group.aggregates[expr->column - group->key_count].kind == AGGREGATE_LATEST_EACH;
}

/* Replaces `row's stamp > last tombstone's` in an expression over the group. */
static const struct expr *compare_by_partition(const struct expr_context *context,
                                               const struct node *group, const struct expr *expr)
{
    if (!expr || expr->kind != EXPR_CALL)
        return expr;
    if (expr_is_call(expr, ">") && is_tombstones(group, expr->args[1]))
        return known_call(context, "$outlives", expr->args[0], expr->args[1]);

    const struct expr **args = arena_array(context->arena, expr->arg_count, sizeof(struct expr *));
    bool has_changed = false;
    for (size_t i = 0; i < expr->arg_count; i++) {
        args[i] = compare_by_partition(context, group, expr->args[i]);
        has_changed |= args[i] != expr->args[i];
    }
    return has_changed ? expr_with_args(context->arena, expr, args) : expr;
}

void order_upserts(struct arena *arena, struct plan *plan)
{
    struct expr_context context = {arena, .timezone = plan->schema->timezone};
    for (size_t id = 0; id < plan->node_count; id++) {
        struct node *node = plan->nodes[id];
        if (node_is_keyed_table(node))
            choose_aggregates(node);
        for (size_t i = 0; i < node->input_count; i++) {
            struct relation *input = &node->inputs[i];
            if (node_is_keyed_table(input->source))
                input->filter = compare_by_partition(&context, input->source, input->filter);
        }
    }
}
