#include "sql/optimise.h"

#include "sql/passes.h"

static bool is_partition_key(const struct node *rank, size_t source_column)
{
    for (size_t i = 0; i < rank->key_count; i++) {
        const struct expr *key = rank->inputs[0].columns[i];
        if (key->kind == EXPR_COLUMN && key->column == source_column)
            return true;
    }
    return false;
}

/* Narrows the keys that shard the group to those in the rank's partition, if any are. Then no
 * partition, of this rank or of one placed before, spans two shards. */
static bool align_shards(struct arena *arena, const struct node *rank, struct node *group)
{
    struct column_list old = group->group.shard_keys;
    struct column_list kept = {arena_array(arena, old.count, sizeof(size_t)), 0};
    for (size_t i = 0; i < old.count; i++) {
        if (is_partition_key(rank, old.indexes[i]))
            kept.indexes[kept.count++] = old.indexes[i];
    }
    if (kept.count > 0)
        group->group.shard_keys = kept;
    return kept.count > 0;
}

/* Has each shard, or each worker, pick its own leaders, and the rank choose among those. */
static void add_heats(struct arena *arena, struct node *rank)
{
    struct node *heats = node_create(arena, *rank, rank->inputs, 1);
    heats->rank.in_place = true;
    rank->inputs[0] = relation_of(arena, heats);
    rank->inputs[0].column_count--;
}

static void place_rank(struct arena *arena, struct node *rank)
{
    struct node *source = rank->inputs[0].source;
    bool can_refill = source->retracting && source->kind == NODE_GROUP;
    if (rank->key_count == 0 && (can_refill || !source->retracting))
        add_heats(arena, rank);
    else if (can_refill)
        rank->rank.in_place = align_shards(arena, rank, source);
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

void pipeline_optimise(struct pipeline *pipeline, const bool *wanted)
{
    struct arena *arena = &pipeline->arena;
    const struct schema *schema = &pipeline->schema;
    struct plan *plan = &pipeline->plan;
    struct expr_context context = {arena, schema->timezone};
    struct commons commons = {.context = &context};

    struct node **views = arena_array(arena, schema->view_count, sizeof(struct node *));
    size_t count = 0;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (wanted ? !wanted[view] : !schema->views[view].publish)
            continue;
        struct relation rows = share(&commons, prune(&context, plan->views[view]));
        views[count++] =
            node_create(arena, (struct node){.kind = NODE_VIEW, .view = view}, &rows, 1);
    }
    roll_up(&commons);

    /* Placing needs to know what retracts, and adds nodes. */
    plan_finish(arena, plan, views, count);
    for (size_t id = 0; id < plan->node_count; id++) {
        if (plan->nodes[id]->kind == NODE_RANK && plan->nodes[id]->rank.limit != NO_LIMIT)
            place_rank(arena, plan->nodes[id]);
    }
    plan_finish(arena, plan, views, count);

    for (size_t table = 0; table < schema->table_count; table++)
        mark_needed(plan, table);
}
