#include "aggregators/op.h"

const struct op_class SCAN_OP = {.size = sizeof(struct op)};

static const struct op_class *const CLASSES[] = {
    [NODE_SCAN] = &SCAN_OP,   [NODE_UNION] = &UNION_OP,   [NODE_UNNEST] = &UNNEST_OP,
    [NODE_GROUP] = &GROUP_OP, [NODE_JOIN] = &JOIN_OP,     [NODE_RANK] = &RANK_OP,
    [NODE_GATE] = &GATE_OP,   [NODE_DEDUPE] = &DEDUPE_OP, [NODE_VIEW] = &VIEW_OP,
};

struct op *op_create(const struct node *node, struct op *const *sources, struct exchange_hub *hub)
{
    const struct op_class *class = CLASSES[node->kind];
    struct op *op = memory_zeroed(1, class->size);
    op->class = class;
    op->node = node;
    op->hub = hub;
    op->lanes = arena_array(&op->arena, hub->worker_count, sizeof(struct lane *));
    op->inputs = arena_array(&op->arena, node->input_count, sizeof *op->inputs);
    for (size_t i = 0; i < node->input_count; i++) {
        struct op *source = sources[i];
        op->inputs[i].source = source;
        op->inputs[i].consumer = op;
        op->inputs[i].input = i;
        op->inputs[i].relation = &node->inputs[i];
        source->outputs = arena_extend(&source->arena, source->outputs, source->output_count,
                                       sizeof(struct edge *));
        source->outputs[source->output_count++] = &op->inputs[i];
        if (op->level <= source->level)
            op->level = source->level + 1;
    }
    if (class->init)
        class->init(op);
    return op;
}

/* Frees what it keeps beside its state. */
static void release_scratch(struct op *op)
{
    for (size_t i = 0; i < EXCHANGES_MAX; i++) {
        if (op->exchanges[i])
            exchange_destroy(op->exchanges[i], op->payload);
        op->exchanges[i] = NULL;
    }
    for (size_t worker = 0; worker < op->hub->worker_count; worker++) {
        struct lane *lane = op->lanes[worker];
        if (!lane)
            continue;
        arena_free(&lane->text);
        arena_free(&lane->arena);
        buffer_free(&lane->bytes);
        memory_free(lane);
        op->lanes[worker] = NULL;
    }
}

void op_destroy(struct op *op)
{
    for (size_t shard = 0; op->class->clear && shard < SHARD_COUNT; shard++)
        op->class->clear(op, shard);
    release_scratch(op);
    arena_free(&op->arena);
    memory_free(op);
}

void op_inherit(struct op *heir, struct op *old)
{
    assert(heir->class == old->class && old->class->state_offset >= sizeof(struct op));
    for (size_t i = old->class->state_offset; i < old->class->size; i++) {
        char byte = ((char *)heir)[i];
        ((char *)heir)[i] = ((char *)old)[i];
        ((char *)old)[i] = byte;
    }
    struct worker meter = {0};
    op_charge(&meter, old);
    release_scratch(old);
    op_charge(&meter, NULL);
    heir->bytes += old->bytes;
}

struct lane *op_lane(struct op *op, const struct worker *worker)
{
    if (op->lanes[worker->index])
        return op->lanes[worker->index];
    struct lane *lane = memory_zeroed(1, sizeof *lane);
    if (op->class != &SCAN_OP)
        lane->out = op_batch(&lane->arena, op->node->types, op->node->column_count);
    lane->fanout = fanout_create(&lane->arena, op->outputs, op->output_count);
    return op->lanes[worker->index] = lane;
}

const struct type *op_input_types(struct op *op, size_t input)
{
    const struct relation *relation = &op->node->inputs[input];
    struct type *types = arena_array(&op->arena, relation->column_count, sizeof *types);
    for (size_t i = 0; i < relation->column_count; i++)
        types[i] = relation->columns[i]->type;
    return types;
}

struct batch op_batch(struct arena *arena, const struct type *types, size_t count)
{
    struct batch batch = batch_create(arena, types, count);
    batch.weights = arena_array(arena, BATCH_ROWS, sizeof *batch.weights);
    return batch;
}

void op_exchange_rows(struct op *op, size_t input, struct column_list routing)
{
    op->exchanges[input] = exchange_create(&op->arena, op->hub, op_input_types(op, input),
                                           op->node->inputs[input].column_count, routing, 0);
}

void op_consume_rows(struct op *op, struct worker *worker, size_t input, const struct batch *batch)
{
    exchange_add(op->exchanges[input], worker->index, batch);
}

void op_unpack(const struct layout *layout, uint64_t *const *rows, size_t count, struct batch *out)
{
    batch_resize(out, count);
    layout_unpack(layout, rows, count, out->columns);
    for (size_t i = 0; i < count; i++)
        out->weights[i] = row_weight(rows[i]);
}

void op_unpack_run(const struct layout *layout, struct key_run run, struct batch *out)
{
    uint64_t *rows[BATCH_ROWS] = {0};
    for (size_t i = 0; i < run.count; i++)
        rows[i] = key_run_at(run, i);
    op_unpack(layout, rows, run.count, out);
}

void op_emit(struct op *op, struct worker *worker, const struct batch *batch)
{
    if (batch->row_count == 0)
        return;
    struct fanout *fanout = op_lane(op, worker)->fanout;
    fanout_load(fanout, batch);
    fanout_send(fanout, worker);
}

void op_end_row(struct op *op, struct worker *worker, struct lane *lane, int64_t weight)
{
    lane->out.weights[batch_add_row(&lane->out)] = weight;
    if (batch_is_full(&lane->out))
        op_flush_rows(op, worker, lane);
}

void op_flush_rows(struct op *op, struct worker *worker, struct lane *lane)
{
    op_emit(op, worker, &lane->out);
    lane->out.row_count = 0;
    arena_reset(&lane->text);
}

struct op *op_charge(struct worker *worker, struct op *op)
{
    struct op *before = worker->charged;
    int64_t bytes = memory_take_balance();
    if (before && bytes != 0)
        atomic_fetch_add_explicit(&before->bytes, bytes, memory_order_relaxed);
    worker->charged = op;
    return before;
}
