#include "aggregators/exchange.h"

#include <sys/param.h>

#include "aggregators/exchange_sizing.h"
#include "core/cpu.h"
#include "core/hash.h"

enum {
    PREFETCH_BYTES = 128,
    PARCEL_ROWS_MIN = 16, /* parcels double from here to BATCH_ROWS, so a quiet tick is cheap */
};

/* A link of an outbox. */
struct parcel {
    struct parcel *next;
    size_t size; /* in bytes, this header included */
    uint64_t words[];
};

/* Only the first parcel has room. Its cursor is kept here, because the 64 parcels' own headers
 * would fall in one set of the cache. */
struct outbox {
    struct parcel *parcels;
    uint64_t *next, *end;
};

/* One worker's side. */
struct sender {
    struct table table;
    struct arena text;
    size_t text_counted;
    struct sizing sizing;
    struct outbox outboxes[SHARD_COUNT];

    struct arena scratch;
    uint64_t *keys;
    struct vector routing_column;
    uint64_t *rows[BATCH_ROWS];
};

struct exchange {
    struct exchange_hub *hub;
    struct layout layout;
    const struct type *types;
    struct column_list routing;
    exchange_inlet *inlet; /* or NULL */
    void *inlet_context;
    struct sender **senders; /* made on first use */
    atomic_size_t waiting_bytes;
};

struct exchange *exchange_create(struct arena *arena, struct exchange_hub *hub,
                                 const struct type *types, size_t count, struct column_list routing,
                                 size_t payload_words)
{
    assert(routing.count != EVERY_SHARD.count || payload_words == 0);
    struct exchange exchange = {
        .hub = hub,
        .layout = layout_create(arena, types, count, payload_words),
        .types = types,
        .routing = routing,
        .senders = arena_array(arena, hub->worker_count, sizeof(struct sender *)),
    };
    return arena_copy(arena, &exchange, sizeof exchange);
}

void exchange_destroy(struct exchange *exchange, struct payload_class payload)
{
    for (size_t worker = 0; worker < exchange->hub->worker_count; worker++)
        exchange_flush(exchange, worker);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        struct collector collector = {.shard = shard};
        for (struct key_run run; exchange_take(exchange, &collector, &run);) {
            for (size_t i = 0; payload.release && i < run.count; i++)
                payload.release(payload.context, key_run_at(run, i));
        }
    }
    for (size_t worker = 0; worker < exchange->hub->worker_count; worker++) {
        struct sender *sender = exchange->senders[worker];
        if (!sender)
            continue;
        table_free(&sender->table, &exchange->layout, NO_PAYLOAD);
        arena_free(&sender->text);
        arena_free(&sender->scratch);
        memory_free(sender);
    }
}

const struct layout *exchange_layout(const struct exchange *exchange)
{
    return &exchange->layout;
}

static struct sender *sender_of(struct exchange *exchange, size_t worker)
{
    if (exchange->senders[worker])
        return exchange->senders[worker];
    struct sender *sender = memory_zeroed(1, sizeof *sender);
    sender->sizing.may_bypass = exchange->routing.count != EVERY_SHARD.count;
    size_t key_size = exchange->layout.key_words * sizeof(uint64_t);
    sender->keys = arena_array(&sender->scratch, BATCH_ROWS, key_size);
    sender->routing_column = vector_create(&sender->scratch, STORAGE_WIDE);
    return exchange->senders[worker] = sender;
}

static size_t parcel_rows(const struct parcel *parcel, size_t words)
{
    return (parcel->size - sizeof *parcel) / (words * sizeof(uint64_t));
}

static void add_parcel(struct outbox *outbox, size_t words)
{
    size_t row_size = words * sizeof(uint64_t);
    size_t size = outbox->parcels ? 2 * outbox->parcels->size : PARCEL_ROWS_MIN * row_size;
    size = MIN(size, BATCH_ROWS * row_size);
    struct parcel *parcel = memory_alloc(size);
    *parcel = (struct parcel){outbox->parcels, size};
    *outbox =
        (struct outbox){parcel, parcel->words, parcel->words + parcel_rows(parcel, words) * words};
}

/* Where the outbox's next row goes. */
static ALWAYS_INLINE uint64_t *next_row(struct outbox *outbox, size_t words)
{
    if (outbox->next == outbox->end)
        add_parcel(outbox, words);
    __builtin_prefetch((const void *)((uintptr_t)outbox->next + PREFETCH_BYTES), 1);
    return outbox->next;
}

static ALWAYS_INLINE void post_row(struct outbox *outbox, const uint64_t *row, size_t words,
                                   bool keeps_empty)
{
    memcpy(next_row(outbox, words), row, words * sizeof *row);
    /* A row that came and went again says nothing, unless it has a payload or no key. */
    outbox->next += keeps_empty || row_weight(row) != 0 ? words : 0;
}

static void count_posted(struct exchange *exchange, struct sender *sender, size_t rows)
{
    size_t bytes = rows * exchange->layout.row_words * sizeof(uint64_t);
    bytes += sender->text.size - sender->text_counted;
    sender->text_counted = sender->text.size;
    atomic_fetch_add_explicit(&exchange->waiting_bytes, bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&exchange->hub->waiting_bytes, bytes, memory_order_relaxed);
}

/* Gives each of the packed keys a row of its own in an outbox. */
static void bypass_table(struct exchange *exchange, struct sender *sender,
                         const struct batch *batch)
{
    const struct layout *layout = &exchange->layout;
    uint64_t hashes[BATCH_ROWS];
    memset(hashes, 0, batch->row_count * sizeof *hashes);
    for (size_t i = 0; i < exchange->routing.count; i++)
        hash_vector(hashes, &batch->columns[exchange->routing.indexes[i]], batch->row_count);

    for (size_t i = 0; i < batch->row_count; i++) {
        struct outbox *outbox = &sender->outboxes[shard_of(hashes[i])];
        uint64_t *row = sender->rows[i] = next_row(outbox, layout->row_words);
        outbox->next += layout->row_words;
        const uint64_t *key = sender->keys + i * layout->key_words;
        for (size_t w = 0; w < layout->row_words; w++)
            row[w] = w < layout->key_words ? key[w] : 0;
        if (layout_has_text(layout))
            layout_keep_text(layout, row, &sender->text);
    }
    sizing_note_bypassed(&sender->sizing, batch->row_count);
    count_posted(exchange, sender, batch->row_count);
}

static void make_room(struct exchange *exchange, size_t worker, size_t count)
{
    const struct layout *layout = &exchange->layout;
    struct sender *sender = exchange->senders[worker];
    struct table *table = &sender->table;
    bool has_much_text = sender->text.size - sender->text_counted > SIZING_BYTES_MAX;
    enum sizing_advice advice =
        has_much_text ? SIZING_FLUSH : sizing_advise(&sender->sizing, table, layout, count);
    switch (advice) {
    case SIZING_KEEP:
        break;
    case SIZING_GROW:
        table_reserve(table, layout, table->capacity * 3 / 2 - table->count);
        break;
    case SIZING_FLUSH:
        exchange_flush(exchange, worker);
        break;
    case SIZING_DROP:
        exchange_flush(exchange, worker);
        table_free(table, layout, NO_PAYLOAD);
        break;
    }
}

static void merge_in_table(struct sender *sender, const struct layout *layout, size_t distinct,
                           size_t count)
{
    struct key_run keys = {sender->keys, layout->key_words, distinct};
    table_upsert(&sender->table, layout, keys, sender->rows, &sender->text);
    for (size_t i = distinct; i < count; i++)
        sender->rows[i] = sender->rows[0];
    sizing_note_merged(&sender->sizing, count);
}

uint64_t *const *exchange_add(struct exchange *exchange, size_t worker, const struct batch *batch)
{
    const struct layout *layout = &exchange->layout;
    assert(worker < exchange->hub->worker_count && batch->column_count >= layout->field_count);
    assert(batch->row_count > 0 && batch->row_count <= BATCH_ROWS);
    struct sender *sender = sender_of(exchange, worker);
    size_t count = batch->row_count;
    size_t distinct = layout->field_count > 0 ? count : 1;
    if (!sizing_bypasses(&sender->sizing))
        make_room(exchange, worker, distinct);

    layout_pack(layout, batch->columns, distinct, sender->keys);
    if (sizing_bypasses(&sender->sizing))
        bypass_table(exchange, sender, batch);
    else
        merge_in_table(sender, layout, distinct, count);

    uint64_t **restrict rows = sender->rows;
    const int64_t *weights = batch->weights;
    if (weights) {
        for (size_t i = 0; i < count; i++)
            row_add_weight(rows[i], weights[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            row_add_weight(rows[i], 1);
    }
    return rows;
}

static void broadcast(const struct exchange *exchange, struct sender *sender, size_t count)
{
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        for (size_t i = 0; i < count; i++)
            post_row(&sender->outboxes[shard], sender->rows[i], exchange->layout.row_words, false);
    }
}

static void route(const struct exchange *exchange, struct sender *sender, size_t count)
{
    uint64_t hashes[BATCH_ROWS];
    memset(hashes, 0, count * sizeof *hashes);
    for (size_t i = 0; i < exchange->routing.count; i++) {
        size_t column = exchange->routing.indexes[i];
        struct vector *values = &sender->routing_column;
        values->storage = type_storage(exchange->types[column]);
        layout_unpack_column(&exchange->layout, column, sender->rows, count, values);
        hash_vector(hashes, values, count);
    }

    size_t words = exchange->layout.row_words;
    bool keeps_empty = words > exchange->layout.key_words || exchange->layout.field_count == 0;
    for (size_t i = 0; i < count; i++) {
        struct outbox *outbox = &sender->outboxes[shard_of(hashes[i])];
        if (words == 2)
            post_row(outbox, sender->rows[i], 2, keeps_empty);
        else
            post_row(outbox, sender->rows[i], words, keeps_empty);
    }
}

void exchange_flush(struct exchange *exchange, size_t worker)
{
    const struct layout *layout = &exchange->layout;
    struct sender *sender = exchange->senders[worker];
    if (!sender)
        return;
    size_t position = 0;
    for (size_t count; (count = table_scan(&sender->table, layout, &position, sender->rows));) {
        if (exchange->routing.count == EVERY_SHARD.count)
            broadcast(exchange, sender, count);
        else
            route(exchange, sender, count);
    }

    count_posted(exchange, sender, sender->table.count);
    sizing_note_flushed(&sender->sizing);
    table_clear(&sender->table, layout);
}

bool exchange_take(struct exchange *exchange, struct collector *collector, struct key_run *out)
{
    memory_free(collector->parcel);
    collector->parcel = NULL;
    for (; collector->worker < exchange->hub->worker_count; collector->worker++) {
        struct sender *sender = exchange->senders[collector->worker];
        struct outbox *outbox = sender ? &sender->outboxes[collector->shard] : NULL;
        if (!outbox || !outbox->parcels)
            continue;
        struct parcel *parcel = collector->parcel = outbox->parcels;
        size_t words = exchange->layout.row_words;
        size_t count = outbox->next ? (size_t)(outbox->next - parcel->words) / words
                                    : parcel_rows(parcel, words);
        assert(count <= BATCH_ROWS);
        *outbox = (struct outbox){.parcels = parcel->next};
        *out = (struct key_run){parcel->words, words, count};
        return true;
    }
    return false;
}

size_t exchange_rows_left(const struct exchange *exchange, size_t shard)
{
    size_t rows = 0;
    for (size_t worker = 0; !exchange->inlet && worker < exchange->hub->worker_count; worker++) {
        const struct sender *sender = exchange->senders[worker];
        const struct parcel *parcel = sender ? sender->outboxes[shard].parcels : NULL;
        for (; parcel; parcel = parcel->next)
            rows += parcel_rows(parcel, exchange->layout.row_words);
    }
    return rows;
}

bool exchange_is_empty(const struct exchange *exchange)
{
    for (size_t worker = 0; worker < exchange->hub->worker_count; worker++) {
        const struct sender *sender = exchange->senders[worker];
        if (sender && sender->table.count > 0)
            return false;
    }
    return exchange->waiting_bytes == 0;
}

size_t exchange_waiting_bytes(const struct exchange *exchange)
{
    return exchange->waiting_bytes;
}

void exchange_reset(struct exchange *exchange)
{
    exchange->hub->waiting_bytes -= atomic_exchange(&exchange->waiting_bytes, 0);
    for (size_t worker = 0; worker < exchange->hub->worker_count; worker++) {
        struct sender *sender = exchange->senders[worker];
        if (!sender)
            continue;
        /* A row that was left behind would lose its text. */
        assert(sender->table.count == 0);
        for (size_t shard = 0; shard < SHARD_COUNT; shard++)
            assert(!sender->outboxes[shard].parcels);
        arena_reset(&sender->text);
        sender->text_counted = sender->text.size;
    }
}

bool exchange_collect(struct exchange *exchange, struct collector *collector, struct key_run *out)
{
    return exchange->inlet ? exchange->inlet(exchange->inlet_context, collector, out)
                           : exchange_take(exchange, collector, out);
}

void exchange_finish(struct exchange *exchange)
{
    if (!exchange->inlet)
        exchange_reset(exchange);
}

void exchange_divert(struct exchange *exchange, exchange_inlet *inlet, void *context)
{
    exchange->inlet = inlet;
    exchange->inlet_context = context;
}
