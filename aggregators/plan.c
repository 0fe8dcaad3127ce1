#include "aggregators/plan.h"

enum { NAME_LENGTH_MAX = 60 };

void relation_mark_columns(const struct relation *relation, bool *used)
{
    if (relation->filter)
        expr_mark_columns(relation->filter, used);
    for (size_t i = 0; i < relation->column_count; i++)
        expr_mark_columns(relation->columns[i], used);
}

/* Any other group of such a scan is the table's clock, which has no keys. */
bool node_is_keyed_table(const struct node *node)
{
    if (node->kind != NODE_GROUP || node->key_count == 0)
        return false;
    const struct table_schema *table = node->inputs[0].source->declared;
    return table && table->primary_key.count > 0;
}

struct relation relation_of(struct arena *arena, struct node *node)
{
    const struct expr **columns = arena_array(arena, node->column_count, sizeof(struct expr *));
    for (size_t i = 0; i < node->column_count; i++)
        columns[i] = expr_column(arena, i, node->types[i]);
    return (struct relation){node, NULL, columns, node->column_count};
}

static bool is_retracting(const struct node *node)
{
    bool retracting = false;
    for (size_t i = 0; i < node->input_count; i++)
        retracting |= node->inputs[i].source->retracting;
    switch (node->kind) {
    case NODE_GROUP:
        return retracting || node->group.aggregate_count > 0 || node->key_count == 0;
    case NODE_JOIN:
        return node->join.is_lookup ? node->inputs[0].source->retracting
                                    : retracting || node->join.keep_unmatched;
    case NODE_RANK:
        return retracting || !node->rank.in_place;
    case NODE_GATE:
        return node->inputs[0].source->retracting || node->gate.kind == GATE_ABOVE ||
               node->gate.kind == GATE_AT_LEAST || node->inputs[1].column_count > 1;
    default:
        return retracting;
    }
}

static const char *input_name(struct arena *arena, const struct relation *input, size_t column)
{
    struct buffer sql = {0};
    expr_write(&sql, input->columns[column], input->source->names);
    const char *name = sql.length > NAME_LENGTH_MAX ? arena_printf(arena, "#%zu", column + 1)
                                                    : arena_string(arena, buffer_text(&sql));
    buffer_free(&sql);
    return name;
}

static void name_scan(struct node *node)
{
    for (size_t i = 0; i < node->column_count; i++)
        node->names[i] = node->declared ? table_batch_name(node->declared, i) : "now()";
}

static const char *aggregate_label(struct arena *arena, enum aggregate_kind kind,
                                   struct relation input, size_t column)
{
    /* A keyed table's column is the last field of the greatest of its packed versions. */
    const struct expr *argument = input.columns[column];
    if (input.source->declared && input.source->declared->primary_key.count > 0 &&
        expr_is_call(argument, "pack")) {
        input.columns = argument->args;
        return arena_printf(arena, "latest(%s)",
                            input_name(arena, &input, argument->arg_count - 1));
    }
    return arena_printf(arena, "%s(%s)", aggregate_name(kind), input_name(arena, &input, column));
}

static void name_aggregates(struct arena *arena, struct node *node)
{
    size_t argument = node->key_count;
    for (size_t i = 0; i < node->group.aggregate_count; i++) {
        enum aggregate_kind kind = node->group.aggregates[i].kind;
        node->names[node->key_count + i] =
            kind == AGGREGATE_ROWS ? "count(*)"
                                   : aggregate_label(arena, kind, node->inputs[0], argument++);
    }
}

static void name_columns(struct arena *arena, struct node *node)
{
    node->names = arena_array(arena, node->column_count, sizeof *node->names);
    if (node->kind == NODE_SCAN) {
        name_scan(node);
        return;
    }
    if (node->input_count == 0)
        return;
    size_t count = node->kind == NODE_GROUP ? node->key_count : node->inputs[0].column_count;
    for (size_t i = 0; i < count; i++)
        node->names[i] = input_name(arena, &node->inputs[0], i);

    if (node->kind == NODE_GROUP)
        name_aggregates(arena, node);
    else if (node->kind == NODE_RANK)
        node->names[count] = "rank";
    else if (node->kind == NODE_UNNEST)
        node->names[count - 1] = arena_printf(arena, "unnest(%s)", node->names[count - 1]);
    for (size_t i = count; node->kind == NODE_JOIN && i < node->column_count; i++)
        node->names[i] = input_name(arena, &node->inputs[1], node->key_count + i - count);
}

static void add_node(struct arena *arena, struct plan *plan, struct node *node)
{
    if (node->id < plan->node_count && plan->nodes[node->id] == node)
        return;
    for (size_t i = 0; i < node->input_count; i++)
        add_node(arena, plan, node->inputs[i].source);
    node->id = plan->node_count;
    node->retracting = is_retracting(node);
    name_columns(arena, node);
    plan->nodes = arena_extend(arena, plan->nodes, plan->node_count, sizeof(struct node *));
    plan->nodes[plan->node_count++] = node;
}

static void mark_needed(const struct plan *plan, size_t index)
{
    const struct table_schema *table = &plan->schema->tables[index];
    bool *read = memory_zeroed(table_batch_width(table), sizeof *read);
    for (size_t id = 0; id < plan->node_count; id++) {
        for (size_t i = 0; i < plan->nodes[id]->input_count; i++) {
            const struct relation *input = &plan->nodes[id]->inputs[i];
            if (input->source->kind == NODE_SCAN && input->source->table == index)
                relation_mark_columns(input, read);
        }
    }
    /* A tombstone is kept, by its key, for the views to come. */
    for (size_t i = 0; i < table->primary_key.count; i++)
        read[table->primary_key.indexes[i]] = true;

    /* Whether a row is bad must not depend on the views, so what can make it so is always read. */
    if (table->time_column != NO_COLUMN)
        read[table->time_column] = true;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct expr *generated = plan->generated[index][i];
        if (generated && (read[i] || generated->can_fail || table->columns[i].not_null)) {
            read[i] = true;
            expr_mark_columns(generated, read);
        }
    }
    for (size_t i = 0; i < table->column_count; i++)
        table->columns[i].needed = read[i];
    memory_free(read);
}

void plan_finish(struct arena *arena, struct plan *plan, struct node *const *views, size_t count)
{
    plan->nodes = NULL;
    plan->node_count = 0;
    for (size_t i = 0; i < count; i++)
        add_node(arena, plan, views[i]);
    for (size_t table = 0; table < plan->schema->table_count; table++)
        mark_needed(plan, table);
}

void plan_settle(struct plan *plan)
{
    for (size_t id = 0; id < plan->node_count; id++)
        plan->nodes[id]->is_new = false;
}

struct node *plan_view_node(const struct plan *plan, size_t view)
{
    for (size_t id = 0; id < plan->node_count; id++) {
        if (plan->nodes[id]->kind == NODE_VIEW && plan->nodes[id]->view == view)
            return plan->nodes[id];
    }
    return NULL;
}
