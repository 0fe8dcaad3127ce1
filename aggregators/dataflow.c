#include "aggregators/dataflow.h"

struct wiring {
    struct arena *arena;
    struct dataflow *dataflow;
    struct exchange_hub *hub;
    struct op **by_id; /* of the nodes, then the screens */
};

static void append(struct arena *arena, struct op ***ops, size_t *count, struct op *op)
{
    *ops = arena_extend(arena, *ops, *count, sizeof(struct op *));
    (*ops)[(*count)++] = op;
}

static struct op *create_op(struct wiring *wiring, const struct node *node)
{
    struct op **sources = arena_array(wiring->arena, node->input_count, sizeof(struct op *));
    for (size_t i = 0; i < node->input_count; i++)
        sources[i] = wiring->by_id[node->inputs[i].source->id];
    return wiring->by_id[node->id] = op_create(node, sources, wiring->hub);
}

static void add_upstream(struct arena *arena, struct outlet *outlet, struct op *op, bool *seen)
{
    if (seen[op->node->id])
        return;
    seen[op->node->id] = true;
    append(arena, &outlet->upstream, &outlet->upstream_count, op);
    for (size_t i = 0; i < op->node->input_count; i++)
        add_upstream(arena, outlet, op->inputs[i].source, seen);
}

static void add_node(struct wiring *wiring, const struct node *node)
{
    struct dataflow *dataflow = wiring->dataflow;
    struct op *op = create_op(wiring, node);
    append(wiring->arena, &dataflow->ops, &dataflow->op_count, op);
    if (node->kind == NODE_SCAN)
        append(wiring->arena, &dataflow->scans, &dataflow->scan_count, op);
    if (node->kind == NODE_VIEW) {
        bool *seen = memory_zeroed(dataflow->plan->node_count, sizeof *seen);
        dataflow->outlets[node->view].op = op;
        add_upstream(wiring->arena, &dataflow->outlets[node->view], op, seen);
        memory_free(seen);
    }
}

struct dataflow dataflow_create(struct arena *arena, const struct plan *plan,
                                enum node_choice choice, struct exchange_hub *hub)
{
    struct dataflow dataflow = {
        .plan = plan,
        .outlets = arena_array(arena, plan->schema->view_count, sizeof *dataflow.outlets),
    };
    struct wiring wiring = {
        arena, &dataflow, hub,
        arena_array(arena, plan->node_count + plan->screen_count, sizeof(struct op *))};
    for (size_t id = 0; id < plan->node_count; id++) {
        if (choice == ALL_NODES || plan->nodes[id]->is_new == (choice == NEW_NODES))
            add_node(&wiring, plan->nodes[id]);
    }
    for (size_t i = 0; i < plan->screen_count; i++) {
        const struct node *screen = plan->screens[i];
        if (wiring.by_id[screen->inputs[0].source->id])
            append(arena, &dataflow.screens, &dataflow.screen_count, create_op(&wiring, screen));
    }
    return dataflow;
}

void dataflow_destroy(struct dataflow *dataflow)
{
    while (dataflow->screen_count > 0)
        op_destroy(dataflow->screens[--dataflow->screen_count]);
    while (dataflow->op_count > 0)
        op_destroy(dataflow->ops[--dataflow->op_count]);
}

void dataflow_feed(const struct dataflow *dataflow, struct worker *worker, size_t table,
                   const struct batch *batch)
{
    for (size_t i = 0; i < dataflow->scan_count; i++) {
        if (dataflow->scans[i]->node->table != table)
            continue;
        struct fanout *fanout = op_lane(dataflow->scans[i], worker)->fanout;
        if (batch)
            fanout_load(fanout, batch);
        fanout_send(fanout, worker);
    }
}
