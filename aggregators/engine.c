#include "aggregators/engine.h"

#include <sys/param.h>

#include "aggregators/dataflow.h"
#include "aggregators/operators/dedupe.h"
#include "aggregators/operators/view.h"
#include "aggregators/system_view.h"
#include "core/fold.h"

/* Changes may wait until they are half as large as the state, within these bounds. The more there
 * are, the more of them each visit to a shard's tables serves. */
enum { WAITING_BYTES_MIN = 16 << 20, WAITING_BYTES_MAX = 128 << 20 };

enum { INPUT_COUNT = INPUT_HISTORY + 1 };

/* Padded so that two workers never write to one cache line. */
struct seat {
    struct worker worker;
    int64_t *stream_times[INPUT_COUNT]; /* the newest that it has reported, per table */
    char padding[64];
};

struct engine {
    struct pool *pool;
    struct exchange_hub hub;
    struct arena arena;

    struct dataflow dataflows[INPUT_COUNT];
    struct system_view failures;
    struct system_view stream_times;
    struct op **ops; /* all of theirs, each after its inputs */
    size_t op_count;
    size_t level_count;

    struct seat *seats; /* by worker */
    struct batch clock;
    bool has_started;
    size_t waiting_limit;

    struct op **turn; /* the operators of one level that have work */
    size_t turn_count;
};

static void add_op(struct engine *engine, struct op *op)
{
    op->index = engine->op_count;
    engine->ops = arena_extend(&engine->arena, engine->ops, engine->op_count, sizeof(struct op *));
    engine->ops[engine->op_count++] = op;
    engine->level_count = MAX(engine->level_count, op->level + 1);
}

static void add_system_views(struct engine *engine)
{
    struct arena *arena = &engine->arena;
    struct aggregate message = aggregate_of(arena, AGGREGATE_MAX, type_of(TYPE_TEXT));
    struct aggregate time = aggregate_of(arena, AGGREGATE_MAX, type_of(TYPE_TIMESTAMP));
    time.zone = engine->dataflows[INPUT_LIVE].plan->schema->timezone;
    engine->failures =
        system_view_create(arena, &engine->hub, message, true, engine->level_count, 0);
    engine->stream_times =
        system_view_create(arena, &engine->hub, time, false, 0, SYSTEM_VIEW_OP_COUNT);
    for (size_t i = 0; i < SYSTEM_VIEW_OP_COUNT; i++) {
        add_op(engine, engine->failures.ops[i]);
        add_op(engine, engine->stream_times.ops[i]);
    }
}

static uint64_t time_key(const struct plan *plan, size_t table)
{
    return plan->time_keys ? plan->time_keys[table] : table;
}

static void add_dataflow(struct engine *engine, enum engine_input input, const struct plan *plan,
                         enum node_choice choice)
{
    struct arena *arena = &engine->arena;
    struct dataflow *dataflow = &engine->dataflows[input];
    *dataflow = dataflow_create(arena, plan, choice, &engine->hub);
    for (size_t i = 0; i < dataflow->op_count; i++)
        add_op(engine, dataflow->ops[i]);

    for (size_t worker = 0; worker < engine->hub.worker_count; worker++) {
        int64_t *times = arena_array(arena, plan->schema->table_count, sizeof *times);
        for (size_t table = 0; table < plan->schema->table_count; table++)
            times[table] = NO_TIME;
        engine->seats[worker].stream_times[input] = times;
    }
}

struct engine *engine_create(const struct plan *plan, const struct plan *pending, struct pool *pool)
{
    struct engine *engine = memory_zeroed(1, sizeof *engine);
    struct arena *arena = &engine->arena;
    engine->pool = pool;
    engine->waiting_limit = WAITING_BYTES_MIN;
    engine->hub.worker_count = pool_size(pool);
    engine->clock = batch_create(arena, &(struct type){.id = TYPE_TIMESTAMP}, 1);
    batch_add_row(&engine->clock);
    engine->seats = arena_array(arena, pool_size(pool), sizeof *engine->seats);
    for (size_t i = 0; i < pool_size(pool); i++)
        engine->seats[i].worker = (struct worker){.index = i, .failures = &engine->failures};

    add_dataflow(engine, INPUT_LIVE, plan, pending == plan ? BUILT_NODES : ALL_NODES);
    if (pending)
        add_dataflow(engine, INPUT_HISTORY, pending, NEW_NODES);
    add_system_views(engine);
    engine->turn = arena_array(arena, engine->op_count, sizeof(struct op *));
    return engine;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    system_view_destroy(&engine->failures);
    system_view_destroy(&engine->stream_times);
    for (size_t input = 0; input < INPUT_COUNT; input++)
        dataflow_destroy(&engine->dataflows[input]);
    arena_free(&engine->arena);
    memory_free(engine);
}

struct op_set engine_ops(const struct engine *engine)
{
    return (struct op_set){engine->ops, engine->op_count, engine->hub.is_distributed};
}

void engine_inherit(struct engine *engine, struct engine *old)
{
    assert(old->hub.waiting_bytes == 0);
    struct op_set heirs = engine_ops(engine);
    for (size_t i = 0, index = 0; i < old->op_count; i++) {
        if (!old->ops[i]->class->save)
            continue;
        index = op_set_find(heirs, old->ops[i]->node->state_key, index);
        if (index < heirs.count)
            op_inherit(heirs.ops[index], old->ops[i]);
    }
    engine->waiting_limit = old->waiting_limit;
    system_view_refresh(&engine->failures, &engine->seats[0].worker);
    system_view_refresh(&engine->stream_times, &engine->seats[0].worker);
}

static void note_stream_time(struct engine *engine, struct seat *seat, struct engine_table table,
                             const struct batch *batch)
{
    const struct plan *plan = engine->dataflows[table.input].plan;
    const struct table_schema *declared = &plan->schema->tables[table.index];
    int64_t *reported = &seat->stream_times[table.input][table.index];
    int64_t newest = table_stream_time(declared, batch);
    if (fold_compare(declared->timezone, newest, *reported) > 0) {
        *reported = newest;
        system_view_add(&engine->stream_times, &seat->worker, time_key(plan, table.index),
                        (struct value){.integer = newest}, 1);
    }
}

bool engine_push(struct engine *engine, size_t worker, struct engine_table table,
                 const struct batch *batch, struct faults *faults)
{
    assert(!faults || faults->count == 0);
    const struct dataflow *dataflow = &engine->dataflows[table.input];
    struct seat *seat = &engine->seats[worker];
    assert(worker < engine->hub.worker_count && (!faults || faults->count == 0));
    if (batch->row_count == 0)
        return true;
    if (faults) {
        seat->worker.screening = faults;
        dataflow_feed(dataflow, &seat->worker, table.index, batch);
        seat->worker.screening = NULL;
        if (faults->count > 0)
            return false;
    }
    note_stream_time(engine, seat, table, batch);
    dataflow_feed(dataflow, &seat->worker, table.index, faults ? NULL : batch);
    return true;
}

void engine_add_watermark(struct engine *engine, struct engine_table table,
                          struct watermark watermark)
{
    const struct dataflow *dataflow = &engine->dataflows[table.input];
    for (size_t i = 0; i < dataflow->op_count; i++) {
        const struct node *node = dataflow->ops[i]->node;
        if (node->kind == NODE_DEDUPE && node->inputs[0].source->table == table.index)
            dedupe_add_watermark(dataflow->ops[i], &engine->seats[0].worker, watermark);
    }
}

bool engine_is_full(const struct engine *engine)
{
    return atomic_load_explicit(&engine->hub.waiting_bytes, memory_order_relaxed) >
           engine->waiting_limit;
}

static void flush_task(void *context, size_t task, size_t index)
{
    struct engine *engine = context;
    struct worker *worker = &engine->seats[index].worker;
    struct op *op = engine->turn[task / engine->hub.worker_count];
    op_charge(worker, op);
    for (size_t i = 0; i < EXCHANGES_MAX && op->exchanges[i]; i++)
        exchange_flush(op->exchanges[i], task % engine->hub.worker_count);
    op_charge(worker, NULL);
}

/* Whether anything reads the operator's state once its turn is over. */
static bool is_read_later(const struct op *op)
{
    bool is_read = op->node->kind == NODE_VIEW;
    for (size_t i = 0; i < op->output_count; i++)
        is_read |= op->outputs[i]->consumer->node->rank.in_place;
    return is_read;
}

static void tick_task(void *context, size_t task, size_t index)
{
    struct engine *engine = context;
    struct worker *worker = &engine->seats[index].worker;
    struct op *op = engine->turn[task / SHARD_COUNT];
    worker->shard = task % SHARD_COUNT;
    op_charge(worker, op);
    op->class->tick(op, worker, worker->shard);
    if (engine->hub.is_last_tick && !is_read_later(op))
        op->class->clear(op, worker->shard);
    op_charge(worker, NULL);
}

/* `chosen` has a flag per operator, or is NULL for all. */
static void take_turn(struct engine *engine, size_t level, const bool *chosen)
{
    engine->turn_count = 0;
    for (size_t id = 0; id < engine->op_count; id++) {
        struct op *op = engine->ops[id];
        if (op->level == level && op->has_work && op->class->tick && (!chosen || chosen[id]))
            engine->turn[engine->turn_count++] = op;
    }
    pool_run(engine->pool, engine->turn_count * engine->hub.worker_count, flush_task, engine);
    pool_run(engine->pool, engine->turn_count * SHARD_COUNT, tick_task, engine);

    struct worker *worker = &engine->seats[0].worker;
    for (size_t n = 0; n < engine->turn_count; n++) {
        struct op *op = engine->turn[n];
        op->has_work = false;
        op_charge(worker, op);
        for (size_t i = 0; i < EXCHANGES_MAX && op->exchanges[i]; i++)
            exchange_finish(op->exchanges[i]);
    }
    op_charge(worker, NULL);
}

static void take_turns(struct engine *engine, const bool *chosen)
{
    for (size_t level = 0; level < engine->level_count; level++)
        take_turn(engine, level, chosen);

    /* The operators count what waits too. */
    int64_t bytes = engine_state_bytes(engine) - (int64_t)engine->hub.waiting_bytes;
    engine->waiting_limit = (size_t)MAX(WAITING_BYTES_MIN, MIN(bytes / 2, WAITING_BYTES_MAX));
}

static size_t waiting_bytes(const struct op *op)
{
    size_t bytes = 0;
    for (size_t i = 0; i < EXCHANGES_MAX && op->exchanges[i]; i++)
        bytes += exchange_waiting_bytes(op->exchanges[i]);
    return bytes;
}

static const struct op *fullest_op(const struct engine *engine)
{
    const struct op *fullest = engine->ops[0];
    for (size_t id = 0; id < engine->op_count; id++) {
        if (waiting_bytes(engine->ops[id]) > waiting_bytes(fullest))
            fullest = engine->ops[id];
    }
    return fullest;
}

/* Gives a turn to the operator and all above it. What it emits waits, and mostly cancels. */
static void relieve_op(struct engine *engine, const struct op *fullest)
{
    bool *chosen = memory_zeroed(engine->op_count, sizeof *chosen);
    chosen[fullest->index] = true;
    for (size_t id = engine->op_count; id-- > 0;) {
        const struct op *op = engine->ops[id];
        for (size_t i = 0; chosen[id] && i < op->node->input_count; i++)
            chosen[op->inputs[i].source->index] = true;
    }
    take_turns(engine, chosen);
    memory_free(chosen);
}

void engine_relieve(struct engine *engine)
{
    while (engine_is_full(engine)) {
        /* Below a window, waiting would only collect the keys that have left it. */
        const struct op *op = fullest_op(engine);
        if (op->node->state_key < FIRST_STATE_KEY || op->node->kind == NODE_GATE)
            take_turns(engine, NULL);
        else
            relieve_op(engine, op);
    }
}

void engine_end_input(struct engine *engine)
{
    engine->hub.is_last_tick = true;
}

void engine_tick(struct engine *engine, int64_t now)
{
    struct worker *worker = &engine->seats[0].worker;
    for (size_t id = 0; !engine->has_started && id < engine->op_count; id++) {
        if (engine->ops[id]->class->start)
            engine->ops[id]->class->start(engine->ops[id], worker);
    }
    engine->has_started = true;

    for (size_t input = 0; now != NO_TIME && input < INPUT_COUNT; input++) {
        const struct dataflow *dataflow = &engine->dataflows[input];
        if (!dataflow->plan)
            continue;
        engine->clock.columns[0].integers[0] =
            fold_of_instant(dataflow->plan->schema->timezone, now);
        dataflow_feed(dataflow, worker, WALL_CLOCK, &engine->clock);
    }
    take_turns(engine, NULL);
    system_view_refresh(&engine->failures, worker);
    system_view_refresh(&engine->stream_times, worker);
}

int64_t engine_stream_time(const struct engine *engine, size_t table)
{
    struct value newest = {.integer = NO_TIME};
    system_view_find(&engine->stream_times, time_key(engine->dataflows[INPUT_LIVE].plan, table),
                     &newest);
    return newest.integer;
}

static const struct outlet *outlet_of(const struct engine *engine, size_t view)
{
    const struct dataflow *live = &engine->dataflows[INPUT_LIVE];
    const struct dataflow *history = &engine->dataflows[INPUT_HISTORY];
    bool is_pending = history->plan == live->plan && history->outlets[view].op;
    return &(is_pending ? history : live)->outlets[view];
}

void engine_read_view(struct engine *engine, size_t view, struct rowset *out)
{
    view_read(outlet_of(engine, view)->op, &engine->seats[0].worker, out);
}

void engine_take_changes(struct engine *engine, size_t view, struct rowset *out)
{
    view_take_changes(outlet_of(engine, view)->op, &engine->seats[0].worker, out);
}

void engine_withdraw_view(struct engine *engine, size_t view, struct rowset *out)
{
    view_withdraw(outlet_of(engine, view)->op, &engine->seats[0].worker, out);
}

int64_t engine_failed_rows(const struct engine *engine, size_t view, struct error *example)
{
    const struct outlet *outlet = outlet_of(engine, view);
    int64_t count = 0;
    for (size_t n = 0; n < outlet->upstream_count; n++) {
        const struct op *op = outlet->upstream[n];
        for (size_t i = 0; i < op->node->input_count; i++) {
            struct value message = {.is_null = true};
            count += system_view_find(&engine->failures, edge_key(&op->inputs[i]), &message);
            if (example && !message.is_null)
                error_set(example, "%.*s", (int)message.text.length, message.text.bytes);
        }
    }
    return count;
}

int64_t engine_view_bytes(const struct engine *engine, size_t view)
{
    const struct outlet *outlet = outlet_of(engine, view);
    int64_t bytes = 0;
    for (size_t n = 0; n < outlet->upstream_count; n++)
        bytes += atomic_load_explicit(&outlet->upstream[n]->bytes, memory_order_relaxed);
    return bytes;
}

int64_t engine_state_bytes(const struct engine *engine)
{
    int64_t bytes = 0;
    for (size_t id = 0; id < engine->op_count; id++)
        bytes += engine->ops[id]->bytes;
    return bytes;
}

void engine_distribute(struct engine *engine)
{
    engine->hub.is_distributed = true;
}
