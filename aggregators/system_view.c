#include "aggregators/system_view.h"

#include "aggregators/operators/view.h"

enum { SCAN, GROUP, VIEW };
enum { KEY, GREATEST, COUNT, COLUMN_COUNT }; /* the scan has the first two */

static struct relation *all_of(struct arena *arena, struct node *node)
{
    struct relation relation = relation_of(arena, node);
    return arena_copy(arena, &relation, sizeof relation);
}

struct system_view system_view_create(struct arena *arena, struct exchange_hub *hub,
                                      struct aggregate greatest, bool retracting, size_t level,
                                      uint64_t state_key)
{
    struct type types[] = {type_of(TYPE_BIGINT), greatest.type, type_of(TYPE_BIGINT)};
    struct aggregate aggregates[] = {greatest, aggregate_of(arena, AGGREGATE_ROWS, types[COUNT])};
    struct node *nodes = arena_array(arena, SYSTEM_VIEW_OP_COUNT, sizeof *nodes);
    for (size_t i = 0; i < SYSTEM_VIEW_OP_COUNT; i++) {
        nodes[i].types = arena_copy(arena, types, sizeof types);
        nodes[i].column_count = i == SCAN ? COUNT : COLUMN_COUNT;
        nodes[i].retracting = retracting || i != SCAN;
        nodes[i].state_key = state_key + i;
        nodes[i].inputs = i == SCAN ? NULL : all_of(arena, &nodes[i - 1]);
        nodes[i].input_count = i != SCAN;
    }
    nodes[GROUP].kind = NODE_GROUP;
    nodes[GROUP].key_count = 1;
    nodes[GROUP].group.aggregates = arena_copy(arena, aggregates, sizeof aggregates);
    nodes[GROUP].group.aggregate_count = COUNT_OF(aggregates);
    nodes[VIEW].kind = NODE_VIEW;

    struct system_view view = {.ops[SCAN] = op_create(&nodes[SCAN], NULL, hub)};
    view.ops[SCAN]->level = level;
    view.ops[GROUP] = op_create(&nodes[GROUP], &view.ops[SCAN], hub);
    view.ops[VIEW] = op_create(&nodes[VIEW], &view.ops[GROUP], hub);
    return view;
}

void system_view_destroy(struct system_view *view)
{
    for (size_t i = SYSTEM_VIEW_OP_COUNT; i-- > 0;)
        op_destroy(view->ops[i]);
    rowset_free(&view->totals);
}

void system_view_add(struct system_view *view, struct worker *worker, uint64_t key,
                     struct value value, int64_t weight)
{
    struct op *scan = view->ops[SCAN];
    struct lane *lane = op_lane(scan, worker);
    if (!lane->out.columns)
        lane->out = op_batch(&lane->arena, scan->node->types, scan->node->column_count);
    lane->out.columns[KEY].integers[0] = (int64_t)key;
    vector_set(&lane->out.columns[GREATEST], 0, value);
    op_end_row(scan, worker, lane, weight);
    op_flush_rows(scan, worker, lane);
}

void system_view_refresh(struct system_view *view, struct worker *worker)
{
    rowset_free(&view->totals);
    view_read(view->ops[VIEW], worker, &view->totals);
}

int64_t system_view_find(const struct system_view *view, uint64_t key, struct value *greatest)
{
    for (size_t b = 0; b < view->totals.batch_count; b++) {
        const struct batch *batch = &view->totals.batches[b];
        for (size_t row = 0; row < batch->row_count; row++) {
            if ((uint64_t)batch->columns[KEY].integers[row] != key)
                continue;
            *greatest = vector_get(&batch->columns[GREATEST], row);
            return batch->columns[COUNT].integers[row];
        }
    }
    return 0;
}
