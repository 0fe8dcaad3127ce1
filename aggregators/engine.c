#include "aggregators/engine.h"

#include "aggregators/operators/dedupe.h"
#include "aggregators/operators/view.h"
#include "aggregators/system_view.h"
#include "core/fold.h"
#include "core/wire.h"

/* Changes may wait until they are half as large as the state, within these bounds. The more there
 * are, the more of them each visit to a shard's tables serves. */
enum { WAITING_BYTES_MIN = 16 << 20, WAITING_BYTES_MAX = 128 << 20 };

/* A view, and every operator that it depends on. */
struct outlet {
    struct op *op;
    struct op **upstream;
    size_t upstream_count;
};

/* Padded so that two workers never write to one cache line. */
struct seat {
    struct worker worker;
    int64_t *stream_times; /* the newest that it has reported, per table */
    char padding[64];
};

struct engine {
    const struct plan *plan;
    struct pool *pool;
    struct exchange_hub hub;
    struct arena arena;

    struct op **ops; /* the plan's by node id, then the system views' */
    size_t op_count;
    size_t level_count;
    struct op **scans;
    size_t scan_count;
    struct op **screens;
    struct outlet *outlets; /* by view */
    struct seat *seats;     /* by worker */
    struct batch clock;
    bool is_rebuilding, has_started;
    size_t waiting_limit;

    struct system_view failures;
    struct system_view stream_times;

    struct op **turn; /* the operators of one level that have work */
    size_t turn_count;
};

static void add_upstream(struct engine *engine, struct outlet *outlet, struct op *op, bool *seen)
{
    if (seen[op->node->id])
        return;
    seen[op->node->id] = true;
    outlet->upstream =
        arena_extend(&engine->arena, outlet->upstream, outlet->upstream_count, sizeof(struct op *));
    outlet->upstream[outlet->upstream_count++] = op;
    for (size_t i = 0; i < op->node->input_count; i++)
        add_upstream(engine, outlet, op->inputs[i].source, seen);
}

static void add_op(struct engine *engine, struct op *op)
{
    engine->ops[engine->op_count++] = op;
    if (engine->level_count <= op->level)
        engine->level_count = op->level + 1;
}

static void add_system_views(struct engine *engine)
{
    struct arena *arena = &engine->arena;
    struct aggregate message = aggregate_of(arena, AGGREGATE_MAX, type_of(TYPE_TEXT));
    struct aggregate time = aggregate_of(arena, AGGREGATE_MAX, type_of(TYPE_TIMESTAMP));
    time.zone = engine->plan->schema->timezone;
    engine->failures =
        system_view_create(arena, &engine->hub, message, true, engine->level_count, 0);
    engine->stream_times =
        system_view_create(arena, &engine->hub, time, false, 0, SYSTEM_VIEW_OP_COUNT);
    for (size_t i = 0; i < SYSTEM_VIEW_OP_COUNT; i++) {
        add_op(engine, engine->failures.ops[i]);
        add_op(engine, engine->stream_times.ops[i]);
    }
}

static uint64_t time_key(const struct engine *engine, size_t table)
{
    return engine->plan->time_keys ? engine->plan->time_keys[table] : table;
}

static void add_node(struct engine *engine, const struct node *node)
{
    struct op **sources = arena_array(&engine->arena, node->input_count, sizeof(struct op *));
    for (size_t i = 0; i < node->input_count; i++)
        sources[i] = engine->ops[node->inputs[i].source->id];
    struct op *op = op_create(node, sources, &engine->hub);
    add_op(engine, op);

    if (node->kind == NODE_SCAN)
        engine->scans[engine->scan_count++] = op;
    if (node->kind == NODE_VIEW) {
        bool *seen = memory_zeroed(engine->plan->node_count, sizeof *seen);
        engine->outlets[node->view].op = op;
        add_upstream(engine, &engine->outlets[node->view], op, seen);
        memory_free(seen);
    }
}

static void add_screens(struct engine *engine)
{
    const struct plan *plan = engine->plan;
    engine->screens = arena_array(&engine->arena, plan->screen_count, sizeof(struct op *));
    for (size_t i = 0; i < plan->screen_count; i++) {
        size_t id = plan->screens[i]->inputs[0].source->id;
        struct op **source =
            id < plan->node_count ? &engine->ops[id] : &engine->screens[id - plan->node_count];
        engine->screens[i] = op_create(plan->screens[i], source, &engine->hub);
    }
}

struct engine *engine_create(const struct plan *plan, struct pool *pool)
{
    struct engine *engine = memory_zeroed(1, sizeof *engine);
    struct arena *arena = &engine->arena;
    const struct schema *schema = plan->schema;
    engine->plan = plan;
    engine->pool = pool;
    engine->waiting_limit = WAITING_BYTES_MIN;
    engine->hub.worker_count = pool_size(pool);
    size_t op_count = plan->node_count + 2 * (size_t)SYSTEM_VIEW_OP_COUNT;
    engine->ops = arena_array(arena, op_count, sizeof(struct op *));
    engine->scans = arena_array(arena, plan->node_count, sizeof(struct op *));
    engine->turn = arena_array(arena, op_count, sizeof(struct op *));
    engine->outlets = arena_array(arena, schema->view_count, sizeof *engine->outlets);
    engine->clock = batch_create(arena, &(struct type){.id = TYPE_TIMESTAMP}, 1);
    engine->clock.row_count = 1;

    engine->seats = arena_array(arena, pool_size(pool), sizeof *engine->seats);
    for (size_t worker = 0; worker < pool_size(pool); worker++) {
        struct seat *seat = &engine->seats[worker];
        seat->worker = (struct worker){.index = worker, .failures = &engine->failures};
        seat->stream_times = arena_array(arena, schema->table_count, sizeof(int64_t));
        for (size_t table = 0; table < schema->table_count; table++)
            seat->stream_times[table] = NO_TIME;
    }
    for (size_t id = 0; id < plan->node_count; id++)
        add_node(engine, plan->nodes[id]);
    add_screens(engine);
    add_system_views(engine);
    return engine;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    for (size_t i = engine->plan->screen_count; i-- > 0;)
        op_destroy(engine->screens[i]);
    for (size_t id = engine->op_count; id-- > 0;)
        op_destroy(engine->ops[id]);
    rowset_free(&engine->failures.totals);
    rowset_free(&engine->stream_times.totals);
    arena_free(&engine->arena);
    memory_free(engine);
}

/* Sends a batch from each of the table's scans. With a NULL `batch`, sends the last one again. */
static void feed_scans(struct engine *engine, struct worker *worker, size_t table,
                       const struct batch *batch)
{
    for (size_t i = 0; i < engine->scan_count; i++) {
        const struct node *scan = engine->scans[i]->node;
        if (scan->table != table || (engine->is_rebuilding && !scan->is_new))
            continue;
        struct fanout *fanout = op_lane(engine->scans[i], worker)->fanout;
        if (batch)
            fanout_load(fanout, batch);
        fanout_send(fanout, worker);
    }
}

static void note_stream_time(struct engine *engine, struct seat *seat, size_t table,
                             const struct batch *batch)
{
    const struct table_schema *declared = &engine->plan->schema->tables[table];
    int64_t newest = table_stream_time(declared, batch);
    if (fold_compare(declared->timezone, newest, seat->stream_times[table]) > 0) {
        seat->stream_times[table] = newest;
        system_view_add(&engine->stream_times, &seat->worker, time_key(engine, table),
                        (struct value){.integer = newest}, 1);
    }
}

bool engine_push(struct engine *engine, size_t worker, size_t table, const struct batch *batch,
                 struct faults *faults)
{
    struct seat *seat = &engine->seats[worker];
    if (batch->row_count == 0)
        return true;
    if (faults) {
        seat->worker.screening = faults;
        feed_scans(engine, &seat->worker, table, batch);
        seat->worker.screening = NULL;
        if (faults->count > 0)
            return false;
    }
    note_stream_time(engine, seat, table, batch);
    feed_scans(engine, &seat->worker, table, faults ? NULL : batch);
    return true;
}

void engine_add_watermark(struct engine *engine, size_t table, struct watermark watermark)
{
    for (size_t id = 0; id < engine->plan->node_count; id++) {
        const struct node *node = engine->plan->nodes[id];
        if (node->kind == NODE_DEDUPE && node->inputs[0].source->table == table)
            dedupe_add_watermark(engine->ops[id], &engine->seats[0].worker, watermark);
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

    int64_t bytes = -(int64_t)engine->hub.waiting_bytes; /* the operators count these too */
    for (size_t id = 0; id < engine->op_count; id++)
        bytes += engine->ops[id]->bytes;
    bytes = bytes / 2 < WAITING_BYTES_MAX ? bytes / 2 : WAITING_BYTES_MAX;
    engine->waiting_limit = bytes > WAITING_BYTES_MIN ? (size_t)bytes : WAITING_BYTES_MIN;
}

static size_t waiting_bytes(const struct op *op)
{
    size_t bytes = 0;
    for (size_t i = 0; i < EXCHANGES_MAX && op->exchanges[i]; i++)
        bytes += exchange_waiting_bytes(op->exchanges[i]);
    return bytes;
}

static size_t fullest_op(const struct engine *engine)
{
    size_t fullest = 0;
    for (size_t id = 0; id < engine->op_count; id++) {
        if (waiting_bytes(engine->ops[id]) > waiting_bytes(engine->ops[fullest]))
            fullest = id;
    }
    return fullest;
}

/* Gives a turn to the node and all above it. What it emits waits, and mostly cancels. */
static void relieve_node(struct engine *engine, size_t node_id)
{
    bool *chosen = memory_zeroed(engine->op_count, sizeof *chosen);
    chosen[node_id] = true;
    for (size_t id = engine->plan->node_count; id-- > 0;) {
        const struct node *node = engine->plan->nodes[id];
        for (size_t i = 0; chosen[id] && i < node->input_count; i++)
            chosen[node->inputs[i].source->id] = true;
    }
    take_turns(engine, chosen);
    memory_free(chosen);
}

void engine_relieve(struct engine *engine)
{
    while (engine_is_full(engine)) {
        /* Below a window, waiting would only collect the keys that have left it. */
        size_t id = fullest_op(engine);
        if (id >= engine->plan->node_count || engine->plan->nodes[id]->kind == NODE_GATE)
            take_turns(engine, NULL);
        else
            relieve_node(engine, id);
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

    if (now != NO_TIME) {
        engine->clock.columns[0].integers[0] = fold_of_instant(engine->plan->schema->timezone, now);
        feed_scans(engine, worker, WALL_CLOCK, &engine->clock);
    }
    take_turns(engine, NULL);
    system_view_refresh(&engine->failures, worker);
    system_view_refresh(&engine->stream_times, worker);
}

int64_t engine_stream_time(const struct engine *engine, size_t table)
{
    struct value newest = {.integer = NO_TIME};
    system_view_find(&engine->stream_times, time_key(engine, table), &newest);
    return newest.integer;
}

void engine_read_view(struct engine *engine, size_t view, struct rowset *out)
{
    view_read(engine->outlets[view].op, &engine->seats[0].worker, out);
}

void engine_take_changes(struct engine *engine, size_t view, struct rowset *out)
{
    view_take_changes(engine->outlets[view].op, &engine->seats[0].worker, out);
}

void engine_withdraw_view(struct engine *engine, size_t view, struct rowset *out)
{
    view_withdraw(engine->outlets[view].op, &engine->seats[0].worker, out);
}

int64_t engine_failed_rows(const struct engine *engine, size_t view, struct error *example)
{
    const struct outlet *outlet = &engine->outlets[view];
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
    const struct outlet *outlet = &engine->outlets[view];
    int64_t bytes = 0;
    for (size_t n = 0; n < outlet->upstream_count; n++)
        bytes += atomic_load_explicit(&outlet->upstream[n]->bytes, memory_order_relaxed);
    return bytes;
}

void engine_set_rebuilding(struct engine *engine, bool is_rebuilding)
{
    engine->is_rebuilding = is_rebuilding;
}

/* A shard is, for each operator with state: its state key, and its bytes after their length. */
void engine_save_shard(const struct engine *engine, size_t shard, struct buffer *out)
{
    for (size_t id = 0; id < engine->op_count; id++) {
        const struct op *op = engine->ops[id];
        if (!op->class->save)
            continue;
        wire_put_word(out, op->node->state_key);
        size_t start = wire_begin_text(out);
        op->class->save(op, shard, out);
        wire_end_text(out, start);
    }
}

static bool find_state(struct text shard, uint64_t state_key, struct text *out)
{
    uint64_t key;
    while (wire_get_word(&shard, &key) && wire_get_text(&shard, out)) {
        if (key == state_key)
            return true;
    }
    return false;
}

bool engine_load_shard(struct engine *engine, size_t index, size_t shard, struct text bytes)
{
    struct worker *worker = &engine->seats[index].worker;
    bool intact = true;
    for (size_t id = 0; intact && id < engine->op_count; id++) {
        struct op *op = engine->ops[id];
        if (!op->class->load || op->node->is_new)
            continue;
        struct text state;
        op_charge(worker, op);
        intact = find_state(bytes, op->node->state_key, &state) &&
                 op->class->load(op, shard, &state) && state.length == 0;
    }
    op_charge(worker, NULL);
    return intact;
}

struct op *const *engine_ops(const struct engine *engine, size_t *count)
{
    *count = engine->op_count;
    return engine->ops;
}
