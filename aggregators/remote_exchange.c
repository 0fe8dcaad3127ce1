#include "aggregators/remote_exchange.h"

#include "core/log.h"
#include "core/wire.h"

/* One shard's rows for the next tick. They stay as bytes until they are collected. */
struct inbox {
    struct text *bodies;
    size_t count, capacity, next;
    uint64_t *rows;
};

/* Stands in for one exchange's outboxes. */
struct inlet {
    const struct layout *layout;
    struct payload_class payload;
    struct inbox inboxes[SHARD_COUNT];
};

struct remote_exchange {
    struct pool *pool;
    struct op_set set;
    struct inlet *inlets; /* EXCHANGES_MAX for each operator */

    struct buffer *delivered;
    size_t delivered_count, delivered_capacity;

    /* Of the drain under way. */
    struct buffer *messages;
    struct buffer view_rows[SHARD_COUNT];
};

static struct inlet *inlet_of(const struct remote_exchange *remote, size_t op, size_t exchange)
{
    return &remote->inlets[op * EXCHANGES_MAX + exchange];
}

/* Whether a row is nothing but its words. */
static bool is_flat(const struct inlet *inlet)
{
    return inlet->layout->key_words == inlet->layout->plain_words && !inlet->payload.save;
}

static void write_rows(const struct inlet *inlet, struct key_run run, struct buffer *out)
{
    const struct layout *layout = inlet->layout;
    struct payload_class payload = inlet->payload;
    if (is_flat(inlet)) {
        buffer_append(out, run.words, run.count * run.stride * sizeof *run.words);
        return;
    }
    for (size_t i = 0; i < run.count; i++) {
        const uint64_t *row = key_run_at(run, i);
        layout_save(layout, row, payload.save ? layout->key_words : layout->row_words, out);
        if (payload.save)
            payload.save(payload.context, row, out);
    }
}

static bool read_flat_rows(struct text *in, struct key_run *run)
{
    size_t row_size = run->stride * sizeof *run->words;
    run->count = in->length / row_size < BATCH_ROWS ? in->length / row_size : BATCH_ROWS;
    bool intact = run->count > 0 && text_take_copy(in, run->words, run->count * row_size);
    for (size_t i = 0; i < run->count; i++)
        intact &= (*key_run_at(*run, i) & (HEAD_OCCUPIED | HEAD_TOUCHED)) == HEAD_OCCUPIED;
    return intact;
}

static bool read_rows(const struct inlet *inlet, struct text *in, struct key_run *run)
{
    if (is_flat(inlet))
        return read_flat_rows(in, run);
    const struct layout *layout = inlet->layout;
    struct payload_class payload = inlet->payload;
    for (; in->length > 0 && run->count < BATCH_ROWS; run->count++) {
        uint64_t *row = memset(key_run_at(*run, run->count), 0, run->stride * sizeof *row);
        if (!layout_load(layout, row, payload.load ? layout->key_words : layout->row_words, in) ||
            (payload.load && !payload.load(payload.context, row, in)))
            return false;
    }
    return true;
}

static bool collect(void *context, struct collector *collector, struct key_run *out)
{
    struct inlet *inlet = context;
    struct inbox *inbox = &inlet->inboxes[collector->shard];
    if (inbox->next == inbox->count) {
        memory_free(inbox->rows);
        inbox->rows = NULL;
        inbox->next = inbox->count = 0;
        return false;
    }
    size_t stride = inlet->layout->row_words;
    if (!inbox->rows)
        inbox->rows = memory_alloc(BATCH_ROWS * stride * sizeof *inbox->rows);
    struct text *body = &inbox->bodies[inbox->next];
    *out = (struct key_run){inbox->rows, stride, 0};
    if (!read_rows(inlet, body, out))
        log_fatal("a message for shard %zu holds a malformed row", collector->shard);
    inbox->next += body->length == 0;
    return true;
}

struct remote_exchange *remote_exchange_create(struct engine *engine, struct pool *pool)
{
    struct remote_exchange *remote = memory_zeroed(1, sizeof *remote);
    remote->pool = pool;
    engine_distribute(engine);
    remote->set = engine_ops(engine);
    remote->inlets = memory_zeroed(remote->set.count * EXCHANGES_MAX, sizeof *remote->inlets);
    for (size_t id = 0; id < remote->set.count; id++) {
        const struct op *op = remote->set.ops[id];
        for (size_t i = 0; i < EXCHANGES_MAX && op->exchanges[i]; i++) {
            struct inlet *inlet = inlet_of(remote, id, i);
            inlet->layout = exchange_layout(op->exchanges[i]);
            inlet->payload = op->payload;
            exchange_divert(op->exchanges[i], collect, inlet);
        }
    }
    return remote;
}

static void release_delivered(struct remote_exchange *remote)
{
    for (size_t i = 0; i < remote->delivered_count; i++)
        buffer_free(&remote->delivered[i]);
    remote->delivered_count = 0;
}

void remote_exchange_destroy(struct remote_exchange *remote)
{
    if (!remote)
        return;
    for (size_t i = 0; i < remote->set.count * EXCHANGES_MAX; i++) {
        for (size_t shard = 0; shard < SHARD_COUNT; shard++)
            memory_free(remote->inlets[i].inboxes[shard].bodies);
    }
    release_delivered(remote);
    memory_free(remote->delivered);
    memory_free(remote->inlets);
    memory_free(remote);
}

bool remote_exchange_deliver(struct remote_exchange *remote, size_t shard, struct buffer *message)
{
    struct text in = buffer_text(message);
    remote->delivered = memory_grow(remote->delivered, &remote->delivered_capacity,
                                    remote->delivered_count + 1, sizeof *message);
    remote->delivered[remote->delivered_count++] = *message;
    *message = (struct buffer){0};

    for (size_t index = 0; in.length > 0;) {
        struct section section;
        if (!section_take(&in, &section))
            return false;
        if ((index = op_set_find(remote->set, section.state_key, index)) == remote->set.count)
            continue;
        struct op *op = remote->set.ops[index];
        struct inlet *inlet = inlet_of(remote, index, section.exchange);
        if (!inlet->layout || shard_holding(remote->set, op, section.shard) != shard)
            return false;
        struct inbox *inbox = &inlet->inboxes[section.shard];
        inbox->bodies =
            memory_grow(inbox->bodies, &inbox->capacity, inbox->count + 1, sizeof section.body);
        inbox->bodies[inbox->count++] = section.body;
        op->has_work = true;
    }
    return true;
}

/* Freeing rows counts as the operator's doing, and growing `out`, which may be NULL, does not. */
static void drain_outbox(const struct remote_exchange *remote, size_t id, size_t exchange,
                         size_t shard, struct buffer *out)
{
    struct op *op = remote->set.ops[id];
    const struct inlet *inlet = inlet_of(remote, id, exchange);
    struct worker meter = {0};
    struct collector collector = {.shard = shard};
    size_t start = 0;
    op_charge(&meter, op);
    for (struct key_run run; exchange_take(op->exchanges[exchange], &collector, &run);) {
        if (out && run.count > 0) {
            op_charge(&meter, NULL);
            start = start ? start : section_begin(out, op, exchange, shard);
            write_rows(inlet, run, out);
            op_charge(&meter, op);
        }
        for (size_t i = 0; inlet->payload.release && i < run.count; i++)
            inlet->payload.release(inlet->payload.context, key_run_at(run, i));
    }
    op_charge(&meter, NULL);
    if (start)
        wire_end_text(out, start);
}

static void drain_task(void *context, size_t shard, size_t worker)
{
    (void)worker;
    struct remote_exchange *remote = context;
    for (size_t id = 0; id < remote->set.count; id++) {
        const struct op *op = remote->set.ops[id];
        struct buffer *outs =
            shard_holding(remote->set, op, shard) == shard ? remote->messages : remote->view_rows;
        for (size_t i = 0; i < EXCHANGES_MAX && op->exchanges[i]; i++)
            drain_outbox(remote, id, i, shard, remote->messages ? &outs[shard] : NULL);
    }
}

void remote_exchange_drain(struct remote_exchange *remote, struct buffer *messages)
{
    remote->messages = messages;
    pool_run(remote->pool, SHARD_COUNT, drain_task, remote);
    for (size_t shard = 0; messages && shard < SHARD_COUNT; shard++) {
        buffer_append_text(&messages[VIEW_SHARD], buffer_text(&remote->view_rows[shard]));
        buffer_free(&remote->view_rows[shard]);
    }

    struct worker meter = {0};
    for (size_t id = 0; id < remote->set.count; id++) {
        struct op *op = remote->set.ops[id];
        op_charge(&meter, op);
        for (size_t i = 0; i < EXCHANGES_MAX && op->exchanges[i]; i++)
            exchange_reset(op->exchanges[i]);
    }
    op_charge(&meter, NULL);
    release_delivered(remote);
}
