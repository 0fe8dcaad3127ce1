#include "sql/optimiser/optimise.h"

#include "aggregators/fingerprint.h"
#include "sql/optimiser/instants.h"
#include "sql/optimiser/passes.h"
#include "sql/optimiser/upsert.h"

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
    struct column_list old = group->shard_keys;
    struct column_list kept = {arena_array(arena, old.count, sizeof(size_t)), 0};
    for (size_t i = 0; i < old.count; i++) {
        if (is_partition_key(rank, old.indexes[i]))
            kept.indexes[kept.count++] = old.indexes[i];
    }
    if (kept.count > 0)
        group->shard_keys = kept;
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

/* Rows that Redis shows together go to one shard. */
static struct column_list view_shard_keys(struct arena *arena, const struct view_schema *view)
{
    if (view->tags)
        return (struct column_list){arena_copy(arena, &view->tags->user, sizeof(size_t)), 1};
    if (view->group.count > 0 || view->order_count > 0 || view->single_row)
        return view->group;
    return view->key.count > 0 ? view->key : column_list_first(arena, view->column_count);
}

static struct node *view_node(struct pipeline *pipeline, size_t view, struct relation rows)
{
    struct node shape = {.kind = NODE_VIEW, .view = view};
    shape.shard_keys = view_shard_keys(&pipeline->arena, &pipeline->schema.views[view]);
    return node_create(&pipeline->arena, shape, &rows, 1);
}

uint64_t view_fingerprint(struct pipeline *pipeline, size_t view)
{
    struct expr_context context = {&pipeline->arena, .timezone = pipeline->schema.timezone};
    struct relation rows = prune(&context, pipeline->plan.views[view]);
    return node_fingerprint(&pipeline->plan, view_node(pipeline, view, rows));
}

void pipeline_optimise(struct pipeline *pipeline, const bool *wanted)
{
    struct arena *arena = &pipeline->arena;
    const struct schema *schema = &pipeline->schema;
    struct plan *plan = &pipeline->plan;
    struct expr_context context = {arena, .timezone = schema->timezone};
    context.keeps_folds = timezone_shifts(schema->timezone) && !schema->is_format_1;
    struct commons commons = {.context = &context};

    struct node **views = arena_array(arena, schema->view_count, sizeof(struct node *));
    size_t count = 0;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (wanted ? !wanted[view] : !schema->views[view].publish)
            continue;
        struct relation rows = prune(&context, plan->views[view]);
        if (context.keeps_folds) {
            rows = view_by_instants(&context, schema, rows);
            add_floors(&context, rows.source);
        }
        view_set_decay_clock(arena, schema, view, new_decay_since(schema));
        views[count++] = view_node(pipeline, view, share(&commons, rows));
    }
    roll_up(&commons);

    /* Placing needs to know what retracts, and adds nodes. */
    plan_finish(arena, plan, views, count);
    for (size_t id = 0; id < plan->node_count; id++) {
        if (plan->nodes[id]->kind == NODE_RANK && plan->nodes[id]->rank.limit != NO_LIMIT)
            place_rank(arena, plan->nodes[id]);
    }
    if (!schema->is_format_1)
        order_upserts(arena, plan);
    plan_finish(arena, plan, views, count);
    for (size_t id = 0; id < plan->node_count; id++)
        plan->nodes[id]->state_key = FIRST_STATE_KEY + id;
}
